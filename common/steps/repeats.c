/* Joins each group of frames to one frame, cell by cell. */
#include "common/steps/repeats.h"

#include "common/steps/average.h"

/* clang-format off */
static const struct choice repeat_modes[] = {
    [REPEAT_MEAN] = {.name = "mean"}, [REPEAT_MAX] = {.name = "max"},
    [REPEAT_SPECKLE] = {.name = "speckle"}, [REPEAT_DECORRELATION] = {.name = "decorrelation"},
    {0}};

const struct key repeats_keys[] = {
    {STEP_KEY("repeats", repeats, frames), NUMBER(VALUE_COUNT, "R", 1, LIMIT_REPEATS),
     .preset = "1", .help = "Frames that make one frame of results"},
    {STEP_KEY("repeat_mode", repeats, mode), CHOICE(repeat_modes), .preset = "mean",
     .help = "How those frames are joined. speckle and decorrelation show flow, for angiography"},
    {0}};
/* clang-format on */

static int check_groups(uint32_t frames, struct compilation *c)
{
    uint64_t span = (uint64_t)frames * c->contract->input_group;

    if (c->input->source.is_sparse)
        return step_refuse(c, "repeats",
                           "repeats joins frames by their sequence numbers, and the source has no "
                           "result for some of those; use 'average'");
    if (span > UINT32_MAX)
        return step_refuse(c, "repeats",
                           "with its source's, repeats = %u joins over 2^32 frames; use 'average'",
                           frames);
    if (c->input->volume % span == 0)
        return 0;
    return step_refuse(c, "repeats",
                       "repeats = %u%s does not divide volume = %u, which counts every frame of "
                       "the input, repeated ones too",
                       frames, span > frames ? ", times its source's," : "", c->input->volume);
}

int repeats_compile(const struct repeats_settings *settings, struct repeats_step *step,
                    struct compilation *c)
{
    const char *mode = repeat_modes[settings->mode].name;
    bool is_flow = settings->mode == REPEAT_SPECKLE || settings->mode == REPEAT_DECORRELATION;

    step->mode = settings->mode;
    if (settings->frames == 1 && is_flow)
        return step_refuse(c, "repeat_mode",
                           "repeat_mode = %s compares frames, so it needs repeats = 2 or more",
                           mode);
    if (settings->frames == 1)
        return STEP_IDLE;
    if (c->statistic == STATISTIC_PAIRS)
        return step_refuse(c, "repeats",
                           "repeats joins the magnitudes of frames, and would lose the phase of "
                           "pulse-pair; remove one of them");
    if (c->statistic != STATISTIC_POWER)
        return step_refuse(c, "repeats",
                           "repeats joins the magnitudes of frames, which this %s does not give; "
                           "raise 'average' in its place",
                           c->statistic == STATISTIC_KURTOSIS ? "average_mode" : "combine");
    if (check_groups(settings->frames, c) < 0 || step_need_frames(c, "repeats", "R", 1) < 0 ||
        average_within_frames(c, "repeats") < 0)
        return -EINVAL;
    c->contract->group_frames = settings->frames;
    c->ratio = is_flow ? mode : c->ratio;
    step_drop_phase(c, "repeats");
    return step_in_frame_stage(c, "repeats", false);
}
