/* Learns the steady beat of a stream's frames. */
#include "daemon/dispatch/core/rhythm.h"

#include "common/base/numbers.h"

/* One late frame spoils two intervals, which must not end the trust. */
#define TRUSTED 2
#define MOST_TRUST (TRUSTED + 2)
#define PERIOD_WEIGHT 8 /* the period is a running mean of about so many intervals */

void rhythm_add(struct rhythm *rhythm, uint64_t frame_ns)
{
    uint64_t interval_ns = frame_ns - min_u64(rhythm->last_ns, frame_ns);
    uint64_t period_ns = rhythm->period_ns;

    rhythm->last_ns = frame_ns;
    rhythm->roused = false;
    if (max_u64(interval_ns, period_ns) - min_u64(interval_ns, period_ns) <= RHYTHM_JITTER_NS) {
        rhythm->period_ns = period_ns - period_ns / PERIOD_WEIGHT + interval_ns / PERIOD_WEIGHT;
        rhythm->trust += rhythm->trust < MOST_TRUST;
    } else if (rhythm->trust) {
        rhythm->trust--;
    } else {
        rhythm->period_ns = interval_ns;
    }
}

uint64_t rhythm_due_ns(const struct rhythm *rhythm)
{
    if (rhythm->trust < TRUSTED || rhythm->period_ns < RHYTHM_MIN_PERIOD_NS)
        return 0;
    return rhythm->last_ns + rhythm->period_ns;
}
