/* The memory that one client shares with the daemon, and the descriptors that travel in it. */
#pragma once

#include "common/ipc/ring.h"

#define LINK_REASON_BYTES 256
#define SEQUENCE_LIMIT (UINT64_C(1) << 62)

enum descriptor_kind {
    DESCRIPTOR_NONE,
    DESCRIPTOR_FRAME,    /* also a bare slot, offered to a producer or released by a consumer */
    DESCRIPTOR_FINISHED, /* from a consumer: it is closing on purpose */
    DESCRIPTOR_ABORTED,
};

/*
 * A frame or an end mark. A session is the time that one producer is attached, restarts of the
 * daemon included; its frames are numbered from 0. Each descriptor accounts for `covers` + `missed`
 * of them, the last being `sequence`. An end mark's `sequence` is the session's count of frames.
 */
struct descriptor {
    uint64_t sequence;
    uint64_t timestamp_ns;
    uint64_t tag;
    uint64_t covers; /* frames that were processed since the descriptor before */
    uint64_t missed; /* frames that were lost since then */
    union {
        uint64_t committed_ns; /* from a producer, CLOCK_MONOTONIC */
        uint64_t averaged;     /* to a consumer */
    };
    uint32_t session; /* never 0 */
    uint32_t generation;
    uint32_t lines;
    uint32_t slot : 24; /* an end mark takes a number past the frame slots, and is released too */
    uint32_t kind : 4;
    uint32_t previous_end : 4; /* how the session before this one ended */
};

_Static_assert(sizeof(struct descriptor) == RING_ENTRY_BYTES, "a descriptor fills a ring entry");

/* The sequence number that follows all that a descriptor accounts for. */
static inline uint64_t descriptor_next(const struct descriptor *descriptor)
{
    return descriptor->sequence + (descriptor->kind == DESCRIPTOR_FRAME);
}

/* What a latest consumer finds in its mailbox: a frame, the end mark after it, or both. */
struct letter {
    struct descriptor frame;
    struct descriptor end;
};

_Static_assert(sizeof(struct letter) == LETTER_BYTES, "a letter fills a mailbox cell");

enum link_state {
    LINK_OPEN,
    LINK_CLOSED,  /* the daemon takes nothing more; what it offered stays good */
    LINK_MOVED,   /* the same, but the stream goes on in new memory: attach again at once */
    LINK_DROPPED, /* for `reason`; the client's slots have gone to others */
};

/* Two rings of the same length follow. The client can write all of it, so the daemon trusts none.
 */
struct link_memory {
    struct word state;
    struct word client_asleep;
    struct word daemon_asleep;
    struct word spent; /* a producer's next sequence number, stored when it skips */
    struct mailbox mailbox;
    char reason[LINK_REASON_BYTES];
};

struct link {
    struct link_memory *memory;
    struct ring offered;  /* daemon to client */
    struct ring returned; /* client to daemon */
};

static inline size_t link_bytes(uint32_t ring_length)
{
    return sizeof(struct link_memory) + 2 * ring_bytes(ring_length);
}

static inline struct link link_view(void *memory, uint32_t ring_length)
{
    char *rings = (char *)memory + sizeof(struct link_memory);

    return (struct link){
        .memory = memory,
        .offered = ring_view(rings, ring_length),
        .returned = ring_view(rings + ring_bytes(ring_length), ring_length),
    };
}
