"""What one client or change must not do to the others, and what operators see of it."""

import contextlib
import ctypes
import errno
import os
import signal

import numpy as np
import pytest

from harness import ABORTED, FINISHED, FRAME, TIMEOUT, SigpipeError, wait_until
from harness.trouble import (
    LINES,
    SAMPLES,
    SLOTS,
    Forked,
    RiggedDaemon,
    adc,
    assert_right,
    content,
    expect,
    fails_with,
    freeze,
    holdings,
    open_producer,
    pass_through,
    pipeline,
    problems,
    send,
    serving_engine,
    wait_for_stream,
)
from model.chain import TOLERANCE

MANY = 10 * SLOTS


def replace_engine(daemon):
    engine = serving_engine(daemon)
    os.kill(engine["pid"], signal.SIGKILL)
    serving_engine(daemon, restarts=engine["restarts"] + 1)


def account(consumer):
    """Reads to the end, checks each frame and its gap, and gives how many came."""
    frames, end = consumer.drain()
    position = 0
    for frame in frames:
        assert frame.sequence == position + frame.missed
        assert_right(frame)
        position = frame.sequence + 1
    assert (end.event, position + end.missed) == (FINISHED, MANY)
    return len(frames)


@pytest.mark.sanitize
@pytest.mark.parametrize("main", ["adc", "out"])
@pytest.mark.parametrize("side", ["adc", "out", "other"])
def test_where_the_producer_cannot_wait_the_laggard_alone_loses_frames(start_daemon, main, side):
    daemon = start_daemon(adc() + pipeline() + pipeline("other"))
    recorder, laggard = daemon.consumer(main), daemon.consumer(side, name="less")
    producer = open_producer(daemon)
    producer.cannot_wait()
    pass_through(producer, [recorder], [0])
    in_hand = laggard.next()
    for number in range(1, MANY):
        send(producer, [number])
        expect(recorder, [number])
    producer.close()
    in_hand.values = in_hand.result() if in_hand.is_result else in_hand.memory
    assert_right(in_hand)

    frames, end = laggard.drain()
    lost = sum(frame.missed for frame in [*frames, end])
    assert 1 + len(frames) + lost == MANY and lost >= MANY - 3 * SLOTS
    for frame in frames:
        assert_right(frame)
    stream = daemon.stream(side)
    assert stream["dropped"]["frames"] == stream["consumers"][-1]["missed"] == lost
    assert "lagged" in problems(daemon)["loss"] and "less (process" in daemon.stderr


