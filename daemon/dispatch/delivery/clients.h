/* Clients of every role. The owner attaches and detaches them, and a pass does the rest. */
#pragma once

#include "daemon/dispatch/core/client.h"

struct dispatch;

/* Fills in the client's token, and where it starts. */
int dispatch_attach(struct dispatch *dispatch, struct client *client, uint32_t stream,
                    const struct arrival *arrival, struct wire_welcome *welcome);

/* The client has hung up or, where `fault` is not NULL, is dropped for that reason. */
void dispatch_detach(struct dispatch *dispatch, struct client *client, const char *fault);

void clients_receive(struct dispatch *dispatch);
void clients_send(struct dispatch *dispatch);
