"""Who waits and who loses when a consumer is slow, and how every frame is accounted for."""

import errno
import os

import numpy as np
import pytest

from harness import ABORTED, FINISHED, FRAME, wait_until
from harness.trouble import (
    LINES,
    SAMPLES,
    SLOTS,
    Forked,
    adc,
    assert_right,
    content,
    expect,
    fails_with,
    is_readable,
    open_producer,
    pass_through,
    pipeline,
    problems,
    send,
    wait_for_stream,
)

CONFIG = adc() + pipeline()
NO_LOSS = {"skipped": 0, "failed": 0, "too_short": 0, "disabled": 0}


def consumer_status(daemon, stream, name):
    return next(c for c in daemon.stream(stream)["consumers"] if c["name"] == name)


def test_a_slow_lossless_consumer_holds_the_producer_back_and_is_named(start_daemon):
    daemon = start_daemon(CONFIG)
    slow, quick = daemon.consumer("out", name="slow"), daemon.consumer("out", name="quick")
    producer = open_producer(daemon)
    send(producer, range(2 * SLOTS))
    expect(quick, range(SLOTS))
    wait_for_stream(daemon, "out", held_by=["slow"], slots_busy=SLOTS, in_flight=SLOTS)
    wait_for_stream(daemon, "adc", held_by=["out"], slots_busy=SLOTS)
    with fails_with(errno.ETIMEDOUT):
        producer.acquire(20)
    expect(slow, range(2 * SLOTS))
    expect(quick, range(SLOTS, 2 * SLOTS))
    wait_for_stream(daemon, "out", held_by=[], held_s=0, slots_busy=0, lost=NO_LOSS)


def test_a_consumer_that_leaves_frees_the_stream(start_daemon):
    daemon = start_daemon(CONFIG)
    slow, producer = daemon.consumer("out"), open_producer(daemon)
    send(producer, range(2 * SLOTS))
    slow.next()
    slow.close()
    wait_for_stream(daemon, "out", frames=2 * SLOTS, slots_busy=0, consumers=[])
    assert not problems(daemon).keys() - {"stall"}


def test_skips_reach_every_consumer_and_status(start_daemon):
    daemon = start_daemon(CONFIG)
    consumers = daemon.consumer("adc"), daemon.consumer("out"), daemon.consumer("out", latest=True)
    producer = open_producer(daemon)
    producer.skip(2)
    wait_for_stream(daemon, "adc", produced=2)
    for number, missed in (2, 2), (3, 0), (2**40, 2**40 - 4):
        producer.skip(missed if number > 2 else 0)
        send(producer, [number])
        assert all(expect(c, [number], missed)[0].sequence == number for c in consumers)
    producer.skip(5)
    producer.close()
    assert [(end.event, end.missed) for end in (c.next() for c in consumers)] == [(FINISHED, 5)] * 3
    for name in ("adc", "out"):
        wait_for_stream(daemon, name, delivered=3, lost={**NO_LOSS, "skipped": 2**40 + 3})


def test_the_skips_of_a_producer_that_dies_are_counted(start_daemon):
    daemon = start_daemon(CONFIG)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    pass_through(producer, [consumer], [0])
    producer.skip(4)
    producer.abort()
    end = consumer.next()
    assert (end.event, end.missed) == (ABORTED, 4)


def test_a_frame_too_short_for_its_recipe_is_lost_to_that_pipeline_alone(start_daemon):
    config = adc(lines=18) + pipeline() + pipeline("picky", fixed_pattern="min-variance")
    daemon = start_daemon(config)
    plain, picky = daemon.consumer("out"), daemon.consumer("picky")
    producer = open_producer(daemon)
    for number, lines in enumerate([18, 3, 18]):
        producer.send(content(number), lines, number)
    assert [plain.receive().missed for _ in range(3)] == [0, 0, 0]
    assert [(f.sequence, f.missed) for f in (picky.receive(), picky.receive())] == [(0, 0), (2, 1)]
    wait_for_stream(daemon, "picky", delivered=2, lost={**NO_LOSS, "too_short": 1})


