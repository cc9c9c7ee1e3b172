"""A background with a row for each channel: its files, its JSON, and measuring it."""

import io
import re

import numpy as np
import pytest
import scipy.signal

from harness.daemon import section
from harness.oct import FEW_SLOTS, GAUSSIAN, K, N, T, calibrate, fringes
from model.chain import TOLERANCE

SAMPLES = 16
DARK = np.random.default_rng(0).integers(100, 900, (3, SAMPLES)) + 0.25
INDEX = np.arange(SAMPLES)


def start(start_daemon, channels=3, format="f32", samples=SAMPLES, **pipeline):
    shape = {"samples": samples, "channels": channels, "lines": 8, "layout": "planar"}
    return start_daemon(
        section("input camera", format=format, **shape, **FEW_SLOTS)
        + section("pipeline oct", input="camera", **pipeline, **FEW_SLOTS)
    )


def background(daemon):
    table = daemon.call("get", name="oct")["settings"]["background"]
    return np.array(table["values"]) + 1j * np.array(table.get("imag", 0))


def text(rows, **options):
    file = io.BytesIO()
    np.savetxt(file, rows, **{"fmt": "%g", **options})
    return file.getvalue()


def test_every_form_of_file_gives_the_same_rows(start_daemon, save):
    daemon = start(start_daemon)
    for content in [
        DARK,
        np.asfortranarray(DARK),
        DARK[None].astype(">f4"),
        text(DARK),
        text(DARK.T, delimiter=",", header="x,y,z", comments=""),
        text(np.vstack([INDEX, DARK]), delimiter="\t"),
        text(np.vstack([INDEX + 1, DARK]).T, delimiter=";", newline="\r\n").replace(b".", b","),
    ]:
        daemon.ctl("set", "oct", "background=")
        daemon.ctl("set", "oct", f"background={save(content, 'dark')}")
        assert np.array_equal(background(daemon), DARK)


def test_two_columns_are_channels_unless_the_first_is_an_index(start_daemon, save):
    daemon = start(start_daemon, channels=2)
    for rows, expected in [(DARK[:2], DARK[:2]), (np.vstack([INDEX, DARK[0]]), DARK[0])]:
        daemon.ctl("set", "oct", f"background={save(text(rows.T), 'dark')}")
        assert np.array_equal(background(daemon), expected)


def test_a_file_that_could_mean_something_else_is_refused(start_daemon, save):
    daemon = start(start_daemon, channels=2)
    for key, content, reason in [
        ("background", text(np.vstack([800 + INDEX / 2, DARK[0]]).T), "could be an axis"),
        ("background", text(np.vstack([INDEX, 800 - INDEX, DARK[0]]).T), "could be an axis"),
        ("background", text(np.vstack([INDEX + (INDEX > 9), DARK[0]]).T), "index would be 10"),
        ("background", text(DARK[:, :3]), "either could be the channels"),
        ("background", text(DARK[:2].T) + b"7\n", "fills other columns"),
        ("background", DARK, "3 rows"),
        ("background", DARK.reshape(2, 2, -1), "(channels, samples)"),
        ("window", DARK[:2], "one row or one column"),
    ]:
        assert reason in daemon.ctl("set", "oct", f"{key}={save(content, 't')}", expect=2).stderr


def test_json_takes_rows_of_one_length_and_pairs_for_bands(start_daemon):
    daemon = start(start_daemon, format="cf32")
    table = {"form": "table", "values": DARK.tolist(), "imag": (-DARK).tolist()}
    daemon.call("set", name="oct", settings={"background": table})
    assert np.array_equal(background(daemon), DARK * (1 - 1j))
    for settings, reason in [
        ({"background": {**table, "imag": DARK.ravel().tolist()}}, "one length"),
        ({"background": {"form": "table", "values": [[1, 2], [3]]}}, "one length"),
        ({"window": {"form": "table", "values": DARK.tolist()}}, "takes one"),
        ({"bands": [[1, 2, 3]]}, "pairs"),
    ]:
        with pytest.raises(Exception, match=reason):
            daemon.call("set", name="oct", settings=settings)
    daemon.call("set", name="oct", settings={"bands": [[1, 4], [4, 8]], "line_fft": "8"})
    settings = daemon.call("get", name="oct")["settings"]
    assert (settings["bands"], settings["line_fft"]) == ("1:4,4:8", 8)


def test_process_subtracts_each_channels_own_row_and_notes_it(process, save):
    signal = np.random.default_rng(1).normal(0, 1, (4, 3, SAMPLES))
    flags = ("--channels", 3, "--layout", "planar", "--background", save(DARK, "dark.npy"))
    result = process(save(signal + DARK), *flags)
    expected = np.abs(np.fft.rfft(signal * scipy.signal.get_window("hann", SAMPLES)))
    assert np.abs(result - expected).max() < TOLERANCE * DARK.sum(1).max()
    assert str(DARK.tolist()) in str(process.sidecar)


@pytest.mark.parametrize(
    ("channel", "rows", "table"),
    [("all", [0, 1, 2], "t.txt"), ("2,0", [2, 0], "t.npy"), ("2,0,1", [0, 1, 2], "t.npy")],
)
def test_calibrate_measures_a_row_for_each_channel(start_daemon, channel, rows, table):
    daemon = start(start_daemon, channel=channel)
    lines = DARK + np.random.default_rng(2).normal(0, 3, (8, 3, SAMPLES))
    first = calibrate(daemon, "background", lines, table=table).stdout.splitlines()
    assert background(daemon) == pytest.approx(lines.mean(0)[rows])
    daemon.ctl("set", "oct", first[-1].replace(" = ", "="))
    assert background(daemon) == pytest.approx(lines.mean(0)[rows])

    # Each channel's level before is now what it was after.
    second = calibrate(daemon, "background", lines, table=table).stdout.splitlines()
    assert [line.split()[-6] for line in second[:-1]] == [line.split()[-3] for line in first[:-1]]


def test_fringes_and_clocks_are_taken_from_the_channel_that_is_named(start_daemon):
    daemon = start(start_daemon, samples=N, channel="0,1")
    clock = fringes(220, noise=0.02, glass=0)
    lines = np.stack([0 * clock, fringes(150, GAUSSIAN, noise=0.02), clock], 1)
    assert "--channel" in calibrate(daemon, "dispersion", lines, expect=2).stderr
    refusal = calibrate(daemon, "dispersion", lines, flags=("--channel", 2), expect=2)
    assert "no channel 2" in refusal.stderr
    calibrate(daemon, "resample", lines, flags=("--method", "clock", "--channel", 2))
    assert np.load(daemon.path / "table.npy") == pytest.approx(
        np.interp(T, K, np.arange(N)), abs=0.1
    )
    said = calibrate(daemon, "dispersion", lines, flags=("--channel", 1)).stdout
    assert float(re.search(r"at bin ([\d.]+):", said)[1]) == pytest.approx(150, abs=0.5)


def test_steps_across_lines_and_channels_do_not_hinder_calibrate(start_daemon):
    steps = {"line_fft": "auto", "combine": "sum", "scale": "db", "detect": "cfar:1,2,10"}
    daemon = start(start_daemon, **steps)
    calibrate(daemon, "background", np.tile(DARK, (8, 1, 1)))
    assert np.array_equal(background(daemon), DARK)
