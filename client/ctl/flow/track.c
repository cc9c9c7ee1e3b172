/* One stream of `record`, from its first file to its last. */
#include "client/ctl/flow/track.h"

#include "client/ctl/support/control.h"
#include "client/ctl/support/members.h"
#include "client/ctl/support/say.h"
#include "client/ctl/support/stop.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static bool is_split(const struct recording_plan *plan)
{
    return plan->split.bytes || plan->split.ns;
}

int track_plan(struct track *track, const char *path, struct error *error)
{
    const struct recording_plan *plan = track->plan;

    track->drain.limit = plan->frames;
    track->drain.split = plan->split;
    track->drain.start.has_tag = plan->has_start_tag;
    track->drain.start.tag = plan->start_tag;
    track->series.pattern = path;
    if (is_split(plan) && series_next(&track->series, error) < 0)
        return -EINVAL;
    return sink_plan(is_split(plan) ? track->series.path : path, &plan->sink, &track->drain.sink,
                     error);
}

/* The lines in a whole run of the stream: 0 on an input, and no run is whole with `all`. */
static uint64_t whole_run(const json_t *description)
{
    const json_t *settings = json_object_get(description, "settings");

    return *member_text(settings, "average") ? UINT64_MAX : member_count(settings, "average");
}

/* A result has the tag of the frame that completed it, so a long run would hide the one awaited. */
static int check_start_tag(const struct track *track, struct error *error)
{
    const json_t *input = json_object_get(track->content.description, "input");

    if (track->plan->has_start_tag && input &&
        track->content.average > member_count(json_object_get(input, "settings"), "lines"))
        return error_set(error, -EINVAL,
                         "%s averages over several frames, so not every tag shows in it; leave out "
                         "--start-tag",
                         track->stream);
    return 0;
}

int track_attach(struct track *track, struct error *error)
{
    const struct sigpipe_consumer_options *options = &track->plan->consumer;
    struct sink_content *content = &track->content;
    int result = control_describe(options->connection.runtime_dir, track->stream,
                                  &content->description, error);

    if (result == 0)
        result = drain_attach(&track->drain, track->stream, options, &content->geometry, error);
    content->average = whole_run(content->description);
    if (json_object_get(content->description, "input")) /* an input's frames have generation 0 */
        track->drain.generation = (uint32_t)member_count(content->description, "generation");
    if (result == 0)
        result = check_start_tag(track, error);
    return result < 0 ? result : sink_begin(track->drain.sink, content, error);
}

static const char *input_of(const struct track *track)
{
    const json_t *input = json_object_get(track->content.description, "input");

    return input ? member_text(input, "name") : track->stream;
}

static bool is_waited_for(const struct track *track)
{
    const json_t *settings = json_object_get(track->content.description, "settings");
    const json_t *name;
    size_t i;

    json_array_foreach (json_object_get(settings, "wait_for"), i, name)
        if (json_is_string(name) &&
            strcmp(json_string_value(name), track->plan->consumer.connection.name) == 0)
            return true;
    return false;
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
                strcmp(input_of(track), input_of(other)) == 0) {
                start->session = session;
                start->sequence = sequence;
            }
        }
    }
}

/* A replaced generation is described without its settings, which is better than with another's. */
static int describe_again(struct track *track, const struct sigpipe_frame *frame,
                          struct error *error)
{
    json_t *params = json_pack("{ss}", "name", track->stream);
    json_t *description = NULL;

    if (frame->generation)
        json_object_set_new(params, "generation", json_integer(frame->generation));
    int result = control_ask(track->plan->consumer.connection.runtime_dir, "get", params,
                             &description, error);

    json_decref(params);
    if (result < 0)
        return result;
    json_decref(track->content.description);
    track->content.description = description;
    track->content.average = whole_run(description);
    return 0;
}

/* The frame that did not belong in the last file is held meanwhile, so none is lost. */
static int next_file(struct track *track)
{
    struct drain *drain = &track->drain;
    struct error *error = &track->error;
    int result = sink_finish(drain->sink, "split", 0, error);

    if (!track->plan->quiet)
        sink_report(drain->sink, "");
    sink_close(drain->sink);
    drain->sink = NULL;
    if (result == 0 && drain_next_differs(drain))
        result = describe_again(track, &drain->next, error);
    if (result == 0)
        result = drain_begin_file(drain, &track->content.geometry, error);
    if (result == 0)
        result = series_next(&track->series, error);
    if (result == 0)
        result = sink_plan(track->series.path, &track->plan->sink, &drain->sink, error);
    if (result == 0)
        result = sink_begin(drain->sink, &track->content, error);
    if (result == 0)
        result = sink_publish(drain->sink, error);
    if (result < 0) {
        sink_close(drain->sink);
        drain->sink = NULL;
    }
    return result < 0 ? result : DRAIN_BUSY;
}

static void report_change(struct track *track)
{
    static const char *const members[] = {"settings", "input"};
    json_t *now = NULL;
    bool same = control_describe(track->plan->consumer.connection.runtime_dir, track->stream, &now,
                                 &(struct error){""}) == 0;

    for (size_t i = 0; i < COUNT_OF(members) && same; i++) {
        const json_t *before = json_object_get(track->content.description, members[i]);

        same = !before || json_equal(before, json_object_get(now, members[i]));
    }
    json_decref(now);
    track->drain.changed = false;
    if (!same)
        say("%s: frames from %" PRIu64 " on may not have the settings that the JSON states; "
            "--split begins a new file at each change",
            track->stream, track->drain.changed_at);
}

static int step(struct track *track, int timeout_ms)
{
    struct drain *drain = &track->drain;
    int state = drain_step(drain, timeout_ms, &track->error);

    if (drain->changed && state >= 0 && !is_split(track->plan))
        report_change(track);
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

void *track_record(void *argument)
{
    static const char *const reasons[] = {
        [DRAIN_BUSY] = "interrupted", [DRAIN_IDLE] = "interrupted", [DRAIN_FINISHED] = "finished",
        [DRAIN_ABORTED] = "aborted",  [DRAIN_LIMIT] = "frames",
    };
    struct track *track = argument;
    struct drain *drain = &track->drain;
    int state = drain_until_end(track);
    struct error ignored;

    /* At once, or it would hold its stream back while the other tracks go on. */
    sigpipe_consumer_close(drain->consumer);
    drain->consumer = NULL;
    if (state < 0) {
        stop_request();
        if (drain->sink)
            sink_finish(drain->sink, "failed", 0, &ignored);
        track->result = state;
        return NULL;
    }
    track->result = sink_finish(drain->sink, reasons[state], drain->missed_at_end, &track->error);
    if (track->result == 0)
        track->result = judge(track, state);
    return NULL;
}

void track_close(struct track *track)
{
    sigpipe_consumer_close(track->drain.consumer);
    sink_close(track->drain.sink);
    json_decref(track->content.description);
}
