/* Reads a WAV file's chunks up to its samples, from a pipe too. */
#pragma once

#include "client/files/read/infile.h"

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
};

/* Marks the samples of `file`: to its end, where the header's length for them is no real one. */
int riff_read(struct infile *file, const char *name, struct riff *riff, struct error *error);

/* The shortest header of a WAV file with this format and `data_bytes`. Returns its size. */
size_t riff_make_header(const struct riff *riff, uint32_t data_bytes,
                        unsigned char header[RIFF_HEADER_BYTES]);
