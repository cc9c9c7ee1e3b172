/* Runs `process`: a thread feeds, while the main one writes results and watches the daemon. */
#include "client/ctl/process/run.h"

#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/private_daemon.h"
#include "client/cli/stop.h"
#include "client/flow/feeder.h"
#include "client/flow/writer.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"
#define WATCH_NS (250 * NS_PER_MS)
#define FUTILE_RESTARTS 5 /* of the engines, with no frame done in between */

struct run {
    const struct setup *setup;
    struct private_daemon *daemon;
    struct feeder feeder;
    int feeder_result;
    struct error feeder_error;
    struct writer writer;
    uint64_t delivered; /* when it last grew, the engines had been restarted so often: */
    uint64_t restarts;
    uint64_t incomplete; /* frames in groups that were not whole */
    char engine[NAME_BYTES];
};

static int check_losses(const struct contract *contract, const json_t *stream, const char *fault,
                        struct error *error)
{
    const json_t *lost = json_object_get(stream, "lost");

    if (json_is_object(json_object_get(stream, "doubt")))
        return error_set(error, -EIO, "the engine failed a self-test, so its results are in doubt");
    if (member_count(lost, "too_short") && contract->frame_run > 1)
        return error_set(error, -EIO,
                         "a short frame was lost, whose lines --average %" PRIu32 " does not "
                         "divide; choose other --lines, or stop before it with --frames",
                         contract->frame_run);
    if (member_count(lost, "too_short"))
        return error_set(error, -EIO,
                         "a frame was lost, with fewer than the %" PRIu32 " lines that these "
                         "settings need; choose other --lines, or stop before it with --frames",
                         contract->min_lines);
    if (member_count(lost, "failed") || member_count(lost, "disabled") ||
        json_is_true(json_object_get(stream, "disabled")))
        return error_set(error, -EIO, "frames were lost because the engine failed on them: %s",
                         fault);
    return 0;
}

static int check_status(struct run *run, const json_t *status, struct error *error)
{
    const struct stages *stages = &run->setup->stages;
    const json_t *engines = json_object_get(status, "engines");
    const json_t *streams = json_object_get(status, "streams");
    const json_t *pipeline = json_array_get(streams, json_array_size(streams) - 1);
    const char *fault = "it gave no reason";
    uint64_t restarts = 0;

    FOR_EACH_ITEM (engine, status, "engines") {
        restarts += member_count(engine, "restarts");
        if (*member_text(engine, "last_fault"))
            fault = member_text(engine, "last_fault");
        snprintf(run->engine, sizeof run->engine, ", on the %s engine",
                 member_text(engine, "kind"));
    }
    if (member_count(pipeline, "delivered") > run->delivered) {
        run->delivered = member_count(pipeline, "delivered");
        run->restarts = restarts;
    }
    if (restarts >= run->restarts + FUTILE_RESTARTS * max_u64(json_array_size(engines), 1))
        return error_set(error, -EIO, "the engine keeps failing: %s", fault);
    run->incomplete = member_count(json_object_get(pipeline, "lost"), "incomplete");
    int result = 0;

    /* The input comes first. A loss shows below its pipeline too, so the first is to blame. */
    for (uint32_t i = 0; i < stages->count && result == 0; i++)
        result =
            check_losses(&stages->items[i].contract, json_array_get(streams, i + 1), fault, error);
    return result;
}

static int watch_daemon(struct run *run, struct error *error)
{
    json_t *status = NULL;
    int result = private_daemon_status(run->daemon, &status, error);

    if (result == 0)
        result = check_status(run, status, error);
    json_decref(status);
    return result;
}

static void *feed(void *argument)
{
    struct run *run = argument;

    run->feeder_result = feeder_run(&run->feeder, &run->feeder_error);
    return NULL;
}

/* A bar on standard error, which is drawn only on a terminal. */
struct progress {
    bool enabled;
    uint64_t total_lines; /* 0: unknown */
    uint64_t started_ns;
    uint64_t drawn_ns; /* 0: never */
};

/* Cheap to call often: it draws a few times a second. */
static void progress_show(struct progress *progress, uint64_t lines)
{
    static const char full_bar[] = "##############################";
    const int width = sizeof full_bar - 1;
    uint64_t now = progress->enabled ? clock_now_ns() : 0;

    if (now < progress->drawn_ns + REDRAW_NS)
        return;
    progress->drawn_ns = now;
    if (!progress->total_lines || !lines) {
        fprintf(stderr, ERASE_LINE "%" PRIu64 " lines", lines);
        return;
    }
    double done = (double)lines / (double)progress->total_lines;
    double seconds = (double)(now - progress->started_ns) / NS_PER_S;

    fprintf(stderr, ERASE_LINE "[%-*.*s] %3.0f%%  %" PRIu64 " lines  %.0f s left", width,
            (int)(done * width), full_bar, 100 * done, lines, seconds / done - seconds);
}

