/* Writes a picture of a sheet. */
#include "client/tools/view/picture.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/tools/view/meaning.h"
#include "client/tools/view/peak.h"
#include "client/tools/view/shade.h"
#include "common/base/clock.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct picture {
    const struct request *request;
    const struct sheet *sheet;
    json_t *more;
    struct region region;
    uint32_t starts[2][MOST_PIXELS]; /* of its cells, on a logarithmic axis */
    struct reduction reduction;
    bool to_db; /* the stream is linear, and the page wants decibels */
    bool is_blank;
    struct contrast suggested;
    struct contrast levels;
};

/* The index of 0 Hz. NaN where no logarithm suits the axis: it must span an octave, and be over 0.
 */
static double zero_of(const struct sheet *sheet)
{
    const json_t *axis = json_object_get(sheet->latest->description, "axis");
    const char *unit = member_text(axis, "unit");
    bool is_frequency = strcmp(unit, "Hz") == 0 || strcmp(unit, "bin") == 0;

    if (!is_frequency || sheet->kind == SHEET_ENFACE ||
        !json_is_null(json_object_get(axis, "wrap")))
        return NAN;
    double first = member_number(axis, "first") / member_number(axis, "step");

    return first >= 0 && first < sheet->bins - 1 ? -first : NAN;
}

static struct cells cut_bins(const struct picture *picture, const char *name, uint32_t *starts)
{
    const struct request *request = picture->request;
    double zero = request_flag(request, "log") ? zero_of(picture->sheet) : NAN;
    uint32_t first = request_count(request, "first_bin", 0, UINT32_MAX);
    uint32_t pixels = request_count(request, name, 1, MOST_PIXELS);
    /* The bin that reaches down to 0 Hz has no place on a logarithmic axis. */
    struct cells cells = cells_cut((uint32_t)max_u64(first, zero >= -0.5),
                                   request_count(request, "end_bin", UINT32_MAX, UINT32_MAX),
                                   picture->sheet->bins, pixels);

    return isnan(zero) ? cells : cells_cut_log(cells, zero, pixels, starts);
}

/* The reference compared with itself shows nothing, so another channel comes first. */
static void choose_region(struct picture *picture)
{
    const struct request *request = picture->request;
    const struct sheet *sheet = picture->sheet;
    const struct values *values = &sheet->latest->values;
    struct region *region = &picture->region;

    *region = (struct region){
        .channel =
            request_count(request, "channel", meaning_reference(values) == 0, sheet->channels - 1),
        .lines = cells_cut(request_count(request, "first_line", 0, UINT32_MAX),
                           request_count(request, "end_line", UINT32_MAX, UINT32_MAX), sheet->lines,
                           request_count(request, "line_pixels", 1, MOST_PIXELS)),
        .bins = cut_bins(picture, "bin_pixels", picture->starts[0]),
        .plot = cut_bins(picture, "plot_pixels", picture->starts[1]),
    };
    region->line = request_count(request, "line", region->lines.first + region->lines.indices / 2,
                                 sheet->lines - 1);
    region->held_lines = request_count(request, "held_lines", 0, region->lines.count);
    region->extreme = meaning_extreme(values, region->channel);
}

static json_t *shown_value(const struct picture *picture, float value)
{
    if (picture->to_db)
        shade_decibels(picture->sheet->latest->values.scale, &value, 1);
    return real_or_null(value);
}

/* NULL where the results have none. */
static json_t *phase_at(const struct picture *picture, struct stretch line, double index)
{
    const struct sheet *sheet = picture->sheet;

    line.part = 1;
    if (sheet->kind != SHEET_FRAME || !meaning_has_phase(&sheet->latest->values))
        return NULL;
    return real_or_null(peak_value_at(sheet, line, (uint32_t)lround(index)));
}

