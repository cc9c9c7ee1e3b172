"""`record` streams to HDF5, TIFF, SigMF, WAV and CSV, and each stays readable come what may."""

import json
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from harness import TIMEOUT, read_log, section, wait_until
from harness.files import assert_close, noise, sidecar, sidecar_so_far, spectra
from harness.written import need, read_csv
from model.formats import FORMATS, pack

RATE = 8000
ADC = {"format": "s16", "samples": 16, "lines": 4}
X = noise((400, 16), "<i2")
NAMES = ["a.h5", "a.tif", "a.sigmf-meta", "a.wav", "a.csv"]


@pytest.fixture
def start(start_daemon):
    def run(more="", **keys):
        keys = {**ADC, "sample_rate": RATE, "slots": 128, **keys}
        return start_daemon(section("input adc", **keys) + more)

    return run


def record(daemon, *words, **options):
    """Gives a recorder that is attached. `words` are streams and names in turn, and then flags."""
    for word in words:
        if kind := {".h5": "hdf5", ".tif": "tiff"}.get(Path(word).suffix):
            need(kind)
    run = daemon.start_ctl("record", *words, cwd=daemon.path, **options)
    last = Path([word for word in words if not word.startswith("--")][-1])
    pattern = f"{last.stem}*{last.suffix}"
    wait_until(lambda: any(daemon.path.glob(pattern)) or run.poll() is not None, "the recording")
    assert run.poll() in (None, 0), read_log(run)
    return run


def record_all(daemon, *flags, **options):
    return record(daemon, *(word for name in NAMES for word in ("adc", name)), *flags, **options)


def ended(run, status):
    assert run.wait(TIMEOUT) == status, read_log(run)
    return read_log(run)


def send(producer, x):
    for first in range(0, len(x), 4):
        producer.send(x[first : first + 4], len(x[first : first + 4]))


def read_sigmf(path):
    """The metadata, and the codes as (time, channels), with an axis more for I and Q."""
    meta = json.loads(path.read_text())
    datatype, channels = meta["global"]["core:datatype"], meta["global"]["core:num_channels"]
    name, _, order = datatype[1:].partition("_")
    dtype = f"{'>' if order == 'be' else '<'}{name[0]}{int(name[1:]) // 8}"
    codes = np.fromfile(path.with_suffix(".sigmf-data"), dtype)
    return meta, codes.reshape(-1, channels, *[2] * (datatype[0] == "c"))


def read(path):
    """The samples of a recording of ADC, as lines."""
    if path.suffix == ".h5":
        with need("hdf5").File(path) as file:
            x = file["data"][...]
    elif path.suffix == ".tif":
        x = need("tiff").imread(path)
    elif path.suffix == ".wav":
        x = wavfile.read(path)[1]
    else:
        x = read_csv(path)[1][:, 1] if path.suffix == ".csv" else read_sigmf(path)[1]
    return x.reshape(-1, 16)


def listed(path):
    return Path(f"{path}.json").read_text().count('"sequence"')


