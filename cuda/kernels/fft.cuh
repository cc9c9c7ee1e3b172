/* The transform of one line by a team of threads, in their registers and shared memory. */
#pragma once

#include "cuda/kernels/complex.cuh"

#define TURN 64 /* the steps of a full turn, among the constant roots */

/* The threads that work on one line. Teams never wait for each other. */
template <uint32_t POINTS> struct team {
    static constexpr uint32_t HELD = FUSED_HELD(POINTS);
    static constexpr uint32_t SIZE = POINTS / HELD;
    static constexpr uint32_t IN_WARP = SIZE < WARP_THREADS ? SIZE : WARP_THREADS;
    static constexpr uint32_t BLOCK = SIZE > FUSED_MIN_THREADS ? SIZE : FUSED_MIN_THREADS;
    static_assert(SIZE == BLOCK || SIZE <= WARP_THREADS, "a team is a block, or within a warp");

    uint32_t rank;
    char *shared;

    __device__ __forceinline__ uint32_t lanes() const
    {
        return ~0U >> (WARP_THREADS - IN_WARP) << (threadIdx.x % WARP_THREADS / IN_WARP * IN_WARP);
    }

    __device__ __forceinline__ void sync() const
    {
        if (SIZE == BLOCK)
            __syncthreads();
        else
            __syncwarp(lanes());
    }
};

/* exp(-2 pi i n / TURN), for a constant n within the first quarter. */
DEVICE_INLINE float2 root(uint32_t n)
{
    const float cosines[TURN / 4 + 1] = {
        1.000000000F, 0.995184727F, 0.980785280F, 0.956940336F, 0.923879533F, 0.881921264F,
        0.831469612F, 0.773010453F, 0.707106781F, 0.634393284F, 0.555570233F, 0.471396737F,
        0.382683432F, 0.290284677F, 0.195090322F, 0.098017140F, 0.000000000F};

    return make_float2(cosines[n], -cosines[TURN / 4 - n]);
}

/* w * exp(-2 pi i n / TURN), for a constant n within the first half. A quarter turn is free. */
DEVICE_INLINE float2 turned(float2 w, uint32_t n)
{
    float2 within = n % (TURN / 4) ? w * root(n % (TURN / 4)) : w;

    return n < TURN / 4 ? within : times_minus_i(within);
}

DEVICE_INLINE float2 squared(float2 w)
{
    return make_float2(w.x * w.x - w.y * w.y, (w.x + w.x) * w.y);
}

/*
 * The transform of in[0], in[STEP], ..., each times the power of a twiddle w that is its place.
 * The even and the odd values are such transforms in w^2, so w costs no multiplications of its
 * own: it only turns the roots of the butterflies. `powers` holds w, w^2, w^4, ...
 */
template <uint32_t RADIX, uint32_t STEP, bool TWIDDLED> struct small_transform {
    DEVICE_INLINE void run(const float2 *in, const float2 *powers, float2 *out)
    {
        small_transform<RADIX / 2, 2 * STEP, TWIDDLED>::run(in, powers + 1, out);
        small_transform<RADIX / 2, 2 * STEP, TWIDDLED>::run(in + STEP, powers + 1, out + RADIX / 2);
#pragma unroll
        for (uint32_t k = 0; k < RADIX / 2; k++) {
            float2 &odd = out[k + RADIX / 2];
            uint32_t turn = k * TURN / RADIX;

            if (TWIDDLED) {
                butterfly(out[k], odd, turned(powers[0], turn));
            } else if (turn % (TURN / 4)) {
                float2 within = root(turn % (TURN / 4));

                butterfly(out[k], odd, turn < TURN / 4 ? within : times_minus_i(within));
            } else {
                odd = turned(odd, turn);
                butterfly(out[k], odd);
            }
        }
    }
};

template <uint32_t STEP, bool TWIDDLED> struct small_transform<1, STEP, TWIDDLED> {
    DEVICE_INLINE void run(const float2 *in, const float2 *, float2 *out)
    {
        out[0] = in[0];
    }
};

/* The twiddles of one thread, loaded early so that no pass waits for memory. */
struct twiddles {
    float2 each[TWIDDLE_COUNT];
};

template <uint32_t POINTS> DEVICE_INLINE twiddles load_twiddles(const launch &tile, uint32_t rank)
{
    twiddles loaded;

#pragma unroll
    for (uint32_t k = 0; k < TWIDDLE_COUNT; k++)
        loaded.each[k] = __ldg((const float2 *)tile.twiddles + rank + k * team<POINTS>::SIZE);
    return loaded;
}

