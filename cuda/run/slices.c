/*
 * Cuts runs of lines into slices, and those into as few launches as the buffers allow. The route
 * may change which slices share a launch, but never a slice, or which of them are joined together.
 */
#include "cuda/run/slices.h"

#include "cuda/run/launch.h"
#include "cuda/run/transfer.h"

#define MOST_LAUNCH_ROWS (UINT64_C(1) << 30)
#define SLICE_COST 3 /* in lines: that of writing its sums, and reading them again */

static uint64_t most_lines(const struct task *task, enum goal goal)
{
    bool uses_buffers =
        !task->route.maps_input || (goal != GOAL_BACKGROUND && !plan_is_one_kernel(task->plan));

    return uses_buffers ? task->plan->tile_lines : MOST_LAUNCH_ROWS / task->tile.channels;
}

static uint64_t most_outputs(const struct task *task, uint64_t wanted)
{
    return task->route.maps_output ? wanted : min_u64(wanted, task->plan->tile_outputs);
}

/* Makes a tile of as many of the slices from `first` to `end` as fit. */
static int take_tile(struct task *task, enum goal goal, uint64_t first_line, uint32_t first,
                     uint32_t end)
{
    struct launch *tile = &task->tile;
    uint64_t most = most_lines(task, goal);

    tile->first_slice = first;
    tile->slices = end - first;
    tile->lines_before = slice_at(&tile->slicing, first).line;
    tile->first_line = first_line + tile->lines_before;
    for (;;) {
        struct slice last = slice_at(&tile->slicing, first + tile->slices - 1);

        tile->lines = last.line + last.lines - tile->lines_before;
        if (tile->lines <= most)
            return transfer_in(task, tile->first_line, tile->lines);
        tile->slices = (uint32_t)min_u64(tile->slices - 1, most / tile->slicing.lines);
    }
}

/* Each run is one slice, which its threads finish themselves. */
static int write_runs(struct task *task, const struct run_set *runs)
{
    uint32_t lines = (uint32_t)runs->run_lines;
    uint64_t step = most_outputs(task, most_lines(task, GOAL_RESULTS) / lines);
    int result = 0;

    task->tile.partials = NULL;
    task->tile.slicing = (struct slicing){lines, lines, 1, 1, lines};
    for (uint64_t run = 0; result == 0 && run < runs->series; run += step) {
        uint64_t count = min_u64(step, runs->series - run);

        result = transfer_aim(task, runs->first_output + run, count);
        if (result == 0)
            result =
                take_tile(task, GOAL_RESULTS, runs->first_line + run * lines, 0, (uint32_t)count);
        if (result == 0)
            result = launch_slices(task, GOAL_RESULTS);
        if (result == 0)
            result = transfer_out(task, runs->first_output + run, count);
    }
    return result;
}

/* A round is what fills the GPU. Where a tile cannot have all slices, it has whole rounds. */
static uint64_t slices_together(const struct backend_plan *plan, uint64_t slices, uint32_t lines)
{
    uint64_t seats = shape_seats(&plan->shape, plan->tile_channels);
    uint64_t most = plan->tile_lines / lines;
    uint64_t rounds = most * seats / plan_rows_at_once(plan);

    if (plan_is_one_kernel(plan) || slices <= most)
        return slices;
    return rounds ? max_u64(rounds * plan_rows_at_once(plan) / seats, 1) : most;
}

/* In the time of one line. */
static uint64_t slicing_cost(const struct backend_plan *plan, uint64_t slices, uint32_t lines)
{
    uint64_t seats = shape_seats(&plan->shape, plan->tile_channels);
    uint64_t together = slices_together(plan, slices, lines);
    uint64_t rounds = slices / together * divide_up(together * seats, plan_rows_at_once(plan)) +
                      divide_up(slices % together * seats, plan_rows_at_once(plan));

    return rounds * (round_up(lines, max_u64(plan->shape.bank.lines, 1)) + SLICE_COST);
}

struct slicing slices_choose(const struct backend_plan *plan, uint32_t runs, uint32_t run_lines)
{
    struct slicing best = {0};
    uint64_t least = UINT64_MAX;

    for (uint32_t most = (uint32_t)min_u64(SLICE_LINES, plan->tile_lines);
         most >= plan->frames->summed_lines; most--) {
        uint32_t lines = ceiling(run_lines, ceiling(run_lines, most));
        uint32_t slices = ceiling(run_lines, lines);
        uint64_t cost = slicing_cost(plan, (uint64_t)runs * slices, lines);

        if (cost < least) {
            least = cost;
            best = (struct slicing){lines, run_lines, slices, 1, run_lines};
        }
    }
    return best;
}

