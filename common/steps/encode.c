/* Stores each value as a float, or maps a range of values to u8 or u16. */
#include "common/steps/encode.h"

#include <float.h>

/* clang-format off */
static const struct choice outputs[] = {
    [OUTPUT_F32] = {.name = "f32"}, [OUTPUT_U16] = {.name = "u16"}, [OUTPUT_U8] = {.name = "u8"},
    {0}};

const struct key encode_keys[] = {
    {STEP_KEY("output", encode, type), CHOICE(outputs), .preset = "f32",
     .help = "The type of the results. Integers need range"},
    {STEP_KEY("range", encode, range), NUMBER(VALUE_RANGE, "LOW:HIGH", -LARGEST_LEVEL, LARGEST_LEVEL),
     BLANK_BY_DEFAULT("none"), .help = "The values that become an integer's 0 and its maximum"},
    {0}};
/* clang-format on */

int encode_compile(const struct encode_settings *settings, struct encode_step *step,
                   struct compilation *c)
{
    static const enum sample_type types[] = {
        [OUTPUT_F32] = SAMPLE_F32,
        [OUTPUT_U16] = SAMPLE_U16,
        [OUTPUT_U8] = SAMPLE_U8,
    };
    struct format *format = &c->contract->output.format;
    double width = settings->range.high - settings->range.low;

    format->type = types[settings->type];
    if (settings->type == OUTPUT_F32) {
        format->is_complex = c->shape.is_complex;
        return STEP_IDLE;
    }
    if (c->shape.is_complex)
        return step_refuse(c, "output", "output = %s cannot hold scale = complex; use output = f32",
                           format_name(*format));
    if (width == 0)
        return step_refuse(c, "output",
                           "output = %s needs range = LOW:HIGH, the values that become 0 and its "
                           "maximum",
                           format_name(*format));
    if (UINT16_MAX / width > FLT_MAX)
        return step_refuse(c, "range",
                           "a range only %g wide is too narrow for float32; raise the gain", width);
    step->range_low = settings->range.low;
    step->range_high = settings->range.high;
    step->top = format->type == SAMPLE_U8 ? (float)UINT8_MAX : (float)UINT16_MAX;
    step->low = (float)step->range_low;
    step->factor = (float)((double)step->top / width);
    return STEP_ACTIVE;
}
