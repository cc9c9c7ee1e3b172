/* The daemon's input, as a live source fills it. */
#include "client/tools/inlet/inlet.h"

#include "client/cli/say.h"
#include "client/cli/stop.h"
#include "client/flow/feeder.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>

#define RETRY_NS (20 * NS_PER_MS)
#define TEND_NS (STOP_POLL_MS * NS_PER_MS / 2)

int inlet_learn(struct inlet *inlet, struct error *error)
{
    struct input_settings input;
    json_t *description = NULL;
    const char *key;

    input_settings_init(&input);
    int result = name_check(inlet->connection.name, error) < 0
                     ? args_blame_key("name", error)
                     : feeder_learn_input(inlet->connection.runtime_dir, inlet->name, &input,
                                          &description, error);

    if (result == 0)
        result = input_geometry(&input, &inlet->geometry, &key, error);
    if (result == 0)
        inlet->depth = input.shift + input_bits(&input);
    json_decref(description);
    settings_free(&input.base);
    return result;
}

int inlet_open(struct inlet *inlet, struct error *error)
{
    int32_t patience_ms = inlet->connection.reconnect_timeout_ms;
    uint64_t give_up_ns = patience_ms ? clock_now_ns() + patience_ms * NS_PER_MS : NO_DEADLINE;
    struct feeder feeder = {0};
    int result;

    while ((result = feeder_attach(&feeder, inlet->name, &inlet->geometry, &inlet->connection,
                                   error)) == -ECONNREFUSED &&
           clock_now_ns() < give_up_ns && !stop_requested())
        stop_sleep_until(clock_now_ns() + RETRY_NS);
    inlet->producer = feeder.producer;
    if (result == 0 && inlet->cannot_wait)
        sigpipe_producer_cannot_wait(inlet->producer);
    if (result == 0 && !inlet->monitor && !inlet->quiet)
        inlet->monitor = stall_monitor_start(MONITOR_FOR_PRODUCER, inlet->connection.runtime_dir,
                                             inlet->name, &inlet->frames);
    return result;
}

static int checked(const struct inlet *inlet, int result, struct error *error)
{
    return result < 0 ? error_set(error, -EIO, "%s", sigpipe_producer_error(inlet->producer)) : 0;
}

int inlet_acquire(struct inlet *inlet, struct sigpipe_slot *slot, int timeout_ms,
                  struct error *error)
{
    int result = sigpipe_producer_acquire(inlet->producer, slot, timeout_ms);

    if (result == -ETIMEDOUT || result == -EINTR || result == -EDEADLK)
        return -EAGAIN;
    return checked(inlet, result, error);
}

int inlet_commit(struct inlet *inlet, const struct sigpipe_slot *slot, struct error *error)
{
    inlet->frames++;
    return checked(inlet, sigpipe_producer_commit(inlet->producer, slot), error);
}

int inlet_skip(struct inlet *inlet, uint64_t frames, struct error *error)
{
    inlet->lost += frames;
    return frames ? checked(inlet, sigpipe_producer_skip(inlet->producer, frames), error) : 0;
}

int inlet_tend(struct inlet *inlet, struct error *error)
{
    if (!inlet->producer || clock_now_ns() < inlet->tend_at_ns)
        return 0;
    inlet->tend_at_ns = clock_now_ns() + TEND_NS;
    return feeder_tend(inlet->producer, error);
}

int inlet_close(struct inlet *inlet, int result, struct error *error)
{
    struct sigpipe_producer *producer = inlet->producer;

    inlet->producer = NULL;
    return feeder_end(producer, result, error);
}

void inlet_report(struct inlet *inlet, const char *source)
{
    stall_monitor_stop(inlet->monitor);
    inlet->monitor = NULL;
    say("%s: %" PRIu64 " frame%s fed, %" PRIu64 " lost", source, inlet->frames,
        plural(inlet->frames), inlet->lost);
}
