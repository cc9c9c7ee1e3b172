#!/usr/bin/env python3
"""
Measures a Python consumer's rate over a C consumer's on the reference frame. They take turns on
one daemon, and each reads one value of every frame. $SIGPIPE_BUILD names the build, or a folder
that scripts/stage made.
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import BUILD, Daemon, section
from harness.package import import_package

PEER = BUILD / "tests/bench/python-peer"
REFERENCE = {"format": "u16", "samples": 2048, "lines": 1000}
CONFIG = (
    section("input camera", **REFERENCE)
    + section("pipeline spectra", input="camera", bins="0:1024")
    + section("input bare", **REFERENCE)
)
WARM_UP_S = 0.1


def take_for(consumer, seconds: float) -> tuple[float, float]:
    """Frames a second, and this thread's seconds on a core for each."""
    began, spent = time.perf_counter(), time.thread_time()
    for frames, frame in enumerate(consumer, 1):
        frame.data[0, 0]
        if (elapsed := time.perf_counter() - began) >= seconds:
            return frames / elapsed, (time.thread_time() - spent) / frames
    raise SystemExit("the stream ended")


def python_rate(daemon: Daemon, stream: str, seconds: float) -> tuple[float, float]:
    with import_package().Consumer(stream, runtime_dir=daemon.runtime_dir) as consumer:
        take_for(consumer, WARM_UP_S)
        return take_for(consumer, seconds)


def c_rate(daemon: Daemon, stream: str, seconds: float) -> float:
    return float(daemon.run(PEER, "consume", stream, WARM_UP_S, seconds).stdout)


def compare(daemon: Daemon, input: str, stream: str, rounds: int, seconds: float) -> None:
    producer = daemon.start(PEER, "produce", input)
    c_rate(daemon, stream, 2 * WARM_UP_S)  # while the producer fills its slots
    rates = [
        (c_rate(daemon, stream, seconds), *python_rate(daemon, stream, seconds))
        for _ in range(rounds)
    ]
    producer.kill()
    c, python, cost = map(statistics.median, zip(*rates))
    ratios = sorted(python / c for c, python, _ in rates)
    print(
        f"  C {c:,.0f} frames/s, Python {python:,.0f} ({cost * 1e6:.1f} us of CPU each): "
        f"ratio {statistics.median(ratios):.3f}, from {ratios[0]:.3f} to {ratios[-1]:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="auto", choices=["auto", "cuda", "cpu"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each turn on the pipeline")
    args = parser.parse_args()
    with contextlib.closing(Daemon(CONFIG, args.engine)) as daemon:
        engine = daemon.launch().status()["engines"][0]
        print(f"On the pipeline, with the {engine['kind']} engine ({engine['device']}):")
        compare(daemon, "camera", "spectra", args.rounds, args.seconds)
        print("On an input with no pipeline, where only the consumer's own cost counts:")
        compare(daemon, "bare", "bare", min(args.rounds, 3), args.seconds / 2)


if __name__ == "__main__":
    main()
