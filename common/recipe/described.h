/* Reads a pipeline's settings back from its description, with all that leads to it. */
#pragma once

#include "common/recipe/source.h"

struct described {
    struct lineage lineage;
    struct input_settings input; /* as the pipeline sees it */
    const struct pipeline_settings *pipeline;

    struct input_settings root;
    struct pipeline_settings pipelines[];
};

/* Fails where the description is an input's, or lacks its settings. */
int described_read(const json_t *description, struct described **described, struct error *error);

/* Accepts NULL. */
void described_free(struct described *described);

/* An object with the `name` and `settings` of the input that a stream's frames come from. */
const json_t *described_root(const json_t *description);
