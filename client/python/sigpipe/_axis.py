"""Where the bins of a pipeline's results lie."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Mapping

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Axis:
    """Where each bin lies. NumPy and Matplotlib take it as the array `values`."""

    values: NDArray[np.float64]
    unit: str  #: "Hz", or "bin" where there is no sample rate or the lines are resampled

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        values = np.asarray(self.values, dtype)
        return values.copy() if copy else values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]


def read_axis(axis: Mapping[str, Any]) -> Axis:
    """From the member `axis` of a pipeline's description."""
    steps = np.arange(axis["count"], dtype=np.float64) * axis["step"]
    values = axis["first"] + steps
    if wrap := axis["wrap"]:
        values[wrap["index"] :] = wrap["first"] + steps[: len(steps) - wrap["index"]]
    values.flags.writeable = False  # the frames of a generation share it
    return Axis(values, axis["unit"])
