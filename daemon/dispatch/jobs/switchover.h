/* Switches a pipeline from one version to the next. */
#pragma once

#include "daemon/dispatch/core/state.h"

void pipeline_take_version(struct dispatch *dispatch, struct pipeline *pipeline);

/* It waits for the generation of `next_input`, or else takes the place of the last that waits. */
void pipeline_add_version(struct dispatch *dispatch, struct pipeline *pipeline,
                          struct pipeline_version *version, const struct stream *next_input);

/* Whether a self-test is using the one in force. */
bool pipeline_is_tested(const struct dispatch *dispatch, const struct pipeline *pipeline);
