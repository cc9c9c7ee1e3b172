/* Reads and writes the header of NumPy's .npy files. */
#pragma once

#include "common/format/format.h"

#include <stdio.h>

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_BYTES 6
#define NPY_MAX_DIMENSIONS 8
#define NPY_HEADER_BYTES 256 /* of every header written, so it can be rewritten as a file grows */

struct npy_header {
    char kind;           /* NumPy's: 'b' (bool), 'i', 'u', 'f' or 'c' */
    uint32_t item_bytes; /* of a complex item: both parts */
    bool big_endian;
    bool fortran_order;
    uint32_t dimensions; /* 0 for a scalar */
    uint64_t shape[NPY_MAX_DIMENSIONS];
    /* These two are results of reading, and writing ignores them. */
    uint64_t items;       /* the product of `shape`; times `item_bytes` it is under 2^63 */
    uint64_t data_offset; /* the size of the header */
};

/*
 * Reads versions 1 to 3 from the file's first byte, and stops at the first byte of data. It never
 * seeks, so a pipe or fmemopen() serves. Objects, records, text and dates are refused by name.
 */
int npy_read_header(FILE *file, struct npy_header *header, struct error *error);

/* The sample format of the items. Refuses those that have none, such as int64 and float16. */
int npy_get_format(const struct npy_header *header, struct format *format, struct error *error);

/* Sets the item type. False where NumPy has none for `format`: s24, packed, complex integers. */
bool npy_set_format(struct npy_header *header, struct format format);

void npy_format_header(const struct npy_header *header, char bytes[NPY_HEADER_BYTES]);
