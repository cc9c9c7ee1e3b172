"""Draws pipelines with steps that work across lines, channels, frames and bins."""

import numpy as np

from . import axes, steps
from .chain import Gap, expect
from .draw import Draw

# Every butterfly, one point, and primes that have none.
LINES = [1, 2, 3, 4, 6, 7, 8, 11, 12, 13, 16, 17, 18, 20, 24, 30, 32, 37, 48, 64, 96, 128, 130]
CHANNELS = [1, 1, 2, 3, 4, 6, 8, 12, 17]
MOST_VALUES = 30_000  # that a case sends, roughly; keeps the model quick
MOST_CELLS = 200_000  # that the transforms make of them
MOST_REPEATS = 4
FLOW_MODES = ["speckle", "decorrelation"]


class FrameDraw(Draw):
    def __init__(self, seed):
        super().__init__(seed)
        self.lines, self.channels = self.pick(LINES), self.pick(CHANNELS)

    def geometry(self):
        most = max(MOST_VALUES // (4 * self.lines * self.channels), 12)
        return self.lines, self.channels, self.size(most) if self.chance(0.95) else 1

    def input(self):
        input = {**super().input(), "slots": self.pick([2 * MOST_REPEATS, 32])}
        if self.chance(0.15):
            input["chirp_slope"] = 6e13
        elif input["samples"] > 3 and self.chance(0.15):
            input["wavelengths"] = self.pick(["800:880", "1360:1260"])
        return input

    def frames(self, input):
        """Mostly whole, or few groups would be. Stretches of equally short ones make groups too."""
        frames, lines = [self.frame(input, input["lines"])], input["lines"]
        for _ in range(self.between(3, min(max(MOST_VALUES // frames[0].size, 6), 24))):
            if self.chance(0.2):
                lines = self.between(1, lines) if lines == input["lines"] else input["lines"]
            gap = Gap(self.pick([1, 1, 2, 3, 1001]))
            frames.append(gap if self.chance(0.08) else self.frame(input, lines))
        return frames

    def divisor(self, count):
        return self.pick([n for n in range(1, count + 1) if count % n == 0])

    def doppler(self, lines, channels, room):
        size = self.pick([lines, lines, self.pick(LINES), 2 * lines, lines + 1, 256])
        size = size if lines < size <= room * lines else "auto"
        settings = {"line_fft": size, "transmitters": self.divisor(channels)}
        if self.chance(0.6):
            settings["line_window"] = self.window(lines)
        return settings

    def transforms(self, lines, channels, room):
        """From line_fft to combine. `lines` is 0 for a continuous signal."""
        settings = {}
        if lines and self.chance(0.45):
            settings.update(self.doppler(lines, channels, room))
            room /= 1 if settings["line_fft"] == "auto" else settings["line_fft"] / lines
        elif lines and self.chance(0.55):
            settings["flip"] = self.pick(["none", "odd", "even"])
            settings["scan"] = self.pick(["linear", "sinusoid"])
        return {**settings, **self.across_channels(channels, room)}

    def across_channels(self, channels, room):
        settings = {}
        if self.chance(0.3):
            size = self.pick([channels + 1, 2 * channels, 16, 19, 64])
            settings["channel_fft"] = size if channels < size <= room * channels else channels
        if self.chance(0.3):
            settings["combine"] = "sum"
        return settings

    def run_length(self, pipeline, lines):
        size = pipeline.get("line_fft", "auto")
        if "repeats" in pipeline or "line_fft" in pipeline:
            return self.divisor(lines if size == "auto" else size)
        return self.pick([2, 3, self.between(4, 40), lines + 2, "all"])

    def joins(self, pipeline, lines):
        """From average to repeats, and then a scale that fits all the steps."""
        settings = {}
        has_phase = "combine" not in pipeline and pipeline.get("scan") != "sinusoid"
        if has_phase and self.chance(0.15):
            return {"scale": self.pick(["complex", "phase"])}
        if lines and self.chance(0.35):
            settings["repeats"] = self.between(2, MOST_REPEATS)
            settings["repeat_mode"] = self.pick(["mean", "max", *FLOW_MODES])
        if self.chance(0.5):
            settings["average"] = self.run_length({**pipeline, **settings}, lines)
            modes = ["mean", "max", "min"]
            if "repeats" not in settings and settings["average"] != 1:
                modes += ["kurtosis"] * 2 + ["pulse-pair"] * 3 * has_phase
            settings["average_mode"] = self.pick(modes)
        if not steps.is_ratio(settings) and self.chance(0.7):
            phases = ["complex", "phase"] * steps.has_pairs(settings)
            settings["scale"] = self.pick(["magnitude", "power", "db", *phases])
        return settings

    def band(self, starts, width):
        """Among bins that follow each other on the axis, and at times on their edges."""
        stretches = np.split(starts, 1 + np.flatnonzero(np.diff(starts) > 1.5 * width))
        stretch = self.pick(stretches)
        low = self.between(0, len(stretch) - 1)
        high = self.between(low + 1, self.pick([len(stretch), min(low + 3, len(stretch))]))
        if self.chance(0.5):
            low, high = low + self.number(0, 0.45), high - self.number(0, 0.45)
        return f"{float(stretch[0] + low * width)!r}:{float(stretch[0] + high * width)!r}"

    def bands(self, input, pipeline, samples):
        starts, width = axes.bin_edges(input, pipeline, samples)
        count = self.pick([1, 1, 2, 5, 40])
        bands = [self.band(np.sort(starts), width) for _ in range(count)]
        standard = {**pipeline, "bands": self.pick(["octave", "third-octave"])}
        is_timed = axes.unit_of(input, pipeline) == "Hz"
        if is_timed and axes.standard_bands(input, standard, samples) and self.chance(0.5):
            bands = standard["bands"]
        has_size = steps.is_ratio(pipeline) or not steps.has_products(pipeline)
        return {"bands": bands, "band_mode": self.pick(["sum", "mean", *["max"] * has_size])}

    def detection(self, input, pipeline, frames):
        """Thresholds that some peaks pass."""
        results, _ = expect(input, pipeline, frames[:4])
        if not results:
            return {}
        values = results[0].bounds.value
        bins = values.shape[-1]
        level = float(np.quantile(values, self.pick([0.3, 0.9, 0.995])))
        choices = [f"above:{level:.6g}", ("mask", level * self.rng.uniform(0.8, 1.2, bins))]
        if bins > 1:
            guard, train = self.between(0, min(bins - 2, 3)), self.pick([1, 2, 4, 12])
            choices += [f"cfar:{guard},{train},{self.pick([-1, 3, 6, 12])}"] * 3
        return {"detect": self.pick(choices), "max_detections": self.pick([1, 7, 256, 4000])}

    def pipeline(self, input, frames):
        pipeline, samples = self.line_stage(input, frames)
        for key in "scale", "db_reference", "average", "average_mode":
            pipeline.pop(key, None)
        if "chirp_slope" in input and pipeline.get("spectrum") == "centered":
            pipeline["spectrum"] = "full"
        x = steps.decode(input, frames[0])[steps.slice_of(pipeline, "keep_lines")]
        lines, channels, kept = x[..., steps.slice_of(pipeline, "crop")].shape
        channels = len(pipeline.get("channel", range(channels)))
        length = pipeline.get("length", kept)
        lines *= (length, pipeline.get("hop", length)) == (kept, kept)
        lines *= "polyphase" not in pipeline
        sent = sum(frame.size for frame in frames if not isinstance(frame, Gap))
        cells = sent * pipeline.get("fft_size", samples) / pipeline.get("hop", length)
        self.background_rows(input, pipeline)
        pipeline.update(self.transforms(lines, channels, MOST_CELLS / cells))
        pipeline.update(self.joins(pipeline, lines))
        has_phase = steps.scale_of(pipeline) in ("complex", "phase")
        # A resampled chirp has no documented axis.
        has_axis = not ("chirp_slope" in input and samples != length)
        has_powers = steps.has_complex_runs(pipeline) or not has_phase
        if has_powers and has_axis and pipeline.get("combine") != "h1" and self.chance(0.35):
            pipeline.update(self.bands(input, pipeline, samples))
        if not has_phase and pipeline.get("combine") != "stokes" and self.chance(0.4):
            pipeline.update(self.detection(input, pipeline, frames))
        elif steps.scale_of(pipeline) != "complex" and self.chance(0.25):
            pipeline.update(self.encoding(input, pipeline, frames))
        return self.as_span(input, pipeline, samples) if has_axis and self.chance(0.4) else pipeline

    def background_rows(self, input, pipeline):
        """Makes a table one for each of the input's channels."""
        table = pipeline.get("background")
        if isinstance(table, np.ndarray) and input["channels"] > 1 and len(table) > 2:
            levels = self.rng.normal(size=(input["channels"], 1)) * table.std()
            pipeline["background"] = np.array([self.rng.permutation(table) + n for n in levels])


class ProductDraw(FrameDraw):
    """Each pipeline multiplies channels."""

    def __init__(self, seed):
        super().__init__(seed)
        self.channels = self.pick([2, 2, 2, 3, 4, 16, 17])

    def across_channels(self, channels, room):
        kinds = steps.PRODUCTS[: {1: 1, 2: 4}.get(channels, 3)]
        return {"combine": self.pick(kinds + ["stokes"] * (channels == 2))}

    def transforms(self, lines, channels, room):
        return {**super().transforms(lines, channels, room), "scan": "linear"}

    def joins(self, pipeline, lines):
        settings = {"average": self.run_length(pipeline, lines) if self.chance(0.8) else 1}
        combine = pipeline["combine"]
        if combine == "coherence" and settings["average"] == 1:
            combine = settings["combine"] = "h1"
        if combine != "stokes" and self.chance(0.6):
            settings["reference_channel"] = self.pick(pipeline.get("channel", range(self.channels)))
        if combine != "coherence" and self.chance(0.7):
            others = ["magnitude", "complex", "phase"] * (combine != "stokes")
            settings["scale"] = self.pick(["power", "db", *others])
        return settings
