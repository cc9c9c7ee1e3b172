/* Arithmetic on vectors of complex values. */
#pragma once

#include "daemon/engine/cpu/block.h"
#include "daemon/engine/cpu/shuffle.h"

SHARED_INLINE struct complexes planes_load(struct planes from, size_t at)
{
    return (struct complexes){floats_load(from.re + at), floats_load(from.im + at)};
}

SHARED_INLINE void planes_store(struct planes to, size_t at, struct complexes values)
{
    floats_store(to.re + at, values.re);
    floats_store(to.im + at, values.im);
}

/* A row is a vector of real parts, and then one of imaginary parts. */
#define ROW_FLOATS (2 * (size_t)LANES)

SHARED_INLINE struct complexes row_load(const float *row)
{
    return (struct complexes){floats_load(row), floats_load(row + LANES)};
}

SHARED_INLINE void row_store(float *row, struct complexes values)
{
    floats_store(row, values.re);
    floats_store(row + LANES, values.im);
}

SHARED_INLINE struct complexes complexes_of(float re, float im)
{
    return (struct complexes){floats_of(re), floats_of(im)};
}

SHARED_INLINE struct complexes plus(struct complexes a, struct complexes b)
{
    return (struct complexes){a.re + b.re, a.im + b.im};
}

SHARED_INLINE struct complexes minus(struct complexes a, struct complexes b)
{
    return (struct complexes){a.re - b.re, a.im - b.im};
}

SHARED_INLINE struct complexes times(struct complexes a, struct complexes b)
{
    return (struct complexes){floats_fma(a.re, b.re, -(a.im * b.im)),
                              floats_fma(a.re, b.im, a.im * b.re)};
}

/* Real by real part, and imaginary by imaginary. */
SHARED_INLINE struct complexes times_each(struct complexes a, struct complexes b)
{
    return (struct complexes){a.re * b.re, a.im * b.im};
}

SHARED_INLINE struct complexes swapped_if(bool swaps, struct complexes a)
{
    return swaps ? (struct complexes){a.im, a.re} : a;
}

SHARED_INLINE struct complexes times_minus_i(struct complexes a)
{
    return (struct complexes){a.im, -a.re};
}

SHARED_INLINE struct complexes times_real(struct complexes a, floats factor)
{
    return (struct complexes){a.re * factor, a.im * factor};
}

/* a * factor + b */
SHARED_INLINE struct complexes times_real_plus(struct complexes a, floats factor,
                                               struct complexes b)
{
    return (struct complexes){floats_fma(a.re, factor, b.re), floats_fma(a.im, factor, b.im)};
}

SHARED_INLINE floats power_of(struct complexes a)
{
    return floats_fma(a.re, a.re, a.im * a.im);
}

/* The transforms of a real signal's even and odd samples. Its own is even + odd * twiddle. */
struct halves {
    struct complexes even;
    struct complexes odd;
};

/* From bins k and -k of Z, the transform of half the even samples plus i times half the odd ones.
 */
SHARED_INLINE struct halves halves_of(struct complexes a, struct complexes b)
{
    return (struct halves){{a.re + b.re, a.im - b.im}, {a.im + b.im, b.re - a.re}};
}

/* The same from bin k on. */
SHARED_INLINE struct halves halves_at(struct planes z, size_t points, size_t k)
{
    ptrdiff_t mirror = (ptrdiff_t)points - (ptrdiff_t)k - (LANES - 1);
    struct complexes a = {floats_load_once(z.re + k), floats_load_once(z.im + k)};
    struct complexes b = {reversed_load(z.re + mirror), reversed_load(z.im + mirror)};

    return halves_of(a, b);
}
