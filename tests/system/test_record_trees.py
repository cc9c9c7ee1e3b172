"""Recordings of pipelines that read pipelines, and the times that files and Python give lines."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from harness import TIMEOUT, Daemon, read_log, section, wait_until
from harness.files import assert_close, noise, sidecar, spectra
from harness.written import need, read_csv
from python_fixtures import sigpipe

__all__ = ["sigpipe"]  # a fixture

RATE, FRAME, EPOCH_NS, PAUSE_NS = 1000, 40, 10**9, 500
ADC = {"format": "f32", "samples": 8, "lines": 5}
CONFIG = (
    section("input adc", **ADC, sample_rate=RATE)
    + section("pipeline level", input="adc", length=8, hop=4, bins="2:3")
    + section("pipeline envelope", input="level", length=8, hop=3, average=2)
    + section("pipeline runs", input="adc", average=2)
    + section("pipeline slow", input="level", length=20, hop=20)
    + section("pipeline alarm", input="slow", transform="none", detect="above:100")
)
SENT = [0, 1, 2, 5, 6, 7]
# Each stretch has 29 levels, so 8 segments of them, and 4 results that begin 24 samples apart.
STARTS = np.r_[np.arange(4) * 24, 5 * FRAME + np.arange(4) * 24]
# Runs of two lines begin in one frame and end in the next, after its pause.
RUNS = np.r_[np.arange(8) * 16, 5 * FRAME + np.arange(8) * 16]
TIMESTAMPS = EPOCH_NS + RUNS * 10**6 + RUNS // FRAME * PAUSE_NS


@pytest.fixture(scope="module")
def daemon():
    with Daemon(CONFIG) as running:
        yield running.launch()


def record(daemon, folder, words, *streams):
    run = daemon.start_ctl("record", *words.split(), cwd=folder)
    wait_until(lambda: all(daemon.stream(name)["consumers"] for name in streams), "the recorder")
    return run


def send(daemon, x, sequences):
    with daemon.producer("adc", **ADC) as producer:
        for sequence, frame in enumerate(x):
            if sequence in sequences:
                producer.send(frame, timestamp_ns=EPOCH_NS + sequence * (FRAME * 10**6 + PAUSE_NS))
            else:
                producer.skip()


def starts_in(notes):
    """Each line's sample and timestamp, as the manual says to work them out."""
    for frame in notes["frames"]:
        for line in range(frame["lines"]):
            split = frame.get("split")
            start = split if split and line >= split["line"] else frame
            later = (line - start.get("line", 0)) * notes["line_step"]
            yield (
                start["start_sample"] + later,
                start["start_ns"] + round(later * notes["sample_seconds"] * 1e9),
            )


def test_files_and_python_tell_when_each_line_began_across_a_gap(daemon, sigpipe, tmp_path, ctl):
    h5py, _ = need("hdf5"), need("mat")
    x = noise((8, FRAME), "<f4")
    words = "envelope e.h5 runs r.csv adc raw.npy"
    run = record(daemon, tmp_path, words, "adc")
    wait_until((tmp_path / "raw.npy").exists, "the recording")
    with sigpipe.Consumer("runs", runtime_dir=daemon.runtime_dir) as consumer:
        send(daemon, x, SENT)
        with pytest.warns(sigpipe.GapWarning):
            times = [frame.times for frame in consumer]
    assert run.wait(TIMEOUT) == 1, read_log(run)
    assert np.array_equal(np.concatenate([t.samples for t in times]), RUNS)
    assert np.array_equal(np.concatenate([t.timestamps_ns for t in times]), TIMESTAMPS)
    assert np.concatenate([t.seconds for t in times]) == pytest.approx(RUNS / RATE)
    assert list(starts_in(sidecar(tmp_path / "r.csv"))) == list(zip(RUNS, TIMESTAMPS))
    assert list(dict(starts_in(sidecar(tmp_path / "e.h5")))) == STARTS.tolist()
    assert read_csv(tmp_path / "r.csv")[1][:, 0] == pytest.approx(TIMESTAMPS / 1e9, abs=1e-10)
    with h5py.File(tmp_path / "e.h5") as file:
        assert file["time"][...] == pytest.approx(STARTS / RATE)
        levels = spectra(sliding_window_view(x[5:].ravel(), 8)[::4])[:, 2]
        power = spectra(sliding_window_view(levels, 8)[::3]) ** 2
        assert_close(file["data"][4:], np.sqrt(power.reshape(4, 2, -1).mean(axis=1)))
    flags = ["--config", daemon.config_path, "--pipeline", "envelope", "--engine", "cpu"]
    for name in ("again.csv", "again.mat"):
        ctl("process", tmp_path / "raw.npy", tmp_path / name, *flags, "--no-sync")
    assert read_csv(tmp_path / "again.csv")[1][:, 0] == pytest.approx(STARTS / RATE)
    assert need("mat").loadmat(tmp_path / "again.mat")["time"][:, 0] == pytest.approx(STARTS / RATE)


def test_a_trigger_deep_in_a_tree_keeps_all_the_frames_that_it_is_made_of(daemon, tmp_path):
    x = noise((16, FRAME), "<f4")
    x[8:10] += 100 * np.cos(np.pi * np.arange(FRAME) / 2)
    run = record(daemon, tmp_path, "adc raw.npy slow slow.npy --trigger alarm", "adc", "slow")
    send(daemon, x, range(16))
    assert run.wait(TIMEOUT) == 0, read_log(run)
    # The loud spectrum is of levels 80 to 99, and so of samples 320 to 403: frames 8 to 10.
    kept = [frame["sequence"] for frame in sidecar(tmp_path / "raw-000001.npy")["frames"]]
    assert {8, 9, 10} <= set(kept) <= set(range(7, 11))
    assert np.array_equal(np.load(tmp_path / "raw-000001.npy").reshape(-1, FRAME), x[kept])
    assert 320 in dict(starts_in(sidecar(tmp_path / "slow-000001.npy")))
    assert not (tmp_path / "raw-000002.npy").exists()


def test_snapshot_saves_a_readers_frame_with_its_time(daemon, tmp_path):
    run = daemon.start_ctl("snapshot", "slow", tmp_path / "now.npy")
    wait_until(lambda: daemon.stream("slow")["consumers"], "the snapshot")
    x = noise((3, FRAME), "<f4")
    send(daemon, x, range(3))
    assert run.wait(TIMEOUT) == 0, read_log(run)
    levels = spectra(sliding_window_view(x.ravel(), 8)[::4])[:20, 2]
    assert_close(np.load(tmp_path / "now.npy"), spectra(levels[None]))
    assert list(starts_in(sidecar(tmp_path / "now.npy"))) == [(0, EPOCH_NS)]
