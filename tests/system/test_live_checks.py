"""An engine checks real results. It ends itself where they are wrong, and never otherwise."""

import itertools

import numpy as np
import pytest

from harness import TIMEOUT, wait_until
from harness.flow import assert_undisturbed, case_of, flow
from harness.trouble import (
    SAMPLES,
    TRAPPED_ENGINE,
    RiggedDaemon,
    adc,
    content,
    open_producer,
    pass_through,
    pipeline,
    send,
    serving_engine,
)

NO_SELF_TESTS = {"self_test_interval": 1e6, "job_timeout": TIMEOUT}
EVERY_JOB = {"SIGPIPE_CHECK_EVERY_JOB": "1"}


def send_trap(producer):
    producer.send(b"wrong!!!" + content(0).tobytes()[8:])


def is_wrong(frame):
    """The trapped engine writes one value in every bin."""
    return len(np.unique(frame.values)) == 1


def test_an_engine_that_goes_wrong_is_found_and_replaced():
    with RiggedDaemon(adc() + pipeline(), cpu=TRAPPED_ENGINE, **NO_SELF_TESTS) as daemon:
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        pass_through(producer, [consumer], range(3))
        send_trap(producer)
        assert is_wrong(consumer.receive())
        wait_until(lambda: send(producer, [4]) or not is_wrong(consumer.receive()))
        assert "pipeline out: a live result was wrong" in serving_engine(daemon)["last_fault"]
        doubt = daemon.stream("out")["doubt"]
        assert doubt["from_sequence"] <= 3 < doubt["from_sequence"] + doubt["frames"]


def test_the_first_job_of_a_plan_is_checked():
    with RiggedDaemon(adc() + pipeline(), cpu=TRAPPED_ENGINE, **NO_SELF_TESTS) as daemon:
        send_trap(open_producer(daemon.launch()))
        wait_until(lambda: "a live result was wrong" in daemon.stderr)


def test_a_producer_that_writes_after_its_commit_costs_no_engine(start_daemon, engine):
    lines = 2000
    config = adc(lines=lines) + pipeline() + pipeline("mean", average=5, background="frame-mean")
    daemon = start_daemon(config, engine, env=EVERY_JOB, **NO_SELF_TESTS)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    noise = np.random.default_rng(0).integers(0, 256, (2, 2 * lines * SAMPLES), np.uint8)
    for _ in range(100):
        slot = producer.acquire()
        memory = slot.memory[: noise.shape[1]]
        producer.commit(slot)
        # Back and forth, so that no look before and after the job could tell.
        for other in itertools.islice(itertools.cycle(noise), 200):
            memory[:] = other
        consumer.receive()
    assert_undisturbed(daemon, engine)


@pytest.mark.sanitize
def test_no_legal_input_raises_an_alarm(engine):
    pipelines = [
        {"scale": "db"},
        {"scale": "power", "window": "rect", "background": "highpass:3000"},
        {"scale": "complex", "background": "line-mean", "resample": "poly:0,90"},
        {"background": "frame-mean", "average": 7},
        {"fixed_pattern": "min-variance", "output": "u8", "range": "0:100"},
        {"length": 300, "hop": 250, "average": 3, "average_mode": "max"},
    ]
    limits = np.finfo(np.float32)
    levels = [0, 0.1, 1e-44, limits.tiny, 1e17, 1e30, limits.max, np.inf, np.nan]
    cases = []
    for samples, offset in itertools.product((100, 4096), (0, 1e17)):
        noise = np.random.default_rng(samples).uniform(-1, 1, (20, samples))
        frames = [
            frame
            for level in levels
            for frame in (
                np.full(noise.shape, level),
                level * noise,
                np.where(noise > 0.99, level, noise),
            )
        ]
        cases.append(case_of(np.vstack(frames), "f32", *pipelines, lines=20, offset=offset))
    flow(engine, cases, env=EVERY_JOB, workers=1)
    assert all(len(case.lines()) == 20 * 3 * len(levels) for case in cases)
