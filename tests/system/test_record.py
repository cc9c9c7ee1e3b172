"""`record` writes whole frames, accounts for each, and its files replay as they came."""

import json
import random
import resource
import signal
import subprocess

import numpy as np
import pytest

from harness import FINISHED, TIMEOUT, read_log, section, wait_until
from harness.files import assert_close, noise, pipe_is_empty, sidecar, spectra
from harness.trouble import freeze
from model.formats import pack

X = noise((12, 16), "<u2")
CAMERA = {"format": "u16", "samples": 16, "lines": 4}


def start(start_daemon, **keys):
    return start_daemon(
        section("input camera", **{**CAMERA, "slots": 64, **keys})
        + section("pipeline spectra", input="camera", slots=64)
    )


@pytest.fixture
def daemon(start_daemon):
    return start(start_daemon)


def record(daemon, stream, name, *words, **options):
    """Gives a recorder that is attached."""
    run = daemon.start_ctl("record", stream, name, *words, cwd=daemon.path, **options)
    path = daemon.path / name
    wait_until(lambda: path.exists() or run.poll() is not None, "the recording to begin")
    assert run.poll() in (None, 0), read_log(run)
    return run


def ended(run, status):
    assert run.wait(TIMEOUT) == status, read_log(run)
    return read_log(run)


def listed(path):
    """The sidecar's frames, once a write that it is in the middle of is over."""
    try:
        return sidecar(path)["frames"]
    except json.JSONDecodeError:
        return []


@pytest.mark.sanitize
def test_an_input_and_its_pipeline_are_recorded_together(daemon):
    run = record(daemon, "camera", "raw.npy", "spectra", "out.npy")
    with daemon.producer("camera", **CAMERA) as producer:
        for i, lines in enumerate([X[:4], X[4:5], X[5:9]]):
            producer.send(lines, len(lines), tag=2**64 - 1 - i, timestamp_ns=100 + i)
    ended(run, 0)
    assert np.array_equal(np.load(daemon.path / "raw.npy"), X[:9])
    assert_close(np.load(daemon.path / "out.npy"), spectra(X[:9]))
    for name in ("raw.npy", "out.npy"):
        assert sidecar(daemon.path / name)["frames"] == [
            {"sequence": i, "timestamp_ns": 100 + i, "tag": 2**64 - 1 - i, "lines": n, "missed": 0}
            for i, n in enumerate([4, 1, 4])
        ]


def test_frames_stops_at_that_count_and_a_successor_gets_the_rest(start_daemon):
    daemon = start(start_daemon, wait_for="record")
    daemon.ctl("feed", "camera", "-", input=X.tobytes())
    first = daemon.ctl("record", "camera", "-", "--frames", 1, text=False).stdout
    daemon.ctl("record", "camera", daemon.path / "rest.npy", "--keep-frames")
    assert first == X[:4].tobytes()
    assert np.array_equal(np.load(daemon.path / "rest.npy"), X[4:].reshape(2, 4, 16))


@pytest.mark.parametrize("flags", [[], ["--latest"]])
@pytest.mark.parametrize("trouble", ["gap before frame 3", "gap at the end", "aborted"])
def test_a_gap_or_an_abort_fails_unless_latest_and_the_frames_are_kept(daemon, trouble, flags):
    path = daemon.path / "a.npy"
    run = record(daemon, "camera", path, *flags)
    producer = daemon.producer("camera", **CAMERA)
    for i in range(2):
        producer.send(X[4 * i : 4 * i + 4])
        wait_until(lambda i=i: len(listed(path)) > i)
        if trouble == ["gap before frame 3", "gap at the end"][i]:
            producer.skip(2)
    producer.abort() if trouble == "aborted" else producer.close()
    assert (trouble in ended(run, 0 if flags else 1)) == (not flags)
    assert np.array_equal(np.load(path), X[:8])
    notes = sidecar(path)
    assert notes["frames"][1]["missed"] + notes["end"]["missed"] == (2 if "gap" in trouble else 0)


