/* What a grid's bins, lines, channels and values stand for, by its stream's description. */
#include "client/tools/plot/meaning.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/files/write/dimension.h"
#include "client/flow/coverage.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LEAST_STEP 1e-14 /* of an axis's values: a double cannot place bins that are closer */

static struct plot_axis counting(const char *name)
{
    struct plot_axis axis = {.is_whole = true};

    snprintf(axis.name, sizeof axis.name, "%s", name);
    return axis;
}

static struct plot_axis measuring(const char *name, const char *unit)
{
    struct plot_axis axis = counting(name);

    axis.is_whole = !*unit;
    axis.takes_prefix = strcmp(unit, "Hz") == 0 || strcmp(unit, "s") == 0;
    snprintf(axis.unit, sizeof axis.unit, "%s", strcmp(unit, "um") == 0 ? "µm" : unit);
    for (char *letter = axis.name; (letter = strchr(letter, '_'));)
        *letter = ' ';
    if (strncmp(name, "doppler", strlen("doppler")) == 0)
        *axis.name = 'D';
    return axis;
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

        return rate > 0 ? spanning(measuring("time", "s"), 0, 1 / rate, cells)
                        : spanning(counting("sample"), 0, 1, cells);
    }
    const struct dimension bins = dimension_of_samples(subject->description);
    double step = bins.step;

    if (subject->grid->style.kind == PICTURE_EN_FACE)
        return spanning(counting("frame"), 0, 1, cells);
    if (bins.list) {
        struct plot_axis bands = measuring("band centre", bins.unit);

        bands.names = bins.list;
        bands.is_whole = true;
        if (description_has_standard_bands(subject->description)) {
            bands.thirds = description_has(subject->description, "bands", "octave") ? 3 : 1;
            bands.first_third = (int)lrint(10 * log10(dimension_position(&bins, 0) / 1000));
        }
        return spanning(bands, 0, 1, cells);
    }
    if (step <= LEAST_STEP * fabs(bins.first))
        return spanning(counting("index"), 0, 1, cells);
    struct plot_axis axis = spanning(measuring(bins.name, bins.unit), bins.first, step, cells);

    if (bins.wrap_index) {
        struct axis_piece *before = axis.pieces;
        double jump = before->low + (double)bins.wrap_index * step;
        double low = bins.wrap_first - step / 2;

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
    struct coverage coverage = {0};

    if (subject->values->decoding)
        return 0;
    coverage_read(subject->description, &coverage, &(struct error){""});
    return line_seconds(subject) * (1 + coverage.overlap) / 2;
}

struct plot_axis meaning_of_lines(const struct subject *subject)
{
    struct grid_cells cells = subject->grid->lines;
    const struct dimension lines = dimension_of_lines(subject->description, false);
    double seconds = subject->grid->style.kind == PICTURE_EN_FACE ? 0 : line_seconds(subject);

    if (subject->grid->style.kind == PICTURE_MAP)
        return spanning(measuring(lines.name, lines.unit), lines.first, lines.step, cells);
    return seconds > 0 ? spanning(measuring("time", "s"), first_line_time(subject), seconds, cells)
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

/* The sum of a band's densities is a mean square. */
static enum normalize normalize_of(const json_t *description)
{
    const json_t *banded = description_inherited(description, "bands", "none");

    if (description_has(description, "normalize", "density"))
        return strcmp(member_text(banded, "band_mode"), "sum") == 0 ? NORMALIZE_RMS
                                                                    : NORMALIZE_DENSITY;
    if (description_has(description, "normalize", "rms"))
        return NORMALIZE_RMS;
    return description_has(description, "normalize", "amplitude") ? NORMALIZE_AMPLITUDE
                                                                  : NORMALIZE_NONE;
}

/* Without a transform, `scale = auto` keeps the source's decibels as they are. */
static double db_reference_of(const struct subject *subject)
{
    const struct scale_settings *own = &subject->values->settings.pipeline.scale;
    const json_t *scaled = description_inherited(subject->description, "scale", "auto");

    return own->db_reference != 1 ? own->db_reference : member_number(scaled, "db_reference");
}

struct weighted {
    const char *word;
    const char *lead;                /* of the quantity's name */
    const char *units[SCALE_DB + 1]; /* as a magnitude, a power, and decibels */
};

/* The input's own unit is not known. An integral multiplies it by seconds. */
static const struct weighted *weighting_of(const json_t *description)
{
    static const struct weighted weightings[] = {
        {"a", "A-weighted ", {"", "", "dBA"}},
        {"c", "C-weighted ", {"", "", "dBC"}},
        {"velocity", "velocity, ", {"input·s", "input²·s²", "dB"}},
        {"displacement", "displacement, ", {"input·s²", "input²·s⁴", "dB"}},
    };
    static const struct weighted table = {NULL, "weighted ", {"", "", "dB"}};
    static const struct weighted none = {NULL, "", {"", "", "dB"}};

    for (size_t i = 0; i < COUNT_OF(weightings); i++)
        if (description_has(description, "weighting", weightings[i].word))
            return &weightings[i];
    return description_inherited(description, "weighting", "none") ? &table : &none;
}

static struct plot_axis meaning_of_levels(const struct subject *subject)
{
    /* For each `normalize`: as a magnitude, a power, and decibels. */
    static const char *const names[][SCALE_DB + 1] = {
        [NORMALIZE_NONE] = {"magnitude", "power", "power"},
        [NORMALIZE_AMPLITUDE] = {"amplitude", "amplitude²", "amplitude"},
        [NORMALIZE_RMS] = {"RMS amplitude", "mean square", "RMS level"},
        [NORMALIZE_DENSITY] = {"amplitude density", "power density", "power density"},
    };
    const json_t *description = subject->description;
    enum scale scale = subject->values->scale;
    enum normalize normalize = normalize_of(description);
    const struct weighted *weighting = weighting_of(description);
    const char *name = names[normalize][scale];
    const char *unit = weighting->units[scale];
    const char *per = "";
    struct plot_axis axis = {0};