@pytest.mark.parametrize("border", ["finish", "abort", "skip"])
def test_no_average_or_window_crosses_an_end_or_a_gap(start_daemon, border):
    means = pipeline(window="rect", average=1000, scale="power")
    daemon = start_daemon(adc() + means + pipeline("long", window="rect", length=3 * SAMPLES))
    averages, windows = daemon.consumer("out"), daemon.consumer("long")
    producer = open_producer(daemon)
    producer.send(np.full((LINES, SAMPLES), 1, "<i2"))
    getattr(producer, border)()
    if border != "skip":
        producer = open_producer(daemon)
    producer.send(np.full((LINES, SAMPLES), 2, "<i2"))
    producer.close()

    def two_frames(consumer):
        events = [consumer.receive() for _ in range(2 if border == "skip" else 3)]
        return [event for event in events if event.event == FRAME]

    first, second = two_frames(averages)
    assert (first.averaged, second.averaged) == (LINES, LINES)
    assert (first.values[0, 0, 0], second.values[0, 0, 0]) == (SAMPLES**2, (2 * SAMPLES) ** 2)
    levels = [frame.values[:, 0, 0].tolist() for frame in two_frames(windows)]
    assert levels == [[3 * SAMPLES], [2 * 3 * SAMPLES]]


@pytest.mark.sanitize
@pytest.mark.parametrize("stream", ["adc", "out"])
def test_latest_consumers_slow_nobody_and_their_frames_stay_whole(start_daemon, stream):
    daemon = start_daemon(adc(slots=2) + pipeline(slots=2))
    producer, lossless = open_producer(daemon), daemon.consumer(stream)
    viewers, held = [], []
    for number in range(4):
        viewers.append(daemon.consumer(stream, latest=True, name=f"viewer{number}"))
        pass_through(producer, [lossless], [number])
        held.append(viewers[-1].next())
    with fails_with(errno.EBUSY, "max_latest"):
        daemon.consumer(stream, latest=True)
    pass_through(producer, [lossless], range(4, 50))
    with fails_with(errno.EDEADLK):
        viewers[0].next()
    for number, (viewer, frame) in enumerate(zip(viewers, held)):
        frame.values = frame.result() if frame.is_result else frame.memory
        assert frame.tag == number
        assert_right(frame)
        viewer.release(frame)
        expect(viewer, [49], missed=48 - number)
        assert consumer_status(daemon, stream, f"viewer{number}")["missed"] == 48 - number
    assert daemon.stream(stream)["lost"] == NO_LOSS


def test_a_latest_consumer_gets_the_last_frame_and_then_the_end(start_daemon):
    daemon = start_daemon(CONFIG)
    viewer, lossless = daemon.consumer("out", latest=True), daemon.consumer("out")
    with open_producer(daemon) as producer:
        send(producer, range(5))
    lossless.drain()
    daemon.status()  # comes after the pass that filled the mailbox
    expect(viewer, [4], missed=4)
    assert viewer.next().event == FINISHED


def test_a_latest_consumer_learns_of_an_end_that_a_newer_frame_displaced(start_daemon):
    daemon = start_daemon(CONFIG)
    viewer, producer = daemon.consumer("out", latest=True), open_producer(daemon)
    pass_through(producer, [viewer], [0])
    producer.abort()
    send(open_producer(daemon), [7])
    wait_for_stream(daemon, "out", frames=2)
    assert viewer.next().event == ABORTED
    expect(viewer, [7])


@pytest.mark.parametrize("stream", ["adc", "out"])
def test_wait_for_keeps_frame_0_until_every_name_has_come(start_daemon, stream):
    names = {stream: {"wait_for": "one two"}}
    daemon = start_daemon(adc(**names.get("adc", {})) + pipeline(**names.get("out", {})))
    producer = open_producer(daemon)
    send(producer, range(SLOTS))
    wait_for_stream(daemon, stream, held_by=["one", "two"])
    assert not consumer_status(daemon, stream, "one")["attached"]
    expect(daemon.consumer(stream, name="one"), range(SLOTS))
    wait_for_stream(daemon, stream, held_by=["two"])
    with fails_with(errno.EBUSY, f"process {os.getpid()}"):
        daemon.consumer(stream, name="one")
    with fails_with(errno.EINVAL, "wait_for"):
        daemon.consumer(stream, name="two", latest=True)
    expect(daemon.consumer(stream, name="two"), range(SLOTS))
    wait_for_stream(daemon, stream, held_by=[], slots_busy=0)


