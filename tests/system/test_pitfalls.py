"""The kinds of fault that other signal processing tools have shipped."""

import numpy as np
import pytest

from harness import SIGPIPED, ControlError, section
from harness.flow import Case, case_of, stream_section, verify
from model.chain import TOLERANCE, assert_within, expect
from model.draw import Draw
from model.formats import FORMATS, line_bytes

# With one sample a line, or at bin 0 of a constant line, the result is the decoded sample.
AS_DECODED = {"window": "rect", "scale": "complex", "spectrum": "full", "bins": "0:1"}
LENGTH = 64
WRONG_SIZES = (0, LENGTH - 1, LENGTH + 1, 2 * LENGTH)
TABLES = {
    "background": lambda size: np.ones(size),
    "window": lambda size: np.ones(size),
    "dispersion": lambda size: np.ones(size),
    "fixed_pattern": lambda size: np.full(size, 1j),
    "resample=k": lambda size: np.linspace(7, 8, size),
    "resample=wavelength": lambda size: np.linspace(800, 900, size),
}


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def refusal(sandbox, pipeline):
    config = sandbox.path / "sigpiped.conf"
    config.write_text(
        section("input camera", format="u16", samples=LENGTH, lines=4)
        + stream_section(sandbox.path, "pipeline", "depth", {"input": "camera", **pipeline})
    )
    return sandbox.run(SIGPIPED, "--config", config, expect=2).stderr


@pytest.mark.parametrize("table", TABLES)
def test_a_table_of_another_length_is_refused_at_the_start(sandbox, table):
    key, _, form = table.partition("=")
    for size in WRONG_SIZES:
        values = TABLES[table](size)
        message = refusal(sandbox, {key: (form, values) if form else values})
        assert "sigpiped.conf:8" in message
        assert not size or (str(size) in message and str(LENGTH) in message)


@pytest.mark.sanitize
def test_a_table_of_another_length_is_refused_live_and_changes_nothing(start_daemon, engine):
    input = {"format": "f32", "samples": LENGTH, "lines": 4}
    config = section("input camera", **input) + section("pipeline depth", input="camera")
    daemon = start_daemon(config, engine)
    consumer, producer = daemon.consumer("depth"), daemon.producer("camera", **input)
    for table, make in TABLES.items():
        key, _, form = table.partition("=")
        for size in WRONG_SIZES:
            value = {"form": form or "table", "values": make(size).real.tolist()}
            with pytest.raises(ControlError, match=key) as refused:
                daemon.call("set", name="depth", settings={key: value})
            assert not size or f"{size} entries" in str(refused.value)
    frame = noise(4, 1, LENGTH)
    producer.send(frame.astype("<f4"))
    (expected,), _ = expect(input, {}, [frame])
    assert_within(expected.bounds, consumer.receive().values)


def test_an_empty_table_of_positions_is_refused(sandbox):
    assert "sigpiped.conf:8" in refusal(sandbox, {"resample": np.zeros(0)})


@pytest.mark.sanitize
def test_positions_may_be_of_any_number_and_just_past_the_ends(engine):
    pipelines = [
        {"resample": np.linspace(-0.056, 255.1, size), "interpolation": kind, "window": "rect"}
        for size in (255, 256, 257, 512)
        for kind in ("linear", "cubic", "lanczos")
    ]
    verify(engine, [case_of(noise(3, 256), "f32", *pipelines)])


