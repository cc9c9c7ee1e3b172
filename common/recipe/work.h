/* The least work that a frame of a recipe takes, which the benchmark's limits are made of. */
#pragma once

#include "common/recipe/recipe.h"

#define USUAL_DETECTIONS 5 /* in a list */

enum work_axis {
    ALONG_SAMPLES,
    ALONG_LINES,
    ALONG_CHANNELS,
    WORK_AXES,
};

/* A frame's transforms along one axis. */
struct work_transforms {
    uint32_t points;
    bool is_complex;
    double count; /* on average. 0: the recipe has none */
};

static inline struct work_transforms work_transforms(const struct recipe *recipe,
                                                     enum work_axis axis)
{
    const struct frame_stage_step *stage = &recipe->frame_stage;
    double lines = contract_mean_lines(&recipe->contract);
    uint32_t doppler = recipe->line_fft.size;
    uint32_t angles = recipe->channel_fft.size;

    if (axis == ALONG_SAMPLES && recipe->steps & STEP_BIT(bypass))
        return (struct work_transforms){0};
    if (axis == ALONG_SAMPLES)
        return (struct work_transforms){recipe->transform.size, recipe->transform.is_complex,
                                        lines * stage->channels};
    if (axis == ALONG_LINES)
        return (struct work_transforms){doppler, true,
                                        doppler > 1 ? (double)stage->channels * stage->bins : 0};
    return (struct work_transforms){angles, true,
                                    angles > 1 ? (doppler ? doppler : lines) * stage->bins : 0};
}

static inline bool work_has_transforms(const struct recipe *recipe)
{
    for (enum work_axis axis = 0; axis < WORK_AXES; axis++)
        if (work_transforms(recipe, axis).count > 0)
            return true;
    return false;
}

/* Of the samples that a frame's lines use, each counted once. With no transform, the kept bins. */
static inline double work_input_bytes(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint64_t samples = recipe->steps & STEP_BIT(bypass) ? recipe->frame_stage.bins
                                                        : min_u64(contract->hop, contract->length);

    return contract_mean_lines(contract) * (double)samples * recipe->frame_stage.channels *
           format_sample_bits(contract->input.format) / 8;
}

/* The lines of results that a frame completes, on average. */
static inline double work_result_lines(const struct contract *contract)
{
    return contract_spans_frames(contract)
               ? contract_mean_lines(contract) / (double)contract->run_lines
               : (double)contract_most_result_lines(contract) / contract->group_frames;
}

/* A frame's share of the results. Of a list, only the detections and their count need to move. */
static inline double work_output_bytes(const struct contract *contract)
{
    double lines = work_result_lines(contract);
    uint64_t list = min_u64(contract->list_lines, USUAL_DETECTIONS) * sizeof(struct detection) +
                    sizeof(uint32_t);

    return contract->list_lines ? fmin(lines, 1.0 / contract->group_frames) * (double)list
                                : lines * (double)geometry_bytes(&contract->output, 1);
}
