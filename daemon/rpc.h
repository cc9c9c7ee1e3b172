/* JSON-RPC 2.0: turns one line from a control client into its answer. */
#pragma once

#include "daemon/daemon.h"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_DENIED = -32000,
    RPC_NO_SUCH_STREAM = -32001,
};

/* A new reference; NULL where the line needs no answer. */
json_t *rpc_answer(const struct daemon *daemon, const struct peer *peer, const char *line,
                   size_t length);

/* The answer to a request whose id is not known. */
json_t *rpc_refusal(enum rpc_code code, const char *message);
