/* Hands a stream's frames and end marks to its consumers and pipelines. */
#pragma once

#include "daemon/dispatch/core/state.h"

void stream_publish(struct dispatch *dispatch, struct stream *stream,
                    const struct descriptor *published, uint64_t committed_ns);

/* Puts what was published for a latest consumer in its mailbox. */
void latest_post(struct client *client);
