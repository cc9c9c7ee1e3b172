"""Pipelines that read pipelines: their results, losses, configs, live changes and restarts."""

import os
import signal

import numpy as np
import pytest

from harness import FINISHED, SIGPIPED, ControlError, section, wait_until
from model.chain import TOLERANCE

RATE, SAMPLES, LINES = 25600, 32, 16
BAND = (4400, 7600)  # the edges of bins 6 and 9
LENGTH, HOP, RUN = 40, 20, 3
NOISE = np.random.default_rng(16).normal(size=(40, LINES, SAMPLES)).astype(np.float32)

INPUT = section("input in", format="f32", samples=SAMPLES, lines=LINES, sample_rate=RATE, slots=8)
LEVEL = {"input": "in", "window": "rect", "bands": "{}:{}".format(*BAND), "slots": 8}
ENVELOPE = {"input": "level", "window": "rect", "length": LENGTH, "hop": HOP, "average": RUN}


def envelope_config(level=None, **envelope):
    """The reader comes first, as sections may."""
    return (
        section("pipeline envelope", **{**ENVELOPE, **envelope})
        + section("pipeline level", **{**LEVEL, **(level or {})})
        + INPUT
    )


def mean_runs(power, run):
    """The last run may be short."""
    return np.array([power[at : at + run].mean(axis=0) for at in range(0, len(power), run)])


def levels(frames, run=1):
    spectra = np.fft.rfft(np.float64(frames).reshape(-1, SAMPLES))
    return np.sqrt(mean_runs((np.abs(spectra[:, 6:10]) ** 2).sum(axis=1), run))


def envelope(level, length=LENGTH, hop=HOP, run=RUN):
    windows = np.lib.stride_tricks.sliding_window_view(level, length)[::hop]
    return np.sqrt(mean_runs(np.abs(np.fft.rfft(windows)) ** 2, run))


def check(frames, expected):
    lines = np.concatenate([frame.values[:, 0] for frame in frames])
    assert lines.shape == expected.shape
    np.testing.assert_allclose(lines, expected, 0, 2 * TOLERANCE * expected.max())


def attach(daemon, stream="envelope"):
    return daemon.consumer(stream), daemon.producer("in", "f32", SAMPLES)


def send(producer, sequences):
    for sequence in sequences:
        producer.send(NOISE[sequence], tag=100 + sequence)


def await_delivered(daemon, stream, frames):
    wait_until(lambda: daemon.stream(stream)["delivered"] == frames, f"{stream} to catch up")


def test_the_envelope_spectrum_of_a_ringing_bearing_shows_how_often_it_is_struck(
    start_daemon, engine
):
    time = np.arange(NOISE.size) / RATE
    ringing = np.exp(-600 * (time % (1 / 120))) * np.sin(2 * np.pi * 6000 * time)
    frames = (ringing.reshape(NOISE.shape) + 0.05 * NOISE).astype(np.float32)
    daemon = start_daemon(envelope_config(length=200, hop=100, average="all"), engine)
    consumer, producer = attach(daemon)
    for frame in frames:
        producer.send(frame)
    producer.finish()
    results, end = consumer.drain()
    check(results, envelope(levels(frames), 200, 100, len(time)))
    assert (end.event, end.missed) == (FINISHED, 0)

    description = daemon.call("get", name="envelope")
    axis, source = description["axis"], description["input"]
    assert (axis["unit"], axis["step"]) == ("Hz", pytest.approx(RATE / SAMPLES / 200))
    assert (5 + results[0].values[0, 0, 5:].argmax()) * axis["step"] == pytest.approx(120)
    assert [stream["name"] for stream in source["lineage"]] == ["in", "level"]
    assert source["lineage"][0]["settings"]["sample_rate"] == RATE
    assert (source["name"], source["settings"]["samples"]) == ("level", 1)


def test_a_gap_and_an_end_flush_each_run_on_the_way_and_are_counted_at_every_depth(start_daemon):
    daemon = start_daemon(envelope_config({"average": 3}, length=8, hop=4))
    consumer, producer = attach(daemon)
    send(producer, range(10))
    producer.skip(2)
    send(producer, range(12, 20))
    producer.skip()
    producer.finish()
    frames, end = consumer.drain()
    for part in (range(10), range(12, 20)):
        ours = [frame for frame in frames if frame.sequence in part]
        check(ours, envelope(levels(NOISE[part], 3), 8, 4))
        assert [frame.missed for frame in ours] == [2 * (part[0] > 0)] + [0] * (len(ours) - 1)
    assert all(frame.tag == 100 + frame.sequence for frame in frames) and end.missed == 1
    for name in ("level", "envelope"):
        counts = daemon.stream(name)
        assert (counts["produced"], counts["delivered"], counts["lost"]["skipped"]) == (21, 18, 3)
        assert (counts["root"], counts["in_flight"]) == ("in", 0)


