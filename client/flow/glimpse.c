/* A copy of a stream's newest frame, with the description that belongs to it. */
#include "client/flow/glimpse.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "common/base/clock.h"
#include "common/recipe/part.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int attach(struct glimpse *glimpse, struct error *error)
{
    const struct sigpipe_consumer_options options = {
        .mode = SIGPIPE_LATEST,
        .connection = {glimpse->runtime_dir, glimpse->name, SIGPIPE_NO_RECONNECT},
    };
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&glimpse->consumer, glimpse->stream, &options, &refusal);

    glimpse->is_described = false;
    if (result == 0)
        return 0;
    glimpse->consumer = NULL;
    return error_set(error, result == -ETIMEDOUT ? -EIO : result, "%s", refusal.message);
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

static int make_room(struct glimpse *glimpse, size_t bytes, struct error *error)
{
    if (bytes <= glimpse->capacity)
        return 0;
    char *copy = realloc(glimpse->copy, bytes + PIECE_SLACK);

    if (!copy)
        return error_set(error, -ENOMEM, "out of memory for a frame of %zu bytes", bytes);
    memset(copy + bytes, 0, PIECE_SLACK);
    glimpse->frame.data = glimpse->copy = copy;
    glimpse->capacity = bytes;
    return 0;
}

/* -ESTALE: the settings have changed since this frame was made. */
static int learn(struct glimpse *glimpse, const struct sigpipe_frame *frame, struct error *error)
{
    json_t *description = NULL;
    struct values values = {0};
    int result = control_describe(glimpse->runtime_dir, glimpse->stream, &description, error);

    glimpse->is_described = false;
    if (result == 0)
        result = describes(description, frame) ? values_init(&values, description, error) : -ESTALE;
    if (result < 0) {
        values_free(&values);
        json_decref(description);
        return result == -ETIMEDOUT ? -EIO : result;
    }
    values_free(&glimpse->values);
    json_decref(glimpse->description);
    glimpse->values = values;
    glimpse->description = description;
    glimpse->is_described = true;
    return 0;
}

static int keep(struct glimpse *glimpse, const struct sigpipe_frame *frame, struct error *error)
{
    int result = frame->lines ? make_room(glimpse, frame->bytes, error) : -ESTALE;

    if (result == 0 &&
        (frame->resumed || !glimpse->is_described || !describes(glimpse->description, frame)))
        result = learn(glimpse, frame, error);
    if (result < 0)
        return result;
    glimpse->shape = *frame->info;
    glimpse->frame = *frame;
    glimpse->frame.info = &glimpse->shape;
    glimpse->frame.data = memcpy(glimpse->copy, frame->data, frame->bytes);
    glimpse->taken++;
    return 0;
}

/* -ESTALE: something came, but no frame to keep. */
static int take_next(struct glimpse *glimpse, int timeout_ms, struct error *error)
{
    struct sigpipe_frame frame;
    int result = sigpipe_consumer_next(glimpse->consumer, &frame, timeout_ms);

    if (result == SIGPIPE_FRAME) {
        result = keep(glimpse, &frame, error);
        sigpipe_consumer_release(glimpse->consumer, &frame);
    } else if (result > 0 || result == -EINTR || result == -ETIMEDOUT) {
        result = -ESTALE;
    } else {
        error_format(error, "%s", sigpipe_consumer_error(glimpse->consumer));
        glimpse_detach(glimpse);
    }
    return result;
}

int glimpse_take(struct glimpse *glimpse, int timeout_ms, struct error *error)
{
    int result = glimpse->consumer ? 0 : attach(glimpse, error);
    uint64_t now = clock_now_ns();
    uint64_t deadline = now + (uint64_t)timeout_ms * NS_PER_MS;

    if (result < 0)
        return result;
    do
        result = take_next(glimpse, (int)divide_up(deadline - now, NS_PER_MS), error);
    while (result == -ESTALE && (now = clock_now_ns()) < deadline);
    return result == -ESTALE ? error_set(error, -ETIMEDOUT, "no frame came") : result;
}

void glimpse_detach(struct glimpse *glimpse)
{
    sigpipe_consumer_close(glimpse->consumer);
    glimpse->consumer = NULL;
}

void glimpse_free(struct glimpse *glimpse)
{
    glimpse_detach(glimpse);
    values_free(&glimpse->values);
    json_decref(glimpse->description);
    free(glimpse->copy);
    *glimpse = (struct glimpse){0};
}
