/* Ties a pipeline to the stream that it reads, and sets where it starts, or starts afresh. */
#include "daemon/dispatch/core/pipeline.h"

void pipeline_start_at(struct pipeline *pipeline, struct position position)
{
    pipeline->output->position = position;
    pipeline->pending = (struct descriptor){
        .kind = position.sequence == SEQUENCE_END ? DESCRIPTOR_NONE : DESCRIPTOR_FRAME,
        .session = position.session,
        .sequence = position.sequence - 1,
    };
}

void pipeline_enlist(struct pipeline *pipeline)
{
    struct stream *input = pipeline->input;
    struct intake *intake = input->root->intake;

    for (const struct pipeline_version *each = pipeline->version; input->pipeline && each;
         each = each->next)
        input->pool.gathered =
            (uint32_t)max_u64(input->pool.gathered, each->contract->group_frames - 1);
    pipeline->output->root = input->root;
    input->readers[input->reader_count++] = pipeline;
    intake->pipelines[intake->pipeline_count++] = pipeline;
}

void pipeline_join(struct pipeline *pipeline)
{
    const struct stream *input = pipeline->input;
    struct stream *output = pipeline->output;

    pipeline->has_left = false;
    pipeline->passed_over = 0;
    output->floor = (struct position){0};
    if (input->intake && !intake_is_current(input))
        output->floor = (struct position){input_next_commit(input), input->intake->session};
    struct position start = output->floor.session ? output->floor : input->position;
    uint64_t rank = session_rank(output->root->entry, start.session);

    pipeline_start_at(pipeline, start);
    for (struct subscriber *subscriber = output->subscribers;
         subscriber < output->subscribers + LIMIT_CONSUMERS; subscriber++) {
        subscriber->floor = subscriber->seen = (struct position){0};
        subscriber->behind = false;
    }
    output->entry->first_session = rank - (rank && start.sequence != SEQUENCE_END);
    memcpy(output->entry->input, output->root->name, NAME_BYTES);
}

/*
 * After a restart, a result of the input may cover frames on both sides of the floor. It is no use,
 * and the later ones are missed.
 */
bool pipeline_offer(struct pipeline *pipeline, const struct descriptor *descriptor)
{
    struct stream *output = pipeline->output;
    bool is_frame = descriptor->kind == DESCRIPTOR_FRAME;

    if (descriptor_precedes(descriptor, output->floor)) {
        uint64_t next = max_u64(descriptor_next(descriptor), output->floor.sequence);

        pipeline->passed_over += next - output->floor.sequence;
        output->floor.sequence = next;
        return false;
    }
    queue_push(&pipeline->queue, descriptor);
    output->counts.produced += is_frame ? descriptor->covers : 0;
    return true;
}

/* A version that waits for a generation which was replaced before it began has no frames. */
static void settle_versions(struct pipeline *reader, uint32_t generation)
{
    struct pipeline_version *last = reader->version->next;

    while (last && (last->from != NOT_YET || last->input_generation != generation))
        last = last->next;
    if (!last)
        return;
    for (struct pipeline_version *each = reader->version->next; each != last->next;
         each = each->next)
        each->from = min_u64(each->from, reader->queue.queued);
    reader->queue.pause_at = max_u64(reader->queue.pause_at, reader->queue.queued);
}

void stream_set_generation(struct stream *stream, uint32_t generation)
{
    stream->generation = generation;
    for (uint32_t i = 0; i < stream->reader_count; i++)
        settle_versions(stream->readers[i], generation);
}

void pipeline_break_signal(struct pipeline *pipeline)
{
    carry_clear(&pipeline->carry);
    pipeline->average.phase = 0;
}

void pipeline_forgive(struct pipeline *pipeline)
{
    if (pipeline->blame.disabled) /* the frames lost meanwhile were a gap */
        pipeline_break_signal(pipeline);
    pipeline->blame.disabled = false;
    pipeline->blame.failures_in_a_row = 0;
}
