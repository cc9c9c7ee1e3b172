/* Keeps a stream that has its --frames from starving the others of the same recording. */
#include "client/flow/unblock.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/say.h"
#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define LOOK_NS (20 * NS_PER_MS)

static bool holds_input(const struct track *track, const json_t *status)
{
    const char *name = track->plan->consumer.connection.name;
    const json_t *stream = member_named(status, "streams", track->stream);
    const json_t *input = member_named(status, "streams", track->input);

    return json_is_false(json_object_get(member_named(stream, "consumers", name), "attached")) &&
           member_named(stream, "held_by", name) &&
           (stream == input || member_named(input, "held_by", track->stream));
}

static bool has_nothing_coming(const struct track *track, const json_t *status)
{
    const json_t *stream = member_named(status, "streams", track->stream);
    const json_t *seat = member_named(stream, "consumers", track->plan->consumer.connection.name);

    return seat && !member_count(seat, "held") && !member_count(stream, "in_flight");
}

/* A track counts a frame before it releases it, so this is never behind an earlier status. */
static bool wants_more(const struct track *track)
{
    return !track->ended && track->drain.written < track->drain.limit;
}

/* Another of the same input that wants more; with `status`, only one that has nothing coming. */
static const struct track *find_wanting(const struct track *track, const json_t *status)
{
    for (const struct track *other = track->all; other < track->all + track->count; other++)
        if (strcmp(other->input, track->input) == 0 && wants_more(other) &&
            (!status || has_nothing_coming(other, status)))
            return other;
    return NULL;
}

static const struct track *find_starved(const struct track *track)
{
    json_t *status = NULL;
    int result = control_ask(track->plan->consumer.connection.runtime_dir, "status", NULL, &status,
                             &(struct error){""});
    const struct track *starved =
        result == 0 && holds_input(track, status) ? find_wanting(track, status) : NULL;

    json_decref(status);
    return starved;
}

static void pass_over(const struct track *track, const struct track *starved)
{
    struct sigpipe_consumer *consumer;
    uint64_t frames = 0;

    if (sigpipe_consumer_open(&consumer, track->stream, &track->plan->consumer, NULL) < 0)
        return;
    while (wants_more(starved) && !stop_requested()) {
        struct sigpipe_frame frame;
        int event = sigpipe_consumer_next(consumer, &frame, LOOK_NS / NS_PER_MS);

        if (event == SIGPIPE_FRAME && sigpipe_consumer_release(consumer, &frame) == 0)
            frames++;
        else if (event < 0 && event != -ETIMEDOUT && event != -EINTR)
            break;
    }
    sigpipe_consumer_close(consumer);
    say("%s: passed over %" PRIu64 " more frame%s, since keeping them for wait_for held %s back",
        track->stream, frames, plural(frames), starved->stream);
}

void unblock_others(const struct track *track)
{
    while (find_wanting(track, NULL) && !stop_requested()) {
        const struct track *starved = find_starved(track);

        if (starved)
            pass_over(track, starved);
        stop_sleep_until(clock_now_ns() + LOOK_NS);
    }
}
