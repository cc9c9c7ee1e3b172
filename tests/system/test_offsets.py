"""Frames that lie beyond 2 GiB and 4 GiB, where an offset of 32 bits overflows."""

import os

import numpy as np
import pytest

from harness import TIMEOUT, Daemon, section
from harness.flow import assert_undisturbed
from model.chain import assert_within, expect

MIB, GIB = 1 << 20, 1 << 30
RINGS = 10 * GIB
SAMPLES = 1024
# The first has a kernel of its own on a GPU; the second goes through cuFFT.
PIPELINES = {"wide": {"spectrum": "full"}, "narrow": {"fft_size": SAMPLES + 6, "bins": "0:16"}}


def send_and_check(engine, input, slots, lines, transfer):
    """Holds every slot at once on both sides. Gives the span of the input's and the output's."""
    config = section("input camera", **input, slots=slots, max_latest=0)
    for name, pipeline in PIPELINES.items():
        config += section(f"pipeline {name}", input="camera", **pipeline, slots=slots, max_latest=0)
    tuning = {"memory_limit": RINGS, "job_timeout": TIMEOUT, "transfer": transfer}
    sent = np.random.default_rng(0).normal(size=(slots, lines, 1, SAMPLES)).astype("<f4")
    with Daemon(config, engine, **tuning) as daemon:
        daemon.launch(timeout=5 * TIMEOUT)  # the kernel clears every page first
        consumers = [daemon.consumer(name) for name in PIPELINES]
        producer = daemon.producer("camera", **input)
        held = [producer.acquire() for _ in sent]
        for slot, frame in zip(held, sent):
            slot.memory.view("<f4").reshape(input["lines"], -1)[:lines, :SAMPLES] = frame[:, 0]
            slot.lines = lines
            producer.commit(slot)
        results = [[consumer.next() for _ in sent] for consumer in consumers]
        for pipeline, frames in zip(PIPELINES.values(), results):
            for frame, model in zip(frames, expect(input, pipeline, sent)[0]):
                assert_within(model.bounds, frame.result())
        assert_undisturbed(daemon, engine)
    return [np.ptp([slot.data for slot in slots]) for slots in (held, results[0])]


@pytest.mark.large
def test_slots_and_lines_beyond_2_and_4_gib_are_right(engine):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 1.5 * RINGS:
        pytest.skip("this needs a machine with 16 GiB of memory")
    input = {"format": "f32", "samples": SAMPLES}
    # One test, so that two sets of rings are never held at once.
    for transfer in ["copy", "mapped"] if engine == "cuda" else ["auto"]:
        many_slots = {**input, "lines": 64 * MIB // (4 * SAMPLES)}
        assert min(send_and_check(engine, many_slots, 66, 3, transfer)) > 4 * GIB
        long_strides = {**input, "lines": 36, "line_stride": 64 * MIB}
        assert send_and_check(engine, long_strides, 2, 36, transfer)[0] > 2 * GIB
