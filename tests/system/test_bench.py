"""`sigpiped-ctl bench`: its rows, its JSON, and that it notices wrong results. Nothing is timed."""

import contextlib
import json
import mmap
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from harness.daemon import section
from harness.sandbox import TIMEOUT, read_log, wait_until

BRIEF = ("--seconds", "0.05")
SLOTS = 40  # 32, and 8 for latest consumers
SMALL_FRAME_BYTES = 1024 * 4
RECIPES = [
    *("reference", "packed", "oct", "oct-live", "oct-1664", "plain-1536", "sdr", "welch"),
    *("radar-128", "array-64ch", "long-16k", "long-64k", "long-1m"),
    *("cfar-128", "cfar-1024", "en-face", "decorrelation"),
    *("stokes", "stokes-small", "coherence", "coherence-small", "thirds", "thirds-small"),
]


def report_of(ctl, engine, *words):
    return json.loads(ctl("bench", "--json", "--engine", engine, *BRIEF, *words).stdout)


def test_each_result_has_its_figure_its_limit_and_their_ratio(ctl, engine):
    report = report_of(ctl, engine)
    on_gpu = (
        "oct packed small latency latency-p99 latency-idle latency-uneven resident reference-cpu"
    )

    names = [result["name"] for result in report["results"]]
    assert names == ["reference", *(on_gpu.split() if engine == "cuda" else [])]
    assert report["hardware"]["engine"] == engine
    for result in report["results"]:
        assert result["limit"] > 0
        assert result["ratio"] == pytest.approx(result["measured"] / result["limit"], rel=1e-4)
    reference = report["results"][0]
    assert reference["frames_checked"] > SLOTS
    assert reference["met"] == (reference["ratio"] >= reference["target"])


@pytest.mark.sanitize
def test_named_rows_run_in_their_order_and_take_the_daemons_keys(ctl):
    report = report_of(ctl, "cpu", "small", "light", "--workers", "1", "--slots", "2")

    assert [result["name"] for result in report["results"]] == ["small", "light"]
    assert report["hardware"]["workers"] == 1
    assert report["results"][1]["offered_per_s"] == 1000


@pytest.mark.parametrize(("row", "limit_ms"), [("neighbour", 20), ("recovery", 1000)])
def test_a_light_pipeline_is_timed_beside_the_longest_transform(ctl, row, limit_ms):
    (result,) = report_of(ctl, "cpu", row, "--slots", "2")["results"]

    assert (result["unit"], result["limit"], result["target"]) == ("ms", limit_ms, 1)
    assert result["measured"] * 1000 >= result["p99_us"] * (1 - 1e-5) > 0
    assert result["met"] == (result["measured"] <= limit_ms)


def test_uneven_frames_give_a_latency_and_its_cost_from_one_trial(ctl):
    latency, cores = report_of(ctl, "cpu", "latency-uneven", "latency-uneven-cores")["results"]

    assert (latency["unit"], latency["offered_per_s"]) == ("us", 200)
    assert (cores["unit"], cores["measured"]) == ("cores", latency["cores"])


def test_every_recipe_is_listed_as_a_stream_and_as_kernels(ctl):
    names = {line.split()[0] for line in ctl("bench", "--list").stdout.splitlines()}

    assert names >= {*RECIPES, *(f"{name}-kernels" for name in RECIPES), "streams", "kernels"}


@pytest.mark.parametrize(
    ("row", "target"),
    [
        ("oct-live", 0.35),
        ("welch", 0.5),
        ("radar-128", 0.5),
        ("cfar-128", 0.35),
        ("coherence-small", 0.5),
    ],
)
def test_a_recipe_with_steps_across_lines_or_channels_is_found_right(ctl, row, target):
    (result,) = report_of(ctl, "cpu", row, "--slots", "2")["results"]

    assert result["frames_checked"] > 2
    assert result["target"] == target


def test_the_table_has_a_line_for_each_row(ctl):
    table = ctl("bench", "--engine", "cpu", *BRIEF, "oct", "packed", "idle").stdout

    assert [line.split()[0] for line in table.splitlines()[-4:]] == ["row", "oct", "packed", "idle"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["refrence"], "did you mean reference?"),
        (["resident", "--engine", "cpu"], "resident needs a GPU"),
        (["kernels", "--engine", "cpu"], "kernels needs a GPU"),
        (["recipe"], "did you mean recipes?"),
        (["--config", "/nonexistent/a.conf"], "a.conf: cannot open the config file"),
        (["--pipeline", "a"], "--pipeline needs --config"),
        (["small", "--all"], "not both"),
        (["--slots", "1", "--engine", "cpu"], "slots"),
    ],
)
def test_wrong_usage_is_refused_with_its_cause(ctl, words, message):
    assert message in ctl("bench", *words, expect=2).stderr


def process_named(sandbox, name):
    for pid in sandbox.processes():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text().strip() == name:
                return pid
    return None


def start_endless_bench(sandbox, words=("small",)):
    bench = sandbox.start_ctl("bench", *words, "--engine", "cpu", "--seconds", "3600")
    wait_until(lambda: process_named(sandbox, "producer"), "the producer to start")
    return bench


@pytest.mark.parametrize("row", ["small", "stream"])
def test_a_right_result_of_another_frame_fails_the_run(sandbox, row):
    config = sandbox.path / "averages.conf"
    config.write_text(
        section("input a", format="cs16", samples=1024, lines=32)
        + section("pipeline b", input="a", hop=512, average=64)
    )
    bench = start_endless_bench(sandbox, [row] if row == "small" else ["--config", config])
    files = Path(f"/proc/{process_named(sandbox, 'consumer')}/fd").iterdir()
    slots = max(files, key=lambda file: file.stat().st_size)

    with slots.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:

        def shifted_until_it_ends():
            memory.move(0, SMALL_FRAME_BYTES, len(memory) - 2 * SMALL_FRAME_BYTES)
            return bench.poll() is not None

        wait_until(shifted_until_it_ends, "the consumer to notice")
    assert bench.returncode == 1
    assert f"{row}: the consumer failed: a wrong result: in frame" in read_log(bench)


def test_a_list_with_a_wrong_level_fails_the_run(sandbox):
    config = sandbox.path / "radar.conf"
    config.write_text(
        section("input a", format="cs16", samples=64, lines=64, channels=2)
        + section("pipeline b", input="a", line_fft="auto", combine="sum", detect="cfar:2,4,15")
    )
    bench = start_endless_bench(sandbox, ["--config", config])
    files = Path(f"/proc/{process_named(sandbox, 'consumer')}/fd").iterdir()
    slots = max(files, key=lambda file: file.stat().st_size)

    with slots.open("r+b") as file:
        values = np.memmap(file, np.float32)

        def raised_until_it_ends():
            values[(values > 1e5) & (values < 1e9)] *= 1.01  # no index is that large
            return bench.poll() is not None

        wait_until(raised_until_it_ends, "the consumer to notice")
    assert bench.returncode == 1
    assert "its level is" in read_log(bench)


@pytest.mark.parametrize("victim", [None, "sigpiped", "producer", "consumer"])
def test_a_run_that_is_cut_short_fails_and_leaves_nothing_behind(sandbox, victim):
    bench = start_endless_bench(sandbox)

    if victim:
        os.kill(process_named(sandbox, victim), signal.SIGKILL)
    else:
        bench.send_signal(signal.SIGINT)

    assert bench.wait(TIMEOUT) == 1
    wait_until(lambda: not sandbox.processes(), "every process to end")
    assert not list(sandbox.tmp_dir.iterdir())
