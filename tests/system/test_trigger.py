"""`record --trigger` writes the frames around detections, and accounts for any that it lacks."""

import signal
import wave

import numpy as np
import pytest

from harness import TIMEOUT, Daemon, read_log, section, wait_until
from harness.files import assert_close, noise, sidecar, spectra
from harness.written import need, read_csv

CAMERA = {"format": "s16", "samples": 32, "lines": 2}
DETECT = {"input": "camera", "detect": "above:2000"}
CONFIG = (
    section("input camera", **CAMERA, slots=4, sample_rate=8000, line_rate=100)
    + section("pipeline spectra", input="camera")
    + section("pipeline pairs", input="camera", repeats=2)
    + section("pipeline total", input="camera", average="all")
    + section("pipeline hits", **DETECT)
    + section("pipeline grouped", **DETECT, repeats=4)
    + section("pipeline averaged", **DETECT, average=16)
    + section("pipeline straddling", **DETECT, average=3)
    + section("input other", **CAMERA)
)


@pytest.fixture(scope="module")
def daemon():
    with Daemon(CONFIG) as running:
        yield running.launch()


def scene(frames, *loud):
    x = noise((frames, 2, 32), "<i2") // 4096
    x[list(loud)] += (2000 * np.cos(np.pi * np.arange(32) / 4)).astype("<i2")
    return x


def start(daemon, folder, words):
    run = daemon.start_ctl("record", *words.split(), cwd=folder)
    wait_until(lambda: run.poll() is not None or "waiting for a" in read_log(run), "the recorder")
    return run


def send(daemon, x, skipped=()):
    with daemon.producer("camera", **CAMERA) as producer:
        for i, frame in enumerate(x):
            producer.skip() if i in skipped else producer.send(frame)


def ended(daemon, run, status=0):
    assert run.wait(TIMEOUT) == status, read_log(run)
    wait_until(lambda: not any(s["consumers"] for s in daemon.status()["streams"]), "it to leave")
    return read_log(run)


def record(daemon, folder, words, x, skipped=(), status=0):
    run = start(daemon, folder, words)
    send(daemon, x, skipped)
    return ended(daemon, run, status)


def bursts(folder, pattern):
    files = sorted(folder.glob(pattern))
    return [[frame["sequence"] for frame in sidecar(file)["frames"]] for file in files]


def spans(*pairs):
    return [list(range(first, last + 1)) for first, last in pairs]


@pytest.mark.sanitize
def test_each_burst_gets_a_file_with_more_frames_before_it_than_there_are_slots(daemon, tmp_path):
    x = scene(80, 1, 30, 36, 60, 79)
    words = "camera a.npy spectra b.npy hits c.csv --trigger hits --before 9 --after 2"
    record(daemon, tmp_path, words, x)
    expected = spans((0, 3), (21, 38), (51, 62), (70, 79))
    for pattern in ("a-*.npy", "b-*.npy", "c-*.csv"):
        assert bursts(tmp_path, pattern) == expected
    for number, frames in enumerate(expected, 1):
        lines = x[frames].reshape(-1, 32)
        assert np.array_equal(np.load(tmp_path / f"a-{number:06}.npy"), lines)
        assert_close(np.load(tmp_path / f"b-{number:06}.npy"), spectra(lines))
    assert read_csv(tmp_path / "c-000002.csv")[1][:, 5].tolist() == [30, 30, 36, 36]
    ends = [sidecar(file)["end"]["reason"] for file in sorted(tmp_path.glob("a-*.npy"))]
    assert ends == ["burst"] * 3 + ["finished"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("camera a.raw --trigger hits", spans((13, 14), (34, 34))),
        ("camera a.raw --trigger grouped --before 1", spans((11, 15), (31, 35))),
        ("camera a.raw --trigger averaged --after 1", spans((8, 16), (32, 40))),
        ("camera a.raw --trigger straddling", spans((11, 14), (32, 35))),
        ("pairs a.raw --trigger hits", [[13, 15], [35]]),
        ("camera a.raw --trigger hits --after 2 --frames 5", spans((13, 16), (34, 34))),
    ],
)
def test_frames_are_matched_by_the_sequence_of_the_input(daemon, tmp_path, words, expected):
    record(daemon, tmp_path, words, scene(50, 13, 14, 34))
    assert bursts(tmp_path, "a-*.raw") == expected


