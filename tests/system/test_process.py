"""`process` writes whole results of the stated shapes, or nothing at all."""

import contextlib
import os
import pty
import resource
import signal
import subprocess

import numpy as np
import pytest
from scipy.signal import welch

from harness import TIMEOUT, read_log, wait_until
from harness.files import assert_close, noise, pipe_is_empty, read_png, sidecar, spectra
from model.formats import FORMATS


@pytest.fixture
def process(sandbox, tmp_path):
    """Runs in an empty folder. An array is saved there as in.npy."""

    def run(source, out, flags="", **options):
        if isinstance(source, np.ndarray):
            np.save(tmp_path / "in.npy", source)
            source = "in.npy"
        words = flags.split() if isinstance(flags, str) else flags
        done = sandbox.ctl("process", source, out, "--engine=cpu", *words, cwd=tmp_path, **options)
        assert not list(sandbox.tmp_dir.iterdir())
        return done

    return run


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.sanitize
def test_a_file_goes_through_either_engine_and_gets_a_sidecar(process, tmp_path, engine):
    x = noise((2500, 16), "<u2")
    x.tofile(tmp_path / "in.bin")
    said = process("in.bin", "o.npy", f"--format u16 --samples 16 --engine {engine}").stderr
    assert_close(np.load(tmp_path / "o.npy"), spectra(x))
    notes = sidecar(tmp_path / "o.npy")
    assert [(f["sequence"], f["lines"]) for f in notes["frames"]] == [
        (0, 1000),
        (1, 1000),
        (2, 500),
    ]
    assert (notes["version"], notes["end"]["reason"]) == (1, "finished")
    assert (notes["settings"]["window"], notes["axis"]["unit"]) == ("hann", "bin")
    assert f"on the {engine} engine" in said


@pytest.mark.parametrize(
    ("flags", "dtype"),
    [
        ("--scale complex", "<c8"),
        ("--output u8 --range 0:9", "u1"),
        ("--output u16 --range 0:9", "<u2"),
    ],
)
def test_npy_raw_and_standard_output_hold_the_same_bytes(process, tmp_path, flags, dtype):
    x = noise((7, 16), "<f4")
    process(x, "o.npy", flags)
    process(x, "o.bin", flags)
    piped = process(x, "-", flags, text=False).stdout
    got = np.load(tmp_path / "o.npy")
    assert (got.dtype, got.shape) == (np.dtype(dtype), (7, 9))
    assert got.tobytes() == (tmp_path / "o.bin").read_bytes() == piped
    assert names(tmp_path) == ["in.npy", "o.bin", "o.bin.json", "o.npy", "o.npy.json"]


def test_keep_frames_fills_a_short_frame_with_nan(process, tmp_path):
    x = noise((7, 16), "<f4")
    assert "padding" in process(x, "o.npy", "--lines 3 --keep-frames").stderr
    got = np.load(tmp_path / "o.npy")
    assert got.shape == (3, 3, 9)
    assert_close(got.reshape(9, 9)[:7], spectra(x))
    assert np.isnan(got[2, 1:]).all()
    assert [frame["lines"] for frame in sidecar(tmp_path / "o.npy")["frames"]] == [3, 3, 1]


def test_averaging_merges_a_stacks_frames_and_a_short_run_reports_its_count(process, tmp_path):
    x = noise((2, 5, 16), "<f4")
    process(x, "o.npy", "--average 4 --scale power")
    power = spectra(x).reshape(10, 9) ** 2
    expected = np.array([power[:4].mean(0), power[4:8].mean(0), power[8:].mean(0)])
    assert_close(np.load(tmp_path / "o.npy"), expected)
    assert [f.get("averaged") for f in sidecar(tmp_path / "o.npy")["frames"]] == [None, None, 2]


def test_welch_comes_with_its_frequencies(process, tmp_path):
    x = noise(64 * 50, "<f8")
    flags = "--samples 64 --lines 7 --hop 32 --background line-mean --normalize density"
    process(x, "o.npy", f"{flags} --average all --sample-rate 1000")
    frequencies, expected = welch(x, 1000, nperseg=64)
    assert_close(np.load(tmp_path / "o.npy")[0], expected)
    axis = sidecar(tmp_path / "o.npy")["axis"]
    assert np.allclose(axis["first"] + axis["step"] * np.arange(axis["count"]), frequencies)


