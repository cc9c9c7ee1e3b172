/* What containers share. */
#include "client/files/write/output.h"

#include "client/cli/members.h"
#include "client/files/description.h"

#include <errno.h>
#include <stdlib.h>

#define BLOCK_NUMBERS 512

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

static int create_beside(const struct outfile *file, struct outfile *unnamed, struct error *error)
{
    *unnamed = *file;
    *unnamed->hidden = '\0';
    unnamed->fd = -1;
    return outfile_create(unnamed, error);
}

int output_use_spool(struct sink_output *output, struct error *error)
{
    output->array.file = &output->spool;
    return create_beside(&output->file, &output->spool, error);
}

int output_use_numbers(struct sink_output *output, struct error *error)
{
    if (!description_is_list(output->content.description) || output->array.form != ARRAY_LINES)
        return 0;
    return create_beside(&output->file, &output->numbers, error);
}

int output_append_numbered(struct sink_output *output, const struct sigpipe_frame *frames,
                           size_t count, struct error *error)
{
    uint64_t row = output->array.size.lines;
    double block[BLOCK_NUMBERS];
    int result = 0;

    for (size_t i = 0; i < count && output->numbers.fd >= 0; row += frames[i++].lines) {
        for (size_t k = 0; k < min_u64(frames[i].lines, BLOCK_NUMBERS); k++)
            block[k] = (double)frames[i].sequence;
        for (uint64_t done = 0; done < frames[i].lines && result == 0; done += BLOCK_NUMBERS)
            result =
                outfile_write_at(&output->numbers, block,
                                 min_u64(frames[i].lines - done, BLOCK_NUMBERS) * sizeof *block,
                                 (row + done) * sizeof *block, error);
    }
    return result < 0 ? result : array_append(&output->array, frames, count, error);
}

int output_refuse_lists(const struct sink_output *output, const char *format, struct error *error)
{
    if (!description_is_list(output->content.description))
        return 0;
    return error_set(error, -EINVAL,
                     "%s: %s cannot show a list of detections; write it to .csv, .npy or .h5, or "
                     "leave out 'detect' to see the levels",
                     output->file.name, format);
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
