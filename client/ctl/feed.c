/* The command `feed`: a source into an input of a running daemon. */
#include "client/cli/args.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/ctl/commands.h"
#include "client/flow/playback.h"

#include <errno.h>
#include <string.h>

static void note_difference(const struct playback *playback, const char *key, const char *value)
{
    print_message(
        "%s: the file has %s = %s and input %s does not; the input's settings decide the levels",
        source_name(playback->source), key, value, playback->feeder.name);
}

/* Codes travel as they are, so levels follow the input's settings and not the file's. */
static void note_other_decoding(const struct playback *playback)
{
    const struct feeder *feeder = &playback->feeder;
    const json_t *settings = json_object_get(feeder->description, "settings");
    const struct metadata *metadata = source_metadata(playback->source);
    char own[NAME_BYTES];
    const char *key;
    json_t *value;

    json_object_foreach (metadata->decode, key, value) {
        if (json_equal(value, json_object_get(settings, key)) || strcmp(key, "high_bits") == 0)
            continue;
        memset(own, 0, sizeof own);
        json_dumpb(value, own, sizeof own - 1, JSON_ENCODE_ANY);
        note_difference(playback, key, own);
    }
    snprintf(own, sizeof own, "%u", metadata->format_bits);
    if (metadata->format_bits && metadata->format_bits != input_bits(&feeder->settings))
        note_difference(playback, "bits", own);
}

static int run(struct playback *playback, const struct args *args, struct source_request *request,
               struct error *error)
{
    struct feeder *feeder = &playback->feeder;
    const struct destination destination = {.input = &feeder->settings, feeder->name};
    int result = feeder_learn(feeder, error);

    request->input = &feeder->settings;
    if (result == 0)
        result =
            source_open(args->operands + 1, args->count - 1, request, &playback->source, error);
    if (result == 0 && playback->loop && !source_metadata(playback->source)->can_rewind)
        result = error_set(error, -EINVAL, "--loop needs a file, and %s is a pipe",
                           source_name(playback->source));
    if (result == 0)
        result = source_fit(playback->source, &destination, &(struct extent){0}, error);
    if (result == 0)
        result = feeder_open(feeder, error);
    if (result < 0)
        return stop_requested() ? 0 : result;
    note_other_decoding(playback);
    result = playback_run(playback, error);
    if (playback->reached_end)
        source_report_left_out(playback->source, 0);
    return result;
}

int command_feed(char **words, struct error *error)
{
    struct playback playback = {.feeder.connection.name = "feed"};
    struct feeder *feeder = &playback.feeder;
    struct source_request request = {0};
    double reconnect_s = DEFAULT_RECONNECT_S;
    const struct usage usage = {
        .command = "feed",
        .operands = "INPUT SOURCE...",
        .about =
            "Produces frames for the daemon's input INPUT, until SOURCE ends or Ctrl-C.\n"
            "SOURCE is an array, a sound, SigMF, CSV, a recording, raw samples in the input's "
            "format,\n"
            "- for standard input, or the word synthetic. Several files follow each other. It may\n"
            "also be a camera, aravis:NAME or v4l2:DEVICE, a radio, soapy:ARGS, or ZeroMQ at\n"
            "tcp://HOST:PORT or ipc://PATH: give it with --help for their flags.",
        .min_operands = 2,
        .max_operands = SIZE_MAX,
        .flags =
            {
                {"rate", "FPS", "frames a second (as fast as they are taken)",
                 .number = &playback.rate},
                {"loop", NULL, "start again at the end of the file", .on = &playback.loop},
                {"frames", "N", "stop after N frames", .count = &feeder->limit},
                {"name", "NAME", "what status calls this producer (feed)",
                 .client = &feeder->connection.name},
                SOURCE_FLAGS(request),
                {"reconnect-timeout", "S", "seconds to wait for a daemon that went away (30)",
                 .number = &reconnect_s},
                {"quiet", NULL, FEED_QUIET_HELP, .on = &feeder->quiet},
            },
    };
    struct args args = args_parse(&usage, words);

    feeder->name = args.operands[0];
    feeder->connection.runtime_dir = args.runtime_dir;
    feeder->connection.reconnect_timeout_ms = reconnect_timeout_ms(reconnect_s);
    int result = stop_install(error);

    if (result == 0)
        result = run(&playback, &args, &request, error);
    source_close(playback.source);
    feeder_free(feeder);
    return result;
}
