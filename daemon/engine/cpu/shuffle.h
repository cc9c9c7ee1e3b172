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

/* The same amid shuffles, whose ports an insertion would need too. */
SHARED_INLINE floats quads_blend(const void *const *from, size_t step, size_t offset)
{
#if LANES == 8
    return _mm256_blend_ps(
        _mm256_castps128_ps256(_mm_loadu_ps((const float *)((const char *)from[0] + offset))),
        _mm256_broadcast_ps((const void *)((const char *)from[step] + offset)), 0xf0);
#else
    return quads_load(from, step, offset);
#endif
}

/* The vector at `from`, last lane first. */
SHARED_INLINE floats reversed_load(const float *from)
{
#if LANES == 8
    /* AVX2 is slow to shuffle across quads, and its loads can place them. */
    floats quads = quads_load((const void *[]){from + QUAD, from}, 1, 0);

    return quads_pick(quads, quads, 3, 2, 1, 0);
#else
    return floats_reverse(floats_load(from));
#endif
}

SHARED_INLINE void reversed_store(float *to, floats values)
{
#if LANES == 8
    values = quads_pick(values, values, 3, 2, 1, 0);
    _mm_storeu_ps(to, _mm256_extractf128_ps(values, 1));
    _mm_storeu_ps(to + QUAD, _mm256_castps256_ps128(values));
#else
    floats_store(to, floats_reverse(values));
#endif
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

/* In each quad, the items of `size` bytes from half 0 or 1 of `a` and of `b`, in turn. */
SHARED_INLINE floats quads_zip(size_t size, floats a, floats b, int half)
{
    if (size == 8)
        return quads_pick(a, b, 2 * half, 2 * half + 1, 2 * half + 4, 2 * half + 5);
    if (size == 4)
        return quads_pick(a, b, 2 * half, 2 * half + 4, 2 * half + 1, 2 * half + 5);
#if defined(__SSE2__)
#define ZIP(name) (floats) X86(name)((x86_integers)a, (x86_integers)b)
    if (size == 2)
        return half ? ZIP(unpackhi_epi16) : ZIP(unpacklo_epi16);
    return half ? ZIP(unpackhi_epi8) : ZIP(unpacklo_epi8);
#undef ZIP
#elif defined(__aarch64__)
    if (size == 2)
        return (floats)vzipq_u16((uint16x8_t)a, (uint16x8_t)b).val[half];
    return (floats)vzipq_u8((uint8x16_t)a, (uint8x16_t)b).val[half];
#else
    floats zipped;

    for (size_t i = 0; i < QUAD_BYTES / size; i++)
        memcpy((char *)&zipped + i * size,
               (char *)(i % 2 ? &b : &a) + half * QUAD_BYTES / 2 + i / 2 * size, size);
    return zipped;
#endif
}

/* In each quad, the first four items of three bytes become words. Their top bytes are 0. */
SHARED_INLINE floats quads_widen_triples(floats packed)
{
#define TRIPLE_BYTES ((words)(LANE_NUMBERS % QUAD) * 0x00030303 + 0xff020100)
#if defined(__AVX2__)
    return (floats)X86(shuffle_epi8)((x86_integers)packed, (x86_integers)TRIPLE_BYTES);
#elif defined(__aarch64__)
    return (floats)vqtbl1q_u8((uint8x16_t)packed, (uint8x16_t)TRIPLE_BYTES);
#else
    words w = (words)packed;

    return (floats)((words){w[0], w[0] >> 24 | w[1] << 8, w[1] >> 16 | w[2] << 16, w[2] >> 8} &
                    0xffffff);
#endif
#undef TRIPLE_BYTES
}

/* The same for LANES items in memory. It reads 4 bytes past the last. */
SHARED_INLINE floats triples_load(const char *from)
{
    const void *quads[LANES / QUAD];

    UNROLLED
    for (size_t quad = 0; quad < LANES / QUAD; quad++)
        quads[quad] = from + 3 * quad * QUAD;
    return quads_widen_triples(quads_load(quads, 1, 0));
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
