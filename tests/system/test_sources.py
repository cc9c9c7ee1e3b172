"""How `process` and `feed` cut their sources: shapes, segments, several files, strides, configs."""

import io

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import welch

from harness import TIMEOUT, section, wait_until
from harness.files import assert_close, noise, spectra

# ---- shapes ----


@pytest.mark.parametrize(
    ("shape", "flags", "remedies"),
    [
        ((4096, 2), "", ["--channels 2", "--format cs16", "--samples 2"]),
        ((4096, 3), "--samples 1024", ["--channels 3"]),
        ((8, 64, 2), "", ["--channels 2", "--format cs16"]),
        ((2, 4096), "--channels 2", ["--samples", "--layout"]),
        ((32, 4, 16), "--average all", ["--channels 4", "--lines 4"]),
        ((32, 4, 16), "--average 4", ["--channels 4", "--lines 4"]),
        ((6, 64), "--length 32", ["--crop", "--hop"]),
    ],
)
def test_a_shape_that_could_mean_two_things_is_refused(process, save, shape, flags, remedies):
    said = process(save(noise(shape, "<i2")), *flags.split(), expect=2)
    assert all(remedy in said for remedy in remedies)


def rms(magnitudes, axis):
    return np.sqrt((magnitudes**2).mean(axis))


@pytest.mark.parametrize(
    ("shape", "flags", "expected"),
    [
        ((40, 2), "--samples 2", spectra),
        ((3, 16, 1), "", lambda x: spectra(x[..., 0])),
        ((1, 64), "--samples 16", lambda x: spectra(x.reshape(4, 16))),
        (
            (2, 64),
            "--channels 2 --length 32",
            lambda x: spectra(x.reshape(2, 2, 32).swapaxes(0, 1)),
        ),
        ((32, 4, 16), "--channels 4 --average all", lambda x: rms(spectra(x), 0)[None]),
        ((32, 4, 16), "--lines 4 --average 4", lambda x: rms(spectra(x), 1)[:, None]),
        ((4, 100, 16), "--average 4", lambda x: rms(spectra(x).reshape(4, 25, 4, 9), 2)),
        ((6, 64), "--length 32 --hop 32", lambda x: spectra(x.reshape(12, 32))),
    ],
)
def test_a_shape_that_is_settled_is_read_so(process, save, shape, flags, expected):
    x = noise(shape, "<i2")
    assert_close(process(save(x), *flags.split()), expected(x))


# ---- segments ----


@pytest.mark.parametrize(
    ("count", "length", "hop"),
    [
        (10_000, 1000, 500),
        (48_000, 48_000, 24_000),
        (5003, 1001, 667),
        (5002, 1001, 667),
        (900, 100, 350),
    ],
)
def test_length_and_hop_give_welchs_estimate_to_the_last_segment(
    process, tmp_path, count, length, hop
):
    x = noise(count, "<f4")
    x[-50:] *= 100
    wavfile.write(tmp_path / "in.wav", 8000, x)
    flags = ("--length", length, "--hop", hop, "--average", "all", "--normalize", "density")
    flags += ("--scale", "power", "--background", "line-mean")
    expected = welch(x.astype(float), 8000, nperseg=length, noverlap=length - hop)[1][None]
    unused = (count - length) % hop
    for source, content in [(tmp_path / "in.wav", None), ("-", (tmp_path / "in.wav").read_bytes())]:
        assert_close(process(source, *flags, input=content), expected)
        assert (
            f"left out {unused} samples" in process.said
            if unused
            else "left out" not in process.said
        )


# ---- several files ----


@pytest.mark.sanitize
def test_several_signals_are_one(process, tmp_path):
    x = noise(96, "<f4")
    paths = [tmp_path / f"{i}.wav" for i in range(3)]
    for path, part in zip(paths, np.split(x, [10, 50])):
        wavfile.write(path, 8000, part)
    assert_close(process(paths, "--samples", 32), spectra(x.reshape(3, 32)))
    wavfile.write(paths[2], 16000, x)
    assert "differ in sample_rate" in process(paths, "--samples", 32, expect=1)
    assert "no.wav: cannot open" in process([*paths, tmp_path / "no.wav"], expect=1)


