"""`feed` and `record` over ZeroMQ, on loopback: between two daemons, and with GNU Radio."""

import importlib.util
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import page, wait_until
from harness.daemon import section
from harness.library import ABORTED, FINISHED
from harness.sandbox import read_log
from harness.trouble import freeze, thread_states
from harness.zeromq import (
    ANY_PORT,
    HEADER,
    LINES,
    LINGER_MS,
    SAMPLES,
    adc,
    address_of,
    await_consumer,
    content,
    needs_zmq,
    start_sender,
)
from model.chain import TOLERANCE

pytestmark = needs_zmq


@pytest.fixture
def boxes(start_daemon):
    return start_daemon(adc()), start_daemon(adc())


@pytest.mark.sanitize
@pytest.mark.parametrize(("flags", "ending"), [((), ABORTED), (("--pubsub",), FINISHED)])
def test_frames_gaps_and_ends_cross_between_two_daemons(boxes, flags, ending):
    near, far = boxes
    consumer = far.consumer("adc")
    sender, address = start_sender(near, *flags)
    receiver = far.start_ctl("feed", "adc", address, *flags)
    await_consumer(near)
    producer = near.producer("adc", "s16", SAMPLES)
    for number, skipped, lines in ((2, 2, 4), (3, 0, 1), (9, 5, 4)):
        producer.skip(skipped)
        producer.send(content(number, lines), lines=lines, tag=2**63 + number, timestamp_ns=number)
    producer.skip(3)
    producer.close() if ending == FINISHED else producer.abort()

    frames, end = consumer.drain()
    assert [(f.sequence, f.missed, f.lines) for f in frames] == [(2, 2, 4), (3, 0, 1), (9, 5, 4)]
    for frame in frames:
        assert frame.values.tobytes() == content(frame.sequence, frame.lines).tobytes()
        assert (frame.tag - 2**63, frame.timestamp_ns) == (frame.sequence,) * 2
    assert (end.event, end.missed) == (ending, 3)
    assert (sender.wait(), receiver.wait()) == (1, int(ending == ABORTED))


@pytest.mark.parametrize("flags", [(), ("--pubsub",)])
def test_a_slow_receiver_holds_push_back_and_costs_pub_counted_frames(start_daemon, flags):
    big = adc(samples=2**18, slots=2)
    near, far = start_daemon(big), start_daemon(big)
    consumer = far.consumer("adc")
    sender, address = start_sender(near, *flags)
    receiver = far.start_ctl("feed", "adc", address, *flags)
    await_consumer(near)
    feed = near.start_ctl("feed", "adc", "/dev/zero", "--frames", "120")
    if flags:
        assert feed.wait() == 0
    else:
        wait_until(lambda: near.stream("adc")["held_s"] > 0.1, "the sender to be held")
    missed = count = 0
    while not (frame := consumer.next()).event:
        missed, count = missed + frame.missed, count + 1
        consumer.release(frame)

    assert count + missed + frame.missed == 120 and (count < 120) == bool(flags)
    assert (feed.wait(), sender.wait(), receiver.wait()) == (0, len(flags), 0)
    assert f"{count} frames sent, {120 - count} lost" in read_log(sender)


def test_follow_carries_one_producer_after_another(boxes):
    near, far = boxes
    consumer = far.consumer("adc")
    receiver = far.start_ctl("feed", "adc", f"ipc://{far.path}/link", "--bind", "--follow")
    sender = near.start_ctl("record", "adc", address_of(receiver), "--connect", "--follow")
    await_consumer(near)
    for number in range(3):
        with near.producer("adc", "s16", SAMPLES) as producer:
            producer.send(content(number))
        (frame,), end = consumer.drain()
        assert (frame.values.tobytes(), end.event) == (content(number).tobytes(), FINISHED)
    for process in (sender, receiver):
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_a_frame_that_found_no_peer_is_kept_for_the_next_recorder(start_daemon):
    daemon = start_daemon(adc(wait_for="record"))
    daemon.ctl("feed", "adc", "synthetic", "--frames", 2)
    url = f"ipc://{daemon.path}/nobody"
    daemon.ctl("record", "adc", url, "--connect", "--reconnect-timeout", 0.2, expect=1)
    frames, _ = daemon.consumer("adc", name="record").drain()
    assert [(frame.sequence, frame.missed) for frame in frames] == [(0, 0), (1, 0)]


