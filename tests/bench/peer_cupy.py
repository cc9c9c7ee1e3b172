#!/usr/bin/env python3
"""The benchmark's recipes in CuPy: a fused kernel, cuFFT, and fused kernels for what follows."""

from __future__ import annotations

import functools
from typing import Callable, Iterator

import cupy
import cupy_sources as sources
import cupyx
import cupyx.scipy.fft
import gpu_rows
import numpy as np
from cupy.cuda import cufft
from gpu_rows import STREAMS, Submit
from peer import Array
from recipes import MAX_DETECTIONS, PATTERN_RUNS, Recipe


def spectrum_pitch(recipe: Recipe) -> int:
    return recipe.length // 2 + 1 if recipe.has_real_transform else recipe.length


def constants(recipe: Recipe) -> str:
    sizes = {
        "LENGTH": recipe.length,
        "HOP": recipe.hop,
        "CHANNELS": recipe.channels,
        "WINDOWS": recipe.windows,
        "FRAME": recipe.signal_samples * recipe.channels,
        "PARTS": recipe.frame_shape[-1],
        "TAPS": recipe.polyphase,
        "VALUES": recipe.result_shape[-1],
        "PITCH": spectrum_pitch(recipe),
        "BINS": recipe.bins,
        "AVERAGE": recipe.average,
        "REPEATS": recipe.repeats,
        **dict(zip(("BAND_FIRST", "BAND_END"), recipe.band or ())),
    }
    return "".join(f"const unsigned {name} = {size};\n" for name, size in sizes.items())


@functools.lru_cache(maxsize=None)
def make_kernel(recipe: Recipe, source: str, inputs: str, outputs: str) -> cupy.ElementwiseKernel:
    body = f"{constants(recipe)}unsigned at = i;{source}"
    return cupy.ElementwiseKernel(inputs, outputs, body, "fused")


