#!/usr/bin/env python3
"""Times `process` on each kind of file, beside the same samples raw and that kind's own library.

The shares are those two times over that of the whole command. The library only reads the file.
"""

from __future__ import annotations

import argparse
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import soundfile
import tifffile
from process_scaling import BUILD, peak_memory
from scipy.io import loadmat, savemat

SAMPLES, LINES, RATE = 2048, 1000, 48000
TEXT_SHARE = 10  # of the samples, as text takes so much longer
Array = np.ndarray[Any, Any]


def write_hdf5(path: Path, x: Array, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, **options)


def read_hdf5(path: Path) -> None:
    with h5py.File(path) as file:
        file["x"][...]


def write_sigmf(path: Path, x: Array) -> None:
    data, meta = path.with_suffix(".sigmf-data"), path.with_suffix(".sigmf-meta")
    x.tofile(data)
    meta.write_text('{"global": {"core:datatype": "ri16_le"}}')
    with tarfile.open(path, "w") as archive:
        for file in (data, meta):
            archive.add(file, file.name)
            file.unlink()


def write_csv(path: Path, x: Array) -> None:
    with path.open("w") as file:
        file.write("time (s),volts\n")
        for at, frame in enumerate(x.reshape(len(x), -1)):
            times = (at * frame.size + np.arange(frame.size)) / RATE
            file.writelines(map("{:.8f},{:.4e}\n".format, times.tolist(), (frame / 1e3).tolist()))


def write_sound(path: Path, x: Array) -> None:
    soundfile.write(path, x.ravel(), RATE)


def read_sound(path: Path) -> None:
    soundfile.read(path, dtype="int16")


KINDS: dict[str, tuple[Callable[[Path, Array], Any], Callable[[Path], Any]]] = {
    "npy": (np.save, np.load),
    "npz": (lambda path, x: np.savez(path, x=x), lambda path: np.load(path)["x"]),
    "deflate.npz": (
        lambda path, x: np.savez_compressed(path, x=x),
        lambda path: np.load(path)["x"],
    ),
    "h5": (write_hdf5, read_hdf5),
    "chunks.h5": (lambda path, x: write_hdf5(path, x, chunks=True), read_hdf5),
    "deflate.h5": (lambda path, x: write_hdf5(path, x, compression=1), read_hdf5),
    "mat": (lambda path, x: savemat(path, {"x": x.T}), loadmat),
    "deflate.mat": (lambda path, x: savemat(path, {"x": x.T}, do_compression=True), loadmat),
    "tif": (tifffile.imwrite, tifffile.imread),
    "deflate.tif": (
        lambda path, x: tifffile.imwrite(path, x, compression="zlib"),
        lambda path: tifffile.imread(path, maxworkers=1),
    ),
    "wav": (write_sound, read_sound),
    "aiff": (write_sound, read_sound),
    "flac": (write_sound, read_sound),
    "sigmf": (write_sigmf, lambda path: np.fromfile(path, "u1")),
    "csv": (write_csv, lambda path: np.loadtxt(path, delimiter=",", skiprows=1)),
}


def least_seconds(work: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def command(path: Path) -> list[str]:
    words = [str(BUILD / "client/sigpiped-ctl"), "process", str(path), "/dev/null", "--quiet"]
    words += ["--engine=cpu", f"--samples={SAMPLES}"]
    return words + {".raw": ["--format=s16"], ".mat": ["--transpose"]}.get(path.suffix, [])


def process_seconds(path: Path, repeats: int) -> float:
    return least_seconds(lambda: subprocess.run(command(path), check=True), repeats)


def measure(kind: str, x: Array, folder: Path, repeats: int, grows: bool) -> None:
    write, read = KINDS[kind]
    path, raw = folder / f"in.{kind}", folder / "in.raw"
    x.tofile(raw)
    write(path, x)
    plain, own = process_seconds(raw, repeats), process_seconds(path, repeats)
    library = least_seconds(lambda: read(path), repeats)
    memory = f"{peak_memory(command(path)) / 1e6:6.0f}"
    if grows:
        write(path, np.concatenate([x] * 10))
        memory += f"{peak_memory(command(path)) / 1e6:6.0f}"
    path.unlink()
    shares = f"{plain / own:8.2f}{library / own:8.2f}"
    print(f"{kind:12}{own:8.3f}{plain:8.3f}{library:8.3f}{shares}{memory}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=" ".join(KINDS))
    parser.add_argument("--frames", type=int, default=50, help="of 4 MB")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; the least counts")
    parser.add_argument("--grow", action="store_true", help="measure memory at ten times too")
    options = parser.parse_args()
    x = np.random.default_rng(0).integers(-500, 500, (options.frames, LINES, SAMPLES), "i2")
    print("kind         seconds     raw library  of raw  of lib    MB" + "  10 x" * options.grow)
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as folder:
            part = x[: max(len(x) // TEXT_SHARE, 1)] if kind == "csv" else x
            measure(kind, part, Path(folder), options.repeats, options.grow)


if __name__ == "__main__":
    main()
