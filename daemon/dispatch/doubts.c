/*
 * Which results a self-test has vouched for. Those that an engine published since it last passed
 * one are in doubt if it is then found to compute wrongly, and consumers are told so.
 */
#include "daemon/dispatch/rules.h"

void doubt_extend(struct doubt *doubt, struct doubt more)
{
    uint64_t frames = doubt->frames + more.frames;

    /* The second of two engines to fail may have been the first to go wrong. */
    if (!doubt->frames || (more.frames && more.from_place < doubt->from_place))
        *doubt = more;
    doubt->frames = frames;
}

static bool is_vouched_until(const struct dispatch *dispatch, const struct pipeline *pipeline,
                             uint64_t place)
{
    for (uint32_t i = 0; i < dispatch->engine_count; i++) {
        const struct record *record = &dispatch->engines[i]->records[pipeline->number];

        if (doubt_begins_before(&record->before_test, place) ||
            doubt_begins_before(&record->since_test, place))
            return false;
    }
    return true;
}

bool pipeline_vouch(const struct dispatch *dispatch, struct pipeline *pipeline)
{
    pipeline->vouch_until = pipeline->retired;
    return is_vouched_until(dispatch, pipeline, pipeline->retired);
}

void doubts_ask(struct dispatch *dispatch, struct client *client)
{
    struct pipeline *pipeline = client->stream->pipeline;

    client->awaits_check = true;
    if (!pipeline)
        return;
    client->check_place = pipeline->retired;
    pipeline_vouch(dispatch, pipeline);
}

void doubts_answer(const struct dispatch *dispatch, struct client *client)
{
    const struct pipeline *pipeline = client->stream->pipeline;

    if (pipeline && !is_vouched_until(dispatch, pipeline, client->check_place))
        return;
    word_store(&client->link.memory->checks, ++client->checks);
    client->awaits_check = false;
    client->wake = true;
}

static void tell(struct client *client, struct link_doubt doubt)
{
    struct link_memory *memory = client->link.memory;

    memory->doubts[client->doubts % LINK_DOUBTS] = doubt;
    word_store(&memory->doubt_count, ++client->doubts);
    client->wake = true;
}

void doubts_tell_kept(struct client *client, uint32_t index)
{
    const struct stream *stream = client->stream;
    struct link_doubt stretch = {0};

    FOR_EACH_KEPT(slot, stream, index)
    {
        const struct slot *kept = &stream->slots[slot];

        if (stretch.session && (!kept->in_doubt || kept->descriptor.session != stretch.session)) {
            tell(client, stretch);
            stretch.session = 0;
        }
        if (kept->in_doubt && !stretch.session)
            stretch = (struct link_doubt){kept->descriptor.sequence, 0, kept->descriptor.session};
        stretch.last = kept->descriptor.sequence;
    }
    if (stretch.session)
        tell(client, stretch);
}

/* No end mark passes before its frames are vouched for, so a doubt lies within one session. */
void doubts_cast(struct dispatch *dispatch, struct engine *engine, struct pipeline *pipeline)
{
    struct record *record = &engine->records[pipeline->number];
    struct stream *stream = pipeline->output;

    doubt_extend(&record->before_test, record->since_test);
    if (!record->before_test.frames)
        return;
    struct link_doubt doubt = {record->before_test.from_sequence, pipeline->pending.sequence,
                               pipeline->pending.session};

    doubt_extend(&pipeline->doubt, record->before_test);
    pipeline->doubt_is_new = true;
    pipeline_discard_run(dispatch, pipeline);
    for (uint32_t slot = stream->oldest; slot != NO_SLOT; slot = stream->slots[slot].newer) {
        const struct descriptor *kept = &stream->slots[slot].descriptor;

        stream->slots[slot].in_doubt |=
            kept->session == doubt.session && kept->sequence >= doubt.first;
    }
    FOR_EACH_BIT (index, stream->lossless_seats | stream->latest_seats)
        if (stream->seats[index].client)
            tell(stream->seats[index].client, doubt);
    struct event *event = dispatch_tell(dispatch, EVENT_DOUBT, stream, NULL);

    event->first = doubt.first;
    event->frames = doubt.last + 1 - doubt.first;
    event->timestamp_ns = record->before_test.from_timestamp_ns;
}
