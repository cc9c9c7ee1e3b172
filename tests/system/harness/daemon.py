"""A private sigpiped for one test."""

import json
import os
import shlex
import signal
import socket

from .build import SIGPIPED
from .library import Consumer, Producer
from .sandbox import TIMEOUT, Sandbox, read_log, wait_until

# A command to start the daemon under, such as compute-sanitizer.
WRAPPER = shlex.split(os.environ.get("SIGPIPE_WRAPPER", ""))


class ControlError(Exception):
    """The error member of a JSON-RPC reply."""

    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


def section(title, **settings):
    """A config file's section. Settings that are None are left out."""
    lines = [f"{key} = {value}\n" for key, value in settings.items() if value is not None]
    return f"[{title}]\n{''.join(lines)}\n"


class Daemon(Sandbox):
    """
    `config` holds the streams' sections. `engine` and `settings` make up [daemon]; with
    `engine=None` and no settings, `config` is the whole file. Tables that it names by a relative
    path go in `self.path`, before `launch`.
    """

    def __init__(self, config, engine="cpu", env=None, **settings):
        super().__init__(env)
        if WRAPPER:
            settings["job_timeout"] = TIMEOUT
        if engine or settings:
            config = section("daemon", engine=engine, **settings) + config
        self.config_path = self.path / "sigpiped.conf"
        self.config_path.write_text(config)
        self.process = None
        self.pid = None
        self._clients = []

    def launch(self, wait=True, timeout=TIMEOUT):
        self.process = self.start(*WRAPPER, SIGPIPED, "--config", self.config_path)
        self.pid = self.process.pid
        if wait:
            self.await_ready(timeout)
        return self

    def await_ready(self, timeout=TIMEOUT):
        self.pid = wait_until(self._ready, "the daemon to be ready", timeout)["pid"]

    def _ready(self):
        if self.process.poll() is not None:
            self.pid = None
            raise AssertionError(f"the daemon ended at its start:\n{self.stderr}")
        try:
            status = self.status()
        except (FileNotFoundError, ConnectionError, socket.timeout):
            return None
        return status if status["state"] == "ready" else None

    @property
    def stderr(self):
        """What the latest daemon and its engines have said."""
        return read_log(self.process)

    def call(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(TIMEOUT)
            control.connect(str(self.runtime_dir / "control.sock"))
            control.sendall(json.dumps(request).encode() + b"\n")
            with control.makefile("rb") as replies:
                line = replies.readline()
        if not line:
            raise ConnectionResetError("the daemon closed the control socket")
        reply = json.loads(line)
        if "error" in reply:
            raise ControlError(reply["error"])
        return reply["result"]

    def status(self):
        return self.call("status")

    def health(self):
        return self.call("health")

    def stream(self, name):
        """One stream's part of the status."""
        return next(stream for stream in self.status()["streams"] if stream["name"] == name)

    def producer(self, input, format, samples, **options):
        """A producer in the test's own process. `close` aborts it if it is still open."""
        self._clients.append(Producer(self.runtime_dir, input, format, samples, **options))
        return self._clients[-1]

    def consumer(self, stream, **options):
        self._clients.append(Consumer(self.runtime_dir, stream, **options))
        return self._clients[-1]

    def stop(self):
        """An orderly stop, which must succeed."""
        if self.process.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
        code = self.process.wait(TIMEOUT)
        stderr, self.pid = self.stderr, None
        assert code == 0, f"the daemon exited with {code}:\n{stderr}"

    def kill(self):
        """A crash. Its sockets stay, so `launch` must follow."""
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait(TIMEOUT)
        self.pid = None

    def restart(self):
        self.stop()
        self.launch()

    def close(self):
        try:
            for client in self._clients:
                client.abort()
            if self.pid:
                self.stop()
        finally:
            if self.process:
                print(self.stderr, end="")  # pytest shows it beside a failure
            super().close()
