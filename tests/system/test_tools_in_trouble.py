"""`feed` and `record` through a crash of the daemon, and beside a consumer that stalls."""

import re
import signal
import subprocess

import numpy as np
import pytest

from harness import BUILD, FINISHED, TIMEOUT, read_log, wait_until
from harness.files import assert_close, noise, sidecar, spectra
from harness.package import import_package
from harness.trouble import (
    LINES,
    SAMPLES,
    adc,
    content,
    freeze,
    open_producer,
    pipeline,
    send,
    serving_engine,
    wait_for_stream,
)

CAMERA = BUILD / "tests/camera/flaky-camera"


def record(daemon, stream, *words, **options):
    before = sum(seat["attached"] for seat in daemon.stream(stream)["consumers"])
    run = daemon.start_ctl("record", stream, *words, cwd=daemon.path, **options)
    wait_until(
        lambda: sum(seat["attached"] for seat in daemon.stream(stream)["consumers"]) > before
    )
    return run


def ended(run, status):
    assert run.wait(TIMEOUT) == status, read_log(run)
    return read_log(run)


def save_frames(daemon, count):
    x = noise((count * LINES, SAMPLES), "<i2")
    np.save(daemon.path / "in.npy", x)
    return x


def test_frames_in_flight_when_feed_ends_outlast_a_crash(start_daemon):
    daemon = start_daemon(adc(slots=4096) + pipeline(), job_timeout=TIMEOUT)
    x, run = save_frames(daemon, 3000), record(daemon, "out", "a.npy")
    freeze(serving_engine(daemon)["pid"])
    feed = daemon.start_ctl("feed", "adc", daemon.path / "in.npy")
    wait_for_stream(daemon, "out", in_flight=3000)
    assert feed.poll() is None
    daemon.kill()
    daemon.launch()
    ended(feed, 0)
    ended(run, 0)
    assert_close(np.load(daemon.path / "a.npy"), spectra(x))


@pytest.mark.parametrize("stream", ["adc", "out"])
@pytest.mark.parametrize("feed_runs", [True, False], ids=["feed runs", "feed has ended"])
@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_frames_kept_for_an_absent_recorder_come_or_are_counted(
    start_daemon, stop, feed_runs, stream
):
    waits = {stream: "record"}
    daemon = start_daemon(
        adc(slots=256, wait_for=waits.get("adc")) + pipeline(slots=256, wait_for=waits.get("out")),
        stop_timeout=0.2,
    )
    x = noise((200 * LINES, SAMPLES), "<i2")
    feed = daemon.start_ctl("feed", "adc", "-", stdin=subprocess.PIPE, bufsize=0)
    feed.stdin.write(x.tobytes())
    wait_for_stream(daemon, stream, frames=200)
    if not feed_runs:
        feed.stdin.close()
        ended(feed, 0)
    getattr(daemon, stop)()
    run = daemon.launch().start_ctl("record", stream, "a.npy", cwd=daemon.path)
    feed.stdin.close()
    ended(feed, 0)
    said, path = ended(run, 0 if feed_runs else 1), daemon.path / "a.npy"
    if feed_runs:
        assert_close(
            np.load(path).astype(float), x.astype(float) if stream == "adc" else spectra(x)
        )
    else:
        assert "200 frames missed" in said and sidecar(path)["end"]["missed"] == 200


@pytest.mark.parametrize("target", ["a.npy", "ipc://peer"])
def test_record_that_is_interrupted_while_the_daemon_is_away_fails(start_daemon, target):
    if target != "a.npy" and not (BUILD / "client/tools/sigpipe-zmq").exists():
        pytest.skip("built without ZeroMQ")
    daemon = start_daemon(adc() + pipeline())
    run = record(daemon, "out", target)
    daemon.kill()
    run.send_signal(signal.SIGINT)
    assert "frames may be missing" in ended(run, 1)
    daemon.launch()


@pytest.mark.parametrize("stuck", ["consumer", "daemon"])
def test_after_ctrl_c_feed_succeeds_only_if_the_daemon_has_its_frames(start_daemon, stuck):
    daemon = start_daemon(adc(slots=64) + pipeline(slots=4))
    consumer = daemon.consumer("out")
    feed = daemon.start_ctl("feed", "adc", "-", "--frames", 20, stdin=subprocess.PIPE, bufsize=0)
    feed.stdin.write(content(0).tobytes() * 19)
    wait_for_stream(daemon, "adc", frames=19)
    if stuck == "daemon":
        freeze(daemon.pid)
    feed.stdin.write(content(0).tobytes())
    if stuck == "consumer":
        wait_for_stream(daemon, "adc", frames=20)
    feed.send_signal(signal.SIGINT)
    said = ended(feed, 0 if stuck == "consumer" else 1)
    daemon.process.send_signal(signal.SIGCONT)
    assert ("before the daemon had taken every frame" in said) == (stuck == "daemon")
    if stuck == "consumer":
        frames, end = consumer.drain()
        assert (len(frames), end.event) == (20, FINISHED)


