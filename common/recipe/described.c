/* Reads a pipeline's settings back from its description. */
#include "common/recipe/described.h"

#include <stdlib.h>

static const json_t *lineage_of(const json_t *description)
{
    return json_object_get(json_object_get(description, "input"), "lineage");
}

const json_t *described_root(const json_t *description)
{
    const json_t *first = json_array_get(lineage_of(description), 0);
    const json_t *input = json_object_get(description, "input");

    if (first)
        return first;
    return input ? input : description;
}

static int read_settings(struct settings *settings, const json_t *stream, struct error *error)
{
    const json_t *values = json_object_get(stream, "settings");

    if (!json_is_object(values))
        return error_set(error, -EBADMSG, "the description lacks a stream's settings");
    return settings_from_json(settings, values, error);
}

int described_read(const json_t *description, struct described **described, struct error *error)
{
    size_t count = max_u64(json_array_size(lineage_of(description)), 1);

    *described = NULL;
    if (!json_object_get(description, "input") || count >= LIMIT_STREAMS)
        return error_set(error, -EBADMSG, "the description is not a pipeline's");
    struct described *made = calloc(1, sizeof *made + count * sizeof *made->pipelines);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    struct lineage *lineage = &made->lineage;

    input_settings_init(&made->root);
    lineage->root = &made->root;
    int result = read_settings(&made->root.base, described_root(description), error);

    while (result == 0 && lineage->count < count) {
        struct pipeline_settings *pipeline = &made->pipelines[lineage->count];

        pipeline_settings_init(pipeline);
        made->pipeline = lineage->pipelines[lineage->count++] = pipeline;
        const json_t *above = json_array_get(lineage_of(description), lineage->count);

        result = read_settings(&pipeline->base, above ? above : description, error);
    }
    if (result == 0)
        result = lineage_input(lineage, &made->input, error);
    if (result < 0)
        described_free(made);
    else
        *described = made;
    return result;
}

void described_free(struct described *described)
{
    if (!described)
        return;
    settings_free(&described->root.base);
    for (uint32_t i = 0; i < described->lineage.count; i++)
        settings_free(&described->pipelines[i].base);
    free(described);
}
