/* Transforms of up to MOST_RADIX points, in one thread's registers. */
#pragma once

#include "cuda/kernels/complex.cuh"

#define TAYLOR_TERMS 32

/* exp(-2 pi i n / N), worked out by the compiler. */
template <uint32_t N> struct roots {
    float re[N];
    float im[N];

    constexpr __device__ roots() : re(), im()
    {
        for (uint32_t n = 0; n < N; n++) {
            double angle = 2 * M_PI * ((double)n / N - (2 * n > N));
            double sums[2] = {0, 0};
            double term = 1;

            for (uint32_t power = 0; power < TAYLOR_TERMS; power++) {
                sums[power % 2] += power % 4 < 2 ? term : -term;
                term *= angle / (power + 1);
            }
            re[n] = (float)sums[0];
            im[n] = (float)-sums[1];
        }
    }
};

template <uint32_t N> static constexpr roots<N> ROOTS = roots<N>();

template <uint32_t N> DEVICE_INLINE float2 root(uint32_t n)
{
    return make_float2(ROOTS<N>.re[n % N], ROOTS<N>.im[n % N]);
}

/* w * root<N>(n), for a constant n under N. Quarter turns are free. */
template <uint32_t N> DEVICE_INLINE float2 turned(float2 w, uint32_t n)
{
    constexpr uint32_t FREE = N % 4 == 0 ? N / 4 : N % 2 == 0 ? N / 2 : N;
    uint32_t quarters = n / FREE * (4 * FREE / N);

    if (n % FREE)
        w = w * root<N>(n % FREE);
    if (quarters % 2)
        w = times_minus_i(w);
    return quarters < 2 ? w : make_float2(-w.x, -w.y);
}

static constexpr __device__ uint32_t least_factor(uint32_t number)
{
    for (uint32_t factor = 2; factor < number; factor++)
        if (number % factor == 0)
            return factor;
    return number;
}

/* Of values[0], values[STEP], ..., in place. Bins k and PRIME - k share their sums. */
template <uint32_t PRIME, uint32_t STEP> DEVICE_INLINE void odd_transform(float2 *values)
{
    float2 sums[PRIME / 2 + 1];
    float2 differences[PRIME / 2 + 1];
    float2 first = values[0];

#pragma unroll
    for (uint32_t j = 1; j <= PRIME / 2; j++) {
        sums[j] = values[j * STEP];
        differences[j] = values[(PRIME - j) * STEP];
        butterfly(sums[j], differences[j]);
        values[0] = values[0] + sums[j];
    }
#pragma unroll
    for (uint32_t k = 1; k <= PRIME / 2; k++) {
        float2 even = multiply_add(sums[1], root<PRIME>(k).x, first);
        float2 odd = differences[1] * -root<PRIME>(k).y;

#pragma unroll
        for (uint32_t j = 2; j <= PRIME / 2; j++) {
            even = multiply_add(sums[j], root<PRIME>(j * k).x, even);
            odd = multiply_add(differences[j], -root<PRIME>(j * k).y, odd);
        }
        values[k * STEP] = even + times_minus_i(odd);
        values[(PRIME - k) * STEP] = even - times_minus_i(odd);
    }
}

/*
 * The transform of in[0], in[STEP], ..., each times the power of a twiddle w that is its place.
 * Every PRIME-th value makes such a transform in w^PRIME, so w costs few multiplications of its
 * own: it only turns the roots of the butterflies. `powers` has w to w^(PRIME - 1), then the
 * parts'.
 */
template <uint32_t RADIX, uint32_t STEP, bool TWIDDLED> struct small_transform {
    static constexpr uint32_t PRIME = least_factor(RADIX);
    static constexpr uint32_t PART = RADIX / PRIME;
    using part = small_transform<PART, PRIME * STEP, TWIDDLED>;
    static constexpr uint32_t POWERS = PRIME - 1 + part::POWERS;

    DEVICE_INLINE void join_halves(float2 &even, float2 &odd, const float2 *powers, uint32_t k)
    {
        if (TWIDDLED) {
            butterfly(even, odd, turned<RADIX>(powers[0], k));
        } else if (4 * k % RADIX) {
            butterfly(even, odd, root<RADIX>(k));
        } else {
            odd = turned<RADIX>(odd, k);
            butterfly(even, odd);
        }
    }

    DEVICE_INLINE void run(const float2 *in, const float2 *powers, float2 *out)
    {
#pragma unroll
        for (uint32_t j = 0; j < PRIME; j++)
            part::run(in + j * STEP, powers + PRIME - 1, out + j * PART);
#pragma unroll
        for (uint32_t k = 0; k < PART; k++) {
            if (PRIME == 2) {
                join_halves(out[k], out[k + PART], powers, k);
                continue;
            }
#pragma unroll
            for (uint32_t j = 1; j < PRIME; j++) {
                float2 &value = out[k + j * PART];

                value = turned<RADIX>(TWIDDLED ? value * powers[j - 1] : value, j * k);
            }
            odd_transform<PRIME, PART>(out + k);
        }
    }
};

template <uint32_t STEP, bool TWIDDLED> struct small_transform<1, STEP, TWIDDLED> {
    static constexpr uint32_t POWERS = 0;

    DEVICE_INLINE void run(const float2 *in, const float2 *, float2 *out)
    {
        out[0] = in[0];
    }
};
