/* Compiles a recipe: lays out its block, and computes its tables in float64. */
#include "common/recipe/recipe_shape.h"

#include "common/recipe/resample.h"
#include "common/recipe/window.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TABLE_ALIGNMENT 64
#define CU8_OFFSET 127.5
#define CANCELLED 1e-12 /* a sum this small beside its terms is only their rounding */

struct window_sums {
    double plain;
    double absolute;
    double squares;
};

static recipe_table reserve(struct recipe *recipe, uint64_t count, uint64_t item_bytes)
{
    recipe_table table = recipe->bytes;

    recipe->bytes += round_up(count * item_bytes, TABLE_ALIGNMENT);
    return table;
}

static uint64_t float_bytes(bool is_complex)
{
    return is_complex ? 2 * sizeof(float) : sizeof(float);
}

static void lay_out(struct recipe *recipe)
{
    reserve(recipe, 1, sizeof *recipe);
    recipe->channels = reserve(recipe, recipe->output.channels, sizeof(struct recipe_channel));
    if (recipe->background == BACKGROUND_TABLE)
        recipe->background_table =
            reserve(recipe, recipe->length, float_bytes(recipe->input.format.is_complex));
    if (recipe->taps) {
        recipe->tap_first = reserve(recipe, recipe->resampled, sizeof(int32_t));
        recipe->tap_weights = reserve(recipe, recipe->resampled, recipe->taps * sizeof(float));
    }
    recipe->window = reserve(recipe, recipe->resampled, float_bytes(recipe->complex_window));
    if (recipe->fixed_pattern == FIXED_PATTERN_TABLE)
        recipe->fixed_pattern_table = reserve(recipe, recipe->output.samples, float_bytes(true));
}

static void *table_in(struct recipe *recipe, recipe_table table)
{
    return (char *)recipe + table;
}

static double for_channel(const struct table *list, uint32_t channel, double preset)
{
    if (list->count == 0)
        return preset;
    return list->values[list->count == 1 ? 0 : channel];
}

static void fill_channels(const struct compilation *c)
{
    const struct input_settings *input = c->input;
    const struct index_list *selected = &c->pipeline->channel;
    struct recipe_channel *channels = table_in(c->recipe, c->recipe->channels);
    double full_scale = input->full_scale;
    double offset = 0;

    if (full_scale == 0) {
        full_scale = format_is_float(input->format) ? 1 : ldexp(1, (int)c->recipe->bits - 1);
        offset = format_is_signed(input->format) ? 0 : full_scale;
    }
    if (input->format.type == SAMPLE_U8 && input->format.is_complex)
        offset = CU8_OFFSET;
    for (uint32_t i = 0; i < c->recipe->output.channels; i++) {
        uint32_t index = selected->count ? selected->items[i] : i;

        channels[i].index = index;
        channels[i].offset = for_channel(&input->offset, index, offset);
        channels[i].scale = for_channel(&input->gain, index, 1) / full_scale;
    }
}

/* Copies `count` entries from `start`. Where only `to` is complex, its imaginary parts stay 0. */
static void narrow(const struct table *from, size_t start, size_t count, float *to, bool is_complex)
{
    for (size_t i = 0; i < count; i++) {
        const double *entry = &from->values[(start + i) * (from->is_complex ? 2 : 1)];

        to[is_complex ? 2 * i : i] = (float)entry[0];
        if (from->is_complex)
            to[2 * i + 1] = (float)entry[1];
    }
}

/* A table is in the order of the results, so only one longer than the kept bins needs cutting. */
static void fill_fixed_pattern(const struct compilation *c)
{
    const struct table *pattern = &c->pipeline->fixed_pattern.numbers;
    uint32_t kept = c->recipe->output.samples;

    narrow(pattern, pattern->count == kept ? 0 : (size_t)c->pipeline->bins.low, kept,
           table_in(c->recipe, c->recipe->fixed_pattern_table), true);
}

static double phase_at(const struct method *dispersion, uint32_t j, uint32_t length)
{
    if (dispersion->kind == DISPERSION_TABLE)
        return dispersion->numbers.values[j];
    return polynomial_at(&dispersion->numbers, j, length);
}

