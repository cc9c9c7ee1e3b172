/* The sizes that codes have once they lie side by side. */
#pragma once

#include "common/format/format.h"

/* Whether loops_short.c decodes it. Packed codes are u16 by then. */
SHARED_INLINE bool is_short_code(enum sample_type type, bool big_endian)
{
    return sample_type_bits(type) <= (big_endian ? 8 : 16);
}

/* What a sample of so many bytes takes in a workspace's `codes`. */
SHARED_INLINE size_t cell_bytes(size_t sample_bytes)
{
    return sample_bytes % 3 ? sample_bytes : sample_bytes / 3 * sizeof(uint32_t);
}

#define QUAD_SPLIT_BYTES 16

/* Of the input, for as many such samples as a quad holds in `codes`. */
SHARED_INLINE size_t quad_input_bytes(size_t sample_bytes)
{
    return sample_bytes % 3 ? QUAD_SPLIT_BYTES : QUAD_SPLIT_BYTES / sizeof(uint32_t) * 3;
}
