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
from pathlib import Path

from PIL import Image

import scenes

ROOT = Path(__file__).resolve().parents[1]
CTL = Path(os.environ.get("SIGPIPE_BUILD", ROOT / "build")).resolve() / "client/sigpiped-ctl"
COMMAND_AND_PICTURE = r"```sh\nsigpiped-ctl ([^`]*)```\n\n!\[[^]]*\]\(images/([^)]*)\)"


def main() -> None:
    images = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs/images"
    page = (ROOT / "docs/examples.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        scenes.write_files(Path(folder))
        for command, name in re.findall(COMMAND_AND_PICTURE, page):
            words = shlex.split(command.replace("\\\n", ""))
            subprocess.run([str(CTL), *words], cwd=folder, check=True)
            # With a palette it takes a third of the bytes.
            picture = Image.open(Path(folder, words[2])).convert("RGB")
            picture.quantize(256).save(images / name, optimize=True)


if __name__ == "__main__":
    main()
