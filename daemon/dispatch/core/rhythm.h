/* Learns the steady beat of a stream's frames, such as a camera's, to foresee the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Faster than this, threads hardly sleep, and are quick to wake. */
#define RHYTHM_MIN_PERIOD_NS UINT64_C(500000)
#define RHYTHM_JITTER_NS UINT64_C(200000) /* a frame that is off by more has missed its beat */

/* A zeroed one knows nothing. */
struct rhythm {
    uint64_t last_ns;
    uint64_t period_ns;
    uint32_t trust; /* rises with each frame on the beat, and falls with each that is not */
    bool roused;    /* those who take the next frame have been woken for it */
};

void rhythm_add(struct rhythm *rhythm, uint64_t frame_ns);

/* When the next frame should come, or 0 where there is no telling. */
uint64_t rhythm_due_ns(const struct rhythm *rhythm);
