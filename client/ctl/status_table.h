/* Prints what `status` has learnt as tables. */
#pragma once

#include <jansson.h>

/* For people, within 100 columns where names are of a usual length. */
void status_print(const json_t *status);
