"""TIFF, HDF5, .mat and .npz give what the same array gives as a .npy, or a clear refusal."""

import signal
import struct

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from harness.files import assert_close, noise, spectra

h5py = pytest.importorskip("h5py")
tifffile = pytest.importorskip("tifffile")


def write_hdf5(path, arrays, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **(options if np.ndim(array) else {}))


def write_mat73(path, arrays):
    """As MATLAB does: axes in reverse, and a header in HDF5's user block."""
    write_hdf5(path, {name: np.atleast_2d(array).T for name, array in arrays.items()})
    with h5py.File(path, "r+") as file:
        for name in arrays:
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def to_file(save_function, **options):
    def write(path, arrays):
        with path.open("wb") as file:
            if save_function is savemat:
                savemat(file, arrays, **options)
            else:
                save_function(file, **arrays)

    return write


WRITERS = {
    "hdf5": write_hdf5,
    "hdf5 gzip": lambda path, arrays: write_hdf5(path, arrays, compression="gzip", shuffle=True),
    "mat": to_file(savemat),
    "mat compressed": to_file(savemat, do_compression=True),
    "mat 7.3": write_mat73,
    "npz": to_file(np.savez),
    "npz compressed": to_file(np.savez_compressed),
}


@pytest.fixture
def store(tmp_path):
    """The name says nothing, so the content must."""

    def write(kind, **arrays):
        WRITERS[kind](tmp_path / "in.bin", arrays)
        return tmp_path / "in.bin"

    return write


@pytest.mark.parametrize("kind", WRITERS)
def test_an_array_gives_its_spectra_and_the_rate_beside_it(process, store, kind):
    x = noise((3, 5, 32), "<c8")
    assert_close(process(store(kind, x=x, fs=64.0)), spectra(x))
    assert process.sidecar["axis"]["step"] == 2
    assert ("--transpose" in process.said) == kind.startswith("mat")
    x = noise((32, 20), "<i2")
    assert_close(process(store(kind, x=x), "--transpose"), spectra(x.T))


@pytest.mark.parametrize("kind", ["hdf5 gzip", "mat", "npz"])
def test_a_list_of_variables_makes_channels(process, store, kind):
    a, b = noise((2, 64), "<f8")
    path = store(kind, a=a, b=b, short=a[:9])
    assert "--variable from a (" in process(path, expect=2)
    got = process(path, "--variable", "b,a", "--samples", 32)
    assert_close(got, spectra(np.stack([b.reshape(2, 32), a.reshape(2, 32)], 1)))
    got = process(path, "--variable", "a,b", "--samples", 32, "--format", "cf64")
    assert_close(got, spectra((a + 1j * b).reshape(2, 32)))
    assert "differ in shape" in process(path, "--variable", "a,short", expect=2)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_that_is_cut_short_fails(process, store, kind):
    path = store(kind, x=noise((40, 256), "<f4"))
    path.write_bytes(path.read_bytes()[:-3000])
    assert "truncated" in process(path, expect=1)


@pytest.mark.parametrize("kind", ["hdf5 gzip", "mat compressed", "npz"])
def test_damage_that_a_checksum_shows_fails(process, store, kind):
    path = store(kind, x=noise((40, 250), "<f4"))
    content = bytearray(path.read_bytes())
    content[-2000] ^= 1
    path.write_bytes(content)
    assert "damaged" in process(path, "--samples", 250, expect=1)


@pytest.mark.parametrize("order", "CF")
def test_a_wrong_checksum_leaves_no_result_whatever_sigchld_was(process, store, tmp_path, order):
    path = store("npz", x=np.asarray(noise((300, 250), "<f4"), order=order))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    said = process(path, expect=1, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert "CRC" in said
    assert not list(tmp_path.glob("out*"))


def test_files_of_several_kinds_follow_each_other(process, store, tmp_path):
    x = noise((6, 5, 16), "<f4")
    kinds = ["hdf5", "hdf5 gzip", "npz", "npz", "mat", "mat compressed"]
    paths = [store(kind, x=x[i]).rename(tmp_path / f"{i}.bin") for i, kind in enumerate(kinds)]
    assert_close(process(paths), spectra(x))


def test_a_mat_file_of_version_4_is_read_too(process, tmp_path):
    x, path = noise((8, 32), "<f8"), tmp_path / "in.mat"
    savemat(path, {"x": x}, format="4")
    assert_close(process("-", input=path.read_bytes()), spectra(x))
    path.write_bytes(path.read_bytes()[:-1])
    assert "truncated" in process(path, expect=1)


def test_the_fields_of_a_matlab_structure_are_variables(process, store):
    x = noise((64, 1), "<f8")
    for kind in ("mat", "mat compressed"):
        path = store(kind, run={"note": "text", "inner": {"x": x}, "Fs": 32}, other={"fs": 9})
        assert_close(process(path, "--samples", 32), spectra(x.reshape(2, 32)))
        assert process.sidecar["axis"]["step"] == 1


def test_the_hammer_tests_channels_and_rate_are_read(process, data):
    path = data / "hammer-test/case1.mat"
    got = process(path, "--variable", "Time_chan_1,Time_chan_2", "--samples", 4096)
    stored = loadmat(path)
    assert_close(got, spectra(np.stack([stored[f"Time_chan_{n}"].T for n in (1, 2)], 1)))
    assert process.sidecar["axis"]["step"] == pytest.approx(1280 / 4096)


@pytest.mark.parametrize("dtype", [">i2", "<f2", "?", [("Q", "<i2"), ("I", "<i2")]], ids=str)
def test_hdf5_has_items_of_any_ordinary_type(process, store, dtype):
    x = noise((6, 16), dtype if isinstance(dtype, str) else "<i4").view(dtype)
    flags = ("--format", "cs16") if x.dtype.names else ()
    expected = spectra(x["I"] + 1j * x["Q"] if flags else x)
    assert_close(process(store("hdf5", **{"run/x": x}), "--variable", "/run/x", *flags), expected)


@pytest.mark.sanitize
def test_hdf5_in_chunks_of_any_shape_comes_in_order(process, tmp_path):
    x = noise((5, 140, 4100), "u1")
    write_hdf5(tmp_path / "in.h5", {"x": x}, chunks=(2, 9, 1000))
    assert_close(process(tmp_path / "in.h5", "--bins", "0:64"), spectra(x)[..., :64])


def test_hdf5_that_lacks_its_samples_is_refused(process, tmp_path):
    path = tmp_path / "in.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("empty", (64, 64), "f4")
        file.create_dataset("absurd", (2**40,), "f4", chunks=(64,))[:64] = 1
        file.create_dataset("lzf", data=np.ones((64, 64)), compression="lzf")
    for name, cause in [("empty", "never filled"), ("absurd", "claims"), ("lzf", "filter 32000")]:
        assert cause in process(path, "--variable", name, expect=1)
    assert "HDF5" in process("-", input=path.read_bytes(), expect=1)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("<u2", {"imagej": True}),
        ("<f4", {"byteorder": ">", "bigtiff": True, "rowsperstrip": 7}),
        ("<i2", {"compression": "zlib", "predictor": True, "rowsperstrip": 7, "byteorder": ">"}),
        ("u1", {"tile": (16, 16)}),
        ("<c8", {}),
        ("<u2", {"truncate": True}),
        ("<u2", {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}),
    ],
    ids=str,
)
def test_a_tiff_stack_gives_a_frame_for_each_page(process, tmp_path, dtype, options):
    x = noise((5, 20, 40), dtype)
    tifffile.imwrite(tmp_path / "in.tif", x, photometric="minisblack", **options)
    assert_close(process(tmp_path / "in.tif"), spectra(x))


