/*
 * CSV. An input has a row for each sample, and a result of one line a row for each bin, both with a
 * column for each channel. Other results have a row for each line of each channel. No program here
 * sets a locale, so numbers have a decimal point.
 */
#include "client/files/description.h"
#include "client/files/write/dimension.h"
#include "client/files/write/output.h"
#include "common/base/clock.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_BYTES (64 * KIB)
#define CELL_BYTES 128 /* more than the longest */

struct csv {
    struct recoding recoding;
    struct dimension samples;
    struct dimension channels;
    struct dimension lines;
    uint32_t parts;
    bool is_result;
    bool has_header; /* until then, `line` holds the only line so far */
    bool is_uneven;  /* from the line in hand on */

    struct array_size size; /* with the text that waits */
    size_t last_count;
    struct array_size before[BATCH_FRAMES]; /* each frame of the last append */
    const struct outfile *file;
    int failure;
    struct error error;
    size_t text_bytes;
    char text[TEXT_BYTES];
    unsigned char line[]; /* planar */
};

static void flush(struct csv *csv)
{
    if (!csv->failure)
        csv->failure =
            outfile_write(csv->file, &(struct iovec){csv->text, csv->text_bytes}, 1, &csv->error);
    csv->text_bytes = 0;
}

/* Adds a cell, and the comma after it. */
__attribute__((format(printf, 2, 3))) static void put(struct csv *csv, const char *format, ...)
{
    va_list arguments;

    if (csv->text_bytes > sizeof csv->text - CELL_BYTES)
        flush(csv);
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(csv->text + csv->text_bytes, CELL_BYTES, format, arguments);

    va_end(arguments);
    bytes = min_u64(bytes, CELL_BYTES - 1);
    csv->text[csv->text_bytes + bytes] = ',';
    csv->text_bytes += bytes + 1;
    csv->size.bytes += bytes + 1;
}

static void end_row(struct csv *csv)
{
    csv->text[csv->text_bytes - 1] = '\n';
}

/* Few digits where they are enough to give the same number back. */
static void put_exact(struct csv *csv, const char *lead, double value)
{
    char text[CELL_BYTES];

    snprintf(text, sizeof text, "%.*g", DBL_DIG, value);
    put(csv, "%s%.*g", lead, strtod(text, NULL) == value ? DBL_DIG : DBL_DECIMAL_DIG, value);
}

static void put_sample(struct csv *csv, uint32_t channel, uint32_t sample)
{
    const struct geometry *geometry = &csv->recoding.to;
    uint64_t first = ((uint64_t)channel * geometry->samples + sample) * csv->parts;
    const void *values = csv->line;

    for (uint64_t i = first; i < first + csv->parts; i++)
        if (geometry->format.type == SAMPLE_F32)
            put(csv, "%.*g", FLT_DECIMAL_DIG, (double)((const float *)values)[i]);
        else if (geometry->format.type == SAMPLE_F64)
            put_exact(csv, "", ((const double *)values)[i]);
        else if (geometry->format.type == SAMPLE_S32)
            put(csv, "%" PRId32, ((const int32_t *)values)[i]);
        else
            put(csv, "%" PRIu32, ((const uint32_t *)values)[i]);
}

static const char *title_of(const struct dimension *dimension, char title[CELL_BYTES])
{
    snprintf(title, CELL_BYTES, *dimension->unit ? "%s (%s)" : "%s", dimension->name,
             dimension->unit);
    return title;
}

static void put_header_of_channels(struct csv *csv)
{
    static const char *const parts[][2] = {{""}, {" real", " imag"}};

    put(csv, "%s", title_of(&csv->samples, (char[CELL_BYTES]){""}));
    for (uint32_t channel = 0; channel < csv->recoding.to.channels; channel++)
        for (uint32_t part = 0; part < csv->parts; part++)
            put(csv, "channel %.0f%s", dimension_position(&csv->channels, channel),
                parts[csv->parts - 1][part]);
    end_row(csv);
    csv->has_header = true;
}

/* A time that a gap has made unknown is NaN. */
static void put_place(struct csv *csv, const struct dimension *dimension, uint64_t index)
{
    put(csv, "%.*g", DBL_DIG,
        csv->is_uneven && *dimension->unit ? NAN : dimension_position(dimension, index));
}

static void put_row_for_each_sample(struct csv *csv)
{
    const struct geometry *geometry = &csv->recoding.to;

    for (uint32_t sample = 0; sample < geometry->samples; sample++) {
        if (csv->is_result)
            put_exact(csv, "", dimension_position(&csv->samples, sample));
        else
            put_place(csv, &csv->samples, csv->size.lines * geometry->samples + sample);
        for (uint32_t channel = 0; channel < geometry->channels; channel++)
            put_sample(csv, channel, sample);
        end_row(csv);
    }
}

static bool has_column_of_frames(const struct sink_output *output)
{
    return output_array_form(output) == ARRAY_FRAMES;
}

static void put_header_of_bins(struct csv *csv, const struct sink_output *output)
{
    static const char *const parts[][2] = {{""}, {"real ", "imag "}};

    if (has_column_of_frames(output))
        put(csv, "frame");
    if (csv->recoding.to.channels > 1)
        put(csv, "channel");
    put(csv, "%s \\ %s", title_of(&csv->lines, (char[CELL_BYTES]){""}),
        title_of(&csv->samples, (char[CELL_BYTES]){""}));
    for (uint32_t bin = 0; bin < csv->recoding.to.samples; bin++)
        for (uint32_t part = 0; part < csv->parts; part++)
            put_exact(csv, parts[csv->parts - 1][part], dimension_position(&csv->samples, bin));
    end_row(csv);
    csv->has_header = true;
}

