/* Which of an engine's workers gets a ticket. */
#pragma once

#include "daemon/dispatch/core/state.h"

double samples_in(const struct contract *contract, uint64_t lines);
bool part_is_long(const struct engine_link *engine, const struct pipeline *pipeline,
                  uint64_t lines);
bool self_test_is_long(const struct engine_link *engine, const struct pipeline *pipeline);
struct worker *worker_choose(struct engine_link *engine,
                             bool is_long); /* NULL where none has room */
void worker_assign(struct dispatch *dispatch, struct engine_link *engine, struct worker *worker,
                   const struct ticket *ticket, struct assignment assignment);

static inline bool engine_has_plan(const struct engine_link *engine,
                                   const struct pipeline *pipeline)
{
    uint32_t plan = pipeline->version->plan;

    return !engine->planning || engine->plans[place_of(plan)] == plan;
}
