"""What `min-variance` does with samples that are no numbers."""

import numpy as np
import pytest

from harness.flow import case_of, flow, verify
from model.chain import TOLERANCE

LINES, RUN_LINES = 38, 4  # nine runs, and two lines left over
QUIETEST = 5
SIZES = (100, 1024)  # on a GPU, one for each path
PATTERN = {"fixed_pattern": "min-variance", "window": "rect"}


def frame_of(samples):
    """A fixed line under noise, which is far weaker in the run QUIETEST and next weakest in 7."""
    random = np.random.default_rng(samples)
    noise = random.normal(size=(LINES, samples))
    noise[QUIETEST * RUN_LINES :][:RUN_LINES] *= 1e-6
    noise[7 * RUN_LINES :][:RUN_LINES] *= 1e-3
    return (random.normal(size=samples) + noise).astype(np.float32)


def with_value(frame, lines, value):
    frame = frame.copy()
    frame[lines, 7] = value
    return frame


def lines_with_nan(results):
    return np.flatnonzero(np.isnan(results).any(axis=(1, 2))).tolist()


@pytest.mark.parametrize("lines", [[0], [21], [35], [37], range(0, 32, RUN_LINES)], ids=str)
def test_a_nan_spoils_only_its_line(engine, lines):
    as_u8 = {**PATTERN, "scale": "db", "output": "u8", "range": "-400:100"}
    pipelines = [PATTERN, {**PATTERN, "scale": "complex"}, as_u8]
    cases = [case_of(with_value(frame_of(n), lines, np.nan), "f32", *pipelines) for n in SIZES]
    for case in verify(engine, cases):
        assert lines_with_nan(case.lines(0)) == lines_with_nan(case.lines(1)) == [*lines]
        assert np.flatnonzero(case.lines(2).min(axis=(1, 2)) == 0).tolist() == [*lines]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_the_next_quietest_run_takes_the_place_of_a_spoiled_one(engine, value):
    line = QUIETEST * RUN_LINES
    pipeline = {**PATTERN, "scale": "complex"}
    cases = [case_of(with_value(frame_of(n), line, value), "f32", pipeline) for n in SIZES]
    flow(engine, cases)
    for samples, case in zip(SIZES, cases):
        spectra = np.fft.rfft(frame_of(samples).astype(float))
        expected = spectra - spectra[7 * RUN_LINES :][:RUN_LINES].mean(axis=0)
        errors = np.delete(abs(case.lines()[:, 0] - expected), line, axis=0)
        assert errors.max() <= TOLERANCE * abs(spectra).max()


def test_a_frame_with_no_clean_run_is_nan_and_the_next_is_not(engine):
    cases = []
    for frame in map(frame_of, SIZES):
        in_every_run = with_value(frame, range(0, LINES, RUN_LINES), np.nan)
        in_one_line = with_value(frame, 3, np.nan)
        for spoiled, more in [(in_every_run, {}), (in_one_line, {"background": "frame-mean"})]:
            signal = np.vstack([spoiled, frame])
            cases.append(case_of(signal, "f32", {**PATTERN, **more}, lines=LINES))
    for case in verify(engine, cases):
        assert lines_with_nan(case.lines()) == [*range(LINES)]
