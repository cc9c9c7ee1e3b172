"""`process` and `snapshot` write what the name says, and other libraries read it back."""

import json
import resource
import shutil

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.signal import welch

from harness import BUILD, CTL, section
from harness.files import assert_close, noise, sidecar, spectra
from harness.written import need, read_csv

RATE = 8000
CHANNELS = noise((3, 5, 2, 16), "<f4")  # frames, lines, channels, samples


@pytest.fixture
def process(sandbox):
    """process(x, name, *flags) gives the path of the result."""

    def run(x, name, *flags, **options):
        np.save(sandbox.path / "in.npy", x)
        words = ("in.npy", name, "--engine=cpu", "--no-sync", *flags)
        run.said = sandbox.ctl("process", *words, cwd=sandbox.path, **options).stderr
        return sandbox.path / name

    return run


RESULTS = {
    "stack": (CHANNELS, "--channels=2"),
    "complex": (CHANNELS, "--channels=2", "--scale=complex"),
    "one frame": (CHANNELS[0, :, 0], "--keep-frames", "--output=u8", "--range=0:9"),
    "padded": (CHANNELS.ravel(), "--samples=16", "--lines=7", "--keep-frames"),
}


@pytest.mark.parametrize("case", RESULTS)
def test_hdf5_and_mat_hold_the_array_of_the_npy(process, case):
    h5py, _ = need("hdf5"), need("mat")
    x, *flags = RESULTS[case]
    expected = np.load(process(x, "o.npy", *flags))
    with h5py.File(process(x, "o.HDF5", *flags)) as file:
        np.testing.assert_array_equal(file["data"][...], expected, strict=True)
    np.testing.assert_array_equal(
        loadmat(process(x, "o.Mat", *flags))["data"], expected, strict=True
    )


@pytest.mark.sanitize
def test_hdf5_and_mat_have_axes_and_settings(process):
    h5py, _ = need("hdf5"), need("mat")
    x = noise((3, 400), "<c8")
    flags = ("--channels=3", "--samples=8", "--channel=2,0", f"--sample-rate={RATE}", "--length=16")
    flags += ("--hop=8", "--average=7", "--spectrum=full", "--center-frequency=1e9")
    axes = {
        "time": np.arange(7) * 56 / RATE,
        "channel": [2, 0],
        "frequency": 1e9 + np.fft.fftfreq(16, 1 / RATE),
    }
    with h5py.File(path := process(x, "o.h5", *flags)) as file:
        data = file["data"]
        assert [axis.label for axis in data.dims] == list(axes)
        for axis in data.dims:
            np.testing.assert_allclose(axis[0], axes[axis.label], rtol=1e-15)
        assert [data.dims[i][0].attrs["units"] for i in (0, 2)] == ["s", "Hz"]
        assert data.attrs["sample_rate"] == RATE
        assert json.loads(data.attrs["settings"]) == sidecar(path)["settings"]
        assert json.loads(data.attrs["input_settings"]) == sidecar(path)["input"]["settings"]
    assert sidecar(path)["data"]["container"] == "hdf5"
    found = loadmat(process(x, "o.mat", *flags), simplify_cells=True)
    assert found["dimensions"].split() == list(axes)
    for name, positions in axes.items():
        np.testing.assert_allclose(found[name], positions, rtol=1e-15)
    assert found["units"] == {"time": "s", "frequency": "Hz"}
    assert (found["sample_rate"], found["input_settings"]["center_frequency"]) == (RATE, 1e9)
    assert (found["settings"]["hop"], found["settings"]["window"]) == (8, "hann")


def test_a_long_table_fits_in_the_head_of_hdf5(process, sandbox):
    window = noise(20_000, "f8")
    np.save(sandbox.path / "window.npy", window)
    x = noise((2, len(window)), "<f4")
    with need("hdf5").File(process(x, "o.h5", "--window=window.npy")) as file:
        assert_close(file["data"][...], np.abs(np.fft.rfft(x * window)))
        assert np.array_equal(file["bin"], np.arange(10_001))


@pytest.mark.parametrize("shape", [(4200, 256), (9, 480, 256)], ids=["lines", "stack"])
def test_a_mat_of_several_blocks_is_in_order(process, shape):
    need("mat")
    x = noise(shape, "i1")
    found = loadmat(process(x, "o.mat", "--window=rect", "--spectrum=full", "--scale=complex"))
    assert_close(found["data"], np.fft.fft(x))


