/* Keeps a stream that has its --frames from starving the others of the same recording. */
#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/flow/recorder.h"

#include <inttypes.h>
#include <string.h>

#define LOOK_NS (20 * NS_PER_MS)

static bool holds_input(const struct recorder *recorder, const json_t *status)
{
    const char *name = recorder->plan->consumer.connection.name;
    const json_t *stream = member_named(status, "streams", recorder->stream);

    if (!json_is_false(json_object_get(member_named(stream, "consumers", name), "attached")))
        return false;
    /* Each stream on the way up is held by the one that reads it. */
    for (size_t steps = 0; steps < LIMIT_STREAMS && member_named(stream, "held_by", name);
         steps++) {
        name = member_text(stream, "name");
        if (strcmp(name, recorder->input) == 0)
            return true;
        stream = member_named(status, "streams", member_text(stream, "input"));
    }
    return false;
}

static bool has_nothing_coming(const struct recorder *recorder, const json_t *status)
{
    const json_t *stream = member_named(status, "streams", recorder->stream);
    const json_t *subscriber =
        member_named(stream, "consumers", recorder->plan->consumer.connection.name);

    return subscriber && !member_count(subscriber, "held") &&
           member_count(stream, "in_flight") == member_count(stream, "open_group");
}

/* A recorder counts a frame before it releases it, so this is never behind an earlier status. */
static bool wants_more(const struct recorder *recorder)
{
    return !recorder->ended && recorder->writer.written < recorder->writer.limit;
}

/* Another of the same input that wants more; with `status`, only one that has nothing coming. */
static const struct recorder *find_wanting(const struct recorder *recorder, const json_t *status)
{
    for (const struct recorder *other = recorder->all; other < recorder->all + recorder->count;
         other++)
        if (strcmp(other->input, recorder->input) == 0 && wants_more(other) &&
            (!status || has_nothing_coming(other, status)))
            return other;
    return NULL;
}

static void pass_over(const struct recorder *recorder, const struct recorder *starved)
{
    struct sigpipe_consumer *consumer;
    uint64_t frames = 0;

    if (sigpipe_consumer_open(&consumer, recorder->stream, &recorder->plan->consumer, NULL) < 0)
        return;
    while (wants_more(starved) && !stop_requested()) {
        struct sigpipe_frame frame;
        int event = sigpipe_consumer_next(consumer, &frame, LOOK_NS / NS_PER_MS);

        if (event == SIGPIPE_FRAME && sigpipe_consumer_release(consumer, &frame) == 0)
            frames++;
        else if (event < 0 && !stop_is_wait(event))
            break;
    }
    sigpipe_consumer_close(consumer);
    print_message("%s: passed over %" PRIu64
                  " more frame%s, since keeping them for wait_for held %s back",
                  recorder->stream, frames, plural(frames), starved->stream);
}

void prevent_starvation(const struct recorder *recorder)
{
    while (find_wanting(recorder, NULL) && !stop_requested()) {
        json_t *status = NULL;

        control_ask(recorder->plan->consumer.connection.runtime_dir, "status", NULL, &status,
                    &(struct error){""});
        const struct recorder *starved =
            holds_input(recorder, status) ? find_wanting(recorder, status) : NULL;

        json_decref(status);
        if (starved)
            pass_over(recorder, starved);
        stop_sleep_until(clock_now_ns() + LOOK_NS);
    }
}
