/* The files through which a daemon's successor takes over. */
#include "daemon/clients/handover.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "handover"
#define CHECKPOINT "checkpoint"
#define NEXT_CHECKPOINT "checkpoint.next"
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW)

struct file_name {
    char text[32];
};

/* Every block is reserved, since a store to a mapping cannot fail but by a signal. */
static int create_file(int folder, const char *name, int flags, size_t bytes)
{
    int fd = openat(folder, name, O_RDWR | O_CREAT | OPEN_FLAGS | flags, 0600);
    int cause = fd < 0 ? 0 : posix_fallocate(fd, 0, (off_t)bytes);

    if (!cause)
        return fd;
    close(fd);
    errno = cause;
    return -1;
}

static struct checkpoint *read_former(int folder)
{
    int fd = openat(folder, CHECKPOINT, O_RDONLY | OPEN_FLAGS);
    struct checkpoint *former = fd < 0 ? NULL : malloc(sizeof *former);

    if (former &&
        (read(fd, former, sizeof *former) != sizeof *former || former->magic != CHECKPOINT_MAGIC)) {
        free(former);
        former = NULL;
    }
    if (fd >= 0)
        close(fd);
    return former;
}

int handover_open(struct handover *handover, int runtime_dir, struct error *error)
{
    handover->runtime_dir = runtime_dir;
    mkdirat(runtime_dir, FOLDER, 0700);
    handover->folder = openat(runtime_dir, FOLDER, O_RDONLY | O_DIRECTORY | OPEN_FLAGS);
    handover->is_open = handover->folder >= 0;
    int fd = handover->is_open ? create_file(handover->folder, NEXT_CHECKPOINT, O_TRUNC,
                                             sizeof(struct checkpoint))
                               : -1;

    if (fd < 0)
        return error_from_errno(error, "cannot write to " FOLDER "/ in the runtime directory");
    handover->former = read_former(handover->folder);
    return shm_map(&handover->checkpoint, fd, true, error);
}

static struct file_name lease_name(uint32_t uid, uint32_t token)
{
    struct file_name name;

    snprintf(name.text, sizeof name.text, "lease-%u-%08x", uid, token);
    return name;
}

static struct file_name settings_name(uint64_t digest)
{
    struct file_name name;

    snprintf(name.text, sizeof name.text, "settings-%016" PRIx64, digest);
    return name;
}

static bool is_lease_of(const char *name, const struct client_entry *client)
{
    return client->token && strcmp(name, lease_name(client->identity.uid, client->token).text) == 0;
}

static bool is_needed(const struct checkpoint *checkpoint, const char *name)
{
    for (size_t i = 0; i < LIMIT_STREAMS && checkpoint->streams[i].in_use; i++) {
        const struct stream_entry *stream = &checkpoint->streams[i];

        for (size_t index = 0; index < LIMIT_CONSUMERS; index++)
            if (is_lease_of(name, &stream->subscribers[index].client))
                return true;
        for (size_t span = 0; span < min_u64(stream->span_count, CHECKPOINT_SPANS); span++)
            if (strcmp(name, settings_name(stream->spans[span].digest).text) == 0)
                return true;
        if (is_lease_of(name, &stream->producer))
            return true;
    }
    return strcmp(name, CHECKPOINT) == 0;
}

/* `checkpoint` is NULL, or one whose streams have no gaps yet. */
static void remove_files(int folder, const struct checkpoint *checkpoint)
{
    DIR *files = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    for (const struct dirent *file; files && (file = readdir(files));)
        if (!checkpoint || !is_needed(checkpoint, file->d_name))
            unlinkat(folder, file->d_name, 0);
    if (files)
        closedir(files);
}

int handover_take_over(struct handover *handover, struct error *error)
{
    free(handover->former);
    handover->former = NULL;
    if (renameat(handover->folder, NEXT_CHECKPOINT, handover->folder, CHECKPOINT) < 0)
        return error_from_errno(error, "cannot write to " FOLDER "/ in the runtime directory");
    remove_files(handover->folder, handover->checkpoint.data);
    return 0;
}

void handover_close(struct handover *handover)
{
    if (!handover->is_open)
        return;
    if (!handover->successor_has_work && !handover->former) {
        remove_files(handover->folder, NULL);
        unlinkat(handover->runtime_dir, FOLDER, AT_REMOVEDIR);
    }
    shm_release(&handover->checkpoint);
    close(handover->folder);
    free(handover->former);
    *handover = (struct handover){0};
}

void handover_save_settings(struct handover *handover, uint64_t digest, const json_t *settings)
{
    size_t at = 0;

    while (at < HANDOVER_SETTINGS - 1 && handover->saved[at] != digest)
        at++;
    if (handover->saved[at] != digest) {
        int fd = create_file(handover->folder, settings_name(digest).text, 0, 1);

        json_dumpfd(settings, fd, JSON_SORT_KEYS);
        close(fd);
        unlinkat(handover->folder, settings_name(handover->saved[at]).text, 0);
    }
    memmove(handover->saved + 1, handover->saved, at * sizeof digest);
    handover->saved[0] = digest;
}

json_t *handover_load_settings(const struct handover *handover, uint64_t digest)
{
    int fd = openat(handover->folder, settings_name(digest).text, O_RDONLY | OPEN_FLAGS);
    json_t *settings = json_loadfd(fd, 0, NULL);

    close(fd);
    return settings;
}

int lease_grant(const struct handover *handover, uint32_t uid, uint32_t token, bool locked)
{
    int fd = create_file(handover->folder, lease_name(uid, token).text, 0, sizeof(struct lease));

    if (fd >= 0 && locked)
        flock(fd, LOCK_SH | LOCK_NB);
    return fd;
}

/* The client can shorten the file, so it is read and never mapped. */
bool lease_read(const struct handover *handover, uint32_t uid, uint32_t token, struct lease *lease)
{
    int fd = openat(handover->folder, lease_name(uid, token).text, O_RDONLY | OPEN_FLAGS);
    bool is_held = fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX | LOCK_NB) < 0;

    if (fd < 0 || read(fd, lease, sizeof *lease) != sizeof *lease)
        memset(lease, 0, sizeof *lease);
    if (fd >= 0) {
        flock(fd, LOCK_UN); /* an engine being started has a copy of the descriptor for a moment */
        close(fd);
    }
    return is_held;
}

void lease_rename(const struct handover *handover, uint32_t uid, uint32_t token, uint32_t new_token)
{
    renameat(handover->folder, lease_name(uid, token).text, handover->folder,
             lease_name(uid, new_token).text);
}

void lease_remove(const struct handover *handover, uint32_t uid, uint32_t token)
{
    unlinkat(handover->folder, lease_name(uid, token).text, 0);
}
