#!/usr/bin/env python3
"""The filter banks in GNU Radio. The two polarisations go as one complex signal, at half the cost.

`channelizer` is its polyphase channeliser, which has a port for each channel and takes minutes to
set up. `vectors` makes the same bank of vector blocks and an FFT, as spectrometers usually do.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import peer
from gnuradio import blocks, fft, gr
from gnuradio import filter as filters
from peer import Array
from recipes import RECIPES, Check, Recipe, make_frames

BUFFER_LINES = 8  # more would leave the cache
CHANNELIZER_LINES = 64  # in a call: fewer are slower, and with no limit a call takes seconds
POLL_S = 0.05

Block = gr.basic_block


def join(graph: gr.top_block, *chain: Block) -> Block:
    for block in chain:
        if block.output_signature().sizeof_stream_item(0) > gr.sizeof_gr_complex:
            block.set_min_output_buffer(BUFFER_LINES)
    graph.connect(*chain)
    return chain[-1]


def channelizer(graph: gr.top_block, recipe: Recipe, lines: Block) -> tuple[Block, Block]:
    """The bins Z[k] of each line, and Z[-k]."""
    size, item = recipe.length, gr.sizeof_gr_complex
    split, gather = blocks.vector_to_streams(item, size), blocks.streams_to_vector(item, size)
    bank = filters.pfb_channelizer_ccf(size, recipe.window[::-1].tolist(), 1)
    for block in (split, bank, gather):
        block.set_tag_propagation_policy(gr.TPP_DONT)
    graph.connect(lines, split)
    for channel in range(size):
        graph.connect((split, channel), (bank, channel), (gather, channel))
    bins = join(graph, gather, blocks.skiphead(item * size, recipe.polyphase - 1))
    for block in (lines, gather):
        block.set_min_output_buffer(2 * CHANNELIZER_LINES)
    mirror = blocks.vector_map(item, [size], [[[0, -k % size] for k in range(size)]])
    return bins, join(graph, bins, mirror)


def vectors(graph: gr.top_block, recipe: Recipe, lines: Block) -> tuple[Block, Block]:
    """The same. An inverse FFT is the quickest way to mirror."""
    size = recipe.length
    total = blocks.add_ff(2 * size)
    for tap, weights in enumerate(np.split(recipe.window.repeat(2), recipe.polyphase)):
        later = blocks.skiphead(gr.sizeof_gr_complex * size, tap)
        weighted = join(graph, lines, later, blocks.multiply_const_vff(weights.tolist()))
        graph.connect(weighted, (total, tap))
    bins, mirror = (join(graph, total, fft.fft_vcc(size, way, [])) for way in (True, False))
    return bins, mirror


def stokes(recipe: Recipe, powers: Array, products: Array) -> Array:
    """From a run's sums of |Z[k]|^2 and of Z[k] Z[-k]."""
    bins = np.arange(recipe.bins)
    up, down, product = powers[bins], powers[-bins], products[bins]
    return np.stack([(up + down) / 2, product.real, product.imag, (down - up) / 2]) / recipe.average


def measure(recipe: Recipe, way: str, path: Path, seconds: float) -> dict[str, float]:
    size, graph = recipe.length, gr.top_block()
    frame = make_frames(recipe, 1)[0]
    frame.tofile(path)  # read from the page cache
    source = blocks.file_source(2 * size, str(path), True)
    lines = join(graph, source, blocks.char_to_float(2 * size))
    bins, mirror = WAYS[way](graph, recipe, lines)
    powers, products = blocks.vector_sink_f(size), blocks.vector_sink_c(size)
    squares, pairs = blocks.complex_to_mag_squared(size), blocks.multiply_cc(size)
    graph.connect(join(graph, bins, squares, blocks.integrate_ff(recipe.average, size)), powers)
    graph.connect(join(graph, bins, pairs, blocks.integrate_cc(recipe.average, size)), products)
    graph.connect(mirror, (pairs, 1))

    graph.start(CHANNELIZER_LINES)
    while not (powers.nitems_read(0) and products.nitems_read(0)):
        time.sleep(POLL_S)
    before, began, used = pairs.nitems_written(0), time.perf_counter(), time.process_time()
    time.sleep(seconds)
    frames = (pairs.nitems_written(0) - before) / recipe.windows * recipe.frames
    elapsed, used = time.perf_counter() - began, time.process_time() - used
    graph.stop()
    graph.wait()
    Check(recipe, frame)(stokes(recipe, *(np.array(x.data()[:size]) for x in (powers, products))))
    return {"frames_per_s": frames / elapsed, "cores": used / elapsed}


WAYS = {"channelizer": channelizer, "vectors": vectors}


def choose_buffers(folder: Path) -> None:
    """The default kind is System V's, of which Linux has too few for so many ports."""
    os.environ["HOME"] = str(folder)
    preference = folder / ".gnuradio/prefs/vmcircbuf_default_factory"
    preference.parent.mkdir(parents=True)
    preference.write_text("gr::vmcircbuf_mmap_shm_open_factory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("row", choices=["stokes", "stokes-small"])
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()
    gr.logging().set_default_level(gr.log_levels.warn)
    with tempfile.TemporaryDirectory() as folder:
        choose_buffers(Path(folder))
        figures = measure(RECIPES[args.row], args.way, Path(folder, "frame"), args.seconds)
    peer.report(f"{args.row} in GNU Radio {gr.version()}, {args.way}", figures)


if __name__ == "__main__":
    main()
