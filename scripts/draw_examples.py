#!/usr/bin/python3
"""Draws the pictures of docs/examples.md, by running the command above each on a simulated scene.

scripts/draw_examples.py [FOLDER] puts them in FOLDER, and by default in docs/images.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

import scenes

ROOT = Path(__file__).resolve().parents[1]
CTL = Path(os.environ.get("SIGPIPE_BUILD", ROOT / "build")).resolve() / "client/sigpiped-ctl"
COMMAND_AND_PICTURE = r"```sh\nsigpiped-ctl ([^`]*)```\n\n!\[[^]]*\]\(images/([^)]*)\)"


def write_wav(path: Path, recording: bytes) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((3, 3, scenes.VIBRATION_RATE, 0, "NONE", ""))
        file.writeframes(recording)


def write_scenes(folder: Path) -> None:
    """The files that the commands name."""
    spectra = np.frombuffer(scenes.oct_b_scans(1), "<u2").reshape(scenes.OCT_LINES, -1)
    np.save(folder / "spectra.npy", spectra)
    np.savetxt(folder / "pixels.csv", scenes.OCT_WAVELENGTHS * 1e9)
    (folder / "band.cu8").write_bytes(scenes.sdr_band(2048))
    (folder / "adc.raw").write_bytes(scenes.radar_bursts(1))
    write_wav(folder / "run-up.wav", scenes.vibration(20, 10, 80))
    write_wav(folder / "steady.wav", scenes.vibration(4, 50, 50))


def main() -> None:
    images = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs/images"
    page = (ROOT / "docs/examples.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        write_scenes(Path(folder))
        for command, name in re.findall(COMMAND_AND_PICTURE, page):
            words = shlex.split(command.replace("\\\n", ""))
            subprocess.run([str(CTL), *words], cwd=folder, check=True)
            # With a palette it takes a third of the bytes.
            picture = Image.open(Path(folder, words[2])).convert("RGB")
            picture.quantize(256).save(images / name, optimize=True)


if __name__ == "__main__":
    main()
