/* Reads the frames of any stream as the numbers that they stand for. */
#include "client/flow/values.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/recipe/compile.h"
#include "common/reference/codes.h"

#include <stdlib.h>
#include <string.h>

/* Only its decoding is used, so it transforms as little as can be. */
static int compile_decoding(struct values *values, struct error *error)
{
    struct pipeline_settings least;
    const char *key;

    pipeline_settings_init(&least);
    least.segment.length = 1;
    least.segment.hop = values->settings.input.samples;
    least.window.method.kind = WINDOW_RECT;
    int result = recipe_compile(&values->settings.input, &least, &values->decoding, &key, error);

    if (result == 0)
        values->geometry = values->decoding->contract.input;
    settings_free(&least.base);
    return result;
}

static void take_quantity(struct values *values, const char *quantity)
{
    static const struct {
        const char *name;
        enum scale scale;
        bool is_ratio;
    } quantities[] = {{"power", SCALE_POWER, false},        {"db", SCALE_DB, false},
                      {"phase", SCALE_PHASE, false},        {"speckle", SCALE_POWER, true},
                      {"decorrelation", SCALE_POWER, true}, {"coherence", SCALE_POWER, true},
                      {"kurtosis", SCALE_POWER, true},      {"stokes", SCALE_POWER, false}};

    bool is_cross = values->settings.pipeline.combine.kind == COMBINE_CROSS;

    /* The size of a complex product of two bins is a power. */
    values->scale = is_cross && strcmp(quantity, "complex") == 0 ? SCALE_POWER : SCALE_MAGNITUDE;
    values->is_stokes = strcmp(quantity, "stokes") == 0;
    for (size_t i = 0; i < COUNT_OF(quantities); i++) {
        if (strcmp(quantity, quantities[i].name) != 0)
            continue;
        values->scale = quantities[i].scale;
        values->ratio = quantities[i].is_ratio ? quantities[i].name : NULL;
    }
}

int values_init(struct values *values, const json_t *description, struct error *error)
{
    *values = (struct values){0};
    int result = section_read(&values->settings, description, error);

    if (result < 0)
        return result;
    if (values->settings.base.section == SECTION_INPUT)
        return compile_decoding(values, error);
    take_quantity(values, member_text(description, "quantity"));
    values->is_list = description_is_list(description);
    return description_geometry(description, &values->geometry, error);
}

void values_free(struct values *values)
{
    settings_free(&values->settings.base);
    free(values->decoding);
    *values = (struct values){0};
}

SHARED_INLINE void decode_as(enum sample_type type, bool big_endian, const struct values *values,
                             const void *frame, struct stretch stretch, float *restrict out)
{
    const struct geometry *input = &values->geometry;
    const struct step_decoder decoder = *recipe_decoder(values->decoding, stretch.channel);
    uint64_t line_bit = stretch.line * input->line_bits;
    uint64_t first = code_index(input, stretch.channel, stretch.first) +
                     (stretch.part ^ values->decoding->decode.swap_iq);
    uint64_t stride = code_index(input, 0, 1);

    for (uint32_t i = 0; i < stretch.count; i++)
        out[i] = step_sample(type, big_endian, &decoder, frame, line_bit, first + i * stride);
}

/* The formats of fast sources get a loop with no branch in it. */
static void read_input(const struct values *values, const void *frame, struct stretch stretch,
                       float *out)
{
    struct format format = values->geometry.format;

    if (format.type == SAMPLE_U16 && !format.big_endian)
        decode_as(SAMPLE_U16, false, values, frame, stretch, out);
    else if (format.type == SAMPLE_S16 && !format.big_endian)
        decode_as(SAMPLE_S16, false, values, frame, stretch, out);
    else if (format.type == SAMPLE_U8)
        decode_as(SAMPLE_U8, false, values, frame, stretch, out);
    else
        decode_as(format.type, format.big_endian, values, frame, stretch, out);
}

static void read_results(const struct values *values, const void *frame, struct stretch stretch,
                         float *restrict out)
{
    const struct geometry *results = &values->geometry;
    const struct span *range = &values->settings.pipeline.encode.range;
    uint64_t first =
        ((uint64_t)stretch.line * results->channels + stretch.channel) * results->samples +
        stretch.first;
    float low = (float)range->low;
    float width = (float)(range->high - range->low);

    if (results->format.is_complex) {
        const float *pairs = (const float *)frame + 2 * first;

        for (size_t i = 0; i < stretch.count; i++)
            out[i] = stretch.part ? atan2f(pairs[2 * i + 1], pairs[2 * i])
                                  : step_magnitude(pairs[2 * i], pairs[2 * i + 1]);
    } else if (results->format.type == SAMPLE_U8) {
        for (size_t i = 0; i < stretch.count; i++)
            out[i] = low + (float)((const uint8_t *)frame)[first + i] * (width / UINT8_MAX);
    } else if (results->format.type == SAMPLE_U16) {
        for (size_t i = 0; i < stretch.count; i++)
            out[i] = low + (float)((const uint16_t *)frame)[first + i] * (width / UINT16_MAX);
    } else {
        memcpy(out, (const float *)frame + first, stretch.count * sizeof *out);
    }
}

void values_read(const struct values *values, const void *frame, struct stretch stretch, float *out)
{
    (values->decoding ? read_input : read_results)(values, frame, stretch, out);
}

bool values_rails(const struct values *values, uint32_t channel, struct rails *rails)
{
    double least;
    double most;

    if (!values->decoding || format_is_float(values->geometry.format))
        return false;
    const struct step_decoder decoder = *recipe_decoder(values->decoding, channel);

    reference_code_range(values->decoding, &least, &most);
    least = (least - decoder.offset) * decoder.scale;
    most = (most - decoder.offset) * decoder.scale;
    *rails = (struct rails){fmin(least, most), fmax(least, most), fabs(decoder.scale)};
    return rails->step > 0;
}
