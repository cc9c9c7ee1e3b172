/* Keeps a file and its sidecar in step. The sidecar never lists a frame that the file lacks. */
#include "client/files/write/sink.h"

#include "client/cli/messages.h"
#include "client/cli/paths.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#define WRITE_BACK_BYTES (8 * MIB)

struct sink {
    struct sink_options options;
    const char *picture_container; /* NULL: it is no picture */
    struct outfile file;
    char name[PATH_MAX];
    char sidecar_name[PATH_MAX];
    struct array array; /* a picture keeps only its geometry and size here */
    struct picture *picture;
    struct sidecar_writer sidecar; /* unused beside a pipe */
    uint64_t written_back;         /* the bytes that a result has sent on their way to the disk */

    /* Set by the thread that writes, for the one that syncs. */
    _Atomic uint64_t listed_frames;
    atomic_bool has_changed; /* set after `listed_frames` */
    atomic_bool has_new_name;

    bool sync_failed;
};

int sink_plan(const char *path, const struct sink_options *options, struct sink **planned,
              struct error *error)
{
    struct sink *sink = *planned = calloc(1, sizeof *sink);

    if (!sink)
        return error_set(error, -ENOMEM, "out of memory");
    sink->options = *options;
    sink->file.fd = sink->sidecar.file.fd = -1;
    int result = path_join(sink->name, path, strlen(path), "", error);

    if (result == 0)
        result = outfile_plan(&sink->file, sink->name, sink->options.force, error);
    if (result < 0)
        return result;
    sink->file.interruptible = !sink->options.live;
    sink->picture_container = options->live ? NULL : picture_container(path);
    if (path_ends_with(path, ".npy"))
        sink->array.form = !options->keep_frames ? ARRAY_LINES
                           : options->one_frame  ? ARRAY_ONE_FRAME
                                                 : ARRAY_FRAMES;
    if (sink->file.is_stream && (sink->picture_container || sink->array.form != ARRAY_RAW))
        return error_set(error, -EINVAL,
                         "%s is a pipe or a device, which takes only raw bytes; give it another "
                         "ending",
                         path);
    if (sink->file.is_stream)
        return 0;
    result = path_join(sink->sidecar_name, path, strlen(path), SIDECAR_SUFFIX, error);
    if (result == 0)
        result = outfile_plan(&sink->sidecar.file, sink->sidecar_name, sink->options.force, error);
    if (result == 0 && sink->sidecar.file.is_stream)
        return error_set(error, -EEXIST, "%s is in the way, and is not a file", sink->sidecar_name);
    return result;
}

bool sink_is_file(const struct sink *sink)
{
    return !sink->file.is_stream;
}

static bool is_in_place(const struct outfile *file)
{
    struct stat own;
    struct stat named;

    return fstat(file->fd, &own) == 0 && stat(file->name, &named) == 0 &&
           is_same_file(&own, &named);
}

bool sink_is_in_place(const struct sink *sink)
{
    return sink_is_file(sink) && is_in_place(&sink->file) && is_in_place(&sink->sidecar.file);
}

const char *sink_path(const struct sink *sink, size_t index)
{
    if (index == 0)
        return sink->file.path;
    return index == 1 && sink_is_file(sink) ? sink->sidecar.file.path : NULL;
}

/* Frames go before the sidecar that lists them. */
static int for_both(const struct sink *sink, int (*act)(const struct outfile *, struct error *),
                    struct error *error)
{
    int result = act(&sink->file, error);

    return result < 0 || !sink_is_file(sink) ? result : act(&sink->sidecar.file, error);
}

int sink_refuse_existing(const struct sink *sink, struct error *error)
{
    return for_both(sink, outfile_refuse_existing, error);
}

static int begin_sidecar(struct sink *sink, json_t *description, struct error *error)
{
    const char *container = sink->picture_container         ? sink->picture_container
                            : sink->array.form == ARRAY_RAW ? "raw"
                                                            : "npy";
    json_t *head =
        json_pack("{ss si s{ss sb}}", "sigpipe", SIGPIPE_VERSION, "version", SIDECAR_VERSION,
                  "data", "container", container, "padded", sink->array.form == ARRAY_FRAMES);
    int result = json_object_update_missing(head, description) < 0
                     ? error_set(error, -ENOMEM, "out of memory")
                     : outfile_create(&sink->sidecar.file, error);

    sink->sidecar.one_frame = sink->options.one_frame;
    sink->has_changed = true;
    if (result == 0)
        result = sidecar_begin(&sink->sidecar, head, sink->options.live, error);
    json_decref(head);
    return result;
}

int sink_begin(struct sink *sink, const struct sink_content *content, struct error *error)
{
    sink->array = (struct array){&sink->file, content->geometry, .form = sink->array.form};
    sink->sidecar.average = content->average;
    int result = outfile_create(&sink->file, error);

    if (result < 0 || !sink_is_file(sink))
        return result;
    result = sink->picture_container
                 ? picture_new(&sink->file, &sink->options.picture, content->description,
                               &content->geometry, content->expected_lines, &sink->picture, error)
                 : array_begin(&sink->array, sink->options.live, error);
    return result < 0 ? result : begin_sidecar(sink, content->description, error);
}

bool sink_replaces(const struct sink *sink)
{
    return sink_is_file(sink) &&
           (outfile_replaces(&sink->file) || outfile_replaces(&sink->sidecar.file));
}

