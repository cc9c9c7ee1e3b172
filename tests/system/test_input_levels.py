"""Each input's level and count of clipped samples."""

import numpy as np
import pytest

from harness import wait_until
from harness.daemon import section
from harness.metrics import samples
from model.formats import FORMATS, line_bytes, pack


def gauge(daemon, name, input, *frames):
    """Sends frames of (lines, channels, samples), and gives the levels once all are examined."""
    shape = {key: input[key] for key in ("channels", "layout", "line_stride") if key in input}
    with daemon.producer(name, input["format"], input["samples"], **shape) as producer:
        for frame in frames:
            producer.send(pack(input, frame), lines=len(frame))
    count = sum(len(frame) for frame in frames) * input["samples"]
    wait_until(lambda: daemon.stream(name)["levels"]["examined"] == count, "all to be examined")
    levels = daemon.stream(name)["levels"]
    assert levels["samples"] == count
    return {key: [entry[key] for entry in levels["channels"]] for key in levels["channels"][0]}


def either_part(test, frame):
    return test(frame.real) | test(frame.imag) if np.iscomplexobj(frame) else test(frame)


def start(start_daemon, inputs):
    return start_daemon(
        "".join(
            section(f"input {name}", **{"stall_timeout": 600, "slots": 16} | input)
            for name, input in inputs.items()
        )
    )


@pytest.mark.sanitize
def test_every_format_gives_numpys_level_peak_and_count(start_daemon):
    rng = np.random.default_rng(1)
    inputs = {}
    for number, name in enumerate(FORMATS):
        layout = ("interleaved", "planar")[number % 2]
        inputs[name] = {"format": name, "samples": 20, "lines": 3, "channels": 3, "layout": layout}
        inputs[name] |= {"full_scale": "auto", "gain": "1, -2, 30", "offset": 0.25}
        if number % 3 == 0:
            inputs[name]["line_stride"] = line_bytes(inputs[name]) + 8
    daemon = start(start_daemon, inputs)
    for name, input in inputs.items():
        format = FORMATS[name]
        low, high = (-1, 1) if format.kind == "f" else format.limits
        parts = rng.uniform(low - (high - low) / 9, high + (high - low) / 9, (2, 2, 3, 20))
        parts = (
            parts.astype("f4").astype(float)
            if format.kind == "f"
            else parts.round().clip(low, high)
        )
        frame = parts[0] + 1j * parts[1] if format.complex else parts[0]
        scale = np.array([1, 2, 30]) / (1 if format.kind == "f" else 2 ** (format.bits - 1))
        clipped = either_part(lambda x, low=low, high=high: (x <= low) | (x >= high), frame)
        peak = np.abs(parts[: 1 + format.complex] - 0.25).max((0, 1, 3))

        got = gauge(daemon, name, input, frame)
        assert got["clipped"] == list(clipped.sum((0, 2))), name
        assert got["level"] == pytest.approx(frame.std((0, 2)) * scale), name
        assert got["peak"] == pytest.approx(peak * scale), name
        assert got["limit"] == pytest.approx(max(high - 0.25, 0.25 - low) * scale), name


def test_the_ends_follow_bits_and_shift_and_floats_clip_only_where_their_range_is_known(
    start_daemon,
):
    inputs = {
        "signed": {"format": "s16", "samples": 6, "lines": 1, "shift": 2, "bits": 12},
        "unsigned": {"format": "u16", "samples": 6, "lines": 1, "bits": 10},
        "floats": {"format": "f32", "samples": 6, "lines": 1},
        "stuck": {"format": "f64", "samples": 6, "lines": 1},
    }
    daemon = start(start_daemon, inputs)

    def got(name, values):
        return gauge(daemon, name, inputs[name], np.array([[values]]))

    assert got("signed", [2047 * 4, 2047 * 4 + 3, -2048 * 4, 2046 * 4, -2047 * 4, 0])[
        "clipped"
    ] == [3]
    assert got("unsigned", [0, 1, 1022, 1023, 1024 + 1023, 1024 + 5])["clipped"] == [3]
    floats = got("floats", [np.nan, -np.inf, 1, 9, 1, 9])
    assert [floats[key] for key in ("clipped", "level", "limit")] == [[2], [4], [None]]
    assert got("stuck", [1e9 + 0.1] * 6)["level"] == [0]

    found = samples(daemon.ctl("metrics").stdout)
    assert found['input_level{stream="floats",channel="0"}'] == 4
    assert found['input_clipped_samples_total{stream="signed",channel="0"}'] == 3
    assert found['input_examined_samples_total{stream="signed"}'] == 6
    assert 'input_limit{stream="floats",channel="0"}' not in found
    rows = [line.split() for line in daemon.ctl("status").stdout.splitlines()]
    assert ["floats", "0", "4", "9", "-", "2", "100%"] in rows


@pytest.mark.sanitize
def test_long_lines_short_frames_and_many_channels_are_counted_once(start_daemon):
    inputs = {
        "long": {"format": "s8", "samples": 9001, "lines": 3, "channels": 2},
        "wide": {"format": "s8", "samples": 3, "lines": 70, "channels": 513},
    }
    daemon = start(start_daemon, inputs)
    rng = np.random.default_rng(2)
    frames = [rng.integers(-128, 128, (lines, 2, 9001)) for lines in (3, 1, 2)]
    clipped = np.isin(np.concatenate(frames), (-128, 127)).sum((0, 2))
    assert gauge(daemon, "long", inputs["long"], *frames)["clipped"] == list(clipped)

    frame = rng.integers(-128, 128, (70, 513, 3))
    got = gauge(daemon, "wide", inputs["wide"], frame)
    assert got["channel"] == list(range(0, 513, 3)) and set(got["count"]) == {3}
    assert got["clipped"] == list(np.isin(frame, (-128, 127)).sum((0, 2)).reshape(-1, 3).sum(1))
    assert 'input_level{stream="wide",channel="3-5"}' in daemon.ctl("metrics").stdout

    inputs["long"]["channels"] = 1
    daemon.call("set", name="long", settings={"channels": 1})
    assert gauge(daemon, "long", inputs["long"], np.full((1, 1, 9001), 127))["clipped"] == [9001]


def test_a_fast_input_is_sampled_all_over_its_frames_and_a_slow_one_beside_it_whole(start_daemon):
    inputs = {
        "fast": {"format": "u8", "samples": 4096, "lines": 64, "slots": 4},
        "slow": {"format": "u8", "samples": 8, "lines": 1},
    }
    daemon = start(start_daemon, inputs)
    frame = np.full((64, 4096), 100, "u1")
    frame[48:] = 255
    producer = daemon.producer("fast", "u8", 4096)

    def flood():
        for _ in range(50):
            producer.send(frame)
        return (levels := daemon.stream("fast")["levels"])["examined"] > 6 * frame.size and levels

    levels = wait_until(flood)
    assert levels["examined"] < levels["samples"]
    assert levels["channels"][0]["clipped"] / levels["examined"] == pytest.approx(0.25, abs=0.06)
    assert gauge(daemon, "slow", inputs["slow"], np.zeros((1, 1, 8)))["clipped"] == [8]


def test_status_sets_each_pipeline_in_under_the_stream_that_it_reads(start_daemon):
    daemon = start_daemon(
        section("input a", format="f32", samples=64, lines=1)
        + section("pipeline b", input="a")
        + section("pipeline c", input="a")
        + section("pipeline d", input="b", transform="none")
    )
    rows = daemon.ctl("status").stdout.split("\n\n")[2].splitlines()[1:]
    assert [row[:6].rstrip() for row in rows] == ["a", "  b", "    d", "  c"]
