/* Parses sidecars, in constant memory. */
#include "client/files/sidecar/reader.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/files/json_scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* So that no sum over the frames can overflow. */
#define LIMIT_DATA_BYTES (UINT64_C(1) << 58)

struct sidecar_reader {
    FILE *file;
    struct sidecar_summary summary;
    off_t frames_at; /* 0: there is no list */
    struct scan scan;
    uint64_t taken;
};

static uint64_t *entry_field(struct frame_entry *entry, const char *key)
{
    if (strcmp(key, "sequence") == 0)
        return &entry->sequence;
    if (strcmp(key, "timestamp_ns") == 0)
        return &entry->timestamp_ns;
    if (strcmp(key, "tag") == 0)
        return &entry->tag;
    if (strcmp(key, "lines") == 0)
        return &entry->lines;
    if (strcmp(key, "generation") == 0)
        return &entry->generation;
    return strcmp(key, "missed") == 0 ? &entry->missed : NULL;
}

static int take_entry(struct sidecar_reader *list, struct frame_entry *entry, struct error *error)
{
    char key[SCAN_KEY_BYTES];
    struct scan members;
    int result = scan_element(&list->scan, error);

    if (result <= 0)
        return result;
    *entry = (struct frame_entry){0};
    result = scan_enter(list->file, '{', &members, error);
    while (result == 0 && (result = scan_member(&members, key, error)) > 0) {
        uint64_t *field = entry_field(entry, key);

        entry->has_generation |= field == &entry->generation;
        result = field ? scan_count(list->file, field, error) : scan_skip(list->file, error);
    }
    return result < 0 ? result : 1;
}

static int enter_frames(struct sidecar_reader *list, struct error *error)
{
    if (fseeko(list->file, list->frames_at, SEEK_SET) < 0)
        return error_from_errno(error, "cannot seek");
    return scan_enter(list->file, '[', &list->scan, error);
}

/* What follows the document is not looked at: a killed writer may have left a second ending. */
static int read_head(struct sidecar_reader *list, struct error *error)
{
    char key[SCAN_KEY_BYTES];
    struct scan scan;
    int result = scan_document(list->file, &scan, error);

    while (result == 0 && (result = scan_member(&scan, key, error)) > 0) {
        bool is_frames = strcmp(key, "frames") == 0;

        if (is_frames)
            list->frames_at = ftello(list->file);
        result = is_frames ? scan_skip(list->file, error)
                           : scan_value(list->file, list->summary.head, key, error);
    }
    return result;
}

static uint64_t stored_bytes(const struct sidecar_summary *summary, uint64_t lines)
{
    return max_u64(geometry_bytes(&summary->geometry, lines), summary->padded_frame_bytes);
}

static int count_frame(struct sidecar_summary *summary, uint64_t lines, struct error *error)
{
    const struct geometry *geometry = &summary->geometry;
    struct extent *extent = &summary->extent;

    if (lines < 1 || lines > LIMIT_DATA_BYTES / geometry->line_bits ||
        summary->data_bytes > LIMIT_DATA_BYTES ||
        (summary->padded_frame_bytes && lines > geometry->lines))
        return error_set(error, -EBADMSG, "frame %" PRIu64 " cannot have %" PRIu64 " lines",
                         extent->frames, lines);
    extent->shortest_frame = extent->frames ? min_u64(extent->shortest_frame, lines) : lines;
    extent->frames++;
    extent->lines += lines;
    summary->longest_frame = max_u64(summary->longest_frame, lines);
    summary->data_bytes += stored_bytes(summary, lines);
    return 0;
}

/*
 * Pages reach the disk in any order. Entries that a power cut lost may thus have left blanks before
 * later ones, and more blanks than the writer puts before an entry to keep it within a page.
 */
static int take_unsynced_entry(struct sidecar_reader *list, struct frame_entry *entry,
                               struct error *error)
{
    off_t began = ftello(list->file);
    off_t blanks = 0;
    int letter;

    while ((letter = getc_unlocked(list->file)) == ' ')
        blanks++;
    ungetc(letter, list->file);
    int result = take_entry(list, entry, error);

    if (result != -EBADMSG && (result <= 0 || blanks < ftello(list->file) - began - blanks))
        return result;
    list->summary.is_torn = true;
    return 0;
}

