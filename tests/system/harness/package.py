"""The Python package, put together from the checkout's files and the build's extension."""

import atexit
import functools
import importlib
import shutil
import sys
import tempfile
from pathlib import Path

from .build import BUILD, ROOT

EXTENSION = BUILD / "client/python/_native.abi3.so"


@functools.lru_cache(maxsize=None)
def package_path():
    """A folder for PYTHONPATH."""
    assert EXTENSION.exists(), f"{EXTENSION} is not built; it needs python3-dev"
    # Not in $TMPDIR, which may be that of the one test that asks first.
    folder = Path(tempfile.mkdtemp(prefix="sp-python-", dir="/tmp"))
    atexit.register(shutil.rmtree, folder)
    (folder / "sigpipe").mkdir()
    for file in [*(ROOT / "client/python/sigpipe").glob("*.py"), EXTENSION]:
        (folder / "sigpipe" / file.name).symlink_to(file)
    return str(folder)


def import_package():
    if package_path() not in sys.path:
        sys.path.insert(0, package_path())
    return importlib.import_module("sigpipe")
