/* The kernels on either side of cuFFT, for any recipe. */
#include "cuda/kernels/reduce.cuh"

/*
 * A thread's share of a buffer whose rows are `width` long: values first, first + step, ... of one
 * row, THREAD_VALUES at most. They bear the cost of finding the row together.
 */
struct share {
    uint32_t row;
    uint32_t line;
    uint32_t channel;
    uint32_t first;
    uint32_t step;
    uint32_t width;

    template <typename Body> __device__ __forceinline__ void each(Body body) const
    {
#pragma unroll
        for (uint32_t k = 0; k < THREAD_VALUES; k++)
            if (first + k * step < width)
                body(k, first + k * step);
    }
};

DEVICE_INLINE share share_of_thread(const launch &tile, uint32_t width)
{
    uint32_t thread = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    uint32_t step = threads_for_row(width);
    uint32_t row = thread / step;

    return {row, row / tile.channels, row % tile.channels, thread % step, step, width};
}

DEVICE_INLINE uint32_t line_floats(const launch &tile)
{
    return tile.recipe.contract.length * launch_components(&tile);
}

/* For each index of the share, floats count * index to count * index + count - 1 of the line. */
DEVICE_INLINE void decode_share(const launch &tile, const share &mine, uint32_t count,
                                float (&values)[THREAD_VALUES][2])
{
    const geometry &input = tile.recipe.contract.input;
    const step_decoder decoder = tile.decoders[tile.first_channel + mine.channel];
    const source from = source_of(tile, mine.line);
    uint64_t first_code = code_index(&input, decoder.channel, from.sample);
    uint32_t is_complex = input.format.is_complex;
    uint32_t stride = (input.planar ? 1 : input.channels) << is_complex;

    /* Past the line's end its last float stands in, so that no load waits for a branch. */
    auto fill = [&](auto decode) {
#pragma unroll
        for (uint32_t k = 0; k < THREAD_VALUES; k++) {
            uint32_t index = (mine.first + k * mine.step) * count;

            values[k][0] = decode(min(index, line_floats(tile) - 1));
            values[k][1] = decode(min(index + count - 1, line_floats(tile) - 1));
        }
    };

    if (!from.together)
        return fill(
            [&](uint32_t index) { return decode_scattered(tile, decoder, mine.line, index); });
    with_sample_type(tile, [&](auto type) {
        constexpr sample_type TYPE = decltype(type)::VALUE;

        fill([&](uint32_t index) {
            return step_sample(TYPE, is_big_endian<TYPE>(tile), &decoder,
                               vector_around(from.line_bit), bit_in_vector(from.line_bit),
                               first_code + (uint64_t)(index >> is_complex) * stride +
                                   (index & is_complex));
        });
    });
}

