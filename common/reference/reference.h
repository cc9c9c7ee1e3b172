/* The chain in float64, up to the normalised bins. It shares no code with the back ends. */
#pragma once

#include "common/contract/part.h"
#include "common/recipe/recipe.h"
#include "common/reference/slack.h"

#include <complex.h>

#define REFERENCE_STEPS                                                                            \
    (STEP_BIT(decode) | STEP_BIT(background) | STEP_BIT(resample) | STEP_BIT(window) |             \
     STEP_BIT(transform) | STEP_BIT(bins) | STEP_BIT(fixed_pattern) | STEP_BIT(normalize) |        \
     STEP_BIT(average) | STEP_BIT(scale) | STEP_BIT(encode))

/* A job as in struct part, and how much of it to work out. */
struct reference_job {
    const struct piece *inputs;
    uint64_t start;
    uint64_t lines;
    /* Line j + period has the samples of line j. At most `lines`, and where the recipe needs whole
     * frames, less only for a job of one frame, or of frames of `period` lines. */
    uint64_t period;
    uint32_t channels; /* so many of the output's, as reference_pick() picks them */
    uint32_t bins;     /* likewise */
    uint32_t first_channel;
    uint32_t first_bin;
    /*
     * The magnitude that the tolerance is a share of. 0 takes, for each line, the most that samples
     * of its size could add up to, leaving out a constant that the background takes off.
     */
    double loudness;
    /* Every line has noise in it, so a back end can be held to less than that. */
    bool is_noisy;
    /* The input is nobody's choice: allow for the worst, and for anything beside a NaN. */
    bool any_input;
};

/* Line j of the job is row j % period. */
struct reference {
    const struct recipe *recipe;
    struct reference_job job;
    double complex *values; /* [period][channels][bins] */
    double *slack; /* how far from each a result may lie; infinite beyond float32's range */
};

/* Number `which` of `count` numbers spread evenly from 0 to total - 1. */
static inline uint32_t reference_spread(uint32_t which, uint32_t count, uint32_t total)
{
    return count == total || count == 1 ? which
                                        : (uint32_t)((uint64_t)which * (total - 1) / (count - 1));
}

/* The same from `first` on, and round to 0 past the end. */
static inline uint32_t reference_pick(uint32_t first, uint32_t which, uint32_t count,
                                      uint32_t total)
{
    uint32_t picked = first + reference_spread(which, count, total);

    return picked < total ? picked : picked - total;
}

/* Returns 0 or -ENOMEM. Free the reference in either case. */
int reference_compute(const struct recipe *recipe, const struct reference_job *job,
                      struct reference *reference);
void reference_free(struct reference *reference);
