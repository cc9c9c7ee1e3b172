/* Looks at the daemon's status on behalf of `record` or `feed`, and says what they wait for. */
#include "client/flow/watch.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/say.h"
#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TICK_NS (750 * NS_PER_MS)
#define TICKS_A_LOOK 8 /* while frames flow and all seems well */
#define LONG_HELD_S 3

struct watch {
    enum watch_role role;
    const char *runtime_dir;
    const char *input;
    const _Atomic uint64_t *frames;
    pthread_t thread;
    int end_fd;

    bool was_alone; /* at the last look. It takes two, so that a late start is not remarked on */
    bool said_alone;
    bool said_held;
    bool had_no_engine; /* at the last look */
    bool said_no_engine;
};

static bool is_attached(const json_t *client)
{
    return json_is_object(client) && !json_is_false(json_object_get(client, "attached"));
}

static bool comes_from(const json_t *stream, const char *input)
{
    return strcmp(member_text(stream, "name"), input) == 0 ||
           strcmp(member_text(stream, "input"), input) == 0;
}

static bool has_consumer(const json_t *stream)
{
    const json_t *consumer;
    size_t i;

    json_array_foreach (json_object_get(stream, "consumers"), i, consumer)
        if (is_attached(consumer))
            return true;
    return false;
}

/* Whether the other end is missing: the producer, or every consumer. */
static bool is_alone(const struct watch *watch, const json_t *status)
{
    const json_t *stream;
    size_t i;

    json_array_foreach (json_object_get(status, "streams"), i, stream)
        if (comes_from(stream, watch->input) &&
            (watch->role == WATCH_FOR_PRODUCER
                 ? has_consumer(stream)
                 : json_is_object(json_object_get(stream, "producer"))))
            return false;
    return true;
}

/* An input's holders are also its pipelines, whose own holders are the ones to name. */
static void tell_holders(struct watch *watch, const json_t *stream)
{
    const json_t *consumer;
    size_t i;

    json_array_foreach (json_object_get(stream, "consumers"), i, consumer) {
        const char *name = member_text(consumer, "name");

        if (!member_named(stream, "held_by", name))
            continue;
        say("%s has been held back for %.0f s by %s%s", member_text(stream, "name"),
            member_number(stream, "held_s"), name,
            is_attached(consumer) ? ", which takes no frames"
                                  : ", which is awaited and not attached");
        watch->said_held = true;
    }
}

static void tell_of_engines(struct watch *watch, const json_t *status)
{
    const json_t *engine;
    bool has_none = true;
    size_t i;

    json_array_foreach (json_object_get(status, "engines"), i, engine)
        has_none &= strcmp(member_text(engine, "state"), "serving") != 0;
    if (has_none && watch->had_no_engine && !watch->said_no_engine) {
        say("waiting for an engine: none serves; status gives its last fault");
        watch->said_no_engine = true;
    }
    watch->had_no_engine = has_none;
}

static void look(struct watch *watch, const json_t *status, bool flows)
{
    bool feeds = watch->role == WATCH_FOR_PRODUCER;
    bool alone = !watch->said_alone && (feeds || !flows) && is_alone(watch, status);
    const json_t *stream;
    size_t i;

    watch->said_alone |= alone && watch->was_alone;
    if (alone && watch->was_alone && feeds)
        say("nothing consumes %s or a pipeline of it; start a consumer, such as record",
            watch->input);
    else if (alone && watch->was_alone)
        say("waiting for a producer: %s has none", watch->input);
    watch->was_alone = alone;
    if (feeds)
        tell_of_engines(watch, status);
    if (!feeds || watch->said_held)
        return;
    json_array_foreach (json_object_get(status, "streams"), i, stream)
        if (comes_from(stream, watch->input) && member_number(stream, "held_s") >= LONG_HELD_S)
            tell_holders(watch, stream);
}

static bool has_more_to_say(const struct watch *watch)
{
    return !watch->said_alone ||
           (watch->role == WATCH_FOR_PRODUCER && !(watch->said_held && watch->said_no_engine));
}

static void *keep_watch(void *argument)
{
    struct watch *watch = argument;
    uint64_t seen = 0;
    int result = 0;

    for (uint64_t tick = 0; result != -EACCES && has_more_to_say(watch); tick++) {
        json_t *status = NULL;

        if (stop_wait(watch->end_fd, POLLIN, clock_now_ns() + TICK_NS) != -ETIMEDOUT)
            break;
        uint64_t frames = *watch->frames;
        bool flows = frames != seen;

        seen = frames;
        if (flows && !watch->was_alone && tick % TICKS_A_LOOK)
            continue;
        result = control_ask(watch->runtime_dir, "status", NULL, &status, &(struct error){""});
        if (result == 0)
            look(watch, status, flows);
        else
            watch->was_alone = false;
        json_decref(status);
    }
    return NULL;
}

struct watch *watch_start(enum watch_role role, const char *runtime_dir, const char *input,
                          const _Atomic uint64_t *frames)
{
    struct watch *watch = malloc(sizeof *watch);

    if (!watch)
        return NULL;
    *watch = (struct watch){role, runtime_dir, input, frames, .end_fd = eventfd(0, EFD_CLOEXEC)};
    if (watch->end_fd >= 0 &&
        stop_start_thread(&watch->thread, keep_watch, watch, &(struct error){""}) == 0)
        return watch;
    if (watch->end_fd >= 0)
        close(watch->end_fd);
    free(watch);
    return NULL;
}

void watch_stop(struct watch *watch)
{
    if (!watch)
        return;
    eventfd_write(watch->end_fd, 1);
    pthread_join(watch->thread, NULL);
    close(watch->end_fd);
    free(watch);
}
