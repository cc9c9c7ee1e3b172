/*
 * A link's two rings, as common/ipc/ring.h has them. The daemon offers numbered entries, never more
 * than the ring is long, and the client hands each back. Either sleeps when it has nothing to do.
 * (Within a batch a consumer leaves out the doorbell's fence, and the last release has it.)
 * Every entry must arrive whole, once and in order, and both sides must finish.
 */
#define LENGTH 2
#define ENTRIES 4 /* so that every place is used again */

/* An entry is two words with the same number, so that a torn one shows. */
#define PUBLISHED(writer) (2 + (writer))
#define ENTRY(writer, cursor, half) (4 + ((writer) * LENGTH + (cursor) % LENGTH) * 2 + (half))
#define WORDS 12

#include "memory.pml"
#include "doorbell.pml"

inline ring_put(cpu, cursor) {
    store(cpu, ENTRY(cpu, cursor, 0), cursor + 1);
    store(cpu, ENTRY(cpu, cursor, 1), cursor + 1);
    cursor++
}

inline ring_publish(cpu, cursor) {
    store_release(cpu, PUBLISHED(cpu), cursor)
}

inline ring_refresh(cpu, cursor, shared) {
    d_step {
        shared = LOAD(cpu, PUBLISHED(PEER(cpu)));
        assert(shared >= cursor && shared - cursor <= LENGTH)
    }
}

inline ring_take(cpu, cursor) {
    assert(LOAD(cpu, ENTRY(PEER(cpu), cursor, 0)) == cursor + 1);
    d_step { assert(LOAD(cpu, ENTRY(PEER(cpu), cursor, 1)) == cursor + 1); cursor++ }
}

active proctype daemon() {
    byte offered, returned, shared;
    bool raised, claimed;

    do
    :: returned == ENTRIES -> break
    :: else ->
        ring_refresh(DAEMON, returned, shared);
        if
        :: returned < shared -> ring_take(DAEMON, returned); daemon_wake(raised)
        :: offered < ENTRIES && offered - returned < LENGTH ->
            ring_put(DAEMON, offered);
            if /* a pass may publish several at once */
            :: offered < ENTRIES && offered - returned < LENGTH -> ring_put(DAEMON, offered)
            :: skip
            fi;
            ring_publish(DAEMON, offered);
            ring_peer(DAEMON, claimed);
            daemon_wake(raised)
        :: else -> daemon_wait(raised)
        fi
    od
}

active proctype client() {
    byte taken, released, shared;
    bool raised, claimed;

    do
    :: released == ENTRIES -> break
    :: else ->
        if
        :: taken == shared -> ring_refresh(CLIENT, taken, shared)
        :: else
        fi;
        if
        :: taken < shared -> ring_take(CLIENT, taken); raised = false
        :: released < taken ->
            ring_put(CLIENT, released);
            ring_publish(CLIENT, released);
            ring_peer(CLIENT, claimed)
        :: else -> client_wait(raised)
        fi
    od
}
