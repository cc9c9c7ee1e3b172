/* Descriptions of replaced generations, whose frames may still wait for a consumer. */
#pragma once

#include "daemon/config/config.h"

/* `history` starts as an empty array. */
void history_add(json_t *history, const struct config *before, const struct config *after);

/* A stream that is added under a removed one's name goes on from that one's generation. */
void history_continue(const json_t *history, const struct config *before, struct config *after);

/* A new reference, or NULL. The older ones come without their settings. */
json_t *history_recall(const json_t *history, const char *name, json_int_t generation);
