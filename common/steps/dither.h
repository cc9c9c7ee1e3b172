/*
 * Rounds samples at random. Equal codes are otherwise rounded alike, as a mean is taken off and in
 * the first butterflies. Over a line of N samples that adds up near bin 0 as N does, while the bins
 * of noise grow only as its root. Random errors are larger, but they spread over all bins.
 */
#pragma once

#include "common/steps/floats.h"

/* To either side, in a float32's last places. A sum of four such samples is still unbiased. */
#define DITHER_PLACES 2

/*
 * From this length on, two more roundings would show: of the window's product, and of a small point
 * that is added to a large one. So that product is dithered too, in the unit of its own size plus
 * the mean size of a few points.
 */
#define DITHER_TWICE_FROM 32769

/*
 * Where positions repeat their fractions, a few codes give few sums of taps, and a sample's dither
 * is lost beside a larger tap. So from this length on, taps are summed exactly and rounded once.
 */
#define DITHER_TAPS_FROM 2049
/* Added to the index of such a sum, whose dither must not be that of one of its samples. */
#define DITHER_TAPS_INDEX (1U << 30)

/* A dispersion or a table may repeat a weight that is not 1, so such weights are dithered too. */
#define DITHER_WEIGHTS_FROM 4097
#define DITHER_WEIGHTS_INDEX (1U << 31)

#define DITHER_BITS 16

/* Evenly spread, and always the same for one float of a line. */
SHARED_INLINE float dither_of_pair(uint32_t pair, bool is_second)
{
    const float width = 2.0F * DITHER_PLACES / (1 << F32_MANTISSA_BITS);
    const float step = width / (1 << DITHER_BITS);
    const float whole = 1 << F32_MANTISSA_BITS; /* from which a float32's low bits are a count */
    uint32_t bits = (pair + 1) * 0x9e3779b9U;

    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    bits = is_second ? bits >> DITHER_BITS : bits & ((1U << DITHER_BITS) - 1);
    return step_float_of_bits(step_bits_of_float(whole) | bits) * step - (whole * step + width / 2);
}

SHARED_INLINE float dither_at(uint32_t index)
{
    return dither_of_pair(index / 2, index % 2);
}

/* Times dither_at(), this is added to an exact value near `value` before that is rounded. */
SHARED_INLINE float dither_unit(float value)
{
    return step_float_of_bits(step_bits_of_float(value) & F32_EXPONENT_MASK);
}
