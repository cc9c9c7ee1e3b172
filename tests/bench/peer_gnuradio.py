#!/usr/bin/env python3
"""The reference frame in a GNU Radio flowgraph, whose blocks each have a thread."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import numpy as np
import peer
from gnuradio import blocks, fft, gr

WARM_UP_SHARE = 0.25
BUFFER_LINES = 64  # the default, a few lines, has the threads wake each other all the time


def connect(graph: gr.top_block, source: gr.basic_block, sink: gr.basic_block) -> None:
    """Its FFT block gives all bins of a real line, and taking half would cost another copy."""
    chain = [
        source,
        blocks.short_to_float(peer.SAMPLES),  # 12 bits fit either type
        fft.fft_vfc(peer.SAMPLES, True, peer.WINDOW.tolist()),
        blocks.complex_to_mag(peer.SAMPLES),
    ]
    for block in chain:
        block.set_min_output_buffer(BUFFER_LINES)
    graph.connect(*chain, sink)


def open_source(path: Path, repeat: bool) -> gr.basic_block:
    return blocks.file_source(gr.sizeof_short * peer.SAMPLES, str(path), repeat)


def check(frames: peer.Array, path: Path) -> None:
    graph, saved = gr.top_block(), path.with_name("results")
    sink = blocks.file_sink(gr.sizeof_float * peer.SAMPLES, str(saved))
    connect(graph, open_source(path, repeat=False), sink)
    graph.run()
    sink.close()
    peer.check(frames, np.fromfile(saved, np.float32).reshape(frames.shape)[..., : peer.BINS])


def measure(path: Path, seconds: float) -> dict[str, float]:
    graph, sink = gr.top_block(), blocks.null_sink(gr.sizeof_float * peer.SAMPLES)
    connect(graph, open_source(path, repeat=True), sink)
    graph.start()
    time.sleep(seconds * WARM_UP_SHARE)
    before, began, used = sink.nitems_read(0), time.perf_counter(), time.process_time()
    time.sleep(seconds)
    lines, elapsed = sink.nitems_read(0) - before, time.perf_counter() - began
    cores = (time.process_time() - used) / elapsed
    graph.stop()
    graph.wait()
    return {"frames_per_s": lines / peer.LINES / elapsed, "cores": cores}


def main() -> None:
    seconds = peer.parse_seconds(__doc__)
    frames = peer.make_frames()
    gr.logging().set_default_level(gr.log_levels.warn)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames")  # read from the page cache
        frames.tofile(path)
        check(frames, path)
        peer.report(f"GNU Radio {gr.version()}", measure(path, seconds))


if __name__ == "__main__":
    main()
