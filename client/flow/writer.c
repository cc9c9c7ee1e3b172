/* The loop of `record`, and the consuming half of `process`. */
#include "client/flow/writer.h"

#include "client/cli/control.h"
#include "client/cli/stop.h"
#include "client/flow/frame_times.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define BATCH_BYTES (2 * MIB)
#define SLOTS_PER_BATCH_FRAME 2 /* the producer needs the other half meanwhile */
/* A pipe may stall, and the daemon cannot recall frames in hand for a source that cannot wait. */
#define SLOTS_PER_PIPED_FRAME 16

static int adopt_shape(struct writer *writer, const struct sigpipe_stream_info *shape,
                       struct geometry *geometry, struct error *error)
{
    uint32_t share = sink_is_file(writer->sink) ? SLOTS_PER_BATCH_FRAME : SLOTS_PER_PIPED_FRAME;

    writer->shape = *shape;
    writer->batch_frames =
        clamp_u64(min_u64(BATCH_BYTES / shape->frame_bytes, shape->slots / share), 1,
                  writer->is_latest ? 1 : BATCH_FRAMES);
    *geometry = (struct geometry){.samples = shape->samples,
                                  .lines = shape->lines,
                                  .channels = shape->channels,
                                  .planar = shape->layout == SIGPIPE_PLANAR,
                                  .line_bits = shape->line_bits};
    return format_parse(shape->format, &geometry->format, error);
}

int writer_attach(struct writer *writer, const char *stream,
                  const struct sigpipe_consumer_options *options, struct geometry *geometry,
                  struct error *error)
{
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&writer->consumer, stream, options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    writer->is_latest = options->mode == SIGPIPE_LATEST;
    return adopt_shape(writer, sigpipe_consumer_info(writer->consumer), geometry, error);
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

int writer_begin_file(struct writer *writer, struct geometry *geometry, struct error *error)
{
    writer->file_frames = writer->file_bytes = 0;
    writer->next_differs = false;
    return adopt_shape(writer, writer->next.info, geometry, error);
}

/* True too for a time before the period, where a clock was set back. */
static bool is_past_period(const struct writer *writer)
{
    return writer->next.timestamp_ns - writer->period_began_ns >= writer->split.ns;
}

/*
 * Times are the frames' own, and periods follow each other with no regard to files, so that streams
 * of one input stay in step.
 */
static void follow_period(struct writer *writer)
{
    uint64_t time_ns = writer->next.timestamp_ns;

    if (!writer->period_began_ns || time_ns < writer->period_began_ns)
        writer->period_began_ns = time_ns;
    else if (writer->split.ns)
        writer->period_began_ns = time_ns - (time_ns - writer->period_began_ns) % writer->split.ns;
}

static bool needs_new_file(const struct writer *writer)
{
    const struct split *split = &writer->split;
    bool differs = writer->next_differs;

    if (!writer->sink || (differs && writer_numbers_files(writer)))
        return true;
    if (!writer->file_frames)
        return differs && writer->renews && sink_is_in_place(writer->sink);
    if (split->bytes)
        return writer->file_bytes + writer->next.bytes > split->bytes;
    return split->ns && is_past_period(writer);
}

/* With a trigger, frames go back in the order in which they came. */
static int hand_back(struct writer *writer, const struct sigpipe_frame *frame)
{
    if (!writer->pretrigger)
        return sigpipe_consumer_release(writer->consumer, frame);
    pretrigger_release(writer->pretrigger);
    return 0;
}

/* Returns an enum sigpipe_event or EVENT_BURST_OVER, or fails with a message unless it waits. */
static int next_event(struct writer *writer, int timeout_ms, struct error *error)
{
    int event = writer->pretrigger
                    ? pretrigger_next(writer->pretrigger, &writer->next, timeout_ms, error)
                    : sigpipe_consumer_next(writer->consumer, &writer->next, timeout_ms);

    if (event == SIGPIPE_FRAME && writer->pretrigger) {
        writer->session = pretrigger_session(writer->pretrigger);
        writer->next_times = pretrigger_times(writer->pretrigger);
    } else if (event == SIGPIPE_FRAME) {
        sigpipe_consumer_position(writer->consumer, &writer->session);
        /* Asking in vain for an input's would cost as much as writing a small frame. */
        if (!writer->taken || writer->next_times.split || writer->next.resumed)
            writer->next_times = frame_times(writer->consumer, &writer->next);
    }
    if (stop_is_wait(event) || event == -EDEADLK)
        return -ETIMEDOUT;
    if (event < 0 && !writer->pretrigger)
        error_format(error, "%s", sigpipe_consumer_error(writer->consumer));
    return event < 0 ? -EIO : event;
}

/* Passes over a frame that comes before the start. What was missed up to the start is no gap. */
static bool is_early(struct writer *writer, struct sigpipe_frame *frame)
{
    struct start *start = &writer->start;

    if (!start->sequence && !start->has_tag)
        return false;
    uint64_t first = writer->session == start->session ? start->sequence : 0;

    if (frame->sequence < first || (start->has_tag && frame->tag != start->tag)) {
        hand_back(writer, frame);
        return true;
    }
    frame->missed = start->has_tag ? 0 : min_u64(frame->missed, frame->sequence - first);
    *start = (struct start){0};
    return false;
}

/* Takes an end mark, or else a frame: WRITER_BUSY. One to be written becomes `next`. */
static int receive(struct writer *writer, int timeout_ms, struct error *error)
{
    struct sigpipe_frame *frame = &writer->next;
    int event = next_event(writer, timeout_ms, error);

    if (event < 0)
        return event == -ETIMEDOUT ? WRITER_IDLE : event;
    writer->taken += event == SIGPIPE_FRAME;
    if (event == SIGPIPE_FRAME && is_early(writer, frame))
        return WRITER_BUSY;
    if (frame->missed && writer->missed == writer->missed_at_end &&
        (event == SIGPIPE_FRAME || event == EVENT_BURST_OVER))
        writer->first_gap = frame->sequence;
    writer->missed += frame->missed;
    if (event != SIGPIPE_FRAME) {
        writer->missed_at_end += frame->missed;
        if (event == EVENT_BURST_OVER)
            return WRITER_BURST_OVER;
        return event == SIGPIPE_FINISHED ? WRITER_FINISHED : WRITER_ABORTED;
    }
    frame->missed += writer->missed_at_end; /* by the producer before this one */
    writer->missed_at_end = 0;
    writer->has_next = true;
    writer->next_differs = frame->resumed || frame->generation != writer->generation;
    writer->generation = frame->generation;
    return WRITER_BUSY;
}

/* Moves `next` into the batch, if it belongs in this file. */
static int admit(struct writer *writer, size_t *count, struct error *error)
{
    const struct sigpipe_frame *frame = &writer->next;

    if (needs_new_file(writer))
        return WRITER_FULL;
    const char *field = changed_field(&writer->shape, frame->info);

    if (field)
        return error_set(error, -EIO,
                         "the stream changed its shape (%s) at frame %" PRIu64
                         "; record the rest to another file, or use --split",
                         field, frame->sequence);
    if (writer->renews && writer->next_differs)
        return WRITER_CHANGED;
    follow_period(writer);
    writer->file_frames++;
    writer->file_bytes += frame->bytes;
    writer->times[*count] = writer->next_times;
    writer->frames[(*count)++] = *frame;
    writer->has_next = false;
    return WRITER_BUSY;
}

/* A frame that was held when the consumer was dropped may have been overwritten meanwhile. */
static int release(struct writer *writer, const struct sigpipe_frame *frames, size_t count,
                   struct error *error)
{
    size_t kept = 0;
    int result = 0;

