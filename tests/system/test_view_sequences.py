"""What the view needs every frame for: en-face images, B-scans, detections and recordings."""

import contextlib
import json
import signal

import numpy as np
import pytest

from harness import section, wait_until
from harness.view import View

SAMPLES, LINES, VOLUME = 128, 8, 12
CAMERA = section("input camera", format="f32", samples=SAMPLES, lines=LINES, volume=VOLUME)
CHAIN = {"input": "camera", "window": "rect", "normalize": "amplitude"}
CONFIG = (
    CAMERA
    + section("pipeline bscan", **CHAIN)
    + section("pipeline slab", **CHAIN, bands="1:5,5:60", band_mode="max")
    + section("pipeline hits", **CHAIN, detect="above:0.5", max_detections=3)
)
WHOLE = {"line_pixels": 99, "bin_pixels": 99, "black": 0, "white": 255, "again": 1}


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(CONFIG)


@pytest.fixture
def producer(daemon):
    with daemon.producer("camera", "f32", SAMPLES) as producer:
        yield producer


def fringes(bin, amplitudes):
    tone = np.cos(2 * np.pi * bin * np.arange(SAMPLES) / SAMPLES)
    return np.outer(np.broadcast_to(amplitudes, LINES), tone).astype("f4")


def picture_of(view, sequence, stream, **query):
    def look():
        picture = view.picture(stream, wait_ms=100, **WHOLE, **query)
        return picture and picture["sequence"] == sequence and picture

    return wait_until(look, f"frame {sequence} of {stream}")


