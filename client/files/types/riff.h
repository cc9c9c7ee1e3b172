/* Walks a WAV file's chunks, from a pipe too, which libsndfile cannot do for all files. */
#pragma once

#include "client/files/types/file_type.h"

#define RIFF_FORMAT_BYTES 256
#define RIFF_HEADER_BYTES (RIFF_FORMAT_BYTES + 32)

enum encoding {
    ENCODING_PCM = 1,
    ENCODING_FLOAT = 3,
    ENCODING_A_LAW = 6,
    ENCODING_MU_LAW = 7,
    ENCODING_EXTENSIBLE = 0xfffe,
};

struct riff {
    bool big_endian;
    unsigned char format[RIFF_FORMAT_BYTES]; /* the "fmt " chunk */
    uint32_t format_bytes;
    /* From that chunk. */
    uint32_t encoding;
    uint32_t channels;
    uint32_t block_bytes;
    uint32_t sample_bits;
    /* From a radio receiver's chunks. */
    bool is_iq;
    double center_frequency;
};

/*
 * Has `opened` give all samples as they are stored: of every data chunk, of files that were joined,
 * and those past a length that is out of date.
 */
int riff_open(struct opened_file *opened, struct riff *riff, struct error *error);

/* The shortest header of a WAV file with this format and `data_bytes`. Returns its size. */
size_t riff_make_header(const struct riff *riff, uint32_t data_bytes,
                        unsigned char header[RIFF_HEADER_BYTES]);
