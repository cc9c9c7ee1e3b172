/* The benchmark's producer and consumer, each the whole life of a process of its own. */
#pragma once

#include "client/ctl/bench/pattern.h"

#include <stdalign.h>
#include <stdatomic.h>

#define FLAT_OUT 0.0
#define ONE_AT_A_TIME (-1.0) /* each frame once the result of the last has been checked */

#define MOST_LATENCIES (UINT32_C(1) << 20)

enum phase {
    PHASE_WARM_UP,
    PHASE_MEASURE,
    PHASE_FINISH,
};

/* What one client tells the others, in memory that they share. */
struct tally {
    alignas(128) _Atomic uint64_t frames; /* a consumer's: checked so far */
    alignas(128) atomic_bool ready;       /* attached; a producer has also filled every slot */
    struct error error;                   /* once it has exited with EXIT_FAILED */
};

/* The times from commit to wake-up during PHASE_MEASURE, to be read once the consumer has exited.
 */
struct latencies {
    uint32_t count;
    float microseconds[MOST_LATENCIES];
};

struct client_task {
    const char *runtime_dir;
    const char *stream;
    const struct recipe *recipe;
    const struct pattern *pattern;
    uint32_t spin_us;
    const _Atomic(enum phase) *phase;
    struct tally *tally;

    double pace;                 /* a producer's: frames a second, FLAT_OUT or ONE_AT_A_TIME */
    const struct tally *first;   /* a producer's: of its first consumer */
    struct latencies *latencies; /* a consumer's, or NULL */
};

/* Sends marked frames until PHASE_FINISH: flat out until it is ready, and then at its pace. */
int client_produce(const struct client_task *task, struct error *error);

/* Checks that each frame comes once, in order and right, until the producer finishes. */
int client_consume(const struct client_task *task, struct error *error);
