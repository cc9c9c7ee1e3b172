/* The daemon's input, as a live source fills it. */
#include "client/tools/input/live_input.h"

#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/flow/feeder.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>

#define RETRY_NS (20 * NS_PER_MS)
#define TEND_NS (STOP_POLL_MS * NS_PER_MS / 2)

int live_input_learn(struct live_input *input, struct error *error)
{
    struct input_settings settings;
    json_t *description = NULL;
    const char *key;

    input_settings_init(&settings);
    int result = feeder_learn_input(input->connection.runtime_dir, input->name, &settings,
                                    &description, error);

    if (result == 0)
        result = input_geometry(&settings, &input->geometry, &key, error);
    if (result == 0)
        input->depth = settings.shift + input_bits(&settings);
    json_decref(description);
    settings_free(&settings.base);
    return result;
}

int live_input_open(struct live_input *input, struct error *error)
{
    int32_t patience_ms = input->connection.reconnect_timeout_ms;
    uint64_t give_up_ns = patience_ms ? clock_now_ns() + patience_ms * NS_PER_MS : NO_DEADLINE;
    struct feeder feeder = {0};
    int result;

    while ((result = feeder_attach(&feeder, input->name, &input->geometry, &input->connection,
                                   error)) == -ECONNREFUSED &&
           clock_now_ns() < give_up_ns && !stop_requested())
        stop_sleep_until(clock_now_ns() + RETRY_NS);
    input->producer = feeder.producer;
    if (result == 0 && input->cannot_wait)
        sigpipe_producer_cannot_wait(input->producer);
    if (result == 0 && !input->monitor && !input->quiet)
        input->monitor = stall_monitor_start(MONITOR_FOR_PRODUCER, input->connection.runtime_dir,
                                             input->name, &input->frames);
    return result;
}

static int checked(const struct live_input *input, int result, struct error *error)
{
    return result < 0 ? error_set(error, -EIO, "%s", sigpipe_producer_error(input->producer)) : 0;
}

int live_input_acquire(struct live_input *input, struct sigpipe_slot *slot, int timeout_ms,
                       struct error *error)
{
    int result = sigpipe_producer_acquire(input->producer, slot, timeout_ms);

    if (result == -ETIMEDOUT || result == -EINTR || result == -EDEADLK)
        return -EAGAIN;
    return checked(input, result, error);
}

int live_input_commit(struct live_input *input, const struct sigpipe_slot *slot,
                      struct error *error)
{
    input->frames++;
    return checked(input, sigpipe_producer_commit(input->producer, slot), error);
}

int live_input_skip(struct live_input *input, uint64_t frames, struct error *error)
{
    input->lost += frames;
    return frames ? checked(input, sigpipe_producer_skip(input->producer, frames), error) : 0;
}

int live_input_tend(struct live_input *input, struct error *error)
{
    if (!input->producer || clock_now_ns() < input->tend_at_ns)
        return 0;
    input->tend_at_ns = clock_now_ns() + TEND_NS;
    return feeder_tend(input->producer, error);
}

int live_input_close(struct live_input *input, int result, struct error *error)
{
    struct sigpipe_producer *producer = input->producer;

    input->producer = NULL;
    return feeder_end(producer, result, error);
}

void live_input_report(struct live_input *input, const char *source)
{
    stall_monitor_stop(input->monitor);
    input->monitor = NULL;
    print_message("%s: %" PRIu64 " frame%s fed, %" PRIu64 " lost", source, input->frames,
                  plural(input->frames), input->lost);
}