@pytest.mark.sanitize
def test_a_successor_gets_what_was_not_released_and_the_end(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"))
    with open_producer(daemon) as producer:
        send(producer, range(5))

    def first():
        consumer = daemon.consumer("out", name="recorder")
        frames = [consumer.next() for _ in range(6)]
        consumer.release(frames[0])
        consumer.release(frames[2])
        yield frames[-1].event

    with Forked(first()) as predecessor:
        assert predecessor.step() == FINISHED
    successor = daemon.consumer("out", name="recorder")
    expect(successor, [1, 3, 4])
    assert successor.next().event == FINISHED


def test_a_successor_is_not_stopped_by_the_end_that_its_predecessor_did_not_wait_for(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"))
    for _ in range(3):
        with daemon.consumer("out", name="recorder") as consumer:
            with open_producer(daemon) as producer:
                send(producer, range(3))
            expect(consumer, range(3))


def test_hold_timeout_drops_the_holder_alone_and_tells_it(start_daemon):
    daemon = start_daemon(adc() + pipeline(hold_timeout=0.1))
    stuck, quick = daemon.consumer("out", name="stuck"), daemon.consumer("out")
    producer = open_producer(daemon)
    pass_through(producer, [quick], [0])
    held = stuck.next()
    pass_through(producer, [quick], [1])
    expect(stuck, [1])
    pass_through(producer, [quick], range(2, 3 * SLOTS))
    for call in (lambda: stuck.release(held), stuck.next):
        with fails_with(errno.ECONNABORTED, "hold_timeout"):
            call()
    assert is_readable(stuck)
    assert daemon.stream("out")["dropped"] == {"clients": 1, "frames": SLOTS}
    assert "loss" in problems(daemon)
    wait_until(lambda: "dropped stuck" in daemon.stderr)


def test_hold_timeout_gives_up_on_a_name_and_tells_it_the_gap_later(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder", hold_timeout=0.05))
    producer = open_producer(daemon)
    send(producer, range(5 * SLOTS))
    wait_for_stream(daemon, "out", frames=5 * SLOTS, dropped={"clients": 0, "frames": 5 * SLOTS})
    assert "none is kept for recorder" in problems(daemon)["loss"]
    recorder = daemon.consumer("out", name="recorder")
    send(producer, [5 * SLOTS])
    expect(recorder, [5 * SLOTS], missed=5 * SLOTS)


def test_hold_timeout_frees_a_producer_that_keeps_buffers_queued(start_daemon):
    """A camera commits its oldest buffer only once it has queued another."""
    daemon = start_daemon(adc(hold_timeout=0.05))
    stuck, producer = daemon.consumer("adc"), open_producer(daemon)
    queue = [producer.acquire(), producer.acquire()]
    for _ in range(3 * SLOTS):
        queue.append(producer.acquire())
        producer.commit(queue.pop(0))
    with fails_with(errno.ECONNABORTED, "hold_timeout"):
        stuck.next()


def test_a_producer_that_waits_with_buffers_queued_is_held_back_and_not_stalled(start_daemon):
    daemon = start_daemon(adc(stall_timeout=0.02))
    consumer, producer = daemon.consumer("adc", name="slow"), open_producer(daemon)
    producer.acquire()
    send(producer, range(SLOTS - 1))
    with fails_with(errno.ETIMEDOUT):
        producer.acquire(50)
    wait_for_stream(daemon, "adc", held_by=["slow"])
    assert "stall" not in problems(daemon)
    expect(consumer, range(SLOTS - 1))
    assert "stall" in wait_until(lambda: problems(daemon))