def test_several_pictures_are_frames(process, save, ctl):
    x = noise((3, 5, 16), "<f4")
    paths = [save(frame, f"{i}.npy") for i, frame in enumerate(x)]
    got = process(paths, "--background", "frame-mean")
    assert_close(got, spectra(x - x.mean(1, keepdims=True)))
    longer = save(x[:2].reshape(10, 16), "longer.npy")
    assert "give --lines" in process([*paths, longer], expect=1)
    assert process([*paths, longer], "--lines", 10).shape == (4, 10, 9)
    assert "never overwritten" in ctl("process", *paths, paths[1], "--force", expect=2).stderr


def test_arrays_that_were_saved_into_one_file_follow_each_other(process, save):
    x = noise((3, 5, 16), "<f4")
    memory = io.BytesIO()
    for array in (x[0], np.asfortranarray(x[1]), x[2]):
        np.save(memory, array)
    content = memory.getvalue() + b"junk"
    for source, piped in [(save(content), None), ("-", content)]:
        assert_close(process(source, input=piped), spectra(x.reshape(15, 16)))
        assert "4 bytes after the array left out" in process.said


def test_raw_files_have_a_header_each_and_frames_a_stride(process, save):
    x = noise((4, 3, 16), "<u2")
    framed = [b"frame:" + frame.tobytes() + b"end" for frame in x]
    flags = ("--format", "u16", "--samples", 16, "--lines", 3, "--skip", 10, "--frame-stride", 105)
    paths = [save(b"head" + b"".join(framed[at : at + 2]), f"{at}.raw") for at in (0, 2)]
    for source, piped in [(paths, None), ("-", b"head" + b"".join(framed))]:
        assert_close(process(source, *flags, input=piped), spectra(x.reshape(12, 16)))
        assert "left out" not in process.said
    assert "too small" in process(paths, *flags[:-1], 95, expect=2)
    assert "--raw" in process(save(x), "--skip", 128, expect=2)


def test_feed_takes_several_files_and_loops_over_all(start_daemon, save):
    x = noise((2, 3, 16), "<f4")
    paths = [save(x[0], "0.npy"), save(b"", "1.npz")]
    np.savez_compressed(paths[1], x=x[1], other=x[0])
    np.savez(paths[0].with_suffix(".npz"), x=x[0])
    daemon = start_daemon(section("input adc", format="f32", samples=16, lines=3))
    run = daemon.start_ctl("record", "adc", daemon.path / "out.npy")
    wait_until(lambda: daemon.stream("adc")["consumers"], "the recorder to attach")
    flags = ("--variable", "x", "--loop", "--frames", 5)
    daemon.ctl("feed", "adc", paths[0].with_suffix(".npz"), paths[1], *flags)
    assert run.wait(TIMEOUT) == 0
    assert np.array_equal(np.load(daemon.path / "out.npy"), x[[0, 1, 0, 1, 0]].reshape(15, 16))


# ---- configs ----


def test_a_config_gives_its_settings_and_flags_override(process, save):
    x = noise((6, 16), "<u2")
    save(np.arange(16.0), "dark.npy")
    text = section("input adc", format="u16", samples=16, lines=3, wait_for="record")
    text += section("pipeline plain", input="adc")
    text += section("pipeline dark", input="adc", background="dark.npy", bins="0:4", wait_for="x")
    flags = ("--config", save(text.encode(), "site.conf"), "--pipeline", "dark")
    path = save(x.tobytes(), "in.raw")
    assert_close(process(path, *flags), spectra(x - np.arange(16))[:, :4])
    assert_close(process(path, *flags, "--bins", "2:5"), spectra(x - np.arange(16))[:, 2:5])
    assert "plain, dark" in process(path, *flags[:2], expect=2)
    assert "--format f32" in process(save(x.astype("f4")), *flags, expect=2)
