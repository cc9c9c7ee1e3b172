/* HDF5: the array of a .npy, as a contiguous dataset. sigpipe-write-hdf5 writes the rest. */
#include "client/files/write/write_tool.h"

#define STRUCTURE_BYTES (24 * KIB) /* the library's own, with room to spare */
#define PAGE_BYTES (4 * KIB)

/* The head holds the settings, and every scale that does not grow. */
static uint64_t head_bytes(const struct sink_output *output)
{
    const struct geometry *geometry = &output->array.geometry;
    uint64_t text_bytes = json_dumpb(output->content.description, NULL, 0, 0);
    uint64_t positions = (uint64_t)geometry->samples + geometry->channels +
                         (output->array.form == ARRAY_FRAMES ? geometry->lines : 0);

    return round_up(STRUCTURE_BYTES + 2 * text_bytes + positions * sizeof(double), PAGE_BYTES);
}

static int begin(struct sink_output *output, struct error *error)
{
    static const struct write_tool tool = {PROGRAM_WRITE_HDF5, "libhdf5", "its scale of time"};

    output->array.form = output_array_form(output);
    return write_tool_begin(output, &tool, head_bytes(output), error);
}

const struct container hdf5_container = {
    "hdf5",
    {".h5", ".hdf5"},
    .starts_tool = true,
    .begin = begin,
    .update = write_tool_update,
    .finish = write_tool_finish,
    .close = write_tool_close,
};
