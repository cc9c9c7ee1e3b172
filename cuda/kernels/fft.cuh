/* The transform of one line by a team of threads, in their registers and shared memory. */
#pragma once

#include "cuda/kernels/complex.cuh"

#define HELD FUSED_THREAD_POINTS

/* The threads that work on one line. Teams never wait for each other. */
template <uint32_t POINTS> struct team {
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

/* exp(-2 pi i n / 32), for a constant n under 16. */
DEVICE_INLINE float2 root_of_32(uint32_t n)
{
    const float cosines[] = {1.0F,         0.980785280F, 0.923879533F, 0.831469612F, 0.707106781F,
                             0.555570233F, 0.382683432F, 0.195090322F, 0.0F};

    return n <= 8 ? make_float2(cosines[n], -cosines[8 - n])
                  : make_float2(-cosines[16 - n], -cosines[n - 8]);
}

/* w * root_of_32(n), free where that is a quarter turn. */
DEVICE_INLINE float2 turned(float2 w, uint32_t n)
{
    float2 within = n % 8 ? w * root_of_32(n % 8) : w;

    return n < 8 ? within : times_minus_i(within);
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
            uint32_t turn = k * 32 / RADIX;

            if (TWIDDLED) {
                butterfly(out[k], odd, turned(powers[0], turn));
            } else if (turn % 8) {
                butterfly(out[k], odd, root_of_32(turn));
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
    float2 second[2]; /* w and w^4 of each pass after the first */
    float2 third[2];
    float2 fourth[2];
    float2 unpairing;
};

/* DONE is the size of the transforms that the passes before have made. */
template <uint32_t POINTS, uint32_t DONE> struct pass {
    static constexpr uint32_t RADIX = POINTS / DONE < HELD ? POINTS / DONE : HELD;
    static constexpr uint32_t TEAM = team<POINTS>::SIZE;

    DEVICE_INLINE void load(const float2 *table, uint32_t rank, float2 (&loaded)[2])
    {
        uint32_t index = rank % DONE * (2 * POINTS / (DONE * RADIX));

        loaded[0] = __ldg(table + index);
        loaded[1] = RADIX > 4 ? __ldg(table + 4 * index) : loaded[0];
    }

    /* Under radix 16 a thread does several transforms. Only the last pass can be such a one. */
    DEVICE_INLINE void compute(float2 *held, const float2 (&loaded)[2])
    {
        constexpr uint32_t COUNT = HELD / RADIX;

#pragma unroll
        for (uint32_t which = 0; which < COUNT; which++) {
            float2 powers[5];
            float2 out[RADIX];

            powers[0] = turned(loaded[0], 2 * which);
            powers[1] = squared(powers[0]);
            powers[2] = turned(loaded[1], 8 * which % 16);
            powers[3] = squared(powers[2]);
            small_transform<RADIX, COUNT, (DONE > 1)>::run(held + which, powers, out);
#pragma unroll
            for (uint32_t k = 0; k < RADIX; k++)
                held[which + k * COUNT] = out[k];
        }
    }

    /* Stockham's reordering. The first pass writes 16 apart, so it pads against bank conflicts. */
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

/* The passes after the second, where the size has them; else a repeat that is never run. */
template <uint32_t POINTS> using third_pass = pass<POINTS, (POINTS > 256 ? 256 : 16)>;
template <uint32_t POINTS> using fourth_pass = pass<POINTS, (POINTS > 4096 ? 4096 : 16)>;

template <uint32_t POINTS> DEVICE_INLINE twiddles load_twiddles(const launch &tile, uint32_t rank)
{
    const float2 *table = (const float2 *)tile.twiddles;
    twiddles loaded;

    pass<POINTS, 16>::load(table, rank, loaded.second);
    third_pass<POINTS>::load(table, rank, loaded.third);
    fourth_pass<POINTS>::load(table, rank, loaded.fourth);
    loaded.unpairing = __ldg(table + rank);
    return loaded;
}

/* Before and after, held[k] is value rank + k * team::SIZE of the line. */
template <uint32_t POINTS>
DEVICE_INLINE void transform(const team<POINTS> &crew, const twiddles &loaded, float2 *held)
{
    pass<POINTS, 1>::compute(held, loaded.second);
    pass<POINTS, 1>::exchange(crew, held);
    pass<POINTS, 16>::compute(held, loaded.second);
    if (POINTS > 256) {
        pass<POINTS, 16>::exchange(crew, held);
        third_pass<POINTS>::compute(held, loaded.third);
    }
    if (POINTS > 4096) {
        third_pass<POINTS>::exchange(crew, held);
        fourth_pass<POINTS>::compute(held, loaded.fourth);
    }
}

/*
 * From the transform of paired samples to the real one. Afterwards, for k under 8, held[k] is bin
 * b = rank + k * team::SIZE and held[8 + k] is bin POINTS - b. Rank 0 has POINTS / 2 in held[16].
 */
template <uint32_t POINTS>
DEVICE_INLINE void unpair_line(const team<POINTS> &crew, const twiddles &loaded, float2 *held)
{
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
        held[HELD / 2 + k] = (upper - crew.rank)[POINTS / 2 - k * TEAM];
        unpair(held[k], held[HELD / 2 + k], turned(loaded.unpairing, k));
    }
}
