#!/usr/bin/env python3
"""The benchmark's recipes in PyTorch. Streams are measured with and without CUDA graphs."""

from __future__ import annotations

from typing import Callable, Iterator

import gpu_rows
import numpy as np
import torch
from gpu_rows import STREAMS, Submit
from peer import Array
from recipes import HIGHPASS_WIDTH, PATTERN_RUNS, Recipe
from torch import Tensor


def tensor_of(frames: Array) -> Tensor:
    """PyTorch has little arithmetic for u16, and 12 bits fit either type."""
    return torch.from_numpy(frames.view(np.int16) if frames.dtype == np.uint16 else frames)


class Chain:
    """From frames to their results. On the way, values are [frames, lines, channels, samples]."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        def table(values: Array) -> Tensor:
            dtype = torch.complex64 if np.iscomplexobj(values) else torch.float32
            return torch.tensor(values, dtype=dtype, device=device)

        self.recipe = recipe
        self.window = table(recipe.window)
        if recipe.background == "table":
            self.background = table(recipe.background_table)
        if recipe.fixed_pattern == "table":
            self.pattern = table(recipe.pattern_table)
        if recipe.resample:
            samples, weights = recipe.taps
            self.taps = list(zip(torch.tensor(samples, device=device), table(weights)))

    def decode(self, raw: Tensor) -> Tensor:
        """Real codes stay integers, for the next operation to convert."""
        recipe = self.recipe
        if recipe.format == "mono12p":
            low, middle, high = raw.short().unbind(-1)
            return torch.stack([low | (middle & 15) << 8, middle >> 4 | high << 4], -1).flatten(-2)
        if recipe.is_complex:
            x = torch.view_as_complex(raw - recipe.offset if recipe.offset else raw.float())
        else:
            x = raw[..., 0]
        if recipe.overlap:
            return x[:, 0, 0].unfold(-1, recipe.length, recipe.hop).unsqueeze(2)
        return x.transpose(-1, -2) if recipe.is_interleaved else x

    def subtract_background(self, x: Tensor) -> Tensor:
        kind = self.recipe.background
        if kind == "table":
            return x - self.background
        if kind == "frame-mean":
            return x - x.mean(1, keepdim=True, dtype=torch.float32)
        if kind == "line-mean":
            return x - x.mean(-1, keepdim=True)
        lines = x.float().flatten(0, 1)
        means = torch.nn.functional.avg_pool1d(
            lines, 2 * HIGHPASS_WIDTH + 1, 1, HIGHPASS_WIDTH, count_include_pad=False
        )
        return (lines - means).view(x.shape)

    def resample(self, x: Tensor) -> Tensor:
        (samples, weights), *others = self.taps
        y = x.index_select(-1, samples).mul_(weights)
        for samples, weights in others:
            y.addcmul_(x.index_select(-1, samples), weights)
        return y

    def fixed_pattern(self, spectra: Tensor) -> Tensor:
        if self.recipe.fixed_pattern == "table":
            return self.pattern
        lines = self.recipe.lines // PATTERN_RUNS
        runs = torch.view_as_real(spectra)[:, : lines * PATTERN_RUNS].unflatten(1, (-1, lines))
        variances, means = torch.var_mean(runs, 2)
        least = variances.sum(-1, keepdim=True).argmin(1, keepdim=True)
        return torch.view_as_complex(torch.take_along_dim(means, least, 1))

    def present(self, spectra: Tensor) -> Tensor:
        recipe = self.recipe
        y = spectra.abs()
        if recipe.average > 1:
            runs = y.unflatten(1, (-1, recipe.average))
            y = torch.linalg.vector_norm(runs, dim=2).mul_(recipe.average**-0.5)
        if recipe.is_complex:
            y = torch.fft.fftshift(y, -1)
        if recipe.db:
            y = y.clamp_(min=1e-15).log10_().mul_(20)
        if not recipe.u8_range:
            return y
        low, high = recipe.u8_range
        return y.sub_(low).mul_(255 / (high - low)).clamp_(0, 255).round_().byte()

    def __call__(self, raw: Tensor) -> Tensor:
        recipe = self.recipe
        x = self.decode(raw)
        if recipe.background:
            x = self.subtract_background(x)
        if recipe.resample:
            x = self.resample(x)
        transform = torch.fft.rfft if recipe.has_real_transform else torch.fft.fft
        spectra = transform(x * self.window)[..., : recipe.bins]
        if recipe.fixed_pattern:
            spectra = spectra - self.fixed_pattern(spectra)
        return self.present(spectra)


class PyTorch:
    name = f"PyTorch {torch.__version__}"

    def wait(self) -> None:
        torch.cuda.synchronize()

    def resident(self, recipe: Recipe, frames: Array) -> Callable[[], Tensor]:
        torch.cuda.set_stream(torch.cuda.default_stream())
        torch.cuda.empty_cache()
        chain, raw = Chain(recipe, "cuda"), tensor_of(frames).cuda()
        return lambda: chain(raw)

    def download(self, result: Tensor) -> Array:
        return result.cpu().numpy()

    def streamed(self, recipe: Recipe, frames: Array) -> Iterator[tuple[str, Submit, Array]]:
        chain = Chain(recipe, "cuda")
        inputs = tensor_of(frames).pin_memory().split(1)
        results = np.empty((len(frames), *recipe.result_shape), recipe.result_type)
        pinned = torch.from_numpy(results).pin_memory()
        outputs = pinned.split(1)
        streams = [torch.cuda.Stream() for _ in range(STREAMS)]
        done = [torch.cuda.Event() for _ in frames]
        self.wait()

        def compute(slot: int) -> None:
            outputs[slot].copy_(chain(inputs[slot].cuda(non_blocking=True)), non_blocking=True)

        def in_turn(start: Submit) -> Submit:
            def submit(slot: int) -> None:
                stream = streams[slot % STREAMS]
                done[slot].synchronize()
                torch.cuda.set_stream(stream)
                start(slot)
                done[slot].record(stream)

            return submit

        yield "", in_turn(compute), pinned.numpy()

        # Graphs take Python's time for each call out of the figure.
        graphs = [torch.cuda.CUDAGraph() for _ in frames]
        torch.cuda.set_stream(streams[0])
        for slot, graph in enumerate(graphs):
            graph.capture_begin()
            try:
                compute(slot)
            finally:
                graph.capture_end()
        yield "graphs_", in_turn(lambda slot: graphs[slot].replay()), pinned.numpy()


if __name__ == "__main__":
    gpu_rows.main(PyTorch(), __doc__)
