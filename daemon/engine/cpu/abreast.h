/*
 * The plan for many interleaved channels of real codes. They go through the transform abreast, one
 * in each lane, so nothing is shuffled but their powers. The first pass has real butterflies. Each
 * complex bin of theirs starts a strand: a transform that fits the first cache, and gives every
 * ABREAST_RADIXth bin. Their two real bins share the last strand, which has to be untangled.
 */
#pragma once

#include "daemon/engine/cpu/fft.h"

#define ABREAST_RADIX 16
#define STRANDS (ABREAST_RADIX / 2)
#define TANGLED_STRAND (STRANDS - 1)
#define ABREAST_BATCH 32 /* channels that are decoded together, to use all of each cache line */

struct abreast {
    struct fft fft;       /* of a strand. It has no points where the channels go one by one */
    bool is_bare;         /* the codes are the values */
    size_t strand_floats; /* from one to the next. Their powers are half as far apart */
    float *twiddles;      /* complex [fft.points][STRANDS] */
    uint32_t *places;     /* of each bin, in floats of `powers` */
    /* The decoders' fields, for each channel. */
    float *offset_high;
    float *offset_low;
    float *scale;
};

struct abreast_space {
    float *strands; /* those of each vector of a batch */
    float *powers;  /* of one vector's strands */
    float *lines;   /* the kept powers of each lane, stored_plane_floats() apart */
};
