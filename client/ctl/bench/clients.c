/* Produces and consumes through libsigpipe, as any program would. */
#include "client/ctl/bench/clients.h"

#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sigpipe.h>

#define PATIENCE_MS 30000
#define TIMER_MARGIN_NS (400 * NS_PER_US) /* a paced producer wakes this early, and polls */
#define WHOLE_FRAMES 32                   /* the first so many are checked value by value */

struct producer {
    const struct client_task *task;
    struct sigpipe_producer *handle;
    uint64_t sequence;
    uint64_t due_ns; /* of the last frame; 0 until every slot is filled */
};

static struct sigpipe_connection connection_of(const struct client_task *task)
{
    return (struct sigpipe_connection){
        .runtime_dir = task->runtime_dir,
        .reconnect_timeout_ms = SIGPIPE_NO_RECONNECT,
        .spin_us = task->spin_us,
    };
}

static void wait_until(uint64_t due_ns)
{
    uint64_t wake_ns = due_ns - TIMER_MARGIN_NS;
    struct timespec wake = {(time_t)(wake_ns / NS_PER_S), (long)(wake_ns % NS_PER_S)};

    if (clock_now_ns() < wake_ns)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    while (clock_now_ns() < due_ns)
        continue;
}

/* Until all that was sent has been checked. */
static void await_results(const struct producer *producer)
{
    while (atomic_load(&producer->task->first->frames) < producer->sequence)
        sched_yield();
}

/*
 * Waits until the next frame is to be sent. Returns when its latency begins, or 0 for at its
 * commit. A frame that is behind its schedule counts from when it was due, as a camera's would.
 */
static uint64_t await_turn(struct producer *producer)
{
    const struct client_task *task = producer->task;

    if (!producer->due_ns || task->pace == FLAT_OUT)
        return 0;
    if (task->pace == ONE_AT_A_TIME) {
        await_results(producer);
        return 0;
    }
    producer->due_ns += clock_seconds_to_ns(1 / task->pace);
    if (clock_now_ns() >= producer->due_ns)
        return producer->due_ns;
    wait_until(producer->due_ns);
    return 0;
}

static int send_frame(struct producer *producer)
{
    const struct client_task *task = producer->task;
    uint64_t began_ns = await_turn(producer);
    struct sigpipe_slot slot;
    int result = sigpipe_producer_acquire(producer->handle, &slot, PATIENCE_MS);

    if (result < 0)
        return result;
    if (!pattern_is_filled(task->pattern, slot.data)) {
        pattern_fill(task->pattern, slot.data);
    } else if (!producer->due_ns) { /* slots come in rotation, so this was the last to fill */
        await_results(producer);
        producer->due_ns = clock_now_ns();
        atomic_store(&task->tally->ready, true);
    }
    pattern_mark(task->pattern, slot.data, producer->sequence++);
    if (task->pace != FLAT_OUT)
        slot.tag = began_ns ? began_ns : clock_now_ns();
    return sigpipe_producer_commit(producer->handle, &slot);
}

int client_produce(const struct client_task *task, struct error *error)
{
    struct producer producer = {.task = task};
    struct sigpipe_error refusal;
    const struct sigpipe_producer_options options = {
        .format = format_name(task->recipe->contract.input.format),
        .samples = task->recipe->contract.input.samples,
        .connection = connection_of(task),
    };
    int result = sigpipe_producer_open(&producer.handle, task->stream, &options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    while (result == 0 && atomic_load(task->phase) != PHASE_FINISH)
        result = send_frame(&producer);
    if (result == 0)
        result = sigpipe_producer_finish(producer.handle, PATIENCE_MS);
    if (result < 0)
        error_format(error, "%s", sigpipe_producer_error(producer.handle));
    sigpipe_producer_abort(producer.handle);
    return result;
}

static void note_latency(const struct client_task *task, const struct sigpipe_frame *frame)
{
    struct latencies *latencies = task->latencies;

    if (latencies && atomic_load(task->phase) == PHASE_MEASURE && latencies->count < MOST_LATENCIES)
        latencies->microseconds[latencies->count++] =
            (float)(clock_now_ns() - frame->tag) / NS_PER_US;
}

static int check_frame(const struct client_task *task, const struct sigpipe_frame *frame,
                       uint64_t sequence, struct error *error)
{
    if (frame->sequence != sequence || frame->lines != task->recipe->contract.output.lines)
        return error_set(error, -EBADMSG,
                         "frame %" PRIu64 " came, with %u lines, when frame %" PRIu64 " was due",
                         frame->sequence, frame->lines, sequence);
    if (sequence < WHOLE_FRAMES)
        return pattern_check_whole(task->pattern, frame->data, sequence, error);
    return pattern_check(task->pattern, frame->data, sequence, error);
}

static int take_frames(const struct client_task *task, struct sigpipe_consumer *consumer,
                       struct error *error)
{
    struct sigpipe_frame frame;
    uint64_t sequence = 0;
    int result;

    while ((result = sigpipe_consumer_next(consumer, &frame, PATIENCE_MS)) == SIGPIPE_FRAME) {
        note_latency(task, &frame);
        if (check_frame(task, &frame, sequence, error) < 0)
            return -EBADMSG;
        result = sigpipe_consumer_release(consumer, &frame);
        if (result < 0)
            break;
        atomic_store_explicit(&task->tally->frames, ++sequence, memory_order_release);
    }
    if (result < 0)
        return error_set(error, result, "%s", sigpipe_consumer_error(consumer));
    if (result == SIGPIPE_ABORTED || frame.missed)
        return error_set(error, -EBADMSG, "the stream broke off after %" PRIu64 " frames",
                         sequence);
    return 0;
}

int client_consume(const struct client_task *task, struct error *error)
{
    const struct sigpipe_consumer_options options = {.connection = connection_of(task)};
    struct sigpipe_consumer *consumer;
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&consumer, task->stream, &options, &refusal);

    if (result < 0)
        return error_set(error, result, "%s", refusal.message);
    atomic_store(&task->tally->ready, true);
    result = take_frames(task, consumer, error);
    sigpipe_consumer_close(consumer);
    return result;
}
