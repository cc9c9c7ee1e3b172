/* The loops that take one line of one channel through the chain, built once for each variant. */
#pragma once

#include "daemon/engine/cpu/complexes.h"
#include "daemon/engine/cpu/cursor.h"
#include "daemon/engine/cpu/dithered.h"
#include "daemon/engine/cpu/prefetch.h"
#include "daemon/engine/cpu/workspace.h"

#define unpack_codes OF_VARIANT(unpack_codes)
#define fetch_codes OF_VARIANT(fetch_codes)
#define short_codes_to_samples OF_VARIANT(short_codes_to_samples)
#define short_codes_to_rows OF_VARIANT(short_codes_to_rows)
#define packed_codes_to_rows OF_VARIANT(packed_codes_to_rows)
#define wide_codes_to_rows OF_VARIANT(wide_codes_to_rows)
#define mean_of_codes OF_VARIANT(mean_of_codes)
#define find_pivot OF_VARIANT(find_pivot)
#define decode_codes OF_VARIANT(decode_codes)
#define add_to_frame_mean OF_VARIANT(add_to_frame_mean)
#define finish_frame_mean OF_VARIANT(finish_frame_mean)
#define highpass_codes OF_VARIANT(highpass_codes)
#define prepare_signal OF_VARIANT(prepare_signal)
#define resample_signal OF_VARIANT(resample_signal)
#define filter_whole_line OF_VARIANT(filter_whole_line)
#define bank_sum_to_rows OF_VARIANT(bank_sum_to_rows)
#define bypass_codes OF_VARIANT(bypass_codes)
#define bypass_to_result OF_VARIANT(bypass_to_result)
#define bypass_signal OF_VARIANT(bypass_signal)
#define weight_bins OF_VARIANT(weight_bins)
#define weight_magnitudes OF_VARIANT(weight_magnitudes)
#define weight_powers OF_VARIANT(weight_powers)
#define weight_sums OF_VARIANT(weight_sums)
#define window_signal OF_VARIANT(window_signal)
#define shape_signal OF_VARIANT(shape_signal)
#define transform_signal OF_VARIANT(transform_signal)
#define transform_across OF_VARIANT(transform_across)
#define transform_strands OF_VARIANT(transform_strands)
#define keep_bins OF_VARIANT(keep_bins)
#define add_moments OF_VARIANT(add_moments)
#define choose_pattern OF_VARIANT(choose_pattern)
#define correct_bins OF_VARIANT(correct_bins)
#define ordinary_powers OF_VARIANT(ordinary_powers)
#define write_ordinary OF_VARIANT(write_ordinary)
#define add_powers OF_VARIANT(add_powers)
#define add_bins OF_VARIANT(add_bins)
#define end_stretch OF_VARIANT(end_stretch)
#define hand_on_run OF_VARIANT(hand_on_run)
#define finish_run OF_VARIANT(finish_run)
#define write_bins OF_VARIANT(write_bins)
#define write_powers OF_VARIANT(write_powers)
#define write_sums OF_VARIANT(write_sums)
#define encode_values OF_VARIANT(encode_values)

/* One channel of the output, in the hands of one worker. */
struct chain {
    const struct backend_plan *plan;
    const struct workspace *space;
    const struct channel_plan *channel;
    struct channel_state *state;
};

/* loops_unpack.c */

/* Turns `count` packed codes from `index` on into u16. Samples are `stride` codes apart. */
void unpack_codes(enum sample_type type, const void *data, uint64_t line_bit, uint64_t index,
                  size_t stride, size_t count, uint16_t *to);

/* loops_fetch.c */

/* A line of the signal, whose channels are fetched in turn. */
struct line_source {
    struct cursor start;
    uint32_t length;
    const char *data;    /* the input from start.sample on, if that holds it all unpacked */
    uint64_t split_byte; /* the `first_byte` of the channel that is first in `codes` */
    bool is_split;
    bool is_unpacked;
};