    if (normalize == NORMALIZE_DENSITY) {
        unit = *unit ? unit : "1";
        per = scale == SCALE_MAGNITUDE ? "/√Hz" : "/Hz";
    }
    if (description_has(description, "combine", "cross") && scale == SCALE_MAGNITUDE)
        name = "√ cross-power";
    else if (description_has(description, "combine", "cross"))
        name = *per ? "cross-power density" : "cross-power";
    snprintf(axis.name, sizeof axis.name, "%s%s", weighting->lead, name);
    snprintf(axis.unit, sizeof axis.unit, "%s%s", unit, per);
    return axis;
}

struct plot_axis meaning_of_values(const struct subject *subject, uint32_t panel)
{
    const struct values *values = subject->values;
    struct plot_axis axis = {.name = "value"};

    if (values->decoding)
        return axis;
    if (grid_is_phase(subject->grid, panel))
        return measuring("phase", "rad");
    if (values->ratio) {
        snprintf(axis.name, sizeof axis.name, "%s", values->ratio);
        return axis;
    }
    /* Whatever weighs both channels leaves their ratio as it is. */
    if (description_has(subject->description, "combine", "h1")) {
        snprintf(axis.name, sizeof axis.name, values->scale == SCALE_POWER ? "|H1|²" : "|H1|");
        snprintf(axis.unit, sizeof axis.unit, "%s", values->scale == SCALE_DB ? "dB" : "");
    } else {
        axis = meaning_of_levels(subject);
    }
    double reference = db_reference_of(subject);
    size_t length = strlen(axis.unit);

    if (values->scale == SCALE_DB && reference != 1)
        snprintf(axis.unit + length, sizeof axis.unit - length, " re %g", reference);
    return axis;
}

static void name_channel(const struct subject *subject, uint32_t panel, char label[LABEL_BYTES])
{
    const struct values *values = subject->values;
    const struct pipeline_settings *pipeline = &values->settings.pipeline;
    const struct dimension channels = dimension_of_channels(subject->description);
    bool is_selected = !values->decoding && pipeline->decode.channel.count &&
                       pipeline->combine.kind == COMBINE_NONE;
    bool is_compared = !values->decoding && pipeline->combine.kind != COMBINE_NONE;
    uint32_t parts = values_parts(values);
    const char *part = parts == 1 ? "" : panel % parts ? "Q" : "I";

    if (channels.is_stokes)
        snprintf(label, LABEL_BYTES, "Stokes %s", dimension_label(&channels, panel));
    else if (is_compared && values->geometry.channels > 1)
        snprintf(label, LABEL_BYTES, "channel %.0f against %.0f",
                 dimension_position(&channels, panel),
                 dimension_position(&channels, subject->grid->style.reference));
    else if (values->geometry.channels == 1 && !is_selected)
        snprintf(label, LABEL_BYTES, "%s", part);
    else
        snprintf(label, LABEL_BYTES, "%.32s %.0f%s%s", measuring(channels.name, "").name,
                 dimension_position(&channels, panel / parts), *part ? ", " : "", part);
}

void name_panel(const struct subject *subject, uint32_t panel, char label[LABEL_BYTES])
{
    uint32_t bands = subject->values->geometry.samples;

    if (subject->grid->style.kind != PICTURE_EN_FACE) {
        name_channel(subject, grid_source(subject->grid, panel), label);
        return;
    }
    const json_t *axis = json_object_get(subject->description, "axis");
    const json_t *edges = json_array_get(json_object_get(axis, "edges"), panel % bands);
    const struct plot_axis depth = measuring("", dimension_of_samples(subject->description).unit);

    name_channel(subject, panel / bands, label);
    size_t length = strlen(label);

    snprintf(label + length, LABEL_BYTES - length, "%s%s%g to %g %.8s", length ? ", " : "",
             *depth.unit ? "" : "bins ", json_number_value(json_array_get(edges, 0)),
             json_number_value(json_array_get(edges, 1)), depth.unit);
}