def test_frame_mean_says_that_it_leaves_zeros_of_a_frame_of_one_line(process, tmp_path):
    x = noise((7, 16), "<f4")
    assert "zeros" not in process(x, "a.npy", "--lines 5 --background frame-mean").stderr
    said = process(x, "b.npy", "--lines 3 --background frame-mean").stderr
    assert "1 frame had a single line" in said
    assert np.load(tmp_path / "b.npy").any(axis=1).tolist() == [True] * 6 + [False]


def test_a_large_2d_array_is_one_frame(process, tmp_path):
    x = noise((3000, 512), "<f4") + np.linspace(0, 9, 3000, dtype="f4")[:, None]
    process(x, "mixed.npy", "--background frame-mean")
    assert_close(np.load(tmp_path / "mixed.npy"), spectra(x - x.mean(0, dtype="f8")))
    process(x, "o.npy", "--keep-frames")
    assert_close(np.load(tmp_path / "o.npy"), spectra(x)[None])
    notes = sidecar(tmp_path / "o.npy")
    assert [frame["lines"] for frame in notes["frames"]] == [3000]
    assert notes["lines"] < 3000, "it went through in parts"
    process("o.npy", "again.npy")
    assert_close(np.load(tmp_path / "again.npy"), spectra(spectra(x)))


def test_a_tables_path_is_only_a_path(process, tmp_path):
    x, name = noise((3, 16), "<f4"), "dark ; #1\n[daemon].npy"
    np.save(tmp_path / name, x[0])
    process(x, "o.npy", ["--background", name])
    assert_close(np.load(tmp_path / "o.npy"), spectra(x - x[0]))


# ---- PNG ----


@pytest.mark.sanitize
def test_a_png_has_a_column_for_each_line_and_frequency_rises_upward(process, tmp_path):
    bins = np.arange(5, 25)
    x = np.cos(2 * np.pi * bins[:, None] * np.arange(64) / 64) + noise((20, 64), "<f8") / 100
    process(x, "scan.png")
    process(x.ravel(), "gram.png", "--samples 64 --sample-rate 1e3")
    process(x.ravel(), "down.png", "--samples 64 --sample-rate 1e3 --orientation down")
    scan = read_png(tmp_path / "scan.png")
    assert scan.shape == (33, 20)
    assert (scan.argmax(axis=0) == bins).all()
    assert (scan.min(), scan.max()) == (0, 255)
    assert np.array_equal(read_png(tmp_path / "gram.png"), scan[::-1])
    assert np.array_equal(read_png(tmp_path / "down.png"), scan)


@pytest.mark.parametrize("output", ["u8", "u16"])
def test_integer_results_are_a_pngs_pixels(process, tmp_path, output):
    x = noise((2500, 2, 512), "<f4")  # more than the writer holds at once
    for out in ("o.npy", "o.png"):
        process(x, out, f"--channels 2 --output {output} --range 0:40")
    assert np.array_equal(
        read_png(tmp_path / "o.png"), np.load(tmp_path / "o.npy").reshape(2500, -1).T
    )


def test_silence_and_nan_do_not_set_a_pngs_levels(process, tmp_path):
    x = noise((40, 64), "<f4")
    x[:25], x[25, 0] = 0, np.nan
    process(x, "o.png", "--scale db")
    picture = read_png(tmp_path / "o.png")
    assert not picture[:, :26].any()
    assert 30 < picture[:, 26:].mean() < 150


