#!/usr/bin/env python3
"""The benchmark's recipes in PyTorch. Streams are measured with and without CUDA graphs."""

from __future__ import annotations

from typing import Callable, Iterator

import gpu_rows
import numpy as np
import torch
from gpu_rows import STREAMS, Submit
from peer import Array
from recipes import CFAR_FACTOR, GUARD, HIGHPASS_WIDTH, MAX_DETECTIONS, PATTERN_RUNS, REACH, Recipe
from torch import Tensor
from torch.nn.functional import avg_pool1d, avg_pool2d, max_pool2d, pad


def tensor_of(frames: Array) -> Tensor:
    """PyTorch has little arithmetic for u16, and 12 bits fit either type."""
    return torch.from_numpy(frames.view(np.int16) if frames.dtype == np.uint16 else frames)


def decorrelation(magnitudes: Tensor) -> Tensor:
    """Along the second axis."""
    squares = magnitudes.square()
    shares = (magnitudes[:, :-1] * magnitudes[:, 1:]).div_(squares[:, :-1] + squares[:, 1:])
    return shares.sum(1).mul_(-2 / shares.shape[1]).add_(1)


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
        self.bins = slice(*recipe.band or (recipe.bins,))
        if recipe.fixed_pattern == "table":
            self.pattern = table(recipe.pattern_table[self.bins])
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
        means = avg_pool1d(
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
        if recipe.band:
            parts = torch.view_as_real(spectra).flatten(-2)
            y = torch.linalg.vector_norm(parts, dim=-1, keepdim=True)
            y.mul_(spectra.shape[-1] ** -0.5)
        else:
            y = spectra.abs()
        if recipe.repeats > 1:
            y = decorrelation(y.unflatten(1, (recipe.repeats, -1)))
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
        spectra = transform(x * self.window)[..., self.bins]
        if recipe.fixed_pattern:
            spectra = spectra - self.fixed_pattern(spectra)
        return self.present(spectra)


def wrapped(power: Tensor, lines: int) -> Tensor:
    return torch.cat([power[:, -lines:], power, power[:, :lines]], 1)


def box_sums(power: Tensor, distance: int) -> Tensor:
    """About each cell of [frames, lines, bins], where lines wrap."""
    side = 2 * distance + 1
    columns = avg_pool2d(wrapped(power, distance), (side, 1), 1, divisor_override=1)
    return avg_pool2d(columns, (1, side), 1, (0, distance), divisor_override=1)


class Radar:
    """From frames to their lists. Its shapes are fixed, so it never waits for the GPU."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        self.window = torch.tensor(recipe.map_window[..., None], dtype=torch.float32, device=device)
        self.cells = torch.tensor(recipe.training_cells, dtype=torch.float32, device=device)

    def power(self, raw: Tensor) -> Tensor:
        planes = raw.transpose(1, 2)
        x = torch.mul(planes, self.window, out=self.window.new_empty(planes.shape))
        spectra = torch.view_as_real(torch.fft.fft2(torch.view_as_complex(x)))
        real, imaginary = torch.linalg.vector_norm(spectra, dim=1).square_().unbind(-1)
        return torch.fft.fftshift(real + imaginary, (1, 2))

    def __call__(self, raw: Tensor) -> Tensor:
        power = self.power(raw)
        means = box_sums(power, REACH).sub_(box_sums(power, GUARD)).div_(self.cells)
        around = max_pool2d(wrapped(power, 1), 3, 1, (0, 1))
        passes = power >= torch.maximum(around, CFAR_FACTOR * means)
        levels, places = (power * passes).flatten(1).topk(MAX_DETECTIONS)
        decibels = torch.stack([levels, means.flatten(1).gather(1, places)], -1).log10_().mul_(10)
        bins = power.shape[-1]
        where = torch.stack([places // bins, torch.zeros_like(places), places % bins], -1)
        return torch.cat([where.float(), decibels], -1).masked_fill_(levels[..., None] == 0, 0)


class Channels:
    """From frames of an array to their results, by way of [frames, channels, lines, samples]."""

    def __init__(self, recipe: Recipe, device: str) -> None:
        self.recipe = recipe
        window = recipe.window * recipe.word_gain
        self.taps = torch.tensor(window, dtype=torch.float32, device=device).split(recipe.length)
        if recipe.thirds:
            weights = recipe.band_weights.T.repeat(2, 0) / recipe.average  # for both parts of a bin
            self.weights = torch.tensor(weights, dtype=torch.float32, device=device)

    def spectra(self, raw: Tensor) -> Tensor:
        """As [frames, channels, runs, a run's lines, bins]."""
        recipe = self.recipe
        codes = pad(raw, (1, 0)).view(torch.int32) if recipe.format == "s24" else raw
        planes = codes[:, 0, :, :, 0].transpose(1, 2)
        x = self.taps[0].new_empty(planes.shape).copy_(planes).unfold(-1, recipe.length, recipe.hop)
        shape = (*x.shape[:2], recipe.windows, recipe.length)
        y = torch.mul(x[:, :, : recipe.windows], self.taps[0], out=x.new_empty(shape))
        for tap in range(1, recipe.polyphase):
            y.addcmul_(x[:, :, tap : tap + recipe.windows], self.taps[tap])
        return torch.fft.rfft(y).unflatten(2, (-1, recipe.average))

    def __call__(self, raw: Tensor) -> Tensor:
        recipe, spectra = self.recipe, self.spectra(raw)
        parts = torch.view_as_real(spectra)
        roots = torch.linalg.vector_norm(parts, dim=3) if recipe.average > 1 else parts[:, :, :, 0]
        squares = roots.square()
        if recipe.thirds:
            bands = squares.flatten(-2) @ self.weights
            return bands.clamp_(min=1e-30).log10_().mul_(10).transpose(1, 2).contiguous()
        own = squares[..., 0] + squares[..., 1]
        if recipe.combine == "coherence":
            cross = (spectra[:, :1].conj() * spectra).sum(3)
            return cross.abs().square_().div_(own * own[:, :1]).transpose(1, 2).contiguous()
        x, y = own.unbind(1)
        cross = (spectra[:, 0].conj() * spectra[:, 1]).sum(2).mul_(2)
        return torch.stack([x + y, x - y, cross.real, cross.imag], 2).div_(recipe.average)


def chain_of(recipe: Recipe, device: str) -> Callable[[Tensor], Tensor]:
    return (Radar if recipe.cfar else Channels if recipe.is_array else Chain)(recipe, device)


class PyTorch:
    name = f"PyTorch {torch.__version__}"

    def wait(self) -> None:
        torch.cuda.synchronize()

    def resident(self, recipe: Recipe, frames: Array) -> Callable[[], Tensor]:
        torch.cuda.set_stream(torch.cuda.default_stream())
        torch.cuda.empty_cache()
        chain, raw = chain_of(recipe, "cuda"), tensor_of(frames).cuda()
        return lambda: chain(raw)

    def download(self, result: Tensor) -> Array:
        return result.cpu().numpy()

    def streamed(self, recipe: Recipe, frames: Array) -> Iterator[tuple[str, Submit, Array]]:
        chain = chain_of(recipe, "cuda")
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
