/* Describes a stream as JSON. */
#include "common/recipe/describe.h"

#include "common/recipe/compile.h"

static json_t *describe_stream(const char *name, const struct settings *settings,
                               const struct geometry *geometry)
{
    return json_pack(
        "{ss ss si ss sI sI sI ss sI sI so}", "name", name, "kind", section_name(settings->section),
        "generation", settings->section == SECTION_PIPELINE, "format",
        format_name(geometry->format), "samples", (json_int_t)geometry->samples, "lines",
        (json_int_t)geometry->lines, "channels", (json_int_t)geometry->channels, "layout",
        geometry->planar ? "planar" : "interleaved", "line_bits", (json_int_t)geometry->line_bits,
        "frame_bytes", (json_int_t)geometry_bytes(geometry, geometry->lines), "settings",
        settings_to_json(settings));
}

json_t *describe_input(const char *name, const struct input_settings *input,
                       const struct geometry *geometry)
{
    return describe_stream(name, &input->base, geometry);
}

static json_t *describe_bands(const struct axis *axis, uint32_t count)
{
    json_t *centers = json_array();
    json_t *edges = json_array();

    for (uint32_t i = 0; i < count; i++) {
        json_array_append_new(centers, json_real(axis_position(axis, i)));
        json_array_append_new(edges,
                              json_pack("[ff]", axis_edge(axis, i, 0), axis_edge(axis, i, 1)));
    }
    return json_pack("{ss sI so so}", "unit", axis->unit, "count", (json_int_t)count, "centers",
                     centers, "edges", edges);
}

/* NULL where there is none. */
static json_t *describe_axis(const struct axis *axis, uint64_t count)
{
    if (!axis->unit)
        return NULL;
    if (axis_has_bands(axis))
        return describe_bands(axis, (uint32_t)count);

    json_t *wrap = axis->wrap_index ? json_pack("{sI sf}", "index", (json_int_t)axis->wrap_index,
                                                "first", axis->wrap_first)
                                    : json_null();

    return json_pack("{ss sf sf sI so}", "unit", axis->unit, "first", axis->first, "step",
                     axis->step, "count", (json_int_t)count, "wrap", wrap);
}

/* NULL unless the results are lists. */
static json_t *describe_list(const struct outline *outline)
{
    if (!outline->contract.list_lines)
        return NULL;
    return json_pack(
        "{s[sssss] sI sI sI}", "columns", "line", "channel", "bin", "level", "threshold", "lines",
        (json_int_t)contract_most_result_lines(&outline->contract), "channels",
        (json_int_t)outline->shape.channels, "samples", (json_int_t)outline->shape.values);
}

static json_t *describe_outline(const struct outline *outline)
{
    const struct signal_shape *shape = &outline->shape;
    uint64_t lines = contract_most_result_lines(&outline->contract);

    return json_pack("{ss sI so so* so* so*}", "quantity", outline->quantity, "group",
                     (json_int_t)contract_group_span(&outline->contract), "axis",
                     describe_axis(&shape->axis, shape->values), "line_axis",
                     describe_axis(&shape->line_axis, lines), "channel_axis",
                     describe_axis(&shape->channel_axis, shape->channels), "detections",
                     describe_list(outline));
}

json_t *describe_results(const struct input_settings *input,
                         const struct pipeline_settings *pipeline)
{
    struct outline outline;
    struct error ignored;
    const char *key;

    if (recipe_outline(input, pipeline, &outline, &key, &ignored) < 0)
        return NULL;
    return describe_outline(&outline);
}

static json_t *describe_source(const char *name, const struct settings *settings)
{
    return json_pack("{ss so}", "name", name, "settings", settings_to_json(settings));
}

/* Of the streams above its last pipeline. */
static json_t *describe_ancestors(const struct lineage *lineage)
{
    json_t *streams = json_array();

    for (uint32_t i = 0; streams && i < lineage->count; i++) {
        const struct settings *settings =
            i ? &lineage->pipelines[i - 1]->base : &lineage->root->base;

        if (json_array_append_new(streams,
                                  describe_source(lineage->pipelines[i]->input, settings)) < 0) {
            json_decref(streams);
            streams = NULL;
        }
    }
    return streams;
}

json_t *describe_lineage(const char *name, const struct lineage *lineage)
{
    const struct pipeline_settings *pipeline = lineage_last(lineage);
    struct input_settings input;
    struct outline outline;
    struct error ignored;
    const char *key;

    if (lineage_input(lineage, &input, &ignored) < 0 ||
        recipe_outline(&input, pipeline, &outline, &key, &ignored) < 0)
        return NULL;

    json_t *description = describe_stream(name, &pipeline->base, &outline.contract.output);
    json_t *source = describe_source(pipeline->input, &input.base);
    json_t *results = describe_outline(&outline);

    if (json_object_set_new(description, "input", source) < 0 ||
        (lineage->count > 1 &&
         json_object_set_new(source, "lineage", describe_ancestors(lineage)) < 0) ||
        json_object_update(description, results) < 0) {
        json_decref(description);
        description = NULL;
    }
    json_decref(results);
    return description;
}

json_t *describe_pipeline(const char *name, const struct input_settings *input,
                          const struct pipeline_settings *pipeline)
{
    return describe_lineage(name, &(struct lineage){input, {pipeline}, 1});
}
