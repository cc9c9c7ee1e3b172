/*
 * Answers a request for a picture: the length of a JSON header as a uint32, that header padded to
 * four bytes, the traces as floats, and the image as shades. Nothing where there is nothing new.
 */
#include "client/cli/members.h"
#include "client/files/description.h"
#include "client/tools/view/peak.h"
#include "client/tools/view/reduce.h"
#include "client/tools/view/request.h"
#include "common/base/clock.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PIXELS 4096
#define LONGEST_WAIT_MS 1000

/* NaN where the query lacks it. */
static double real_of(const struct request *request, const char *name)
{
    const char *text = request_text(request, name);

    return *text ? strtod(text, NULL) : NAN;
}

static uint32_t count_of(const struct request *request, const char *name, uint32_t preset,
                         uint32_t most)
{
    double number = real_of(request, name);

    return (uint32_t)fmin(isnan(number) ? preset : fmax(number, 0), most);
}

static struct region region_of(const struct request *request, const struct latest_frame *latest)
{
    const struct geometry *geometry = &latest->values.geometry;
    uint32_t first_bin = count_of(request, "first_bin", 0, UINT32_MAX);
    uint32_t end_bin = count_of(request, "end_bin", UINT32_MAX, UINT32_MAX);
    struct region region = {
        .channel = count_of(request, "channel", 0, geometry->channels - 1),
        .lines = cells_cut(count_of(request, "first_line", 0, UINT32_MAX),
                           count_of(request, "end_line", UINT32_MAX, UINT32_MAX),
                           latest->frame.lines, count_of(request, "line_pixels", 1, MOST_PIXELS)),
        .bins = cells_cut(first_bin, end_bin, geometry->samples,
                          count_of(request, "bin_pixels", 1, MOST_PIXELS)),
        .plot = cells_cut(first_bin, end_bin, geometry->samples,
                          count_of(request, "plot_pixels", 1, MOST_PIXELS)),
    };

    region.line = count_of(request, "line", region.lines.first + region.lines.indices / 2,
                           latest->frame.lines - 1);
    return region;
}

struct picture {
    const struct request *request;
    const struct latest_frame *latest;
    struct region region;
    struct reduction reduction;
    bool to_db; /* the stream is linear, and the page wants decibels */
    struct contrast suggested;
    struct contrast levels;
};

static json_t *shown_value(const struct picture *picture, float value)
{
    if (picture->to_db)
        shade_decibels(picture->latest->values.scale, &value, 1);
    return real_or_null(value);
}

static const char *quantity(const struct picture *picture)
{
    const struct values *values = &picture->latest->values;

    if (values->decoding)
        return "value";
    if (picture->to_db || values->scale == SCALE_DB)
        return values->settings.pipeline.normalize.kind == NORMALIZE_DENSITY ? "dB/Hz" : "dB";
    return values->scale == SCALE_POWER ? "power" : "magnitude";
}

/* The value under the cursor, and the highest peak within its reach, or else in the region. */
static void add_readout(const struct picture *picture, json_t *header)
{
    const struct region *region = &picture->region;
    const struct latest_frame *latest = picture->latest;
    uint32_t last = latest->values.geometry.samples - 1;
    struct stretch within = {region->line, region->channel, 0, region->bins.first,
                             region->bins.indices};
    struct peak peak;

    if (*request_text(picture->request, "cursor")) {
        uint32_t cursor = count_of(picture->request, "cursor", 0, last);
        uint32_t reach = count_of(picture->request, "reach", 0, last);

        within.first = cursor - (uint32_t)min_u64(reach, cursor);
        within.count = (uint32_t)min_u64((uint64_t)cursor + reach, last) + 1 - within.first;
        json_object_set_new(header, "cursor",
                            json_pack("{sI so}", "index", (json_int_t)cursor, "value",
                                      shown_value(picture, peak_value_at(latest, within, cursor))));
    } else {
        within = peak_skip_offset(latest, within);
    }
    if (!latest->values.decoding && peak_find(latest, within, &peak))
        json_object_set_new(header, "peak",
                            json_pack("{sf sb so so so}", "index", peak.index, "clamped",
                                      peak.clamped, "value", shown_value(picture, peak.value),
                                      "half_power_width", real_or_null(peak.half_power_width),
                                      "half_magnitude_width",
                                      real_or_null(peak.half_magnitude_width)));
}

