/* A thread that takes each frame of a stream as it comes. */
#include "client/tools/view/follower.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>

#define LOOK_UP_MS 100 /* how often the thread looks whether to end */
#define RETRY_NS (500 * NS_PER_MS)

struct reader {
    struct follower *follower;
    struct sigpipe_consumer *consumer;
    uint32_t session;  /* of the last frame */
    uint64_t position; /* where the last consumer had come to */
};

bool members_agree(const json_t *a, const json_t *b, const char *const *names)
{
    for (; *names; names++) {
        const json_t *one = json_object_get(a, *names);
        const json_t *other = json_object_get(b, *names);

        if (one != other && !json_equal(one, other))
            return false;
    }
    return true;
}

/* Takes over `description`. */
static int learn(struct follower *follower, json_t *description, struct error *error)
{
    struct values values = {0};
    int result = values_init(&values, description, error);

    pthread_mutex_lock(&follower->lock);
    if (result == 0)
        result = follower->kind->learn(follower, description, &values, error);
    if (result == 0) {
        values_free(&follower->values);
        json_decref(follower->description);
        follower->values = values;
        follower->description = description;
        follower->result = 0;
    } else {
        values_free(&values);
        json_decref(description);
    }
    pthread_cond_broadcast(&follower->changed);
    pthread_mutex_unlock(&follower->lock);
    return result;
}

static void lose(struct follower *follower)
{
    pthread_mutex_lock(&follower->lock);
    if (follower->kind->lose)
        follower->kind->lose(follower);
    follower->stamp++;
    pthread_cond_broadcast(&follower->changed);
    pthread_mutex_unlock(&follower->lock);
}

static int attach(struct reader *reader, struct error *error)
{
    struct follower *follower = reader->follower;
    const struct sigpipe_consumer_options options = {
        .mode = SIGPIPE_YIELDING,
        .connection = {follower->runtime_dir, "view", SIGPIPE_NO_RECONNECT},
    };
    struct sigpipe_error refusal;
    json_t *description = NULL;
    uint32_t session;
    int result = sigpipe_consumer_open(&reader->consumer, follower->stream, &options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    uint64_t position = sigpipe_consumer_position(reader->consumer, &session);

    if (follower->description && position != (session == reader->session ? reader->position : 0))
        lose(follower);
    result = control_describe(follower->runtime_dir, follower->stream, &description, error);
    return result < 0 ? result : learn(follower, description, error);
}

static int keep(struct reader *reader, const struct sigpipe_frame *frame, struct error *error)
{
    struct follower *follower = reader->follower;
    const json_t *known = follower->description;
    uint32_t session;
    int result = 0;

    if (frame->resumed || frame->generation != member_count(known, "generation"))
        result = learn(follower, description_of_frame(follower->runtime_dir, known, frame), error);
    if (result < 0)
        return result;
    sigpipe_consumer_position(reader->consumer, &session);
    pthread_mutex_lock(&follower->lock);
    follower->shape = *frame->info;
    follower->stamp++;
    follower->kind->keep(follower, frame, session != reader->session);
    reader->session = session;
    pthread_cond_broadcast(&follower->changed);
    pthread_mutex_unlock(&follower->lock);
    return 0;
}

static int take_next(struct reader *reader, struct error *error)
{
    struct sigpipe_frame frame;
    int result = sigpipe_consumer_next(reader->consumer, &frame, LOOK_UP_MS);

    if (result > 0 && frame.missed)
        lose(reader->follower);
    if (result > 0 || stop_is_wait(result))
        return 0;
    if (result < 0)
        return error_set(error, result, "%s", sigpipe_consumer_error(reader->consumer));
    result = keep(reader, &frame, error);
    sigpipe_consumer_release(reader->consumer, &frame);
    return result;
}

/* With the lock held. It tries again when a page asks, and now and then for one that is hidden. */
static void fail(struct follower *follower, int result, const struct error *error)
{
    uint64_t retry = clock_now_ns() + RETRY_NS;

    follower->result = result == -EINVAL ? result : -EIO;
    follower->why = *error;
    pthread_cond_broadcast(&follower->changed);
    while (follower->result != -EAGAIN && !follower->closing && follower_await(follower, retry))
        continue;
}

static void *follow(void *argument)
{
    struct follower *follower = argument;
    struct reader reader = {.follower = follower};
    struct error error;

    for (bool closing = false; !closing;) {
        bool was_attached = reader.consumer;
        int result = was_attached ? take_next(&reader, &error) : attach(&reader, &error);

        if (result < 0 && was_attached)
            reader.position = sigpipe_consumer_position(reader.consumer, &(uint32_t){0});
        if (result < 0) {
            sigpipe_consumer_close(reader.consumer);
            reader.consumer = NULL;
        }
        pthread_mutex_lock(&follower->lock);
        if (result < 0 && !was_attached)
            fail(follower, result, &error);
        closing = follower->closing;
        pthread_mutex_unlock(&follower->lock);
    }
    sigpipe_consumer_close(reader.consumer);
    return NULL;
}

bool follower_await(struct follower *follower, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);

    return pthread_cond_timedwait(&follower->changed, &follower->lock, &deadline) == 0;
}

static void release(struct follower *follower)
{
    follower->kind->release(follower);
    values_free(&follower->values);
    json_decref(follower->description);
    pthread_cond_destroy(&follower->changed);
    free(follower);
}

int follower_open(const struct follower *wanted, struct follower **follower, struct error *error)
{
    struct follower *made = calloc(1, wanted->kind->bytes);
    pthread_condattr_t monotonic;

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    *made = *wanted;
    made->result = error_set(&made->why, -EAGAIN, "the daemon does not answer");
    made->stamp = clock_now_ns();
    pthread_mutex_init(&made->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&made->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    int result = stop_start_thread(&made->thread, follow, made, error);

    if (result < 0)
        release(made);
    else
        *follower = made;
    return result;
}

void follower_close(struct follower *follower)
{
    pthread_mutex_lock(&follower->lock);
    follower->closing = true;
    pthread_cond_broadcast(&follower->changed);
    pthread_mutex_unlock(&follower->lock);
    pthread_join(follower->thread, NULL);
    release(follower);
}
