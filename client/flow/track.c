/* One stream of `record`, from its first file to its last. */
#include "client/flow/track.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/say.h"
#include "client/cli/stop.h"
#include "client/flow/label.h"
#include "client/flow/unblock.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* Closed files that may wait for the disk, in all tracks. Each keeps two descriptors open. */
#define MOST_WAITING_FILES (2 * (size_t)LIMIT_STREAMS)

int track_plan(struct track *track, const char *path, struct error *error)
{
    const struct recording_plan *plan = track->plan;

    track->drain.limit = plan->frames;
    track->drain.split = plan->split;
    track->drain.start.has_tag = plan->has_start_tag;
    track->drain.start.tag = plan->start_tag;
    track->series.pattern = path;
    track->path = split_is_set(&plan->split) ? track->series.path : path;
    if (split_is_set(&plan->split) && series_next(&track->series, error) < 0)
        return -EINVAL;
    return sink_plan(track->path, &plan->sink, &track->drain.sink, error);
}

/* A result has the tag of the frame that completed it, so a long one would hide the one awaited. */
static int check_start_tag(const struct track *track, struct error *error)
{
    if (track->plan->has_start_tag && label_frames_a_result(track->content.description) > 1)
        return error_set(error, -EINVAL,
                         "%s takes more than a frame for each result (average, hop), so not every "
                         "tag shows in it; leave out --start-tag",
                         track->stream);
    return 0;
}

static int begin_first_file(struct track *track, struct error *error)
{
    struct sink *sink = track->drain.sink;
    int result = sink_begin(sink, &track->content, error);

    track->is_begun = true;
    return result == 0 && sink_replaces(sink) ? sink_sync(sink, error) : result;
}

int track_prepare(struct track *track, struct error *error)
{
    struct sink_content *content = &track->content;
    int result = control_describe(track->plan->consumer.connection.runtime_dir, track->stream,
                                  &content->description, error);

    snprintf(track->input, sizeof track->input, "%s", label_input(content->description));
    content->average = label_whole_run(content->description);
    track->drain.generation = (uint32_t)member_count(content->description, "generation");
    track->drain.renews = true;
    if (result == 0)
        result = check_start_tag(track, error);
    if (result == 0)
        result = label_geometry(content->description, &content->geometry, error);
    if (result == 0)
        result = syncer_start(MOST_WAITING_FILES / track->count, &track->syncer, error);
    return result == 0 && sink_replaces(track->drain.sink) ? begin_first_file(track, error)
                                                           : result;
}

static bool is_same_shape(const struct geometry *a, const struct geometry *b)
{
    return format_equal(a->format, b->format) && a->samples == b->samples && a->lines == b->lines &&
           a->channels == b->channels && a->planar == b->planar && a->line_bits == b->line_bits;
}

int track_attach(struct track *track, struct error *error)
{
    struct drain *drain = &track->drain;
    struct geometry *geometry = &track->content.geometry;
    struct geometry described = *geometry;
    int result = drain_attach(drain, track->stream, &track->plan->consumer, geometry, error);

    if (result < 0 || (track->is_begun && is_same_shape(&described, geometry)))
        return result;
    if (track->is_begun) {
        sink_close(drain->sink);
        drain->sink = NULL;
        result = sink_plan(track->path, &track->plan->sink, &drain->sink, error);
    }
    return result < 0 ? result : begin_first_file(track, error);
}

static bool is_waited_for(const struct track *track)
{
    return member_named(json_object_get(track->content.description, "settings"), "wait_for",
                        track->plan->consumer.connection.name);
}

/* Each starts where the furthest one stood on attaching. Frames kept for wait_for are all taken. */
void tracks_align(struct track *tracks, size_t count)
{
    for (struct track *track = tracks; track < tracks + count; track++) {
        struct start *start = &track->drain.start;

        for (const struct track *other = tracks; other < tracks + count; other++) {
            uint32_t session;
            uint64_t sequence = sigpipe_consumer_position(other->drain.consumer, &session);

            if (other != track && !is_waited_for(track) && sequence > start->sequence &&
                strcmp(track->input, other->input) == 0) {
                start->session = session;
                start->sequence = sequence;
            }
        }
    }
}

static json_t *label(const struct track *track, const struct sigpipe_frame *frame)
{
    return label_of_frame(track->plan->consumer.connection.runtime_dir, track->content.description,
                          frame);
}

