"""An array that the user keeps never dangles or changes, and never hangs the stream."""

import gc
import os
import queue
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from harness import TIMEOUT, wait_until
from python_fixtures import SLOTS, daemon, ramp, sigpipe

__all__ = ["daemon", "sigpipe"]  # fixtures
pytestmark = pytest.mark.filterwarnings("error")


def is_shared(array):
    """Whether the kernel says that it lies in shared memory."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, rights = line.split()[:2]
        start, end = (int(address, 16) for address in span.split("-"))
        if start <= array.__array_interface__["data"][0] < end:
            return rights.endswith("s")
    raise AssertionError("the array dangles")


def rewrite_every_slot(producer, consumer=None):
    for i in range(100, 100 + 2 * SLOTS):
        producer.send(ramp(i), timeout=TIMEOUT)
        if consumer:
            assert_array_equal(consumer.receive(TIMEOUT).data, ramp(i))


def held(daemon):
    return sum(consumer["held"] for consumer in daemon.stream("bare")["consumers"])


@pytest.fixture
def consumer(sigpipe, daemon):
    with sigpipe.Consumer("bare") as consumer:
        yield consumer


@pytest.fixture
def producer(sigpipe, daemon):
    producer = sigpipe.Producer("bare")
    yield producer
    producer.abort()


def test_a_slice_alone_holds_its_slot_and_is_a_read_only_view(daemon, consumer, producer):
    producer.send(ramp(0))
    part = memoryview(next(consumer).data[1:3].T[5])
    rewrite_every_slot(producer, consumer)
    assert part.tolist() == ramp(0)[1:3, 5].tolist()
    assert is_shared(np.asarray(part))
    with pytest.raises(ValueError, match="WRITEABLE"):
        part.obj.flags.writeable = True
    wait_until(lambda: held(daemon) == 1)
    del part
    wait_until(lambda: held(daemon) == 0)


@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_an_array_outlives_its_consumer_and_frees_the_stream(sigpipe, daemon, producer, ending):
    consumer = sigpipe.Consumer("bare")
    producer.send(ramp(0))
    producer.send(ramp(1))
    kept = [next(consumer).data[::2], next(consumer).data[::2]]
    if ending == "closed":
        consumer.close()
    del consumer
    rewrite_every_slot(producer)
    assert_array_equal(kept, [ramp(0)[::2], ramp(1)[::2]])


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_arrays_outlive_their_daemon_and_new_frames_are_new(
    sigpipe, daemon, consumer, producer, ending
):
    def consumer_is_back():
        with pytest.raises(sigpipe.Timeout):
            consumer.receive(0)
        return daemon.stream("bare")["consumers"]

    def restart():
        getattr(daemon, ending)()
        daemon.launch()
        wait_until(consumer_is_back)
        reader = threading.Thread(target=lambda: any(frame.tag for frame in consumer), daemon=True)
        reader.start()
        # A producer with slots to spare looks for the daemon only as it sends.
        wait_until(lambda: producer.send(ramp(9)) or daemon.stream("bare")["producer"])
        producer.send(ramp(9), tag=1)
        reader.join(TIMEOUT)

    producer.send(ramp(0))
    kept, slot = next(consumer).data, producer.acquire()
    slot.data[:] = ramp(1)
    restart()
    slot.commit()
    producer.send(ramp(2))
    assert_array_equal([next(consumer).data, next(consumer).data], [ramp(1), ramp(2)])
    rewrite_every_slot(producer, consumer)
    assert_array_equal(kept, ramp(0))


def test_a_new_pool_at_an_old_ones_address_shows_its_own_frames(sigpipe, daemon):
    control = sigpipe.Control()
    control.set("spectra", window="rect", slots=1024)
    with sigpipe.Consumer("spectra") as consumer, sigpipe.Producer("adc") as producer:
        for i in range(8):  # each pool is mapped before the last goes, so addresses alternate
            control.set("spectra", bins=(0, 32 - i % 2))
            producer.send(ramp(1000 * i))
            assert next(consumer).data[0, 0] == pytest.approx(ramp(1000 * i)[0].sum())


def test_keeping_every_frame_is_an_error_that_loses_nothing(sigpipe, consumer, producer):
    for i in range(SLOTS):
        producer.send(ramp(i))
    frames = []
    with pytest.raises(sigpipe.TooManyHeld, match=rf"{SLOTS} frames of bare .* frame.data.copy"):
        frames.extend(consumer)
    assert_array_equal([frame.data for frame in frames], [ramp(i) for i in range(SLOTS)])
    frames.append(frames)  # garbage that only a collection finds
    gc.disable()
    try:
        del frames
        with pytest.raises(sigpipe.Timeout):
            consumer.receive(0)
    finally:
        gc.enable()
    rewrite_every_slot(producer, consumer)

    slots = [producer.acquire() for _ in range(SLOTS)]
    with pytest.raises(sigpipe.TooManyHeld, match=f"all {SLOTS} slots"):
        producer.acquire(0)
    del slots
    rewrite_every_slot(producer, consumer)


def test_two_consumers_that_keep_all_slots_between_them_do_not_hang(sigpipe, consumer, producer):
    other, kept = sigpipe.Consumer("bare"), []
    for i in range(SLOTS):
        producer.send(ramp(i))
        kept.append([next(consumer), next(other)][i % 2])
    producer.send(ramp(SLOTS), timeout=TIMEOUT)
    assert_array_equal(next(other).data, ramp(SLOTS))
    assert_array_equal([frame.data for frame in kept], [ramp(i) for i in range(SLOTS)])


def test_a_waiting_consumers_last_frame_does_not_starve_queued_buffers(sigpipe, producer):
    sigpipe.Control().set("bare", wait_for="recorder")
    with sigpipe.Consumer("bare", name="recorder") as consumer:
        queued = [producer.acquire(TIMEOUT) for _ in range(SLOTS)]
        queued[0].commit()
        last = next(consumer)
        thread = threading.Thread(target=lambda: producer.acquire(TIMEOUT).commit())
        thread.start()
        assert (last.sequence, consumer.receive(TIMEOUT).sequence) == (0, 1)
        thread.join()


def test_a_latest_consumer_gets_the_newest_and_may_keep_them_all(sigpipe, daemon, producer):
    consumer, kept = sigpipe.Consumer("bare", latest=True), []
    for i in range(0, 6 * SLOTS, 2):
        producer.send(ramp(i))
        producer.send(ramp(i + 1))
        wait_until(lambda i=i: daemon.stream("bare")["frames"] == i + 2)
        kept.append(next(consumer))
        assert is_shared(kept[-1].data)
    assert [frame.missed for frame in kept] == [1] * len(kept)
    assert_array_equal([frame.data for frame in kept], [ramp(i) for i in range(1, 6 * SLOTS, 2)])


def test_a_slots_array_kept_past_its_commit_is_cut_off_from_the_stream(consumer, producer):
    with producer.acquire() as slot:
        whole, line = slot.data, slot.data[0]
        whole[:] = ramp(0)
        assert is_shared(whole)
    with pytest.raises(ValueError, match="read-only"):
        whole[:] = 0
    with pytest.raises(ValueError, match="committed"):
        slot.commit()
    line[:] = 0
    assert_array_equal(next(consumer).data, ramp(0))

    slot = producer.acquire()
    cancelled = slot.raw[:8]
    cancelled[:] = 1
    slot.cancel()
    open_at_close = producer.acquire()
    open_at_close.data[:] = ramp(2)
    rewrite_every_slot(producer, consumer)
    producer.close()
    open_at_close.data[0] += 1
    assert_array_equal(whole[1:], ramp(0)[1:])
    assert cancelled.tolist() == [1] * 8
    assert_array_equal(open_at_close.data[0], ramp(3)[0])


def test_frames_dropped_on_other_threads_free_a_waiting_consumer(consumer, producer):
    count, work, checked = 2000, queue.Queue(), []

    def produce():
        for i in range(count):
            producer.send(ramp(i))
        producer.close()

    def check():
        while frame := work.get():
            checked.append(np.array_equal(frame.data, ramp(frame.sequence)))
            del frame

    threads = [threading.Thread(target=job, daemon=True) for job in (produce, check, check)]
    for thread in threads:
        thread.start()
    for frame in consumer:
        work.put(frame)
    work.put(None), work.put(None)
    for thread in threads:
        thread.join(TIMEOUT)
    assert checked == [True] * count


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_keeps_its_arrays_and_leaves_the_parents_client(sigpipe, consumer, producer):
    producer.send(ramp(0))
    frame, (rewritten, tell) = next(consumer), os.pipe()
    if not (child := os.fork()):
        status = 1
        try:
            os.close(tell)
            os.read(rewritten, 1)
            with pytest.raises(sigpipe.Error, match="process that opened it"):
                consumer.receive(0)
            consumer.close()
            producer.close()
            status = int(not np.array_equal(frame.data, ramp(0)))
        finally:
            os._exit(status)
    del frame
    rewrite_every_slot(producer, consumer)
    os.close(tell), os.close(rewritten)
    assert os.waitpid(child, 0)[1] == 0
    rewrite_every_slot(producer, consumer)


def test_an_array_is_unchanged_when_hold_timeout_drops_its_consumer(sigpipe, producer):
    sigpipe.Control().set("bare", hold_timeout=0.2)
    consumer = sigpipe.Consumer("bare")
    producer.send(ramp(0))
    kept = next(consumer)
    rewrite_every_slot(producer)
    assert_array_equal(kept.data, ramp(0))
    with pytest.raises(sigpipe.Error, match="hold_timeout"):
        next(consumer)


def test_a_successor_gets_the_frame_in_hand_only_after_an_exception(sigpipe, producer):
    sigpipe.Control().set("bare", wait_for="recorder")
    with sigpipe.Consumer("bare", name="recorder") as consumer:
        producer.send(ramp(0))
        producer.send(ramp(1))
        first = next(consumer)
    with pytest.raises(KeyError), sigpipe.Consumer("bare", name="recorder") as consumer:
        second = next(consumer)
        raise KeyError
    producer.close()
    (again,) = sigpipe.Consumer("bare", name="recorder")
    assert [first.sequence, second.sequence, again.sequence] == [0, 1, 1]


def fork(_):
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)


def wait_long(sigpipe):
    with sigpipe.Consumer("spectra") as idle, pytest.raises(sigpipe.Timeout):
        idle.receive(1.2)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("hold_timeout", "work"), [(60, id), ("off", fork), ("off", wait_long)])
def test_a_frame_in_hand_that_was_copied_still_goes_to_a_successor(
    sigpipe, producer, hold_timeout, work
):
    sigpipe.Control().set("bare", wait_for="recorder", hold_timeout=hold_timeout)
    producer.send(ramp(0))
    producer.close()
    with pytest.raises(KeyError), sigpipe.Consumer("bare", name="recorder") as consumer:
        frame = next(consumer)
        work(sigpipe)
        raise KeyError
    (again,) = sigpipe.Consumer("bare", name="recorder")
    assert_array_equal([frame.data, again.data], [ramp(0)] * 2)


def test_closed_clients_leave_no_mapping_or_descriptor(sigpipe, daemon):
    def resources():
        gc.collect()
        return Path("/proc/self/maps").read_text().count("sigpipe"), os.listdir("/proc/self/fd")

    before = resources()
    with sigpipe.Consumer("bare") as consumer, sigpipe.Producer("bare") as producer:
        rewrite_every_slot(producer, consumer)
        assert resources() != before
    assert resources() == before