static __global__ void decode(const launch tile)
{
    const share mine = share_of_thread(tile, line_floats(tile));
    float *line = tile.samples + (size_t)mine.row * line_floats(tile);
    float values[THREAD_VALUES][2];

    if (mine.line >= tile.lines)
        return;
    decode_share(tile, mine, 1, values);
    mine.each([&](uint32_t k, uint32_t index) { line[index] = values[k][0]; });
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
    uint32_t chunk = (uint32_t)divide_up(tile.recipe.contract.length, BLOCK_THREADS / step) * step;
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

DEVICE_INLINE float background_at(const launch &tile, const share &at, uint32_t index)
{
    const recipe &chain = tile.recipe;
    uint32_t step = launch_components(&tile);

    if (tile.background)
        return tile.background[(size_t)at.channel * tile.background_pitch + index];
    if (chain.background.kind == BACKGROUND_LINE_MEAN)
        return (float)tile.line_sums[(size_t)at.row * step + index % step] /
               (float)chain.contract.length;
    if (chain.background.kind != BACKGROUND_HIGHPASS)
        return 0;

    const double *sums = tile.line_sums + (size_t)at.row * line_floats(tile) + index % step;
    neighbours around = neighbours_of(chain, index / step);
    double before = around.low ? sums[(around.low - 1) * step] : 0;

    return (float)(sums[(around.high - 1) * step] - before) / (float)(around.high - around.low);
}

/* Float `index` of a line of `samples`, after background and resampling. */
DEVICE_INLINE float conditioned_at(const launch &tile, const share &at, uint32_t index)
{
    const recipe &chain = tile.recipe;
    const float *line = tile.samples + (size_t)at.row * line_floats(tile);
    uint32_t is_complex = chain.contract.input.format.is_complex;
    uint32_t j = index >> is_complex;
    float sum = 0;

    if (!chain.resample.taps)
        return line[index] - background_at(tile, at, index);
#pragma unroll 1
    for (uint32_t tap = 0; tap < chain.resample.taps; tap++) {
        uint32_t sample = resample_tap(chain.contract.length, tile.tap_first[j] + (int32_t)tap);
        uint32_t from = (sample << is_complex) + (index & is_complex);
        uint32_t vector = tap / TAPS_TOGETHER * chain.resample.length + j;

        sum = fmaf(line[from] - background_at(tile, at, from),
                   tile.tap_weights[vector * TAPS_TOGETHER + tap % TAPS_TOGETHER], sum);
    }
    return sum;
}

DEVICE_INLINE float2 windowed(const launch &tile, uint32_t index, float2 point)
{
    if (!tile.paired && !tile.recipe.window.is_complex)
        return point * __ldg(tile.window + index);

    float2 weight = __ldg((const float2 *)tile.window + index);

    return tile.paired ? make_float2(point.x * weight.x, point.y * weight.y) : point * weight;
}

/* Writes the transform's input. `value(k, which, index)` is float `index` of the line. */
template <typename Value>
DEVICE_INLINE void write_points(const launch &tile, const share &mine, Value value)
{
    float2 *points = (float2 *)tile.transforms + (size_t)mine.row * tile.transform_pitch;
    uint32_t end = tile.recipe.resample.length * launch_components(&tile);
    uint32_t count = launch_point_floats(&tile);

    mine.each([&](uint32_t k, uint32_t index) {
        uint32_t at = index * count;
        float2 point = make_float2(at < end ? value(k, 0, at) : 0,
                                   count > 1 && at + 1 < end ? value(k, 1, at + 1) : 0);

        points[index] = windowed(tile, index, point);
    });
}

/* From the input, for a recipe that needs each sample once. */
static __global__ void prepare_input(const launch tile)
{
    const share mine = share_of_thread(tile, tile.points);
    const float *background = tile.background + (size_t)mine.channel * tile.background_pitch;
    float values[THREAD_VALUES][2];

    if (mine.line >= tile.lines)
        return;
    decode_share(tile, mine, launch_point_floats(&tile), values);
    write_points(tile, mine, [&](uint32_t k, uint32_t which, uint32_t index) {
        return values[k][which] - (tile.background ? __ldg(background + index) : 0);
    });
}

static __global__ void prepare_samples(const launch tile)
{
    const share mine = share_of_thread(tile, tile.points);

    if (mine.line < tile.lines)
        write_points(tile, mine, [&](uint32_t, uint32_t, uint32_t index) {
            return conditioned_at(tile, mine, index);
        });
}

DEVICE_INLINE float2 bin_at(const launch &tile, uint32_t row, uint32_t index)
{
    const float2 *points = (const float2 *)tile.transforms + (size_t)row * tile.transform_pitch;

    if (!tile.paired)
        return __ldg(points + index);

    float2 bin = __ldg(points + (index == tile.points ? 0 : index));
    float2 mirror = __ldg(points + (index == 0 ? 0 : tile.points - index));

    unpair(bin, mirror, __ldg((const float2 *)tile.twiddles + index));
    return bin;
}

static __global__ void finish(const launch tile)
{
    const recipe &chain = tile.recipe;
    const share mine = share_of_thread(tile, chain.contract.output.samples);
    const float *pattern = tile.pattern + (size_t)mine.channel * tile.pattern_pitch;

    if (mine.line >= tile.lines)
        return;

    char *output = output_of(tile, mine.line, mine.channel);

    mine.each([&](uint32_t, uint32_t kept) {
        uint32_t index = step_bin_index(&chain.bins, kept);
        float2 bin = bin_at(tile, mine.row, index);

        if (tile.pattern)
            bin = bin - __ldg((const float2 *)pattern + kept);
        bin = bin * step_bin_gain(&chain.normalize, index);
        if (chain.scale.kind == SCALE_COMPLEX)
            ((float2 *)output)[kept] = bin;
        else
            store_value(tile, output, kept,
                        step_scale(chain.scale.kind, &tile.recipe.scale, bin.x, bin.y));
    });
}

const void *kernel_address(enum kernel kernel)
{
    void (*const in_order[KERNEL_COUNT])(launch) = {
        decode, line_sums,  running_sums, prepare_input, prepare_samples,
        finish, frame_mean, pattern,      average,
    };

    return (const void *)in_order[kernel];
}
