/* The frames that open pages look at: one copy for each page and stream. Any thread may call. */
#pragma once

#include "client/flow/latest_frame.h"
#include "client/tools/view/rows.h"

#include <pthread.h>

#define MOST_TAPS 32

struct enface {
    float *values; /* [rows][lines]; NaN where there is no B-scan */
    uint32_t rows;
    uint32_t lines;
    uint32_t channel;
    uint32_t band;
    uint32_t newest; /* row */
    uint32_t filled;
};

struct tap {
    struct latest_frame latest;
    struct latest_frame marks; /* the detections that were last found for it */
    struct enface enface;
    struct rows waterfall;
    uint64_t copied_ns; /* when that was brought up to date */
    uint64_t stamp;     /* of what it last took from a shelf */
    uint32_t page;      /* a number that the page drew */
    bool borrowed;
    uint64_t used_ns; /* 0: vacant */
};

/* Give `runtime_dir` and `lock`, and zero the rest. */
struct taps {
    const char *runtime_dir;
    pthread_mutex_t lock;
    struct tap all[MOST_TAPS];
};

/* The tap is the caller's alone until taps_return(). */
int taps_borrow(struct taps *taps, uint32_t page, const char *stream, struct tap **tap,
                struct error *error);
void taps_return(struct taps *taps, struct tap *tap);

/* Detaches the taps of pages that have stopped asking, and much later frees their frames. */
void taps_sweep(struct taps *taps);

/* Once no other thread is left. */
void taps_free(struct taps *taps);
