"""Where the programs and the data under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SIGPIPE_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("SIGPIPE_DATA", ROOT.parent / "shared/data")).resolve()

SIGPIPED = BUILD / "daemon/sigpiped"
CTL = BUILD / "client/sigpiped-ctl"
CUDA_ENGINE = BUILD / "cuda/sigpipe-engine-cuda"
# Python cannot load a sanitized library, so runs against such a build name a plain one.
LIBRARY = Path(os.environ.get("SIGPIPE_LIBRARY", BUILD / "client/lib/libsigpipe.so")).resolve()


def why_no_gpu():
    """None where the CUDA engine can run."""
    if not CUDA_ENGINE.exists():
        return "the CUDA engine is not built"
    nodes = ("/dev/nvidiactl", "/dev/nvhost-ctrl-gpu", "/dev/nvgpu")  # the last two: Jetson
    if not any(os.path.exists(node) for node in nodes):
        return "this machine has no NVIDIA GPU"
    return None
