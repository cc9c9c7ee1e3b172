/* The workers' buffers on the GPU. A worker runs one part at a time, so plans can share them. */
#pragma once

#include "cuda/device/device.h"

enum buffer {
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_CHUNK_SUMS,
    BUFFER_RUNNING_SUMS,
    BUFFER_SAMPLES,
    BUFFER_FILTERED,
    BUFFER_TRANSFORMS,
    BUFFER_CUFFT_WORK,
    BUFFER_PARTIALS,
    BUFFER_RUN_SUMS,
    BUFFER_FRAME_SUMS,
    BUFFER_BACKGROUND,
    BUFFER_PATTERN,
    BUFFER_SPECTRA,
    BUFFER_OTHER_SPECTRA,
    BUFFER_LINE_TABLE,
    BUFFER_RUNS,
    BUFFER_SEARCHED,
    BUFFER_KEYS,
    BUFFER_KEPT_KEYS,
    BUFFER_THRESHOLDS,
    BUFFER_COUNT,
};

/* One kind of buffer, for every worker. It never moves or grows, since they may be using it. */
struct buffers {
    struct buffers *next;
    enum buffer kind;
    uint64_t bytes;
    uint32_t holders;
    void *of_worker[LIMIT_WORKERS];
};

/* Gives the smallest there are of at least `bytes`, or new ones. */
int buffers_hold(struct backend *backend, enum buffer kind, uint64_t bytes, struct buffers **held,
                 struct error *error);

/* Accepts NULL. */
void buffers_release(struct backend *backend, struct buffers *held);
