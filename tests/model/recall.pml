/*
 * ring_claim() and ring_recall() of common/ipc/ring.h, used as daemon/dispatch/delivery/shedding.c uses
 * them. At any moment the daemon may recall what was not claimed, drop the oldest entry and offer
 * the rest again. Each entry is either dropped or read whole, never both, and they arrive in order.
 * A claim of several entries is the same as one of a longer entry.
 */
#define LENGTH 2
#define ENTRIES 4

#define PUBLISHED 0
#define ACKNOWLEDGED 1
#define ENTRY(position, half) (2 + ((position) % LENGTH) * 2 + (half))
#define WORDS 6

#include "memory.pml"

byte dropped, received; /* a bit for each entry; no part of the protocol */

inline ring_put(number) {
    store(DAEMON, ENTRY(cursor, 0), number);
    store(DAEMON, ENTRY(cursor, 1), number);
    cursor++
}

active proctype daemon() {
    byte cursor, offered, at, end, again;

    do
    :: offered == ENTRIES && (dropped | received) == BIT(ENTRIES + 1) - 2 -> break
    :: offered < ENTRIES && cursor - memory[ACKNOWLEDGED] < LENGTH ->
        offered++;
        ring_put(offered);
        store_release(DAEMON, PUBLISHED, cursor)
    :: memory[ACKNOWLEDGED] < cursor ->
        d_step { /* ring_recall() */
            buffered[DAEMON] == 0 -> at = memory[ACKNOWLEDGED]; memory[ACKNOWLEDGED] = cursor;
            end = cursor
        }
        if
        :: at < end -> d_step { dropped = dropped | BIT(LOAD(DAEMON, ENTRY(at, 0))); at++ }
        :: else
        fi;
        do
        :: at < end -> again = LOAD(DAEMON, ENTRY(at, 0)); ring_put(again); at++
        :: else -> break
        od;
        store_release(DAEMON, PUBLISHED, cursor)
    od;
    assert(!(dropped & received))
}

active proctype client() {
    byte at, first, second, last;

end:
    do
    :: d_step { memory[ACKNOWLEDGED] < memory[PUBLISHED] -> at = memory[ACKNOWLEDGED] }
        first = memory[ENTRY(at, 0)];
        second = memory[ENTRY(at, 1)];
        d_step {
            if
#ifndef WITHOUT_COMPARISON
            :: memory[ACKNOWLEDGED] != at
#endif
            :: else ->
                memory[ACKNOWLEDGED] = at + 1;
                assert(first == second && first > last && !(dropped & BIT(first)));
                received = received | BIT(first);
                last = first
            fi
        }
    od
}
