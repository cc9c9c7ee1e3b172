/* The command `snapshot`: saves a stream's next frame, as a rule as a picture. */
#include "client/cli/args.h"
#include "client/cli/stop.h"
#include "client/ctl/commands.h"
#include "client/files/description.h"
#include "client/files/write/picture.h"
#include "client/files/write/sink.h"
#include "client/flow/doubt_tracker.h"
#include "client/flow/latest_frame.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT_S 10

struct snapshot {
    struct sink_options options;
    bool axes;
    const char *orientation;
    double timeout_s;
    const char *path;
    struct latest_frame latest;
    struct sink *sink;
    float *decoded;
};

static int await_frame(struct snapshot *snapshot, struct error *error)
{
    uint64_t began = clock_now_ns();

    while (!stop_requested()) {
        int result = latest_frame_take(&snapshot->latest, STOP_POLL_MS, error);

        if (result != -ETIMEDOUT)
            return result;
        if ((double)(clock_now_ns() - began) / NS_PER_S >= snapshot->timeout_s)
            return error_set(error, result,
                             "%s had no frame in %g s; start its producer, or give a longer "
                             "--timeout",
                             snapshot->latest.stream, snapshot->timeout_s);
    }
    return error_set(error, -EINTR, "interrupted");
}

static int check_frame(const struct latest_frame *latest, struct error *error)
{
    struct doubt_tracker doubts = {0};
    uint32_t session;

    sigpipe_consumer_position(latest->consumer, &session);
    int result = doubt_tracker_add_frame(&doubts, session, latest->frame.sequence, error);

    if (result == 0)
        result = doubt_tracker_settle(&doubts, latest->consumer, error);
    if (result == 0)
        result = doubt_tracker_refuse(&doubts, error);
    doubt_tracker_free(&doubts);
    return result;
}

/* Floats, in place of what a picture cannot take as it is. I and Q become two channels. */
static struct geometry decoded_geometry(const struct values *values)
{
    struct geometry geometry = values->geometry;

    geometry.format = (struct format){.type = SAMPLE_F32};
    geometry.channels *= values_parts(values);
    geometry.planar = true;
    geometry.line_bits = (uint64_t)geometry.samples * geometry.channels * 8 * sizeof(float);
    return geometry;
}

static int decode(struct snapshot *snapshot, const struct geometry *geometry,
                  struct sigpipe_frame *frame, struct error *error)
{
    const struct values *values = &snapshot->latest.values;
    uint32_t parts = values_parts(values);

    frame->bytes = geometry_bytes(geometry, frame->lines);
    float *out = snapshot->decoded = malloc(frame->bytes);

    if (!out)
        return error_set(error, -ENOMEM, "out of memory");
    for (uint32_t line = 0; line < frame->lines; line++)
        for (uint32_t row = 0; row < geometry->channels; row++, out += geometry->samples)
            values_read(values, frame->data,
                        (struct stretch){line, row / parts, row % parts, 0, geometry->samples},
                        out);
    frame->data = snapshot->decoded;
    return 0;
}

static int save(struct snapshot *snapshot, struct error *error)
{
    const struct latest_frame *latest = &snapshot->latest;
    const struct values *values = &latest->values;
    bool decodes = picture_container(snapshot->path) &&
                   (values->decoding || (values->geometry.format.is_complex &&
                                         !description_is_product(latest->description)));
    struct sigpipe_frame frame = latest->frame;
    const struct sink_content content = {latest->description,
                                         decodes ? decoded_geometry(values) : values->geometry,
                                         frame.averaged, frame.lines};

    frame.missed = 0; /* the frames before it were not asked for */
    sink_close(snapshot->sink);
    int result = sink_plan(snapshot->path, &snapshot->options, &snapshot->sink, error);

    if (result == 0)
        result = sink_begin(snapshot->sink, &content, error);
    if (result == 0 && decodes)
        result = decode(snapshot, &content.geometry, &frame, error);
    if (result == 0)
        result = sink_write(snapshot->sink, &frame, &latest->times, 1, error);
    if (result == 0)
        result = sink_finish(snapshot->sink, "finished", 0, error);
    if (result == 0)
        sink_report(snapshot->sink, "");
    return result;
}

static int run(struct snapshot *snapshot, const struct args *args, struct error *error)
{
    if (name_check(args->operands[0], error) < 0)
        return -EINVAL;
    snprintf(snapshot->latest.stream, sizeof snapshot->latest.stream, "%s", args->operands[0]);
    snapshot->latest.runtime_dir = args->runtime_dir;
    snapshot->path = args->operands[1];
    int result = picture_read_flags(snapshot->path, snapshot->axes, snapshot->orientation,
                                    &snapshot->options.picture, error);

    /* A file that is in the way is refused before the wait. */
    if (result == 0)
        result = sink_plan(snapshot->path, &snapshot->options, &snapshot->sink, error);
    if (result == 0)
        result = sink_refuse_existing(snapshot->sink, error);
    if (result == 0)
        result = stop_install(error);
    if (result == 0)
        result = await_frame(snapshot, error);
    if (result == 0 && description_is_pipeline(snapshot->latest.description))
        result = check_frame(&snapshot->latest, error);
    latest_frame_detach(&snapshot->latest);
    return result < 0 ? result : save(snapshot, error);
}

int command_snapshot(char **words, struct error *error)
{
    struct snapshot snapshot = {.timeout_s = DEFAULT_TIMEOUT_S, .latest.name = "snapshot"};
    const struct usage usage = {
        .command = "snapshot",
        .operands = "STREAM FILE",
        .about = "Saves the stream's next frame, and holds nobody back. FILE.png is a picture with "
                 "a column for\neach line, FILE.svg or FILE.pdf a plot, and FILE.npy has the "
                 "frame's own numbers.",
        .min_operands = 2,
        .max_operands = 2,
        .flags = {{"force", NULL, "replace a file that exists", .on = &snapshot.options.force},
                  {"axes", NULL, "give a PNG labelled axes and a colour bar", .on = &snapshot.axes},
                  {"orientation", "up|down", "how bins run in a picture (down in a scan)",
                   .text = &snapshot.orientation},
                  {"timeout", "S", "seconds to wait for a frame (10)",
                   .number = &snapshot.timeout_s}},
    };
    struct args args = args_parse(&usage, words);
    int result = run(&snapshot, &args, error);

    sink_close(snapshot.sink);
    latest_frame_free(&snapshot.latest);
    free(snapshot.decoded);
    return result;
}
