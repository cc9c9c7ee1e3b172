/* Turns lists of detections into bursts: the stretches of an input's frames that are wanted. */
#include "client/flow/trigger.h"

#include "client/cli/control.h"
#include "client/cli/members.h"
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/files/description.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>

static int check_description(struct trigger *trigger, struct error *error)
{
    const json_t *description = trigger->description;

    if (!description_is_pipeline(description))
        return error_set(error, -EINVAL,
                         "--trigger: %s is an input; name one of its pipelines that has 'detect'",
                         trigger->stream);
    if (!description_is_list(description))
        return error_set(error, -EINVAL,
                         "--trigger: %s has no detections; give it 'detect', such as detect = "
                         "above:LEVEL",
                         trigger->stream);
    return coverage_read(description, &trigger->coverage, error);
}

int trigger_prepare(struct trigger *trigger, struct error *error)
{
    int result =
        control_describe(trigger->runtime_dir, trigger->stream, &trigger->description, error);

    return result < 0 ? result : check_description(trigger, error);
}

int trigger_attach(struct trigger *trigger, const struct sigpipe_consumer_options *options,
                   struct error *error)
{
    struct sigpipe_error refusal;
    int result = sigpipe_consumer_open(&trigger->consumer, trigger->stream, options, &refusal);

    if (result < 0)
        return error_set(error, result, "--trigger: %s", refusal.message);
    trigger->position = sigpipe_consumer_position(trigger->consumer, &trigger->session);
    return 0;
}

static int follow_settings(struct trigger *trigger, const struct sigpipe_frame *frame,
                           struct error *error)
{
    json_t *was = trigger->description;

    if (!frame->resumed && frame->generation == member_count(was, "generation"))
        return 0;
    json_t *now = description_of_frame(trigger->runtime_dir, was, frame);
    bool has_moved = strcmp(description_input(now), description_input(was)) != 0;

    json_decref(was);
    trigger->description = now;
    if (has_moved)
        return error_set(error, -EIO, "--trigger: %s has been moved to another input",
                         trigger->stream);
    return json_object_get(now, "settings") && check_description(trigger, error) < 0 ? -EIO : 0;
}

/* A burst that overlaps or touches the last one becomes part of it. */
static int add_burst(struct trigger *trigger, struct burst burst, struct error *error)
{
    for (struct burst_queue *queue = trigger->queues; queue; queue = queue->next) {
        struct burst *last = queue->newest;

        if (last && !last->is_end && !burst.is_end && burst.first <= last->last + 1) {
            last->last = max_u64(last->last, burst.last);
            continue;
        }
        struct burst *added = malloc(sizeof *added);

        if (!added)
            return error_set(error, -ENOMEM, "out of memory");
        *added = burst;
        *(last ? &last->next : &queue->oldest) = added;
        queue->newest = added;
    }
    return 0;
}

static int note_frame(struct trigger *trigger, const struct sigpipe_consumer *consumer,
                      const struct sigpipe_frame *frame, struct error *error)
{
    int result = follow_settings(trigger, frame, error);
    uint64_t first = coverage_first(trigger->coverage, trigger->position, frame);

    trigger->position = sigpipe_consumer_position(consumer, &trigger->session);
    if (result < 0 || !frame->lines)
        return result;
    trigger->fired++;
    return add_burst(trigger,
                     (struct burst){.session = trigger->session,
                                    .first = sequence_before(first, trigger->before),
                                    .last = frame->sequence + trigger->after},
                     error);
}

static int note_end(struct trigger *trigger, struct error *error)
{
    const struct burst end = {.session = trigger->session, .is_end = true};

    trigger->position = trigger->session = 0;
    return add_burst(trigger, end, error);
}

static int note_event(struct trigger *trigger, const struct sigpipe_consumer *consumer, int event,
                      const struct sigpipe_frame *frame, struct error *error)
{
    if (stop_is_wait(event)) {
        trigger->drained_ns = clock_now_ns();
        return 0;
    }
    if (event < 0)
        return error_set(error, -EIO, "--trigger: %s", sigpipe_consumer_error(consumer));
    /* A producer may end, and a recording begin, inside a group. */
    if ((event == SIGPIPE_FRAME && trigger->has_begun) ||
        frame->missed >= description_group(trigger->description))
        trigger->unsearched += frame->missed;
    trigger->has_begun = true;
    for (struct burst_queue *queue = trigger->queues; queue; queue = queue->next) {
        if (queue->is_waiting)
            eventfd_write(queue->wakeup, 1);
        queue->is_waiting = false;
    }
    return event == SIGPIPE_FRAME ? note_frame(trigger, consumer, frame, error)
                                  : note_end(trigger, error);
}

static int check_failure(const struct trigger *trigger, struct error *error)
{
    if (trigger->failure)
        *error = trigger->error;
    return trigger->failure;
}

int trigger_note(struct trigger *trigger, const struct sigpipe_consumer *consumer, int event,
                 const struct sigpipe_frame *frame, struct error *error)
{
    if (!trigger->failure)
        trigger->failure = note_event(trigger, consumer, event, frame, &trigger->error);
    return check_failure(trigger, error);
}

int trigger_poll(struct trigger *trigger, struct error *error)
{
    int result = check_failure(trigger, error);

    for (int event = 0; trigger->consumer && result == 0 && event >= 0;) {
        struct sigpipe_frame frame;

        event = sigpipe_consumer_next(trigger->consumer, &frame, 0);
        result = trigger_note(trigger, trigger->consumer, event, &frame, error);
        if (event == SIGPIPE_FRAME)
            sigpipe_consumer_release(trigger->consumer, &frame);
        while (sigpipe_consumer_doubt(trigger->consumer, &(struct sigpipe_doubt){0}) > 0)
            trigger->is_in_doubt = true;
    }
    return result;
}

void burst_queue_pop(struct burst_queue *queue)
{
    struct burst *oldest = queue->oldest;

    queue->oldest = oldest->next;
    if (!queue->oldest)
        queue->newest = NULL;
    free(oldest);
}

int trigger_judge(const struct trigger *trigger, struct error *error)
{
    if (trigger->is_in_doubt)
        return error_set(error, -EIO,
                         "%s: its engine failed a self-test, so bursts may be false or missing",
                         trigger->stream);
    if (trigger->unsearched)
        return error_set(error, -EIO,
                         "%s missed %" PRIu64 " frame%s, so a burst may have gone unnoticed; "
                         "status gives the causes",
                         trigger->stream, trigger->unsearched, plural(trigger->unsearched));
    return 0;
}

void trigger_close(struct trigger *trigger)
{
    sigpipe_consumer_close(trigger->consumer);
    json_decref(trigger->description);
}
