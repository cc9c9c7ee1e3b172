"""Plots are read as a person would read them: a mark against the labels of the ticks."""

import re
import resource
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.signal import welch

from harness import BUILD, ROOT, TIMEOUT, read_log, section, wait_until
from harness.files import noise, read_png, sidecar, wav_bytes
from harness.view import View

FIRST_CURVE = (0, 114, 178)
RAISED = str.maketrans("\N{MINUS SIGN}⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")


def texts_of(svg):
    return list(ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text"))


def words_of(svg):
    return {text.text for text in texts_of(svg)}


def runs(mask):
    """A slice for each stretch that is true."""
    edges = np.flatnonzero(np.diff(np.r_[0, mask, 0]))
    return [slice(*pair) for pair in edges.reshape(-1, 2) if pair[1] - pair[0] > 24]


class Plot:
    """The PNG's pixels, and the labels from the SVG, which has the same layout."""

    def __init__(self, stem):
        self.pixels = np.asarray(Image.open(f"{stem}.png").convert("RGB")).astype(int)
        self.texts = texts_of(f"{stem}.svg")
        self.words = words_of(f"{stem}.svg")

    def ticks(self, anchor):
        """Pixels and values. Labels are anchored at their end, middle or (the bar's) start."""
        found = []
        for text in self.texts:
            plain = text.text.translate(RAISED)
            if text.get("text-anchor") == anchor and re.fullmatch(r"[-.\d]+", plain):
                power = re.fullmatch(r"10([⁻⁰¹²³⁴-⁹]+)", text.text)
                value = float(plain[2:] if power else plain)
                baseline = float(text.get("y"))
                found.append((float(text.get("x")) if anchor == "middle" else baseline - 9, value))
        return np.array(found).T

    def read(self, anchor, pixel, where=slice(None)):
        """A power of ten is read as its exponent."""
        return np.polyval(np.polyfit(*self.ticks(anchor)[:, where], 1), pixel + 0.5)

    def brightest(self):
        """The pixel's x and y, and the y at which the colour bar has its colour."""
        inked = (self.pixels != 255).any(axis=2)
        (rows,), (panel, bar) = runs(inked.mean(axis=1) > 0.6), runs(inked.mean(axis=0) > 0.6)
        light = self.pixels[rows, panel].sum(axis=2)
        y, x = np.argwhere(light == light.max()).mean(axis=0)
        shades = self.pixels[rows, (bar.start + bar.stop) // 2].sum(axis=1)
        in_bar = np.flatnonzero(shades == light.max()).mean()
        return panel.start + x, rows.start + y, rows.start + in_bar

    def summit(self):
        """The x and y of the first curve's highest point."""
        ys, xs = np.nonzero(np.abs(self.pixels - FIRST_CURVE).sum(axis=2) < 150)
        return xs[ys == ys.min()].mean(), ys.min() + 1


@pytest.fixture
def process(sandbox, tmp_path):
    def run(source, out, flags="", **options):
        if isinstance(source, np.ndarray):
            np.save(tmp_path / "in.npy", source)
            source = "in.npy"
        words = ["--engine=cpu", "--no-sync", "--force", *flags.split()]
        return sandbox.ctl("process", source, out, *words, cwd=tmp_path, **options)

    return run


@pytest.fixture
def plot(process, tmp_path):
    def run(source, flags, **options):
        for out in ("o.png", "o.svg"):
            process(source, out, f"--axes {flags}", **options)
        return Plot(tmp_path / "o")

    return run


def burst(samples, length, start, cycles, amplitude):
    """I and Q: faint noise, and a tone of `length` samples."""
    x = (noise(samples, "<c8") * 1e-3).astype("<c8")
    x[start : start + length] += amplitude * np.exp(
        2j * np.pi * cycles * np.arange(length) / length
    )
    return x


@pytest.mark.sanitize
def test_a_burst_is_at_its_time_frequency_and_level(plot):
    flags = "--length 256 --hop 64 --sample-rate 2e6 --center-frequency 1090e6"
    shown = plot(burst(8192, 256, 3200, -40, 0.1), f"{flags} --normalize amplitude --scale db")
    x, y, level = shown.brightest()
    assert {"time (ms)", "frequency (MHz)", "amplitude (dB)", "1090.0"} <= shown.words
    assert shown.read("middle", x) == pytest.approx((3200 + 128) / 2e3, abs=0.005)
    assert shown.read("end", y) == pytest.approx(1090 - 40 * 2 / 256, abs=0.004)
    assert shown.read("start", level) == pytest.approx(-20, abs=0.4)
    assert np.polyfit(*shown.ticks("end"), 1)[0] < 0, "frequency rises upward"


@pytest.mark.parametrize("line", [0, 41_234, 70_000])
def test_one_line_of_very_many_from_a_pipe_stays_in_sight(plot, line):
    x = burst(70_001 * 16, 16, line * 16, 3, 0.1)
    shown = plot("-", "--format cf32 --samples 16 --sample-rate 16", input=x.tobytes())
    x, y, _ = shown.brightest()
    assert shown.read("middle", x) == pytest.approx(line, abs=200)
    assert shown.read("end", y) == pytest.approx(3, abs=0.05)
    assert any(re.fullmatch(r"maxima over \d+ lines", word) for word in shown.words)


def test_one_bin_of_very_many_stays_in_sight_in_an_image_and_a_curve(plot):
    x = burst(9 * 2**16, 2**16, 0, 12_345, 1e-3)
    flags = f"--samples {2**16} --sample-rate {2**16} --normalize amplitude --scale db"
    image = plot(x, flags)
    assert image.read("end", image.brightest()[1]) == pytest.approx(12.345, abs=0.15)
    curve = plot(x[: 2**16], flags)
    x, y = curve.summit()
    assert curve.read("middle", x) == pytest.approx(12.345, abs=0.1)
    assert curve.read("end", y) == pytest.approx(-60, abs=0.4)


def test_a_density_is_a_curve_on_a_logarithmic_axis_even_in_a_plain_png(process, tmp_path):
    x = noise(2**14, "<f8") / 100 + np.cos(2 * np.pi * 1500 / 8000 * np.arange(2**14))
    for out in ("o.png", "o.svg"):
        process(x, out, "--sample-rate 8000 --hop 512 --normalize density --average all")
    shown = Plot(tmp_path / "o")
    across, up = shown.summit()
    assert {"frequency (Hz)", "power density (1/Hz)"} <= shown.words
    assert shown.read("middle", across) == pytest.approx(1500, abs=8)
    assert 10 ** shown.read("end", up) == pytest.approx(welch(x, 8000, nperseg=1024)[1].max(), 0.1)


@pytest.mark.parametrize("cycles", [20, -20])
def test_a_full_spectrum_s_ticks_jump_where_it_wraps(plot, cycles):
    shown = plot(burst(64, 64, 0, cycles, 1), "--samples 64 --sample-rate 64 --spectrum full")
    on_its_side = (shown.ticks("middle")[1] < 0) == (cycles < 0)
    assert shown.read("middle", shown.summit()[0], on_its_side) == pytest.approx(cycles, abs=0.1)


def test_integer_results_are_shown_in_their_range(plot):
    flags = "--samples 64 --normalize amplitude --scale db --output u8 --range=-80:0"
    shown = plot(burst(1024, 64, 640, 5, 0.01), f"{flags} --sample-rate 1")
    assert shown.read("start", shown.brightest()[2]) == pytest.approx(-40, abs=0.7)
    assert (shown.ticks("start")[1].min(), shown.ticks("start")[1].max()) == (-80, 0)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", {"bin", "line", "magnitude"}),
        ("--sample-rate 1e3 --crop 8: --scale power", {"frequency (Hz)", "line", "power"}),
        ("--sample-rate 1e9 --normalize density --scale db", {"power density (dB/Hz)"}),
        ("--normalize rms --scale db --db-reference 0.5", {"RMS level (dB re 0.5)"}),
        ("--sample-rate 100 --center-frequency 2.4e9", {"frequency from 2400 MHz (Hz)"}),
        ("--channels 4 --channel 3,1 --average 2", {"channel 3", "channel 1", "line 0", "line 1"}),
        ("--sample-rate 64 --average 8", {"4.0 s", "12.0 s"}),
    ],
)
def test_the_labels_follow_the_settings(process, tmp_path, flags, words):
    process("-", "o.SVG", f"--format f32 --samples 64 {flags}", input=noise(1024, "<f4").tobytes())
    assert words <= words_of(tmp_path / "o.SVG")
    assert sidecar(tmp_path / "o.SVG")["data"]["container"] == "svg"


