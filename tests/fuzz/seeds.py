"""Usage: seeds.py TARGET FOLDER. Writes a fuzz target's seeds, and its dictionary, into FOLDER."""

from __future__ import annotations

import io
import json
import re
import struct
import sys
from pathlib import Path
from typing import Any, Iterator

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PEERS = [bytes([peer]) for peer in range(4)]
NPY, RAW, WAV, SIGMF, CSV = range(5)
FIVE_SAMPLES, THREE_LINES, TWO_CHANNELS, PLANAR, MONO10P, CS16 = (1 << bit for bit in range(6))
NUMBERS = ["0", "-1", "65536", "16777216", "2147483648", "4294967295", "1e308", "1e-320", "nan"]


def npy(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def attach() -> Iterator[bytes]:
    layout = struct.Struct("<4sII64s64s16s5IQQI4xQI4x")
    for peer in PEERS:
        for role in range(3):
            for stream in (b"camera", b"spectra"):
                geometry = (b"mono12p", 33, 4, 1, 0)
                yield peer + layout.pack(b"sigp", 2, role, stream, b"me", *geometry, *[0] * 6)
        comes_back = (b"ci16_le", 16, 0, 2, 1, 7, 256, 9, 7, 9, 1)
        yield peer + layout.pack(b"sigp", 2, 0, b"radio", b"me", *comes_back)


def control() -> Iterator[bytes]:
    requests = [
        {"jsonrpc": "2.0", "id": 1, "method": "status"},
        {"jsonrpc": "2.0", "id": "a", "method": "health", "params": []},
        {"jsonrpc": "2.0", "id": None, "method": "get", "params": {"name": "camera"}},
        {"jsonrpc": "2.0", "method": "get", "params": {"name": "noise"}},
    ]
    for peer in PEERS:
        for request in [*requests, requests]:
            yield peer + json.dumps(request).encode() + b"\n"
    window = {"form": "table", "values": list(range(16))}
    changes: list[tuple[str, Any]] = [
        ("set", {"name": "noise", "settings": {"window": window, "hop": None, "bins": [1, 4]}}),
        ("set", {"name": "radio", "settings": {"samples": 32, "gain": [1, 2], "slots": "8"}}),
        ("add", {"kind": "pipeline", "name": "more", "settings": {"input": "camera"}}),
        ("remove", {"names": ["camera", "spectra"]}),
        ("reload", {}),
    ]
    for method, params in changes:
        change = {"jsonrpc": "2.0", "id": 2, "method": method, "params": params}
        yield PEERS[0] + json.dumps(change).encode()


def settings() -> Iterator[bytes]:
    for path in sorted((ROOT / "config").glob("*.conf")):
        yield re.sub(rb"(?m)^#.*\n", b"", path.read_bytes())
    daemon = {"engine": "cpu", "cpus": "0-1", "devices": "0,1", "memory_limit": "64MiB"}
    source = {"format": "s16", "samples": 4, "lines": 9, "channels": 2, "gain": "1,2", "bits": 12}
    chains: list[dict[str, Any]] = [
        {"length": 6, "hop": 3, "average": "all", "average_mode": "max", "channel": "1"},
        {"window": "kaiser:8", "background": "highpass:2", "fixed_pattern": "min-variance"},
        {"window": "tukey:0.5", "fft_size": 9, "spectrum": "centered", "bins": "1:7"},
        {"resample": "poly:0,3", "interpolation": "lanczos", "scale": "complex", "slots": 3},
        {"wait_for": "a b", "hold_timeout": 1.5, "consumers": "@1", "normalize": "rms"},
        {"window": "a.csv", "background": "a.csv", "dispersion": "a.csv"},
        {"resample": "wavelength:a.csv", "fixed_pattern": "a.csv", "spectrum": "full"},
    ]
    for chain in chains:
        sections = {"daemon": daemon, "input a": source, "pipeline b": {"input": "a", **chain}}
        lines = (
            f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
            for name, keys in sections.items()
        )
        yield "".join(lines).encode() + b"\0" + b"1\n2\n3\n4\n"
    real = {"form": "table", "values": [1, 2, 4, 8]}
    chains.append({"window": real, "resample": {**real, "form": "k"}, "channel": [0, 1]})
    chains.append({"fixed_pattern": {**real, "imag": [0, 1, 2, 3]}, "spectrum": "full"})
    for chain in chains:
        yield json.dumps({"daemon": daemon, "input": source, "pipeline": chain}).encode()


def table() -> Iterator[bytes]:
    yield b"1\n2.5\n-3e2\n"
    yield b"# a comment\n1, 2, 3, 4\n"
    yield b"\xef\xbb\xbfSample Number;Sample Value\r\n0;1,5\r\n1;2,5\r\n"
    yield b'"index","value"\n1,"0.5"\n2,"0.25"\n'
    yield b"(1+2j)\t(3-4j)\n"
    for kind in ("<f8", ">f4", "<f2", "<c8", ">c16", "<i8", "u1", "?"):
        yield npy(np.arange(3).astype(kind))
    yield npy(np.ones((3, 1)))


def riff(fields: bytes, samples: bytes) -> bytes:
    chunks = [(b"fmt ", fields), (b"LIST", b"INFO"), (b"data", samples)]
    body = b"".join(name + struct.pack("<I", len(data)) + data for name, data in chunks)
    return b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WAVE" + body


def wav(tag: int, channels: int, bits: int, more: bytes = b"") -> bytes:
    block = channels * bits // 8
    fields = struct.pack("<HHIIHH", tag, channels, 8000, 8000 * block, block, bits) + more
    return riff(fields, bytes(range(12 * block)))


def recording(container: str, padded: bool) -> dict[str, Any]:
    return {
        "sigpipe": "0.1.0",
        "version": 1,
        "kind": "input",
        "format": "u16",
        "samples": 4,
        "lines": 2,
        "channels": 1,
        "layout": "interleaved",
        "line_bits": 64,
        "settings": {"sample_rate": 8000, "bits": 12, "gain": [2]},
        "data": {"container": container, "padded": padded},
        "frames": [
            {"sequence": 0, "timestamp_ns": 5, "tag": 1, "lines": 2},
            {"sequence": 2, "lines": 1, "missed": 1},
        ],
        "end": {"missed": 1},
    }


def source() -> Iterator[bytes]:
    def seed(kind: int, flags: int, data: bytes, beside: Any = None) -> bytes:
        return (
            bytes([kind, flags]) + (json.dumps(beside).encode() if beside else b"") + b"\0" + data
        )

    for kind in ("<u2", ">f4", "<c8", "<i8", "<f2"):
        for shape in ((24,), (4, 6), (2, 3, 4)):
            array = np.arange(24).astype(kind).reshape(shape)
            yield seed(NPY, FIVE_SAMPLES if len(shape) == 1 else 0, npy(array))
    yield seed(NPY, 0, npy(np.asfortranarray(np.arange(24, dtype="<i2").reshape(2, 3, 4))))
    yield seed(NPY, TWO_CHANNELS | PLANAR, npy(np.ones((3, 2, 4), "u1")))
    yield seed(RAW, FIVE_SAMPLES | THREE_LINES | MONO10P, bytes(range(38)))
    yield seed(RAW, 0, bytes(range(24)), recording("raw", False))
    yield seed(NPY, 0, npy(np.ones((3, 4), "<u2")), recording("npy", False))
    yield seed(NPY, 0, npy(np.ones((2, 2, 4), "<u2")), recording("npy", True))
    pcm = bytes.fromhex("0100000000001000800000aa00389b71")
    yield seed(WAV, FIVE_SAMPLES, wav(0xFFFE, 2, 32, struct.pack("<HHI", 22, 24, 3) + pcm))
    yield seed(WAV, FIVE_SAMPLES | CS16, wav(1, 2, 16))
    for tag, bits in ((1, 8), (1, 24), (3, 32), (7, 8)):
        yield seed(WAV, FIVE_SAMPLES, wav(tag, 1, bits))
    adpcm = struct.pack("<HHIIHHHH", 0x11, 1, 8000, 7111, 8, 4, 2, 9)
    yield seed(WAV, FIVE_SAMPLES, riff(adpcm, bytes(24)))
    meta = {
        "global": {"core:datatype": "ci16_le", "core:sample_rate": 1e6, "core:trailing_bytes": 2},
        "captures": [
            {"core:sample_start": 0, "core:frequency": 1e8, "core:header_bytes": 4},
            {"core:sample_start": 5, "core:global_index": 5},
        ],
        "annotations": [{"core:label": 'a "b" \\', "core:sample_count": None}],
    }
    yield seed(SIGMF, FIVE_SAMPLES, bytes(range(66)), meta)
    yield seed(WAV, FIVE_SAMPLES, wav(1, 1, 16) + b"LIST\1\0\0\0x\0" + wav(1, 1, 16))
    yield seed(NPY, 0, 2 * npy(np.ones((3, 9), "u1")))
    for row in ("{0}e-3,{0}.5,-1\r\n", '12:00:0{0};"{0},5"\n', "{0} 1 2\n"):
        rows = "".join(map(row.format, range(6)))
        yield seed(CSV, FIVE_SAMPLES, f"Time (s),A,B\n{rows}End".encode())


# Each target's seeds, and the sources whose short strings make its dictionary.
TARGETS = {
    "attach": (attach, ["common/format/format.c"]),
    "control": (
        control,
        ["daemon/control/rpc.c", "daemon/config/load.c", "common/settings/keys.c"],
    ),
    "settings": (settings, ["common/settings/*.c", "daemon/config/*.c"]),
    "source": (
        source,
        ["client/files/read/*.c", "common/format/npy.c", "common/format/format.c"],
    ),
    "table": (table, ["common/format/npy.c", "common/tables/*.c"]),
}


def main(target: str, folder: Path) -> None:
    make_seeds, patterns = TARGETS[target]
    code = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    words = re.findall(r'"([\w:.<>|-]{2,24})"', code) + re.findall(r"[A-Z]+\((\w+)[,)]", code)

    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(make_seeds()):
        (folder / "seeds" / str(number)).write_bytes(data)
    (folder / "dictionary").write_text("".join(f'"{w}"\n' for w in sorted({*words, *NUMBERS})))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
