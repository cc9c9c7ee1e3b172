/* A copy of a stream's newest frame, with the description that belongs to it. */
#include "client/flow/latest_frame.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "common/contract/part.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int attach(struct latest_frame *latest, struct error *error)
{
    const struct sigpipe_consumer_options options = {
        .mode = SIGPIPE_LATEST,
        .connection = {latest->runtime_dir, latest->name, SIGPIPE_NO_RECONNECT},
    };
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&latest->consumer, latest->stream, &options, &refusal);

    latest->is_described = false;
    if (result < 0)
        return error_set(error, result == -ETIMEDOUT ? -EIO : result, "%s", refusal.message);
    return 0;
}

static bool describes(const json_t *description, const struct sigpipe_frame *frame)
{
    const struct sigpipe_stream_info *shape = frame->info;

    return frame->generation == member_count(description, "generation") &&
           strcmp(shape->format, member_text(description, "format")) == 0 &&
           shape->samples == member_count(description, "samples") &&
           shape->channels == member_count(description, "channels") &&
           shape->line_bits == member_count(description, "line_bits");
}

static int make_room(struct latest_frame *latest, size_t bytes, struct error *error)
{
    if (latest->copy && bytes <= latest->capacity)
        return 0;
    char *copy = realloc(latest->copy, bytes + PIECE_SLACK);

    if (!copy)
        return error_set(error, -ENOMEM, "out of memory for a frame of %zu bytes", bytes);
    memset(copy + bytes, 0, PIECE_SLACK);
    latest->frame.data = latest->copy = copy;
    latest->capacity = bytes;
    return 0;
}

static int take_description(struct latest_frame *latest, const json_t *description,
                            struct error *error)
{
    struct values values = {0};
    json_t *copy = json_deep_copy(description); /* which another thread may own */
    int result =
        copy ? values_init(&values, copy, error) : error_set(error, -ENOMEM, "out of memory");

    if (result < 0) {
        values_free(&values);
        json_decref(copy);
        return result;
    }
    values_free(&latest->values);
    json_decref(latest->description);
    latest->values = values;
    latest->description = copy;
    return 0;
}

/* -ESTALE: the settings have changed since this frame was made. */
static int learn(struct latest_frame *latest, const struct sigpipe_frame *frame,
                 struct error *error)
{
    json_t *description = NULL;
    int result = control_describe(latest->runtime_dir, latest->stream, &description, error);

    if (result == 0)
        result =
            describes(description, frame) ? take_description(latest, description, error) : -ESTALE;
    json_decref(description);
    latest->is_described = result == 0;
    return result == -ETIMEDOUT ? -EIO : result;
}

static void copy_frame(struct latest_frame *latest, const struct sigpipe_frame *frame)
{
    latest->shape = *frame->info;
    latest->frame = *frame;
    latest->frame.info = &latest->shape;
    latest->frame.data = memcpy(latest->copy, frame->data, frame->bytes);
    latest->taken++;
}

static int keep(struct latest_frame *latest, const struct sigpipe_frame *frame, struct error *error)
{
    int result = make_room(latest, frame->bytes, error);

    if (result == 0 &&
        (frame->resumed || !latest->is_described || !describes(latest->description, frame)))
        result = learn(latest, frame, error);
    if (result == 0)
        copy_frame(latest, frame);
    return result;
}

int latest_frame_adopt(struct latest_frame *latest, const struct sigpipe_frame *frame,
                       const json_t *description, struct error *error)
{
    int result = make_room(latest, frame->bytes, error);

    latest->is_described = false;
    if (result == 0 && !json_equal(description, latest->description))
        result = take_description(latest, description, error);
    if (result == 0)
        copy_frame(latest, frame);
    return result;
}

/* -ESTALE: something came, but no frame to keep. */
static int take_next(struct latest_frame *latest, int timeout_ms, struct error *error)
{
    struct sigpipe_frame frame;
    int result = sigpipe_consumer_next(latest->consumer, &frame, timeout_ms);

    if (result == SIGPIPE_FRAME) {
        result = keep(latest, &frame, error);
        if (result == 0)
            latest->times = frame_times(latest->consumer, &frame);
        sigpipe_consumer_release(latest->consumer, &frame);
    } else if (result > 0 || stop_is_wait(result)) {
        result = -ESTALE;
    } else {
        error_format(error, "%s", sigpipe_consumer_error(latest->consumer));
        latest_frame_detach(latest);
    }
    return result;
}

int latest_frame_take(struct latest_frame *latest, int timeout_ms, struct error *error)
{
    int result = latest->consumer ? 0 : attach(latest, error);
    uint64_t now = clock_now_ns();
    uint64_t deadline = now + (uint64_t)timeout_ms * NS_PER_MS;

    if (result < 0)
        return result;
    do
        result = take_next(latest, (int)divide_up(deadline - now, NS_PER_MS), error);
    while (result == -ESTALE && (now = clock_now_ns()) < deadline);
    return result == -ESTALE ? error_set(error, -ETIMEDOUT, "no frame came") : result;
}

void latest_frame_detach(struct latest_frame *latest)
{
    sigpipe_consumer_close(latest->consumer);
    latest->consumer = NULL;
}

void latest_frame_free(struct latest_frame *latest)
{
    latest_frame_detach(latest);
    values_free(&latest->values);
    json_decref(latest->description);
    free(latest->copy);
    *latest = (struct latest_frame){0};
}
