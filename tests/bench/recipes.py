"""The recipes of `sigpiped-ctl bench recipes` for the peers: tables, frames and float64 results.

They are those of client/ctl/bench/workload.c. A result is [lines, channels, bins].
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyval
from peer import TOLERANCE, Array

CODES = {  # how each is stored, and the codes that frames take
    "u16": (np.uint16, 0, 4096),
    "mono12p": (np.uint8, 0, 256),
    "s8": (np.int8, -128, 128),
    "s16": (np.int16, -2048, 2048),
    "cu8": (np.uint8, 0, 256),
    "cs8": (np.int8, -128, 128),
    "cs16": (np.int16, -2048, 2048),
}
PATTERN_RUNS = 9
NEAR_TIE = 1e-4  # between variances, where float32 may choose either run
HIGHPASS_WIDTH = 32
DISPERSION = (0, 0, 35, -12)


@dataclass(frozen=True)
class Recipe:
    name: str
    format: str
    lines: int
    samples: int
    channels: int = 1
    planar: bool = False
    overlap: tuple[int, int] | None = None  # length and hop
    background: str | None = None  # table, frame-mean, line-mean or highpass
    resample: tuple[float, ...] = ()  # cubic, and with DISPERSION
    kept_bins: int | None = None
    fixed_pattern: str | None = None  # table or min-variance
    average: int = 1
    db: bool = False
    u8_range: tuple[float, float] | None = None

    @property
    def is_complex(self) -> bool:
        """Whether the samples are. Then the spectrum is centred."""
        return self.format.startswith("c")

    @property
    def has_real_transform(self) -> bool:
        return not (self.is_complex or self.resample)

    @property
    def offset(self) -> float:
        return 127.5 if self.format == "cu8" else 0

    @property
    def length(self) -> int:
        return self.overlap[0] if self.overlap else self.samples

    @property
    def hop(self) -> int:
        return self.overlap[1] if self.overlap else self.samples

    @property
    def windows(self) -> int:
        """The lines that are transformed, in each channel of a frame."""
        return self.lines * self.samples // self.hop

    @property
    def bins(self) -> int:
        return self.kept_bins or (self.length if self.is_complex else self.length // 2 + 1)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """Where windows overlap, a frame is one line, led by the end of the frame before."""
        parts = 2 if self.is_complex else 1
        if self.format == "mono12p":
            return (self.lines, 1, self.samples // 2, 3)
        if self.overlap:
            return (1, 1, self.lines * self.samples + self.length - self.hop, parts)
        if self.is_interleaved:
            return (self.lines, self.samples, self.channels, parts)
        return (self.lines, self.channels, self.samples, parts)

    @property
    def is_interleaved(self) -> bool:
        return self.channels > 1 and not self.planar

    @property
    def result_shape(self) -> tuple[int, int, int]:
        return (self.windows // self.average, self.channels, self.bins)

    @property
    def result_type(self) -> type:
        return np.uint8 if self.u8_range else np.float32

    @cached_property
    def window(self) -> Array:
        """Complex where it carries the dispersion."""
        hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(self.length) / self.length)
        if not self.resample:
            return hann
        return hann * np.exp(-1j * polyval(np.linspace(0, 1, self.length), DISPERSION))

    @cached_property
    def taps(self) -> tuple[Array, Array]:
        """The samples that Catmull-Rom reads, and their weights: each [4, length]."""
        positions = polyval(np.linspace(0, 1, self.length), self.resample)
        samples = np.floor(positions) + np.arange(-1, 3)[:, None]
        d = np.abs(positions - samples)
        weights = np.where(d <= 1, 1.5 * d**3 - 2.5 * d**2 + 1, 2.5 * d**2 - 0.5 * d**3 - 4 * d + 2)
        return np.clip(samples, 0, self.length - 1).astype(np.int32), weights

    @cached_property
    def background_table(self) -> Array:
        return 1800 + 300 * np.sin(np.pi * np.arange(self.length) / self.length)

    @cached_property
    def pattern_table(self) -> Array:
        return (500 * np.cos(np.arange(2 * self.bins))).view(np.complex128)


REFERENCE = Recipe("reference", "u16", 1000, 2048, kept_bins=1024)
OCT = replace(REFERENCE, resample=(0, 1900, 220, -73), db=True)
RECIPES = {
    recipe.name: recipe
    for recipe in [
        REFERENCE,
        replace(REFERENCE, name="packed", format="mono12p", db=True, u8_range=(20, 130)),
        replace(OCT, name="oct", background="table", fixed_pattern="table"),
        replace(OCT, name="oct-live", background="frame-mean", fixed_pattern="min-variance"),
        Recipe(
            "oct-1664",
            "u16",
            1024,
            1664,
            background="highpass",
            resample=(0, 1544, 178, -59),
            db=True,
        ),
        Recipe("plain-1536", "u16", 1024, 1536, db=True),
        Recipe("sdr", "cu8", 512, 4096, average=64, db=True),
        Recipe(
            "welch", "cs16", 128, 8192, overlap=(4096, 2048), background="line-mean", average=256
        ),
        Recipe("radar-128", "cs16", 1024, 128, channels=8, planar=True),
        Recipe("array-64ch", "s16", 32, 1024, channels=64, db=True),
        Recipe("long-16k", "u16", 128, 16384, db=True),
        Recipe("long-64k", "s8", 64, 65536, average=64),
        Recipe("long-1m", "cs8", 4, 2**20, average=4),
    ]
}


def make_frames(recipe: Recipe, count: int) -> Array:
    """Of noise, and all different."""
    dtype, low, high = CODES[recipe.format]
    return np.random.default_rng(1).integers(low, high, (count, *recipe.frame_shape), dtype)


def decode(recipe: Recipe, frame: Array) -> Array:
    """The lines to transform, as [windows, channels, length]."""
    if recipe.format == "mono12p":
        pair = frame.astype(np.int64) @ np.array([1, 2**8, 2**16])
        frame = np.stack([pair % 4096, pair // 4096], -1).reshape(recipe.lines, 1, -1, 1)
    x = frame.astype(np.float64) - recipe.offset
    x = (x.view(np.complex128) if recipe.is_complex else x)[..., 0]
    if recipe.overlap:
        return sliding_window_view(x.ravel(), recipe.length)[:: recipe.hop, None]
    return x.transpose(0, 2, 1) if recipe.is_interleaved else x


def background(recipe: Recipe, x: Array) -> Array:
    if recipe.background == "table":
        return recipe.background_table
    if recipe.background == "highpass":
        sums = np.concatenate([np.zeros_like(x[..., :1]), np.cumsum(x, -1)], -1)
        first = np.maximum(np.arange(recipe.length) - HIGHPASS_WIDTH, 0)
        end = np.minimum(np.arange(recipe.length) + HIGHPASS_WIDTH + 1, recipe.length)
        return (sums[..., end] - sums[..., first]) / (end - first)
    return x.mean(0 if recipe.background == "frame-mean" else -1, keepdims=True)


def fixed_pattern(recipe: Recipe, spectra: Array) -> Array:
    """NaN in a bin that has no one right value."""
    if recipe.fixed_pattern == "table":
        return recipe.pattern_table
    lines = recipe.lines // PATTERN_RUNS
    runs = spectra[: lines * PATTERN_RUNS].reshape(PATTERN_RUNS, lines, *spectra.shape[1:])
    variances = runs.var(1)
    pattern = np.take_along_axis(runs.mean(1), variances.argmin(0)[None], 0)
    least, second = np.sort(variances, 0)[:2]
    return np.where(second > least * (1 + NEAR_TIE), pattern, np.nan)


def magnitudes(recipe: Recipe, frame: Array) -> Array:
    """The result before its scale, in float64."""
    x = decode(recipe, frame)
    if recipe.background:
        x = x - background(recipe, x)
    if recipe.resample:
        x = sum(x[..., samples] * weights for samples, weights in zip(*recipe.taps))
    spectra = (np.fft.rfft if recipe.has_real_transform else np.fft.fft)(x * recipe.window)
    spectra = np.fft.fftshift(spectra, -1) if recipe.is_complex else spectra[..., : recipe.bins]
    if recipe.fixed_pattern:
        spectra = spectra - fixed_pattern(recipe, spectra)
    power = spectra.real**2 + spectra.imag**2
    return np.sqrt(power.reshape(-1, recipe.average, *power.shape[1:]).mean(1))


def scaled(recipe: Recipe, magnitude: Array) -> Array:
    value = 20 * np.log10(np.maximum(magnitude, 1e-15)) if recipe.db else magnitude
    if not recipe.u8_range:
        return value
    low, high = recipe.u8_range
    return np.rint(np.clip((value - low) * 255 / (high - low), 0, 255))


class Check:
    """Holds results of one frame against float64."""

    def __init__(self, recipe: Recipe, frame: Array) -> None:
        exact = magnitudes(recipe, frame)
        slack = TOLERANCE * np.nanmax(exact)
        self.low, self.high = scaled(recipe, exact - slack), scaled(recipe, exact + slack)

    def __call__(self, result: Array) -> None:
        result = result.reshape(self.low.shape)
        right = (result >= self.low) & (result <= self.high) | np.isnan(self.low)
        if not right.all():
            raise ValueError(f"{(~right).sum()} of {right.size} values are wrong")