/* Whether its writer stated how far it is on the disk, and did not live to close it. */
static bool may_be_torn(const json_t *head)
{
    return json_is_integer(json_object_get(head, "synced")) && !json_object_get(head, "end");
}

int sidecar_reader_shorten(struct sidecar_reader *list, uint64_t data_bytes, struct error *error)
{
    struct sidecar_summary *summary = &list->summary;
    bool is_lenient = may_be_torn(summary->head);
    struct frame_entry entry = {0};
    int result = enter_frames(list, error);

    summary->extent = (struct extent){0};
    summary->longest_frame = summary->data_bytes = summary->frames_of_other_settings = 0;
    while (result == 0) {
        result = is_lenient && summary->extent.frames >= summary->synced
                     ? take_unsynced_entry(list, &entry, error)
                     : take_entry(list, &entry, error);
        if (result <= 0 || stored_bytes(summary, entry.lines) > data_bytes - summary->data_bytes)
            break;
        summary->frames_of_other_settings += entry.has_generation;
        result = count_frame(summary, entry.lines, error);
    }
    return result < 0 ? result : 0;
}

static int summarise(struct sidecar_reader *list, struct error *error)
{
    struct sidecar_summary *summary = &list->summary;
    const json_t *end = json_object_get(summary->head, "end");
    int result = description_geometry(summary->head, &summary->geometry, error);

    if (result < 0)
        return result;
    if (!list->frames_at)
        return error_set(error, -EBADMSG, "\"frames\" is missing");
    if (json_is_true(json_object_get(json_object_get(summary->head, "data"), "padded")))
        summary->padded_frame_bytes = geometry_bytes(&summary->geometry, summary->geometry.lines);
    summary->complete = json_is_object(end);
    summary->missed_at_end = member_count(end, "missed");
    summary->synced = member_count(summary->head, "synced");
    return sidecar_reader_shorten(list, UINT64_MAX, error);
}

static int check_list(struct sidecar_reader *list, struct error *error)
{
    int result = read_head(list, error);
    uint64_t version = member_count(list->summary.head, "version");

    if (!json_object_get(list->summary.head, "sigpipe"))
        return 0;
    if (version > SIDECAR_VERSION)
        return error_set(error, -EBADMSG,
                         "this is version %" PRIu64 " of the format, and this release reads up to "
                         "version %d; use a newer sigpipe",
                         version, SIDECAR_VERSION);
    if (result == -EBADMSG && list->frames_at && may_be_torn(list->summary.head))
        result = 0;
    if (result == 0 && !version)
        result = error_set(error, -EBADMSG, "\"version\" must be a whole number from 1");
    if (result == 0)
        result = summarise(list, error);
    return result < 0 ? result : 1;
}

int sidecar_reader_open(FILE *file, struct sidecar_reader **list, struct error *error)
{
    struct sidecar_reader *made = calloc(1, sizeof *made);

    if (!made) {
        fclose(file);
        return error_set(error, -ENOMEM, "out of memory");
    }
    made->file = file;
    made->summary.head = json_object();
    int result = check_list(made, error);

    if (result > 0)
        *list = made;
    else
        sidecar_reader_close(made);
    return result;
}

void sidecar_reader_close(struct sidecar_reader *list)
{
    if (!list)
        return;
    json_decref(list->summary.head);
    fclose(list->file);
    free(list);
}

const struct sidecar_summary *sidecar_reader_summary(const struct sidecar_reader *list)
{
    return &list->summary;
}

int sidecar_reader_next(struct sidecar_reader *list, struct frame_entry *entry, struct error *error)
{
    if (sidecar_reader_is_drained(list))
        return 0;
    int result = list->taken++ ? 0 : enter_frames(list, error);

    if (result == 0)
        result = take_entry(list, entry, error);
    /* The caller's buffer was sized by the summary. */
    if (result == 0 ||
        (result > 0 && (!entry->lines || entry->lines > list->summary.longest_frame)))
        return error_set(error, -EIO, "its JSON changed while it was being read");
    return result;
}

bool sidecar_reader_is_drained(const struct sidecar_reader *list)
{
    return list->taken == list->summary.extent.frames;
}

void sidecar_reader_rewind(struct sidecar_reader *list)
{
    list->taken = 0;
}
