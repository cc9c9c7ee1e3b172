"""A file of a known kind is read or refused by name, and raw samples are never taken for one."""

import bz2
import gzip
import io
import lzma
import shutil
import struct
import subprocess
import tarfile
import zipfile

import numpy as np
import pytest

from harness.files import assert_close, noise, spectra

AWKWARD = {
    "many-chunks.wav": "--format cs16",
    "joined.wav": "",
    "joined.npy": "",
    "stale-length.wav": "",
    "tuned-iq.wav": "",
    "iq-24bit.wav": "--format cs24",
    "rx24.sigmf-meta": "",
    "dca1000.bin": "--format cs16iiqq",
    "column.npy": "",
    "stereo.npy": "--channels 2 --channel 0",
    "tone.aiff": "",
    "tone.flac": "",
    "frame.tif": "--full-scale auto",
    "signal.mat": "",
}


@pytest.mark.parametrize("name", AWKWARD)
def test_each_awkward_file_gives_its_tone_from_a_file_and_a_pipe(process, awkward, name):
    flags = (*AWKWARD[name].split(), "--normalize", "amplitude")
    got = process(awkward / name, *flags)
    assert list(got.argmax(-1)) == [612 if got.shape[1] == 1024 else 100] * 4
    level = 16384 if name in ("joined.npy", "dca1000.bin") else 0.5
    assert got.max(-1) == pytest.approx(level, rel=1e-4)
    if "sigmf" not in name:
        assert np.array_equal(process("-", *flags, input=(awkward / name).read_bytes()), got)


def archive(kind):
    memory = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(memory, "w") as file:
            file.writestr("samples.bin", bytes(4096))
    else:
        with tarfile.open(fileobj=memory, mode="w") as file:
            file.addfile(tarfile.TarInfo("samples.bin"), io.BytesIO())
    return memory.getvalue()


