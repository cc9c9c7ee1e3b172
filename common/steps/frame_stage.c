/* Closes the frame stage, and checks the size of what it works on. */
#include "common/steps/frame_stage.h"

const struct key frame_stage_keys[] = {{0}};

int frame_stage_compile(const struct frame_stage_settings *settings, struct frame_stage_step *step,
                        struct compilation *c)
{
    const struct contract *contract = c->contract;
    bool takes_complex = c->stage_takes_complex || c->shape.is_complex;
    uint64_t lines = max_u64(contract_frame_lines(contract, 1), contract->transformed_lines);
    double bytes = (double)lines * contract->group_frames * contract->channels *
                   (double)max_u64(c->kept_bins, c->shape.values) * (takes_complex ? 8 : 4);

    (void)settings;
    *step = (struct frame_stage_step){takes_complex, c->selected_channels, c->kept_bins,
                                      c->shape.channels, c->shape.values};
    if (!c->stage_key)
        return STEP_IDLE;
    if (bytes > (double)LIMIT_FRAME_BYTES)
        return step_refuse(c, c->stage_key,
                           "%s works on the spectra of %s, and their %.1f GiB are over the limit "
                           "of %d GiB; lower the input's lines, or keep fewer bins",
                           c->stage_key, contract->group_frames > 1 ? "a group" : "a frame",
                           bytes / (double)GIB, (int)(LIMIT_FRAME_BYTES / GIB));
    return STEP_ACTIVE;
}
