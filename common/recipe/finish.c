/* Turns the accumulator of a run that spanned parts into its output line, or its detections. */
#include "common/recipe/finish.h"

#include "common/recipe/search.h"

#define SEARCH_BINS 4096 /* at once, beside those within their reach */

void finish_run(const struct contract *contract, const double *sums, uint64_t lines, void *line,
                uint64_t first, uint64_t cells)
{
    const struct recipe *recipe = (const struct recipe *)contract;
    const struct frame_stage_step *stage = &recipe->frame_stage;
    struct line_values values = values_of_run(recipe, sums, lines);

    if (recipe->bands.count) {
        first = first / stage->bins * stage->result_values;
        cells = cells / stage->bins * stage->result_values;
    }
    write_result(recipe, &values, first, cells, line);
}

void finish_list(const struct contract *contract, const double *sums, uint64_t lines, void *list)
{
    const struct recipe *recipe = (const struct recipe *)contract;
    struct line_values values = values_of_run(recipe, sums, lines);
    uint32_t bins = recipe->frame_stage.result_values;
    uint32_t reach = (uint32_t)max_u64(recipe->detect.reach, 1);
    float roots[SEARCH_BINS + 2 * LIMIT_LINE_REACH];
    struct search search = {.recipe = recipe, .list = list, .map = {.cells = roots, .lines = 1}};

    detections_open(list, contract->list_lines);
    for (; search.channel < recipe->frame_stage.result_channels; search.channel++) {
        for (uint32_t first = 0; first < bins; first += SEARCH_BINS) {
            uint32_t end = (uint32_t)min_u64(first + SEARCH_BINS, bins);

            search.first_bin = first - (uint32_t)min_u64(first, reach);
            search.map.bins = (uint32_t)min_u64(end + reach, bins) - search.first_bin;
            scale_result(recipe, SCALE_MAGNITUDE, &values,
                         (uint64_t)search.channel * bins + search.first_bin, search.map.bins,
                         roots);
            search_line(&search, first - search.first_bin, end - search.first_bin);
        }
    }
    detections_close(list, contract->list_lines);
}
