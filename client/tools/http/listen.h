/* The listening socket of a tool that serves HTTP. */
#pragma once

#include "common/base/error.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdbool.h>

/* What libmicrohttpd's callbacks return. Ubuntu 20.04's has no enum for it. */
typedef __typeof__(MHD_queue_response(NULL, 0, NULL)) mhd_result;

struct listening {
    int socket;
    bool is_loopback;
    char authority[NI_MAXHOST + NI_MAXSERV + 3]; /* as a URL has it: 127.0.0.1:80 or [::1]:80 */
};

/* `address` is PORT, HOST:PORT or [HOST]:PORT. Without a host it is loopback; port 0 is any. */
int listen_open(const char *address, struct listening *listening, struct error *error);
