#!/usr/bin/env python3
"""The benchmark's recipes in SciPy: in float32, in tiles that fit a cache, and on all cores.

It prints a line of JSON for each, once a result is known to be right.
"""

from __future__ import annotations

import argparse
import json
import math
import os
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import peer
import scipy
import scipy.fft
import scipy.ndimage
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view
from peer import Array
from recipes import (
    CFAR_FACTOR,
    GUARD,
    HIGHPASS_WIDTH,
    MAX_DETECTIONS,
    PATTERN_RUNS,
    REACH,
    RECIPES,
    Check,
    Recipe,
    make_frames,
)

TILE_SAMPLES = 2**16  # smaller tiles lose more to the interpreter's lock than the cache gives
ARRAY_TILE_SAMPLES = 2**19  # several lines of all channels, for the same reason
FILTER_BANK_LINES = 8
CORES = len(os.sched_getaffinity(0))


def narrow(values: Array) -> Array:
    return values.astype(np.complex64 if np.iscomplexobj(values) else np.float32)


class Chain:
    """From a frame to its result. On the way, values are [lines, channels, samples]."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.window = narrow(recipe.window)
        self.background = narrow(recipe.background_table)
        self.bins = slice(*recipe.band or (recipe.bins,))
        self.pattern = narrow(recipe.pattern_table[self.bins])
        if recipe.resample:
            samples, weights = recipe.taps
            self.taps = list(zip(samples.astype(np.intp), narrow(weights)))
        lines = max(TILE_SAMPLES // (recipe.length * recipe.channels), 1)
        end = recipe.windows // recipe.repeats
        self.tiles = [slice(first, min(first + lines, end)) for first in range(0, end, lines)]

    def lines_of(self, frame: Array) -> Array:
        """A view of the codes, whose last axis is a sample's parts or a pair's bytes."""
        recipe = self.recipe
        if recipe.overlap:
            windows = sliding_window_view(frame[0, 0], recipe.length, 0)[:: recipe.hop]
            return windows.transpose(0, 2, 1)[:, None]
        return frame.transpose(0, 2, 1, 3) if recipe.is_interleaved else frame

    def decode(self, raw: Array) -> Array:
        if self.recipe.format == "mono12p":
            x = np.empty((*raw.shape[:-1], 2), np.float32)
            x[..., 0] = raw[..., :2].view("<u2")[..., 0] & 4095
            x[..., 1] = raw[..., 1:].view("<u2")[..., 0] >> 4
            return x.reshape(*raw.shape[:2], -1)
        x = raw.astype(np.float32, order="C")
        if self.recipe.offset:
            x -= self.recipe.offset
        return (x.view(np.complex64) if self.recipe.is_complex else x)[..., 0]

    def subtract_background(self, x: Array, background: Array) -> None:
        kind = self.recipe.background
        if kind == "line-mean":
            x -= x.mean(-1, keepdims=True)
        elif kind == "highpass":
            size = 2 * HIGHPASS_WIDTH + 1
            inside = scipy.ndimage.uniform_filter1d(np.ones_like(x[0]), size, mode="constant")
            x -= scipy.ndimage.uniform_filter1d(x, size, mode="constant") / inside
        elif kind:
            x -= background

    def resample(self, x: Array) -> Array:
        (samples, weights), *others = self.taps
        y = x.take(samples, -1, mode="clip") * weights
        for samples, weights in others:
            y += x.take(samples, -1, mode="clip") * weights
        return y

    def spectra(self, raw: Array, background: Array) -> Array:
        recipe = self.recipe
        x = self.decode(raw)
        self.subtract_background(x, background)
        if recipe.resample:
            x = self.resample(x) * self.window
        else:
            x *= self.window
        transform = scipy.fft.rfft if recipe.has_real_transform else scipy.fft.fft
        return transform(x, overwrite_x=True)[..., self.bins]

    def steadiest_mean(self, spectra: Array) -> Array:
        lines = self.recipe.lines // PATTERN_RUNS
        runs = np.split(spectra[: lines * PATTERN_RUNS], PATTERN_RUNS)
        means = np.stack([run.mean(0) for run in runs])
        powers = np.stack([power_sum(run) for run in runs]) / lines
        least = (powers - np.abs(means) ** 2).argmin(0)
        return np.take_along_axis(means, least[None], 0)

    def present(self, magnitude: Array, result: Array) -> None:
        recipe = self.recipe
        y = scipy.fft.fftshift(magnitude, -1) if recipe.is_complex else magnitude
        if recipe.db:
            np.log(np.maximum(y, 1e-15, out=y), out=y)  # faster than log10
            y *= 20 / math.log(10)
        if recipe.u8_range:
            low, high = recipe.u8_range
            y -= low
            y *= 255 / (high - low)
            np.rint(np.clip(y, 0, 255, out=y), out=y)
        result[:] = y

    def decorrelate(self, frames: Array, result: Array) -> None:
        """One tile of each frame of a group."""
        shares, before = np.zeros_like(result), None
        for raw in frames:
            power = powers(self.spectra(raw, self.background) - self.pattern)
            if before is not None:
                shares += np.sqrt(power * before) / (power + before)
            before = power
        result[:] = 1 - shares * (2 / (len(frames) - 1))

    def __call__(self, frame: Array, result: Array) -> None:
        recipe, background, pattern = self.recipe, self.background, self.pattern
        raw = self.lines_of(frame)
        if recipe.repeats > 1:
            frames = raw.reshape(recipe.repeats, -1, *raw.shape[1:])
            for tile in self.tiles:
                self.decorrelate(frames[:, tile], result[tile])
            return
        if recipe.background == "frame-mean":
            background = narrow(raw[..., 0].sum(0, np.uint32) / recipe.lines)
        tiles = (self.spectra(raw[tile], background) for tile in self.tiles)
        if recipe.fixed_pattern == "min-variance":
            whole = np.concatenate(list(tiles))
            pattern = self.steadiest_mean(whole)
            tiles = (whole[tile] for tile in self.tiles)
        if recipe.average > 1:
            result[:] = 0
            for tile, spectra in zip(self.tiles, tiles):  # no tile crosses from run to run
                result[tile.start // recipe.average] += power_sum(spectra)
            self.present(np.sqrt(result / recipe.average), result)
            return
        for tile, spectra in zip(self.tiles, tiles):
            if recipe.fixed_pattern:
                spectra -= pattern
            power = powers(spectra).mean(-1, keepdims=True) if recipe.band else powers(spectra)
            self.present(np.sqrt(power, out=power), result[tile])


class Radar:
    """From a frame to its list, a few channels at a time."""

    def __init__(self, recipe: Recipe) -> None:
        self.window = narrow(recipe.map_window).repeat(2, -1)  # for I and Q
        self.cells = narrow(recipe.training_cells)
        self.tile = max(TILE_SAMPLES // (recipe.lines * recipe.samples), 1)

    def power(self, frame: Array) -> Array:
        planes = frame.reshape(*frame.shape[:2], -1).transpose(1, 0, 2)
        power = np.zeros((planes.shape[1], planes.shape[2] // 2), np.float32)
        for first in range(0, len(planes), self.tile):
            x = planes[first : first + self.tile].astype(np.float32, order="C")
            x *= self.window
            power += power_sum(scipy.fft.fft2(x.view(np.complex64), overwrite_x=True))
        return scipy.fft.fftshift(power)

    def __call__(self, frame: Array, result: Array) -> None:
        power = self.power(frame)
        means = (box_sums(power, REACH) - box_sums(power, GUARD)) / self.cells
        lines, bins = np.nonzero(power > CFAR_FACTOR * means)
        near = np.arange(-1, 2)
        around = power[
            (lines + near[:, None, None]) % len(power),
            np.clip(bins + near[:, None], 0, power.shape[1] - 1),
        ]
        levels = power[lines, bins]
        peaks = np.flatnonzero(levels >= around.max((0, 1)))
        peaks = peaks[np.argsort(-levels[peaks], kind="stable")[:MAX_DETECTIONS]]
        decibels = 10 * np.log10([levels, means[lines, bins]])
        result[:] = 0
        result[: len(peaks)] = np.stack([lines, 0 * lines, bins, *decibels], -1)[peaks]


class Channels:
    """From a frame of an array to its result, by way of [lines, channels, samples]."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.taps = narrow(recipe.window * recipe.word_gain).reshape(recipe.polyphase, -1)
        if recipe.thirds:
            self.weights = scipy.sparse.csr_matrix(narrow(recipe.band_weights / recipe.average))
        lines = ARRAY_TILE_SAMPLES // (recipe.length * recipe.channels)
        self.tile = FILTER_BANK_LINES if recipe.polyphase > 1 else max(lines, 1)

    def planes(self, frame: Array) -> Array:
        """[channels, samples], transposed a piece at a time to stay in the cache."""
        recipe, codes = self.recipe, frame[0, ..., 0]
        planes = np.empty(codes.shape[::-1], np.float32)
        step = TILE_SAMPLES // recipe.channels
        for first in range(0, len(codes), step):
            piece = codes[first : first + step]
            if recipe.format == "s24":
                padded = np.append(frame[0, first : first + step], np.uint8(0))
                piece = np.ndarray(piece.shape, "<i4", padded, strides=piece.strides) << 8
            planes[:, first : first + step] = piece.T
        return planes

    def spectra(self, lines: Array) -> Array:
        if self.recipe.polyphase == 1:
            return scipy.fft.rfft(lines * self.taps[0], overwrite_x=True)
        stretches = lines.reshape(*lines.shape[:2], *self.taps.shape)
        return scipy.fft.rfft(np.einsum("lctn,tn->lcn", stretches, self.taps), overwrite_x=True)

    def run(self, lines: Array) -> Array:
        recipe, own, cross = self.recipe, 0, 0
        for first in range(0, len(lines), self.tile):
            spectra = self.spectra(lines[first : first + self.tile])
            own += power_sum(spectra)
            if recipe.combine:
                spectra[:, 1:] *= spectra[:, :1].conj()
                cross += spectra[:, 1:].sum(0)
        if recipe.thirds:
            return 10 * np.log10(np.maximum((self.weights @ own.T).T, 1e-30))
        if recipe.combine == "coherence":
            return np.vstack([np.sign(own[0]), powers(cross) / (own[0] * own[1:])])
        (x, y), (xy,) = own, cross
        return np.stack([x + y, x - y, 2 * xy.real, 2 * xy.imag]) / recipe.average

    def __call__(self, frame: Array, result: Array) -> None:
        recipe = self.recipe
        lines = sliding_window_view(self.planes(frame), self.taps.size, 1)[:, :: recipe.hop]
        for line, run in zip(result, np.split(lines.transpose(1, 0, 2), len(result))):
            line[:] = self.run(run)


