/* Reads the frames of any stream as the numbers that they stand for. */
#pragma once

#include "client/cli/section.h"
#include "common/recipe/recipe.h"

struct values {
    struct geometry geometry;
    union stream_section settings;
    struct recipe *decoding; /* an input's; NULL for a pipeline */
    enum scale scale;        /* of what values_read() gives of a pipeline; never complex */
    const char *ratio;       /* such as "speckle" or "coherence", whose `scale` is power; or NULL */
    bool is_stokes;          /* its channels are I, Q, U and V: powers with a sign */
    bool is_list;            /* its lines are a struct detection, with levels in `scale` */
};

/* Consecutive samples of one line. */
struct stretch {
    uint32_t line;
    uint32_t channel;
    uint32_t part; /* 1: the Q of a complex input, or the phase of a complex result */
    uint32_t first;
    uint32_t count;
};

/* From a description by the control method `get`. Call values_free() whatever this returns. */
int values_init(struct values *values, const json_t *description, struct error *error);

/* Accepts all zeros. */
void values_free(struct values *values);

/* A complex input has I and Q. Complex results are read as one part, their magnitude. */
static inline uint32_t values_parts(const struct values *values)
{
    return values->decoding && values->geometry.format.is_complex ? 2 : 1;
}

/* Whether they are the strength of a signal, which decibels suit, and not a phase or a ratio. */
static inline bool values_are_levels(const struct values *values)
{
    return !values->decoding && !values->ratio && values->scale != SCALE_PHASE;
}

/* Inputs are decoded, and integer results mapped back to `range`. See load_bits() on `frame`. */
void values_read(const struct values *values, const void *frame, struct stretch stretch,
                 float *out);

/* The values of an input's extreme codes. */
struct rails {
    double low;
    double high;
    double step; /* between two codes */
};

/* False where there are none: in results, and in floats. */
bool values_rails(const struct values *values, uint32_t channel, struct rails *rails);
