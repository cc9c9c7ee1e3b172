"""`process` with pipelines that read pipelines, filter banks and products of channels."""

import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import coherence, csd, get_window

from harness import section
from harness.files import assert_close, noise, spectra
from harness.written import need

RATE = 8000
X = noise(5003, "<f4")
TREE = (
    section("input adc", format="f32", samples=1000, lines=2, sample_rate=RATE)
    + section("pipeline level", input="adc", length=16, hop=8, bins="3:4", wait_for="somebody")
    + section("pipeline envelope", input="level", length=50, hop=25)
    + section("pipeline peaks", input="envelope", transform="none", span="100:300", scale="db")
    + section("pipeline pairs", input="adc", repeats=2)
    + section("pipeline fours", input="pairs", transform="none", repeats=2)
    + section("pipeline wrong", input="adc", bins="0:9999")
    + section("pipeline below", input="wrong", transform="none")
)


def segments(x, length, hop):
    return sliding_window_view(x, length)[::hop]


@pytest.fixture
def tree(process, save):
    config = save(TREE.encode(), "tree.conf")

    def run(x, name, *flags, **options):
        return process(save(x), "--config", config, "--pipeline", name, *flags, **options)

    return run


def test_a_tree_runs_to_the_last_sample_and_flags_override_its_ends(tree, process):
    level = spectra(segments(X, 16, 8))[:, 3]
    assert_close(tree(X, "envelope"), spectra(segments(level, 50, 25)))
    # 624 levels make 23 segments, which end with level 599 and so with sample 4807.
    assert "left out 195 samples" in process.said
    x = np.r_[X, X[:5]]
    envelope = spectra(segments(spectra(segments(2 * x, 16, 8))[:, 3], 50, 25))
    assert_close(tree(x, "peaks", "--gain", 2, "--scale", "magnitude"), envelope[:, 5:15])
    assert len(envelope) == 24 and "left out" not in process.said
    notes = process.sidecar
    assert (notes["axis"]["first"], notes["axis"]["step"]) == (100, 20)
    assert [stream["name"] for stream in notes["input"]["lineage"]] == ["adc", "level", "envelope"]
    assert (notes["line_step"], notes["sample_seconds"]) == (200, 1 / RATE)


def test_a_configs_signal_stays_one_where_its_segments_divide_its_lines(tree, process):
    levels = tree(X, "level", "--length", 40, "--hop", 40)
    assert_close(levels, spectra(segments(X, 40, 40))[:, 3:4])
    assert process.sidecar["line_axis"]["step"] == 40 / RATE


def test_groups_of_groups_keep_their_frames_and_count_the_rest(tree, process):
    x = noise((9, 2, 1000), "<f4")
    expected = np.sqrt((spectra(x[:8]) ** 2).reshape(2, 4, 2, -1).mean(axis=1))
    assert_close(tree(x, "fours"), expected)
    assert "left out 1 frame that made no whole group of --repeats 4" in process.said


def test_a_refusal_names_the_pipeline_to_blame(tree):
    assert "envelope, one of whose segments takes 50 values" in tree(X[:400], "peaks", expect=2)
    line = TREE.splitlines().index("bins = 0:9999") + 1
    assert f"tree.conf:{line}" in tree(X, "below", expect=2)


@pytest.mark.parametrize(
    ("x", "flags", "hop", "left_out"),
    [
        (X, "--samples 32", 32, 11),
        (X, "--length 32 --hop 25", 25, 0),
        (X[:4992].reshape(-1, 32), "", 32, 0),
        (X[:4992].reshape(4, -1, 32), "", 32, 0),
    ],
)
def test_a_filter_bank_gives_every_line_that_has_all_its_taps(
    process, save, x, flags, hop, left_out
):
    window = get_window("hann", 128) * np.sinc((np.arange(128) + 0.5) / 32 - 2)
    folded = (segments(x.ravel(), 128, hop) * window).reshape(-1, 4, 32).sum(axis=1)
    assert_close(process(save(x), "--polyphase", 4, *flags.split()), abs(np.fft.rfft(folded)))
    assert f"left out {left_out} " in process.said if left_out else "left out" not in process.said


