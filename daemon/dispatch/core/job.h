/* Jobs: the stretches of a pipeline's queue that are computed together. */
#pragma once

#include "daemon/dispatch/core/blame.h"

#define PIPELINE_MAX_JOBS 64

enum loss {
    LOSS_SKIPPED,   /* by the producer */
    LOSS_FAILED,    /* its job killed engines, or was part of an average in doubt */
    LOSS_TOO_SHORT, /* fewer lines than the recipe needs */
    LOSS_DISABLED,
    LOSS_CAUSES,
};

enum job_state {
    JOB_RUNNING,
    JOB_DONE,
    JOB_TO_REDO, /* its engine went down; it has no output slots */
    JOB_LOST,    /* for `cause`; it has none either */
};

struct job {
    enum job_state state;
    enum loss cause;
    uint64_t first; /* its first frame's place in the queue */
    uint32_t frames;
    uint32_t outputs; /* how many of them complete a line */

    uint64_t start;
    uint64_t phase;
    uint64_t lines;
    uint32_t carry_slot;
    uint32_t carry_lines;
    uint32_t sums_slot;

    struct engine_link *engine; /* NULL where it has no line to compute */
    uint32_t parts;
    uint32_t parts_sent;
    uint32_t parts_done;

    struct strikes strikes;
};

/* Those of one pipeline that are not retired, numbered in the order of their frames. */
struct jobs {
    struct job ring[PIPELINE_MAX_JOBS];
    uint64_t first;
    uint64_t next;
    uint32_t to_redo;
    struct job *sending; /* one with parts that no worker has yet */
};

static inline struct job *jobs_at(struct jobs *jobs, uint64_t number)
{
    return &jobs->ring[number % PIPELINE_MAX_JOBS];
}

static inline uint64_t jobs_count(const struct jobs *jobs)
{
    return jobs->next - jobs->first;
}

/* Parts differ by one line at most. */
static inline void job_part_lines(const struct job *job, uint32_t part, uint64_t *first_line,
                                  uint64_t *lines)
{
    *first_line = job->lines * part / job->parts;
    *lines = job->lines * (part + 1) / job->parts - *first_line;
}
