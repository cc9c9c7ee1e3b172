/* Moves values between the lanes of vectors: reversing, interleaving and transposing. */
#pragma once

#include "daemon/engine/cpu/vector.h"

/* Lanes of `a`, or from LANES on, of `b`. */
SHARED_INLINE floats floats_pick(floats a, floats b, indices which)
{
#ifdef __clang__
    floats values;

    for (int lane = 0; lane < LANES; lane++)
        values[lane] = which[lane] < LANES ? a[which[lane]] : b[which[lane] - LANES];
    return values;
#else
    return __builtin_shuffle(a, b, which);
#endif
}

/* In each quad, its lanes p, q, r and s: of `a`, or from QUAD on, of `b`. */
SHARED_INLINE floats quads_pick(floats a, floats b, int p, int q, int r, int s)
{
    indices lane = LANE_NUMBERS % QUAD;
    indices which = ((lane == 0) & p) | ((lane == 1) & q) | ((lane == 2) & r) | ((lane == 3) & s);

    return floats_pick(a, b, LANE_NUMBERS - lane + which % QUAD + which / QUAD * LANES);
}

SHARED_INLINE floats floats_reverse(floats values)
{
    return floats_pick(values, values, LANES - 1 - LANE_NUMBERS);
}

/* A vector of the quads at from[0], from[step], ..., each `offset` bytes on. */
SHARED_INLINE floats quads_load(const void *const *from, size_t step, size_t offset)
{
#define QUAD_AT(i) ((const float *)((const char *)from[step * (i)] + offset))
#if defined(__AVX512F__)
    floats quads = _mm512_castps128_ps512(_mm_loadu_ps(QUAD_AT(0)));

    quads = _mm512_insertf32x4(quads, _mm_loadu_ps(QUAD_AT(1)), 1);
    quads = _mm512_insertf32x4(quads, _mm_loadu_ps(QUAD_AT(2)), 2);
    return _mm512_insertf32x4(quads, _mm_loadu_ps(QUAD_AT(3)), 3);
#elif defined(__AVX2__)
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(QUAD_AT(0))),
                                _mm_loadu_ps(QUAD_AT(1)), 1);
#else
    return floats_load(QUAD_AT(0));
#endif
#undef QUAD_AT
}

/* Lane i of columns[c] is word c of the quad that lies `offset` bytes after rows[i]. */
SHARED_INLINE void quads_transpose(const void *const rows[LANES], size_t offset,
                                   floats columns[QUAD])
{
    floats a = quads_load(rows, QUAD, offset);
    floats b = quads_load(rows + 1, QUAD, offset);
    floats c = quads_load(rows + 2, QUAD, offset);
    floats d = quads_load(rows + 3, QUAD, offset);
    floats low_ab = quads_pick(a, b, 0, 4, 1, 5);
    floats high_ab = quads_pick(a, b, 2, 6, 3, 7);
    floats low_cd = quads_pick(c, d, 0, 4, 1, 5);
    floats high_cd = quads_pick(c, d, 2, 6, 3, 7);

    columns[0] = quads_pick(low_ab, low_cd, 0, 1, 4, 5);
    columns[1] = quads_pick(low_ab, low_cd, 2, 3, 6, 7);
    columns[2] = quads_pick(high_ab, high_cd, 0, 1, 4, 5);
    columns[3] = quads_pick(high_ab, high_cd, 2, 3, 6, 7);
}

/* A complex value in each lane. */
struct complexes {
    floats re;
    floats im;
};

/* From LANES pairs of floats. */
SHARED_INLINE struct complexes pairs_load(const float *from)
{
#if LANES == 8
    /* AVX2 has no shuffle of two whole vectors, but its loads can place the quads. */
    const void *quads[] = {from, from + 2 * (size_t)QUAD};
    floats a = quads_load(quads, 1, 0);
    floats b = quads_load(quads, 1, QUAD_BYTES);

    return (struct complexes){quads_pick(a, b, 0, 2, 4, 6), quads_pick(a, b, 1, 3, 5, 7)};
#else
    floats a = floats_load(from);
    floats b = floats_load(from + LANES);

    return (struct complexes){floats_pick(a, b, 2 * LANE_NUMBERS),
                              floats_pick(a, b, 2 * LANE_NUMBERS + 1)};
#endif
}

/* Half 0 or 1 of the values, as pairs of floats. */
SHARED_INLINE floats pairs_of(struct complexes values, int half)
{
    return floats_pick(values.re, values.im,
                       LANE_NUMBERS / 2 + LANE_NUMBERS % 2 * LANES + half * LANES / 2);
}

SHARED_INLINE void pairs_store(float *to, struct complexes values)
{
    floats_store(to, pairs_of(values, 0));
    floats_store(to + LANES, pairs_of(values, 1));
}