def test_the_channels_of_a_hyperstack_are_channels(process, tmp_path):
    x = noise((3, 2, 5, 16), "<u2")
    tifffile.imwrite(tmp_path / "in.tif", x, imagej=True, metadata={"axes": "ZCYX"})
    assert_close(process(tmp_path / "in.tif"), spectra(x.swapaxes(1, 2)))
    assert_close(process(tmp_path / "in.tif", "--variable", 2), spectra(x[:, 1]))


@pytest.mark.parametrize("axes", ["TCYX", "CZYX"])
def test_the_channels_of_an_ome_tiff_are_channels(process, tmp_path, axes):
    x = noise((3, 2, 5, 16), "<u2")
    tifffile.imwrite(
        tmp_path / "in.tif", x, ome=True, photometric="minisblack", metadata={"axes": axes}
    )
    assert_close(process(tmp_path / "in.tif"), spectra(np.moveaxis(x, axes.index("C"), 2)))


def test_files_that_were_joined_are_not_half_read_in_silence(process, store, tmp_path):
    x = noise((20, 64), "<u2")
    assert "joined" in process("-", input=store("npz", x=x).read_bytes() * 2, expect=1)
    tifffile.imwrite(tmp_path / "in.tif", x)
    process("-", input=(tmp_path / "in.tif").read_bytes() * 2)
    assert "none of its pages" in process.said


def test_an_array_is_not_picked_beside_a_cell_that_may_hold_the_samples(process, store):
    cell = np.array([np.ones(9), np.ones(8)], object)
    assert "runs (not a plain array)" in process(store("mat", runs=cell, w=np.ones(9)), expect=2)


def test_a_tiffs_thumbnails_are_passed_over_and_pages_of_another_size_refused(process, tmp_path):
    x = noise((2, 20, 40), "<u2")
    for name, kind in [("thumbnail.tif", 1), ("page.tif", 0)]:
        with tifffile.TiffWriter(tmp_path / name) as file:
            file.write(x[0])
            file.write(x[0, :5], subfiletype=kind)
            file.write(x[1])
    assert_close(process(tmp_path / "thumbnail.tif"), spectra(x))
    assert "page 2 differs" in process(tmp_path / "page.tif", expect=1)


def test_a_tiff_that_ends_inside_its_list_of_pages_fails(process, tmp_path):
    path = tmp_path / "in.tif"
    tifffile.imwrite(path, noise((5, 8, 16), "<u2"))
    with tifffile.TiffFile(path) as file:
        link = file.pages[2].offset + 2 + 12 * len(file.pages[2].tags)
    for end in (link - 9, link + 2):
        assert "truncated" in process("-", input=path.read_bytes()[:end], expect=1)


def tiff_bytes(width, height, bits, samples, compression=1):
    tags = {
        256: width,
        257: height,
        258: bits,
        259: compression,
        262: 1,
        273: 98,
        279: len(samples),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + samples


def test_a_tiff_of_12_bits_is_unpacked(process, save):
    x = noise((3, 17), "<u2") >> 4
    bits = np.unpackbits(x.astype(">u2").view("u1")).reshape(3, 17, 16)[..., 4:].reshape(3, -1)
    content = tiff_bytes(17, 3, 12, np.packbits(bits, axis=1).tobytes())
    assert_close(process(save(content, "in.tif")), spectra(x))


@pytest.mark.parametrize("compression", [1, 8])
def test_a_tiff_that_claims_absurd_sizes_fails_at_once(process, save, compression):
    content = tiff_bytes(60000, 30000, 16, bytes(99), compression)
    assert "damaged" in process(save(content, "in.tif"), expect=1)
