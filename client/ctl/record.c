/* The command `record`: streams of a running daemon into files, a thread for each. */
#include "client/ctl/commands.h"
#include "client/ctl/flow/drain.h"
#include "client/ctl/support/args.h"
#include "client/ctl/support/control.h"
#include "client/ctl/support/members.h"
#include "client/ctl/support/say.h"
#include "client/ctl/support/stop.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct request {
    struct sink_options sink;
    struct sigpipe_consumer_options consumer;
    uint64_t frames;
    bool latest;
    bool quiet;
};

/* One STREAM FILE pair. */
struct track {
    const struct request *request;
    const char *stream;
    struct sink_content content;
    struct drain drain;
    pthread_t thread;
    bool running;
    int result;
    struct error error;
};

static bool share_a_path(const struct sink *a, const struct sink *b)
{
    for (size_t i = 0; sink_path(a, i); i++)
        for (size_t j = 0; sink_path(b, j); j++)
            if (strcmp(sink_path(a, i), sink_path(b, j)) == 0)
                return strcmp(sink_path(a, i), "/dev/null") != 0;
    return false;
}

static int plan(struct track *tracks, size_t index, const char *path, struct error *error)
{
    struct drain *drain = &tracks[index].drain;
    int result = sink_plan(path, &tracks[index].request->sink, &drain->sink, error);

    if (result < 0)
        return result;
    for (size_t i = 0; i < index; i++)
        if (share_a_path(tracks[i].drain.sink, drain->sink))
            return error_set(error, -EINVAL,
                             "%s would be written twice; give each stream a file of its own", path);
    return sink_refuse_existing(drain->sink, error);
}

/* The lines in a whole run of the stream: 0 on an input, and no run is whole with `all`. */
static uint64_t whole_run(const json_t *description)
{
    const json_t *settings = json_object_get(description, "settings");

    return *member_text(settings, "average") ? UINT64_MAX : member_count(settings, "average");
}

static int attach(struct track *track, struct error *error)
{
    const struct sigpipe_consumer_options *options = &track->request->consumer;
    struct sink_content *content = &track->content;
    int result = control_describe(options->connection.runtime_dir, track->stream,
                                  &content->description, error);

    if (result == 0)
        result = drain_attach(&track->drain, track->stream, options, &content->geometry, error);
    content->average = whole_run(content->description);
    return result < 0 ? result : sink_begin(track->drain.sink, content, error);
}

static void report_restart(struct track *track)
{
    static const char *const members[] = {"settings", "input"};
    json_t *now = NULL;
    bool same = control_describe(track->request->consumer.connection.runtime_dir, track->stream,
                                 &now, &(struct error){""}) == 0;

    for (size_t i = 0; i < COUNT_OF(members) && same; i++) {
        const json_t *before = json_object_get(track->content.description, members[i]);

        same = !before || json_equal(before, json_object_get(now, members[i]));
    }
    json_decref(now);
    track->drain.resumed = false;
    if (!same)
        say("%s: the daemon restarted, and the frames from the one marked \"resumed\" may not have "
            "the settings that the JSON states",
            track->stream);
}

/* After Ctrl-C the frames that had already come are written too, but not all that follow them. */
static int drain_until_end(struct track *track)
{
    struct drain *drain = &track->drain;
    int state = DRAIN_BUSY;

    while ((state == DRAIN_BUSY || state == DRAIN_IDLE) && !stop_requested()) {
        state = drain_step(drain, STOP_POLL_MS, &track->error);
        if (drain->resumed && state >= 0)
            report_restart(track);
    }
    uint64_t enough = sink_frames(drain->sink) + (track->request->latest ? 0 : drain->shape.slots);

    if (state == DRAIN_IDLE)
        state = DRAIN_BUSY;
    while (state == DRAIN_BUSY && sink_frames(drain->sink) < enough)
        state = drain_step(drain, 0, &track->error);
    return state;
}

static int judge(struct track *track, int state)
{
    const struct drain *drain = &track->drain;
    const char *after = state == DRAIN_ABORTED ? "; then its producer aborted" : "";

    if (track->request->latest)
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
    if (state == DRAIN_ABORTED)
        return error_set(&track->error, -EIO,
                         "its producer aborted or died; the frames before that are whole");
    return 0;
}

