"""Which cells must be in a frame's list of detections, which may be, and with what values."""

from dataclasses import dataclass

import numpy as np


def line_offsets(pipeline, lines, distance):
    """Doppler lines wrap, and none counts twice. Other lines stand alone."""
    return {n % lines for n in range(-distance, distance + 1)} if "line_fft" in pipeline else {0}


def shifted(cells, distances):
    """The cells that many bins to either side. Past the ends are zeros."""
    most, bins = max(distances), cells.shape[-1]
    padded = np.pad(cells, [(0, 0)] * (cells.ndim - 1) + [(most, most)])
    offsets = {sign * distance for distance in distances for sign in (-1, 1)}
    return [padded[..., most + offset :][..., :bins] for offset in offsets]


def largest_neighbour(pipeline, cells):
    beside = np.fmax.reduce(shifted(cells, [1]))
    others = line_offsets(pipeline, len(cells), 1) - {0}
    return np.fmax.reduce([beside, *(np.roll(np.fmax(beside, cells), n, axis=0) for n in others)])


def training_sum(pipeline, cells, guard, reach):
    outside = sum(shifted(cells, range(guard + 1, reach + 1)))
    whole = outside + sum(shifted(cells, range(guard + 1)))
    guarded = line_offsets(pipeline, len(cells), guard)
    return sum(
        np.roll(outside if offset in guarded else whole, offset, axis=0)
        for offset in line_offsets(pipeline, len(cells), reach)
    )


@dataclass
class Detections:
    """The arrays, and the Intervals `level` and `threshold`, are (lines, channels, bins)."""

    must: np.ndarray
    may: np.ndarray
    level: object
    threshold: object
    most: int

    def check(self, got, omitted):
        rows = got.reshape(-1, 5)
        places = [tuple(place) for place in rows[:, :3].astype(int).tolist()]
        at, found = tuple(rows[:, :3].astype(int).T), len(rows) + omitted
        assert self.must.sum() <= found <= self.may.sum(), (
            f"{found} detections, not {self.must.sum()} to {self.may.sum()}"
        )
        assert len(rows) == min(found, self.most), f"{len(rows)} of {found} are listed"
        order = list(zip(-rows[:, 3], places))
        assert order == sorted(order) and len(set(places)) == len(rows), "the order is wrong"
        assert (rows[:, :3] < self.may.shape).all(), "a detection lies outside the frame"
        assert self.may[at].all(), f"{rows[~self.may[at]][0]} is no detection"
        for bounds, values in (self.level[at], rows[:, 3]), (self.threshold[at], rows[:, 4]):
            for i in np.flatnonzero(~bounds.allows(values)):
                raise AssertionError(f"{rows[i]} should have {bounds.describe(i)}")
        missing = self.must & (self.level.low.astype(np.float32) > rows[-1, 3] if omitted else True)
        missing[at] = False
        assert not missing.any(), f"{np.argwhere(missing)[0]} is missing"


def detect(pipeline, powers, scaled, exact):
    """`scaled` makes an Interval of such powers, and `exact` one of values."""
    _, low, high = powers.swapaxes(0, 1)
    choice, level = pipeline["detect"], scaled(powers)
    kind, argument = choice if isinstance(choice, tuple) else choice.split(":")
    if kind == "cfar":
        guard, train, db = map(float, argument.split(","))
        box = int(guard), int(guard + train)
        cells = training_sum(pipeline, np.ones_like(powers[:, :1, :1]), *box)
        means = training_sum(pipeline, powers, *box) / cells
        threshold, factor = scaled(means), 10 ** (db / 10)
        must, may = low > factor * means[:, 2], high > factor * means[:, 1]
    else:
        limit = np.broadcast_to(np.asarray(argument, float).astype(np.float32), low.shape)
        threshold = exact(limit)
        must, may = level.low.astype(np.float32) > limit, level.high.astype(np.float32) > limit
    must &= low >= largest_neighbour(pipeline, high)
    may &= high >= largest_neighbour(pipeline, low)
    return Detections(must, may, level, threshold, pipeline.get("max_detections", 256))
