/* The command `record`: streams of a running daemon into files, a thread for each. */
#include "client/cli/args.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/ctl/commands.h"
#include "client/flow/recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool share_a_path(const struct sink *a, const struct sink *b)
{
    for (size_t i = 0; sink_path(a, i); i++)
        for (size_t j = 0; sink_path(b, j); j++)
            if (strcmp(sink_path(a, i), sink_path(b, j)) == 0)
                return strcmp(sink_path(a, i), "/dev/null") != 0;
    return false;
}

static int plan(struct recorder *recorders, size_t index, const char *path, struct error *error)
{
    struct writer *writer = &recorders[index].writer;
    int result = recorder_plan(&recorders[index], path, error);

    if (result < 0)
        return result;
    for (size_t i = 0; i < index; i++)
        if (share_a_path(recorders[i].writer.sink, writer->sink))
            return error_set(error, -EINVAL,
                             "%s would be written twice; give each stream a file of its own", path);
    return sink_refuse_existing(writer->sink, error);
}

/* Every failure is told: the last by the caller. */
static int await_recorders(struct recorder *recorders, size_t count, int result,
                           struct error *error)
{
    for (struct recorder *recorder = recorders; recorder < recorders + count && recorder->running;
         recorder++) {
        pthread_join(recorder->thread, NULL);
        if (!recorder->plan->quiet && recorder->writer.sink)
            sink_report(recorder->writer.sink, "");
        if (recorder->result == 0)
            continue;
        if (result < 0)
            print_message("%s", error->text);
        result = error_set(error, -EIO, "%s: %s", recorder->stream, recorder->error.text);
    }
    return result;
}

/* The trigger is attached before the others, so that it misses none of their frames. */
static int attach_all(struct recorder *recorders, size_t count, struct error *error)
{
    const struct recording_plan *request = recorders->plan;
    struct recorder *first = NULL;
    int result = 0;

    for (size_t i = 0; request->trigger && i < count; i++) {
        if (strcmp(recorders[i].stream, request->trigger->stream) != 0)
            continue;
        if (first)
            return error_set(error, -EINVAL, "the trigger %s can be recorded only once",
                             first->stream);
        first = &recorders[i];
    }
    if (request->trigger)
        result = first ? recorder_attach(first, error)
                       : trigger_attach(request->trigger, &request->consumer, error);
    for (size_t i = 0; i < count && result == 0; i++)
        if (&recorders[i] != first)
            result = recorder_attach(&recorders[i], error);
    return result;
}

static int judge_trigger(const struct recording_plan *request, int result, struct error *error)
{
    struct error cause;

    if (result == 0 && !request->trigger->fired && !request->quiet)
        print_message("%s had no detection, so no file was written", request->trigger->stream);
    if (trigger_judge(request->trigger, &cause) == 0)
        return result;
    if (result < 0)
        print_message("%s", error->text);
    *error = cause;
    return -EIO;
}

/* No file is touched until every stream is attached. */
static int run(struct recorder *recorders, size_t count, const struct args *args,
               struct error *error)
{
    struct trigger *trigger = recorders->plan->trigger;
    int result = stop_install(error);

    for (size_t i = 0; i < count && result == 0; i++)
        result = plan(recorders, i, args->operands[2 * i + 1], error);
    if (result == 0 && trigger)
        result = trigger_prepare(trigger, error);
    for (size_t i = 0; i < count && result == 0; i++)
        result = recorder_prepare(&recorders[i], error);
    if (result == 0)
        result = attach_all(recorders, count, error);
    if (result == 0)
        recorders_align(recorders, count);
    if (result == 0 && trigger && !recorders->plan->quiet)
        print_message("waiting for a detection in %s", trigger->stream);
    for (size_t i = 0; i < count && result == 0 && !trigger; i++)
        result = sink_publish(recorders[i].writer.sink, error);
    for (size_t i = 0; i < count && result == 0; i++) {
        result = stop_start_thread(&recorders[i].thread, recorder_run, &recorders[i], error);
        recorders[i].running = result == 0;
    }
    if (result < 0)
        stop_request();
    result = await_recorders(recorders, count, result, error);
    return trigger ? judge_trigger(recorders->plan, result, error) : result;
}

static int parse_tag(const char *text, struct recording_plan *request, struct error *error)
{
    char *end;

    errno = 0;
    request->start.has_tag = true;
    request->start.tag = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || *end || !strspn(text, "0123456789"))
        return error_set(error, -EINVAL, "--start-tag takes a whole number from 0, not '%s'", text);
    if (request->latest)
        return error_set(error, -EINVAL,
                         "--latest could pass over the frame with --start-tag; leave one out");
    return 0;
}

