"""The exceptions and the warning that callers may want to tell apart."""

from ._native import Error as Error


class Timeout(Error, TimeoutError):
    """Nothing came in time. Nothing is lost, unless `close` raised it: call again."""


class Aborted(Error):
    """The producer died or gave up, so the frames so far may not be all that it meant to send."""


class TooManyHeld(Error):
    """Every slot of the stream is under an array that the caller keeps."""


class GapWarning(RuntimeWarning):
    """A lossless consumer did not get some of the producer's frames."""
