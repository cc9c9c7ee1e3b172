/* What differs between two configs, and so which streams begin a new generation. */
#pragma once

#include "daemon/config/config.h"

/* Carries generations over to `next`, and refuses it where it changes what only a restart can. */
int config_succeed(struct config *next, const struct config *config, struct error *error);

bool config_same_recipe(const struct config_stream *a, const struct config_stream *b);

/* The settings that say what an input's samples stand for, as `set` takes them; and a digest. */
json_t *config_meaning_to_json(const struct config_stream *input);
uint64_t config_meaning(const struct config_stream *input);
