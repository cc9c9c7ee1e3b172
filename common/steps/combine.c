/* Joins the channels: adds their power, or multiplies them. */
#include "common/steps/combine.h"

#include "common/steps/phase.h"

/* clang-format off */
static const struct choice combinations[] = {
    [COMBINE_NONE] = {.name = "none"}, [COMBINE_SUM] = {.name = "sum"},
    [COMBINE_CROSS] = {.name = "cross"}, [COMBINE_H1] = {.name = "h1"},
    [COMBINE_COHERENCE] = {.name = "coherence"}, [COMBINE_STOKES] = {.name = "stokes"}, {0}};

const struct key combine_keys[] = {
    {STEP_KEY("combine", combine, kind), CHOICE(combinations), .preset = "none",
     .help = "sum makes one channel of the power of all. stokes makes four of two polarisations. "
             "The others compare each channel with the reference"},
    {STEP_KEY("reference_channel", combine, reference), NUMBER(VALUE_INDICES, "N", 0, LIMIT_CHANNELS - 1),
     .most_items = 1, BLANK_BY_DEFAULT("auto"),
     .help = "That reference, counted among the input's channels. auto is the first selected"},
    {0}};
/* clang-format on */

static const enum statistic statistics[] = {
    [COMBINE_CROSS] = STATISTIC_CROSS,
    [COMBINE_H1] = STATISTIC_H1,
    [COMBINE_COHERENCE] = STATISTIC_COHERENCE,
    [COMBINE_STOKES] = STATISTIC_STOKES,
};

static int find_reference(uint32_t channel, struct combine_step *step, struct compilation *c)
{
    for (; step->reference < c->shape.channels; step->reference++)
        if (channel ==
            (c->selection->count ? c->selection->items[step->reference] : step->reference))
            return 0;
    if (channel >= c->input->channels)
        return step_refuse(c, "reference_channel",
                           "there is no channel %u: the input has %u, and they count from 0",
                           channel, c->input->channels);
    return step_refuse(c, "reference_channel",
                       "reference_channel = %u is not among those selected; add it to 'channel'",
                       channel);
}

static int take_products(const struct combine_settings *settings, struct combine_step *step,
                         struct compilation *c)
{
    const char *name = combinations[step->kind].name;
    bool is_stokes = step->kind == COMBINE_STOKES;

    if (!c->shape.is_complex)
        return phase_refuse(c, "combine", "combine", name);
    if (c->shape.channel_axis.unit)
        return step_refuse(c, "combine",
                           "combine = %s compares channels, and channel_fft has made them angles; "
                           "remove one of them",
                           name);
    if (is_stokes ? c->shape.channels != 2 : c->shape.channels < 2 && step->kind != COMBINE_CROSS)
        return step_refuse(c, "combine",
                           "combine = %s needs two channels%s, and has %u; see the input's "
                           "'channels' and the pipeline's 'channel'",
                           name, is_stokes ? "" : " or more", c->shape.channels);
    if (!is_stokes && settings->reference.count &&
        find_reference(settings->reference.items[0], step, c) < 0)
        return -EINVAL;
    c->statistic = statistics[step->kind];
    if (is_stokes)
        c->shape.channels = c->contract->channels = STOKES_PARAMETERS;
    if (step->kind == COMBINE_COHERENCE)
        c->ratio = name;
    return 0;
}

int combine_compile(const struct combine_settings *settings, struct combine_step *step,
                    struct compilation *c)
{
    step->kind = settings->kind;
    if (step->kind == COMBINE_NONE)
        return STEP_IDLE;
    if (step->kind == COMBINE_SUM) {
        c->shape.channels = 1;
        c->shape.channel_axis = (struct axis){0};
    } else if (take_products(settings, step, c) < 0) {
        return -EINVAL;
    }
    if (!statistic_is_complex(c->statistic))
        step_drop_phase(c, "combine");
    return step_in_frame_stage(c, "combine", step->kind != COMBINE_SUM);
}
