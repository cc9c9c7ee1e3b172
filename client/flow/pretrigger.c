/* Frames are copied, since a stream has too few slots to hold them while the trigger decides. */
#include "client/flow/pretrigger.h"

#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "common/contract/part.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A trigger with nothing to say for so long, while the buffer is full, is losing its frames. */
#define SILENCE_NS NS_PER_S

#define UNDECIDED (-EAGAIN)
#define AGAIN (-EINPROGRESS)

/* A frame or an end mark. */
struct copy {
    struct copy *next;
    int event;
    uint64_t first;     /* of the input's frames that it is made from */
    uint64_t lost_from; /* those that were lost just before it, up to but without `lost_to` */
    uint64_t lost_to;
    struct sigpipe_frame frame;
    struct line_times times;
    struct sigpipe_stream_info shape;
    size_t room;
    _Alignas(16) char data[];
};

struct copy_list {
    struct copy *oldest;
    struct copy *newest;
    size_t count;
    uint64_t bytes;
};

struct pretrigger {
    struct trigger *trigger;
    struct burst_queue bursts;
    bool is_the_trigger;
    json_t *description;
    struct coverage coverage;
    uint64_t most_bytes;
    struct sigpipe_consumer *consumer;

    struct copy_list waiting; /* of one session: nothing is taken after an end mark */
    struct copy_list lent;
    struct copy *spare; /* so that a large frame's pages are not faulted in anew each time */
    uint32_t session;
    uint64_t full_since_ns; /* 0: the oldest has not been waiting with the buffer full */
    bool is_in_burst;
    uint64_t last_given; /* sequence */
    bool was_resumed;    /* in a frame that was passed over */
};

static void list_add(struct copy_list *list, struct copy *copy)
{
    copy->next = NULL;
    *(list->count++ ? &list->newest->next : &list->oldest) = copy;
    list->newest = copy;
    list->bytes += sizeof *copy + copy->frame.bytes;
}

static struct copy *list_take(struct copy_list *list)
{
    struct copy *copy = list->oldest;

    list->oldest = copy->next;
    list->count--;
    list->bytes -= sizeof *copy + copy->frame.bytes;
    return copy;
}

static void recycle(struct pretrigger *buffer, struct copy *copy)
{
    free(buffer->spare);
    buffer->spare = copy;
}

/* What must wait before the trigger can have seen enough, and `more` frames. */
static double needed_bytes(const struct pretrigger *buffer, uint64_t frame_bytes, uint32_t more)
{
    const struct trigger *trigger = buffer->trigger;
    uint64_t span = trigger->before + trigger->coverage.frames + trigger->coverage.shared;
    uint64_t frames = divide_up(span, max_u64(buffer->coverage.frames - 1, 1)) + 1 + more;

    return (double)frames * (double)(sizeof(struct copy) + frame_bytes);
}

int pretrigger_new(struct trigger *trigger, json_t *description, uint64_t most_bytes,
                   struct pretrigger **made, struct error *error)
{
    const char *name = member_text(description, "name");
    struct pretrigger *buffer = *made = calloc(1, sizeof *buffer);

    if (!buffer)
        return error_set(error, -ENOMEM, "out of memory");
    buffer->trigger = trigger;
    buffer->is_the_trigger = strcmp(name, trigger->stream) == 0;
    buffer->description = json_incref(description);
    buffer->most_bytes = most_bytes;
    buffer->bursts.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (buffer->bursts.wakeup < 0)
        return error_from_errno(error, "cannot make an eventfd");
    if (strcmp(description_input(description), description_input(trigger->description)) != 0)
        return error_set(error, -EINVAL,
                         "--trigger: %s watches the input %s, and the frames of %s are those of "
                         "%s; name a trigger on the same input",
                         trigger->stream, description_input(trigger->description), name,
                         description_input(description));
    if (coverage_read(description, &buffer->coverage, error) < 0)
        return -EINVAL;
    double bytes = needed_bytes(buffer, member_count(description, "frame_bytes"), 0);

    if (bytes > (double)most_bytes)
        return error_set(error, -EINVAL,
                         "--before %" PRIu64 " would keep %.1f GiB of %s in memory, over its limit "
                         "of %.1f GiB on this machine; lower it, or the trigger's average",
                         trigger->before, bytes / (double)GIB, name,
                         (double)most_bytes / (double)GIB);
    return 0;
}