@pytest.mark.sanitize
def test_every_format_is_split_and_has_every_frame(start):
    daemon = start()
    run = record_all(daemon, f"--split={X[:40].nbytes}B", "--keep-frames")
    with daemon.producer("adc", **ADC) as producer:
        send(producer, X[:100])
    ended(run, 0)
    for name, container in zip(NAMES, ["hdf5", "tiff", "sigmf", "wav", "csv"]):
        paths = sorted(daemon.path.glob(f"a-*{Path(name).suffix}"))
        assert np.array_equal(np.concatenate([read(path) for path in paths]), X[:100])
        assert [sidecar(path)["end"]["reason"] for path in paths] == ["split", "split", "finished"]
        assert sidecar(paths[0])["data"]["container"] == container
    with need("hdf5").File(daemon.path / "a-000003.h5") as file:
        assert file["data"].shape == (5, 4, 16)
    with need("tiff").TiffFile(daemon.path / "a-000003.tif") as tiff:
        assert np.array_equal([page.asarray() for page in tiff.pages], X[80:100].reshape(5, 4, 16))
    assert wavfile.read(daemon.path / "a-000001.wav")[0] == RATE
    times = read_csv(daemon.path / "a-000001.csv")[1][:, 0]
    np.testing.assert_allclose(times, np.arange(640) / RATE, rtol=1e-14)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_whole_group_leaves_every_frame_readable(start, number):
    daemon = start()
    others = set(daemon.processes())
    run = record_all(daemon, start_new_session=True)
    send(daemon.producer("adc", **ADC), X[:40])
    wait_until(lambda: all(listed(daemon.path / name) == 10 for name in NAMES))
    os.killpg(run.pid, number)
    ended(run, 0 if number == signal.SIGINT else -number)
    wait_until(lambda: set(daemon.processes()) <= others, "the tools to be gone")
    for name in NAMES:
        assert np.array_equal(read(daemon.path / name), X[:40])
        assert ("end" in sidecar(daemon.path / name)) == (number == signal.SIGINT)
    with need("tiff").TiffFile(daemon.path / "a.tif") as tiff:
        assert len(tiff.pages) == 10


def test_a_recording_with_no_frame_can_be_opened(start):
    daemon = start()
    run = record_all(daemon)
    run.terminate()
    ended(run, 0)
    for name in ("a.h5", "a.wav", "a.sigmf-meta"):
        assert read(daemon.path / name).shape == (0, 16)
    assert (daemon.path / "a.csv").read_text() == "time (s),channel 0\n"


def tools_of(daemon):
    programs = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in daemon.processes()}
    return [pid for pid, program in programs.items() if "sigpipe-write-" in program]


def test_an_open_file_has_its_synced_frames_and_a_killed_tool_is_replaced(start):
    daemon = start()
    run = record(daemon, "adc", "a.h5", "adc", "a.tif")
    paths = [daemon.path / "a.h5", daemon.path / "a.tif"]
    with daemon.producer("adc", **ADC) as producer:
        send(producer, X[:12])
        wait_until(lambda: all('"synced": 3' in sidecar_so_far(p) for p in paths))
        assert all(np.array_equal(read(path), X[:12]) for path in paths)
        tools = tools_of(daemon)
        assert len(tools) == 2
        for pid in tools:
            os.kill(pid, signal.SIGKILL)
        send(producer, X[12:20])
    ended(run, 0)
    assert all(np.array_equal(read(path), X[:20]) for path in paths)


@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_leaves_whole_frames_and_a_successor_gets_the_rest(start, name):
    daemon = start(samples=160, wait_for="record")
    x, path = noise((4000, 16), "<i2"), daemon.path / name
    daemon.ctl("feed", "adc", "-", input=x.tobytes())

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    if kind := {"a.h5": "hdf5", "a.tif": "tiff"}.get(name):
        need(kind)
    said = daemon.ctl("record", "adc", path, preexec_fn=limit_files, expect=1).stderr
    first, notes = read(path), sidecar(path)
    assert "cannot write" in said and (name != "a.tif" or "list of its pages" in said)
    assert len(first) == 40 * len(notes["frames"]) > 0
    assert notes["end"]["reason"] == "failed"
    daemon.ctl("record", "adc", path, "--force")
    assert np.array_equal(np.concatenate([first, read(path)]), x)


