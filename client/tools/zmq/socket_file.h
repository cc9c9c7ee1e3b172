/* Listens at an ipc:// path in ZeroMQ's place, which would delete whatever is there. */
#pragma once

#include "common/base/error.h"

/*
 * Returns a listening socket. It replaces only a socket that nobody holds any more. A path that
 * begins with @ is abstract, and has no file.
 */
int socket_file_listen(const char *path, struct error *error);

/* After the socket is closed. It leaves a file that another listener has put there meanwhile. */
void socket_file_remove(const char *path);
