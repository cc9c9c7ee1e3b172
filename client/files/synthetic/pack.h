/* Stores samples in any format: the reverse of the chain's first step. */
#pragma once

#include "common/format/format.h"

/*
 * Stores `count` values from the start of `data`, which is zeroed. I and Q count as two. A value is
 * the bits to store: of the float, in a float format.
 */
void pack_values(struct format format, const uint64_t *values, size_t count, unsigned char *data);

/* Copies the first `count` bits of `from` to bit `at` of `to`, and keeps the bits before them. */
void pack_append_bits(unsigned char *to, uint64_t at, const unsigned char *from, uint64_t count);
