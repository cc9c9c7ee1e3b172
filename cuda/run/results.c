/* Queues the last steps of the frame stage, and the way of its lines or lists to the outputs. */
#include "cuda/run/results.h"

#include "cuda/run/launch.h"
#include "cuda/run/transfer.h"

#include <errno.h>

static const struct contract *contract_of(const struct results *results)
{
    return &results->task.plan->frames->recipe->contract;
}

/* Mapped outputs are shown to the kernels all at once, since a second table must await the first.
 */
static int aim(struct results *results, uint64_t first, uint64_t lines)
{
    results->task.tile.first_output = first;
    return results->task.route.maps_output ? 0 : transfer_aim(&results->task, first, lines);
}

static uint32_t gathered_room(const struct results *results)
{
    return results->list_count ? results->task.tile.frame.list_ends[results->list_count - 1] : 0;
}

/* Goes on to as many further lists as the buffer has lines for. */
static void open_lists(struct results *results)
{
    const struct frame_plan *frames = results->task.plan->frames;
    uint32_t *ends = results->task.tile.frame.list_ends;

    results->lists_start += gathered_room(results);
    results->first_list += results->list_count;
    results->list_count = 0;
    for (uint32_t index = results->first_list; index < results->part.output_count; index++) {
        uint32_t end = gathered_room(results) + results->outputs[index].lines;

        if (results->list_count == frames->most_lists || end > frames->result_lines)
            break;
        ends[results->list_count++] = end;
    }
}

static int close_lists(struct results *results)
{
    struct task *task = &results->task;
    struct frame_launch *frame = &task->tile.frame;
    const float *runs = frame->from;
    int result = aim(results, results->first_list, results->list_count);

    frame->from = task_buffer(task, BUFFER_SEARCHED);
    frame->first_line = results->skipped;
    frame->lines = gathered_room(results);
    frame->lists = results->list_count;
    if (result == 0)
        result = launch_lists(task);
    if (result == 0)
        result = transfer_out(task, results->first_list, results->list_count);
    frame->from = runs;
    results->skipped = 0;
    open_lists(results);
    return result;
}

/* Each takes what it can of `frame.lines`, and leaves that count there. */
static int gather_lines(struct results *results, enum kernel kernel)
{
    struct task *task = &results->task;
    const struct frame_stage_step *stage = &task->plan->frames->recipe->frame_stage;
    uint64_t before = results->next - results->lists_start;

    if (before == gathered_room(results))
        return error_set(task->error, -EIO, "a job's lines do not fit its lists");
    task->tile.frame.lines =
        (uint32_t)min_u64(task->tile.frame.lines, gathered_room(results) - before);
    task->tile.frame.to = (float *)task_buffer(task, BUFFER_SEARCHED) +
                          before * stage->result_channels * stage->result_values;
    return launch_cells(task, kernel);
}

static int write_lines(struct results *results, enum kernel kernel)
{
    struct task *task = &results->task;
    uint32_t lines = (uint32_t)min_u64(task->tile.frame.lines, task->plan->frames->result_lines);
    int result = aim(results, results->next, lines);

    task->tile.frame.lines = lines;
    if (result == 0)
        result = launch_cells(task, kernel);
    return result < 0 ? result : transfer_out(task, results->next, lines);
}

int results_queue(struct results *results, uint32_t lines)
{
    struct frame_launch *frame = &results->task.tile.frame;
    bool is_list = contract_of(results)->list_lines > 0;
    enum kernel kernel = frame->bands ? KERNEL_write_bands : KERNEL_write_cells;
    int result = 0;

    for (uint32_t first = 0; result == 0 && first < lines; first += frame->lines) {
        if (is_list && results->list_count &&
            results->next == results->lists_start + gathered_room(results))
            result = close_lists(results);
        frame->first_line = first;
        frame->lines = lines - first;
        if (result == 0)
            result = is_list ? gather_lines(results, kernel) : write_lines(results, kernel);
        results->next += frame->lines;
    }
    return result;
}

static void attach_buffers(struct task *task)
{
    struct launch *tile = &task->tile;

    tile->transforms = task_buffer(task, BUFFER_TRANSFORMS);
    tile->sums = task_buffer(task, BUFFER_RUN_SUMS);
    tile->frame.keys = task_buffer(task, BUFFER_KEYS);
    tile->frame.kept = task_buffer(task, BUFFER_KEPT_KEYS);
    tile->frame.thresholds = task_buffer(task, BUFFER_THRESHOLDS);
    tile->frame.counts += (size_t)task->worker_index * 2 * MOST_LISTS;
}

int results_begin(struct results *results, const struct task *fresh)
{
    struct part *part = &results->part;
    uint64_t lines = 0;

    *part = *fresh->part;
    results->task = *fresh;
    results->task.part = part;
    results->task.tile = fresh->plan->frames->launch;
    attach_buffers(&results->task);
    results->outputs = part->outputs;
    results->next = divide_up(part->phase + part->first_line, contract_of(results)->run_lines);
    results->first_list = results->list_count = 0;
    results->lists_start = 0;
    results->skipped = (uint32_t)results->next;
    if (contract_of(results)->list_lines) {
        for (uint32_t index = 0; index < part->output_count; index++)
            results->lists[index] = (struct piece){.data = part->outputs[index].data,
                                                   .lines = 1,
                                                   .memory = part->outputs[index].memory};
        part->outputs = results->lists;
        open_lists(results);
    }
    for (uint32_t index = 0; index < part->output_count; index++)
        lines += part->outputs[index].lines;
    return lines && fresh->route.maps_output ? transfer_aim(&results->task, 0, lines) : 0;
}

int results_end(struct results *results)
{
    int result = 0;

    while (result == 0 && results->list_count)
        result = close_lists(results);
    return result;
}
