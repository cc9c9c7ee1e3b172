"""The recipes of `sigpiped-ctl bench recipes` for the peers: tables, frames and float64 results.

They are those of client/ctl/bench/workload.c. A result is [lines, channels, bins], or a list with
a row for each detection and then zeros. With `repeats`, a "frame" here is a whole group. Small
frames of a continuous signal are also taken several at a time, which only helps the peers.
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
    "s24": (np.uint8, 0, 256),
    "s32": (np.int32, -(2**31), 2**31),
    "cu8": (np.uint8, 0, 256),
    "cs8": (np.int8, -128, 128),
    "cs16": (np.int16, -2048, 2048),
}
PATTERN_RUNS = 9
NEAR_TIE = 1e-4  # between variances, where float32 may choose either run
HIGHPASS_WIDTH = 32
DISPERSION = (0, 0, 35, -12)
GUARD, REACH, CFAR_FACTOR = 2, 6, 10**1.5  # cfar:2,4,15
MAX_DETECTIONS = 256
ECHOES = 5
ECHO_PROMINENCE = 60  # over the noise's amplitude, once it is transformed
DETECTION_DB = 1e-3  # by which a level or a mean may be off
SAMPLE_RATE = 51200  # where bands need one
A_POLES = np.array([20.598997, 20.598997, 107.65265, 737.86223, 12194.217, 12194.217])  # Hz


def hann(length: int) -> Array:
    return 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)


def a_weighting(hz: Array) -> Array:
    """The gain in power, by IEC 61672-1, annex E."""
    squares = np.append(hz, 1000) ** 2
    response = squares**4 / (squares[:, None] + A_POLES**2).prod(1)
    return response[:-1] / response[-1]


@dataclass(frozen=True)
class Recipe:
    name: str
    format: str
    lines: int
    samples: int
    channels: int = 1
    planar: bool = False
    overlap: tuple[int, int] | None = None  # length and hop
    polyphase: int = 1  # taps
    gathered: int = 1  # of sigpipe's frames in one here; `lines` counts those of all
    background: str | None = None  # table, frame-mean, line-mean or highpass
    resample: tuple[float, ...] = ()  # cubic, and with DISPERSION
    kept_bins: int | None = None
    fixed_pattern: str | None = None  # table or min-variance
    combine: str | None = None  # stokes or coherence
    average: int = 1
    cfar: bool = False  # on the range-Doppler map of all channels' power
    repeats: int = 1  # for decorrelation; `lines` counts those of all
    band: tuple[int, int] | None = None  # bins whose mean power is the line's result
    thirds: bool = False  # the A-weighted mean square in each third of an octave
    db: bool = False
    u8_range: tuple[float, float] | None = None

    @property
    def frames(self) -> int:
        """How many of sigpipe's make one here."""
        return self.repeats * self.gathered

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
    def word_gain(self) -> float:
        """For s24 at the top of 32 bits. Coherence has no unit, and must not overflow float32."""
        return 2.0**-31 if self.combine == "coherence" else 2.0**-8 if self.format == "s24" else 1

    @property
    def length(self) -> int:
        return self.overlap[0] if self.overlap else self.samples

    @property
    def hop(self) -> int:
        return self.overlap[1] if self.overlap else self.samples

    @property
    def signal_samples(self) -> int:
        """Of one channel. Where windows overlap, a frame is led by the end of the one before."""
        return self.lines * self.samples + self.polyphase * self.length - self.hop

    @property
    def is_array(self) -> bool:
        """Whether it is of a continuous signal in interleaved channels."""
        return bool(self.combine or self.thirds)

    @property
    def windows(self) -> int:
        """The lines that are transformed, in each channel of a frame."""
        return self.lines * self.samples // self.hop

    @property
    def bins(self) -> int:
        return self.kept_bins or (self.length if self.is_complex else self.length // 2 + 1)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """A continuous signal's is one line. The last axis has a sample's parts or bytes."""
        parts = 2 if self.is_complex else 3 if self.format == "s24" else 1
        if self.format == "mono12p":
            return (self.lines, 1, self.samples // 2, 3)
        if self.is_array:
            return (1, self.signal_samples, self.channels, parts)
        if self.overlap:
            return (1, 1, self.signal_samples, parts)
        if self.is_interleaved:
            return (self.lines, self.samples, self.channels, parts)
        return (self.lines, self.channels, self.samples, parts)

    @property
    def is_interleaved(self) -> bool:
        return self.channels > 1 and not self.planar

    @property
    def result_shape(self) -> tuple[int, ...]:
        if self.cfar:
            return (MAX_DETECTIONS, 5)
        lines = self.windows // self.average // self.repeats
        values = len(self.band_weights) if self.thirds else 1 if self.band else self.bins
        return (lines, 4 if self.combine == "stokes" else self.channels, values)

    @property
    def result_type(self) -> type:
        return np.uint8 if self.u8_range else np.float32

    @cached_property
    def window(self) -> Array:
        """Complex where it carries the dispersion."""
        if self.polyphase > 1:
            places = (np.arange(self.polyphase * self.length) + 0.5) / self.length
            return hann(len(places)) * np.sinc(places - self.polyphase / 2)
        if not self.resample:
            return hann(self.length)
        return hann(self.length) * np.exp(-1j * polyval(np.linspace(0, 1, self.length), DISPERSION))

    @cached_property
    def band_weights(self) -> Array:
        """[bands, bins]: what turns the bins' power into each band's."""
        edges = 1000 * 10 ** ((np.arange(-40, 21) - 0.5) / 10) * self.length / SAMPLE_RATE
        low, high, bins = edges[:-1, None], edges[1:, None], np.arange(self.bins)
        shares = np.maximum(np.minimum(high, bins + 0.5) - np.maximum(low, bins - 0.5), 0)
        kept = (np.diff(edges) >= 1) & (edges[1:] <= self.bins - 0.5)
        sides = np.where(bins % (self.length // 2), 2, 1)
        gains = sides * a_weighting(bins * SAMPLE_RATE / self.length)
        return shares[kept] * gains / (self.length * (self.window**2).sum())

    @cached_property
    def map_window(self) -> Array:
        """Along lines and samples at once."""
        return np.outer(hann(self.lines), self.window)

    @cached_property
    def training_cells(self) -> Array:
        """How many CFAR has for each bin."""
        outer, inner = (
            np.convolve(np.ones(self.bins), np.ones(side), "same") * side
            for side in (2 * REACH + 1, 2 * GUARD + 1)
        )
        return outer - inner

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
OCT_TABLES = replace(OCT, name="oct", background="table", fixed_pattern="table")
STOKES = Recipe("stokes", "s8", 512, 8192, channels=2, polyphase=8, combine="stokes", average=512)
COHERENCE = Recipe("coherence", "s32", 1, 131072, channels=16, combine="coherence")
THIRDS = Recipe("thirds", "s24", 1, 65536, channels=64, thirds=True, db=True)
SMALL = {"format": "s16", "lines": 4, "gathered": 4}
RECIPES = {
    recipe.name: recipe
    for recipe in [
        REFERENCE,
        replace(REFERENCE, name="packed", format="mono12p", db=True, u8_range=(20, 130)),
        OCT_TABLES,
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
        Recipe("cfar-128", "cs16", 128, 128, channels=8, planar=True, cfar=True),
        Recipe("cfar-1024", "cs16", 512, 1024, channels=16, planar=True, cfar=True),
        replace(OCT_TABLES, name="en-face", band=(100, 500)),
        replace(OCT_TABLES, name="decorrelation", lines=4000, repeats=4, db=False),
        STOKES,
        replace(STOKES, name="stokes-small", lines=64, gathered=4, average=64),
        replace(COHERENCE, overlap=(4096, 2048), average=64),
        replace(
            COHERENCE,
            name="coherence-small",
            samples=4096,
            overlap=(1024, 512),
            average=32,
            **SMALL,
        ),
        replace(THIRDS, overlap=(8192, 4096), average=16),
        replace(THIRDS, name="thirds-small", samples=2048, overlap=(2048, 1024), **SMALL),
    ]
}


def echoes(recipe: Recipe, noise: float) -> Array:
    """A frame of a few tones, each with a Doppler shift and an angle of its own."""
    rng = np.random.default_rng(2)
    lines, channels, samples = (
        np.exp(2j * np.pi * np.outer(rng.random(ECHOES), np.arange(size)))
        for size in recipe.frame_shape[:3]
    )
    first = noise * ECHO_PROMINENCE / np.sqrt(recipe.lines * recipe.samples)
    amplitudes = np.einsum("e,el,ec->lce", first * 0.7 ** np.arange(ECHOES), lines, channels)
    return np.rint((amplitudes @ samples).view(np.float64)).reshape(recipe.frame_shape)


def make_frames(recipe: Recipe, count: int) -> Array:
    """Of noise, and all different. For CFAR there are echoes in it."""
    dtype, low, high = CODES[recipe.format]
    frames = np.random.default_rng(1).integers(low, high, (count, *recipe.frame_shape), dtype)
    if recipe.cfar:
        frames += echoes(recipe, high).astype(dtype)
    return frames


def decode(recipe: Recipe, frame: Array) -> Array:
    """The lines to transform, as [windows, channels, taps * length]."""
    if recipe.format == "mono12p":
        pair = frame.astype(np.int64) @ np.array([1, 2**8, 2**16])
        frame = np.stack([pair % 4096, pair // 4096], -1).reshape(recipe.lines, 1, -1, 1)
    if recipe.format == "s24":
        frame = frame[..., :2] @ np.array([[1], [2**8]]) + frame[..., 2:].view(np.int8) * 2.0**16
    x = frame.astype(np.float64) - recipe.offset
    x = (x.view(np.complex128) if recipe.is_complex else x)[..., 0]
    if recipe.overlap or recipe.is_array:
        signal = x.reshape(-1, recipe.channels)
        return sliding_window_view(signal, len(recipe.window), 0)[:: recipe.hop]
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


def transformed(recipe: Recipe, frame: Array) -> Array:
    """The complex bins in float64, as [lines, channels, bins]."""
    x = decode(recipe, frame)
    if recipe.background:
        x = x - background(recipe, x)
    if recipe.resample:
        x = sum(x[..., samples] * weights for samples, weights in zip(*recipe.taps))
    taps = zip(np.split(x, recipe.polyphase, -1), np.split(recipe.window, recipe.polyphase))
    y = sum(samples * weights for samples, weights in taps)
    spectra = (np.fft.rfft if recipe.has_real_transform else np.fft.fft)(y)
    spectra = np.fft.fftshift(spectra, -1) if recipe.is_complex else spectra[..., : recipe.bins]
    if recipe.fixed_pattern:
        spectra = spectra - fixed_pattern(recipe, spectra)
    if recipe.cfar:
        spectra = np.fft.fftshift(
            np.fft.fft(spectra * hann(recipe.lines)[:, None, None], axis=0), 0
        )
    return spectra


def averaged(recipe: Recipe, values: Array) -> Array:
    return values.reshape(-1, recipe.average, *values.shape[1:]).mean(1)


def magnitudes(recipe: Recipe, spectra: Array) -> Array:
    """The result before repeats, CFAR and its scale."""
    power = averaged(recipe, spectra.real**2 + spectra.imag**2)
    if recipe.band:
        power = power[..., slice(*recipe.band)].mean(-1, keepdims=True)
    return np.sqrt(power @ recipe.band_weights.T if recipe.thirds else power)


def combined(recipe: Recipe, spectra: Array) -> Array:
    own = magnitudes(recipe, spectra) ** 2
    cross = averaged(recipe, spectra[:, :1].conj() * spectra)
    if recipe.combine == "coherence":
        return np.abs(cross) ** 2 / (own[:, :1] * own)
    x, y, xy = own[:, 0], own[:, 1], cross[:, 1]
    return np.stack([x + y, x - y, 2 * xy.real, 2 * xy.imag], 1)


def scaled(recipe: Recipe, magnitude: Array) -> Array:
    value = 20 * np.log10(np.maximum(magnitude, 1e-15)) if recipe.db else magnitude
    if not recipe.u8_range:
        return value
    low, high = recipe.u8_range
    return np.rint(np.clip((value - low) * 255 / (high - low), 0, 255))


def decorrelation_bounds(recipe: Recipe, exact: Array, slack: float) -> tuple[Array, Array]:
    """A pair's share is sin(2 atan(a/b)), which moves by at most 3 slack / hypot(a, b)."""
    frames = exact.reshape(recipe.repeats, *recipe.result_shape)
    a, b = frames[:-1], frames[1:]
    value = 1 - (2 * a * b / (a**2 + b**2)).mean(0)
    doubt = (3 * slack / np.hypot(a, b)).mean(0)
    return value - doubt, value + doubt


def detections(exact: Array) -> Array:
    """Cell by cell, from those that no neighbour exceeds."""
    power = (exact**2).sum(1)
    padded = np.pad(power, ((REACH, REACH), (0, 0)), "wrap")
    padded = np.pad(padded, ((0, 0), (REACH, REACH)), constant_values=np.nan)
    boxes = sliding_window_view(padded, (2 * REACH + 1,) * 2)
    offsets = np.abs(np.arange(-REACH, REACH + 1))
    distances = np.maximum.outer(offsets, offsets)
    lines, bins = np.nonzero(power >= np.nanmax(boxes[..., distances <= 1], -1))
    levels, means = power[lines, bins], np.nanmean(boxes[lines, bins][:, distances > GUARD], -1)
    rows = np.stack([lines, 0 * lines, bins, 10 * np.log10(levels), 10 * np.log10(means)], -1)
    rows = rows[levels > CFAR_FACTOR * means]
    if not 0 < len(rows) <= MAX_DETECTIONS:
        raise ValueError(f"the frame has {len(rows)} detections")
    return np.pad(rows[np.argsort(-rows[:, 3])], ((0, MAX_DETECTIONS - len(rows)), (0, 0)))


class Check:
    """Holds results of one frame against float64."""

    def __init__(self, recipe: Recipe, frame: Array) -> None:
        exact = (combined if recipe.combine else magnitudes)(recipe, transformed(recipe, frame))
        slack = TOLERANCE * np.nanmax(exact)
        if recipe.cfar:
            rows = detections(exact)
            self.low, self.high = rows - DETECTION_DB, rows + DETECTION_DB
        elif recipe.repeats > 1:
            self.low, self.high = decorrelation_bounds(recipe, exact, slack)
        else:
            self.low, self.high = scaled(recipe, exact - slack), scaled(recipe, exact + slack)

    def __call__(self, result: Array) -> None:
        result = result.reshape(self.low.shape)
        right = (result >= self.low) & (result <= self.high) | np.isnan(self.low)
        if not right.all():
            raise ValueError(f"{(~right).sum()} of {right.size} values are wrong")
