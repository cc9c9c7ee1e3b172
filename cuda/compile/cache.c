/* Compiled kernels on disk. An entry is an image, and then the digest of its key and that image. */
#include "cuda/compile/cache.h"

#include "common/base/digest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENTRY_NAME_BYTES 32

struct paths {
    char folder[PATH_MAX];
    char entry[PATH_MAX + ENTRY_NAME_BYTES];
};

static bool find_paths(uint64_t key, struct paths *paths)
{
    static const char *const places[][2] = {
        {"SIGPIPE_CACHE_DIR", "/kernels"},
        {"XDG_CACHE_HOME", "/sigpipe/kernels"},
        {"HOME", "/.cache/sigpipe/kernels"},
    };

    for (size_t index = 0; index < COUNT_OF(places); index++) {
        const char *base = getenv(places[index][0]);

        if (base && *base) {
            snprintf(paths->folder, sizeof(paths->folder), "%s%s", base, places[index][1]);
            snprintf(paths->entry, sizeof(paths->entry), "%s/%016" PRIx64, paths->folder, key);
            return true;
        }
    }
    return false;
}

void cache_read(uint64_t key, struct image *image)
{
    struct paths paths;
    struct stat status;
    uint64_t digest;
    FILE *file = find_paths(key, &paths) ? fopen(paths.entry, "rbe") : NULL;

    *image = (struct image){0};
    if (!file)
        return;
    /* Another user's file could hold any kernel. */
    if (fstat(fileno(file), &status) == 0 && status.st_uid == geteuid() &&
        (size_t)status.st_size > sizeof(digest)) {
        image->bytes = (size_t)status.st_size - sizeof(digest);
        image->data = malloc(image->bytes);
    }
    if (image->data && fread(image->data, image->bytes, 1, file) &&
        fread(&digest, sizeof(digest), 1, file) &&
        digest == digest_add(key, image->data, image->bytes)) {
        (void)futimens(fileno(file), NULL);
    } else {
        free(image->data);
        image->data = NULL;
    }
    fclose(file);
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
}

/* Each write adds one entry, so one has to go. */
static void drop_oldest(const char *folder)
{
    DIR *entries = opendir(folder);
    char oldest[NAME_MAX + 1] = "";
    time_t least = 0;
    size_t count = 0;
    struct stat status;

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fstatat(dirfd(entries), entry->d_name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (count++ == 0 || status.st_mtime < least) {
            least = status.st_mtime;
            snprintf(oldest, sizeof(oldest), "%s", entry->d_name);
        }
    }
    if (count >= CACHE_ENTRIES)
        (void)unlinkat(dirfd(entries), oldest, 0);
    closedir(entries);
}

int cache_write(uint64_t key, const struct image *image, struct error *error)
{
    uint64_t digest = digest_add(key, image->data, image->bytes);
    struct paths paths;
    char draft[sizeof(paths.entry) + sizeof(".XXXXXX")];

    if (!find_paths(key, &paths))
        return error_set(error, -ENOENT,
                         "there is no place to keep compiled kernels, so every start compiles "
                         "them again; set SIGPIPE_CACHE_DIR to a folder");
    make_folders(paths.entry);
    drop_oldest(paths.folder);
    snprintf(draft, sizeof(draft), "%s.XXXXXX", paths.entry);

    int descriptor = mkostemp(draft, O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    bool is_written = file && fwrite(image->data, image->bytes, 1, file) &&
                      fwrite(&digest, sizeof(digest), 1, file);

    if (file && fclose(file) == 0 && is_written && rename(draft, paths.entry) == 0)
        return 0;

    int result = error_from_errno(error,
                                  "every start compiles the kernels again until SIGPIPE_CACHE_DIR "
                                  "names a writable folder; cannot write to %s",
                                  paths.folder);

    if (descriptor >= 0)
        (void)unlink(draft);
    return result;
}