@pytest.mark.parametrize("flags", [(), ("--bare",)])
def test_feed_waits_for_a_daemon_that_is_away_at_the_first_message(start_daemon, flags):
    near, far = start_daemon(adc()), start_daemon(adc(wait_for="late"))
    sender, address = start_sender(near, *flags)
    receiver = far.start_ctl("feed", "adc", address)
    await_consumer(near)
    threads = Path(f"/proc/{receiver.pid}/task")
    wait_until(lambda: len(list(threads.iterdir())) > 1, "feed to know its input, and start ZeroMQ")
    far.stop()
    near.ctl("feed", "adc", "synthetic", "--frames", 3)
    assert sender.wait() == 0
    frames, _ = far.launch().consumer("adc", name="late").drain()
    assert (len(frames), receiver.wait()) == (3, 0)


def test_a_listener_deletes_no_file(start_daemon):
    daemon = start_daemon(adc())
    refusal = daemon.ctl("record", "adc", f"ipc://{daemon.config_path}", expect=1)
    assert "not a socket" in refusal.stderr and daemon.config_path.is_file()
    namesake = daemon.path / f"@{daemon.path.name}"
    namesake.touch()
    address_of(daemon.start_ctl("record", "adc", f"ipc://{namesake.name}", cwd=daemon.path))
    assert namesake.is_file()


def test_a_listener_replaces_a_dead_ones_socket_and_no_live_ones(start_daemon):
    near, far = start_daemon(adc(wait_for="record")), start_daemon(adc())
    path = near.path / "link"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    sender, address = start_sender(near, url=f"ipc://{path}")
    for command in ("record", "feed"):
        said = far.ctl(command, "adc", address, "--bind", expect=1)
        assert f"another program is listening at {path}" in said.stderr
    consumer = far.consumer("adc")
    receiver = far.start_ctl("feed", "adc", address)
    near.ctl("feed", "adc", "synthetic", "--frames", 3)
    assert (len(consumer.drain()[0]), sender.wait(), receiver.wait()) == (3, 0, 0)
    assert not path.exists()


def test_a_listener_that_ends_leaves_a_successors_socket(start_daemon):
    daemon = start_daemon(adc())
    path = daemon.path / "link"
    first, _ = start_sender(daemon, url=f"ipc://{path}")
    path.unlink()
    second, _ = start_sender(daemon, url=f"ipc://{path}")
    for listener in (first, second):
        assert path.is_socket()
        listener.terminate()
        listener.wait()


def overfill(start_daemon, *flags):
    """Sends more than feed will take while nobody reads, but no more than the queues hold."""
    near, far = start_daemon(adc(slots=64)), start_daemon(adc(slots=2))
    consumer = far.consumer("adc")
    sender, address = start_sender(near, *flags, url=f"ipc://{near.path}/link")
    receiver = far.start_ctl("feed", "adc", address)
    await_consumer(near)
    near.ctl("feed", "adc", "synthetic", "--frames", 1100)
    wait_until(lambda: not near.stream("adc")["consumers"], "all to be queued")
    return consumer, sender, receiver


@pytest.mark.parametrize("flags", [(), pytest.param(("--bare",), marks=pytest.mark.sanitize)])
def test_a_sender_stays_until_a_slow_peer_has_the_last_frames(start_daemon, flags):
    consumer, sender, receiver = overfill(start_daemon, *flags)
    with pytest.raises(subprocess.TimeoutExpired):
        sender.wait(0.1)
    frames, end = consumer.drain()
    assert (len(frames), end.event, sender.wait(), receiver.wait()) == (1100, FINISHED, 0, 0)


def test_samples_that_zeromq_drops_with_a_departed_peer_abort_the_stream(start_daemon):
    consumer, sender, receiver = overfill(start_daemon, "--bare")
    consumer.receive()
    # What the sender has not passed on dies with it, and bare samples cannot tell of that.
    ends = (sender, receiver, sender)
    wait_until(lambda: all(thread_states(end.pid) == {"S"} for end in ends), "the link to rest")
    sender.kill()
    sender.wait()
    Path(address_of(sender)[len("ipc://") :]).unlink()
    frames, end = consumer.drain()
    # It has them all only where the hang-up found ZeroMQ's queue not yet full.
    outcome = (end.event, receiver.wait(), "dropped" in read_log(receiver))
    assert outcome == ((FINISHED, 0, False) if len(frames) == 1099 else (ABORTED, 1, True))