def box_sums(power: Array, distance: int) -> Array:
    side = 2 * distance + 1
    return scipy.ndimage.uniform_filter(power, side, mode=("wrap", "constant")) * side**2


def power_sum(spectra: Array) -> Array:
    """Over the first axis."""
    parts = spectra.view(np.float32)
    squares = np.einsum("i...,i...->...", parts, parts)
    return squares[..., ::2] + squares[..., 1::2]


def powers(spectra: Array) -> Array:
    """In place of np.abs(), which older versions of NumPy do not vectorise."""
    squares = np.square(spectra.view(np.float32))
    return squares[..., ::2] + squares[..., 1::2]


def frames_per_s(recipe: Recipe, seconds: float) -> float:
    chain = (Radar if recipe.cfar else Channels if recipe.is_array else Chain)(recipe)
    frames = make_frames(recipe, peer.SLOTS)
    results = np.zeros((peer.SLOTS, *recipe.result_shape), recipe.result_type)
    running: dict[int, Future[None]] = {}

    def submit(slot: int) -> None:
        if slot in running:
            running[slot].result()
        running[slot] = pool.submit(chain, frames[slot], results[slot])

    def wait() -> None:
        while running:
            running.popitem()[1].result()

    with ThreadPoolExecutor(CORES) as pool:
        rate = peer.rate(submit, wait, seconds)
    Check(recipe, frames[-1])(results[-1])
    return rate * recipe.frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(RECIPES)} (all)")
    parser.add_argument("--seconds", type=float, default=2, help="for each figure")
    args = parser.parse_args()
    if unknown := [name for name in args.rows if name not in RECIPES]:
        parser.error(f"there is no row {unknown[0]}")
    for name in args.rows or RECIPES:
        rate = frames_per_s(RECIPES[name], args.seconds)
        row = {"name": name, "peer": f"SciPy {scipy.__version__} on {CORES} threads"}
        print(json.dumps({**row, "frames_per_s": round(rate, 2)}), flush=True)


if __name__ == "__main__":
    main()
