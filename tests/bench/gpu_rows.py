"""Measures a GPU library on each recipe, and prints a line of JSON for each.

`us_per_frame` is on frames in the GPU's memory, many to a call. `frames_per_s` and `p50_us` are
from pinned memory to pinned memory, on several streams.
"""

from __future__ import annotations

import argparse
import json
import time
import traceback
from typing import Any, Callable, Iterator, Protocol

import numpy as np
import peer
from peer import Array
from recipes import RECIPES, Check, Recipe, make_frames

STREAMS = 4
LEAST_BULK_FRAMES = 2 * peer.SLOTS
BULK_BYTES = 2**27  # well past any GPU's cache, and enough to hide Python's time for a call
CALLS_BETWEEN_WAITS = 8
LATENCY_SHARE = 0.25

Submit = Callable[[int], object]


class Library(Protocol):
    name: str

    def wait(self) -> None:
        """For all that was started."""

    def resident(self, recipe: Recipe, frames: Array) -> Callable[[], Any]:
        """Uploads the frames. The function starts on all of them, and returns their results."""

    def download(self, result: Any) -> Array: ...

    def streamed(self, recipe: Recipe, frames: Array) -> Iterator[tuple[str, Submit, Array]]:
        """For each way: its figures' prefix, what starts on a slot, and the slots' results."""


def time_bulk(library: Library, run: Callable[[], Any], seconds: float) -> float:
    """Microseconds for a call."""
    calls, began = 0, time.perf_counter()
    while time.perf_counter() - began < seconds:
        for _ in range(CALLS_BETWEEN_WAITS):
            run()
        library.wait()
        calls += CALLS_BETWEEN_WAITS
    return (time.perf_counter() - began) / calls * 1e6


def make_case(recipe: Recipe) -> tuple[Array, Array, Check]:
    """A frame for each slot, the same repeated in bulk, and the check of the last."""
    frames = make_frames(recipe, peer.SLOTS)
    copies = max(LEAST_BULK_FRAMES // peer.SLOTS, BULK_BYTES // frames.nbytes)
    return frames, np.concatenate([frames] * copies), Check(recipe, frames[-1])


def figures_of(
    library: Library, recipe: Recipe, seconds: float, with_streams: bool
) -> Iterator[tuple[str, float]]:
    """Each comes once the results that it stands for are known to be right."""
    frames, bulk, check = make_case(recipe)

    run = library.resident(recipe, bulk)
    check(library.download(run()[-1]))
    yield "us_per_frame", time_bulk(library, run, seconds) / (len(bulk) * recipe.frames)

    for way, submit, results in library.streamed(recipe, frames) if with_streams else ():
        results[-1] = 0
        rate = peer.rate(submit, library.wait, seconds)
        check(results[-1])
        yield f"{way}frames_per_s", rate * recipe.frames
        yield f"{way}p50_us", peer.latency(submit, library.wait, seconds * LATENCY_SHARE)


def main(library: Library, description: str | None) -> None:
    """A row that fails gets an `error`, and the others still run."""
    parser = argparse.ArgumentParser(description=description, epilog=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(RECIPES)} (all)")
    parser.add_argument("--seconds", type=float, default=0.25, help="for each figure")
    parser.add_argument("--no-streams", action="store_true", help="only us_per_frame")
    args = parser.parse_args()
    if unknown := [name for name in args.rows if name not in RECIPES]:
        parser.error(f"there is no row {unknown[0]}")

    failed = False
    for name in args.rows or RECIPES:
        row: dict[str, object] = {"name": name, "peer": library.name}
        try:
            for key, figure in figures_of(
                library, RECIPES[name], args.seconds, not args.no_streams
            ):
                row[key] = round(figure, 2)
        except Exception as error:
            traceback.print_exc()
            row["error"], failed = str(error), True
        print(json.dumps(row), flush=True)
    raise SystemExit(1 if failed else 0)