def test_a_peer_that_dies_with_frames_still_queued_for_it_is_named(start_daemon):
    big = adc(samples=2**16, slots=2)
    near, far = start_daemon(big), start_daemon(big)
    consumer = far.consumer("adc")
    sender, address = start_sender(near)
    receiver = far.start_ctl("feed", "adc", address)
    await_consumer(near)
    with near.producer("adc", "s16", 2**16) as producer:
        producer.send(b"")
        consumer.receive()
        freeze(receiver.pid)
        for _ in range(100):
            producer.send(b"")
    wait_until(lambda: not near.stream("adc")["consumers"], "all to be queued")
    receiver.kill()
    assert sender.wait() == 1 and "did not take the last frames" in read_log(sender)
    assert "101 frames sent, of which up to 101 did not arrive" in read_log(sender)


def test_a_caller_with_the_wrong_pattern_disturbs_nobody(boxes, zmq_socket):
    near, far = boxes
    consumer = far.consumer("adc")
    sender, address = start_sender(near, "--peers", 2)
    receiver = far.start_ctl("feed", "adc", address)
    await_consumer(near)
    with near.producer("adc", "s16", SAMPLES) as producer:
        producer.send(content(0))
        consumer.receive()
        mistaken = zmq_socket("SUB")
        mistaken.connect(address)
        wait_until(lambda: re.search("handshake failed|has gone", read_log(sender)), "its going")
    assert (consumer.receive().event, sender.wait(), receiver.wait()) == (FINISHED, 0, 0)


def test_bare_samples_from_two_peers_or_among_tags_are_refused(start_daemon, zmq_socket):
    daemon = start_daemon(adc())
    for peers, message, cause in (
        (2, content(0, 1).tobytes(), "a second peer"),
        (1, struct.pack("<HBQQ", 0x5FF0, 1, 0, 0) + content(0).tobytes(), "Pass Tags"),
    ):
        receiver = daemon.start_ctl("feed", "adc", ANY_PORT, "--bind", "--peers", peers)
        pushes = [zmq_socket("PUSH") for _ in range(peers)]
        for push in pushes:
            push.connect(address_of(receiver))
        wait_until(
            lambda: pushes[0].send(message) or receiver.poll(),  # noqa: B023
            "feed to refuse",
        )
        assert cause in read_log(receiver)
        for push in pushes:
            push.close(0)


def test_a_dead_peer_is_named_and_aborts_the_stream(boxes):
    near, far = boxes
    consumer = far.consumer("adc")
    sender, address = start_sender(near)
    receiver = far.start_ctl("feed", "adc", address, "--reconnect-timeout", "0.7")
    await_consumer(near)
    near.producer("adc", "s16", SAMPLES).send(content(0))
    consumer.receive()
    sender.kill()
    assert consumer.receive().event == ABORTED and receiver.wait() == 1
    assert f"{address}: no peer came back" in read_log(receiver)
    assert "other losses could not be counted" in read_log(receiver)


def test_another_format_is_refused_by_name(start_daemon):
    near, far = start_daemon(adc(wait_for="record")), start_daemon(adc(format="u16"))
    with near.producer("adc", "s16", SAMPLES) as producer:
        producer.send(content(0))
    sender, address = start_sender(near)
    assert re.search("format differs.*s16.*u16", far.ctl("feed", "adc", address, expect=2).stderr)
    sender.wait()


def test_the_metadata_is_as_documented(start_daemon, zmq_socket):
    daemon = start_daemon(adc(wait_for="record"))
    with daemon.producer("adc", "s16", SAMPLES) as producer:
        producer.send(content(0), tag=5, timestamp_ns=6)
    sender, address = start_sender(daemon)
    pull = zmq_socket("PULL")
    pull.connect(address)
    (header, samples), (end, _) = pull.recv_multipart(), pull.recv_multipart()
    magic, *middle, _session, position, missed, time, tag = HEADER.unpack(header)
    assert (magic, samples) == (b"sigpipe\0", content(0).tobytes())
    assert middle == [1, 0, 0, b"s16".ljust(16, b"\0"), SAMPLES, LINES, 1, 16 * SAMPLES]
    assert (position, missed, time, tag, HEADER.unpack(end)[2]) == (0, 0, 6, 5, 1)
    assert sender.wait() == 0


