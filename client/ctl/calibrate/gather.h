/* Collects the lines that a calibration works from, out of a file or the running input. */
#pragma once

#include "client/ctl/calibrate/chain.h"

struct recording {
    const char *name;    /* for messages */
    struct lines lines;  /* decoded, of one channel */
    size_t *frame_lines; /* how many of them came from each frame */
    size_t frames;
    bool is_clock; /* which has no part in the pipeline's background or dispersion */
    /* The values of the codes at which the format ends; infinite for floats. */
    double floor;
    double ceiling;
    double step; /* between two codes; 0 for floats */
};

/*
 * Fills a recording for each of the chain's channels, with at most `most_lines`. With `path` NULL
 * they come from the input, from now on. -EINVAL where the table, at `table_path`, would replace a
 * file that they come from. It refuses NaN and clipping; a dark recording may rest on the lowest
 * code.
 */
int gather(const struct chain *chain, const char *path, const char *table_path, size_t most_lines,
           bool may_be_dark, struct recording *recordings, struct error *error);
