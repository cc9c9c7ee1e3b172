#!/usr/bin/env python3
"""The benchmark's recipes in CuPy: a fused kernel, cuFFT, and a fused kernel that also averages."""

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
from recipes import HIGHPASS_WIDTH, PATTERN_RUNS, Recipe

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
        inputs = {"spectra": spectra}
        if recipe.fixed_pattern:
            inputs["pattern"] = self.add_fixed_pattern(spectra)
        self.add_kernel(present_source(recipe), inputs, out=self.results)

    def add_kernel(
        self, source: str, inputs: dict[str, cupy.ndarray], **outputs: cupy.ndarray
    ) -> None:
        def declared(arrays: dict[str, cupy.ndarray]) -> str:
            return ", ".join(f"raw {array.dtype.name} {name}" for name, array in arrays.items())

        kernel = make_kernel(self.recipe, source, declared(inputs), declared(outputs))
        arrays = [array.reshape(-1) for array in (*inputs.values(), *outputs.values())]
        self.steps.append(functools.partial(kernel, *arrays, size=arrays[-1].size))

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
