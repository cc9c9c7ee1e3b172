"""The view's page, in headless Chromium against a real daemon."""

import io
import re

import numpy as np
import pytest

from harness import section, wait_until
from harness.browser import CHROMIUM, Browser

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
Image = pytest.importorskip("PIL.Image")

SAMPLES, LINES, RATE = 4096, 16, 48000
TONE_HZ = 9000
CONFIG = section(
    "input adc", format="s16", samples=SAMPLES, lines=LINES, sample_rate=RATE
) + section("pipeline spectra", input="adc", normalize="amplitude", scale="db")
TIME = np.arange(SAMPLES) / RATE
TONE = np.cos(2 * np.pi * TONE_HZ * TIME)


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(CONFIG)


@pytest.fixture
def page(chromium, view):
    chromium.open(view.url, 1100, 700)
    yield chromium
    chromium.leave()
    complaints, chromium.complaints = chromium.complaints, []
    assert not complaints


def feed(daemon, line):
    noise = np.random.default_rng(1).normal(0, 20, (LINES, SAMPLES))
    path = daemon.path / "frame.raw"
    np.clip(line + noise, -32768, 32767).round().astype("<i2").tofile(path)
    return daemon.start_ctl("feed", "adc", path, "--loop", "--rate", 15)


def stop(feeder):
    feeder.terminate()
    feeder.wait()


def brightest(page, rows):
    """Where on the screen the picture's top `rows` are brightest, as a share of its width."""
    area = page.evaluate("display.image.area")
    left, top = np.add(page.place("picture", 0, 0), (area["left"], area["top"]))
    screen = Image.open(io.BytesIO(page.screenshot())).convert("L")
    columns = np.mean(screen.crop((left, top + 1, left + area["width"], top + 1 + rows)), 0)
    return (np.flatnonzero(columns == columns.max()).mean() + 0.5) / area["width"]


def across(page, id, share):
    """The point at `share` of the width of a canvas's drawing area."""
    area = page.evaluate("display.image.area")
    left, middle = page.place(id, 0)
    return left + area["left"] + share * area["width"], middle


def peak_db(page):
    return float(re.search(r", (\S+) dB;", page.text("peak"))[1])


def test_the_tone_is_at_its_frequency_in_every_picture_and_in_the_saved_one(daemon, page):
    page.wait_for_text("notice", "No producer")
    feed(daemon, 10000 * TONE)
    page.wait_for_text("peak", "peak 9.000 kHz, 80.0 dB")
    page.wait("document.getElementById('notice').hidden")
    assert brightest(page, 100) * RATE / 2 == pytest.approx(TONE_HZ, abs=60)  # about two pixels
    labels = page.evaluate(
        "display.image.x.ticks(12).map(({at, text}) => [display.image.toX(at), text])"
    )
    assert page.evaluate("display.image.x.title") == "frequency (kHz)"
    for x, text in labels:
        assert x == pytest.approx(across(page, "picture", float(text) / 24)[0], abs=1)

    page.point(across(page, "plot", 0.75))
    page.wait("/^cursor (17\\.9|18\\.0)\\d kHz/.test(document.getElementById('cursor').value)")

    # A paused frame is kept whole, so a zoom shows each of its bins.
    page.click("pause")
    page.drag(across(page, "plot", 0.35), across(page, "plot", 0.45))
    page.wait("display.picture.bins.each === 1")
    sequence = page.evaluate("display.picture.sequence")
    assert 8400 + brightest(page, 100) * 2400 == pytest.approx(TONE_HZ, abs=30)
    wait_until(lambda: daemon.stream("spectra")["frames"] > sequence + 2, "more frames")
    page.click("whole")
    page.wait("display.picture.bins.each > 1")
    assert page.evaluate("display.picture.sequence") == sequence

    page.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(daemon.path))
    page.click("save")
    saved = daemon.path / f"spectra-{sequence}.png"
    wait_until(lambda: saved.exists() and saved.stat().st_size, "the download")
    row = np.array(Image.open(saved).convert("L"))[100, : int(across(page, "picture", 1)[0])]
    assert row[60:].argmax() + 60 == pytest.approx(across(page, "picture", 9 / 24)[0], abs=2)

    page.click("pause")
    page.click("show-waterfall")
    page.wait("display.image.y?.title === 'seconds ago'")
    page.wait("display.waterfall.picture.states.startsWith('111111')")
    assert brightest(page, 6) * RATE / 2 == pytest.approx(TONE_HZ, abs=60)


