/* Vectors as wide as the instruction set that this file is being compiled for. */
#pragma once

#include "common/base/numbers.h"

#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#define INSTRUCTION_SET "AVX-512"
#elif defined(__AVX2__)
#define LANES 8
#define INSTRUCTION_SET "AVX2"
#elif defined(__SSE2__)
#define LANES 4
#define INSTRUCTION_SET "SSE2"
#elif defined(__ARM_NEON)
#define LANES 4
#define INSTRUCTION_SET "NEON"
#else
#define LANES 4
#define INSTRUCTION_SET "portable code"
#endif

/* Gives a function of the loops a name of its own in each build. */
#define OF_VARIANT(name) JOIN_EXPANDED(name, VARIANT)
#define JOIN_EXPANDED(name, variant) JOIN(name, variant)
#define JOIN(name, variant) name##_##variant

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t indices __attribute__((vector_size(LANES * sizeof(int32_t))));

SHARED_INLINE floats floats_load(const float *from)
{
    floats values;

    memcpy(&values, from, sizeof(values));
    return values;
}

SHARED_INLINE void floats_store(float *to, floats values)
{
    memcpy(to, &values, sizeof(values));
}

/* Whether floats_stream() goes past the caches, and so need not read what it overwrites. */
#ifdef __SSE2__
#define CAN_STREAM true
#else
#define CAN_STREAM false
#endif

/* `to` is aligned like the vector. Other threads may see it only after streams_finish(). */
SHARED_INLINE void floats_stream(float *to, floats values)
{
#if defined(__AVX512F__)
    _mm512_stream_ps(to, values);
#elif defined(__AVX2__)
    _mm256_stream_ps(to, values);
#elif defined(__SSE2__)
    _mm_stream_ps(to, values);
#else
    floats_store(to, values);
#endif
}

/* A release does not order streamed stores, so this comes before it. */
SHARED_INLINE void streams_finish(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}

SHARED_INLINE indices indices_load(const int32_t *from)
{
    indices values;

    memcpy(&values, from, sizeof(values));
    return values;
}

/* first, first + step, first + 2 * step, ... */
SHARED_INLINE indices indices_from(int32_t first, int32_t step)
{
    static const int32_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

    return first + step * indices_load(counting);
}

/* from[which[0]], from[which[1]], ..., each under 2 * LANES. All of those can be read. */
SHARED_INLINE floats floats_pick(const float *from, indices which)
{
#ifdef __clang__
    floats values;

    for (int lane = 0; lane < LANES; lane++)
        values[lane] = from[which[lane]];
    return values;
#else
    return __builtin_shuffle(floats_load(from), floats_load(from + LANES), which);
#endif
}
