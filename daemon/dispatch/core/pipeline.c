/* Sets where a pipeline starts, or starts afresh. */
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

void pipeline_join(struct pipeline *pipeline, struct stream *input)
{
    struct stream *output = pipeline->output;

    pipeline->input = input;
    output->floor = (struct position){0};
    if (!intake_is_current(input))
        output->floor = (struct position){input_next_commit(input), input->intake->session};
    pipeline_start_at(pipeline, output->floor.session ? output->floor : input->position);
    for (struct subscriber *subscriber = output->subscribers;
         subscriber < output->subscribers + LIMIT_CONSUMERS; subscriber++) {
        subscriber->floor = subscriber->seen = (struct position){0};
        subscriber->behind = false;
    }
    output->entry->first_session =
        input->entry->session_count - (input->position.sequence != SEQUENCE_END);
    memcpy(output->entry->input, input->name, NAME_BYTES);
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
