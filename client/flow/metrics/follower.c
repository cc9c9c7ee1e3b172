/* Follows a stream of --levels on a thread of its own, through live changes and restarts. */
#include "client/flow/metrics/follower.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "common/recipe/described.h"

#include <stdlib.h>

#define CONSUMER_NAME "metrics"
#define RETRY_NS (500 * NS_PER_MS)
#define LONGEST_WAIT_NS (60 * NS_PER_S) /* for one frame, in a single printing */

static void expire(struct follower *follower)
{
    pthread_mutex_lock(&follower->lock);
    follower->expires_ns = 0;
    pthread_mutex_unlock(&follower->lock);
}

/* Takes over `description`. */
static int learn(struct follower *follower, json_t *description, struct error *error)
{
    struct readings *readings = NULL;
    int result = readings_create(description, &readings, error);

    json_decref(description);
    pthread_mutex_lock(&follower->lock);
    if (readings)
        readings_inherit(readings, follower->readings);
    readings_free(follower->readings);
    follower->readings = readings;
    follower->expires_ns = 0;
    pthread_mutex_unlock(&follower->lock);
    return result;
}

int follower_attach(struct follower *follower, struct error *error)
{
    /* It sees every frame while it keeps up, and where it does not, it is the one that loses. */
    const struct sigpipe_consumer_options options = {
        .mode = SIGPIPE_YIELDING,
        .connection = {follower->runtime_dir, CONSUMER_NAME, SIGPIPE_NO_RECONNECT},
    };
    struct sigpipe_error refusal;
    json_t *description = NULL;
    int result = control_describe(follower->runtime_dir, follower->stream, &description, error);

    if (result == 0)
        result = learn(follower, description, error);
    if (result == 0) {
        result = sigpipe_consumer_open(&follower->consumer, follower->stream, &options, &refusal);
        if (result < 0)
            error_format(error, "%s", refusal.message);
    }
    follower->is_described = false;
    return result;
}

static void detach(struct follower *follower)
{
    sigpipe_consumer_close(follower->consumer);
    follower->consumer = NULL;
}

/* `seen_ns` is the time between frames so far, which counts where the settings give less. */
static uint64_t patience_ns(const struct readings *readings, uint64_t seen_ns)
{
    const json_t *description = readings->description;
    const json_t *list = json_object_get(description, "detections");
    const json_t *root = json_object_get(described_root(description), "settings");
    double interval =
        description_line_seconds(description) * member_number(list ? list : description, "lines");

    return freshness_ns(member_number(root, "stall_timeout"),
                        max_u64(clock_seconds_to_ns(fmin(interval, UINT32_MAX)), seen_ns));
}

/* So that no slot is held while the daemon is asked what the frame means, or a scrape is served. */
static int copy_frame(struct follower *follower, const struct sigpipe_frame *frame,
                      struct error *error)
{
    if (frame->bytes >= follower->capacity) {
        free(follower->copy);
        follower->capacity = 0;
        follower->copy = malloc(frame->bytes + 1);
        if (!follower->copy)
            return error_set(error, -ENOMEM, "out of memory");
        follower->capacity = frame->bytes + 1;
    }
    memcpy(follower->copy, frame->data, frame->bytes);
    return 0;
}

static int follow_settings(struct follower *follower, const struct sigpipe_frame *frame,
                           struct error *error)
{
    const json_t *was = follower->readings->description;

    if (follower->is_described && !frame->resumed &&
        frame->generation == member_count(was, "generation"))
        return 0;
    json_t *now = description_of_frame(follower->runtime_dir, was, frame);

    follower->is_described = true;
    if (json_equal(now, was)) {
        json_decref(now);
        return 0;
    }
    if (json_object_get(now, "settings"))
        return learn(follower, now, error);
    json_decref(now);
    return error_set(error, -EIO, "the daemon does not tell the settings of its frames");
}

static int take_frame(struct follower *follower, struct sigpipe_frame *frame, struct error *error)
{
    struct sigpipe_stream_info shape = *frame->info;
    int result = copy_frame(follower, frame, error);

    if (sigpipe_consumer_release(follower->consumer, frame) < 0 && result == 0)
        result = error_set(error, -EIO, "%s", sigpipe_consumer_error(follower->consumer));
    frame->info = &shape;
    if (result == 0)
        result = follow_settings(follower, frame, error);
    frame->info = NULL;
    if (result < 0)
        return result;
    pthread_mutex_lock(&follower->lock);
    uint64_t now_ns = clock_now_ns();

    readings_add(follower->readings, follower->copy, frame->lines, frame->omitted, now_ns);
    follower->expires_ns =
        now_ns + patience_ns(follower->readings, cadence_note(&follower->cadence, now_ns));
    follower->missed += frame->missed;
    pthread_mutex_unlock(&follower->lock);
    follower->told.text[0] = '\0';
    return 0;
}

static int take_next(struct follower *follower, struct error *error)
{
    struct sigpipe_frame frame;
    int event = sigpipe_consumer_next(follower->consumer, &frame, STOP_POLL_MS);

    if (event == SIGPIPE_FRAME)
        return take_frame(follower, &frame, error);
    if (stop_is_wait(event))
        return 0;
    if (event < 0)
        return error_set(error, event, "%s", sigpipe_consumer_error(follower->consumer));
    pthread_mutex_lock(&follower->lock);
    follower->expires_ns = 0;
    follower->missed += frame.missed;
    pthread_mutex_unlock(&follower->lock);
    return 0;
}

static void tell(struct follower *follower, const struct error *error)
{
    if (!stop_requested() && strcmp(error->text, follower->told.text) != 0)
        print_message("--levels %s: %s", follower->stream, error->text);
    follower->told = *error;
}

static void *run(void *argument)
{
    struct follower *follower = argument;
    uint64_t deadline_ns = NO_DEADLINE;
    uint64_t retry_ns = 0;
    struct error error;

    if (follower->is_once)
        deadline_ns = clock_now_ns() + min_u64(patience_ns(follower->readings, 0), LONGEST_WAIT_NS);
    while (!stop_requested() && !(follower->is_once && follower->expires_ns)) {
        if (clock_now_ns() >= deadline_ns) {
            tell(follower, &(struct error){"no frame came, so it has no values"});
            break;
        }
        if (!follower->consumer) {
            stop_sleep_until(retry_ns);
            retry_ns = clock_now_ns() + RETRY_NS;
        }
        if ((follower->consumer ? take_next : follower_attach)(follower, &error) < 0) {
            tell(follower, &error);
            detach(follower);
            expire(follower);
        }
    }
    detach(follower);
    return NULL;
}

int follower_start(struct follower *follower, struct error *error)
{
    int result = stop_start_thread(&follower->thread, run, follower, error);

    follower->is_running = result == 0;
    return result;
}

void follower_join(struct follower *follower)
{
    if (follower->is_running)
        pthread_join(follower->thread, NULL);
    follower->is_running = false;
}

void follower_free(struct follower *follower)
{
    follower_join(follower);
    detach(follower);
    readings_free(follower->readings);
    free(follower->copy);
}
