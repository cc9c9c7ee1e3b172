"""The fixtures that all system tests share."""

import contextlib
import os

import pytest

from harness import Daemon, Sandbox
from harness.build import DATA, why_no_gpu


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        if os.environ.get("SIGPIPE_REQUIRE_GPU"):
            pytest.fail(f"SIGPIPE_REQUIRE_GPU is set, but {reason}")
        pytest.skip(reason)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def engine(request):
    """Runs the test once for each engine."""
    return request.param


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not DATA.is_dir():
        pytest.skip(f"the real recordings are not in {DATA}; set SIGPIPE_DATA")
    return DATA


@pytest.fixture(scope="session")
def awkward():
    """The folder of files like those that were once misread, beside the real recordings."""
    if not (folder := DATA.parent / "awkward").is_dir():
        pytest.skip(f"the awkward files are not in {folder}")
    return folder


@pytest.fixture
def sandbox():
    """Runs programs where no daemon is."""
    with Sandbox() as box:
        yield box


@pytest.fixture
def ctl(sandbox):
    """ctl("process", ..., expect=2) runs sigpiped-ctl; see Sandbox.run."""
    return sandbox.ctl


@pytest.fixture
def start_daemon():
    """Takes what Daemon does, and gives one that is ready. It is stopped and checked afterwards."""
    with contextlib.ExitStack() as daemons:
        yield lambda *args, **kwargs: daemons.enter_context(Daemon(*args, **kwargs)).launch()