@pytest.mark.sanitize
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_burst_fills_every_row_and_a_gap_empties_its_own(daemon, view, producer, repeats):
    daemon.call("set", name="slab", settings={"repeats": repeats, "repeat_mode": "max"})
    enface = {"stream": "slab", "route": "enface", "band": 1, "bscans": "bscan", "page": 1}
    levels = np.random.default_rng(1).integers(1, 255, (VOLUME + 6, LINES))
    expected = levels.reshape(-1, repeats, LINES).max(1)
    rows = VOLUME // repeats
    assert view.picture(**enface) is None

    for sequence in range(VOLUME):
        producer.send(fringes(10 + sequence, levels[sequence]))
    assert np.array_equal(picture_of(view, VOLUME - 1, **enface)["shades"], expected[:rows])
    assert not picture_of(view, VOLUME - 1, **{**enface, "band": 0})["shades"].any()
    assert picture_of(view, 7, "bscan", bscan=7)["peak"]["index"] == pytest.approx(17, abs=0.3)

    daemon.call("set", name="slab", settings={"dispersion": "poly:0"})
    producer.skip(4)
    for sequence in (VOLUME + 4, VOLUME + 5):
        producer.send(fringes(10, levels[sequence]))
    image = np.concatenate([expected[rows:], expected[6 // repeats : rows]])
    image[: 4 // repeats] = 0
    picture = picture_of(view, VOLUME + 5, **enface)
    assert np.array_equal(picture["shades"], image)
    assert (picture["filled"], picture["newest"]) == (rows - 4 // repeats, 5 // repeats)


def test_a_change_to_the_axes_alone_begins_a_generation(start_daemon):
    """The view, like any consumer, asks for a description only then."""
    daemon = start_daemon(CAMERA + "wavelengths = 800:900\n" + section("pipeline bscan", **CHAIN))
    changes = [("camera", {"volume": 5}), ("camera", {"line_rate": 9})]
    changes += [("camera", {"wavelengths": "800:901"}), ("bscan", {"refractive_index": 1.4})]
    for generation, (name, settings) in enumerate(changes, 2):
        assert (
            daemon.call("set", name=name, settings=settings)["generations"]["bscan"] == generation
        )


@pytest.mark.sanitize
def test_a_volume_too_large_to_keep_gives_the_b_scan_on_its_next_pass(daemon, producer):
    daemon.call("set", name="bscan", settings={"fft_size": 64 * SAMPLES})
    with contextlib.closing(View(daemon, "--volume-mib", 1)) as view:
        assert view.picture("bscan", bscan=3) is None
        for _ in range(4):
            producer.send(fringes(10, 1))
        picture_of(view, 3, "bscan", bscan=3)
        assert view.picture("bscan", bscan=2) is None
        producer.skip(VOLUME - 2)
        producer.send(fringes(10, 1))
        picture_of(view, VOLUME + 2, "bscan", bscan=2)
        for stream in ("bscan", "hits", "camera", "nothing", "../x"):
            assert view.request(f"enface?stream={stream}").status in (400, 503)


def test_a_view_that_is_stopped_holds_nobody_back(daemon, view, producer):
    daemon.call("set", name="slab", settings={"slots": 4})
    view.picture("slab", route="enface")
    assert [client["mode"] for client in daemon.stream("slab")["consumers"]] == ["yielding"]
    view.process.send_signal(signal.SIGSTOP)
    try:
        with daemon.consumer("slab") as consumer:
            for sequence in range(40):
                producer.send(fringes(10, 1))
                assert consumer.receive().sequence == sequence
        assert daemon.health()["healthy"]
        # Nor is a place kept for it in a stream of a new shape.
        daemon.call("set", name="slab", settings={"bands": ",".join(["1:5"] * 99)})
        producer.send(fringes(10, 1))
        producer.finish()
    finally:
        view.process.send_signal(signal.SIGCONT)
    wait_until(lambda: daemon.stream("slab")["consumers"], "the view to come back")


@pytest.mark.sanitize
def test_marks_are_those_of_the_frame_on_show(daemon, view, producer):
    view.picture("bscan", marks="hits")
    view.picture("hits")
    producer.send(fringes(20, [0, 0, 0, 2, 0, 0, 0, 0]))
    wait_until(lambda: "marks" in picture_of(view, 0, "bscan", marks="hits"), "the list")
    producer.send(fringes(30, np.arange(LINES)))
    alone = picture_of(view, 1, "hits")
    assert alone["marks"]["found"] == 7
    assert np.argwhere(alone["shades"]).tolist() == [[5, 30], [6, 30], [7, 30]]
    (row,) = view.picture("bscan", marks="hits", paused=1, db=1)["marks"]["rows"]
    assert row == pytest.approx([3, 0, 20, 6.02, -6.02], abs=0.01)

    producer.send(fringes(30, 0))
    assert picture_of(view, 2, "hits")["marks"]["rows"] == []
    assert "marks" not in picture_of(view, 2, "bscan", marks="slab")


def test_phases_are_shown_as_they_are(daemon, view, producer):
    daemon.call("set", name="bscan", settings={"scale": "phase"})
    view.picture("bscan")
    producer.send(np.tile(np.eye(SAMPLES, dtype="f4")[1], (LINES, 1)))
    picture = wait_until(lambda: view.picture("bscan", wait_ms=100, plot_pixels=7, db=1), "one")
    assert (picture["quantity"], picture["levels"]) == ("rad", [-np.pi, np.pi])
    assert picture["line_high"] == pytest.approx(-2 * np.pi * np.arange(0, 65, 10) / 128, abs=1e-5)


@pytest.mark.sanitize
def test_a_page_records_only_into_the_folder_that_the_view_was_given(daemon, view, producer):
    folder = daemon.path / "takes"
    assert b"--record-dir" in view.request("record?stream=bscan", "-").content
    assert "takes" in daemon.ctl("view", "--record-dir", folder, expect=1).stderr
    folder.mkdir()
    with contextlib.closing(View(daemon, "--record-dir", folder)) as view:

        def recording():
            return json.loads(view.get("state"))["recording"]

        assert view.request("record?stream=../bscan", "-").status == 400
        assert view.request("record?stream=bscan").status == 404
        assert view.request("record?stream=bscan", "-", Origin="null").status == 403
        assert view.request("record?stream=--force", "-").status == 200
        assert "--force" in wait_until(lambda: recording()["said"], "the failure")
        assert recording()["failed"] and not list(folder.iterdir())

        # The second is ended by the view's own stop.
        for level in (1, 2):
            name = json.loads(view.request("record?stream=bscan", "-").content)["file"]
            assert view.request("record?stream=slab", "-").status == 400
            wait_until((folder / name).exists, "the file")
            frames = daemon.stream("bscan")["frames"]
            producer.send(fringes(10, level))
            wait_until(lambda: daemon.stream("bscan")["frames"] > frames, "the frame")  # noqa: B023
            if level == 1:
                view.request("stop", "-")
                wait_until(lambda: not recording()["running"], "the end")
                assert not recording()["failed"]
    peaks = sorted(np.load(path)[:, 10].mean() for path in folder.glob("bscan-*.npy"))
    assert peaks == pytest.approx([1, 2])
