"""
The steps that work across lines, channels, frames and bins.

`powers` are (lines, 3, channels, bins): the power, the least allowed and the greatest.
"""

import numpy as np
import scipy.fft

from . import axes, steps

NO_SHARE = 1e-9  # of a bin: what rounding leaves of one that only touches a band


def unit_weights(pipeline, w):
    """A window, with what `normalize` allows for it."""
    choice = pipeline.get("normalize", "none")
    return w / {"none": 1, "density": np.sqrt((w**2).sum())}.get(choice, abs(w.sum()))


def line_weights(pipeline, lines):
    window = steps.window({"window": pipeline.get("line_window", "hann")}, lines)
    return unit_weights(pipeline, window)


def centred_fft(x, size, axis):
    return np.fft.fftshift(scipy.fft.fft(x, size, axis=axis), axes=axis)


def across(pipeline, x, whole_lines):
    """line_fft, transmitters and channel_fft of one frame's bins."""
    lines, channels, _ = x.shape
    if "line_fft" in pipeline:
        size = whole_lines if pipeline["line_fft"] == "auto" else pipeline["line_fft"]
        x = centred_fft(x * line_weights(pipeline, lines)[:, None, None], size, 0)
        transmitters = pipeline.get("transmitters", 1)
        doppler = np.arange(size) - size // 2
        group = np.arange(channels) // (channels // transmitters)
        x = x * np.exp(-2j * np.pi * np.outer(doppler, group) / (size * transmitters))[..., None]
    if "channel_fft" in pipeline:
        weights = unit_weights(pipeline, np.ones(channels))
        x = centred_fft(x * weights[:, None], pipeline["channel_fft"], 1)
    return x


def doubt_across(pipeline, doubt, lines):
    """The most that across() makes of a `doubt`, (channels, bins), in each of so many lines."""
    if "line_fft" in pipeline:
        doubt = doubt * np.abs(line_weights(pipeline, lines)).sum()
    if "channel_fft" in pipeline:
        doubt = unit_weights(pipeline, np.ones(len(doubt))) @ doubt
    return doubt


def flips(pipeline, sequence):
    return pipeline.get("flip") == ("odd" if sequence % 2 else "even")


def evened(pipeline, powers):
    last = len(powers) - 1
    if pipeline.get("scan") != "sinusoid" or not last:
        return powers
    at = np.round(last / np.pi * np.arccos(1 - 2 * np.arange(last + 1) / last), 12)
    past = (at % 1)[:, None, None, None]
    return (1 - past) * powers[np.floor(at).astype(int)] + past * powers[np.ceil(at).astype(int)]


def combined(pipeline, powers):
    return powers.sum(axis=2, keepdims=True) if pipeline.get("combine") == "sum" else powers


def ratio(over, under, otherwise):
    return np.divide(over, under, out=np.full_like(over, otherwise), where=~(under <= 0))


def speckle(value, low, high):
    """No sample's deviation is more than the root of their count, times their mean."""
    frames = len(value)
    error = np.maximum(value - low, high - value)
    deviation = value.std(axis=0, ddof=1)
    spread = np.sqrt((error**2).sum(axis=0) / (frames - 1))
    most = np.sqrt(frames) * (1 + 1e-6)
    return [
        ratio(deviation, value.mean(axis=0), 0),
        ratio(np.maximum(deviation - spread, 0), high.mean(axis=0), 0),
        np.minimum(ratio(deviation + spread, low.mean(axis=0), most), most),
    ]


def decorrelation(value, low, high):
    """It falls as the ratio of two magnitudes nears 1, so its ends are at the extreme ratios."""

    def of(a, b):
        return ratio((a - b) ** 2, a**2 + b**2, 0)

    ends = [of(low[1:], high[:-1]), of(high[1:], low[:-1])]
    may_be_equal = (low[1:] <= high[:-1]) & (low[:-1] <= high[1:])
    pairs = [of(value[1:], value[:-1]), np.where(may_be_equal, 0, np.minimum(*ends))]
    return np.mean([*pairs, np.maximum(*ends)], axis=1)


def repeated(pipeline, group):
    """From the powers of each frame of a group."""
    mode = pipeline.get("repeat_mode", "mean")
    if mode in ("mean", "max"):
        return getattr(np, mode)(group, axis=0)
    measure = speckle if mode == "speckle" else decorrelation
    return np.stack(measure(*np.moveaxis(np.sqrt(group), 2, 0)), axis=1)


def mean_square_gain(input, pipeline, samples):
    """What makes a sum of powers the mean square: a bin's width, or a window's bandwidth."""
    size = pipeline.get("fft_size", samples)
    choice = None if steps.is_ratio(pipeline) else pipeline.get("normalize")
    if choice == "density":
        return input["sample_rate"] / size
    w = steps.taper(pipeline, samples * pipeline.get("polyphase", 1))
    return w.sum() ** 2 / (size * (w**2).sum()) if choice == "rms" else 1


def banded(input, pipeline, samples, values):
    """Along the last axis."""
    if "bands" not in pipeline:
        return values
    starts, width = axes.bin_edges(input, pipeline, samples)
    mode, bands = pipeline.get("band_mode", "sum"), []
    for band in pipeline["bands"]:
        low, high = map(float, band.split(":"))
        shares = axes.shares(starts, width, low, high)
        inside, shares = values[..., shares > NO_SHARE], shares[shares > NO_SHARE]
        gain = 1 / shares.sum() if mode == "mean" else mean_square_gain(input, pipeline, samples)
        bands.append(inside.max(axis=-1) if mode == "max" else inside @ shares * gain)
    return np.stack(bands, axis=-1)
