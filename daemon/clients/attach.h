/* frames.sock: greets clients, and hands them to the dispatcher. */
#pragma once

#include "daemon/clients/connections.h"
#include "daemon/clients/listener.h"
#include "daemon/slots/setup.h"

struct attach {
    const struct setup *live;
    struct connections *connections;
    struct dispatcher *dispatcher;
    uint32_t instance; /* tells one run of the daemon from the next */
};

/* `attach` must last until the listener is closed. */
void attach_start(struct attach *attach, struct listener *listener);
