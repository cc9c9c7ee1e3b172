/* Times a stream's frames: their rate and latency over the last second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define METER_STEPS 8 /* buckets in each doubling of latency */
#define METER_BUCKETS (64 * METER_STEPS)

/* Since the start, for metrics: counts[i] is of latencies under 2^(FIRST + i) ns and no lower
 * bound. */
#define HISTOGRAM_FIRST_BIT 13
#define HISTOGRAM_BOUNDS 21

struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1];
    uint64_t sum_ns;
};

struct meter_reading {
    double frames_per_s;
    double bytes_per_s;
    bool has_latency;
    uint64_t p50_ns;
    uint64_t p99_ns;
    uint64_t max_ns;
};

struct meter {
    struct meter_reading reading;
    struct histogram histogram;
    uint64_t since_ns;
    uint64_t frames;
    uint64_t bytes;
    uint64_t max_ns;
    uint32_t buckets[METER_BUCKETS];
};

void meter_add(struct meter *meter, uint64_t bytes, uint64_t latency_ns);

/* Takes a new reading once a second has passed. */
void meter_tick(struct meter *meter, uint64_t now_ns);
