/* Keeps the checkpoint up to date. */
#pragma once

#include "daemon/dispatch/core/state.h"

void checkpoint_list_streams(struct dispatch *dispatch);
void checkpoint_note_client(struct client_entry *entry, const struct client *client);
void checkpoint_begin_span(struct stream *input, uint64_t since);
void checkpoint_note_subscribers(struct stream *stream, bool clients_changed);
