/* Subtracts a background from each line: a mean, a moving mean or a table. */
#include "common/steps/background.h"

#include <float.h>
#include <math.h>

#define FRAME_MEAN_MIN_LINES 2

/* clang-format off */
static const struct choice backgrounds[] = {
    [BACKGROUND_NONE] = {.name = "none"},
    [BACKGROUND_LINE_MEAN] = {.name = "line-mean"},
    [BACKGROUND_FRAME_MEAN] = {.name = "frame-mean"},
    [BACKGROUND_HIGHPASS] = {.name = "highpass", ARGUMENT_COUNT, "W", 1, LIMIT_FFT_SIZE},
    [BACKGROUND_TABLE] = {.name = CHOICE_TABLE, ARGUMENT_COMPLEX_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};

const struct key background_keys[] = {
    {STEP_KEY("background", background, method), METHOD(backgrounds), .preset = "none",
     .help = "What to subtract from each line"},
    {0}};
/* clang-format on */

static double table_part(const struct table *table, size_t entry, size_t component)
{
    if (table->is_complex)
        return table->values[2 * entry + component];
    return component == 0 ? table->values[entry] : 0;
}

/* The mean, or 0 where float32 could not hold what is left without it. */
static double table_level(const struct table *table, size_t component)
{
    double first = table_part(table, 0, component);
    double sum = 0;

    for (size_t i = 0; i < table->count; i++)
        sum += table_part(table, i, component) - first;

    double mean = first + sum / (double)table->count;

    for (size_t i = 0; i < table->count; i++)
        if (fabs(table_part(table, i, component) - mean) > FLT_MAX)
            return 0;
    return mean;
}

static void store_table(const struct table *table, struct background_step *step,
                        struct compilation *c)
{
    size_t components = c->shape.is_complex ? 2 : 1;
    float *to = step_table(c, &step->table, table->count, components * sizeof *to);

    for (size_t component = 0; to && component < components; component++) {
        step->level[component] = table_level(table, component);
        for (size_t i = 0; i < table->count; i++)
            to[i * components + component] =
                (float)(table_part(table, i, component) - step->level[component]);
    }
}

int background_compile(const struct background_settings *settings, struct background_step *step,
                       struct compilation *c)
{
    const struct table *numbers = &settings->method.numbers;

    step->kind = settings->method.kind;
    if (step->kind == BACKGROUND_HIGHPASS)
        step->width = (uint32_t)fmin(numbers->values[0], c->shape.values);
    if (step->kind == BACKGROUND_FRAME_MEAN &&
        step_need_frames(c, "background", "frame-mean", FRAME_MEAN_MIN_LINES) < 0)
        return -EINVAL;
    if (step->kind == BACKGROUND_TABLE) {
        if (numbers->is_complex && !c->shape.is_complex)
            return step_refuse(c, "background",
                               "background: the table is complex, and the format %s is real",
                               format_name(c->input->format));
        if (step_check_table(c, "background", numbers) < 0)
            return -EINVAL;
        store_table(numbers, step, c);
    }
    return step->kind == BACKGROUND_NONE ? STEP_IDLE : STEP_ACTIVE;
}

struct background_origin background_origin(const struct background_step *step,
                                           const struct step_decoder *decoder,
                                           enum sample_type type, uint32_t component)
{
    double level = step->level[component];
    double farthest = (type == SAMPLE_F64 ? DBL_MAX : FLT_MAX) / 2;

    if (fabs(level) / farthest >= fabs(decoder->scale))
        return (struct background_origin){decoder->offset, level};
    return (struct background_origin){decoder->offset + level / decoder->scale, 0};
}
