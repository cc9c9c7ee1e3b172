"""What system tests use to run sigpipe's programs and to act as their clients."""

from .build import BUILD, CTL, ROOT, SIGPIPED
from .daemon import ControlError, Daemon, section
from .library import ABORTED, FINISHED, FRAME, Consumer, Producer, SigpipeError
from .sandbox import TIMEOUT, Sandbox, read_log, wait_until

__all__ = [
    "ABORTED",
    "BUILD",
    "CTL",
    "FINISHED",
    "FRAME",
    "ROOT",
    "SIGPIPED",
    "TIMEOUT",
    "Consumer",
    "ControlError",
    "Daemon",
    "Producer",
    "Sandbox",
    "SigpipeError",
    "read_log",
    "section",
    "wait_until",
]
