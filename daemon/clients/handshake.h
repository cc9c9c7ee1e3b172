/* Judges a client's hello against the config. */
#pragma once

#include "common/ipc/wire.h"
#include "daemon/config/access.h"

/*
 * `hello` is whatever the client sent, `length` bytes of it. Returns the index of its stream, with
 * its text made safe to show; or a negative errno value and the reason to give the client.
 */
int handshake_check(struct wire_hello *hello, size_t length, const struct config *config,
                    const struct access *access, const struct peer *peer, struct error *refusal);
