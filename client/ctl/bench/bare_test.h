/* The bare tests of an engine program, which give the benchmark its limits. */
#pragma once

#include "common/recipe/recipe.h"
#include "common/settings/tuning.h"

/* The seconds that a frame of `recipe` takes in the test `name`; see backend_measure(). */
int bare_measure(enum engine_choice engine, uint32_t device, const char *name,
                 const struct recipe *recipe, double *seconds, struct error *error);
