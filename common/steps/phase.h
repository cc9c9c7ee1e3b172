/* Tells a step that needs the phase where it was lost. */
#pragma once

#include "common/steps/step.h"

#include <string.h>

/* Refuses `key` = `choice`, and blames the key `blamed`. */
static inline int phase_refuse(struct compilation *c, const char *blamed, const char *key,
                               const char *choice)
{
    if (strcmp(c->drops_phase, "input") == 0)
        return step_refuse(c, blamed,
                           "%s = %s needs the phase, and the source gives only levels; it needs "
                           "scale = complex",
                           key, choice);
    return step_refuse(c, blamed,
                       "%s = %s needs the phase, and %s leaves only power; remove one of them", key,
                       choice, c->drops_phase);
}
