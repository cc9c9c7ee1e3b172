/* Where an input's newest frames lie, for another thread that reads them and holds no slot. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define FRAME_LOG_LENGTH 1024

struct frame_log {
    _Atomic uint64_t frames; /* since the input got its memory */
    _Atomic uint64_t lines;
    _Atomic uint64_t places[FRAME_LOG_LENGTH];
};

struct frame_place {
    uint32_t slot;
    uint32_t lines;
};

/* Three plain stores: the dispatcher is the only writer, and wakes nobody. */
static inline void frame_log_add(struct frame_log *log, uint32_t slot, uint32_t lines)
{
    uint64_t frames = atomic_load_explicit(&log->frames, memory_order_relaxed);
    uint64_t so_far = atomic_load_explicit(&log->lines, memory_order_relaxed);

    atomic_store_explicit(&log->places[frames % FRAME_LOG_LENGTH], (uint64_t)lines << 32 | slot,
                          memory_order_relaxed);
    atomic_store_explicit(&log->lines, so_far + lines, memory_order_relaxed);
    atomic_store_explicit(&log->frames, frames + 1, memory_order_release);
}

/* Only in a message, which the reader waits for. */
static inline void frame_log_clear(struct frame_log *log)
{
    atomic_store(&log->frames, 0);
    atomic_store(&log->lines, 0);
}

/* Where the frame has left the log, it is a later one's. */
static inline struct frame_place frame_log_place(const struct frame_log *log, uint64_t frame)
{
    uint64_t place = atomic_load(&log->places[frame % FRAME_LOG_LENGTH]);

    return (struct frame_place){(uint32_t)place, (uint32_t)(place >> 32)};
}
