"""Results equal SciPy's welch, spectrogram, csd and coherence."""

import warnings

import numpy as np
import pytest
import scipy.signal

from harness.flow import case_of, verify
from model.chain import expect

RATE = 48_000
SHAPES = [(256, 256), (255, 255), (1000, 1024), (100, 333), (35, 35)]  # nperseg and nfft
NORMALIZE = {"density": "density", "spectrum": "rms"}


def recording(format):
    rng = np.random.default_rng(7)
    t = np.arange(30_000) / RATE
    signal = (
        0.3 + np.exp(2j * np.pi * (900 + 4000 * t) * t) + rng.normal(size=(len(t), 2)) @ [1, 1j]
    )
    return signal if format == "cf64" else signal.real


def responses(format):
    """A recording through three filters, each with noise of its own."""
    source = recording(format)[:10_000]
    noise = np.random.default_rng(8).normal(size=(3, len(source)))
    filters = [([1], [1]), scipy.signal.butter(2, 0.3), scipy.signal.iirpeak(0.1, 5)]
    return np.array([scipy.signal.lfilter(*f, source) for f in filters]) + 0.1 * noise


def check(engine, format, pairs, signal):
    """
    Each pair is a pipeline and SciPy's result. The model must equal SciPy to float64's rounding,
    which puts the model's bounds, that sigpipe must meet, around SciPy's values.
    """
    pipelines, results = zip(*pairs)
    lines = signal.reshape(-1, signal.shape[-1] // 500, 500).swapaxes(0, 1)
    case = case_of(lines, format, *pipelines, lines=7, sample_rate=RATE)
    for pipeline, result in zip(pipelines, results):
        frames, _ = expect(case.input, pipeline, case.frames)
        modelled = np.concatenate([frame.bounds.value for frame in frames]).reshape(result.shape)
        np.testing.assert_allclose(modelled, result, rtol=1e-9, atol=1e-12 * abs(result).max())
    verify(engine, [case])


@pytest.mark.parametrize("format", ["f64", "cf64"])
def test_an_average_of_everything_is_welch(engine, format):
    def pair(length, size, scaling):
        _, power = scipy.signal.welch(
            recording(format),
            RATE,
            nperseg=length,
            nfft=size,
            scaling=scaling,
            return_onesided=format == "f64",
        )
        pipeline = {
            "background": "line-mean",
            "length": length,
            "hop": length - length // 2,
            "fft_size": size,
            "normalize": NORMALIZE[scaling],
            "scale": None if scaling == "density" else "power",
            "average": "all",
        }
        pipeline = {key: value for key, value in pipeline.items() if value}
        return pipeline, (power if format == "f64" else np.fft.fftshift(power))[None]

    pairs = [pair(*shape, scaling) for shape in SHAPES for scaling in NORMALIZE]
    check(engine, format, pairs, recording(format))


@pytest.mark.parametrize("format", ["f64", "cf64"])
def test_overlapping_lines_are_the_spectrogram(engine, format):
    def pair(length, size, scaling):
        *_, power = scipy.signal.spectrogram(
            recording(format),
            RATE,
            nperseg=length,
            nfft=size,
            scaling=scaling,
            return_onesided=format == "f64",
        )
        pipeline = {
            "background": "line-mean",
            "length": length,
            "hop": length - length // 8,
            "window": "tukey:0.25",
            "fft_size": size,
            "spectrum": "half" if format == "f64" else "full",
            "normalize": NORMALIZE[scaling],
            "scale": "power",
        }
        return pipeline, power.T

    pairs = [pair(*shape, scaling) for shape in SHAPES for scaling in NORMALIZE]
    check(engine, format, pairs, recording(format))


@pytest.mark.parametrize("format", ["f64", "cf64"])
def test_products_of_channels_are_csd_coherence_and_their_h1(engine, format):
    signal, pairs = responses(format), []
    for reference, (length, size) in enumerate(SHAPES[:3]):
        x, welch = signal[reference], {"fs": RATE, "nperseg": length, "nfft": size}
        sides = {**welch, "return_onesided": format == "f64"}
        density = scipy.signal.csd(x, signal, **sides)[1]
        spectrum = scipy.signal.csd(x, signal, scaling="spectrum", **sides)[1]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Input data is complex")
            coherence = scipy.signal.coherence(x, signal, **welch)[1]
        each = {
            "background": "line-mean",
            "length": length,
            "hop": length - length // 2,
            "fft_size": size,
            "spectrum": "half" if format == "f64" else "full",
            "reference_channel": reference,
            "average": "all",
        }
        pairs += [
            ({**each, "combine": "cross", "normalize": "density"}, density),
            ({**each, "combine": "cross", "normalize": "rms"}, spectrum),
            ({**each, "combine": "h1"}, density / scipy.signal.welch(x, **sides)[1]),
            ({**each, "combine": "coherence"}, coherence),
        ]
    check(engine, format, pairs, signal)
