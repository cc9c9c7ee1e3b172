/* Cuts the signal into the lines that are transformed, which may overlap. */
#include "common/steps/segment.h"

/* clang-format off */
const struct key segment_keys[] = {
    {STEP_KEY("length", segment, length), NUMBER(VALUE_COUNT, "N", 1, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("auto"),
     .help = "Samples in each line that is transformed. auto is a whole line of the input"},
    {STEP_KEY("hop", segment, hop), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX), BLANK_BY_DEFAULT("auto"),
     .help = "Samples from the start of one such line to the next. auto is length"},
    {0}};
/* clang-format on */

/* 0 where it is unknown. */
static double line_seconds(const struct contract *contract, const struct input_settings *input)
{
    if (!contract->continuous)
        return input->line_rate > 0 ? 1 / input->line_rate : 0;
    return input->sample_rate > 0 ? contract->hop / input->sample_rate : 0;
}

int segment_compile(const struct segment_settings *settings, struct segment_step *step,
                    struct compilation *c)
{
    struct contract *contract = c->contract;
    uint32_t samples = c->shape.values;

    (void)step;
    contract->length = settings->length ? settings->length : samples;
    contract->hop = settings->hop ? settings->hop : contract->length;
    contract->continuous = contract->length != samples || contract->hop != samples;
    c->shape.values = contract->length;
    if (line_seconds(contract, c->input) > 0)
        c->shape.line_axis = (struct axis){.unit = "s", .step = line_seconds(contract, c->input)};
    if (contract->length > LIMIT_FFT_SIZE)
        return step_refuse(c, "length",
                           "a line of %u samples is over the limit of %u (2^24) on fft_size; set a "
                           "shorter 'length'",
                           contract->length, LIMIT_FFT_SIZE);
    return STEP_IDLE;
}
