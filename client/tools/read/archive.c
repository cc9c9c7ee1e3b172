/* sigpipe-read-archive: the members of .npz and .sigmf files, through libarchive. */
#include "client/cli/paths.h"
#include "client/tools/read/tool.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#define BLOCK_BYTES (64 * KIB)
#define PRINTED_BYTES MIB

#define ZIP64_END_BYTES 76 /* that may follow the directory */
#define ARRAY_SUFFIX ".npy"

static int refuse(struct archive *archive, struct error *error)
{
    const char *cause = archive_error_string(archive);

    return error_set(error, -EBADMSG, "the archive is damaged or truncated: %s",
                     cause ? cause : "it cannot be read");
}

static int open_archive(const char *path, struct archive **archive, struct error *error)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for names */
    *archive = archive_read_new();
    archive_read_support_format_tar(*archive);
    archive_read_support_format_zip_seekable(*archive);
    archive_read_set_format_option(*archive, "tar", "read_concatenated_archives", "1");
    archive_read_support_filter_gzip(*archive);
    archive_read_support_filter_xz(*archive);
    return archive_read_open_filename(*archive, path, BLOCK_BYTES) == ARCHIVE_OK
               ? 0
               : refuse(*archive, error);
}

/* Returns 1 and its name, which for an array has no suffix, or 0 at the end. */
static int next_member(struct archive *archive, struct archive_entry **member, char name[PATH_MAX],
                       bool *is_array, struct error *error)
{
    for (;;) {
        int status = archive_read_next_header(archive, member);

        if (status == ARCHIVE_EOF || status < ARCHIVE_WARN)
            return status == ARCHIVE_EOF ? 0 : refuse(archive, error);
        const char *path = archive_entry_pathname(*member);

        if (!path || archive_entry_filetype(*member) != AE_IFREG)
            continue;
        *is_array = path_ends_with(path, ARRAY_SUFFIX);
        int result =
            path_join(name, path, strlen(path) - (*is_array ? strlen(ARRAY_SUFFIX) : 0), "", error);

        return result < 0 ? result : 1;
    }
}

static ssize_t read_cookie(void *archive, char *data, size_t size)
{
    la_ssize_t got = archive_read_data(archive, data, size);

    return got < 0 ? -1 : got;
}

static int take_header(struct archive *archive, struct npy_header *header, struct error *error)
{
    FILE *stream = fopencookie(archive, "r", (cookie_io_functions_t){.read = read_cookie});

    if (!stream)
        return error_set(error, -ENOMEM, "out of memory");
    setvbuf(stream, NULL, _IONBF, 0);
    int result = npy_read_header(stream, header, error);

    fclose(stream);
    return result;
}

static void note_value(struct archive *archive, const struct npy_header *header, json_t *entry)
{
    union {
        int64_t whole;
        int32_t short_whole;
        double real;
        float short_real;
    } item = {0};

    if (header->items != 1 || header->big_endian || !strchr("iuf", header->kind) ||
        (header->item_bytes != sizeof(float) && header->item_bytes != sizeof(double)) ||
        archive_read_data(archive, &item, header->item_bytes) != header->item_bytes)
        return;
    double real = header->item_bytes == sizeof(float) ? item.short_real : item.real;
    double whole = header->item_bytes == sizeof(float) ? item.short_whole : (double)item.whole;

    json_object_set_new(entry, "value", json_real(header->kind == 'f' ? real : whole));
}

static void list_array(struct archive *archive, const char *name, uint64_t bytes, json_t *catalog)
{
    bool is_stored = strstr(archive_format_name(archive), "(uncompressed)") &&
                     archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE;
    int64_t start = archive_filter_bytes(archive, 0);
    struct npy_header header;
    struct error problem;
    int result = take_header(archive, &header, &problem);
    json_t *entry = catalog_add(catalog, name, result == 0 ? &header : NULL);

    if (result == 0 && header.data_offset + header.items * header.item_bytes != bytes)
        result = error_set(&problem, -EBADMSG, "its size is not what its header states");
    if (result < 0)
        catalog_set_text(entry, "problem", "%s", problem.text);
    else
        note_value(archive, &header, entry);
    if (result == 0 && is_stored) {
        json_object_set_new(entry, "offset", json_integer(start + (int64_t)header.data_offset));
        json_object_set_new(entry, "has_checksum", json_true());
    }
}