void pretrigger_start(struct pretrigger *buffer, struct sigpipe_consumer *consumer)
{
    struct trigger *trigger = buffer->trigger;

    buffer->consumer = consumer;
    buffer->bursts.next = trigger->queues;
    trigger->queues = &buffer->bursts;
    if (buffer->is_the_trigger)
        trigger->position = sigpipe_consumer_position(consumer, &trigger->session);
}

/* Also passes on to the trigger what it is given, where that is its job. */
static int ask_consumer(struct pretrigger *buffer, struct sigpipe_frame *frame, int timeout_ms,
                        struct error *error)
{
    int event = sigpipe_consumer_next(buffer->consumer, frame, timeout_ms);
    int result = 0;

    if (event < 0 && !stop_is_wait(event))
        return error_set(error, -EIO, "%s", sigpipe_consumer_error(buffer->consumer));
    if (buffer->is_the_trigger) {
        pthread_mutex_lock(&buffer->trigger->lock);
        result = trigger_note(buffer->trigger, buffer->consumer, event, frame, error);
        pthread_mutex_unlock(&buffer->trigger->lock);
    }
    return result < 0 ? result : event;
}

static int follow_settings(struct pretrigger *buffer, const struct sigpipe_frame *frame,
                           struct error *error)
{
    json_t *was = buffer->description;

    if (!frame->resumed && frame->generation == member_count(was, "generation"))
        return 0;
    buffer->description = description_of_frame(buffer->trigger->runtime_dir, was, frame);
    bool has_moved = strcmp(description_input(buffer->description), description_input(was)) != 0;

    json_decref(was);
    if (has_moved)
        return error_set(error, -EIO, "it has been moved away from the trigger's input");
    return coverage_read(buffer->description, &buffer->coverage, error) < 0 ? -EIO : 0;
}

static struct copy *new_copy(struct pretrigger *buffer, size_t bytes)
{
    struct copy *copy = buffer->spare;

    if (copy && copy->room == bytes)
        buffer->spare = NULL;
    else
        copy = malloc(sizeof *copy + bytes + PIECE_SLACK);
    if (copy) {
        *copy = (struct copy){.room = bytes};
        memset(copy->data + bytes, 0, PIECE_SLACK);
    }
    return copy;
}

/* Copies the stream's next frame or end mark, if one is ready. */
static int take_in(struct pretrigger *buffer, struct error *error)
{
    uint32_t session;
    uint64_t position = sigpipe_consumer_position(buffer->consumer, &session);
    struct sigpipe_frame frame;
    int event = ask_consumer(buffer, &frame, 0, error);

    if (event < 0)
        return event;
    struct copy *copy = new_copy(buffer, frame.bytes);

    if (!copy)
        return error_set(error, -ENOMEM, "out of memory for the frames before the trigger");
    copy->event = event;
    copy->frame = frame;
    copy->lost_from = position;
    copy->lost_to = position + frame.missed;
    list_add(&buffer->waiting, copy);
    buffer->session = session;
    if (event != SIGPIPE_FRAME)
        return 0;
    sigpipe_consumer_position(buffer->consumer, &buffer->session);
    copy->times = frame_times(buffer->consumer, &frame);
    copy->shape = *frame.info;
    copy->frame.info = &copy->shape;
    copy->frame.data = memcpy(copy->data, frame.data, frame.bytes);
    if (sigpipe_consumer_release(buffer->consumer, &frame) < 0)
        return error_set(error, -ECONNABORTED, "%s", sigpipe_consumer_error(buffer->consumer));
    int result = follow_settings(buffer, &copy->frame, error);

    copy->first = coverage_first(buffer->coverage, position, &frame);
    return result;
}

/* How many of the frames that were lost before `copy` lie in `burst`. */
static uint64_t lost_in(const struct burst *burst, const struct copy *copy)
{
    return sequence_before(min_u64(burst->last + 1, copy->lost_to),
                           max_u64(burst->first, copy->lost_from));
}

static void pass_over(struct pretrigger *buffer)
{
    struct copy *copy = list_take(&buffer->waiting);

    buffer->was_resumed |= copy->frame.resumed;
    recycle(buffer, copy);
}