static void *record_track(void *argument)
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
        sink_finish(drain->sink, "failed", 0, &ignored);
        track->result = state;
        return NULL;
    }
    track->result = sink_finish(drain->sink, reasons[state], drain->missed_at_end, &track->error);
    if (track->result == 0)
        track->result = judge(track, state);
    return NULL;
}

/* Every failure is told: the last by the caller. */
static int await_tracks(struct track *tracks, size_t count, int result, struct error *error)
{
    for (struct track *track = tracks; track < tracks + count && track->running; track++) {
        pthread_join(track->thread, NULL);
        if (!track->request->quiet)
            sink_report(track->drain.sink, "");
        if (track->result == 0)
            continue;
        if (result < 0)
            say("%s", error->text);
        result = error_set(error, -EIO, "%s: %s", track->stream, track->error.text);
    }
    return result;
}

/* No file is touched until every stream is attached. */
static int run(struct track *tracks, size_t count, const struct args *args, struct error *error)
{
    int result = stop_install(error);

    for (size_t i = 0; i < count && result == 0; i++)
        result = plan(tracks, i, args->operands[2 * i + 1], error);
    for (size_t i = 0; i < count && result == 0; i++)
        result = attach(&tracks[i], error);
    for (size_t i = 0; i < count && result == 0; i++)
        result = sink_publish(tracks[i].drain.sink, error);
    for (size_t i = 0; i < count && result == 0; i++) {
        result = stop_start_thread(&tracks[i].thread, record_track, &tracks[i], error);
        tracks[i].running = result == 0;
    }
    if (result < 0)
        stop_request();
    return await_tracks(tracks, count, result, error);
}

static int record(const struct request *request, const struct args *args, struct error *error)
{
    size_t count = args->count / 2;
    struct track *tracks = calloc(count, sizeof *tracks);

    if (!tracks)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < count; i++) {
        tracks[i].request = request;
        tracks[i].stream = args->operands[2 * i];
        tracks[i].drain.limit = request->frames;
    }
    int result = run(tracks, count, args, error);

    for (size_t i = 0; i < count; i++) {
        sigpipe_consumer_close(tracks[i].drain.consumer);
        sink_close(tracks[i].drain.sink);
        json_decref(tracks[i].content.description);
    }
    free(tracks);
    return result;
}

int command_record(char **words, struct error *error)
{
    struct request request = {.sink.live = true, .consumer.connection.name = "record"};
    struct sigpipe_connection *connection = &request.consumer.connection;
    double reconnect_s = DEFAULT_RECONNECT_S;
    const struct usage usage = {
        .command = "record",
        .operands = "STREAM FILE [STREAM FILE]...",
        .about = "Saves each input or pipeline to its file, until its producer ends or Ctrl-C.\n"
                 "FILE is a .npy, or else raw bytes; - is standard output. FILE.json describes "
                 "it.\nExits 1 after a gap or an aborted producer, unless --latest is given.",
        .min_operands = 2,
        .max_operands = MAX_OPERANDS,
        .options =
            {
                {"frames", "N", "stop after N frames of each stream", .count = &request.frames},
                {"latest", NULL, "take only the newest frames, and slow nobody down",
                 .on = &request.latest},
                {"name", "NAME", "what status and wait_for call this consumer (record)",
                 .text = &connection->name},
                {"keep-frames", NULL, "give a .npy a leading axis of frames",
                 .on = &request.sink.keep_frames},
                {"force", NULL, "replace files that exist", .on = &request.sink.force},
                {"reconnect-timeout", "S", "seconds to wait for a daemon that went away (30)",
                 .number = &reconnect_s},
                {"quiet", NULL, "do not say what was written", .on = &request.quiet},
            },
    };
    struct args args;
    int result = args_parse(&usage, words, &args, error);

    if (result != 0)
        return result;
    if (args.count % 2)
        return error_set(error, -EINVAL, "the stream %s needs a file after it",
                         args.operands[args.count - 1]);
    if (name_check(connection->name, error) < 0)
        return args_blame_key("name", error);
    request.consumer.mode = request.latest ? SIGPIPE_LATEST : SIGPIPE_LOSSLESS;
    connection->runtime_dir = args.runtime_dir;
    connection->reconnect_timeout_ms = reconnect_timeout_ms(reconnect_s);
    return record(&request, &args, error);
}
