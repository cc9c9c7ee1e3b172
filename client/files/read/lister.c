/* Asks a tool of client/tools/read what files hold. */
#include "client/files/read/lister.h"

#include "client/cli/stop.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

void lister_close(struct lister *lister)
{
    subprocess_kill(&lister->child);
    if (lister->socket)
        reader_close(&lister->socket->reader);
    lister->socket = NULL;
}

static int start(struct lister *lister, enum program tool, struct error *error)
{
    int ends[2];

    lister_close(lister);
    lister->tool = tool;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    int result = infile_adopt(ends[0], &lister->socket, error);

    if (result == 0)
        result =
            subprocess_start(tool, (const char *[]){NULL}, ends[1], ends[1], &lister->child, error);
    close(ends[1]);
    return result;
}

int lister_ask(struct lister *lister, enum program tool, const char *path, json_t **content,
               struct error *error)
{
    int result = lister->child.pid && lister->tool == tool ? 0 : start(lister, tool, error);
    uint32_t bytes = 0;
    char *text = NULL;

    *content = NULL;
    if (result < 0 || !lister->socket)
        return result;
    if (send(lister->socket->fd, path, strlen(path) + 1, MSG_NOSIGNAL) > 0 &&
        infile_take(lister->socket, &bytes, sizeof bytes, "", error) == 0 &&
        (text = malloc(bytes)) && infile_take(lister->socket, text, bytes, "", error) == 0)
        *content = json_loadb(text, bytes, 0, NULL);
    free(text);
    if (*content)
        return 0;
    shutdown(lister->socket->fd, SHUT_RDWR);
    result = stop_requested() ? -EINTR : subprocess_wait(&lister->child, error);
    return result < 0 ? result : error_set(error, -ENOMEM, "out of memory");
}
