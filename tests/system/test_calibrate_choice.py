"""`calibrate` installs the table that sharpens lines it did not fit, or none."""

import re

import numpy as np
import pytest
import scipy.signal

from harness.oct import GAUSSIAN, K, N, T, calibrate, fringes, start

THICK_GLASS = 150 * (T - 0.5) ** 2 - 60 * (T - 0.5) ** 3
EVEN_K = np.interp(T, K, np.arange(N))


def sharpness(lines, phase):
    turned = lines * scipy.signal.get_window("hann", N) * np.exp(-1j * phase)
    power = np.abs(np.fft.fft(turned, 2 * N)) ** 2
    return np.mean((power[:, :N] ** 2).sum(1) / power.sum(1) ** 2)


def tapes(first, last, strengths, fringe=None, lines=32):
    """Layers 22 bins apart, under a surface that slopes from one signed depth to another."""
    rng = np.random.default_rng(0)
    fringe = GAUSSIAN * np.exp(1j * THICK_GLASS) if fringe is None else fringe
    depths = (np.linspace(first, last, lines)[:, None] + 22 * np.arange(len(strengths)))[..., None]
    echoes = np.exp(1j * (2 * np.pi * depths * T + rng.uniform(0, 7, depths.shape)))
    amplitudes = np.array(strengths)[:, None] * rng.rayleigh(1, depths.shape)
    return np.real(fringe * (amplitudes * echoes).sum(1))


def recorded(sample):
    return sample + 40 * GAUSSIAN + np.random.default_rng(1).normal(0, 0.05, sample.shape)


def assert_refused(daemon, kind, *recordings, flags=()):
    generation = daemon.stream("oct")["generation"]
    refusal = calibrate(daemon, kind, *recordings, flags=flags, table="other.npy", expect=1)
    assert "nothing is saved or changed" in refusal.stderr
    assert daemon.stream("oct")["generation"] == generation
    assert not (daemon.path / "other.npy").exists()


@pytest.mark.parametrize(
    ("first", "last", "strengths"),
    [(-50, 110, (1, 0.2, 0.1)), (-30, 40, (1, 0.5, 0.3, 0.2)), (60, 130, (1, 0.2, 0.1))],
    ids=["crossing", "around-zero-delay", "layers"],
)
def test_a_stack_of_tapes_is_sharpened_once(start_daemon, first, last, strengths):
    daemon = start(start_daemon, fft_size=N)
    sample = tapes(first, last, strengths)
    said = calibrate(daemon, "dispersion", recorded(sample)).stdout
    assert "on 8 lines that no fit used" in said and "mirror" not in said

    right = sharpness(sample, THICK_GLASS)
    assert right > 3 * sharpness(sample, 0)
    assert sharpness(sample, np.load(daemon.path / "table.npy")) > 0.95 * right
    assert_refused(daemon, "dispersion", recorded(sample))


def test_a_real_fringe_that_crosses_zero_delay_is_sharpened(start_daemon, data):
    def load(name):
        line = np.load(data / "oct-pyoctcal" / f"{name}.npy").astype("f8")
        return np.interp(np.load(data / "oct-pyoctcal/derived_klinear.npy"), np.arange(N), line)

    mirror = load("mirror1") + load("dark_not") - load("dark_ref") - load("dark_sample1")
    fringe = scipy.signal.hilbert(mirror) * np.exp(1j * (THICK_GLASS - 2 * np.pi * 48.4 * T))
    sample = tapes(-40, 90, (0.1, 0.02, 0.01), fringe)
    daemon = start(start_daemon, fft_size=N)
    calibrate(daemon, "dispersion", sample + load("dark_ref"))
    table = np.load(daemon.path / "table.npy")
    assert sharpness(sample, table) > 0.9 * sharpness(sample, np.angle(fringe))


def test_a_phase_that_suits_only_the_fitted_lines_is_refused(start_daemon):
    lines = fringes(150, GAUSSIAN, k=T, glass=THICK_GLASS)
    lines[2::4] = fringes(150, GAUSSIAN, lines=2, k=T, glass=0)
    assert_refused(start(start_daemon, fft_size=N), "dispersion", lines)


@pytest.mark.parametrize(("method", "fit"), [("mirror", "the echo"), ("sample", "whole sample")])
def test_a_method_tries_its_own_fit_alone(start_daemon, method, fit):
    daemon = start(start_daemon, fft_size=N)
    lines = fringes(150, GAUSSIAN, k=T, glass=THICK_GLASS, noise=0.02)
    said = calibrate(daemon, "dispersion", lines, flags=("--method", method)).stdout
    ((figure, source),) = re.findall(r"([\d.]+) with (.*)", said)
    clean = lines - 2 * GAUSSIAN
    assert fit in source
    assert float(figure) == pytest.approx(sharpness(clean, THICK_GLASS) / sharpness(clean, 0), 0.02)


def test_a_method_that_does_not_suit_is_refused(start_daemon):
    daemon = start(start_daemon, fft_size=N)
    speckle = recorded(tapes(60, 130, [1] * 6, lines=8))
    for kind, recording, method, status, reason in [
        ("dispersion", speckle, "mirror", 1, "one clear reflector"),
        ("dispersion", fringes(100, lines=1), "sample", 1, "too few lines"),
        ("dispersion", speckle, "clock", 2, "auto, mirror or sample"),
        ("resample", speckle, "sample", 2, "auto, mirror or clock"),
        ("background", speckle, "mirror", 2, "for resample and dispersion"),
    ]:
        refusal = calibrate(daemon, kind, recording, flags=("--method", method), expect=status)
        assert reason in refusal.stderr


@pytest.mark.parametrize("lines", [1, 8])
def test_one_clock_fringe_gives_the_positions(start_daemon, lines):
    daemon = start(start_daemon, fft_size=N, dispersion="poly:0,-60,60")
    clock = fringes(220, lines=lines, noise=0.02, glass=0)
    assert "--method clock" in calibrate(daemon, "resample", clock, expect=1).stderr
    said = calibrate(daemon, "resample", clock, flags=("--method", "clock")).stdout
    assert ("no fit used" in said) == (lines > 1)
    assert np.load(daemon.path / "table.npy") == pytest.approx(EVEN_K, abs=0.1)
    assert_refused(daemon, "resample", clock, flags=("--method", "clock"))


def test_positions_that_are_even_in_k_are_kept(start_daemon):
    daemon = start(start_daemon, fft_size=N)
    mirrors = [fringes(depth, GAUSSIAN, noise=0.05) for depth in (90, -210)]
    for positions in (EVEN_K, EVEN_K[::-1], np.interp(0.2 + 0.6 * T, K, np.arange(N))):
        np.save(daemon.path / "even.npy", positions)
        daemon.ctl("set", "oct", f"resample={daemon.path}/even.npy")
        assert_refused(daemon, "resample", *mirrors)


def test_layers_that_pass_for_mirrors_give_no_positions(start_daemon):
    layers = recorded(tapes(60, 130, (1, 0.2, 0.1), lines=64))
    assert_refused(start(start_daemon, fft_size=N), "resample", layers)
