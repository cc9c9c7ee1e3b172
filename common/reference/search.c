/* The search for detections, among cells that are known only within bounds. */
#include "common/reference/search.h"

#include "common/reference/joins.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_CAPACITY 256

enum answer {
    NO,
    MAYBE,
    YES,
};

/* Of the cells of a line that come before one. */
struct running_sum {
    struct interval power;
    uint32_t open;
    uint32_t nans;
};

/* One channel of the rows that are searched together. */
struct map {
    const struct results *results;
    const struct recipe *recipe;
    uint64_t first_row;
    uint64_t lines;
    uint32_t channel;
    int64_t first_bin; /* of those that are known */
    int64_t end_bin;
    const struct running_sum *sums; /* [lines][channels][values + 1], for CFAR */
};

static enum answer both(enum answer one, enum answer other)
{
    return one < other ? one : other;
}

/* Nothing exceeds a NaN, and a NaN exceeds nothing. */
static enum answer exceeds(struct interval one, struct interval other)
{
    if (one.low > other.high)
        return YES;
    return one.high > other.low ? MAYBE : NO;
}

static struct interval power_at(const struct map *map, uint64_t line, int64_t bin)
{
    const struct result_layout *layout = &map->results->layout;
    uint64_t row = (map->first_row + line) * layout->channels + map->channel;

    if (bin < map->first_bin || bin >= map->end_bin)
        return ANY_VALUE;
    return result_power(map->recipe,
                        map->results->cells[row * layout->values + (bin - map->first_bin)]);
}

/* The lines within `distance` of one are so many, each taken once. */
static uint64_t lines_within(const struct map *map, uint64_t distance)
{
    return min_u64(2 * distance + 1, map->lines);
}

/* Number `i` of them is this far from it, and lies alternately after and before it. */
static uint64_t line_near(const struct map *map, uint64_t line, uint64_t i)
{
    return (i % 2 ? line + (i + 1) / 2 : line + map->lines - i / 2) % map->lines;
}

static enum answer is_peak(const struct map *map, uint64_t line, int64_t bin, struct interval own)
{
    enum answer answer = YES;

    for (uint64_t i = 0; i < lines_within(map, 1) && answer != NO; i++)
        for (int64_t other = bin - 1; other <= bin + 1; other++)
            if (other >= 0 && other < map->recipe->frame_stage.result_values && (i || other != bin))
                answer =
                    both(answer, YES - exceeds(power_at(map, line_near(map, line, i), other), own));
    return answer;
}

/* Adds the cells from `first` up to `end` that the line has, and returns their count. */
static uint64_t add_cells(const struct map *map, uint64_t line, int64_t first, int64_t end,
                          struct interval *total)
{
    const struct result_layout *layout = &map->results->layout;
    const struct running_sum *sums =
        map->sums + (line * layout->channels + map->channel) * (layout->values + UINT64_C(1));
    struct interval sum = ANY_VALUE;

    first = first < 0 ? 0 : first;
    end = (int64_t)min_u64(end < 0 ? 0 : end, map->recipe->frame_stage.result_values);
    if (first >= end)
        return 0;
    if (first >= map->first_bin && end <= map->end_bin) {
        struct running_sum from = sums[first - map->first_bin];
        struct running_sum to = sums[end - map->first_bin];
        double error = DBL_EPSILON * (double)(end - first) * to.power.high;

        if (to.nans > from.nans)
            sum = (struct interval){NAN, NAN};
        else if (to.open == from.open)
            sum = (struct interval){fmax(to.power.low - from.power.low - error, 0),
                                    to.power.high - from.power.high + error};
    }
    *total = power_joined(*total, sum, 1, MERGE_SUM);
    return end - first;
}

/* NaN where there is no cell to train on. */
static struct interval training_mean(const struct map *map, uint64_t line, int64_t bin,
                                     struct interval own)
{
    int64_t guard = map->recipe->detect.guard;
    int64_t reach = map->recipe->detect.reach;
    struct interval sum = {0, 0};
    uint64_t cells = 0;

