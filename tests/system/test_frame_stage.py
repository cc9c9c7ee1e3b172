"""What the random cases of the steps across lines, channels and frames do not reach."""

import numpy as np

from harness.flow import case_of, verify

COMBINATIONS = [
    {"line_fft": "auto", "combine": "sum", "detect": "cfar:1,2,4"},
    {"channel_fft": 5, "scan": "sinusoid", "combine": "sum", "average": 5, "bands": ["3:60"]},
    {"average": 4, "average_mode": "pulse-pair", "bands": ["0:9", "20:50"]},
    {"average": 5, "average_mode": "pulse-pair", "scale": "db"},
    {"repeats": 2, "bands": ["0:64"], "band_mode": "max"},
    {"repeats": 2, "repeat_mode": "speckle"},
    {"repeats": 2, "repeat_mode": "decorrelation"},
    {"bands": ["0:9", "5:64"], "weighting": np.linspace(-2, 2, 64)},
    {"average": 5, "bands": ["0:9"], "weighting": np.linspace(-2, 2, 64)},
    {"average": 5, "average_mode": "min"},
    {"average": 5, "average_mode": "kurtosis"},
    {"average": 5, "combine": "h1"},
    {"average": 5, "combine": "coherence", "bands": ["3:60"]},
]


def noise(*shape):
    rng = np.random.default_rng(1)
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def test_magnitudes_whose_squares_leave_float32_and_a_nan_pass_every_step(engine):
    spoiled = noise(24, 2, 64)
    spoiled[7, 1, 30] = np.nan
    signals = [noise(24, 2, 64) * 1e33, noise(24, 2, 64) * 1e-30, spoiled]
    pipelines = [{"spectrum": "full", **pipeline} for pipeline in COMBINATIONS]
    cases = verify(engine, [case_of(signal, "cf32", *pipelines, lines=12) for signal in signals])
    assert len(cases[0].lines(0)) == len(cases[1].lines(0)) > 0
    assert all(np.isnan(cases[2].lines(i)).any() for i in range(1, len(pipelines)))


def test_cfar_trains_on_hundreds_of_cells_of_a_long_line(engine):
    each = {"detect": "cfar:3,200,5", "max_detections": 4000}
    (case,) = verify(
        engine, [case_of(noise(3, 9000), "cf32", each, {**each, "average": 3}, lines=1)]
    )
    assert len(case.lines(0)) > len(case.lines(1)) > 10


def test_groups_of_frames_larger_than_a_cache_keep_their_lines_in_order(engine):
    scanned = {"flip": "odd", "scan": "sinusoid", "repeats": 2, "repeat_mode": "decorrelation"}
    verify(engine, [case_of(noise(84, 2048), "cf32", scanned, {**scanned, "average": 2}, lines=42)])
