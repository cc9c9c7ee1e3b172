/* The plan of a transform across lines or channels. Each lane of its rows holds another bin. */
#pragma once

#include "daemon/engine/cpu/chirp.h"

struct across {
    struct fft fft;
    struct chirp chirp; /* has no points where `fft` has passes, or only one point */
    uint32_t *centred;  /* where the transform leaves each place of the centred result, in floats */
};

/* A size of 0 is no transform. */
void across_choose(struct across *across, uint32_t size);

/* The rows that it works in. */
static inline uint64_t across_rows(const struct across *across)
{
    return max_u64(across->fft.points, 2 * (uint64_t)across->chirp.fft.points);
}

/* False for want of memory. */
bool across_prepare(struct across *across, uint32_t lanes);
void across_free(struct across *across);
