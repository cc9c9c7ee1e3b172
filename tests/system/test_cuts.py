"""A signal's results depend on the signal alone: not on its frames, nor on other pipelines."""

import numpy as np
import pytest

from harness.flow import Case, case_of, exchange, stream_section, verify
from model.chain import TOLERANCE, Gap

ROUNDING = 1e-6
SIGNAL = np.random.default_rng(3).integers(-20_000, 20_000, (2, 24_000))
CONTINUOUS = [
    {"length": 256, "hop": 64},
    {"length": 1000, "hop": 333, "background": "line-mean", "scale": "complex"},
    {"length": 4096, "hop": 1024, "average": 3, "scale": "db"},
    {"length": 6001, "hop": 3000, "background": "highpass:40"},
    {"length": 35, "hop": 90, "average": 50, "average_mode": "max"},
    {"length": 512, "hop": 100, "average": 17, "scale": "power"},
    {"length": 128, "hop": 64, "average": "all", "normalize": "rms"},
]


def cut(samples, lines, pipelines, ragged=False):
    case = case_of(SIGNAL.reshape(2, -1, samples).swapaxes(0, 1), "s16", *pipelines, lines=lines)
    if ragged:
        whole = np.concatenate(case.frames)
        borders = np.cumsum(np.random.default_rng(lines).integers(1, lines + 1, len(whole)))
        case.frames = np.split(whole, borders[borders < len(whole)])
    return case


def assert_same_results(cases):
    """Bit for bit, but that the cut may change the rounding of a mean."""
    for index, pipeline in enumerate(cases[0].pipelines):
        for case in cases[1:]:
            one, other = case.lines(index), cases[0].lines(index)
            if "average" not in pipeline or pipeline.get("average_mode") == "max":
                same = one.tobytes() == other.tobytes()
            elif pipeline.get("scale") == "db":
                same = (abs(one - other) <= 10 * np.log10(1 + ROUNDING) + np.spacing(other)).all()
            else:
                same = np.allclose(one, other, rtol=ROUNDING, atol=0)
            assert same, f"{pipeline} differs between {case.input} and {cases[0].input}"


@pytest.mark.sanitize
def test_a_continuous_signal_gives_the_same_results_however_it_is_cut(engine):
    # In the last two, a line spans up to 150 frames: far more than the input has slots.
    shapes = [(24_000, 1), (1000, 5), (750, 1), (1, 3000), (40, 1)]
    cases = [cut(*shape, CONTINUOUS) for shape in shapes]
    cases += [cut(*shape, CONTINUOUS, ragged=True) for shape in [(100, 30), (8, 20)]]
    assert_same_results(verify(engine, cases))


def test_averages_of_whole_lines_are_the_same_however_they_are_cut(engine):
    pipelines = [{}, {"average": 7}, {"average": 64, "scale": "db"}, {"average": "all"}]
    cases = [cut(120, lines, pipelines) for lines in (200, 64, 7, 1)]
    assert_same_results(verify(engine, [*cases, cut(120, 33, pipelines, ragged=True)]))


def test_long_lines_are_right_where_frames_wait_for_their_run_or_window(engine):
    signal = np.random.default_rng(5).integers(0, 4096, (23, 1 << 16))
    pipelines = [
        {"average": 3, "scale": "db"},
        {"average": "all", "average_mode": "max"},
        {"length": 50_000, "hop": 30_001, "average": 7},
    ]
    pipelines = [{**pipeline, "slots": 16} for pipeline in pipelines]
    shapes = [("mono12p", 1), ("u16", 4)]
    verify(engine, [case_of(signal, name, *pipelines, lines=n, slots=16) for name, n in shapes])


def test_pipelines_on_one_input_give_what_each_gives_alone(engine):
    pipelines = [
        {"scale": "complex"},
        {"average": 4, "bins": "0:64", "scale": "db", "output": "u8", "range": "90:120"},
        {"channel": [1], "length": 1024, "hop": 300},
        {"background": "frame-mean", "resample": "poly:0,1100,99", "dispersion": "poly:0,0,9"},
    ]
    together, *alone = verify(
        engine, [cut(1200, 5, pipelines), *(cut(1200, 5, [pipeline]) for pipeline in pipelines)]
    )
    for index, case in enumerate(alone):
        if "average" in pipelines[index]:  # frames may be batched otherwise, and a code may tip
            assert abs(together.lines(index).astype(int) - case.lines()).max() <= 1
        else:
            assert together.lines(index).tobytes() == case.lines().tobytes()


def test_no_line_or_run_crosses_a_gap(engine):
    input = {"format": "f32", "samples": 10, "lines": 1}
    before, after = np.full((1, 1, 10), 1.0), np.full((1, 1, 10), 3.0)
    pipeline = {"length": 20, "hop": 10, "window": "rect", "bins": "0:1", "average": 3}
    case = Case(input, [*[before] * 5, Gap(2), *[after] * 3, Gap(4)], [pipeline])
    verify(engine, [case])
    frames, end = case.received[0]
    assert [(f.sequence, f.missed, f.averaged) for f in frames] == [(3, 0, 3), (4, 0, 1), (9, 2, 2)]
    assert case.lines().ravel() == pytest.approx([20, 20, 60], rel=TOLERANCE)
    assert end.missed == 4


def test_a_second_producer_inherits_nothing_from_the_first(engine, start_daemon):
    case = cut(1000, 5, [{"length": 4096, "hop": 1024, "average": 3}])
    config = stream_section(None, "input", "adc", case.input)
    config += stream_section(None, "pipeline", "psd", {"input": "adc", **case.pipelines[0]})
    daemon = start_daemon(config, engine)

    def one_run():
        ((frames, _),) = exchange(daemon, {"adc": (case.input, case.frames)}, ["psd"])
        labels = [(frame.sequence, frame.averaged) for frame in frames]
        return labels, np.concatenate([frame.values for frame in frames])

    labels, values = one_run()
    assert [averaged for _, averaged in labels] == [3, 3, 3, 3, 2]
    labels_again, values_again = one_run()
    assert labels_again == labels
    np.testing.assert_allclose(values_again, values, rtol=ROUNDING)
