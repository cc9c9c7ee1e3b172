"""Clients that die, stop or misbehave harm nobody else, and leak nothing."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from harness import ABORTED, BUILD, FINISHED, TIMEOUT, Daemon, wait_until
from harness.trouble import (
    SLOTS,
    Forked,
    RiggedDaemon,
    adc,
    expect,
    freeze,
    holdings,
    no_leak,
    open_producer,
    pass_through,
    pipeline,
    send,
    serving_engine,
    thread_states,
    wait_for_stream,
)

CONFIG = adc() + pipeline() + adc("mic") + pipeline("sound", input="mic")
SOCKETS = {"frames.sock": socket.SOCK_SEQPACKET, "control.sock": socket.SOCK_STREAM}
STATUS = b'{"jsonrpc": "2.0", "id": 1, "method": "status"}\n'


@pytest.fixture(scope="module")
def shared():
    with Daemon(CONFIG) as daemon:
        yield daemon.launch()


@pytest.fixture
def daemon(shared):
    """Afterwards it must hold what it did before, and every slot must work."""
    with no_leak(shared):
        yield shared
        os.kill(shared.pid, signal.SIGCONT)
        for client in shared._clients:
            client.abort()
        for name in ("adc", "out"):
            wait_for_stream(shared, name, slots_busy=0, producer=None, consumers=[])
        with open_producer(shared) as producer, shared.consumer("out") as consumer:
            send(producer, range(2 * SLOTS))
            expect(consumer, range(2 * SLOTS))
        wait_for_stream(shared, "out", slots_busy=0, in_flight=0)
    assert serving_engine(shared)["restarts"] == 0


def assert_others_flow(daemon):
    with open_producer(daemon, "mic") as producer, daemon.consumer("sound") as consumer:
        pass_through(producer, [consumer], range(2 * SLOTS))


def wait_until_asleep(client):
    client.begin_step()
    wait_until(lambda: thread_states(client.pid) == {"S"})


# Each step, and the frames that have been committed by then.
PRODUCER_STEPS = {"open": 0, "acquire": 0, "commit": 1, "hold all": 1, "finish": 2}


def producer_steps(daemon):
    producer = open_producer(daemon)
    yield "open"
    slot = producer.acquire()
    slot.memory[:10] = 0xFF
    yield "acquire"
    producer.cancel(slot)
    send(producer, [0])
    yield "commit"
    slots = [producer.acquire() for _ in range(SLOTS)]
    yield "hold all"
    producer.cancel(slots[0])
    send(producer, [1])
    producer.finish()
    yield "finish"


@pytest.mark.parametrize("step", PRODUCER_STEPS)
def test_a_killed_producers_commits_arrive_and_then_its_end(daemon, step):
    consumer = daemon.consumer("out")
    with Forked(producer_steps(daemon)) as producer:
        producer.run_to(step)
    expect(consumer, range(PRODUCER_STEPS[step]))
    assert consumer.next().event == (FINISHED if step == "finish" else ABORTED)


@pytest.mark.parametrize("step", list(PRODUCER_STEPS)[:-1])
def test_a_stopped_producer_holds_up_nothing_else_and_goes_on(daemon, step):
    consumer = daemon.consumer("out")
    with Forked(producer_steps(daemon)) as producer:
        producer.run_to(step)
        freeze(producer.pid)
        expect(consumer, range(PRODUCER_STEPS[step]))
        assert_others_flow(daemon)
        os.kill(producer.pid, signal.SIGCONT)
        producer.run_to("finish")
    expect(consumer, range(PRODUCER_STEPS[step], 2))
    assert consumer.next().event == FINISHED


def test_commits_that_the_daemon_had_not_seen_outlive_their_producer(daemon):
    consumer = daemon.consumer("out")
    with Forked(producer_steps(daemon)) as producer:
        producer.run_to("acquire")
        freeze(daemon.pid)
        producer.run_to("commit")
    os.kill(daemon.pid, signal.SIGCONT)
    expect(consumer, [0])
    assert consumer.next().event == ABORTED


def consumer_steps(daemon, latest):
    consumer = daemon.consumer("out", latest=latest)
    yield "open"
    frame = consumer.next()
    yield "next"
    consumer.release(frame)
    yield "release"
    yield consumer.receive(-1).tag


@pytest.mark.parametrize("fate", ["killed", "stopped"])
@pytest.mark.parametrize("latest", [False, True], ids=["lossless", "latest"])
@pytest.mark.parametrize("step", ["open", "next", "release", "wait"])
def test_a_consumer_that_is_killed_or_stopped_costs_no_other_a_frame(daemon, step, latest, fate):
    other, producer = daemon.consumer("out"), open_producer(daemon)
    with Forked(consumer_steps(daemon, latest)) as victim:
        victim.step()
        pass_through(producer, [other], [0])
        if step != "open":
            victim.run_to("release" if step == "wait" else step)
        if step == "wait":
            wait_until_asleep(victim)
        victim.kill() if fate == "killed" else freeze(victim.pid)
        # A stopped lossless consumer holds its own stream back once that is full.
        count = SLOTS if fate == "stopped" and not latest else 3 * SLOTS
        pass_through(producer, [other], range(1, count))
        assert_others_flow(daemon)


@pytest.mark.parametrize("role", ["producer", "consumer"])
def test_a_client_is_gone_with_its_process_though_a_child_keeps_the_socket(daemon, role):
    def parent():
        open_producer(daemon) if role == "producer" else daemon.consumer("adc")
        if not (child := os.fork()):
            signal.alarm(int(TIMEOUT))
            signal.pause()
        yield child

    with Forked(parent()) as client:
        child = client.step()
    try:
        wait_for_stream(daemon, "adc", producer=None, consumers=[])
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_close_reaches_the_daemon_though_a_child_keeps_the_socket(daemon):
    consumer, producer = daemon.consumer("adc"), open_producer(daemon)
    with Forked(iter([])):
        consumer.close()
        producer.abort()
        wait_for_stream(daemon, "adc", producer=None, consumers=[])


def test_a_child_that_closes_its_copies_leaves_the_parents_alone(daemon):
    consumer, producer = daemon.consumer("out"), open_producer(daemon)

    def child():
        yield consumer.close(), producer.close()

    with Forked(child()) as forked:
        forked.step()
    pass_through(producer, [consumer], range(2 * SLOTS))


def misbehave(daemon, role, stream, deed):
    argv = BUILD / "tests/chaos/unruly-client", role, stream, deed
    return daemon.start(*argv, stdout=subprocess.PIPE, text=True)


@pytest.mark.sanitize
@pytest.mark.parametrize("role", ["lossless", "latest"])
@pytest.mark.parametrize(
    "deed", ["overwrite-rings", "return-missing-slot", "return-slot-twice", "flood"]
)
def test_a_consumer_that_breaks_the_protocol_is_dropped_alone(daemon, role, deed):
    if (role, deed) == ("latest", "return-slot-twice"):
        deed = "send-unknown-kind"  # its frames come by no ring
    other, producer = daemon.consumer("out"), open_producer(daemon)
    dropped = daemon.stream("out")["dropped"]["clients"]
    unruly = misbehave(daemon, role, "out", deed)
    wait_until(lambda: pass_through(producer, [other], [0]) or unruly.poll() is not None)
    assert unruly.stdout.read() == "dropped\n"
    assert daemon.stream("out")["dropped"]["clients"] == dropped + 1


@pytest.mark.parametrize("role", ["lossless", "latest"])
def test_a_consumer_cannot_release_anothers_frame(role):
    with Daemon(CONFIG) as fresh:
        holder, producer = fresh.launch().consumer("out"), open_producer(fresh)
        send(producer, range(SLOTS + 1))
        wait_for_stream(fresh, "out", frames=SLOTS)
        assert misbehave(fresh, role, "out", "return-foreign-slot").stdout.read() == "dropped\n"
        wait_until(lambda: "slot 0, which it does not hold" in fresh.stderr)
        wait_for_stream(fresh, "out", frames=SLOTS, slots_busy=SLOTS)
        expect(holder, range(SLOTS + 1))


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("deed", "frames"),
    [
        ("overwrite-rings", 0),
        ("return-missing-slot", 0),
        ("return-slot-twice", 1),
        ("commit-too-many-lines", 0),
        ("count-backwards", 1),
        ("send-unknown-kind", 0),
        ("flood", 0),
    ],
)
def test_a_producer_that_breaks_the_protocol_ends_as_aborted(daemon, deed, frames):
    consumer = daemon.consumer("out")
    assert misbehave(daemon, "producer", "adc", deed).stdout.read() == "dropped\n"
    received, end = consumer.drain()
    assert (len(received), end.event) == (frames, ABORTED)


@pytest.mark.parametrize(
    ("role", "stream"), [("producer", "adc"), ("lossless", "adc"), ("latest", "out")]
)
def test_a_client_cannot_resize_its_memory(daemon, role, stream):
    outcomes = misbehave(daemon, role, stream, "resize").stdout.read().splitlines()
    assert outcomes == ["shrink: refused", "grow: refused"] * 2


@contextlib.contextmanager
def connections(daemon, name, count):
    with contextlib.ExitStack() as stack:
        sockets = []
        for _ in range(count):
            sockets.append(stack.enter_context(socket.socket(socket.AF_UNIX, SOCKETS[name])))
            sockets[-1].connect(str(daemon.runtime_dir / name))
        yield sockets


@pytest.mark.sanitize
@pytest.mark.parametrize("name", SOCKETS)
def test_idle_connections_are_bounded_and_shut_nobody_out(daemon, name):
    def hoarder():
        with connections(daemon, name, 400):
            yield

    with connections(daemon, "control.sock", 1) as [patient], Forked(hoarder()) as client:
        client.step()
        assert_others_flow(daemon)
        patient.sendall(STATUS)
        assert b'"result"' in patient.recv(100)
        wait_until(lambda: len(os.listdir(f"/proc/{daemon.pid}/fd")) < 200)


@pytest.mark.parametrize("name", SOCKETS)
def test_junk_on_a_socket_harms_nobody_and_fills_no_log(daemon, name):
    lines = daemon.stderr.count("\n")
    for length in range(0, 3000, 10):
        with connections(daemon, name, 1) as [junk]:
            junk.send(b"sigp"[: length % 7] + bytes(range(256)) * (length // 256) + b"\1" * length)
    assert_others_flow(daemon)
    assert daemon.stderr.count("\n") - lines <= 42


def test_a_control_client_that_never_reads_is_no_longer_read(daemon):
    with connections(daemon, "control.sock", 1) as [deaf]:
        deaf.settimeout(0.2)
        with pytest.raises(socket.timeout):
            for _ in range(10000):
                deaf.sendall(STATUS * 1000)
        assert_others_flow(daemon)
        assert daemon.status()


@pytest.mark.parametrize("kind", ["status", "notification"])
def test_a_flood_of_requests_keeps_no_one_waiting(start_daemon, kind):
    daemon = start_daemon(CONFIG)
    request = STATUS if kind == "status" else STATUS.replace(b'"id": 1, ', b"")

    def flooder():
        with connections(daemon, "control.sock", 1) as [control]:
            control.setblocking(False)
            yield
            while True:
                with contextlib.suppress(BlockingIOError):
                    control.send(request * 100)
                with contextlib.suppress(BlockingIOError):
                    control.recv(1 << 20)

    with Forked(flooder()) as client:
        client.step()
        client.begin_step()
        assert_others_flow(daemon)
        assert daemon.status()
        assert not client.has_answered()


def test_a_client_that_leaves_before_its_welcome_leaks_nothing(daemon):
    def hasty():
        yield
        open_producer(daemon)
        yield

    with Forked(hasty()) as client:
        client.step()
        before = holdings(client.pid)
        freeze(daemon.pid)
        client.begin_step()
        wait_until(lambda: holdings(client.pid) > before and thread_states(client.pid) == {"S"})
    os.kill(daemon.pid, signal.SIGCONT)


def test_a_daemon_out_of_descriptors_serves_those_it_has_and_recovers():
    with RiggedDaemon(CONFIG, under=["prlimit", "--nofile=64"]) as daemon:
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        with no_leak(daemon), connections(daemon, "frames.sock", 64):
            wait_until(lambda: "Too many open files" in daemon.stderr)
            pass_through(producer, [consumer], range(2 * SLOTS))
        assert_others_flow(daemon)


def test_the_library_leaks_no_descriptor_or_mapping(daemon):
    before = holdings(os.getpid())
    for _ in range(5):
        with daemon.consumer("out") as consumer, open_producer(daemon) as producer:
            send(producer, [0])
            producer.acquire()
            consumer.next()
            with pytest.raises(OSError):
                open_producer(daemon)
    assert holdings(os.getpid()) <= before
