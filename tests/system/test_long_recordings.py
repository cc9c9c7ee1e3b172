"""`record` with --follow, --split and --start-tag, and several streams from one frame on."""

import json
import signal
import threading

import numpy as np
import pytest

from harness import read_log, wait_until
from harness.daemon import section
from harness.trouble import freeze, wait_for_stream

SAMPLES, LINES = 64, 2
FRAME_BYTES = 4 * SAMPLES * LINES


def config(**both):
    return section("input adc", format="f32", samples=SAMPLES, lines=LINES, **both) + section(
        "pipeline out", input="adc", window="rect", **both
    )


def send(producer, numbers, **notes):
    """Frame n is the constant n + 1, so its result has 64 (n + 1) at DC."""
    for n in numbers:
        producer.send(np.full((LINES, SAMPLES), n + 1, "f4"), **{k: f(n) for k, f in notes.items()})


def session(daemon, numbers, **notes):
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        send(producer, numbers, **notes)


def numbers_in(path):
    scale = 1 if path.name.startswith("adc") else SAMPLES
    return [round(value / scale) - 1 for value in np.load(path)[::LINES, 0].tolist()]


def series(daemon, stream):
    return sorted(daemon.path.glob(f"{stream}-*.npy"))


def sidecar(path):
    return json.loads(path.with_name(path.name + ".json").read_text())


def start_record(daemon, *flags, streams=("adc", "out")):
    pairs = [word for stream in streams for word in (stream, daemon.path / f"{stream}.npy")]
    before = set(daemon.path.glob(f"{streams[-1]}*.npy"))
    recorder = daemon.start_ctl("record", *pairs, *flags)
    wait_until(lambda: set(daemon.path.glob(f"{streams[-1]}*.npy")) - before, "record's files")
    return recorder


def interrupt(daemon, recorder):
    def settled():
        streams = daemon.status()["streams"]
        return not any(s["in_flight"] or any(c["held"] for c in s["consumers"]) for s in streams)

    wait_until(settled, "every frame to be written")
    recorder.send_signal(signal.SIGINT)
    return recorder.wait()


@pytest.mark.sanitize
def test_follow_outlasts_producers_and_a_restart(start_daemon):
    daemon = start_daemon(config(wait_for="record"))
    recorder = start_record(daemon, "--follow")
    session(daemon, range(3))
    session(daemon, range(3, 5))
    daemon.restart()
    session(daemon, range(5, 9))
    assert interrupt(daemon, recorder) == 0
    assert numbers_in(daemon.path / "adc.npy") == numbers_in(daemon.path / "out.npy") == [*range(9)]
    assert [f["sequence"] for f in sidecar(daemon.path / "out.npy")["frames"]][2:6] == [2, 0, 1, 0]


def test_follow_goes_on_after_an_abort_and_then_fails(start_daemon):
    daemon = start_daemon(config())
    recorder = start_record(daemon, "--follow", streams=["out"])
    producer = daemon.producer("adc", "f32", SAMPLES)
    send(producer, [0])
    producer.skip(2)
    producer.abort()
    session(daemon, [1])
    assert interrupt(daemon, recorder) == 1
    assert numbers_in(daemon.path / "out.npy") == [0, 1]
    assert [f.get("missed", 0) for f in sidecar(daemon.path / "out.npy")["frames"]] == [0, 2]


@pytest.mark.sanitize
def test_split_by_size_loses_no_frame_and_overwrites_nothing(start_daemon):
    daemon = start_daemon(config(slots=8))
    for first in (0, 100):
        recorder = start_record(daemon, "--split", f"{7 * FRAME_BYTES + 5}B", streams=["adc"])
        session(daemon, range(first, first + 100))
        assert recorder.wait() == 0
    files = series(daemon, "adc")
    assert [len(numbers_in(path)) for path in files] == ([7] * 14 + [2]) * 2
    assert [n for path in files for n in numbers_in(path)] == list(range(200))
    assert [sidecar(path)["end"]["reason"] for path in files[13:15]] == ["split", "finished"]


def test_split_by_time_cuts_all_streams_at_the_same_frame(start_daemon):
    daemon = start_daemon(config())
    recorder = start_record(daemon, "--split", "1min", "--frames", "10")
    session(daemon, range(12), timestamp_ns=lambda n: (1000 + 20 * n) * 10**9)
    assert recorder.wait() == 0
    for stream in ("adc", "out"):
        cut = [numbers_in(path) for path in series(daemon, stream)]
        assert cut == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9]]


