/* Finds the files that hold frames in doubt, and writes "doubt" into their sidecars. */
#include "client/files/write/doubt_marker.h"

#include "client/cli/messages.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_FILES ((size_t)1 << 16) /* that are remembered */

struct closed_file {
    struct closed_file *newer;
    struct frame_span frames;
    uint64_t doubt_at;
    struct stat status;
    char path[]; /* of its sidecar */
};

static void forget_oldest(struct doubt_marker *marker)
{
    struct closed_file *file = marker->oldest;

    marker->oldest = file->newer;
    marker->count--;
    free(file);
}

int doubt_marker_remember(struct doubt_marker *marker, struct sink *sink, struct error *error)
{
    const struct sidecar_writer *sidecar = sink_sidecar(sink);
    struct frame_span frames = {marker->open_from, marker->open_from + sink_frames(sink) - 1};

    marker->open_from += sink_frames(sink);
    if (!sidecar->doubt_at || !sink_frames(sink))
        return 0;
    size_t path_bytes = strlen(sidecar->file.path) + 1;
    struct closed_file *file = calloc(1, sizeof *file + path_bytes);

    if (!file)
        return error_set(error, -ENOMEM, "out of memory");
    file->frames = frames;
    file->doubt_at = sidecar->doubt_at;
    fstat(sidecar->file.fd, &file->status);
    memcpy(file->path, sidecar->file.path, path_bytes);
    *(marker->oldest ? &marker->newest->newer : &marker->oldest) = file;
    marker->newest = file;
    if (++marker->count > MOST_FILES)
        forget_oldest(marker);
    return 0;
}

/* The spans in a file, counted from its first frame. The last takes in any that find no room. */
static struct doubt_list select_spans(struct frame_span file, const struct frame_span *spans,
                                      size_t count)
{
    struct doubt_list doubts = {0};

    for (const struct frame_span *span = spans; span < spans + count; span++) {
        if (span->last < file.first || span->first > file.last)
            continue;
        if (doubts.count < DOUBT_SPANS)
            doubts.spans[doubts.count++].first = max_u64(span->first, file.first) - file.first;
        doubts.spans[doubts.count - 1].last = min_u64(span->last, file.last) - file.first;
    }
    return doubts;
}

static int mark_closed(const struct closed_file *file, const struct doubt_list *doubts,
                       struct syncer *syncer, struct error *error)
{
    struct outfile *sidecar = malloc(sizeof *sidecar);

    if (!sidecar)
        return error_set(error, -ENOMEM, "out of memory");
    int result = outfile_reopen(sidecar, file->path, &file->status, error);

    if (result == 0)
        result = sidecar_set_doubt(sidecar, file->doubt_at, doubts, error);
    syncer_ask(syncer, (struct task){TASK_FILE, .file = sidecar});
    return result;
}

int doubt_marker_write(const struct doubt_marker *marker, struct sink *open, struct syncer *syncer,
                       const struct frame_span *spans, size_t count, uint64_t from,
                       struct error *error)
{
    if (marker->oldest && from < marker->oldest->frames.first)
        print_message("files before %s may hold frames in doubt too, and are not marked",
                      marker->oldest->path);
    for (const struct closed_file *file = marker->oldest; file; file = file->newer) {
        if (file->frames.last < from)
            continue;
        struct doubt_list doubts = select_spans(file->frames, spans, count);

        if (doubts.count && mark_closed(file, &doubts, syncer, error) < 0)
            print_message("%s; its frames from %" PRIu64 " to %" PRIu64
                          " are in doubt, and are not marked",
                          error->text, doubts.spans[0].first, doubts.spans[doubts.count - 1].last);
    }
    struct doubt_list doubts =
        select_spans((struct frame_span){marker->open_from, UINT64_MAX}, spans, count);

    return open && doubts.count ? sink_set_doubt(open, &doubts, error) : 0;
}

void doubt_marker_free(struct doubt_marker *marker)
{
    while (marker->oldest)
        forget_oldest(marker);
}
