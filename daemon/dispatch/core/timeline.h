/* Works out when each of a pipeline's result lines began, as the frames of its jobs are retired. */
#pragma once

#include "common/ipc/line_times.h"
#include "daemon/dispatch/core/job.h"

struct timeline {
    struct line_times next; /* of the next frame of results, once that has begun */
    bool has_begun;

    /* In the job that is being retired, by the samples of its signal. */
    uint64_t passed;  /* those before the frame at hand */
    uint64_t start;   /* of the next result */
    uint64_t results; /* so far */
};

/* A frame of the input. */
struct timed_frame {
    const struct line_times *times;
    bool is_raw; /* its samples are the producer's own */
    uint32_t kept_lines;
    uint32_t results; /* the lines that it completes */
    bool is_cut;      /* the first of those is of a run whose beginning was lost */
};

/* `has_run`: the job adds to a run that is open. */
void timeline_begin_job(struct timeline *timeline, const struct contract *contract,
                        const struct job *job, bool has_run);

/* Goes past the job's next frame. Fills in `times` where that completes a result. */
void timeline_pass(struct timeline *timeline, const struct contract *contract,
                   const struct job *job, const struct timed_frame *frame,
                   struct line_times *times);