class Chain:
    """From so many frames in `codes` to `results`. It has its own buffers and its own plan."""

    def __init__(self, recipe: Recipe, frames: Array) -> None:
        self.recipe, self.count = recipe, len(frames)
        self.codes = cupy.asarray(frames)
        self.results = cupy.empty((self.count, *recipe.result_shape), recipe.result_type)
        self.steps: list[Callable[[], object]] = []
        if recipe.cfar:
            self.add_cfar(self.add_map())
        elif recipe.is_array:
            self.add_array_results(self.add_spectra())
        else:
            self.add_results(self.add_spectra())

    def add_spectra(self) -> cupy.ndarray:
        recipe = self.recipe
        rows = self.count * recipe.windows * recipe.channels
        real = recipe.has_real_transform
        lines = cupy.empty((rows, recipe.length), np.float32 if real else np.complex64)
        spectra = cupy.empty(rows * spectrum_pitch(recipe), np.complex64)
        plan = cupyx.scipy.fft.get_fft_plan(lines, axes=1, value_type="R2C" if real else "C2C")

        (self.add_array_lines if recipe.is_array else self.add_lines)(lines)
        self.steps.append(lambda: plan.fft(lines, spectra, cufft.CUFFT_FORWARD))
        return spectra

    def add_lines(self, lines: cupy.ndarray) -> None:
        recipe = self.recipe
        inputs = {"codes": self.codes, "window": table(recipe.window)}
        if recipe.background:
            inputs["levels"] = self.add_background()
        if recipe.resample:
            inputs.update(taps=cupy.asarray(recipe.taps[0]), weights=table(recipe.taps[1]))
        self.add_kernel(sources.condition(recipe), inputs, out=lines)

    def add_array_lines(self, lines: cupy.ndarray) -> None:
        recipe = self.recipe
        window = table(recipe.window * recipe.word_gain)
        if recipe.polyphase > 1:
            inputs = {"pairs": self.codes.reshape(-1).view(np.int16), "window": window}
            threads = lines.size // (recipe.channels * sources.STRETCH)
            self.add_kernel(sources.FILTER_BANK, inputs, threads, out=lines)
        else:
            tiles = self.count * recipe.signal_samples * recipe.channels // sources.TILE
            self.add_blocks(sources.deinterleave(recipe), tiles, self.codes, window, lines)

    def add_array_results(self, spectra: cupy.ndarray) -> None:
        recipe, inputs = self.recipe, {"spectra": spectra}
        if recipe.combine == "stokes":
            threads = self.count * recipe.windows // sources.STRETCH * recipe.bins
            self.steps.append(functools.partial(self.results.fill, 0))
            self.add_kernel(sources.STOKES, inputs, threads, out=self.results)
        elif recipe.combine:
            self.add_kernel(sources.COHERENCE, inputs, out=self.results)
        else:
            inside = [np.flatnonzero(band) for band in recipe.band_weights]
            edges = cupy.asarray(np.array([(bins[0], bins[-1] + 1) for bins in inside], np.int32))
            arrays = (spectra, edges, table(recipe.band_weights), self.results)
            self.add_blocks(sources.THIRDS, self.results.size // len(inside), *arrays)

    def add_results(self, spectra: cupy.ndarray) -> None:
        recipe, inputs = self.recipe, {"spectra": spectra}
        if recipe.fixed_pattern:
            inputs["pattern"] = self.add_fixed_pattern(spectra)
        if recipe.band:
            parts = cupy.empty(self.results.size * sources.LANES, np.float32)
            self.add_kernel(sources.BAND_PARTS, inputs, out=parts)
            self.add_kernel(sources.BAND_LEVEL, {"parts": parts}, out=self.results)
        else:
            source = sources.DECORRELATION if recipe.repeats > 1 else sources.present(recipe)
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
        self.add_kernel(sources.PLANES, inputs, out=planes)
        self.steps.append(lambda: plan.fft(planes, planes, cufft.CUFFT_FORWARD))
        self.add_kernel(sources.MAP_POWER, {"spectra": planes}, out=power)
        return power

    def add_cfar(self, power: cupy.ndarray) -> None:
        found = {
            "counts": cupy.empty(self.count, np.int32),
            "places": cupy.empty(power.size, np.uint32),
            "means": cupy.empty(power.size, np.float32),
        }
        training = table(self.recipe.training_cells)
        self.steps.append(lambda: found["counts"].fill(0))
        self.add_kernel(sources.CFAR, {"power": power, "training": training}, **found)
        rows = self.count * MAX_DETECTIONS
        self.add_kernel(sources.SORTED_LIST, {"power": power, **found}, rows, out=self.results)

    def add_kernel(
        self, source: str, inputs: dict[str, cupy.ndarray], size: int = 0, **outputs: cupy.ndarray
    ) -> None:
        """Unless `size` is given, there is a thread for each value of the last output."""

        def declared(arrays: dict[str, cupy.ndarray]) -> str:
            return ", ".join(f"raw {array.dtype.name} {name}" for name, array in arrays.items())

        kernel = make_kernel(self.recipe, source, declared(inputs), declared(outputs))
        arrays = [array.reshape(-1) for array in (*inputs.values(), *outputs.values())]
        self.steps.append(functools.partial(kernel, *arrays, size=size or arrays[-1].size))

    def add_blocks(self, source: str, blocks: int, *arrays: cupy.ndarray) -> None:
        kernel = cupy.RawKernel(constants(self.recipe) + source, "fused")
        self.steps.append(functools.partial(kernel, (blocks,), (sources.BLOCK,), arrays))

    def add_background(self) -> cupy.ndarray:
        recipe = self.recipe
        if recipe.background == "table":
            return table(recipe.background_table)
        if recipe.background == "highpass":
            means = cupy.empty(self.codes.size, np.float32)
            self.add_kernel(sources.HIGHPASS, {"codes": self.codes}, out=means)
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
        self.add_kernel(sources.RUN_STATISTICS, {"spectra": spectra}, means=means, spreads=spreads)
        self.add_kernel(sources.LEAST_VARYING, {"means": means, "spreads": spreads}, out=pattern)
        return pattern

    def __call__(self) -> cupy.ndarray:
        for step in self.steps:
            step()
        return self.results


def table(values: Array) -> cupy.ndarray:
    dtype = np.complex64 if np.iscomplexobj(values) else np.float32
    return cupy.asarray(values.astype(dtype, order="C"))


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
