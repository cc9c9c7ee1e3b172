/* Picks a result of a real part that a check can afford, and says what it was made from. */
#pragma once

#include "common/reference/reference.h"

#define LIVE_FEW_BINS 8 /* of a result whose whole spectrum would take too long to check */
#define GROUP_SAMPLES UINT64_C(4) /* every packed format starts anew after so many */

struct line_range {
    uint64_t first;
    uint64_t count;
};

struct live_choice {
    /* Of the job's lines: a line, a run, or the part's share of a run. Or else a group. */
    struct line_range result;
    struct line_range source; /* those, widened to whole frames where the recipe needs them */

    /* Only for a group: */
    uint32_t first_frame;
    struct line_range slice;    /* the lines that are needed of each frame, after any flip */
    uint64_t first_output_line; /* of the results that those give */

    bool is_sums;         /* it is in the part's head or tail, and else: */
    uint64_t output_line; /* of the outputs, joined. Of a list, a line that was searched for it */
    struct reference_job values; /* its channels and bins */
};

/* The most bytes of input, and of results, that a choice needs to have copied. */
uint64_t live_input_capacity(const struct recipe *recipe);
uint64_t live_result_capacity(const struct recipe *recipe);

/* False where it found only results that cost too much. `dice` is any number, and changes. */
bool live_choose(struct live_choice *choice, const struct recipe *recipe, const struct part *part,
                 uint64_t *dice);

/* Where the slice lies in one of the group's frames. */
struct line_range live_slice_in(const struct live_choice *choice, const struct recipe *recipe,
                                const struct piece *frame);

/* The output that has `*line`, which then counts from its start. */
const struct piece *live_output(const struct part *part, uint64_t *line);

/* From one sample of a line to the next, all channels included. */
static inline uint64_t live_sample_bits(const struct geometry *input)
{
    return (uint64_t)format_sample_bits(input->format) * input->channels;
}

/* Whether a stretch of a line's samples is a stretch of its bits. */
static inline bool live_lines_can_be_cut(const struct geometry *input)
{
    return !input->planar || input->channels == 1;
}
