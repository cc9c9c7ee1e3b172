/* HDF5: the array of a .npy, as a contiguous dataset. sigpipe-write-hdf5 writes the rest. */
#include "client/files/description.h"
#include "client/files/write/dimension.h"
#include "client/files/write/write_tool.h"

#define STRUCTURE_BYTES (24 * KIB) /* the library's own, with room to spare */
#define PAGE_BYTES (4 * KIB)

/* The head holds the settings, and every scale that does not grow. */
static uint64_t head_bytes(const struct sink_output *output)
{
    const json_t *description = output->content.description;
    const struct array *array = &output->array;
    uint64_t bytes = STRUCTURE_BYTES + 2 * json_dumpb(description, NULL, 0, 0);
    struct dimension dimensions[NPY_MAX_DIMENSIONS];
    struct dimension beside[DIMENSIONS_BESIDE];
    struct npy_header empty;

    array_shape(&array->geometry, array->form, 0, &empty);
    dimensions_of_array(description, &array->geometry, array->form, true, dimensions);
    for (uint32_t axis = 0; axis < empty.dimensions; axis++)
        bytes += dimensions[axis].has_scale ? empty.shape[axis] * sizeof(double) : 0;
    dimensions_beside(description, beside);
    for (uint32_t i = 0; i < DIMENSIONS_BESIDE; i++)
        bytes += beside[i].count * sizeof(double);
    return round_up(bytes, PAGE_BYTES);
}

static int begin(struct sink_output *output, struct error *error)
{
    static const struct write_tool tool = {PROGRAM_WRITE_HDF5, "libhdf5",
                                           "its scale of time, or the frames of its detections"};

    output->array.form = output_array_form(output);
    int result = output_use_numbers(output, error);

    return result < 0 ? result : write_tool_begin(output, &tool, head_bytes(output), error);
}

const struct container hdf5_container = {
    "hdf5",
    {".h5", ".hdf5"},
    .starts_tool = true,
    .begin = begin,
    .append = output_append_numbered,
    .update = write_tool_update,
    .finish = write_tool_finish,
    .close = write_tool_close,
};
