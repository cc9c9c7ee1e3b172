"""The forms of what a frame of results may hold."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Interval:
    """Real results, and the ends of what is allowed."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __getitem__(self, at):
        return Interval(self.value[at], self.low[at], self.high[at])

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
        return f"{self.value[at]} (within {np.broadcast_to(self.radius, self.value.shape)[at]})"

    def single(self):
        """(lines, 2, channels, bins): the value, and the radius of one disc that holds them all."""
        doubt = np.abs(self.centres - self.value).max(axis=0)
        return np.stack([self.value, self.radius + doubt], axis=1)

    def powers(self):
        """(lines, 3, channels, bins): the power, the least allowed and the greatest."""
        magnitudes = np.abs(self.centres)
        low = np.maximum(magnitudes.min(axis=0) - self.radius, 0)
        return np.stack([magnitudes[0], low, magnitudes.max(axis=0) + self.radius], axis=1) ** 2


@dataclass
class Either:
    """Real results that may lie in any of several Intervals, as a phase near pi does."""

    intervals: list

    @property
    def value(self):
        return self.intervals[0].value

    def allows(self, got):
        return np.any([interval.allows(got) for interval in self.intervals], axis=0)

    def describe(self, at):
        return self.intervals[0].describe(at)
