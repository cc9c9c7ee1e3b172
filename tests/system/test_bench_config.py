"""`sigpiped-ctl bench --config`: any recipe, alone of all in its config. Nothing is timed."""

import json
import os
import shutil

import numpy as np
import pytest

from harness.build import CTL
from harness.daemon import section
from harness.flow import stream_section
from harness.trouble import DOUBLE_ENGINE, RiggedDaemon
from model.draw import Draw

BRIEF = ("--json", "--seconds", "0.05")
ADC = section("input adc", format="u16", samples=256, lines=4)
ONE = ADC + section("pipeline one", input="adc")
TWO = ONE + section("pipeline two", input="adc", scale="db")
DRAWN = int(os.environ.get("SIGPIPE_BENCH_CASES", 4))


def bench(sandbox, config, *words, **options):
    path = sandbox.path / "measured.conf"
    path.write_text(config)
    return sandbox.ctl("bench", "--config", path, *BRIEF, *words, **options)


def stream_of(sandbox, config, *words):
    (result,) = json.loads(bench(sandbox, config, "--engine", "cpu", *words).stdout)["results"]
    assert result["name"] == "stream"
    assert result["frames_checked"] > 0
    assert result["ratio"] == pytest.approx(result["measured"] / result["limit"], rel=1e-4)
    return result


@pytest.mark.parametrize(
    ("input", "pipeline"),
    [
        pytest.param(
            {"format": "mono10p", "samples": 35, "lines": 5, "channels": 3},
            {"channel": "2,0", "crop": "3:", "keep_lines": "1:4", "scale": "complex"},
            marks=pytest.mark.sanitize,
        ),
        pytest.param(
            {"format": "cf32be", "samples": 50, "lines": 2, "line_stride": 512},
            {"length": 256, "hop": 77, "average": 3, "background": "line-mean"},
            marks=pytest.mark.sanitize,
        ),
        (
            {"format": "s16", "samples": 64, "lines": 20, "channels": 5, "layout": "planar"},
            {"background": "frame-mean", "fixed_pattern": "min-variance", "average": 7},
        ),
        ({"format": "cu8", "samples": 64, "lines": 8}, {"average": "all"}),
        ({"format": "u8", "samples": 64, "lines": 1}, {"length": 16, "hop": 1000}),
        # No two of this run's lines are alike, and they are too many for the reference.
        (
            {"format": "raw12", "samples": 4096, "lines": 64},
            {"length": 1024, "hop": 1023, "average": 10**6, "average_mode": "max"},
        ),
        (
            {"format": "u16", "samples": 64, "lines": 12},
            {"flip": "odd", "average": 2, "repeats": 7, "repeat_mode": "speckle", "bands": "3:9"},
        ),
        (
            {"format": "s8", "samples": 64, "lines": 6, "channels": 2},
            {"polyphase": 4, "combine": "stokes", "average": 9},
        ),
        # Lists of varying numbers of lines, which are often full.
        (
            {"format": "cs8", "samples": 200, "lines": 3, "channels": 2},
            {"length": 64, "hop": 50, "average": 5, "detect": "cfar:1,4,6", "max_detections": 9},
        ),
    ],
)
def test_each_kind_of_recipe_is_measured_and_found_right(sandbox, input, pipeline):
    stream_of(sandbox, section("input a", **input) + section("pipeline b", input="a", **pipeline))


@pytest.mark.parametrize(
    "reader",
    [
        {"transform": "none", "span": "200:3000", "weighting": "a", "bands": "third-octave"},
        {"input": "band", "length": 32, "hop": 16, "normalize": "density"},
    ],
)
def test_a_pipeline_that_reads_another_is_measured_alone(sandbox, reader):
    config = (
        section("input a", format="s16", samples=256, lines=8, sample_rate=8000)
        + section("pipeline bins", input="a", scale="db")
        + section("pipeline band", input="bins", transform="none", bands="1000:2000")
        + section("pipeline reader", **{"input": "bins", **reader})
    )

    stream_of(sandbox, config, "--pipeline", "reader")


