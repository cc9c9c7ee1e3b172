"""Asks the daemon what each generation of a stream's frames stands for."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ._axes import Axes
from ._control import Control, Json
from ._errors import Error
from ._geometry import Geometry

FIRST_POOL = 1
ANSWER_TIMEOUT_S = 5  # frames wait meanwhile


@dataclass(frozen=True)
class Kind:
    """What the frames of one generation, in one pool of slots, have in common."""

    pool: int
    generation: int
    instance: int
    geometry: Geometry
    # The rest is known once the daemon has described them.
    axes: Axes | None = None
    why_no_axis: str = ""
    is_list: bool | None = None  #: of detections
    revocable: bool = False  #: the stream has a hold_timeout, so the daemon may take a slot back
    awaited: bool = False  #: wait_for names this consumer


class Kinds:
    """
    Generations count from the start again in a restarted daemon, while a consumer may still be
    reading its predecessor's frames. So only the word of the instance that made a frame is taken.
    """

    def __init__(self, runtime_dir: str, stream: str, name: str) -> None:
        self._control = Control(runtime_dir=runtime_dir, timeout=ANSWER_TIMEOUT_S)
        self._stream = stream
        self._name = name
        self._revocable = self._awaited = False

    def current(self, instance: int, geometry: Geometry) -> Kind:
        """Just after attaching."""
        description = self._describe(instance=instance)
        frames = Kind(FIRST_POOL, description["generation"], instance, geometry)
        return self._make(frames, description)

    def find(self, frames: Kind) -> Kind:
        try:
            description = self._describe(instance=frames.instance, generation=frames.generation)
        except Error as error:
            return self._kind(frames, None, str(error.strerror))
        return self._make(frames, description)

    def _describe(self, **which: int) -> Json:
        description = self._control.call("get", name=self._stream, **which)
        if "settings" in description:
            self._revocable |= description["settings"]["hold_timeout"] not in ("off", 0)
            names = description["settings"]["wait_for"]
            self._awaited |= names != "none" and self._name in names
        return description

    def _make(self, frames: Kind, description: Json) -> Kind:
        if "axis" not in description:
            return self._kind(
                replace(frames, is_list=False), None, "an input holds samples, and no bins"
            )
        if description["samples"] != frames.geometry.samples:
            return self._kind(frames, None, "the settings have changed since")
        frames = replace(frames, is_list="detections" in description)
        return self._kind(frames, Axes(description), "")

    def _kind(self, frames: Kind, axes: Axes | None, why_no_axis: str) -> Kind:
        terms = replace(frames, revocable=self._revocable, awaited=self._awaited)
        return replace(terms, axes=axes, why_no_axis=why_no_axis)
