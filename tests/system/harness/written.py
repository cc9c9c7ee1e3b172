"""Reads the formats that sigpiped-ctl writes, with libraries other than those that wrote them."""

import csv

import numpy as np
import pytest

from .build import BUILD


def need(kind):
    """The library that reads what the tool of this kind writes."""
    if not (BUILD / f"libexec/sigpipe/sigpipe-write-{kind}").exists():
        pytest.skip(f"built without {kind}")
    return pytest.importorskip({"hdf5": "h5py", "tiff": "tifffile", "mat": "scipy.io"}[kind])


def read_csv(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows, float)
