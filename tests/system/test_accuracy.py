"""Signals on which float32 arithmetic easily loses digits."""

import numpy as np
import pytest
import scipy.signal

from harness import section
from harness.flow import case_of, flow, verify
from model.chain import TOLERANCE
from model.formats import FORMATS

LINES = 6
COMPLEX = {"scale": "complex"}
# A format, a constant, the swing of the signal on it, an outlier, and a length.
PEDESTALS = [
    ("f64", 101_325, 1e-3, 101_326, 4096),
    ("u32", 2**31, 1000, 0, 1664),
    ("u16", 40_000, 30, 0, 2048),
    ("u16", 65_000, 3, 0xAA55, 20_000),
    ("s24", -8e6, 40, 8e6, 1021),
    ("s32", -2e9, 2000, 0, 60),
    ("f32", 101_325, 0.5, 0, 1000),
    ("cs16", 30_000 - 20_000j, 10, -1, 512),
    ("cf64", 1e9 + 1j, 1000, 0, 257),
]


def tones(samples):
    return np.exp(1j * np.outer(0.7 + 0.3 * np.arange(LINES), np.arange(samples)))


def as_codes(format, values):
    values = values if FORMATS[format].complex else values.real
    return values if FORMATS[format].kind == "f" else np.round(values)


@pytest.mark.parametrize("background", ["line-mean", "highpass:25", "frame-mean", "table"])
def test_a_constant_costs_no_digits(engine, background):
    cases = []
    for format, constant, swing, outlier, samples in PEDESTALS:
        rng = np.random.default_rng(samples)
        tone = constant + swing * tones(samples)
        noise = constant + swing * tones(samples) * rng.uniform(-1, 1, samples)
        header, spike = tone.copy(), noise.copy()
        header[:, 0] = spike[0, samples // 2] = outlier
        table = constant + swing * rng.uniform(-0.3, 0.3, samples)
        pipeline = {"background": table if background == "table" else background, **COMPLEX}
        signal = as_codes(format, np.vstack([tone, noise, header, spike]))
        cases.append(case_of(signal, format, pipeline, lines=LINES))
    verify(engine, cases)


def test_a_signal_on_a_constant_gives_what_it_gives_alone(engine):
    """Against NumPy on the small signal, with no constant for the model to take off."""
    small = [as_codes(format, swing * tones(2048)) for format, _, swing, *_ in PEDESTALS[:3]]
    cases = [
        case_of(signal + constant, format, {"background": "line-mean"})
        for signal, (format, constant, *_) in zip(small, PEDESTALS)
    ]
    flow(engine, cases)
    for signal, case in zip(small, cases):
        centred = signal - signal.mean(axis=1, keepdims=True)
        expected = abs(np.fft.rfft(centred * scipy.signal.get_window("hann", 2048)))
        assert abs(case.lines()[:, 0] - expected).max() <= TOLERANCE * expected.max()


@pytest.mark.parametrize("format", ["f32", "cs32"])
def test_a_pure_tone_has_a_low_floor_and_no_spurs(engine, format):
    """A whole number of periods under Hann's window is three bins, and all others are zero."""
    lengths = [32, 127, 1152, 1920, 4096, 8191, 16_384, 30_030, 100_003, 1 << 20]
    pipeline = {"normalize": "amplitude", "spectrum": "half", "slots": 2}
    if FORMATS[format].complex:
        pipeline["spectrum"] = "full"
    cases = []
    for n in lengths:
        tone = 1e9 * np.exp(2j * np.pi * (n // 3 * np.arange(n) % n) / n + 1j)
        cases.append(case_of(as_codes(format, tone[None]), format, pipeline, slots=2))
    flow(engine, cases)
    for n, case in zip(lengths, cases):
        bins, lobe = case.lines().ravel().astype(float) / 1e9, n // 3 + np.arange(-1, 2)
        rest = np.delete(bins, lobe)
        assert bins[lobe] == pytest.approx([0.5, 1, 0.5], abs=TOLERANCE), n
        assert rest.max() <= 5e-7, f"a spur, at {n} points"
        assert np.linalg.norm(rest) <= 1e-6 * np.linalg.norm(bins[lobe]), f"the floor, at {n}"


@pytest.mark.parametrize(
    ("samples", "codes", "pipeline"),
    [
        (1_000_000, [-1, 0, 1], {"window": "tukey:0.02"}),
        (99_000, [-1, -1, -1, -1, 0, 1, 1, 1, 2, 2], {"background": "highpass:99000"}),
        (1_500_000, [-1, 1], {"fft_size": 1 << 21}),
    ],
)
def test_roundings_do_not_add_up_near_bin_0(engine, samples, codes, pipeline):
    """Integer noise has few codes, and equal codes would be rounded alike."""
    noise = np.random.default_rng(1).choice(codes, (1, samples))
    flat = {"window": "rect", "background": "line-mean", "bins": "0:64", **COMPLEX, **pipeline}
    verify(engine, [case_of(30_000 + noise, "u16", flat, gain=0.37, slots=2)])


@pytest.mark.parametrize("kind", ["constant", "noise"])
def test_an_average_of_1e8_lines_is_within_1e_6(engine, start_daemon, kind):
    samples, lines, frames = 4, 1_000_000, 100
    frame = np.random.default_rng(0).integers(0, 256, (lines, samples), np.uint8)
    if kind == "constant":
        frame[:] = [201, 77, 13, 150]
    config = section("input adc", format="u8", samples=samples, lines=lines, gain=0.37, slots=4)
    config += section("pipeline mean", input="adc", scale="power", average=lines * frames)
    daemon = start_daemon(config, engine, job_timeout=30)
    consumer, producer = daemon.consumer("mean"), daemon.producer("adc", "u8", samples, lines=lines)
    for _ in range(frames):
        producer.send(frame.tobytes())
    result = consumer.receive()
    power = abs(np.fft.rfft(0.37 * frame * scipy.signal.get_window("hann", samples))) ** 2
    assert result.averaged == lines * frames
    np.testing.assert_allclose(result.values.ravel(), power.mean(axis=0), rtol=1e-6)