def test_cross_spectra_of_rows_or_variables_equal_scipys_to_the_last_segment(process, save):
    y = np.convolve(X, [1, 0.5], "same").astype("<f4") + noise(len(X), "<f4", seed=2)
    flags = ["--length", 100, "--hop", 43, "--average", "all", "--background", "line-mean"]
    flags += ["--sample-rate", RATE, "--normalize", "density", "--combine"]
    shape = {"fs": RATE, "nperseg": 100, "noverlap": 57}
    pair = X.astype(float), y.astype(float)
    assert_close(process(save(np.stack([X, y])), *flags, "cross")[0, 1], csd(*pair, **shape)[1])
    assert "left out 1 sample of each channel" in process.said
    arrays = save(b"", "both.npz")
    np.savez(arrays, force=X, response=y)
    flags += ["coherence", "--variable", "force,response"]
    assert process(arrays, *flags)[0, 1] == pytest.approx(coherence(*pair, **shape)[1], abs=1e-5)
    process(arrays, *flags, "--average", 114)
    assert "single line, whose coherence is always 1" in process.said


@pytest.mark.parametrize("cut", ["--samples", "--length"])
@pytest.mark.parametrize("channel_axis", [0, 1])
def test_combine_takes_a_few_long_rows_or_columns_as_channels(process, save, cut, channel_axis):
    pair = np.stack([X[:5000], X[3:]], channel_axis)
    result = process(save(pair), cut, 100, "--average", "all", "--combine", "coherence")
    expected = coherence(X[:5000], X[3:], nperseg=100, noverlap=0, detrend=False)[1]
    assert result[0, 1] == pytest.approx(expected, abs=1e-5)


def test_many_short_channels_that_may_be_samples_are_mentioned(process, save):
    process(save(noise((2, 128, 16), "<f4")), "--combine", "cross")
    assert "128 channels of 16 samples" in process.said and "--channels 16" in process.said


def test_a_stored_level_is_a_signal_at_its_line_rate(tree, process, save):
    level = tree(X, "level")
    stored = save(level, "level.npy")
    save(json.dumps(process.sidecar).encode(), "level.npy.json")
    assert_close(process(stored, "--length", 50), spectra(segments(level[:, 0], 50, 50)))
    assert (process.sidecar["axis"]["unit"], process.sidecar["axis"]["step"]) == ("Hz", 20)


def test_the_hammer_test_and_the_adsb_capture_need_only_flags(process, data):
    flags = "--format cu8 --samples 256 --polyphase 4 --average all --scale db"
    spectrum = process(data / "sdr-dump1090/modes1.bin", *flags.split())[0]
    assert process.sidecar["frames"][0]["averaged"] == 1391
    assert (spectrum.argmax(), spectrum.max()) == (119, pytest.approx(68.43, abs=0.005))
    need("mat")
    flags = "--variable Time_chan_1,Time_chan_2 --length 4096 --window rect --combine h1"
    response = process(data / "hammer-test/case1.mat", *flags.split())[0, 1]
    assert abs(response[:400]).argmax() == 109  # the first mode
    assert np.angle(response[109]) == pytest.approx(-1.684, abs=5e-4)


@pytest.mark.parametrize(
    ("stored", "flags", "refusal"),
    [
        ("--scale db", "", "holds db"),
        ("--normalize density", "", "holds power"),
        ("--output u8 --range 0:9", "", "holds integer codes"),
        ("", "--span 100:200", "need the axis"),
        ("", "--bands 100:200", "need the axis"),
        ("", "--average 2", None),
    ],
)
def test_a_stored_result_is_taken_as_bins_only_where_that_is_what_it_holds(
    ctl, process, save, tmp_path, stored, flags, refusal
):
    result = tmp_path / "stored.npy"
    words = ["--samples", 50, "--sample-rate", RATE, "--engine", "cpu", "--no-sync"]
    ctl("process", save(X), result, *words, *stored.split())
    outcome = process(result, "--transform", "none", *flags.split(), expect=2 if refusal else 0)
    if refusal:
        assert refusal in outcome
        return
    power = spectra(X[:5000].reshape(-1, 2, 50)) ** 2
    assert_close(outcome, np.sqrt(power.mean(axis=1)))
    assert "axis is not passed on" in process.said
    assert process.sidecar["line_axis"]["step"] == pytest.approx(100 / RATE)
