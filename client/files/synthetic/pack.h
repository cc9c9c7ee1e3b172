/* Stores samples in any format: the reverse of the chain's first step. */
#pragma once

#include "common/format/format.h"

/*
 * Stores `count` values from the start of `data`, which is zeroed. I and Q count as two. A value is
 * the bits to store: of the float, in a float format.
 */
void pack_values(struct format format, const uint64_t *values, size_t count, unsigned char *data);

/* Fills `to` with the `shift` bits of `carry`, then `from`, which may be `to`, and then zeros. */
void pack_shift_bits(unsigned char *to, size_t to_bytes, const unsigned char *from,
                     size_t from_bytes, unsigned carry, unsigned shift);