int slices_write(struct task *task, uint64_t first_line, uint64_t lines,
                 const struct slicing *slicing)
{
    uint32_t end = (uint32_t)(lines / slicing->run_lines * slicing->run_slices);
    int result = 0;

    task->tile.slicing = *slicing;
    for (uint32_t first = 0; result == 0 && first < end; first += task->tile.slices) {
        task->tile.first_output = first;
        result =
            take_tile(task, GOAL_RESULTS, first_line, first,
                      first + (uint32_t)slices_together(task->plan, end - first, slicing->lines));
        if (result == 0)
            result = launch_slices(task, GOAL_RESULTS);
    }
    return result;
}

/* Sums the slices that the tile's `slicing` and `joining` describe, and joins them. */
static int sum_and_join(struct task *task, const struct run_set *runs, uint64_t series,
                        uint64_t first_line)
{
    struct launch *tile = &task->tile;
    uint32_t end = tile->joining.series * tile->slicing.series_runs * tile->slicing.run_slices;
    bool writes = runs->goal == GOAL_RESULTS && tile->joining.finishes;
    uint64_t first_output = runs->first_output + series;
    int result = writes ? transfer_aim(task, first_output, tile->joining.series) : 0;

    for (uint32_t first = 0; result == 0 && first < end; first += tile->slices) {
        result = take_tile(task, runs->goal, first_line, first, end);
        if (result == 0)
            result = launch_slices(task, runs->goal);
    }
    tile->joining.first_frame = (uint32_t)series;
    if (result == 0)
        result = launch_join(task, runs->goal);
    return result == 0 && writes ? transfer_out(task, first_output, tile->joining.series) : result;
}

/* For a series whose slices are too many to keep: a stretch of one run at a time. */
static int reduce_in_turns(struct task *task, const struct run_set *runs, uint64_t series,
                           uint32_t slice_lines, uint64_t most_slices)
{
    uint64_t step = most_slices * slice_lines;
    int result = 0;

    for (uint32_t run = 0; run < runs->series_runs; run++) {
        uint64_t first = runs->first_line + series * runs->series_lines + run * runs->run_lines;

        for (uint64_t done = 0; result == 0 && done < runs->run_lines; done += step) {
            uint32_t lines = (uint32_t)min_u64(step, runs->run_lines - done);

            task->tile.slicing =
                (struct slicing){slice_lines, lines, ceiling(lines, slice_lines), 1, lines};
            task->tile.joining = (struct joining){
                .run_lines = runs->run_lines,
                .series = 1,
                .resumes = runs->resumes || done > 0,
                .finishes = !runs->stays_open && done + lines == runs->run_lines,
                .is_first = run == 0,
            };
            result = sum_and_join(task, runs, series, first + done);
        }
    }
    return result;
}

int slices_queue(struct task *task, const struct run_set *runs)
{
    uint64_t most_slices = task->plan->most_slices[runs->goal];
    uint64_t run_slices = divide_up(runs->run_lines, runs->slice_lines);
    uint32_t slice_lines = (uint32_t)divide_up(runs->run_lines, run_slices);
    uint64_t step = most_slices / (run_slices * runs->series_runs);
    int result = 0;

    if (runs->goal == GOAL_RESULTS && run_slices == 1 && !runs->resumes && !runs->stays_open)
        return write_runs(task, runs);
    task->tile.partials = task_buffer(task, BUFFER_PARTIALS);
    task->tile.sums =
        task_buffer(task, runs->goal == GOAL_RESULTS ? BUFFER_RUN_SUMS : BUFFER_FRAME_SUMS);
    if (runs->goal == GOAL_RESULTS)
        step = most_outputs(task, step);
    for (uint64_t series = 0; result == 0 && series < runs->series; series += max_u64(step, 1)) {
        if (step == 0) {
            result = reduce_in_turns(task, runs, series, slice_lines, most_slices);
            continue;
        }
        task->tile.slicing =
            (struct slicing){slice_lines, (uint32_t)runs->run_lines, (uint32_t)run_slices,
                             runs->series_runs, (uint32_t)runs->series_lines};
        task->tile.joining = (struct joining){
            .run_lines = runs->run_lines,
            .series = (uint32_t)min_u64(step, runs->series - series),
            .resumes = runs->resumes,
            .finishes = !runs->stays_open,
            .is_first = true,
        };
        result = sum_and_join(task, runs, series, runs->first_line + series * runs->series_lines);
    }
    return result;
}
