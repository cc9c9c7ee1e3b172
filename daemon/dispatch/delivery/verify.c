/*
 * Which results a self-test has verified. Those that an engine published since it last passed
 * one are in doubt if it is then found to compute wrongly, and consumers are told so. So are
 * the results that other pipelines made of them.
 */
#include "daemon/dispatch/delivery/verify.h"

static bool is_verified_until(const struct dispatch *dispatch, const struct pipeline *pipeline,
                              uint64_t turn)
{
    FOR_EACH_ENGINE (engine, dispatch) {
        FOR_EACH_UPWARDS (each, pipeline) {
            const struct record *record = &engine->records[each->number];

            if (doubt_begins_before(&record->before_test, turn) ||
                doubt_begins_before(&record->since_test, turn))
                return false;
        }
    }
    return true;
}

bool pipeline_verify(const struct dispatch *dispatch, struct pipeline *pipeline)
{
    for (struct pipeline *each = pipeline; each; each = each->input->pipeline)
        each->blame.verify_until = max_u64(each->blame.verify_until, pipeline->last_turn);
    return is_verified_until(dispatch, pipeline, pipeline->last_turn);
}

void verify_ask(struct dispatch *dispatch, struct client *client)
{
    struct pipeline *pipeline = client->stream->pipeline;

    if (!pipeline)
        return;
    client->awaits_check = true;
    client->check_turn = pipeline->last_turn;
    pipeline_verify(dispatch, pipeline);
}

void verify_answer(const struct dispatch *dispatch, struct client *client)
{
    const struct pipeline *pipeline = client->stream->pipeline;

    if (!is_verified_until(dispatch, pipeline, client->check_turn))
        return;
    word_store(&client->link.memory->checks, ++client->checks);
    client->awaits_check = false;
    client->wake = true;
}

void verify_close(const struct dispatch *dispatch, struct client *client)
{
    const struct pipeline *pipeline = client->stream->pipeline;

    if (pipeline && !is_verified_until(dispatch, pipeline, pipeline->last_turn))
        return;
    word_store(&client->link.memory->checks, CHECKED_FOR_GOOD);
    client->awaits_check = false;
}

static void tell(struct client *client, struct link_doubt doubt)
{
    struct link_memory *memory = client->link.memory;

    memory->doubts[client->doubts % LINK_DOUBTS] = doubt;
    word_store(&memory->doubt_count, ++client->doubts);
    client->wake = true;
}

void verify_report_kept(struct client *client, uint32_t index)
{
    const struct stream *stream = client->stream;
    struct link_doubt stretch = {0};

    FOR_EACH_KEPT (slot, stream, index) {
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

/* No end mark passes before its frames are verified, so a doubt lies within one session. */
void verify_report_doubt(struct dispatch *dispatch, struct pipeline *pipeline,
                         const struct doubt *from)
{
    struct stream *stream = pipeline->output;
    struct link_doubt doubt = {from->from_sequence, pipeline->pending.sequence,
                               pipeline->pending.session};

    for (uint32_t slot = stream->oldest; slot != NO_SLOT; slot = stream->slots[slot].newer) {
        const struct descriptor *kept = &stream->slots[slot].descriptor;

        stream->slots[slot].in_doubt |=
            kept->session == doubt.session && kept->sequence >= doubt.first;
    }
    FOR_EACH_BIT (index, stream->lossless | stream->latest)
        if (stream->subscribers[index].client)
            tell(stream->subscribers[index].client, doubt);
    struct event *event = dispatch_add_event(dispatch, EVENT_DOUBT, stream, NULL);

    event->first = doubt.first;
    event->frames = doubt.last + 1 - doubt.first;
    event->timestamp_ns = from->from_timestamp_ns;
}
