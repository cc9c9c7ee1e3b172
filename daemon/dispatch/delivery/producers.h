/* An input's producer: the slots that it is offered, its commits, and their acknowledgement. */
#pragma once

#include "daemon/dispatch/core/state.h"

int producer_attach(struct dispatch *dispatch, struct client *client, const struct arrival *arrival,
                    struct wire_welcome *welcome);
void producer_offer(struct dispatch *dispatch, struct client *client);
void producer_take_back_slots(struct stream *stream);
void producer_receive(struct dispatch *dispatch, struct client *client);

/* For one that has finished, and whose frames are all safe. */
void producer_let_go(struct dispatch *dispatch, struct client *client);
void producer_detach(struct dispatch *dispatch, struct client *client);

/* Comes once the consumers' rings are published, and before producers are offered slots. */
void acks_send(struct dispatch *dispatch);

/* Gives up the slots that need no longer be kept from the producer. */
void acks_unpin(struct dispatch *dispatch, struct stream *input);
