/*
 * CSV. An input has a row for each sample, and a result of one line a row for each bin, both with a
 * column for each channel. Other results have a row for each line of each channel.
 */
#include "client/files/description.h"
#include "client/files/write/csv_list.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct csv {
    struct recoding recoding;
    struct dimension samples;
    struct dimension channels;
    struct dimension lines;
    struct dimension edges[2]; /* of bands, which follow the channels in a result of one line */
    uint32_t parts;
    bool is_result;
    bool has_header; /* until then, `line` holds the only line so far */
    bool is_uneven;  /* from the line in hand on, times are not known */

    struct array_size size; /* with the frames that wait, but for their bytes */
    size_t last_count;
    struct array_size before[BATCH_FRAMES]; /* each frame of the last append */
    json_t *list_description; /* of the frames that come now; NULL where they are no lists */
    struct csv_text text;
    unsigned char line[]; /* planar */
};

static void put_sample(struct csv *csv, uint32_t channel, uint32_t sample)
{
    const struct geometry *geometry = &csv->recoding.to;
    uint64_t first = ((uint64_t)channel * geometry->samples + sample) * csv->parts;
    const void *values = csv->line;

    for (uint64_t i = first; i < first + csv->parts; i++)
        if (geometry->format.type == SAMPLE_F32)
            csv_put(&csv->text, "%.*g", FLT_DECIMAL_DIG, (double)((const float *)values)[i]);
        else if (geometry->format.type == SAMPLE_F64)
            csv_put_exact(&csv->text, "", ((const double *)values)[i]);
        else if (geometry->format.type == SAMPLE_S32)
            csv_put(&csv->text, "%" PRId32, ((const int32_t *)values)[i]);
        else
            csv_put(&csv->text, "%" PRIu32, ((const uint32_t *)values)[i]);
}

static void put_header_of_channels(struct csv *csv)
{
    static const char *const parts[][2] = {{""}, {" real", " imag"}};

    csv_put(&csv->text, "%s", csv_title(&csv->samples, (char[CELL_BYTES]){""}));
    for (uint32_t channel = 0; channel < csv->recoding.to.channels; channel++)
        for (uint32_t part = 0; part < csv->parts; part++)
            if (csv->channels.is_stokes)
                csv_put(&csv->text, "%s", dimension_label(&csv->channels, channel));
            else
                csv_put(&csv->text, "channel %.0f%s", dimension_position(&csv->channels, channel),
                        parts[csv->parts - 1][part]);
    for (size_t end = 0; end < 2 && csv->edges->has_scale; end++)
        csv_put(&csv->text, "%s", csv_title(&csv->edges[end], (char[CELL_BYTES]){""}));
    csv_end_row(&csv->text);
    csv->has_header = true;
}

/* A time that a gap has made unknown is NaN. */
static void put_place(struct csv *csv, const struct dimension *dimension, uint64_t index)
{
    csv_put(&csv->text, "%.*g", DBL_DIG,
            csv->is_uneven && *dimension->unit && !dimension->period
                ? NAN
                : dimension_position(dimension, index));
}

static void put_row_for_each_sample(struct csv *csv)
{
    const struct geometry *geometry = &csv->recoding.to;

    for (uint32_t sample = 0; sample < geometry->samples; sample++) {
        if (csv->is_result)
            csv_put_exact(&csv->text, "", dimension_position(&csv->samples, sample));
        else
            put_place(csv, &csv->samples, csv->size.lines * geometry->samples + sample);
        for (uint32_t channel = 0; channel < geometry->channels; channel++)
            put_sample(csv, channel, sample);
        for (size_t end = 0; end < 2 && csv->edges->has_scale; end++)
            csv_put_exact(&csv->text, "", dimension_position(&csv->edges[end], sample));
        csv_end_row(&csv->text);
    }
}

static bool has_column_of_frames(const struct sink_output *output)
{
    return output_array_form(output) == ARRAY_FRAMES;
}

/* A recording has timestamps in place of times. */
static bool has_column_of_lines(const struct csv *csv, const struct sink_output *output)
{
    return !output->options.live || csv->lines.period;
}

static void put_header_of_bins(struct csv *csv, const struct sink_output *output)
{
    static const char *const parts[][2] = {{""}, {"real ", "imag "}};

    if (has_column_of_frames(output))
        csv_put(&csv->text, "frame");
    if (csv->recoding.to.channels > 1)
        csv_put(&csv->text, csv->channels.is_stokes ? "stokes" : "channel");
    if (output->options.live && has_column_of_lines(csv, output))
        csv_put(&csv->text, "timestamp (s)");
    csv_put(&csv->text, "%s \\ %s",
            has_column_of_lines(csv, output) ? csv_title(&csv->lines, (char[CELL_BYTES]){""})
                                             : "timestamp (s)",
            csv_title(&csv->samples, (char[CELL_BYTES]){""}));
    for (uint32_t bin = 0; bin < csv->recoding.to.samples; bin++)
        for (uint32_t part = 0; part < csv->parts; part++)
            csv_put_exact(&csv->text, parts[csv->parts - 1][part],
                          dimension_position(&csv->samples, bin));
    csv_end_row(&csv->text);
    csv->has_header = true;
}

