/* The loop of `record`, and the consuming half of `process`. */
#include "client/flow/drain.h"

#include "client/cli/control.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define BATCH_BYTES (2 * MIB)
#define SLOTS_PER_BATCH_FRAME 2 /* the producer needs the other half meanwhile */
/* A pipe may stall, and the daemon cannot take frames in hand back for a source that cannot wait.
 */
#define SLOTS_PER_PIPED_FRAME 16

static int adopt_shape(struct drain *drain, const struct sigpipe_stream_info *shape,
                       struct geometry *geometry, struct error *error)
{
    uint32_t share = sink_is_file(drain->sink) ? SLOTS_PER_BATCH_FRAME : SLOTS_PER_PIPED_FRAME;

    drain->shape = *shape;
    drain->batch_frames = clamp_u64(min_u64(BATCH_BYTES / shape->frame_bytes, shape->slots / share),
                                    1, drain->is_latest ? 1 : BATCH_FRAMES);
    *geometry = (struct geometry){.samples = shape->samples,
                                  .lines = shape->lines,
                                  .channels = shape->channels,
                                  .planar = shape->layout == SIGPIPE_PLANAR,
                                  .line_bits = shape->line_bits};
    return format_parse(shape->format, &geometry->format, error);
}

int drain_attach(struct drain *drain, const char *stream,
                 const struct sigpipe_consumer_options *options, struct geometry *geometry,
                 struct error *error)
{
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&drain->consumer, stream, options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    drain->is_latest = options->mode == SIGPIPE_LATEST;
    return adopt_shape(drain, sigpipe_consumer_info(drain->consumer), geometry, error);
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

bool drain_next_differs(const struct drain *drain)
{
    return drain->next.resumed || drain->next.generation != drain->generation;
}

void drain_accept_change(struct drain *drain)
{
    drain->generation = drain->next.generation;
    drain->described = true;
}

int drain_begin_file(struct drain *drain, struct geometry *geometry, struct error *error)
{
    drain->file_bytes = 0;
    drain_accept_change(drain);
    return adopt_shape(drain, drain->next.info, geometry, error);
}

/* True too for a time before the period, where a clock was set back. */
static bool is_past_period(const struct drain *drain)
{
    return drain->next.timestamp_ns - drain->period_began_ns >= drain->split.ns;
}

/*
 * Times are the frames' own, and periods follow each other with no regard to files, so that streams
 * of one input stay in step.
 */
static void follow_period(struct drain *drain)
{
    uint64_t time_ns = drain->next.timestamp_ns;

    if (!drain->period_began_ns || time_ns < drain->period_began_ns)
        drain->period_began_ns = time_ns;
    else if (drain->split.ns)
        drain->period_began_ns = time_ns - (time_ns - drain->period_began_ns) % drain->split.ns;
}

static bool needs_new_file(const struct drain *drain)
{
    const struct split *split = &drain->split;
    bool differs = drain_next_differs(drain) && !drain->described;

    if (!drain->file_bytes)
        return differs && (split_is_set(split) || (drain->renews && sink_is_in_place(drain->sink)));
    if (split->bytes)
        return differs || drain->file_bytes + drain->next.bytes > split->bytes;
    return split->ns && (differs || is_past_period(drain));
}

/* Passes over a frame that comes before the start. What was missed up to the start is no gap. */
static bool is_early(struct drain *drain, struct sigpipe_frame *frame)
{
    struct start *start = &drain->start;

    if (!start->sequence && !start->has_tag)
        return false;
    uint64_t first = drain->session == start->session ? start->sequence : 0;

    if (frame->sequence < first || (start->has_tag && frame->tag != start->tag)) {
        sigpipe_consumer_release(drain->consumer, frame);
        return true;
    }
    frame->missed = start->has_tag ? 0 : min_u64(frame->missed, frame->sequence - first);
    *start = (struct start){0};
    return false;
}

/* Takes an end mark, or else a frame: DRAIN_BUSY. One to be written becomes `next`. */
static int receive(struct drain *drain, int timeout_ms, struct error *error)
{
    struct sigpipe_frame *frame = &drain->next;
    int event = sigpipe_consumer_next(drain->consumer, frame, timeout_ms);

    if (event == -ETIMEDOUT || event == -EINTR || event == -EDEADLK)
        return DRAIN_IDLE;
    if (event < 0)
        return error_set(error, -EIO, "%s", sigpipe_consumer_error(drain->consumer));
    drain->taken += event == SIGPIPE_FRAME;
    if (event == SIGPIPE_FRAME)
        sigpipe_consumer_position(drain->consumer, &drain->session);
    if (event == SIGPIPE_FRAME && is_early(drain, frame))
        return DRAIN_BUSY;
    if (frame->missed && drain->missed == drain->missed_at_end && event == SIGPIPE_FRAME)
        drain->first_gap = frame->sequence;
    drain->missed += frame->missed;
    if (event != SIGPIPE_FRAME) {
        drain->missed_at_end += frame->missed;
        return event == SIGPIPE_FINISHED ? DRAIN_FINISHED : DRAIN_ABORTED;
    }
    frame->missed += drain->missed_at_end; /* by the producer before this one */
    drain->missed_at_end = 0;
    drain->has_next = true;
    return DRAIN_BUSY;
}

/* Moves `next` into the batch, if it belongs in this file. */
static int admit(struct drain *drain, size_t *count, struct error *error)
{
    const struct sigpipe_frame *frame = &drain->next;

    if (needs_new_file(drain))
        return DRAIN_FULL;
    const char *field = changed_field(&drain->shape, frame->info);

    if (field)
        return error_set(error, -EIO,
                         "the stream changed its shape (%s) at frame %" PRIu64
                         "; record the rest to another file, or use --split",
                         field, frame->sequence);
    if (drain->renews && drain_next_differs(drain) && !drain->described)
        return DRAIN_CHANGED;
    follow_period(drain);
    drain->file_bytes += frame->bytes;
    drain->frames[(*count)++] = *frame;
    drain->has_next = drain->described = false;
    return DRAIN_BUSY;
}

/* A frame that was held when the consumer was dropped may have been overwritten meanwhile. */
static int release(struct drain *drain, const struct sigpipe_frame *frames, size_t count,
                   struct error *error)
{
    size_t kept = 0;
    int result = 0;

