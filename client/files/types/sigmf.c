/* Finds the two files of a SigMF recording: NAME.sigmf-meta says what NAME.sigmf-data holds. */
#include "client/files/types/sigmf.h"

#include "client/cli/members.h"
#include "client/cli/paths.h"
#include "client/files/types/sigmf_meta.h"

#include <fcntl.h>
#include <unistd.h>

/* core:dataset names a file of another kind, in the same directory. */
static int find_data(const char *meta_path, const struct sigmf_dataset *dataset,
                     char path[PATH_MAX], struct error *error)
{
    if (!*dataset->name)
        return path_join(path, meta_path, strlen(meta_path) - strlen(SIGMF_META_SUFFIX),
                         SIGMF_DATA_SUFFIX, error);
    return path_join(path, meta_path, (size_t)(basename(meta_path) - meta_path), dataset->name,
                     error);
}

static int mark_samples(struct opened_file *opened, const struct sigmf_dataset *dataset,
                        struct error *error)
{
    int result = infile_skip(opened->file, dataset->header, "core:header_bytes", error);

    if (result < 0)
        return result;
    opened->bytes = infile_left(opened->file);
    if (dataset->trailer && (!opened->file->seekable || dataset->trailer > opened->bytes))
        return error_set(error, -EBADMSG, "core:trailing_bytes needs a file at least that long");
    opened->bytes -= dataset->trailer;
    infile_mark_samples(opened->file, opened->bytes);
    return 0;
}

/* Takes over `file`, which is NULL after a failure that errno tells of. */
static int read_meta(FILE *file, struct opened_file *opened, struct sigmf_dataset *dataset,
                     struct error *error)
{
    if (!file)
        return error_from_errno(error, "cannot open");
    int result = sigmf_read_meta(file, &opened->metadata, dataset, error);

    fstat(fileno(file), &opened->companion);
    fclose(file);
    return result;
}

size_t sigmf_stem_length(const char *path)
{
    char meta_path[PATH_MAX];

    if (path_ends_with(path, SIGMF_META_SUFFIX) || path_ends_with(path, SIGMF_DATA_SUFFIX))
        return strlen(path) - strlen(SIGMF_META_SUFFIX);
    bool is_stem =
        !path_is_dash(path) && access(path, F_OK) < 0 &&
        path_join(meta_path, path, strlen(path), SIGMF_META_SUFFIX, &(struct error){""}) == 0 &&
        access(meta_path, F_OK) == 0;

    return is_stem ? strlen(path) : 0;
}

int sigmf_open(struct opened_file *opened, const char *path, struct error *error)
{
    struct sigmf_dataset dataset = {.has_sidecar = opened->sidecar.file};
    char meta_path[PATH_MAX];
    char data_path[PATH_MAX];
    int result = path_join(meta_path, path, sigmf_stem_length(path), SIGMF_META_SUFFIX, error);

    if (result < 0)
        return result;
    result = read_meta(fopen(meta_path, "re"), opened, &dataset, error);
    if (result == 0)
        result = find_data(meta_path, &dataset, data_path, error);
    const char *culprit = result < 0 ? meta_path : data_path;

    if (result == 0)
        result = opened_open(opened, data_path, error);
    if (result == 0)
        result = mark_samples(opened, &dataset, error);
    if (result < 0 && strcmp(culprit, path) != 0)
        error_prefix(error, "%s", culprit);
    return result;
}

static int read_member(const struct catalog *catalog, const char *name, struct opened_file *opened,
                       struct error *error)
{
    const json_t *member = member_named(catalog->content, "arrays", name);

    if (!member)
        return error_set(error, -EBADMSG, "the archive lacks %s", name);
    return catalog_read(catalog, member, member_count(member, "bytes"), opened, error);
}

static int find_meta(const struct catalog *catalog, const char **name, struct error *error)
{
    size_t count = 0;

    FOR_EACH_ITEM (member, catalog->content, "arrays") {
        const char *own = member_text(member, "name");

        /* macOS adds a twin of each file, with "._" before its name. */
        if (path_ends_with(own, SIGMF_META_SUFFIX) && strncmp(basename(own), "._", 2) != 0 &&
            !count++)
            *name = own;
    }
    if (count == 1)
        return 0;
    if (count)
        return error_set(error, -EBADMSG,
                         "the archive holds %zu SigMF recordings; unpack it, and name one", count);
    return error_set(error, -EBADMSG,
                     "this is %s, with no SigMF recording and no .npy in it; unpack it, and name a "
                     "file",
                     catalog->kind);
}

int sigmf_open_archive(const struct catalog *catalog, struct opened_file *opened,
                       struct error *error)
{
    struct sigmf_dataset dataset = {0};
    char data_name[PATH_MAX];
    const char *meta_name = NULL;
    int result = find_meta(catalog, &meta_name, error);

    if (result == 0)
        result = read_member(catalog, meta_name, opened, error);
    if (result == 0)
        result = opened_make_seekable(opened, error);
    if (result < 0)
        return result;
    FILE *meta = fdopen(fcntl(opened->file->fd, F_DUPFD_CLOEXEC, 0), "r");

    if (meta)
        fseeko(meta, (off_t)opened->file->position, SEEK_SET);
    result = read_meta(meta, opened, &dataset, error);
    if (result == 0)
        result = find_data(meta_name, &dataset, data_name, error);
    if (result == 0)
        result = read_member(catalog, data_name, opened, error);
    if (result == 0 && (dataset.header || dataset.trailer))
        result = opened_make_seekable(opened, error);
    return result == 0 && opened->file ? mark_samples(opened, &dataset, error) : result;
}