def test_a_gap_or_a_new_frequency_is_a_capture_and_no_time_runs_across_a_gap(start):
    daemon = start(center_frequency=1e8)
    run = record_all(daemon)
    with daemon.producer("adc", **ADC) as producer:
        producer.send(X[:3], 3, timestamp_ns=1_700_000_000_123_456_789)
        producer.skip(2)
        producer.send(X[3:7], timestamp_ns=5)
        producer.flush()
        daemon.ctl("set", "adc", "center_frequency=2e8")
        producer.send(X[7:11], timestamp_ns=6)
    assert "gap" in ended(run, 1)
    meta, _ = read_sigmf(daemon.path / "a.sigmf-meta")
    assert meta["global"]["core:sample_rate"] == RATE
    assert meta["captures"][0].pop("core:datetime") == "2023-11-14T22:13:20.123456Z"
    assert meta["captures"] == [
        {"core:sample_start": start, "core:global_index": index, "core:frequency": frequency}
        for start, index, frequency in [(0, 0, 1e8), (48, 176, 1e8), (112, 240, 2e8)]
    ]
    with need("hdf5").File(daemon.path / "a.h5") as file:
        assert np.array_equal(file["data"], X[:11]) and "time" not in file
    assert (
        np.isnan(read_csv(daemon.path / "a.csv")[1][:, 0]).tolist() == [False] * 48 + [True] * 128
    )


def test_results_are_pages_or_one_waterfall_and_rows_with_timestamps(start):
    daemon = start(
        section("pipeline scan", input="adc") + section("pipeline fall", input="adc", hop=8)
    )
    run = record(daemon, "scan", "scan.tif", "scan", "scan.csv", "fall", "fall.tif")
    with daemon.producer("adc", **ADC) as producer:
        producer.send(X[:4], timestamp_ns=1_000_000_001)
        producer.send(X[4:7], 3, timestamp_ns=2_500_000_000)
    assert "1 line of padding" in ended(run, 0)
    scan = need("tiff").imread(daemon.path / "scan.tif")
    assert scan.shape == (2, 4, 9) and np.isnan(scan[1, 3]).all()
    assert_close(scan.reshape(8, 9)[:7], spectra(X[:7]))
    windows = np.lib.stride_tricks.sliding_window_view(X[:7].ravel(), 16)[::8]
    assert_close(need("tiff").imread(daemon.path / "fall.tif"), spectra(windows))
    header, rows = read_csv(daemon.path / "scan.csv")
    assert header[0] == "timestamp (s) \\ frequency (Hz)"
    starts = np.r_[1.000000001 + np.arange(4) * 16 / 8000, 2.5 + np.arange(3) * 16 / 8000]
    assert rows[:, 0].tolist() == pytest.approx(starts, abs=1e-10)
    assert np.array_equal(rows[:, 1:].astype("f4"), scan.reshape(8, 9)[:7])


def from_full_scale(codes):
    """As readers of WAV and SigMF take them."""
    if codes.dtype.kind == "f":
        return codes
    return codes / 2.0 ** (8 * codes.itemsize - 1) - (codes.dtype.kind == "u")


INPUTS = [
    *({"format": name, "channels": 2, "layout": "planar"} for name in FORMATS),
    *({"format": name} for name in ("u8", "cs8", "s24", "cs16be", "cf32", "f64")),
    {"format": "mono12p", "samples": 5},
    {"format": "s16", "channels": 3, "line_stride": 32},
    {"format": "u16", "shift": 3, "bits": 12},
    {"format": "s32be", "bits": 20, "channels": 2},
    *({"format": name, "swap_iq": "yes"} for name in ("cs16", "cs16iiqq", "cf32", "cf64be")),
]


