/* When each engine tests itself. */
#pragma once

#include "daemon/dispatch/core/state.h"

uint64_t self_test_spacing(const struct dispatch *dispatch);
void self_test_schedule(struct dispatch *dispatch, struct engine_link *engine);
void self_test_pass(struct dispatch *dispatch, struct engine_link *engine, uint64_t duration_ns);
