/* Queues the last steps of the frame stage, and the way of its lines or lists to the outputs. */
#pragma once

#include "cuda/run/task.h"

struct results {
    struct task task; /* of all kernels of the frame stage */
    struct part part;
    struct piece lists[PART_MAX_PIECES]; /* the outputs, each as one line */
    const struct piece *outputs;
    uint64_t next; /* the line of the joined outputs, or of what their lists are made from */

    /* The lists whose lines the worker's buffer is gathering. */
    uint32_t first_list;
    uint32_t list_count;
    uint64_t lists_start;
    uint32_t skipped; /* lines at their start, of a run that the daemon finishes */
};

/* `results` must stay where it is. */
int results_begin(struct results *results, const struct task *fresh);

/* The next so many lines, from the first that the task's kernels can read. */
int results_queue(struct results *results, uint32_t lines);

int results_end(struct results *results);