static int give_frame(struct pretrigger *buffer, struct sigpipe_frame *frame)
{
    struct copy *copy = list_take(&buffer->waiting);

    list_add(&buffer->lent, copy);
    *frame = copy->frame;
    frame->missed = lost_in(buffer->bursts.oldest, copy);
    frame->resumed |= buffer->was_resumed;
    buffer->was_resumed = false;
    buffer->is_in_burst = true;
    buffer->last_given = frame->sequence;
    return SIGPIPE_FRAME;
}

static int give_end(struct pretrigger *buffer, struct sigpipe_frame *frame)
{
    struct burst_queue *bursts = &buffer->bursts;
    const struct copy *copy = buffer->waiting.oldest;
    const struct burst *end = bursts->oldest;
    int event = copy->event;

    while (end && !end->is_end)
        end = end->next;
    if (!end)
        return UNDECIDED;
    *frame = (struct sigpipe_frame){0};
    for (; bursts->oldest != end; burst_queue_pop(bursts))
        frame->missed += lost_in(bursts->oldest, copy);
    burst_queue_pop(bursts);
    pass_over(buffer);
    buffer->is_in_burst = false;
    return event;
}

/* For a burst that lies before the oldest frame. A long result may reach into the next one too. */
static int close_burst(struct pretrigger *buffer, struct sigpipe_frame *frame)
{
    const struct burst *burst = buffer->bursts.oldest;
    const struct burst *next = burst->next;
    const struct copy *copy = buffer->waiting.oldest;

    if (!next && trigger_horizon(buffer->trigger) <= burst->last + 1)
        return UNDECIDED;
    *frame =
        (struct sigpipe_frame){.sequence = copy->frame.sequence, .missed = lost_in(burst, copy)};
    buffer->is_in_burst &= next && !next->is_end && next->first <= buffer->last_given;
    burst_queue_pop(&buffer->bursts);
    return buffer->is_in_burst ? AGAIN : EVENT_BURST_OVER;
}

/* Gives the next event, or passes over what nobody wants. */
static int decide(struct pretrigger *buffer, struct sigpipe_frame *frame)
{
    const struct trigger *trigger = buffer->trigger;
    const struct copy *copy = buffer->waiting.oldest;
    const struct burst *burst = buffer->bursts.oldest;

    if (!copy)
        return UNDECIDED;
    /* The trigger attaches first, so it may have seen the end of an earlier producer. */
    if (burst && burst->session && buffer->session && burst->session != buffer->session) {
        burst_queue_pop(&buffer->bursts);
        return AGAIN;
    }
    if (copy->event != SIGPIPE_FRAME)
        return give_end(buffer, frame);
    if (burst && !burst->is_end && burst->last < copy->first)
        return close_burst(buffer, frame);
    if (burst && !burst->is_end && burst->first <= copy->frame.sequence)
        return give_frame(buffer, frame);
    if (!burst &&
        (trigger->session != buffer->session || trigger_horizon(trigger) <= copy->frame.sequence))
        return UNDECIDED;
    pass_over(buffer);
    return AGAIN;
}

/* The oldest frame counts as lost, should a burst want it after all. */
static void give_up_oldest(struct pretrigger *buffer)
{
    const struct copy *oldest = buffer->waiting.oldest;

    oldest->next->lost_from = oldest->lost_from;
    pass_over(buffer);
}

/* With the oldest undecided. The input's slots are as far as the trigger can lag. */
static bool make_room(struct pretrigger *buffer)
{
    const struct copy *newest = buffer->waiting.newest;

    if (!buffer->waiting.count)
        return true;
    if (newest->event != SIGPIPE_FRAME)
        return false;
    double room = needed_bytes(buffer, newest->shape.frame_bytes, newest->shape.slots);

    if (buffer->waiting.count < 2 ||
        (double)buffer->waiting.bytes < fmin(room, (double)buffer->most_bytes))
        return true;
    if (!buffer->full_since_ns)
        buffer->full_since_ns = clock_now_ns();
    if (!buffer->is_the_trigger && buffer->trigger->drained_ns < buffer->full_since_ns + SILENCE_NS)
        return false;
    give_up_oldest(buffer);
    return true;
}

