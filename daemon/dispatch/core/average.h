/* The run of an average that is open between two jobs. Its sums are the version's `run`. */
#pragma once

#include "daemon/dispatch/core/job.h"
#include "daemon/dispatch/core/queue.h"
#include "daemon/dispatch/core/version.h"

struct average {
    uint64_t phase;  /* the lines of the run that come before the next job to be planned */
    uint64_t lines;  /* that retired jobs have put in the sums */
    uint64_t folded; /* values of the oldest job's sums that are in them already */
};

/*
 * Adds the next stretch of a job's sums, and fills in that stretch of the lines in `outputs` whose
 * runs span parts. The job is done once `folded` is 0 again. Returns the lines of its first run,
 * which is short only where its start was lost.
 */
uint64_t average_fold(struct average *average, const struct pipeline_version *version,
                      const struct job *job, const struct queue *queue, const struct pool *outputs);
