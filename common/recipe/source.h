/* A pipeline's results as the input of another, and the row of pipelines that leads to one. */
#pragma once

#include "common/settings/settings.h"

/*
 * The input that a reader of `pipeline` sees. It owns no memory, and points into the settings of
 * that pipeline and of those above it. Fails where the results cannot be read, or do not compile.
 */
int recipe_source(const struct input_settings *input, const struct pipeline_settings *pipeline,
                  struct input_settings *source, struct error *error);

/* An input, and pipelines of which each reads the one before. Their key `input` is its name. */
struct lineage {
    const struct input_settings *root;
    const struct pipeline_settings *pipelines[LIMIT_STREAMS];
    uint32_t count; /* of pipelines, at least 1 */
};

static inline const struct pipeline_settings *lineage_last(const struct lineage *lineage)
{
    return lineage->pipelines[lineage->count - 1];
}

/* The input that its last pipeline sees. It points into the lineage's settings: do not free it. */
int lineage_input(const struct lineage *lineage, struct input_settings *input, struct error *error);
