"""The Python package's producer and consumer: what goes in comes out, and failures are told."""

import asyncio
import contextlib
import errno
import itertools
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from harness import TIMEOUT, read_log, section, wait_until
from model.chain import TOLERANCE
from model.formats import pack
from python_fixtures import CONFIG, LINES, SAMPLES, SLOTS, daemon, ramp, sigpipe, spectrum

__all__ = ["daemon", "sigpipe"]  # fixtures
pytestmark = pytest.mark.filterwarnings("error")


def test_frames_come_out_transformed_with_their_metadata_and_axis(sigpipe, daemon):
    consumer = sigpipe.Consumer("spectra")
    with sigpipe.Producer("adc") as producer:
        producer.send(ramp(0), tag=2**64 - 1, timestamp_ns=123)
        with producer.acquire() as slot:
            slot.data[:2] = ramp(1)[:2]
            slot.lines, slot.tag = 2, 9
        producer.send(ramp(2)[0])
    frames = list(consumer)
    assert [(f.sequence, f.lines, f.tag, f.missed, f.generation) for f in frames] == [
        (0, LINES, 2**64 - 1, 0, 1),
        (1, 2, 9, 0, 1),
        (2, 1, 0, 0, 1),
    ]
    assert frames[0].timestamp_ns == 123
    assert abs(frames[1].timestamp_ns - time.time_ns()) < TIMEOUT * 1e9
    for i, frame in enumerate(frames):
        expected = spectrum(ramp(i)[: frame.lines])
        np.testing.assert_allclose(frame.data, expected, atol=TOLERANCE * expected.max())
        np.testing.assert_allclose(frame.axis, np.fft.rfftfreq(SAMPLES, 1 / 1000))
        assert frame.axis.unit == "Hz"


def test_each_format_and_layout_is_an_array_over_the_right_bytes(
    sigpipe, start_daemon, monkeypatch
):
    codes = np.random.default_rng(1).integers(0, 100, (3, 2, 6))  # lines, channels, samples
    mono, iq, last = codes[:, :1], codes + 1j * codes[::-1], codes.transpose(0, 2, 1)
    cases = [
        ({"format": "u8"}, mono, mono[:, 0].astype("u1")),
        ({"format": "s16be", "line_stride": 20}, mono, mono[:, 0].astype(">i2")),
        ({"format": "s32"}, codes, last.astype("<i4")),
        ({"format": "f64", "layout": "planar"}, codes, codes.astype("<f8")),
        ({"format": "cf32be", "layout": "planar"}, iq, iq.astype(">c8")),
        ({"format": "cs16"}, iq, np.stack([last, last[::-1]], -1).astype("<i2")),
        ({"format": "s24"}, mono, (3, 18)),
        ({"format": "mono12p"}, mono, (3, 9)),
        ({"format": "mono10p"}, mono, (23,)),
    ]
    config = "".join(
        section(f"input i{i}", **input, samples=6, lines=4, channels=values.shape[1], slots=2)
        for i, (input, values, _) in enumerate(cases)
    )
    daemon = start_daemon(config)
    monkeypatch.setenv("SIGPIPE_RUNTIME_DIR", str(daemon.runtime_dir))
    for i, (input, values, array) in enumerate(cases):
        stored = pack(input, values)
        array = stored.reshape(array) if isinstance(array, tuple) else array
        with sigpipe.Consumer(f"i{i}") as consumer, sigpipe.Producer(f"i{i}") as producer:
            for sent in (stored.tobytes(), array):
                producer.send(sent)
                frame = consumer.receive(TIMEOUT)
                assert (frame.lines, frame.data.dtype) == (3, array.dtype), input
                np.testing.assert_array_equal(frame.data, array, str(input))


