"""The CUDA source of the CuPy peer's kernels."""

from __future__ import annotations

from recipes import CFAR_FACTOR, GUARD, HIGHPASS_WIDTH, MAX_DETECTIONS, PATTERN_RUNS, REACH, Recipe

LANES = 32  # threads that share a band, so that they read neighbouring bins
BLOCK = 256  # threads of a kernel with shared memory
TILE = 4096  # values that such a block transposes
STRETCH = 32  # lines that one thread filters, or sums for Stokes

# Kernels see flat arrays, and the recipe's sizes as constants. `at` is the value to make.

HIGHPASS = f"""
    int j = at % LENGTH, first = max(j - {HIGHPASS_WIDTH}, 0);
    int end = min(j + {HIGHPASS_WIDTH} + 1, (int)LENGTH);
    int sum = 0;
    for (int k = first; k < end; k++)
        sum += codes[at - j + k];
    out[at] = (float)sum / (end - first);
"""

# For each run of lines and each bin.
RUN_STATISTICS = f"""
    const unsigned lines = WINDOWS / {PATTERN_RUNS};
    unsigned run = at / BINS % {PATTERN_RUNS}, frame = at / BINS / {PATTERN_RUNS};
    unsigned first = (frame * WINDOWS + run * lines) * PITCH + at % BINS;
    complex<float> sum(0, 0);
    float squares = 0;
    for (unsigned line = 0; line < lines; line++) {{
        complex<float> x = spectra[first + line * PITCH];
        sum += x;
        squares += x.real() * x.real() + x.imag() * x.imag();
    }}
    means[at] = sum / (float)lines;
    spreads[at] = squares - (sum.real() * sum.real() + sum.imag() * sum.imag()) / lines;
"""

LEAST_VARYING = f"""
    unsigned first = at / BINS * {PATTERN_RUNS} * BINS + at % BINS, best = first;
    for (unsigned run = 1; run < {PATTERN_RUNS}; run++)
        if (spreads[first + run * BINS] < spreads[best])
            best = first + run * BINS;
    out[at] = means[best];
"""

LEVELS = {  # what a background takes off sample k
    None: "",
    "table": " - levels[k]",
    "frame-mean": " - levels[frame * LENGTH + k] * (1.0f / WINDOWS)",
    "highpass": " - levels[at - j + k]",
    "line-mean": " - mean",
}

# `levels` has the sums of I and Q over each hop.
LINE_MEAN = """
    complex<float> mean(0, 0);
    for (unsigned hop = 0; hop < LENGTH / HOP; hop++) {
        unsigned sum = 2 * (frame * (FRAME / HOP) + line + hop);
        mean += complex<float>(levels[sum], levels[sum + 1]) * (1.0f / LENGTH);
    }
"""

PATTERNS = {
    None: "",
    "table": " - pattern[bin]",
    "min-variance": " - pattern[row / WINDOWS * BINS + bin]",
}


DECORRELATION = """
    const unsigned lines = WINDOWS / REPEATS;
    unsigned bin = at % BINS, line = at / BINS % lines, group = at / BINS / lines;
    float shares = 0, before = 0;
    for (unsigned repeat = 0; repeat < REPEATS; repeat++) {
        unsigned row = group * WINDOWS + repeat * lines + line;
        complex<float> x = spectra[row * PITCH + bin] - pattern[bin];
        float power = x.real() * x.real() + x.imag() * x.imag();
        if (repeat)
            shares += sqrtf(power * before) / (power + before);
        before = power;
    }
    out[at] = 1 - shares * (2.0f / (REPEATS - 1));
"""

BAND_PARTS = f"""
    float power = 0;
    for (unsigned bin = BAND_FIRST + at % {LANES}; bin < BAND_END; bin += {LANES}) {{
        complex<float> x = spectra[at / {LANES} * PITCH + bin] - pattern[bin];
        power += x.real() * x.real() + x.imag() * x.imag();
    }}
    out[at] = power;
"""

BAND_LEVEL = f"""
    float power = 0;
    for (unsigned lane = 0; lane < {LANES}; lane++)
        power += parts[at * {LANES} + lane];
    out[at] = 10 * log10f(fmaxf(power / (BAND_END - BAND_FIRST), 1e-30f));
"""