@pytest.mark.sanitize
def test_a_tiff_is_an_imagej_hyperstack_with_its_scale(process):
    tifffile = need("tiff")
    flags = ("--channels=2", "--sample-rate=1000", "--center-frequency=2.4e9", "--bins=2:")
    with tifffile.TiffFile(process(CHANNELS, "o.TIF", *flags)) as tiff:
        assert tiff.series[0].axes == "ZCYX"
        found, notes = tiff.asarray(), tiff.imagej_metadata
        pages = [page.asarray() for page in tiff.pages]
        places = [page.dataoffsets[0] for page in tiff.pages]
        above, below = tiff.pages[0].tags["XResolution"].value
    assert_close(found, spectra(CHANNELS).swapaxes(1, 2)[..., 2:])
    assert np.array_equal(pages, found.reshape(6, 5, 7))
    assert set(np.diff(places)) == {pages[0].nbytes}, "ImageJ reads on from the first page"
    assert (notes["images"], notes["unit"], below / above) == (6, "Hz", 62.5)
    assert -notes["xorigin"] * below / above == pytest.approx(2.4e9 + 125, abs=1e-3)


def test_a_signals_tiff_has_a_page_for_each_channel_with_time_and_levels(process):
    tifffile = need("tiff")
    x = noise((2, 16 * 2500), "<f4")
    flags = ("--channels=2", "--samples=16", f"--sample-rate={RATE}", "--scale=db", "--output=u16")
    with tifffile.TiffFile(process(x, "o.tiff", *flags, "--range=-200:100")) as tiff:
        notes, resolution = tiff.imagej_metadata, tiff.pages[0].tags["YResolution"].value
        decibels = notes["c0"] + notes["c1"] * tiff.asarray()
    assert (notes["yunit"], resolution, notes["vunit"]) == ("s", (RATE // 16, 1), "dB")
    expected = spectra(x.reshape(2, -1, 16))
    np.testing.assert_allclose(10 ** (decibels / 20), expected, rtol=3e-4, atol=2e-5)


def test_a_psd_in_csv_has_a_column_of_frequencies_and_one_for_each_channel(process):
    x = noise((2, 4800), "<f4")
    flags = ("--channels=2", "--samples=24", "--length=48", "--hop=24", "--average=all")
    flags += (f"--sample-rate={RATE}", "--normalize=density")
    header, rows = read_csv(process(x, "o.csv", *flags, env={"LC_ALL": "de_DE.UTF-8"}))
    frequencies, density = welch(x.astype(float), RATE, nperseg=48, detrend=False)
    assert header == ["frequency (Hz)", "channel 0", "channel 1"]
    assert np.array_equal(rows[:, 0], np.arange(25) * (RATE / 48))
    np.testing.assert_allclose(rows[:, 0], frequencies, rtol=1e-15)
    assert_close(rows[:, 1:].T, density)
    assert np.array_equal(rows[:, 1:].T.astype("f4"), np.load(process(x, "o.npy", *flags))[0])


def test_other_results_in_csv_have_a_row_for_each_line(process):
    x = noise(16 * 300, "<f4")
    header, rows = read_csv(process(x, "a.csv", "--samples=16", f"--sample-rate={RATE}"))
    assert header == ["time (s) \\ frequency (Hz)", *(str(500 * i) for i in range(9))]
    np.testing.assert_allclose(rows[:, 0], np.arange(300) * 16 / RATE, rtol=1e-14)
    assert_close(rows[:, 1:], spectra(x.reshape(-1, 16)))

    flags = ("--channels=2", "--scale=complex", "--window=rect")
    header, rows = read_csv(process(CHANNELS, "b.csv", *flags))
    assert header[:5] == ["frame", "channel", "line \\ bin", "real 0", "imag 0"]
    assert rows[:, :3].tolist() == [[i // 5, c, i] for i in range(15) for c in range(2)]
    assert_close(rows[:, 3::2] + 1j * rows[:, 4::2], np.fft.rfft(CHANNELS).reshape(30, 9))


def test_what_cannot_be_written_is_refused_and_leaves_nothing(process, sandbox):
    for name, cause, *flags in [
        *((f"o.{end}", ".npy, .h5") for end in ("JPG", "txt", "npz", "npy.gz", "json", "sigmf")),
        ("o.wav", "pipeline's results"),
        ("o.sigmf-meta", "pipeline's results"),
        ("o.tif", "no complex pixels", "--scale=complex"),
    ]:
        process(CHANNELS[0, 0], name, *flags, expect=2)
        assert cause in process.said
        assert not list(sandbox.path.glob("o.*"))
    assert sidecar(process(CHANNELS[0, 0], "o.cu8"))["data"]["container"] == "raw"


@pytest.mark.parametrize(("name", "kind"), [("o.h5", "hdf5"), ("o.tif", "tiff"), ("o.mat", "mat")])
def test_a_result_that_does_not_fit_the_disk_keeps_the_old_file(start_daemon, name, kind):
    """The frames fit, and what the tool adds to them does not."""
    need(kind)
    keys = {"format": "u8", "samples": 2, "lines": 9000, "channels": 8, "sample_rate": RATE}
    daemon = start_daemon(section("input adc", **keys))
    daemon.start_ctl("feed", "adc", "synthetic", "--rate=100")
    daemon.ctl("snapshot", "adc", path := daemon.path / name)
    old, before = path.read_bytes(), set(daemon.path.glob("[!s]*"))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) - 100,) * 2)

    said = daemon.ctl("snapshot", "adc", path, "--force", preexec_fn=limit_files, expect=1).stderr
    assert "File too large" in said and name in said
    assert path.read_bytes() == old and set(daemon.path.glob("[!s]*")) == before


def test_a_build_without_the_library_says_so(sandbox):
    (sandbox.path / "bin").mkdir()
    (sandbox.path / "lib").symlink_to(BUILD / "lib")
    alone = shutil.copy(CTL, sandbox.path / "bin")
    said = sandbox.run(alone, "process", "synthetic", sandbox.path / "o.h5", expect=1).stderr
    assert "needs libhdf5, which this build lacks" in said


def test_a_snapshot_of_a_big_endian_input_has_its_numbers(start_daemon):
    h5py, tifffile, _ = need("hdf5"), need("tiff"), need("mat")
    x = noise((3, 4, 2), ">i2")
    daemon = start_daemon(section("input adc", format="s16be", samples=4, lines=3, channels=2))
    x.tofile(daemon.path / "source")
    daemon.start_ctl("feed", "adc", daemon.path / "source", "--loop", "--rate=200")
    for name in ("s.h5", "s.mat", "s.tif", "s.csv"):
        daemon.ctl("snapshot", "adc", daemon.path / name)
    with h5py.File(daemon.path / "s.h5") as file:
        assert np.array_equal(file["data"], x)
    assert np.array_equal(loadmat(daemon.path / "s.mat")["data"], x)
    assert np.array_equal(tifffile.imread(daemon.path / "s.tif"), x.transpose(2, 0, 1))
    header, rows = read_csv(daemon.path / "s.csv")
    assert header == ["sample", "channel 0", "channel 1"]
    assert np.array_equal(rows, np.column_stack([np.arange(12), x.reshape(12, 2)]))


def test_stokes_parameters_are_named_and_bands_have_their_centres_and_edges(process):
    h5py, _ = need("hdf5"), need("mat")
    x = noise((256, 2), "<f4")
    flags = "--channels=2", "--samples=64", "--sample-rate=8000", "--combine=stokes"
    flags += ("--bands=octave",)
    centres = 1000 * 10 ** (0.3 * np.arange(-2, 2))
    bands = np.stack([centres, centres / 10**0.15, centres * 10**0.15])
    names = ["frequency", "low_edge", "high_edge"]
    with h5py.File(process(x, "o.h5", *flags)) as file:
        data = file["data"][...]
        assert file["data"].attrs["channel_names"] == "I Q U V"
        np.testing.assert_allclose([file[name][...] for name in names], bands)
    found = loadmat(process(x, "o.mat", *flags), squeeze_me=True)
    assert (found["dimensions"], found["channel_names"]) == ("time stokes frequency", "I Q U V")
    np.testing.assert_allclose([found[name] for name in names], bands)
    rows = [row.split(",") for row in process(x, "o.csv", *flags).read_text().splitlines()]
    assert [row[0] for row in rows] == ["stokes", *"IQUV" * 4]
    header, table = read_csv(process(x, "mean.csv", *flags, "--average=all"))
    assert header == ["frequency (Hz)", *"IQUV", "low_edge (Hz)", "high_edge (Hz)"]
    np.testing.assert_allclose(table[:, [0, 5, 6]].T, bands)
    assert_close(table[:, 1:5].T, data.mean(axis=0))