static void list_file(struct archive *archive, struct archive_entry *member, const char *name,
                      json_t *catalog)
{
    json_t *entry = catalog_add(catalog, name, NULL);

    json_object_set_new(entry, "bytes", json_integer(archive_entry_size(member)));
    if ((archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE &&
        !archive_entry_sparse_count(member))
        json_object_set_new(entry, "offset", json_integer(archive_filter_bytes(archive, 0)));
}

/* Of zip files that were joined, libarchive finds only one. The last says how long it is itself. */
static bool ends_a_shorter_zip(const char *path)
{
    struct __attribute__((packed)) {
        char signature[4];
        uint16_t counts[4];
        uint32_t directory_bytes;
        uint32_t directory_at;
        uint16_t comment_bytes;
    } end;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t at = lseek(fd, -(off_t)sizeof end, SEEK_END);
    bool is_shorter = at > 0 && read(fd, &end, sizeof end) == sizeof end &&
                      memcmp(end.signature, "PK\5\6", 4) == 0 && at < UINT32_MAX &&
                      (off_t)end.directory_at + end.directory_bytes + ZIP64_END_BYTES < at;

    close(fd);
    return is_shorter;
}

static int list(const char *path, json_t *catalog, struct error *error)
{
    struct archive *archive;
    struct archive_entry *member;
    char name[PATH_MAX];
    bool is_array = false;
    int result = open_archive(path, &archive, error);

    if (ends_a_shorter_zip(path))
        result = error_set(error, -EBADMSG,
                           "another file was joined before this zip archive; name each by itself");
    while (result >= 0 && (result = next_member(archive, &member, name, &is_array, error)) > 0) {
        if (is_array)
            list_array(archive, name, (uint64_t)archive_entry_size(member), catalog);
        else
            list_file(archive, member, name, catalog);
    }
    archive_read_free(archive);
    return result;
}

/* libarchive checks a member's sum with its last bytes, and only warns. */
static int print_member(struct archive *archive, struct error *error)
{
    for (;;) {
        void *block = block_take(PRINTED_BYTES);

        if (!block)
            return error_set(error, -ENOMEM, "out of memory");
        la_ssize_t got = archive_read_data(archive, block, PRINTED_BYTES);

        if (got <= 0)
            return got < 0 ? refuse(archive, error) : 0;
        int result = block_print((size_t)got, error);

        if (result < 0)
            return result;
    }
}

static int check_member(struct archive *archive, struct error *error)
{
    const void *block;
    size_t bytes;
    la_int64_t offset;
    int status;

    while ((status = archive_read_data_block(archive, &block, &bytes, &offset)) == ARCHIVE_OK)
        continue;
    return status == ARCHIVE_EOF ? 0 : refuse(archive, error);
}

static int read_member(const char *path, const char *wanted, bool prints, struct error *error)
{
    struct archive *archive;
    struct archive_entry *member;
    char name[PATH_MAX] = "";
    bool is_array = false;
    int result = open_archive(path, &archive, error);

    while (result >= 0 && (result = next_member(archive, &member, name, &is_array, error)) > 0 &&
           strcmp(name, wanted) != 0)
        continue;
    if (result == 0)
        result = error_set(error, -ENOENT, "the archive has no %s; give it a plainer name", wanted);
    if (result > 0)
        result = is_array && prints ? take_header(archive, &(struct npy_header){0}, error) : 0;
    if (result == 0)
        result = prints ? print_member(archive, error) : check_member(archive, error);
    archive_read_free(archive);
    return result;
}

static int print(const char *path, const char *name, struct error *error)
{
    return read_member(path, name, true, error);
}

static int check(const char *path, const char *name, struct error *error)
{
    return read_member(path, name, false, error);
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_read_main(&(struct format_reader){list, print, check}, argv);
}
