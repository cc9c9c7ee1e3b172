"""A daemon with a producer and five consumers, each a real process that a driver can harm."""

import contextlib
import io
import os
import signal
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, TIMEOUT, Daemon, read_log, section, wait_until

SLOTS = 16
CONFIG = (
    section("input raw", format="s16", samples=128, lines=32, slots=SLOTS, wait_for="keeper")
    + section("pipeline spectra", input="raw", window="rect", slots=SLOTS, wait_for="keeper")
    + section(
        "pipeline means", input="raw", window="rect", average=64, slots=SLOTS, wait_for="keeper"
    )
)


@contextlib.contextmanager
def running(*args, **settings):
    """A ready daemon, whose log is shown only after a failure."""
    log = io.StringIO()
    try:
        with contextlib.redirect_stdout(log), Daemon(*args, **settings) as daemon:
            yield daemon.launch()
    except Exception:
        print(log.getvalue())
        raise


@dataclass
class Role:
    """A client, and each process that has played it."""

    arguments: tuple
    process: object = None
    ledgers: list = field(default_factory=list)


class Scene:
    def __init__(self, daemon, pause_us):
        self.daemon = daemon
        self.pause_us = pause_us
        self.producer = Role(())
        self.consumers = [
            Role(("raw", "keeper", "lossless")),
            Role(("spectra", "keeper", "lossless")),
            Role(("means", "keeper", "lossless")),
            Role(("spectra", "visitor", "lossless")),
            Role(("spectra", "viewer", "latest")),
        ]
        self.crashes_ns = []
        self.failed = {"raw": 0, "spectra": 0, "means": 0}
        self._timers = []
        for role in self.roles:
            self.start(role)
        self.await_flow(self.consumers)

    @property
    def roles(self):
        return [self.producer, *self.consumers]

    @property
    def keepers(self):
        return [role for role in self.consumers if role.arguments[1] == "keeper"]

    def start(self, role):
        if role is self.producer:
            program, arguments = "chaos-producer", (len(role.ledgers), self.pause_us)
        else:
            program, arguments = "chaos-consumer", role.arguments
        name = "-".join([program, *role.arguments, str(len(role.ledgers))])
        role.ledgers.append(self.daemon.path / name)
        with role.ledgers[-1].open("w") as ledger:
            role.process = self.daemon.start(
                BUILD / "tests/chaos" / program, *arguments, stdout=ledger
            )

    def check_alive(self, role):
        assert role.process.poll() is None, f"{role.process.args} ended: {read_log(role.process)}"

    def await_flow(self, consumers):
        """Waits until each has a frame that is committed from now on."""
        now_ns = time.monotonic_ns()

        def flows():
            for role in self.consumers:
                self.check_alive(role)
            assert not self.producer.process.poll(), read_log(self.producer.process)
            return all(last_number(role.ledgers[-1]) > now_ns for role in consumers)

        try:
            wait_until(flows, "frames to flow")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.daemon.status()}") from None

    def replace(self, role):
        self.check_alive(role)
        role.process.kill()
        role.process.wait(TIMEOUT)
        self.start(role)

    def finish_producer(self):
        # It takes SIGTERM for "finish" only once it runs, which a frame shows.
        wait_until(lambda: last_number(self.producer.ledgers[-1]), "the producer's first frame")
        self.producer.process.terminate()
        assert self.producer.process.wait(TIMEOUT) == 0, read_log(self.producer.process)

    def pause(self, pid, seconds):
        """Stops a process, and lets the driver go on meanwhile."""
        born = birth(pid)

        def resume():
            if birth(pid) == born:
                os.kill(pid, signal.SIGCONT)

        os.kill(pid, signal.SIGSTOP)
        self._timers = [timer for timer in self._timers if timer.is_alive()]
        self._timers.append(threading.Timer(seconds, resume))
        self._timers[-1].start()

    def await_pauses(self):
        for timer in self._timers:
            timer.join()

    def engine(self):
        def serving():
            engine = self.daemon.status()["engines"][0]
            return engine if engine["state"] == "serving" else None

        return wait_until(serving, "an engine to serve")

    def end_engine(self, number):
        """Gives the seconds until a new engine's results arrive."""
        pid = self.engine()["pid"]
        began = time.monotonic()
        os.kill(pid, number)

        def is_replaced():
            if number == signal.SIGSTOP and birth(pid):
                os.kill(pid, number)  # an earlier pause may have ended since
            return self.daemon.status()["engines"][0]["pid"] != pid

        wait_until(is_replaced, "the engine to be replaced")
        self.await_flow(self.keepers)
        return time.monotonic() - began

    def note_failures(self):
        """A loaded machine can make a job look as if it hung two engines."""
        for stream in self.daemon.status()["streams"]:
            self.failed[stream["name"]] += stream["lost"]["failed"]
            assert not stream["dropped"]["clients"], self.daemon.stderr
            assert not stream["doubt"], self.daemon.stderr

    def restart_daemon(self, crash):
        self.note_failures()
        if crash:
            self.daemon.kill()
            self.crashes_ns.append(time.monotonic_ns())
        else:
            self.daemon.stop()
        self.daemon.launch()
        self.await_flow(self.consumers)

    def end(self):
        """Lets the last frames through, and checks that no slot has leaked."""
        self.await_pauses()
        self.await_flow(self.consumers)
        self.finish_producer()

        def is_idle():
            streams = self.daemon.status()["streams"]
            return not any(stream["slots_busy"] or stream["in_flight"] for stream in streams)

        wait_until(is_idle, "every slot to be free")
        self.note_failures()
        for role in self.consumers:
            wait_until(lambda r=role: last_line(r.ledgers[-1])[0] == "1", "the end mark")
            self.check_alive(role)
            role.process.kill()


def birth(pid):
    """Tells a process from a later one with its id. None once it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    except OSError:
        return None


def last_line(ledger):
    with ledger.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 200, 0))
        lines = file.read().decode().split("\n")[:-1]
    return lines[-1].split() if lines else ["0"]


def last_number(ledger):
    return int(last_line(ledger)[-1])
