/* The loops of the frame stage, built once for each variant. */
#pragma once

#include "common/recipe/result.h"
#include "daemon/engine/cpu/walk.h"

#define transform_lines OF_VARIANT(transform_lines)
#define transform_channels OF_VARIANT(transform_channels)
#define even_lines OF_VARIANT(even_lines)
#define combine_channels OF_VARIANT(combine_channels)
#define add_to_run OF_VARIANT(add_to_run)
#define add_to_kurtosis OF_VARIANT(add_to_kurtosis)
#define add_products OF_VARIANT(add_products)
#define close_products OF_VARIANT(close_products)
#define add_stretch OF_VARIANT(add_stretch)
#define walk_bands OF_VARIANT(walk_bands)
#define add_pair OF_VARIANT(add_pair)
#define widen_bins OF_VARIANT(widen_bins)
#define add_repeat OF_VARIANT(add_repeat)
#define finish_repeats OF_VARIANT(finish_repeats)
#define roots_of OF_VARIANT(roots_of)
#define deliver_line OF_VARIANT(deliver_line)
#define search_frame OF_VARIANT(search_frame)

/* loops_across.c */

/* From the `lines` of so many channels in `spectra`, to their places in `map`. */
void transform_lines(const struct frame_plan *plan, const struct frame_space *space,
                     const float *weights, uint32_t lines, uint32_t first, uint32_t channels);
/* Of one line. */
void transform_channels(const struct frame_plan *plan, const struct frame_space *space,
                        const float *from, float *to);

/* loops_join.c. Each works on lines of `cells` cells. */

void even_lines(const struct scan_tap *tap, const float *before, const float *after, size_t cells,
                float *to);
/* `from` has so many channels of that length. */
void combine_channels(const float *from, uint32_t channels, size_t cells, float *to);
void add_to_run(enum merge rule, const float *roots, size_t cells, double *sums);
void add_to_kurtosis(const float *roots, size_t cells, double *sums);
/* These two take complex lines, and two planes of an accumulator. */
void add_pair(const float *previous, const float *next, size_t cells, double *sums);
void widen_bins(const float *bins, size_t cells, double *to);
/* These two take the states from cell `at` on. */
void add_repeat(enum repeat_mode mode, const float *roots, uint32_t index,
                const struct repeat_planes *states, size_t at, size_t cells);
void finish_repeats(enum repeat_mode mode, uint32_t frames, const struct repeat_planes *states,
                    size_t at, size_t cells, float *to);

/* loops_products.c. `sums` is the recipe's accumulator. */

/* It leaves out CROSS_REFERENCE, which close_products() gives to all channels. */
void add_products(const struct recipe *recipe, const float *line, double *sums);
void close_products(const struct recipe *recipe, double *sums);

/* loops_stretch.c */

/*
 * As add_products(), for the next lines of the walk; where `is_first`, it ignores what `run` held.
 * Where float32 does not hold their sums it fails, and leaves both as they were.
 */
bool add_stretch(struct walk *walk, uint64_t lines, bool is_first, double *run);

/* loops_band_sums.c */

/* Takes the line at the walk's `input` to the space's `banded`. */
void walk_bands(struct walk *walk);

/* loops_result.c */

/* Before `bands`. They may lie in the space's `roots`. */
const float *roots_of(const struct frame_plan *plan, const struct frame_space *space,
                      const struct line_values *values);
/* Writes line `line` of `output`, or searches it, or keeps it for search_frame(). */
void deliver_line(const struct frame_plan *plan, const struct frame_space *space,
                  const struct line_values *values, void *output, uint32_t line);
/* Where `detect` looks across lines. */
void search_frame(const struct frame_plan *plan, const struct frame_space *space, void *list);
