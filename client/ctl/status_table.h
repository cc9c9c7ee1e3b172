/* Prints the daemon's status for people, within 100 columns where names are of a usual length. */
#pragma once

#include <jansson.h>

void status_print(const json_t *status, FILE *file);
