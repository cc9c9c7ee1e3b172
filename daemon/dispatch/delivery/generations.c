/*
 * Which settings each frame of an input was committed under. After a restart frames come again that
 * were committed earlier, so a change takes effect at a sequence number, which may lie ahead.
 */
#include "daemon/dispatch/delivery/generations.h"

#include "daemon/dispatch/delivery/checkpointing.h"

static void take_first_turn(struct stream *input)
{
    struct intake *intake = input->intake;

    input->generation = intake->turns[0].generation;
    memmove(intake->turns, intake->turns + 1, --intake->turn_count * sizeof *intake->turns);
    FOR_EACH_PIPELINE (pipeline, intake)
        for (struct pipeline_version *each = pipeline->version->next; each; each = each->next)
            if (each->from == NOT_YET && each->input_generation == input->generation)
                each->from = pipeline->queue.queued;
}

void generations_advance(struct dispatch *dispatch, struct stream *input, uint64_t sequence)
{
    while (input->intake->turn_count && input->intake->turns[0].sequence <= sequence) {
        take_first_turn(input);
        dispatch->progress = true;
    }
}

uint32_t generations_newest(const struct stream *stream)
{
    const struct intake *intake = stream->intake;

    return intake && intake->turn_count ? intake->turns[intake->turn_count - 1].generation
                                        : stream->generation;
}

void generations_add(struct dispatch *dispatch, struct stream *input,
                     const struct stream *successor)
{
    struct intake *intake = input->intake;
    uint64_t border = input_next_commit(input);

    if (successor->generation == generations_newest(input))
        return;
    intake->turns[intake->turn_count++] = (struct generation_change){border, successor->generation};
    input->meaning = successor->meaning;
    checkpoint_begin_span(input, border);
    generations_advance(dispatch, input, intake->sequence);
}
