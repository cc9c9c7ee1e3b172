/* The first half of compiling a recipe: every size and choice, checked, with nothing allocated. */
#include "common/recipe/recipe_shape.h"

#include "common/recipe/resample.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

#define FRAME_MEAN_MIN_LINES 2
#define MIN_VARIANCE_MIN_LINES (2 * FIXED_PATTERN_RUNS) /* a run of one line has no variance */

enum spectrum recipe_spectrum(const struct input_settings *input,
                              const struct pipeline_settings *pipeline)
{
    if (pipeline->spectrum != SPECTRUM_AUTO)
        return pipeline->spectrum;
    return input->format.is_complex ? SPECTRUM_CENTERED : SPECTRUM_HALF;
}

static int shape_selection(const struct compilation *c)
{
    const struct pipeline_settings *pipeline = c->pipeline;
    struct recipe *recipe = c->recipe;

    for (size_t i = 0; i < pipeline->channel.count; i++)
        if (pipeline->channel.items[i] >= recipe->input.channels)
            return refuse(c, "channel",
                          "there is no channel %u: the input has %u, and they count from 0",
                          pipeline->channel.items[i], recipe->input.channels);
    recipe->output.channels =
        pipeline->channel.count ? (uint32_t)pipeline->channel.count : recipe->input.channels;
    recipe->shift = c->input->shift;
    recipe->bits = format_is_float(recipe->input.format) ? 0 : input_bits(c->input);
    recipe->length = pipeline->length ? pipeline->length : recipe->input.samples;
    recipe->hop = pipeline->hop ? pipeline->hop : recipe->length;
    recipe->continuous =
        recipe->length != recipe->input.samples || recipe->hop != recipe->input.samples;
    if (recipe->length > LIMIT_FFT_SIZE)
        return refuse(c, "length",
                      "a line of %u samples is over the limit of %u (2^24) on fft_size; set a "
                      "shorter 'length'",
                      recipe->length, LIMIT_FFT_SIZE);
    return 0;
}

static int check_length(const struct compilation *c, const char *name, const struct method *method,
                        uint32_t needed, const char *line)
{
    if (method->numbers.count == needed)
        return 0;
    return refuse(c, name, "%s: the table has %zu entries, and %s has %u samples; they must match",
                  name, method->numbers.count, line, needed);
}

static int check_frame_step(const struct compilation *c, const char *name, const char *step,
                            uint32_t min_lines)
{
    const struct recipe *recipe = c->recipe;

    if (recipe->continuous)
        return refuse(c, name,
                      "%s = %s works across the lines of a frame, but with length = %u and hop = "
                      "%u against samples = %u the input is one continuous signal; remove length "
                      "and hop, or this step",
                      name, step, recipe->length, recipe->hop, recipe->input.samples);
    if (recipe->input.lines < min_lines)
        return refuse(c, name,
                      "%s = %s needs frames of at least %u lines, and the input has lines = %u",
                      name, step, min_lines, recipe->input.lines);
    return 0;
}

static int shape_background(const struct compilation *c)
{
    const struct method *background = &c->pipeline->background;
    struct recipe *recipe = c->recipe;

    recipe->background = background->kind;
    if (background->kind == BACKGROUND_HIGHPASS)
        recipe->highpass_width = (uint32_t)fmin(background->numbers.values[0], recipe->length);
    if (background->kind == BACKGROUND_FRAME_MEAN)
        return check_frame_step(c, "background", "frame-mean", FRAME_MEAN_MIN_LINES);
    if (background->kind != BACKGROUND_TABLE)
        return 0;
    if (background->numbers.is_complex && !recipe->input.format.is_complex)
        return refuse(c, "background",
                      "background: the table is complex, and the format %s is real",
                      format_name(recipe->input.format));
    return check_length(c, "background", background, recipe->length, "a line");
}

