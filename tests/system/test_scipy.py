"""Results equal SciPy's welch and spectrogram."""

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


def check(engine, format, pairs):
    """
    Each pair is a pipeline and SciPy's result. The model must equal SciPy to float64's rounding,
    which puts the model's bounds, that sigpipe must meet, around SciPy's values.
    """
    pipelines, results = zip(*pairs)
    lines = recording(format).reshape(-1, 500)
    case = case_of(lines, format, *pipelines, lines=7, sample_rate=RATE)
    for pipeline, result in zip(pipelines, results):
        frames, _ = expect(case.input, pipeline, case.frames)
        modelled = np.concatenate([frame.bounds.value[:, 0] for frame in frames])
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

    check(engine, format, [pair(*shape, scaling) for shape in SHAPES for scaling in NORMALIZE])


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

    check(engine, format, [pair(*shape, scaling) for shape in SHAPES for scaling in NORMALIZE])
