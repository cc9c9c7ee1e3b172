"""What the next daemon makes of the frames that were in flight: all of them, or their count."""

import errno
import os
import signal

import numpy as np
import pytest

from harness import ABORTED, FINISHED, TIMEOUT, wait_until
from harness.trouble import (
    LINES,
    SAMPLES,
    SLOTS,
    Forked,
    adc,
    expect,
    fails_with,
    freeze,
    open_producer,
    pass_through,
    pipeline,
    problems,
    send,
    serving_engine,
    wait_for_stream,
)

FRAME_SAMPLES = LINES * SAMPLES
AWAITED = adc() + pipeline(wait_for="recorder")
ENDINGS = pytest.mark.parametrize("crash", [False, True], ids=["stop", "crash"])


def restart(daemon, crash=True):
    daemon.kill() if crash else daemon.stop()
    daemon.launch()


def strand(daemon, producer, numbers):
    """Sends frames that the engine does not get to."""
    freeze(serving_engine(daemon)["pid"])
    send(producer, numbers)
    wait_for_stream(daemon, "out", in_flight=len(numbers))


@pytest.mark.sanitize
@pytest.mark.parametrize("name", ["recorder", "visitor"])
def test_frames_in_flight_come_once_and_in_order(start_daemon, engine, name):
    wait_for = name if name == "recorder" else None
    config = adc(wait_for=wait_for) + pipeline(wait_for=wait_for)
    daemon = start_daemon(config, engine, job_timeout=TIMEOUT)
    consumers = [daemon.consumer(stream, name=name) for stream in ("adc", "out")]
    producer = open_producer(daemon)
    send(producer, range(2))
    wait_for_stream(daemon, "out", frames=2)
    strand(daemon, producer, range(2, 5))
    daemon.kill()
    producer.skip(2)
    daemon.launch()
    send(producer, [7])
    producer.close()
    for consumer in consumers:
        expect(consumer, range(5))
        expect(consumer, [7], missed=2)
        end = consumer.receive()
        assert (end.event, end.missed) == (FINISHED, 0)


@ENDINGS
def test_a_lossless_consumer_holds_the_stream_until_it_is_back(start_daemon, crash):
    daemon = start_daemon(adc() + pipeline())
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    pass_through(producer, [consumer], range(2))
    restart(daemon, crash)
    send(producer, range(2, 2 + 2 * SLOTS))
    with fails_with(errno.ETIMEDOUT):
        producer.acquire(20)
    assert not daemon.stream("out")["consumers"][0]["attached"]
    expect(consumer, range(2, 2 + 2 * SLOTS))


@pytest.mark.parametrize("how", ["closed", "killed"])
def test_one_that_went_meanwhile_holds_nothing(start_daemon, how):
    daemon = start_daemon(adc() + pipeline())

    def visit():
        consumer = daemon.consumer("out")
        yield
        consumer.close()
        yield

    with Forked(visit()) as visitor:
        visitor.step()
        producer = open_producer(daemon)
        daemon.kill()
        visitor.step() if how == "closed" else visitor.kill()
        daemon.launch()
        send(producer, range(4 * SLOTS))
    assert not daemon.stream("out")["consumers"]


@pytest.mark.sanitize
@ENDINGS
def test_frames_kept_for_an_absent_name_outlast_restarts_while_their_producer_lives(
    start_daemon, crash
):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder", slots=200), stop_timeout=0.05)
    producer = open_producer(daemon)
    for first in (0, 100):  # many more than the input's slots, so the library has copies
        send(producer, range(first, first + 100))
        wait_for_stream(daemon, "out", frames=first + 100)
        restart(daemon, crash)
    producer.close()
    recorder = daemon.consumer("out", name="recorder")
    expect(recorder, range(200))
    assert recorder.receive().event == FINISHED