static struct window_sums fill_window(const struct compilation *c)
{
    float *window = table_in(c->recipe, c->recipe->window);
    uint32_t length = c->recipe->resampled;
    struct window_sums sums = {0};

    for (uint32_t j = 0; j < length; j++) {
        double weight = window_at(&c->pipeline->window, j, length);

        sums.plain += weight;
        sums.absolute += fabs(weight);
        sums.squares += weight * weight;
        if (c->recipe->complex_window) {
            double phase = phase_at(&c->pipeline->dispersion, j, length);

            *window++ = (float)(weight * cos(phase));
            *window++ = (float)(-weight * sin(phase));
        } else {
            *window++ = (float)weight;
        }
    }
    return sums;
}

static int set_gains(const struct compilation *c, struct window_sums sums)
{
    enum normalize normalize = c->pipeline->normalize;
    bool one_sided =
        recipe_spectrum(c->input, c->pipeline) == SPECTRUM_HALF && !c->input->format.is_complex;
    double divisor = fabs(sums.plain);
    double doubling = normalize == NORMALIZE_AMPLITUDE ? 2 : M_SQRT2;

    c->recipe->bin_gain = c->recipe->edge_gain = 1;
    if (normalize == NORMALIZE_NONE)
        return 0;
    if (normalize == NORMALIZE_DENSITY)
        divisor = sqrt(c->input->sample_rate * sums.squares);
    if (sums.squares == 0 ||
        (normalize != NORMALIZE_DENSITY && divisor <= CANCELLED * sums.absolute))
        return refuse(c, "normalize",
                      "normalize divides by the window's sum, and this window sums to zero; "
                      "change one of them");
    /* Back ends may square a gain in float32. */
    if (divisor < doubling / sqrtf(FLT_MAX) || divisor > 1 / sqrtf(FLT_MIN))
        return refuse(c, "normalize",
                      "normalize would divide by %g, which float32 cannot follow; scale the "
                      "window so that its peak is near 1",
                      divisor);
    c->recipe->edge_gain = (float)(1 / divisor);
    c->recipe->bin_gain = (float)((one_sided ? doubling : 1) / divisor);
    return 0;
}

static int fill_tables(const struct compilation *c)
{
    struct recipe *recipe = c->recipe;

    fill_channels(c);
    if (recipe->background_table)
        narrow(&c->pipeline->background.numbers, 0, recipe->length,
               table_in(recipe, recipe->background_table), recipe->input.format.is_complex);
    if (recipe->taps)
        resample_fill(c->pipeline, recipe->length, recipe->resampled,
                      table_in(recipe, recipe->tap_first), table_in(recipe, recipe->tap_weights));
    if (recipe->fixed_pattern_table)
        fill_fixed_pattern(c);
    return set_gains(c, fill_window(c));
}

int recipe_outline(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct recipe *header, const char **key, struct error *error)
{
    memset(header, 0, sizeof *header);
    int result = recipe_shape(&(struct compilation){input, pipeline, header, key, error});

    if (result == 0)
        lay_out(header);
    return result;
}

int recipe_compile(const struct input_settings *input, const struct pipeline_settings *pipeline,
                   struct recipe **recipe, const char **key, struct error *error)
{
    struct recipe header;
    struct compilation compilation = {input, pipeline, NULL, key, error};
    int result = recipe_outline(input, pipeline, &header, key, error);

    *recipe = NULL;
    if (result < 0)
        return result;
    compilation.recipe = aligned_alloc(TABLE_ALIGNMENT, header.bytes);
    if (!compilation.recipe) {
        *key = "length";
        return error_set(error, -ENOMEM, "out of memory for a recipe of %" PRIu64 " bytes",
                         header.bytes);
    }
    memset(compilation.recipe, 0, header.bytes);
    memcpy(compilation.recipe, &header, sizeof header);
    result = fill_tables(&compilation);
    if (result < 0)
        free(compilation.recipe);
    else
        *recipe = compilation.recipe;
    return result;
}