@pytest.mark.parametrize(
    ("shape", "flags", "cause"),
    [
        ((65536, 16), "", "65535"),
        ((2, 2), "--fft-size 131072", "65535"),
        ((1, 2), "--scale complex", "complex"),
    ],
)
def test_what_cannot_be_a_png_is_refused(process, tmp_path, shape, flags, cause):
    assert cause in process(np.zeros(shape, "u1"), "o.png", flags, expect=2).stderr
    assert names(tmp_path) == ["in.npy"]


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--format {name}" for name in FORMATS if name[-2:] != "be" or "16" in name),
        "--format u16 --shift 4 --bits 12",
        "--format mono12p --samples 255",
        "--format raw10 --line-stride 384",
        "--format cs16 --channels 2 --channel 1",
        "--format u8 --channels 2 --layout planar --channel 1",
    ],
)
def test_the_synthetic_scene_shows_tissue_between_two_dark_bands(process, tmp_path, flags):
    process("synthetic", "o.npy", f"--samples 256 --lines 64 --scale power {flags}")
    profile = np.load(tmp_path / "o.npy").mean(axis=0)
    above, tissue, below = (
        np.median(profile[int(start * len(profile)) : int(end * len(profile))])
        for start, end in ((0.05, 0.25), (0.6, 0.7), (0.92, 1))
    )
    assert tissue > 100 * max(above, below)


# ---- Failures ----


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--windw hann", "--window"),
        ("--window", "needs a value"),
        ("--window hnn", "hann"),
        ("--scale complex --average 2", "--average"),
        ("--fft-size 8", "--fft-size"),
        ("--memory-limit 100", "memory_limit"),
        ("--length 9999", "--length"),
        ("--frames 0", "--frames"),
        ("--wait-for me", "--wait-for"),
        ("--orientation left", "--orientation"),
        ("--lines 35 --fixed-pattern min-variance", "only 5 lines"),
    ],
)
def test_wrong_settings_are_explained_as_flags_and_leave_nothing(process, tmp_path, flags, cause):
    said = process(noise((40, 16), "<f4"), "o.npy", flags, expect=2).stderr
    assert cause in said
    assert ".conf" not in said
    assert names(tmp_path) == ["in.npy"]


def test_a_frame_lost_at_the_end_of_a_pipe_fails_the_whole(process, tmp_path):
    flags = "--format u8 --samples 16 --lines 35 --fixed-pattern min-variance"
    assert "lost" in process("-", "o.npy", flags, input=bytes(40 * 16), expect=1).stderr
    assert not names(tmp_path)
    process("-", "o.npy", f"{flags} --frames 1", input=bytes(40 * 16))


@pytest.mark.parametrize("existing", ["o.npy", "o.npy.json"])
def test_nothing_is_overwritten_without_force(process, tmp_path, existing):
    x = noise((3, 16), "<f4")
    (tmp_path / existing).write_text("mine")
    (tmp_path / existing).chmod(0o600)
    assert "--force" in process(x, "o.npy", expect=1).stderr
    assert (tmp_path / existing).read_text() == "mine"
    assert names(tmp_path) == ["in.npy", existing]
    process(x, "o.npy", "--force")
    assert_close(np.load(tmp_path / "o.npy"), spectra(x))
    assert sidecar(tmp_path / "o.npy")["version"] == 1
    assert (tmp_path / existing).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("out", ["a.npy", "./link.npy", "link"])
def test_the_input_is_not_overwritten_even_with_force(process, tmp_path, out):
    process(noise((3, 16), "<f4"), "a.npy")
    (tmp_path / "link.npy").symlink_to("a.npy")
    (tmp_path / "link").symlink_to("a.npy.json")
    before = (tmp_path / out).read_bytes()
    assert "is the input" in process("a.npy", out, "--force", expect=2).stderr
    assert (tmp_path / out).read_bytes() == before


@pytest.mark.parametrize("flag", ["--resample k.npy", "--resample k:./k.npy", "--window k.npy"])
def test_a_table_is_not_overwritten_even_with_force(process, tmp_path, flag):
    np.save(tmp_path / "k.npy", np.arange(16.0))
    refusal = process(noise((3, 16), "<f4"), "k.npy", f"{flag} --force", expect=2)
    assert "is the table of" in refusal.stderr
    assert np.array_equal(np.load(tmp_path / "k.npy"), np.arange(16))


