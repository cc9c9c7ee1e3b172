/* A list is right with every sure detection, no impossible one, right levels, order and count. */
#include "common/reference/detections.h"

#include <errno.h>
#include <inttypes.h>

struct list_check {
    const struct result_layout *layout;
    const struct candidates *candidates;
    struct list_lines lines;
    const struct detection *list;
    uint32_t found;
    uint32_t listed;
    struct error *error;
};

static bool is_index(float value, uint64_t count)
{
    return value >= 0 && value < (double)count && value == floorf(value);
}

static bool is_before(const struct detection *one, const struct detection *other)
{
    const float keys[][2] = {{other->level, one->level},
                             {one->line, other->line},
                             {one->channel, other->channel},
                             {one->bin, other->bin}};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1];
    return false;
}

/* Whether the detection is strong enough that the list cannot have left it out. */
static bool must_be_listed(const struct list_check *check, const struct candidate *cell)
{
    return cell->is_sure && (check->listed == check->found ||
                             cell->level.low > check->list[check->listed - 1].level);
}

static uint64_t row_of(const struct list_check *check, uint64_t line)
{
    return layout_row(check->layout, line - check->lines.first + check->lines.first_result);
}

/* The layout's channels go round, so this is what orders a row's candidates. */
static uint64_t place_of(const struct result_layout *layout, uint32_t channel, uint32_t bin)
{
    return (uint64_t)(channel - layout_channel(layout, 0)) << 32 | bin;
}

static const struct candidate *find_candidate(const struct list_check *check,
                                              const struct detection *entry)
{
    const uint64_t *starts = check->candidates->row_starts + row_of(check, (uint64_t)entry->line);
    uint64_t wanted = place_of(check->layout, (uint32_t)entry->channel, (uint32_t)entry->bin);

    for (uint64_t low = starts[0], high = starts[1]; low < high;) {
        uint64_t middle = (low + high) / 2;
        const struct candidate *cell = &check->candidates->items[middle];
        uint64_t place = place_of(check->layout, cell->channel, cell->bin);

        if (place == wanted)
            return cell;
        if (place < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* Whether the reference knows all that is needed to say that the cell is no detection. */
static bool is_known(const struct list_check *check, const struct detection *entry)
{
    const struct result_layout *layout = check->layout;
    bool has_channel = layout->channels == layout->recipe->frame_stage.result_channels;

    for (uint32_t i = 0; i < layout->channels && !has_channel; i++)
        has_channel = layout_channel(layout, i) == (uint32_t)entry->channel;
    return has_channel && (uint32_t)entry->bin - layout_value(layout, 0) < layout->values;
}

static int check_value(const struct list_check *check, const char *name, float value,
                       struct interval expected)
{
    if (interval_holds(expected, value))
        return 0;
    return error_set(check->error, -EBADMSG, "its %s is %.9g, and should be from %.9g to %.9g",
                     name, value, expected.low, expected.high);
}

/* Returns whether it is one of those that must be listed, or -EBADMSG. */
static int check_entry(const struct list_check *check, const struct detection *entry)
{
    const struct frame_stage_step *stage = &check->layout->recipe->frame_stage;

    if (!is_index(entry->line, check->lines.searched) ||
        !is_index(entry->channel, stage->result_channels) ||
        !is_index(entry->bin, stage->result_values))
        return error_set(check->error, -EBADMSG, "there is no such place");
    if (isnan(entry->level) || (entry > check->list && !is_before(entry - 1, entry)))
        return error_set(check->error, -EBADMSG, "its level of %.9g is out of order", entry->level);

    bool has_line = (uint64_t)entry->line - check->lines.first < check->lines.count;

    if (has_line ? !is_known(check, entry) : check->lines.has_others)
        return 0;

    const struct candidate *cell = has_line ? find_candidate(check, entry) : NULL;

    if (!cell)
        return error_set(check->error, -EBADMSG, "that cell should not be detected");
    if (check_value(check, "level", entry->level, cell->level) < 0 ||
        check_value(check, "threshold", entry->threshold, cell->threshold) < 0)
        return -EBADMSG;
    return must_be_listed(check, cell);
}

static bool is_listed(const struct list_check *check, uint64_t line, const struct candidate *cell)
{
    for (const struct detection *entry = check->list; entry < check->list + check->listed; entry++)
        if (entry->line == (float)line && entry->channel == (float)cell->channel &&
            entry->bin == (float)cell->bin)
            return true;
    return false;
}

struct tally {
    uint64_t possible;
    uint64_t sure;
    uint64_t due; /* must be listed */
};

/* Where `names_missing`, it stops at the first that is due and not listed, with -EBADMSG. */
static int count_candidates(const struct list_check *check, bool names_missing, struct tally *tally)
{
    const struct candidates *candidates = check->candidates;

    for (uint64_t line = check->lines.first; line < check->lines.first + check->lines.count;
         line++) {
        const uint64_t *starts = candidates->row_starts + row_of(check, line);

        tally->possible += starts[1] - starts[0];
        for (uint64_t i = starts[0]; i < starts[1]; i++) {
            const struct candidate *cell = &candidates->items[i];

            tally->sure += cell->is_sure;
            tally->due += must_be_listed(check, cell);
            if (names_missing && must_be_listed(check, cell) && !is_listed(check, line, cell))
                return error_set(check->error, -EBADMSG,
                                 "line %" PRIu64 ", channel %u, bin %u is not listed, and should "
                                 "be detected with a level of %.9g",
                                 line, cell->channel, cell->bin, cell->level.low);
        }
    }
    return 0;
}

static uint64_t unknown_cells(const struct list_check *check)
{
    const struct result_layout *layout = check->layout;
    const struct frame_stage_step *stage = &layout->recipe->frame_stage;
    uint64_t lines = check->lines.has_others ? check->lines.searched : check->lines.count;

    return lines * stage->result_channels * stage->result_values -
           check->lines.count * layout->channels * layout->values;
}

int detections_check(const struct result_layout *layout, const struct candidates *candidates,
                     const void *list, struct list_lines lines, struct error *error)
{
    uint32_t room = layout->recipe->contract.list_lines;
    uint32_t found = *list_found((void *)list, room);
    struct list_check check = {
        layout, candidates, lines, list, found, (uint32_t)min_u64(found, room), error};
    struct tally tally = {0};
    uint64_t due_and_listed = 0;

    count_candidates(&check, false, &tally);
    tally.possible += unknown_cells(&check);
    if (found < tally.sure || found > tally.possible)
        return error_set(error, -EBADMSG,
                         "the count of detections is %u, and should be from %" PRIu64
                         " to %" PRIu64,
                         found, tally.sure, tally.possible);
    for (const struct detection *entry = list; entry < check.list + check.listed; entry++) {
        int is_due = check_entry(&check, entry);

        if (is_due < 0) {
            error_prefix(error, "detection %td, at line %g, channel %g, bin %g", entry - check.list,
                         entry->line, entry->channel, entry->bin);
            return -EBADMSG;
        }
        due_and_listed += is_due;
    }
    return due_and_listed == tally.due ? 0 : count_candidates(&check, true, &tally);
}