    while (result == 0 && kept < count &&
           sigpipe_consumer_release(drain->consumer, &frames[kept]) >= 0)
        result = doubts_note(&drain->doubts, drain->session, frames[kept++].sequence, error);
    if (result < 0 || kept == count)
        return result;
    if (sink_is_file(drain->sink))
        result = sink_take_back(drain->sink, frames + kept, count - kept, error);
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
    uint64_t wanted = drain->limit ? drain->limit - drain->written : UINT64_MAX;
    int state = DRAIN_BUSY;
    size_t count = 0;

    for (size_t tries = 0; state == DRAIN_BUSY && count < wanted && tries < drain->batch_frames;
         tries++) {
        if (!drain->has_next)
            state = receive(drain, tries ? 0 : timeout_ms, error);
        if (drain->has_next)
            state = admit(drain, &count, error);
    }
    drain->written += count;
    int result = count ? store(drain, count, error) : 0;

    if (result == 0)
        result = doubts_collect(&drain->doubts, drain->consumer, error);
    if (result < 0)
        return result;
    if (count == wanted)
        return DRAIN_LIMIT;
    return state == DRAIN_IDLE && count ? DRAIN_BUSY : state;
}

int drain_check_daemon(const char *runtime_dir, struct error *error)
{
    struct control *control = NULL;
    int result = control_open(runtime_dir, &control, error);

    control_close(control);
    if (result == -ECONNREFUSED)
        return error_set(
            error, -EIO,
            "interrupted while the daemon was away, so frames may be missing at the end");
    return 0;
}
