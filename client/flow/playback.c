/* Feeds the frames of a source: at a pace, in a loop, and with a recording's numbers and times. */
#include "client/flow/playback.h"

#include "client/cli/stop.h"

#include <errno.h>

/* After a longer delay the schedule starts anew, or a burst would follow it. */
#define CATCH_UP_NS NS_PER_S
#define LONGEST_PACE_NS 0x1p62

/* Where a playback has come to. */
struct cursor {
    uint64_t next_sequence; /* in the recording */
    uint64_t first_due_ns;
    uint64_t paced;
    uint64_t shift_ns; /* added to a recording's timestamps */
    uint64_t first_timestamp_ns;
    uint64_t last_timestamp_ns;
};

static int tend(void *feeder, struct error *error)
{
    return feeder_tend(feeder, error);
}

/* Each frame is due at a multiple of the period from the first, so lateness does not add up. */
static int pace(struct playback *playback, struct cursor *cursor, struct error *error)
{
    double offset_ns = (double)cursor->paced * NS_PER_S / playback->rate;
    uint64_t due = cursor->first_due_ns +
                   (uint64_t)(offset_ns < LONGEST_PACE_NS ? offset_ns : LONGEST_PACE_NS);
    uint64_t now = clock_now_ns();

    if (!cursor->paced++ || now > due + CATCH_UP_NS) {
        cursor->first_due_ns = now;
        cursor->paced = 1;
        return 0;
    }
    int result = 0;

    while (result == 0 && due > stop_next_poll_ns() && !stop_requested()) {
        stop_sleep_until(stop_next_poll_ns());
        result = feeder_tend(&playback->feeder, error);
    }
    if (result == 0 && now < due)
        stop_sleep_until(due);
    return result;
}

/* The sequence number of the next frame. */
static uint64_t position_of(const struct playback *playback)
{
    return playback->feeder.frames + playback->feeder.skipped + playback->unrecorded;
}

/* A recording may begin at any frame, and the next file need not go on where it ended. */
static int keep_place(struct playback *playback, struct cursor *cursor,
                      const struct frame_entry *entry, struct error *error)
{
    struct feeder *feeder = &playback->feeder;
    uint64_t period = max_u64(playback->period, 1);
    uint64_t next = cursor->next_sequence;

    if (!source_metadata(playback->source)->has_sequences)
        return 0;
    uint64_t position = position_of(playback);
    uint64_t frames = (entry->sequence % period + period - position % period) % period;

    cursor->next_sequence = entry->sequence + 1;
    /* Or a group would join the end of one file to the start of another. */
    if (!frames && position % period && entry->sequence != next + entry->missed)
        frames = period;
    if (playback->keeps_sequences && entry->sequence >= position)
        frames = entry->sequence - position;
    playback->unrecorded += frames;
    return frames ? feeder_check(feeder, sigpipe_producer_skip(feeder->producer, frames), error)
                  : 0;
}

void playback_count_lines(struct playback *playback, uint64_t lines)
{
    playback->one_line_frames += lines == 1;
    playback->ends_short = lines < playback->needed_lines;
    if (playback->ends_short) {
        playback->short_frames++;
        playback->short_lines = lines;
    }
    atomic_fetch_add_explicit(&playback->lines, lines, memory_order_relaxed);
}

static int commit(struct playback *playback, struct cursor *cursor, struct sigpipe_slot *slot,
                  const struct frame_entry *entry, struct error *error)
{
    struct feeder *feeder = &playback->feeder;
    uint64_t missed = entry->missed;

    /* The gap before a file's first frame may reach back over the files before it. */
    if (playback->keeps_sequences && entry->sequence >= position_of(playback))
        missed = min_u64(missed, entry->sequence - position_of(playback));
    int result = feeder_skip(feeder, missed, error);

    if (result == 0)
        result = keep_place(playback, cursor, entry, error);
    if (result < 0)
        return result;
    slot->lines = (uint32_t)entry->lines;
    slot->tag = entry->tag;
    slot->timestamp_ns = entry->timestamp_ns ? entry->timestamp_ns + cursor->shift_ns : 0;
    if (!feeder->frames)
        cursor->first_timestamp_ns = slot->timestamp_ns;
    cursor->last_timestamp_ns = slot->timestamp_ns;
    playback_count_lines(playback, entry->lines);
    if (playback->rate > 0 && (result = pace(playback, cursor, error)) < 0)
        return result;
    if ((result = feeder_commit(feeder, slot, error)) < 0)
        return result;
    /* After a restart of the daemon, frames that are kept back go before another is read. */
    do
        result = sigpipe_producer_flush(feeder->producer, STOP_POLL_MS);
    while (stop_is_wait(result) && !stop_requested());
    return feeder_check(feeder, stop_is_wait(result) ? 0 : result, error);
}

static int feed_once(struct playback *playback, struct cursor *cursor, struct error *error)
{
    struct feeder *feeder = &playback->feeder;

    while (feeder_wants_more(feeder) && !source_is_drained(playback->source)) {
        struct sigpipe_slot slot;
        struct frame_entry entry;
        int result = feeder_acquire(feeder, &slot, STOP_POLL_MS, error);

        if (result == -EAGAIN)
            continue;
        if (result < 0)
            return result;
        result = source_read(playback->source, slot.data, &entry, error);
        if (result > 0)
            result = commit(playback, cursor, &slot, &entry, error);
        else if (result == 0)
            result = feeder_check(feeder, sigpipe_producer_cancel(feeder->producer, &slot), error);
        else
            sigpipe_producer_cancel(feeder->producer, &slot);
        if (result < 0)
            return result;
    }
    if (!source_is_drained(playback->source))
        return 0;
    playback->reached_end = true;
    return feeder_skip(feeder, source_metadata(playback->source)->missed_at_end, error);
}

/* So that a looped recording's time runs on, a mean frame period after its last frame. */
static uint64_t next_shift_ns(const struct cursor *cursor, uint64_t frames)
{
    uint64_t span = cursor->last_timestamp_ns - cursor->first_timestamp_ns;

    if (cursor->last_timestamp_ns < cursor->first_timestamp_ns)
        return 0;
    return span + span / max_u64(frames - 1, 1);
}

int playback_run(struct playback *playback, struct error *error)
{
    struct feeder *feeder = &playback->feeder;
    struct cursor cursor = {0};

    source_on_idle(playback->source, (struct idle_callback){tend, feeder});
    int result = feed_once(playback, &cursor, error);

    while (result == 0 && playback->loop && feeder_wants_more(feeder)) {
        result = source_rewind(playback->source, error);
        cursor.shift_ns = next_shift_ns(&cursor, feeder->frames);
        if (result == 0)
            result = feed_once(playback, &cursor, error);
    }
    if (result < 0 && playback->never_aborts)
        feeder_close(feeder, 0, &(struct error){""});
    result = feeder_close(feeder, result, error);
    if (result == 0 && playback->reached_end && !feeder->frames && !stop_requested())
        return error_set(error, -ENODATA, "%s: it is empty, or holds no whole line",
                         source_name(playback->source));
    return result;
}
