/* Turns a bin, or a run's power, into a magnitude, a power or decibels. */
#include "common/steps/scale.h"

#include "common/steps/normalize.h"
#include "common/steps/phase.h"

/* clang-format off */
static const struct choice scales[] = {
    [SCALE_MAGNITUDE] = {.name = "magnitude"}, [SCALE_POWER] = {.name = "power"},
    [SCALE_DB] = {.name = "db"}, [SCALE_COMPLEX] = {.name = "complex"},
    [SCALE_PHASE] = {.name = "phase"}, [SCALE_AUTO] = {.name = "auto"}, {0}};

const struct key scale_keys[] = {
    {STEP_KEY("scale", scale, kind), CHOICE(scales), .preset = "auto",
     .help = "What a result holds. auto is magnitude; power where normalize is density, phase for "
             "pulse-pair, and complex for cross and h1"},
    {STEP_KEY("db_reference", scale, db_reference), NUMBER(VALUE_REAL, "X", SMALLEST_FACTOR, LARGEST_FACTOR),
     .preset = "1", .help = "The magnitude that reads as 0 dB"},
    {0}};
/* clang-format on */

static enum scale usual_scale(const struct compilation *c)
{
    if (statistic_is_complex(c->statistic))
        return c->statistic == STATISTIC_PAIRS ? SCALE_PHASE : SCALE_COMPLEX;
    if (c->ratio || c->statistic == STATISTIC_STOKES)
        return SCALE_POWER;
    if (c->is_bypassed && c->source_scale != SCALE_COMPLEX)
        return (enum scale)c->source_scale;
    return c->normalize == NORMALIZE_DENSITY ? SCALE_POWER : SCALE_MAGNITUDE;
}

int scale_compile(const struct scale_settings *settings, struct scale_step *step,
                  struct compilation *c)
{
    step->kind = c->scale =
        settings->kind == SCALE_AUTO ? usual_scale(c) : (enum scale)settings->kind;
    step->db_reference = settings->db_reference;
    if (settings->kind == SCALE_AUTO && step->kind == SCALE_DB && step->db_reference == 1)
        step->db_reference = c->input->source.db_reference;

    double reference_log2 = step->kind == SCALE_DB ? log2(step->db_reference) : 0;

    step->reference_exponent = (int32_t)reference_log2;
    step->reference_rest = (float)(reference_log2 - step->reference_exponent);
    if (c->ratio && settings->kind != SCALE_AUTO)
        return step_refuse(c, "scale",
                           "%s is a plain ratio, which scale = %s does not fit; set scale to auto",
                           c->ratio, scales[step->kind].name);
    if (c->statistic == STATISTIC_STOKES && step->kind != SCALE_POWER && step->kind != SCALE_DB)
        return step_refuse(c, "scale",
                           "Stokes parameters are powers with a sign, which scale = %s does not "
                           "fit; set scale to auto, or to db for their sizes",
                           scales[step->kind].name);
    if ((step->kind == SCALE_COMPLEX || step->kind == SCALE_PHASE) && !c->shape.is_complex)
        return phase_refuse(c, c->drops_phase, "scale", scales[step->kind].name);
    c->quantity = c->ratio ? c->ratio : scales[step->kind].name;
    if (c->statistic == STATISTIC_STOKES && step->kind == SCALE_POWER)
        c->quantity = "stokes";
    c->shape.is_complex = step->kind == SCALE_COMPLEX;
    return step->kind == SCALE_PHASE ? step_in_frame_stage(c, "scale", true) : STEP_ACTIVE;
}
