#!/usr/bin/env python3
"""Measures the time and peak memory of `process` on one file, and on one ten times its size."""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("SIGPIPE_BUILD", Path(__file__).resolve().parents[2] / "build"))
FRAME_BYTES = 1000 * 2048 * 2
GROWTH = 10
SAMPLE_PERIOD = 0.01


def session_memory(session: int) -> int:
    """Bytes resident in a session's processes, with shared pages counted once."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if os.getsid(int(process.name)) == session:
                total += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total * 1024


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def peak_memory(command: list[str]) -> int:
    """In a run of its own, since reading /proc slows the processes down."""
    peak = 0
    with subprocess.Popen(command, start_new_session=True) as process:
        while process.poll() is None:
            peak = max(peak, session_memory(process.pid))
            time.sleep(SAMPLE_PERIOD)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def measure(frames: int, repeats: int, settings: list[str]) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.raw"), Path(folder, "out.npy")
        with source.open("wb") as file:
            file.writelines([os.urandom(FRAME_BYTES)] * frames)
        command = [str(BUILD / "client/sigpiped-ctl"), "process", str(source), str(result)]
        command += ["--format=u16", "--samples=2048", *settings]
        memory, times = peak_memory(command), []
        for _ in range(repeats):
            for old in Path(folder).glob("out.*"):
                old.unlink()
            times.append(seconds(command))
    took = statistics.median(times)
    print(f"{frames * FRAME_BYTES / 1e6:8.0f} MB {took:8.2f} s {memory / 1e6:8.1f} MB at most")
    return took, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `process`.")
    parser.add_argument("--frames", type=int, default=100, help="of 4 MB, in the smaller file")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; the median counts")
    options, settings = parser.parse_known_args()
    small = measure(options.frames, options.repeats, settings)
    large = measure(GROWTH * options.frames, options.repeats, settings)
    print(f"ratios: time {large[0] / small[0]:.2f}, memory {large[1] / small[1]:.3f}")


if __name__ == "__main__":
    main()
