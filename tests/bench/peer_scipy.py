#!/usr/bin/env python3
"""The reference frame in SciPy, in float32 on all cores: one frame after another, and in a pool."""

from __future__ import annotations

import os
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import peer
import scipy
import scipy.fft

TILE_LINES = 50  # so that a tile's arrays stay in a core's cache
CORES = len(os.sched_getaffinity(0))
WINDOW = peer.WINDOW.astype(np.float32)


def transform(lines: peer.Array, result: peer.Array, workers: int) -> None:
    spectra = scipy.fft.rfft(lines * WINDOW, workers=workers)
    np.abs(spectra[:, : peer.BINS], out=result)


def measure_plain(frames: peer.Array, results: peer.Array, seconds: float) -> None:
    def submit(slot: int) -> None:
        transform(frames[slot], results[slot], CORES)

    name = f"SciPy {scipy.__version__}, workers={CORES}"
    peer.measure(name, submit, lambda: None, frames, results, seconds)


def measure_pool(frames: peer.Array, results: peer.Array, seconds: float) -> None:
    running: dict[int, Future[None]] = {}

    def run(slot: int) -> None:
        for line in range(0, peer.LINES, TILE_LINES):
            tile = slice(line, line + TILE_LINES)
            transform(frames[slot, tile], results[slot, tile], 1)

    def submit(slot: int) -> None:
        if slot in running:
            running[slot].result()
        running[slot] = pool.submit(run, slot)

    def wait() -> None:
        while running:
            running.popitem()[1].result()

    with ThreadPoolExecutor(CORES) as pool:
        name = f"SciPy {scipy.__version__}, tiles on {CORES} threads"
        peer.measure(name, submit, wait, frames, results, seconds)


def main() -> None:
    seconds = peer.parse_seconds(__doc__)
    frames = peer.make_frames()
    results = np.empty((peer.SLOTS, peer.LINES, peer.BINS), np.float32)
    measure_plain(frames, results, seconds)
    measure_pool(frames, results, seconds)


if __name__ == "__main__":
    main()