def test_the_ends_of_each_type_keep_their_sign(engine):
    def extremes(format):
        low, high = format.limits
        codes = [low, low + 1, (low + high) // 2, (low + high) // 2 + 1, high - 1, high, 0, 1]
        codes = np.array(codes, float)
        return codes + 1j * codes[::-1] if format.complex else codes

    formats = [format for format in FORMATS.values() if format.kind != "f"]
    # A frame for each code, so that the tolerance on -1 is not that of 2^31.
    cases = [
        case_of(np.tile(extremes(f)[:, None], 256), f.name, AS_DECODED, lines=1, offset=0)
        for f in formats
    ]
    for format, case in zip(formats, verify(engine, cases)):
        assert case.lines().ravel() / 256 == pytest.approx(extremes(format), rel=TOLERANCE)


def test_all_256_codes_of_cu8_rise_steadily(engine):
    codes = np.arange(256)[:, None] * (1 + 1j)
    cases = [case_of(np.tile(codes, n), "cu8", AS_DECODED) for n in (1, 256)]
    for n, case in zip((1, 256), verify(engine, cases)):
        assert case.lines().ravel() / n == pytest.approx(codes.ravel() - 127.5 * (1 + 1j), abs=2e-3)


@pytest.mark.parametrize("n", [35, 512])
def test_a_tone_at_plus_k_stays_at_plus_k(engine, n):
    k = 5
    pipelines = [{"spectrum": "full"}, {}]
    cases = [
        case_of(
            np.round(100 * np.exp(2j * np.pi * k * np.arange(n) / n) + mid)[None], name, *pipelines
        )
        for name, mid in ((f.name, 128 + 128j if f.kind == "u" else 0) for f in FORMATS.values())
        if FORMATS[name].complex and n % FORMATS[name].group == 0
    ]
    for case in verify(engine, cases):
        assert case.lines(0).argmax() == k
        assert case.lines(1).argmax() == case.input["samples"] // 2 + k


@pytest.mark.parametrize(("samples", "channels"), [(512, 1), (36, 3)])
@pytest.mark.parametrize("half", [0, 1])
def test_padding_is_not_read_as_samples(engine, samples, channels, half):
    cases = []
    for index, format in enumerate(list(FORMATS)[half::2]):
        input = {"format": format, "samples": samples, "lines": 5, "channels": channels}
        input["line_stride"] = line_bytes(input) + 16
        frames = [Draw([index, lines]).frame(input, lines) for lines in (5, 2)]
        cases.append(Case(input, frames, [{"window": "rect"}, {"length": 50, "hop": 20}]))
    verify(engine, cases)


def test_an_all_zero_frame_gives_the_floor_and_no_nan(engine):
    pipelines = [
        {"scale": "db"},
        {"scale": "db", "average": 4, "db_reference": 2e-5},
        {"scale": "db", "output": "u8", "range": "-100:0"},
        {"background": "frame-mean", "fixed_pattern": "min-variance"},
    ]
    cases = [case_of(np.zeros((20, n)), "u16", *pipelines) for n in (100, 1024)]
    for case in verify(engine, cases):
        assert [np.unique(case.lines(i)).tolist() for i in range(4)] == [[-300], [-300], [0], [0]]


@pytest.mark.sanitize
def test_a_nan_stays_in_its_line_its_frame_or_its_run(engine):
    spoiled = [
        ({}, [25]),
        ({"scale": "db", "background": "highpass:3"}, [25]),
        ({"scale": "complex", "background": "line-mean"}, [25]),
        ({"background": "frame-mean"}, range(20, 40)),
        ({"average": 4, "scale": "db"}, [6]),
        ({"average": 4, "average_mode": "max"}, [6]),
        ({"average": 30}, [0]),
        ({"average": 30, "average_mode": "max", "scale": "db"}, [0]),
    ]
    pipelines = [*(pipeline for pipeline, _ in spoiled), {"output": "u16", "range": "-1:100"}]
    cases = []
    for n in (100, 1024):
        signal = noise(80, n)
        signal[25, n // 2] = np.nan
        cases.append(case_of(signal, "f32", *pipelines, lines=20))
    for case in verify(engine, cases):
        for index, (_, lines) in enumerate(spoiled):
            assert np.flatnonzero(np.isnan(case.lines(index)).any(axis=(1, 2))).tolist() == [*lines]
        assert np.flatnonzero(case.lines(-1).min(axis=(1, 2)) == 0).tolist() == [25]


def test_noise_averaged_in_db_reads_its_true_power(engine):
    rate, deviation = 1000, 3
    pipeline = {"normalize": "density", "average": "all", "scale": "db"}
    signal = deviation * noise(10_000, 256)
    (case,) = verify(engine, [case_of(signal, "f32", pipeline, lines=1000, sample_rate=rate)])
    # The mean of 10,000 powers deviates by 1%, or 0.043 dB. Averaging logs would read 2.5 dB low.
    levels = case.lines()[0, 0, 2:-2]
    assert np.abs(levels - 10 * np.log10(2 * deviation**2 / rate)).max() < 5 * 0.043


def test_a_small_signal_on_a_large_offset_keeps_its_digits(engine):
    ripple = np.rint(50 * noise(4, 256))
    offsets = {"u32": 4e9, "s32": -2e9, "s24": 8e6 + 0.3, "f64": 1e12, "u16": 60_000.1}
    cases = [
        case_of(ripple[:, :n] + round(offset), format, offset=offset)
        for format, offset in offsets.items()
        for n in (100, 256)
    ]
    verify(engine, cases)


def test_magnitudes_whose_squares_do_not_fit_a_float_are_right(engine):
    cases = [
        case_of(
            size * noise(8, n),
            "f32",
            {},
            {"average": 4},
            {"scale": "db", "db_reference": size**0.7},
        )
        for size in (1e-25, 1e25)
        for n in (100, 256)
    ]
    verify(engine, cases)
