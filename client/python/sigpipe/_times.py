"""When the lines of a frame of results began."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Optional, Tuple

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The step, a sample's seconds and the first line after a pause. Then the sample and the timestamp
# of line 0, and of that line.
Starts = Optional[Tuple[int, float, int, int, int, int, int]]


@dataclass(frozen=True, eq=False)
class LineTimes:
    """When the first sample of each line was taken."""

    samples: NDArray[np.uint64]  #: of the input, from the producer's first on, gaps included
    seconds: NDArray[np.float64]  #: likewise; NaN where the input has no rate
    timestamps_ns: NDArray[np.uint64]  #: on the producer's clock


def read_times(
    starts: tuple[int, float, int, int, int, int, int], lines: NDArray[np.uint64]
) -> LineTimes:
    step, sample_seconds, split = starts[:3]
    stretch = (lines >= split).astype(np.intp)
    first_sample, first_ns = np.array(starts[3:], np.uint64).reshape(2, 2)[stretch].T
    since = (lines - np.array([0, split], np.uint64)[stretch]) * np.uint64(step)
    samples = first_sample + since
    return LineTimes(
        samples,
        samples * (sample_seconds or np.nan),
        first_ns + np.rint(since * (sample_seconds * 1e9)).astype(np.uint64),
    )
