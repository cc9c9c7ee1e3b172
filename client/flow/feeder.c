/* The producer of `feed`, from any source, and of `process`. */
#include "client/flow/feeder.h"

#include "client/cli/control.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "client/flow/stall_monitor.h"
#include "client/lib/code_guard.h"
#include "client/lib/tuned.h"

#include <errno.h>
#include <inttypes.h>

#define FINISH_AFTER_STOP_NS (2 * NS_PER_S)
#define RETRY_NS (20 * NS_PER_MS)
#define TEND_NS (STOP_POLL_MS * NS_PER_MS / 2)

int feeder_learn(struct feeder *feeder, struct error *error)
{
    const char *key;

    input_settings_init(&feeder->settings);
    if (name_check(feeder->name, error) < 0)
        return -EINVAL;
    json_t *params = json_pack("{ss sb}", "name", feeder->name, "tuning", true);
    int result =
        control_ask(feeder->connection.runtime_dir, "get", params, &feeder->description, error);
    json_t *description = feeder->description;

    json_decref(params);
    if (result < 0)
        return result;
    feeder->tuning = (uint64_t)json_integer_value(json_object_get(description, "tuning"));
    if (description_is_pipeline(description))
        return error_set(error, -EINVAL, "%s is a pipeline; feed its input, %s", feeder->name,
                         description_input(description));
    result =
        settings_from_json(&feeder->settings.base, json_object_get(description, "settings"), error);
    if (result == 0)
        result = input_geometry(&feeder->settings, &feeder->geometry, &key, error);
    return result;
}

int feeder_learn_again(struct feeder *feeder, struct error *error)
{
    struct feeder fresh = {.name = feeder->name, .connection = feeder->connection};
    int result = feeder_learn(&fresh, error);

    if (result < 0) {
        feeder_free(&fresh);
        return result;
    }
    json_decref(feeder->description);
    settings_free(&feeder->settings.base);
    feeder->description = fresh.description;
    feeder->settings = fresh.settings;
    feeder->tuning = fresh.tuning;
    return 0;
}

struct code_fit feeder_newest_codes(const struct feeder *feeder)
{
    uint64_t rule = feeder->producer ? producer_code_rule(feeder->producer) : 0;

    return code_fit_by_rule(rule ? rule : input_code_rule(&feeder->settings), feeder->geometry);
}

int feeder_open(struct feeder *feeder, struct error *error)
{
    const struct geometry *geometry = &feeder->geometry;
    const struct sigpipe_producer_options options = {
        .format = format_name(geometry->format),
        .samples = geometry->samples,
        .lines = geometry->lines,
        .channels = geometry->channels,
        .layout = geometry->planar ? SIGPIPE_PLANAR : SIGPIPE_INTERLEAVED,
        .line_stride = line_stride_of(geometry),
        .connection = feeder->connection,
    };
    int32_t patience_ms = feeder->connection.reconnect_timeout_ms;
    uint64_t give_up_ns = patience_ms ? clock_now_ns() + patience_ms * NS_PER_MS : NO_DEADLINE;
    struct sigpipe_error refusal;
    int result;

    while ((result = sigpipe_producer_open(&feeder->producer, feeder->name, &options, &refusal)) ==
               -ECONNREFUSED &&
           feeder->awaits_daemon && clock_now_ns() < give_up_ns && !stop_requested())
        stop_sleep_until(clock_now_ns() + RETRY_NS);
    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    producer_code_guard(feeder->producer)->manner.needs_proof = false;
    if (feeder->cannot_wait)
        sigpipe_producer_cannot_wait(feeder->producer);
    if (!feeder->monitor && !feeder->quiet)
        feeder->monitor = stall_monitor_start(MONITOR_FOR_PRODUCER, feeder->connection.runtime_dir,
                                              feeder->name, &feeder->frames);
    return 0;
}

bool feeder_wants_more(const struct feeder *feeder)
{
    return !stop_requested() && (!feeder->limit || feeder->frames < feeder->limit);
}

int feeder_check(const struct feeder *feeder, int result, struct error *error)
{
    return result < 0 ? error_set(error, -EIO, "%s", sigpipe_producer_error(feeder->producer)) : 0;
}

int feeder_acquire(struct feeder *feeder, struct sigpipe_slot *slot, int timeout_ms,
                   struct error *error)
{
    int result = sigpipe_producer_acquire(feeder->producer, slot, timeout_ms);

    return stop_is_wait(result) || result == -EDEADLK ? -EAGAIN
                                                      : feeder_check(feeder, result, error);
}

static void count_mistuned(struct feeder *feeder)
{
    uint64_t frames = producer_take_mistuned(feeder->producer);

    if (!frames)
        return;
    feeder->frames -= frames;
    feeder->skipped += frames;
}

int feeder_commit(struct feeder *feeder, const struct sigpipe_slot *slot, struct error *error)
{
    int result = sigpipe_producer_commit(feeder->producer, slot);

    if (result != -EINVAL) {
        feeder->frames++;
        count_mistuned(feeder);
        return feeder_check(feeder, result, error);
    }
    error_format(error, "%s", sigpipe_producer_error(feeder->producer));
    if (feeder->description)
        error_prefix(error, "input %s", feeder->name);
    sigpipe_producer_cancel(feeder->producer, slot);
    return result;
}

int feeder_skip(struct feeder *feeder, uint64_t frames, struct error *error)
{
    feeder->skipped += frames;
    return frames ? feeder_check(feeder, sigpipe_producer_skip(feeder->producer, frames), error)
                  : 0;
}

int feeder_tend(struct feeder *feeder, struct error *error)
{
    if (!feeder->producer || clock_now_ns() < feeder->tend_at_ns)
        return 0;
    feeder->tend_at_ns = clock_now_ns() + TEND_NS;
    int result = sigpipe_producer_flush(feeder->producer, 0);

    return stop_is_wait(result) ? 0 : feeder_check(feeder, result, error);
}

static int finish(const struct feeder *feeder, struct error *error)
{
    struct patience patience = {.in_all_ns = NO_DEADLINE, .after_stop_ns = FINISH_AFTER_STOP_NS};
    int result;

    do
        result = sigpipe_producer_finish(feeder->producer, STOP_POLL_MS);
    while (stop_is_wait(result) && stop_has_patience(&patience));
    /* Consumers may be slow for any time. A daemon that has the frames will pass them on. */
    if (stop_is_wait(result))
        result = sigpipe_producer_flush(feeder->producer, 0);
    if (stop_is_wait(result))
        return error_set(error, -EINTR, "interrupted before the daemon had taken every frame");
    return feeder_check(feeder, result, error);
}

int feeder_close(struct feeder *feeder, int result, struct error *error)
{
    if (result >= 0 && feeder->producer)
        result = finish(feeder, error);
    if (feeder->producer)
        count_mistuned(feeder);
    /* After a finish this only frees it, and closing would wait once more. */
    sigpipe_producer_abort(feeder->producer);
    feeder->producer = NULL;
    return result < 0 ? result : 0;
}

void feeder_report(struct feeder *feeder, const char *instrument)
{
    stall_monitor_stop(feeder->monitor);
    feeder->monitor = NULL;
    print_message("%s: %" PRIu64 " frame%s fed, %" PRIu64 " lost", instrument, feeder->frames,
                  plural(feeder->frames), feeder->skipped);
}

void feeder_free(struct feeder *feeder)
{
    stall_monitor_stop(feeder->monitor);
    json_decref(feeder->description);
    settings_free(&feeder->settings.base);
}
