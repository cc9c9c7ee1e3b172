"""Asks the daemon what each generation of a stream's frames stands for."""

from __future__ import annotations

import errno
from dataclasses import dataclass

from ._axis import Axis, read_axis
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
    geometry: Geometry
    axis: Axis | None
    why_no_axis: str
    revocable: bool  #: the stream has a hold_timeout, so the daemon may take a slot back


class Kinds:
    """
    Generations count from 1 again in a restarted daemon, while a consumer may still be reading
    its predecessor's frames. So for one pool, only one daemon's word is taken.
    """

    def __init__(self, runtime_dir: str, stream: str) -> None:
        self._control = Control(runtime_dir=runtime_dir, timeout=ANSWER_TIMEOUT_S)
        self._stream = stream
        self._pool = FIRST_POOL
        self._daemon: int | None = None
        self._revocable = False

    def current(self, geometry: Geometry) -> Kind:
        """Just after attaching."""
        description = self._describe({})
        generation = description["generation"] if "axis" in description else 0
        return self._make(generation, geometry, description)

    def find(self, pool: int, generation: int, geometry: Geometry) -> Kind:
        if pool != self._pool:
            self._pool, self._daemon = pool, None
        try:
            description = self._describe({"generation": generation} if generation else {})
        except Error as error:
            return self._unknown(generation, geometry, str(error.strerror))
        return self._make(generation, geometry, description)

    def _describe(self, params: Json) -> Json:
        description, daemon = self._control._exchange("get", {"name": self._stream, **params})
        if self._daemon not in (None, daemon):
            raise Error(errno.ESTALE, "the daemon that made it has gone")
        self._daemon = daemon
        if "settings" in description:
            self._revocable = description["settings"]["hold_timeout"] not in ("off", 0)
        return description

    def _make(self, generation: int, geometry: Geometry, description: Json) -> Kind:
        if not generation:
            return self._unknown(generation, geometry, "an input holds samples, and no bins")
        if (description["generation"], description["samples"]) != (generation, geometry.samples):
            return self._unknown(generation, geometry, "the settings have changed since")
        axis = read_axis(description["axis"])
        return Kind(self._pool, generation, geometry, axis, "", self._revocable)

    def _unknown(self, generation: int, geometry: Geometry, why: str) -> Kind:
        return Kind(self._pool, generation, geometry, None, why, self._revocable)