# Each channel becomes a plane, with both windows.
PLANES = """
    unsigned j = at % LENGTH, line = at / LENGTH % WINDOWS;
    unsigned channel = at / LENGTH / WINDOWS % CHANNELS, frame = at / LENGTH / WINDOWS / CHANNELS;
    unsigned place = frame * FRAME + (line * CHANNELS + channel) * LENGTH + j;
    int pair = pairs[place];
    float weight = window[line * LENGTH + j];
    out[at] = complex<float>((short)pair * weight, (pair >> 16) * weight);
"""

MAP_POWER = """
    unsigned bin = (at + LENGTH / 2) % LENGTH, line = (at / LENGTH + WINDOWS / 2) % WINDOWS;
    unsigned frame = at / LENGTH / WINDOWS;
    float power = 0;
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
        complex<float> x = spectra[frame * FRAME + (channel * WINDOWS + line) * LENGTH + bin];
        power += x.real() * x.real() + x.imag() * x.imag();
    }
    out[at] = power;
"""

# Only a peak is held against its training cells, and only until they are too strong for it.
CFAR = f"""
    const unsigned cells = WINDOWS * LENGTH;
    unsigned frame = at / cells, line = at / LENGTH % WINDOWS;
    int bin = at % LENGTH;
    auto cell = [&](int down, int right) -> float {{
        unsigned row = frame * WINDOWS + (line + WINDOWS + down) % WINDOWS;
        unsigned column = bin + right;
        return column < LENGTH ? (float)power[row * LENGTH + column] : 0.0f;
    }};
    float own = power[at], most = 0;
    for (int down = -1; down <= 1; down++)
        for (int right = -1; right <= 1; right++)
            most = fmaxf(most, cell(down, right));
    float sum = 0, limit = own < most ? 0.0f : own * training[bin] * {1 / CFAR_FACTOR}f;
    for (int down = -{REACH}; down <= {REACH} && sum < limit; down++)
        for (int right = -{REACH}; right <= {REACH}; right++)
            if (down < -{GUARD} || down > {GUARD} || right < -{GUARD} || right > {GUARD})
                sum += cell(down, right);
    if (sum < limit) {{
        unsigned slot = frame * cells + atomicAdd(&counts[frame], 1);
        places[slot] = at;
        means[slot] = sum / training[bin];
    }}
"""

# A detection's row is the number of those that precede it.
SORTED_LIST = f"""
    unsigned frame = at / {MAX_DETECTIONS}, slot = at % {MAX_DETECTIONS};
    unsigned first = frame * WINDOWS * LENGTH, found = counts[frame];
    for (unsigned value = 0; slot >= found && value < 5; value++)
        out[at * 5 + value] = 0;
    for (; slot < found; slot += {MAX_DETECTIONS}) {{
        unsigned place = places[first + slot], rank = 0;
        float level = power[place];
        for (unsigned k = 0; k < found; k++) {{
            unsigned other = places[first + k];
            rank += power[other] > level || (power[other] == level && other < place);
        }}
        if (rank < {MAX_DETECTIONS}) {{
            unsigned row = (frame * {MAX_DETECTIONS} + rank) * 5;
            out[row] = place / LENGTH % WINDOWS;
            out[row + 1] = 0;
            out[row + 2] = place % LENGTH;
            out[row + 3] = 10 * log10f(level);
            out[row + 4] = 10 * log10f(means[first + slot]);
        }}
    }}
"""

# A thread keeps its weights and the last samples of both polarisations in registers.
FILTER_BANK = f"""
    const unsigned stretches = WINDOWS / {STRETCH};
    unsigned j = at % LENGTH, first = at / LENGTH % stretches * {STRETCH};
    unsigned frame = at / LENGTH / stretches;
    const short *in = &pairs[frame * (FRAME / 2) + first * LENGTH + j];
    float *lines = &out[(frame * WINDOWS + first) * 2 * LENGTH + j];
    float weights[TAPS], x[{STRETCH} + TAPS - 1], y[{STRETCH} + TAPS - 1];
    #pragma unroll
    for (unsigned tap = 0; tap < TAPS; tap++)
        weights[tap] = window[tap * LENGTH + j];
    #pragma unroll
    for (unsigned line = 0; line < {STRETCH} + TAPS - 1; line++) {{
        short pair = __ldg(in + line * LENGTH);
        x[line] = (signed char)pair;
        y[line] = pair >> 8;
    }}
    #pragma unroll
    for (unsigned line = 0; line < {STRETCH}; line++) {{
        float a = 0, b = 0;
        #pragma unroll
        for (unsigned tap = 0; tap < TAPS; tap++) {{
            a += weights[tap] * x[line + tap];
            b += weights[tap] * y[line + tap];
        }}
        lines[2 * line * LENGTH] = a;
        lines[(2 * line + 1) * LENGTH] = b;
    }}
"""

