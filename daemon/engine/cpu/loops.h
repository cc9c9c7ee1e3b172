/* The loops that take one line of one channel through the chain, built once for each variant. */
#pragma once

#include "daemon/engine/cpu/plan.h"
#include "daemon/engine/cpu/vector.h"

#define decode_samples OF_VARIANT(decode_samples)
#define add_samples OF_VARIANT(add_samples)
#define subtract_background OF_VARIANT(subtract_background)
#define shape_signal OF_VARIANT(shape_signal)
#define keep_bins OF_VARIANT(keep_bins)
#define add_moments OF_VARIANT(add_moments)
#define choose_pattern OF_VARIANT(choose_pattern)
#define correct_bins OF_VARIANT(correct_bins)
#define write_bins OF_VARIANT(write_bins)
#define add_powers OF_VARIANT(add_powers)
#define write_run OF_VARIANT(write_run)

/* Samples of one channel that lie in one line of the input. */
struct excerpt {
    const void *data;
    uint64_t line_bit;
    uint32_t first;
    uint32_t count;
};

/* loops_decode.c */

void decode_samples(const struct backend_plan *plan, const struct workspace *space,
                    const struct step_decoder *decoder, const struct excerpt *excerpt, float *to);

/* loops_signal.c */

/* Adds `samples` to `sample_sums`. */
void add_samples(const struct backend_plan *plan, const struct workspace *space);
void subtract_background(const struct backend_plan *plan, const struct workspace *space);
/* From `samples` to `signal`: resampling, window and dispersion. */
void shape_signal(const struct backend_plan *plan, const struct workspace *space);

/* loops_bins.c */

/* From `transformed` to `bins`. */
void keep_bins(const struct backend_plan *plan, const struct workspace *space);
/* Adds `bins` to `pattern_sums`. */
void add_moments(const struct backend_plan *plan, const struct workspace *space);
/* Takes the mean of `lines` lines as `pattern` where they vary least so far, and starts anew. */
void choose_pattern(const struct backend_plan *plan, const struct workspace *space, uint32_t lines,
                    bool first);
/* Subtracts the fixed pattern, and leaves `bins` wanting only bin_gain. */
void correct_bins(const struct backend_plan *plan, const struct workspace *space);
void write_bins(const struct backend_plan *plan, const struct workspace *space, void *to);
/* Joins the power of `bins` to `sums`. */
void add_powers(const struct backend_plan *plan, const struct workspace *space, double *sums);
/* Writes a whole run from `run_sums`. */
void write_run(const struct backend_plan *plan, const struct workspace *space, void *to);

/* Merges the terms of `cells` values, each times `gain`, into an accumulator. */
SHARED_INLINE void accumulate(enum merge rule, uint32_t numbers,
                              double (*term)(uint32_t, float, float), struct planes values,
                              float gain, size_t cells, double *sums)
{
    for (size_t i = 0; i < cells; i++)
#pragma GCC unroll 4
        for (uint32_t number = 0; number < numbers; number++)
            sums[number * cells + i] =
                merged(rule, sums[number * cells + i],
                       term(number, values.re[i] * gain, values.im[i] * gain));
}

/* A line's two ragged ends are stored as usual, so it must be many cache lines long. */
#define LEAST_STREAMED_BYTES KIB

/* Results are written once and never read here, so long lines of floats go past the caches. */
static inline bool streams_results(const struct backend_plan *plan)
{
    struct format format = plan->recipe->contract.output.format;

    return CAN_STREAM && format.type == SAMPLE_F32 && !format.is_complex &&
           plan->channel_bytes >= LEAST_STREAMED_BYTES;
}
