/*
 * Switches a pipeline from one edition of its settings to the next. Frames that were committed
 * before their input changed keep the edition of that time, however long they wait.
 */
#include "daemon/dispatch/rules.h"

static void spend(struct dispatch *dispatch, struct edition *edition)
{
    edition->next = dispatch->spent;
    dispatch->spent = edition;
    dispatch->owner_news = true;
}

void pipeline_forgive(struct pipeline *pipeline)
{
    if (pipeline->disabled) /* the frames lost meanwhile were a gap */
        pipeline->cursor = (struct cursor){.carry_slot = pipeline->cursor.carry_slot};
    pipeline->disabled = false;
    pipeline->failures_in_a_row = 0;
}

/* The same recipe in other memory: the open window and the open run go on. */
static void carry_over(struct pipeline *pipeline, struct edition *from, struct edition *to)
{
    struct cursor *cursor = &pipeline->cursor;
    double *run = from->run;

    from->run = to->run;
    to->run = run;
    if (cursor->carry_lines)
        memcpy(pool_slot(&to->carry, 0), pool_slot(&from->carry, cursor->carry_slot),
               geometry_bytes(&pipeline->recipe->input, cursor->carry_lines));
    cursor->carry_slot = 0;
}

void pipeline_take_edition(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct edition *former = pipeline->edition;
    struct edition *edition = former->next;

    if (edition->generation == former->generation)
        carry_over(pipeline, former, edition);
    else
        pipeline->cursor = (struct cursor){0};
    pipeline->output->generation = edition->generation;
    /* Only a label differs, and the former edition knows which of their slots are quarantined. */
    if (edition->plan == former->plan) {
        former->generation = edition->generation;
        former->next = edition->next;
        spend(dispatch, edition);
    } else {
        pipeline->edition = edition;
        pipeline->recipe = edition->recipe;
        spend(dispatch, former);
    }
    pipeline_forgive(pipeline);
    for (uint32_t i = 0; i < dispatch->engine_count; i++) {
        struct record *record = &dispatch->engines[i]->records[pipeline->number];

        record->test_ns = 0;
        record->line_ns = 0;
    }
}

void pipeline_add_edition(struct dispatch *dispatch, struct pipeline *pipeline,
                          struct edition *edition, const struct stream *next_input)
{
    struct edition **end = &pipeline->edition->next;

    edition->from = next_input ? NOT_YET : pipeline->queued;
    edition->input_generation = next_input ? next_input->generation : 0;
    while (*end && ((*end)->next || next_input))
        end = &(*end)->next;
    if (*end) {
        edition->from = (*end)->from;
        edition->input_generation = (*end)->input_generation;
        spend(dispatch, *end);
    }
    *end = edition;
}

bool pipeline_is_tested(const struct dispatch *dispatch, const struct pipeline *pipeline)
{
    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        if (dispatch->engines[i]->tested == pipeline)
            return true;
    return false;
}

bool dispatch_uses_plan(const struct dispatch *dispatch, uint32_t plan)
{
    for (uint32_t i = 0; i < dispatch->pipeline_count; i++)
        for (const struct edition *each = dispatch->pipelines[i]->edition; each; each = each->next)
            if (each->plan == plan)
                return true;
    return false;
}
