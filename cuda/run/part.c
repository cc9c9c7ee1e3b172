/* Runs a part on a worker's stream. */
#include "cuda/run/part.h"

#include "cuda/run/frame_stage.h"
#include "cuda/run/line_stage.h"
#include "cuda/run/transfer.h"

#include <errno.h>

#define SLEEP_WORTHY_BYTES (3 * MIB / 2) /* less crosses a link faster than a thread wakes */

int part_queue(const struct backend_plan *plan, uint32_t worker, const struct part *part,
               struct route route, struct error *error)
{
    struct line_range all = {part->first_line, part->lines, part->inputs, part->input_count, NULL};
    struct task task = {
        .plan = plan,
        .part = part,
        .worker = &plan->backend->workers[worker],
        .worker_index = worker,
        .route = route,
        .tile = plan->launch,
        .error = error,
    };

    /* The kernels load whole vectors from there. */
    if (part->start % contract_page(&plan->recipe->contract))
        return error_set(error, -EINVAL, "a job starts between the windows of its signal");
    return plan->frames ? frame_stage_queue(&task) : line_stage_queue(&task, &all);
}

/* Otherwise the other workers keep the GPU busy while this one sleeps and wakes. */
static bool is_urgent(const struct contract *contract, const struct part *part)
{
    uint64_t input_lines = divide_up(part->lines * contract->hop, contract->kept.samples);

    return part->alone || geometry_bytes(&contract->input, input_lines) < SLEEP_WORTHY_BYTES;
}

int backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                struct error *error)
{
    struct backend *backend = plan->backend;
    bool urgent = is_urgent(&plan->recipe->contract, part);
    int result = device_enter(backend, error);

    pthread_mutex_lock(&backend->workers[worker].turn);
    if (result == 0)
        result = part_queue(plan, worker, part, transfer_choose_route(plan, part), error);
    if (result == 0)
        result = device_wait(backend, &backend->workers[worker], urgent, error);
    pthread_mutex_unlock(&backend->workers[worker].turn);
    return result;
}
