/* TIFF: pages that follow each other with no gap, as in ImageJ. sigpipe-write-tiff lists them. */
#include "client/cli/stop.h"
#include "client/files/description.h"
#include "client/files/read/infile.h"
#include "client/files/write/tiff_en_face.h"
#include "client/files/write/write_tool.h"

#include <errno.h>
#include <string.h>

#define BLOCK_BYTES (4 * MIB)

/*
 * A recording's frames are its pages, unless they are only stretches of one waterfall. Several
 * channels cannot each grow a page, so those need frames even then.
 */
static enum array_form choose_form(const struct sink_output *output)
{
    if (output->options.live && (output->content.geometry.channels > 1 ||
                                 !description_joins_lines(output->content.description)))
        return ARRAY_FRAMES;
    return output_array_form(output);
}

/* The pages that a frame, or an en-face volume, gives. */
static uint64_t planes_of(const struct sink_output *output)
{
    const struct geometry *geometry = &output->content.geometry;

    return (uint64_t)geometry->channels * (output->is_en_face ? geometry->samples : 1);
}

/* A recording cannot grow several en-face pages at once. */
static bool is_en_face(const struct sink_output *output)
{
    const struct geometry *geometry = &output->content.geometry;

    return output->array.form == ARRAY_FRAMES &&
           description_is_en_face(output->content.description) &&
           (!output->options.live || (geometry->channels == 1 && geometry->samples == 1));
}

static int begin(struct sink_output *output, struct error *error)
{
    static const struct write_tool tool = {
        PROGRAM_WRITE_TIFF, "libtiff",
        "the list of its pages; ImageJ and tifffile need none, but others will see only the first"};
    const struct geometry *geometry = &output->content.geometry;
    struct array *array = &output->array;
    struct recode_target pixels = {RECODE_AS_STORED, recode_plain_type(geometry->format),
                                   .planar = true};

    if (output_refuse_lists(output, "TIFF", error) < 0)
        return -EINVAL;
    if (geometry->format.is_complex)
        return error_set(error, -EINVAL,
                         "%s: ImageJ has no complex pixels; write %s to .h5 or .npy",
                         output->file.name, format_name(geometry->format));
    if (pixels.type == SAMPLE_S8) /* ImageJ would take it for unsigned */
        pixels.type = SAMPLE_S16;
    array->form = choose_form(output);
    output->is_en_face = is_en_face(output);
    array->by_channel =
        geometry->channels > 1 && array->form == ARRAY_FRAMES && !output->is_en_face;
    int result = array_recode(array, recoding_plan(geometry, NULL, pixels), error);

    if (result == 0 && planes_of(output) > 1 && !array->by_channel)
        result = output_use_spool(output, error);
    return result < 0 ? result : write_tool_begin(output, &tool, TIFF_HEAD_BYTES, error);
}

/* Now that the lines are counted, each plane's page has its place. */
static int separate_planes(const struct sink_output *output, struct error *error)
{
    const struct array *array = &output->array;
    const struct infile spool = {.fd = output->spool.fd};
    uint64_t line_bytes = geometry_bytes(&array->geometry, 1);
    uint64_t planes = planes_of(output);
    uint64_t row_bytes = line_bytes / planes;
    uint64_t all = array->size.bytes / line_bytes;
    uint64_t page_lines = array->volume ? array->volume * array->geometry.lines : all;
    uint64_t block_lines = divide_up(BLOCK_BYTES, line_bytes);
    char *lines = malloc(block_lines * (line_bytes + row_bytes));
    int result = 0;

    if (!lines)
        return error_set(error, -ENOMEM, "out of memory");
    char *rows = lines + block_lines * line_bytes;

    for (uint64_t first = 0, count; first < all && result == 0; first += count) {
        uint64_t within = first % page_lines;

        count = min_u64(block_lines, page_lines - within);
        result = stop_requested()
                     ? error_set(error, -EINTR, "interrupted")
                     : infile_read_at(&spool, lines, count * line_bytes, first * line_bytes, error);
        for (uint64_t plane = 0; plane < planes && result == 0; plane++) {
            for (uint64_t i = 0; i < count; i++)
                memcpy(rows + i * row_bytes, lines + i * line_bytes + plane * row_bytes, row_bytes);
            result = outfile_write_at(
                &output->file, rows, count * row_bytes,
                TIFF_HEAD_BYTES +
                    ((first - within) * planes + plane * page_lines + within) * row_bytes,
                error);
        }
    }
    free(lines);
    return result;
}

static int finish(struct sink_output *output, struct error *error)
{
    int result = en_face_split_pages(output, error);

    if (result == 0 && output->spool.fd >= 0)
        result = separate_planes(output, error);
    return result < 0 ? result : write_tool_finish(output, error);
}

const struct container tiff_container = {
    "tiff",
    {".tif", ".tiff"},
    .starts_tool = true,
    .begin = begin,
    .append = en_face_append_rows,
    .remove = en_face_remove_rows,
    .update = write_tool_update,
    .finish = finish,
    .close = write_tool_close,
};
