/* Runs `process`: a thread feeds, while the main one writes results and watches the daemon. */
#include "client/ctl/process/run.h"

#include "client/cli/stop.h"
#include "client/ctl/process/outcome.h"
#include "client/ctl/process/watch.h"
#include "client/flow/playback.h"
#include "client/flow/writer.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"
#define WATCH_NS (250 * NS_PER_MS)

struct run {
    const struct setup *setup;
    struct private_daemon *daemon;
    struct playback playback;
    int feeder_result;
    struct error feeder_error;
    struct writer writer;
    struct watch watch;
    struct outcome outcome;
};

static void *feed(void *argument)
{
    struct run *run = argument;

    run->feeder_result = playback_run(&run->playback, &run->feeder_error);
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
        progress_show(&progress, atomic_load(&run->playback.lines));
        if (stop_requested()) {
            state = error_set(error, -EINTR, "interrupted");
        } else if ((state != WRITER_BUSY && state != WRITER_IDLE) || clock_now_ns() >= next_look) {
            /* After a failure too: the daemon's fate explains more than a closed socket. */
            int result = watch_daemon(&run->watch, run->daemon, error);

            state = result < 0 ? result : state;
            next_look = clock_now_ns() + WATCH_NS;
        }
    }
    if (progress.drawn_ns)
        fputs(ERASE_LINE, stderr);
    return state;
}

static int pump(struct run *run, bool quiet, struct error *error)
{
    pthread_t thread;
    int result = stop_start_thread(&thread, feed, run, error);

    if (result < 0) {
        sigpipe_producer_abort(run->playback.feeder.producer);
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
    run->outcome.results = sink_frames(run->writer.sink);
    run->outcome.missed = run->writer.missed;
    run->outcome.incomplete = run->watch.incomplete;
    run->outcome.is_aborted = state == WRITER_ABORTED;
    outcome_report_left_out(&run->outcome);
    if (run->feeder_result < 0)
        return error_set(error, run->feeder_result, "%s", run->feeder_error.text);
    return outcome_check(&run->outcome, error);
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
    run->playback.feeder.connection = options.connection;
    result =
        writer_attach(&run->writer, stages_last(&setup->stages)->name, &options, &geometry, error);
    if (result == 0)
        result = feeder_open(&run->playback.feeder, error);
    private_daemon_unlink(run->daemon);
    return result;
}

int process_run(const struct setup *setup, struct source *source, struct sink *sink, bool quiet,
                struct error *error)
{
    const struct contract *contract = &setup->stages.items->contract;
    struct run run = {
        .setup = setup,
        .playback = {{setup->input_name, .limit = setup->frames, .quiet = true,
                      .geometry = contract->input},
                     .source = source,
                     .never_aborts = true,
                     .period = setup_period(setup),
                     .keeps_sequences = stages_last(&setup->stages)->contract.list_lines > 0,
                     .needed_lines = stages_needed_lines(&setup->stages)},
        .writer.sink = sink,
        .watch.stages = &setup->stages,
        .outcome = {setup, &run.playback},
    };
    int result = start(&run, error);

    if (result == 0)
        result = pump(&run, quiet, error);
    sigpipe_consumer_close(run.writer.consumer);
    private_daemon_stop(run.daemon);
    if (result == 0)
        result = sink_finish(sink, "finished", run.writer.missed_at_end, error);
    if (result == 0)
        outcome_report(&run.outcome);
    if (result == 0 && !quiet)
        sink_report(sink, run.watch.engine);
    doubt_tracker_free(&run.writer.doubts);
    return result;
}