@pytest.mark.parametrize("lines", [1, 20])
@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_silence_a_constant_and_nan_get_a_scale(process, tmp_path, lines, value):
    process(np.full((lines, 16), value, "<f4"), "o.svg", "--scale db --window rect")
    levels, words = sidecar(tmp_path / "o.svg")["end"]["picture"], words_of(tmp_path / "o.svg")
    assert levels["black"] <= (20 * np.log10(16) if value == 1 else -300) <= levels["white"]
    assert any("not a number" in word for word in words) == np.isnan(value)


def test_an_offset_does_not_take_up_the_colours(process, tmp_path):
    x = 1e4 + noise((40, 256), "<f4") / 100 + np.cos(2 * np.pi * 50 * np.arange(256) / 256)
    process(x, "o.svg", "--normalize amplitude --scale db")
    assert sidecar(tmp_path / "o.svg")["end"]["picture"]["white"] == pytest.approx(0, abs=0.1)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")
def test_a_pdf_has_its_labels_as_text(process, sandbox, tmp_path):
    (tmp_path / "in.wav").write_bytes(wav_bytes(noise(2**15, "<i2").tobytes()))
    process("in.wav", "o.pdf", "--scale db")
    lines = sandbox.run("pdftotext", tmp_path / "o.pdf", "-").stdout.splitlines()
    assert {"time (s)", "frequency (Hz)", "power (dB)", "3500"} <= set(lines)


