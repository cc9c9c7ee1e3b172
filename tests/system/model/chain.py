"""
What a consumer must receive for what a producer sends, and how far each value may be off.

The one tolerance is on magnitudes. Every step after it rises with the magnitude, so the model
takes the least and the greatest allowed magnitude through those steps too; that gives the bounds
for power, dB, averages and integers. Only float32's own rounding of the result is added.
"""

from dataclasses import dataclass

import numpy as np

from . import steps

TOLERANCE = 2e-6  # of what largest_magnitude() gives
EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Gap:
    """Among a producer's frames: this many are skipped."""

    frames: int = 1


@dataclass
class Interval:
    """Real results, and the ends of what is allowed."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def allows(self, got):
        # The nearest float32 to an allowed value is allowed.
        low, high = self.low.astype(np.float32), self.high.astype(np.float32)
        return np.where(np.isnan(self.value), np.isnan(got), (low <= got) & (got <= high))

    def describe(self, at):
        return f"{self.value[at]} (from {self.low[at]} to {self.high[at]})"


@dataclass
class Discs:
    """Complex results: each must be within `radius` of one of its `centres`."""

    centres: list
    radius: np.ndarray

    @property
    def value(self):
        return self.centres[0]

    def allows(self, got):
        near = np.any([abs(got - centre) <= self.radius for centre in self.centres], axis=0)
        return np.where(np.isnan(self.value), np.isnan(got), near)

    def describe(self, at):
        return f"{self.value[at]} (within {self.radius[at[-1]]})"

    def powers(self):
        """(lines, 3, channels, bins): the power, the least allowed and the greatest."""
        magnitudes = np.abs(self.centres)
        low = np.maximum(magnitudes.min(axis=0) - self.radius, 0)
        return np.stack([magnitudes[0], low, magnitudes.max(axis=0) + self.radius], axis=1) ** 2


@dataclass
class Expected:
    """One frame of a pipeline."""

    sequence: int
    missed: int
    averaged: int
    bounds: object  # Interval or Discs, of (lines, channels, bins)


def largest_magnitude(pipeline, x, spectra):
    """
    Of a frame's `spectra`, before fixed_pattern and bins. With a background it is that of the lines
    less their means, unless the background leaves more, as a table that lacks their constant does.
    """
    if not steps.is_word(pipeline.get("background", "none"), "none"):
        spectra = np.stack([spectra, steps.transform(pipeline, steps.less_mean(x))[0]])
    return np.max(np.abs(spectra), initial=0, where=np.isfinite(spectra))


def spectra(input, pipeline, x):
    """From background to normalise, for the lines that one frame completes."""
    plain, w = steps.transform(pipeline, steps.less_background(pipeline, x))
    error = TOLERANCE * largest_magnitude(pipeline, x, plain)
    size = plain.shape[-1]
    kept = steps.kept_bins(input, pipeline, size)
    values = plain[..., kept]

    pattern = pipeline.get("fixed_pattern", "none")
    if isinstance(pattern, np.ndarray):
        # In the results' order: an entry for each kept bin, or for each before `bins`.
        patterns = [
            pattern if len(pattern) == len(kept) else pattern[steps.slice_of(pipeline, "bins")]
        ]
    else:
        patterns = [0] if pattern == "none" else steps.quietest_means(values, error)
    gain = steps.normalisation(input, pipeline, w, size)[kept]
    return Discs([(values - pattern) * gain for pattern in patterns], error * gain)


def rounding(pipeline, values):
    """
    A level in dB is rounded more than once, each time by as much as the tolerance on a loud bin.
    An integer output's code is worked out in float32 too.
    """
    error = EPSILON * np.abs(values) * (steps.scale_of(pipeline) == "db")
    if "range" in pipeline:
        error = error + 2 * EPSILON * max(abs(float(end)) for end in pipeline["range"].split(":"))
    return np.nan_to_num(error, posinf=0)


class Chain:
    """One pipeline's state while a producer's frames pass."""

    def __init__(self, input, pipeline):
        self.input, self.pipeline = input, pipeline
        self.crop = steps.slice_of(pipeline, "crop")
        self.kept_lines = steps.slice_of(pipeline, "keep_lines")
        self.samples = len(range(input["samples"])[self.crop])
        self.length = pipeline.get("length", self.samples)
        self.hop = pipeline.get("hop", self.length)
        self.average = pipeline.get("average", 1)
        self.results = []
        self.sequence = 0  # of the producer's next frame
        self.missed = 0
        self.restart()

    def restart(self):
        self.signal = None  # (channels, samples) since the last gap
        self.lines_done = 0
        self.run = []  # the powers of the lines in the open run

    def select(self, frame):
        x = steps.decode(self.input, frame)[self.kept_lines, :, self.crop]
        if not steps.is_word(self.pipeline.get("channel", "all"), "all"):
            x = x[:, self.pipeline["channel"]]
        if self.length == self.hop == self.samples:
            return x
        fresh = x.transpose(1, 0, 2).reshape(x.shape[1], -1)
        self.signal = fresh if self.signal is None else np.hstack([self.signal, fresh])
        starts = np.arange(self.lines_done * self.hop, self.signal.shape[1] - self.length + 1)
        starts = starts[:: self.hop]
        self.lines_done += len(starts)
        return self.signal[:, starts[:, None] + np.arange(self.length)].transpose(1, 0, 2)

    def least_lines(self):
        """A frame with fewer is lost, and counts as a gap."""
        needs_runs = steps.is_word(self.pipeline.get("fixed_pattern"), "min-variance")
        return steps.PATTERN_LINES if needs_runs else 1

    def publish(self, bounds, averaged):
        self.results.append(Expected(self.sequence - 1, self.missed, averaged, bounds))
        self.missed = 0

    def publish_runs(self, runs):
        """`runs` is (runs, lines in each, 3, channels, bins)."""
        merge = np.max if self.pipeline.get("average_mode") == "max" else np.mean
        value, low, high = steps.scale(self.pipeline, merge(runs, axis=1)).swapaxes(0, 1)
        low, high = low - rounding(self.pipeline, low), high + rounding(self.pipeline, high)
        value, one_end, other_end = steps.encode(self.pipeline, np.stack([value, low, high]))
        ends = np.minimum(one_end, other_end), np.maximum(one_end, other_end)
        self.publish(Interval(value, *ends), runs.shape[1])

    def take(self, frame):
        if len(frame[self.kept_lines]) < self.least_lines():
            self.gap(1)
            return
        self.sequence += 1
        x = self.select(frame)
        if not len(x):
            return
        discs = spectra(self.input, self.pipeline, x)
        if steps.scale_of(self.pipeline) == "complex":
            self.publish(discs, 1)
            return
        self.run.append(discs.powers())
        lines = sum(map(len, self.run))
        if self.average != "all" and lines >= self.average:
            powers, whole = np.concatenate(self.run), lines - lines % self.average
            self.publish_runs(powers[:whole].reshape(-1, self.average, *powers.shape[1:]))
            self.run = [powers[whole:]]

    def gap(self, frames):
        if sum(map(len, self.run)):
            self.publish_runs(np.concatenate(self.run)[None])
        self.restart()
        self.sequence += frames
        self.missed += frames


def expect(input, pipeline, frames):
    """The pipeline's frames, and the `missed` of the end mark that follows them."""
    chain = Chain(input, pipeline)
    with np.errstate(invalid="ignore"):
        for frame in frames:
            chain.gap(frame.frames) if isinstance(frame, Gap) else chain.take(frame)
        chain.gap(0)
    return chain.results, chain.missed


def assert_within(bounds, got):
    assert got.shape == bounds.value.shape, f"the shape is {got.shape}, not {bounds.value.shape}"
    wrong = np.argwhere(~bounds.allows(got))
    if len(wrong):
        at = tuple(int(index) for index in wrong[0])
        raise AssertionError(
            f"{len(wrong)} of {got.size} values are wrong; (line, channel, bin) {at} is "
            f"{got[at]}, not {bounds.describe(at)}"
        )
