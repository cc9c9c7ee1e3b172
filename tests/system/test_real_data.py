"""Real recordings match the model, and show what their publishers' instruments saw."""

import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
import scipy.signal

from harness.files import sidecar
from harness.flow import case_of, verify
from model.chain import assert_within, expect
from model.formats import pack

ANTENNAS = "radar-openradar/derived_doppler_example_1.ci16"


def lines_of(signal, samples):
    return signal[: len(signal) // samples * samples].reshape(-1, samples)


def read_iq(path, dtype):
    return np.fromfile(path, dtype).reshape(-1, 2) @ [1, 1j]


def oct_tables(data):
    folder = data / "oct-pyoctcal"
    return {
        "resample": np.load(folder / "derived_klinear.npy"),
        "dispersion": np.load(folder / "derived_dispersion.npy"),
    }


def peak_shape(magnitudes, padding, first_bin=10):
    """A peak's bin, its height in dB, and its full width at half its magnitude."""
    at = first_bin * padding + magnitudes[first_bin * padding :].argmax()
    below = np.flatnonzero(magnitudes < magnitudes[at] / 2)
    width = below[below > at][0] - below[below < at][-1] - 1
    return at / padding, 20 * np.log10(magnitudes[at]), width / padding


def b_scans(data):
    scans = [np.load(data / f"oct-pyoctcal/bscan_{number:03}.npy") for number in range(48, 52)]
    return np.concatenate(scans)


def antenna_frame(data):
    return read_iq(data / ANTENNAS, "<i2").reshape(128, 8, 128)


def test_oct_b_scans_show_a_sloping_surface(engine, data):
    corrected = {"background": "frame-mean", **oct_tables(data)}
    pipelines = [corrected, {}, {**corrected, "fixed_pattern": "min-variance", "scale": "db"}]
    (case,) = verify(engine, [case_of(b_scans(data), "f32", *pipelines, lines=100)])
    image = 20 * np.log10(case.lines()[200:300, 0])  # scan 050
    surface = 10 + (image[:, 10:] > -15).argmax(axis=1)  # past the light at zero delay
    assert [surface[:5].min(), np.median(surface[-5:])] == pytest.approx([55, 32], abs=2)
    assert (np.diff(np.median(surface.reshape(5, 20), axis=1)) < 0).all()
    speckle = [image[:, first : first + 30].mean() for first in range(60, 240, 30)]
    assert (np.diff(speckle) < -1).all()


def test_oct_b_scans_give_an_en_face_image_and_two_measures_of_flow(engine, data):
    plain = {"background": "frame-mean"}
    flow = {**plain, "bins": "20:200", "repeats": 4}
    pipelines = [
        {**plain, "bands": ["20:200"], "band_mode": "mean"},
        {**flow, "repeat_mode": "speckle"},
        {**flow, "repeat_mode": "decorrelation"},
    ]
    (case,) = verify(engine, [case_of(b_scans(data), "f32", *pipelines, lines=100)])
    means = [
        *case.lines(0).reshape(4, 100).mean(axis=1),
        case.lines(1).mean(),
        case.lines(2).mean(),
    ]
    assert means == pytest.approx([0.23393, 0.22411, 0.22933, 0.23397, 0.51880, 0.22414], abs=5e-6)


def test_oct_mirrors_sharpen_with_resampling_and_change_with_dispersion(engine, data):
    def load(name):
        return np.load(data / f"oct-pyoctcal/{name}.npy").astype(float).ravel()

    common = load("dark_not") - load("dark_ref")
    fringes = np.array([load(f"mirror{n}") + common - load(f"dark_sample{n}") for n in (1, 2)])
    padded, tables = {"fft_size": 16384}, oct_tables(data)
    pipelines = [padded, {**padded, "resample": tables["resample"]}, {**padded, **tables}]
    (case,) = verify(engine, [case_of(fringes, "f64", *pipelines, lines=1)])
    published = [
        [(47.4, 39.63, 7.31), (48.4, 44.26, 2.38), (48.4, 44.63, 2.25)],
        [(122.8, 34.25, 14.94), (125.4, 41.74, 2.38), (125.5, 40.86, 2.94)],
    ]
    measured = [[peak_shape(case.lines(i)[mirror, 0], 16) for i in range(3)] for mirror in (0, 1)]
    half_a_digit = [0.051, 0.0051, 0.0051]
    assert (np.abs(np.subtract(measured, published)) <= half_a_digit).all(), measured


def test_spectrometers_k_tables_make_a_mirror_as_sharp_as_an_even_k_would(engine, data):
    depth, cases = 150, []
    for name in ("Ganymede", "Telesto"):
        k = np.load(data / f"oct-thorlabs-chirp/derived_chirp_{name}.npy")
        fringe = np.cos(2 * np.pi * depth * (k - k[0]) / (k[-1] - k[0]) * (1 - 1 / len(k)))
        calibrated = {"resample": ("k", k), "interpolation": "lanczos", "normalize": "amplitude"}
        cases.append(case_of(fringe[None], "f32", calibrated, {"normalize": "amplitude"}))
    for case in verify(engine, cases):
        assert case.lines(0)[0, 0, depth - 2 : depth + 3] == pytest.approx(
            [0, 0.5, 1, 0.5, 0], abs=0.01
        )
        assert case.lines(1).max() < 0.9


def test_the_ads_b_capture_peaks_nine_bins_below_its_centre(engine, data):
    signal = read_iq(data / "sdr-dump1090/modes1.bin", "u1")
    assert divmod(len(signal), 256) == (1394, 4)
    averaged = {"average": "all", "scale": "db"}
    pipelines = [averaged, {}, {**averaged, "polyphase": 4}]
    (case,) = verify(engine, [case_of(lines_of(signal, 256), "cu8", *pipelines, lines=1000)])
    (levels,) = case.lines()[:, 0]
    assert (levels.argmax(), levels.max()) == (119, pytest.approx(64.75, abs=0.005))
    (banked,), _ = case.received[2]
    assert (banked.averaged, banked.values.argmax()) == (1391, 119)
    assert banked.values.max() == pytest.approx(68.43, abs=0.005)


def test_the_hammer_test_has_its_resonances_where_the_analyser_found_them(engine, data):
    stored = scipy.io.loadmat(data / "hammer-test/case1.mat")
    signal = np.stack([stored[f"Time_chan_{n}"].T for n in (1, 2)], axis=1)
    h1 = {"combine": "h1", "window": "rect"}
    (case,) = verify(engine, [case_of(signal, "f64", h1, sample_rate=1280)])
    response = case.lines()[0, 1]
    theirs = stored["Hf_chan_2"][:, 0]
    for each in response, theirs:  # the first mode, and a stronger one
        assert (np.abs(each[:400]).argmax(), np.abs(each).argmax()) == (109, 679)
    assert np.angle(response[109]) == pytest.approx(-1.684, abs=0.0005)
    assert np.angle(response[109]) == pytest.approx(np.angle(theirs[109]), abs=0.005)


def test_the_radar_frames_show_three_targets(engine, data):
    folder = data / "radar-openradar"
    chirps = read_iq(folder / "derived_simple_frame_1.ci16", "<i2").reshape(128, 128)
    averaged = {"spectrum": "full", "average": "all", "scale": "db"}
    cases = [
        case_of(chirps, "cs16", averaged, {}),
        case_of(antenna_frame(data), "cs16", averaged, {"scale": "complex"}, layout="planar"),
    ]
    (levels,) = verify(engine, cases)[0].lines()[:, 0]
    assert [*levels[[1, 41, 107]], np.median(levels)] == pytest.approx(
        [68.47, 66.05, 67.52, 41.77], abs=0.005
    )


def test_the_radar_frame_has_thirteen_detections_at_their_angles(engine, data):
    doppler = {"spectrum": "full", "line_fft": "auto"}
    detections = {**doppler, "combine": "sum", "scale": "db", "detect": "cfar:2,4,15"}
    angles = {**doppler, "transmitters": 2, "channel_fft": 64}
    frame = case_of(antenna_frame(data), "cs16", detections, angles, layout="planar")
    (case,) = verify(engine, [frame])
    found = case.lines(0)[:, 0]
    published = [
        (64, 0, 1, 113.94, 77.33),
        (64, 0, 107, 112.73, 77.75),
        (71, 0, 60, 108.04, 82.81),
        (58, 0, 61, 101.66, 86.50),
    ]
    assert len(found) == 13
    assert found[:4] == pytest.approx(np.array(published), abs=0.005)
    cube = case.lines(1)
    assert [cube[line, :, bin].argmax() for line, _, bin, *_ in published[1:]] == [33, 36, 23]


def test_the_radar_frames_bins_are_as_wide_as_its_authors_say(engine, data, sandbox):
    frame = ["--format", "cs16", "--samples", 128, "--channels", 8, "--layout", "planar"]
    # Two transmitters take turns, with chirps of 92 us.
    radar = ["--sample-rate", 2.5e6, "--chirp-slope", 60e12, "--line-rate", 1 / (2 * 92e-6)]
    flags = [*radar, "--center-frequency", 77.4201e9, "--line-fft", "auto", "--engine", engine]
    sandbox.ctl(
        "process", data / ANTENNAS, sandbox.path / "map.npy", *frame, "--lines", 128, *flags
    )
    described = sidecar(sandbox.path / "map.npy")
    axes = [described["axis"], described["line_axis"]]
    assert [axis["unit"] for axis in axes] == ["m", "m/s"]
    rounded_light = 3e8 / 299_792_458  # theirs
    widths = [axis["step"] * rounded_light for axis in axes]
    assert widths == pytest.approx([0.048828, 0.082264], abs=5e-7)


def test_the_sigmf_logo_has_its_highest_peaks_at_bins_20_and_23(engine, data):
    stereo = np.fromfile(data / "sigmf-logo/sigmf_logo.sigmf-data", "<i2")
    signal = lines_of(stereo, 2 * 1024).reshape(-1, 1024, 2).swapaxes(1, 2)
    averaged = {"channel": [0], "average": "all"}
    (case,) = verify(engine, [case_of(signal, "s16", averaged, {}, lines=100, full_scale="auto")])
    # The spectrum falls from its greatest value, at DC. These are the peaks on that slope.
    (levels,) = case.lines()[:, 0]
    peaks, _ = scipy.signal.find_peaks(levels)
    assert peaks[np.argsort(-levels[peaks])[:2]].tolist() == [20, 23]


def test_satellite_audio_has_a_tone_at_bin_51(engine, data):
    cases = []
    for name in ("tanusha3_pm", "aausat_4"):
        _, audio = scipy.io.wavfile.read(data / f"wav-satellites/{name}.wav")
        cases.append(case_of(lines_of(audio, 1024), "s16", lines=50, full_scale="auto"))
    peaks = verify(engine, cases)[0].lines()[:, 0].argmax(axis=1)
    assert np.flatnonzero(peaks[:80] == 51)[[0, -1]].tolist() == [32, 68]
    assert np.mean(peaks[32:69] == 51) > 0.9


def test_the_photron_recording_unpacks_to_its_published_pixels(engine, data):
    packed = np.fromfile(data / "cam-photron-12bit/ball_12bit.mraw", np.uint8)
    triples = packed.reshape(-1, 3).astype(int) @ [1 << 16, 1 << 8, 1]
    pixels = np.stack(np.divmod(triples, 1 << 12), axis=-1).reshape(15 * 384, 384)
    # A transform of one point gives each pixel back.
    each_pixel = {"length": 1, "window": "rect"}
    case = case_of(pixels, "msb12", each_pixel, {}, lines=384)
    assert np.array_equal(np.concatenate([pack(case.input, f) for f in case.frames]), packed)
    unpacked = np.rint(verify(engine, [case])[0].lines()).astype(np.int64)
    assert (unpacked.min(), unpacked.max(), unpacked.sum()) == (84, 4095, 7_728_115_494)


@pytest.mark.parametrize(
    ("samples", "names"),
    [
        (32, ["44100Hz-2ch-32bit-float-le", "44100Hz-2ch-32bit-float-be"]),
        (32, ["44100Hz-le-1ch-4bytes", "44100Hz-be-1ch-4bytes", "44100Hz-le-1ch-4bytes-rf64"]),
        (5, ["8000Hz-le-3ch-5S-24bit", "8000Hz-be-3ch-5S-24bit", "8000Hz-le-3ch-5S-24bit-rf64"]),
    ],
)
def test_wavs_that_differ_in_byte_order_or_container_agree(engine, data, sandbox, samples, names):
    paths = [data / f"wav-scipy/test-{name}.wav" for name in names]
    _, audio = scipy.io.wavfile.read(paths[0])  # it puts 24 bits at the top of 32
    signal = audio.reshape(len(audio), -1) / (1 if audio.dtype.kind == "f" else 2**31)
    lines = lines_of(signal.ravel(), samples * signal.shape[1]).reshape(
        -1, samples, signal.shape[1]
    )
    (expected,), _ = expect({"format": "f64", "samples": samples}, {}, [lines.swapaxes(1, 2)])
    for path in paths:
        result = sandbox.path / f"{path.stem}.npy"
        sandbox.ctl("process", path, result, "--samples", samples, "--engine", engine)
        assert_within(expected.bounds, np.load(result).reshape(len(lines), signal.shape[1], -1))
