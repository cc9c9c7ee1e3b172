/* Runs a part on a worker's stream. */
#pragma once

#include "cuda/run/task.h"

/* Queues all of a part's work on the worker's stream, and does not wait for it. */
int part_queue(const struct backend_plan *plan, uint32_t worker, const struct part *part,
               struct route route, struct error *error);
