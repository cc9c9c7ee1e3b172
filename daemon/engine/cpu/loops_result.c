/* Ends the frame stage: writes a line of results, or searches it. */
#include "common/recipe/search.h"
#include "daemon/engine/cpu/frame_loops.h"

const float *roots_of(const struct frame_plan *plan, const struct frame_space *space,
                      const struct line_values *values)
{
    if (values->roots)
        return values->roots;
    scale_values(SCALE_MAGNITUDE, &plan->recipe->scale, values, 0,
                 plan->recipe->contract.sums.cells, space->roots);
    return space->roots;
}

/* The first of the `lines` at `roots` is line `first_line` of the frame. */
static void search_lines(const struct frame_plan *plan, const float *roots, uint32_t lines,
                         uint32_t first_line, void *list)
{
    const struct frame_stage_step *stage = &plan->recipe->frame_stage;
    struct search search = {.recipe = plan->recipe,
                            .list = list,
                            .map = {roots, plan->searched_pitch, lines, stage->result_values},
                            .first_line = first_line};

    for (; search.channel < stage->result_channels; search.channel++) {
        for (search.line = 0; search.line < lines; search.line++)
            search_line(&search, 0, stage->result_values);
        search.map.cells += stage->result_values;
    }
}

void deliver_line(const struct frame_plan *plan, const struct frame_space *space,
                  const struct line_values *values, void *output, uint32_t line)
{
    const struct recipe *recipe = plan->recipe;
    const struct contract *contract = &recipe->contract;
    uint64_t count =
        (uint64_t)recipe->frame_stage.result_channels * recipe->frame_stage.result_values;
    bool is_across = recipe->detect.across_lines;

    if (!contract->list_lines)
        return write_result(recipe, values, 0, count,
                            (char *)output + geometry_bytes(&contract->output, line));
    if (!plan->searches_map)
        scale_result(recipe, SCALE_MAGNITUDE, values, 0, count,
                     space->searched + (is_across ? line * plan->searched_pitch : 0));
    if (!is_across)
        search_lines(plan, space->searched, 1, line, output);
}

void search_frame(const struct frame_plan *plan, const struct frame_space *space, void *list)
{
    search_lines(plan, space->searched, contract_result_lines(&plan->recipe->contract, 0), 0, list);
}