# Sums over LINES lines of a channel and the first, from the place `first` in the first.
PRODUCTS = """
    float reference = 0, own = 0, re = 0, im = 0;
    #pragma unroll 8
    for (unsigned line = 0; line < LINES; line++) {
        complex<float> x = spectra[first + line * CHANNELS * PITCH];
        complex<float> y = spectra[first + (line * CHANNELS + channel) * PITCH];
        reference += x.real() * x.real() + x.imag() * x.imag();
        own += y.real() * y.real() + y.imag() * y.imag();
        re += x.real() * y.real() + x.imag() * y.imag();
        im += x.real() * y.imag() - x.imag() * y.real();
    }
"""

STOKES = f"""
    const unsigned LINES = {STRETCH}, channel = 1;
    unsigned bin = at % BINS, row = at / BINS * LINES, first = row * CHANNELS * PITCH + bin;
    {PRODUCTS}
    unsigned place = row / AVERAGE * 4 * BINS + bin;
    atomicAdd(&out[place], (reference + own) * (1.0f / AVERAGE));
    atomicAdd(&out[place + BINS], (reference - own) * (1.0f / AVERAGE));
    atomicAdd(&out[place + 2 * BINS], re * (2.0f / AVERAGE));
    atomicAdd(&out[place + 3 * BINS], im * (2.0f / AVERAGE));
"""

COHERENCE = f"""
    const unsigned LINES = AVERAGE;
    unsigned channel = at / BINS % CHANNELS, run = at / BINS / CHANNELS;
    unsigned first = run * AVERAGE * CHANNELS * PITCH + at % BINS;
    {PRODUCTS}
    out[at] = (re * re + im * im) / (reference * own);
"""

# The next two are whole kernels. A block of this one reads a tile of all channels once, and writes
# it to each window that has it.
DEINTERLEAVE = f"""
extern "C" __global__ void fused(const CODE *__restrict__ codes, const float *__restrict__ window,
                                 float *__restrict__ out)
{{
    const unsigned samples = {TILE} / CHANNELS, tiles = FRAME / {TILE};
    __shared__ float tile[CHANNELS][samples + 1];
    #pragma unroll
    for (unsigned step = 0; step < {TILE // BLOCK}; step++) {{
        unsigned k = step * {BLOCK} + threadIdx.x;
        tile[k % CHANNELS][k / CHANNELS] = value(codes + (blockIdx.x * {TILE} + k) * PARTS);
    }}
    __syncthreads();
    unsigned frame = blockIdx.x / tiles, first = blockIdx.x % tiles * samples;
    for (unsigned back = 0; back < LENGTH / HOP; back++) {{
        unsigned line = first / HOP - back;
        if (line >= WINDOWS)
            continue;
        #pragma unroll
        for (unsigned step = 0; step < {TILE // BLOCK}; step++) {{
            unsigned k = step * {BLOCK} + threadIdx.x, channel = k / samples;
            unsigned j = first - line * HOP + k % samples;
            out[((frame * WINDOWS + line) * CHANNELS + channel) * LENGTH + j] =
                tile[channel][k % samples] * window[j];
        }}
    }}
}}
"""

WORDS = {  # for DEINTERLEAVE: what a sample is stored as, and its value
    "s16": ("short", "p[0]"),
    "s24": ("unsigned char", "p[0] << 8 | p[1] << 16 | p[2] << 24"),
    "s32": ("int", "p[0]"),
}

