/* Takes one pipeline, and all that leads to it, out of a user's config. It only reads files. */
#pragma once

#include "common/settings/draft.h"

struct config_recipe {
    struct draft *draft;
    const struct draft_section *input;
    const struct draft_section *pipeline;
    /* From `input` to `pipeline`, both included. Each reads the one before. */
    const struct draft_section *sections[LIMIT_STREAMS];
    uint32_t section_count;
};

/* `name` is --pipeline, or NULL for the only one. Call draft_free() whatever this returns. */
int config_recipe_read(const char *path, const char *name, struct config_recipe *recipe,
                       struct error *error);

/* Sets the section's keys that `to` has not been given, but for those of the groups `left_out`. */
int config_recipe_take(struct settings *to, const struct draft_section *section, unsigned left_out,
                       struct error *error);
