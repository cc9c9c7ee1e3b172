#!/usr/bin/python3
"""Draws docs/images/example-*.png: each scene through its example in config/. Needs Matplotlib."""

from __future__ import annotations

import configparser
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import scenes

ROOT = Path(__file__).resolve().parents[1]
CTL = Path(os.environ.get("SIGPIPE_BUILD", ROOT / "build")) / "client/sigpiped-ctl"
GREY_STEP = 17  # sixteen shades keep the files small


def process(example: str, pipeline: str, recording: bytes) -> scenes.Array:
    """What one of an example's pipelines makes of a recording."""
    config = configparser.ConfigParser()
    config.read(ROOT / f"config/{example}.conf")
    settings = dict(config[f"pipeline {pipeline}"])
    settings.update(config[f"input {settings.pop('input')}"])
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "scene.raw"), Path(folder, "result.npy")
        source.write_bytes(recording)
        subprocess.run([str(CTL), "process", str(source), str(result), *flags], check=True)
        return np.asarray(np.load(result))


def draw(
    example: str,
    panels: dict[str, scenes.Array],
    across: tuple[str, float, float],
    down: tuple[str, float, float],
    shades: tuple[str, float, float],
) -> None:
    """Each axis is its label, its first value and its last."""
    figure = Figure(figsize=(7.2, 3.2), dpi=100, layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(row, panels.items()):
        extent = (across[1], across[2], down[2], down[1])
        image = axes.imshow(values, "gray", vmin=shades[1], vmax=shades[2], extent=extent)
        axes.set(title=title, xlabel=across[0], aspect="auto")
    row[0].set_ylabel(down[0])
    figure.colorbar(image, label=shades[0])
    path = ROOT / f"docs/images/example-{example}.png"
    figure.savefig(path)
    greys = Image.open(path).convert("L").point(lambda grey: round(grey / GREY_STEP) * GREY_STEP)
    greys.save(path, optimize=True)


def main() -> None:
    draw(
        "oct",
        {"preview": process("oct", "preview", scenes.oct_b_scan()).T},
        across=("line", 0, 500),
        down=("depth in air (mm)", 0, 2.25),
        shades=("42 to 92 dB as u8", 0, 255),
    )
    draw(
        "sdr",
        {"waterfall": process("sdr", "waterfall", scenes.sdr_band(4096))},
        across=("frequency (MHz)", 98.8, 101.2),
        down=("time (s)", 0, 4096 * 1024 / scenes.SDR_RATE),
        shades=("dBFS", -57, -20),
    )
    bursts = scenes.radar_bursts(120)
    draw(
        "radar",
        {name: process("radar", name, bursts) for name in ("range", "moving")},
        across=("range (m)", 0, 50),
        down=("time (s)", 0, 120 * scenes.RADAR_BURST_PERIOD),
        shades=("dBFS", -68, -25),
    )
    levels = process("vibration", "levels", scenes.vibration(20, 10, 80))
    draw(
        "vibration",
        {"levels, x axis": 20 * np.log10(levels[:, 0])},
        across=("frequency (Hz)", 0, 2000),
        down=("time (s)", 0, 20),
        shades=("dB of 1 m/s² RMS", -36, 6),
    )


if __name__ == "__main__":
    main()