static void add_input(const struct picture *picture, json_t *header)
{
    const struct values *values = &picture->latest->values;
    struct clipping clipping = reduce_clipping(picture->latest);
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
    const struct values *values = &picture->latest->values;
    const struct index_list *selected = &values->settings.pipeline.decode.channel;
    uint32_t channel = picture->region.channel;

    json_object_set_new(header, "axis",
                        json_deep_copy(json_object_get(picture->latest->description, "axis")));
    json_object_set_new(header, "scan",
                        json_boolean(!description_is_spectrogram(picture->latest->description)));
    json_object_set_new(header, "linear", json_boolean(values->scale != SCALE_DB));
    json_object_set_new(header, "input_channel",
                        json_integer(selected->count ? selected->items[channel] : channel));
}

static json_t *cells_json(struct cells cells, uint32_t total)
{
    return json_pack("{sI sI sI sI sI}", "first", (json_int_t)cells.first, "end",
                     (json_int_t)cells.first + cells.indices, "each", (json_int_t)cells.each,
                     "cells", (json_int_t)cells.count, "total", (json_int_t)total);
}

static json_t *header_of(const struct picture *picture)
{
    const struct latest_frame *latest = picture->latest;
    const struct geometry *geometry = &latest->values.geometry;
    const struct region *region = &picture->region;
    json_t *header = json_pack(
        "{sI sf sI sI sf so so so sI sI sI sI ss s[ff] s[ff]}", "taken", (json_int_t)latest->taken,
        "sequence", (double)latest->frame.sequence, "instance",
        (json_int_t)latest->frame.info->instance, "generation",
        (json_int_t)latest->frame.generation, "time_s",
        (double)latest->frame.timestamp_ns / NS_PER_S, "lines",
        cells_json(region->lines, latest->frame.lines), "bins",
        cells_json(region->bins, geometry->samples), "plot",
        cells_json(region->plot, geometry->samples), "line", (json_int_t)region->line, "channel",
        (json_int_t)region->channel, "channels", (json_int_t)geometry->channels, "parts",
        (json_int_t)values_parts(&latest->values), "quantity", quantity(picture), "levels",
        picture->levels.black, picture->levels.white, "suggested", picture->suggested.black,
        picture->suggested.white);

    add_readout(picture, header);
    (latest->values.decoding ? add_input : add_pipeline)(picture, header);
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
    const struct values *values = &picture->latest->values;
    const struct region *region = &picture->region;
    bool is_input = values->decoding;
    bool is_db = !is_input && values->scale == SCALE_DB;

    picture->to_db = !is_input && !is_db && count_of(picture->request, "db", 0, 1);
    if (picture->to_db)
        shade_decibels(values->scale, picture->reduction.image,
                       (size_t)region->lines.count * region->bins.count +
                           (size_t)TRACES * region->plot.count);
    picture->suggested =
        shade_suggest(&picture->reduction, region, is_input, is_db || picture->to_db);
    picture->levels =
        (struct contrast){real_of(picture->request, "black"), real_of(picture->request, "white")};
    double span = picture->levels.white - picture->levels.black;

    if (!isfinite(span) || span <= 0)
        picture->levels = picture->suggested;
}

static int draw(const struct request *request, const struct latest_frame *latest, FILE *body,
                struct error *error)
{
    struct picture picture = {request, latest, .region = region_of(request, latest)};
    int result = reduce(latest, &picture.region, &picture.reduction);

    if (result == 0) {
        scale_values(&picture);
        result = write_picture(&picture, body);
    }
    free(picture.reduction.image);
    return result < 0 ? error_set(error, result, "out of memory") : 0;
}

int answer_picture(const struct request *request, FILE *body, struct error *error)
{
    struct taps *taps = &request->viewer->taps;
    struct tap *tap;
    int result = taps_borrow(taps, count_of(request, "page", 0, UINT32_MAX),
                             request_text(request, "stream"), &tap, error);

    if (result < 0)
        return result;
    struct latest_frame *latest = &tap->latest;

    if (!count_of(request, "paused", 0, 1) || !latest->taken)
        result =
            latest_frame_take(latest, (int)count_of(request, "wait_ms", 0, LONGEST_WAIT_MS), error);
    if (result == 0 || (result == -ETIMEDOUT && latest->taken && count_of(request, "again", 0, 1)))
        result = draw(request, latest, body, error);
    taps_return(taps, tap);
    return result == -ETIMEDOUT ? 0 : result;
}