def test_one_transform_feeds_groups_of_groups_and_their_losses_reach_the_leaves(
    start_daemon, engine
):
    daemon = start_daemon(
        INPUT
        + section("pipeline bins", input="in", window="rect", scale="complex")
        + section("pipeline pairs", input="bins", transform="none", flip="odd", repeats=2)
        + section("pipeline sixes", input="pairs", transform="none", repeats=3, repeat_mode="max"),
        engine,
    )
    consumer, producer = attach(daemon, "sixes")
    send(producer, range(8))
    producer.skip()
    send(producer, range(9, 19))
    producer.finish()
    frames, end = consumer.drain()
    power = np.abs(np.fft.rfft(np.float64(NOISE))) ** 2
    pairs = np.sqrt((power[::2] + power[1::2, ::-1]) / 2)
    check(frames, np.concatenate([pairs[:3].max(axis=0), pairs[6:9].max(axis=0)]))
    assert [(frame.sequence, frame.missed) for frame in frames] == [(5, 0), (17, 6)]
    assert end.missed == 1
    lost = daemon.stream("sixes")["lost"]
    assert (lost["skipped"], lost["incomplete"]) == (1, 6)
    description = daemon.call("get", name="sixes")
    assert description["group"] == 6
    assert description["axis"] == daemon.call("get", name="bins")["axis"]


def test_a_consumer_that_is_waited_for_holds_the_whole_tree_back_and_loses_nothing(start_daemon):
    daemon = start_daemon(
        envelope_config(length=LINES, hop=LINES, average=1, slots=2, wait_for="a")
    )
    producer = daemon.producer("in", "f32", SAMPLES)
    send(producer, range(2 + 8 + 8))
    wait_until(lambda: daemon.stream("envelope")["held_by"] == ["a"], "the tree to be held")
    assert daemon.stream("level")["held_by"] == ["envelope"]
    producer.finish()
    frames, _ = daemon.consumer("envelope", name="a").drain()
    check(frames, envelope(levels(NOISE[:18]), LINES, LINES, 1))


REFUSED = {
    "a circle": (
        section("pipeline a", input="b") + section("pipeline b", input="a"),
        "in a circle: a reads b, which reads a",
    ),
    "no length": (envelope_config(length=None), "level gives one value a line"),
    "two bands": (
        section("input adc", format="f32", samples=64, lines=4)
        + section("pipeline level", input="adc", bands="1:4,4:9")
        + section("pipeline envelope", input="level", length=16),
        "level gives 2 bands a line",
    ),
    "a whole spectrum": (
        section("input adc", format="f32", samples=64, lines=4, sample_rate=100)
        + section("pipeline bins", input="adc")
        + section("pipeline bank", input="bins", polyphase=2),
        "bins gives 33 bins a line",
    ),
    "a list": (envelope_config({"detect": "above:1"}), "lists of detections"),
    "codes": (envelope_config({"output": "u8", "range": "0:1"}), "set its output to f32"),
    "groups of sparse results": (
        envelope_config({"average": 20}, length=None, hop=None, transform="none", repeats=2),
        "has no result for some",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_source_that_cannot_be_read_is_refused_with_the_reason(sandbox, case):
    config, reason = REFUSED[case]
    (sandbox.path / "a.conf").write_text(config)
    done = sandbox.run(SIGPIPED, "--check", "--config", sandbox.path / "a.conf", expect=None)
    assert done.returncode != 0 and reason in done.stderr and "a.conf:" in done.stderr


def test_a_change_of_the_source_reaches_its_readers_between_the_same_two_frames(start_daemon):
    daemon = start_daemon(envelope_config({"average": 3}, length=8, hop=4))
    consumer, producer = attach(daemon)
    for method, params, reason in (
        ("remove", {"names": ["level"]}, "pipeline level feeds pipeline envelope"),
        ("set", {"name": "level", "settings": {"input": "envelope"}}, "in a circle"),
        ("set", {"name": "level", "settings": {"detect": "above:1"}}, "lists of detections"),
    ):
        with pytest.raises(ControlError, match=reason):
            daemon.call(method, **params)
    calibration = ("calibrate", "envelope", "background", "--save", daemon.path / "dark.npy")
    refusal = daemon.ctl(*calibration, expect=2).stderr
    assert "reads another pipeline's results" in refusal
    changes = [("in", {"gain": 2}), ("level", {"average": 5})]  # the second is of its shape
    for at, (name, settings) in enumerate(changes):
        send(producer, range(10 * at, 10 * at + 10))
        await_delivered(daemon, "level", 10 * at + 10)
        assert daemon.call("set", name=name, settings=settings)["generations"]["envelope"] == 2 + at
    send(producer, range(20, 30))
    producer.finish()
    frames, _ = consumer.drain()
    for at, (gain, run) in enumerate([(1, 3), (2, 3), (2, 5)]):
        level = levels(gain * NOISE[10 * at : 10 * at + 10], run)
        check([frame for frame in frames if frame.generation == 1 + at], envelope(level, 8, 4))
    assert not any(frame.missed for frame in frames)


def test_no_result_is_lost_or_repeated_when_the_engine_and_then_the_daemon_die(start_daemon):
    daemon = start_daemon(envelope_config(length=LINES, hop=LINES, average=1, slots=2))
    consumer, producer = attach(daemon)
    send(producer, range(4))
    os.kill(daemon.status()["engines"][0]["pid"], signal.SIGKILL)
    send(producer, range(4, 8))
    await_delivered(daemon, "level", 8)  # six of its results still wait for the reader
    daemon.kill()
    daemon.launch()
    frames = [consumer.receive() for _ in range(2)]
    send(producer, [8])
    producer.flush()
    frames += [consumer.receive() for _ in range(7)]
    assert [(frame.sequence, frame.missed) for frame in frames] == [(i, 0) for i in range(9)]
    check(frames, envelope(levels(NOISE[:9]), LINES, LINES, 1))
