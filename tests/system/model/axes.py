"""Where a pipeline's bins lie, and the settings that go by position. A line has `samples`."""

import numpy as np

from . import steps

LIGHT = 299_792_458
ON_AN_EDGE = 1e-9  # of a bin
# IEC 61672-1, annex E
POLES_HZ = {
    "a": [20.598997, 20.598997, 107.65265, 737.86223, 12194.217, 12194.217],
    "c": [20.598997, 20.598997, 12194.217, 12194.217],
}


def unit_of(input, pipeline):
    if steps.is_bypassed(pipeline):
        return "bin"
    if "wavelengths" in input or "chirp_slope" in input:
        return "um" if "wavelengths" in input else "m"
    is_timed = "sample_rate" in input and steps.is_word(pipeline.get("resample", "none"), "none")
    return "Hz" if is_timed else "bin"


def positions(input, pipeline, samples):
    """Of the kept bins, in the axis's unit, and their width."""
    size = pipeline.get("fft_size", samples)
    bins = steps.kept_bins(input, pipeline, size)
    spectrum, unit = steps.spectrum(input, pipeline), unit_of(input, pipeline)
    if steps.is_bypassed(pipeline):
        return bins + (steps.slice_of(pipeline, "crop").start or 0), 1
    if spectrum == "centered" or (spectrum, unit) == ("full", "Hz"):
        bins = np.where(bins < (size + 1) // 2, bins, bins - size)
    if unit == "um":
        first, last = (float(nm) / 1000 for nm in input["wavelengths"].split(":"))
        index = pipeline.get("refractive_index", 1)
        width = (samples - 1) / (2 * index * size * abs(1 / first - 1 / last))
    elif unit == "m":
        width = LIGHT * input["sample_rate"] / (2 * input["chirp_slope"] * size)
    else:
        width = input["sample_rate"] / size if unit == "Hz" else 1
    return bins * width + input.get("center_frequency", 0) * (unit == "Hz"), width


def bin_edges(input, pipeline, samples):
    """Where each kept bin begins, and its width."""
    at, width = positions(input, pipeline, samples)
    return at - width / 2 * (unit_of(input, pipeline) != "bin"), width


def weighting(input, pipeline, samples):
    """The gain of each kept bin."""
    choice = pipeline.get("weighting", "none")
    if isinstance(choice, np.ndarray):
        return steps.of_kept_bins(input, pipeline, pipeline.get("fft_size", samples), choice)
    if choice == "none":
        return 1
    hz = np.abs(positions(input, pipeline, samples)[0])
    if choice in ("velocity", "displacement"):
        order = 1 if choice == "velocity" else 2
        return np.divide(1, (2 * np.pi * hz) ** order, out=np.zeros_like(hz), where=hz > 0)

    def response(s):
        poles = POLES_HZ[choice]
        return np.abs(s ** (len(poles) - 2) / np.prod([s + pole for pole in poles], axis=0))

    return response(1j * hz) / response(1000j)


def standard_bands(input, pipeline, samples):
    """Those of the kind in `bands` that are a bin wide or more, and lie inside the spectrum."""
    starts, width = bin_edges(input, pipeline, samples)
    thirds = 3 if pipeline["bands"] == "octave" else 1
    centres = 1000 * 10 ** (np.arange(-150, 150, thirds) / 10)
    edges = centres[:, None] * 10 ** (np.array([-0.05, 0.05]) * thirds)
    edges = edges[(edges[:, 1] - edges[:, 0] >= width) & (edges[:, 1] <= starts.max() + width)]
    return [
        f"{low!r}:{high!r}"
        for low, high in edges.tolist()
        if shares(starts, width, low, high).sum() >= (high - low) / width * (1 - ON_AN_EDGE)
    ]


def shares(starts, width, low, high):
    """Of each bin's width, what lies in a band."""
    return np.maximum(np.minimum(starts + width, high) - np.maximum(starts, low), 0) / width


def spelled_out(input, pipeline, samples):
    """With `bins` for `span`, and a list for standard bands."""
    pipeline = dict(pipeline)
    if "span" in pipeline:
        low, high = map(float, pipeline.pop("span").split(":"))
        at, width = positions(input, pipeline, samples)
        at = at + ON_AN_EDGE * width
        inside = np.flatnonzero((low <= at) & (at < high))
        pipeline["bins"] = f"{inside[0]}:{inside[-1] + 1}"
    if isinstance(pipeline.get("bands"), str):
        pipeline["bands"] = standard_bands(input, pipeline, samples)
    return pipeline
