/* Reads samples through libsndfile. */
#pragma once

#include "client/files/types/file_type.h"

#include <sndfile.h>

/* What libsndfile sees: a header of our own, which may be empty, and then a file's samples. */
struct sound_bytes {
    const unsigned char *header;
    size_t header_bytes;
    const struct infile *file; /* seekable; NULL: the bytes 0 to 255, over and over */
    uint64_t file_bytes;
};

struct decoder;

/* It copies the header. Close it with reader_close(), after a failure too. */
int decoder_open(const struct sound_bytes *bytes, struct decoder **decoder, struct error *error);

/* Gives values in the least format that holds them. */
struct reader *decoder_reader(struct decoder *decoder);
struct format decoder_format(const struct decoder *decoder);
const SF_INFO *decoder_info(const struct decoder *decoder);

/* Has it say, at its end, how much of the file it did not use. */
void decoder_report_rest(struct decoder *decoder, const char *name);

/* The size of all that it gives, or SIZE_UNKNOWN. */
uint64_t decoder_bytes(const struct decoder *decoder);

/* Give `metadata` its format. Left and right become I and Q on request, or where `is_iq`. */
void decoder_describe(const struct decoder *decoder, bool is_iq,
                      const struct input_settings *wanted, struct metadata *metadata);
