/* Offers slots to an input's producer, and checks and publishes its commits. */
#include "daemon/dispatch/rules.h"

#include <inttypes.h>

/* So that a consumer that comes before a resumed session's first result knows where it starts. */
static void resume_pipelines(const struct stream *stream)
{
    for (uint32_t i = 0; i < stream->intake->pipeline_count; i++) {
        const struct pipeline *pipeline = stream->intake->pipelines[i];

        if (pipeline->retired != pipeline->queued)
            continue;
        pipeline->output->session = stream->session;
        pipeline->output->sequence = stream->sequence;
    }
}

int producer_attach(struct dispatch *dispatch, struct client *client, uint32_t session,
                    uint64_t sequence, struct wire_welcome *welcome)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;

    if (dispatch->stopping)
        return error_set(&welcome->refusal, -ESHUTDOWN, "the daemon is stopping");
    if (intake->producer)
        return error_set(&welcome->refusal, -EBUSY,
                         "input %s has a producer already: %s, process %d", stream->name,
                         intake->producer->identity.name, intake->producer->identity.pid);
    intake->producer = client;
    intake->mark = stream_take_mark(stream);
    intake->last_frame_ns = dispatch->now_ns;
    welcome->session = stream->session = session;
    welcome->sequence = stream->sequence = intake->sequence = sequence;
    if (sequence && intake->mark != NO_SLOT)
        resume_pipelines(stream);
    producer_offer(dispatch, client);
    client->wake = ring_publish(&client->link.offered);
    return 0;
}

/* A producer gets no slot until there is a mark for its end, so that ending never has to wait. */
void producer_offer(struct dispatch *dispatch, struct client *client)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;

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

static void skip_to(struct dispatch *dispatch, struct stream *stream, uint64_t sequence)
{
    struct intake *intake = stream->intake;
    uint64_t skipped = sequence - intake->sequence;

    intake->sequence = sequence;
    if (!skipped)
        return;
    stream->produced += skipped;
    stream_count_loss(dispatch, stream, LOSS_SKIPPED, skipped);
    for (uint32_t i = 0; i < intake->pipeline_count; i++) {
        intake->pipelines[i]->output->produced += skipped;
        stream_count_loss(dispatch, intake->pipelines[i]->output, LOSS_SKIPPED, skipped);
    }
}

static bool check_commit(struct client *client, const struct descriptor *commit)
{
    const struct stream *stream = client->stream;
    bool is_frame = commit->kind == DESCRIPTOR_FRAME;

    if (!is_frame && commit->kind != DESCRIPTOR_FINISHED)
        client_fault(client, "it sent a descriptor of no known kind");
    else if (commit->sequence < stream->intake->sequence || commit->sequence > SEQUENCE_LIMIT)
        client_fault(client, "its sequence number went from %" PRIu64 " to %" PRIu64,
                     stream->intake->sequence, commit->sequence);
    else if (is_frame &&
             (stream_is_mark(stream, commit->slot) || !stream->slots[commit->slot].with_producer))
        client_fault(client, "it committed slot %u, which it does not hold", commit->slot);
    else if (is_frame && (commit->lines < 1 || commit->lines > stream->geometry.lines))
        client_fault(client, "it committed a frame of %u lines", commit->lines);
    return !client->fault[0];
}

/* What a descriptor at `sequence` reports as missed. */
static uint64_t take_missed(struct stream *stream, uint64_t sequence)
{
    uint64_t missed = sequence - stream->sequence + stream->intake->untold;

    stream->intake->untold = 0;
    return missed;
}

static void publish_commit(struct dispatch *dispatch, struct stream *stream,
                           const struct descriptor *commit)
{
    struct descriptor frame = {
        .kind = DESCRIPTOR_FRAME,
        .slot = commit->slot,
        .lines = commit->lines,
        .session = stream->session,
        .generation = stream->generation,
        .sequence = commit->sequence,
        .timestamp_ns = commit->timestamp_ns,
        .tag = commit->tag,
        .covers = 1,
        .missed = take_missed(stream, commit->sequence),
        .averaged = 1,
    };

    stream->intake->sequence++;
    stream->intake->offered--;
    stream->intake->last_frame_ns = dispatch->now_ns;
    stream->produced++;
    stream->delivered++;
    stream_publish(dispatch, stream, &frame, commit->committed_ns);
}

void producer_receive(struct dispatch *dispatch, struct client *client)
{
    struct stream *stream = client->stream;
    struct ring *ring = &client->link.returned;
    uint64_t before = ring->cursor;
    /* Read before the ring, so that every commit with a lower number is seen too. */
    uint64_t spent = word_load(&client->link.memory->spent);
    struct descriptor commit;

    if (ring_refresh(ring) < 0)
        client_fault(client, "it overwrote its ring");
    while (!client->fault[0] && ring_take(ring, &commit) && check_commit(client, &commit)) {
        skip_to(dispatch, stream, commit.sequence);
        if (commit.kind == DESCRIPTOR_FINISHED) {
            ring_acknowledge(ring);
            client_remove(dispatch, client, LINK_CLOSED);
            producer_detach(dispatch, client, DESCRIPTOR_FINISHED);
            return;
        }
        publish_commit(dispatch, stream, &commit);
    }
    /* No consumer can see these frames yet, so after a crash none is both seen and sent again. */
    if (ring->cursor != before)
        ring_acknowledge(ring);
    if (spent > SEQUENCE_LIMIT)
        client_fault(client, "it overwrote its count of frames");
    if (!client->fault[0] && spent > stream->intake->sequence)
        skip_to(dispatch, stream, spent);
}

/* With DESCRIPTOR_NONE the session stays open, to go on at the daemon's successor. */
void producer_detach(struct dispatch *dispatch, struct client *client, enum descriptor_kind end)
{
    struct stream *stream = client->stream;
    struct intake *intake = stream->intake;

    for (uint32_t slot = 0; intake->offered; slot++) {
        if (!stream->slots[slot].with_producer)
            continue;
        stream->slots[slot].with_producer = false;
        stream_discard(stream, slot);
        intake->offered--;
    }
    intake->producer = NULL;
    if (intake->mark == NO_SLOT) {
        intake->untold += intake->sequence - stream->sequence;
        stream->session = 0; /* it never had a slot, so no reader knows of it */
        stream->sequence = 0;
    } else if (end != DESCRIPTOR_NONE) {
        struct descriptor mark = {
            .kind = end,
            .slot = intake->mark,
            .session = stream->session,
            .sequence = intake->sequence,
            .missed = take_missed(stream, intake->sequence),
        };

        stream_publish(dispatch, stream, &mark, 0);
    }
}
