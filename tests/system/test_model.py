"""The model against known answers, and its bounds against errors just inside and outside them."""

import numpy as np
import pytest

from model import steps
from model.chain import TOLERANCE, assert_within, expect
from model.formats import pack

PIXELS_10 = [0x2A5, 0x13E, 0x3C3, 0x058]
PIXELS_12 = [0xABC, 0x123]
PIXELS_14 = [0x2ABC, 0x1D23, 0x3456, 0x0789]


@pytest.mark.parametrize(
    ("format", "pixels", "packed"),
    [
        ("mono10p", PIXELS_10, "A5 FA 34 3C 16"),
        ("mono12p", PIXELS_12, "BC 3A 12"),
        ("mono14p", PIXELS_14, "BC EA 48 67 45 27 1E"),
        ("mono10packed", PIXELS_10, "A9 21 4F F0 03 16"),
        ("mono12packed", PIXELS_12, "AB 3C 12"),
        ("raw10", PIXELS_10, "A9 4F F0 16 39"),
        ("raw12", PIXELS_12, "AB 12 3C"),
        ("raw14", PIXELS_14, "AA 74 D1 1E FC 68 25"),
        ("msb12", PIXELS_12, "AB C1 23"),
        ("s24", [-2, 0x010203], "FE FF FF 03 02 01"),
        ("s24be", [-2, 0x010203], "FF FF FE 01 02 03"),
        ("cs24", [complex(-2, 0x010203)], "FE FF FF 03 02 01"),
        ("cs12", [complex(-0x544, 0x123)], "BC 3A 12"),
        ("cs16iiqq", [1 + 3j, 2 - 2j], "01 00 02 00 03 00 FE FF"),
        ("cs16be", [1 - 2j], "00 01 FF FE"),
    ],
)
def test_packers_give_the_published_bytes(format, pixels, packed):
    assert pack({"format": format}, np.array([[pixels]])).tobytes() == bytes.fromhex(packed)


@pytest.mark.parametrize(
    ("interpolation", "curve", "error"),
    [
        ("linear", lambda r: 3 * r + 1, 1e-12),
        ("cubic", lambda r: r * r - r, 1e-11),
        ("lanczos", lambda r: np.sin(1.5 * r), 2e-3),
    ],
)
def test_each_interpolation_follows_the_curves_it_is_made_for(interpolation, curve, error):
    r = np.linspace(10, 50, 137)
    got = steps.resample({"resample": r, "interpolation": interpolation}, curve(np.arange(64.0)))
    assert np.abs(got - curve(r)).max() < error


@pytest.mark.parametrize(
    ("pipeline", "result"),
    [
        ({}, lambda m: m),
        ({"scale": "complex"}, lambda m: m),
        ({"scale": "power"}, lambda m: m**2),
        ({"scale": "db"}, lambda m: 20 * np.log10(m)),
        ({"normalize": "amplitude"}, lambda m: m / 64 * np.r_[1, [2] * 31, 1]),
    ],
)
def test_the_bounds_are_the_tolerance_on_magnitudes_and_no_more(pipeline, result):
    impulse = np.zeros((1, 1, 64))
    impulse[..., 0] = 1.25
    input = {"format": "f64", "samples": 64}
    (frame,), _ = expect(input, {"window": "rect", **pipeline}, [impulse])
    for share, allowed in [(0.9, True), (-0.9, True), (1.1, False), (-1.1, False)]:
        magnitudes = np.full((1, 1, 33), 1.25 * (1 + share * TOLERANCE))
        assert (frame.bounds.allows(result(magnitudes)) == allowed).all()


def results_of(pipeline, *frames):
    """Lines of one sample, whose spectrum is that sample."""
    input = {"format": "cf64", "samples": 1, "lines": len(frames[0])}
    frames = [np.reshape(frame, (-1, 1, 1)).astype(complex) for frame in frames]
    return expect(input, {"window": "rect", **pipeline}, frames)[0][-1].bounds


@pytest.mark.parametrize(
    ("pipeline", "frames", "result"),
    [
        ({"line_fft": 4, "line_window": "rect"}, [[1, 1j]], [2**0.5, 0, 2**0.5, 2]),
        ({"flip": "even", "scan": "sinusoid"}, [[1, 2, 3]], [3, 2, 1]),
        ({"average": 3, "average_mode": "pulse-pair"}, [[1, 1j, -1]], [np.pi / 2]),
        ({"average": 2, "average_mode": "min"}, [[3, 2j]], [2]),
        ({"repeats": 2, "repeat_mode": "speckle"}, [[1], [3]], [0.5**0.5]),
        ({"repeats": 3, "repeat_mode": "decorrelation"}, [[1], [3], [3]], [0.2]),
    ],
)
def test_steps_across_lines_and_frames_allow_a_known_answer_and_little_else(
    pipeline, frames, result
):
    bounds, result = results_of(pipeline, *frames), np.reshape(result, (-1, 1, 1))
    assert bounds.allows(result).all()
    assert not bounds.allows(result + 10 * TOLERANCE).any()


@pytest.mark.parametrize(
    ("pipeline", "result"),
    [
        ({"combine": "cross"}, [2.5, 1 - 0.5j]),
        ({"combine": "h1"}, [1, 0.4 - 0.2j]),
        ({"combine": "coherence"}, [1, 0.5]),
        ({"combine": "stokes"}, [3.5, 1.5, 2, -1]),
        ({"average_mode": "kurtosis"}, [1.08, 0]),
    ],
)
def test_statistics_of_a_run_allow_a_known_answer_and_little_else(pipeline, result):
    frame = np.reshape([[1j, 1], [2, 1]], (2, 2, 1))
    input = {"format": "cf64", "samples": 1, "lines": 2, "channels": 2}
    (run,), _ = expect(input, {"window": "rect", "average": 2, **pipeline}, [frame])
    result = np.reshape(result, (1, -1, 1))
    assert run.bounds.allows(result).all()
    assert not run.bounds.allows(result + 100 * TOLERANCE).any()


FOUND = [[4, 0, 0, 9, 1], [1, 0, 0, 5, 1]]


@pytest.mark.parametrize(
    ("rows", "omitted"),
    [
        (FOUND[::-1], 0),
        (FOUND[:1], 0),
        (FOUND[:1], 1),
        (FOUND, 1),
        ([FOUND[0], [2, 0, 0, 5, 1]], 0),
        ([FOUND[0], [1, 0, 0, 5.001, 1]], 0),
        ([FOUND[0], [1, 0, 0, 5, 1.001]], 0),
    ],
)
def test_a_list_of_detections_must_be_whole_right_and_in_order(rows, omitted):
    doppler = np.fft.ifft(np.fft.ifftshift([1, 5, 1, 1, 9, 1]))
    pipeline = {"line_fft": "auto", "line_window": "rect", "detect": "cfar:0,1,10"}
    bounds = results_of(pipeline, doppler)
    assert_within(bounds, np.float32(FOUND))
    with pytest.raises(AssertionError):
        assert_within(bounds, np.float32(rows), omitted)
