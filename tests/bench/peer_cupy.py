#!/usr/bin/env python3
"""The benchmark's recipes in CuPy: a fused kernel, cuFFT, and fused kernels for what follows."""

from __future__ import annotations

import functools
from typing import Callable, Iterator

import cupy
import cupyx
import cupyx.scipy.fft
import gpu_rows
import numpy as np
from cupy.cuda import cufft
from gpu_rows import STREAMS, Submit
from peer import Array
from recipes import CFAR_FACTOR, GUARD, HIGHPASS_WIDTH, MAX_DETECTIONS, PATTERN_RUNS, REACH, Recipe

LANES = 32  # threads that share a band, so that they read neighbouring bins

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


def sample_source(recipe: Recipe) -> str:
    """The value of the frames' sample `place`."""
    if recipe.format == "mono12p":
        pair = "(codes[place * 3 / 2] | codes[place * 3 / 2 + 1] << 8)"
        return f"(float)({pair} >> place % 2 * 4 & 0xfff)"
    if recipe.is_complex:
        offset = f"{float(recipe.offset)}f"
        return f"complex<float>(codes[2 * place] - {offset}, codes[2 * place + 1] - {offset})"
    return "(float)codes[place]"


def condition_source(recipe: Recipe) -> str:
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


def present_source(recipe: Recipe) -> str:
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


def spectrum_pitch(recipe: Recipe) -> int:
    return recipe.length // 2 + 1 if recipe.has_real_transform else recipe.length


@functools.lru_cache(maxsize=None)
def make_kernel(recipe: Recipe, source: str, inputs: str, outputs: str) -> cupy.ElementwiseKernel:
    sizes = {
        "LENGTH": recipe.length,
        "HOP": recipe.hop,
        "CHANNELS": recipe.channels,
        "WINDOWS": recipe.windows,
        "FRAME": (recipe.lines * recipe.samples + recipe.length - recipe.hop) * recipe.channels,
        "PITCH": spectrum_pitch(recipe),
        "BINS": recipe.bins,
        "AVERAGE": recipe.average,
        "REPEATS": recipe.repeats,
        **dict(zip(("BAND_FIRST", "BAND_END"), recipe.band or ())),
    }
    head = "".join(f"const unsigned {name} = {size};\n" for name, size in sizes.items())
    return cupy.ElementwiseKernel(inputs, outputs, f"{head}unsigned at = i;{source}", "fused")