def test_other_formats_take_bursts_and_no_file_is_replaced(daemon, tmp_path):
    h5py, tifffile = need("hdf5"), need("tiff")
    (tmp_path / "a-000001.h5").write_text("older")
    x = scene(12, 2, 9)
    files = "camera a.h5 camera b.tif camera c.wav camera d.sigmf-meta hits e.h5"
    record(daemon, tmp_path, f"{files} --trigger hits --before 1", x)
    assert (tmp_path / "a-000001.h5").read_text() == "older"
    with h5py.File(tmp_path / "a-000003.h5") as file, h5py.File(tmp_path / "e-000002.h5") as hits:
        assert np.array_equal(file["data"], x[8:10].reshape(4, 32))
        assert hits["frame"][...].tolist() == [9, 9]
    assert np.array_equal(tifffile.imread(tmp_path / "b-000002.tif"), x[8:10])
    with wave.open(str(tmp_path / "c-000002.wav")) as file:
        assert file.readframes(1000) == x[8:10].tobytes()
    assert (tmp_path / "d-000002.sigmf-data").read_bytes() == x[8:10].tobytes()


def test_lost_frames_are_told_and_only_those_of_bursts_are_gaps(daemon, tmp_path):
    words = "camera a.npy --trigger hits --before 2 --after 2"
    said = record(daemon, tmp_path, words, scene(20, 8), skipped={2, 7, 10, 11}, status=1)
    notes = sidecar(tmp_path / "a-000001.npy")
    assert [(f["sequence"], f["missed"]) for f in notes["frames"]] == [(6, 0), (8, 1), (9, 0)]
    assert notes["end"]["missed"] == 1
    assert "2 frames missed in all" in said and "hits missed 4 frames" in said


def test_follow_closes_a_file_with_each_producer_and_leaves_no_empty_one(daemon, tmp_path):
    run = start(daemon, tmp_path, "camera a.npy --trigger grouped --before 1 --after 9 --follow")
    for x in (scene(6, 2), scene(3), scene(8), scene(9, 7)):
        send(daemon, x)
    last = tmp_path / "a-000002.npy.json"
    wait_until(lambda: last.exists() and '"end"' in last.read_text(), "the second file")
    run.send_signal(signal.SIGINT)
    ended(daemon, run)
    assert bursts(tmp_path, "*.npy") == spans((0, 5), (3, 8))


def test_a_trigger_that_stops_detecting_ends_every_recorder(daemon, tmp_path):
    run = start(daemon, tmp_path, "camera a.npy spectra b.npy --trigger straddling")
    daemon.ctl("set", "straddling", "detect=none")
    send(daemon, scene(9))
    daemon.ctl("set", "straddling", f"detect={DETECT['detect']}")
    assert "has no detections" in ended(daemon, run, 1) and not list(tmp_path.iterdir())


def test_frames_kept_for_wait_for_are_searched_or_left_alone(start_daemon, tmp_path):
    kept = {"wait_for": "record", "slots": 16}
    daemon = start_daemon(
        section("input camera", **CAMERA, **kept)
        + section("pipeline hits", **DETECT, **kept)
        + section("pipeline forgetful", **DETECT)
    )
    send(daemon, scene(12, 8))
    words = ("record", "camera", "a.npy", "--before=2", "--trigger")
    assert "not kept" in daemon.ctl(*words, "forgetful", cwd=tmp_path, expect=2).stderr
    daemon.ctl(*words, "hits", cwd=tmp_path)
    assert bursts(tmp_path, "*.npy") == spans((6, 8))


def test_with_no_detection_no_file_is_written(daemon, tmp_path):
    said = record(daemon, tmp_path, "camera a.npy --trigger hits --before 3", scene(9))
    assert "no detection" in said and not list(tmp_path.iterdir())


def test_a_burst_keeps_its_place_in_groups_when_it_is_processed(daemon, tmp_path, process):
    x = scene(20, 5, 14)
    record(daemon, tmp_path, "camera a.npy --trigger hits --before 2 --after 1", x)
    got = process(sorted(tmp_path.glob("a-*.npy")), "--repeats", "2", "--flip", "odd")
    power = spectra(x) ** 2
    power = (power[::2] + power[1::2, ::-1]) / 2
    assert_close(got, np.sqrt(power[[2, 6, 7]]).reshape(6, -1))
    assert "left out 2 frames" in process.said
    assert process.sidecar["input"]["settings"]["line_rate"] == 100


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("camera a.npy --trigger spectra", "has no detections"),
        ("camera a.npy --trigger camera", "is an input"),
        ("other a.npy --trigger hits", "on the same input"),
        ("total a.npy --trigger hits", "average = all"),
        ("camera a.npy --before 2", "give --trigger"),
        ("camera a.npy --trigger hits --after -1", "number of frames"),
        ("camera a.npy --trigger hits --before 4000000000", "in memory"),
        ("camera a.npy --trigger hits --latest", "leave one out"),
        ("camera - --trigger hits", "name to number"),
        ("hits a.tif --trigger hits", "list of detections"),
    ],
)
def test_what_cannot_work_is_refused_before_any_frame(daemon, tmp_path, words, cause):
    assert cause in daemon.ctl("record", *words.split(), cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.iterdir())
