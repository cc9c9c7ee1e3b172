/* Takes a line's samples as bins, with the axes and the scale of the pipeline that made them. */
#include "common/steps/bypass.h"

/* clang-format off */
static const struct choice transforms[] = {
    [TRANSFORM_FFT] = {.name = "fft"}, [TRANSFORM_NONE] = {.name = "none"}, {0}};

const struct key bypass_keys[] = {
    {STEP_KEY("transform", bypass, kind), CHOICE(transforms), .preset = "fft",
     .help = "none skips the window and the FFT, for a pipeline that reads another's bins"},
    {0}};
/* clang-format on */

static int take_source(const struct spectrum_source *source, struct bypass_step *step,
                       struct compilation *c)
{
    const struct frame_region *kept = &c->contract->kept;

    if (source->is_signed)
        return step_refuse(c, "transform",
                           "transform = none takes the source's results as levels or complex bins, "
                           "and they are phases or products of bins; read a pipeline of complex "
                           "bins, and combine or average them here");
    step->scale = c->source_scale = source->scale;
    step->db_reference = (float)source->db_reference;
    c->ratio = source->ratio;
    c->normalize = source->normalize;
    c->band_gain = source->band_gain;
    c->shape.axis = source->axis;
    if (source->line_axis.unit && !axis_is_in(&source->line_axis, "s"))
        c->shape.line_axis = axis_slice(source->line_axis, kept->first_line, kept->lines);
    if (c->selection->count == 0)
        c->shape.channel_axis = source->channel_axis;
    if (!c->shape.is_complex)
        step_drop_phase(c, "input");
    return 0;
}

int bypass_compile(const struct bypass_settings *settings, struct bypass_step *step,
                   struct compilation *c)
{
    const struct contract *contract = c->contract;

    c->is_bypassed = settings->kind == TRANSFORM_NONE;
    if (!c->is_bypassed)
        return STEP_IDLE;
    if (contract->continuous)
        return step_refuse(c, "transform",
                           "transform = none takes each line as a spectrum, which length, hop and "
                           "polyphase would join to the next; set them where the transform is");
    c->shape.axis = (struct axis){.unit = "bin", .step = 1};
    if (c->input->source.axis.unit && take_source(&c->input->source, step, c) < 0)
        return -EINVAL;
    c->shape.axis = axis_slice(c->shape.axis, contract->kept.first_sample, contract->kept.samples);
    return STEP_ACTIVE;
}
