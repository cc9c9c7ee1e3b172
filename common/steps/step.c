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
    const char *whole = c->contract->taps > 1 ? "a line with all its taps" : "a line";
    const char *line = step_line_is_cropped(c) ? "a line after crop" : whole;

    if (table->count == c->shape.values)
        return 0;
    return step_refuse(c, key,
                       "%s: the table has %zu entries, and %s has %u samples; they must match", key,
                       table->count, c->is_resampled ? "a resampled line" : line, c->shape.values);
}

int step_bins_table(struct compilation *c, const char *key, recipe_table *table,
                    const struct table *from, bool is_complex)
{
    uint32_t kept = c->shape.values;

    if (from->count != kept && from->count != c->spectrum_bins && from->count != c->fft_size)
        return step_refuse(c, key,
                           "%s: the table has %zu entries, and needs one for each bin: of the %u "
                           "kept, of the spectrum's %u, or of fft_size = %u",
                           key, from->count, kept, c->spectrum_bins, c->fft_size);
    step_copy_table(c, table, from, from->count == kept ? 0 : c->first_kept_bin, kept, is_complex);
    return 0;
}

int step_need_frames(struct compilation *c, const char *key, const char *choice, uint32_t least)
{
    struct contract *contract = c->contract;

    contract->whole_frames = true;
    if (c->contract->taps > 1)
        return step_refuse(c, key,
                           "%s = %s works across the lines of a frame, but to polyphase the input "
                           "is one continuous signal; remove one of them",
                           key, choice);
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

int step_across(struct compilation *c, const char *key)
{
    if (c->ratio)
        return step_refuse(c, key, "%s is a plain ratio, which %s cannot transform", c->ratio, key);
    c->shape.is_complex = true;
    c->drops_phase = NULL;
    return step_in_frame_stage(c, key, true);
}

int step_need_transform(struct compilation *c, const char *key, bool is_set)
{
    if (!c->is_bypassed || !is_set)
        return 0;
    return step_refuse(c, key,
                       "%s belongs to a transform, and there is transform = none; remove it, or "
                       "set it on the pipeline that makes the bins",
                       key);
}

int step_need_hz(struct compilation *c, const char *key, const char *choice)
{
    if (axis_is_in(&c->shape.axis, "Hz"))
        return 0;
    return step_refuse(c, key, "%s = %s needs an axis in Hz, and its unit is %s%s", key, choice,
                       c->shape.axis.unit,
                       c->input->sample_rate > 0 ? "" : "; give the input a sample_rate");
}

void step_drop_phase(struct compilation *c, const char *key)
{
    c->drops_phase = c->drops_phase ? c->drops_phase : key;
    c->shape.is_complex = false;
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
