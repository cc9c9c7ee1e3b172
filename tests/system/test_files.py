"""The files that people have give the same result as the plain samples, or a clear refusal."""

import json
import struct
import subprocess
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import find_peaks, get_window

from harness import TIMEOUT, section, wait_until
from harness.files import assert_close, noise, pipe_is_empty, sidecar, spectra, wav_bytes
from model.formats import pack

# ---- .npy ----

ITEM_TYPES = "? u1 i1 <u2 >u2 <i2 <u4 >i4 <i8 >i8 <u8 <f2 >f2 <f4 >f4 <f8 >f8 <c8 >c8 <c16"


@pytest.mark.parametrize("dtype", ITEM_TYPES.split())
def test_an_array_of_any_ordinary_type_gives_its_values_spectra(process, save, dtype):
    x = noise((5, 32), dtype)
    assert_close(process(save(x)), spectra(x))


@pytest.mark.sanitize
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_fortran_order_byte_order_and_version_change_nothing(process, save, version):
    x = noise((3, 5, 32), "<f4")
    plain = process(save(x))
    assert_close(plain, spectra(x))
    stored = np.asfortranarray(x.astype(">f4"))
    assert np.array_equal(process(save(stored, version=version)), plain)


def test_a_large_stack_in_fortran_order_goes_through_a_copy_that_vanishes(
    process, save, sandbox, tmp_path
):
    x = np.random.default_rng(0).integers(0, 256, (1024, 1000, 90), "u1").T
    plain = process(save(np.ascontiguousarray(x)), "--bins", "0:8")
    sandbox.env["TMPDIR"] = str(room := tmp_path / ("room" * 30))  # too long for the sockets
    assert f"87.9 MiB in {room}" in process(save(x), "--bins", "0:8", expect=1)
    room.mkdir()
    assert np.array_equal(process(save(x), "--bins", "0:8"), plain)
    assert not list(room.iterdir())


@pytest.mark.parametrize(
    ("shape", "flags", "to_lines", "result"),
    [
        ((4100,), "", lambda x: x[:4096].reshape(4, 1024), (4, 513)),
        ((100,), "--samples 10 --lines 5 --keep-frames", lambda x: x.reshape(2, 5, 10), (2, 5, 6)),
        ((6, 16), "--keep-frames", lambda x: x[None], (1, 6, 9)),
        ((6, 16), "--lines 3 --keep-frames", lambda x: x.reshape(2, 3, 16), (2, 3, 9)),
        ((2, 3, 16), "", lambda x: x, (2, 3, 9)),
        ((2, 3, 4, 16), "", lambda x: x.reshape(6, 4, 16), (6, 4, 9)),
        ((64, 1), "--samples 16", lambda x: x.reshape(4, 16), (4, 9)),
        ((96,), "--channels 2 --samples 16", lambda x: x.reshape(3, 16, 2).swapaxes(1, 2), None),
        ((48, 2), "--channels 2 --samples 16", lambda x: x.reshape(3, 16, 2).swapaxes(1, 2), None),
        ((2, 48), "--channels 2 --samples 16", lambda x: x.reshape(2, 3, 16).swapaxes(0, 1), None),
        ((3, 32), "--channels 2", lambda x: x.reshape(3, 16, 2).swapaxes(1, 2), None),
        ((3, 32), "--channels 2 --layout planar", lambda x: x.reshape(3, 2, 16), None),
        ((3, 2, 16), "--channels 2", lambda x: x, None),
        ((3, 16, 2), "--channels 2", lambda x: x.swapaxes(1, 2), None),
        ((4, 3, 2, 16), "--channels 2", lambda x: x, (4, 3, 2, 9)),
        (
            (4, 3, 32),
            "--channels 2 --layout planar",
            lambda x: x.reshape(4, 3, 2, 16),
            (4, 3, 2, 9),
        ),
        ((3, 16, 2), "--format cs16", lambda x: x[..., 0] + 1j * x[..., 1], (3, 16)),
        ((3, 32), "--format cs16", lambda x: x[:, ::2] + 1j * x[:, 1::2], (3, 16)),
        ((3, 20), "--samples 16 --line-stride 40", lambda x: x[:, :16], (3, 9)),
    ],
)
def test_the_axes_of_an_array_are_frames_lines_channels_and_samples(
    process, save, shape, flags, to_lines, result
):
    x = noise(shape, "<i2")
    got = process(save(x), *flags.split())
    assert got.shape == (result or (3, 2, 9))
    assert_close(got, spectra(to_lines(x)))


