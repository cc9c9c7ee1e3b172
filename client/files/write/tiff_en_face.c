/* A volume of which no frame came gets no page, so a long gap costs no room. */
#include "client/files/write/tiff_en_face.h"

#include "client/cli/messages.h"
#include "client/files/description.h"

#include <inttypes.h>

/* 0: rows have no places. */
static uint64_t page_rows(const struct sink_output *output)
{
    return output->is_en_face ? description_volume(output->content.description) : 0;
}

static uint64_t row_bytes(const struct array *array)
{
    return geometry_bytes(&array->geometry, array->geometry.lines);
}

/* The blank rows ahead of frame `sequence`, where `rows` are written, up to frame `before`. */
static uint64_t count_blanks(const struct sink_output *output, uint64_t rows, uint64_t before,
                             uint64_t sequence)
{
    uint64_t group = description_group(output->content.description);
    uint64_t page = page_rows(output);

    if (!page)
        return 0;
    uint64_t place = sequence / group % page;
    uint64_t next = rows % page;
    bool turns_page = place < next || sequence / group / page != before / group / page;

    return (next && turns_page ? page : 0) + place - next;
}

int en_face_append_rows(struct sink_output *output, const struct sigpipe_frame *frames,
                        size_t count, struct error *error)
{
    struct array *array = &output->array;
    struct array_size was = array->size;
    int result = 0;

    if (!page_rows(output))
        return array_append(array, frames, count, error);
    for (size_t i = 0; i < count && result == 0; i++) {
        uint64_t blanks =
            count_blanks(output, array->size.bytes / row_bytes(array),
                         i ? frames[i - 1].sequence : output->last_sequence, frames[i].sequence);

        result = array_append_blank(array, blanks, error);
        if (result == 0)
            result = array_append(array, &frames[i], 1, error);
    }
    if (result < 0)
        array_shrink(array, was, &(struct error){""});
    return result;
}

int en_face_remove_rows(struct sink_output *output, const struct sigpipe_frame *frames,
                        size_t count, struct error *error)
{
    uint64_t group = description_group(output->content.description);
    struct array *array = &output->array;

    for (size_t i = 1; i < count; i++) {
        uint64_t before = frames[i - 1].sequence;

        array->size.bytes -=
            row_bytes(array) * count_blanks(output, before / group + 1, before, frames[i].sequence);
    }
    return array_remove(array, frames, count, error);
}

int en_face_split_pages(struct sink_output *output, struct error *error)
{
    struct array *array = &output->array;
    struct array_size was = array->size;
    uint64_t page = page_rows(output);

    if (!page || !was.frames)
        return 0;
    uint64_t rows = was.bytes / row_bytes(array);
    uint64_t all = rows < page ? rows : round_up(rows, page); /* a lone page may be short */
    int result = array_append_blank(array, all - rows, error);

    if (result < 0 && output->options.live) {
        print_message("%s; its volumes stay below each other on one page", error->text);
        return array_shrink(array, was, error);
    }
    if (result < 0)
        return result;
    if (all > was.frames)
        print_message("%s: left %" PRIu64 " row%s blank, where its volumes lack frames",
                      output->file.name, all - was.frames, plural(all - was.frames));
    array->volume = all < page ? 0 : page;
    return array_grow(array, array->size, error);
}
