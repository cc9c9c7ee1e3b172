/* The ring in which a filter bank keeps each channel's last samples. */
#pragma once

#include "daemon/engine/cpu/walk.h"

#define fill_ring OF_VARIANT(fill_ring)

/* The ring holds a short code's count from the least, less this, so that it has a sign. */
static inline uint32_t middle_count(const struct short_codes *format)
{
    return 1U << (8 * format->bytes - 1);
}

/* For a `place` that has gone round less than twice. */
static inline size_t wrapped(size_t place, size_t end)
{
    return place < end ? place : place - end;
}

/* Of a line. */
static inline size_t samples_with_taps(const struct backend_plan *plan)
{
    return (size_t)plan->bank.taps * plan->recipe->resample.length;
}

/* For `count` lines from the one at the walk's `input`, whose first chunk has the place `first`. */
void fill_ring(const struct walk *walk, size_t first, size_t count);
