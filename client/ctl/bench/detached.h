/* A pipeline that reads another, made to do the same work on an input of its own. */
#pragma once

#include "client/ctl/bench/workload.h"

/*
 * `source` is from recipe_source(). The workload has the pipeline's keys and their recipe for that
 * source, and gets an input of its shape. Such an input has no axis and no scale to hand on, so the
 * keys that relied on those are put in terms of bins.
 */
int detach_workload(struct workload *workload, const struct input_settings *source,
                    struct error *error);