/* The samples that follow a settled cursor with no gap. */
SHARED_INLINE uint64_t samples_in_a_row(const struct backend_plan *plan, const struct cursor *input)
{
    uint64_t lines = plan->is_gapless ? input->piece->lines - input->line : 1;

    return lines * plan->recipe->contract.kept.samples - input->sample;
}

/* At a settled cursor. */
SHARED_INLINE struct line_source line_source_at(const struct backend_plan *plan,
                                                const struct cursor *input, uint32_t length)
{
    const struct contract *contract = &plan->recipe->contract;
    struct line_source source = {.start = *input, .length = length};

    if (plan->sample_stride && length <= samples_in_a_row(plan, input))
        source.data = (const char *)input->piece->data +
                      cursor_line_bit(input, &contract->input) / 8 +
                      input->sample * plan->sample_stride;
    return source;
}

/*
 * The channel's codes, side by side. Those of 24 bits take 32, and packed ones become u16 unless
 * the plan `windows_packed`.
 */
const void *fetch_codes(const struct chain *chain, struct line_source *line);

/* loops_short.c */

/* What is taken from a line: first from its codes, and then, unless NULL, from each float. */
struct level {
    const struct origin *origin;
    const float *background;
};

/* Where codes are decoded to. */
struct samples {
    float *to;
    size_t count;
};

static inline struct samples samples_of_line(const struct chain *chain)
{
    return (struct samples){chain->space->samples, chain->plan->line_floats};
}

/* Where the plan `dithers`, these two ignore the level's `background`. */
void short_codes_to_samples(const struct chain *chain, const void *codes, const struct level *level,
                            struct samples samples);
/* With the window and the zeros, where the plan `windows_codes`. */
void short_codes_to_rows(const struct chain *chain, const void *codes, const struct level *level);
/* The same where it `windows_packed`. */
void packed_codes_to_rows(const struct chain *chain, const void *codes);

/* loops_wide.c */

/* The same for a channel with a `wide_scale`. */
void wide_codes_to_rows(const struct chain *chain, const void *codes);

/* loops_decode.c */

void mean_of_codes(const struct chain *chain, const void *codes, size_t count, struct origin *mean);
/* The line's mean, for a step that will cancel it. One NaN must not spoil samples far from it. */
void find_pivot(const struct chain *chain, const void *codes, size_t count, struct origin *pivot);
void decode_codes(const struct chain *chain, const void *codes, const struct level *level,
                  struct samples samples);

/* loops_frame_mean.c */

void add_to_frame_mean(const struct chain *chain, const void *codes, bool is_first);
void finish_frame_mean(const struct chain *chain, uint32_t lines);

/* loops_highpass.c */

/*
 * From `count` codes to `samples`, as those of a line from `first` on. Within a width of where they
 * are cut from it, they mean nothing.
 */
void highpass_codes(const struct chain *chain, const void *codes, size_t first, size_t count);

/* loops_background.c */

/* From `codes` to `rows`. */
void prepare_signal(const struct chain *chain, const void *codes);

/* loops_resample.c */

/* From `samples` to `resampled`. */
void resample_signal(const struct backend_plan *plan, const struct workspace *space);

/* loops_filter_bank.c */

/* The same for a bank that has no `lines`. */
void filter_whole_line(const struct backend_plan *plan, const struct workspace *space);

/* loops_signal.c */

/* From `y` to `rows`. Unless the transform `starts_in_fill`, a row of zeros must follow `y`. */
void window_signal(const struct backend_plan *plan, const struct workspace *space, const float *y);
/* The same for one of a filter bank's `sums`, whose window is flat and need not be read. */
void bank_sum_to_rows(const struct chain *chain, const float *sum);
/* From `samples` to `rows`: resampling, and then the same. */
void shape_signal(const struct backend_plan *plan, const struct workspace *space);

static inline void clear_rows_from(const struct backend_plan *plan, const struct workspace *space,
                                   float *row)
{
    const float *end = space->rows + plan->fft.rows * ROW_FLOATS;

    if (row < end)
        memset(row, 0, (size_t)(end - row) * sizeof(*row));
}

/* loops_fft.c */