def test_a_frame_that_does_not_fit_is_refused_by_name_and_spends_nothing(sigpipe, daemon):
    consumer = sigpipe.Consumer("bare")
    with sigpipe.Producer("bare", lines=3) as producer:
        for wrong in ("float32", "int16", "uint32", "int64", "complex64"):
            with pytest.raises(TypeError, match=f"bare is u16 and takes uint16.*{wrong}"):
                producer.send(ramp(0)[:3].astype(wrong))
        for shape in [(4, SAMPLES), (0, SAMPLES), (3, 1), (SAMPLES, 3), (3 * SAMPLES,), ()]:
            with pytest.raises(ValueError, match=rf"takes the shape \(3, {SAMPLES}\)"):
                producer.send(np.zeros(shape, np.uint16))
        with pytest.raises(ValueError, match="not 3 bytes"):
            producer.send(b"abc")
        for _ in range(SLOTS + 1):
            with pytest.raises(ValueError, match="tag is between"):
                producer.send(ramp(0)[0], tag=-1)
        with pytest.raises(ValueError, match="not between 0"):
            producer.skip(-1)
        producer.send(np.full((SAMPLES, 3), 200, np.uint8).T)
    (frame,) = consumer
    assert (frame.sequence, frame.data.tolist()) == (0, [[200] * SAMPLES] * 3)
    with pytest.raises(sigpipe.Error, match="no axis: an input"):
        _ = frame.axis
    sigpipe.Control().add("input", "wide", format="f64", samples=1, lines=1)
    with pytest.raises(TypeError, match="int64"):
        sigpipe.Producer("wide").send(np.array([2**53 + 1]))


def test_a_client_that_cannot_attach_is_told_why(sigpipe, daemon, sandbox):
    def refused(code, words, client, *args, **options):
        with pytest.raises(sigpipe.Error, match=words) as caught:
            client(*args, **options)
        assert caught.value.errno == code

    for client in (sigpipe.Producer, sigpipe.Consumer):
        refused(errno.ENOENT, "adc", client, "abc")
        refused(errno.ECONNREFUSED, "start sigpiped", client, "adc", runtime_dir=sandbox.path)
    refused(errno.EINVAL, "format", sigpipe.Producer, "adc", format="s16")
    refused(errno.EINVAL, "samples", sigpipe.Producer, "adc", samples=SAMPLES + 1)
    with sigpipe.Producer("adc", name="first") as producer:
        refused(errno.EBUSY, "first", sigpipe.Producer, "adc")
    refused(errno.EBADF, "closed", producer.send, ramp(0))


def test_a_gap_warns_and_an_aborted_producer_raises(sigpipe, daemon):
    consumer = sigpipe.Consumer("spectra")
    with pytest.raises(ZeroDivisionError), sigpipe.Producer("adc") as producer:
        producer.skip(3)
        producer.send(ramp(0))
        with producer.acquire():
            _ = 1 / 0
    with pytest.raises(sigpipe.GapWarning, match=r"missed 3 .* before frame 3"):
        next(consumer)
    assert next(consumer).missed == 3
    with pytest.raises(sigpipe.Aborted, match="spectra"):
        next(consumer)

    with sigpipe.Producer("adc") as producer:
        producer.send(ramp(0))
        producer.skip(2)
    assert next(consumer).sequence == 0
    with pytest.warns(sigpipe.GapWarning, match=r"missed 2 .* before the end"):
        assert consumer.receive() == sigpipe.End(aborted=False, missed=2)

    sigpipe.Producer("adc").send(ramp(0))
    with pytest.raises(sigpipe.Aborted):
        list(consumer)


def test_waits_time_out_and_a_departed_daemon_is_reported(sigpipe, daemon):
    consumer = sigpipe.Consumer("bare", reconnect_timeout=0)
    with pytest.raises(TimeoutError, match="a frame of bare"):
        consumer.receive(0.01)
    producer = sigpipe.Producer("bare")
    for i in range(SLOTS):
        producer.send(ramp(i))
    with pytest.raises(sigpipe.Timeout, match="a free slot of bare"):
        producer.send(ramp(0), timeout=0.01)
    daemon.stop()
    with pytest.raises(sigpipe.Timeout, match="may be lost"):
        producer.close(0.01)
    assert [next(consumer).sequence for _ in range(SLOTS)] == list(range(SLOTS))
    with pytest.raises(sigpipe.Error, match="has gone"):
        next(consumer)


