"""An imagined OCT instrument, and `calibrate` on its recordings."""

import numpy as np

from .daemon import section

N, PADDING = 1024, 16
FEW_SLOTS = {"slots": 4, "max_latest": 1}  # a daemon clears them all at its start
T = np.linspace(0, 1, N)
# A grating spectrometer, whose pixels are even in wavelength, and some glass in one arm.
K = 1 / (780 + 130 * T + 9 * T**2)
K = (K - K[0]) / (K[-1] - K[0])
GLASS = 38 * (K - 0.5) ** 2 - 21 * (K - 0.5) ** 3
FLAT, GAUSSIAN = np.ones(N), np.exp(-(((T - 0.47) / 0.27) ** 2))


def start(start_daemon, format="f32", lines=128, **pipeline):
    return start_daemon(
        section("input camera", format=format, samples=N, lines=lines, **FEW_SLOTS)
        + section(
            "pipeline oct", input="camera", **{"fft_size": N * PADDING, **FEW_SLOTS, **pipeline}
        )
    )


def fringes(depth, source=FLAT, lines=8, noise=0.0, seed=0, k=K, glass=GLASS):
    """A mirror at a signed depth in bins, with the phase wandering from line to line."""
    rng = np.random.default_rng([seed, int(abs(depth))])
    phase = 2 * np.pi * depth * k * (N - 1) / N + glass + rng.uniform(0, 7, (lines, 1))
    return source * (2 + np.cos(phase)) + noise * rng.standard_normal((lines, N))


def calibrate(daemon, kind, *recordings, flags=(), table="table.npy", **options):
    paths = [daemon.path / f"recording{i}.npy" for i in range(len(recordings))]
    for path, recording in zip(paths, recordings):
        np.save(path, recording)
    save = ("--save", daemon.path / table, "--force")
    return daemon.ctl("calibrate", "oct", kind, "--from", *paths, *save, *flags, **options)
