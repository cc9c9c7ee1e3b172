/* Compiles the real kernels for the CPU, by giving CUDA's words a meaning there. */
#include "tests/double/threads.h"

#include <algorithm>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx threads_current.thread
#define blockIdx threads_current.block
#define gridDim threads_current.grid

#define __syncthreads() threads_barrier()
#define __syncwarp(lanes) threads_barrier()
#define __shfl_xor_sync(lanes, value, apart) threads_swap(value, apart)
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

static inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift)
{
    return (uint32_t)(((uint64_t)high << 32 | low) >> shift % 32);
}

static inline char *block_shared_memory()
{
    return threads_current.shared;
}

/* A read, so that an address out of bounds shows. */
static inline void prefetch(uint64_t address)
{
    (void)*(const volatile char *)address;
}

static inline float quick_sqrt(float value)
{
    return isnormal(value) || !isfinite(value) ? sqrtf(value) : 0;
}

static inline uint32_t opaque(uint32_t value)
{
    return value;
}

#include "cuda/kernels/fused.cu"   // NOLINT(bugprone-suspicious-include)
#include "cuda/kernels/general.cu" // NOLINT(bugprone-suspicious-include)
