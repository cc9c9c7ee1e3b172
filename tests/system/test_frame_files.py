"""Maps, lists of detections, volumes and en-face images keep their shapes and axes in files."""

import numpy as np
import pytest
from scipy.signal import get_window

from harness import BUILD
from harness.files import assert_close, noise, read_png, sidecar, spectra
from harness.written import need, read_csv

RADAR = (
    "--line-fft auto --sample-rate 1e6 --chirp-slope 1e13 --line-rate 1e4 --center-frequency 6e10"
)
METRES = 299_792_458 * 1e6 / (2 * 1e13 * 32)
SPEED = 1e4 / 16 * 299_792_458 / (2 * 6e10)
TARGETS = [[(3, 5, 2), (-4, 20, 1)], [], [(0, 9, 1)]]  # of each frame: Doppler bin, bin, amplitude
DETECT = f"{RADAR} --normalize amplitude --detect above:0.7"
ROWS = [[11, 0, 5, 2, 0.7], [4, 0, 20, 1, 0.7], [8, 0, 9, 1, 0.7]]
SCANS = noise((8, 12, 32), "<f4")


def chirps():
    x = np.zeros((len(TARGETS), 16, 32), "<c8")
    for frame, targets in zip(x, TARGETS):
        for doppler, at, amplitude in targets:
            turns = doppler * np.arange(16)[:, None] / 16 + at * np.arange(32) / 32
            frame += amplitude * np.exp(2j * np.pi * turns)
    return x


@pytest.fixture
def write(ctl, tmp_path):
    def run(x, name, flags, expect=0):
        sources = [tmp_path / f"in{i}.npy" for i in range(len(x) if isinstance(x, list) else 1)]
        for source, array in zip(sources, x if isinstance(x, list) else [x]):
            np.save(source, array)
        words = (*sources, tmp_path / name, "--engine=cpu", *flags.split())
        run.said = ctl("process", *words, expect=expect).stderr
        return tmp_path / name

    return run


def test_a_radars_cube_is_one_frame_and_its_map_has_its_axes(write):
    x = noise((16, 4, 32), "<c8")
    with need("hdf5").File(write(x, "map.h5", f"{RADAR} --channel-fft 8")) as file:
        windows = get_window("hann", 16)[:, None, None] * get_window("hann", 32)
        expected = np.fft.fftshift(np.fft.fftn(x * windows, (16, 8, 32)), axes=(0, 1))
        assert_close(file["data"][...], abs(expected))
        assert [axis.label for axis in file["data"].dims] == ["velocity", "angle_bin", "distance"]
        assert file["velocity"][...] == pytest.approx(np.arange(-8, 8) * SPEED)
        assert file["distance"][...] == pytest.approx(np.arange(32) * METRES)
        assert file["angle_bin"][...].tolist() == list(range(-4, 4))
    write(x, "no.npy", "--line-fft auto", expect=2)
    assert "--channels 4 if they are antennas" in write.said


def test_detections_in_npy_have_their_frames_by_an_axis_or_by_the_json(write):
    stack = np.load(write(chirps(), "stack.npy", f"{DETECT} --max-detections 1"))
    assert stack[[0, 2], 0] == pytest.approx(np.array(ROWS[::2]), rel=1e-5)
    assert np.isnan(stack[1]).all() and "weakest 1 detection of 1 frame" in write.said
    path = write(chirps().reshape(-1, 32), "rows.npy", f"{DETECT} --lines 16")
    assert np.load(path) == pytest.approx(np.array(ROWS), rel=1e-5)
    assert [frame["lines"] for frame in sidecar(path)["frames"]] == [2, 0, 1]
    assert sidecar(path.with_name("stack.npy"))["frames"][0]["omitted"] == 1


def test_detections_in_csv_have_their_frames_and_positions(write):
    header, rows = read_csv(write(chirps(), "found.csv", DETECT))
    assert ",".join(header) == "line,channel,bin,level,threshold,frame,velocity (m/s),distance (m)"
    places = [[0, 3 * SPEED, 5 * METRES], [0, -4 * SPEED, 20 * METRES], [2, 0, 9 * METRES]]
    assert rows == pytest.approx(np.hstack([ROWS, places]), rel=1e-5)


def test_a_detection_in_a_signal_has_its_time(write):
    x = np.zeros(32 * 40)
    x[32 * 27 : 32 * 30] = np.cos(np.pi * np.arange(96) / 2)
    flags = "--samples 32 --lines 10 --average 3 --sample-rate 3200 --center-frequency 100"
    header, rows = read_csv(write(x, "found.csv", f"{flags} --detect above:4"))
    assert header[5:] == ["frame", "time (s)", "frequency (Hz)"]
    assert rows[:, 5:].tolist() == [[2, 0.27, 900]]


@pytest.mark.parametrize("kind", ["hdf5", "mat"])
@pytest.mark.parametrize("frames", [slice(0, 3), slice(1, 2)], ids=["some", "none"])
def test_detections_in_hdf5_and_matlab_have_their_frames_and_axes(write, kind, frames):
    library = need(kind)
    path = write(chirps()[frames], f"found.{kind}", DETECT)
    file = library.loadmat(path) if kind == "mat" else library.File(path)
    count = sum(map(len, TARGETS[frames]))
    assert file["data"][...] == pytest.approx(np.array(ROWS)[:count], rel=1e-5)
    assert np.ravel(file["frame"]).tolist() == [0, 0, 2][:count]
    assert np.ravel(file["velocity"])[11] == pytest.approx(3 * SPEED)
    assert np.ravel(file["distance"])[5] == pytest.approx(5 * METRES)


