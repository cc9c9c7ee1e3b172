/* Tells producers which frames are safe from a crash of the daemon. */
#pragma once

#include "daemon/dispatch/core/state.h"

/* Comes once the consumers' rings are published, and before producers are offered slots. */
void acks_send(struct dispatch *dispatch);

/* Gives up the slots that need no longer be kept from the producer. */
void acks_unpin(struct dispatch *dispatch, struct stream *input);