def test_frames_that_a_broken_link_took_are_a_gap(start_daemon, zmq_socket):
    daemon = start_daemon(adc())
    consumer = daemon.consumer("adc")
    receiver = daemon.start_ctl("feed", "adc", ANY_PORT, "--bind")
    for position in (0, 6):
        push = zmq_socket("PUSH")
        push.connect(address_of(receiver))
        fields = (b"s16", SAMPLES, LINES, 1, 16 * SAMPLES, 1, position, 0, 0, 0)
        push.send_multipart([HEADER.pack(b"sigpipe", 1, 0, 0, *fields), content(0)])
        frame = consumer.receive()
        push.close()
        wait_until(lambda: "the peer has gone" in read_log(receiver), "the link to break")
    assert (frame.sequence, frame.missed) == (6, 5)


@pytest.mark.sanitize
def test_bare_messages_of_any_size_become_frames(start_daemon, zmq_socket):
    daemon = start_daemon(adc())
    consumer, push = daemon.consumer("adc"), zmq_socket("PUSH")
    port = push.bind_to_random_port("tcp://127.0.0.1")
    receiver = daemon.start_ctl("feed", "adc", f"tcp://localhost:{port}")
    sent = content(0, 10).tobytes() + b"odd"
    for start, end in ((0, 1), (1, 1), (1, 900), (900, 1100), (1100, None)):
        push.send(sent[start:end])
    push.close(LINGER_MS)

    frames, end = consumer.drain()
    assert [frame.lines for frame in frames] == [4, 4, 2] and end.event == FINISHED
    assert b"".join(frame.values.tobytes() for frame in frames) == sent[:-3]
    assert receiver.wait() == 0 and "3 bytes after the last whole line" in read_log(receiver)


def test_only_a_listed_key_comes_in(boxes):
    near, far = boxes
    for name in ("capture", "gpu"):
        page.run(near, page.command(f"keygen {name}"))
    near.ctl("keygen", near.path / "other")
    for name in ("gpu.key", "capture.pub"):
        shutil.copy(near.path / name, far.path)
    assert (near.path / "gpu.key").stat().st_mode & 0o077 == 0
    assert "exists" in near.ctl("keygen", near.path / "gpu", expect=1).stderr

    def keys(own, peer):
        return "--key", near.path / f"{own}.key", "--peer-key", near.path / f"{peer}.pub"

    sender = page.start(near, page.command("--key capture", address=ANY_PORT))
    address = address_of(sender)
    await_consumer(near)
    with near.producer("adc", "s16", SAMPLES) as producer:
        producer.send(content(0))
    consumer = far.consumer("adc")
    refused = [
        far.start_ctl("feed", "adc", address, *wrong, "--reconnect-timeout", "0.4")
        for wrong in (keys("other", "capture"), keys("gpu", "other"), ())
    ]
    assert all(feed.wait() == 1 and "keys" in read_log(feed) for feed in refused)
    assert far.stream("adc")["frames"] == 0
    assert read_log(sender).count("refused 127.0.0.1: its key is not among") == 1
    page.run(far, page.command("--key gpu", address=address))
    assert consumer.drain()[0][0].values.tobytes() == content(0).tobytes()
    assert sender.wait() == 0


@pytest.mark.parametrize("url", ["tcp://*:*", "tcp://0.0.0.0:*", "tcp://[::]:*"])
def test_an_address_beyond_loopback_takes_keys(ctl, url):
    # With no daemon there, nothing would be opened even if this were let through.
    assert "--key" in ctl("record", "adc", url, expect=2).stderr