@pytest.mark.parametrize(
    ("flags", "field"),
    [
        ("--format u16", "format"),
        ("--format f32be", "format"),
        ("--samples 8", "samples"),
        ("--lines 2", "lines"),
        ("--lines 9", "lines"),
        ("--channels 5", "channels"),
        ("--line-stride 128", "line_stride"),
        ("--channels 3 --samples 16 --layout interleaved", "layout"),
    ],
)
def test_a_flag_that_contradicts_an_array_is_refused_by_name(process, save, flags, field):
    assert field in process(save(noise((2, 3, 16), "<f4")), *flags.split(), expect=2)


@pytest.mark.parametrize("format", ["s16", "s16be"])
def test_a_big_endian_array_takes_its_type_by_either_name(process, save, format):
    x = noise((3, 16), ">i2")
    assert_close(process(save(x), "--format", format), spectra(x))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((2, 4), 2**53 + 1), "int64"),
        (np.array([["a", "b"]]), "text"),
        (np.zeros(4, [("i", "<i2"), ("q", "<i2")]), "structured"),
        (np.array(1.0), "one number"),
        (np.zeros((0, 16)), "empty"),
    ],
)
def test_an_array_without_exact_samples_is_refused_by_name(process, save, array, cause):
    assert cause in process(save(array), expect=1)


def test_an_array_comes_through_a_pipe_and_a_truncated_one_fails_either_way(process, save):
    x = noise((5, 32), "<f4")
    whole = save(x).read_bytes()
    assert_close(process("-", input=whole), spectra(x))
    assert "truncated" in process("-", input=whole[:-1], expect=1)
    assert "truncated" in process(save(whole[:-1]), expect=1)
    stored = save(np.asfortranarray(x)).read_bytes()
    assert_close(process("-", input=stored), spectra(x))
    assert "truncated" in process("-", input=stored[:-1], expect=1)
    assert "truncated" in process(
        "-", "--samples", 32, input=save(x.ravel()).read_bytes()[:-1], expect=1
    )


@pytest.mark.parametrize("name", ["in.npy", "in.wav", "in.sigmf"])
def test_a_file_that_is_not_what_its_name_says_is_not_read_as_raw(process, save, name):
    assert name in process(save(bytes(4096), name), "--format", "u8", expect=1)


# ---- raw ----


def test_raw_samples_need_a_format(process, save):
    assert "--format" in process(save(bytes(4096), "in.bin"), expect=2)


@pytest.mark.parametrize("piped", [False, True])
def test_one_frame_and_three_bytes_gives_that_frame_and_counts_the_rest(process, save, piped):
    x = noise((4, 16), "<u2")
    content = x.tobytes() + b"abc"
    source, options = ("-", {"input": content}) if piped else (save(content, "in.bin"), {})
    got = process(source, "--format", "u16", "--samples", 16, "--lines", 4, **options)
    assert_close(got, spectra(x))
    assert "left out 1 sample after the last whole line (3 bytes in all)" in process.said


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"abc", "no whole line")])
def test_a_source_without_a_whole_line_fails(process, save, content, cause):
    assert cause in process(save(content, "in.bin"), "--format", "u16", expect=1)
    assert cause in process("-", "--format", "u16", input=content, expect=1)


def test_a_pipe_that_trickles_is_not_taken_to_have_ended(sandbox, tmp_path):
    x = noise((5, 8), "<u2")
    content = b"RI" + x.tobytes()[2:]  # how a WAV file begins
    flags = ("--format", "u16", "--samples", 8, "--lines", 2, "--engine", "cpu")
    run = sandbox.start_ctl("process", "-", tmp_path / "o.npy", *flags, stdin=subprocess.PIPE)
    for at in range(0, len(content), 3):
        run.stdin.write(content[at : at + 3])
        run.stdin.flush()
        wait_until(lambda: pipe_is_empty(run.stdin))
    run.stdin.close()
    assert run.wait() == 0
    assert_close(np.load(tmp_path / "o.npy"), spectra(np.frombuffer(content, "<u2").reshape(5, 8)))


