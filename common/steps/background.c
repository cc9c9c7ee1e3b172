/* Subtracts a background from each line: a mean, a moving mean or a table. */
#include "common/steps/background.h"

#include "common/steps/scale.h"

#include <float.h>
#include <math.h>

#define FRAME_MEAN_MIN_LINES 2

/* clang-format off */
static const struct choice backgrounds[] = {
    [BACKGROUND_NONE] = {.name = "none"},
    [BACKGROUND_LINE_MEAN] = {.name = "line-mean"},
    [BACKGROUND_FRAME_MEAN] = {.name = "frame-mean"},
    [BACKGROUND_HIGHPASS] = {.name = "highpass", ARGUMENT_COUNT, "W", 1, LIMIT_FFT_SIZE},
    [BACKGROUND_TABLE] = {.name = CHOICE_TABLE, ARGUMENT_COMPLEX_TABLE, "TABLE", -FLT_MAX, FLT_MAX,
                          .has_rows = true},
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

/* Rows are for the input's channels, or failing that, for those selected. */
static struct table row_of(const struct table *table, const struct compilation *c,
                           uint32_t selected)
{
    bool is_of_input = table->rows == c->input->channels && c->selection->count;
    size_t index = is_of_input ? c->selection->items[selected] : selected;
    struct table row = *table;

    if (table->rows > 1) {
        row.count /= table->rows;
        row.values += index * table_doubles(&row);
    }
    return row;
}

static int store_table(const struct table *table, struct background_step *step,
                       struct compilation *c)
{
    size_t components = c->shape.is_complex ? 2 : 1;

    if (table->rows > 1 && table->rows != c->input->channels && table->rows != c->shape.channels)
        return step_refuse(c, "background",
                           "background: the table has %zu rows, and the input has channels = %u; "
                           "give one row, or one for each channel",
                           table->rows, c->input->channels);

    struct table row = row_of(table, c, 0);

    if (step_check_table(c, "background", &row) < 0)
        return -EINVAL;
    step->rows = table->rows > 1 ? c->shape.channels : 1;

    double *levels = step_table(c, &step->levels, step->rows, 2 * sizeof *levels);
    float *to = step_table(c, &step->table, step->rows * row.count, components * sizeof *to);

    for (uint32_t index = 0; to && index < step->rows; index++) {
        row = row_of(table, c, index);
        for (size_t component = 0; component < components; component++) {
            levels[component] = table_level(&row, component);
            for (size_t i = 0; i < row.count; i++)
                to[i * components + component] =
                    (float)(table_part(&row, i, component) - levels[component]);
        }
        levels += 2;
        to += row.count * components;
    }
    return 0;
}

int background_compile(const struct background_settings *settings, struct background_step *step,
                       struct compilation *c)
{
    const struct table *numbers = &settings->method.numbers;

    step->kind = settings->method.kind;
    if (step->kind != BACKGROUND_NONE &&
        (c->source_scale == SCALE_POWER || c->source_scale == SCALE_DB))
        return step_refuse(c, "background",
                           "with transform = none, background subtracts from magnitudes or complex "
                           "bins; set the source's scale to one of those");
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
        if (store_table(numbers, step, c) < 0)
            return -EINVAL;
    }
    return step->kind == BACKGROUND_NONE ? STEP_IDLE : STEP_ACTIVE;
}

struct background_origin background_origin(double level, const struct step_decoder *decoder,
                                           enum sample_type type)
{
    double farthest = (type == SAMPLE_F64 ? DBL_MAX : FLT_MAX) / 2;

    if (fabs(level) / farthest >= fabs(decoder->scale))
        return (struct background_origin){decoder->offset, level};
    return (struct background_origin){decoder->offset + level / decoder->scale, 0};
}
