"""
What a consumer must receive for what a producer sends, and how far each value may be off.

The one tolerance is on magnitudes. The model takes the least and the greatest allowed magnitude
through the later steps too; that gives the bounds for power, dB, averages, ratios, phases, integers
and detections. Only float32's own rounding of the result is added.
"""

from dataclasses import dataclass

import numpy as np

from . import axes, steps
from . import frames as across
from .bounds import Discs, Either, Interval
from .detections import Detections, detect
from .runs import reduced

TOLERANCE = 2e-6  # of what largest_magnitude() gives
EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Gap:
    """Among a producer's frames: this many are skipped."""

    frames: int = 1


@dataclass
class Expected:
    """One frame of a pipeline."""

    sequence: int
    missed: int
    averaged: int
    bounds: object  # one of `bounds`, of (lines, channels, bins), or Detections


def largest_magnitude(pipeline, x, spectra, last_steps=lambda values: values):
    """
    Of a frame's `spectra`, before fixed_pattern and bins. With a background it is that of the lines
    less their means, unless the background leaves more, as a table that lacks their constant does.
    """
    each = [spectra]
    if not steps.is_word(pipeline.get("background", "none"), "none"):
        each.append(steps.transform(pipeline, steps.less_mean(x))[0])
    sizes = np.abs([last_steps(values) for values in each])
    return np.max(sizes, initial=0, where=np.isfinite(sizes))


def spectra(input, pipeline, x):
    """From background to weighting, for the lines that one frame completes."""
    plain, w = steps.transform(pipeline, steps.less_background(pipeline, x))
    error = TOLERANCE * largest_magnitude(pipeline, x, plain)
    size = plain.shape[-1]
    kept = steps.kept_bins(input, pipeline, size)
    values = plain[..., kept]

    pattern = pipeline.get("fixed_pattern", "none")
    if isinstance(pattern, np.ndarray):
        patterns = [steps.of_kept_bins(input, pipeline, size, pattern)]
    else:
        patterns = [0] if pattern == "none" else steps.quietest_means(values, error)
    gain = steps.normalisation(input, pipeline, w, size)[kept]
    gain = gain * axes.weighting(input, pipeline, len(w) // pipeline.get("polyphase", 1))
    if "line_fft" not in pipeline and "channel_fft" not in pipeline:
        return Discs([(values - pattern) * gain for pattern in patterns], error * abs(gain))

    def transformed(values):
        whole_lines = len(range(input["lines"])[steps.slice_of(pipeline, "keep_lines")])
        return across.across(pipeline, values, whole_lines)

    doubt = np.abs(np.subtract(patterns, patterns[0])).max(axis=0) + np.zeros(values.shape[1:])
    error = TOLERANCE * largest_magnitude(pipeline, x, plain, transformed)
    radius = error + across.doubt_across(pipeline, doubt, len(x))
    return Discs([transformed(values - patterns[0]) * gain], radius * abs(gain))


def rounding(pipeline, values):
    """
    A level in dB, or a phase, is rounded more than once, and may lose more than the tolerance.
    An integer output's code is worked out in float32 too.
    """
    error = EPSILON * np.abs(values) * (steps.scale_of(pipeline) in ("db", "phase"))
    if "range" in pipeline:
        error = error + 2 * EPSILON * max(abs(float(end)) for end in pipeline["range"].split(":"))
    return np.nan_to_num(error, posinf=0)


def encoded(pipeline, value, low, high):
    low, high = low - rounding(pipeline, low), high + rounding(pipeline, high)
    value, one_end, other_end = steps.encode(pipeline, np.stack([value, low, high]))
    return Interval(value, np.minimum(one_end, other_end), np.maximum(one_end, other_end))


def of_powers(pipeline, powers):
    def scaled(powers):
        return encoded(pipeline, *steps.scale(pipeline, powers).swapaxes(0, 1))

    if pipeline.get("combine") == "stokes" and steps.scale_of(pipeline) == "db":
        value, low, high = powers.swapaxes(0, 1)
        sizes = [abs(value), np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)]
        powers = np.stack(sizes, axis=1)
    if "detect" not in pipeline:
        return scaled(powers)
    return detect(pipeline, powers, scaled, lambda values: Interval(values, values, values))


def of_phases(pipeline, values, radius):
    """What passes one end of the circle comes in at the other."""
    angle = np.where(values == 0, 0, np.angle(values))
    sine = across.ratio(radius, np.abs(values), np.inf)
    spread = np.where(radius == 0, 0, np.where(sine < 1, np.arcsin(np.minimum(sine, 1)), np.pi))
    ends = np.array([angle - spread, angle + spread])
    turns = np.where(ends[1] >= np.pi, -1, np.where(ends[0] <= -np.pi, 1, 0))
    arcs = np.clip([ends, ends + 2 * np.pi * turns], -np.pi, np.pi)
    return Either([encoded(pipeline, angle, *arc) for arc in arcs])