@pytest.mark.sanitize
@pytest.mark.parametrize("format", ["mono10p", "mono12p", "mono14p"])
def test_packed_frames_may_begin_inside_a_byte_or_be_padded_to_one(process, save, format):
    x = noise((15, 1, 35), "<u2") >> 6
    input = {"format": format}
    flags = ("--format", format, "--samples", 35, "--lines", 3)
    unbroken = pack(input, x).tobytes()
    padded = b"".join(pack(input, x[at : at + 3]).tobytes() for at in range(0, 15, 3))
    assert len(padded) > len(unbroken)
    for got in (
        process(save(unbroken, "in.bin"), *flags),
        process("-", *flags, input=unbroken),
        process(save(padded, "in.bin"), *flags),
        process("-", *flags, "--padded-frames", input=padded),
    ):
        assert_close(got, spectra(x[:, 0]))
    assert "left out" not in process.said


# ---- recordings ----


def record(start_daemon, name, codes, **input):
    shape = {"samples": codes.shape[1], "lines": len(codes)}
    daemon = start_daemon(section("input adc", **shape, **input))
    np.save(daemon.path / "codes.npy", codes)
    run = daemon.start_ctl("record", "adc", daemon.path / name)
    wait_until(lambda: daemon.stream("adc")["consumers"], "the recorder to attach")
    daemon.ctl("feed", "adc", daemon.path / "codes.npy")
    assert run.wait(TIMEOUT) == 0
    return daemon.path / name


@pytest.mark.parametrize("name", ["a.npy", "a.raw"])
def test_a_recording_keeps_the_bits_that_its_formats_name_implies(process, start_daemon, name):
    codes = np.random.default_rng(0).integers(-(2**31), 2**31, (4, 16), "<i4")
    path = record(start_daemon, name, codes, format="S24_LE", full_scale="auto")
    cases = [("", 24), ("--format s32", 24), ("--format S20_LE", 20), ("--bits all", 32)]
    for flags, bits in cases:
        values = codes << (32 - bits) >> (32 - bits)
        assert_close(process(path, *flags.split()), spectra(values / 2 ** (bits - 1)))


def test_feeding_such_a_recording_to_an_input_with_other_bits_is_told(start_daemon):
    path = record(start_daemon, "a.npy", noise((4, 16), "<i4"), format="S24_LE")
    daemon = start_daemon(section("input adc", format="s32", samples=16, lines=4))
    assert "the file has bits = 24" in daemon.ctl("feed", "adc", path).stderr


def test_a_recordings_bits_go_before_its_formats_name_and_after_a_flag(process, start_daemon):
    codes = np.random.default_rng(0).integers(0, 2**16, (4, 16), "<u2")
    path = record(start_daemon, "a.npy", codes, format="Mono12", bits=10)
    assert_close(process(path), spectra(codes % 2**10))
    assert_close(process(path, "--format", "Mono14"), spectra(codes % 2**14))


def test_a_recording_without_settings_replays_and_says_what_is_not_known(process, start_daemon):
    codes = noise((4, 16), "<u2")
    path = record(start_daemon, "a.npy", codes, format="u16", gain=2)
    notes = sidecar(path)
    del notes["settings"]
    path.with_name("a.npy.json").write_text(json.dumps(notes))
    assert_close(process(path, "--gain", 3), spectra(3.0 * codes))
    assert "decoding and rates are not known" in process.said


# ---- WAV ----


def full_scale(x):
    if x.dtype.kind == "f":
        return x
    half = 2.0 ** (8 * x.itemsize - 1)
    return (x - (half if x.dtype.kind == "u" else 0)) / half


