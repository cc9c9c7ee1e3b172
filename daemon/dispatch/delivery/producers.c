/* Offers slots to an input's producer, and checks and publishes its commits. */
#include "daemon/dispatch/delivery/producers.h"

#include "daemon/dispatch/delivery/checkpointing.h"
#include "daemon/dispatch/delivery/sessions.h"

#include <inttypes.h>

int producer_attach(struct dispatch *dispatch, struct client *client, const struct arrival *arrival,
                    struct wire_welcome *welcome)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;
    struct client *former = intake->producer;
    uint64_t sequence = arrival->position.sequence;

    if (dispatch->stopping)
        return error_set(&welcome->refusal, -ESHUTDOWN, "the daemon is stopping");
    if (former && !client_returns_as(former, client))
        return error_set(&welcome->refusal, -EBUSY,
                         "input %s has a producer already: %s, process %d", stream->name,
                         former->identity.name, former->identity.pid);
    if (former)
        client_remove(dispatch, former, LINK_MOVED);
    else
        client->token = session_begin(stream, client->token, arrival->fresh_token, sequence);
    if (former && !former->expected)
        session_skip_to(dispatch, stream, sequence);
    else
        session_lose_to(dispatch, stream, sequence);
    intake->producer = client;
    intake->least_sequence = sequence;
    intake->safe = 0;
    intake->is_abandoned = intake->cannot_wait = false;
    intake->last_frame_ns = dispatch->now_ns;
    checkpoint_note_client(&stream->entry->producer, client);
    producer_offer(dispatch, client);
    client->wake = ring_publish(&client->link.offered);
    return 0;
}

/* A producer gets no slot until there is a mark for its end, so that ending never has to wait. */
void producer_offer(struct dispatch *dispatch, struct client *client)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;

    if (intake->finished || client->moving)
        return;
    if (intake->mark == NO_SLOT)
        intake->mark = stream_take_mark(stream);
    while (intake->mark != NO_SLOT && pool_available(&stream->pool)) {
        struct descriptor offer = {.kind = DESCRIPTOR_FRAME, .slot = pool_take(&stream->pool)};

        stream->slots[offer.slot].with_producer = true;
        if (intake_lacks_slot(intake))
            intake->last_frame_ns = dispatch->now_ns; /* a wait for slots is no stall */
        intake->offered++;
        ring_put(&client->link.offered, &offer);
    }
}

static void take_back(struct stream *stream, uint32_t slot)
{
    stream->slots[slot].with_producer = false;
    stream->intake->offered--;
    stream_discard(stream, slot);
}

void producer_take_back_slots(struct stream *stream)
{
    for (uint32_t slot = 0; stream->intake->offered; slot++)
        if (stream->slots[slot].with_producer)
            take_back(stream, slot);
}

static bool check_commit(struct client *client, const struct descriptor *commit)
{
    const struct stream *stream = client->stream;
    const struct intake *intake = stream->intake;
    bool is_frame = commit->kind == DESCRIPTOR_FRAME;

    if (!is_frame && commit->kind != DESCRIPTOR_FINISHED)
        client_fault(client, "it sent a descriptor of no known kind");
    else if (commit->sequence < intake->least_sequence || commit->sequence > SEQUENCE_LIMIT)
        client_fault(client, "its sequence number went from %" PRIu64 " to %" PRIu64,
                     intake->least_sequence, commit->sequence);
    else if (is_frame &&
             (stream_is_mark(stream, commit->slot) || !stream->slots[commit->slot].with_producer))
        client_fault(client, "it committed slot %u, which it does not hold", commit->slot);
    else if (is_frame && (commit->lines < 1 || commit->lines > stream->geometry.lines))
        client_fault(client, "it committed a frame of %u lines", commit->lines);
    return !client->fault[0];
}

static void take_commit(struct dispatch *dispatch, struct stream *stream,
                        const struct descriptor *commit)
{
    struct intake *intake = stream->intake;

    intake->least_sequence = commit->sequence + 1;
    intake->last_frame_ns = dispatch->now_ns;
    session_skip_to(dispatch, stream, commit->sequence);
    if (commit->kind == DESCRIPTOR_FINISHED) {
        intake->finished = true;
        producer_take_back_slots(stream);
        session_end(dispatch, stream, DESCRIPTOR_FINISHED);
    } else if (commit->sequence < intake->sequence) { /* it is sent again, and nobody needs it */
        take_back(stream, commit->slot);
        dispatch->progress = true;
    } else {
        intake->offered--;
        session_publish(dispatch, stream, commit);
    }
}

void producer_receive(struct dispatch *dispatch, struct client *client)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;
    struct ring *ring = &client->link.returned;
    uint64_t before = ring->cursor;

    if (client->moving || intake->finished)
        return;
    /* Read before the ring, so that every commit with a lower number is seen too. */
    uint64_t spent = word_load(&client->link.memory->spent);
    struct descriptor commit;

    intake->cannot_wait = word_load(&client->link.memory->live);
    if (ring_refresh(ring) < 0)
        client_fault(client, "it overwrote its ring");
    while (!client->fault[0] && !intake->finished && ring_take(ring, &commit) &&
           check_commit(client, &commit))
        take_commit(dispatch, stream, &commit);
    if (ring->cursor != before) {
        dispatch->commits += ring->cursor - before;
        dispatch->committers_slots = stream->pool.shape.limit;
        ring_acknowledge(ring);
        client->wake |= intake->finished;
    }
    if (spent > SEQUENCE_LIMIT)
        client_fault(client, "it overwrote its count of frames");
    if (!client->fault[0] && !intake->finished)
        session_skip_to(dispatch, stream, spent);
}

static void forget_producer(struct stream *stream)
{
    struct intake *intake = stream->intake;

    intake->producer = NULL;
    intake->finished = false;
    checkpoint_note_client(&stream->entry->producer, NULL);
}

void producer_let_go(struct dispatch *dispatch, struct client *client)
{
    word_store(&client->link.memory->safe, SEQUENCE_END);
    client_remove(dispatch, client, LINK_CLOSED);
    forget_producer(client->stream);
}

void producer_detach(struct dispatch *dispatch, struct client *client)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;

    producer_take_back_slots(stream);
    if (!intake->finished) {
        const struct session_entry *session = session_last(stream->entry);
        uint64_t told = client->fault[0] ? 0 : client->reached.sequence;

        client->leaving |= session->end == DESCRIPTOR_FINISHED;
        session_lose_to(dispatch, stream,
                        max_u64(session->frames, told > SEQUENCE_LIMIT ? 0 : told));
        session_end(dispatch, stream, client->leaving ? DESCRIPTOR_FINISHED : DESCRIPTOR_ABORTED);
    }
    if (!intake->finished && !client->leaving) {
        intake->aborted++;
        intake->is_abandoned = true;
        intake->last_aborted = client->identity;
        dispatch_add_event(dispatch, EVENT_ABORTED, stream, client)->frames = intake->sequence;
    }
    forget_producer(stream);
}