@ENDINGS
@pytest.mark.parametrize("sessions", [1, 3])
def test_once_their_producers_have_gone_the_name_gets_their_count(start_daemon, crash, sessions):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder", slots=200), stop_timeout=0.05)
    for _ in range(sessions):
        with open_producer(daemon) as producer:
            send(producer, range(60))
    for _ in range(2):
        restart(daemon, crash)
    assert daemon.stream("out")["dropped"]["frames"] == 60 * sessions and "loss" in problems(daemon)
    daemon.consumer("out", name="recorder").close()  # it has read nothing
    with daemon.consumer("out", name="recorder") as recorder:
        end = recorder.receive()
        assert (end.event, end.missed) == (FINISHED, 60 * sessions)
    restart(daemon, crash)
    pass_through(open_producer(daemon), [daemon.consumer("out", name="recorder")], [0])


@pytest.mark.parametrize("latest", [False, True], ids=["lossless", "latest"])
def test_a_producer_that_dies_too_leaves_an_exact_count_at_once(start_daemon, latest):
    daemon = start_daemon(adc() + pipeline(), job_timeout=TIMEOUT)
    consumer = daemon.consumer("out", latest=latest)

    def produce():
        producer = open_producer(daemon)
        for numbers in ([0], [1, 2], [3, 4, 5]):
            yield send(producer, numbers)

    with Forked(produce()) as producer:
        producer.step()
        expect(consumer, [0])
        freeze(serving_engine(daemon)["pid"])
        producer.step()
        daemon.kill()
        producer.step()  # no daemon ever sees these
    daemon.launch()
    end = consumer.receive()
    assert (end.event, end.missed) == (ABORTED, 5)
    assert "aborted" in problems(daemon)


def test_finish_waits_for_the_results_and_sends_them_again(start_daemon):
    daemon = start_daemon(adc() + pipeline(), job_timeout=TIMEOUT)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    strand(daemon, producer, range(5))
    with fails_with(errno.ETIMEDOUT):
        producer.finish(50)
    producer.flush()
    restart(daemon)
    producer.finish()
    expect(consumer, range(5))
    assert consumer.receive().event == FINISHED


@pytest.mark.parametrize("comes_back", [False, True], ids=["while away", "once back"])
def test_a_successor_gets_just_what_a_name_had_not_released(start_daemon, comes_back):
    daemon = start_daemon(AWAITED)
    producer = open_producer(daemon)

    def record():
        recorder = daemon.consumer("out", name="recorder")
        yield
        expect(recorder, range(2))
        held = [recorder.next() for _ in range(2)]
        yield
        assert recorder.next().tag == 4
        recorder.release(held[0])
        yield

    with Forked(record()) as recorder:
        recorder.step()
        send(producer, range(4))
        wait_for_stream(daemon, "out", frames=4)
        daemon.kill()
        recorder.step()
        if comes_back:
            daemon.launch()
            send(producer, [4])
            producer.flush()
            recorder.step()
    if not comes_back:
        daemon.launch()
        send(producer, [4])
    producer.flush()
    expect(daemon.consumer("out", name="recorder"), range(3 if comes_back else 2, 5))


def test_an_open_average_is_lost_with_an_exact_count(start_daemon):
    daemon = start_daemon(adc() + pipeline(average=3 * LINES))
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    send(producer, range(5))
    wait_for_stream(daemon, "out", delivered=5)
    restart(daemon)
    send(producer, range(5, 8))
    producer.close()
    frames, end = consumer.drain()
    assert [(frame.sequence, frame.missed) for frame in frames] == [(2, 0), (7, 2)]
    assert end.missed == 0 and daemon.stream("out")["dropped"]["frames"] == 2
    assert "out goes without 2 frames from frame 3 on" in daemon.stderr


