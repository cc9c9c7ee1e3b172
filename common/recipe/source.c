/* Turns a pipeline's results into the input of another. */
#include "common/recipe/source.h"

#include "common/recipe/compile.h"
#include "common/settings/keys.h"

static int check_readable(const struct outline *outline, struct error *error)
{
    const struct contract *contract = &outline->contract;

    if (contract->list_lines)
        return error_set(error, -EINVAL,
                         "its results are lists of detections, which no pipeline can read; read a "
                         "pipeline without 'detect'");
    if (!format_is_float(contract->output.format))
        return error_set(error, -EINVAL,
                         "its results are %s codes, which no pipeline can read; set its output "
                         "to f32",
                         format_name(contract->output.format));
    return 0;
}

/* 0 where it is unknown. */
static double line_rate_of(const struct outline *outline)
{
    const struct contract *contract = &outline->contract;
    double samples = contract->continuous ? contract->hop : contract->input.samples;

    if (outline->shape.line_axis.unit && axis_is_in(&outline->shape.line_axis, "s"))
        return 1 / outline->shape.line_axis.step;
    if (!contract_has_line_step(contract) || contract->sample_seconds == 0)
        return 0;
    return 1 /
           (contract->sample_seconds * samples * (double)contract->run_lines * contract->frame_run);
}

/* Whether some whole frames of its input complete no result. */
static bool leaves_out_frames(const struct contract *contract)
{
    return contract_spans_frames(contract) &&
           contract_mean_lines(contract) < (double)contract->run_lines;
}

int recipe_source(const struct input_settings *input, const struct pipeline_settings *pipeline,
                  struct input_settings *source, struct error *error)
{
    static const char *const given[] = {"format", "samples", "lines", "channels", "layout"};
    struct spectrum_source spectrum;
    struct outline outline;
    const char *key;

    if (recipe_outline(input, pipeline, &outline, &key, error) < 0 ||
        check_readable(&outline, error) < 0 ||
        recipe_spectrum_source(input, pipeline, &spectrum, &key, error) < 0)
        return -EINVAL;
    const struct geometry *results = &outline.contract.output;
    bool is_signal = results->samples == 1;

    spectrum.group = (uint32_t)contract_group_span(&outline.contract);
    spectrum.is_sparse = input->source.is_sparse || leaves_out_frames(&outline.contract);
    uint32_t volume = spectrum.is_sparse ? 0 : input->volume;

    input_settings_init(source); /* which may be `input` */
    source->source = spectrum;
    source->volume = volume;
    source->format = results->format;
    source->samples = results->samples;
    source->lines = results->lines;
    source->channels = results->channels;
    /* Either says the same of lines of one sample, and this one lets them be read as a stretch. */
    source->layout = is_signal ? LAYOUT_INTERLEAVED : LAYOUT_PLANAR;
    source->line_rate = line_rate_of(&outline);
    source->sample_rate = is_signal ? source->line_rate : 0;
    for (size_t i = 0; i < COUNT_OF(given); i++)
        source->base.given |= key_find(given[i])->bit;
    return 0;
}

int lineage_input(const struct lineage *lineage, struct input_settings *input, struct error *error)
{
    *input = *lineage->root;
    for (uint32_t i = 0; i + 1 < lineage->count; i++) {
        if (recipe_source(input, lineage->pipelines[i], input, error) < 0) {
            error_prefix(error, "pipeline %s", lineage->pipelines[i + 1]->input);
            return -EINVAL;
        }
    }
    return 0;
}
