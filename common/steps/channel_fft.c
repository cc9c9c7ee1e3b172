/* The transform across the channels of each bin, which gives an array's angles. */
#include "common/steps/channel_fft.h"

/* clang-format off */
const struct key channel_fft_keys[] = {
    {STEP_KEY("channel_fft", channel_fft, size), NUMBER(VALUE_COUNT, "SIZE", 1, LIMIT_CHANNELS),
     BLANK_BY_DEFAULT("none"),
     .help = "A centred transform across the channels, for angles. It has no window, and appends "
             "zeros"},
    {0}};
/* clang-format on */

int channel_fft_compile(const struct channel_fft_settings *settings, struct channel_fft_step *step,
                        struct compilation *c)
{
    uint32_t channels = c->shape.channels;
    struct window_sums flat = {channels, channels, channels};

    if (settings->size == 0)
        return STEP_IDLE;
    if (settings->size < channels)
        return step_refuse(c, "channel_fft",
                           "channel_fft = %u is less than the %u channels; raise it, or select "
                           "fewer with 'channel'",
                           settings->size, channels);
    step->size = c->shape.channels = c->contract->channels = settings->size;
    step->gain = (float)(1 / normalize_divisor(c->normalize, flat));
    c->shape.channel_axis = axis_centred((struct axis){.unit = "bin", .step = 1}, step->size);
    return step_across(c, "channel_fft");
}
