/* A listening socket, and a bound on the callers that may be connected to it at once. */
#include "daemon/clients/listener.h"

#include "common/base/locate.h"
#include "daemon/clients/fd_reserve.h"
#include "daemon/log/log.h"

#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define ACCEPTS_AT_ONCE 16
#define PAUSE_MS 100

/* The user with the most connections, and of theirs the process with the most. */
static struct caller *greediest(const struct listener *listener)
{
    struct caller *chosen = NULL;
    size_t most = 0;

    for (size_t i = 0; i < listener->caller_count; i++) {
        const struct peer *peer = &listener->callers[i]->peer;
        size_t weight = 0;

        for (size_t k = 0; k < listener->caller_count; k++) {
            const struct peer *other = &listener->callers[k]->peer;

            if (other->uid == peer->uid)
                weight += LISTENER_MAX_CALLERS + (other->pid == peer->pid);
        }
        if (weight > most) {
            most = weight;
            chosen = listener->callers[i];
        }
    }
    return chosen;
}

/* At the bound, the process with the most connections loses its oldest, so a flood hurts itself. */
static void receive(struct listener *listener, int socket)
{
    struct peer peer = {0};
    struct caller *caller =
        peer_identify(&peer, socket) < 0 ? NULL : listener->arrive(listener, socket, &peer);

    if (!caller) {
        peer_forget(&peer);
        close(socket);
        return;
    }
    *caller = (struct caller){listener, peer};
    bool lacks_descriptors = listener->caller_count && !fd_reserve_is_left(RESERVE_AFTER_CALLER);

    if (lacks_descriptors)
        log_warning("client", "a connection makes way for a new one: %s", strerror(EMFILE));
    if (lacks_descriptors || listener->caller_count == LISTENER_MAX_CALLERS)
        listener->evict(greediest(listener));
    listener->callers[listener->caller_count++] = caller;
}

static void resume(uv_timer_t *timer)
{
    listener_start(timer->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct listener *listener = poll->data;

    (void)status, (void)events;
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        int socket = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            /* The caller stays in the queue, so without a pause the loop would spin on it. */
            log_warning("client", "cannot accept a client: %s", strerror(errno));
            uv_poll_stop(poll);
            uv_timer_start(&listener->pause, resume, PAUSE_MS, 0);
        }
        if (socket < 0)
            return;
        receive(listener, socket);
    }
}

/* The listening socket of that path and type from socket activation, or -1. */
static int inherited_socket(const char *path, int type)
{
    int count = sd_listen_fds(false);

    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++)
        if (sd_is_socket_unix(fd, type, true, path, 0) > 0)
            return fd;
    return -1;
}

/* Anyone can reach the socket, because streams have users of their own. Credentials decide. */
static int bind_socket(struct listener *listener)
{
    const char *path = listener->address.sun_path;
    struct stat stale;

    /* The runtime directory is locked, so a socket there is what a crash left. */
    if (lstat(path, &stale) == 0 && S_ISSOCK(stale.st_mode))
        unlink(path);
    if (bind(listener->socket, (struct sockaddr *)&listener->address, sizeof listener->address) < 0)
        return -1;
    if (chmod(path, 0666) == 0 && listen(listener->socket, SOMAXCONN) == 0)
        return 0;
    unlink(path);
    return -1;
}

int listener_open(struct listener *listener, uv_loop_t *loop, const char *runtime_dir,
                  const char *name, int type, struct error *error)
{
    int rc = locate_socket(runtime_dir, name, &listener->address, error);

    if (rc < 0)
        return rc;
    listener->socket = inherited_socket(listener->address.sun_path, type);
    listener->inherited = listener->socket >= 0;
    if (!listener->inherited)
        listener->socket = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->socket < 0 || (!listener->inherited && bind_socket(listener) < 0)) {
        rc = error_from_errno(error, "cannot listen at %s", listener->address.sun_path);
        close(listener->socket);
        return rc;
    }
    uv_poll_init(loop, &listener->poll, listener->socket);
    uv_timer_init(loop, &listener->pause);
    listener->poll.data = listener->pause.data = listener;
    listener->is_open = true;
    return 0;
}

void listener_start(struct listener *listener)
{
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

void listener_close(struct listener *listener)
{
    if (!listener->is_open)
        return;
    listener->is_open = false;
    if (!listener->inherited)
        unlink(listener->address.sun_path);
    uv_close((uv_handle_t *)&listener->poll, NULL);
    uv_close((uv_handle_t *)&listener->pause, NULL);
    close(listener->socket);
    while (listener->caller_count)
        listener->evict(listener->callers[0]);
}

void listener_leave(struct caller *caller)
{
    struct listener *listener = caller->listener;
    size_t kept = 0;

    for (size_t i = 0; i < listener->caller_count; i++)
        if (listener->callers[i] != caller)
            listener->callers[kept++] = listener->callers[i];
    listener->caller_count = kept;
    peer_forget(&caller->peer);
}
