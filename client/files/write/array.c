/* Appends frames to a file. Their bytes go first, and the header that counts them after. */
#include "client/files/write/array.h"

#include "client/files/array_shape.h"

#include <math.h>
#include <string.h>

#define PADDING_BYTES (16 * KIB)

static uint64_t header_bytes(const struct array *array)
{
    return array->form == ARRAY_RAW ? 0 : NPY_HEADER_BYTES;
}

static void format_header(const struct array *array, struct array_size size,
                          char bytes[NPY_HEADER_BYTES])
{
    struct npy_header header;

    array_shape_of_line(&array->geometry, &header);
    uint32_t leading = array->form == ARRAY_LINES ? 1 : 2;
    uint64_t *rows = &header.shape[leading - 1];

    memmove(header.shape + leading, header.shape, header.dimensions * sizeof *header.shape);
    header.shape[0] = array->form == ARRAY_FRAMES ? size.frames : 1;
    if (array->form != ARRAY_FRAMES)
        *rows = header.dimensions ? size.lines : size.bytes;
    else if (header.dimensions)
        *rows = array->geometry.lines;
    else
        *rows = geometry_bytes(&array->geometry, array->geometry.lines);
    header.dimensions += leading;
    npy_format_header(&header, bytes);
}

/* The header lies within one page, so a kill cannot cut this write in two. */
static int set_size(struct array *array, struct array_size size, struct error *error)
{
    char header[NPY_HEADER_BYTES];

    if (array->form != ARRAY_RAW) {
        format_header(array, size, header);
        int result = outfile_write_at(array->file, header, sizeof header, 0, error);

        if (result < 0)
            return result;
    }
    if (array->trimmer)
        trimmer_set(array->trimmer, size.bytes);
    array->size = size;
    return 0;
}

int array_begin(struct array *array, struct error *error)
{
    char header[NPY_HEADER_BYTES];

    format_header(array, array->size, header);
    return outfile_write(array->file, &(struct iovec){header, header_bytes(array)}, 1, error);
}

static uint64_t stored_bytes(const struct array *array, uint32_t lines)
{
    return geometry_bytes(&array->geometry,
                          array->form == ARRAY_FRAMES ? array->geometry.lines : lines);
}

/* NaN where the items are floats in this machine's order, so that it cannot pass for a result. */
static int write_padding(const struct array *array, uint64_t bytes, struct error *error)
{
    struct npy_header items;
    union {
        float narrow[PADDING_BYTES / sizeof(float)];
        double wide[PADDING_BYTES / sizeof(double)];
    } padding = {0};
    int result = 0;

    array_shape_of_line(&array->geometry, &items);
    if ((items.kind == 'f' || items.kind == 'c') && !items.big_endian)
        for (size_t i = 0; i < COUNT_OF(padding.narrow); i++) {
            if (array->geometry.format.type == SAMPLE_F32)
                padding.narrow[i] = NAN;
            else
                padding.wide[i / 2] = NAN;
        }
    for (; bytes && result == 0; bytes -= min_u64(bytes, sizeof padding))
        result = outfile_write(array->file,
                               &(struct iovec){&padding, min_u64(bytes, sizeof padding)}, 1, error);
    return result;
}

int array_append(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error)
{
    struct array_size size = array->size;
    struct iovec parts[BATCH_FRAMES];
    size_t waiting = 0;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        uint64_t bytes = geometry_bytes(&array->geometry, frames[i].lines);
        uint64_t stored = stored_bytes(array, frames[i].lines);

        size.frames++;
        size.lines += frames[i].lines;
        size.bytes += stored;
        parts[waiting++] = (struct iovec){(void *)frames[i].data, bytes};
        if (stored > bytes || i + 1 == count) {
            result = outfile_write(array->file, parts, waiting, error);
            waiting = 0;
        }
        if (stored > bytes && result == 0)
            result = write_padding(array, stored - bytes, error);
    }
    return result < 0 ? result : set_size(array, size, error);
}

int array_remove(struct array *array, const struct sigpipe_frame *frames, size_t count,
                 struct error *error)
{
    struct array_size size = array->size;

    for (size_t i = 0; i < count; i++) {
        size.frames--;
        size.lines -= frames[i].lines;
        size.bytes -= stored_bytes(array, frames[i].lines);
    }
    int result = count ? set_size(array, size, error) : 0;

    return result < 0 ? result
                      : outfile_truncate(array->file, header_bytes(array) + size.bytes, error);
}