/* From `rows` to `spectrum`. It needs only the cache, so it has the two prefetched meanwhile. */
void transform_signal(const struct backend_plan *plan, const struct workspace *space,
                      struct prefetch input, struct prefetch output);
/* In place. */
void transform_across(const struct across *across, float *rows);

/* loops_strands.c */

/* From the strands of one vector, which it spoils, to `powers`. */
void transform_strands(const struct abreast *abreast, float *strands, float *powers,
                       struct prefetch input);

/* loops_bypass.c */

/* From `rows` to `spectrum`. */
void bypass_signal(const struct backend_plan *plan, const struct workspace *space);
/* The same from the codes of a channel that `is_spectrum`. */
void bypass_codes(const struct chain *chain, const float *codes);
/* From those straight to the channel's result, where it also `is_result`. */
void bypass_to_result(const struct chain *chain, const float *codes, float *to);

/* loops_bins.c */

/* The kept bins of `spectrum`. */
struct planes keep_bins(const struct backend_plan *plan, const struct workspace *space);
/* Adds those of one line to `pattern_sums`, or of several that are stored one after another. */
void add_moments(const struct chain *chain, struct planes first, size_t lines);
/* Takes the mean of `lines` lines as `pattern` where they vary least so far, and starts anew. */
void choose_pattern(const struct chain *chain, uint32_t lines, bool first);
/* Subtracts the fixed pattern, and leaves them wanting only the normalising `gain`. */
struct planes correct_bins(const struct chain *chain, struct planes bins);

/* Where the plan `folds`: bin 0 in lane 0, and bin `points` in the others. Both are real. */
SHARED_INLINE floats folded_ends(const struct backend_plan *plan, struct planes spectrum)
{
    return floats_select(LANE_NUMBERS == 0, floats_of(spectrum.re[0] + spectrum.im[0]),
                         floats_of(spectrum.re[0] - spectrum.im[0])) *
           (2 * plan->edge_ratio);
}

/* Its planes are NULL where there is none. */
static inline struct planes pattern_of(const struct chain *chain)
{
    return chain->plan->pattern.re ? chain->plan->pattern : chain->state->pattern;
}

/*
 * loops_power.c. These take the bins from `stored`, or if it is NULL from `spectrum`, and correct
 * them too. They fail for a line that is not ordinary, which needs the steps' own arithmetic.
 */

/* Not yet normalised, and in the memory of `bins`. */
float *ordinary_powers(const struct chain *chain, struct planes stored);
bool write_ordinary(const struct chain *chain, struct planes stored, void *to);

/* loops_average.c */

/* So many lines are summed in float32, which is off by 5e-7 at worst. */
#define STRETCH_LINES 16

void add_powers(const struct chain *chain, const float *powers);
void add_bins(const struct chain *chain, struct planes bins);
void end_stretch(const struct chain *chain);
/* These two end the open run: as an accumulator's share for this channel, or as a result. */
void hand_on_run(const struct chain *chain, double *to);
void finish_run(const struct chain *chain, void *to);

/* loops_weighting.c. These work in place, on the kept bins of a recipe with `weighting`. */

/* It normalises them too. */
void weight_bins(const struct backend_plan *plan, struct planes bins);
void weight_magnitudes(const struct backend_plan *plan, float *magnitudes);
/* Those of an ordinary line, where the plan's power_scale `takes_weights`. */
void weight_powers(const struct backend_plan *plan, float *powers);
void weight_sums(const struct backend_plan *plan, double *sums);

/* loops_scale.c. Each writes a channel's result. */

void write_bins(const struct chain *chain, struct planes bins, void *to);
/* Those of an ordinary line, or their sums over a short run. */
void write_powers(const struct chain *chain, const float *powers, void *to);
void write_sums(const struct chain *chain, const double *sums, void *to);

/* loops_encode.c */

void encode_values(const struct backend_plan *plan, const float *values, void *to);

static inline bool is_encoded(const struct backend_plan *plan)
{
    return plan->recipe->contract.output.format.type != SAMPLE_F32;
}
