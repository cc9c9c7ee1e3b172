"""The sample formats, and how raw values become a frame's bytes."""

from dataclasses import dataclass
from typing import Callable

import numpy as np


def bit_stream(codes, bits, order):
    """The low `bits` bits of each code in turn, one a byte, along the last axis."""
    places = np.arange(bits) if order == "little" else np.arange(bits)[::-1]
    spread = (codes.astype(np.int16).view(np.uint16)[..., None] >> places.astype(np.uint16)) & 1
    return spread.astype(np.uint8).reshape(*codes.shape[:-1], -1)


def pack_whole_bytes(codes, format):
    order = ">" if format.name.endswith("be") else "<"
    if format.bits == 24:
        words = codes.astype(order + "i4").view(np.uint8).reshape(*codes.shape, 4)
        return (words[..., 1:] if order == ">" else words[..., :3]).reshape(len(codes), -1)
    return codes.astype(f"{order}{format.kind}{format.bits // 8}").view(np.uint8)


def pack_lsb_first(codes, format):
    return np.packbits(bit_stream(codes, format.bits, "little"), axis=-1, bitorder="little")


def pack_msb_first(codes, format):
    return np.packbits(bit_stream(codes, format.bits, "big"), axis=-1, bitorder="big")


def pack_gige(codes, format):
    """A pair's high bytes stand around one byte that has a nibble for each one's low bits."""
    low_bits = format.bits - 8
    high, low = np.divmod(codes.astype(np.int64), 1 << low_bits)
    triples = [high[:, 0::2], low[:, 0::2] + 16 * low[:, 1::2], high[:, 1::2]]
    return np.stack(triples, axis=-1).astype(np.uint8).reshape(len(codes), -1)


def pack_mipi(codes, format):
    """A group's high bytes come first, then all its low bits."""
    low_bits = format.bits - 8
    groups = codes.astype(np.int64).reshape(len(codes), -1, format.group)
    lows = np.packbits(bit_stream(groups, low_bits, "little"), axis=-1, bitorder="little")
    highs = (groups >> low_bits).astype(np.uint8)
    return np.concatenate([highs, lows], axis=-1).reshape(len(codes), -1)


def pack_iiqq(codes, format):
    """Two samples' I come first, then their Q."""
    groups = codes.astype("<i2").reshape(len(codes), -1, 2, 2).swapaxes(2, 3)
    return np.ascontiguousarray(groups).reshape(len(codes), -1).view(np.uint8)


@dataclass(frozen=True)
class Format:
    name: str
    kind: str  # NumPy's letter: u, i or f
    bits: int  # of a real sample, or of I and of Q
    complex: bool = False
    packer: Callable = pack_whole_bytes
    group: int = 1  # a line holds whole groups of this many samples

    @property
    def limits(self):
        """An integer format's least and greatest value."""
        low = -(1 << (self.bits - 1)) if self.kind == "i" else 0
        return low, low + (1 << self.bits) - 1


def plain_format(name):
    letter, bits = name.lstrip("c")[0], int(name.strip("cusfbe"))
    return Format(name, {"s": "i"}.get(letter, letter), bits, name.startswith("c"))


ONE_BYTE = ("u8", "s8", "cu8", "cs8")
WIDE = ("u16", "s16", "s24", "s32", "u32", "f32", "f64", "cs16", "cs24", "cs32", "cf32", "cf64")
FORMATS = {
    format.name: format
    for format in (
        *map(plain_format, [*ONE_BYTE, *WIDE, *(name + "be" for name in WIDE)]),
        Format("mono10p", "u", 10, packer=pack_lsb_first),
        Format("mono12p", "u", 12, packer=pack_lsb_first),
        Format("mono14p", "u", 14, packer=pack_lsb_first),
        Format("mono10packed", "u", 10, packer=pack_gige, group=2),
        Format("mono12packed", "u", 12, packer=pack_gige, group=2),
        Format("raw10", "u", 10, packer=pack_mipi, group=4),
        Format("raw12", "u", 12, packer=pack_mipi, group=2),
        Format("raw14", "u", 14, packer=pack_mipi, group=4),
        Format("msb12", "u", 12, packer=pack_msb_first, group=2),
        Format("cs12", "i", 12, complex=True, packer=pack_lsb_first),
        Format("cs16iiqq", "i", 16, complex=True, packer=pack_iiqq, group=2),
    )
}


def line_bytes(input):
    """The least `line_stride`."""
    format = FORMATS[input["format"]]
    values = input["samples"] * input.get("channels", 1) * (2 if format.complex else 1)
    stored_bits = 12 if format.packer is pack_gige else format.bits
    return (values * stored_bits + 7) // 8


def pack(input, frame):
    """The bytes of a frame. Padding is 0xff, so that reading it shows."""
    format = FORMATS[input["format"]]
    if input.get("layout") != "planar":
        frame = frame.transpose(0, 2, 1)
    if format.complex:
        frame = np.stack([frame.real, frame.imag], axis=-1)
    # With no stride nothing marks a line's end, so a line may start inside a byte.
    rows = len(frame) if "line_stride" in input else 1
    packed = format.packer(np.ascontiguousarray(frame).reshape(rows, -1), format)
    padding = input.get("line_stride", packed.shape[1]) - packed.shape[1]
    return np.pad(packed, ((0, 0), (0, padding)), constant_values=0xFF).ravel()
