/* What steps ask of the compilation. */
#include "common/steps/step.h"

#include <math.h>

void *step_table(struct compilation *c, recipe_table *table, uint64_t count, size_t size)
{
    *table = c->contract->bytes;
    c->contract->bytes += round_up(count * size, RECIPE_ALIGNMENT);
    return c->block ? c->block + *table : NULL;
}

/* Where only the copy is complex, its imaginary parts stay 0. */
void step_copy_table(struct compilation *c, recipe_table *table, const struct table *from,
                     size_t first, size_t count, bool is_complex)
{
    float *to = step_table(c, table, count, (is_complex ? 2 : 1) * sizeof *to);

    for (size_t i = 0; to && i < count; i++) {
        const double *entry = &from->values[(first + i) * (from->is_complex ? 2 : 1)];

        to[is_complex ? 2 * i : i] = (float)entry[0];
        if (from->is_complex)
            to[2 * i + 1] = (float)entry[1];
    }
}

bool step_line_is_cropped(const struct compilation *c)
{
    return c->contract->kept.samples < c->contract->input.samples && !c->contract->continuous;
}

int step_check_table(struct compilation *c, const char *key, const struct table *table)
{
    const char *line = step_line_is_cropped(c) ? "a line after crop" : "a line";

    if (table->count == c->shape.values)
        return 0;
    return step_refuse(c, key,
                       "%s: the table has %zu entries, and %s has %u samples; they must match", key,
                       table->count, c->is_resampled ? "a resampled line" : line, c->shape.values);
}

int step_need_frames(struct compilation *c, const char *key, const char *choice, uint32_t least)
{
    struct contract *contract = c->contract;

    contract->whole_frames = true;
    if (contract->continuous)
        return step_refuse(
            c, key,
            "%s = %s works across the lines of a frame, but with length = %u and hop = "
            "%u against samples = %u the input is one continuous signal; remove length "
            "and hop, or this step",
            key, choice, contract->length, contract->hop, contract->kept.samples);
    if (contract->kept.lines < least)
        return step_refuse(c, key, "%s = %s needs frames of at least %u lines, and %s %u", key,
                           choice, least,
                           contract->kept.lines < contract->input.lines ? "those kept are"
                                                                        : "the input has lines =",
                           contract->kept.lines);
    return 0;
}

int step_in_frame_stage(struct compilation *c, const char *key, bool needs_phase)
{
    c->stage_key = c->stage_key ? c->stage_key : key;
    c->stage_takes_complex |= needs_phase;
    return STEP_ACTIVE;
}

void step_drop_phase(struct compilation *c, const char *key)
{
    c->drops_phase = c->drops_phase ? c->drops_phase : key;
    c->shape.is_complex = false;
}

struct axis axis_centred(struct axis axis, uint32_t size)
{
    axis.first -= floor(size / 2.0) * axis.step;
    return axis;
}

uint32_t slice_end(struct span slice, uint32_t count)
{
    return slice.high == 0 || isinf(slice.high) ? count : (uint32_t)slice.high;
}

double fraction_of_line(uint32_t j, uint32_t length)
{
    return length > 1 ? (double)j / (length - 1) : 0;
}

double polynomial_at(const struct table *coefficients, uint32_t j, uint32_t length)
{
    double t = fraction_of_line(j, length);
    double sum = 0;

    for (size_t i = coefficients->count; i-- > 0;)
        sum = sum * t + coefficients->values[i];
    return sum;
}