static int parse_margin(const char *flag, const char *text, uint64_t *frames, struct error *error)
{
    char *end;

    if (!text)
        return 0;
    *frames = strtoull(text, &end, 10);
    if (*end || !strspn(text, "0123456789") || *frames > UINT32_MAX)
        return error_set(error, -EINVAL, "--%s takes a number of frames from 0 to %u, not '%s'",
                         flag, UINT32_MAX, text);
    return 0;
}

static int parse_trigger(struct trigger *trigger, const char *before, const char *after,
                         struct recording_plan *request, struct error *error)
{
    if (!trigger->stream && (before || after))
        return error_set(error, -EINVAL, "--%s counts from a detection; give --trigger STREAM too",
                         before ? "before" : "after");
    if (!trigger->stream)
        return 0;
    if (request->latest)
        return error_set(error, -EINVAL,
                         "--latest would pass over the frames around a --trigger; leave one out");
    if (request->start.has_tag)
        return error_set(error, -EINVAL,
                         "--start-tag and --trigger each say where to begin; leave one out");
    request->trigger = trigger;
    trigger->runtime_dir = request->consumer.connection.runtime_dir;
    int result = parse_margin("before", before, &trigger->before, error);

    return result < 0 ? result : parse_margin("after", after, &trigger->after, error);
}

int command_record(char **words, struct error *error)
{
    struct recording_plan request = {.sink.live = true, .consumer.connection.name = "record"};
    struct sigpipe_connection *connection = &request.consumer.connection;
    double reconnect_s = 0;
    const char *split = NULL;
    const char *start_tag = NULL;
    struct trigger trigger = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const char *before = NULL;
    const char *after = NULL;
    const struct usage usage = {
        .command = "record",
        .operands = "STREAM FILE [STREAM FILE]...",
        .about =
            "Saves each input or pipeline to its file, until its producer ends or Ctrl-C.\n"
            "FILE may end in .npy, .h5, .tif or .csv, and for an input in .sigmf-meta or .wav.\n"
            "An unknown ending gets raw bytes; - is standard output. FILE.json describes it.\n"
            "Exits 1 after a gap or an aborted producer, unless --latest is given.\nFILE may "
            "also be ZeroMQ at tcp://HOST:PORT or ipc://PATH: give it with --help for its flags.",
        .min_operands = 2,
        .max_operands = MAX_OPERANDS,
        .flags =
            {
                {"frames", "N", "stop after N frames of each stream", .count = &request.frames},
                {"latest", NULL, "take only the newest frames, and slow nobody down",
                 .on = &request.latest},
                {"follow", NULL, "go on when a producer ends, or the daemon is away",
                 .on = &request.follow},
                {"split", "SIZE|TIME", "start a numbered file after so much, such as 2G or 10min",
                 .text = &split},
                {"start-tag", "TAG", "begin at the first frame with this tag", .text = &start_tag},
                {"trigger", "STREAM", "write a numbered file for each burst of its detections",
                 .client = &trigger.stream},
                {"before", "N", "frames of the input to keep before a burst (0)", .text = &before},
                {"after", "N", "frames of the input to keep after a burst (0)", .text = &after},
                {"name", "NAME", "what status and wait_for call this consumer (record)",
                 .client = &connection->name},
                {"keep-frames", NULL, "give the array a leading axis of frames",
                 .on = &request.sink.keep_frames},
                {"force", NULL, "replace files that exist", .on = &request.sink.force},
                {"reconnect-timeout", "S", "seconds to wait for a daemon that went away (30)",
                 .number = &reconnect_s},
                {"quiet", NULL, "do not say what was written, or what it waits for",
                 .on = &request.quiet},
            },
    };
    struct args args = args_parse(&usage, words);

    if (args.count % 2)
        return error_set(error, -EINVAL, "the stream %s needs a file after it",
                         args.operands[args.count - 1]);
    request.consumer.mode = request.latest ? SIGPIPE_LATEST : SIGPIPE_LOSSLESS;
    connection->runtime_dir = args.runtime_dir;
    if (reconnect_s > 0 || !request.follow)
        connection->reconnect_timeout_ms =
            reconnect_timeout_ms(reconnect_s > 0 ? reconnect_s : DEFAULT_RECONNECT_S);
    if ((split && split_parse(split, &request.split, error) < 0) ||
        (start_tag && parse_tag(start_tag, &request, error) < 0) ||
        parse_trigger(&trigger, before, after, &request, error) < 0)
        return -EINVAL;
    size_t count = args.count / 2;
    struct recorder *recorders = calloc(count, sizeof *recorders);

    if (!recorders)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < count; i++) {
        recorders[i].plan = &request;
        recorders[i].all = recorders;
        recorders[i].count = count;
        recorders[i].stream = args.operands[2 * i];
    }
    int result = run(recorders, count, &args, error);

    for (size_t i = 0; i < count; i++)
        recorder_close(&recorders[i]);
    trigger_close(&trigger);
    free(recorders);
    return result;
}