def test_ctrl_c_closes_the_file_with_what_had_come(daemon):
    run = record(daemon, "camera", "a.npy")
    daemon.producer("camera", **CAMERA).send(X[:4])
    wait_until(lambda: daemon.stream("camera")["frames"] == 1)
    run.send_signal(signal.SIGINT)
    ended(run, 0)
    assert np.array_equal(np.load(daemon.path / "a.npy"), X[:4])
    assert sidecar(daemon.path / "a.npy")["end"]["reason"] == "interrupted"


def test_no_file_is_touched_unless_every_pair_can_be_recorded(daemon, tmp_path):
    (tmp_path / "old.npy").write_text("old")
    for words, status, cause in [
        ("camera new.npy spectra old.npy", 1, "--force"),
        ("camera old.npy spektra new.npy --force", 1, "spektra"),
        ("camera old.npy spectra no/new.npy --force", 1, "no/new.npy"),
        ("camera new.npy spectra ./new.npy", 2, "twice"),
        ("camera new.sigmf-meta camera new.sigmf-data", 2, "twice"),
        ("camera - spectra -", 2, "twice"),
        ("camera new.npy spectra", 2, "needs a file"),
    ]:
        assert cause in daemon.ctl("record", *words.split(), cwd=tmp_path, expect=status).stderr
        assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("old.npy", "old")]


# ---- Replay ----

GEOMETRIES = [
    ({"format": "u16be"}, (">u2", (7, 16))),
    ({"format": "cs16"}, ("<i2", (7, 16, 2))),
    ({"format": "f32", "channels": 3}, ("<f4", (7, 16, 3))),
    ({"format": "u8", "channels": 3, "layout": "planar"}, ("u1", (7, 3, 16))),
    ({"format": "raw10", "line_stride": 36}, ("u1", (7, 36))),
    ({"format": "mono12p", "samples": 35}, ("u1", (158 + 53 + 158,))),
]


@pytest.mark.parametrize(("geometry", "array"), GEOMETRIES)
def test_a_recording_keeps_its_bytes_and_replays_with_no_flags(start_daemon, geometry, array):
    input = {"samples": 16, "lines": 3, **geometry}
    daemon = start(start_daemon, **input, gain=2, offset=5, sample_rate=1e3)
    x = noise((7, input.get("channels", 1), input["samples"]), "u1").astype(int)
    sent = [(pack(input, x[a:b]).tobytes(), b - a) for a, b in [(0, 3), (3, 4), (4, 7)]]
    runs = [
        record(daemon, "camera", "a.npy", "camera", "b.raw", "spectra", "live.npy"),
        record(daemon, "camera", "c.npy", "--keep-frames"),
    ]
    with daemon.producer("camera", **input) as producer:
        for i, frame in enumerate(sent):
            producer.send(*frame, tag=2**63 + i, timestamp_ns=1000 + i)
            producer.skip(i)
    for run in runs:
        ended(run, 1)
    stored = np.load(daemon.path / "a.npy")
    assert (stored.dtype, stored.shape) == (np.dtype(array[0]), array[1])
    assert stored.tobytes() == (daemon.path / "b.raw").read_bytes() == b"".join(f for f, _ in sent)

    for name in ("a.npy", "b.raw", "c.npy"):
        with daemon.consumer("camera") as consumer:
            assert not daemon.ctl("feed", "camera", daemon.path / name).stderr
            frames, end = consumer.drain()
        assert [(f.values.tobytes(), f.lines) for f in frames] == sent
        assert [(f.sequence, f.tag, f.timestamp_ns) for f in frames] == [
            (sequence, 2**63 + i, 1000 + i) for i, sequence in enumerate([0, 1, 3])
        ]
        assert (end.event, end.missed) == (FINISHED, 2)

    daemon.ctl("process", "b.raw", "again.npy", "--engine", "cpu", cwd=daemon.path)
    assert_close(np.load(daemon.path / "again.npy"), np.load(daemon.path / "live.npy"))
    live, again = sidecar(daemon.path / "live.npy"), sidecar(daemon.path / "again.npy")
    assert [again[key] for key in ("frames", "axis", "end")] == [
        live[key] for key in ("frames", "axis", "end")
    ]


@pytest.fixture
def recording(daemon):
    run = record(daemon, "camera", "a.npy")
    with daemon.producer("camera", **CAMERA) as producer:
        for i in range(3):
            producer.send(X[4 * i : 4 * i + 4], timestamp_ns=100 + 10 * i)
    ended(run, 0)
    return daemon.path / "a.npy"


