"""Engines that crash, hang or will not die, and jobs that kill them."""

import contextlib
import ctypes
import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from harness import FINISHED, TIMEOUT, Daemon, wait_until
from harness.build import CUDA_ENGINE
from harness.daemon import WRAPPER
from harness.flow import take_ready
from harness.trouble import (
    CPU_ENGINE,
    LINES,
    SAMPLES,
    SLOTS,
    TRAPPED_ENGINE,
    RiggedDaemon,
    adc,
    content,
    expect,
    freeze,
    no_leak,
    open_producer,
    pass_through,
    pipeline,
    problems,
    send,
    serving_engine,
    thread_states,
    wait_for_stream,
)

PTRACE_SEIZE = 0x4206
WAIT_FOR_ANY_TRACEE = 0x40000000

ROUND, ROUNDS = 6, 4
RECIPES = {
    "plain": {},
    "means": {"average": 2 * LINES + 3},
    "peaks": {"average": 3, "average_mode": "max"},
    "overlaps": {"length": 300, "hop": 37},
    "welch": {"length": 96, "hop": 48, "average": "all"},
}
MANY = adc(slots=64) + "".join(pipeline(name, slots=64, **keys) for name, keys in RECIPES.items())
CONFIG = adc() + pipeline()


@pytest.fixture(autouse=True)
def no_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def trap(producer, name, number):
    """Sends a frame that tests/chaos/traps.c acts on."""
    producer.send(name.ljust(8, "!").encode() + content(number).tobytes()[8:], tag=number)


def transcript(consumer):
    frames, end = consumer.drain()
    assert (end.event, end.missed) == (FINISHED, 0)
    return [(f.sequence, f.tag, f.missed, f.averaged, f.values.tobytes()) for f in frames]


def values_in(frames):
    return np.frombuffer(b"".join(frame[-1] for frame in frames), np.float32)


def run_rounds(daemon, disturb=contextlib.nullcontext):
    """Each pipeline's results, with each round's frames sent inside `disturb(round)`."""
    consumers = {name: daemon.consumer(name) for name in RECIPES}
    with open_producer(daemon) as producer:
        for round in range(ROUNDS):
            with disturb(round):
                send(producer, range(round * ROUND, (round + 1) * ROUND))
            for name in RECIPES:
                wait_for_stream(daemon, name, in_flight=0)
    transcripts = {name: transcript(consumer) for name, consumer in consumers.items()}
    for consumer in consumers.values():
        consumer.close()
    assert all(transcripts.values())
    return transcripts


@pytest.mark.sanitize
@pytest.mark.skipif(bool(WRAPPER), reason="under a wrapper a hang is given minutes")
def test_results_after_crashes_and_a_hang_have_the_bits_of_an_undisturbed_run(start_daemon, engine):
    daemon = start_daemon(MANY, engine, job_timeout=1)
    # A sanitizer would report the others.
    signals = [None, signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP]

    @contextlib.contextmanager
    def disturb(round):
        """Frozen first, so that the engine has the round's jobs when it goes."""
        pid = serving_engine(daemon)["pid"]
        if signals[round]:
            freeze(pid)
        yield
        daemon.status()
        if signals[round]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signals[round])
                if signals[round] == signal.SIGTERM:
                    os.kill(pid, signal.SIGCONT)

    undisturbed = run_rounds(daemon)
    for name, frames in run_rounds(daemon, disturb).items():
        if name in ("means", "welch"):  # waiting frames share a job, which may round a sum anew
            assert [f[:-1] for f in frames] == [f[:-1] for f in undisturbed[name]]
            np.testing.assert_allclose(values_in(frames), values_in(undisturbed[name]), rtol=1e-6)
        else:
            assert frames == undisturbed[name]
    after = serving_engine(daemon, engine, restarts=3)
    assert "hung" in after["last_fault"]
    wait_until(lambda: not problems(daemon), "the daemon to be well")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV], ids=lambda number: number.name)
def test_a_crash_in_mid_flow_loses_nothing_and_leaks_nothing(start_daemon, engine, number):
    daemon = start_daemon(CONFIG, engine)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    with no_leak(daemon):
        for crash in range(2):
            pid = serving_engine(daemon, restarts=crash)["pid"]
            numbers = range(2 * SLOTS * crash, 2 * SLOTS * (crash + 1))
            send(producer, numbers[:SLOTS])
            os.kill(pid, number)
            send(producer, numbers[SLOTS:])
            expect(consumer, numbers)
    wait_until(lambda: f"signal {number:d}" in serving_engine(daemon, restarts=2)["last_fault"])
    wait_for_stream(daemon, "out", slots_busy=0, slots_quarantined=0)


def test_an_idle_engine_that_hangs_is_found_by_its_self_test(start_daemon):
    daemon = start_daemon(CONFIG, job_timeout=0.5, self_test_interval=0.01)
    wait_until(lambda: serving_engine(daemon)["self_tests"] >= 2)
    freeze(serving_engine(daemon)["pid"])
    assert "hung" in serving_engine(daemon, restarts=1)["last_fault"]