def test_a_slider_takes_the_dispersion_out_of_the_result(daemon, page):
    u = np.linspace(-1, 1, SAMPLES)
    feed(daemon, 10000 * np.cos(2 * np.pi * TONE_HZ * TIME + 30 * u**2))
    page.wait_for_text("peak", "dB;")
    assert peak_db(page) < 77

    page.wait("document.getElementById('dispersion-square').max === '60'")
    page.click("dispersion-sliders")
    page.drag(page.place("dispersion-square"), page.place("dispersion-square", 0.72))
    wait_until(lambda: peak_db(page) > 79, "a sharper peak")
    radians = page.evaluate("document.getElementById('dispersion-square').valueAsNumber")
    assert radians == pytest.approx(30, abs=2)
    page.click("show-config")
    page.wait("document.getElementById('config').open")
    text = page.evaluate("document.getElementById('config-text').value")
    poly = [float(c) for c in re.search("dispersion = poly:(.*)", text)[1].split(",")]
    assert np.polyval(poly[::-1], (u + 1) / 2) == pytest.approx(radians * (u**2 - 1))


def test_the_page_follows_a_new_shape_and_a_restart_and_keeps_names_as_text(daemon, page):
    name = "<img src=x id=planted>"
    with daemon.producer("adc", "s16", SAMPLES, name=name):
        page.wait_for_text("figures", name)
        assert page.evaluate("document.getElementById('planted')") is None
    feeder = feed(daemon, 10000 * TONE)
    page.wait_for_text("clipping", "no clipping")

    page.type("pipeline-window", name)
    page.wait_for_text("refusal", name)
    assert page.evaluate("document.getElementById('planted')") is None
    page.type("pipeline-bins", "700:900")
    page.wait("display.picture?.bins.total === 200")
    page.wait_for_text("peak", "peak 9.000 kHz")

    stop(feeder)
    daemon.stop()
    page.wait_for_text("notice", "no daemon")
    daemon.launch()
    feed(daemon, 40000 * TONE)
    page.wait(f"display.picture.bins.total === {SAMPLES // 2 + 1}")
    page.wait_for_text("clipping", "Clipping")
    page.wait("document.getElementById('notice').hidden")


def plotted_db(page):
    """The top of what is drawn in colour at the tone, by the plot's own axis."""
    return page.evaluate("""{
        const {context, area, y} = display.plot;
        const x = Math.round(area.left + area.width * 9 / 24);
        const {data} = context.getImageData(x - 2, area.top, 5, area.height);
        const row = Math.floor(data.findIndex((part, i) => i % 4 < 3 && part > 140) / 20);
        y.from + (row / area.height) * (y.to - y.from);
    }""")


def test_peak_hold_ends_with_a_restart(daemon, page):
    page.click("hold")
    feeder = feed(daemon, 10000 * TONE)
    page.wait_for_text("peak", "80.0 dB")
    stop(feeder)
    daemon.restart()
    feed(daemon, 1000 * TONE)
    page.wait_for_text("peak", "60.0 dB")
    assert plotted_db(page) < 70


def test_peak_hold_outlasts_a_burst_and_typed_levels_set_the_colours(daemon, page):
    page.click("hold")
    with daemon.producer("adc", "s16", SAMPLES) as producer:
        for amplitude, level in ((10000, "80.0 dB"), (100, "40.0 dB")):
            wait_until(lambda: daemon.stream("spectra")["consumers"], "the page to attach")
            producer.send(np.tile(amplitude * TONE, (LINES, 1)).round().astype("<i2"))
            page.wait_for_text("peak", level)
    page.type("black", "20")
    page.type("white", "100")
    page.wait("String(display.picture.levels) === '20,100'")
    assert page.evaluate("display.picture.shades.reduce((a, b) => Math.max(a, b))") == 64
    assert plotted_db(page) == pytest.approx(80, abs=4)
    page.click("hold")
    wait_until(lambda: plotted_db(page) == pytest.approx(40, abs=4), "the hold to go")


