/* The known-answer test of one recipe: a back end's results against the float64 reference. */
#pragma once

#include "common/recipe/backend.h"
#include "daemon/engine/selftest_depth.h"

struct selftest;

/* Makes the known input and its answer. Belongs to the engine's main thread. */
int selftest_open(struct backend *backend, const struct recipe *recipe, struct selftest **test,
                  struct error *error);
/* Accepts NULL. */
void selftest_close(struct selftest *test);

/* Frees the memory of SELFTEST_FULL, which cannot run afterwards. Belongs to the main thread. */
void selftest_trim(struct selftest *test);

/*
 * Returns 0, -EBADMSG with where and by how much a result is wrong, or backend_run()'s failure.
 * One thread at a time runs a given test.
 */
int selftest_run(struct selftest *test, struct backend_plan *plan, uint32_t worker,
                 enum selftest_depth depth, struct error *error);
