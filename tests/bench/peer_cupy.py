#!/usr/bin/env python3
"""The reference frame in CuPy: on NumPy's own arrays, and then with pinned memory and streams."""

from __future__ import annotations

import cupy
import cupyx
import cupyx.scipy.fft
import numpy as np
import peer

STREAMS = 4
RESULTS = (peer.SLOTS, peer.LINES, peer.BINS)


def measure_plain(frames: peer.Array, seconds: float) -> None:
    window = cupy.asarray(peer.WINDOW, np.float32)
    results = np.empty(RESULTS, np.float32)

    def submit(slot: int) -> None:
        spectra = cupy.fft.rfft(cupy.asarray(frames[slot]) * window)
        abs(spectra[:, : peer.BINS]).get(out=results[slot])

    name = f"CuPy {cupy.__version__}, pageable memory"
    peer.measure(name, submit, cupy.cuda.Device().synchronize, frames, results, seconds)


def measure_pinned(frames: peer.Array, seconds: float) -> None:
    window = cupy.asarray(peer.WINDOW, np.float32)
    inputs = cupyx.empty_like_pinned(frames)
    inputs[:] = frames
    results = cupyx.empty_pinned(RESULTS, np.float32)
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(STREAMS)]
    buffers = [cupy.empty(frames[0].shape, np.uint16) for _ in streams]
    # A plan has a work area, so streams may not share one.
    plans = [cupyx.scipy.fft.get_fft_plan(b * window, axes=1, value_type="R2C") for b in buffers]
    done = [cupy.cuda.Event(disable_timing=True) for _ in range(peer.SLOTS)]
    cupy.cuda.Device().synchronize()

    def submit(slot: int) -> None:
        lane = slot % STREAMS
        done[slot].synchronize()
        with streams[lane], plans[lane]:
            buffers[lane].set(inputs[slot], streams[lane])
            spectra = cupy.fft.rfft(buffers[lane] * window)
            abs(spectra[:, : peer.BINS]).get(out=results[slot], blocking=False)
            done[slot].record()

    name = f"CuPy {cupy.__version__}, pinned memory, {STREAMS} streams"
    peer.measure(name, submit, cupy.cuda.Device().synchronize, frames, results, seconds)


def main() -> None:
    seconds = peer.parse_seconds(__doc__)
    frames = peer.make_frames()
    measure_plain(frames, seconds)
    measure_pinned(frames, seconds)


if __name__ == "__main__":
    main()
