"""Standard bands and weightings give the levels that an analyser would."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from harness.flow import case_of, verify
from model.draw import WINDOWS

RATE = 48_000
# IEC 61672-1, table 3, in dB at the centres of the thirds from 10 Hz to 20 kHz.
CENTRES = 1000 * 10 ** (np.arange(-20, 14) / 10)
TABLE = {
    "a": "-70.4 -63.4 -56.7 -50.5 -44.7 -39.4 -34.6 -30.2 -26.2 -22.5 -19.1 -16.1 -13.4 -10.9 -8.6"
    " -6.6 -4.8 -3.2 -1.9 -0.8 0 0.6 1.0 1.2 1.3 1.2 1.0 0.5 -0.1 -1.1 -2.5 -4.3 -6.6 -9.3",
    "c": "-14.3 -11.2 -8.5 -6.2 -4.4 -3.0 -2.0 -1.3 -0.8 -0.5 -0.3 -0.2 -0.1 0 0"
    " 0 0 0 0 0 0 0 -0.1 -0.2 -0.3 -0.5 -0.8 -1.3 -2.0 -3.0 -4.4 -6.2 -8.5 -11.2",
}


def tone(hz, rms, lines, samples):
    t = np.arange(lines * samples).reshape(lines, samples) / RATE
    return rms * np.sqrt(2) * np.sin(2 * np.pi * hz * t)


# With bins of 5.9 Hz, the first third is that of 25 Hz, and the first octave that of 16 Hz.
@pytest.mark.parametrize(("bands", "at", "count"), [("third-octave", 15, 29), ("octave", 6, 11)])
def test_a_calibrators_tone_reads_94_db_in_its_band_with_every_window(engine, bands, at, count):
    samples, pascals = 8192, 20e-6 * 10 ** (94 / 20)
    shaped = ["kaiser:9", "tukey:0.5", "gaussian:1000", np.bartlett(samples)]
    level = {"bands": bands, "scale": "db", "db_reference": 20e-6}
    pipelines = [
        {**level, "window": window, "normalize": normalize, "average": average}
        for window in WINDOWS + shaped
        for normalize, average in (("rms", 1), ("density", 2))
    ]
    signal = tone(1000, pascals, 2, samples)  # between two bins
    (case,) = verify(engine, [case_of(signal, "f32", *pipelines, sample_rate=RATE)])
    for i, pipeline in enumerate(pipelines):
        levels = case.lines(i)[:, 0]
        leak = 0.05 if pipeline["window"] is WINDOWS[0] else 0.002  # that of rect reaches further
        assert levels.shape[1] == count
        assert levels[:, at] == pytest.approx(94, abs=leak), pipeline
        assert np.delete(levels, at, axis=1).max() < 94 - 20


def test_a_and_c_match_the_standards_table(engine):
    impulse = np.eye(1, 32768)
    pipelines = [{"window": "rect", "weighting": kind, "scale": "db"} for kind in TABLE]
    (case,) = verify(engine, [case_of(impulse, "f32", *pipelines, sample_rate=RATE)])
    hz = np.fft.rfftfreq(impulse.size, 1 / RATE)
    for i, table in enumerate(TABLE.values()):
        levels = CubicSpline(np.log(hz[1:]), case.lines(i)[0, 0, 1:])(np.log(CENTRES))
        assert levels == pytest.approx(np.array(table.split(), float), abs=0.0501)


def test_an_acceleration_gives_its_velocity_and_its_displacement(engine):
    hz, velocity = 187.5, 4.5e-3  # on bin 8
    turn = 2 * np.pi * hz
    pipelines = [
        {"weighting": kind, "normalize": "rms", "span": "150:1000"}
        for kind in ("velocity", "displacement")
    ]
    signal = tone(hz, velocity * turn, 1, 2048)
    (case,) = verify(engine, [case_of(signal, "f32", *pipelines, sample_rate=RATE)])
    peaks = [case.lines(i)[0, 0, 1] for i in range(2)]
    assert peaks == pytest.approx([velocity, velocity / turn], rel=1e-5)
