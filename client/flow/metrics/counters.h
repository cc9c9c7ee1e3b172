/* The daemon's status and health as metrics. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* `state` is from control_ask_state(), or NULL where the daemon does not answer. */
void counters_print(FILE *file, const json_t *state);