def test_a_looped_recordings_time_runs_on(daemon, recording):
    consumer = daemon.consumer("camera")
    daemon.ctl("feed", "camera", recording, "--loop", "--frames", 8)
    assert [frame.timestamp_ns for frame in consumer.drain()[0]] == [*range(100, 180, 10)]


def test_a_recording_that_is_not_what_its_json_says_is_refused(daemon, recording):
    whole = recording.read_bytes()
    for change, cause in [
        (lambda: recording.write_bytes(whole[:-1]), "truncated"),
        (lambda: np.save(recording, np.concatenate([X, X])), "remove its JSON"),
        (lambda: np.save(recording, X.astype("<i2")), "remove its JSON"),
        (lambda: np.save(recording, X.reshape(6, 32)), "remove its JSON"),
    ]:
        change()
        assert cause in daemon.ctl("feed", "camera", recording, expect=1).stderr


def test_a_sidecar_may_be_reformatted_and_extended_but_not_be_from_the_future(daemon, recording):
    notes, path = sidecar(recording), daemon.path / "a.npy.json"
    notes["comment"] = notes["frames"][0]["note"] = {"by": ["me", 1.5, None]}
    path.write_text("\ufeff" + json.dumps(notes, indent=3, sort_keys=True).replace("\n", "\r\n"))
    consumer = daemon.consumer("camera")
    daemon.ctl("feed", "camera", recording)
    assert [frame.timestamp_ns for frame in consumer.drain()[0]] == [100, 110, 120]
    path.write_text(json.dumps({**notes, "version": 2}))
    assert "newer sigpipe" in daemon.ctl("feed", "camera", recording, expect=1).stderr
    path.write_text('{"operator": "me"}')
    assert "ignored" in daemon.ctl("feed", "camera", recording).stderr


# ---- Faults ----


def numbered(count, samples):
    """One-line frames in which every sample is the frame's number."""
    return np.repeat(np.arange(count, dtype="<u4"), samples).reshape(count, samples)


def read_back(path, samples):
    if path.suffix == ".npy":
        return np.load(path)
    return np.fromfile(path, "<u4").reshape(-1, samples)


@pytest.mark.parametrize("samples", [2, 300], ids=["json fills first", "file fills first"])
@pytest.mark.parametrize("name", ["a.npy", "a.raw"])
def test_a_full_disk_leaves_whole_frames_and_a_successor_gets_the_rest(start_daemon, name, samples):
    daemon = start(
        start_daemon, format="u32", samples=samples, lines=1, slots=512, wait_for="record"
    )
    x, path = numbered(400, samples), daemon.path / name
    daemon.ctl("feed", "camera", "-", input=x.tobytes())

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    said = daemon.ctl("record", "camera", path, preexec_fn=limit_files, expect=1).stderr
    assert "cannot write" in said
    first, notes = read_back(path, samples), sidecar(path)
    assert len(first) == len(notes["frames"]) >= 16
    assert notes["end"]["reason"] == "failed"
    daemon.ctl("record", "camera", path, "--force")
    assert np.array_equal(np.concatenate([first, read_back(path, samples)]), x)


@pytest.mark.parametrize(("name", "samples"), [("a.npy", 3), ("a.raw", 30_001)])
def test_sigkill_leaves_whole_frames_that_replay(start_daemon, name, samples):
    daemon = start_daemon(section("input camera", format="u32", samples=samples, lines=1, slots=64))
    numbered(50, samples).tofile(daemon.path / "source")
    daemon.start_ctl("feed", "camera", daemon.path / "source", "--loop")
    others, chance = set(daemon.processes()), random.Random(1)
    for turn in range(5):
        path = daemon.path / f"{turn}{name}"
        run = record(daemon, "camera", path)
        least = 256 + chance.randint(70, 200) * samples * 4
        wait_until(lambda path=path, least=least: path.stat().st_size > least)
        run.kill()
        wait_until(lambda: set(daemon.processes()) <= others, "the recorder to be gone")
        x, frames = read_back(path, samples), sidecar(path)["frames"]
        assert 0 < len(frames) <= len(x)
        assert (x == (frames[0]["sequence"] + np.arange(len(x)))[:, None] % 50).all()
    daemon.ctl("process", path, daemon.path / "o.npy", "--bins", "0:1", "--engine", "cpu")
    assert len(np.load(daemon.path / "o.npy")) == len(frames)


