/* Joins the channels: adds their power. */
#include "common/steps/combine.h"

/* clang-format off */
static const struct choice combinations[] = {
    [COMBINE_NONE] = {.name = "none"}, [COMBINE_SUM] = {.name = "sum"}, {0}};

const struct key combine_keys[] = {
    {STEP_KEY("combine", combine, kind), CHOICE(combinations), .preset = "none",
     .help = "sum makes one channel of the power of all"},
    {0}};
/* clang-format on */

int combine_compile(const struct combine_settings *settings, struct combine_step *step,
                    struct compilation *c)
{
    step->kind = settings->kind;
    if (step->kind == COMBINE_NONE)
        return STEP_IDLE;
    c->shape.channels = 1;
    c->shape.channel_axis = (struct axis){0};
    step_drop_phase(c, "combine");
    return step_in_frame_stage(c, "combine", false);
}
