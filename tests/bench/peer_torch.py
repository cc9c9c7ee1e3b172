#!/usr/bin/env python3
"""The reference frame in PyTorch, from pinned memory to pinned memory, on several streams."""

from __future__ import annotations

from typing import Callable

import numpy as np
import peer
import torch

STREAMS = 4


def main() -> None:
    seconds = peer.parse_seconds(__doc__)
    frames = peer.make_frames()
    inputs = torch.from_numpy(frames.view(np.int16)).pin_memory()  # 12 bits fit either type
    outputs = torch.empty((peer.SLOTS, peer.LINES, peer.BINS)).pin_memory()
    input_slots, output_slots = list(inputs), list(outputs)
    window = torch.from_numpy(peer.WINDOW).float().cuda()
    streams = [torch.cuda.Stream() for _ in range(STREAMS)]
    done = [torch.cuda.Event() for _ in range(peer.SLOTS)]
    torch.cuda.synchronize()

    def compute(slot: int) -> None:
        spectra = torch.fft.rfft(input_slots[slot].cuda(non_blocking=True) * window)
        output_slots[slot].copy_(spectra[:, : peer.BINS].abs(), non_blocking=True)

    def measure(how: str, start: Callable[[int], None]) -> None:
        def submit(slot: int) -> None:
            stream = streams[slot % STREAMS]
            done[slot].synchronize()
            torch.cuda.set_stream(stream)
            start(slot)
            done[slot].record(stream)

        name = f"PyTorch {torch.__version__}, pinned memory, {STREAMS} streams{how}"
        peer.measure(name, submit, torch.cuda.synchronize, frames, outputs.numpy(), seconds)

    measure("", compute)
    # Graphs take Python's time for each call out of the figure.
    graphs = [torch.cuda.CUDAGraph() for _ in range(peer.SLOTS)]
    for slot, graph in enumerate(graphs):
        with torch.cuda.graph(graph):
            compute(slot)
    measure(", CUDA graphs", lambda slot: graphs[slot].replay())


if __name__ == "__main__":
    main()
