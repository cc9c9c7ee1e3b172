#!/usr/bin/env python3
"""
Measures the view on the reference frame: its pictures a second, and the pipeline's throughput with
it over that without, in turns on one daemon. $SIGPIPE_BUILD names the build, or a folder that
scripts/stage made.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import sys
import threading
import time
from pathlib import Path
from typing import Callable

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import BUILD, Daemon, section
from harness.browser import Browser
from harness.view import View

PEER = BUILD / "tests/bench/python-peer"
CONFIG = section("input camera", format="u16", samples=2048, lines=1000) + section(
    "pipeline spectra", input="camera", bins="0:1024"
)
WARM_UP_S = 0.1
# What the page asks for in a window of 1920 by 1080, and how often.
PICTURE = {"line_pixels": 1468, "bin_pixels": 522, "plot_pixels": 1468, "db": 1}
PICTURE_S, INPUT_S, STATE_S = 0.031, 0.2, 0.5


class StandIn:
    """Makes the page's requests, and draws nothing."""

    def __init__(self, view: View) -> None:
        self._pictures = 0
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(view.twin(), *chore))
            for chore in (
                (PICTURE_S, self._ask_picture),
                (INPUT_S, lambda view: view.picture("camera", plot_pixels=1468, wait_ms=100)),
                (STATE_S, lambda view: (view.get("state"), view.get("settings", stream="spectra"))),
            )
        ]
        for thread in self._threads:
            thread.start()

    def _ask_picture(self, view: View) -> None:
        self._pictures += bool(view.picture("spectra", wait_ms=100, **PICTURE))

    def _repeat(self, view: View, interval: float, ask: Callable[[View], object]) -> None:
        due = time.monotonic()
        while not self._stop.wait(due - time.monotonic()):
            due = max(due + interval, time.monotonic())
            ask(view)

    def pictures(self) -> int:
        return self._pictures

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()


class Page:
    def __init__(self, view: View, browser: Browser) -> None:
        self._browser = browser
        browser.open(view.url, 1920, 1080)
        browser.wait("display.frames > 3")

    def pictures(self) -> int:
        return self._browser.evaluate("display.frames")

    def close(self) -> None:
        self._browser.leave()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # utime and stime


def throughput(daemon: Daemon, seconds: float) -> float:
    return float(daemon.run(PEER, "consume", "spectra", WARM_UP_S, seconds).stdout)


def watched(daemon: Daemon, browser: Browser | None, seconds: float) -> tuple[float, float, float]:
    """The pipeline's frames a second, pictures a second, and the server's share of a core."""
    with contextlib.closing(View(daemon)) as view:
        watcher = Page(view, browser) if browser else StandIn(view)
        with contextlib.closing(watcher):
            before = watcher.pictures(), cpu_seconds(view.process.pid), time.monotonic()
            rate = throughput(daemon, seconds)
            after = watcher.pictures(), cpu_seconds(view.process.pid), time.monotonic()
    pictures, spent, elapsed = (b - a for a, b in zip(before, after))
    return rate, pictures / elapsed, spent / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="auto", choices=["auto", "cuda", "cpu"])
    parser.add_argument("--chromium", action="store_true", help="the real page, on this machine")
    parser.add_argument("--rate", type=float, help="frames a second (as many as are taken)")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=0.7, help="of each turn")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(Daemon(CONFIG, args.engine)).launch()
        browser = stack.enter_context(Browser()) if args.chromium else None
        engine = daemon.status()["engines"][0]
        if args.rate:
            daemon.start_ctl("feed", "camera", "synthetic", "--rate", args.rate)
        else:
            daemon.start(PEER, "produce", "camera")
        throughput(daemon, 2 * WARM_UP_S)  # while the producer fills its slots
        turns = [
            (throughput(daemon, args.seconds), *watched(daemon, browser, args.seconds))
            for _ in range(args.rounds)
        ]
    alone, with_view, pictures, core = map(statistics.median, zip(*turns))
    ratios = sorted(turn[1] / turn[0] for turn in turns)
    print(
        f"The {engine['kind']} engine ({engine['device']}), "
        f"watched by {'Chromium' if browser else 'a plain HTTP client'}:\n"
        f"  {pictures:.1f} pictures/s, for {core:.0%} of a core in the server\n"
        f"  {alone:,.0f} frames/s alone, {with_view:,.0f} with the view: "
        f"ratio {statistics.median(ratios):.3f}, from {ratios[0]:.3f} to {ratios[-1]:.3f}"
    )


if __name__ == "__main__":
    main()
