#!/usr/bin/python3
"""What the instruments in config/ would record of simple scenes, from physics alone.

scripts/scenes.py FOLDER writes the files that docs/examples.md uses.
"""

from __future__ import annotations

import argparse
import wave
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LIGHT_SPEED = 299_792_458.0

OCT_LINES = 500
OCT_WAVELENGTHS = np.linspace(800e-9, 880e-9, 2048)
OCT_VESSEL = (5e-4, 5e-4)  # from the middle of a scan 4 mm wide, and under the surface, in m

SDR_RATE = 2.4e6
SDR_CARRIER = (300e3, 0.1)  # its offset in Hz and its amplitude, of full scale
SDR_NOISE = 0.02  # the deviation of I and of Q, of full scale

RADAR_RATE, RADAR_SLOPE, RADAR_WAVELENGTH = 10e6, 30e12, LIGHT_SPEED / 77e9
RADAR_CHIRP_PERIOD, RADAR_BURST_PERIOD = 60e-6, 0.05
RADAR_BEARING = np.radians(20)  # of every target; the antennas are half a wavelength apart
# Range at the start in m, speed in m/s, amplitude of full scale.
RADAR_TARGETS = {
    "post": (8.0, 0.0, 0.2),
    "wall": (30.0, 0.0, 0.1),
    "walker": (12.0, 1.5, 0.01),
    "cyclist": (45.0, -6.0, 0.02),
}

VIBRATION_RATE = 25_600
VIBRATION_VOLTS = np.array([10.2e-3, 9.9e-3, 10.4e-3])  # per m/s^2, for x, y and z
VIBRATION_SHAFT = 50  # its rated speed in Hz, at which it shakes by 2.3 mm/s
VIBRATION_ORDERS = {1: 0.7, 2: 0.4, 3: 0.25, 23: 1.0}  # turns of the shaft: RMS in m/s^2 then
VIBRATION_NOISE = 0.2  # RMS in m/s^2
RUN_UP = (20, 10, 80)  # its seconds, and the shaft's first and last speed in Hz
BEARING_FAULT = 177  # knocks a second
BEARING_RING = (6000, 0.6e-3, 3.0)  # after each knock: its frequency, its decay in s, and m/s^2

TELESCOPE_RATE = 2.048e6
TELESCOPE_NOISE = 0.1  # the deviation of I and of Q in each feed, of full scale
TELESCOPE_CARRIER = (-300e3, 0.2, 0.1 * np.exp(1j))  # its offset in Hz, and amplitudes in X and Y


def quantised(signal: Array, dtype: str) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(np.rint(signal), limits.min, limits.max), dtype)


def interleaved(signal: Array) -> Array:
    return np.stack([signal.real, signal.imag], axis=-1)


def oct_surface() -> Array:
    """The depth of the sample's surface under each line, in m of air."""
    across = np.linspace(-1, 1, OCT_LINES)
    return np.asarray(0.5e-3 + 0.25e-3 * across**2 + 0.1e-3 * across + 2e-5 * np.sin(9 * across))


def oct_b_scans(repeats: int) -> bytes:
    """A bright surface over layers of scatterers, with a vessel whose blood is new in each scan."""
    rng = np.random.default_rng(1)
    k = 2 * np.pi / OCT_WAVELENGTHS
    t = (k - k[0]) / (k[-1] - k[0])
    below = np.arange(0, 1.7e-3, 2e-6)
    across = np.linspace(-2e-3, 2e-3, OCT_LINES)[:, None]
    layers = np.select([below < 3e-5, below < 2e-4, below < 3e-4], [0.0, 1.0, 0.25], 1.6)
    vessel = np.hypot((across - OCT_VESSEL[0]) / 2, below - OCT_VESSEL[1]) <= 1e-4
    strength = 1.2e-3 * layers * np.exp(-below / 3e-4)
    echoes = rng.normal(size=(OCT_LINES, len(below), 2)) @ [1, 1j] * strength * ~vessel
    echoes[:, 0] = 0.02 * np.exp(2j * np.pi * rng.random(OCT_LINES))  # rough to a wavelength
    # k falls from pixel to pixel, so a fringe of rising phase has a minus sign.
    delays = np.exp(-2j * np.outer(below, k)).astype("c8")
    surface = np.exp(60j * t * (t - 1) - 2j * np.outer(oct_surface(), k)).astype("c8")
    fields = np.stack([echoes.astype("c8") @ delays] * repeats)
    lines, depths = vessel.any(axis=1), vessel.any(axis=0)
    blood = (strength * vessel / 2)[lines][:, depths]
    fields[:, lines] += (rng.normal(size=(repeats, *blood.shape, 2)) @ [1, 1j] * blood) @ delays[
        depths
    ]
    source = 2800 * np.exp(-(((OCT_WAVELENGTHS - 840e-9) / 45e-9) ** 2))
    return quantised(rng.normal(source * (1 + 2 * (fields * surface).real), 3), "<u2").tobytes()


