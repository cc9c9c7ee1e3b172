/* Takes signed codes of 24 or 32 bits that need only a scale straight to the transform's rows. */
#include "daemon/engine/cpu/butterfly.h"
#include "daemon/engine/cpu/loops.h"

SHARED_INLINE floats scaled_codes(floats raw, uint32_t left, float scale)
{
    return __builtin_convertvector((indices)((words)raw << left), floats) * scale;
}

SHARED_INLINE struct complexes points_of(struct complexes raw, uint32_t left, float scale)
{
    return (struct complexes){scaled_codes(raw.re, left, scale), scaled_codes(raw.im, left, scale)};
}

void wide_codes_to_rows(const struct chain *chain, const void *codes)
{
    const struct backend_plan *plan = chain->plan;
    struct planes window = {plan->window.re, plan->halved ? plan->window.im : plan->window.re};
    uint32_t left = chain->channel->decoder->left;
    float scale = chain->channel->wide_scale;
    float *rows = chain->space->rows;

    FILL_AND_START(&plan->fft, rows, at,
                   times_each(points_of(pairs_load((const float *)codes + 2 * at), left, scale),
                              planes_load(window, at)));
}
