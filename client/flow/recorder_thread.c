/* The thread that records one stream, from its first file to its last. */
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "client/flow/recorder.h"
#include "client/flow/stall_monitor.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const char *const reasons[] = {
    [WRITER_BUSY] = "interrupted", [WRITER_IDLE] = "interrupted", [WRITER_FINISHED] = "finished",
    [WRITER_ABORTED] = "aborted",  [WRITER_LIMIT] = "frames",     [WRITER_BURST_OVER] = "burst",
};

static json_t *describe_next(const struct recorder *recorder)
{
    return description_of_frame(recorder->plan->consumer.connection.runtime_dir,
                                recorder->content.description, &recorder->writer.next);
}

/* No settings are better than another's, and both are better than a lost frame. */
static void describe_again(struct recorder *recorder)
{
    json_t *description = describe_next(recorder);

    if (!json_object_get(description, "settings"))
        print_message("%s: the daemon can no longer tell the settings of frame %" PRIu64
                      ", so %s goes without",
                      recorder->stream, recorder->writer.next.sequence, recorder->path);
    json_decref(recorder->content.description);
    recorder->content.description = description;
    recorder->content.average = description_whole_run(description);
}

/* With no `reason` it is left unfinished, for the next file to replace. */
static int close_file(struct recorder *recorder, const char *reason, uint64_t missed)
{
    struct sink *sink = recorder->writer.sink;

    if (!sink)
        return 0;
    int result = doubt_marker_remember(&recorder->marker, sink, &recorder->error);

    if (reason && !recorder->plan->quiet)
        sink_report(sink, "");
    if (reason)
        syncer_ask(recorder->syncer, (struct task){TASK_FINISH, sink, reason, .missed = missed});
    syncer_ask(recorder->syncer, (struct task){TASK_CLOSE, .sink = sink});
    recorder->writer.sink = NULL;
    return result;
}

static int end_burst(struct recorder *recorder, const char *reason)
{
    uint64_t missed = recorder->writer.missed_at_end;

    recorder->writer.missed_at_end = 0;
    return close_file(recorder, reason, missed);
}

/*
 * The frame that did not belong in the last file is held meanwhile, so none is lost. A file that is
 * still empty, and still under its name, is replaced.
 */
static int next_file(struct recorder *recorder)
{
    struct writer *writer = &recorder->writer;
    struct error *error = &recorder->error;
    struct sink_options options = recorder->plan->sink;
    bool replaces = writer->sink && !sink_frames(writer->sink) && sink_is_in_place(writer->sink);
    int result = close_file(recorder, replaces ? NULL : "split", 0);

    options.force |= replaces;
    options.is_sequel = true;
    if (result == 0 && !replaces)
        result = series_next(&recorder->series, error);
    if (result == 0 && writer->next_differs)
        describe_again(recorder);
    if (result == 0)
        result = sink_plan(recorder->path, &options, &writer->sink, error);
    if (result == 0)
        result = writer_begin_file(writer, &recorder->content.geometry, error);
    if (result == 0)
        result = sink_begin(writer->sink, &recorder->content, error);
    if (result == 0)
        result = sink_publish(writer->sink, error);
    if (result < 0) {
        sink_close(writer->sink);
        writer->sink = NULL;
        return result;
    }
    syncer_ask(recorder->syncer, (struct task){TASK_FOLLOW, .sink = writer->sink});
    return WRITER_BUSY;
}

static int note_change(struct recorder *recorder)
{
    struct writer *writer = &recorder->writer;
    json_t *now = describe_next(recorder);
    bool differs = sink_note_settings(writer->sink, now);

    json_decref(now);
    writer->next_differs = false;
    if (differs)
        print_message("%s: frames from %" PRIu64
                      " on may not have the settings that the JSON states; "
                      "--split begins a new file at each change",
                      recorder->stream, writer->next.sequence);
    return WRITER_BUSY;
}

static int mark_doubts(struct recorder *recorder, struct error *error)
{
    struct doubt_tracker *doubts = &recorder->writer.doubts;

    if (!doubts->has_news)
        return 0;
    if (doubts->span_count > recorder->told_spans)
        print_message("%s: its engine failed a self-test, so frames are in doubt%s",
                      recorder->stream,
                      recorder->writer.sink && !sink_is_file(recorder->writer.sink)
                          ? ""
                          : "; the JSON lists them under \"doubt\"");
    recorder->told_spans = doubts->span_count;
    doubts->has_news = false;
    return doubt_marker_write(&recorder->marker, recorder->writer.sink, recorder->syncer,
                              doubts->spans, doubts->span_count, doubts->news_from, error);
}

static int step(struct recorder *recorder, int timeout_ms)
{
    struct writer *writer = &recorder->writer;
    int state = syncer_check(recorder->syncer, &recorder->error);

    if (state == 0)
        state = writer_step(writer, timeout_ms, &recorder->error);
    if (state >= 0 && mark_doubts(recorder, &recorder->error) < 0)
        return -EIO;
    if (state == WRITER_CHANGED)
        return note_change(recorder);
    if (state == WRITER_FULL)
        return next_file(recorder);
    if (state == WRITER_BURST_OVER)
        return end_burst(recorder, reasons[state]);
    if (!recorder->plan->follow || (state != WRITER_FINISHED && state != WRITER_ABORTED))
        return state;
    if (state == WRITER_ABORTED && ++recorder->aborted)
        print_message("%s: its producer aborted or died; waiting for the next", recorder->stream);
    return writer->pretrigger ? end_burst(recorder, reasons[state]) : WRITER_BUSY;
}

