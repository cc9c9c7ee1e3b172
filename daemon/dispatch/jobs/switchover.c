/*
 * Switches a pipeline from one version of its settings to the next. Frames that were committed
 * before their input changed keep the version of that time, however long they wait.
 */
#include "daemon/dispatch/jobs/switchover.h"

static void spend(struct dispatch *dispatch, struct pipeline_version *version)
{
    version->next = dispatch->spent;
    dispatch->spent = version;
    dispatch->owner_news = true;
}

void pipeline_take_version(struct dispatch *dispatch, struct pipeline *pipeline)
{
    struct pipeline_version *former = pipeline->version;
    struct pipeline_version *version = former->next;

    /* With the same recipe in other memory, the open window and the open run go on. */
    if (version->generation == former->generation)
        SWAP(former->run, version->run);
    else
        pipeline_break_signal(pipeline);
    carry_move(&pipeline->carry, former, version);
    stream_set_generation(pipeline->output, version->generation);
    /* Only a label differs, and the former version knows which of their slots are quarantined. */
    if (version->plan == former->plan) {
        former->generation = version->generation;
        former->next = version->next;
        spend(dispatch, version);
    } else {
        pipeline->version = version;
        pipeline->contract = version->contract;
        spend(dispatch, former);
    }
    pipeline_forgive(pipeline);
    FOR_EACH_ENGINE (engine, dispatch) {
        struct record *record = &engine->records[pipeline->number];

        record->test_ns = 0;
        record->line_ns = 0;
    }
}

void pipeline_add_version(struct dispatch *dispatch, struct pipeline *pipeline,
                          struct pipeline_version *version, const struct stream *next_input)
{
    struct pipeline_version **end = &pipeline->version->next;

    version->from = next_input ? NOT_YET : pipeline->queue.queued;
    version->input_generation = next_input ? next_input->generation : 0;
    while (*end && ((*end)->next || next_input))
        end = &(*end)->next;
    if (*end) {
        version->from = (*end)->from;
        version->input_generation = (*end)->input_generation;
        spend(dispatch, *end);
    }
    *end = version;
}

bool pipeline_is_tested(const struct dispatch *dispatch, const struct pipeline *pipeline)
{
    FOR_EACH_ENGINE (engine, dispatch)
        if (engine->tested == pipeline)
            return true;
    return false;
}