@pytest.mark.parametrize("dtype", ["u1", "<i2", "<i4", "<f4", "<f8"])
def test_a_wav_file_gives_its_format_channels_rate_and_full_scale(process, tmp_path, dtype):
    x = noise((2048 + 7, 2), dtype)
    wavfile.write(tmp_path / "in.wav", 8000, x)
    got = process(tmp_path / "in.wav")
    assert_close(got, spectra(full_scale(x)[:2048].reshape(2, 1024, 2).swapaxes(1, 2)))
    assert "left out 7 samples of each channel" in process.said
    assert (process.sidecar["axis"]["unit"], process.sidecar["axis"]["step"]) == ("Hz", 8000 / 1024)


@pytest.mark.sanitize
@pytest.mark.parametrize("length", [0, 0xFFFFFFFF, 0x7FFFF000, 100_000])
def test_a_wav_whose_length_was_never_filled_in_is_read_to_its_end(process, save, length):
    x = noise((3, 1024), "<i2")
    for riff_length in (None, length):
        content = wav_bytes(x.tobytes(), length=length, riff_length=riff_length)
        assert_close(process(save(content, "in.wav")), spectra(x / 32768))
        assert_close(process("-", input=content), spectra(x / 32768))


def test_the_chunks_around_a_wavs_samples_are_not_samples(process, save):
    x = noise((3, 16), "<i2")
    chunk = b"LIST" + struct.pack("<I", 101) + bytes(102)
    content = wav_bytes(x.tobytes(), before=chunk, after=chunk)
    assert_close(process(save(content, "in.wav"), "--samples", 16), spectra(x / 32768))
    assert "left out" not in process.said
    assert_close(process("-", "--samples", 16, input=content), spectra(x / 32768))
    assert "empty" in process(save(wav_bytes(b"", after=chunk), "in.wav"), expect=1)


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def both_ways(process, save, content, *flags):
    got = process(save(content, "in.wav"), *flags)
    said = process.said
    assert np.array_equal(process("-", *flags, input=content), got)
    assert process.said.split(": ")[2:] == said.split(": ")[2:]
    return got


@pytest.mark.parametrize("next_bytes", [b"", b"abcd\4\0\0\0", b"TAG"])
def test_samples_past_a_wavs_stated_length_are_read(process, save, next_bytes):
    samples = bytearray(noise(64, "<i2").tobytes())
    samples[32 : 32 + len(next_bytes)] = next_bytes
    content = wav_bytes(bytes(samples), length=32, riff_length=68)
    expected = spectra(np.frombuffer(samples, "<i2").reshape(4, 16) / 32768)
    assert_close(both_ways(process, save, content, "--samples", 16), expected)
    assert "the 96 bytes past" in process.said


@pytest.mark.sanitize
def test_every_data_chunk_and_every_joined_wav_is_read(process, save):
    x = noise((6, 16), "<i2")
    more = (
        chunk(b"kiwi", bytes(10)) + chunk(b"data", x[1].tobytes()) + chunk(b"odd!"[:3] + b" ", b"1")
    )
    first = wav_bytes(x[0].tobytes(), after=more + chunk(b"data", x[2].tobytes()))
    tags = b"ID3\3\0\0\0\0\0\5hello" + b"TAG" + bytes(125)
    content = first + wav_bytes(x[3:5].tobytes()) + tags + wav_bytes(x[5].tobytes())
    assert_close(both_ways(process, save, content, "--samples", 16), spectra(x / 32768))
    assert "left out" not in process.said
    unlike = first + wav_bytes(bytes(64), bits=8)
    assert "different formats" in process(save(unlike, "in.wav"), "--samples", 16, expect=1)


def test_a_wav_whose_length_wrapped_at_4_gib_is_measured_whole(ctl, save, tmp_path):
    path = save(
        wav_bytes(bytes(2048) + chunk(b"LIST", bytes(8)), length=2048, riff_length=2084), "in.wav"
    )
    with path.open("r+b") as file:
        file.truncate(44 + 2048 + 2**32)
    said = ctl("process", path, tmp_path / "out.png", expect=2).stderr
    assert f"{2**21 + 1} lines" in said


