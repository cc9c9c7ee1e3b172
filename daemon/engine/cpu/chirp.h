/*
 * Bluestein's way to a transform whose size has a large prime factor: the points times a chirp are
 * convolved with its conjugate, by two transforms of a size that the butterflies can make.
 */
#pragma once

#include "daemon/engine/cpu/fft.h"

struct chirp {
    struct fft fft;         /* has no points where FFTW is quicker, or no chirp is needed */
    struct planes factors;  /* exp(-pi i n^2 / points), and then zeros */
    struct planes response; /* the transform of their conjugates, over its size */
    void *memory;
};

/* The size of the convolution: a multiple of `unit`, with only small factors. */
uint32_t chirp_size(uint32_t points, uint32_t unit);

/* For a transform that has no passes. */
void chirp_choose(struct chirp *chirp, uint32_t points, uint32_t lanes);

/* False for want of memory. */
bool chirp_prepare(struct chirp *chirp, uint32_t points, uint32_t lanes);
void chirp_free(struct chirp *chirp);
