/* The loop of `record`, and the consuming half of `process`. */
#include "client/ctl/flow/drain.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define BATCH_BYTES (2 * MIB)
#define SLOTS_PER_BATCH_FRAME 2 /* the producer needs the other half meanwhile */

int drain_attach(struct drain *drain, const char *stream,
                 const struct sigpipe_consumer_options *options, struct geometry *geometry,
                 struct error *error)
{
    const struct sigpipe_stream_info *shape = &drain->shape;
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&drain->consumer, stream, options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    drain->shape = *sigpipe_consumer_info(drain->consumer);
    drain->batch_frames =
        clamp_u64(min_u64(BATCH_BYTES / shape->frame_bytes, shape->slots / SLOTS_PER_BATCH_FRAME),
                  1, options->mode == SIGPIPE_LATEST ? 1 : BATCH_FRAMES);
    *geometry = (struct geometry){.samples = shape->samples,
                                  .lines = shape->lines,
                                  .channels = shape->channels,
                                  .planar = shape->layout == SIGPIPE_PLANAR,
                                  .line_bits = shape->line_bits};
    return format_parse(shape->format, &geometry->format, error);
}

/* The field in which a frame differs from those before it, or NULL. */
static const char *changed_field(const struct sigpipe_stream_info *was,
                                 const struct sigpipe_stream_info *is)
{
    if (strcmp(was->format, is->format) != 0)
        return "format";
    if (was->samples != is->samples)
        return "samples";
    if (was->lines != is->lines)
        return "lines";
    if (was->channels != is->channels)
        return "channels";
    if (was->layout != is->layout)
        return "layout";
    return was->line_bits != is->line_bits ? "line_stride" : NULL;
}

/* Takes one frame or end mark, and returns DRAIN_BUSY for a frame. */
static int take(struct drain *drain, struct sigpipe_frame *frame, int timeout_ms,
                struct error *error)
{
    int event = sigpipe_consumer_next(drain->consumer, frame, timeout_ms);

    if (event == -ETIMEDOUT || event == -EINTR || event == -EDEADLK)
        return DRAIN_IDLE;
    if (event < 0)
        return error_set(error, -EIO, "%s", sigpipe_consumer_error(drain->consumer));
    if (frame->missed && !drain->missed)
        drain->first_gap = event == SIGPIPE_FRAME ? frame->sequence : 0;
    drain->missed += frame->missed;
    if (event != SIGPIPE_FRAME) {
        drain->missed_at_end = frame->missed;
        return event == SIGPIPE_FINISHED ? DRAIN_FINISHED : DRAIN_ABORTED;
    }
    drain->resumed |= frame->resumed;
    const char *field = changed_field(&drain->shape, frame->info);

    if (field)
        return error_set(error, -EIO,
                         "the stream changed its shape (%s) at frame %" PRIu64
                         "; record the rest to another file",
                         field, frame->sequence);
    return DRAIN_BUSY;
}

/* A frame that was held when the consumer was dropped may have been overwritten meanwhile. */
static int release(struct drain *drain, const struct sigpipe_frame *frames, size_t count,
                   struct error *error)
{
    size_t kept = 0;

    while (kept < count && sigpipe_consumer_release(drain->consumer, &frames[kept]) >= 0)
        kept++;
    if (kept == count)
        return 0;
    int result = sink_is_file(drain->sink)
                     ? sink_take_back(drain->sink, frames + kept, count - kept, error)
                     : 0;

    if (result < 0)
        return result;
    return error_set(error, -ECONNABORTED, "%s; frames from %" PRIu64 " on %s",
                     sigpipe_consumer_error(drain->consumer), frames[kept].sequence,
                     sink_is_file(drain->sink) ? "are not in the file" : "may be damaged");
}

static int store(struct drain *drain, size_t count, struct error *error)
{
    int result = sink_write(drain->sink, drain->frames, count, error);

    if (result == 0)
        return release(drain, drain->frames, count, error);
    if (count == 1 || !sink_is_file(drain->sink) ||
        (result != -ENOSPC && result != -EFBIG && result != -EDQUOT))
        return result;
    /* The disk has no room for all of them, but may have for some. */
    result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = sink_write(drain->sink, &drain->frames[i], 1, error);
        if (result == 0)
            result = release(drain, &drain->frames[i], 1, error);
    }
    return result;
}

int drain_step(struct drain *drain, int timeout_ms, struct error *error)
{
    uint64_t wanted = drain->limit ? drain->limit - sink_frames(drain->sink) : UINT64_MAX;
    int state = DRAIN_BUSY;
    size_t count = 0;

    while (count < min_u64(wanted, drain->batch_frames) &&
           (state = take(drain, &drain->frames[count], count ? 0 : timeout_ms, error)) ==
               DRAIN_BUSY)
        count++;
    int result = count ? store(drain, count, error) : 0;

    if (result < 0)
        return result;
    if (count == wanted)
        return DRAIN_LIMIT;
    return state == DRAIN_IDLE && count ? DRAIN_BUSY : state;
}