@pytest.mark.skipif(
    not importlib.util.find_spec("gnuradio"), reason="`scripts/test tools` installs GNU Radio"
)
@pytest.mark.parametrize("pattern", ["push", "pub"])
def test_gnu_radio_feeds_us_and_its_fft_agrees_with_what_comes_back(start_daemon, pattern):
    size, lines = 256, 64
    daemon = start_daemon(page.CONFIG)
    flags = " --pubsub" if pattern == "pub" else ""
    sender = page.start(daemon, page.command("--bare", address=f"'{ANY_PORT}'") + flags)
    back = address_of(sender)
    flowgraph = Path(__file__).with_name("gnuradio_peer.py")
    radio = daemon.start(sys.executable, flowgraph, pattern, back, size, lines, daemon.path)
    address = address_of(radio)
    await_consumer(daemon, "spectra")
    page.run(daemon, page.command("feed radio tcp", address=address) + flags)
    assert (sender.wait(), radio.wait()) == (0, 0), read_log(radio)

    ours, theirs = (np.load(daemon.path / f"{name}.npy") for name in ("ours", "theirs"))
    assert ours.shape == (lines, size)
    # The signal repeats, and a subscriber joins it at the start of any line.
    errors = np.abs(ours[:, None] - theirs[None]).max(2)
    assert errors.min(1).max() <= TOLERANCE * theirs.max()
    assert (np.diff(errors.argmin(1)) % len(theirs) == 1).all()


def test_a_subscriber_cannot_wait_so_a_consumer_that_lags_loses_alone(boxes):
    near, far = boxes
    far.ctl("set", "adc", "slots=8", "wait_for=main")
    main, lagging = far.consumer("adc", name="main"), far.consumer("adc")
    _, address = start_sender(near, "--pubsub")
    receiver = far.start_ctl("feed", "adc", address, "--pubsub")
    await_consumer(near)
    with near.producer("adc", "s16", SAMPLES) as producer:
        for number in range(100):
            producer.send(content(number), tag=number)
            assert main.receive().tag == number
    assert receiver.wait() == 0
    frames, end = lagging.drain()
    assert len(frames) < 100 == len(frames) + sum(frame.missed for frame in [*frames, end])


def test_a_frame_is_sent_again_after_a_crash_though_the_peer_is_silent(start_daemon, zmq_socket):
    daemon, push = start_daemon(adc(wait_for="reader")), zmq_socket("PUSH")
    port = push.bind_to_random_port("tcp://127.0.0.1")
    receiver = daemon.start_ctl("feed", "adc", f"tcp://127.0.0.1:{port}")
    push.send(content(1).tobytes())
    wait_until(lambda: daemon.stream("adc")["frames"], "the frame")
    daemon.kill()
    frame = daemon.launch().consumer("adc", name="reader").receive()
    assert (frame.missed, frame.values.tobytes()) == (0, content(1).tobytes())
    receiver.kill()


def test_detections_cross_with_their_tags_and_empty_lists_are_no_loss(start_daemon):
    near = start_daemon(adc() + section("pipeline hits", input="adc", detect="above:1000"))
    far = start_daemon(section("input found", format="f32", samples=5, lines=256))
    consumer = far.consumer("found")
    sender, address = start_sender(near, stream="hits")
    receiver = far.start_ctl("feed", "found", address)
    await_consumer(near, "hits")
    with near.producer("adc", "s16", SAMPLES) as producer:
        for tag, level in enumerate([0, 100, 0]):
            producer.send(np.full(SAMPLES, level, "i2"), 1, tag=tag)
    (frame,), end = consumer.drain()
    assert (frame.tag, frame.missed, end.event, end.missed) == (1, 0, FINISHED, 0)
    assert frame.values.view("f4") == pytest.approx([0, 0, 0, 100 * SAMPLES / 2, 1000])
    assert (sender.wait(10), receiver.wait(10)) == (0, 0)


def test_a_pipeline_that_reads_a_pipeline_is_sent_like_any_other(start_daemon):
    near = start_daemon(
        adc()
        + section("pipeline bins", input="adc", window="rect")
        + section("pipeline offset", input="bins", transform="none", bins="0:1", average=LINES)
    )
    far = start_daemon(adc(format="f32", samples=1, lines=1, layout="planar"))
    consumer = far.consumer("adc")
    sender, address = start_sender(near, stream="offset")
    far.start_ctl("feed", "adc", address)
    await_consumer(near, "offset")
    near.ctl("feed", "adc", "-", input=content(0).tobytes())
    sums = content(0).reshape(LINES, SAMPLES).sum(axis=1)
    level = consumer.receive().values.view("f4")
    assert level == pytest.approx([np.sqrt(np.mean(sums**2))], rel=TOLERANCE)
    assert sender.wait(10) == 0, read_log(sender)