static int shape_resampling(const struct compilation *c)
{
    const struct method *resample = &c->pipeline->resample;
    struct recipe *recipe = c->recipe;

    recipe->resampled =
        resample->kind == RESAMPLE_TABLE ? (uint32_t)resample->numbers.count : recipe->length;
    recipe->taps = resample->kind == RESAMPLE_NONE ? 0 : resample_taps(c->pipeline->interpolation);
    if (resample->kind != RESAMPLE_K && resample->kind != RESAMPLE_WAVELENGTH)
        return 0;
    if (check_length(c, "resample", resample, recipe->length, "a line") < 0)
        return -EINVAL;
    *c->key = "resample";
    return resample_check_axis(resample, c->error);
}

static int shape_transform(const struct compilation *c)
{
    const struct pipeline_settings *pipeline = c->pipeline;
    struct recipe *recipe = c->recipe;
    const char *line = recipe->taps ? "a resampled line" : "a line";

    if (pipeline->window.kind == WINDOW_TABLE &&
        check_length(c, "window", &pipeline->window, recipe->resampled, line) < 0)
        return -EINVAL;
    if (pipeline->dispersion.kind == DISPERSION_TABLE &&
        check_length(c, "dispersion", &pipeline->dispersion, recipe->resampled, line) < 0)
        return -EINVAL;
    for (size_t i = 0; i < pipeline->dispersion.numbers.count; i++)
        recipe->complex_window |= pipeline->dispersion.numbers.values[i] != 0;
    recipe->complex_transform = recipe->complex_window || recipe->input.format.is_complex;
    recipe->fft_size = pipeline->fft_size ? pipeline->fft_size : recipe->resampled;
    if (recipe->fft_size < recipe->resampled)
        return refuse(c, "fft_size",
                      "fft_size = %u is less than the %u samples of %s; raise it, or cut the "
                      "signal into shorter lines with 'length'",
                      recipe->fft_size, recipe->resampled, line);
    return 0;
}

static uint32_t spectrum_bins(const struct compilation *c)
{
    uint32_t size = c->recipe->fft_size;

    return recipe_spectrum(c->input, c->pipeline) == SPECTRUM_HALF ? size / 2 + 1 : size;
}

static int shape_bins(const struct compilation *c)
{
    enum spectrum spectrum = recipe_spectrum(c->input, c->pipeline);
    struct span bins = c->pipeline->bins;
    struct recipe *recipe = c->recipe;
    uint32_t count = spectrum_bins(c);
    uint32_t start = (uint32_t)bins.low;
    uint32_t end = bins.high == 0 || isinf(bins.high) ? count : (uint32_t)bins.high;
    uint32_t lowest = spectrum == SPECTRUM_CENTERED ? recipe->fft_size - recipe->fft_size / 2 : 0;

    if (end > count || start >= end)
        return refuse(c, "bins",
                      "bins reaches index %u, and the %s spectrum of fft_size = %u has %u bins; "
                      "stay within 0:%u",
                      start >= end ? start : end - 1, spectrum == SPECTRUM_HALF ? "half" : "whole",
                      recipe->fft_size, count, count);
    recipe->first_bin = (lowest + start) % recipe->fft_size;
    recipe->output.samples = end - start;
    return 0;
}

static int shape_fixed_pattern(const struct compilation *c)
{
    const struct method *pattern = &c->pipeline->fixed_pattern;
    struct recipe *recipe = c->recipe;
    size_t entries = pattern->numbers.count;

    recipe->fixed_pattern = pattern->kind;
    recipe->min_lines = pattern->kind == FIXED_PATTERN_MIN_VARIANCE ? MIN_VARIANCE_MIN_LINES : 1;
    if (pattern->kind == FIXED_PATTERN_MIN_VARIANCE)
        return check_frame_step(c, "fixed_pattern", "min-variance", MIN_VARIANCE_MIN_LINES);
    if (pattern->kind == FIXED_PATTERN_TABLE && entries != recipe->output.samples &&
        entries != spectrum_bins(c) && entries != recipe->fft_size)
        return refuse(c, "fixed_pattern",
                      "fixed_pattern: the table has %zu entries, and needs one for each bin: of "
                      "the %u kept, of the spectrum's %u, or of fft_size = %u",
                      entries, recipe->output.samples, spectrum_bins(c), recipe->fft_size);
    return 0;
}

