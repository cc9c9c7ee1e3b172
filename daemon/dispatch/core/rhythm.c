/* Foresees a stream's next frame from the times of those before. */
#include "daemon/dispatch/core/rhythm.h"

#include "common/base/numbers.h"

/* One late frame spoils two intervals, which must not end the trust. */
#define TRUSTED 2
#define MOST_TRUST (TRUSTED + 2)
#define PERIOD_WEIGHT 8   /* the period is a running mean of about so many intervals */
#define EXTREME_WEIGHT 16 /* an extreme interval fades over about so many */

static void add_to_extremes(struct rhythm *rhythm, uint64_t interval_ns)
{
    uint64_t shortest_ns = min_u64(rhythm->shortest_ns, interval_ns);
    uint64_t longest_ns = max_u64(rhythm->longest_ns, interval_ns);

    rhythm->shortest_ns = shortest_ns + (interval_ns - shortest_ns) / EXTREME_WEIGHT;
    rhythm->longest_ns = longest_ns - (longest_ns - interval_ns) / EXTREME_WEIGHT;
}

void rhythm_add(struct rhythm *rhythm, uint64_t frame_ns)
{
    uint64_t interval_ns = frame_ns - min_u64(rhythm->last_ns, frame_ns);
    uint64_t period_ns = rhythm->period_ns;

    if (rhythm->last_ns)
        add_to_extremes(rhythm, min_u64(interval_ns, 2 * RHYTHM_MAX_WAIT_NS));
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

struct time_span rhythm_likely_span(const struct rhythm *rhythm)
{
    uint64_t least_ns = rhythm->shortest_ns - rhythm->shortest_ns / 4;
    uint64_t most_ns = min_u64(2 * rhythm->longest_ns, RHYTHM_MAX_WAIT_NS);

    if (rhythm->longest_ns < RHYTHM_MIN_PERIOD_NS || least_ns >= most_ns)
        return (struct time_span){0};
    return (struct time_span){rhythm->last_ns + least_ns, rhythm->last_ns + most_ns};
}