@pytest.mark.parametrize(
    "tuning",
    [
        bytes(32) + struct.pack("<I", 7_100_000) + bytes(128),
        '<?xml version="1.0"?><Definition RadioCenterFreq="7100000"/>'.encode("utf-16-le"),
    ],
    ids=["binary", "xml"],
)
def test_a_receivers_wav_is_i_and_q_around_its_tuning(process, save, tmp_path, tuning):
    x = noise((32, 2), "<i2")
    wavfile.write(tmp_path / "in.wav", 8000, x)
    plain = (tmp_path / "in.wav").read_bytes()
    path = save(plain[:36] + chunk(b"auxi", tuning) + plain[36:], "in.wav")
    assert_close(process(path, "--samples", 32), spectra((x[:, 0] + 1j * x[:, 1])[None] / 32768))
    assert process.sidecar["axis"]["first"] == 7_100_000 - 4000
    assert_close(process(path, "--samples", 32, "--format", "s16"), spectra(x.T[None] / 32768))
    assert process.sidecar["axis"]["first"] == 0
    late = plain + chunk(b"auxi", tuning)
    assert process(save(late, "in.wav"), "--samples", 32).shape == (1, 32)
    assert process.sidecar["axis"]["first"] == 7_100_000 - 4000
    process("-", "--samples", 32, input=late)
    assert "too late" in process.said


def test_chunks_after_samples_of_no_stated_length_are_not_samples(process, save):
    x = noise((3, 16), "<i2")
    after = chunk(b"LIST", bytes(51)) + chunk(b"id3 ", bytes(40))
    path = save(wav_bytes(x.tobytes(), length=0xFFFFFFFF, after=after), "in.wav")
    assert_close(process(path, "--samples", 16), spectra(x / 32768))


def test_a_stereo_wav_can_be_read_as_i_and_q(process, tmp_path):
    x = noise((64, 2), "<i2")
    wavfile.write(tmp_path / "in.wav", 8000, x)
    got = process(tmp_path / "in.wav", "--format", "cs16", "--samples", 32, "--full-scale", 1)
    assert_close(got, spectra((x[:, 0] + 1j * x[:, 1]).reshape(2, 32)))


@pytest.mark.parametrize(
    ("flags", "field"),
    [
        ("--format f32", "format"),
        ("--format s16be", "format"),
        ("--channels 2", "channels"),
        ("--sample-rate 1e3", "sample_rate"),
    ],
)
def test_a_flag_that_contradicts_a_wav_is_refused_by_name(process, save, flags, field):
    assert field in process(save(wav_bytes(bytes(4096)), "in.wav"), *flags.split(), expect=2)


def test_a_big_endian_extensible_wav_is_read_as_sox_writes_it(process, save):
    x = noise((2, 16), "<i4") >> 8
    samples = x.astype(">i4").view("u1").reshape(-1, 4)[:, 1:].tobytes()
    format = struct.pack(">HHIIHHHHIH", 0xFFFE, 1, 8000, 24000, 3, 24, 22, 24, 4, 1)
    format += bytes.fromhex("000000001000800000aa00389b71")
    body = b"WAVEfmt " + struct.pack(">I", len(format)) + format
    body += b"data" + struct.pack(">I", len(samples)) + samples
    path = save(b"RIFX" + struct.pack(">I", len(body)) + body, "in.wav")
    assert_close(process(path, "--samples", 16), spectra(x / 2**23))


def mu_law(codes):
    """ITU-T G.711, scaled to 16 bits."""
    codes = ~np.frombuffer(codes, "u1").astype(int)
    size = (((codes & 15) * 8 + 132) << (codes >> 4 & 7)) - 132
    return np.where(codes & 128, -size, size)


def test_mu_law_is_expanded_in_a_file_and_in_a_pipe(process, save):
    codes = bytes(range(256)) * 2
    content = wav_bytes(codes, encoding=7, bits=8, length=0)
    expected = spectra(mu_law(codes).reshape(8, 64) / 32768)
    assert_close(process(save(content, "in.wav"), "--samples", 64), expected)
    assert_close(process("-", "--samples", 64, input=content), expected)


