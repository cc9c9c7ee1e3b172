"""The server behind `sigpiped-ctl view`: whom it admits, and what its pictures hold."""

import contextlib
import json
import socket

import numpy as np
import pytest

from harness import SIGPIPED, read_log, section, wait_until
from harness.view import View

SAMPLES, LINES = 2048, 50
CAMERA = section("input camera", format="f32", samples=SAMPLES, lines=LINES)
CONFIG = CAMERA + section("pipeline spectra", input="camera", window="rect", normalize="amplitude")


@pytest.fixture
def start_view():
    with contextlib.ExitStack() as views:
        yield lambda *args: views.enter_context(contextlib.closing(View(*args)))


def tone(bin, amplitude=1.0):
    return amplitude * np.cos(2 * np.pi * bin * np.arange(SAMPLES) / SAMPLES)


def shown(view, producer, frame, stream="spectra", **query):
    """The picture of `frame`. The first request attaches the view."""
    view.picture(stream)
    producer.send(frame)
    return wait_until(lambda: view.picture(stream, wait_ms=1000, **query), "a picture")


def viewers(daemon, stream="spectra"):
    return [consumer["mode"] for consumer in daemon.stream(stream)["consumers"]]


@pytest.mark.sanitize
def test_requests_need_the_token_and_this_host_and_origin(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    view, other = start_view(daemon), start_view(daemon)
    change = json.dumps({"name": "spectra", "settings": {"scale": "db"}})
    own = f"http://{view.address.netloc}"
    assert view.address.hostname == "127.0.0.1"

    for root in ("/", other.address.path, view.address.path[:-2] + "/"):
        for name in ("", "main.js", "state", "picture?stream=spectra", "config?stream=spectra"):
            assert view.request(root + name).status == 403
        assert view.request(root + "set", change).status == 403
    for headers in (
        {"Host": "example.org"},
        {"Host": "localhost.example.org", "Origin": "http://localhost.example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert view.request("state", **headers).status == 403
        assert view.request("set", change, **headers).status == 403
    assert daemon.stream("spectra")["generation"] == 1

    assert view.request(view.address.path[:-1]).headers["Location"] == view.address.path
    assert "default-src 'none'" in view.request("").headers["Content-Security-Policy"]
    assert view.request("state", Host="localhost:8000").status == 200  # through a tunnel
    assert view.request("set", change, Origin=own).status == 200
    assert daemon.call("get", name="spectra")["settings"]["scale"] == "db"


@pytest.mark.sanitize
def test_one_bin_of_one_line_shows_in_any_reduction(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    view = start_view(daemon)
    frame = np.zeros((LINES, SAMPLES), "f4")
    frame[49] = tone(1023, 5)
    shown(view, daemon.producer("camera", "f32", SAMPLES), frame)

    draw = np.random.default_rng(1).integers
    for _ in range(30):
        pixels = {"line_pixels": draw(1, 60), "bin_pixels": draw(1, 300)}
        zoom = {"first_line": draw(50), "first_bin": draw(1024), "end_bin": draw(1024, 2000)}
        picture = view.picture(
            "spectra", paused=1, black=0, white=5, plot_pixels=draw(1, 300), **pixels, **zoom
        )
        line, bin, point = (
            (index - picture[name]["first"]) // picture[name]["each"]
            for name, index in (("lines", 49), ("bins", 1023), ("plot", 1023))
        )
        assert np.all(np.array(picture["shades"].shape) <= list(pixels.values()))
        assert np.argwhere(picture["shades"]).tolist() == [[line, bin]]
        assert picture["shades"][line, bin] == 255
        assert picture["high"][point] == pytest.approx(5)

    for odd in ("-1", "1e30", "nan", "x"):
        names = (
            "first_bin",
            "end_line",
            "line",
            "channel",
            "cursor",
            "reach",
            "bin_pixels",
            "white",
        )
        assert view.picture("spectra", paused=1, **dict.fromkeys(names, odd))


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": "magnitude"},
        {"scale": "power"},
        {"scale": "complex"},
        {"scale": "db", "output": "u16", "range": "-60:20"},
    ],
    ids=lambda settings: settings["scale"],
)
def test_the_read_out_gives_a_peak_s_place_level_and_widths(start_daemon, start_view, settings):
    """A Hann window's main lobe is 1.44 bins wide at half power, and 2 at half magnitude."""
    pipeline = section(
        "pipeline spectra", input="camera", fft_size=8 * SAMPLES, normalize="amplitude", **settings
    )
    daemon = start_daemon(CAMERA + pipeline)
    frame = np.tile(tone(100.3, 2) + tone(300, 4), (LINES, 1)).astype("f4")
    producer = daemon.producer("camera", "f32", SAMPLES)
    peak = shown(start_view(daemon), producer, frame, db=1, cursor=790, reach=30)["peak"]
    assert peak["index"] / 8 == pytest.approx(100.3, abs=0.005)
    assert peak["value"] == pytest.approx(20 * np.log10(2), abs=0.03)
    assert peak["half_power_width"] / 8 == pytest.approx(1.44, abs=0.01)
    assert peak["half_magnitude_width"] / 8 == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("rates", [{}, {"sample_rate": 1e6, "center_frequency": 1e8}])
def test_the_read_out_passes_over_dc_at_both_ends_of_a_full_spectrum(
    start_daemon, start_view, rates
):
    daemon = start_daemon(
        section("input iq", format="cf32", samples=SAMPLES, lines=1, **rates)
        + section("pipeline spectra", input="iq", spectrum="full")
    )
    view, producer = start_view(daemon), daemon.producer("iq", "cf32", SAMPLES)
    turns = 2j * np.pi * np.arange(SAMPLES)[None] / SAMPLES
    for offset, bin in ((100, 100), (100, SAMPLES - 100), (0, SAMPLES - 1)):
        peak = shown(view, producer, (offset + np.exp(bin * turns)).astype("c8"))["peak"]
        assert peak["index"] == pytest.approx(bin, abs=0.01)


@pytest.mark.parametrize("output", ["u8", "u16"])
def test_a_clamped_peak_is_placed_at_its_middle_and_marked(start_daemon, start_view, output):
    settings = {"normalize": "amplitude", "scale": "db", "output": output, "range": "-60:0"}
    daemon = start_daemon(
        CAMERA + section("pipeline spectra", input="camera", fft_size=8 * SAMPLES, **settings)
    )
    view, producer = start_view(daemon), daemon.producer("camera", "f32", SAMPLES)
    for amplitude in (10, 0.9):
        frame = np.tile(tone(100, amplitude), (LINES, 1)).astype("f4")
        peak = shown(view, producer, frame)["peak"]
        assert peak["index"] == pytest.approx(800, abs=0.01)
        assert peak["clamped"] == (amplitude > 1) == (peak["half_power_width"] is None)
        assert view.picture("spectra", paused=1, cursor=803, reach=3)["peak"] == peak


def test_a_peak_beside_a_null_is_measured_from_its_own_height(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    frame = np.tile(tone(100) + tone(101, 0.6), (LINES, 1)).astype("f4")
    peak = shown(start_view(daemon), daemon.producer("camera", "f32", SAMPLES), frame)["peak"]
    # Straight lines through 0, 1, 0.6 and 0 cross one half at 99.5 and at 101 + 1/6.
    assert peak["half_magnitude_width"] == pytest.approx(5 / 3, abs=1e-3)


@pytest.mark.sanitize
def test_raw_lines_keep_both_extremes_and_count_clipping(start_daemon, start_view):
    shape = {"samples": 60, "channels": 2}
    daemon = start_daemon(section("input adc", format="cs16be", bits=12, lines=3, gain=2, **shape))
    codes = np.random.default_rng(2).integers(-2047, 2047, (3, 60, 2, 2))
    codes[0, 7, 0, 1] = codes[2, 9, 1, 0] = 2047
    codes[1, 59, 1, 1] = -2048
    producer = daemon.producer("adc", "cs16be", **shape)
    picture = shown(
        start_view(daemon), producer, codes.astype(">i2"), "adc", channel=1, line=2, plot_pixels=6
    )
    cells = 2 * codes[:, :, 1].reshape(3, 6, 10, 2)
    assert picture["high"].tolist() == cells.max((0, 2, 3)).tolist()
    assert picture["low"].tolist() == cells.min((0, 2, 3)).tolist()
    assert picture["line_high"].tolist() == cells[2, :, :, 0].max(1).tolist()
    assert picture["q_low"].tolist() == cells[2, :, :, 1].min(1).tolist()
    assert picture["clipping"] == {"rails": [-4096, 4094], "low": 1, "high": 2, "values": 720}


def test_a_frame_of_nans_or_of_silence_is_still_a_picture(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    view, producer = start_view(daemon), daemon.producer("camera", "f32", SAMPLES)
    for value in (np.nan, np.inf, 0):
        for stream in ("spectra", "camera"):
            frame = np.full((LINES, SAMPLES), value, "f4")
            picture = shown(view, producer, frame, stream, db=1, cursor=3)
            assert picture["levels"][0] < picture["levels"][1]


@pytest.mark.sanitize
def test_a_browser_that_stops_reading_holds_nobody_back(start_daemon, start_view):
    daemon = start_daemon(CONFIG + "slots = 2\n")
    view, producer = start_view(daemon), daemon.producer("camera", "f32", SAMPLES)
    frame = np.ones((LINES, SAMPLES), "f4")
    assert viewers(daemon) == []

    query = "stream=spectra&page=7&again=1&line_pixels=50&bin_pixels=1025&plot_pixels=1025"
    request = f"GET {view.address.path}picture?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with socket.create_connection((view.address.hostname, view.address.port)) as stuck:
        stuck.sendall(request.encode() * 200)
        wait_until(lambda: viewers(daemon) == ["latest"], "the view to attach")
        consumer = daemon.consumer("spectra")
        for sequence in range(20):
            producer.send(frame)
            assert consumer.receive().sequence == sequence
        consumer.close()
        assert shown(view, producer, frame)["sequence"] == 20
    wait_until(lambda: viewers(daemon) == [], "the view to detach once nobody watches")
    assert view.picture("spectra", paused=1)["sequence"] == 20


@pytest.mark.sanitize
def test_the_config_text_gives_a_daemon_with_the_same_settings(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    view = start_view(daemon)
    daemon.call("set", name="spectra", settings={"dispersion": "poly:0,-4.2,4.2", "bins": "0:9"})
    reader = {"input": "spectra", "transform": "none", "average_mode": "min", "average": 5}
    daemon.call("add", kind="pipeline", name="floor", settings=reader)
    again = start_daemon(view.get("config", stream="floor").decode())
    panels = json.loads(view.get("settings", stream="floor"))
    assert len(panels) == 3
    for name, panel in zip(("camera", "spectra", "floor"), panels):
        settings = daemon.call("get", name=name)["settings"]
        assert again.call("get", name=name)["settings"] == settings
        assert [key["name"] for key in panel["keys"]] == list(settings)


@pytest.mark.sanitize
def test_config_text_with_a_table_is_refused_until_its_file_is_named(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    view = start_view(daemon)
    table, config = daemon.path / "table.npy", daemon.path / "pasted.conf"
    np.save(table, np.geomspace(800, 900, SAMPLES))
    daemon.ctl("set", "spectra", f"resample=wavelength:{table}")
    table.write_bytes(view.get("table", stream="spectra", key="resample"))
    settings = daemon.call("get", name="spectra")["settings"]

    page_text = view.get("config", stream="spectra").decode()
    for text in (page_text, CAMERA + daemon.ctl("get", "spectra").stdout):
        config.write_text(text)
        refusal = daemon.run(SIGPIPED, "--check", "--config", config, expect=2)
        assert "resample: put the path of the table's file in place of <FILE>" in refusal.stderr
        again = start_daemon(text.replace("<FILE>", str(table)))
        assert again.call("get", name="spectra")["settings"] == settings
    for key in ("window", "format", "nothing", ""):
        assert view.request(f"table?stream=spectra&key={key}").status == 400


@pytest.mark.sanitize
def test_a_wrong_change_is_refused_and_no_file_is_opened(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    view = start_view(daemon)
    np.save(daemon.path / "dark.npy", np.ones(SAMPLES))
    for settings in ({"window": "square"}, {"background": str(daemon.path / "dark.npy")}):
        response = view.request("set", json.dumps({"name": "spectra", "settings": settings}))
        assert response.status == 400
        assert next(iter(settings)) in response.content.decode()
    for body in ("[]", "{", " " * 100_000):
        assert view.request("set", body).status == 400
    assert daemon.stream("spectra")["generation"] == 1


def test_a_wrong_stream_or_a_busy_port_is_told_at_once(start_daemon, start_view):
    daemon = start_daemon(CONFIG)
    assert "spectre" in daemon.ctl("view", "spectre", "--listen", 0, expect=1).stderr
    view = start_view(daemon, "spectra")
    assert view.url.endswith("/#spectra")
    assert read_log(view.process) == ""
    assert "--listen" in daemon.ctl("view", "--listen", view.address.port, expect=1).stderr
