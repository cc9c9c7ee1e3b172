/* Chooses the item type and the axes for a geometry. */
#include "client/files/array_shape.h"

static void add_axis(struct npy_header *header, uint64_t length)
{
    header->shape[header->dimensions++] = length;
}

void array_shape_of_line(const struct geometry *geometry, struct npy_header *header)
{
    struct format part = geometry->format;
    uint64_t samples = (uint64_t)geometry->samples * geometry->channels;

    *header = (struct npy_header){0};
    part.is_complex = false;
    bool as_pairs = !npy_set_format(header, geometry->format);

    if (geometry->line_bits != samples * format_sample_bits(geometry->format) ||
        (as_pairs && !npy_set_format(header, part))) {
        npy_set_format(header, (struct format){.type = SAMPLE_U8});
        if (geometry->line_bits % 8 == 0)
            add_axis(header, geometry->line_bits / 8);
        return;
    }
    if (geometry->channels > 1 && geometry->planar)
        add_axis(header, geometry->channels);
    add_axis(header, geometry->samples);
    if (geometry->channels > 1 && !geometry->planar)
        add_axis(header, geometry->channels);
    if (as_pairs)
        add_axis(header, 2);
}
