"""From array to array, through a private daemon that stays for the next call."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from typing import TYPE_CHECKING, Any

from ._arrays import Samples, samples_of
from ._planner import Gone
from ._private_daemon import Encoded, PrivateDaemon, Recipe, encode_settings

if TYPE_CHECKING:
    from ._axes import Axes, Axis

CALLERS_FRAME = 3  # for warnings: `run`, the public function, and its caller


class Keeper:
    """Starts a daemon when one is needed, lends it to one thread at a time, and replaces it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # a signal's handler may call while its thread is inside
        self._idle: PrivateDaemon | None = None
        self._in_use: weakref.WeakSet[PrivateDaemon] = weakref.WeakSet()
        self._program: str | None = None
        KEEPERS.add(self)

    def run(self, recipe: Recipe, array: Any, wants_axes: bool) -> tuple[Any, Any]:
        samples = samples_of(array)
        remarks: list[str] = []
        with self._lock:
            if self._program != (program := os.environ.get("SIGPIPE_CTL")):
                self.close()
                self._program = program
            is_old = self._idle is not None
            try:
                result = self._attempt(recipe, samples, wants_axes, remarks)
            except Gone:
                if not is_old:
                    raise
                remarks.clear()
                result = self._attempt(recipe, samples, wants_axes, remarks)
        for remark in remarks:
            warnings.warn(remark, RuntimeWarning, stacklevel=CALLERS_FRAME)
        return result

    def _attempt(
        self, recipe: Recipe, samples: Samples, wants_axes: bool, remarks: list[str]
    ) -> tuple[Any, Any]:
        # It is put back only if all is known to be well, wherever Ctrl-C may strike.
        daemon, self._idle = self._idle, None
        if daemon is None or not daemon.is_sound:
            daemon = PrivateDaemon()
            self._in_use.add(daemon)
        try:
            return daemon.run(recipe, samples, wants_axes, remarks)
        finally:
            if daemon.is_sound:
                self._idle = daemon
            else:
                daemon.close()

    def close(self) -> None:
        with self._lock:
            daemon, self._idle = self._idle, None
            if daemon:
                daemon.close()

    def disown(self) -> None:
        """In a forked child, where the thread that held the lock may not exist."""
        self._lock = threading.RLock()
        self._idle = None
        for daemon in list(self._in_use):
            daemon.close()


def disown_all() -> None:
    for keeper in list(KEEPERS):
        keeper.disown()


KEEPERS: weakref.WeakSet[Keeper] = weakref.WeakSet()
SHARED = Keeper()
os.register_at_fork(after_in_child=disown_all)


def working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:  # it has been removed
        return f"/proc/{os.getpid()}/cwd"


def recipe_of(settings: dict[str, Any]) -> Recipe:
    return Recipe(encode_settings(settings), working_directory())


class Pipeline:
    """
    A callable that gives what `process` would with these settings, and has a daemon of its own.
    That starts with the first call, and ends with `close`, a `with` block or the last reference.
    Until then it holds memory for the last 8 recipes and shapes, and for one result. A daemon that
    dies is replaced. Threads take turns at it, and a forked child starts its own.

    An array need not be contiguous. Only 64-bit integers and float16 are first copied whole.

    It pickles as its settings. Such copies share the daemon of `process`, so a worker that is sent
    one with each task starts only one.
    """

    def __init__(self, **settings: Any) -> None:
        self._recipe = recipe_of(settings)
        self._keeper = Keeper()

    def __call__(self, array: Any, /) -> Any:
        """An array on a GPU gives a result there, of its own kind. Any other gives NumPy's."""
        return self._keeper.run(self._recipe, array, False)[0]

    def with_axes(self, array: Any, /) -> tuple[Any, Axes]:
        """The result, and where its bins, lines and channels lie."""
        return self._keeper.run(self._recipe, array, True)

    def close(self) -> None:
        """Stops the daemon, and frees its memory. Results stay valid; a later call starts anew."""
        self._keeper.close()

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Encoded, str]:
        return self._recipe.settings, self._recipe.directory

    def __setstate__(self, state: tuple[Encoded, str]) -> None:
        settings, directory = state
        if not os.path.isdir(directory):  # on another machine
            directory = working_directory()
        self._recipe = Recipe(settings, directory)
        self._keeper = SHARED

    def __repr__(self) -> str:
        words = (
            f"{key}=<table>" if isinstance(value, dict) else f"{key}={value!r}"
            for key, value in self._recipe.settings.items()
        )
        return f"sigpipe.Pipeline({', '.join(words)})"


def process(array: Any, /, **settings: Any) -> Any:
    """
    Gives what a pipeline with these settings makes of the array. A line is its last axis and a
    frame its last two; an array of one axis is cut at `samples`. Tables may be arrays. With
    `detect` the result is a structured array, as `Frame.detections` with a field `frame`.

    All calls share one private daemon, which stays until the interpreter ends.
    """
    return SHARED.run(recipe_of(settings), array, False)[0]


def process_with_axis(array: Any, /, **settings: Any) -> tuple[Any, Axis]:
    """As `process`, and where the result's bins lie."""
    result, axes = SHARED.run(recipe_of(settings), array, True)
    return result, axes.axis


def process_with_axes(array: Any, /, **settings: Any) -> tuple[Any, Axes]:
    """As `process`, and where the result's bins, lines and channels lie."""
    return SHARED.run(recipe_of(settings), array, True)
