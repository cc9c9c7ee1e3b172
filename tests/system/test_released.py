"""All that earlier releases wrote, or were configured with, still opens and means the same."""

import os
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT, SIGPIPED, TIMEOUT, Sandbox, read_log, wait_until
from harness.daemon import Daemon
from harness.files import assert_close, sidecar, spectra

RELEASED = Path(os.environ.get("SIGPIPE_RELEASED", ROOT.parent / "shared/released")).resolve()
# What a recording says of its frames, as against how its stream was served.
MEANING = ("kind", "format", "samples", "channels", "layout", "line_bits", "axis")


def each(pattern):
    """The files of every release that match, or a skip that says why there are none."""
    if not RELEASED.is_dir():
        why = f"what the releases wrote is not in {RELEASED}; set SIGPIPE_RELEASED"
        return [pytest.param(None, marks=pytest.mark.skip(reason=why))]
    paths = sorted(RELEASED.glob(pattern))
    return [pytest.param(path, id=str(path.relative_to(RELEASED))) for path in paths]


def recordings(release, kind):
    paths = (path.with_suffix("") for path in sorted(release.glob("*.json")))
    return [path for path in paths if sidecar(path)["kind"] == kind]


def assert_same_frames(new, stored):
    ours, theirs = sidecar(new)["frames"], sidecar(stored)["frames"]
    assert len(ours) == len(theirs)
    assert all(old.items() <= frame.items() for frame, old in zip(ours, theirs))


def assert_same_result(new, stored):
    ours, theirs = sidecar(new), sidecar(stored)
    assert [ours[key] for key in MEANING] == [theirs[key] for key in MEANING]
    assert_same_frames(new, stored)
    assert theirs["settings"].items() <= ours["settings"].items()
    values = [np.load(new), np.load(stored)]
    if theirs["settings"]["scale"] == "db":
        values = [10 ** (decibels / 20) for decibels in values]
    assert_close(*values)


def replay_through(config, source, results):
    """Runs the config where it lies, with its tables, and compares what its pipelines give."""
    with Daemon("", engine=None) as daemon:
        daemon.config_path = config
        daemon.launch()
        streams = {sidecar(path)["name"]: path for path in (source, *results)}
        pairs = [word for name, path in streams.items() for word in (name, path.name)]
        recorder = daemon.start_ctl("record", *pairs, cwd=daemon.path)
        wait_until((daemon.path / pairs[-1]).exists, "the recording to begin")
        daemon.ctl("feed", sidecar(source)["name"], source)
        assert recorder.wait(TIMEOUT) == 0, read_log(recorder)
        again = daemon.path / source.name
        assert again.read_bytes() == source.read_bytes()
        assert sidecar(again)["frames"] == sidecar(source)["frames"]
        for stored in results:
            assert_same_result(daemon.path / stored.name, stored)


def replay_offline(source, results):
    with Sandbox() as box:
        box.ctl("process", source, box.path / "again.npy")
        for stored in results:
            assert_same_result(box.path / "again.npy", stored)


@pytest.mark.parametrize("release", each("[0-9]*"))
def test_a_releases_recordings_give_its_results_again_and_no_file_is_left_out(release):
    used = set()
    for source in recordings(release, "input"):
        by_input = {}
        for path in recordings(release, "pipeline"):
            by_input.setdefault(sidecar(path)["input"]["name"], []).append(path)
        live, offline = by_input.get(sidecar(source)["name"], []), by_input.get("input", [])
        replay_offline(source, offline)
        for config in release.glob("*.conf"):
            replay_through(config, source, live)
            used |= {config, *(p for p in release.iterdir() if p.name in config.read_text())}
        used |= {
            Path(f"{path}{end}") for path in (source, *live, *offline) for end in ("", ".json")
        }
    assert used == set(release.iterdir()), "this test does not know how to open some files"


@pytest.mark.parametrize("config", each("*/*.conf"))
def test_a_releases_config_passes_the_check(sandbox, config):
    assert "warning" not in sandbox.run(SIGPIPED, "--check", "--config", config).stderr


@pytest.mark.parametrize("notes", each("*/*.npy.json"))
def test_a_releases_results_are_read_as_recordings(sandbox, notes):
    stored = notes.with_suffix("")
    assert not sandbox.ctl("process", stored, sandbox.path / "o.npy", "--quiet").stderr
    assert_close(np.load(sandbox.path / "o.npy"), spectra(np.load(stored)))
    assert_same_frames(sandbox.path / "o.npy", stored)
