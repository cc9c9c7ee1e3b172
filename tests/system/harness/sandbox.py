"""Runs programs in a private folder, and finds what they leave behind."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from .build import CTL

# Seconds. Only a failing test ever waits this long.
TIMEOUT = float(os.environ.get("SIGPIPE_TEST_TIMEOUT", 60))

SANITIZER_REPORT = re.compile(
    r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: |ERROR SUMMARY: [1-9]"
)
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=1",
    "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1",
    "TSAN_OPTIONS": f"halt_on_error=1:suppressions={Path(__file__).with_name('tsan.supp')}",
}


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Polls `condition` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.005)
    return result


class Sandbox:
    """
    A folder with a path short enough for sockets, and the processes started for it.

    Every descendant inherits a mark in its environment, which is how `close` tells this
    sandbox's processes from those of a test that runs beside it.
    """

    def __init__(self, env=None):
        self.path = Path(tempfile.mkdtemp(prefix="sp-", dir="/tmp"))
        self.runtime_dir = self.path / "run"
        self.tmp_dir = self.path / "tmp"
        self.runtime_dir.mkdir()
        self.tmp_dir.mkdir()
        self.env = {
            **os.environ,
            **{k: f"{v}:log_path={self.path}/report" for k, v in SANITIZER_OPTIONS.items()},
            "SIGPIPE_RUNTIME_DIR": str(self.runtime_dir),
            "SIGPIPE_TEST_SANDBOX": str(self.path),
            "TMPDIR": str(self.tmp_dir),
            **(env or {}),
        }
        self._started = []

    def start(self, *argv, env=None, **options):
        """
        A Popen. Unless `stdout` and `stderr` say otherwise both go to the file `process.log`,
        which `close` searches for sanitizer reports.
        """
        log = self.path / f"stderr.{len(self._started)}"
        with log.open("ab") as output:
            process = subprocess.Popen(
                [str(word) for word in argv],
                env={**self.env, **(env or {})},
                **{"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **options},
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, *argv, expect=0, input=None, text=True, timeout=TIMEOUT, **options):
        """
        Runs a program to its end, which must be exit status `expect` (None: any). The result's
        stderr is text, and so are stdout and `input` unless `text` is false.
        """
        if input is not None:
            options["stdin"] = subprocess.PIPE
            input = input.encode() if isinstance(input, str) else input
        process = self.start(*argv, **{"stdout": subprocess.PIPE, **options})
        try:
            stdout, _ = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{process.args} hangs:\n{read_log(process)}") from None
        stderr = read_log(process)
        if expect is not None:
            assert process.returncode == expect, (
                f"{process.args} exited with {process.returncode}, not {expect}:\n{stderr}"
            )
        if text and stdout is not None:
            stdout = stdout.decode()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def ctl(self, *args, **options):
        return self.run(CTL, *args, **options)

    def start_ctl(self, *args, **options):
        return self.start(CTL, *args, **options)

    def processes(self):
        """The ids of the living processes that were started here, directly or not."""
        mark = f"SIGPIPE_TEST_SANDBOX={self.path}\0".encode()
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def close(self):
        """Ends what the test left running; fails on orphans, sockets and sanitizer reports."""
        for process in self._started:
            with process:
                process.kill()
        try:
            wait_until(lambda: not self.processes(), "orphaned processes to end", TIMEOUT / 6)
            for log in [*self.path.glob("report.*"), *self.path.glob("stderr.*")]:
                content = log.read_text(errors="replace")
                assert not SANITIZER_REPORT.search(content), content
            sockets = [str(path) for path in self.path.rglob("*") if path.is_socket()]
            assert not sockets, f"sockets were left behind: {sockets}"
        finally:
            for pid in self.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            shutil.rmtree(self.path)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def read_log(process):
    """What a process from `Sandbox.start` has written to standard error so far."""
    return process.log.read_text(errors="replace")
