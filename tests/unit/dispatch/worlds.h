/*
 * Runs a simulation's worlds, each from its seed and in a process of its own. A failure names the
 * seed: run it again with SIGPIPE_TEST_SEED=n SIGPIPE_TEST_CASES=1.
 */
#pragma once

#include "tests/unit/dispatch/chance.h"
#include "tests/unit/suite.h"

/* `run` counts the rare `paths` that it comes across, and all of them must be. NULL ends them. */
Suite *worlds_suite(const char *name, void (*run)(uint64_t seed, uint64_t *reached), int worlds,
                    const char *const *paths);

_Noreturn void worlds_fail(uint64_t seed, uint64_t step, const char *file, int line,
                           const char *condition);