def test_with_split_each_file_has_the_settings_of_its_frames(start_daemon):
    daemon = start_daemon(config())
    recorder = start_record(daemon, "--split", "1h", streams=["out"])
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        for n, change in enumerate(["fft_size=128", "bins=0:5", None]):
            send(producer, [n])
            wait_until(lambda n=n: len(series(daemon, "out")) > n, "the next file")
            if change:
                daemon.ctl("set", "out", change)
    assert recorder.wait() == 0
    files = series(daemon, "out")
    assert [np.load(path).shape[1] for path in files] == [33, 65, 5]
    assert [sidecar(path)["axis"]["count"] for path in files] == [33, 65, 5]
    assert [numbers_in(path) for path in files] == [[0], [1], [2]]


def test_split_by_time_keeps_its_periods_through_late_frames_and_changes(start_daemon):
    daemon = start_daemon(config())
    recorder = start_record(daemon, "--split", "1min")
    stamp = {"timestamp_ns": lambda n: (1000 + 25 * n) * 10**9}
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        send(producer, [0], **stamp)
        wait_for_stream(daemon, "out", frames=1)
        daemon.ctl("set", "out", "bins=0:5")
        send(producer, range(1, 10), **stamp)
    assert recorder.wait() == 0
    later = [[3, 4], [5, 6, 7], [8, 9]]
    assert [numbers_in(path) for path in series(daemon, "adc")] == [[0, 1, 2], *later]
    assert [numbers_in(path) for path in series(daemon, "out")] == [[0], [1, 2], *later]


def send_with_gains(daemon, gains):
    """A frame under each gain of the input. Gives the producer."""
    producer = daemon.producer("adc", "f32", SAMPLES)
    for n, gain in enumerate(gains):
        daemon.ctl("set", "adc", f"gain={gain}")
        send(producer, [n])
        wait_for_stream(daemon, "out", frames=n + 1)
    return producer


def gains_of(daemon, stream):
    heads = [sidecar(path) for path in series(daemon, stream)]
    return [head.get("input", head).get("settings", {}).get("gain") for head in heads]


def test_a_late_recorder_gives_each_file_its_own_settings_and_leaves_none_empty(start_daemon):
    daemon = start_daemon(config(wait_for="record"))
    send_with_gains(daemon, [2, 3, 4]).close()
    assert start_record(daemon, "--split", "1G").wait() == 0
    for stream in ("adc", "out"):
        assert gains_of(daemon, stream) == [2, 3, 4]
        assert [len(np.load(path)) for path in series(daemon, stream)] == [LINES] * 3


def test_one_file_has_the_settings_of_its_first_frame_and_tells_of_others(start_daemon):
    daemon = start_daemon(config(wait_for="record"))
    send_with_gains(daemon, [2, 3]).close()
    said = daemon.ctl("record", "adc", daemon.path / "adc.npy").stderr
    head = sidecar(daemon.path / "adc.npy")
    assert head["settings"]["gain"] == 2 and "frames from 1 on may not have" in said
    assert [frame.get("generation") for frame in head["frames"]] == [None, 2]
    replay = daemon.ctl("process", daemon.path / "adc.npy", daemon.path / "again.npy")
    assert "wrong decoding or rates for 1 of its frames" in replay.stderr
    daemon.ctl("record", "out", daemon.path / "out.npy")


@pytest.mark.parametrize("successor", ["away", "at that generation"])
def test_frames_whose_daemon_has_gone_are_written_and_get_no_others_settings(
    start_daemon, successor
):
    daemon = start_daemon(config(wait_for="record"))
    recorder = start_record(daemon, "--follow", "--split", "1G")
    freeze(recorder.pid)
    send_with_gains(daemon, [1, 3]).close()
    daemon.stop()
    if successor != "away":
        daemon.launch().ctl("set", "adc", "gain=5")
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: read_log(recorder).count("can no longer tell the settings") == 2)
    if successor == "away":
        daemon.launch()
    assert interrupt(daemon, recorder) == 0
    for stream in ("adc", "out"):
        assert gains_of(daemon, stream) == [1, None]
    assert [numbers_in(path) for path in series(daemon, "adc")] == [[0], [1]]
    assert np.load(series(daemon, "out")[1])[0, 0] == 3 * 2 * SAMPLES


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("settings", "sequences"),
    [
        ([f"average={10 * LINES}"], [9, 19, 29]),
        ([f"length={20 * LINES * SAMPLES}", f"hop={LINES * SAMPLES}"], [19, 20, 21]),
    ],
)
def test_a_stream_that_has_its_frames_does_not_hold_a_slower_one_back(
    start_daemon, settings, sequences
):
    daemon = start_daemon(config(wait_for="record", slots=4))
    recorder = start_record(daemon, "--frames", "3")
    daemon.ctl("set", "out", *settings)
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        send(producer, range(sequences[-1] + 1))
        assert recorder.wait() == 0
    assert numbers_in(daemon.path / "adc.npy") == [0, 1, 2]
    assert [f["sequence"] for f in sidecar(daemon.path / "out.npy")["frames"]] == sequences
    assert "adc: passed over" in read_log(recorder)