@ENDINGS
@pytest.mark.parametrize(
    ("settings", "part_of_the_next"),
    [
        ({"length": 4 * FRAME_SAMPLES, "hop": FRAME_SAMPLES}, 3),
        ({"length": SAMPLES, "hop": SAMPLES // 2}, 1),
        ({"length": 3 * SAMPLES}, 1),
        ({"length": 2 * SAMPLES}, 0),
        ({"average": 3}, 1),
        ({"average": 2}, 0),
        ({"average": 2, "length": 2 * FRAME_SAMPLES, "hop": FRAME_SAMPLES}, 1),
    ],
)
def test_frames_that_an_unfinished_result_had_begun_with_count_as_missed(
    start_daemon, crash, settings, part_of_the_next
):
    daemon = start_daemon(adc() + pipeline(slots=32, **settings))
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    send(producer, range(7))
    wait_for_stream(daemon, "out", delivered=7)
    restart(daemon, crash)
    send(producer, range(7, 12))
    producer.close()
    frames, end = consumer.drain()
    if not crash and settings == {"average": 3}:
        part_of_the_next = 0  # an orderly stop publishes the open run
    assert [frame.missed for frame in frames if frame.resumed] == [part_of_the_next]
    assert sum(frame.missed for frame in [*frames, end]) == part_of_the_next
    assert daemon.stream("out")["dropped"]["frames"] == part_of_the_next


def test_a_restart_after_the_last_frame_cuts_no_window(start_daemon):
    daemon = start_daemon(adc() + pipeline(length=SAMPLES, hop=SAMPLES // 2))
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    send(producer, range(3))
    wait_for_stream(daemon, "out", delivered=3)
    restart(daemon)
    producer.close()
    frames, end = consumer.drain()
    assert len(frames) == 3 and (end.event, end.missed) == (FINISHED, 0)


def test_a_producer_that_has_not_come_back_shows_as_stalled(start_daemon):
    daemon = start_daemon(adc(stall_timeout=0.05) + pipeline())
    producer = open_producer(daemon, name="camera")
    restart(daemon)
    assert daemon.stream("adc")["producer"]["attached"] is False
    assert "camera (process" in wait_until(lambda: problems(daemon).get("stall"))
    assert "awaited" in daemon.ctl("status").stdout
    send(producer, [0])
    producer.flush()
    assert wait_for_stream(daemon, "adc", frames=1)["producer"]["attached"]


def test_frames_that_come_again_keep_the_settings_of_their_commit(start_daemon):
    daemon = start_daemon(adc(sample_rate=1e6) + pipeline(wait_for="recorder", window="rect"))
    producer, ones = open_producer(daemon), np.ones((LINES, SAMPLES), "<i2")
    gains = [1, 10, 3, 7]
    for gain in gains[:3]:
        daemon.call("set", name="adc", settings={"gain": gain})
        producer.send(ones)
    wait_for_stream(daemon, "out", frames=3)
    for _ in range(2):
        restart(daemon)
    daemon.call("set", name="adc", settings={"gain": gains[3]})
    producer.flush()
    producer.send(ones)
    recorder = daemon.consumer("out", name="recorder")
    for gain in gains:
        frame = recorder.receive()
        assert (frame.missed, frame.values[0, 0, 0]) == (0, gain * SAMPLES)
        labels = daemon.call("get", name="out", generation=frame.generation)
        assert np.all(np.array(labels["input"]["settings"]["gain"]) == gain)


def test_a_stopped_producer_keeps_its_input_through_a_restart(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    producer = open_producer(daemon)
    restart(daemon)
    with fails_with(errno.EBUSY, "has a producer already"):
        open_producer(daemon)
    producer.abort()
    open_producer(daemon)


@pytest.mark.parametrize("damage", [b"", b"\xff" * 2**20], ids=["empty", "junk"])
def test_without_a_checkpoint_nothing_is_repeated_and_the_gap_is_exact(start_daemon, damage):
    daemon = start_daemon(AWAITED)
    consumer, producer = daemon.consumer("out", name="recorder"), open_producer(daemon)
    send(producer, range(4))
    wait_for_stream(daemon, "out", frames=4)
    os.kill(daemon.pid, signal.SIGSTOP)
    expect(consumer, range(4))
    daemon.kill()
    (daemon.runtime_dir / "handover/checkpoint").write_bytes(damage)
    daemon.launch()
    producer.skip()
    send(producer, [5])
    producer.flush()
    expect(consumer, [5], missed=1)
