"""`sigpiped-ctl snapshot`."""

import json

import numpy as np
import pytest

from harness import TIMEOUT, read_log, section, wait_until

Image = pytest.importorskip("PIL.Image")

SAMPLES, LINES = 128, 20
# Line j has a tone at bin 10 + 2 j.
BINS = 10 + 2 * np.arange(LINES)
FRAME = np.round(1000 * np.cos(2 * np.pi * np.outer(BINS, np.arange(SAMPLES)) / SAMPLES))


def config(sample_rate=None, **settings):
    return section(
        "input camera", format="s16", samples=SAMPLES, lines=LINES, sample_rate=sample_rate
    ) + section("pipeline spectra", input="camera", window="rect", **settings)


def snapshot(daemon, stream, name):
    process = daemon.start_ctl("snapshot", stream, daemon.path / name, "--timeout", TIMEOUT)
    wait_until(lambda: daemon.stream(stream)["consumers"] or process.poll(), "it to attach")
    with daemon.producer("camera", "s16", SAMPLES) as producer:
        producer.send(FRAME.astype("<i2"), tag=7)
        assert process.wait(TIMEOUT) == 0, read_log(process)
    return daemon.path / name


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, BINS),
        ({"scale": "complex"}, BINS),
        ({"output": "u8", "range": "0:70000"}, BINS),
        ({"sample_rate": 1000}, SAMPLES // 2 - BINS),
    ],
    ids=["magnitude", "complex", "u8", "frequency-upward"],
)
def test_a_picture_has_each_line_s_tone_in_its_row(start_daemon, settings, rows):
    picture = np.array(Image.open(snapshot(start_daemon(config(**settings)), "spectra", "a.png")))
    assert picture.shape == (SAMPLES // 2 + 1, LINES)
    assert picture.argmax(0).tolist() == rows.tolist()


@pytest.mark.sanitize
def test_an_input_s_picture_shows_its_decoded_values(start_daemon):
    picture = np.array(Image.open(snapshot(start_daemon(config()), "camera", "raw.png")), float)
    in_order = picture.T.ravel()[np.argsort(FRAME.ravel())]
    assert np.all(np.diff(in_order) >= 0)
    assert (in_order[0], in_order[-1]) == (0, 255)


def test_a_npy_has_the_frame_s_numbers_and_a_sidecar(start_daemon):
    path = snapshot(start_daemon(config()), "spectra", "a.npy")
    assert np.load(path) == pytest.approx(abs(np.fft.rfft(FRAME)), abs=0.05)
    assert json.loads(path.with_name("a.npy.json").read_text())


def test_without_a_frame_or_over_a_file_nothing_is_written(start_daemon):
    daemon = start_daemon(config())
    path = daemon.path / "a.png"
    assert "producer" in daemon.ctl("snapshot", "spectra", path, "--timeout", 0.1, expect=1).stderr
    assert "nothing" in daemon.ctl("snapshot", "nothing", path, expect=1).stderr
    assert not list(daemon.path.glob("a.png*"))
    path.write_text("mine")
    assert "--force" in daemon.ctl("snapshot", "spectra", path, expect=1).stderr
    assert path.read_text() == "mine"