def test_a_frame_sent_while_the_daemon_is_away_arrives_with_no_further_call(sigpipe, daemon):
    producer = sigpipe.Producer("bare")
    producer.acquire().commit()
    wait_until(lambda: daemon.stream("bare")["frames"] == 1)
    daemon.stop()
    producer.send(ramp(0), timeout=0)
    with pytest.raises(sigpipe.Timeout, match="a daemon to serve bare"):
        asyncio.run(producer.flush_async(0.01))
    sender = threading.Thread(target=producer.send, args=[ramp(1)], daemon=True)
    sender.start()
    daemon.launch()
    sender.join(TIMEOUT)
    wait_until(lambda: daemon.stream("bare")["frames"] == 2)
    producer.close()


def test_a_wait_lets_other_threads_run_and_close_it(sigpipe, daemon):
    consumer, endings = sigpipe.Consumer("bare"), []

    def read():
        with pytest.raises(sigpipe.Error, match="closed"):
            endings.extend(frame.sequence for frame in consumer)
        endings.append("closed")

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    producer = sigpipe.Producer("bare")
    producer.send(ramp(0))
    wait_until(lambda: endings)
    consumer.close()
    reader.join(TIMEOUT)
    assert endings == [0, "closed"]


WAITS = """
import sigpipe
consumer, producer = sigpipe.Consumer("spectra"), sigpipe.Producer("bare")
blocker = sigpipe.Consumer("bare")
for _ in range(producer.geometry.slots):
    producer.acquire().commit()
input_ready = lambda: (input(), sigpipe.Consumer("bare"))
for wait in (consumer.receive, producer.acquire, input_ready, producer.close):
    try:
        print("waiting", flush=True)
        wait()
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


def test_every_wait_answers_ctrl_c(daemon):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    python = daemon.start(sys.executable, "-c", handler + WAITS, **pipes)

    def asleep_in_poll():
        with open(f"/proc/{python.pid}/stat") as stat:
            return stat.read().split()[2] == "S"

    try:
        for wait in ("receive", "acquire", "open", "close"):
            assert python.stdout.readline() == b"waiting\n", read_log(python)
            if wait == "open":
                os.kill(daemon.pid, signal.SIGSTOP)
                python.stdin.write(b"\n")
            wait_until(asleep_in_poll)
            python.send_signal(signal.SIGINT)
            assert python.stdout.readline() == b"interrupted\n", wait
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    assert python.wait(TIMEOUT) == 0, read_log(python)


@contextlib.contextmanager
def interrupted_at(step):
    """Ctrl-C at the step-th place in the package where Python runs signal handlers."""
    steps = itertools.count()

    def watch(frame, event, _):
        inside = frame.f_globals["__name__"].startswith("sigpipe.")
        if inside and event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("method", ["receive", "__next__"])
def test_ctrl_c_at_any_step_of_receiving_loses_no_frame(sigpipe, daemon, method):
    interrupted = []
    with sigpipe.Consumer("bare") as consumer, sigpipe.Producer("bare") as producer:
        for step in range(100):
            producer.send(ramp(step), tag=step)
            frame = None
            with interrupted_at(step):
                frame = getattr(consumer, method)()
            if frame is None:
                interrupted.append(step)
                frame = consumer.receive(TIMEOUT)
            assert frame.tag == step and np.array_equal(frame.data, ramp(step))
    assert len(interrupted) > 10


def test_one_event_loop_produces_and_consumes_and_cancelling_loses_nothing(sigpipe, daemon):
    count = 20 * SLOTS

    async def produce():
        async with sigpipe.Producer("adc") as producer:
            for i in range(count):
                if i == count // 2:
                    await sigpipe.Control().call_async(
                        "set", name="spectra", settings={"bins": (1, 5)}
                    )
                await producer.send_async(ramp(i), tag=i)

    async def main():
        async with sigpipe.Consumer("spectra") as consumer:
            producing, tags = asyncio.ensure_future(produce()), []
            for turns in range(count // 2):
                receiving = asyncio.ensure_future(consumer.receive_async())
                for _ in range(turns % 5):
                    await asyncio.sleep(0)
                if not receiving.cancel():
                    tags.append(receiving.result().tag)
            async for frame in consumer:
                tags.append(frame.tag)
            await producing
            assert (tags, len(frame.axis)) == (list(range(count)), 4)
            waiting = asyncio.ensure_future(consumer.receive_async())
            with pytest.raises(sigpipe.Timeout):
                await consumer.receive_async(0.01)
        with pytest.raises(sigpipe.Error, match="closed"):
            await waiting

    asyncio.run(asyncio.wait_for(main(), TIMEOUT))


@pytest.mark.parametrize("reads", ["at once", "after all changes"])
def test_the_axis_follows_each_frames_generation(sigpipe, daemon, reads):
    control = sigpipe.Control()
    control.add("pipeline", "zoom", input="adc", bins="0:8")
    consumer, producer = sigpipe.Consumer("zoom"), sigpipe.Producer("adc")
    hz = np.fft.rfftfreq(SAMPLES, 1 / 1000)
    steps = [
        ({"bins": slice(None, 8)}, hz[:8]),
        ({"bins": slice(2, 10)}, hz[2:10]),
        ({"bins": (4, 12)}, hz[4:12]),
        ({"bins": None, "fft_size": 999, "spectrum": "full"}, np.fft.fftfreq(999, 1 / 1000)),
    ]
    frames = []
    for generation, (settings, _) in enumerate(steps, 1):
        assert control.set("zoom", **settings) == generation
        producer.send(ramp(generation))
        if reads == "at once":
            frames.append(consumer.receive(TIMEOUT))
        wait_until(lambda sent=generation: daemon.stream("zoom")["frames"] == sent)
    frames = frames or [consumer.receive(TIMEOUT) for _ in steps]
    for generation, (frame, (_, axis)) in enumerate(zip(frames, steps), 1):
        assert (frame.generation, frame.data.shape) == (generation, (LINES, len(axis)))
        np.testing.assert_allclose(frame.axis.values, axis)
    expected = spectrum(ramp(2))
    np.testing.assert_allclose(frames[1].data, expected[:, 2:10], atol=TOLERANCE * expected.max())


def test_a_restarted_daemon_does_not_lend_its_axis_to_older_frames(sigpipe, daemon):
    consumer, producer = sigpipe.Consumer("spectra"), sigpipe.Producer("adc")
    producer.send(ramp(0))
    wait_until(lambda: daemon.stream("spectra")["frames"] == 1)
    sigpipe.Control().set("spectra", window="rect")
    producer.send(ramp(1))
    daemon.stop()
    faster = CONFIG.replace("sample_rate = 1000", "sample_rate = 2000")
    daemon.config_path.write_text(section("daemon", engine="cpu") + faster)
    daemon.launch()
    sigpipe.Control().set("spectra", window="rect")
    assert next(consumer).axis[-1] == 500
    with pytest.raises(sigpipe.Error, match="daemon that made it has gone"):
        _ = next(consumer).axis

    def attached():
        with pytest.raises(sigpipe.Timeout):
            consumer.receive(0)
        return daemon.stream("spectra")["consumers"]

    wait_until(attached)
    producer.send(ramp(2))
    producer.close()
    (frame,) = consumer
    assert (frame.sequence, frame.generation, frame.resumed, frame.axis[-1]) == (2, 2, True, 1000)


def test_control_reads_and_changes_the_daemon(sigpipe, daemon):
    control = sigpipe.Control()
    assert control.status()["pid"] == daemon.pid
    assert control.health() == {"healthy": True, "problems": []}
    window = np.random.default_rng(2).random(SAMPLES)
    control.add("pipeline", "more", input="adc", window=window, output="u8", range=(-1.5, 2))
    settings = control.get("more")["settings"]
    assert (settings["window"]["values"], settings["range"]) == (window.tolist(), "-1.5:2")
    assert control.set("more", **settings) == 1
    with pytest.raises(sigpipe.Error, match="window") as caught:
        control.set("more", scale="db", window=window[1:])
    assert caught.value.errno == errno.EINVAL
    assert control.get("more")["settings"] == settings
    control.remove("more", "bare")
    assert [stream["name"] for stream in control.status()["streams"]] == ["adc", "spectra"]
    control.reload()
    assert control.get("bare")["format"] == "u16"