/* Returns the state in which the stream ended. */
static int collect(struct run *run, bool quiet, struct error *error)
{
    uint64_t next_look = clock_now_ns() + WATCH_NS;
    struct progress progress = {!quiet && isatty(STDERR_FILENO), run->setup->yield.input_lines,
                                .started_ns = clock_now_ns()};
    int state = WRITER_BUSY;

    while (state == WRITER_BUSY || state == WRITER_IDLE) {
        state = writer_step(&run->writer, STOP_POLL_MS, error);
        if (doubt_tracker_refuse(&run->writer.doubts, error) < 0)
            state = -EIO;
        progress_show(&progress, atomic_load(&run->feeder.lines));
        if (stop_requested()) {
            state = error_set(error, -EINTR, "interrupted");
        } else if ((state != WRITER_BUSY && state != WRITER_IDLE) || clock_now_ns() >= next_look) {
            /* After a failure too: the daemon's fate explains more than a closed socket. */
            int result = watch_daemon(run, error);

            state = result < 0 ? result : state;
            next_look = clock_now_ns() + WATCH_NS;
        }
    }
    if (progress.drawn_ns)
        fputs(ERASE_LINE, stderr);
    return state;
}

/* The lines that were fed, unless a gap lies between them. */
static uint64_t unbroken_lines(const struct run *run)
{
    return run->feeder.skipped ? 0 : run->feeder.lines;
}

static uint64_t group_of(const struct setup *setup)
{
    return contract_group_span(&stages_last(&setup->stages)->contract);
}

static int pump(struct run *run, bool quiet, struct error *error)
{
    pthread_t thread;
    int result = stop_start_thread(&thread, feed, run, error);

    if (result < 0) {
        sigpipe_producer_abort(run->feeder.producer);
        return result;
    }
    int state = collect(run, quiet, error);

    if (state < 0) {
        stop_request();
        /* First, so that the feeder does not wait for a daemon that is stuck. */
        private_daemon_stop(run->daemon);
        run->daemon = NULL;
    }
    pthread_join(thread, NULL);
    if (state < 0)
        return state;
    if (run->feeder.reached_end && (sink_frames(run->writer.sink) || !run->feeder.frames))
        source_report_left_out(run->feeder.source,
                               stages_unused_samples(&run->setup->stages, unbroken_lines(run)));
    if (run->feeder_result < 0)
        return error_set(error, run->feeder_result, "%s", run->feeder_error.text);
    if (state == WRITER_ABORTED ||
        run->writer.missed > run->feeder.skipped + run->feeder.unrecorded + run->incomplete)
        return error_set(error, -EIO, "frames were lost on their way through the daemon");
    if (!sink_frames(run->writer.sink) && run->incomplete)
        return error_set(error, -ENODATA,
                         "%s: its %" PRIu64 " frame%s make no group of --repeats %" PRIu64
                         ", which needs that many in a row, of equal length",
                         source_name(run->feeder.source), run->incomplete, plural(run->incomplete),
                         group_of(run->setup));
    if (!sink_frames(run->writer.sink))
        return stages_blame_length(&run->setup->stages, run->feeder.source, run->feeder.lines,
                                   -ENODATA, error);
    return 0;
}

static int start(struct run *run, struct error *error)
{
    const struct setup *setup = run->setup;
    struct private_section sections[LIMIT_STREAMS + 2] = {{NULL, &setup->daemon.base},
                                                          {setup->input_name, &setup->input.base}};
    struct private_section *next = sections + 2;
    struct sigpipe_consumer_options options = {
        .connection = {.name = "process", .reconnect_timeout_ms = SIGPIPE_NO_RECONNECT}};
    struct geometry geometry;

    FOR_EACH_STAGE (stage, &setup->stages)
        *next++ = (struct private_section){stage->name, &stage->pipeline->base};
    int result = private_daemon_start(sections, "", &run->daemon, error);

    if (result < 0)
        return result;
    options.connection.runtime_dir = private_daemon_dir(run->daemon);
    run->feeder.connection = options.connection;
    result =
        writer_attach(&run->writer, stages_last(&setup->stages)->name, &options, &geometry, error);
    if (result == 0)
        result = feeder_open(&run->feeder, error);
    private_daemon_unlink(run->daemon);
    return result;
}