def test_adpcm_is_decoded(process, save):
    # A block of IMA ADPCM is a first sample, a step index and 504 nibbles. At the smallest step
    # the nibble 0 adds nothing, so each block holds its first sample.
    levels = [1000, -2000, 3000]
    blocks = b"".join(struct.pack("<hxx", level) + bytes(252) for level in levels)
    content = wav_bytes(blocks, encoding=0x11, bits=4, block=256, extra=struct.pack("<HH", 2, 505))
    got = process(save(content, "in.wav"), "--samples", 505)
    assert_close(got, spectra(np.repeat(levels, 505).reshape(3, 505) / 32768))
    assert np.array_equal(process("-", "--samples", 505, input=content), got)


def test_every_wav_of_scipys_tests_decodes_as_scipy_has_it_or_is_refused_by_name(process, data):
    paths = sorted((data / "wav-scipy").glob("*.wav"))
    assert len(paths) > 15
    for path in paths:
        if depth := next((d for d in (36, 45, 53, 64) if f"5S-{d}bit" in path.name), None):
            assert f"{depth}-bit" in process(path, "--samples", 4, expect=1)
            continue
        if "ulaw" in path.name:
            content = path.read_bytes()
            x = mu_law(content[content.index(b"data") + 8 :]) / 32768
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                x = full_scale(wavfile.read(str(path).replace("-rf64", ""))[1])
        lines = np.moveaxis(x[: len(x) // 4 * 4].reshape(-1, 4, *x.shape[1:]), 1, -1)
        assert_close(process(path, "--samples", 4), spectra(lines))


def test_the_satellites_tone_is_at_bin_51(process, data):
    got = process(data / "wav-satellites/tanusha3_pm.wav")
    assert got[32:69].mean(axis=0).argmax() == 51


# ---- SigMF ----


@pytest.fixture
def sigmf(save):
    def write(content, captures=({},), data_name="in.sigmf-data", **keys):
        def core(members):
            return {key if ":" in key else f"core:{key}": value for key, value in members.items()}

        save(content, data_name)
        meta = {
            "global": core({"datatype": "ci16_le", "version": "1.2.0", **keys}),
            "captures": [core({"sample_start": 0, **capture}) for capture in captures],
            "annotations": [{"core:sample_start": 2**64 - 1, "core:comment": 'a "}" \\'}],
        }
        return save(json.dumps(meta).encode(), "in.sigmf-meta")

    return write


@pytest.mark.parametrize("suffix", ["", ".sigmf-meta", ".sigmf-data"])
def test_the_sigmf_logo_peaks_at_bins_20_and_23_by_any_of_its_names(process, data, suffix):
    got = process(data / f"sigmf-logo/sigmf_logo{suffix}", "--average", "all")
    assert got.shape == (1, 2, 513)
    peaks, _ = find_peaks(got[0, 0])
    assert sorted(peaks, key=lambda bin: -got[0, 0, bin])[:2] == [20, 23]


@pytest.mark.sanitize
def test_sigmf_gives_its_type_rate_frequency_and_margins(process, sigmf):
    x = noise((2, 16, 2), ">i2")
    captures = [{"frequency": 1e9, "header_bytes": 5}, {"sample_start": 16, "frequency": 1e9}]
    content = b"head:" + x.tobytes() + bytes(64)
    meta = sigmf(content, captures, datatype="ci16_be", sample_rate=16e3, trailing_bytes=64)
    assert_close(process(meta, "--samples", 16), spectra((x[..., 0] + 1j * x[..., 1]) / 32768))
    assert (process.sidecar["axis"]["first"], process.sidecar["axis"]["step"]) == (1e9 - 8e3, 1e3)


def test_both_names_of_a_sigmf_pair_are_one_recording(process, sigmf):
    meta = sigmf(bytes(4096))
    assert len(process([meta.with_suffix(".sigmf-data"), meta])) == 1


def test_sigmf_may_name_a_data_file_of_another_kind(process, sigmf):
    x = noise((2, 16), "<f4")
    meta = sigmf(x.tobytes(), data_name="other.dat", dataset="other.dat", datatype="rf32_le")
    assert_close(process(meta, "--samples", 16), spectra(x))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"captures": [{"frequency": 1}, {"sample_start": 8, "frequency": 2}]}, "core:frequency"),
        ({"captures": [{}, {"sample_start": 8, "header_bytes": 4}]}, "core:header_bytes"),
        ({"captures": [{}, {"sample_start": 8, "global_index": 20}]}, "core:global_index"),
        ({"datatype": "cf16_le"}, "core:datatype"),
        ({"sample_rate": "48000"}, "core:sample_rate"),
        ({"num_channels": 0}, "core:num_channels"),
        ({"trailing_bytes": 10**6}, "core:trailing_bytes"),
        ({"dataset": "../in.sigmf-data"}, "core:dataset"),
        ({"data_name": "elsewhere"}, "in.sigmf-data"),
        ({"metadata_only": True}, "core:metadata_only"),
        ({"captures": [{"x:a": {"fs": "1"}}, {"sample_start": 8, "x:a": {"fs": "2"}}]}, "rate"),
        ({"extensions": [{"name": "acme", "version": "1", "optional": False}]}, "'acme'"),
        ({"captures": [{"x:sample_rate": 1}, {"sample_start": 8, "x:sample_rate": 2}]}, "x:sample"),
        (
            {"captures": [{"global_index": 2**63}, {"sample_start": 8, "global_index": 2**63 + 9}]},
            "gap",
        ),
    ],
)
def test_sigmf_that_is_not_one_signal_is_refused_by_name(process, sigmf, keys, cause):
    assert cause in process(sigmf(bytes(8192), **keys), expect=1)


