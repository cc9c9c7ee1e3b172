"""Stokes parameters, kurtosis and the products of channels, on signals whose answers are known."""

import numpy as np
import pytest

from harness.flow import case_of, verify

# What the two feeds receive of a wave, and its I, Q, U and V.
POLARISATIONS = [
    ([1, 0], [1, 1, 0, 0]),
    ([0, 1], [1, -1, 0, 0]),
    (np.sqrt([0.5, 0.5]), [1, 0, 1, 0]),
    (np.sqrt(0.5) * np.array([1, -1]), [1, 0, -1, 0]),
    (np.sqrt(0.5) * np.array([1, 1j]), [1, 0, 0, 1]),
    ([0.6, -0.8j], [1, -0.28, 0, -0.96]),
]


def noise(*shape):
    return np.random.default_rng(3).normal(size=(*shape, 2)) @ [1, 1j]


def wave(bin, lines, samples):
    return np.exp(2j * np.pi * bin * np.arange(lines * samples) / samples).reshape(lines, samples)


@pytest.mark.parametrize("format", ["f32", "cf32"])
def test_waves_of_known_polarisation_give_their_stokes_parameters(engine, format):
    feeds, parameters = zip(*POLARISATIONS)
    bins = 10 + 21 * np.arange(len(feeds))
    signal = sum(wave(b, 12, 256)[:, None] * np.c_[np.array(f)] for b, f in zip(bins, feeds))
    stokes = {"combine": "stokes", "normalize": "amplitude"}
    stokes["spectrum"] = "half" if format == "f32" else "full"
    pipelines = [stokes, {**stokes, "average": 5}, {**stokes, "average": "all", "polyphase": 4}]
    signal = signal.real if format == "f32" else signal
    (case,) = verify(engine, [case_of(signal, format, *pipelines, lines=4)])
    for i in range(len(pipelines)):
        assert np.abs(case.lines(i)[:, :, bins] - np.transpose(parameters)).max() < 1e-4


def test_kurtosis_is_one_for_noise_less_for_a_tone_and_more_for_bursts(engine):
    lines, duty = 2000, 0.05
    bursts = (np.arange(lines) % (1 / duty) == 0)[:, None] * wave(40, lines, 64)
    signal = noise(lines, 64) + 100 * (wave(10, lines, 64) + bursts)
    each = {"average": lines, "spectrum": "full", "window": "rect"}
    pipelines = [{**each, "average_mode": mode} for mode in ("kurtosis", "min")]
    (case,) = verify(engine, [case_of(signal, "cf32", *pipelines, lines=300)])
    kurtosis, least = case.lines(0)[0, 0], case.lines(1)[0, 0]
    deviation = np.sqrt(4 / lines)  # Nita and Gary's
    of_noise = np.delete(kurtosis, [10, 40])
    assert np.abs(of_noise - 1).max() < 4 * deviation
    assert of_noise.mean() == pytest.approx(1, abs=4 * deviation / np.sqrt(len(of_noise)))
    assert (kurtosis[10], kurtosis[40]) == pytest.approx((0, 1 / duty - 1), abs=0.02)
    assert np.flatnonzero(least > 10).tolist() == [10]


def test_a_channel_keeps_its_digits_however_weak_or_strong_beside_the_reference(engine):
    gains = np.array([1, 1e-6, -1e-28, 1e24, 0])
    pipelines = [
        {"combine": combine, "average": 8, "channel": [0, channel]}
        for channel in range(1, len(gains))
        for combine in ("h1", "coherence")
    ]
    signal = noise(16, 1, 128).real * gains[:, None]
    (case,) = verify(engine, [case_of(signal, "f32", *pipelines, lines=5)])
    for i, gain in enumerate(gains[1:]):
        assert case.lines(2 * i)[:, 1] == pytest.approx(gain, rel=1e-5, abs=0)
        assert case.lines(2 * i + 1)[:, 1] == pytest.approx(float(gain != 0), rel=1e-5, abs=0)


def test_a_filter_banks_products_pass_stretches_too_strong_for_float32_and_a_nan(engine):
    signal = noise(300, 2, 64)
    signal[70:75] *= 1e25
    signal[200, 1, 9] = np.nan
    pipelines = [
        {"combine": "cross", "scale": "db", "polyphase": 5, "average": 37},
        {"combine": "coherence", "reference_channel": 1, "polyphase": 3, "hop": 48, "average": 90},
    ]
    (case,) = verify(engine, [case_of(signal, "cf32", *pipelines, lines=150)])
    assert np.isnan(case.lines(0)).any(axis=2).tolist() == [[False, run == 5] for run in range(8)]


def test_weak_bins_keep_their_digits_beside_strong_ones_without_a_transform(engine):
    sizes = np.logspace(-30, 30, 61)
    signal = np.array([1, 1, 1, 3])[:, None] * sizes
    modes = ["min", "mean", "kurtosis"]
    pipelines = [{"transform": "none", "average": 4, "average_mode": mode} for mode in modes]
    (case,) = verify(engine, [case_of(signal, "f32", *pipelines)])
    kurtosis = 5 / 3 * (4 * 84 / 12**2 - 1)
    for i, expected in enumerate([sizes, np.sqrt(3) * sizes, kurtosis]):
        assert case.lines(i)[0, 0] == pytest.approx(expected, rel=2e-6, abs=0)
