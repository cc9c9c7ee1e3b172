"""What clients see when the daemon restarts, in order or after a crash."""

import errno
import os
import signal

import numpy as np
import pytest

from harness import ABORTED, FINISHED, TIMEOUT, SigpipeError, section, wait_until
from harness.trouble import (
    LINES,
    SAMPLES,
    SLOTS,
    adc,
    assert_right,
    content,
    expect,
    fails_with,
    freeze,
    holdings,
    is_readable,
    open_producer,
    pass_through,
    pipeline,
    send,
    wait_for_stream,
)

CONFIG = adc(wait_for="recorder") + pipeline(wait_for="recorder")
NO_RECONNECT = -1


def recorders(daemon):
    return [daemon.consumer(stream, name="recorder") for stream in ("adc", "out")]


def wait_until_attached(daemon, producer):
    """The library looks for the daemon only inside its calls."""

    def is_attached():
        seen = daemon.stream("adc")["producer"]
        producer.cancel(producer.acquire())
        return seen

    wait_until(is_attached, "the producer to come back")


def reconfigure(daemon, config):
    daemon.config_path.write_text(section("daemon", engine="cpu") + config)
    daemon.restart()


@pytest.mark.sanitize
def test_an_orderly_restart_loses_nothing_not_even_the_frame_being_filled(start_daemon, engine):
    daemon = start_daemon(CONFIG, engine)
    consumers, producer = recorders(daemon), open_producer(daemon)
    send(producer, range(3))
    held = [consumer.next() for consumer in consumers]
    slots, half = [producer.acquire() for _ in range(2)], LINES * SAMPLES
    halves = [content(number).view(np.uint8).ravel() for number in (3, 4)]
    for slot, samples in zip(slots, halves):
        slot.memory[:half] = samples[:half]

    def complete(index):
        slots[index].memory[half:], slots[index].tag = halves[index][half:], 3 + index
        producer.commit(slots[index])

    daemon.stop()
    complete(0)
    daemon.launch()
    wait_until_attached(daemon, producer)
    complete(1)
    send(producer, [5])
    producer.close()
    for consumer, first in zip(consumers, held):
        frames = expect(consumer, range(1, 6))
        assert [(f.sequence, f.resumed) for f in frames] == [(n, n == 3) for n in range(1, 6)]
        first.values = first.result() if first.is_result else first.memory
        assert_right(first)
        consumer.release(first)
        assert consumer.next().event == FINISHED


@pytest.mark.parametrize("crash", [False, True], ids=["stop", "crash"])
def test_flush_sends_the_frame_of_a_producer_that_then_falls_idle(start_daemon, crash):
    daemon = start_daemon(CONFIG)
    consumers, producer = recorders(daemon), open_producer(daemon)
    pass_through(producer, consumers, [0])
    daemon.kill() if crash else daemon.stop()
    daemon.launch()
    send(producer, [1])
    producer.flush()
    for consumer in consumers:
        expect(consumer, [1])


def test_a_commit_that_a_crashed_daemon_never_took_is_sent_again(start_daemon):
    daemon = start_daemon(CONFIG)
    consumers, producer = recorders(daemon), open_producer(daemon)
    pass_through(producer, consumers, range(2))
    freeze(daemon.pid)
    send(producer, range(2, 5))
    daemon.kill()
    daemon.launch()
    producer.close()
    for consumer in consumers:
        expect(consumer, range(2, 5))
        assert consumer.next().event == FINISHED


@pytest.mark.parametrize("then", ["frame", "end"])
def test_a_latest_consumer_learns_what_passed_without_it(start_daemon, then):
    daemon = start_daemon(adc() + pipeline())
    consumer, producer = daemon.consumer("out", latest=True), open_producer(daemon)
    pass_through(producer, [consumer], range(2))
    daemon.restart()
    send(producer, range(2, 40))
    if then == "end":
        producer.close()
    wait_for_stream(daemon, "out", delivered=38)
    if then == "frame":
        wait_until(lambda: times_out(consumer) and daemon.stream("out")["consumers"])
        send(producer, [40])
    news = consumer.receive()
    assert news.missed == 38
    assert news.sequence == 40 if then == "frame" else news.event == FINISHED


def times_out(consumer):
    with fails_with(errno.ETIMEDOUT):
        consumer.next(1)
    return True


