/* Times a stream's frames: their rate and latency over the last second. */
#include "daemon/dispatch/core/meter.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

#include <string.h>

#define STEP_BITS 3

_Static_assert(METER_STEPS == 1 << STEP_BITS, "a bucket is an exponent and the bits after it");

static unsigned bucket_of(uint64_t ns)
{
    ns = max_u64(ns, METER_STEPS);
    unsigned shift = 63 - __builtin_clzll(ns) - STEP_BITS;

    return shift * METER_STEPS + (unsigned)(ns >> shift) - METER_STEPS;
}

static uint64_t middle_of(unsigned bucket)
{
    unsigned shift = bucket / METER_STEPS;

    return ((uint64_t)(METER_STEPS + bucket % METER_STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

void meter_add(struct meter *meter, uint64_t bytes, uint64_t latency_ns)
{
    unsigned doublings = 63 - __builtin_clzll(latency_ns >> (HISTOGRAM_FIRST_BIT - 1) | 1);

    meter->histogram.counts[min_u64(doublings, HISTOGRAM_BOUNDS)]++;
    meter->histogram.sum_ns += latency_ns;
    meter->frames++;
    meter->bytes += bytes;
    meter->max_ns = max_u64(meter->max_ns, latency_ns);
    meter->buckets[bucket_of(latency_ns)]++;
}

static uint64_t percentile(const struct meter *meter, unsigned percent)
{
    uint64_t rank = divide_up(meter->frames * percent, 100);
    unsigned bucket = 0;

    for (uint64_t below = meter->buckets[0]; below < rank;)
        below += meter->buckets[++bucket];
    return min_u64(middle_of(bucket), meter->max_ns);
}

void meter_tick(struct meter *meter, uint64_t now_ns)
{
    if (now_ns - meter->since_ns < NS_PER_S)
        return;
    double seconds = (double)(now_ns - meter->since_ns) / NS_PER_S;

    meter->reading.frames_per_s = (double)meter->frames / seconds;
    meter->reading.bytes_per_s = (double)meter->bytes / seconds;
    if (meter->frames) {
        meter->reading.has_latency = true;
        meter->reading.p50_ns = percentile(meter, 50);
        meter->reading.p99_ns = percentile(meter, 99);
        meter->reading.max_ns = meter->max_ns;
        memset(meter->buckets, 0, sizeof meter->buckets);
    }
    meter->since_ns = now_ns;
    meter->frames = meter->bytes = meter->max_ns = 0;
}