/* After Ctrl-C the frames that had already come are written too, but not all that follow them. */
static int write_until_end(struct recorder *recorder)
{
    const struct writer *writer = &recorder->writer;
    int state = WRITER_BUSY;

    while ((state == WRITER_BUSY || state == WRITER_IDLE) && !stop_requested())
        state = step(recorder, STOP_POLL_MS);
    uint64_t enough = writer->taken + (recorder->plan->latest ? 0 : writer->shape.slots);

    if (writer->pretrigger)
        enough += pretrigger_waiting(writer->pretrigger);
    if (state == WRITER_IDLE)
        state = WRITER_BUSY;
    while (state == WRITER_BUSY && (writer->taken < enough || writer->has_next))
        state = step(recorder, 0);
    return state;
}

static int judge(struct recorder *recorder, int state)
{
    const struct writer *writer = &recorder->writer;
    const char *after = state == WRITER_ABORTED ? "; then its producer aborted" : "";
    uint64_t group = description_group(recorder->content.description);

    if (recorder->plan->latest)
        return 0;
    if (writer->missed && writer->missed == writer->missed_at_end && writer->missed < group)
        print_message("%s: left out the last %" PRIu64 " frame%s, too few for a group of %" PRIu64,
                      recorder->stream, writer->missed, plural(writer->missed), group);
    else if (writer->missed && writer->missed == writer->missed_at_end)
        return error_set(&recorder->error, -EIO,
                         "there is a gap at the end: %" PRIu64 " frame%s missed%s", writer->missed,
                         plural(writer->missed), after);
    else if (writer->missed)
        return error_set(&recorder->error, -EIO,
                         "there is a gap before frame %" PRIu64 ": %" PRIu64 " frame%s missed in "
                         "all%s; status gives the causes",
                         writer->first_gap, writer->missed, plural(writer->missed), after);
    if (writer->start.has_tag && state == WRITER_FINISHED)
        return error_set(&recorder->error, -EIO, "no frame had the tag %" PRIu64,
                         writer->start.tag);
    if (state == WRITER_ABORTED || recorder->aborted)
        return error_set(&recorder->error, -EIO,
                         "its producer aborted or died; the frames before that are whole");
    return 0;
}

/* Every failure of a recorder is told: the last by its caller. */
static void fail(struct recorder *recorder, int result, const struct error *error)
{
    if (result >= 0)
        return;
    if (recorder->result < 0 && strcmp(recorder->error.text, error->text) != 0)
        print_message("%s: %s", recorder->stream, recorder->error.text);
    recorder->result = result;
    recorder->error = *error;
}

static void check_last_frames(struct recorder *recorder, int state)
{
    struct writer *writer = &recorder->writer;
    struct error error;

    if ((state == WRITER_BUSY || state == WRITER_IDLE) && !recorder->plan->latest)
        fail(recorder, writer_check_daemon(recorder->plan->consumer.connection.runtime_dir, &error),
             &error);
    if (description_is_pipeline(recorder->content.description)) {
        int result = doubt_tracker_settle(&writer->doubts, writer->consumer, &error);

        if (state >= 0)
            fail(recorder, result, &error);
    }
    fail(recorder, mark_doubts(recorder, &error), &error);
    fail(recorder, doubt_tracker_refuse(&writer->doubts, &error), &error);
}

/* Recorders of one input wait for the same producer, so the first of them speaks for all. */
static struct stall_monitor *monitor_producer(const struct recorder *recorder)
{
    const struct recorder *first = recorder->all;

    while (strcmp(first->input, recorder->input) != 0)
        first++;
    if (first != recorder || recorder->plan->quiet)
        return NULL;
    return stall_monitor_start(MONITOR_FOR_CONSUMER,
                               recorder->plan->consumer.connection.runtime_dir, recorder->input,
                               &recorder->writer.written);
}

void *recorder_run(void *argument)
{
    struct recorder *recorder = argument;
    struct writer *writer = &recorder->writer;
    struct stall_monitor *monitor = monitor_producer(recorder);
    struct error error;

    if (writer->sink)
        syncer_ask(recorder->syncer, (struct task){TASK_FOLLOW, .sink = writer->sink});
    int state = write_until_end(recorder);

    recorder->ended = true;
    if (state < 0)
        stop_request();
    recorder->result = state < 0 ? state : judge(recorder, state);
    check_last_frames(recorder, state);
    if (writer->sink)
        syncer_ask(recorder->syncer,
                   (struct task){TASK_FINISH, writer->sink, state < 0 ? "failed" : reasons[state],
                                 .missed = state < 0 ? 0 : writer->missed_at_end});
    if (writer->pretrigger)
        fail(recorder, pretrigger_stop(writer->pretrigger, &error), &error);
    /* At once, or it would hold its stream back while the other recorders go on. */
    sigpipe_consumer_close(writer->consumer);
    writer->consumer = NULL;
    stall_monitor_stop(monitor);
    if (state == WRITER_LIMIT)
        prevent_starvation(recorder);
    fail(recorder, syncer_stop(recorder->syncer, &error), &error);
    recorder->syncer = NULL;
    return NULL;
}
