/* Compiles the real kernels for the CPU, by giving CUDA's words a meaning there. */
#include <algorithm>
#include <cmath>
#include <cstdint>

/* As on a Xavier, which copies to shared memory at once. */
#define __CUDA_ARCH__ 720
#define __log2f log2f

static inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift)
{
    return (uint32_t)(((uint64_t)high << 32 | low) >> shift % 32);
}

static inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t order)
{
    uint32_t word = 0;

    for (uint32_t byte = 0; byte < 4; byte++)
        word |= (uint32_t)(uint8_t)(((uint64_t)high << 32 | low) >> 8 * (order >> 4 * byte & 7))
                << 8 * byte;
    return word;
}

#include "tests/double/threads.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define FUSED_BOUNDS
#define DEVICE_INLINE static inline

/* A variable here, so that one compilation serves every recipe. */
#define SHAPE threads_current.shape
#define threadIdx threads_current.thread
#define blockIdx threads_current.block
#define gridDim threads_current.grid

#define __syncthreads() threads_barrier()
#define __syncwarp() threads_barrier()
#define sync_some(barrier, threads) threads_barrier()
#define __shfl_xor_sync(lanes, value, apart) threads_swap(value, apart)
#define opaque(number) (number)
#define fresh(number) (number)
#define __ldg(address) (*(address))
#define __stcs(address, value) (*(address) = (value))

using std::max;
using std::min;

/* Aligned as on the GPU, and this file is built to trap where an address is not. */
struct alignas(8) float2 {
    float x, y;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

struct alignas(8) uint2 {
    uint32_t x, y;
};

struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

static inline float2 make_float2(float x, float y)
{
    return {x, y};
}

static inline float4 make_float4(float x, float y, float z, float w)
{
    return {x, y, z, w};
}

static inline char *block_shared_memory()
{
    return threads_current.shared;
}

/* Only one thread runs at a time. */
static inline uint32_t atomicAdd(uint32_t *address, uint32_t value)
{
    return (*address += value) - value;
}

/* A read, so that an address out of bounds shows. */
static inline void prefetch(uint64_t address)
{
    (void)*(const volatile char *)address;
}

static inline void copy_vector(uint4 *to, const uint4 *from)
{
    *to = *from;
}

static inline void await_copies()
{
}

template <uint32_t N> struct constant {
    static constexpr uint32_t VALUE = N;
};

template <typename Body> static void with_constant(uint32_t, constant<0>, Body)
{
}

template <uint32_t N, typename Body>
static void with_constant(uint32_t value, constant<N>, Body body)
{
    if (value == N)
        body(constant<N>());
    else
        with_constant(value, constant<N - 1>(), body);
}

template <uint32_t PASS, typename Body> static void with_radix(Body body)
{
    with_constant(SHAPE.fused.pass[PASS].radix, constant<MOST_RADIX>(), body);
}

template <typename Body> static void with_last_radix(Body body)
{
    with_constant(SHAPE.fused.pass[SHAPE.fused.passes - 1].radix, constant<MOST_RADIX>(), body);
}

#include "cuda/kernels/kernels.cu" // NOLINT(bugprone-suspicious-include)

/* On a GPU these fold into constants. As calls they would take a third of the tests' time. */
DEVICE_INLINE __attribute__((always_inline)) place fused_place(uint32_t slot);
DEVICE_INLINE __attribute__((always_inline)) place general_place(uint32_t slot);
DEVICE_INLINE __attribute__((always_inline)) place place_of(uint32_t slot);

#define KERNEL(name) name,
void (*const threads_kernels[KERNEL_COUNT])(launch) = {EACH_KERNEL};
