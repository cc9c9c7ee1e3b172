/*
 * Which settings each frame of an input was committed under. After a restart frames come again that
 * were committed earlier, so a change takes effect at a sequence number, which may lie ahead.
 */
#include "daemon/dispatch/delivery/generations.h"

#include "daemon/dispatch/delivery/checkpointing.h"

static void apply_first_change(struct stream *input)
{
    struct intake *intake = input->intake;

    input->generation = intake->changes[0].generation;
    memmove(intake->changes, intake->changes + 1, --intake->change_count * sizeof *intake->changes);
    FOR_EACH_PIPELINE (pipeline, intake)
        for (struct pipeline_version *each = pipeline->version->next; each; each = each->next)
            if (each->from == NOT_YET && each->input_generation == input->generation)
                each->from = pipeline->queue.queued;
}

void generations_advance(struct dispatch *dispatch, struct stream *input, uint64_t sequence)
{
    while (input->intake->change_count && input->intake->changes[0].sequence <= sequence) {
        apply_first_change(input);
        dispatch->progress = true;
    }
}

uint32_t generations_newest(const struct stream *stream)
{
    const struct intake *intake = stream->intake;

    return intake && intake->change_count ? intake->changes[intake->change_count - 1].generation
                                          : stream->generation;
}

void generations_add(struct dispatch *dispatch, struct stream *input,
                     const struct stream *successor)
{
    struct intake *intake = input->intake;
    uint64_t border = input_next_commit(input);

    if (successor->generation == generations_newest(input))
        return;
    intake->changes[intake->change_count++] =
        (struct generation_change){border, successor->generation};
    input->digest = successor->digest;
    checkpoint_begin_span(input, border);
    generations_advance(dispatch, input, intake->sequence);
}
