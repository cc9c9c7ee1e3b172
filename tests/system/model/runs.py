"""
What runs of lines are reduced to. They are (runs, lines, 2, channels, bins), of values and their
radii, or (runs, lines, 3, channels, bins), of powers and their ends. The results have no lines.
"""

import numpy as np

from .bounds import Discs
from .frames import ratio

ROUNDED_UP = 1 + 1e-6  # a ratio's own limit, after float32's rounding in later steps


def products(a, b):
    """The sums of conj(a) b, with their radii."""
    size, radius = np.abs(a[:, :, 0]), a[:, :, 1].real
    error = (size + radius) * b[:, :, 1].real + radius * np.abs(b[:, :, 0])
    return np.stack([(a[:, :, 0].conj() * b[:, :, 0]).sum(axis=1), error.sum(axis=1)], axis=1)


def pulse_pairs(runs):
    return products(runs[:, :-1], runs[:, 1:]) / max(runs.shape[1] - 1, 1)


def mean_powers(runs):
    """The power, the least and the greatest come first."""
    return Discs([runs[:, :, 0]], runs[:, :, 1].real).powers().mean(axis=2).swapaxes(0, 1)


def reference_of(pipeline, runs):
    selected = pipeline.get("channel", range(runs.shape[3]))
    return runs[:, :, :, [selected.index(pipeline.get("reference_channel", selected[0]))]]


def cross(pipeline, runs):
    return products(reference_of(pipeline, runs), runs) / runs.shape[1]


def h1(pipeline, runs):
    product, radius = cross(pipeline, runs).swapaxes(0, 1)
    power, least, most = mean_powers(reference_of(pipeline, runs))
    value = ratio(product, power, 0)
    return np.stack(
        [value, ratio(radius.real + abs(value) * (most - power), least, np.inf)], axis=1
    )


def coherence(pipeline, runs):
    product, radius = cross(pipeline, runs).swapaxes(0, 1)
    over = Discs([product], radius.real).powers().swapaxes(0, 1)
    under = mean_powers(reference_of(pipeline, runs)) * mean_powers(runs)
    high = np.minimum(ratio(over[2], under[1], np.inf), ROUNDED_UP)
    return np.stack([ratio(over[0], under[0], 0), ratio(over[1], under[2], 0), high], axis=1)


def stokes(runs):
    """As powers, but with a sign."""
    x, y = np.moveaxis(mean_powers(runs), 2, 0)
    product, radius = cross({}, runs)[:, :, 1].swapaxes(0, 1)
    spread = np.multiply.outer([0, -1, 1], radius.real)
    parameters = [x + y, x - y[[0, 2, 1]], 2 * (product.real + spread), 2 * (product.imag + spread)]
    return np.stack(parameters, axis=2).swapaxes(0, 1)


def kurtosis(runs):
    lines = runs.shape[1]
    total, squares = runs.sum(axis=1), (runs**2).sum(axis=1)
    if lines == 1:
        return total * 0
    # Each end of the squares goes with the other end of the total.
    shares = ratio(squares, total[:, [0, 2, 1]] ** 2, 0)
    shares[:, 2] = np.where(total[:, 1] == 0, 1, shares[:, 2])
    return np.clip((lines + 1) / (lines - 1) * (lines * shares - 1), 0, (lines + 1) * ROUNDED_UP)


def reduced(pipeline, runs):
    of_channels = {"cross": cross, "h1": h1, "coherence": coherence}
    of_lines = {"stokes": stokes, "pulse-pair": pulse_pairs, "kurtosis": kurtosis}
    combine, mode = pipeline.get("combine"), pipeline.get("average_mode", "mean")
    if combine in of_channels:
        return of_channels[combine](pipeline, runs)
    if own := of_lines.get(combine, of_lines.get(mode)):
        return own(runs)
    return getattr(np, mode)(runs, axis=1)
