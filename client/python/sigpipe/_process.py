"""Puts an array through the chain in a private daemon, by way of `sigpiped-ctl process`."""

from __future__ import annotations

import errno
import json
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._axes import Axes, Axis
from ._detections import join_detections
from ._errors import Error
from ._settings import encode

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

PROGRAM = "sigpiped-ctl"
EXIT_USAGE = 2


def process(array: ArrayLike, /, **settings: Any) -> NDArray[Any]:
    """
    Gives what a pipeline with these settings makes of the array. A line is its last axis and a
    frame its last two; an array of one axis is cut at `samples`. Tables may be arrays. With
    `detect` the result is a structured array, as `Frame.detections` with a field `frame`.
    """
    return run(array, settings)[0]


def process_with_axis(array: ArrayLike, /, **settings: Any) -> tuple[NDArray[Any], Axis]:
    """As `process`, and where the result's bins lie."""
    result, axes = run(array, settings)
    return result, axes.axis


def process_with_axes(array: ArrayLike, /, **settings: Any) -> tuple[NDArray[Any], Axes]:
    """As `process`, and where the result's bins, lines and channels lie."""
    return run(array, settings)


def find_program() -> str:
    named = os.environ.get("SIGPIPE_CTL")
    found = shutil.which(named or PROGRAM)
    if found:
        return found
    if named:
        raise Error(errno.ENOENT, f"SIGPIPE_CTL is {named}, which is not a program")
    raise Error(
        errno.ENOENT,
        f"process needs {PROGRAM}, which is not on PATH; install sigpipe, or set SIGPIPE_CTL to "
        f"the program's path, such as build/bin/{PROGRAM}",
    )


def make_flag(key: str, value: str | dict[str, Any], folder: Path) -> str:
    if isinstance(value, dict):
        table = np.array(value["values"], np.float64)
        path = folder / f"{key}.npy"
        np.save(path, table + 1j * np.array(value["imag"]) if "imag" in value else table)
        value = str(path) if value["form"] == "table" else f"{value['form']}:{path}"
    return f"--{key.replace('_', '-')}={value}"


def call(command: list[str]) -> tuple[int, str]:
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as program:
        try:
            said = program.communicate()[1]
        except BaseException:
            program.terminate()  # unlike a kill, this lets it clear its daemon away
            program.communicate()
            raise
    return program.returncode, said


def read_result(result: NDArray[Any], description: dict[str, Any]) -> tuple[NDArray[Any], Axes]:
    if "detections" in description:
        return join_detections(result, description["frames"]), Axes(description)
    times = description.get("line_axis", {})
    pipelines = [*description["input"].get("lineage", [])[1:], description]
    keeps_all = all(pipeline["settings"]["keep_lines"] == "all" for pipeline in pipelines)
    # Where frames are joined and no line is left out, time goes on from one to the next.
    if times.get("unit") == "s" and description["group"] == 1 and keeps_all:
        times["count"] = result.shape[-3 if description["channels"] > 1 else -2]
    return result, Axes(description)


def run(array: ArrayLike, settings: dict[str, Any]) -> tuple[NDArray[Any], Axes]:
    command = [find_program(), "process", "--quiet", "--no-sync"]
    samples = np.asarray(array)
    if samples.dtype.kind not in "biufc":
        raise TypeError(f"process takes an array of numbers, not of {samples.dtype}")
    if settings.pop("keep_frames", False):
        command.append("--keep-frames")
    with tempfile.TemporaryDirectory(prefix="sigpipe-") as name:
        folder = Path(name).absolute()
        source, result = folder / "array.npy", folder / "result.npy"
        for key, value in settings.items():
            if value is not None:
                command.append(make_flag(key, encode(key, value), folder))
        np.save(source, samples)
        status, said = call([*command, str(source), str(result)])
        for clutter in (f"{PROGRAM}: ", f"{source}: ", f"{result}: ", f"{folder}/"):
            said = said.replace(clutter, "")
        if status == EXIT_USAGE:
            raise ValueError(said.strip())
        if status != 0:
            raise Error(errno.EIO, said.strip() or f"{PROGRAM} ended with status {status}")
        for line in said.splitlines():
            warnings.warn(line, RuntimeWarning, stacklevel=3)
        description = json.loads(Path(f"{result}.json").read_bytes())
        return read_result(np.load(result), description)
