"""What the tests of the file readers share."""

import numpy as np
import pytest

from harness.files import sidecar


@pytest.fixture
def process(ctl, tmp_path):
    """Gives the result, with the run's messages in `process.said`."""

    def run(source, *flags, expect=0, **options):
        out = tmp_path / "out.npy"
        flags = (*flags, "--engine", "cpu", "--force")
        sources = source if isinstance(source, list) else [source]
        run.said = ctl("process", *sources, out, *flags, expect=expect, **options).stderr
        if expect:
            return run.said
        run.sidecar = sidecar(out)
        return np.load(out)

    return run


@pytest.fixture
def save(tmp_path):
    def write(content, name="in.npy", version=None):
        path = tmp_path / name
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            with path.open("wb") as file:
                np.lib.format.write_array(file, content, version)
        return path

    return write
