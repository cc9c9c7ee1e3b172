/* Foresees a stream's next frame from the times of those before. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Faster than this, threads hardly sleep, and are quick to wake. */
#define RHYTHM_MIN_PERIOD_NS UINT64_C(500000)
#define RHYTHM_JITTER_NS UINT64_C(200000)      /* a frame that is off by more has missed its beat */
#define RHYTHM_MAX_WAIT_NS UINT64_C(100000000) /* for a frame that keeps no beat */

/* Zeroed, it knows nothing. */
struct rhythm {
    uint64_t last_ns;
    uint64_t period_ns; /* of the beat, such as a camera's */
    uint32_t trust;     /* rises with each frame on the beat, and falls with each that is not */
    bool roused;        /* those who take the next frame have been woken for it */

    /* Of the recent intervals. */
    uint64_t shortest_ns;
    uint64_t longest_ns;

    uint64_t latencies_ns[2]; /* of a pipeline's last results */
};

struct time_span {
    uint64_t from_ns;
    uint64_t until_ns;
};

void rhythm_add(struct rhythm *rhythm, uint64_t frame_ns);

/* When the next frame should come by the beat, or 0 where there is none. */
uint64_t rhythm_due_ns(const struct rhythm *rhythm);

/* When it is likely to come all the same. Empty where frames are very close, or very far apart. */
struct time_span rhythm_likely_span(const struct rhythm *rhythm);