static void report_emptied_frames(const struct setup *setup, const struct feeder *feeder)
{
    uint64_t frames = feeder->one_line_frames;

    if (frames && setup->stages.items->pipeline->background.method.kind == BACKGROUND_FRAME_MEAN)
        print_message("%s: %" PRIu64
                      " frame%s had a single line, of which frame-mean leaves only zeros",
                      source_name(feeder->source), frames, plural(frames));
}

static bool flips(const struct pipeline_settings *pipeline)
{
    return pipeline->scan.flip != FLIP_NONE;
}

static bool scans(const struct pipeline_settings *pipeline)
{
    return flips(pipeline) || pipeline->scan.kind != SCAN_LINEAR;
}

static void report_lone_line(const struct run *run)
{
    const struct pipeline_settings *pipeline = &run->setup->pipeline;
    bool is_coherence = pipeline->combine.kind == COMBINE_COHERENCE;

    if ((is_coherence || pipeline->average.mode == AVERAGE_KURTOSIS) &&
        stages_last_run(&run->setup->stages, unbroken_lines(run)) == 1)
        print_message(
            "%s: the last result is of a single line, whose %s; choose another --average, "
            "or a shorter --length",
            source_name(run->feeder.source),
            is_coherence ? "coherence is always 1" : "kurtosis reads as 0");
}

static void report_short_frames(const struct setup *setup, const struct feeder *feeder)
{
    const char *effect = NULL;

    if (stages_any(&setup->stages, transforms_lines))
        effect = "line_fft then spreads each target over more speeds, at another level, which can "
                 "give false detections";
    else if (stages_any(&setup->stages, scans))
        effect = "flip and scan take a short frame for a whole sweep, so its lines may land in "
                 "other places";
    if (!effect || !feeder->short_frames)
        return;
    if (feeder->short_frames == 1 && feeder->ends_short)
        print_message("%s: the last frame had only %" PRIu64 " of its %" PRIu32
                      " lines; %s. Check --lines, or stop before it with --frames",
                      source_name(feeder->source), feeder->short_lines, feeder->geometry.lines,
                      effect);
    else
        print_message(
            "%s: %" PRIu64 " frame%s had too few lines, such as %" PRIu64 " of %" PRIu32 "; %s",
            source_name(feeder->source), feeder->short_frames, plural(feeder->short_frames),
            feeder->short_lines, feeder->geometry.lines, effect);
}

/* After so many frames, sequence numbers mean the same again to flip, repeats and volume. */
static uint64_t period_of(const struct setup *setup)
{
    uint64_t frames = setup->input.volume ? setup->input.volume : group_of(setup);

    FOR_EACH_STAGE (stage, &setup->stages)
        if (flips(stage->pipeline) && frames / stage->contract.input_group % 2)
            frames *= 2;
    return frames;
}

int process_run(const struct setup *setup, struct source *source, struct sink *sink, bool quiet,
                struct error *error)
{
    const struct contract *contract = &setup->stages.items->contract;
    struct run run = {
        .setup = setup,
        .feeder = {setup->input_name, .limit = setup->frames, .quiet = true, .source = source,
                   .never_aborts = true, .period = period_of(setup),
                   .keeps_sequences = stages_last(&setup->stages)->contract.list_lines > 0,
                   .needed_lines = (uint64_t)contract->kept.first_line + contract->kept.lines,
                   .geometry = contract->input},
        .writer.sink = sink,
    };
    int result = start(&run, error);

    if (result == 0)
        result = pump(&run, quiet, error);
    sigpipe_consumer_close(run.writer.consumer);
    private_daemon_stop(run.daemon);
    if (result == 0)
        result = sink_finish(sink, "finished", run.writer.missed_at_end, error);
    if (result == 0 && run.feeder.skipped)
        print_message("%s: the recording has gaps, of %" PRIu64
                      " frame%s in all, and so has the result",
                      source_name(source), run.feeder.skipped, plural(run.feeder.skipped));
    if (result == 0 && run.incomplete)
        print_message("%s: left out %" PRIu64 " frame%s that made no whole group of --repeats "
                      "%" PRIu64,
                      source_name(source), run.incomplete, plural(run.incomplete), group_of(setup));
    if (result == 0) {
        report_emptied_frames(setup, &run.feeder);
        report_short_frames(setup, &run.feeder);
        report_lone_line(&run);
    }
    if (result == 0 && !quiet)
        sink_report(sink, run.engine);
    doubt_tracker_free(&run.writer.doubts);
    return result;
}