def test_frames_under_a_restarted_daemons_other_config_are_marked(start_daemon):
    daemon = start_daemon(adc() + pipeline(), job_timeout=TIMEOUT)
    run = record(daemon, "out", "a.npy")
    with open_producer(daemon) as producer:
        send(producer, [0])
        daemon.ctl("set", "out", "slots=16")
        send(producer, [1])
        wait_until(lambda: daemon.stream("out")["consumers"][0]["received"] == 2)
        freeze(serving_engine(daemon)["pid"])
        send(producer, [2])
        wait_for_stream(daemon, "adc", frames=3)
        daemon.kill()
        config = daemon.config_path
        config.write_text(config.read_text().replace("[input adc]", "[input adc]\ngain = 10"))
        daemon.launch()
        send(producer, [3])
    said = ended(run, 0)
    assert said.count("may not have the settings") == 1 and "frames from 3 on" in said
    notes = sidecar(daemon.path / "a.npy")
    assert notes["generation"] == 1
    assert [frame.get("generation") for frame in notes["frames"]] == [None, None, None, 1]


def test_a_frame_of_a_restarted_daemons_first_settings_is_not_labelled_as_changed(start_daemon):
    daemon = start_daemon(adc())
    daemon.ctl("set", "adc", "gain=2")
    run = record(daemon, "adc", "a.npy")
    with open_producer(daemon) as producer:
        send(producer, [0])
        wait_until(lambda: daemon.stream("adc")["consumers"][0]["received"])
        daemon.restart()
        send(producer, [1])
    ended(run, 0)
    notes = sidecar(daemon.path / "a.npy")
    assert (notes["generation"], notes["settings"]["gain"]) == (1, 2)
    assert [frame.get("generation") for frame in notes["frames"]] == [None, 0]
    replay = daemon.ctl("process", "a.npy", "o.npy", "--engine=cpu", cwd=daemon.path)
    assert "wrong decoding or rates for 1 of its frames" in replay.stderr


def test_frames_that_waited_through_a_set_are_recorded_with_their_own_settings(start_daemon):
    daemon = start_daemon(adc(slots=64, sample_rate=1e6) + pipeline(slots=4, wait_for="record"))
    with open_producer(daemon) as producer:
        send(producer, range(20))
        wait_for_stream(daemon, "adc", frames=20)
        daemon.ctl("set", "adc", "gain=10", "center_frequency=433e6")
        send(producer, range(20, 25))
    daemon.ctl("record", "out", "a.npy", "--split", "1G", cwd=daemon.path)
    files = sorted(daemon.path.glob("a-*.npy"))
    assert len(files) == 2
    for path, numbers, gain, hertz in zip(files, (range(20), range(20, 25)), (1, 10), (0, 433e6)):
        settings = sidecar(path)["input"]["settings"]
        assert (settings["gain"], settings["center_frequency"]) == (gain, hertz)
        assert_close(np.load(path), gain * spectra(np.concatenate([*map(content, numbers)])))


# ---- A source that cannot wait ----


@pytest.mark.parametrize("side_stream", ["adc", "out"])
def test_a_stalled_side_recorder_costs_a_cameras_main_one_nothing(start_daemon, side_stream):
    """This camera gives its next frame only when it has a buffer, so a hold would stop it."""
    daemon = start_daemon(adc(samples=4096, slots=64) + pipeline(slots=64, wait_for="record"))
    main = record(daemon, "out", "main.npy")
    side = record(daemon, side_stream, "-", "--name", "side", stdout=subprocess.PIPE)
    daemon.run(CAMERA, "adc", f"flaky:{daemon.path}", "--frames", 400)
    own_gaps = [number for number in range(500) if number % 10 in (3, 7)]
    assert f"{len(own_gaps)} frames missed" in ended(main, 1)
    tags = [frame["tag"] for frame in sidecar(daemon.path / "main.npy")["frames"]]
    assert tags == sorted({*range(500)} - {*own_gaps})
    got, rest = divmod(len(side.stdout.read()), daemon.stream(side_stream)["frame_bytes"])
    missed = int(re.search(r"(\d+) frames missed", ended(side, 1))[1])
    assert got < 400 and (got + missed, rest) == (500, 0)


def test_a_camera_that_is_held_back_ends_after_ctrl_c(start_daemon):
    daemon = start_daemon(adc(slots=16) + pipeline(wait_for="stalled"))
    stalled = daemon.consumer("out", name="stalled")
    feed = daemon.start(CAMERA, "adc", f"flaky:{daemon.path}")
    wait_until(lambda: daemon.stream("adc")["held_s"] > 0.1, "the camera to be held back")
    feed.send_signal(signal.SIGINT)
    said = ended(feed, 0)
    frames, end = stalled.drain()
    assert f"{len(frames)} frames fed" in said and end.event == FINISHED


def test_a_live_python_producer_is_not_held_back(start_daemon):
    daemon, sigpipe = start_daemon(adc()), import_package()
    lagging = daemon.consumer("adc")
    daemon.consumer("adc", latest=True)  # a lone consumer may use every slot
    with sigpipe.Producer("adc", live=True, runtime_dir=daemon.runtime_dir) as producer:
        for number in range(100):
            producer.send(content(number), timeout=TIMEOUT)
    frames, end = lagging.drain()
    assert len(frames) < 100 == len(frames) + sum(frame.missed for frame in [*frames, end])


def test_pythons_close_is_content_once_the_daemon_has_the_frames(start_daemon):
    daemon, sigpipe = start_daemon(adc(slots=64) + pipeline(slots=4)), import_package()
    run = record(daemon, "out", "a.npy")
    freeze(run.pid)
    producer = sigpipe.Producer("adc", runtime_dir=daemon.runtime_dir)
    for number in range(20):
        producer.send(content(number))
    producer.close(timeout=0.5)
    run.send_signal(signal.SIGCONT)
    ended(run, 0)
    assert len(sidecar(daemon.path / "a.npy")["frames"]) == 20