def test_frames_held_when_the_recorder_was_dropped_are_taken_back(start_daemon):
    daemon = start(start_daemon, slots=4, hold_timeout=0.2)
    path = daemon.path / "a.npy"
    run = record(daemon, "camera", path)
    producer = daemon.producer("camera", **CAMERA)
    producer.send(X[:4])
    wait_until(lambda: listed(path) and not daemon.stream("camera")["slots_busy"])
    freeze(run.pid)
    for _ in range(12):
        producer.send(X[4:8])
    run.send_signal(signal.SIGCONT)
    assert "hold_timeout" in ended(run, 1)
    assert np.array_equal(np.load(path), X[:4])
    assert len(sidecar(path)["frames"]) == 1


def test_a_frame_is_not_released_while_it_is_being_written(start_daemon):
    daemon = start(start_daemon, samples=1 << 16, lines=1, slots=2, wait_for="record")
    x = noise((1, 1 << 16), "<u2")  # more than a pipe holds
    daemon.ctl("feed", "camera", "-", input=x.tobytes())
    run = daemon.start_ctl("record", "camera", "-", stdout=subprocess.PIPE)
    wait_until(lambda: not pipe_is_empty(run.stdout))
    run.stdout.close()
    assert "Broken pipe" in ended(run, 1)
    assert daemon.ctl("record", "camera", "-", text=False).stdout == x.tobytes()


@pytest.mark.sanitize
def test_a_restart_of_the_daemon_costs_no_frame(start_daemon):
    daemon = start(start_daemon, wait_for="record")
    run = record(daemon, "camera", "a.npy")
    with daemon.producer("camera", **CAMERA) as producer:
        producer.send(X[:4])
        daemon.restart()
        producer.send(X[4:8])
    assert "settings" not in ended(run, 0)
    assert np.array_equal(np.load(daemon.path / "a.npy"), X[:8])
    assert [f.get("resumed") for f in sidecar(daemon.path / "a.npy")["frames"]] == [None, True]


@pytest.mark.parametrize(
    ("setting", "status", "message", "lines"),
    [("fft_size = 32", 1, "changed its shape (samples)", 4), ("window = rect", 0, "settings", 8)],
)
def test_a_restart_with_other_settings_is_told(start_daemon, setting, status, message, lines):
    daemon = start_daemon(
        section("input camera", **CAMERA, slots=4)
        + section("pipeline spectra", input="camera", slots=4, wait_for="record"),
        stop_timeout=0.5,
    )
    run = record(daemon, "spectra", "a.npy")
    with daemon.producer("camera", **CAMERA) as producer:
        producer.send(X[:4])
        daemon.config_path.write_text(f"{daemon.config_path.read_text()}{setting}\n")
        daemon.restart()
        producer.send(X[4:8])
    assert message in ended(run, status)
    assert np.load(daemon.path / "a.npy").shape == (lines, 9)


def test_a_live_change_that_keeps_the_shape_is_told(start_daemon):
    daemon = start_daemon(
        section("input camera", **CAMERA, slots=4)
        + section("pipeline spectra", input="camera", slots=4, wait_for="record")
    )
    run = record(daemon, "spectra", "a.npy")
    with daemon.producer("camera", **CAMERA) as producer:
        producer.send(X[:4])
        wait_until(lambda: daemon.stream("spectra")["frames"] == 1, "the first result")
        daemon.ctl("set", "spectra", "scale=db")
        producer.send(X[4:8])
    assert ended(run, 0).count("frames from 1 on may not have the settings") == 1
    assert [f.get("generation") for f in sidecar(daemon.path / "a.npy")["frames"]] == [None, 2]


def test_a_daemon_that_stays_away_is_given_up(daemon):
    run = record(daemon, "camera", "a.npy", "--reconnect-timeout", 0.1)
    daemon.stop()
    assert "daemon" in ended(run, 1)
    assert np.load(daemon.path / "a.npy").shape == (0, 16)
