/* What containers share. */
#include "client/files/write/output.h"

#include "client/cli/members.h"
#include "client/files/description.h"

#include <errno.h>
#include <stdlib.h>

int output_new_state(struct sink_output *output, size_t bytes, struct error *error)
{
    output->state = calloc(1, bytes);
    return output->state ? 0 : error_set(error, -ENOMEM, "out of memory");
}

enum array_form output_array_form(const struct sink_output *output)
{
    if (!output->options.keep_frames)
        return ARRAY_LINES;
    return output->options.one_frame ? ARRAY_ONE_FRAME : ARRAY_FRAMES;
}

int output_use_spool(struct sink_output *output, struct error *error)
{
    output->spool = output->file;
    *output->spool.hidden = '\0';
    output->spool.fd = -1;
    output->array.file = &output->spool;
    return outfile_create(&output->spool, error);
}

/* Each producer counts its frames from 0. Several results may come of one frame. */
bool output_follows_gap(const struct sink_output *output, const struct sigpipe_frame *frames,
                        size_t index)
{
    const struct sigpipe_frame *frame = &frames[index];
    uint64_t before = index ? frame[-1].sequence : output->last_sequence;

    if (!index && !output->array.size.frames)
        return false;
    return frame->missed || frame->sequence < before ||
           (frame->sequence == before && !description_is_pipeline(output->content.description));
}

int output_refuse_results(const struct sink_output *output, const char *format, struct error *error)
{
    if (!description_is_pipeline(output->content.description))
        return 0;
    return error_set(error, -EINVAL,
                     "%s: %s holds the samples of an input, and these are a pipeline's results; "
                     "write them to .npy, .h5, .csv or .tif",
                     output->file.name, format);
}

double input_number(const json_t *description, const char *key)
{
    const json_t *input = json_object_get(description, "input");

    return member_number(json_object_get(input ? input : description, "settings"), key);
}
