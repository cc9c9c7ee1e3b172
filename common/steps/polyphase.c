/* A filter bank: lengthens each line to its taps, and shapes the window. */
#include "common/steps/polyphase.h"

#include <math.h>

/* clang-format off */
const struct key polyphase_keys[] = {
    {STEP_KEY("polyphase", polyphase, taps), NUMBER(VALUE_COUNT, "T", 1, LIMIT_TAPS), .preset = "1",
     .help = "Taps of a filter bank, whose bins are flatter and leak less than a window's"},
    {0}};
/* clang-format on */

double polyphase_weight(uint32_t taps, uint32_t j, uint32_t length)
{
    double angle = M_PI * taps * ((j + 0.5) / length - 0.5);

    return taps == 1 || angle == 0 ? 1 : sin(angle) / angle;
}

int polyphase_compile(const struct polyphase_settings *settings, struct polyphase_step *step,
                      struct compilation *c)
{
    struct contract *contract = c->contract;

    (void)step;
    contract->taps = settings->taps;
    if (contract->taps == 1)
        return STEP_IDLE;
    if ((uint64_t)contract->taps * contract->length > LIMIT_FFT_SIZE)
        return step_refuse(c, "polyphase",
                           "%u taps of %u samples are over the limit of %u (2^24) on a line; take "
                           "fewer taps, or set a shorter 'length'",
                           contract->taps, contract->length, LIMIT_FFT_SIZE);
    c->shape.values = contract->length *= contract->taps;
    contract->continuous = true;
    if (c->input->sample_rate > 0)
        c->shape.line_axis =
            (struct axis){.unit = "s", .step = contract->hop / c->input->sample_rate};
    return STEP_ACTIVE;
}
