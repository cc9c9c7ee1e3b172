/*
 * Tells each producer which frames are safe from a crash of the daemon. Until then it keeps them,
 * to send again. A frame is safe once its results are in the ring of every lossless consumer, and
 * have been released by every wait_for name, whose successor would need them too.
 */
#include "daemon/dispatch/delivery/acks.h"

#include "common/base/clock.h"
#include "daemon/dispatch/delivery/backpressure.h"
#include "daemon/dispatch/delivery/checkpointing.h"
#include "daemon/dispatch/delivery/producers.h"
#include "daemon/dispatch/delivery/subscriber.h"

/*
 * A producer copies a frame that is not safe before it writes that slot again. So that it seldom
 * has to, the slot is kept from it this long, which bounds the copying to a few rings a second.
 */
#define PIN_NS (250 * NS_PER_MS)

struct claims {
    uint64_t safe;
    bool awaited; /* an attached wait_for name has a claim, or may have soon */
    bool absent;  /* so has a consumer that is not there */
};

/* A result of many frames is safe in the ring: to wait for its release would keep them all. */
static void add_claims(struct claims *claims, const struct stream *stream, uint32_t session)
{
    FOR_EACH_BIT (index, stream->lossless) {
        const struct subscriber *subscriber = &stream->subscribers[index];
        bool absent = subscriber_is_absent(subscriber);

        if (!absent && (!subscriber->awaited[0] || stream_spans_frames(stream)))
            continue;
        claims->absent |= absent && stream->pipeline;
        claims->awaited |= stream->pipeline != NULL;
        if (absent || subscriber->kept || subscriber->behind)
            claims->safe = min_u64(
                claims->safe, subscriber->need.session == session ? subscriber->need.sequence : 0);
    }
}

static struct claims gather_claims(const struct stream *input)
{
    const struct intake *intake = input->intake;
    struct claims claims = {.safe = intake->sequence};

    add_claims(&claims, input, intake->session);
    FOR_EACH_PIPELINE (pipeline, intake) {
        const struct descriptor *oldest = pipeline_oldest(pipeline);

        add_claims(&claims, pipeline->output, intake->session);
        if (oldest)
            claims.safe =
                min_u64(claims.safe, oldest->session == intake->session ? oldest->sequence : 0);
    }
    return claims;
}

void acks_unpin(struct dispatch *dispatch, struct stream *input)
{
    struct intake *intake = input->intake;

    while (intake->pins) {
        uint32_t slot = intake->oldest_pin;
        const struct slot *pinned = &input->slots[slot];

        if (intake->pins_frames && pinned->descriptor.sequence >= intake->safe &&
            dispatch->now_ns - pinned->committed_ns < PIN_NS)
            return;
        intake->oldest_pin = pinned->newer;
        intake->pins--;
        stream_release_pipeline(input, slot);
        dispatch->progress = true;
    }
}

/* A name that nobody has, or the producer's own process, may read only once it has finished. */
static bool can_be_waited_for(const struct subscriber *subscriber, const struct client *producer)
{
    return subscriber->client && subscriber->client->identity.pid != producer->identity.pid;
}

static bool keeps_producer(const struct stream *stream, const struct client *producer)
{
    const struct pipeline *pipeline = stream->pipeline;

    FOR_EACH_BIT (index, stream_holders(stream))
        if (pipeline && !can_be_waited_for(&stream->subscribers[index], producer))
            return false;
    FOR_EACH_BIT (index, stream->lossless) {
        const struct subscriber *subscriber = &stream->subscribers[index];

        if (subscriber_is_absent(subscriber) && subscriber->held &&
            can_be_waited_for(subscriber, producer))
            return true;
    }
    return pipeline && !queue_is_empty(&pipeline->queue);
}

static bool may_finish(const struct stream *input)
{
    const struct intake *intake = input->intake;

    FOR_EACH_PIPELINE (pipeline, intake)
        if (keeps_producer(pipeline->output, intake->producer))
            return false;
    return !keeps_producer(input, intake->producer);
}

static void settle_input(struct dispatch *dispatch, struct stream *input)
{
    struct intake *intake = input->intake;
    struct client *producer = intake->producer;

    intake->pins_frames = false;
    if (producer && !producer->moving) {
        struct claims claims = gather_claims(input);

        intake->pins_frames =
            claims.awaited && !claims.absent && !intake->cannot_wait && !intake->finished;
        if (claims.safe > intake->safe)
            word_store(&producer->link.memory->safe, intake->safe = claims.safe);
        if (intake->finished && may_finish(input))
            producer_let_go(dispatch, producer);
    }
    acks_unpin(dispatch, input);
}

/* The checkpoint comes first: a producer forgets a frame only once its successor could count it. */
void acks_send(struct dispatch *dispatch)
{
    FOR_EACH_STREAM (stream, dispatch) {
        FOR_EACH_BIT (index, stream->lossless)
            stream->subscribers[index].need = subscriber_need(stream, &stream->subscribers[index]);
        checkpoint_note_subscribers(stream, dispatch->clients_changed);
    }
    dispatch->clients_changed = false;
    FOR_EACH_STREAM (stream, dispatch)
        if (stream->intake)
            settle_input(dispatch, stream);
}
