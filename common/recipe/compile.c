/* Compiles a recipe: takes the input's shape through each step, and closes the contract. */
#include "common/recipe/compile.h"

#include "common/recipe/recipe.h"

#include <inttypes.h>
#include <stdlib.h>

static int take_input(struct compilation *c)
{
    struct contract *contract = c->contract;
    const struct geometry *input = &contract->input;

    if (input_geometry(c->input, &contract->input, c->key, c->error) < 0)
        return -EINVAL;
    contract->bytes = round_up(sizeof(struct recipe), RECIPE_ALIGNMENT);
    contract->kept = (struct frame_region){.lines = input->lines, .samples = input->samples};
    contract->taps = contract->min_lines = contract->frame_run = contract->group_frames = 1;
    contract->input_group = (uint32_t)max_u64(c->input->source.group, 1);
    contract->finish_cells = 1;
    c->band_gain = 1;
    c->shape = (struct signal_shape){
        .channels = input->channels,
        .values = input->samples,
        .is_complex = input->format.is_complex,
        .sample_rate = c->input->sample_rate,
    };
    return 0;
}

static int shape_output(struct compilation *c)
{
    struct contract *contract = c->contract;
    struct geometry *output = &contract->output;
    uint64_t lines =
        contract->list_lines ? contract->list_lines : contract_most_result_lines(contract);

    output->samples = contract->list_lines ? DETECTION_VALUES : c->shape.values;
    output->channels = contract->list_lines ? 1 : c->shape.channels;
    output->planar = true;
    output->line_bits =
        (uint64_t)output->samples * output->channels * format_sample_bits(output->format);
    if (lines > UINT32_MAX || output->line_bits > 8 * LIMIT_FRAME_BYTES / lines)
        return step_refuse(c, contract->hop < contract->length ? "hop" : "fft_size",
                           "a frame of results, %" PRIu64 " lines of %" PRIu64
                           " bytes, is over the limit of %" PRIu64
                           " GiB; lower the input's lines, keep fewer bins, or average",
                           lines, output->line_bits / 8, LIMIT_FRAME_BYTES / GIB);
    output->lines = (uint32_t)lines;
    return 0;
}

/* A transform of one sample is that sample, which nobody who reads a level over time is after. */
static int check_signal(const struct pipeline_settings *pipeline, struct compilation *c)
{
    if (!c->input->source.group || c->input->samples > 1 || pipeline->segment.length ||
        pipeline->bypass.kind == TRANSFORM_NONE)
        return 0;
    return step_refuse(c, "length",
                       "%s gives one value a line, so it is a signal; give 'length', the number of "
                       "values in each spectrum, or set transform = none",
                       pipeline->input);
}

/* Frequencies or bands, laid end to end, would pass for a signal and give a spectrum of nothing. */
static int check_joining(const struct pipeline_settings *pipeline, struct compilation *c)
{
    const struct contract *contract = c->contract;
    const struct axis *axis = &c->input->source.axis;
    uint32_t values = contract->kept.samples;

    if (!axis->unit || (axis_is_in(axis, "bin") && !axis_has_bands(axis)) || values == 1 ||
        (contract->length <= values && contract->hop % values == 0))
        return 0;
    return step_refuse(c,
                       contract->taps > 1         ? "polyphase"
                       : pipeline->segment.length ? "length"
                                                  : "hop",
                       "%s gives %u %s a line, which length, hop and polyphase would join into "
                       "one signal; for a level over time, read a pipeline of one band or bin",
                       pipeline->input, values, axis_has_bands(axis) ? "bands" : "bins");
}

/* Without a line_rate, lines follow each other at once, unless something shows them to be sweeps.
 */
static double sample_seconds(const struct compilation *c)
{
    const struct input_settings *input = c->input;
    bool are_sweeps = c->is_resampled || input->chirp_slope > 0 || input->wavelengths.high > 0;

    if (input->sample_rate > 0 &&
        (c->contract->continuous || (input->line_rate == 0 && !are_sweeps)))
        return 1 / input->sample_rate;
    return input->line_rate > 0 ? 1 / (input->line_rate * input->samples) : 0;
}

/* `recipe` is zeros. */
static int run_steps(const struct pipeline_settings *pipeline, struct recipe *recipe,
                     struct compilation *c)
{
    c->contract = &recipe->contract;

    int result = take_input(c) < 0 ? -EINVAL : check_signal(pipeline, c);

#define STEP(name)                                                                                 \
    if (result >= 0 &&                                                                             \
        (result = name##_compile(&pipeline->name, &recipe->name, c)) == STEP_ACTIVE)               \
        recipe->steps |= STEP_BIT(name);
    EACH_STEP
#undef STEP
    if (result < 0)
        return result;
    if (check_joining(pipeline, c) < 0)
        return -EINVAL;
    c->contract->sample_seconds = sample_seconds(c);
    c->contract->mixes_lines = recipe->steps & (STEP_BIT(line_fft) | STEP_BIT(scan));
    return shape_output(c);
}

int recipe_outline(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct outline *outline, const char **key, struct error *error)
{
    struct compilation c = {.input = input, .key = key, .error = error};
    struct recipe header = {0};
    int result = run_steps(pipeline, &header, &c);

    *outline = (struct outline){header.contract, c.shape, c.quantity, header.transform.size,
                                header.bins.first};
    return result;
}

int recipe_spectrum_source(const struct input_settings *input,
                           const struct pipeline_settings *pipeline, struct spectrum_source *source,
                           const char **key, struct error *error)
{
    struct compilation c = {.input = input,
                            .key = key,
                            .error = error,
                            .needs_sums = pipeline->normalize.kind == NORMALIZE_RMS};
    struct recipe header = {0};
    int result = run_steps(pipeline, &header, &c);

    *source = (struct spectrum_source){
        .axis = c.shape.axis,
        .line_axis = c.shape.line_axis,
        .channel_axis = c.shape.channel_axis,
        .scale = header.scale.kind,
        .db_reference = header.scale.db_reference,
        .ratio = c.ratio,
        .is_signed = header.scale.kind == SCALE_PHASE || c.statistic == STATISTIC_STOKES ||
                     (header.scale.kind == SCALE_COMPLEX && c.statistic != STATISTIC_POWER &&
                      c.statistic != STATISTIC_H1),
        .normalize = c.statistic == STATISTIC_H1 ? NORMALIZE_NONE : c.normalize,
        .band_gain = c.statistic == STATISTIC_H1 ? 1 : c.band_gain,
    };
    return result;
}

int recipe_compile(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct recipe **recipe, const char **key, struct error *error)
{
    struct compilation c = {.input = input, .key = key, .error = error};
    struct outline outline;
    int result = recipe_outline(input, pipeline, &outline, key, error);

    *recipe = NULL;
    if (result < 0)
        return result;
    c.block = aligned_alloc(RECIPE_ALIGNMENT, outline.contract.bytes);
    if (!c.block) {
        *key = "length";
        return error_set(error, -ENOMEM, "out of memory for a recipe of %" PRIu64 " bytes",
                         outline.contract.bytes);
    }
    result = run_steps(pipeline, memset(c.block, 0, outline.contract.bytes), &c);
    if (result < 0)
        free(c.block);
    else
        *recipe = (struct recipe *)c.block;
    return result;
}