/* No settings are better than another's, and both are better than a lost frame. */
static void describe_again(struct track *track)
{
    json_t *description = label(track, &track->drain.next);

    if (!json_object_get(description, "settings"))
        say("%s: the daemon can no longer tell the settings of frame %" PRIu64 ", so %s goes "
            "without",
            track->stream, track->drain.next.sequence, track->path);
    json_decref(track->content.description);
    track->content.description = description;
    track->content.average = label_whole_run(description);
}

/*
 * The frame that did not belong in the last file is held meanwhile, so none is lost. A file that is
 * still empty, and still under its name, is replaced.
 */
static int next_file(struct track *track)
{
    struct drain *drain = &track->drain;
    struct error *error = &track->error;
    struct sink_options options = track->plan->sink;
    bool replaces = !sink_frames(drain->sink) && sink_is_in_place(drain->sink);
    int result = marks_remember(&track->marks, drain->sink, error);

    if (!replaces && !track->plan->quiet)
        sink_report(drain->sink, "");
    if (!replaces)
        syncer_finish(track->syncer, drain->sink, "split", 0);
    syncer_close(track->syncer, drain->sink);
    drain->sink = NULL;
    options.force |= replaces;
    if (result == 0 && !replaces)
        result = series_next(&track->series, error);
    if (result == 0 && drain_next_differs(drain))
        describe_again(track);
    if (result == 0)
        result = sink_plan(track->path, &options, &drain->sink, error);
    if (result == 0)
        result = drain_begin_file(drain, &track->content.geometry, error);
    if (result == 0)
        result = sink_begin(drain->sink, &track->content, error);
    if (result == 0)
        result = sink_publish(drain->sink, error);
    if (result < 0) {
        sink_close(drain->sink);
        drain->sink = NULL;
        return result;
    }
    syncer_follow(track->syncer, drain->sink);
    return DRAIN_BUSY;
}

static int note_change(struct track *track)
{
    struct drain *drain = &track->drain;
    json_t *now = label(track, &drain->next);
    bool same = label_means_the_same(track->content.description, now);

    json_decref(now);
    sink_mark_other_settings(drain->sink, !same);
    drain_accept_change(drain);
    if (!same)
        say("%s: frames from %" PRIu64 " on may not have the settings that the JSON states; "
            "--split begins a new file at each change",
            track->stream, drain->next.sequence);
    return DRAIN_BUSY;
}

static int mark_doubts(struct track *track, struct error *error)
{
    struct doubts *doubts = &track->drain.doubts;

    if (!doubts->has_news)
        return 0;
    if (doubts->span_count > track->told_spans)
        say("%s: its engine failed a self-test, so frames are in doubt%s", track->stream,
            track->drain.sink && !sink_is_file(track->drain.sink)
                ? ""
                : "; the JSON lists them under \"doubt\"");
    track->told_spans = doubts->span_count;
    doubts->has_news = false;
    return marks_write(&track->marks, track->drain.sink, track->syncer, doubts->spans,
                       doubts->span_count, doubts->news_from, error);
}

static int step(struct track *track, int timeout_ms)
{
    struct drain *drain = &track->drain;
    int state = syncer_check(track->syncer, &track->error);

    if (state == 0)
        state = drain_step(drain, timeout_ms, &track->error);
    if (state >= 0 && mark_doubts(track, &track->error) < 0)
        return -EIO;
    if (state == DRAIN_CHANGED)
        return note_change(track);
    if (state == DRAIN_FULL)
        return next_file(track);
    if (!track->plan->follow || (state != DRAIN_FINISHED && state != DRAIN_ABORTED))
        return state;
    if (state == DRAIN_ABORTED && ++track->aborted)
        say("%s: its producer aborted or died; waiting for the next", track->stream);
    return DRAIN_BUSY;
}

/* After Ctrl-C the frames that had already come are written too, but not all that follow them. */
static int drain_until_end(struct track *track)
{
    const struct drain *drain = &track->drain;
    int state = DRAIN_BUSY;

    while ((state == DRAIN_BUSY || state == DRAIN_IDLE) && !stop_requested())
        state = step(track, STOP_POLL_MS);
    uint64_t enough = drain->taken + (track->plan->latest ? 0 : drain->shape.slots);

    if (state == DRAIN_IDLE)
        state = DRAIN_BUSY;
    while (state == DRAIN_BUSY && (drain->taken < enough || drain->has_next))
        state = step(track, 0);
    return state;
}