def test_a_consumer_that_came_in_mid_session_is_not_told_of_earlier_frames(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    producer = open_producer(daemon)
    send(producer, range(5))
    daemon.restart()
    wait_until_attached(daemon, producer)
    consumer = daemon.consumer("out")
    daemon.restart()
    wait_until(lambda: times_out(consumer) and daemon.stream("out")["consumers"])
    send(producer, [5])
    producer.close()
    expect(consumer, [5])


def test_a_producer_that_went_with_the_daemon_ends_as_aborted_before_the_next(start_daemon):
    daemon = start_daemon(CONFIG)
    consumers, producer = recorders(daemon), open_producer(daemon)
    pass_through(producer, consumers, range(2))
    daemon.stop()
    producer.abort()
    send(open_producer(daemon.launch()), [9])
    for consumer in consumers:
        assert consumer.next().event == ABORTED
        assert expect(consumer, [9])[0].sequence == 0


def test_an_end_that_waits_for_its_consumer_outlasts_a_stop(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"), stop_timeout=TIMEOUT)
    consumer, producer = daemon.consumer("out", name="recorder"), open_producer(daemon)
    pass_through(producer, [consumer], range(2))
    daemon.restart()
    producer.close()
    os.kill(daemon.pid, signal.SIGTERM)
    wait_until(lambda: "stopping" in daemon.stderr)
    assert consumer.next().event == FINISHED
    assert daemon.process.wait(TIMEOUT) == 0


def test_a_stop_waits_for_an_absent_wait_for_consumer(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"), stop_timeout=TIMEOUT)
    send(open_producer(daemon), range(SLOTS + 3))
    os.kill(daemon.pid, signal.SIGTERM)
    wait_until(lambda: daemon.status()["state"] == "stopping")
    expect(daemon.consumer("out", name="recorder"), range(SLOTS + 3))
    assert daemon.process.wait(TIMEOUT) == 0


def test_a_restart_flushes_the_open_average_and_begins_windows_anew(start_daemon):
    keys = {"window": "rect", "wait_for": "recorder"}
    means = pipeline(average=100, scale="power", **keys)
    daemon = start_daemon(adc() + means + pipeline("long", length=3 * SAMPLES, **keys))
    averages, windows = (daemon.consumer(stream, name="recorder") for stream in ("out", "long"))
    producer = open_producer(daemon)
    producer.send(np.full((LINES, SAMPLES), 1, "<i2"))
    daemon.restart()
    producer.send(np.full((LINES, SAMPLES), 2, "<i2"))
    producer.close()

    def summary(consumer):
        frames = consumer.drain()[0]
        return [(f.resumed, f.missed, f.averaged, f.values[:, 0, 0].tolist()) for f in frames]

    assert summary(averages) == [(0, 0, LINES, [SAMPLES**2]), (1, 0, LINES, [4 * SAMPLES**2])]
    # The first frame's last line was in a window that the restart cut off.
    assert summary(windows) == [(0, 0, 1, [3 * SAMPLES]), (1, 1, 1, [6 * SAMPLES])]


def test_a_consumer_follows_another_shape_and_its_held_frame_keeps_the_old(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"))
    consumer, producer = daemon.consumer("out", name="recorder"), open_producer(daemon)
    send(producer, [0])
    old = consumer.next()
    reconfigure(daemon, adc(slots=2, lines=9) + pipeline(wait_for="recorder", bins="0:5"))
    send(producer, [1])
    producer.close()
    assert consumer.receive().values.shape == (LINES, 1, 5)
    assert consumer.info.samples == 5
    old.values = old.result()
    assert_right(old)


def test_clients_that_a_new_config_refuses_learn_why_for_good(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    reconfigure(daemon, adc(samples=32))
    for _ in range(2):
        with fails_with(errno.ENOENT, "out"):
            consumer.next()
        with fails_with(errno.EINVAL, "samples"):
            send(producer, range(2 * SLOTS))
    assert is_readable(consumer) and is_readable(producer)


@pytest.mark.parametrize("patience_ms", [NO_RECONNECT, 50])
@pytest.mark.parametrize("crash", [False, True], ids=["stop", "crash"])
def test_a_client_gives_up_when_told_to_but_first_takes_what_it_has(
    start_daemon, patience_ms, crash
):
    daemon = start_daemon(adc() + pipeline())
    consumer = daemon.consumer("out", reconnect_timeout_ms=patience_ms)
    producer = open_producer(daemon, reconnect_timeout_ms=patience_ms)
    send(producer, range(3))
    wait_for_stream(daemon, "out", frames=3)
    daemon.kill() if crash else daemon.stop()
    expect(consumer, range(3))
    with fails_with(errno.ECONNRESET, "has gone"):
        consumer.next()
    with fails_with(errno.ECONNRESET, "has gone"):
        send(producer, range(2 * SLOTS))
    daemon.launch()
    with fails_with(errno.ECONNRESET):
        producer.close()


def test_finish_says_that_frames_wait_while_the_daemon_is_away(start_daemon):
    daemon = start_daemon(CONFIG)
    consumers, producer = recorders(daemon), open_producer(daemon)
    daemon.stop()
    send(producer, range(SLOTS))
    with fails_with(errno.ETIMEDOUT, "away"):
        producer.acquire(10)
    with fails_with(errno.ETIMEDOUT, "away"):
        producer.finish(10)
    daemon.launch()
    producer.finish()
    for consumer in consumers:
        expect(consumer, range(SLOTS))
        assert consumer.next().event == FINISHED


@pytest.mark.parametrize("crash", [False, True], ids=["stop", "crash"])
def test_loops_around_the_descriptors_survive_restarts_without_a_leak(start_daemon, crash):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"))
    consumer, producer = daemon.consumer("out", name="recorder"), open_producer(daemon)
    pass_through(producer, [consumer], [0])
    before = holdings(os.getpid())

    def when_ready(client, call):
        while True:
            try:
                return call(0)
            except SigpipeError as error:
                assert error.errno == errno.ETIMEDOUT, error
                assert is_readable(client, TIMEOUT)

    for first in range(1, 9 * SLOTS, 3 * SLOTS):
        daemon.kill() if crash else daemon.stop()
        daemon.launch()
        for numbers in np.split(np.arange(first, first + 3 * SLOTS), [SLOTS + 1, 2 * SLOTS]):
            for number in numbers.tolist():
                when_ready(producer, lambda ms, n=number: send(producer, [n], timeout_ms=ms))
            for number in numbers:
                frame = when_ready(consumer, consumer.receive)
                assert (frame.sequence, frame.missed) == (number, 0)
                assert_right(frame)
    assert holdings(os.getpid()) <= before


def test_flush_sends_a_frame_that_was_being_filled_at_the_restart(start_daemon):
    daemon = start_daemon(adc(wait_for="raw"))
    producer = open_producer(daemon)
    slot = producer.acquire()
    slot.memory[:] = 7
    daemon.restart()
    producer.commit(slot)
    producer.flush()
    assert set(daemon.consumer("adc", name="raw").receive().values) == {7}
