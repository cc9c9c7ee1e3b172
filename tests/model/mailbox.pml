/*
 * The mailbox of common/ipc/ring.h, used as daemon/dispatch/delivery/publish.c uses it. The daemon
 * never waits. Each letter is either withdrawn or read whole, never both; letters arrive in order;
 * the last one arrives; and the daemon never counts two frames as held.
 */
#define LETTERS 5

#define FULL 2
#define RELEASED 3 /* stands for the client's ring: the letter whose frame it released last */
#define CELL(cell, half) (4 + (cell) * 2 + (half))
#define WORDS 8

#include "memory.pml"
#include "doorbell.pml"

byte withdrawn, received; /* a bit for each letter; no part of the protocol */

active proctype daemon() {
    byte letter, taken, posted;
    bit cell;
    bool claimed;

    for (letter : 1 .. LETTERS) {
        if
        :: letter > 1 ->
            exchange_acq_rel(DAEMON, FULL, posted); /* mailbox_withdraw() */
            if
            :: posted -> d_step { withdrawn = withdrawn | BIT(letter - 1); posted = 0 }
            :: else ->
                assert(LOAD(DAEMON, RELEASED) >= taken);
                taken = letter - 1;
#ifndef WITHOUT_SECOND_CELL
                cell = 1 - cell
#endif
            fi
        :: else
        fi;
        store(DAEMON, CELL(cell, 0), letter); /* mailbox_post() */
        store(DAEMON, CELL(cell, 1), letter);
        store_release(DAEMON, FULL, 1 + cell);
        ring_peer(DAEMON, claimed)
    }
}

active proctype client() {
    byte last, posted, letter;
    bool raised;

    do
    :: last == LETTERS -> break
    :: else ->
        if /* mailbox_take() */
        :: LOAD(CLIENT, FULL) -> exchange_acq_rel(CLIENT, FULL, posted)
        :: else
        fi;
        if
        :: posted ->
            letter = LOAD(CLIENT, CELL(posted - 1, 0));
            d_step {
                assert(LOAD(CLIENT, CELL(posted - 1, 1)) == letter && letter > last);
                received = received | BIT(letter);
                last = letter;
                raised = false;
                posted = 0
            }
            store_release(CLIENT, RELEASED, last)
        :: else -> client_wait(raised)
        fi
    od;
    assert((received ^ withdrawn) == BIT(LETTERS + 1) - 2)
}
