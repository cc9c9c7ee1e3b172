/* Reads lists of numbers, indices and names, set apart by commas or spaces. */
#pragma once

#include "common/keys/key.h"

int value_parse_reals(struct text text, double low, double high, size_t most, struct table *reals,
                      struct error *error);
/* LOW:HIGH,..., as two numbers for each. */
int value_parse_spans(struct text text, double low, double high, size_t most, struct table *edges,
                      struct error *error);
int value_parse_indices(const struct key *key, struct text text, struct index_list *list,
                        struct error *error);
int value_parse_names(const struct key *key, struct text text, struct name_list *list,
                      struct error *error);