def sdr_band(lines: int) -> bytes:
    """A carrier, an FM station and a transmitter that hops, over noise."""
    rng = np.random.default_rng(2)
    t = np.arange(lines * 1024) / SDR_RATE
    offset, amplitude = SDR_CARRIER
    programme = 75e3 * np.sin(2 * np.pi * 1.3 * t) * np.sin(2 * np.pi * 800 * t)
    channels = rng.choice(np.arange(550e3, 1000e3, 50e3), size=int(t[-1] / 0.1) + 1)
    signal = amplitude * np.exp(2j * np.pi * offset * t)
    signal += 0.3 * np.exp(2j * np.pi * np.cumsum(programme - 600e3) / SDR_RATE)
    signal += 0.03 * np.exp(2j * np.pi * channels[(t / 0.1).astype(int)] * t)
    return quantised(rng.normal(interleaved(signal), SDR_NOISE) * 128 + 127.5, "u1").tobytes()


def radar_bursts(bursts: int) -> bytes:
    """RADAR_TARGETS, seen by four antennas in bursts of 64 chirps."""
    rng = np.random.default_rng(3)
    starts = np.arange(bursts)[:, None] * RADAR_BURST_PERIOD + np.arange(64) * RADAR_CHIRP_PERIOD
    within = np.arange(256) / RADAR_RATE
    beat = np.zeros((starts.size, 1, len(within)), complex)
    for start, speed, amplitude in RADAR_TARGETS.values():
        distance = (start + speed * starts).reshape(-1, 1, 1)
        turns = 2 * distance * (RADAR_SLOPE * within / LIGHT_SPEED + 1 / RADAR_WAVELENGTH)
        beat += amplitude * np.exp(2j * np.pi * turns)
    antennas = np.exp(1j * np.pi * np.sin(RADAR_BEARING) * np.arange(4))[:, None]
    return quantised(rng.normal(interleaved(beat * antennas), 0.002) * 32768, "<i2").tobytes()


def telescope(lines: int) -> bytes:
    """A polarised carrier, over noise that the two feeds do not share."""
    rng = np.random.default_rng(5)
    offset, *amplitudes = TELESCOPE_CARRIER
    carrier = np.exp(2j * np.pi * offset / TELESCOPE_RATE * np.arange(lines * 1024))
    feeds = interleaved(np.outer(carrier, amplitudes))
    return quantised(rng.normal(feeds, TELESCOPE_NOISE) * 128, "i1").tobytes()


def knocks(samples: int, rate_hz: float) -> Array:
    """The housing's ringing, when a flaw in a bearing is struck so many times a second."""
    hz, decay, peak = BEARING_RING
    since = np.arange(samples) / VIBRATION_RATE % (1 / rate_hz)
    return np.asarray(peak * np.exp(-since / decay) * np.sin(2 * np.pi * hz * since))


def vibration(seconds: int, first_hz: float, last_hz: float, fault_hz: float = 0) -> bytes:
    """A gearbox whose shaft goes from one speed to another. Every axis shakes alike."""
    rng = np.random.default_rng(4)
    speed = np.linspace(first_hz, last_hz, seconds * VIBRATION_RATE)
    angle = 2 * np.pi * np.cumsum(speed) / VIBRATION_RATE
    tones = sum(rms * np.sqrt(2) * np.sin(n * angle) for n, rms in VIBRATION_ORDERS.items())
    tones *= (speed / VIBRATION_SHAFT) ** 2  # as the force of an unbalance does
    if fault_hz:
        tones += knocks(len(angle), fault_hz)
    acceleration = rng.normal(tones, VIBRATION_NOISE, (3, len(angle))).T
    codes = quantised(acceleration * VIBRATION_VOLTS / 5 * 2**23, "<i4")
    return np.ascontiguousarray(codes).view("u1").reshape(-1, 4)[:, :3].tobytes()


def write_wav(path: Path, recording: bytes) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((3, 3, VIBRATION_RATE, 0, "NONE", ""))
        file.writeframes(recording)


def write_files(folder: Path) -> None:
    """Those that the commands of docs/examples.md name."""
    spectra = np.frombuffer(oct_b_scans(1), "<u2").reshape(OCT_LINES, -1)
    np.save(folder / "spectra.npy", spectra)
    np.savetxt(folder / "pixels.csv", OCT_WAVELENGTHS * 1e9)
    (folder / "band.cu8").write_bytes(sdr_band(2048))
    (folder / "adc.raw").write_bytes(radar_bursts(1))
    write_wav(folder / "run-up.wav", vibration(*RUN_UP))
    write_wav(folder / "steady.wav", vibration(4, VIBRATION_SHAFT, VIBRATION_SHAFT))
    write_wav(folder / "bearing.wav", vibration(4, VIBRATION_SHAFT, VIBRATION_SHAFT, BEARING_FAULT))


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes the files that docs/examples.md uses.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    write_files(folder)


if __name__ == "__main__":
    main()
