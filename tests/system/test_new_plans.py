"""A new pipeline's self-test leaves the workers to the pipelines that already flow."""

import itertools

import pytest

from harness import TIMEOUT, wait_until
from harness.sandbox import read_log
from harness.trouble import (
    SLOTS,
    TRAPPED_ENGINE,
    RiggedDaemon,
    adc,
    open_producer,
    pass_through,
    pipeline,
    serving_engine,
)


def test_frames_flow_while_a_new_plan_is_under_test():
    with RiggedDaemon(adc() + pipeline(), cpu=TRAPPED_ENGINE, workers=1) as daemon:
        hold = daemon.path / "hold"
        daemon.env["SIGPIPE_HOLD"] = str(hold)
        consumer, producer = daemon.launch().consumer("out"), open_producer(daemon)
        hold.touch()
        adding = daemon.start_ctl("add", "late", "input=adc")
        wait_until(hold.read_text, "the self-test to begin")
        pass_through(producer, [consumer], range(2 * SLOTS))
        assert serving_engine(daemon)["restarts"] == 0
        assert adding.poll() is None
        hold.unlink()
        assert adding.wait(TIMEOUT) == 0, read_log(adding)


@pytest.mark.parametrize(
    "settings", ["length=4194301 hop=524288", "length=1048576 hop=16 bins=0:1"], ids=str
)
def test_adding_a_very_long_transform_costs_no_engine(start_daemon, engine, settings):
    config = adc() + pipeline() + adc("big", samples=65536, lines=64)
    daemon = start_daemon(config, engine)
    consumer, producer = daemon.consumer("out"), open_producer(daemon)
    adding = daemon.start_ctl("add", "long", "input=big", *settings.split())
    numbers = itertools.count()
    wait_until(
        lambda: pass_through(producer, [consumer], [next(numbers)]) or adding.poll() is not None,
        "the pipeline to be added",
        timeout=5 * TIMEOUT,
    )
    assert adding.returncode == 0, read_log(adding)
    assert serving_engine(daemon)["restarts"] == 0
