/* Reads the sound files that libsndfile knows, but for WAV. */
#include "client/files/types/decoder.h"

int sound_open(struct opened_file *opened, const struct source_request *request,
               struct error *error)
{
    struct decoder *decoder = NULL;
    int result = opened_make_seekable(opened, error);

    if (result < 0)
        return result;
    const struct sound_bytes bytes = {.file = opened->file, infile_left(opened->file)};

    result = decoder_open(&bytes, &decoder, error);
    if (opened_add_filter(opened, decoder_reader(decoder), error) < 0)
        return -ENOMEM;
    if (result < 0) {
        error_prefix(error, "it cannot be read as %s. libsndfile says", opened->kind);
        return result;
    }
    opened->bytes = decoder_bytes(decoder);
    opened->metadata.format = decoder_format(decoder);
    decoder_describe(decoder, false, request->input, &opened->metadata);
    decoder_report_rest(decoder, opened->name);
    return 0;
}
