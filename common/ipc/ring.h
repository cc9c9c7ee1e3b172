/* The ring, the mailbox, the sleeper's flag and the word: every atomic that processes share. */
#pragma once

#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RING_ENTRY_BYTES 64
#define RING_PREFETCH_ENTRIES 8
#define FALSE_SHARING_BYTES 128 /* processors fetch cache lines in pairs */

/* ---- A word: one side stores, the other loads and sees all that was written before. ---- */

struct word {
    alignas(FALSE_SHARING_BYTES) _Atomic uint64_t value;
};

static inline void word_store(struct word *word, uint64_t value)
{
    atomic_store_explicit(&word->value, value, memory_order_release);
}

static inline uint64_t word_load(const struct word *word)
{
    return atomic_load_explicit(&word->value, memory_order_acquire);
}

/* Keeps earlier reads, of any memory, before the word_load that follows. */
static inline void word_order_reads(void)
{
    atomic_thread_fence(memory_order_acquire);
}

/* ---- A ring: a queue with one writer and one reader. ---- */

/*
 * The writer never checks for room. Each entry stands for something that the reader hands back,
 * such as a slot, and a ring is made at least as long as there are of those.
 */
struct ring_memory {
    struct word published;    /* entries that the reader may take */
    struct word acknowledged; /* entries that it has taken, where the writer needs to know */
    unsigned char entries[][RING_ENTRY_BYTES];
};

/* One side's private view. */
struct ring {
    struct ring_memory *memory;
    uint64_t length; /* a power of two */
    uint64_t cursor; /* entries put, or taken */
    uint64_t shared; /* `published`, as last stored or loaded */
};

static inline size_t ring_bytes(uint32_t length)
{
    return sizeof(struct ring_memory) + (size_t)length * RING_ENTRY_BYTES;
}

static inline struct ring ring_view(void *memory, uint32_t length)
{
    return (struct ring){.memory = memory, .length = length};
}

static inline void *ring_entry(const struct ring *ring, uint64_t position)
{
    return ring->memory->entries[position & (ring->length - 1)];
}

/* The place of the next entry. Asks for a later one's cache line, which the reader had last. */
static inline void *ring_append(struct ring *ring)
{
    const char *later = ring_entry(ring, ring->cursor + RING_PREFETCH_ENTRIES);

#ifdef __x86_64__ /* where the builtin only reads, unless the target is a newer processor */
    __asm__ volatile("prefetchw %0" : : "m"(*later));
#else
    __builtin_prefetch(later, 1);
#endif
    return ring_entry(ring, ring->cursor++);
}

static inline void ring_put(struct ring *ring, const void *entry)
{
    memcpy(ring_append(ring), entry, RING_ENTRY_BYTES);
}

/* Shows the reader what was put; false if that is nothing. The release pairs with ring_refresh. */
static inline bool ring_publish(struct ring *ring)
{
    if (ring->shared == ring->cursor)
        return false;
    ring->shared = ring->cursor;
    word_store(&ring->memory->published, ring->cursor);
    return true;
}

/* Learns what has been published. -EPROTO where the writer claims what cannot be. */
static inline int ring_refresh(struct ring *ring)
{
    uint64_t published = word_load(&ring->memory->published);

    if (published - ring->cursor > ring->length)
        return -EPROTO;
    ring->shared = published;
    return 0;
}

/* Copies out the next entry known since ring_refresh, so that it is read once and then checked. */
static inline bool ring_take(struct ring *ring, void *entry)
{
    if (ring->cursor == ring->shared)
        return false;
    memcpy(entry, ring_entry(ring, ring->cursor++), RING_ENTRY_BYTES);
    /* Forbids the compiler to read the shared bytes again in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

/* ring_take, refreshing when all that was known has been taken. For a trusted writer. */
static inline bool ring_next(struct ring *ring, void *entry)
{
    return ring_take(ring, entry) || (ring_refresh(ring) == 0 && ring_take(ring, entry));
}

static inline void ring_acknowledge(struct ring *ring)
{
    word_store(&ring->memory->acknowledged, ring->cursor);
}

static inline uint64_t ring_acknowledged(const struct ring *ring)
{
    return word_load(&ring->memory->acknowledged);
}

/*
 * Takes up to `most` entries from a ring whose writer may recall them, and gives their count. They
 * are the reader's only once it has moved `acknowledged` past them, so a copy that was overwritten
 * meanwhile is never used.
 */
static inline uint32_t ring_claim(struct ring *ring, void *entries, uint32_t most)
{
    uint64_t at = ring_acknowledged(ring);
    uint32_t count;

    do {
        if (at >= ring->shared)
            ring->shared = word_load(&ring->memory->published);
        if (at >= ring->shared)
            return 0;
        for (count = 0; count < most && at + count < ring->shared; count++)
            memcpy((char *)entries + (size_t)count * RING_ENTRY_BYTES, ring_entry(ring, at + count),
                   RING_ENTRY_BYTES);
    } while (!atomic_compare_exchange_strong_explicit(&ring->memory->acknowledged.value, &at,
                                                      at + count, memory_order_acq_rel,
                                                      memory_order_acquire));
    ring->cursor = at + count;
    return count;
}

/* Takes back every entry that was not claimed, and gives the position of the first of them. */
static inline uint64_t ring_recall(struct ring *ring)
{
    return atomic_exchange_explicit(&ring->memory->acknowledged.value, ring->cursor,
                                    memory_order_acq_rel);
}

/* ---- A mailbox: holds the newest letter, which the writer may take back unread. ---- */

#define LETTER_BYTES (2 * (size_t)RING_ENTRY_BYTES)

/*
 * Two cells are enough, since the writer withdraws before it posts, and changes cell only when the
 * letter was taken: the reader has then finished with the other one.
 */
struct mailbox {
    struct word full; /* 0, or 1 + the cell that holds the letter */
    unsigned char cells[2][LETTER_BYTES];
};

/* The release pairs with mailbox_take. */
static inline void mailbox_post(struct mailbox *mailbox, unsigned cell, const void *letter)
{
    memcpy(mailbox->cells[cell], letter, LETTER_BYTES);
    word_store(&mailbox->full, 1 + cell);
}

/* False if the reader took the letter; the acquire then shows all that it did before. */
static inline bool mailbox_withdraw(struct mailbox *mailbox)
{
    return atomic_exchange_explicit(&mailbox->full.value, 0, memory_order_acq_rel) != 0;
}

static inline bool mailbox_take(struct mailbox *mailbox, void *letter)
{
    if (!word_load(&mailbox->full))
        return false;
    uint64_t full = atomic_exchange_explicit(&mailbox->full.value, 0, memory_order_acq_rel);

    if (full)
        memcpy(letter, mailbox->cells[(full - 1) & 1], LETTER_BYTES);
    return full != 0;
}

/* ---- A sleeper's flag: says that a doorbell is wanted. ---- */

/*
 * The sleeper raises its flag, fences, and looks for work once more. The waker publishes work,
 * fences, and looks at the flag. Without both fences each could miss the other's store.
 */
static inline void sleeper_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

static inline void sleeper_set(struct word *flag, bool asleep)
{
    atomic_store_explicit(&flag->value, asleep, memory_order_relaxed);
}

/* After sleeper_fence: true for one waker each time the flag was raised. */
static inline bool sleeper_claim(struct word *flag)
{
    return atomic_load_explicit(&flag->value, memory_order_relaxed) &&
           atomic_exchange_explicit(&flag->value, 0, memory_order_relaxed);
}

/* One turn of a polling loop. */
static inline void spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
