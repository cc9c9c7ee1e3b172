/* What the readers of all file types do to an opened file. */
#include "client/files/types/file_type.h"

#include "client/cli/messages.h"
#include "client/files/read/spool.h"

#include <math.h>

#define RATE_TOLERANCE 1e-3

int opened_open(struct opened_file *opened, const char *path, struct error *error)
{
    struct infile *file;
    int result = infile_open(path, &file, error);

    opened_replace(opened, file);
    if (result == 0)
        opened->identity = file->status;
    return result;
}

void opened_close(struct opened_file *opened)
{
    sidecar_close(&opened->sidecar);
    reader_close_all(opened->samples);
    if (opened->whole)
        reader_close(&opened->whole->reader);
    json_decref(opened->metadata.decode);
    *opened = (struct opened_file){0};
}

int opened_add_filter(struct opened_file *opened, struct reader *filter, struct error *error)
{
    if (!filter)
        return error_set(error, -ENOMEM, "out of memory");
    filter->from = opened->samples;
    opened->samples = filter;
    return 0;
}

void opened_replace(struct opened_file *opened, struct infile *file)
{
    reader_close_all(opened->samples);
    opened->file = file;
    opened->samples = file ? &file->reader : NULL;
}

int opened_make_seekable(struct opened_file *opened, struct error *error)
{
    struct infile *copy;

    if (opened->file && opened->file->seekable && opened->samples == &opened->file->reader)
        return 0;
    int result = spool_copy(opened->samples, opened->bytes, &copy, error);

    opened_replace(opened, copy);
    return result;
}

void opened_infer_rate(struct opened_file *opened, const struct source_request *request,
                       double rate)
{
    double given = request->input->sample_rate;

    if (!isfinite(rate) || rate <= 0)
        return;
    if (given == 0)
        opened->metadata.sample_rate = rate;
    else if (fabs(rate - given) > RATE_TOLERANCE * given)
        print_message("%s: its rate seems to be %.6g Hz, but sample_rate = %.6g is used",
                      opened->name, rate, given);
}