@pytest.mark.parametrize("part", range(2))
def test_every_kind_of_input_keeps_its_values(start_daemon, part):
    inputs = {f"i{i}": {"samples": 4, "lines": 3, **keys} for i, keys in enumerate(INPUTS)}
    inputs = dict(list(inputs.items())[part::2])
    served = {"sample_rate": RATE, "slots": 4, "max_latest": 0}
    daemon = start_daemon("".join(section(f"input {n}", **k, **served) for n, k in inputs.items()))
    real = [name for name, keys in inputs.items() if not FORMATS[keys["format"]].complex]
    wanted = {"wav": inputs, "sigmf-meta": inputs, "csv": inputs, "tif": real}
    runs = [
        record(daemon, *(word for name in names for word in (name, f"{name}_.{ending}")))
        for ending, names in wanted.items()
    ]
    sent = {}
    for name, keys in inputs.items():
        format = FORMATS[keys["format"]]
        shape = (5, keys.get("channels", 1), keys["samples"], 1 + format.complex)
        if format.kind == "f":
            x = noise(shape, f"f{format.bits // 8}")
        else:
            x = np.random.default_rng(1).integers(*format.limits, shape, endpoint=True)
        sent[name] = x
        x = x[..., 0] + 1j * x[..., 1] if format.complex else x[..., 0]
        shape = {key: keys[key] for key in keys if key not in ("shift", "bits", "swap_iq")}
        with daemon.producer(name, **shape) as producer:
            for frame in (x[:3], x[3:]):
                producer.send(pack(keys, frame), len(frame))
    for run in runs:
        ended(run, 0)
    for name, keys in inputs.items():
        format, stored = FORMATS[keys["format"]], sent[name]
        codes = values = stored[..., :: -1 if "swap_iq" in keys else 1].swapaxes(1, 2)
        if format.kind != "f":
            half = 2 ** (keys.get("bits", format.bits) - 1)
            least = -half if format.kind == "i" else 0
            codes = ((codes >> keys.get("shift", 0)) - least) % (2 * half) + least
            values = (codes - least) / half - 1
        path = daemon.path / f"{name}_.wav"
        sound = wavfile.read(path)[1]
        assert np.array_equal(from_full_scale(sound).ravel(), values.ravel()), keys
        found = from_full_scale(read_sigmf(path.with_suffix(".sigmf-meta"))[1])
        assert np.array_equal(found.reshape(values.shape), values), keys
        assert len(found) == len(sound) == 5 * keys["samples"]
        cells = read_csv(path.with_suffix(".csv"))[1][:, 1:].astype(codes.dtype)
        assert np.array_equal(cells.reshape(codes.shape), codes), keys
        if name in real:
            pages = need("tiff").imread(path.with_suffix(".tif")).reshape(2, -1, 3, keys["samples"])
            lines = pages.swapaxes(1, 2).reshape(6, -1, keys["samples"])
            assert np.array_equal(lines[:5], stored[..., 0]), keys


def test_what_cannot_be_recorded_is_refused_before_any_file_is_touched(start, tmp_path):
    other = section("input odd", **ADC, sample_rate=0.5) + section("input plain", **ADC)
    daemon = start(other + section("pipeline out", input="adc"))
    (tmp_path / "old.sigmf-data").write_text("old")
    for words, status, cause in [
        ("adc a.png", 2, "snapshot"),
        ("adc a.mat", 2, "h5read"),
        ("adc a.flac", 2, ".sigmf-meta or .wav"),
        ("adc a.npy out b.wav", 2, "pipeline's results"),
        ("out a.sigmf-data", 2, "pipeline's results"),
        ("odd a.wav", 2, "whole number"),
        ("plain a.wav", 2, "has none"),
        ("adc old.sigmf-meta", 1, "old.sigmf-data exists"),
    ]:
        assert cause in daemon.ctl("record", *words.split(), cwd=tmp_path, expect=status).stderr
        assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("old.sigmf-data", "old")]


