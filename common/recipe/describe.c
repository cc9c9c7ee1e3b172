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

static json_t *describe_axis(const struct axis *axis, uint32_t count)
{
    json_t *wrap = axis->wrap_index ? json_pack("{sI sf}", "index", (json_int_t)axis->wrap_index,
                                                "first", axis->wrap_first)
                                    : json_null();

    return json_pack("{ss sf sf sI so}", "unit", axis->unit, "first", axis->first, "step",
                     axis->step, "count", (json_int_t)count, "wrap", wrap);
}

json_t *describe_pipeline(const char *name, const struct input_settings *input,
                          const struct pipeline_settings *pipeline)
{
    struct outline outline;
    struct error ignored;
    const char *key;

    if (recipe_outline(input, pipeline, &outline, &key, &ignored) < 0)
        return NULL;

    const struct geometry *output = &outline.contract.output;
    json_t *description = describe_stream(name, &pipeline->base, output);
    json_t *more = json_pack("{s{ss so} so}", "input", "name", pipeline->input, "settings",
                             settings_to_json(&input->base), "axis",
                             describe_axis(&outline.axis, output->samples));

    if (json_object_update(description, more) < 0) {
        json_decref(description);
        description = NULL;
    }
    json_decref(more);
    return description;
}