def test_nan_leaves_the_plot_its_axis(daemon, page):
    daemon.ctl("set", "adc", "format=f32")
    frame = (10000 * TONE + np.random.default_rng(1).normal(0, 20, (LINES, SAMPLES))).astype("f4")
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        for sequence, lines in enumerate((LINES // 2, slice(None))):
            frame[lines, 0] = np.nan
            wait_until(lambda: daemon.stream("spectra")["consumers"], "the page to attach")
            producer.send(frame)
            page.wait(f"display.picture?.sequence === {sequence} && display.plot.y")
            page.wait("display.plot.y.from > 80 && display.plot.y.to < 10")
            assert page.text("peak") == ""


def test_the_channel_field_names_the_channel_on_show(daemon, page):
    def wait_for_channel(channel, level):
        page.wait(f"document.getElementById('channel').value === '{channel}'")
        page.wait_for_text("peak", level)

    daemon.ctl("set", "adc", "channels=2")
    frame = np.tile(np.outer(TONE, (10000, 100)), (LINES, 1, 1)).round().astype("<i2")
    frame.tofile(daemon.path / "frame.raw")
    daemon.start_ctl("feed", "adc", daemon.path / "frame.raw", "--loop", "--rate", 15)
    wait_for_channel(0, "80.0 dB")
    for typed, channel, level in (("7", 1, "40.0 dB"), ("-1", 0, "80.0 dB"), ("1.5", 1, "40.0 dB")):
        page.type("channel", typed)
        wait_for_channel(channel, level)
    daemon.ctl("set", "spectra", "channel=0")
    wait_for_channel(0, "80.0 dB")


def test_the_read_out_says_that_a_peak_is_clamped(daemon, page):
    daemon.ctl("set", "spectra", "output=u8", "range=0:60")
    feed(daemon, 10000 * TONE)
    page.wait_for_text("peak", "peak 9.000 kHz, 60.0 dB or more; clamped")


def test_the_config_text_offers_the_tables_in_force(daemon, page):
    window, saved = np.bartlett(SAMPLES), daemon.path / "spectra.window.npy"
    daemon.call("set", name="spectra", settings={"window": {"form": "table", "values": [*window]}})
    page.wait("document.getElementById('pipeline-window') !== null")
    page.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(daemon.path))
    page.evaluate("document.getElementById('show-config').click()")
    page.wait("document.getElementById('config').open")
    assert page.text("table-links") == saved.name
    page.evaluate("document.querySelector('#table-links a').click()")
    wait_until(lambda: saved.exists() and saved.stat().st_size, "the download")
    assert np.array_equal(np.load(saved), window)


def test_a_slider_adds_to_a_table_and_leaves_the_orientation_alone(daemon, page):
    def table():
        return np.array(daemon.call("get", name="spectra")["settings"]["dispersion"]["values"])

    def slide(radians):
        page.evaluate(f"""{{
            const slider = document.getElementById('dispersion-square');
            slider.value = {radians};
            slider.dispatchEvent(new Event('input'));
        }}""")

    u = np.linspace(-1, 1, SAMPLES)
    feed(daemon, 10000 * np.cos(2 * np.pi * TONE_HZ * TIME + 30 * u**2 + 4 * np.sin(9 * u)))
    page.wait("display.image.x && document.getElementById('dispersion-square').max === '60'")
    slide(5)
    page.wait("display.picture.generation > 1")
    assert page.evaluate("display.image.x.title") == "frequency (kHz)"

    given = {"form": "table", "values": [*(4 * np.sin(9 * u))]}
    daemon.call("set", name="spectra", settings={"dispersion": given})
    page.wait_for_text("sliders", "Added to the table")
    slide(30)
    page.wait_for_text("peak", "80.0 dB")
    assert table() == pytest.approx(4 * np.sin(9 * u) + 30 * (u**2 - 1))
    assert page.evaluate("display.image.x.title") == "frequency (kHz)"
    page.click("turn")
    page.wait("display.image.y.title === 'frequency (kHz)'")
    assert page.evaluate("document.getElementById('dispersion-square').value") == "30"
    slide(0)
    wait_until(lambda: table().tolist() == given["values"], "the table as it was")


def spot(page, pane, x, y):
    """Where these indices of a pane are on the screen."""
    return page.evaluate(f"""{{
        const box = {pane}.canvas.getBoundingClientRect();
        [box.left + {pane}.toX({x}), box.top + {pane}.toY({y})];
    }}""")


def middle_of_green(page):
    """Of what is drawn in the picture in the colour of detections; or None."""
    screen = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
    left, top, right, bottom = map(int, page.place("picture", 0, 0) + page.place("picture", 1, 1))
    red, green, blue = screen[top:bottom, left:right].T
    marked = np.argwhere((green > red + 30) & (green > blue + 20))
    return [*(marked.mean(0) + 0.5 + (left, top))] if len(marked) else None


def test_a_target_is_ringed_at_its_range_and_velocity(daemon, page):
    # A bin is 0.25 m, and a Doppler bin 0.5 m/s.
    c = 299792458
    radar = {"sample_rate": 1e6, "chirp_slope": c * 1e6 / 32, "line_rate": 3200}
    radar |= {"center_frequency": 100 * c, "format": "cf32", "samples": 64, "lines": 32}
    chain = {"input": "radar", "line_fft": "auto", "scale": "db"}
    daemon.call("add", kind="input", name="radar", settings=radar)
    daemon.call("add", kind="pipeline", name="map", settings={**chain, "bins": "8:"})
    daemon.call("add", kind="pipeline", name="hits", settings={**chain, "detect": "above:40"})
    line, sample = np.ogrid[:32, :64]
    frame = np.exp(2j * np.pi * (20 * sample / 64 + 5 * line / 32))
    np.save(daemon.path / "frame.npy", frame.astype("c8"))
    daemon.start_ctl("feed", "radar", daemon.path / "frame.npy", "--loop", "--rate", 15)

    for stream, bin in (("map", 12), ("hits", 20)):
        page.evaluate(f"location.hash = '{stream}'")
        page.wait(f"display.watch.stream === '{stream}' && display.image.x")
        page.wait_for_text("detection-table", "5.0 m2.5 m/s54.2 dB")  # 20 log10(64 * 32 / 4)
        assert page.evaluate("display.image.x.title") == "range (m)"
        assert page.evaluate("display.image.y.title") == "velocity (m/s)"
        middle = wait_until(lambda: middle_of_green(page), "a mark")
        assert middle == pytest.approx(spot(page, "display.image", bin, 16 + 5), abs=2)

    page.type("pipeline-line_fft", "64")
    page.wait("display.picture.lines.total === 64")
    page.wait_for_text("detection-table", "5.0 m2.5 m/s54.2 dB")
    page.type("pipeline-detect", "cfar:2,4,200")
    page.wait_for_text("found", "0 detections")
    page.type("pipeline-detect", "none")
    page.wait("display.picture.shades.includes(255) && !display.picture.list")
    assert page.evaluate("document.getElementById('pipeline-line_fft').value") == "64"


def test_a_click_on_the_en_face_image_shows_that_b_scan_to_scale(daemon, page):
    # A bin is 255 / (2 * 256 * (1/800 - 1/1000)) nm deep, so that 100 of them are 199.2 um.
    camera = {"format": "f32", "samples": 256, "lines": 20, "wavelengths": "800:1000", "volume": 8}
    daemon.call("add", kind="input", name="oct", settings=camera)
    daemon.call("add", kind="pipeline", name="bscan", settings={"input": "oct", "bins": ":100"})
    daemon.call("add", kind="pipeline", name="slab", settings={"input": "oct", "bands": "9:190"})
    page.evaluate("location.hash = 'slab'")

    def is_followed(stream):
        return any(client["mode"] == "yielding" for client in daemon.stream(stream)["consumers"])

    wait_until(lambda: is_followed("bscan") and is_followed("slab"), "the page to attach")
    with daemon.producer("oct", "f32", 256) as producer:
        for row in range(6):
            fringe = np.cos(2 * np.pi * (10 + 10 * row) * np.arange(256) / 256)
            producer.send(np.tile(fringe, (20, 1)).astype("f4"))
    page.wait_for_text("enface-status", "6 of 8 B-scans")
    page.drag(*[spot(page, "enface.pane", 4, 2)] * 2)
    page.wait_for_text("peak", "peak 59.8 µm")
    page.wait("display.picture.sequence === 2 && display.picture.line === 4")
    assert page.evaluate("display.image.y.title") == "depth (µm)"
    assert page.evaluate("display.picture.palette[100]") == 0xFF646464

    page.type("scan-width", "0.4")
    page.click("aspect")
    page.wait("Math.abs(display.image.area.width / display.image.area.height - 2.008) < 0.02")
    assert page.evaluate("display.image.x.title") == "x (mm)"


def test_automatic_levels_hold_through_bursts_and_give_up_room_that_is_not_needed(page):
    def whites(burst_every, seconds):
        """For each second, at ten pictures a second on a clock of the test's."""
        return np.array(
            page.evaluate(f"""import('./levels.js').then(({{Levels}}) => {{
            const levels = new Levels();
            const whites = Array.from({{length: 10 * {seconds}}}, (_, i) => {{
                performance.now = () => 100 * i;
                const white = i % (10 * {burst_every}) ? Math.sin(i) : 28;
                levels.follow({{bins: {{}}}}, [-30 + Math.cos(i), white], true);
                return levels.range[1];
            }});
            delete performance.now;
            return whites.filter((_, i) => i % 10 === 0);
        }})""")
        )

    assert np.all(whites(2, 300) == 28)
    assert np.all(whites(100, 900)[200:] == 28)
    once = whites(1000, 60)
    assert np.all(once[:30] == 28) and once[-1] < 3
    assert np.all((np.diff(once) <= 0) & (np.diff(once) > -6))


def test_readers_of_a_spectrum_show_their_bands_and_mark_their_source(daemon, page):
    reader = {"input": "spectra", "transform": "none"}
    daemon.call("set", name="spectra", settings={"weighting": "c"})
    daemon.call("add", kind="pipeline", name="octaves", settings={**reader, "bands": "octave"})
    alarm = {**reader, "span": "5000:10000", "detect": "above:60"}
    daemon.call("add", kind="pipeline", name="alarm", settings=alarm)
    feed(daemon, 10000 * TONE)
    page.wait_for_text("detection-table", "9.00 kHz")
    page.evaluate("document.getElementById('log').click()")
    page.wait("display.image.x?.title === 'frequency (Hz)'")
    # The axis begins at half a bin, and ends half a bin past 24 kHz.
    share = np.log(2 * TONE_HZ * SAMPLES / RATE) / np.log(SAMPLES + 1)
    assert middle_of_green(page)[0] == pytest.approx(across(page, "picture", share)[0], abs=2)
    page.evaluate("document.getElementById('log').click()")

    page.evaluate("location.hash = 'octaves'")
    page.wait("display.plot.x?.title === 'octave band (Hz)'")
    labels = page.evaluate("display.plot.xTicks().map(({text}) => text).join(' ')")
    assert labels == "31.5 63 125 250 500 1k 2k 4k 8k 16k"
    assert page.evaluate("display.plot.y.title") == "dB(C)"
    page.wait("document.getElementById('source-spectra-weighting')?.value === 'c'")
    assert page.evaluate("document.getElementById('pipeline-weighting').value") == ""
    page.wait_for_text("raw-name", "input adc")


def test_without_the_token_there_is_no_page(chromium, view):
    chromium.call("Page.navigate", url=f"http://{view.address.netloc}/")
    chromium.wait("document.body?.textContent.includes('the token is missing')")
    assert chromium.evaluate("document.querySelector('canvas')") is None