/* DONE is the size of the transforms that the passes before have made. */
template <uint32_t POINTS, uint32_t DONE> struct pass {
    static constexpr uint32_t HELD = team<POINTS>::HELD;
    static constexpr uint32_t TEAM = team<POINTS>::SIZE;
    static constexpr uint32_t RADIX = POINTS / DONE < HELD ? POINTS / DONE : HELD;

    /* In the last pass, whose radix may be smaller, a thread does several transforms. */
    DEVICE_INLINE void compute(float2 *held, const float2 *twiddle_and_fourth)
    {
        constexpr uint32_t COUNT = HELD / RADIX;

#pragma unroll
        for (uint32_t which = 0; which < COUNT; which++) {
            uint32_t turn = which * TURN / HELD;
            float2 powers[6];
            float2 out[RADIX];

            powers[0] = turned(twiddle_and_fourth[0], turn);
            powers[1] = squared(powers[0]);
            powers[2] = turned(twiddle_and_fourth[1], 4 * turn % (TURN / 2));
            powers[3] = squared(powers[2]);
            powers[4] = squared(powers[3]);
            small_transform<RADIX, COUNT, (DONE > 1)>::run(held + which, powers, out);
#pragma unroll
            for (uint32_t k = 0; k < RADIX; k++)
                held[which + k * COUNT] = out[k];
        }
    }

    /* Stockham's reordering. The first pass writes HELD apart, so it pads against bank conflicts.
     */
    DEVICE_INLINE void exchange(const team<POINTS> &crew, float2 *held)
    {
        constexpr uint32_t PAD = DONE == 1;
        uint32_t rank = crew.rank;
        float2 *to = (float2 *)crew.shared + rank / DONE * (DONE * HELD + PAD) + rank % DONE;
        const float2 *from = (const float2 *)crew.shared + rank + PAD * (rank / HELD);

        crew.sync();
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            to[k * DONE] = held[k];
        crew.sync();
#pragma unroll
        for (uint32_t k = 0; k < HELD; k++)
            held[k] = from[k * TEAM + PAD * (k * TEAM / HELD)];
    }
};

/* Before and after, held[k] is value rank + k * team::SIZE of the line. */
template <uint32_t POINTS>
DEVICE_INLINE void transform(const team<POINTS> &crew, const twiddles &loaded, float2 *held)
{
    constexpr uint32_t HELD = team<POINTS>::HELD;
    constexpr bool HAS_THIRD = POINTS > HELD * HELD;

    pass<POINTS, 1>::compute(held, loaded.each);
    pass<POINTS, 1>::exchange(crew, held);
    pass<POINTS, HELD>::compute(held, loaded.each + TWIDDLE_SECOND_PASS);
    if (HAS_THIRD) {
        pass<POINTS, HELD>::exchange(crew, held);
        pass<POINTS, HAS_THIRD ? HELD * HELD : 1>::compute(held, loaded.each + TWIDDLE_THIRD_PASS);
    }
}

/*
 * From the transform of paired samples to the real one. Afterwards, for k under HELD / 2, held[k]
 * is bin b = rank + k * team::SIZE and held[HELD / 2 + k] is bin POINTS - b. Rank 0 has bin
 * POINTS / 2 in held[HELD].
 */
template <uint32_t POINTS>
DEVICE_INLINE void unpair_line(const team<POINTS> &crew, const twiddles &loaded, float2 *held)
{
    constexpr uint32_t HELD = team<POINTS>::HELD;
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    float2 *upper = (float2 *)crew.shared;

    held[HELD] = conjugate(held[HELD / 2]) * 2;
    crew.sync();
#pragma unroll
    for (uint32_t k = 0; k < HELD / 2; k++)
        upper[crew.rank + k * TEAM] = held[HELD / 2 + k];
    if (crew.rank == 0)
        upper[POINTS / 2] = held[0];
    crew.sync();
#pragma unroll
    for (uint32_t k = 0; k < HELD / 2; k++) {
        held[HELD / 2 + k] = (upper + (POINTS / 2 - crew.rank))[-(int32_t)(k * TEAM)];
        unpair(held[k], held[HELD / 2 + k],
               turned(loaded.each[TWIDDLE_UNPAIRING], k * TURN / (2 * HELD)));
    }
}