static int shape_scale(const struct compilation *c)
{
    const struct pipeline_settings *pipeline = c->pipeline;
    struct recipe *recipe = c->recipe;
    bool density = pipeline->normalize == NORMALIZE_DENSITY;

    recipe->average = pipeline->average ? pipeline->average : AVERAGE_ALL;
    recipe->average_mode = pipeline->average_mode;
    recipe->scale = pipeline->scale;
    if (pipeline->scale == SCALE_AUTO)
        recipe->scale = density ? SCALE_POWER : SCALE_MAGNITUDE;
    recipe->db_reference = pipeline->db_reference;
    if (density && c->input->sample_rate == 0)
        return refuse(c, "normalize",
                      "normalize = density is power per Hz, so the input needs a sample_rate");
    if (recipe->scale == SCALE_COMPLEX && recipe->average != 1)
        return refuse(c, "average",
                      "average joins the power of lines, which has no phase for scale = complex "
                      "to give; remove one of them");
    return 0;
}

static int shape_encoding(const struct compilation *c)
{
    static const enum sample_type types[] = {
        [OUTPUT_F32] = SAMPLE_F32,
        [OUTPUT_U16] = SAMPLE_U16,
        [OUTPUT_U8] = SAMPLE_U8,
    };
    const struct pipeline_settings *pipeline = c->pipeline;
    struct recipe *recipe = c->recipe;
    struct format format = {.type = types[pipeline->output]};
    double width = pipeline->range.high - pipeline->range.low;

    recipe->output.format = format;
    recipe->output.format.is_complex = recipe->scale == SCALE_COMPLEX;
    if (pipeline->output == OUTPUT_F32)
        return 0;
    if (recipe->scale == SCALE_COMPLEX)
        return refuse(c, "output", "output = %s cannot hold scale = complex; use output = f32",
                      format_name(format));
    if (width == 0)
        return refuse(c, "output",
                      "output = %s needs range = LOW:HIGH, the values that become 0 and its "
                      "maximum",
                      format_name(format));
    if (UINT16_MAX / width > FLT_MAX)
        return refuse(c, "range", "a range only %g wide is too narrow for float32; raise the gain",
                      width);
    recipe->range_low = pipeline->range.low;
    recipe->range_high = pipeline->range.high;
    return 0;
}

static int shape_output(const struct compilation *c)
{
    struct recipe *recipe = c->recipe;
    struct geometry *output = &recipe->output;
    uint64_t samples = (uint64_t)recipe->input.samples * recipe->input.lines;
    uint64_t lines = divide_up(divide_up(samples, recipe->hop), recipe->average);

    output->planar = true;
    output->line_bits =
        (uint64_t)output->samples * output->channels * format_sample_bits(output->format);
    if (lines > UINT32_MAX || output->line_bits > 8 * LIMIT_FRAME_BYTES / lines)
        return refuse(c, recipe->hop < recipe->length ? "hop" : "fft_size",
                      "a frame of results, %" PRIu64 " lines of %" PRIu64 " bytes, is over the "
                      "limit of %" PRIu64 " GiB; lower the input's lines, keep fewer bins, or "
                      "average",
                      lines, output->line_bits / 8, LIMIT_FRAME_BYTES / GIB);
    output->lines = (uint32_t)lines;
    return 0;
}

int recipe_shape(const struct compilation *compilation)
{
    static int (*const steps[])(const struct compilation *) = {
        shape_selection,     shape_background, shape_resampling, shape_transform, shape_bins,
        shape_fixed_pattern, shape_scale,      shape_encoding,   shape_output,
    };
    int result = input_geometry(compilation->input, &compilation->recipe->input, compilation->key,
                                compilation->error);

    for (size_t i = 0; result == 0 && i < COUNT_OF(steps); i++)
        result = steps[i](compilation);
    return result;
}
