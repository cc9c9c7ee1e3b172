/* The loop of `feed`, and the producing half of `process`. */
#include "client/flow/feeder.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <errno.h>
#include <string.h>

/* After a longer delay the schedule starts anew, or a burst would follow it. */
#define CATCH_UP_NS NS_PER_S
#define FINISH_AFTER_STOP_NS (2 * NS_PER_S)
#define LONGEST_PACE_NS 0x1p62

int feeder_learn_input(const char *runtime_dir, const char *name, struct input_settings *input,
                       json_t **description, struct error *error)
{
    int result = control_describe(runtime_dir, name, description, error);

    if (result < 0)
        return result;
    if (strcmp(member_text(*description, "kind"), "input") != 0)
        return error_set(error, -EINVAL, "%s is a pipeline; feed its input, %s", name,
                         member_text(json_object_get(*description, "input"), "name"));
    return settings_from_json(&input->base, json_object_get(*description, "settings"), error);
}

int feeder_attach(struct feeder *feeder, const char *input, const struct geometry *geometry,
                  const struct sigpipe_connection *connection, struct error *error)
{
    uint64_t sample_bits =
        (uint64_t)geometry->samples * geometry->channels * format_sample_bits(geometry->format);
    struct sigpipe_producer_options options = {
        .format = format_name(geometry->format),
        .samples = geometry->samples,
        .lines = geometry->lines,
        .channels = geometry->channels,
        .layout = geometry->planar ? SIGPIPE_PLANAR : SIGPIPE_INTERLEAVED,
        .line_stride = geometry->line_bits == sample_bits ? 0 : geometry->line_bits / 8,
        .connection = *connection,
    };
    struct sigpipe_error refusal;
    int result = sigpipe_producer_open(&feeder->producer, input, &options, &refusal);

    return result < 0 ? error_set(error, result, "%s", refusal.message) : 0;
}

static int checked(const struct feeder *feeder, int result, struct error *error)
{
    if (result < 0)
        return error_set(error, -EIO, "%s", sigpipe_producer_error(feeder->producer));
    return 0;
}

int feeder_tend(struct sigpipe_producer *producer, struct error *error)
{
    int result = sigpipe_producer_flush(producer, 0);

    if (result < 0 && !stop_is_wait(result))
        return error_set(error, -EIO, "%s", sigpipe_producer_error(producer));
    return 0;
}

static int tend(void *producer, struct error *error)
{
    return feeder_tend(producer, error);
}

/* Each frame is due at a multiple of the period from the first, so lateness does not add up. */
static int pace(struct feeder *feeder, struct error *error)
{
    double offset_ns = (double)feeder->paced * NS_PER_S / feeder->rate;
    uint64_t due = feeder->first_due_ns +
                   (uint64_t)(offset_ns < LONGEST_PACE_NS ? offset_ns : LONGEST_PACE_NS);
    uint64_t now = clock_now_ns();

    if (!feeder->paced++ || now > due + CATCH_UP_NS) {
        feeder->first_due_ns = now;
        feeder->paced = 1;
        return 0;
    }
    int result = 0;

    while (result == 0 && due > stop_next_poll_ns() && !stop_requested()) {
        stop_sleep_until(stop_next_poll_ns());
        result = feeder_tend(feeder->producer, error);
    }
    if (result == 0 && now < due)
        stop_sleep_until(due);
    return result;
}

static int skip(struct feeder *feeder, uint64_t frames, struct error *error)
{
    feeder->skipped += frames;
    return frames ? checked(feeder, sigpipe_producer_skip(feeder->producer, frames), error) : 0;
}

