/* Tells whether the frames in a pipeline's queue make a group. */
#include "daemon/dispatch/core/group.h"

enum group_state group_at(const struct pipeline *pipeline, uint64_t place)
{
    const struct contract *contract = pipeline->contract;
    const struct pipeline_version *next = pipeline->version->next;
    const struct job_frame *first = queue_at(&pipeline->queue, place);
    uint64_t start = group_start(contract, pipeline_sequence(pipeline, first));

    for (uint32_t i = 0; i < contract->group_frames; i++) {
        const struct job_frame *frame = queue_at(&pipeline->queue, place + i);

        if (next && place + i >= next->from)
            return GROUP_BROKEN;
        if (!pipeline_has(pipeline, place + i))
            return GROUP_OPEN;
        if (entry_is_mark(frame) || pipeline_loses(pipeline, frame) ||
            pipeline_sequence(pipeline, frame) + 1 != start + (i + 1ULL) * contract->input_group ||
            contract_kept_lines(contract, frame->input_lines) !=
                contract_kept_lines(contract, first->input_lines))
            return GROUP_BROKEN;
    }
    return GROUP_WHOLE;
}
