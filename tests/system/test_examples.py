"""Each example in config/, as shipped, measures its scene's physical quantities."""

import re

import numpy as np
import pytest

import scenes
from harness import ROOT, SIGPIPED, TIMEOUT, read_log, wait_until
from harness.files import sidecar
from harness.flow import assert_undisturbed

EXAMPLES = ["oct", "sdr", "radar", "spectrometer", "vibration"]
SHAFT = 49.3  # Hz, between two bins
ORDERS = {
    order: rms * (SHAFT / scenes.VIBRATION_SHAFT) ** 2
    for order, rms in scenes.VIBRATION_ORDERS.items()
}


@pytest.fixture
def run_example(start_daemon, engine):
    """Feeds a recording to an example, and gives what `record` saves of each pipeline."""

    def run(example, input, recording, *pipelines):
        daemon = start_daemon((ROOT / f"config/{example}.conf").read_text(), engine)
        scene = daemon.path / "scene.raw"
        scene.write_bytes(recording)
        files = {name: daemon.path / f"{name}.npy" for name in pipelines}
        recorder = daemon.start_ctl("record", *(word for pair in files.items() for word in pair))
        wait_until(lambda: all(daemon.stream(name)["consumers"] for name in files), "the recorder")
        daemon.ctl("feed", input, scene)
        assert recorder.wait(TIMEOUT) == 0, read_log(recorder)
        assert_undisturbed(daemon, engine)
        run.notes = {name: sidecar(file) for name, file in files.items()}
        return [np.load(file) for file in files.values()]

    return run


def positions(axis):
    return axis["first"] + axis["step"] * np.arange(axis["count"])


def decibels(amplitude):
    return 20 * np.log10(amplitude)


def test_the_examples_can_all_be_installed_together(sandbox):
    (sandbox.path / "conf.d").mkdir()
    for name in EXAMPLES:
        (sandbox.path / f"conf.d/{name}.conf").symlink_to(ROOT / f"config/{name}.conf")
    (sandbox.path / "sigpiped.conf").symlink_to(ROOT / "config/sigpiped.conf")
    sandbox.run(SIGPIPED, "--check", "--config", sandbox.path / "sigpiped.conf")


@pytest.mark.sanitize
def test_oct_finds_a_sharp_surface_at_its_depth_and_flow_in_the_vessel(run_example):
    b_scan, preview, en_face, flow = run_example(
        "oct", "camera", scenes.oct_b_scans(4), "bscan", "preview", "enface", "angio"
    )
    axis = run_example.notes["bscan"]["axis"]
    assert axis["unit"] == "um"
    metres = positions(axis) * 1e-6
    surface = scenes.oct_surface()
    assert metres[b_scan.argmax(axis=1)] == pytest.approx(np.tile(surface, 4), abs=3e-6)
    # Under this source and window a mirror is 2.3 bins wide at half its height.
    assert (b_scan > b_scan.max(axis=1, keepdims=True) / 2).sum(axis=1).max() <= 3
    assert preview.dtype == np.uint8
    assert np.abs(preview - np.clip((decibels(b_scan) - 42) / 50, 0, 1) * 255).max() < 1
    slab = b_scan.reshape(4, len(surface), -1)[..., (metres > 300e-6) & (metres < 1800e-6)]
    assert en_face[:, 0] == pytest.approx(decibels((slab**2).mean(axis=(0, 2)) ** 0.5), abs=0.05)
    across = np.linspace(-2e-3, 2e-3, len(surface))[:, None] - scenes.OCT_VESSEL[0]
    level = abs(metres - surface[:, None] - scenes.OCT_VESSEL[1]) < 5e-5
    # Speckle that is new in each scan gives 1 - pi / 4, and tissue at rest only what noise adds.
    assert flow[level & (abs(across) < 1e-4)].mean() == pytest.approx(1 - np.pi / 4, abs=0.02)
    assert flow[level & (abs(across) > 3e-4)].mean() < 0.03


def test_the_spectrometer_reads_a_carrier_and_the_noise_in_dbfs(run_example):
    waterfall, noise = run_example("sdr", "radio", scenes.sdr_band(1024), "waterfall", "noise")
    hz = (np.arange(1024) - 512) * scenes.SDR_RATE / 1024
    offset, amplitude = scenes.SDR_CARRIER
    assert waterfall.shape == (32, 1024)
    assert (hz[512 + waterfall[:, 512:].argmax(axis=1)] == offset).all()
    assert waterfall[:, 512:].max(axis=1) == pytest.approx(decibels(amplitude), abs=0.1)
    power = 2 * (scenes.SDR_NOISE**2 + 1 / (12 * 128**2))  # of I and Q, with their rounding
    empty = noise[0, abs(hz) < 200e3]
    assert empty.mean() == pytest.approx(10 * np.log10(power / scenes.SDR_RATE), abs=0.05)