def test_frames_that_the_input_can_keep_meanwhile_are_not_passed_over(start_daemon):
    daemon = start_daemon(config(slots=16))
    daemon.ctl("set", "out", "slots=4", "wait_for=record")
    daemon.ctl("add", "slow", "input=adc", f"average={6 * LINES}")
    recorder = start_record(daemon, "--frames", "2", streams=("out", "slow"))
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        send(producer, range(8))
        wait_until(lambda: daemon.stream("out")["held_s"] > 0.1, "out to be full for a while")
        send(producer, range(8, 12))
    assert recorder.wait() == 0
    daemon.ctl("record", "out", daemon.path / "out-rest.npy")
    assert numbers_in(daemon.path / "out-rest.npy") == list(range(2, 12))


def test_a_file_that_took_an_empty_recordings_name_is_left_alone(start_daemon):
    daemon = start_daemon(config())
    recorder = start_record(daemon, streams=["out"])
    moved = (daemon.path / "out.npy").rename(daemon.path / "out-moved.npy")
    (daemon.path / "out.npy").write_text("mine")
    daemon.ctl("set", "out", "db_reference=2")
    session(daemon, [0])
    assert recorder.wait() == 0
    assert ((daemon.path / "out.npy").read_text(), numbers_in(moved)) == ("mine", [0])


@pytest.mark.parametrize("setting", [f"average={LINES + 1}", f"length={4 * SAMPLES}"])
def test_start_tag_is_refused_where_some_frames_give_no_result(start_daemon, setting):
    daemon = start_daemon(config())
    daemon.ctl("set", "out", setting)
    refusal = daemon.ctl("record", "out", daemon.path / "out.npy", "--start-tag", "1", expect=2)
    assert "not every tag" in refusal.stderr


def test_streams_that_join_a_running_input_start_on_the_same_frame(start_daemon):
    daemon = start_daemon(config(slots=8))
    producer, done = daemon.producer("adc", "f32", SAMPLES), threading.Event()
    thread = threading.Thread(target=send, args=(producer, iter_until(done)))
    thread.start()
    try:
        for order in (("adc", "out"), ("out", "adc")) * 3:
            pairs = [word for stream in order for word in (stream, daemon.path / f"{stream}.npy")]
            daemon.ctl("record", *pairs, "--frames", "5", "--force")
            assert numbers_in(daemon.path / "adc.npy") == numbers_in(daemon.path / "out.npy")
    finally:
        done.set()
        thread.join()


def iter_until(done):
    n = 0
    while not done.is_set():
        yield n % 4096
        n += 1


def test_start_tag_waits_for_the_start_of_a_volume(start_daemon):
    daemon = start_daemon(config())
    recorder = start_record(daemon, "--start-tag", "0", "--frames", "7")
    with daemon.producer("adc", "f32", SAMPLES) as producer:
        producer.skip(2)
        send(producer, range(2, 20), tag=lambda n: n % 5)
    assert recorder.wait() == 0
    for stream in ("adc", "out"):
        assert numbers_in(daemon.path / f"{stream}.npy") == list(range(5, 12))


def test_a_tag_that_never_comes_is_a_failure(start_daemon):
    daemon = start_daemon(config(wait_for="record"))
    session(daemon, range(3))
    refusal = daemon.ctl("record", "out", daemon.path / "out.npy", "--start-tag", "9", expect=1)
    assert "no frame had the tag 9" in refusal.stderr
    daemon.ctl("record", "adc", daemon.path / "adc.npy")


@pytest.mark.parametrize(
    "flags",
    [
        ("x.npy", "--split", "10"),
        ("x.npy", "--split", "10m"),
        ("x.npy", "--split", "0s"),
        ("-", "--split", "1G"),
        ("x.npy", "--start-tag", "-1"),
        ("x.npy", "--start-tag", "1", "--latest"),
    ],
)
def test_flags_that_mean_nothing_are_refused(ctl, flags):
    assert flags[1] in ctl("record", "out", *flags, expect=2).stderr