@pytest.mark.parametrize("out", ["o.npy", "o.png"])
def test_a_full_disk_keeps_the_old_result(sandbox, tmp_path, out):
    (tmp_path / out).write_text("old")
    run = start_on_a_pipe(sandbox, tmp_path, out)
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (10_000, 10_000))
    run.communicate(noise(100_000, "u1").tobytes(), TIMEOUT)
    assert run.returncode == 1
    assert f"cannot write {out}" in read_log(run)
    assert names(tmp_path) == [out]
    assert (tmp_path / out).read_text() == "old"


def start_on_a_pipe(sandbox, folder, out="o.npy", **options):
    """Gives a `process` that has read four frames, and waits for more."""
    flags = ["--format", "u8", "--samples", "16", "--lines", "4", "--engine", "cpu", "--force"]
    run = sandbox.start_ctl(
        "process", "-", out, *flags, stdin=subprocess.PIPE, cwd=folder, **options
    )
    run.stdin.write(bytes(256))
    run.stdin.flush()
    wait_until(lambda: pipe_is_empty(run.stdin), "the frames to be read")
    return run


def find(sandbox, program):
    def is_it(pid):
        try:
            return os.path.basename(os.readlink(f"/proc/{pid}/exe")) == program
        except OSError:
            return False

    return [pid for pid in sandbox.processes() if is_it(pid)]


@pytest.mark.parametrize("victim", ["sigpiped-ctl", "sigpiped"])
@pytest.mark.parametrize(
    "how", [pytest.param(signal.SIGTERM, marks=pytest.mark.sanitize), signal.SIGINT, signal.SIGKILL]
)
def test_an_interrupted_run_leaves_only_the_old_result(sandbox, tmp_path, victim, how):
    (tmp_path / "o.npy").write_text("old")
    run = start_on_a_pipe(sandbox, tmp_path)
    os.kill(*find(sandbox, victim), how)
    killed = (victim, how) == ("sigpiped-ctl", signal.SIGKILL)
    assert run.wait(TIMEOUT) == (-how if killed else 1)
    assert killed or ("daemon" if victim == "sigpiped" else "interrupted") in read_log(run)
    wait_until(lambda: not sandbox.processes(), "the daemon and its engine to end")
    assert not names(sandbox.tmp_dir)
    assert names(tmp_path) == ["o.npy"]
    assert (tmp_path / "o.npy").read_text() == "old"


def test_an_engine_that_dies_once_costs_nothing(sandbox, tmp_path):
    run = start_on_a_pipe(sandbox, tmp_path)
    os.kill(*find(sandbox, "sigpipe-engine-cpu"), signal.SIGKILL)
    x = noise((8, 16), "u1")
    run.communicate(x.tobytes(), TIMEOUT)
    assert run.returncode == 0
    assert_close(np.load(tmp_path / "o.npy")[16:], spectra(x))


def test_engines_that_keep_dying_end_the_run(sandbox, tmp_path):
    run = start_on_a_pipe(sandbox, tmp_path)

    def gave_up():
        for pid in find(sandbox, "sigpipe-engine-cpu"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return run.poll() is not None

    wait_until(gave_up, "process to give up")
    assert run.returncode == 1
    assert "engine" in read_log(run).splitlines()[-1]
    assert not names(tmp_path)


def test_a_reader_that_stops_reading_does_not_keep_ctrl_c_out(sandbox):
    flags = ["--frames", "1000", "--lines", "100", "--engine", "cpu"]
    run = sandbox.start_ctl("process", "synthetic", "-", *flags, stdout=subprocess.PIPE)
    wait_until(lambda: not pipe_is_empty(run.stdout))
    run.send_signal(signal.SIGINT)
    assert run.wait(TIMEOUT) == 1


def test_a_long_temporary_directory_is_no_obstacle(process, tmp_path):
    long = tmp_path / ("t" * 120)
    long.mkdir()
    process(noise((3, 16), "<f4"), "o.npy", env={"TMPDIR": str(long)})
    assert not names(long)


def test_progress_is_drawn_on_a_terminal_only(process):
    x = noise((3, 16), "<f4")
    assert "\r" not in process(x, "a.npy").stderr
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb") as stderr:
        process(x, "b.npy", stderr=stderr)
        assert b"\r\x1b[K" in shown.read(4096)
        assert "terminal" in process(x, "-", stdout=stderr, expect=2).stderr
