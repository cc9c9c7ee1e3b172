/* The chain in float64, up to the normalised bins. It shares no code with the back ends. */
#pragma once

#include "common/contract/part.h"
#include "common/recipe/recipe.h"
#include "common/reference/slack.h"

#include <complex.h>

#define REFERENCE_STEPS                                                                            \
    (STEP_BIT(decode) | STEP_BIT(background) | STEP_BIT(resample) | STEP_BIT(window) |             \
     STEP_BIT(transform) | STEP_BIT(bins) | STEP_BIT(fixed_pattern) | STEP_BIT(normalize) |        \
     STEP_BIT(line_fft) | STEP_BIT(channel_fft) | STEP_BIT(scan) | STEP_BIT(combine) |             \
     STEP_BIT(average) | STEP_BIT(repeats) | STEP_BIT(bands) | STEP_BIT(scale) |                   \
     STEP_BIT(encode) | STEP_BIT(detect) | STEP_BIT(frame_stage) | STEP_BIT(polyphase) |           \
     STEP_BIT(bypass) | STEP_BIT(weighting))

/* Up to so many bins, a sum for each is cheaper than a transform, and needs no memory. */
#define REFERENCE_DIRECT_BINS 32

/* A job as in struct part, and how much of it to work out. */
struct reference_job {
    const struct piece *inputs;
    uint64_t start;
    uint64_t lines;
    /* Line j + period has the samples of line j. At most `lines`, and where the recipe studies
     * frames, less only for a job of one frame, or of frames of `period` lines. */
    uint64_t period;
    /* For a recipe that needs whole frames. Where it is not 0, all are equally long, frame
     * f + frame_period has the samples of frame f, and `period` holds within each. */
    uint32_t frame_period;
    /* So many of the line stage's, as reference_pick() picks them. Where a result is made of
     * several, reference_fit() chooses them. */
    uint32_t channels;
    uint32_t bins;
    uint32_t first_channel;
    uint32_t first_bin;
    bool is_stretch; /* the bins follow each other, and do not go round */
    /*
     * The magnitude that the tolerance is a share of. 0 takes, for each line, the most that samples
     * of its size could add up to, leaving out a constant that the background takes off.
     */
    double loudness;
    /* The same after line_fft and channel_fft. With 0, the errors of all terms may add up. */
    double transformed_loudness;
    /* Every line has noise in it, so a back end can be held to less than that. */
    bool is_noisy;
    /* The input is nobody's choice: allow for the worst, and for anything beside a NaN. */
    bool any_input;
};

struct reference {
    const struct recipe *recipe;
    struct reference_job job;
    double complex *values; /* [rows][channels][bins] */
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

static inline uint32_t reference_channel(const struct recipe *recipe,
                                         const struct reference_job *job, uint32_t which)
{
    return reference_pick(job->first_channel, which, job->channels, recipe->frame_stage.channels);
}

static inline uint32_t reference_bin(const struct recipe *recipe, const struct reference_job *job,
                                     uint32_t which)
{
    return job->is_stretch
               ? job->first_bin + which
               : reference_pick(job->first_bin, which, job->bins, recipe->frame_stage.bins);
}

/* The job's distinct lines. */
static inline uint64_t reference_rows(const struct reference_job *job)
{
    return job->period * max_u64(job->frame_period, 1);
}

/* Whether there is no transform, and a line's samples are its bins. */
static inline bool reference_takes_bins(const struct recipe *recipe)
{
    return recipe->steps & STEP_BIT(bypass);
}

/* The samples that a line takes over from the one before, decoded. A background changes them. */
static inline uint32_t reference_shared_samples(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;

    if (recipe->background.kind != BACKGROUND_NONE || contract->hop >= contract->length)
        return 0;
    return contract->length - contract->hop;
}

/* Whether a line's bins depend on the other lines of its frame. */
static inline bool reference_studies_frames(const struct recipe *recipe)
{
    return recipe->background.kind == BACKGROUND_FRAME_MEAN ||
           recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE;
}

static inline bool reference_joins_channels(const struct recipe *recipe)
{
    return recipe->steps & (STEP_BIT(channel_fft) | STEP_BIT(combine));
}

/* Whether each output is made from one group of frames, which may be a single frame. */
static inline bool reference_has_groups(const struct recipe *recipe)
{
    return contract_reshapes_frames(&recipe->contract) ||
           (recipe->steps & STEP_BIT(scan) && !contract_has_runs(&recipe->contract));
}

/*
 * Adds the channels and bins that results need beside those of `job`, which keeps its first_bin as
 * a place to start near. Of the bands, it covers at least one.
 */
void reference_fit(const struct recipe *recipe, struct reference_job *job);

/* Returns 0 or -ENOMEM. Free the reference in either case. */
int reference_compute(const struct recipe *recipe, const struct reference_job *job,
                      struct reference *reference);
void reference_free(struct reference *reference);
