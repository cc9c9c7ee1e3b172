"""What the tests of sigpiped-ctl share: inputs to give it, and ways to read what it wrote."""

import fcntl
import json
import struct
import termios
import zlib
from pathlib import Path

import numpy as np
from scipy.signal import get_window

from model.chain import TOLERANCE


def noise(shape, dtype, seed=1):
    """Integers use their whole range, up to what float64 holds."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -(2**53)), min(limits.max, 2**53)
        return random.integers(low, high, shape, endpoint=True).astype(dtype)
    x = random.normal(size=shape)
    if dtype.kind == "c":
        x = x + 1j * random.normal(size=shape)
    return (x > 0 if dtype.kind == "b" else x).astype(dtype)


def spectra(x):
    """The default chain, along the last axis."""
    windowed = x * get_window("hann", x.shape[-1])
    if np.iscomplexobj(x):
        return np.abs(np.fft.fftshift(np.fft.fft(windowed), axes=-1))
    return np.abs(np.fft.rfft(windowed))


def assert_close(got, expected):
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= TOLERANCE * np.abs(expected).max()


def sidecar(path):
    return json.loads(Path(f"{path}.json").read_text())


def sidecar_so_far(path):
    """The text of an open recording's JSON, which may not be there yet."""
    notes = Path(f"{path}.json")
    return notes.read_text() if notes.exists() else ""


def pipe_is_empty(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))) == (0,)


def wav_bytes(
    samples,
    encoding=1,
    bits=16,
    block=None,
    extra=b"",
    length=None,
    riff_length=None,
    before=b"",
    after=b"",
):
    """A mono WAV file at 8 kHz, with the lengths in its header as given."""
    block = block or bits // 8
    format = struct.pack("<HHIIHH", encoding, 1, 8000, 8000 * block, block, bits) + extra
    body = b"WAVEfmt " + struct.pack("<I", len(format)) + format + before
    body += b"data" + struct.pack("<I", len(samples) if length is None else length)
    body += samples + after
    return b"RIFF" + struct.pack("<I", len(body) if riff_length is None else riff_length) + body


def read_png(path):
    """A grey PNG's pixels."""
    content, chunks, at = Path(path).read_bytes(), {}, 8
    while at < len(content):
        size, name = struct.unpack_from(">I4s", content, at)
        chunks[name] = chunks.get(name, b"") + content[at + 8 : at + 8 + size]
        at += size + 12
    width, height, depth, colour = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, -1)
    assert colour == 0 and not rows[:, 0].any(), "only unfiltered grey is read here"
    return rows[:, 1:].copy().view(f">u{depth // 8}").reshape(height, width)
