/* Reads choices, and methods: a choice with its numbers, or the path of a table. */
#pragma once

#include "common/keys/key.h"

int value_parse_choice(const struct key *key, struct text text, uint32_t *choice,
                       struct error *error);
int value_parse_method(const struct key *key, struct text text, const char *directory,
                       struct method *method, struct error *error);

/* Whether a method of this kind can take `table`. */
int value_check_table(const struct choice *choice, const struct table *table, struct error *error);
