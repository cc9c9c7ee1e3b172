/* Who may connect, produce and consume, judged by a socket's peer credentials. */
#include "daemon/config/access.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define DEFAULT_GROUP "@sigpipe"

struct grantee {
    bool is_group;
    uint32_t id;
};

struct grant {
    struct grantee *grantees;
    size_t count; /* 0: as the default */
};

struct access {
    struct grantee default_group;
    struct grant by_default; /* to that group, if it exists */
    uint32_t stream_count;
    struct grant grants[LIMIT_STREAMS][RIGHTS];
};

static bool look_up(const char *name, struct grantee *grantee)
{
    char *end;

    grantee->is_group = name[0] == '@';
    name += grantee->is_group;
    const struct group *group = grantee->is_group ? getgrnam(name) : NULL;
    const struct passwd *user = grantee->is_group ? NULL : getpwnam(name);
    unsigned long long number = strtoull(name, &end, 10);

    grantee->id = group ? group->gr_gid : user ? user->pw_uid : (uint32_t)number;
    return group || user || (end != name && !*end && number < UINT32_MAX);
}

static int fill_grant(struct grant *grant, const struct config_stream *stream, const char *key,
                      const struct name_list *names, struct error *error)
{
    if (!names->count)
        return 0;
    grant->grantees = calloc(names->count, sizeof *grant->grantees);
    if (!grant->grantees)
        return error_set(error, -ENOMEM, "out of memory");
    for (; grant->count < names->count; grant->count++) {
        const char *name = names->items[grant->count];

        if (!look_up(name, &grant->grantees[grant->count]))
            return error_set(error, -EINVAL,
                             "%s: %s: there is no %s \"%s\" here; name a user, an @group, or "
                             "either by number",
                             stream->origin, key, name[0] == '@' ? "group" : "user", name);
    }
    return 0;
}

int access_create(struct access **access, const struct config *config, struct error *error)
{
    struct access *made = *access = calloc(1, sizeof *made);
    int rc = 0;

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    made->by_default =
        (struct grant){&made->default_group, look_up(DEFAULT_GROUP, &made->default_group)};
    made->stream_count = config->stream_count;
    for (uint32_t i = 0; rc == 0 && i < config->stream_count; i++) {
        const struct config_stream *stream = &config->streams[i];

        rc = fill_grant(&made->grants[i][RIGHT_PRODUCE], stream, "producers",
                        &stream->settings->producers, error);
        if (rc == 0)
            rc = fill_grant(&made->grants[i][RIGHT_CONSUME], stream, "consumers",
                            &stream->settings->consumers, error);
    }
    return rc;
}

void access_destroy(struct access *access)
{
    for (uint32_t i = 0; access && i < access->stream_count; i++)
        for (int right = 0; right < RIGHTS; right++)
            free(access->grants[i][right].grantees);
    free(access);
}

int peer_identify(struct peer *peer, int socket)
{
    struct ucred credentials;
    socklen_t bytes = sizeof credentials;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &bytes) < 0)
        return -errno;
    /* Asked with no room, the kernel says how much the other groups need. */
    bytes = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &bytes);
    gid_t *groups = malloc(sizeof *groups + bytes);

    if (!groups)
        return -ENOMEM;
    groups[0] = credentials.gid;
    if (bytes && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &bytes) < 0)
        bytes = 0;
    *peer = (struct peer){credentials.pid, credentials.uid, groups, 1 + bytes / sizeof *groups};
    return 0;
}

void peer_forget(struct peer *peer)
{
    free(peer->groups);
    peer->groups = NULL;
}

static bool matches(const struct grantee *grantee, const struct peer *peer)
{
    if (!grantee->is_group)
        return grantee->id == peer->uid;
    for (size_t i = 0; i < peer->group_count; i++)
        if (peer->groups[i] == grantee->id)
            return true;
    return false;
}

bool access_is_owner(const struct peer *peer)
{
    return peer->uid == 0 || peer->uid == geteuid();
}

static bool admits(const struct grant *grant, const struct peer *peer)
{
    for (size_t i = 0; i < grant->count; i++)
        if (matches(&grant->grantees[i], peer))
            return true;
    return access_is_owner(peer);
}

static const struct grant *grant_of(const struct access *access, uint32_t stream, enum right right)
{
    const struct grant *grant = &access->grants[stream][right];

    return grant->count ? grant : &access->by_default;
}

bool access_may_watch(const struct access *access, const struct peer *peer)
{
    return admits(&access->by_default, peer);
}

bool access_allows(const struct access *access, const struct peer *peer, uint32_t stream,
                   enum right right)
{
    return admits(grant_of(access, stream, right), peer);
}

static bool names(const struct grant *grant, const struct grantee *grantee)
{
    for (size_t i = 0; i < grant->count; i++)
        if (grant->grantees[i].is_group == grantee->is_group &&
            grant->grantees[i].id == grantee->id)
            return true;
    return false;
}

bool access_narrows(const struct access *access, uint32_t stream, const struct access *before,
                    uint32_t was)
{
    for (enum right right = 0; right < RIGHTS; right++) {
        const struct grant *had = grant_of(before, was, right);

        for (size_t i = 0; i < had->count; i++)
            if (!names(grant_of(access, stream, right), &had->grantees[i]))
                return true;
    }
    return false;
}

bool access_may_connect(const struct access *access, const struct peer *peer)
{
    for (uint32_t i = 0; i < access->stream_count; i++)
        if (access_allows(access, peer, i, RIGHT_PRODUCE) ||
            access_allows(access, peer, i, RIGHT_CONSUME))
            return true;
    return access_may_watch(access, peer);
}