@pytest.mark.parametrize("seed", range(DRAWN))
def test_recipes_drawn_at_random_are_measured_and_found_right(sandbox, seed):
    draw = Draw(seed)
    input = draw.input()
    pipeline = {"input": "a", **draw.pipeline(input, draw.frames(input))}

    stream_of(
        sandbox,
        stream_section(sandbox.path, "input", "a", input)
        + stream_section(sandbox.path, "pipeline", "b", pipeline),
    )


def test_drop_ins_tables_and_the_daemons_keys_count_and_flags_override(sandbox):
    (sandbox.path / "conf.d").mkdir()
    np.save(sandbox.path / "conf.d/taper.npy", np.hanning(256))
    drop_in = section("pipeline late", input="adc", window="taper.npy")
    (sandbox.path / "conf.d/late.conf").write_text(drop_in)
    config = section("daemon", engine="cuda", workers=1) + ONE

    report = json.loads(bench(sandbox, config, "--pipeline", "late", "--engine", "cpu").stdout)

    assert (report["hardware"]["engine"], report["hardware"]["workers"]) == ("cpu", 1)


def test_a_daemon_that_runs_the_config_and_its_clients_keys_are_left_alone(start_daemon):
    config = ADC + section("pipeline one", input="adc", wait_for="recorder", consumers="root")
    daemon = start_daemon(config)
    before = daemon.status()

    done = daemon.ctl("bench", "--config", daemon.config_path, *BRIEF)

    assert json.loads(done.stdout)["results"][0]["frames_checked"] > 0
    after = daemon.status()
    assert after["pid"] == before["pid"]
    assert [stream["frames"] for stream in after["streams"]] == [0, 0]


@pytest.mark.parametrize(
    ("config", "words", "message"),
    [
        (ADC, [], "measured.conf has no [pipeline NAME]"),
        (TWO, [], "has 2 pipelines; choose one with --pipeline: one, two"),
        (TWO, ["--pipeline", "adc"], "has no pipeline 'adc'; it has one, two"),
        (ONE + "windw = hann\n", [], "measured.conf:9: "),
        (ONE + "bins = 0:9999\n", [], "measured.conf:9: [pipeline one]"),
        (ADC + section("pipeline one", input="adk"), [], "the nearest is 'adc'"),
        (section("input adc") + section("pipeline one", input="adc"), [], ":1: [input adc]"),
        (
            ONE + "output = u8\nrange = 0:9\n" + section("pipeline two", input="one"),
            ["--pipeline", "two"],
            "[pipeline two]: its results are u8 codes",
        ),
        (ONE, ["reference"], "the rows are stream and kernels"),
        (ONE, ["kernels", "--engine", "cpu"], "kernels needs a GPU"),
    ],
)
def test_a_config_that_names_no_one_recipe_is_refused_with_the_cause(
    sandbox, config, words, message
):
    assert message in bench(sandbox, config, *words, expect=2).stderr


def test_a_config_over_its_memory_limit_is_refused_by_name_before_any_row(sandbox):
    config = section("daemon", memory_limit="1M") + ONE + "fft_size = 1000003\n"

    message = bench(sandbox, config, expect=2).stderr

    assert "memory_limit" in message and "The largest is one," in message
    assert "stream: " not in message


def test_a_gpu_gives_the_kernels_beside_cufft_too():
    # Padding fills the double's memory at no cost in arithmetic.
    padded = section("input adc", format="u16", samples=64, lines=2, line_stride=600_000)
    config = padded + section("pipeline one", input="adc", average=3)

    with RiggedDaemon(config, engine="cuda", cuda=DOUBLE_ENGINE) as rig:
        ctl = shutil.copy(CTL, rig.program.parent)
        done = rig.run(ctl, "bench", "--config", rig.config_path, *BRIEF)

    stream, kernels = json.loads(done.stdout)["results"]
    assert (stream["name"], stream["engine"], stream["target"]) == ("stream", "cuda", 0.95)
    assert (kernels["name"], kernels["engine"], kernels["unit"]) == ("kernels", "cuda", "us")
    assert kernels["ratio"] == pytest.approx(kernels["measured"] / kernels["limit"], rel=1e-4)