/* Both files are on the disk before "synced" says so, or "end" does, if there is a `reason`. */
static int sync_recording(struct sink *sink, const char *reason, uint64_t missed,
                          struct error *error)
{
    /* The kernel tells of a failure once, and may have dropped the pages. */
    if (sink->sync_failed)
        return error_set(error, -EIO, "%s may not be whole on the disk", sink->file.name);
    bool has_changed = atomic_exchange(&sink->has_changed, false);
    uint64_t frames = sink->listed_frames;
    int result = has_changed ? for_both(sink, outfile_sync, error) : 0;

    if (result == 0 && has_changed)
        result = sidecar_set_synced(&sink->sidecar, frames, error);
    if (result == 0 && reason)
        result = sidecar_finish(&sink->sidecar, reason, missed, NULL, error);
    if (result == 0 && (reason || (has_changed && frames)))
        result = outfile_sync(&sink->sidecar.file, error);
    /* A link may have led the two to different folders. */
    if (result == 0 && atomic_exchange(&sink->has_new_name, false))
        result = for_both(sink, outfile_sync_name, error);
    sink->sync_failed = result < 0;
    return result;
}

int sink_sync(struct sink *sink, struct error *error)
{
    return sink_is_file(sink) ? sync_recording(sink, NULL, 0, error) : 0;
}

/* The sidecar goes first, so that whoever sees the file finds it. */
int sink_publish(struct sink *sink, struct error *error)
{
    int result = sink_refuse_existing(sink, error);

    if (result == 0 && sink_is_file(sink))
        result = outfile_publish(&sink->sidecar.file, error);
    if (result == 0)
        result = outfile_publish(&sink->file, error);
    sink->has_new_name = result == 0;
    return result;
}

static int add_to_picture(struct sink *sink, const struct sigpipe_frame *frames, size_t count,
                          struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        result = picture_add(sink->picture, &frames[i], error);
        sink->array.size.frames++;
        sink->array.size.lines += frames[i].lines;
    }
    return result < 0 ? result : sidecar_append(&sink->sidecar, frames, count, error);
}

/* A result is synced only at its end, which is quick if the disk has kept up until then. */
static void note_change(struct sink *sink)
{
    const struct array_size *size = &sink->array.size;

    sink->listed_frames = size->frames;
    sink->has_changed = true;
    if (sink->options.live || sink->options.no_sync ||
        size->bytes < sink->written_back + WRITE_BACK_BYTES)
        return;
    sink->written_back = size->bytes;
    sync_file_range(sink->file.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

int sink_write(struct sink *sink, const struct sigpipe_frame *frames, size_t count,
               struct error *error)
{
    if (sink->picture)
        return add_to_picture(sink, frames, count, error);
    int result = array_append(&sink->array, frames, count, error);
    size_t appended = result == 0 ? count : 0;

    if (!sink_is_file(sink))
        return result;
    if (result == 0)
        result = sidecar_append(&sink->sidecar, frames, count, error);
    if (result < 0)
        array_remove(&sink->array, frames, appended, &(struct error){""});
    note_change(sink);
    return result;
}

int sink_take_back(struct sink *sink, const struct sigpipe_frame *frames, size_t count,
                   struct error *error)
{
    int result = sidecar_remove(&sink->sidecar, count, error);

    if (result == 0)
        result = array_remove(&sink->array, frames, count, error);
    note_change(sink);
    return result;
}

int sink_set_doubt(struct sink *sink, const struct doubt_list *doubts, struct error *error)
{
    if (!sink->sidecar.doubt_at)
        return 0;
    int result = sidecar_set_doubt(&sink->sidecar.file, sink->sidecar.doubt_at, doubts, error);

    note_change(sink);
    return result;
}

struct sidecar_writer *sink_sidecar(struct sink *sink)
{
    return &sink->sidecar;
}

int sink_finish(struct sink *sink, const char *reason, uint64_t missed, struct error *error)
{
    if (!sink_is_file(sink))
        return 0;
    if (sink->options.live)
        return sync_recording(sink, reason, missed, error);
    bool syncs = !sink->options.no_sync;
    json_t *shown = NULL;
    int result = sink->picture ? picture_write(sink->picture, &shown, error) : 0;

    if (result == 0)
        result = sidecar_finish(&sink->sidecar, reason, missed, shown, error);
    json_decref(shown);
    if (result == 0)
        result = for_both(sink, syncs ? outfile_sync : outfile_check, error);
    if (result == 0)
        result = sink_publish(sink, error);
    return result == 0 && syncs ? for_both(sink, outfile_sync_name, error) : result;
}

uint64_t sink_frames(const struct sink *sink)
{
    return sink->array.size.frames;
}

void sink_report(const struct sink *sink, const char *suffix)
{
    const struct array *array = &sink->array;
    uint64_t frames = sink->options.one_frame ? 1 : array->size.frames;
    uint64_t padding = array->size.frames * array->geometry.lines - array->size.lines;

    print_message("%s: wrote %" PRIu64 " line%s in %" PRIu64 " frame%s%s", sink->file.name,
                  array->size.lines, plural(array->size.lines), frames, plural(frames), suffix);
    if (array->form == ARRAY_FRAMES && padding)
        print_message("%s: short frames are filled up with %" PRIu64
                      " line%s of padding; %s has each frame's own count",
                      sink->file.name, padding, plural(padding), sink->sidecar_name);
}

void sink_close(struct sink *sink)
{
    if (!sink)
        return;
    array_close(&sink->array);
    picture_free(sink->picture);
    outfile_close(&sink->sidecar.file);
    outfile_close(&sink->file);
    free(sink);
}
