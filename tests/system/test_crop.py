"""`crop` and `keep_lines` give what the same pipeline makes of an input that was cut by NumPy."""

import numpy as np
import pytest
from scipy.signal import welch

from harness import section
from harness.files import assert_close, noise, sidecar, spectra
from harness.flow import case_of, verify
from model.chain import Gap


@pytest.fixture
def process(ctl, tmp_path):
    def run(array, flags, expect=0):
        np.save(source := tmp_path / "in.npy", array)
        out = tmp_path / "out.npy"
        flags = *flags.split(), "--engine", "cpu", "--force"
        said = ctl("process", source, out, *flags, expect=expect).stderr
        return said if expect else np.load(out)

    return run


@pytest.mark.sanitize
@pytest.mark.parametrize("kept", [148, 1024], ids=["cufft", "fused"])
@pytest.mark.parametrize("first", [0, 1, 6])
def test_what_is_cut_away_reaches_no_result(engine, first, kept):
    x = np.full((40, kept + 9), np.nan, "f4")
    x[3:37, first : first + kept] = noise((34, kept), "f4")
    cut = {"crop": f"{first}:{first + kept}", "keep_lines": "3:37"}
    whole_frames = {**cut, "background": "frame-mean", "fixed_pattern": "min-variance"}
    joined = {**cut, "length": 256, "hop": 100, "average": 5}
    (case,) = verify(engine, [case_of(x, "f32", cut, whole_frames, joined)])
    assert_close(case.lines(0)[:, 0], spectra(x[3:37, first : first + kept]))
    assert np.isfinite(case.lines(1)).all() and np.isfinite(case.lines(2)).all()


def test_a_frame_with_no_kept_line_is_counted_and_ends_the_windows(engine):
    x = noise((8, 50), "f4")
    case = case_of(x, "f32", {"keep_lines": "4:7"}, {"keep_lines": "4:7", "length": 64})
    (whole,) = case.frames
    case.frames = [whole, whole[:4], whole[:5], Gap(), whole]
    verify(engine, [case])
    frames, _ = case.received[0]
    assert [(frame.missed, len(frame.values)) for frame in frames] == [(0, 3), (1, 1), (1, 3)]


@pytest.mark.parametrize(
    ("shape", "flags", "cut"),
    [
        ((3000, 300), "--crop 5:261 --keep-lines 10:2500", np.s_[10:2500, 5:261]),
        ((30, 300), "--crop :200 --keep-lines 7:", np.s_[7:, :200]),
        ((4, 30, 300), "--crop 44: --keep-lines :9", np.s_[:, :9, 44:]),
    ],
)
def test_process_cuts_as_numpy_slices(process, shape, flags, cut):
    x = noise(shape, "u2")
    assert_close(process(x, flags), spectra(x[cut]))


def test_a_short_last_frame_gives_what_it_has(process):
    x = noise((25, 64), "f4")
    kept = x[[*range(3, 8), *range(13, 18), 23, 24]]
    assert_close(process(x, "--lines 10 --keep-lines 3:8"), spectra(kept))
    said = process(x, "--lines 10 --keep-lines 5:8", expect=2)
    assert "only 5 lines, and these settings need 6" in said


def test_packets_without_their_headers_are_one_signal(process, tmp_path):
    packets = noise((200, 516), "f4")
    flags = "--crop 4: --length 1024 --hop 512 --sample-rate 8000 --normalize density --average all"
    hertz, density = welch(packets[:, 4:].ravel().astype(float), 8000, nperseg=1024, detrend=False)
    assert_close(process(packets, flags)[0], density)
    assert sidecar(tmp_path / "out.npy")["axis"]["step"] == hertz[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--crop 0:65", "index 64, and the input has samples = 64; stay within 0:64"),
        ("--crop 64:", "index 64, and the input has samples = 64"),
        ("--keep-lines 2:21", "index 20, and the input has lines = 20; stay within 0:20"),
        ("--crop 9:9", "the first number must be below the second"),
        ("--keep-lines 3: --fixed-pattern min-variance", "18 lines, and those kept are 17"),
        ("--crop 8:40 --resample poly:0,63", "and crop keeps 32 samples"),
    ],
)
def test_a_cut_that_does_not_fit_is_refused(process, flags, message):
    assert message in process(noise((20, 64), "f4"), flags, expect=2)


def test_a_signal_is_cut_only_where_its_lines_and_frames_are_given(process):
    signal = noise((6400,), "f4")
    assert "give --samples" in process(signal, "--crop 100:", expect=2)
    assert "give --lines" in process(signal, "--samples 64 --keep-lines 10:", expect=2)
    result = process(signal, "--samples 64 --lines 1000 --keep-lines 10:500")
    assert_close(result, spectra(signal.reshape(100, 64)[10:]))


def test_tables_for_the_whole_line_are_refused(process, tmp_path):
    np.save(table := tmp_path / "table.npy", np.arange(200.0))
    x = noise((4, 200), "f4")
    assert "crop keeps 196 samples" in process(x, f"--crop 4: --resample {table}", expect=2)
    assert "after crop has 196" in process(x, f"--crop 4: --background {table}", expect=2)


def start(start_daemon, **pipeline):
    return start_daemon(
        section("input camera", format="f32", samples=80, lines=12)
        + section("pipeline spectra", input="camera", **pipeline)
    )


def through(daemon, x):
    with daemon.consumer("spectra") as consumer:
        with daemon.producer("camera", "f32", 80) as producer:
            producer.send(x, lines=len(x))
        return consumer.receive().values[:, 0]


def test_both_can_be_changed_live(start_daemon):
    daemon, x = start(start_daemon), noise((12, 80), "f4")
    daemon.ctl("set", "spectra", "crop=8:72", "keep_lines=2:")
    assert_close(through(daemon, x), spectra(x[2:, 8:72]))


def test_calibration_sees_only_what_is_kept(start_daemon):
    daemon, x = start(start_daemon, crop="8:72", keep_lines="2:"), noise((12, 80), "f4")
    np.save(dark := daemon.path / "dark.npy", x)
    table = daemon.path / "table.npy"
    daemon.ctl("calibrate", "spectra", "background", "--from", dark, "--save", table)
    assert_close(np.load(table), x[2:, 8:72].astype(float).mean(axis=0))


def test_calibration_takes_a_mean_line_whatever_lines_are_kept(start_daemon):
    daemon, line = start(start_daemon, crop="8:72", keep_lines="2:"), noise((1, 80), "f4")
    np.save(dark := daemon.path / "dark.npy", line)
    table = daemon.path / "table.npy"
    run = daemon.ctl("calibrate", "spectra", "background", "--from", dark, "--save", table)
    assert "dB before" in run.stdout
    assert_close(np.load(table), line[0, 8:72])
