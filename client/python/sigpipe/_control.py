"""The calls of the daemon's control socket."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import json
import os
import socket
from typing import Any, Dict, Union

from ._errors import Error, Timeout
from ._settings import encode

Json = Dict[str, Any]
Folder = Union[str, "os.PathLike[str]", None]

DEFAULT_RUNTIME_DIR = "/run/sigpiped"
ERRNOS = {
    -32000: errno.EACCES,
    -32001: errno.ENOENT,
    -32002: errno.EINVAL,
    -32003: errno.EBUSY,
    -32601: errno.ENOSYS,
    -32602: errno.EINVAL,
}


def encode_all(settings: Json) -> Json:
    return {key: None if value is None else encode(key, value) for key, value in settings.items()}


class Control:
    """
    Reads and changes a running daemon. Each call has a connection of its own, so any thread may
    make one, before or after a restart. `timeout` is the seconds that an answer may take.
    """

    def __init__(self, *, runtime_dir: Folder = None, timeout: float | None = 300) -> None:
        chosen = runtime_dir or os.environ.get("SIGPIPE_RUNTIME_DIR") or DEFAULT_RUNTIME_DIR
        self.runtime_dir = os.path.abspath(chosen)
        self.timeout = timeout

    def status(self) -> Json:
        return self.call("status")

    def health(self) -> Json:
        return self.call("health")

    def get(self, name: str) -> Json:
        """A stream's settings, shape and axis."""
        return self.call("get", name=name)

    def set(self, name: str, /, **settings: Any) -> int:
        """Changes all of these or none, and gives the generation. None restores a default."""
        return int(self.call("set", name=name, settings=settings)["generations"][name])

    def add(self, kind: str, name: str, /, **settings: Any) -> None:
        """`kind` is "input" or "pipeline"."""
        self.call("add", kind=kind, name=name, settings=settings)

    def remove(self, *names: str) -> None:
        self.call("remove", names=names)

    def reload(self) -> None:
        self.call("reload")

    async def call_async(self, method: str, /, **params: Any) -> Json:
        """As `call`. Cancelling it does not take a change back."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(None, lambda: self.call(method, **params))

    def call(self, method: str, /, **params: Any) -> Json:
        """Any method, with its parameters by name."""
        if "settings" in params:
            params["settings"] = encode_all(params["settings"])
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        path = os.path.join(self.runtime_dir, "control.sock")
        try:
            line = self._ask(path, json.dumps(request).encode() + b"\n")
        except socket.timeout:
            message = f"the daemon at {path} did not answer in {self.timeout:g} s"
            raise Timeout(errno.ETIMEDOUT, message) from None
        except (FileNotFoundError, ConnectionRefusedError):
            message = f"no daemon answers at {path}; start sigpiped, or name its runtime directory"
            raise Error(errno.ECONNREFUSED, message) from None
        except OSError as error:
            message = f"cannot talk to the daemon at {path}: {error.strerror or error}"
            raise Error(error.errno or errno.EINVAL, message) from None
        if not line.endswith(b"\n"):
            raise Error(errno.ECONNRESET, f"the daemon at {path} hung up")
        answer = json.loads(line)
        if "error" in answer:
            raise Error(ERRNOS.get(answer["error"]["code"], errno.EIO), answer["error"]["message"])
        result: Json = answer["result"]
        return result

    def _ask(self, path: str, request: bytes) -> bytes:
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.settimeout(self.timeout)
            daemon.connect(path)
            # A daemon that stops reading has said why.
            with contextlib.suppress(ConnectionError):
                daemon.sendall(request, socket.MSG_NOSIGNAL)
            with daemon.makefile("rb") as answers:
                return answers.readline()
