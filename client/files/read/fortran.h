/* Reads an array that is stored first axis fastest as if it were stored last axis fastest. */
#pragma once

#include "client/files/read/infile.h"
#include "common/format/npy.h"

#define FORTRAN_TILE_BYTES (16 * MIB)

/*
 * `file` is seekable, and its samples are the array, which is not empty. It is reordered
 * `tile_bytes` at a time, in twice that memory. NULL without memory.
 */
struct reader *fortran_new(const struct infile *file, const struct npy_header *header,
                           size_t tile_bytes);
