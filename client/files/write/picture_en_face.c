/* An en-face picture has few values for each frame, so it waits in memory to be turned. */
#include "client/files/write/picture_en_face.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LIMIT_EN_FACE_BYTES (256 * MIB)

static void fill_blank(const struct en_face *picture, uint64_t from, uint64_t to)
{
    const float blank = picture->geometry.format.type == SAMPLE_F32 ? NAN : 0;
    size_t item_bytes = format_sample_bits(picture->geometry.format) / 8;

    for (; from < to; from += item_bytes)
        memcpy(picture->values + from, &blank, item_bytes);
}

int en_face_add(struct en_face *picture, const struct sigpipe_frame *frame, struct error *error)
{
    uint64_t row_bytes = geometry_bytes(&picture->geometry, picture->geometry.lines);
    uint64_t most = LIMIT_EN_FACE_BYTES / row_bytes;
    uint64_t row = picture->rows ? picture->rows + frame->missed / picture->group : 0;
    uint64_t bytes = geometry_bytes(&picture->geometry, frame->lines);

    if (row >= most)
        return error_set(error, -EINVAL,
                         "an en-face picture of these bands has room for %" PRIu64
                         " frames; stop sooner with --frames, or write a .tif or .npy",
                         most);
    if (row >= picture->room) {
        uint64_t room = min_u64(2 * row + 1, most);
        char *values = realloc(picture->values, room * row_bytes);

        if (!values)
            return error_set(error, -ENOMEM, "out of memory");
        picture->values = values;
        picture->room = room;
    }
    fill_blank(picture, picture->rows * row_bytes, (row + 1) * row_bytes);
    memcpy(picture->values + row * row_bytes, frame->data, bytes);
    picture->rows = row + 1;
    picture->columns = (uint32_t)max_u64(picture->columns, frame->lines);
    return 0;
}

struct geometry en_face_geometry(const struct en_face *picture)
{
    struct geometry turned = picture->geometry;

    turned.channels *= turned.samples;
    turned.samples = (uint32_t)picture->rows;
    turned.line_bits *= picture->rows;
    return turned;
}

void en_face_column(const struct en_face *picture, uint32_t column, void *line)
{
    const struct geometry *geometry = &picture->geometry;
    size_t item_bytes = format_sample_bits(geometry->format) / 8;
    uint64_t line_bytes = geometry_bytes(geometry, 1);

    for (uint64_t at = 0; at < line_bytes; at += item_bytes)
        for (uint64_t row = 0; row < picture->rows; row++)
            line =
                mempcpy(line, picture->values + (row * geometry->lines + column) * line_bytes + at,
                        item_bytes);
}
