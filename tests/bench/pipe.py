#!/usr/bin/env python3
"""
Measures `feed INPUT -` over `cat` into /dev/null. They take turns behind the same writer, on a pipe
of the size that feed sets, and the input has no pipeline. $SIGPIPE_BUILD names the build, or a
folder that scripts/stage made.
"""

from __future__ import annotations

import argparse
import fcntl
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import CTL, Daemon, section

SAMPLES, LINES = 2048, 1000
FRAME_BYTES = SAMPLES * LINES * 2
PIPE_BYTES = 1 << 20
F_SETPIPE_SZ = 1031
WARM_UP_BYTES = 16 * FRAME_BYTES  # so that every slot has been written once


def rate(daemon: Daemon, command: list[str], write_bytes: int, seconds: float) -> tuple[float, int]:
    """GB/s up to the reader's exit, and all the bytes that it was given."""
    block = os.urandom(write_bytes)
    reader = daemon.start(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
    pipe = reader.stdin.fileno()
    fcntl.fcntl(pipe, F_SETPIPE_SZ, PIPE_BYTES)
    warm = sum(os.write(pipe, block) for _ in range(WARM_UP_BYTES // write_bytes))
    written, began = 0, time.perf_counter()
    while time.perf_counter() - began < seconds:
        written += os.write(pipe, block)
    reader.stdin.close()
    if reader.wait():
        raise SystemExit(reader.log.read_text())
    return written / (time.perf_counter() - began) / 1e9, warm + written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.25, help="of each turn")
    parser.add_argument("--repeats", type=int, default=3, help="turns of each; the median counts")
    parser.add_argument("--writes", type=int, nargs="+", default=[32768, 1 << 20], help="in bytes")
    options = parser.parse_args()
    config = section("input camera", format="u16", samples=SAMPLES, lines=LINES)
    with Daemon(config, workers=1) as daemon:
        daemon.launch()
        frames = 0
        for write_bytes in options.writes:
            cats, feeds = [], []
            for _ in range(options.repeats):
                cats.append(rate(daemon, ["cat"], write_bytes, options.seconds)[0])
                ours, sent = rate(
                    daemon, [CTL, "feed", "camera", "-"], write_bytes, options.seconds
                )
                feeds.append(ours)
                frames += -(-(sent // (2 * SAMPLES)) // LINES)
            feed, cat = statistics.median(feeds), statistics.median(cats)
            print(
                f"writes of {write_bytes:7} bytes: feed {feed:.2f} GB/s, cat {cat:.2f} GB/s, "
                f"ratio {feed / cat:.2f}"
            )
        if daemon.stream("camera")["frames"] != frames:
            raise SystemExit("the daemon did not get every frame")


if __name__ == "__main__":
    main()
