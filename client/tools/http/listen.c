/* The listening socket of a tool that serves HTTP. */
#include "client/tools/http/listen.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"
#define LAST_PORT 65535

static int resolve(const char *address, struct addrinfo **found, struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    bool bracketed = colon && colon > address && address[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST] = LOOPBACK;

    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > LAST_PORT)
        return error_set(error, -EINVAL, "--listen takes PORT or HOST:PORT, not '%s'", address);
    if (colon && colon > address)
        snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * bracketed,
                 address + bracketed);
    int result = getaddrinfo(host, port, &hints, found);

    return result ? error_set(error, -EINVAL, "--listen: %s: %s", host, gai_strerror(result)) : 0;
}

static void describe(struct listening *listening)
{
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";

    getsockname(listening->socket, (struct sockaddr *)&bound, &length);
    getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool bracketed = strchr(host, ':');

    snprintf(listening->authority, sizeof listening->authority, "%s%s%s:%s", bracketed ? "[" : "",
             host, bracketed ? "]" : "", port);
    listening->is_loopback = strncmp(host, "127.", strlen("127.")) == 0 || strcmp(host, "::1") == 0;
}

int listen_open(const char *address, struct listening *listening, struct error *error)
{
    const int on = 1;
    struct addrinfo *found;
    int result = resolve(address, &found, error);

    if (result < 0)
        return result;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        result = error_from_errno(error, "cannot listen at %s", address);
    freeaddrinfo(found);
    if (result < 0) {
        if (fd >= 0)
            close(fd);
        return result;
    }
    listening->socket = fd;
    describe(listening);
    return 0;
}
