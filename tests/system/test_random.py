"""Formats, geometries, cuts, gaps and settings drawn at random, against the model."""

import math
import os

import pytest

from harness.flow import Case, verify
from model.draw import Draw
from model.draw_frames import FrameDraw, ProductDraw

# Of one daemon. A GPU compiles each pipeline's kernels in turn before the daemon is ready, so few
# pipelines keep that wait short, and share the cases evenly among pytest's workers.
INPUTS, PIPELINES = 4, 2
CASES = int(os.environ.get("SIGPIPE_CASES", 500))
FIRST_SEED = int(os.environ.get("SIGPIPE_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + math.ceil(CASES / (INPUTS * PIPELINES)))
FRAME_SEEDS = SEEDS[: math.ceil(len(SEEDS) / 6)]
PRODUCT_SEEDS = SEEDS[: math.ceil(len(SEEDS) / 10)]
TRANSFERS = ["auto", "copy", "mapped"]
SANITIZED_SEEDS = 12  # each transfer with each number of workers


def draw_cases(kind, seed):
    for index in range(INPUTS):
        draw = kind([seed, index])
        input = draw.input()
        frames = draw.frames(input)
        yield Case(input, frames, [draw.pipeline(input, frames) for _ in range(PIPELINES)])


def some_sanitized(seeds, count):
    return [
        pytest.param(seed, marks=[pytest.mark.sanitize] * (seed in seeds[:count])) for seed in seeds
    ]


def tuning(seed):
    return {
        "transfer": TRANSFERS[seed % len(TRANSFERS)],
        "workers": [None, 1, 2, 3][seed % 4],
        "wait": ["adaptive", "block"][seed // 4 % 2],
    }


@pytest.mark.parametrize("seed", some_sanitized(SEEDS, SANITIZED_SEEDS))
def test_any_settings_give_what_the_model_gives(engine, seed):
    verify(engine, list(draw_cases(Draw, seed)), **tuning(seed))


@pytest.mark.parametrize("seed", some_sanitized(FRAME_SEEDS, SANITIZED_SEEDS // 3))
def test_any_steps_across_lines_channels_and_frames_give_what_the_model_gives(engine, seed):
    verify(engine, list(draw_cases(FrameDraw, seed)), **tuning(seed))


@pytest.mark.parametrize("seed", some_sanitized(PRODUCT_SEEDS, SANITIZED_SEEDS // 6))
def test_any_products_of_channels_give_what_the_model_gives(engine, seed):
    verify(engine, list(draw_cases(ProductDraw, seed)), **tuning(seed))
