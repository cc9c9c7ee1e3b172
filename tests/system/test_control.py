"""The control socket's protocol, and what status and health say."""

import contextlib
import json
import os
import re
import socket

import pytest

from harness import ROOT, TIMEOUT, ControlError, Daemon, wait_until
from harness.trouble import (
    LINES,
    SAMPLES,
    SLOTS,
    adc,
    expect,
    open_producer,
    pass_through,
    pipeline,
    problems,
    send,
    wait_for_stream,
)

CONFIG = adc() + pipeline()


@pytest.fixture(scope="module")
def daemon():
    with Daemon(CONFIG) as shared:
        yield shared.launch()


def request(id, method="health", **members):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, **members}).encode()


def converse(daemon, *pieces):
    """Sends the pieces, closes that direction, and gives every answer."""
    with socket.socket(socket.AF_UNIX) as control:
        control.settimeout(TIMEOUT)
        control.connect(str(daemon.runtime_dir / "control.sock"))
        for piece in pieces:
            control.sendall(piece)
        control.shutdown(socket.SHUT_WR)
        with control.makefile("rb") as answers:
            return [json.loads(line) for line in answers]


def test_answers_come_in_order_with_their_ids(daemon):
    ids = [1, "two", 3.5, None, "ü"]
    answers = converse(daemon, b"".join(request(id) + b"\n" for id in ids))
    well = {"healthy": True, "problems": []}
    assert answers == [{"jsonrpc": "2.0", "id": id, "result": well} for id in ids]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b""], ids=["LF", "CRLF", "none"])
def test_a_request_may_come_a_byte_at_a_time_with_any_ending(daemon, ending):
    [answer] = converse(daemon, *(bytes([byte]) for byte in request(7) + ending))
    assert answer["id"] == 7 and "result" in answer


def test_a_notification_gets_no_answer_and_a_batch_one(daemon):
    notification = b'{"jsonrpc": "2.0", "method": "health"}'
    batch = b"[%s,%s,%s]" % (request(1), notification, request(2, "nothing"))
    [answers] = converse(daemon, notification + b"\n" + batch + b"\n")
    assert [(answer["id"], "result" in answer) for answer in answers] == [(1, True), (2, False)]


@pytest.mark.sanitize
def test_a_bad_request_gets_its_code_and_the_next_is_served(daemon):
    codes = {
        b"{": -32700,
        b'"\xff\xfe"': -32700,
        b"\0": -32700,
        b"[" * 10000: -32700,
        b"7": -32600,
        b"[]": -32600,
        b'{"id": 1, "method": "health"}': -32600,
        b'{"jsonrpc": "2.0", "id": {}, "method": "health"}': -32600,
        request(1, "é" * 2000): -32601,
        request(1, "get"): -32602,
        request(1, "get", params={"name": 5}): -32602,
        request(1, "get", params={"name": "%s%n" * 500}): -32001,
    }
    *refusals, last = converse(daemon, b"\n".join([*codes, request(2)]))
    assert [refusal["error"]["code"] for refusal in refusals] == list(codes.values())
    assert all(refusal["error"]["message"] for refusal in refusals)
    assert last["result"]["healthy"]


def test_get_describes_a_stream_and_suggests_a_name(daemon):
    assert '"hann"' in json.dumps(daemon.call("get", name="out"))
    with pytest.raises(ControlError, match=r"oot.*out"):
        daemon.call("get", name="oot")


def test_status_describes_streams_clients_and_rates(start_daemon):
    daemon = start_daemon(CONFIG)
    producer = open_producer(daemon, name="camera")
    consumer = daemon.consumer("out", name="recorder")
    pass_through(producer, [consumer], range(5))
    me = {"pid": os.getpid(), "uid": os.getuid()}
    camera = {"name": "camera", "attached": True, **me}
    wait_for_stream(daemon, "adc", kind="input", format="s16", producer=camera)
    counts = {"mode": "lossless", "attached": True, "received": 5, "held": 0, "missed": 0}
    out = wait_for_stream(daemon, "out", consumers=[{"name": "recorder", **me, **counts}])
    assert (out["input"], out["format"], out["samples"]) == ("adc", "f32", SAMPLES // 2 + 1)
    assert (out["frames"], out["delivered"], out["slots"]) == (5, 5, SLOTS)

    def has_rate():
        pass_through(producer, [consumer], [0])
        return (stream := daemon.stream("out"))["frames_per_s"] and stream

    out = wait_until(has_rate)
    assert out["bytes_per_s"] == pytest.approx(out["frames_per_s"] * LINES * out["samples"] * 4)
    assert 0 < out["latency_us"]["p50"] <= out["latency_us"]["p99"] <= out["latency_us"]["max"]


def test_every_member_of_status_is_documented(start_daemon):
    daemon = start_daemon(CONFIG)
    daemon.consumer("out")
    status = daemon.status()
    out = daemon.stream("out")
    members = {*status, *status["engines"][0], *out, *out["lost"], *out["consumers"][0]}
    assert members <= set(re.findall(r"`(\w+)`", (ROOT / "docs/control.md").read_text()))


def test_a_clients_name_cannot_spoil_status_or_the_log(start_daemon):
    daemon = start_daemon(adc(max_latest=0))
    name = 'a"\\\n\x1b[2J%s' + "é" * 20
    daemon.consumer("adc", name=name)
    with contextlib.suppress(OSError):
        daemon.consumer(name)
    [consumer] = daemon.stream("adc")["consumers"]
    assert consumer["name"].startswith('a"\\') and consumer["name"].isprintable()
    assert all(line.startswith("sigpiped: ") for line in daemon.stderr.splitlines())
    assert "\x1b" not in daemon.stderr + daemon.ctl("status").stdout


def test_a_silent_producer_is_a_stall_unless_it_is_triggered(start_daemon):
    daemon = start_daemon(adc(stall_timeout=0.05) + adc("trigger", stall_timeout=0))
    open_producer(daemon, "trigger")
    assert not problems(daemon)
    producer = open_producer(daemon, name="camera")
    assert "camera" in wait_until(lambda: problems(daemon))["stall"]
    result = daemon.ctl("health", expect=1)
    assert "adc has stalled" in result.stdout + result.stderr
    assert "trigger" not in result.stdout + result.stderr
    producer.close()
    assert not problems(daemon)
    daemon.ctl("health")


def test_health_names_a_hold_after_5_s_and_a_loss_for_10_s(start_daemon):
    daemon = start_daemon(adc(stall_timeout=1) + pipeline() + adc("other"))
    with open_producer(daemon, "other") as skipper:
        skipper.skip(3)
    assert re.search(r"other .* 3 skipped", problems(daemon)["loss"])

    consumer, producer = daemon.consumer("out", name="sleeper"), open_producer(daemon)
    send(producer, range(2 * SLOTS))
    wait_for_stream(daemon, "out", held_by=["sleeper"])
    found = wait_until(lambda: "held" in (found := problems(daemon)) and found)
    assert daemon.stream("out")["held_s"] > 5
    assert "sleeper" in found["held"]
    assert "stall" not in found, "a producer that waits for a slot has not stalled"
    producer.close()
    expect(consumer, range(2 * SLOTS))
    wait_until(lambda: not problems(daemon), "the loss to be old")
    assert daemon.status()["uptime_s"] >= 10