static int commit(struct feeder *feeder, struct sigpipe_slot *slot, const struct frame_entry *entry,
                  uint64_t shift_ns, struct error *error)
{
    int result = skip(feeder, entry->missed, error);

    if (result < 0)
        return result;
    slot->lines = (uint32_t)entry->lines;
    slot->tag = entry->tag;
    slot->timestamp_ns = entry->timestamp_ns ? entry->timestamp_ns + shift_ns : 0;
    if (!feeder->frames++)
        feeder->first_timestamp_ns = slot->timestamp_ns;
    feeder->last_timestamp_ns = slot->timestamp_ns;
    atomic_fetch_add_explicit(&feeder->lines, entry->lines, memory_order_relaxed);
    if (feeder->rate > 0 && (result = pace(feeder, error)) < 0)
        return result;
    result = sigpipe_producer_commit(feeder->producer, slot);

    /* After a restart of the daemon, frames that are kept back go before another is read. */
    if (result == 0) {
        do
            result = sigpipe_producer_flush(feeder->producer, STOP_POLL_MS);
        while (stop_is_wait(result) && !stop_requested());
    }
    return checked(feeder, stop_is_wait(result) ? 0 : result, error);
}

static bool wants_more(const struct feeder *feeder)
{
    return !stop_requested() && (!feeder->limit || feeder->frames < feeder->limit);
}

/* `shift_ns` is added to a recording's timestamps. */
static int feed_once(struct feeder *feeder, uint64_t shift_ns, struct error *error)
{
    while (wants_more(feeder) && !source_is_drained(feeder->source)) {
        struct sigpipe_slot slot;
        struct frame_entry entry;
        int result = sigpipe_producer_acquire(feeder->producer, &slot, STOP_POLL_MS);

        if (stop_is_wait(result))
            continue;
        if (result < 0)
            return checked(feeder, result, error);
        result = source_read(feeder->source, slot.data, &entry, error);
        if (result > 0)
            result = commit(feeder, &slot, &entry, shift_ns, error);
        else if (result == 0)
            result = checked(feeder, sigpipe_producer_cancel(feeder->producer, &slot), error);
        if (result < 0)
            return result;
    }
    if (!source_is_drained(feeder->source))
        return 0;
    feeder->reached_end = true;
    return skip(feeder, source_missed_at_end(feeder->source), error);
}

/* So that a looped recording's time runs on, a mean frame period after its last frame. */
static uint64_t next_shift_ns(const struct feeder *feeder)
{
    uint64_t span = feeder->last_timestamp_ns - feeder->first_timestamp_ns;

    if (feeder->last_timestamp_ns < feeder->first_timestamp_ns)
        return 0;
    return span + span / max_u64(feeder->frames - 1, 1);
}

static int finish(struct sigpipe_producer *producer, struct error *error)
{
    struct patience patience = {.in_all_ns = NO_DEADLINE, .after_stop_ns = FINISH_AFTER_STOP_NS};
    int result;

    do
        result = sigpipe_producer_finish(producer, STOP_POLL_MS);
    while (stop_is_wait(result) && stop_has_patience(&patience));
    /* Consumers may be slow for any time. A daemon that has the frames will pass them on. */
    if (stop_is_wait(result))
        result = sigpipe_producer_flush(producer, 0);
    if (stop_is_wait(result))
        return error_set(error, -EINTR, "interrupted before the daemon had taken every frame");
    return result < 0 ? error_set(error, -EIO, "%s", sigpipe_producer_error(producer)) : 0;
}

int feeder_end(struct sigpipe_producer *producer, int result, struct error *error)
{
    if (result >= 0 && producer)
        result = finish(producer, error);
    /* After a finish this only frees it, and closing would wait once more. */
    sigpipe_producer_abort(producer);
    return result < 0 ? result : 0;
}

int feeder_run(struct feeder *feeder, struct error *error)
{
    source_on_idle(feeder->source, (struct idle_callback){tend, feeder->producer});
    int result = feed_once(feeder, 0, error);

    while (result == 0 && feeder->loop && wants_more(feeder)) {
        result = source_rewind(feeder->source, error);
        if (result == 0)
            result = feed_once(feeder, next_shift_ns(feeder), error);
    }
    result = feeder_end(feeder->producer, result, error);
    feeder->producer = NULL;
    if (result == 0 && feeder->reached_end && !feeder->frames && !stop_requested())
        return error_set(error, -ENODATA, "%s: it is empty, or holds no whole line",
                         source_name(feeder->source));
    return result;
}
