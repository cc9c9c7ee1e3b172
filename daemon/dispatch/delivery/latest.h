/* A latest consumer's mailbox. */
#pragma once

#include "daemon/dispatch/core/state.h"

void latest_offer(struct dispatch *dispatch, struct subscriber *subscriber,
                  const struct descriptor *descriptor);
void latest_post(struct client *client);
void latest_detach(struct stream *stream, struct subscriber *subscriber);
