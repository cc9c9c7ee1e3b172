/* Decoding: picks channels, and turns their codes into x = (code - offset) * scale. */
#include "common/steps/decode.h"

#define CU8_OFFSET 127.5

/* clang-format off */
const struct key decode_keys[] = {
    {STEP_KEY("channel", decode, channel), NUMBER(VALUE_INDICES, "LIST", 0, LIMIT_CHANNELS - 1),
     .most_items = LIMIT_CHANNELS, BLANK_BY_DEFAULT("all"),
     .help = "The channels to process, counted from 0, in the order of the results"},
    {0}};
/* clang-format on */

static double for_channel(const struct table *list, uint32_t channel, double preset)
{
    if (list->count == 0)
        return preset;
    return list->values[list->count == 1 ? 0 : channel];
}

struct step_decoder input_decoder(const struct input_settings *input, uint32_t channel)
{
    struct step_decoder decoder = {0};
    struct format format = input->format;
    double full_scale = input->full_scale;
    double offset = 0;

    if (full_scale == 0) {
        full_scale = format_is_float(format) ? 1 : ldexp(1, (int)input_bits(input) - 1);
        offset = format_is_signed(format) ? 0 : full_scale;
    }
    if (format.type == SAMPLE_U8 && format.is_complex)
        offset = CU8_OFFSET;
    decoder.channel = channel;
    decoder.offset = for_channel(&input->offset, channel, offset);
    decoder.scale = for_channel(&input->gain, channel, 1) / full_scale;
    decoder.offset_high = (float)decoder.offset;
    decoder.offset_low = (float)(decoder.offset - (double)decoder.offset_high);
    decoder.narrow_scale = (float)decoder.scale;
    if (!format_is_float(format)) {
        decoder.right = 32 - input_bits(input);
        decoder.left = decoder.right - input->shift;
    }
    return decoder;
}

int decode_compile(const struct decode_settings *settings, struct decode_step *step,
                   struct compilation *c)
{
    const struct index_list *selected = &settings->channel;

    for (size_t i = 0; i < selected->count; i++)
        if (selected->items[i] >= c->shape.channels)
            return step_refuse(c, "channel",
                               "there is no channel %u: the input has %u, and they count from 0",
                               selected->items[i], c->shape.channels);
    if (selected->count)
        c->shape.channels = (uint32_t)selected->count;
    c->selection = selected;
    c->selected_channels = c->contract->channels = c->shape.channels;
    step->shift = c->input->shift;
    step->swap_iq = c->input->swap_iq;
    step->bits = format_is_float(c->input->format) ? 0 : input_bits(c->input);

    struct step_decoder *decoders =
        step_table(c, &step->decoders, c->shape.channels, sizeof *decoders);

    for (uint32_t i = 0; decoders && i < c->shape.channels; i++)
        decoders[i] = input_decoder(c->input, selected->count ? selected->items[i] : i);
    return STEP_ACTIVE;
}
