/*
 * The sleeper's flag of common/ipc/ring.h and the doorbell of common/ipc/doorbell.c. No sleep has a
 * time limit here, so a lost wake-up shows as an invalid end state.
 *
 * Words 0 and 1 are the flags.
 */
#define ASLEEP(cpu) (cpu)
#define PEER(cpu) (1 - (cpu))

bool rung[2]; /* a byte waits in its socket */

/* doorbell_ring() */
inline ring_peer(cpu, claimed) {
#ifndef WITHOUT_WAKER_FENCE
    fence(cpu);
#endif
    if
    :: LOAD(cpu, ASLEEP(PEER(cpu))) ->
        exchange_relaxed(cpu, ASLEEP(PEER(cpu)), claimed);
        d_step { rung[PEER(cpu)] = rung[PEER(cpu)] || claimed; claimed = 0 }
    :: else
    fi
}

inline raise_flag(cpu) {
    store(cpu, ASLEEP(cpu), 1);
#ifndef WITHOUT_SLEEPER_FENCE
    fence(cpu)
#endif
}

/* connection_wait(), after a look that found nothing: it drains first, and leaves its flag up. */
inline client_wait(raised) {
    if
    :: !raised -> rung[CLIENT] = false; raise_flag(CLIENT); raised = true
    :: raised -> rung[CLIENT]; raised = false
    fi
}

/* sleep_until_rung(), after a pass that did nothing: it drains on waking, and lowers its flag. */
inline daemon_wait(raised) {
    if
    :: !raised -> raise_flag(DAEMON); raised = true
    :: raised -> rung[DAEMON]; rung[DAEMON] = false; daemon_wake(raised)
    fi
}

inline daemon_wake(raised) {
    if
    :: raised -> store(DAEMON, ASLEEP(DAEMON), 0); raised = false
    :: else
    fi
}