    while (result == 0 && kept < count && hand_back(writer, &frames[kept]) >= 0)
        result = doubt_tracker_add_frame(&writer->doubts, writer->session, frames[kept++].sequence,
                                         error);
    if (result < 0 || kept == count)
        return result;
    if (sink_is_file(writer->sink))
        result = sink_take_back(writer->sink, frames + kept, count - kept, error);
    if (result < 0)
        return result;
    return error_set(error, -ECONNABORTED, "%s; frames from %" PRIu64 " on %s",
                     sigpipe_consumer_error(writer->consumer), frames[kept].sequence,
                     sink_is_file(writer->sink) ? "are not in the file" : "may be damaged");
}

static int store(struct writer *writer, size_t count, struct error *error)
{
    int result = sink_write(writer->sink, writer->frames, writer->times, count, error);

    if (result == 0)
        return release(writer, writer->frames, count, error);
    if (count == 1 || !sink_is_file(writer->sink) ||
        (result != -ENOSPC && result != -EFBIG && result != -EDQUOT))
        return result;
    /* The disk has no room for all of them, but may have for some. */
    result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = sink_write(writer->sink, &writer->frames[i], &writer->times[i], 1, error);
        if (result == 0)
            result = release(writer, &writer->frames[i], 1, error);
    }
    return result;
}

int writer_step(struct writer *writer, int timeout_ms, struct error *error)
{
    uint64_t wanted = writer->limit ? writer->limit - writer->written : UINT64_MAX;
    int state = WRITER_BUSY;
    size_t count = 0;

    for (size_t tries = 0; state == WRITER_BUSY && count < wanted && tries < writer->batch_frames;
         tries++) {
        if (!writer->has_next)
            state = receive(writer, tries ? 0 : timeout_ms, error);
        if (writer->has_next)
            state = admit(writer, &count, error);
    }
    writer->written += count;
    int result = count ? store(writer, count, error) : 0;

    if (result == 0)
        result = doubt_tracker_collect(&writer->doubts, writer->consumer, error);
    if (result < 0)
        return result;
    if (count == wanted)
        return WRITER_LIMIT;
    return state == WRITER_IDLE && count ? WRITER_BUSY : state;
}

int writer_check_daemon(const char *runtime_dir, struct error *error)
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