    for (uint64_t i = 0; i < lines_within(map, reach); i++) {
        uint64_t other = line_near(map, line, i);

        if (i < lines_within(map, guard))
            cells += add_cells(map, other, bin - reach, bin - guard, &sum) +
                     add_cells(map, other, bin + guard + 1, bin + reach + 1, &sum);
        else
            cells += add_cells(map, other, bin - reach, bin + reach + 1, &sum);
    }
    sum = (struct interval){sum.low / (double)cells, sum.high / (double)cells};
    if (interval_is_known(sum)) {
        double blur = fmax(FLUSHED_SHARE * own.high, 0);

        sum = (struct interval){fmax(sum.low - blur, 0), sum.high + blur};
    }
    return power_finished(sum, 1, sum_rounding(&map->results->layout.job, cells));
}

/* Fills in the level and the threshold. */
static enum answer passes(const struct map *map, uint64_t line, struct interval own,
                          struct candidate *cell)
{
    const struct recipe *recipe = map->recipe;
    const struct detect_step *step = &recipe->detect;

    cell->level = power_scaled(recipe, own);
    if (step->kind != DETECT_CFAR) {
        const float *mask = recipe_at(recipe, step->mask);

        cell->threshold =
            interval_around(step->kind == DETECT_MASK ? mask[cell->bin] : step->level, 0);
        return exceeds(cell->level, cell->threshold);
    }

    struct interval mean = training_mean(map, line, cell->bin, own);

    cell->threshold = power_scaled(recipe, mean);
    return exceeds(own, (struct interval){mean.low * step->factor, mean.high * step->factor});
}

static bool append(struct candidates *found, const struct candidate *cell)
{
    if (found->count == found->capacity) {
        uint64_t capacity = max_u64(2 * found->capacity, FIRST_CAPACITY);
        struct candidate *items = reallocarray(found->items, capacity, sizeof(*items));

        if (!items)
            return false;
        found->items = items;
        found->capacity = capacity;
    }
    found->items[found->count++] = *cell;
    return true;
}

static bool search_line(struct map *map, uint64_t line, struct candidates *found)
{
    const struct result_layout *layout = &map->results->layout;

    for (map->channel = 0; map->channel < layout->channels; map->channel++) {
        struct candidate cell = {.channel = layout_channel(layout, map->channel)};

        for (cell.bin = (uint32_t)map->first_bin; cell.bin < map->end_bin; cell.bin++) {
            struct interval own = power_at(map, line, cell.bin);
            enum answer answer = is_peak(map, line, cell.bin, own);

            if (answer != NO)
                answer = both(answer, passes(map, line, own, &cell));
            cell.is_sure = answer == YES;
            if (answer != NO && !append(found, &cell))
                return false;
        }
    }
    found->row_starts[map->first_row + line + 1] = found->count;
    return true;
}

static void make_sums(struct map *map, struct running_sum *to)
{
    for (uint64_t line = 0; line < map->lines; line++)
        for (map->channel = 0; map->channel < map->results->layout.channels; map->channel++) {
            struct running_sum sum = {0};

            *to++ = sum;
            for (int64_t bin = map->first_bin; bin < map->end_bin; bin++) {
                struct interval power = power_at(map, line, bin);

                if (interval_is_known(power))
                    sum.power = power_joined(sum.power, power, 1, MERGE_SUM);
                sum.open += interval_is_open(power);
                sum.nans += isnan(power.low) != 0;
                *to++ = sum;
            }
        }
}

int candidates_find(const struct results *results, struct candidates *found)
{
    const struct result_layout *layout = &results->layout;
    const struct recipe *recipe = layout->recipe;
    bool is_cfar = recipe->detect.kind == DETECT_CFAR;
    struct map map = {
        .results = results,
        .recipe = recipe,
        .lines = recipe->line_fft.size ? layout->blocks->lines : 1,
        .first_bin = layout_value(layout, 0),
        .end_bin = (int64_t)layout_value(layout, 0) + layout->values,
    };
    struct running_sum *sums = calloc(
        is_cfar ? map.lines * layout->channels * (layout->values + UINT64_C(1)) : 1, sizeof(*sums));

    *found = (struct candidates){.row_starts = calloc(layout->rows + 1, sizeof(uint64_t))};

    bool is_ready = sums && found->row_starts;

    for (map.sums = sums; is_ready && map.first_row < layout->rows; map.first_row += map.lines) {
        if (is_cfar)
            make_sums(&map, sums);
        for (uint64_t line = 0; is_ready && line < map.lines; line++)
            is_ready = search_line(&map, line, found);
    }
    free(sums);
    return is_ready ? 0 : -ENOMEM;
}

void candidates_free(struct candidates *found)
{
    free(found->items);
    free(found->row_starts);
}