/* Which line of the result is in hand. */
struct place {
    uint64_t frame;
    uint64_t line;
    uint64_t timestamp_ns;
    double seconds; /* from the first line */
};

static void put_row_for_each_channel(struct csv *csv, const struct sink_output *output,
                                     struct place place)
{
    const struct geometry *geometry = &csv->recoding.to;

    for (uint32_t channel = 0; channel < geometry->channels; channel++) {
        if (has_column_of_frames(output))
            csv_put(&csv->text, "%" PRIu64, place.frame);
        if (csv->channels.is_stokes)
            csv_put(&csv->text, "%s", dimension_label(&csv->channels, channel));
        else if (geometry->channels > 1)
            csv_put(&csv->text, "%.0f", dimension_position(&csv->channels, channel));
        if (output->options.live)
            csv_put_timestamp(&csv->text, place.timestamp_ns);
        if (has_column_of_lines(csv, output) && *csv->lines.unit && !csv->lines.period)
            csv_put(&csv->text, "%.*g", DBL_DIG, csv->is_uneven ? NAN : place.seconds);
        else if (has_column_of_lines(csv, output))
            put_place(csv, &csv->lines, place.line);
        for (uint32_t bin = 0; bin < geometry->samples; bin++)
            put_sample(csv, channel, bin);
        csv_end_row(&csv->text);
    }
}

/* A result's lines keep their time over a gap. An input's samples are only counted. */
static bool loses_time(const struct csv *csv, const struct sink_output *output,
                       const struct sigpipe_frame *frames, size_t index)
{
    return (csv->is_result ? output_breaks_time : output_follows_gap)(output, frames, index);
}

static void put_frame(struct csv *csv, const struct sink_output *output,
                      const struct sigpipe_frame *frames, size_t index)
{
    const struct sigpipe_frame *frame = &frames[index];

    for (uint32_t line = 0; line < frame->lines && !csv->text.failure; line++, csv->size.lines++) {
        if (!csv->has_header && csv->size.lines) {
            put_header_of_bins(csv, output);
            put_row_for_each_channel(csv, output, (struct place){0});
        }
        csv->is_uneven |= loses_time(csv, output, frames, index);
        recode_line(&csv->recoding, frame->data, line, csv->line);
        if (!csv->is_result)
            put_row_for_each_sample(csv);
        else if (csv->has_header)
            put_row_for_each_channel(
                csv, output,
                (struct place){csv->size.frames, csv->size.lines,
                               line_times_at(&output->times[index], line).timestamp_ns,
                               output_line_time(output, index, line)});
    }
    csv->size.frames++;
}

static void put_list(struct csv *csv, const struct sink_output *output,
                     const struct sigpipe_frame *frames, size_t index)
{
    const struct sigpipe_frame *frame = &frames[index];

    csv_put_list(&csv->text, output, csv->list_description, frame, &output->times[index]);
    csv->size.lines += frame->lines;
    csv->size.frames++;
}

/* Writes the text that waits, and counts it. */
static int commit(struct sink_output *output, struct error *error)
{
    struct csv *csv = output->state;
    int result = csv_flush(&csv->text, error);

    csv->size.bytes = csv->text.total_bytes;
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
    csv->lines = dimension_of_lines(description, true);
    for (uint32_t end = 0; end < 2; end++)
        csv->edges[end] = dimension_of_edges(description, end);
    csv->parts = recoding.to.format.is_complex ? 2 : 1;
    csv->is_result = description_is_pipeline(description);
    csv->text.file = &output->file;
    if (description_is_list(description)) {
        csv->list_description = json_deep_copy(description);
        csv_put_list_header(&csv->text, output);
        csv->has_header = true;
    } else if (!csv->is_result) {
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
    csv->text.total_bytes = csv->size.bytes;
    for (size_t i = 0; i < count; i++) {
        csv->size.bytes = csv->text.total_bytes;
        csv->before[i] = csv->size;
        (csv->list_description ? put_list : put_frame)(csv, output, frames, i);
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
    csv->is_uneven |= output->is_uneven && !csv->is_result;
    if (!csv->list_description)
        return;
    json_decref(csv->list_description);
    csv->list_description = json_deep_copy(description);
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

static void close_csv(struct sink_output *output)
{
    json_decref(((struct csv *)output->state)->list_description);
}

const struct container csv_container = {
    "csv",
    {".csv"},
    .begin = begin,
    .append = append,
    .remove = remove_frames,
    .change = change,
    .finish = finish,
    .close = close_csv,
};