@pytest.mark.skipif("SIGPIPE_LARGE_FILES" not in os.environ, reason="set SIGPIPE_LARGE_FILES")
@pytest.mark.parametrize("name", ["a.h5", "a.tif", "a.wav", "a.mat"])
def test_a_file_may_pass_4_gib(start, name):
    """This takes up to 13 GiB of the disk, and a minute or two."""
    h5py, tifffile = need("hdf5"), need("tiff")
    daemon = start(samples=4096, lines=512, slots=8, wait_for="record")
    x, path = noise((512, 4096), "<i2"), daemon.path / name
    x.tofile(daemon.path / "source")
    daemon.start_ctl("feed", "adc", daemon.path / "source", "--loop")
    if name == "a.mat":
        stream = daemon.start_ctl("record", "adc", "-", "--frames=1030", stdout=subprocess.PIPE)
        flags = ("--format=s16", "--samples=4096", "--engine=cpu", "--no-sync")
        daemon.ctl("process", "-", path, *flags, stdin=stream.stdout, timeout=10 * TIMEOUT)
        with h5py.File(path) as file:
            assert file["data"].shape == (2049, 1030 * 512)
            assert file["data"].attrs["MATLAB_class"] == b"single"
            assert_close(file["data"][:, -512:].T, spectra(x))
        return
    daemon.ctl("record", "adc", path, "--frames=1030", "--keep-frames", timeout=10 * TIMEOUT)
    if name == "a.h5":
        with h5py.File(path) as file:
            count, last = len(file["data"]), file["data"][-1]
    elif name == "a.tif":
        with tifffile.TiffFile(path) as tiff:
            assert tiff.is_bigtiff
            count, last = len(tiff.pages), tiff.pages[-1].asarray()
    else:
        with path.open("rb") as file:
            kind, _, _, data_bytes = struct.unpack("<4s8x4s4xQQ", file.read(36))
            file.seek(-x.nbytes, os.SEEK_END)
            count, last = data_bytes / x.nbytes, np.fromfile(file, "<i2").reshape(x.shape)
        assert kind == b"RF64"
    assert count == 1030 and np.array_equal(last, x)


SCAN = section("pipeline top", input="adc", bands="2:6", band_mode="max")


def record_scan(daemon, sequences, *words):
    run = record(daemon, *words)
    with daemon.producer("adc", **ADC) as producer:
        for before, sequence in zip([-1, *sequences], sequences):
            producer.skip(sequence - before - 1)
            producer.send(X[4 * sequence : 4 * sequence + 4])
    return run


def test_en_face_rows_stand_in_their_own_volumes(start, process):
    daemon = start(SCAN, volume=4, sample_rate="unknown")
    sequences = [2, 3, 4, 6, 15, 16]
    run = record_scan(daemon, sequences, "top", "a.tif", "top", "a.npy", "--keep-frames")
    said = ended(run, 1)
    assert "left 10 rows blank" in said and "a.npy has no axis of volumes" in said
    rows = need("tiff").imread(daemon.path / "a.tif").reshape(16, 4)
    places = [2, 3, 4, 6, 11, 12]
    assert_close(rows[places], spectra(X)[:, 2:6].max(axis=1).reshape(-1, 4)[sequences])
    assert np.isnan(np.delete(rows, places, axis=0)).all()
    assert need("tiff").imread(daemon.path / "a.tif").shape == (4, 4, 4)
    assert "blank ones" in process(daemon.path / "a.tif", expect=1)


def test_recorded_whole_volumes_get_an_axis(start):
    daemon = start(SCAN, volume=4, sample_rate="unknown")
    ended(record_scan(daemon, range(8), "top", "a.h5", "--keep-frames"), 0)
    with need("hdf5").File(daemon.path / "a.h5") as file:
        assert_close(file["data"][...], spectra(X[:32])[:, 2:6].max(axis=1).reshape(2, 4, 4, 1))
        assert [axis.label for axis in file["data"].dims] == ["volume", "frame", "line", "bin"]


def test_detections_in_recordings_keep_their_sequence_numbers(start, ctl):
    daemon = start()
    for name, sequences in (("a.npy", [7, 8]), ("b.npy", [20, 22])):
        record_scan(daemon, sequences, "adc", name).wait(TIMEOUT)
    paths = [daemon.path / name for name in ("a.npy", "b.npy", "found.csv")]
    ctl("process", *paths, "--engine=cpu", "--detect=above:0", "--max-detections=1")
    assert read_csv(paths[2])[1][:, 5].tolist() == [7, 8, 20, 22]
