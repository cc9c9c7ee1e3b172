"""Sweeps of sizes, since an FFT library takes another path for each kind of length and batch."""

import numpy as np
import pytest

from harness.flow import case_of, verify
from model.draw import POWERS_OF_TWO

COMPLEX = {"scale": "complex"}


def noise(lines, samples):
    return np.random.default_rng(samples).integers(0, 4096, (lines, samples))


def iq_noise(lines, samples):
    return noise(lines, samples) - 2048 + 1j * noise(lines, samples)[::-1, ::-1]


@pytest.mark.parametrize("first", [1, 33])
@pytest.mark.parametrize(("format", "signal"), [("u16", noise), ("cs16", iq_noise)])
def test_every_length_to_64_is_right(engine, format, signal, first):
    verify(engine, [case_of(signal(7, n), format, lines=3) for n in range(first, first + 32)])


@pytest.mark.parametrize(("format", "signal"), [("u16", noise), ("cs16", iq_noise)])
@pytest.mark.parametrize("lines", [1, 10])
def test_lengths_with_awkward_factors_are_right_in_any_batch(engine, format, signal, lines):
    lengths = [1023, 2048, 3840, 4094, 4095, 4099, 6144, 11264, 12288, 13000, 65537]
    verify(engine, [case_of(signal(2 * lines, n), format, lines=lines) for n in lengths])


@pytest.mark.parametrize("transfer", ["copy", "mapped"])
def test_powers_of_two_are_right_in_phase_as_well(engine, transfer):
    lengths = [128, *POWERS_OF_TWO, 16384]
    cases = [case_of(noise(21, n), "mono12p", {}, COMPLEX, lines=8) for n in lengths]
    cases += [case_of(iq_noise(21, n), "cs16", {}, COMPLEX, lines=8) for n in lengths]
    verify(engine, cases, transfer=transfer)


@pytest.mark.sanitize
@pytest.mark.parametrize("transfer", ["copy", "mapped"])
def test_odd_lengths_are_right_through_every_slot(engine, transfer):
    slots, lines = 5, 3
    cases = [
        case_of(noise(3 * slots * lines, n), format, {"slots": slots}, lines=lines, slots=slots)
        for n in (35, 1023, 1025)
        for format in ("u16", "f32", "s24", "mono12p")
    ]
    verify(engine, cases, transfer=transfer)


def test_a_frame_of_4096_by_4096_is_right(engine):
    verify(engine, [case_of(noise(4096, 4096), "u16", {"slots": 2}, slots=2)])


def test_a_transform_of_a_million_points_is_right(engine):
    padded = {"fft_size": 1 << 21, "bins": "0:100000", "slots": 2}
    verify(engine, [case_of(noise(2, 1 << 20), "u16", {"slots": 2}, padded, lines=1, slots=2)])


def test_each_line_of_a_tall_frame_keeps_its_own_tone(engine):
    def tones(lines, samples):
        peaks = 2 + np.arange(lines) % (samples // 2 - 3)
        turns = peaks[:, None] * np.arange(samples) / samples
        # Where the bins run out, the amplitude tells lines apart.
        amplitudes = np.linspace(10_000, 30_000, lines)[:, None]
        return np.rint(amplitudes * np.cos(2 * np.pi * turns)), peaks

    shapes = [(lines, n) for lines in (1, 1023, 1025) for n in (60, 2048)]
    shapes += [(65_537, 30), (65_537, 256)]
    signals, peaks = zip(*(tones(*shape) for shape in shapes))
    cases = verify(engine, [case_of(signal, "s16", {"slots": 2}, slots=2) for signal in signals])
    for case, expected in zip(cases, peaks):
        assert np.array_equal(case.lines()[:, 0].argmax(axis=1), expected)
