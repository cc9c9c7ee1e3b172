/* Turns a bin, or a run's power, into a magnitude, a power or decibels. */
#include "common/steps/scale.h"

/* clang-format off */
static const struct choice scales[] = {
    [SCALE_MAGNITUDE] = {.name = "magnitude"}, [SCALE_POWER] = {.name = "power"},
    [SCALE_DB] = {.name = "db"}, [SCALE_COMPLEX] = {.name = "complex"},
    [SCALE_AUTO] = {.name = "auto"}, {0}};

const struct key scale_keys[] = {
    {STEP_KEY("scale", scale, kind), CHOICE(scales), .preset = "auto",
     .help = "What a result holds. auto is magnitude, or power where normalize is density"},
    {STEP_KEY("db_reference", scale, db_reference), NUMBER(VALUE_REAL, "X", SMALLEST_FACTOR, LARGEST_FACTOR),
     .preset = "1", .help = "The magnitude that reads as 0 dB"},
    {0}};
/* clang-format on */

int scale_compile(const struct scale_settings *settings, struct scale_step *step,
                  struct compilation *c)
{
    enum scale usual = c->is_density ? SCALE_POWER : SCALE_MAGNITUDE;

    step->kind = settings->kind == SCALE_AUTO ? usual : (enum scale)settings->kind;
    step->db_reference = settings->db_reference;

    double reference_log2 = step->kind == SCALE_DB ? log2(settings->db_reference) : 0;

    step->reference_exponent = (int32_t)reference_log2;
    step->reference_rest = (float)(reference_log2 - step->reference_exponent);
    if (step->kind == SCALE_COMPLEX && !c->shape.is_complex)
        return step_refuse(
            c, "average",
            "average joins the power of lines, which has no phase for scale = complex "
            "to give; remove one of them");
    c->shape.is_complex = step->kind == SCALE_COMPLEX;
    return STEP_ACTIVE;
}
