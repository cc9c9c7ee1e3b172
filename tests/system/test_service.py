"""What the daemon tells systemd and takes from it, with the test in systemd's place."""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import socket
from pathlib import Path

import numpy as np
import pytest

from harness import SIGPIPED, TIMEOUT, Daemon, section, wait_until

CONFIG = section("input adc", format="f32", samples=8, lines=1, stall_timeout=0.05) + section(
    "pipeline out", input="adc", window="rect"
)
FIRST_LISTEN_FD = 3
WATCHDOG_S = 0.2
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000


class Managed(Daemon):
    """A daemon with a notify socket, and with both of its sockets made for it."""

    def __init__(self, config):
        super().__init__(config)
        self.notify = self._bind(self.path / "notify", socket.SOCK_DGRAM)
        self.notify.settimeout(TIMEOUT)
        self.listeners = [
            self._bind(self.runtime_dir / "control.sock", socket.SOCK_STREAM),
            self._bind(self.runtime_dir / "frames.sock", socket.SOCK_SEQPACKET),
        ]
        for listener in self.listeners:
            listener.listen()
        self.env.update(
            NOTIFY_SOCKET=str(self.path / "notify"), WATCHDOG_USEC=f"{WATCHDOG_S * 1e6:.0f}"
        )

    @staticmethod
    def _bind(path, kind):
        bound = socket.socket(socket.AF_UNIX, kind)
        bound.bind(str(path))
        return bound

    def launch(self):
        def hand_over():
            spare = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 100) for each in self.listeners]
            for number, fd in enumerate(spare, FIRST_LISTEN_FD):
                os.dup2(fd, number)

        self.process = self.start(
            *("sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=2 exec "$@"', "sh"),
            *(SIGPIPED, "--config", self.config_path),
            preexec_fn=hand_over,
            close_fds=False,
        )
        self.pid = self.process.pid
        return self

    def hear(self, start):
        """The lines that it sends up to the first that begins with `start`."""
        lines = []

        def has_come():
            lines.extend(self.notify.recv(4096).decode().splitlines())
            return any(line.startswith(start) for line in lines)

        wait_until(has_come, start)
        return lines

    def close(self):
        for each in [self.notify, *self.listeners]:
            os.unlink(each.getsockname())  # which fails if the daemon has removed it
            each.close()
        super().close()


@pytest.fixture
def managed():
    with Managed(CONFIG) as daemon:
        yield daemon


@pytest.mark.sanitize
def test_it_reports_each_stage_of_its_life(managed):
    assert "WATCHDOG=1" not in managed.launch().hear("READY=1")
    assert managed.status()["engines"][0]["state"] == "serving"
    assert "WATCHDOG=1" in managed.hear("STATUS=Well: 2 streams")

    os.kill(managed.pid, signal.SIGHUP)
    managed.hear("RELOADING=1")
    managed.hear("READY=1")

    os.kill(managed.pid, signal.SIGTERM)
    managed.hear("STOPPING=1")
    assert managed.process.wait(TIMEOUT) == 0


def test_a_stuck_dispatcher_starves_the_watchdog(managed):
    managed.launch().hear("WATCHDOG=1")
    threads = Path(f"/proc/{managed.pid}/task").iterdir()
    (thread,) = (
        int(each.name) for each in threads if (each / "comm").read_text() == "dispatcher\n"
    )
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, thread, None, None):
        pytest.skip("ptrace is not allowed here")
    ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, WAIT_FOR_THREADS)

    def falls_silent():
        if select.select([managed.notify], [], [], 2 * WATCHDOG_S)[0]:
            managed.notify.recv(4096)
            return False
        return True

    try:
        wait_until(falls_silent, "the watchdog to go unfed")
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)
    managed.hear("WATCHDOG=1")


def test_a_reload_that_fails_ends_too(managed):
    managed.launch().hear("READY=1")
    managed.config_path.write_text("[daemon]\nengin = cpu\n")
    os.kill(managed.pid, signal.SIGHUP)
    managed.hear("RELOADING=1")
    managed.hear("READY=1")
    wait_until(lambda: "sigpiped.conf:2" in managed.stderr, "the reason")


def test_a_start_that_fails_leaves_its_reason_as_the_status(managed):
    managed.config_path.write_text("[daemon]\nengin = cpu\n")
    assert "READY=1" not in managed.launch().hear(f"STATUS={managed.config_path}:2")
    assert managed.process.wait(TIMEOUT) == 2
    managed.pid = None


def test_a_client_that_came_first_is_served_on_the_inherited_sockets(managed):
    with socket.socket(socket.AF_UNIX) as early:
        early.settimeout(TIMEOUT)
        early.connect(str(managed.runtime_dir / "control.sock"))
        early.sendall(b'{"jsonrpc": "2.0", "id": 1, "method": "health"}\n')
        managed.launch().hear("READY=1")
        assert b'"healthy"' in early.recv(4096)

    consumer = managed.consumer("out")
    managed.producer("adc", "f32", 8).send(np.ones(8, "<f4"))
    assert consumer.receive().values[0, 0, 0] == 8


def test_an_engine_inherits_no_listening_socket(managed):
    managed.launch().hear("READY=1")
    folder = f"/proc/{managed.status()['engines'][0]['pid']}/fd"
    held = {os.stat(f"{folder}/{fd}").st_ino for fd in os.listdir(folder)}
    assert not held & {os.fstat(each.fileno()).st_ino for each in managed.listeners}


def test_a_problem_shows_in_the_status_line_and_once_in_the_log(managed):
    managed.launch().hear("READY=1")
    producer = managed.producer("adc", "f32", 8)
    for _ in range(3):
        managed.hear("STATUS=Not well: adc has stalled")
    producer.close()
    managed.hear("STATUS=Well")
    wait_until(lambda: "all is well again" in managed.stderr, "the end of the stall")
    assert managed.stderr.count("adc has stalled") == 1


def test_a_stop_that_has_frames_to_deliver_asks_for_time():
    config = CONFIG + "wait_for = late\nslots = 2\n"
    with Managed(config) as daemon:
        daemon.launch().hear("READY=1")
        producer = daemon.producer("adc", "f32", 8)
        for _ in range(4):
            producer.send(np.ones(8, "<f4"))
        os.kill(daemon.pid, signal.SIGTERM)
        daemon.hear("EXTEND_TIMEOUT_USEC=")


def test_a_flood_of_refusals_is_cut_short_and_hides_no_other_message(start_daemon):
    daemon = start_daemon(CONFIG)
    for _ in range(50):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(str(daemon.runtime_dir / "frames.sock"))
            client.send(b"no hello")
            with contextlib.suppress(ConnectionError):
                client.recv(4096)
    daemon.call("remove", names=["out"])
    daemon.stop()
    assert daemon.stderr.count("refused process") == 20
    assert "out is removed" in daemon.stderr
    assert "30 messages about clients were left out" in daemon.stderr