def test_kills_from_outside_are_not_blamed_on_the_job():
    with RiggedDaemon(CONFIG, cpu=TRAPPED_ENGINE, job_timeout=TIMEOUT) as daemon:
        trap(open_producer(daemon.launch()), "hang", 0)
        for kill in range(4):
            os.kill(serving_engine(daemon, restarts=kill)["pid"], signal.SIGKILL)
        pid = serving_engine(daemon, restarts=4)["pid"]
        daemon.install("cpu", CPU_ENGINE)
        os.kill(pid, signal.SIGKILL)
        wait_for_stream(daemon, "out", delivered=1)


def test_a_pause_of_the_whole_machine_is_no_hang(start_daemon):
    daemon = start_daemon(CONFIG, job_timeout=2)
    consumer, engine = daemon.consumer("out"), serving_engine(daemon)
    freeze(engine["pid"])
    send(open_producer(daemon), [0])
    wait_for_stream(daemon, "out", in_flight=1)
    freeze(daemon.pid)
    time.sleep(2.1)  # the pause itself
    os.kill(daemon.pid, signal.SIGCONT)
    daemon.status()
    os.kill(engine["pid"], signal.SIGCONT)
    expect(consumer, [0])
    assert serving_engine(daemon)["pid"] == engine["pid"]


@pytest.mark.sanitize
@pytest.mark.parametrize("how", ["crash", "hang"])
def test_a_job_that_kills_two_engines_is_counted_failed_and_the_stream_goes_on(how):
    config = CONFIG + adc("mic") + pipeline("sound", input="mic")
    with RiggedDaemon(config, cpu=TRAPPED_ENGINE, job_timeout=0.5) as daemon:
        daemon.launch()
        consumer, producer = daemon.consumer("out"), open_producer(daemon)
        listener, mic = daemon.consumer("sound"), open_producer(daemon, "mic")
        pass_through(producer, [consumer], [0])
        trap(producer, how, 1)
        daemon.status()  # its job is made, and takes no other frame
        send(producer, [2, 3])
        pass_through(mic, [listener], range(SLOTS))
        expect(consumer, [2, 3], missed=1)
        assert daemon.stream("out")["lost"]["failed"] == 1
        assert not any(daemon.stream("sound")["lost"].values())
        assert "1 failed" in problems(daemon)["loss"]


def test_no_average_takes_in_a_failed_job():
    config = adc() + pipeline(window="rect", average=3 * LINES, scale="power")
    with RiggedDaemon(config, cpu=TRAPPED_ENGINE) as daemon:
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        for level in (1, None, 2, 3, 3, 3):
            if level:
                producer.send(np.full((LINES, SAMPLES), level, "<i2"))
            else:
                trap(producer, "crash", 0)
            wait_for_stream(daemon, "out", in_flight=0)
        frames = [consumer.receive() for _ in range(3)]
        got = [(f.sequence, f.missed, f.averaged, f.values[0, 0, 0] / SAMPLES**2) for f in frames]
        assert got == [(0, 0, LINES, 1), (2, 1, LINES, 4), (5, 0, 3 * LINES, 9)]


def test_three_failed_jobs_in_a_row_disable_that_pipeline_alone():
    config = CONFIG + adc("mic") + pipeline("sound", input="mic")
    with RiggedDaemon(config, cpu=TRAPPED_ENGINE) as daemon:
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        raw = daemon.consumer("adc", latest=True)

        def fail(numbers):
            for number in numbers:
                trap(producer, "crash", number)
                wait_for_stream(daemon, "out", in_flight=0, produced=number + 1)

        fail([0, 1])
        send(producer, [2])
        expect(consumer, [2], missed=2)
        fail([3, 4])
        assert not daemon.stream("out")["disabled"]
        fail([5])
        send(producer, range(6, 6 + 3 * SLOTS))
        lost = {"skipped": 0, "failed": 5, "too_short": 0, "disabled": 3 * SLOTS}
        wait_for_stream(daemon, "out", disabled=True, lost=lost)
        assert "out is disabled" in problems(daemon)["disabled"]
        wait_until(lambda: "out is disabled" in daemon.stderr)
        expect(raw, [5 + 3 * SLOTS], missed=5 + 3 * SLOTS)
        pass_through(open_producer(daemon, "mic"), [daemon.consumer("sound")], range(SLOTS))
        producer.close()
        end = consumer.next()
        assert (end.event, end.missed) == (FINISHED, 3 + 3 * SLOTS)


def test_restarts_back_off_and_frames_wait_for_the_engine_that_works():
    with RiggedDaemon(CONFIG) as daemon:
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        broken, starts = daemon.path / "broken", daemon.path / "starts"
        broken.write_text(f"#!/bin/sh\ndate +%s.%N >>{starts}\nexit 3\n")
        broken.chmod(0o755)
        starts.touch()
        daemon.install("cpu", broken)
        os.kill(serving_engine(daemon)["pid"], signal.SIGKILL)
        wait_until(lambda: len(starts.read_text().split()) >= 6)
        send(producer, range(SLOTS))
        assert "status 3" in problems(daemon)["engine"]
        times = [float(word) for word in starts.read_text().split()]
        assert all(np.diff(times)[1:5] >= [0.045, 0.095, 0.195, 0.395])
        assert daemon.stderr.count("status 3") == 1
        daemon.install("cpu", CPU_ENGINE)
        expect(consumer, range(SLOTS))