BODY = noise(4096, "u1").tobytes()
REFUSED = {
    "gzip": gzip.compress(BODY),
    "bzip2": bz2.compress(BODY),
    "xz": lzma.compress(BODY),
    "zstd": b"\x28\xb5\x2f\xfd\x64" + BODY,
    "zip": archive("zip"),
    "tar": archive("tar"),
    "TDMS": b"TDSm" + struct.pack("<II", 14, 4713) + BODY,
    "PSRDADA": b"HEADER DADA\nHDR_VERSION 1.0\nHDR_SIZE 4096\n".ljust(4096, b"\0") + BODY,
    "LeCroy": b"#9000004442WAVEDESC" + BODY,
    "oscilloscope": b"\x0f\x0f:WFM#003" + BODY,
    "Keysight": b"AG10" + struct.pack("<II", 4108, 1) + BODY,
    "Octave": b"# Created by Octave 7.3.0\n" + b" 0.5\n" * 999,
    "UTF-16": ("Time,Volt\n" + "0,1\n" * 999).encode("utf-16"),
    "plain text": b"These are some notes, which nobody meant to transform.\n" * 99,
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_kind_that_is_not_read_is_named_whatever_the_file_is_called(process, save, kind):
    path = save(REFUSED[kind], "in.bin")
    for said in (
        process(path, expect=1),
        process("-", "--format", "u8", input=REFUSED[kind], expect=1),
    ):
        assert kind in said
        assert "--format" not in said


def test_raw_overrides_what_a_file_seems_to_be(process, save):
    content = REFUSED["TDMS"]
    got = process(save(content, "in.wav"), "--raw", "--format", "u8", "--skip", 12)
    assert_close(got, spectra(np.frombuffer(BODY, "u1").reshape(4, 1024)))


RANDOM = np.random.default_rng(0)
RAW = {
    "like gzip": b"\x1f\x8b\x08\xff" + BODY[4:],
    "like zip": b"PK\3\4\1\2" + BODY[6:],
    "like TIFF": b"II*\0\x10\0\0\0" + BODY[8:],
    "like MP3": b"\xff\xfb\x90\x64" + BODY[4:],
    "like UTF-16": b"\xff\xfe" + BODY[2:],
    "printable": RANDOM.integers(32, 127, 4096, "u1").tobytes(),
    "like digits": RANDOM.normal(52, 3, 4096).astype("u1").tobytes(),
    "like letters": RANDOM.normal(105, 4, 4096).astype("u1").tobytes(),
    "around a space": RANDOM.normal(40, 2, 4096).astype("u1").tobytes(),
    "two levels": (b"\n" * 8 + b"d" * 8) * 256,
    "dark camera": RANDOM.normal(0xA34, 2, 2048).astype("<u2").tobytes(),
    "square wave": (b"\n" * 8 + b"2" * 8) * 256,
    "one level": b"A" * 4096,
}


@pytest.mark.parametrize("kind", RAW)
def test_raw_samples_are_not_refused_by_chance(process, save, kind):
    expected = spectra(np.frombuffer(RAW[kind], "u1").reshape(4, 1024))
    assert_close(process(save(RAW[kind], "in.bin"), "--format", "u8"), expected)


def sox(tmp_path, codes, bits, suffix):
    """Has sox store stereo codes of so many bits."""
    if not shutil.which("sox"):
        pytest.skip("sox is not installed")
    path = tmp_path / f"in.{suffix}"
    raw = ("-t", "s32", "-r", "8000", "-c", "2", "-")
    depth = ("-b", str(bits)) if suffix != "ogg" else ()
    samples = (codes << (32 - bits)).astype("<i4").tobytes()
    subprocess.run(["sox", "-D", *raw, *depth, path], input=samples, check=True)
    return path


@pytest.mark.parametrize(
    ("suffix", "bits"), [("aiff", 24), ("caf", 16), ("w64", 32), ("flac", 24), ("au", 16)]
)
def test_a_sound_gives_its_values_and_rate_by_its_content(process, tmp_path, suffix, bits):
    codes = noise((50_000, 2), "<i4") >> (32 - bits)
    path = sox(tmp_path, codes, bits, suffix).rename(tmp_path / "in.bin")
    lines = codes.reshape(50, 1000, 2).swapaxes(1, 2) / 2 ** (bits - 1)
    assert_close(process(path, "--samples", 1000), spectra(lines))
    assert process.sidecar["axis"]["step"] == 8
    assert "left out" not in process.said


def test_an_aiff_is_read_to_its_last_sample_and_no_further(process, save, tmp_path):
    codes = noise((20_005, 2), "<i2")
    content = sox(tmp_path, codes.astype(int), 16, "aiff").read_bytes()
    content += b"ANNO" + struct.pack(">I", 100) + b"x" * 100
    content = content[:4] + struct.pack(">I", len(content) - 8) + content[8:]
    got = process(save(content, "in.aiff"), "--samples", 5)
    assert_close(got, spectra(codes.reshape(-1, 5, 2).swapaxes(1, 2) / 2**15))
    assert "left out" not in process.said


@pytest.mark.parametrize("suffix", ["caf", "w64", "flac", "ogg"])
def test_a_sound_that_was_joined_to_another_is_counted(process, save, tmp_path, suffix):
    tone = (16384 * np.sin(2 * np.pi * np.arange(4096) / 16)).astype(int)
    content = sox(tmp_path, np.stack([tone, tone], 1), 16, suffix).read_bytes()
    got = process(save(content * 2, f"in.{suffix}"), "--channel", 0)
    assert list(got.argmax(-1)) == [64] * len(got)
    assert len(got) == 8 or f"left out {len(content)} bytes" in process.said


def test_a_header_amid_a_sounds_samples_is_refused(process, save, tmp_path):
    content = sox(tmp_path, noise((1024, 2), "<i2").astype(int), 16, "sph").read_bytes()
    assert "second header" in process(save(content * 2, "in.sph"), expect=1)


def test_a_chunk_after_a_w64s_samples_is_not_samples(process, save, tmp_path):
    content = sox(tmp_path, noise((1024, 2), "<i2").astype(int), 16, "w64").read_bytes()
    content += b"junk" + content[28:40] + struct.pack("<Q", 4120) + bytes(4096)
    content = content[:16] + struct.pack("<Q", len(content)) + content[24:]
    assert len(process(save(content, "in.w64"))) == 1


@pytest.mark.sanitize
def test_a_flac_that_is_cut_short_fails(process, save, tmp_path):
    content = sox(tmp_path, noise((20000, 2), "<i2").astype(int), 16, "flac").read_bytes()
    assert "truncated" in process(save(content[:-9000], "in.flac"), expect=1)


@pytest.mark.parametrize("suffix", ["aiff", "w64", "au"])
def test_plain_sound_that_is_cut_short_is_read_as_far_as_it_goes(process, save, tmp_path, suffix):
    content = sox(tmp_path, noise((3072, 2), "<i2").astype(int), 16, suffix).read_bytes()
    assert len(process(save(content[:-4096], f"in.{suffix}"))) == 2
    assert "promises more" in process.said
