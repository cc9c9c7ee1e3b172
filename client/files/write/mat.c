/* MAT-files: the array of a .npy waits in a spool, and sigpipe-write-mat puts it in order. */
#include "client/files/write/write_tool.h"

#include <string.h>

#define MOST_VERSION_5_BYTES (2 * GIB - KIB) /* of a variable's numbers, for MATLAB to load it */

static int begin(struct sink_output *output, struct error *error)
{
    static const struct write_tool tool = {PROGRAM_WRITE_MAT, "libmatio", NULL};
    const struct geometry *geometry = &output->content.geometry;
    struct recode_target native = {RECODE_AS_STORED, geometry->format.type, geometry->planar,
                                   .big_endian = false};
    int result = output_use_spool(output, error);

    output->array.form = output_array_form(output);
    if (result == 0)
        result = output_use_numbers(output, error);
    if (result == 0 && !array_holds_bytes(geometry))
        result = array_recode(&output->array, recoding_plan(geometry, NULL, native), error);
    return result < 0 ? result : write_tool_begin(output, &tool, 0, error);
}

/* Version 7.3 is HDF5, whose library opens no file without a name. */
static int finish(struct sink_output *output, struct error *error)
{
    const struct array_size *size = &output->array.size;

    if (max_u64(size->bytes, size->lines * sizeof(double)) > MOST_VERSION_5_BYTES) {
        int result = outfile_name_hidden(&output->file, error);

        if (result < 0)
            return result;
        memcpy(write_tool_job(output)->hidden, output->file.hidden, sizeof output->file.hidden);
    }
    return write_tool_finish(output, error);
}

const struct container mat_container = {
    "mat",
    {".mat"},
    "a .mat file cannot grow; MATLAB reads a recording in .h5 with h5read",
    .starts_tool = true,
    .begin = begin,
    .append = output_append_numbered,
    .finish = finish,
    .close = write_tool_close,
};
