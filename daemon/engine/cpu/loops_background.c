/* Takes the background from a line: its level from the codes, and the rest from the floats. */
#include "daemon/engine/cpu/loops.h"

/* `mean` holds the origin where that is the line's own. */
static struct level level_of(const struct chain *chain, const void *codes, struct origin *mean)
{
    switch (chain->plan->recipe->background.kind) {
    case BACKGROUND_LINE_MEAN:
        mean_of_codes(chain, codes, chain->plan->line_floats, mean);
        return (struct level){mean, NULL};
    case BACKGROUND_FRAME_MEAN:
        return (struct level){&chain->state->origin, chain->state->frame_mean};
    default:
        return (struct level){&chain->channel->origin, chain->channel->background};
    }
}

static void subtract_level(const struct chain *chain, const void *codes)
{
    const struct backend_plan *plan = chain->plan;
    const float *rest = chain->channel->level_rest;
    bool has_rest = rest[0] != 0 || rest[1] != 0;
    struct origin mean;
    struct level level = level_of(chain, codes, &mean);

    if (plan->windows_codes && !has_rest && !(plan->dithers && level.background))
        return short_codes_to_rows(chain, codes, &level);
    decode_codes(chain, codes, &level, samples_of_line(chain));
    for (size_t i = 0; has_rest && i < plan->line_floats; i++)
        chain->space->samples[i] -= rest[i % 2];
    shape_signal(plan, chain->space);
}

void prepare_signal(const struct chain *chain, const void *codes)
{
    if (chain->plan->windows_packed)
        return packed_codes_to_rows(chain, codes);
    if (chain->channel->is_bare)
        return short_codes_to_rows(chain, codes, &(struct level){&chain->channel->origin, NULL});
    if (chain->channel->wide_scale != 0)
        return wide_codes_to_rows(chain, codes);
    if (chain->channel->is_signal)
        return window_signal(chain->plan, chain->space, codes);
    if (chain->plan->recipe->background.kind != BACKGROUND_HIGHPASS)
        return subtract_level(chain, codes);
    highpass_codes(chain, codes, 0, chain->plan->line_floats);
    shape_signal(chain->plan, chain->space);
}
