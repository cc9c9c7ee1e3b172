/*
 * Which settings each frame of an input was committed under. After a restart frames come again that
 * were committed earlier, so a change takes effect at a sequence number, which may lie ahead.
 */
#include "daemon/dispatch/rules.h"

uint64_t meanings_border(const struct stream *input)
{
    const struct intake *intake = input->intake;

    return intake->producer && !intake->finished ? session_last(input->entry)->frames
                                                 : intake->sequence;
}

static void take_first_turn(struct stream *input)
{
    struct intake *intake = input->intake;

    input->generation = intake->turns[0].generation;
    memmove(intake->turns, intake->turns + 1, --intake->turn_count * sizeof *intake->turns);
    for (uint32_t i = 0; i < intake->pipeline_count; i++) {
        struct pipeline *pipeline = intake->pipelines[i];

        for (struct edition *each = pipeline->edition->next; each; each = each->next)
            if (each->from == NOT_YET && each->input_generation == input->generation)
                each->from = pipeline->queued;
    }
}

void meanings_advance(struct dispatch *dispatch, struct stream *input, uint64_t sequence)
{
    while (input->intake->turn_count && input->intake->turns[0].sequence <= sequence) {
        take_first_turn(input);
        dispatch->progress = true;
    }
}

uint32_t meanings_newest_generation(const struct stream *stream)
{
    const struct intake *intake = stream->intake;

    return intake && intake->turn_count ? intake->turns[intake->turn_count - 1].generation
                                        : stream->generation;
}

void meanings_change(struct dispatch *dispatch, struct stream *input,
                     const struct stream *successor)
{
    struct intake *intake = input->intake;
    uint64_t border = meanings_border(input);

    if (successor->generation == meanings_newest_generation(input))
        return;
    intake->turns[intake->turn_count++] = (struct turn){border, successor->generation};
    input->meaning = successor->meaning;
    checkpoint_begin_span(input, border);
    meanings_advance(dispatch, input, intake->sequence);
}

/* Puts the frames before `until` under an earlier generation, which its pipelines have been given.
 */
static void put_before(struct stream *input, uint64_t until, uint32_t generation)
{
    struct intake *intake = input->intake;

    memmove(intake->turns + 1, intake->turns, intake->turn_count++ * sizeof *intake->turns);
    intake->turns[0] = (struct turn){until, input->generation};
    for (uint32_t i = 0; i < intake->pipeline_count; i++) {
        struct edition *later = intake->pipelines[i]->edition->next;

        later->from = NOT_YET;
        later->input_generation = input->generation;
    }
    input->generation = generation;
}

uint64_t meanings_recall(struct stream *input, const struct heir *heir, uint32_t *generation)
{
    const struct stream_entry *entry = input->entry;
    uint64_t oldest = entry->span_count - min_u64(entry->span_count, CHECKPOINT_SPANS - 1);
    uint64_t meaning = input->meaning;
    uint64_t until = session_last(input->entry)->frames;

    for (uint64_t span = entry->span_count; span > oldest && until > input->intake->sequence;
         span--) {
        const struct span_entry *earlier = &entry->spans[(span - 1) % CHECKPOINT_SPANS];

        if (earlier->since >= until)
            continue;
        if (earlier->meaning != meaning) {
            if (!heir->recall(heir->context, input->index, earlier->meaning, *generation))
                break;
            put_before(input, until, (*generation)++);
        }
        meaning = earlier->meaning;
        until = earlier->since;
    }
    return until;
}