/* Which line of the result is in hand. */
struct place {
    uint64_t frame;
    uint64_t line;
    uint64_t timestamp_ns;
};

static void put_row_for_each_channel(struct csv *csv, const struct sink_output *output,
                                     struct place place)
{
    const struct geometry *geometry = &csv->recoding.to;

    for (uint32_t channel = 0; channel < geometry->channels; channel++) {
        if (has_column_of_frames(output))
            put(csv, "%" PRIu64, place.frame);
        if (geometry->channels > 1)
            put(csv, "%.0f", dimension_position(&csv->channels, channel));
        if (output->options.live)
            put(csv, "%" PRIu64 ".%09" PRIu64, place.timestamp_ns / NS_PER_S,
                place.timestamp_ns % NS_PER_S);
        else
            put_place(csv, &csv->lines, place.line);
        for (uint32_t bin = 0; bin < geometry->samples; bin++)
            put_sample(csv, channel, bin);
        end_row(csv);
    }
}

static void put_frame(struct csv *csv, const struct sink_output *output,
                      const struct sigpipe_frame *frame, bool follows_gap)
{
    for (uint32_t line = 0; line < frame->lines && !csv->failure; line++, csv->size.lines++) {
        if (!csv->has_header && csv->size.lines) {
            put_header_of_bins(csv, output);
            put_row_for_each_channel(csv, output, (struct place){0});
        }
        csv->is_uneven |= follows_gap;
        recode_line(&csv->recoding, frame->data, line, csv->line);
        if (!csv->is_result)
            put_row_for_each_sample(csv);
        else if (csv->has_header)
            put_row_for_each_channel(
                csv, output,
                (struct place){csv->size.frames, csv->size.lines, frame->timestamp_ns});
    }
    csv->size.frames++;
}

/* Writes the text that waits, and counts it. */
static int commit(struct sink_output *output, struct error *error)
{
    struct csv *csv = output->state;

    flush(csv);
    int result = csv->failure;

    csv->failure = 0;
    if (result < 0)
        *error = csv->error;
    return result < 0 ? result : array_grow(&output->array, csv->size, error);
}

static struct recoding plan_values(const struct sink_output *output, const json_t *description)
{
    const struct geometry *geometry = &output->content.geometry;
    struct recode_target values = {RECODE_DECODED, geometry->format.type, .planar = true};

    if (!format_is_float(geometry->format))
        values.type = format_is_signed(geometry->format) ? SAMPLE_S32 : SAMPLE_U32;
    return recoding_plan(geometry, description, values);
}

static int begin(struct sink_output *output, struct error *error)
{
    const json_t *description = output->content.description;
    struct recoding recoding = plan_values(output, description);
    int result =
        output_new_state(output, sizeof(struct csv) + geometry_bytes(&recoding.to, 1), error);
    struct csv *csv = output->state;

    if (result < 0)
        return result;
    csv->recoding = recoding;
    csv->samples = dimension_of_samples(description);
    csv->channels = dimension_of_channels(description);
    csv->lines = output->options.live ? (struct dimension){"timestamp", .unit = "s"}
                                      : dimension_of_lines(description, true);
    csv->parts = recoding.to.format.is_complex ? 2 : 1;
    csv->is_result = description_is_pipeline(description);
    csv->file = &output->file;
    if (!csv->is_result) {
        csv->samples.name = *csv->samples.unit ? "time" : "sample";
        put_header_of_channels(csv);
    } else if (output->options.live) {
        put_header_of_bins(csv, output);
    }
    result = commit(output, error);
    return result < 0 || !output->options.live ? result
                                               : array_start_trimmer(&output->array, error);
}

static int append(struct sink_output *output, const struct sigpipe_frame *frames, size_t count,
                  struct error *error)
{
    struct csv *csv = output->state;

    csv->size = output->array.size;
    for (size_t i = 0; i < count; i++) {
        csv->before[i] = csv->size;
        put_frame(csv, output, &frames[i], output_follows_gap(output, frames, i));
    }
    csv->last_count = count;
    return commit(output, error);
}

static int remove_frames(struct sink_output *output, const struct sigpipe_frame *frames,
                         size_t count, struct error *error)
{
    struct csv *csv = output->state;

    (void)frames;
    csv->last_count -= count;
    return array_shrink(&output->array, count ? csv->before[csv->last_count] : output->array.size,
                        error);
}

static void change(struct sink_output *output, const json_t *description)
{
    struct csv *csv = output->state;

    csv->recoding = plan_values(output, description);
    csv->is_uneven |= output->is_uneven;
}

static int finish(struct sink_output *output, struct error *error)
{
    struct csv *csv = output->state;

    if (csv->has_header)
        return 0;
    put_header_of_channels(csv);
    if (csv->size.lines)
        put_row_for_each_sample(csv);
    return commit(output, error);
}

const struct container csv_container = {
    "csv",
    {".csv"},
    .begin = begin,
    .append = append,
    .remove = remove_frames,
    .change = change,
    .finish = finish,
};
