/* The kernels on either side of cuFFT, for any recipe. A thread makes one value, as a rule. */
#include "cuda/kernels/reduce.cuh"

/* A value of a buffer whose rows are `width` long. */
struct place {
    uint32_t row;
    uint32_t index;
    uint32_t line;
    uint32_t channel;
};

DEVICE_INLINE place place_of_thread(const launch &tile, uint32_t width)
{
    uint32_t thread = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    uint32_t row = thread / width;

    return {row, thread % width, row / tile.channels, row % tile.channels};
}

DEVICE_INLINE uint32_t line_floats(const launch &tile)
{
    return tile.recipe.length * launch_components(&tile);
}

DEVICE_INLINE float decode_at(const launch &tile, const place &at, uint32_t index)
{
    return decode_scattered(tile, tile.decoders[tile.first_channel + at.channel], at.line, index);
}

static __global__ void decode(const launch tile)
{
    place at = place_of_thread(tile, line_floats(tile));

    if (at.line < tile.lines)
        tile.samples[(size_t)at.row * line_floats(tile) + at.index] = decode_at(tile, at, at.index);
}

/* A block for each row. A thread meets only I or only Q, and joins those of its parity. */
static __global__ void line_sums(const launch tile)
{
    uint32_t components = launch_components(&tile);
    const float *line = tile.samples + (size_t)blockIdx.x * line_floats(tile);
    double *shared = (double *)block_shared_memory();
    double sum = 0;

    for (uint32_t index = threadIdx.x; index < line_floats(tile); index += BLOCK_THREADS)
        sum += line[index];
    shared[threadIdx.x] = sum;
    for (uint32_t apart = BLOCK_THREADS / 2; apart >= components; apart /= 2) {
        __syncthreads();
        if (threadIdx.x < apart)
            shared[threadIdx.x] += shared[threadIdx.x + apart];
    }
    if (threadIdx.x < components)
        tile.line_sums[(size_t)blockIdx.x * components + threadIdx.x] = shared[threadIdx.x];
}

/* For each sample, the sum up to and with it. A block for each row, and a thread for a chunk. */
static __global__ void running_sums(const launch tile)
{
    uint32_t step = launch_components(&tile);
    uint32_t chunk = (uint32_t)divide_up(tile.recipe.length, BLOCK_THREADS / step) * step;
    uint32_t first = threadIdx.x / step * chunk + threadIdx.x % step;
    uint32_t end = min(threadIdx.x / step * chunk + chunk, line_floats(tile));
    const float *line = tile.samples + (size_t)blockIdx.x * line_floats(tile);
    double *sums = tile.line_sums + (size_t)blockIdx.x * line_floats(tile);
    double *shared = (double *)block_shared_memory();
    double sum = 0;

    for (uint32_t index = first; index < end; index += step)
        sum += line[index];
    shared[threadIdx.x] = sum;
    __syncthreads();
    if (first >= end)
        return;
    sum = 0;
    for (uint32_t other = threadIdx.x % step; other < threadIdx.x; other += step)
        sum += shared[other];
    for (uint32_t index = first; index < end; index += step) {
        sum += line[index];
        sums[index] = sum;
    }
}

DEVICE_INLINE float background_at(const launch &tile, const place &at, uint32_t index)
{
    const recipe &chain = tile.recipe;
    uint32_t step = launch_components(&tile);

    if (tile.background)
        return tile.background[(size_t)at.channel * tile.background_pitch + index];
    if (chain.background == BACKGROUND_LINE_MEAN)
        return (float)tile.line_sums[(size_t)at.row * step + index % step] / (float)chain.length;
    if (chain.background != BACKGROUND_HIGHPASS)
        return 0;

    const double *sums = tile.line_sums + (size_t)at.row * line_floats(tile) + index % step;
    neighbours around = neighbours_of(chain, index / step);
    double before = around.low ? sums[(around.low - 1) * step] : 0;

    return (float)(sums[(around.high - 1) * step] - before) / (float)(around.high - around.low);
}

/* Float `index` of a line after resampling, with zeros past its end. */
DEVICE_INLINE float conditioned_at(const launch &tile, const place &at, uint32_t index)
{
    const float *line = tile.samples + (size_t)at.row * line_floats(tile);

    if (index >= tile.recipe.resampled * launch_components(&tile))
        return 0;
    if (tile.recipe.taps)
        return resample(tile, tile.recipe.taps, index,
                        [&](uint32_t tap) { return line[tap] - background_at(tile, at, tap); });
    return (tile.samples ? line[index] : decode_at(tile, at, index)) -
           background_at(tile, at, index);
}

static __global__ void prepare(const launch tile)
{
    place at = place_of_thread(tile, tile.points);
    bool has_two = tile.paired || tile.recipe.input.format.is_complex;

    if (at.line >= tile.lines)
        return;

    float2 point = make_float2(conditioned_at(tile, at, has_two ? 2 * at.index : at.index),
                               has_two ? conditioned_at(tile, at, 2 * at.index + 1) : 0);

    if (tile.paired) {
        float2 weights = ((const float2 *)tile.window)[at.index];

        point = make_float2(point.x * weights.x, point.y * weights.y);
    } else if (tile.recipe.complex_window) {
        point = point * ((const float2 *)tile.window)[at.index];
    } else {
        point = point * tile.window[at.index];
    }
    ((float2 *)tile.transforms)[(size_t)at.row * tile.transform_pitch + at.index] = point;
}

DEVICE_INLINE float2 bin_at(const launch &tile, uint32_t row, uint32_t index)
{
    const float2 *points = (const float2 *)tile.transforms + (size_t)row * tile.transform_pitch;

    if (!tile.paired)
        return points[index];

    float2 bin = points[index == tile.points ? 0 : index];
    float2 mirror = points[index == 0 ? 0 : tile.points - index];
    float2 twiddle;

    sincospif(-(float)index / (float)tile.points, &twiddle.y, &twiddle.x);
    unpair(bin, mirror, twiddle);
    return bin;
}

static __global__ void finish(const launch tile)
{
    const recipe &chain = tile.recipe;
    place at = place_of_thread(tile, chain.output.samples);

    if (at.line >= tile.lines)
        return;

    uint32_t index = step_bin_index(&chain, at.index);
    char *output = output_of(tile, at.line, at.channel);
    float2 bin = bin_at(tile, at.row, index);

    if (tile.pattern)
        bin = bin -
              ((const float2 *)(tile.pattern + (size_t)at.channel * tile.pattern_pitch))[at.index];
    bin = bin * step_bin_gain(&chain, index);
    if (chain.scale == SCALE_COMPLEX)
        ((float2 *)output)[at.index] = bin;
    else
        store_value(tile, output, at.index, step_scale(chain.scale, &tile.encoder, bin.x, bin.y));
}

const void *kernel_address(enum kernel kernel)
{
    void (*const in_order[KERNEL_COUNT])(launch) = {
        decode, line_sums, running_sums, prepare, finish, frame_mean, pattern, average,
    };

    return (const void *)in_order[kernel];
}
