"""Groups of frames in a live daemon: gaps, slots, live changes, and restarts inside a group."""

import errno
import os
import signal

import numpy as np
import pytest

from harness import SIGPIPED, ControlError, Daemon, section, wait_until
from harness.library import FINISHED, SigpipeError
from model.chain import TOLERANCE

SAMPLES, LINES, REPEATS = 16, 4, 3
FRAMES = np.random.default_rng(15).normal(size=(40, LINES, SAMPLES)).astype(np.float32)


def config(slots=None, repeats=REPEATS, **settings):
    return section("input in", format="f32", samples=SAMPLES, lines=LINES, slots=slots) + section(
        "pipeline out", input="in", window="rect", flip="odd", repeats=repeats, **settings
    )


def attach(daemon):
    return daemon.consumer("out"), daemon.producer("in", "f32", SAMPLES)


def send(producer, sequences, lines=LINES):
    for sequence in sequences:
        producer.send(FRAMES[sequence], lines, tag=100 + sequence)


def check(frame, last, missed=0, repeats=REPEATS, lines=LINES):
    """The frame is the mean of the group that ends with frame `last`."""
    group = [FRAMES[i, :lines][:: -1 if i % 2 else 1] for i in range(last + 1 - repeats, last + 1)]
    expected = np.sqrt(np.mean(np.abs(np.fft.rfft(np.float64(group))) ** 2, axis=0))
    assert (frame.sequence, frame.tag, frame.missed) == (last, 100 + last, missed)
    np.testing.assert_allclose(frame.values[:, 0], expected, 0, TOLERANCE * expected.max())


def await_open_group(daemon, frames):
    def waits():
        stream = daemon.stream("out")
        return stream["open_group"] == stream["in_flight"] == frames

    wait_until(waits, f"{frames} frames to wait for their group")


def test_only_whole_groups_of_equal_frames_are_joined_even_with_the_fewest_slots(start_daemon):
    daemon = start_daemon(config(slots=REPEATS))
    consumer, producer = attach(daemon)
    send(producer, range(4))
    producer.skip()
    send(producer, range(5, 10))
    send(producer, range(10, 15), lines=2)
    send(producer, range(15, 17))
    producer.finish()
    frames, end = consumer.drain()
    assert len(frames) == 3
    check(frames[0], 2)
    check(frames[1], 8, missed=3)
    check(frames[2], 14, missed=3, lines=2)
    assert (end.event, end.missed) == (FINISHED, 2)
    stream = daemon.stream("out")
    assert (stream["delivered"], stream["lost"]["skipped"]) == (9, 1)
    assert 'total{stream="out",cause="incomplete"} 7\n' in daemon.ctl("metrics").stdout


def test_a_producer_that_holds_the_slots_which_its_group_needs_is_told(start_daemon):
    consumer, producer = attach(start_daemon(config(slots=REPEATS)))
    send(producer, range(2))
    slot = producer.acquire()
    with pytest.raises(SigpipeError, match="wait for the rest of their group") as refusal:
        producer.acquire()
    assert refusal.value.errno == errno.EDEADLK
    producer.cancel(slot)
    send(producer, range(2, 6))
    check(consumer.receive(), 2)
    check(consumer.receive(), 5)


@pytest.mark.parametrize(
    ("text", "limit", "words"),
    [
        (config(slots=2), None, "repeats = 3 of out needs that many frames at once"),
        (
            config(repeats=64).replace("lines = 4", "lines = 16384"),
            "32M",
            "64 slots of 1.0 MiB for one group of frames; lower `repeats`",
        ),
    ],
    ids=["slots", "memory"],
)
def test_an_input_that_cannot_hold_a_group_is_refused(text, limit, words):
    with Daemon(text, memory_limit=limit) as daemon:
        ended = daemon.run(SIGPIPED, "--config", daemon.config_path, expect=None)
    assert ended.returncode
    assert words in ended.stderr


def test_default_slots_grow_for_a_group_once_the_producer_has_gone(start_daemon):
    large = config().replace("lines = 4", "lines = 1024")
    daemon = start_daemon(large, memory_limit="4M")
    slots = daemon.stream("in")["slots"]
    producer = daemon.producer("in", "f32", SAMPLES)
    with pytest.raises(ControlError, match=f"more than the {slots} slots of input in"):
        daemon.call("set", name="out", settings={"repeats": slots + 1})
    producer.close()
    daemon.call("set", name="out", settings={"repeats": slots + 1})
    assert daemon.stream("in")["slots"] > slots


def test_an_open_group_outlasts_a_change_unless_it_is_one_of_repeats_or_of_the_input(start_daemon):
    daemon = start_daemon(config())
    consumer, producer = attach(daemon)
    send(producer, range(2))
    daemon.call("set", name="out", settings={"max_latest": 1, "bins": "0:9"})
    send(producer, range(2, 4))
    check(consumer.receive(), 2)
    await_open_group(daemon, 1)
    daemon.call("set", name="out", settings={"repeats": 2})
    send(producer, range(4, 7))
    check(consumer.receive(), 5, missed=1, repeats=2)
    await_open_group(daemon, 1)
    daemon.call("set", name="in", settings={"center_frequency": 1e6, "sample_rate": 1e3})
    send(producer, range(7, 11))
    check(consumer.receive(), 9, missed=2, repeats=2)
    await_open_group(daemon, 1)
    daemon.call("remove", names=["out"])
    end = consumer.receive()
    assert (end.event, end.missed) == (FINISHED, 1)


@pytest.mark.parametrize("fault", ["engine", "crash", "restart"])
def test_a_fault_inside_a_group_loses_nothing(start_daemon, fault):
    daemon = start_daemon(config())
    consumer, producer = attach(daemon)
    send(producer, range(5))
    check(consumer.receive(), 2)
    await_open_group(daemon, 2)
    if fault == "engine":
        engine = daemon.status()["engines"][0]["pid"]
        os.kill(engine, signal.SIGSTOP)
        send(producer, [5])
        wait_until(lambda: daemon.stream("out")["slots_busy"], "the engine to have the group")
        os.kill(engine, signal.SIGKILL)
    else:
        daemon.kill() if fault == "crash" else daemon.stop()
        daemon.launch()
        send(producer, [5])
        producer.flush()
    check(consumer.receive(), 5)
    assert not any(daemon.stream("out")["lost"].values())