@pytest.mark.parametrize(
    ("source", "flags", "bins"),
    [
        ("lines.npy", "--sample-rate 1e8", "down"),
        ("lines.npy", "--sample-rate 1e8 --orientation up", "up"),
        ("lines.npy", "--sample-rate 1e8 --normalize density", "up"),
        ("lines.npy", "--sample-rate 1e8 --hop 32", "up"),
        ("iq.npy", "--sample-rate 1e8", "up"),
        ("in.raw", "--format s16 --sample-rate 1e8", "up"),
        ("in.raw", "--format s16 --sample-rate 1e8 --lines 10", "down"),
        ("in.raw", "--format s16 --sample-rate 1e8 --background frame-mean", "down"),
        ("in.raw", "--format s16 --sample-rate 1e8 --dispersion poly:0,0,0.1", "down"),
        ("in.wav", "--background frame-mean --lines 10", "up"),
    ],
)
def test_a_scan_runs_downward_at_any_rate_and_frequency_upward(
    process, tmp_path, source, flags, bins
):
    x = (1000 * np.cos(2 * np.pi * 5 * np.arange(64) / 64 + np.arange(20)[:, None])).astype("<i2")
    np.save(tmp_path / "lines.npy", x)
    np.save(tmp_path / "iq.npy", np.tile(np.exp(-2j * np.pi * 27 * np.arange(64) / 64), (20, 1)))
    x.tofile(tmp_path / "in.raw")
    (tmp_path / "in.wav").write_bytes(wav_bytes(x.tobytes()))
    process(source, "o.png", f"--samples 64 {flags}")
    column = read_png(tmp_path / "o.png")[:, 0]
    assert (column if bins == "down" else column[::-1]).argmax() == 5


def test_a_scan_s_plot_is_grey_runs_downward_and_has_no_time(plot):
    x = noise((20, 64), "<f4") / 100
    x[7] += np.cos(2 * np.pi * 10 * np.arange(64) / 64)
    shown = plot(x, "--sample-rate 64 --output u8 --range 0:20")
    across, down, _ = shown.brightest()
    assert np.ptp(shown.pixels, axis=2).max() == 0
    assert "line" in shown.words and np.polyfit(*shown.ticks("end"), 1)[0] > 0
    assert (shown.read("middle", across), shown.read("end", down)) == pytest.approx(
        (7, 10), abs=0.1
    )


def test_snapshot_and_the_view_tell_a_scan_from_a_spectrogram(start_daemon):
    daemon = start_daemon(
        section("input adc", format="s16", samples=64, lines=20, sample_rate=1e6)
        + section("pipeline scan", input="adc", background="frame-mean")
        + section("pipeline band", input="adc", scale="complex")
    )
    files = {"scan": "scan.png", "band": "band.svg", "adc": "adc.svg"}
    takers = [daemon.start_ctl("snapshot", s, daemon.path / f, "--axes") for s, f in files.items()]
    wait_until(lambda: all(daemon.stream(name)["consumers"] for name in files), "them to attach")
    view = View(daemon)
    for stream in ("scan", "band"):
        view.picture(stream, page=int(stream == "scan"))
    with daemon.producer("adc", "s16", 64) as producer:
        producer.send(noise((20, 64), "<i2"))
        assert all(taker.wait(TIMEOUT) == 0 for taker in takers), list(map(read_log, takers))
        assert view.picture("scan", page=1, wait_ms=1000)["scan"]
        assert not view.picture("band", page=0, wait_ms=1000)["scan"]
    view.close()
    assert sidecar(daemon.path / "scan.png")["end"]["picture"]["bins"] == "down"
    assert sidecar(daemon.path / "band.svg")["end"]["picture"]["bins"] == "up"
    assert {"time (µs)", "value"} <= words_of(daemon.path / "adc.svg")


@pytest.mark.parametrize(
    ("out", "flags", "cause"),
    [
        ("o.npy", "--axes", ".svg"),
        ("o.pdf", "--scale complex", "complex"),
        ("o.svg", "--channels 257", "256"),
    ],
)
def test_what_cannot_be_plotted_is_refused(process, tmp_path, out, flags, cause):
    done = process("-", out, f"--format u8 --samples 4 {flags}", input=bytes(4 * 257), expect=2)
    assert cause in done.stderr and not list(tmp_path.iterdir())


