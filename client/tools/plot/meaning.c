/* What a grid's bins, lines, channels and values stand for, by its stream's description. */
#include "client/tools/plot/meaning.h"

#include "client/cli/members.h"
#include "client/files/description.h"

#include <inttypes.h>
#include <stdio.h>

#define LEAST_STEP 1e-14 /* of an axis's values: a double cannot place bins that are closer */

static struct plot_axis counting(const char *name)
{
    struct plot_axis axis = {.is_whole = true};

    snprintf(axis.name, sizeof axis.name, "%s", name);
    return axis;
}

/* By the unit's name in a description. */
static struct plot_axis measuring(const char *unit)
{
    static const struct plot_axis known[] = {
        {"frequency", "Hz", .takes_prefix = true},
        {"time", "s", .takes_prefix = true},
    };

    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(known[i].unit, unit) == 0)
            return known[i];
    return counting(unit);
}

/* Index i lies at first + i * step, and reaches half a step to either side. */
static struct plot_axis spanning(struct plot_axis axis, double first, double step,
                                 struct grid_cells cells)
{
    axis_span(&axis, first - step / 2, first + ((double)(cells.count * cells.each) - 0.5) * step);
    return axis;
}

struct plot_axis meaning_of_bins(const struct subject *subject, struct grid_cells cells)
{
    if (subject->values->decoding) {
        double rate = subject->values->settings.input.sample_rate;

        return rate > 0 ? spanning(measuring("s"), 0, 1 / rate, cells)
                        : spanning(counting("sample"), 0, 1, cells);
    }
    const json_t *described = json_object_get(subject->description, "axis");
    const json_t *wrap = json_object_get(described, "wrap");
    double first = member_number(described, "first");
    double step = member_number(described, "step");

    if (step <= LEAST_STEP * fabs(first))
        return spanning(counting("index"), 0, 1, cells);
    struct plot_axis axis = spanning(measuring(member_text(described, "unit")), first, step, cells);

    if (json_is_object(wrap)) {
        struct axis_piece *before = axis.pieces;
        double jump = before->low + member_number(wrap, "index") * step;
        double low = member_number(wrap, "first") - step / 2;

        before->to = (jump - before->low) / (before->high - before->low);
        axis.pieces[axis.piece_count++] =
            (struct axis_piece){before->to, 1, low, low + before->high - jump};
        before->high = jump;
    }
    return axis;
}

static double line_seconds(const struct subject *subject)
{
    return subject->grid->has_gaps ? 0 : description_line_seconds(subject->description);
}

/* A result's time is that of the middle of its samples, and an input's line's that of its start. */
static double first_line_time(const struct subject *subject)
{
    if (subject->values->decoding)
        return 0;
    const struct segment_settings *segment = &subject->values->settings.pipeline.segment;
    const json_t *input =
        json_object_get(json_object_get(subject->description, "input"), "settings");
    double length = segment->length ? segment->length : member_number(input, "samples");
    double overlap = segment->hop ? length - segment->hop : 0;

    return (line_seconds(subject) + overlap / member_number(input, "sample_rate")) / 2;
}

struct plot_axis meaning_of_lines(const struct subject *subject)
{
    struct grid_cells cells = subject->grid->lines;
    double seconds = line_seconds(subject);

    return seconds > 0 ? spanning(measuring("s"), first_line_time(subject), seconds, cells)
                       : spanning(counting("line"), 0, 1, cells);
}

void name_line(const struct subject *subject, uint32_t line, char label[LABEL_BYTES])
{
    const struct plot_axis axis = meaning_of_lines(subject);
    double seconds = line_seconds(subject);

    if (seconds > 0)
        axis_name_value(&axis, first_line_time(subject) + line * seconds, seconds / 20, label);
    else
        snprintf(label, LABEL_BYTES, "line %" PRIu32, line);
}

struct plot_axis meaning_of_values(const struct subject *subject)
{
    /* For each `normalize`: as a magnitude, a power, and decibels. */
    static const struct {
        const char *name;
        const char *unit;
    } quantities[][SCALE_DB + 1] = {
        [NORMALIZE_NONE] = {{"magnitude", ""}, {"power", ""}, {"power", "dB"}},
        [NORMALIZE_AMPLITUDE] = {{"amplitude", ""}, {"amplitude²", ""}, {"amplitude", "dB"}},
        [NORMALIZE_RMS] = {{"RMS amplitude", ""}, {"mean square", ""}, {"RMS level", "dB"}},
        [NORMALIZE_DENSITY] = {{"amplitude density", "1/√Hz"},
                               {"power density", "1/Hz"},
                               {"power density", "dB/Hz"}},
    };
    const struct values *values = subject->values;
    const struct pipeline_settings *pipeline = &values->settings.pipeline;
    struct plot_axis axis = {.name = "value"};

    if (values->decoding)
        return axis;
    const char *unit = quantities[pipeline->normalize.kind][values->scale].unit;

    snprintf(axis.name, sizeof axis.name, "%s",
             quantities[pipeline->normalize.kind][values->scale].name);
    if (values->scale == SCALE_DB && pipeline->scale.db_reference != 1)
        snprintf(axis.unit, sizeof axis.unit, "%s re %g", unit, pipeline->scale.db_reference);
    else
        snprintf(axis.unit, sizeof axis.unit, "%s", unit);
    return axis;
}

void name_panel(const struct subject *subject, uint32_t panel, char label[LABEL_BYTES])
{
    const struct values *values = subject->values;
    const struct index_list *selected = &values->settings.pipeline.decode.channel;
    bool is_selected = !values->decoding && selected->count;
    uint32_t parts = values_parts(values);
    const char *part = parts == 1 ? "" : panel % parts ? "Q" : "I";

    if (values->geometry.channels == 1 && !is_selected)
        snprintf(label, LABEL_BYTES, "%s", part);
    else
        snprintf(label, LABEL_BYTES, "channel %" PRIu32 "%s%s",
                 is_selected ? selected->items[panel] : panel / parts, *part ? ", " : "", part);
}
