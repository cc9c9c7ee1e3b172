/* The way of a group of channels through the lines of a part. */
#pragma once

#include "daemon/engine/cpu/loops.h"

#define study_frame OF_VARIANT(study_frame)
#define filter_lines OF_VARIANT(filter_lines)
#define walk_line OF_VARIANT(walk_line)
#define walk_part OF_VARIANT(walk_part)

struct walk {
    const struct backend_plan *plan;
    const struct workspace *space;
    const struct part *part;
    uint32_t first_channel; /* of the output */
    uint32_t channels;
    struct cursor input;
    struct cursor output;
    uint64_t run_lines;    /* those that the open run has had, in this part or before */
    uint64_t stored_lines; /* this frame's first lines, whose bins its study has left */
    uint64_t lines_taken;  /* of the part, counted where there is a filter bank */
    bool in_head;
    bool is_backward; /* the line before will be wanted next */
};

static inline struct chain chain_of(const struct walk *walk, uint32_t member)
{
    return (struct chain){walk->plan, walk->space,
                          &walk->plan->channels[walk->first_channel + member],
                          &walk->space->states[member]};
}

/* Where a bank has `lines`: their sums, from the line at `input` on. */
void filter_lines(const struct walk *walk);
/* For the steps that need a whole frame, with `input` at its start. */
void study_frame(struct walk *walk);
/* Takes the line at `input`, which moves on, to `to`, or if that is NULL to the open run. */
void walk_line(struct walk *walk, char *to);
/* All of a part, where the plan has no frame stage. */
void walk_part(const struct backend_plan *plan, const struct workspace *space,
               const struct part *part);