/* The value under the cursor, and the highest peak within its reach, or else in the region. */
static void add_readout(const struct picture *picture, json_t *header)
{
    const struct region *region = &picture->region;
    const struct sheet *sheet = picture->sheet;
    uint32_t last = sheet->bins - 1;
    struct stretch within = {region->line, region->channel, 0, region->bins.first,
                             region->bins.indices};
    bool has_spectra = sheet_has_spectra(sheet, region->channel);
    struct peak peak;

    if (*request_text(picture->request, "cursor")) {
        uint32_t cursor = request_count(picture->request, "cursor", 0, last);
        uint32_t reach = request_count(picture->request, "reach", 0, last);

        within.first = cursor - (uint32_t)min_u64(reach, cursor);
        within.count = (uint32_t)min_u64((uint64_t)cursor + reach, last) + 1 - within.first;
        json_object_set_new(header, "cursor",
                            json_pack("{sI so* so}", "index", (json_int_t)cursor, "phase",
                                      phase_at(picture, within, cursor), "value",
                                      shown_value(picture, peak_value_at(sheet, within, cursor))));
    } else if (has_spectra) {
        within = peak_skip_offset(sheet, within);
    }
    if (has_spectra && peak_find(sheet, within, &peak))
        json_object_set_new(header, "peak",
                            json_pack("{sf so* sb so so so}", "index", peak.index, "phase",
                                      phase_at(picture, within, peak.index), "clamped",
                                      peak.clamped, "value", shown_value(picture, peak.value),
                                      "half_power_width", real_or_null(peak.half_power_width),
                                      "half_magnitude_width",
                                      real_or_null(peak.half_magnitude_width)));
}

static void add_input(const struct picture *picture, json_t *header)
{
    const struct values *values = &picture->sheet->latest->values;
    struct rails rails;

    json_object_set_new(header, "sample_rate", json_real(values->settings.input.sample_rate));
    if (picture->sheet->kind != SHEET_FRAME ||
        !values_rails(values, picture->region.channel, &rails))
        return;
    struct clipping clipping = reduce_clipping(picture->sheet);

    json_object_set_new(header, "clipping",
                        json_pack("{s[ff] sI sI sI}", "rails", rails.low, rails.high, "low",
                                  (json_int_t)clipping.low, "high", (json_int_t)clipping.high,
                                  "values", (json_int_t)clipping.values));
}

static void add_pipeline(const struct picture *picture, json_t *header)
{
    static const char *const axes[] = {"axis", "line_axis", "channel_axis"};
    const struct latest_frame *latest = picture->sheet->latest;
    const struct pipeline_settings *pipeline = &latest->values.settings.pipeline;
    const struct region *region = &picture->region;
    int reference = meaning_reference(&latest->values);

    for (size_t i = 0; i < COUNT_OF(axes); i++)
        json_object_set(header, axes[i], json_object_get(latest->description, axes[i]));
    json_t *traits = json_pack(
        "{sI sb sb sb sb sb ss so so so}", "group",
        (json_int_t)member_count(latest->description, "group"), "scan",
        !description_is_spectrogram(latest->description), "doppler",
        pipeline->line_fft.size.kind != LINE_FFT_NONE, "list", latest->values.is_list, "linear",
        meaning_is_linear(&latest->values, region->channel), "has_phase",
        picture->sheet->kind == SHEET_FRAME && meaning_has_phase(&latest->values), "subject",
        latest->values.ratio ? "" : meaning_subject(latest->description, region->channel), "zero",
        real_or_null(zero_of(picture->sheet)), "centre",
        real_or_null(region->extreme.kind == EXTREME_FURTHEST ? region->extreme.centre : NAN),
        "reference", real_or_null(reference < 0 ? NAN : (double)reference));

    json_object_update(header, traits);
    json_decref(traits);
}

