"""Lists of detections as structured arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

COLUMNS = [("line", "i4"), ("channel", "i4"), ("bin", "i4"), ("level", "f4"), ("threshold", "f4")]


def read_detections(rows: NDArray[Any], *more: tuple[str, str]) -> NDArray[Any]:
    """Copies rows of five floats. The fields `more` come first, and are the caller's to fill."""
    detections = np.empty(len(rows), [*more, *COLUMNS])
    for (name, _), column in zip(COLUMNS, rows.T):
        detections[name] = column
    return detections


def join_detections(result: NDArray[Any], frames: Sequence[Mapping[str, Any]]) -> NDArray[Any]:
    """Those of a file, whose frames may be filled up with NaN, with the `frame` of each."""
    rows = result.reshape(-1, len(COLUMNS))
    detections = read_detections(rows[~np.isnan(rows[:, 0])], ("frame", "i8"))
    sequences = [frame["sequence"] for frame in frames]
    detections["frame"] = np.repeat(sequences, [frame["lines"] for frame in frames])
    return detections