@contextlib.contextmanager
def unreapable(pid):
    """A parent does not learn of a traced child's death until the tracer has."""
    if ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, None, None):
        pytest.skip("this user may not trace a process")
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(pid, WAIT_FOR_ANY_TRACEE)[1]):
            pass


@pytest.mark.parametrize("recipe", [{}, {"average": LINES - 1}], ids=["plain", "means"])
def test_an_engine_that_will_not_die_and_writes_late_spoils_nothing(recipe):
    def run(daemon):
        consumer, frames = daemon.consumer("out"), []
        with open_producer(daemon) as producer:
            trap(producer, "ghost", 0)
            for number in range(1, 5 * SLOTS):
                wait_for_stream(daemon, "out", in_flight=0)
                take_ready(consumer, frames)
                send(producer, [number])
        return frames + consumer.drain()[0]

    config = adc() + pipeline(**recipe)
    with Daemon(config) as daemon:
        undisturbed = [frame.values.tobytes() for frame in run(daemon.launch())]
    with RiggedDaemon(config, cpu=TRAPPED_ENGINE, job_timeout=0.5) as daemon:
        ghost = daemon.env["SIGPIPE_GHOST"] = daemon.path / "ghost"
        with unreapable(serving_engine(daemon.launch())["pid"]):
            assert [frame.values.tobytes() for frame in run(daemon)] == undisturbed
            assert serving_engine(daemon)["unreaped"] == 1
            assert daemon.stream("out")["slots_quarantined"] == 1
            writer = int(ghost.read_text())
            assert writer in daemon.processes()
            os.kill(writer, signal.SIGKILL)
        wait_for_stream(daemon, "out", slots_quarantined=0, slots_busy=0)
        assert serving_engine(daemon)["unreaped"] == 0


def test_the_daemon_stops_and_restarts_beside_an_engine_that_will_not_die(start_daemon):
    daemon = start_daemon(adc() + pipeline(wait_for="recorder"), job_timeout=0.5)
    consumer, producer = daemon.consumer("out", name="recorder"), open_producer(daemon)
    pid = serving_engine(daemon)["pid"]
    freeze(pid)
    with unreapable(pid):
        send(producer, range(SLOTS // 2))
        daemon.restart()
        send(producer, [SLOTS // 2])
        producer.close()
        expect(consumer, range(SLOTS // 2 + 1))


def test_frames_flow_past_one_engine_after_another_that_will_not_die(start_daemon):
    daemon = start_daemon(CONFIG)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    with contextlib.ExitStack() as stuck:
        for round in range(2):
            pid = serving_engine(daemon, restarts=round)["pid"]
            freeze(pid)
            stuck.enter_context(unreapable(pid))
            send(producer, range(round * SLOTS, (round + 1) * SLOTS))
            wait_for_stream(daemon, "out", in_flight=SLOTS)
            os.kill(pid, signal.SIGKILL)
            expect(consumer, range(round * SLOTS, (round + 1) * SLOTS))
        assert daemon.stream("out")["slots_quarantined"] == SLOTS // 2 + SLOTS // 4
    wait_for_stream(daemon, "out", slots_quarantined=0)


@pytest.mark.sanitize
def test_two_engines_publish_in_order_and_one_covers_for_the_other(engine):
    # Where there is no GPU, a CPU engine stands in for each.
    program = CUDA_ENGINE if engine == "cuda" else CPU_ENGINE
    settings = {"devices": "0,0", "job_timeout": TIMEOUT, "self_test_interval": 1e6}
    with RiggedDaemon(CONFIG, "cuda", cuda=program, **settings) as daemon:
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        pids = [state["pid"] for state in daemon.status()["engines"]]
        assert len(set(pids)) == 2
        for pid in pids:
            freeze(pid)
        for number in range(4):
            send(producer, [number])
            daemon.status()  # a job for each frame, to the engines in turn
        os.kill(pids[1], signal.SIGCONT)
        wait_until(lambda: thread_states(pids[1]) == {"S"}, "that engine to finish its jobs")
        assert daemon.stream("out")["frames"] <= 1, "frame 0 or 1 is with the frozen engine"
        os.kill(pids[0], signal.SIGKILL)
        expect(consumer, range(4))
        for first in range(4, 200, SLOTS):
            send(producer, range(first, first + SLOTS))
            expect(consumer, range(first, first + SLOTS))


def test_slots_stay_out_of_an_engines_core_dump(start_daemon):
    daemon = start_daemon(CONFIG)
    mappings = Path(f"/proc/{serving_engine(daemon)['pid']}/smaps").read_text().splitlines()
    shared = [line.split() for line in mappings if line.startswith("VmFlags") and " sh " in line]
    assert shared and all("dd" in flags for flags in shared)