static json_t *cells_json(struct cells cells, uint32_t total)
{
    json_t *starts = cells.starts ? json_array() : NULL;

    for (uint32_t cell = 0; cells.starts && cell <= cells.count; cell++)
        json_array_append_new(starts, json_integer(cells_start(&cells, cell)));
    return json_pack("{so* sI sI sI sI sI}", "starts", starts, "first", (json_int_t)cells.first,
                     "end", (json_int_t)cells.first + cells.indices, "each", (json_int_t)cells.each,
                     "cells", (json_int_t)cells.count, "total", (json_int_t)total);
}

static json_t *header_of(const struct picture *picture)
{
    const struct latest_frame *latest = picture->sheet->latest;
    const struct sheet *sheet = picture->sheet;
    const struct region *region = &picture->region;
    json_t *header = json_pack(
        "{sI sf sI sI sf so so so sI sI sI sI so sb s[ff] s[ff]}", "taken",
        (json_int_t)latest->taken, "sequence", (double)latest->frame.sequence, "instance",
        (json_int_t)latest->frame.info->instance, "generation",
        (json_int_t)latest->frame.generation, "time_s",
        (double)latest->frame.timestamp_ns / NS_PER_S, "lines",
        cells_json(region->lines, sheet->lines), "bins", cells_json(region->bins, sheet->bins),
        "plot", cells_json(region->plot, sheet->bins), "line", (json_int_t)region->line, "channel",
        (json_int_t)region->channel, "channels", (json_int_t)sheet->channels, "parts",
        (json_int_t)values_parts(&latest->values), "quantity",
        meaning_quantity(latest->description, &latest->values, picture->to_db), "blank",
        picture->is_blank, "levels", picture->levels.black, picture->levels.white, "suggested",
        picture->suggested.black, picture->suggested.white);

    add_readout(picture, header);
    (latest->values.decoding ? add_input : add_pipeline)(picture, header);
    json_object_update(header, picture->more);
    return header;
}

static int write_picture(const struct picture *picture, FILE *body)
{
    size_t cells = (size_t)picture->region.lines.count * picture->region.bins.count;
    json_t *header = header_of(picture);
    char *text = json_dumps(header, JSON_COMPACT);
    uint8_t *shades = malloc(cells);
    int result = text && shades ? 0 : -ENOMEM;

    if (result == 0) {
        uint32_t length = (uint32_t)round_up(strlen(text), sizeof(float));

        shade_image(picture->reduction.image, cells, picture->levels, picture->region.extreme,
                    shades);
        fwrite(&length, sizeof length, 1, body);
        fprintf(body, "%-*s", (int)length, text);
        fwrite(picture->reduction.traces, sizeof(float) * TRACES, picture->region.plot.count, body);
        fwrite(shades, 1, cells, body);
    }
    free(shades);
    free(text);
    json_decref(header);
    return result;
}

static void scale_values(struct picture *picture)
{
    const struct values *values = &picture->sheet->latest->values;
    const struct region *region = &picture->region;

    picture->to_db =
        meaning_is_linear(values, region->channel) && request_flag(picture->request, "db");
    if (picture->to_db)
        shade_decibels(values->scale, picture->reduction.image,
                       (size_t)region->lines.count * region->bins.count +
                           (size_t)TRACE_PHASE * region->plot.count);
    picture->is_blank =
        !shade_suggest(picture->sheet, &picture->reduction, region,
                       values->scale == SCALE_DB || picture->to_db, &picture->suggested);
    picture->levels = (struct contrast){request_real(picture->request, "black"),
                                        request_real(picture->request, "white")};
    double span = picture->levels.white - picture->levels.black;

    if (!isfinite(span) || span <= 0)
        picture->levels = picture->suggested;
}

int picture_write(const struct request *request, const struct sheet *sheet, json_t *more,
                  FILE *body, struct error *error)
{
    struct picture picture = {request, sheet, .more = more};

    choose_region(&picture);
    int result = reduce(sheet, &picture.region, &picture.reduction);

    if (result == 0) {
        scale_values(&picture);
        result = write_picture(&picture, body);
    }
    free(picture.reduction.image);
    json_decref(more);
    return result < 0 ? error_set(error, result, "out of memory") : 0;
}