def test_the_radar_finds_ranges_speeds_and_bearings(run_example):
    everything, moving, cube, maps, found = run_example(
        "radar", "chirps", scenes.radar_bursts(3), "range", "moving", "cube", "map", "detections"
    )
    notes = run_example.notes["detections"]
    assert [frame["lines"] for frame in notes["frames"]] == [len(scenes.RADAR_TARGETS)] * 3
    assert (notes["axis"]["unit"], notes["line_axis"]["unit"]) == ("m", "m/s")
    lines, _, bins = found[:4, :3].T.astype(int)
    strongest_first = np.array(sorted(scenes.RADAR_TARGETS.values(), key=lambda target: -target[2]))
    assert positions(notes["axis"])[bins] == pytest.approx(strongest_first[:, 0], abs=0.1)
    assert positions(notes["line_axis"])[lines] == pytest.approx(strongest_first[:, 1], abs=0.26)
    assert maps[lines, bins] == pytest.approx(found[:4, 3], abs=1e-3)
    for start, speed, amplitude in scenes.RADAR_TARGETS.values():
        at = round(start / 0.1952)
        assert everything[0, at - 5 : at + 6].argmax() == 5
        # Between two bins a Blackman window reads up to 1.1 dB low.
        assert -1.2 < everything[0, at] - decibels(amplitude) < 0.1
        suppression = everything[0, at] - moving[0, at]
        assert abs(suppression) < 0.2 if speed else suppression > 40
        echoes = cube[:64, :, at]
        turn = np.angle(np.vdot(echoes[:-1], echoes[1:])) / (2 * np.pi)
        measured = turn * scenes.RADAR_WAVELENGTH / (2 * scenes.RADAR_CHIRP_PERIOD)
        assert measured == pytest.approx(speed, rel=0.01, abs=0.01)
        bearing = np.arcsin(np.angle(np.vdot(echoes[:, :-1], echoes[:, 1:])) / np.pi)
        assert bearing == pytest.approx(scenes.RADAR_BEARING, abs=0.01)


def test_vibration_is_in_metres_per_second_squared_on_every_axis(run_example):
    recording = scenes.vibration(3, SHAFT, SHAFT)
    levels, psd = run_example("vibration", "accelerometer", recording, "levels", "psd")
    for order, rms in ORDERS.items():
        at = round(order * SHAFT / 3.125)
        assert levels[:, :, at].mean(axis=0) == pytest.approx([rms] * 3, abs=0.007)
    floor = scenes.VIBRATION_NOISE**2 / (scenes.VIBRATION_RATE / 2)
    assert psd[0, :, 200:1000].mean(axis=1) == pytest.approx([floor] * 3, rel=0.02)


@pytest.mark.parametrize("fault_hz", [0, scenes.BEARING_FAULT])
def test_the_monitor_gives_bands_and_alarms_only_on_a_damaged_bearing(run_example, fault_hz):
    recording = scenes.vibration(3, SHAFT, SHAFT, fault_hz)
    bands, envelope, alarm = run_example(
        "vibration", "accelerometer", recording, "bands", "envelope", "alarm"
    )
    centres = np.array(run_example.notes["bands"]["axis"]["centers"])
    assert centres[[0, -1]] == pytest.approx([10, 1000])
    for order in (1, 2, 3):
        hz = order * SHAFT
        velocity = ORDERS[order] / (2 * np.pi * hz)
        band = abs(np.log(centres / hz)).argmin()
        assert bands[0, :, band] == pytest.approx([velocity] * 3, rel=0.03)
    hz = positions(run_example.notes["envelope"]["axis"])
    if not fault_hz:
        assert not len(alarm) and envelope.max() < 0.005
        return
    assert (hz[envelope.argmax(axis=2)] == fault_hz).all()
    assert (envelope.max(axis=2) > 100 * np.median(envelope, axis=2)).all()
    found = positions(run_example.notes["alarm"]["axis"])[alarm[:, 2].astype(int)]
    assert (found[:3] == fault_hz).all() and sorted(alarm[:3, 1]) == [0, 1, 2]
    assert (found % fault_hz == 0).all()


def test_a_healthy_machine_trips_no_alert_at_any_speed(run_example):
    rules = (ROOT / "config/alerts.yml").read_text()
    factor, bound = re.search(r"expr: (\d+) \* sqrt.*band_level.* > (.*)", rules).groups()
    recording = scenes.vibration(*scenes.RUN_UP)
    bands, alarm = run_example("vibration", "accelerometer", recording, "bands", "alarm")
    assert int(factor) * np.linalg.norm(bands, axis=2).max() < float(bound)
    assert not len(alarm)


def test_the_telescope_reads_a_carriers_polarisation_and_marks_it_as_no_noise(run_example):
    stokes, kurtosis = run_example(
        "spectrometer", "telescope", scenes.telescope(1007), "stokes", "kurtosis"
    )
    assert stokes.shape == (1, 4, 1024)
    offset, x, y = scenes.TELESCOPE_CARRIER
    hz = positions(run_example.notes["stokes"]["axis"]) - 1420e6
    at = list(hz).index(offset)
    noise = 2 * (scenes.TELESCOPE_NOISE**2 + 1 / (12 * 128**2)) / scenes.TELESCOPE_RATE
    empty = abs(hz - offset) > 2001
    assert stokes[0][:, empty].mean(axis=1) / noise == pytest.approx([2, 0, 0, 0], abs=0.01)
    taps = np.arange(8 * 1024)
    window = np.hanning(len(taps) + 1)[:-1] * np.sinc((taps + 0.5) / 1024 - 4)
    bandwidth = scenes.TELESCOPE_RATE * (window**2).sum() / window.sum() ** 2
    product = 2 * np.conj(x) * y
    powers = [abs(x) ** 2 + abs(y) ** 2, abs(x) ** 2 - abs(y) ** 2, product.real, product.imag]
    assert stokes[0, :, at] * bandwidth == pytest.approx(powers, rel=0.01)
    assert kurtosis[0][:, empty].mean() == pytest.approx(1, abs=0.01)
    assert (kurtosis[0, :, at] < 0.02).all()
