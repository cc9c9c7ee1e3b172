/* The whole chain for a line in one kernel, which reads and writes memory once. */
#include "cuda/kernels/fused_condition.cuh"
#include "cuda/kernels/fused_decode.cuh"
#include "cuda/kernels/fused_output.cuh"

/* The threads that must fit a multiprocessor together, which caps the registers of each. */
#define RESIDENT_THREADS(points) (FUSED_HELD(points) == 16 ? 768 : 512)

template <uint32_t POINTS, bool PAIRED>
DEVICE_INLINE void run_line(const launch &tile, const team<POINTS> &crew, uint32_t line,
                            uint32_t channel)
{
    const source from = source_of(tile, line);
    float2 held[team<POINTS>::HELD + 1];

    look_ahead(tile, from, line, crew.rank);
    if (!load_directly(tile, crew, from, held)) {
        decode_line(tile, crew, from, line, channel, channel != blockIdx.y);
        load_points<POINTS, PAIRED>(tile, crew.rank,
                                    tile.fused.is_plain ? (const float *)crew.shared
                                                        : condition(tile, crew, channel),
                                    held);
    }

    const twiddles loaded = load_twiddles<POINTS>(tile, crew.rank);

    if (tile.fused.is_plain)
        subtract_in_registers(tile, crew, channel, held);
    apply_window<POINTS, PAIRED>(tile, crew.rank, held);
    transform(crew, loaded, held);
    if (PAIRED)
        unpair_line(crew, loaded, held);
    store_line<POINTS, PAIRED>(tile, crew, line, channel, held);
}

/* The grid's x strides over lines, and its y over channels. */
template <uint32_t POINTS, bool PAIRED>
static __global__ void __launch_bounds__(team<POINTS>::BLOCK,
                                         RESIDENT_THREADS(POINTS) / team<POINTS>::BLOCK)
    fused(const launch tile)
{
    constexpr uint32_t TEAM = team<POINTS>::SIZE;
    constexpr uint32_t TEAMS = team<POINTS>::BLOCK / TEAM;
    uint32_t which = TEAMS > 1 ? threadIdx.x / TEAM : 0;
    char *shared = block_shared_memory() + which * tile.fused.line_bytes;

    for (uint32_t line = blockIdx.x * TEAMS + which; line < tile.lines; line += gridDim.x * TEAMS)
        for (uint32_t channel = blockIdx.y; channel < tile.channels; channel += gridDim.y)
            run_line<POINTS, PAIRED>(tile, {opaque(threadIdx.x % TEAM), shared}, line, channel);
}

template <uint32_t SIZE> static const void *address_for(bool paired)
{
    void (*kernel)(launch) = paired ? fused<SIZE / 2, true> : fused<SIZE, false>;

    return (const void *)kernel;
}

const void *fused_kernel_address(uint32_t points, bool paired)
{
    switch (paired ? 2 * points : points) {
    case 256:
        return address_for<256>(paired);
    case 512:
        return address_for<512>(paired);
    case 1024:
        return address_for<1024>(paired);
    case 2048:
        return address_for<2048>(paired);
    case 4096:
        return address_for<4096>(paired);
    default:
        return address_for<8192>(paired);
    }
}
