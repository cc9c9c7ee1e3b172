/* Widens items that have no sample format into ones that do, without changing a value. */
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

/* A filter. `table` is for CONVERT_CODES, and is copied. NULL without memory. */
struct reader *convert_new(enum conversion conversion, bool big_endian,
                           const int16_t table[BYTE_CODES]);