class Chain:
    """From so many frames in `codes` to `results`. It has its own buffers and its own plan."""

    def __init__(self, recipe: Recipe, frames: Array) -> None:
        self.recipe, self.count = recipe, len(frames)
        self.codes = cupy.asarray(frames)
        self.results = cupy.empty((self.count, *recipe.result_shape), recipe.result_type)
        self.steps: list[Callable[[], object]] = []
        if recipe.cfar:
            self.add_cfar(self.add_map())
        else:
            self.add_results(self.add_spectra())

    def add_spectra(self) -> cupy.ndarray:
        recipe = self.recipe
        rows = self.count * recipe.windows * recipe.channels
        real = recipe.has_real_transform
        lines = cupy.empty((rows, recipe.length), np.float32 if real else np.complex64)
        spectra = cupy.empty(rows * spectrum_pitch(recipe), np.complex64)
        plan = cupyx.scipy.fft.get_fft_plan(lines, axes=1, value_type="R2C" if real else "C2C")

        inputs = {"codes": self.codes, "window": table(recipe.window)}
        if recipe.background:
            inputs["levels"] = self.add_background()
        if recipe.resample:
            inputs.update(taps=cupy.asarray(recipe.taps[0]), weights=table(recipe.taps[1]))
        self.add_kernel(condition_source(recipe), inputs, out=lines)
        self.steps.append(lambda: plan.fft(lines, spectra, cufft.CUFFT_FORWARD))
        return spectra

    def add_results(self, spectra: cupy.ndarray) -> None:
        recipe, inputs = self.recipe, {"spectra": spectra}
        if recipe.fixed_pattern:
            inputs["pattern"] = self.add_fixed_pattern(spectra)
        if recipe.band:
            parts = cupy.empty(self.results.size * LANES, np.float32)
            self.add_kernel(BAND_PARTS, inputs, out=parts)
            self.add_kernel(BAND_LEVEL, {"parts": parts}, out=self.results)
        else:
            source = DECORRELATION if recipe.repeats > 1 else present_source(recipe)
            self.add_kernel(source, inputs, out=self.results)

    def add_map(self) -> cupy.ndarray:
        recipe = self.recipe
        shape = (self.count * recipe.channels, recipe.lines, recipe.samples)
        planes = cupy.empty(shape, np.complex64)
        power = cupy.empty(planes.size // recipe.channels, np.float32)
        plan = cupyx.scipy.fft.get_fft_plan(planes, axes=(1, 2))
        inputs = {
            "pairs": self.codes.reshape(-1).view(np.int32),
            "window": table(recipe.map_window),
        }
        self.add_kernel(PLANES, inputs, out=planes)
        self.steps.append(lambda: plan.fft(planes, planes, cufft.CUFFT_FORWARD))
        self.add_kernel(MAP_POWER, {"spectra": planes}, out=power)
        return power

    def add_cfar(self, power: cupy.ndarray) -> None:
        found = {
            "counts": cupy.empty(self.count, np.int32),
            "places": cupy.empty(power.size, np.uint32),
            "means": cupy.empty(power.size, np.float32),
        }
        training = table(self.recipe.training_cells)
        self.steps.append(lambda: found["counts"].fill(0))
        self.add_kernel(CFAR, {"power": power, "training": training}, **found)
        rows = self.count * MAX_DETECTIONS
        self.add_kernel(SORTED_LIST, {"power": power, **found}, rows, out=self.results)

    def add_kernel(
        self, source: str, inputs: dict[str, cupy.ndarray], size: int = 0, **outputs: cupy.ndarray
    ) -> None:
        """Unless `size` is given, there is a thread for each value of the last output."""

        def declared(arrays: dict[str, cupy.ndarray]) -> str:
            return ", ".join(f"raw {array.dtype.name} {name}" for name, array in arrays.items())

        kernel = make_kernel(self.recipe, source, declared(inputs), declared(outputs))
        arrays = [array.reshape(-1) for array in (*inputs.values(), *outputs.values())]
        self.steps.append(functools.partial(kernel, *arrays, size=size or arrays[-1].size))

    def add_background(self) -> cupy.ndarray:
        recipe = self.recipe
        if recipe.background == "table":
            return table(recipe.background_table)
        if recipe.background == "highpass":
            means = cupy.empty(self.codes.size, np.float32)
            self.add_kernel(HIGHPASS, {"codes": self.codes}, out=means)
            return means
        if recipe.background == "frame-mean":
            terms = self.codes.reshape(self.count, recipe.lines, recipe.samples)
        else:
            terms = self.codes.reshape(-1, recipe.hop, 2)
        sums = cupy.empty(terms.shape[::2], np.float32)
        self.steps.append(lambda: terms.sum(axis=1, dtype=np.float32, out=sums))
        return sums

    def add_fixed_pattern(self, spectra: cupy.ndarray) -> cupy.ndarray:
        if self.recipe.fixed_pattern == "table":
            return table(self.recipe.pattern_table)
        pattern = cupy.empty(self.count * self.recipe.bins, np.complex64)
        means = cupy.empty(PATTERN_RUNS * pattern.size, np.complex64)
        spreads = cupy.empty(means.size, np.float32)
        self.add_kernel(RUN_STATISTICS, {"spectra": spectra}, means=means, spreads=spreads)
        self.add_kernel(LEAST_VARYING, {"means": means, "spreads": spreads}, out=pattern)
        return pattern

    def __call__(self) -> cupy.ndarray:
        for step in self.steps:
            step()
        return self.results


def table(values: Array) -> cupy.ndarray:
    return cupy.asarray(values.astype(np.complex64 if np.iscomplexobj(values) else np.float32))


class CuPy:
    name = f"CuPy {cupy.__version__}"

    def wait(self) -> None:
        cupy.cuda.Device().synchronize()

    def resident(self, recipe: Recipe, frames: Array) -> Chain:
        cupy.get_default_memory_pool().free_all_blocks()
        return Chain(recipe, frames)

    def download(self, result: cupy.ndarray) -> Array:
        return result.get()

    def streamed(self, recipe: Recipe, frames: Array) -> Iterator[tuple[str, Submit, Array]]:
        inputs = cupyx.empty_like_pinned(frames)
        inputs[:] = frames
        results = cupyx.empty_pinned((len(frames), *recipe.result_shape), recipe.result_type)
        streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(STREAMS)]
        chains = [Chain(recipe, frames[:1]) for _ in streams]
        done = [cupy.cuda.Event(disable_timing=True) for _ in frames]
        self.wait()

        def submit(slot: int) -> None:
            stream, chain = streams[slot % STREAMS], chains[slot % STREAMS]
            done[slot].synchronize()
            with stream:
                chain.codes.set(inputs[slot : slot + 1], stream)
                chain().get(out=results[slot : slot + 1], blocking=False)
                done[slot].record()

        yield "", submit, results


if __name__ == "__main__":
    gpu_rows.main(CuPy(), __doc__)
