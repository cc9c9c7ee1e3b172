/*
 * The samples that the benchmark's producer sends, and the results that its consumer must get.
 *
 * Every line is one signal with one of a few dozen bursts in its middle. In some lines of each
 * frame, the first and last among them, the frame's number chooses the burst. A burst is short, so
 * it is cheap to write, and it changes every bin, so a few bins tell which one it was.
 *
 * The longest line is silent but for one sample in its middle, where the window is 1. So every bin
 * has the height of that sample, which the frame's number chooses.
 */
#pragma once

#include "common/recipe/recipe.h"

struct pattern;

/* For the recipe of a struct workload, which outlives the pattern. NULL without memory. */
struct pattern *pattern_make(const struct recipe *recipe);
void pattern_free(struct pattern *pattern);

/* Writes all that the frames have in common. */
void pattern_fill(const struct pattern *pattern, void *frame);

/* Tells a frame that was filled from fresh, zeroed memory. It reads only what marking writes. */
bool pattern_is_filled(const struct pattern *pattern, const void *frame);

/* Makes a filled frame number `sequence`. */
void pattern_mark(const struct pattern *pattern, void *frame, uint64_t sequence);

/*
 * Checks the first frames whole. Of the rest it checks a cache line of each marked line and of one
 * other, in other places for each frame. -EBADMSG names the first wrong value.
 */
int pattern_check(const struct pattern *pattern, const void *result, uint64_t sequence,
                  struct error *error);