static int consult_trigger(struct pretrigger *buffer, struct sigpipe_frame *frame, bool *has_room,
                           struct error *error)
{
    pthread_mutex_lock(&buffer->trigger->lock);
    int event = trigger_poll(buffer->trigger, error);

    for (event = event < 0 ? event : AGAIN; event == AGAIN;)
        if ((event = decide(buffer, frame)) != UNDECIDED)
            buffer->full_since_ns = 0;
    *has_room = event == UNDECIDED && make_room(buffer);
    buffer->bursts.is_waiting = event == UNDECIDED && buffer->waiting.count;
    pthread_mutex_unlock(&buffer->trigger->lock);
    return event;
}

static void await_news(const struct pretrigger *buffer, bool has_room, uint64_t ns)
{
    const struct sigpipe_consumer *lists = buffer->trigger->consumer;
    struct pollfd sources[] = {{buffer->bursts.wakeup, POLLIN, 0},
                               {lists ? sigpipe_consumer_fd(lists) : -1, POLLIN, 0},
                               {has_room ? sigpipe_consumer_fd(buffer->consumer) : -1, POLLIN, 0}};

    if (poll(sources, COUNT_OF(sources), (int)divide_up(ns, NS_PER_MS)) > 0 && sources->revents)
        eventfd_read(sources->fd, &(eventfd_t){0});
}

int pretrigger_next(struct pretrigger *buffer, struct sigpipe_frame *frame, int timeout_ms,
                    struct error *error)
{
    uint64_t deadline = clock_now_ns() + (uint64_t)timeout_ms * NS_PER_MS;
    /* Past the deadline it still takes what was ready then, and no endless stream. */
    uint32_t late_frames = sigpipe_consumer_info(buffer->consumer)->slots;

    for (;;) {
        bool has_room;
        int event = consult_trigger(buffer, frame, &has_room, error);

        if (event != UNDECIDED)
            return event;
        int result = has_room ? take_in(buffer, error) : -ETIMEDOUT;
        uint64_t now = clock_now_ns();

        if (result < 0 && !stop_is_wait(result))
            return result;
        if (now >= deadline && (result < 0 || !late_frames--))
            return -ETIMEDOUT;
        if (result < 0)
            await_news(buffer, has_room, deadline - now);
    }
}

uint32_t pretrigger_session(const struct pretrigger *buffer)
{
    return buffer->session;
}

struct line_times pretrigger_times(const struct pretrigger *buffer)
{
    return buffer->lent.newest->times;
}

void pretrigger_release(struct pretrigger *buffer)
{
    recycle(buffer, list_take(&buffer->lent));
}

size_t pretrigger_waiting(const struct pretrigger *buffer)
{
    return buffer->waiting.count;
}

static bool is_needed(const struct pretrigger *buffer)
{
    pthread_mutex_lock(&buffer->trigger->lock);
    bool has_others = buffer->trigger->queues;

    pthread_mutex_unlock(&buffer->trigger->lock);
    return buffer->is_the_trigger && has_others && !stop_requested();
}

int pretrigger_stop(struct pretrigger *buffer, struct error *error)
{
    struct burst_queue **link = &buffer->trigger->queues;
    struct sigpipe_frame frame;

    pthread_mutex_lock(&buffer->trigger->lock);
    while (*link != &buffer->bursts)
        link = &(*link)->next;
    *link = buffer->bursts.next;
    pthread_mutex_unlock(&buffer->trigger->lock);
    while (is_needed(buffer)) {
        int event = ask_consumer(buffer, &frame, STOP_POLL_MS, error);

        if (event == SIGPIPE_FRAME)
            sigpipe_consumer_release(buffer->consumer, &frame);
        if (event < 0 && !stop_is_wait(event)) {
            stop_request();
            return event;
        }
    }
    return 0;
}

void pretrigger_free(struct pretrigger *buffer)
{
    if (!buffer)
        return;
    while (buffer->waiting.count)
        free(list_take(&buffer->waiting));
    while (buffer->lent.count)
        free(list_take(&buffer->lent));
    while (buffer->bursts.oldest)
        burst_queue_pop(&buffer->bursts);
    if (buffer->bursts.wakeup >= 0)
        close(buffer->bursts.wakeup);
    json_decref(buffer->description);
    free(buffer->spare);
    free(buffer);
}
