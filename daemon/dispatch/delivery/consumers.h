/* A consumer: its coming and going, and what it sends back. */
#pragma once

#include "daemon/dispatch/core/state.h"

int consumer_attach(struct dispatch *dispatch, struct client *client, const struct arrival *arrival,
                    struct wire_welcome *welcome);
void consumer_receive(struct dispatch *dispatch, struct client *client);
void consumer_detach(struct client *client);