static int judge(struct track *track, int state)
{
    const struct drain *drain = &track->drain;
    const char *after = state == DRAIN_ABORTED ? "; then its producer aborted" : "";

    if (track->plan->latest)
        return 0;
    if (drain->missed && drain->missed == drain->missed_at_end)
        return error_set(&track->error, -EIO,
                         "there is a gap at the end: %" PRIu64 " frame%s missed%s", drain->missed,
                         plural(drain->missed), after);
    if (drain->missed)
        return error_set(&track->error, -EIO,
                         "there is a gap before frame %" PRIu64 ": %" PRIu64 " frame%s missed in "
                         "all%s; status gives the causes",
                         drain->first_gap, drain->missed, plural(drain->missed), after);
    if (drain->start.has_tag && state == DRAIN_FINISHED)
        return error_set(&track->error, -EIO, "no frame had the tag %" PRIu64, drain->start.tag);
    if (state == DRAIN_ABORTED || track->aborted)
        return error_set(&track->error, -EIO,
                         "its producer aborted or died; the frames before that are whole");
    return 0;
}

/* Every failure of a track is told: the last by its caller. */
static void fail(struct track *track, int result, const struct error *error)
{
    if (result >= 0)
        return;
    if (track->result < 0 && strcmp(track->error.text, error->text) != 0)
        say("%s: %s", track->stream, track->error.text);
    track->result = result;
    track->error = *error;
}

static void check_last_frames(struct track *track, int state)
{
    struct drain *drain = &track->drain;
    struct error error;

    if ((state == DRAIN_BUSY || state == DRAIN_IDLE) && !track->plan->latest)
        fail(track, drain_check_daemon(track->plan->consumer.connection.runtime_dir, &error),
             &error);
    if (label_is_pipeline(track->content.description)) {
        int result = doubts_settle(&drain->doubts, drain->consumer, &error);

        if (state >= 0)
            fail(track, result, &error);
    }
    fail(track, mark_doubts(track, &error), &error);
    fail(track, doubts_refuse(&drain->doubts, &error), &error);
}

/* Tracks of one input wait for the same producer, so the first of them speaks for all. */
static struct watch *watch_producer(const struct track *track)
{
    const struct track *first = track->all;

    while (strcmp(first->input, track->input) != 0)
        first++;
    if (first != track || track->plan->quiet)
        return NULL;
    return watch_start(WATCH_FOR_CONSUMER, track->plan->consumer.connection.runtime_dir,
                       track->input, &track->drain.written);
}

void *track_record(void *argument)
{
    static const char *const reasons[] = {
        [DRAIN_BUSY] = "interrupted", [DRAIN_IDLE] = "interrupted", [DRAIN_FINISHED] = "finished",
        [DRAIN_ABORTED] = "aborted",  [DRAIN_LIMIT] = "frames",
    };
    struct track *track = argument;
    struct drain *drain = &track->drain;
    struct watch *watch = watch_producer(track);
    struct error error;

    syncer_follow(track->syncer, drain->sink);
    int state = drain_until_end(track);

    track->ended = true;
    if (state < 0)
        stop_request();
    track->result = state < 0 ? state : judge(track, state);
    check_last_frames(track, state);
    /* At once, or it would hold its stream back while the other tracks go on. */
    sigpipe_consumer_close(drain->consumer);
    drain->consumer = NULL;
    if (drain->sink)
        syncer_finish(track->syncer, drain->sink, state < 0 ? "failed" : reasons[state],
                      state < 0 ? 0 : drain->missed_at_end);
    watch_stop(watch);
    if (state == DRAIN_LIMIT)
        unblock_others(track);
    fail(track, syncer_stop(track->syncer, &error), &error);
    track->syncer = NULL;
    return NULL;
}

void track_close(struct track *track)
{
    sigpipe_consumer_close(track->drain.consumer);
    syncer_stop(track->syncer, &(struct error){""});
    sink_close(track->drain.sink);
    json_decref(track->content.description);
    doubts_free(&track->drain.doubts);
    marks_free(&track->marks);
}
