/* Decides which requests come from the page whose address was printed. */
#include "client/tools/view/guard.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define SCHEME "http://"

/* HOST of HOST, HOST:PORT or [HOST]:PORT. */
static void name_of(const char *authority, char name[NI_MAXHOST])
{
    bool bracketed = authority[0] == '[';

    authority += bracketed;
    snprintf(name, NI_MAXHOST, "%.*s", (int)strcspn(authority, bracketed ? "]" : ":"), authority);
}

int guard_init(struct guard *guard, const char *address, const struct listening *listening,
               struct error *error)
{
    unsigned char secret[TOKEN_DIGITS / 2];

    *guard = (struct guard){0};
    if (getentropy(secret, sizeof secret) < 0)
        return error_from_errno(error, "cannot draw a token");
    for (size_t i = 0; i < sizeof secret; i++)
        snprintf(guard->token + 2 * i, sizeof guard->token - 2 * i, "%02x", secret[i]);
    if (!listening->is_loopback) {
        gethostname(guard->machine, sizeof guard->machine - 1);
        name_of(address, guard->listened);
    }
    return 0;
}

/*
 * Another site can reach this port under a name of its own, by pointing that name here. It cannot
 * do so with a number. Any port will do, since a tunnel's differs from this one.
 */
static bool is_this_machine(const struct guard *guard, const char *host)
{
    size_t length = strlen(guard->machine);
    struct in6_addr number;
    char name[NI_MAXHOST];

    name_of(host, name);
    if (inet_pton(AF_INET, name, &number) == 1 || inet_pton(AF_INET6, name, &number) == 1 ||
        strcasecmp(name, "localhost") == 0)
        return true;
    if (length && strncasecmp(name, guard->machine, length) == 0 &&
        (!name[length] || strcasecmp(name + length, ".local") == 0))
        return true;
    return name[0] && strcasecmp(name, guard->listened) == 0;
}

/* It takes equally long wherever the first wrong digit is. */
static bool has_token(const struct guard *guard, const char *path)
{
    unsigned difference = 0;

    if (strlen(path) <= TOKEN_DIGITS)
        return false;
    for (size_t i = 0; i < TOKEN_DIGITS; i++)
        difference |= (unsigned)(path[1 + i] ^ guard->token[i]);
    return !difference;
}

const char *guard_admit(const struct guard *guard, const char *path, const char *host,
                        const char *origin, struct error *error)
{
    if (!host || !is_this_machine(guard, host))
        error_format(error, "this is not served under that host name; use the address that "
                            "sigpiped-ctl view printed");
    else if (origin && (strncmp(origin, SCHEME, strlen(SCHEME)) != 0 ||
                        strcasecmp(origin + strlen(SCHEME), host) != 0))
        error_format(error, "requests from other sites are refused");
    else if (!has_token(guard, path))
        error_format(error, "the token is missing or old; open the whole address that "
                            "sigpiped-ctl view printed");
    else
        return path + 1 + TOKEN_DIGITS;
    return NULL;
}
