"""A filter bank equals a filter for each bin, and its lines do not depend on their frames."""

import numpy as np
import pytest
import scipy.signal

from harness.flow import case_of, verify


@pytest.mark.parametrize("hop", [32, 24, 8])
def test_each_bin_is_the_signal_mixed_down_filtered_and_decimated(engine, hop):
    taps, bins = 6, 32
    signal = np.random.default_rng(5).normal(size=(40 * bins, 2)) @ [1, 1j]
    window = scipy.signal.windows.hamming(taps * bins)
    lowpass = scipy.signal.firwin(taps * bins, 1 / bins, window="hamming", scale=False) * bins
    bank = {"polyphase": taps, "hop": hop, "window": window, "spectrum": "full", "scale": "complex"}
    (case,) = verify(engine, [case_of(signal.reshape(-1, bins), "cf32", bank, lines=13)])
    mixers = np.exp(-2j * np.pi * np.outer(np.arange(len(signal)), np.arange(bins)) / bins)
    filtered = scipy.signal.convolve(signal[:, None] * mixers, lowpass[:, None], "valid")
    expected = (filtered / mixers[: len(filtered)])[::hop]  # each line's phase starts anew
    assert np.abs(case.lines()[:, 0] - expected).max() < 2e-6 * np.abs(expected).max()


@pytest.mark.parametrize(("format", "hop"), [("s8", 100), ("u16", 50), ("s24", 100)])
def test_a_line_has_the_same_bits_in_frames_of_any_size(engine, format, hop):
    signal = np.random.default_rng(6).integers(128, size=(45, 2, 100))
    bank = {"polyphase": 7, "hop": hop}
    cases = [case_of(signal, format, bank, lines=lines) for lines in (1, 11, 45)]
    first, *others = (case.lines() for case in verify(engine, cases))
    assert len(first) == (4500 - 700) // hop + 1
    assert all(np.array_equal(first, other) for other in others)
