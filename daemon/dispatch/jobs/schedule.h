/* Hands tickets to the workers of engines: the parts of jobs, and self-tests. */
#pragma once

#include "daemon/dispatch/core/state.h"

void schedule_tickets(struct dispatch *dispatch);

uint64_t self_test_spacing(const struct dispatch *dispatch);
void self_test_pass(struct dispatch *dispatch, struct engine_link *engine,
                    const struct receipt *receipt);
