#!/usr/bin/env python3
"""The reference frame in PyTorch, from pinned memory to pinned memory, on several streams."""

from __future__ import annotations

import numpy as np
import peer
import torch

STREAMS = 4


def main() -> None:
    seconds = peer.parse_seconds(__doc__)
    frames = peer.make_frames()
    inputs = torch.from_numpy(frames.view(np.int16)).pin_memory()  # 12 bits fit either type
    outputs = torch.empty((peer.SLOTS, peer.LINES, peer.BINS)).pin_memory()
    window = torch.from_numpy(peer.WINDOW).float().cuda()
    streams = [torch.cuda.Stream() for _ in range(STREAMS)]
    done = [torch.cuda.Event() for _ in range(peer.SLOTS)]
    torch.cuda.synchronize()

    def submit(slot: int) -> None:
        done[slot].synchronize()
        with torch.cuda.stream(streams[slot % STREAMS]):
            spectra = torch.fft.rfft(inputs[slot].cuda(non_blocking=True) * window)
            outputs[slot].copy_(spectra[:, : peer.BINS].abs(), non_blocking=True)
            done[slot].record()

    name = f"PyTorch {torch.__version__}, pinned memory, {STREAMS} streams"
    peer.measure(name, submit, torch.cuda.synchronize, frames, outputs.numpy(), seconds)


if __name__ == "__main__":
    main()
