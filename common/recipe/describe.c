/* Describes a stream as JSON. */
#include "common/recipe/describe.h"

#include "common/recipe/recipe_shape.h"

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

static json_t *describe_axis(const struct input_settings *input,
                             const struct pipeline_settings *pipeline, const struct recipe *recipe)
{
    enum spectrum spectrum = recipe_spectrum(input, pipeline);
    /* Resampled samples are not evenly spaced in time, so their bins are no frequencies. */
    bool in_hz = input->sample_rate > 0 && recipe->taps == 0;
    double step = in_hz ? input->sample_rate / recipe->fft_size : 1;
    double origin = in_hz ? input->center_frequency : 0;
    json_int_t size = recipe->fft_size;
    json_int_t count = recipe->output.samples;
    json_int_t first = recipe->first_bin;
    json_int_t first_negative = (size + 1) / 2;
    bool signed_bins = spectrum == SPECTRUM_CENTERED || (spectrum == SPECTRUM_FULL && in_hz);
    json_t *wrap = json_null();

    if (signed_bins && first >= first_negative)
        first -= size;
    else if (signed_bins && first + count > first_negative)
        wrap = json_pack("{sI sf}", "index", first_negative - first, "first",
                         origin + (double)(first_negative - size) * step);
    return json_pack("{ss sf sf sI so}", "unit", in_hz ? "Hz" : "bin", "first",
                     origin + (double)first * step, "step", step, "count", count, "wrap", wrap);
}

json_t *describe_pipeline(const char *name, const struct input_settings *input,
                          const struct pipeline_settings *pipeline, const struct recipe *recipe)
{
    json_t *description = describe_stream(name, &pipeline->base, &recipe->output);
    json_t *more =
        json_pack("{s{ss so} so}", "input", "name", pipeline->input, "settings",
                  settings_to_json(&input->base), "axis", describe_axis(input, pipeline, recipe));

    if (json_object_update(description, more) < 0) {
        json_decref(description);
        description = NULL;
    }
    json_decref(more);
    return description;
}