def test_a_skip_for_want_of_a_slot_says_that_the_producer_cannot_wait(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    recorder, laggard = daemon.consumer("adc"), daemon.consumer("adc")
    producer = open_producer(daemon)
    pass_through(producer, [recorder], range(SLOTS))
    with fails_with(errno.ETIMEDOUT):
        producer.acquire(0)
    producer.skip()
    send(producer, [SLOTS + 1])
    expect(recorder, [SLOTS + 1], missed=1)
    pass_through(producer, [recorder], range(SLOTS + 2, MANY))
    producer.close()
    assert account(laggard) <= SLOTS


@pytest.mark.parametrize("case", ["can wait", "wait_for", "alone"])
def test_otherwise_a_laggard_still_holds_the_stream(start_daemon, case):
    daemon = start_daemon(adc(wait_for="slow" if case == "wait_for" else None))
    laggard = daemon.consumer("adc", name="slow")
    others = [] if case == "alone" else [daemon.consumer("adc")]
    producer = open_producer(daemon)
    if case != "can wait":
        producer.cannot_wait()
    pass_through(producer, others, range(SLOTS))
    with fails_with(errno.ETIMEDOUT):
        producer.acquire(50)
    expect(laggard, range(SLOTS))


def test_a_consumer_cannot_take_every_slot_from_a_producer_that_cannot_wait(start_daemon):
    daemon = start_daemon(adc())
    recorder, hoarder = daemon.consumer("adc"), daemon.consumer("adc")
    producer = open_producer(daemon)
    producer.cannot_wait()
    held = 0
    for number in range(MANY):
        pass_through(producer, [recorder], [number])
        with contextlib.suppress(SigpipeError):
            held += hoarder.next(0).event == FRAME
    assert SLOTS // 2 <= held <= SLOTS * 3 // 4


# ---- Changes ----


@pytest.mark.sanitize
def test_an_inputs_settings_belong_to_a_frame_from_its_commit(start_daemon, engine):
    config = adc(sample_rate=2e6, center_frequency=1e6) + pipeline(window="rect", slots=2)
    daemon = start_daemon(config, engine)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    before = holdings(daemon.pid)
    tunings = [(1e6, 1), (1e6, 1), (1e6, 1), (433e6, 10), (868e6, 10), (868e6, 2), (868e6, 2)]
    for frequency, gain in tunings:
        daemon.call("set", name="adc", settings={"center_frequency": frequency, "gain": gain})
        producer.send(np.ones((LINES, SAMPLES), "<i2"))
    replace_engine(daemon)
    for frequency, gain in tunings:
        frame = consumer.receive()
        assert (frame.missed, frame.values[0, 0, 0]) == (0, gain * SAMPLES)
        labels = daemon.call("get", name="out", generation=frame.generation)
        assert labels["input"]["settings"]["center_frequency"] == frequency
    wait_until(lambda: holdings(daemon.pid) <= before, "the earlier plans to be freed")


@pytest.mark.parametrize(
    ("stream", "change"),
    [("out", {"slots": 100}), ("out", {"max_latest": 1}), ("adc", {"consumers": "0"})],
    ids=["slots", "max_latest", "rights"],
)
@pytest.mark.parametrize("keys", [{"length": 10 * LINES * SAMPLES}, {"average": 10 * LINES}])
def test_a_change_that_leaves_the_recipe_alone_cuts_nothing(
    start_daemon, engine, keys, stream, change
):
    daemon = start_daemon(adc(consumers="0,1") + pipeline(window="rect", **keys), engine)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    send(producer, range(9))
    daemon.call("set", name=stream, settings=change)
    send(producer, [9])
    producer.close()
    (frame,), end = consumer.drain()
    samples = np.concatenate([content(number) for number in range(10)]).astype(float)
    lines = samples.reshape(-1, keys.get("length", SAMPLES))
    expected = np.sqrt((abs(np.fft.rfft(lines)) ** 2).mean(axis=0))
    assert (frame.sequence, frame.missed, end.missed) == (9, 0, 0)
    assert abs(frame.values[0, 0] - expected).max() <= TOLERANCE * expected.max()


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("stream", "key"), [("adc", "producers"), ("adc", "consumers"), ("out", "consumers")]
)
def test_losing_a_right_moves_the_stream_and_costs_the_others_nothing(start_daemon, stream, key):
    rights = {"consumers": "0,1", "wait_for": "late"}
    daemon = start_daemon(adc(producers="0,1", **rights) + pipeline(**rights))
    visitor, producer = daemon.consumer(stream), open_producer(daemon)
    send(producer, range(3))
    old, unfinished = visitor.next(), producer.acquire()
    mapping = np.frombuffer((ctypes.c_uint8 * (old.bytes * SLOTS)).from_address(old.data), np.uint8)
    wait_for_stream(daemon, "out", frames=3)
    daemon.call("set", name=stream, settings={key: "0"})
    unfinished.memory[:], unfinished.tag = content(3).view(np.uint8).ravel(), 3
    producer.commit(unfinished)
    producer.flush()
    before = mapping.copy()
    send(producer, range(4, SLOTS))
    expect(visitor, range(1, SLOTS))
    for name in ("adc", "out"):
        expect(daemon.consumer(name, name="late"), range(SLOTS))
    assert (mapping == before).all()


# ---- Operators ----


def test_a_newcomer_gets_no_end_mark_that_only_waited_for_its_self_test(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    witness, producer = daemon.consumer("out"), open_producer(daemon)
    pass_through(producer, [witness], range(3))
    engine = serving_engine(daemon)["pid"]
    freeze(engine)
    producer.abort()
    wait_for_stream(daemon, "adc", producer=None)
    newcomer = daemon.consumer("out")
    os.kill(engine, signal.SIGCONT)
    assert witness.receive().event == ABORTED
    pass_through(open_producer(daemon), [witness, newcomer], range(3))


def test_a_killed_producer_shows_until_the_next_one_comes(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    consumer = daemon.consumer("out")

    def produce():
        yield send(open_producer(daemon, name="camera"), range(3))

    with Forked(produce()) as producer:
        producer.step()
    assert consumer.drain()[1].event == ABORTED
    assert "camera (process" in problems(daemon)["aborted"]
    assert daemon.stream("adc")["aborted"] == 1
    wait_until(lambda: "died or aborted after 3 frames" in daemon.stderr)
    open_producer(daemon).close()
    assert not problems(daemon) and daemon.stream("adc")["aborted"] == 1


def test_no_number_of_clients_keeps_an_engine_from_being_replaced():
    config = adc() + "".join(pipeline(f"out{number}") for number in range(4))
    with RiggedDaemon(config, under=["prlimit", "--nofile=128"], job_timeout=TIMEOUT) as daemon:
        first, producer = daemon.launch().consumer("out0"), open_producer(daemon)
        with fails_with(errno.EBUSY, "limit of open files"):
            for number in range(100):
                daemon.consumer(f"out{number % 4}")
        for number in range(3):
            replace_engine(daemon)
            pass_through(producer, [first], [number])
