/* Parses sidecars, in constant memory. */
#include "client/files/sidecar/reader.h"

#include "client/cli/members.h"
#include "client/files/description.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* So that no sum over the frames can overflow. */
#define LIMIT_DATA_BYTES (UINT64_C(1) << 58)

static int take_entry(struct sidecar_reader *sidecar, struct frame_entry *entry,
                      struct error *error)
{
    static const char *const names[] = {"sequence", "timestamp_ns", "tag", "lines",
                                        "missed",   "generation",   NULL};
    uint64_t *const counts[] = {&entry->sequence, &entry->timestamp_ns, &entry->tag,
                                &entry->lines,    &entry->missed,       &entry->generation};

    *entry = (struct frame_entry){.generation = UINT64_MAX};
    return scan_counts(&sidecar->scan, names, counts, error);
}

static int enter_frames(struct sidecar_reader *sidecar, struct error *error)
{
    if (fseeko(sidecar->file, sidecar->frames_at, SEEK_SET) < 0)
        return error_from_errno(error, "cannot seek");
    return scan_enter(sidecar->file, '[', &sidecar->scan, error);
}

static bool is_in_head(const char *key)
{
    return strcmp(key, "frames") != 0;
}

static uint64_t stored_bytes(const struct sidecar_reader *sidecar, uint64_t lines)
{
    return max_u64(geometry_bytes(&sidecar->geometry, lines), sidecar->padded_frame_bytes);
}

static int count_frame(struct sidecar_reader *sidecar, uint64_t lines, struct error *error)
{
    const struct geometry *geometry = &sidecar->geometry;
    struct extent *extent = &sidecar->extent;

    if (lines < 1 || lines > LIMIT_DATA_BYTES / geometry->line_bits ||
        sidecar->data_bytes > LIMIT_DATA_BYTES ||
        (sidecar->padded_frame_bytes && lines > geometry->lines))
        return error_set(error, -EBADMSG, "frame %" PRIu64 " cannot have %" PRIu64 " lines",
                         extent->frames, lines);
    extent->shortest_frame = extent->frames ? min_u64(extent->shortest_frame, lines) : lines;
    extent->frames++;
    extent->lines += lines;
    sidecar->longest_frame = max_u64(sidecar->longest_frame, lines);
    sidecar->data_bytes += stored_bytes(sidecar, lines);
    return 0;
}

/*
 * Pages reach the disk in any order. Entries that a power cut lost may thus have left blanks before
 * later ones, and more blanks than the writer puts before an entry to keep it within a page.
 */
static int take_unsynced_entry(struct sidecar_reader *sidecar, struct frame_entry *entry,
                               struct error *error)
{
    off_t began = ftello(sidecar->file);
    off_t blanks = 0;
    int letter;

    while ((letter = getc_unlocked(sidecar->file)) == ' ')
        blanks++;
    ungetc(letter, sidecar->file);
    int result = take_entry(sidecar, entry, error);

    if (result != -EBADMSG && (result <= 0 || blanks < ftello(sidecar->file) - began - blanks))
        return result;
    sidecar->is_torn = true;
    return 0;
}

int sidecar_shorten(struct sidecar_reader *sidecar, uint64_t data_bytes, struct error *error)
{
    struct frame_entry entry = {0};
    int result = enter_frames(sidecar, error);

    sidecar->extent = (struct extent){0};
    sidecar->longest_frame = sidecar->data_bytes = sidecar->frames_of_other_settings = 0;
    while (result == 0) {
        result = sidecar->may_be_torn && sidecar->extent.frames >= sidecar->synced
                     ? take_unsynced_entry(sidecar, &entry, error)
                     : take_entry(sidecar, &entry, error);
        if (result <= 0 || stored_bytes(sidecar, entry.lines) > data_bytes - sidecar->data_bytes)
            break;
        sidecar->frames_of_other_settings += entry.generation != UINT64_MAX;
        result = count_frame(sidecar, entry.lines, error);
    }
    return result < 0 ? result : 0;
}

static int summarise(struct sidecar_reader *sidecar, struct error *error)
{
    const json_t *end = json_object_get(sidecar->head, "end");
    int result = description_geometry(sidecar->head, &sidecar->geometry, error);

    if (result < 0)
        return result;
    if (description_is_list(sidecar->head))
        return error_set(error, -EBADMSG,
                         "it describes a list of detections, which holds no samples to read");
    if (!sidecar->frames_at)
        return error_set(error, -EBADMSG, "\"frames\" is missing");
    if (json_is_true(json_object_get(json_object_get(sidecar->head, "data"), "padded")))
        sidecar->padded_frame_bytes = geometry_bytes(&sidecar->geometry, sidecar->geometry.lines);
    sidecar->complete = json_is_object(end);
    sidecar->missed_at_end = member_count(end, "missed");
    sidecar->synced = member_count(sidecar->head, "synced");
    return sidecar_shorten(sidecar, UINT64_MAX, error);
}

static int check_all(struct sidecar_reader *sidecar, struct error *error)
{
    /* What follows the document is not looked at: a killed writer may have left a second ending. */
    int result =
        scan_document(sidecar->file, is_in_head, sidecar->head, &sidecar->frames_at, error);
    uint64_t version = member_count(sidecar->head, "version");

    if (!json_object_get(sidecar->head, "sigpipe"))
        return 0;
    if (version > SIDECAR_VERSION)
        return error_set(error, -EBADMSG,
                         "this is version %" PRIu64 " of the format, and this release reads up to "
                         "version %d; use a newer sigpipe",
                         version, SIDECAR_VERSION);
    sidecar->may_be_torn = json_is_integer(json_object_get(sidecar->head, "synced")) &&
                           !json_object_get(sidecar->head, "end");
    if (result == -EBADMSG && sidecar->frames_at && sidecar->may_be_torn)
        result = 0;
    if (result == 0 && !version)
        result = error_set(error, -EBADMSG, "\"version\" must be a whole number from 1");
    if (result == 0)
        result = summarise(sidecar, error);
    return result < 0 ? result : 1;
}

int sidecar_open(struct sidecar_reader *sidecar, FILE *file, struct error *error)
{
    *sidecar = (struct sidecar_reader){.head = json_object(), .file = file};
    int result = check_all(sidecar, error);

    if (result <= 0)
        sidecar_close(sidecar);
    return result;
}

void sidecar_close(struct sidecar_reader *sidecar)
{
    json_decref(sidecar->head);
    if (sidecar->file)
        fclose(sidecar->file);
    *sidecar = (struct sidecar_reader){0};
}

int sidecar_next(struct sidecar_reader *sidecar, struct frame_entry *entry, struct error *error)
{
    if (sidecar->taken == sidecar->extent.frames)
        return 0;
    int result = sidecar->taken++ ? 0 : enter_frames(sidecar, error);

    if (result == 0)
        result = take_entry(sidecar, entry, error);
    /* The caller's buffer was sized by `longest_frame`. */
    if (result == 0 || (result > 0 && (!entry->lines || entry->lines > sidecar->longest_frame)))
        return error_set(error, -EIO, "its JSON changed while it was being read");
    return result;
}