def test_without_the_font_or_room_there_is_no_file(process, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    no_fonts = {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    x = noise((2, 64), "<f4")
    assert "fonts-dejavu-core" in process(x, "o.pdf", env=no_fonts, expect=1).stderr
    assert (
        "too large"
        in process(noise((9, 2048), "u1"), "o.pdf", preexec_fn=limit_files, expect=1).stderr
    )
    assert not list(tmp_path.glob("o.*"))


def test_the_examples_pictures_are_what_their_commands_draw(sandbox, tmp_path):
    script = ROOT / "scripts/draw_examples.py"
    sandbox.run(sys.executable, script, tmp_path, env={"SIGPIPE_BUILD": str(BUILD)})
    stored = sorted((ROOT / "docs/images").glob("example-*"))
    assert [path.name for path in stored] == sorted(path.name for path in tmp_path.iterdir())
    for path in stored:
        # Coarsely, since another version of a font moves things by a pixel.
        old, new = (
            np.asarray(Image.open(file).convert("RGB").resize((64, 48), Image.BOX), float)
            for file in (path, tmp_path / path.name)
        )
        assert np.abs(old - new).mean() < 1.5, f"run scripts/draw_examples.py for {path.name}"


def test_h1_has_its_phase_below_it_and_coherence_runs_from_0_to_1(plot, process, tmp_path):
    x = noise(4096, "<f4")
    pair = np.stack([3 * np.roll(x, 1) + noise(4096, "<f4", seed=2) / 100, x])
    flags = "--length 128 --average all --sample-rate 1000 --reference-channel 1 --combine"
    shown = plot(pair, f"{flags} h1")
    assert {"|H1|", "phase (rad)"} <= shown.words
    assert [word for word in shown.words if word and "channel" in word] == ["channel 0 against 1"]
    pixels, values = shown.ticks("end")
    upper = pixels < len(shown.pixels) / 2
    ys, xs = np.nonzero(np.abs(shown.pixels - FIRST_CURVE).sum(axis=2) < 150)
    ys = ys[abs(shown.read("middle", xs) - 250) < 2]
    gain = shown.read("end", ys[ys < len(shown.pixels) / 2].mean(), upper)
    phase = shown.read("end", ys[ys > len(shown.pixels) / 2].mean(), ~upper)
    assert (gain, phase) == pytest.approx((3, -np.pi / 2), abs=0.05) and values[upper].min() == 0
    process(noise((2, 4096), "<f4"), "c.svg", f"{flags} coherence")
    assert {"coherence", "0.0", "1.0"} <= words_of(tmp_path / "c.svg")


def test_standard_bands_are_bars_at_nominal_centres_in_the_weightings_unit(plot, process, tmp_path):
    x = np.sin(2 * np.pi * 2000 * np.arange(8000) / 16000) + noise(8000, "<f4") / 100
    flags = "--length 1000 --average all --sample-rate 16000 --normalize density --bands octave"
    shown = plot(x, f"{flags} --weighting a --scale db")
    assert {"31.5", "63", "500", "1k", "4k", "A-weighted RMS level (dBA)"} <= shown.words
    across, top = shown.summit()
    (label,) = (text for text in shown.texts if text.text == "2k")
    assert across == pytest.approx(float(label.get("x")), abs=2)
    assert shown.read("end", top - 1) == pytest.approx(-3.01 + 1.2, abs=0.2)
    assert (shown.pixels[top : top + 400, round(across) + 30] == FIRST_CURVE).all()
    process(x, "v.svg", f"{flags} --weighting velocity")
    assert "velocity, mean square (input²·s²)" in words_of(tmp_path / "v.svg")


def test_stokes_images_keep_a_negative_burst_among_merged_lines(process, tmp_path):
    x = noise((3000, 2, 16), "<f4") / 100
    x[1501] += np.outer([1, -1], np.cos(np.pi * np.arange(16) / 2))
    process(x.reshape(1, 3000, 2, 16), "o.png", "--axes --combine stokes --normalize amplitude")
    levels = sidecar(tmp_path / "o.png")["end"]["picture"]
    assert (levels["black"], levels["white"]) == pytest.approx((-2, 2), abs=0.05)
    pixels = np.asarray(Image.open(tmp_path / "o.png").convert("RGB")).astype(int)
    panels = pixels[:, : pixels.shape[1] * 2 // 3]
    rows = np.nonzero(panels[..., 2] - panels[..., 0] > 60)[0] / len(pixels)
    assert len(rows) and (rows > 0.45).all() and (rows < 0.75).all()  # blue, in U alone
