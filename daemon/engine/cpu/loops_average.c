/* Joins the power of a run's lines: short stretches in float32, and those in float64. */
#include "daemon/engine/cpu/loops.h"

void add_powers(const struct chain *chain, const float *powers)
{
    float *sums = chain->state->stretch_sums;
    size_t count = chain->plan->bin_count;

    if (chain->plan->recipe->contract.sums.rule == MERGE_SUM)
        for (size_t i = 0; i < count; i += LANES)
            floats_store(sums + i, floats_load(sums + i) + floats_load(powers + i));
    else
        for (size_t i = 0; i < count; i += LANES)
            floats_store(sums + i, floats_max(floats_load(sums + i), floats_load(powers + i)));
}

SHARED_INLINE void add_bins_by(enum merge rule, struct planes bins, size_t count,
                               double *restrict sums)
{
    for (size_t i = 0; i < count; i++)
        sums[i] = merged(rule, sums[i], step_power_wide(bins.re[i], bins.im[i]));
}

void add_bins(const struct chain *chain, struct planes bins)
{
    if (chain->plan->recipe->contract.sums.rule == MERGE_SUM)
        add_bins_by(MERGE_SUM, bins, chain->plan->bin_count, chain->state->run_sums);
    else
        add_bins_by(MERGE_MAX, bins, chain->plan->bin_count, chain->state->run_sums);
    chain->state->has_run_sums = true;
}

SHARED_INLINE void end_stretch_by(enum merge rule, float *restrict stretch, size_t count,
                                  double *restrict sums)
{
    for (size_t i = 0; i < count; i++)
        sums[i] = merged(rule, sums[i], stretch[i]);
}

static void clear_stretch(const struct chain *chain)
{
    memset(chain->state->stretch_sums, 0, round_up(chain->plan->bin_count, LANES) * sizeof(float));
}

void end_stretch(const struct chain *chain)
{
    struct channel_state *state = chain->state;

    if (chain->plan->recipe->contract.sums.rule == MERGE_SUM)
        end_stretch_by(MERGE_SUM, state->stretch_sums, chain->plan->bin_count, state->run_sums);
    else
        end_stretch_by(MERGE_MAX, state->stretch_sums, chain->plan->bin_count, state->run_sums);
    clear_stretch(chain);
    state->has_run_sums = true;
}

static void clear_run(const struct chain *chain)
{
    memset(chain->state->run_sums, 0, chain->plan->bin_count * sizeof(double));
    chain->state->has_run_sums = false;
}

static void close_sums(const struct chain *chain)
{
    end_stretch(chain);
    if (chain->plan->recipe->weighting.gains)
        weight_sums(chain->plan, chain->state->run_sums);
}

void hand_on_run(const struct chain *chain, double *restrict to)
{
    const double *sums = chain->state->run_sums;
    double gain = chain->plan->recipe->normalize.gain;
    size_t count = chain->plan->bin_count;

    close_sums(chain);
    for (size_t i = 0; i < count; i++)
        to[i] = sums[i] * (gain * gain);
    clear_run(chain);
}

void finish_run(const struct chain *chain, void *to)
{
    if (chain->state->has_run_sums || chain->plan->recipe->weighting.gains) {
        close_sums(chain);
        write_sums(chain, chain->state->run_sums, to);
        clear_run(chain);
    } else {
        write_powers(chain, chain->state->stretch_sums, to);
        clear_stretch(chain);
    }
}