def test_a_list_is_no_picture_and_no_source(write, process):
    write(chirps(), "found.png", DETECT, expect=2)
    assert "cannot show a list of detections" in write.said
    assert "holds no samples" in process(write(chirps(), "found.raw", DETECT), expect=1)


def test_files_make_groups_and_those_left_over_are_counted(write):
    got = np.load(write(list(SCANS), "mean.npy", "--repeats 3"))
    assert_close(got, np.sqrt((spectra(SCANS[:6]) ** 2).reshape(2, 3, 12, -1).mean(axis=1)))
    assert "left out 2 frames" in write.said
    write(SCANS[0], "no.npy", "--repeats 3", expect=2)
    assert "it has only 1" in write.said
    write(np.zeros(4000), "no.npy", "--samples 2 --flip odd", expect=2)
    assert "give --lines" in write.said


def test_whole_volumes_get_an_axis(write, process):
    expected = spectra(SCANS).reshape(2, 4, 12, -1)
    path = write(SCANS, "volumes.npy", "--volume 4")
    assert_close(np.load(path), expected)
    assert process(path).shape == (8, 12, 9)
    assert_close(need("mat").loadmat(write(SCANS, "volumes.mat", "--volume 4"))["data"], expected)
    with need("hdf5").File(write(SCANS, "volumes.h5", "--volume 4 --wavelengths 800:880")) as file:
        assert_close(file["data"][...], expected)
        assert [axis.label for axis in file["data"].dims] == ["volume", "frame", "line", "depth"]
    with need("tiff").TiffFile(write(SCANS, "v.tif", "--volume 4 --wavelengths 800:880")) as file:
        assert_close(file.asarray(), expected)
        assert (file.series[0].axes, file.imagej_metadata["unit"]) == ("TZYX", "um")
    assert np.load(write(SCANS, "frames.npy", "--volume 3")).shape == (8, 12, 17)
    assert "no axis of volumes" in write.said


def test_an_en_face_image_has_a_row_for_each_frame(write, process):
    bands = np.stack([spectra(SCANS)[..., a:b].max(axis=-1) for a, b in ((2, 6), (8, 16))])
    flags = "--bands 2:6,8:16 --band-mode max"
    assert_close(np.load(write(SCANS, "e.npy", flags)), np.moveaxis(bands, 0, -1))
    pixels = read_png(write(SCANS, "e.png", f"{flags} --output u8 --range 0:12.75"))
    assert np.abs(pixels - np.vstack(bands) * 20).max() < 0.501
    tifffile = need("tiff")
    assert_close(tifffile.imread(write(SCANS, "e.tif", "--bands 2:6 --band-mode max")), bands[0])
    path = write(SCANS, "v.tif", f"{flags} --volume 4")
    assert_close(tifffile.imread(path), bands.reshape(2, 2, 4, 12).swapaxes(0, 1))
    assert_close(process(path, "--window", "rect")[..., 0], bands.sum(axis=0))
    assert "left out" not in process.said


@pytest.mark.parametrize(
    ("x", "flags", "texts"),
    [
        (chirps(), RADAR, ["velocity (m/s)", "distance (m)", "maxima over 3 frames"]),
        (SCANS, "--wavelengths 800:880 --bands 9:50", ["frame", "line", "9 to 50 µm"]),
        (SCANS, "--wavelengths 800:880 --scale phase", ["depth (µm)", "phase (rad)"]),
        (SCANS, "--repeats 4 --repeat-mode speckle", ["speckle"]),
        (SCANS.ravel(), "--samples 32 --sample-rate 320 --bands 10:30,50:90", ["band centre (Hz)"]),
    ],
    ids=["map", "en-face", "phase", "ratio", "bands"],
)
def test_a_plot_names_what_it_shows(write, x, flags, texts):
    if not (BUILD / "libexec/sigpipe/sigpipe-plot").exists():
        pytest.skip("built without cairo")
    svg = write(x, "plot.svg", flags).read_text()
    assert [text for text in texts if f">{text}" not in svg] == []


@pytest.mark.parametrize(
    ("flags", "effect"), [("--line-fft auto", "false detections"), ("--flip odd", "other places")]
)
def test_a_short_last_frame_is_told_of(write, flags, effect):
    write(SCANS[0], "short.npy", f"--lines 5 {flags}")
    assert "last frame had only 2 of its 5 lines" in write.said and effect in write.said
    write(SCANS[0], "whole.npy", f"--lines 5 --frames 2 {flags}")
    assert "had only" not in write.said


def test_a_refused_key_of_a_config_is_traced_to_it(write, ctl, tmp_path):
    config = tmp_path / "oct.conf"
    config.write_text("[input c]\nbits = 12\n[pipeline p]\ninput = c\nrepeats = 4\n")
    write(SCANS, "o.npy", f"--config {config}", expect=2)
    assert "oct.conf:2" in write.said and "--bits all" in write.said and "--bits:" not in write.said
    write(SCANS, "o.npy", f"--config {config} --bits 10", expect=2)
    assert "oct.conf" not in write.said
    write(SCANS, "o.npy", f"--config {config} --bits all")
    said = ctl("process", "synthetic", tmp_path / "s.npy", "--config", config, expect=2).stderr
    assert "more with --frames" in said and "oct.conf:5" in said


def test_en_face_pages_of_several_bands_do_not_join_volumes(write):
    bands = np.stack([spectra(SCANS)[..., a:b].max(axis=-1) for a, b in ((2, 6), (8, 16))])
    path = write(SCANS, "v.tif", "--bands 2:6,8:16 --band-mode max --volume 5")
    pages = np.hstack(need("tiff").imread(path))
    assert_close(pages[:, :8], bands)
    assert pages.shape == (2, 10, 12) and np.isnan(pages[:, 8:]).all()
