"""Each stated limit refuses at once and by name, with little memory to do it in."""

import contextlib
import errno
import json
import re
import socket
from pathlib import Path

import numpy as np
import pytest

from harness import SIGPIPED, TIMEOUT, Consumer, section
from harness.build import CUDA_ENGINE
from harness.trouble import (
    SLOTS,
    RiggedDaemon,
    adc,
    fails_with,
    open_producer,
    pass_through,
    pipeline,
    with_mount,
)

MIB = 2**20
CAPPED = ["prlimit", f"--as={64 * MIB}"]
CONTROL_LIMIT = 64 * MIB


def many_streams(count):
    return "".join(adc(f"in{number}") for number in range(count))


PAST_A_LIMIT = {
    "fft_size": (adc() + pipeline(fft_size=2**24 + 1), r"fft_size.*(2\^24|16777216)"),
    "length": (adc() + pipeline(length=2**24 + 1), r"length.*(2\^24|16777216)"),
    "samples": (adc(samples=2**24 + 1, lines=1) + pipeline(), r"2\^24|16777216"),
    "input frame": (adc(samples=2**15, lines=2**16 + 1), "4 GiB"),
    "overflow": (adc(samples=2**32 - 1, lines=2**32 - 1, channels=2**16), "4 GiB"),
    "result frame": (adc(lines=1000) + pipeline(fft_size=2**24), "4 GiB"),
    "hop": (adc(lines=2**16) + pipeline(length=2**20, hop=1), "4 GiB"),
    "streams": (many_streams(65), "64 streams"),
    "wait_for": (adc(wait_for=" ".join(f"c{number}" for number in range(33))), "32"),
    "memory_limit": (section("daemon", memory_limit="1M") + adc(lines=4096), "memory_limit"),
    "half of memory": (adc(samples=2**15, lines=2**16, slots=2**16), "memory_limit.*half"),
    "memory for large transforms": (
        section("daemon", memory_limit="16M") + adc(lines=1) + pipeline(fft_size=2**24),
        "memory_limit",
    ),
    "memory for tables": (
        section("daemon", memory_limit="1G")
        + adc(format="u8", samples=2**24, lines=1, slots=2, max_latest=0)
        + pipeline(resample="poly:0,9", interpolation="lanczos", bins="0:1"),
        "memory_limit.*out, with 1152.0 MiB for its tables",  # 18 words for each sample
    ),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_config_past_a_limit_is_refused_in_64_mib(sandbox, limit):
    text, message = PAST_A_LIMIT[limit]
    config = sandbox.path / "sigpiped.conf"
    config.write_text(text)
    result = sandbox.run(*CAPPED, SIGPIPED, "--config", config, expect=2)
    assert re.search(message, result.stderr), result.stderr
    assert "sigpiped.conf" in result.stderr
    assert not list(sandbox.runtime_dir.iterdir())


@pytest.mark.parametrize(
    "text", [adc(samples=2**15, lines=2**16), many_streams(64)], ids=["4 GiB", "64 streams"]
)
def test_a_config_at_a_limit_is_valid(sandbox, text):
    config = sandbox.path / "sigpiped.conf"
    config.write_text(section("daemon", memory_limit="1024G") + text)
    sandbox.run(*CAPPED, SIGPIPED, "--config", config, "--check")


def test_an_endless_config_is_refused(sandbox):
    result = sandbox.run(
        "prlimit", f"--as={256 * MIB}", SIGPIPED, "--config", "/dev/zero", expect=2
    )
    assert "/dev/zero" in result.stderr and "out of memory" not in result.stderr


def test_rings_that_the_system_will_not_give_fail_the_start_cleanly():
    with RiggedDaemon(adc(lines=2**15), under=CAPPED) as daemon:
        assert re.search("stream adc.*shared memory", daemon.refusal(1))
        assert not list(daemon.runtime_dir.iterdir())


def test_default_slots_shrink_to_fit_the_memory_limit(start_daemon):
    daemon = start_daemon(adc(slots=None) + pipeline(slots=None), memory_limit="100K")
    status = daemon.status()
    assert 25_000 < status["memory_bytes"] <= status["memory_limit"] <= 100 * 1024
    pass_through(open_producer(daemon), [daemon.consumer("out")], range(2))


@pytest.mark.parametrize(("average", "slots"), [(1, 64), (2, 64), (32, 128)])
def test_an_input_holds_four_runs_of_long_lines_by_default(start_daemon, average, slots):
    lines = adc(format="cs8", samples=2**20, lines=1, slots=None, max_latest=0)
    daemon = start_daemon(lines + pipeline(average=average, max_latest=0))
    assert daemon.stream("adc")["slots"] == slots


def test_the_33rd_consumer_is_refused_until_one_leaves(start_daemon):
    daemon = start_daemon(adc() + pipeline())
    consumers = [daemon.consumer("out", latest=number < 4) for number in range(32)]
    with fails_with(errno.EBUSY, "32 consumers"):
        Consumer(daemon.runtime_dir, "out")
    consumers.pop().close()
    consumers.append(daemon.consumer("out"))
    pass_through(open_producer(daemon), consumers, range(SLOTS + 1))


def answer_to_padded_request(daemon, length):
    with socket.socket(socket.AF_UNIX) as control:
        control.settimeout(TIMEOUT)
        control.connect(str(daemon.runtime_dir / "control.sock"))
        with contextlib.suppress(ConnectionError):
            control.sendall(
                b'{"jsonrpc": "2.0", "id": 1, "method": "health"}'.ljust(length) + b"\n"
            )
        with control.makefile("rb") as answers:
            return json.loads(answers.readline())


def status_kib(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_control_message_may_take_64_mib_and_no_more(start_daemon):
    daemon = start_daemon(adc())
    cap = 1024 * status_kib(daemon.pid, "VmSize") + 2 * CONTROL_LIMIT
    daemon.run("prlimit", f"--pid={daemon.pid}", f"--as={cap}")
    assert answer_to_padded_request(daemon, CONTROL_LIMIT)["result"]["healthy"]
    assert "64 MiB" in answer_to_padded_request(daemon, CONTROL_LIMIT + 1)["error"]["message"]
    daemon.status()
    assert status_kib(daemon.pid, "RssAnon") < 8 * 1024


def test_a_64_mb_dev_shm_serves_reference_frames(engine):
    geometry = {"format": "u16", "samples": 2048, "lines": 1000}
    config = section("input adc", **geometry) + section("pipeline out", input="adc", window="rect")
    under = with_mount("-t", "tmpfs", "-o", "size=64m", "shm", "/dev/shm")
    cuda = CUDA_ENGINE if engine == "cuda" else None
    with RiggedDaemon(config, engine, cuda=cuda, under=under) as daemon:
        consumer, producer = daemon.launch().consumer("out"), daemon.producer("adc", **geometry)
        assert consumer.info.slots * consumer.info.frame_bytes > 60 * MIB
        for level in range(1, 2 * consumer.info.slots):
            producer.send(np.full((1000, 2048), level, "<u2"))
            assert (consumer.receive().values[:, 0, 0] == 2048 * level).all()
