/* Sets a recorder up, so that no file is touched until every stream is attached. */
#include "client/flow/recorder.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/base/machine.h"

#include <errno.h>
#include <string.h>

/*
 * Closed files that may await their sync: 128, shared among the recorders. Each keeps up to five
 * descriptors open, of the usual 1024. With a disk that is further behind, the next file waits.
 */
#define MOST_WAITING_FILES (2 * (size_t)LIMIT_STREAMS)

/* Of the machine's memory, for frames before a trigger. A file's forked trimmer may double that. */
#define MEMORY_SHARE 4

int recorder_plan(struct recorder *recorder, const char *path, struct error *error)
{
    const struct recording_plan *plan = recorder->plan;
    bool is_numbered = plan->trigger || split_is_set(&plan->split);

    recorder->writer.limit = plan->frames;
    recorder->writer.split = plan->split;
    recorder->writer.start = plan->start;
    recorder->series.pattern = path;
    recorder->path = is_numbered ? recorder->series.path : path;
    if (is_numbered && series_next(&recorder->series, error) < 0)
        return -EINVAL;
    return sink_plan(recorder->path, &plan->sink, &recorder->writer.sink, error);
}

static int begin_first_file(struct recorder *recorder, struct error *error)
{
    struct sink *sink = recorder->writer.sink;
    int result = sink_begin(sink, &recorder->content, error);

    recorder->is_begun = true;
    return result == 0 && sink_replaces(sink) ? sink_sync(sink, error) : result;
}

static bool is_waited_for(const struct recorder *recorder, const json_t *description)
{
    return member_named(json_object_get(description, "settings"), "wait_for",
                        recorder->plan->consumer.connection.name);
}

static bool has_frames_kept(const struct recorder *recorder)
{
    const struct sigpipe_connection *connection = &recorder->plan->consumer.connection;
    json_t *status = NULL;

    control_ask(connection->runtime_dir, "status", NULL, &status, &(struct error){""});
    const json_t *stream = member_named(status, "streams", recorder->stream);
    bool has_some = member_count(member_named(stream, "consumers", connection->name), "held");

    json_decref(status);
    return has_some;
}

static int prepare_bursts(struct recorder *recorder, struct error *error)
{
    struct trigger *trigger = recorder->plan->trigger;
    const char *name = recorder->plan->consumer.connection.name;
    int result = pretrigger_new(trigger, recorder->content.description,
                                machine_memory() / MEMORY_SHARE / recorder->count,
                                &recorder->writer.pretrigger, error);

    if (result == 0 && is_waited_for(recorder, recorder->content.description) &&
        !is_waited_for(recorder, trigger->description) && has_frames_kept(recorder))
        return error_set(error, -EINVAL,
                         "%s has kept frames for %s, and %s has not kept their detections; record "
                         "them without --trigger, and give %s wait_for = %s too",
                         recorder->stream, name, trigger->stream, trigger->stream, name);
    return result;
}

static bool skips_frames(const json_t *description)
{
    struct coverage coverage = {0};

    return coverage_read(description, &coverage, &(struct error){""}) < 0 || coverage.frames > 1;
}

int recorder_prepare(struct recorder *recorder, struct error *error)
{
    struct sink_content *content = &recorder->content;
    const struct sink *sink = recorder->writer.sink;
    int result = control_describe(recorder->plan->consumer.connection.runtime_dir, recorder->stream,
                                  &content->description, error);

    snprintf(recorder->input, sizeof recorder->input, "%s",
             description_input(content->description));
    content->average = description_whole_run(content->description);
    recorder->writer.generation = (uint32_t)member_count(content->description, "generation");
    recorder->writer.renews = true;
    /* A result has the tag of its last frame, so a long one would hide the one awaited. */
    if (result == 0 && recorder->plan->start.has_tag && skips_frames(content->description))
        return error_set(error, -EINVAL,
                         "%s takes more than a frame for each result (average, hop, repeats), so "
                         "not every tag shows in it; leave out --start-tag",
                         recorder->stream);
    if (result == 0)
        result = description_geometry(content->description, &content->geometry, error);
    if (result == 0)
        result = syncer_start(MOST_WAITING_FILES / recorder->count, &recorder->syncer, error);
    if (result == 0 && recorder->plan->trigger)
        result = prepare_bursts(recorder, error);
    /* With a trigger, this only shows now whether the file can be written. */
    if (result == 0 && (recorder->plan->trigger || sink_replaces(sink) || sink_begins_slowly(sink)))
        result = begin_first_file(recorder, error);
    return result;
}

int recorder_attach(struct recorder *recorder, struct error *error)
{
    struct writer *writer = &recorder->writer;
    struct geometry *geometry = &recorder->content.geometry;
    struct geometry described = *geometry;
    int result =
        writer_attach(writer, recorder->stream, &recorder->plan->consumer, geometry, error);

    if (result == 0 && writer->pretrigger) {
        pretrigger_start(writer->pretrigger, writer->consumer);
        sink_close(writer->sink);
        writer->sink = NULL;
        recorder->series.number--;
        return 0;
    }
    if (result < 0 || (recorder->is_begun && geometry_equal(&described, geometry)))
        return result;
    if (recorder->is_begun) {
        sink_close(writer->sink);
        result = sink_plan(recorder->path, &recorder->plan->sink, &writer->sink, error);
    }
    return result < 0 ? result : begin_first_file(recorder, error);
}

/* Each starts where the furthest one stood on attaching. Frames kept for wait_for are all taken. */
void recorders_align(struct recorder *recorders, size_t count)
{
    for (struct recorder *recorder = recorders; recorder < recorders + count; recorder++) {
        struct start *start = &recorder->writer.start;

        for (const struct recorder *other = recorders; other < recorders + count; other++) {
            uint32_t session;
            uint64_t sequence = sigpipe_consumer_position(other->writer.consumer, &session);

            if (other != recorder && !is_waited_for(recorder, recorder->content.description) &&
                sequence > start->sequence && strcmp(recorder->input, other->input) == 0) {
                start->session = session;
                start->sequence = sequence;
            }
        }
    }
}

void recorder_close(struct recorder *recorder)
{
    sigpipe_consumer_close(recorder->writer.consumer);
    syncer_stop(recorder->syncer, &(struct error){""});
    sink_close(recorder->writer.sink);
    pretrigger_free(recorder->writer.pretrigger);
    json_decref(recorder->content.description);
    doubt_tracker_free(&recorder->writer.doubts);
    doubt_marker_free(&recorder->marker);
}
