/* Changes how items are stored, without changing a value: their width, or their byte order. */
#pragma once

#include "client/files/read/reader.h"
#include "common/base/numbers.h"

#include <stdbool.h>

#define BYTE_CODES 256

enum conversion {
    CONVERT_NONE,
    CONVERT_FLOAT16, /* to f32 */
    CONVERT_INT64,   /* to f64; reading fails at a value that f64 cannot hold */
    CONVERT_UINT64,  /* the same */
    CONVERT_CODES,   /* bytes to s16, through a table */
};

/* A filter for items that have no sample format. `table` is for CONVERT_CODES, and is copied. NULL
 * without memory. */
struct reader *convert_new(enum conversion conversion, bool big_endian,
                           const int16_t table[BYTE_CODES]);

/* Reverses the bytes of each whole value. */
void convert_byte_order(void *data, size_t bytes, size_t value_bytes);