# A block sums the power of one channel's run, and then each warp takes some bands.
THIRDS = f"""
extern "C" __global__ void fused(const float2 *__restrict__ spectra, const int *__restrict__ edges,
                                 const float *__restrict__ weights, float *__restrict__ out)
{{
    __shared__ float powers[BINS];
    unsigned row = blockIdx.x / CHANNELS * AVERAGE * CHANNELS + blockIdx.x % CHANNELS;
    #pragma unroll 4
    for (unsigned bin = threadIdx.x; bin < BINS; bin += {BLOCK}) {{
        float power = 0;
        #pragma unroll
        for (unsigned line = 0; line < AVERAGE; line++) {{
            float2 x = spectra[(row + line * CHANNELS) * PITCH + bin];
            power += x.x * x.x + x.y * x.y;
        }}
        powers[bin] = power;
    }}
    __syncthreads();
    unsigned lane = threadIdx.x % {LANES};
    for (unsigned band = threadIdx.x / {LANES}; band < VALUES; band += {BLOCK // LANES}) {{
        float power = 0;
        for (int bin = edges[2 * band] + lane; bin < edges[2 * band + 1]; bin += {LANES})
            power += powers[bin] * weights[band * BINS + bin];
        for (unsigned distance = {LANES // 2}; distance > 0; distance /= 2)
            power += __shfl_down_sync(0xffffffffu, power, distance);
        if (lane == 0)
            out[blockIdx.x * VALUES + band] = 10 * log10f(fmaxf(power / AVERAGE, 1e-30f));
    }}
}}
"""


def sample_source(recipe: Recipe) -> str:
    """The value of the frames' sample `place`."""
    if recipe.format == "mono12p":
        pair = "(codes[place * 3 / 2] | codes[place * 3 / 2 + 1] << 8)"
        return f"(float)({pair} >> place % 2 * 4 & 0xfff)"
    if recipe.is_complex:
        offset = f"{float(recipe.offset)}f"
        return f"complex<float>(codes[2 * place] - {offset}, codes[2 * place + 1] - {offset})"
    return "(float)codes[place]"


def deinterleave(recipe: Recipe) -> str:
    code, value = WORDS[recipe.format]
    return f"""
typedef {code} CODE;
__device__ int value(const CODE *p) {{ return {value}; }}
{DEINTERLEAVE}"""


def condition(recipe: Recipe) -> str:
    in_line = "k * CHANNELS + channel" if recipe.is_interleaved else "channel * LENGTH + k"
    taps = (f"sample(taps[{t} * LENGTH + j]) * weights[{t} * LENGTH + j]" for t in range(4))
    return f"""
    unsigned j = at % LENGTH, channel = at / LENGTH % CHANNELS;
    unsigned line = at / LENGTH / CHANNELS % WINDOWS, frame = at / LENGTH / CHANNELS / WINDOWS;
    {LINE_MEAN if recipe.background == "line-mean" else ""}
    auto sample = [&](unsigned k) {{
        unsigned place = frame * FRAME + line * HOP * CHANNELS + {in_line};
        return {sample_source(recipe)}{LEVELS[recipe.background]};
    }};
    out[at] = window[j] * ({" + ".join(taps) if recipe.resample else "sample(j)"});
    """


def present(recipe: Recipe) -> str:
    value = "10 * log10f(fmaxf(power, 1e-30f))" if recipe.db else "sqrtf(power)"
    if recipe.u8_range:
        low, high = map(float, recipe.u8_range)
        value = f"rintf(fminf(fmaxf(({value} - {low}f) * {255 / (high - low)}f, 0.0f), 255.0f))"
    return f"""
    unsigned bin = at % BINS, channel = at / BINS % CHANNELS, run = at / BINS / CHANNELS;
    unsigned index = {"(bin + LENGTH / 2) % LENGTH" if recipe.is_complex else "bin"};
    float power = 0;
    for (unsigned line = 0; line < AVERAGE; line++) {{
        unsigned row = (run * AVERAGE + line) * CHANNELS + channel;
        complex<float> x = spectra[row * PITCH + index]{PATTERNS[recipe.fixed_pattern]};
        power += x.real() * x.real() + x.imag() * x.imag();
    }}
    power *= 1.0f / AVERAGE;
    out[at] = {value};
    """
