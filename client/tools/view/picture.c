/* Writes a picture of a sheet. */
#include "client/tools/view/picture.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/tools/view/peak.h"
#include "client/tools/view/reduce.h"
#include "common/base/clock.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PIXELS 4096

static struct region region_of(const struct request *request, const struct sheet *sheet)
{
    uint32_t first_bin = request_count(request, "first_bin", 0, UINT32_MAX);
    uint32_t end_bin = request_count(request, "end_bin", UINT32_MAX, UINT32_MAX);
    struct region region = {
        .channel = request_count(request, "channel", 0, sheet->channels - 1),
        .lines = cells_cut(request_count(request, "first_line", 0, UINT32_MAX),
                           request_count(request, "end_line", UINT32_MAX, UINT32_MAX), sheet->lines,
                           request_count(request, "line_pixels", 1, MOST_PIXELS)),
        .bins = cells_cut(first_bin, end_bin, sheet->bins,
                          request_count(request, "bin_pixels", 1, MOST_PIXELS)),
        .plot = cells_cut(first_bin, end_bin, sheet->bins,
                          request_count(request, "plot_pixels", 1, MOST_PIXELS)),
    };

    region.line = request_count(request, "line", region.lines.first + region.lines.indices / 2,
                                sheet->lines - 1);
    return region;
}

struct picture {
    const struct request *request;
    const struct sheet *sheet;
    json_t *more;
    struct region region;
    struct reduction reduction;
    bool to_db; /* the stream is linear, and the page wants decibels */
    struct contrast suggested;
    struct contrast levels;
};

static json_t *shown_value(const struct picture *picture, float value)
{
    if (picture->to_db)
        shade_decibels(picture->sheet->latest->values.scale, &value, 1);
    return real_or_null(value);
}

/* The value under the cursor, and the highest peak within its reach, or else in the region. */
static void add_readout(const struct picture *picture, json_t *header)
{
    const struct region *region = &picture->region;
    const struct sheet *sheet = picture->sheet;
    uint32_t last = sheet->bins - 1;
    struct stretch within = {region->line, region->channel, 0, region->bins.first,
                             region->bins.indices};
    struct peak peak;

    if (*request_text(picture->request, "cursor")) {
        uint32_t cursor = request_count(picture->request, "cursor", 0, last);
        uint32_t reach = request_count(picture->request, "reach", 0, last);

        within.first = cursor - (uint32_t)min_u64(reach, cursor);
        within.count = (uint32_t)min_u64((uint64_t)cursor + reach, last) + 1 - within.first;
        json_object_set_new(header, "cursor",
                            json_pack("{sI so}", "index", (json_int_t)cursor, "value",
                                      shown_value(picture, peak_value_at(sheet, within, cursor))));
    } else if (sheet_has_spectra(sheet)) {
        within = peak_skip_offset(sheet, within);
    }
    if (sheet_has_spectra(sheet) && peak_find(sheet, within, &peak))
        json_object_set_new(header, "peak",
                            json_pack("{sf sb so so so}", "index", peak.index, "clamped",
                                      peak.clamped, "value", shown_value(picture, peak.value),
                                      "half_power_width", real_or_null(peak.half_power_width),
                                      "half_magnitude_width",
                                      real_or_null(peak.half_magnitude_width)));
}

static void add_input(const struct picture *picture, json_t *header)
{
    const struct values *values = &picture->sheet->latest->values;
    struct clipping clipping = reduce_clipping(picture->sheet);
    struct rails rails;

    json_object_set_new(header, "sample_rate", json_real(values->settings.input.sample_rate));
    if (values_rails(values, picture->region.channel, &rails))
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
    const struct index_list *selected = &pipeline->decode.channel;
    uint32_t channel = pipeline->channel_fft.size ? 0 : picture->region.channel;

    for (size_t i = 0; i < COUNT_OF(axes); i++)
        json_object_set(header, axes[i], json_object_get(latest->description, axes[i]));
    json_t *traits = json_pack(
        "{sI sb sb sb sb sI}", "group", (json_int_t)member_count(latest->description, "group"),
        "scan", !description_is_spectrogram(latest->description), "doppler",
        pipeline->line_fft.size.kind != LINE_FFT_NONE, "list", latest->values.is_list, "linear",
        values_are_linear(&latest->values), "input_channel",
        (json_int_t)(selected->count ? selected->items[channel] : channel));

    json_object_update(header, traits);
    json_decref(traits);
}

static json_t *cells_json(struct cells cells, uint32_t total)
{
    return json_pack("{sI sI sI sI sI}", "first", (json_int_t)cells.first, "end",
                     (json_int_t)cells.first + cells.indices, "each", (json_int_t)cells.each,
                     "cells", (json_int_t)cells.count, "total", (json_int_t)total);
}

static json_t *header_of(const struct picture *picture)
{
    const struct latest_frame *latest = picture->sheet->latest;
    const struct sheet *sheet = picture->sheet;
    const struct region *region = &picture->region;
    json_t *header = json_pack(
        "{sI sf sI sI sf so so so sI sI sI sI ss s[ff] s[ff]}", "taken", (json_int_t)latest->taken,
        "sequence", (double)latest->frame.sequence, "instance",
        (json_int_t)latest->frame.info->instance, "generation",
        (json_int_t)latest->frame.generation, "time_s",
        (double)latest->frame.timestamp_ns / NS_PER_S, "lines",
        cells_json(region->lines, sheet->lines), "bins", cells_json(region->bins, sheet->bins),
        "plot", cells_json(region->plot, sheet->bins), "line", (json_int_t)region->line, "channel",
        (json_int_t)region->channel, "channels", (json_int_t)sheet->channels, "parts",
        (json_int_t)values_parts(&latest->values), "quantity",
        sheet_quantity(&latest->values, picture->to_db), "levels", picture->levels.black,
        picture->levels.white, "suggested", picture->suggested.black, picture->suggested.white);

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

        shade_image(picture->reduction.image, cells, picture->levels, shades);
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

    picture->to_db = values_are_linear(values) && request_flag(picture->request, "db");
    if (picture->to_db)
        shade_decibels(values->scale, picture->reduction.image,
                       (size_t)region->lines.count * region->bins.count +
                           (size_t)TRACES * region->plot.count);
    picture->suggested = shade_suggest(picture->sheet, &picture->reduction, region,
                                       values->scale == SCALE_DB || picture->to_db);
    picture->levels = (struct contrast){request_real(picture->request, "black"),
                                        request_real(picture->request, "white")};
    double span = picture->levels.white - picture->levels.black;

    if (!isfinite(span) || span <= 0)
        picture->levels = picture->suggested;
}

int picture_write(const struct request *request, const struct sheet *sheet, json_t *more,
                  FILE *body, struct error *error)
{
    struct picture picture = {request, sheet, more, .region = region_of(request, sheet)};
    int result = reduce(sheet, &picture.region, &picture.reduction);

    if (result == 0) {
        scale_values(&picture);
        result = write_picture(&picture, body);
    }
    free(picture.reduction.image);
    json_decref(more);
    return result < 0 ? error_set(error, result, "out of memory") : 0;
}
