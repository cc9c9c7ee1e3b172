/* The command `feed`: a source into an input of a running daemon. */
#include "client/cli/args.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/ctl/commands.h"
#include "client/flow/feeder.h"
#include "client/flow/stall_monitor.h"

#include <errno.h>
#include <string.h>

struct feed {
    struct feeder feeder;
    struct input_settings input;
    struct destination destination;
    struct sigpipe_connection connection;
    json_t *description;
    bool quiet;
};

static void note_difference(const struct feed *feed, const char *key, const char *value)
{
    print_message(
        "%s: the file has %s = %s and input %s does not; the input's settings decide the levels",
        source_name(feed->feeder.source), key, value, feed->destination.name);
}

/* Codes travel as they are, so levels follow the input's settings and not the file's. */
static void note_other_decoding(const struct feed *feed)
{
    const json_t *settings = json_object_get(feed->description, "settings");
    const struct metadata *metadata = source_metadata(feed->feeder.source);
    char own[NAME_BYTES];
    const char *key;
    json_t *value;

    json_object_foreach (metadata->decode, key, value) {
        if (json_equal(value, json_object_get(settings, key)))
            continue;
        memset(own, 0, sizeof own);
        json_dumpb(value, own, sizeof own - 1, JSON_ENCODE_ANY);
        note_difference(feed, key, own);
    }
    snprintf(own, sizeof own, "%u", metadata->format_bits);
    if (metadata->format_bits && metadata->format_bits != input_bits(&feed->input))
        note_difference(feed, "bits", own);
}

static int open_source(struct feed *feed, const char *path, struct error *error)
{
    struct feeder *feeder = &feed->feeder;
    struct extent extent;
    int result = source_open(path, &feed->input, &feeder->source, error);

    if (result < 0)
        return result;
    if (feeder->loop && !source_metadata(feeder->source)->can_rewind)
        return error_set(error, -EINVAL, "--loop needs a file, and %s is a pipe",
                         source_name(feeder->source));
    return source_fit(feeder->source, &feed->destination, &extent, error);
}

static int run(struct feed *feed, const char *path, struct error *error)
{
    struct geometry geometry;
    const char *key = NULL;
    int result = feeder_learn_input(feed->connection.runtime_dir, feed->destination.name,
                                    &feed->input, &feed->description, error);

    if (result == 0)
        result = input_geometry(&feed->input, &geometry, &key, error);
    if (result == 0)
        result = open_source(feed, path, error);
    if (result == 0)
        result = feeder_attach(&feed->feeder, feed->destination.name, &geometry, &feed->connection,
                               error);
    if (result < 0)
        return stop_requested() ? 0 : result;
    note_other_decoding(feed);
    struct stall_monitor *monitor =
        feed->quiet ? NULL
                    : stall_monitor_start(MONITOR_FOR_PRODUCER, feed->connection.runtime_dir,
                                          feed->destination.name, &feed->feeder.frames);

    result = feeder_run(&feed->feeder, error);
    stall_monitor_stop(monitor);
    if (feed->feeder.reached_end)
        source_report_left_out(feed->feeder.source);
    return result;
}

int command_feed(char **words, struct error *error)
{
    struct feed feed = {.connection.name = "feed", .destination.input = &feed.input};
    double reconnect_s = DEFAULT_RECONNECT_S;
    const struct usage usage = {
        .command = "feed",
        .operands = "INPUT SOURCE",
        .about = "Produces frames for the daemon's input INPUT, until SOURCE ends or Ctrl-C.\n"
                 "SOURCE is a .npy, WAV or SigMF file, a recording, raw samples in the input's "
                 "format,\n- for standard input, or the word synthetic. It may also be a camera, "
                 "aravis:NAME or\nv4l2:DEVICE, or ZeroMQ at tcp://HOST:PORT or ipc://PATH: give it "
                 "with --help for their flags.",
        .min_operands = 2,
        .max_operands = 2,
        .flags =
            {
                {"rate", "FPS", "frames a second (as fast as they are taken)",
                 .number = &feed.feeder.rate},
                {"loop", NULL, "start again at the end of the file", .on = &feed.feeder.loop},
                {"frames", "N", "stop after N frames", .count = &feed.feeder.limit},
                {"name", "NAME", "what status calls this producer (feed)",
                 .client = &feed.connection.name},
                {"padded-frames", NULL, "each bit-packed frame of raw samples begins on a byte",
                 .on = &feed.destination.padded_frames},
                {"reconnect-timeout", "S", "seconds to wait for a daemon that went away (30)",
                 .number = &reconnect_s},
                FEED_QUIET_OPTION(feed.quiet),
            },
    };
    struct args args = args_parse(&usage, words);

    feed.destination.name = args.operands[0];
    feed.connection.runtime_dir = args.runtime_dir;
    feed.connection.reconnect_timeout_ms = reconnect_timeout_ms(reconnect_s);
    input_settings_init(&feed.input);
    int result = stop_install(error);

    if (result == 0)
        result = run(&feed, args.operands[1], error);
    source_close(feed.feeder.source);
    json_decref(feed.description);
    settings_free(&feed.input.base);
    return result;
}