def of_discs(pipeline, discs):
    """From what Discs.single() gives. Their size is the power, or for H1 the magnitude."""
    values, radius = discs[:, 0], discs[:, 1].real
    if steps.scale_of(pipeline) == "complex":
        return Discs([values], radius)
    if steps.scale_of(pipeline) == "phase":
        return of_phases(pipeline, values, radius)
    squares = Discs([values], radius).powers()
    return of_powers(pipeline, squares if pipeline.get("combine") == "h1" else np.sqrt(squares))


class Chain:
    """One pipeline's state while a producer's frames pass."""

    def __init__(self, input, pipeline):
        self.input = input
        self.crop = steps.slice_of(pipeline, "crop")
        self.kept_lines = steps.slice_of(pipeline, "keep_lines")
        self.samples = len(range(input["samples"])[self.crop])
        length = pipeline.get("length", self.samples)
        self.length = length * pipeline.get("polyphase", 1)
        self.hop = pipeline.get("hop", length)
        self.points = steps.resampled_length(pipeline, length)  # before any zeros
        self.pipeline = axes.spelled_out(input, pipeline, self.points)
        self.average = pipeline.get("average", 1)
        self.repeats = pipeline.get("repeats", 1)
        self.group, self.group_lines = [], []  # the powers and kept lines of its frames so far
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

    def has_result(self, lines):
        """A frame of so many kept lines. One that has none is lost, and counts as a gap."""
        pipeline = self.pipeline
        needs_runs = steps.is_word(pipeline.get("fixed_pattern"), "min-variance")
        least = steps.PATTERN_LINES if needs_runs else 1
        if isinstance(pipeline.get("line_window"), np.ndarray):
            least = len(pipeline["line_window"])
        is_cut = self.repeats > 1 and "line_fft" not in pipeline and lines % self.average
        return lines >= least and not is_cut

    def publish(self, bounds, averaged):
        self.results.append(Expected(self.sequence - 1, self.missed, averaged, bounds))
        self.missed = 0

    def banded(self, values):
        return across.banded(self.input, self.pipeline, self.points, values)

    def publish_runs(self, runs):
        """`runs` is (runs, lines in each, ...): powers, or for products, single discs."""
        pipeline, averaged = self.pipeline, runs.shape[1]
        if steps.has_complex_runs(pipeline):
            self.publish(of_discs(pipeline, self.banded(reduced(pipeline, runs))), averaged)
            return
        self.group.append(reduced(pipeline, runs))
        if self.sequence % self.repeats:
            return
        if len(self.group) == self.repeats and len(set(self.group_lines)) <= 1:
            powers = across.repeated(pipeline, self.group)
            self.group = []
            self.publish(of_powers(pipeline, self.banded(powers)), averaged)
        self.drop_group()

    def drop_group(self):
        self.missed += len(self.group)
        self.group, self.group_lines = [], []

    def add_lines(self, values):
        self.run.append(values)
        lines = sum(map(len, self.run))
        if self.average != "all" and lines >= self.average:
            values, whole = np.concatenate(self.run), lines - lines % self.average
            self.publish_runs(values[:whole].reshape(-1, self.average, *values.shape[1:]))
            self.run = [values[whole:]]

    def take(self, frame):
        pipeline, lines = self.pipeline, len(frame[self.kept_lines])
        if not self.has_result(lines):
            self.gap(1)
            return
        order = slice(None, None, -1 if across.flips(pipeline, self.sequence) else 1)
        self.sequence += 1
        self.group_lines += [lines] * (self.repeats > 1)
        x = self.select(frame)
        if not len(x):
            return
        discs = spectra(self.input, pipeline, x)
        discs = Discs([centre[order] for centre in discs.centres], discs.radius)
        if steps.has_products(pipeline):
            self.add_lines(discs.single())
        elif steps.scale_of(pipeline) == "complex":
            self.publish(discs, 1)
        elif steps.scale_of(pipeline) == "phase":
            self.publish(of_discs(pipeline, discs.single()), 1)
        else:
            self.add_lines(across.combined(pipeline, across.evened(pipeline, discs.powers())))

    def gap(self, frames):
        if sum(map(len, self.run)):
            self.publish_runs(np.concatenate(self.run)[None])
        self.drop_group()
        self.restart()
        self.sequence += frames
        self.missed += frames


def expect(input, pipeline, frames):
    """The pipeline's frames, and the `missed` of the end mark that follows them."""
    chain = Chain(input, pipeline)
    with np.errstate(invalid="ignore", divide="ignore"):
        for frame in frames:
            chain.gap(frame.frames) if isinstance(frame, Gap) else chain.take(frame)
        chain.gap(0)
    return chain.results, chain.missed


def assert_within(bounds, got, omitted=0):
    if isinstance(bounds, Detections):
        bounds.check(got, omitted)
        return
    assert got.shape == bounds.value.shape, f"the shape is {got.shape}, not {bounds.value.shape}"
    wrong = np.argwhere(~bounds.allows(got))
    if len(wrong):
        at = tuple(int(index) for index in wrong[0])
        raise AssertionError(
            f"{len(wrong)} of {got.size} values are wrong; (line, channel, bin) {at} is "
            f"{got[at]}, not {bounds.describe(at)}"
        )