@pytest.mark.parametrize(
    "keys",
    [
        {"offset": 1000, "captures": [{"sample_start": 1000, "header_bytes": 4}]},
        {"offset": 1000, "captures": [{"frequency": 5}, {"sample_start": 1000, "header_bytes": 4}]},
        {"metadata_only": True, "dataset": "in.sigmf-data"},
        {"extensions": [{"name": "acme", "version": "1", "optional": True}]},
        {
            "x:serial": 2**64 + 1,
            "captures": [
                {"global_index": 2**63 + 1},
                {"sample_start": 8, "global_index": 2**63 + 9},
            ],
        },
        {"captures": [{"frequency": 1e9}]},  # with no rate, it has no axis in Hz
    ],
)
def test_sigmf_is_read_as_its_specification_allows(process, sigmf, keys):
    x = noise((2, 16), "<f4")
    meta = sigmf(b"head" * ("offset" in keys) + x.tobytes(), datatype="rf32_le", **keys)
    assert_close(process(meta, "--samples", 16), spectra(x))


@pytest.mark.parametrize("name", ["in.sigmf", "in.sigmf.gz", "in.sigmf.zip"])
def test_a_sigmf_archive_is_read_as_its_pair_is(process, sigmf, tmp_path, name):
    x = noise((2, 16), "<f4")
    meta = sigmf(b"head" + x.tobytes(), [{"header_bytes": 4}], datatype="rf32_le", sample_rate=16)
    path = tmp_path / name
    zipped = name.endswith("zip")
    with (
        zipfile.ZipFile(path, "w")
        if zipped
        else tarfile.open(path, "w:gz" if name.endswith("gz") else "w")
    ) as archive:
        for file in (meta.with_suffix(".sigmf-data"), meta):
            (archive.write if zipped else archive.add)(file, f"in/{file.name}")
    assert_close(process(path, "--samples", 16), spectra(x))
    assert process.sidecar["axis"]["unit"] == "Hz"
    if name == "in.sigmf":
        assert_close(process("-", "--samples", 16, input=path.read_bytes()), spectra(x))


def test_a_sigmf_sine_has_the_amplitude_that_it_was_made_with(process, sigmf):
    tone = 0.25 * np.exp(2j * np.pi * 5 * np.arange(64) / 64)
    codes = np.round(np.stack([tone.real, tone.imag], -1) * 32768).astype("<i2")
    got = process(sigmf(codes.tobytes()), "--samples", 64)
    assert got[0, 32 + 5] / get_window("hann", 64).sum() == pytest.approx(0.25, rel=1e-4)
