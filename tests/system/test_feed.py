"""`feed` puts a source's samples into an input, unchanged, or says why it cannot."""

import signal
import subprocess
import time

import numpy as np
import pytest

from harness import ABORTED, FINISHED, TIMEOUT, read_log, section, wait_until
from harness.files import noise, pipe_is_empty, wav_bytes

X = noise((10, 16), "<i2")


@pytest.fixture
def daemon(start_daemon):
    shape = {"format": "s16", "samples": 16, "lines": 4, "slots": 8, "max_latest": 0}
    return start_daemon(
        section("input adc", **shape)
        + section("input fast", **shape, sample_rate=48000)
        + section("input stereo", **shape, channels=2)
        + section("input awaited", **shape, wait_for="nobody")
        + section("pipeline spectra", input="adc", slots=8, max_latest=0)
    )


def save(daemon, name, content):
    if isinstance(content, bytes):
        (daemon.path / name).write_bytes(content)
    else:
        np.save(daemon.path / name, content)
    return daemon.path / name


def feed(daemon, source, *flags, **options):
    """Gives each frame's lines, all their samples, and the messages."""
    with daemon.consumer("adc") as consumer:
        said = daemon.ctl("feed", "adc", source, *flags, **options).stderr
        frames, end = consumer.drain()
    assert (end.event, [frame.sequence for frame in frames]) == (FINISHED, [*range(len(frames))])
    return [frame.lines for frame in frames], b"".join(f.values.tobytes() for f in frames), said


@pytest.mark.sanitize
def test_every_kind_of_source_delivers_the_same_samples(daemon):
    for name, content in {
        "a.bin": X.tobytes(),
        "b.npy": X,
        "c.npy": X.ravel(),
        "d.npy": np.asfortranarray(X.astype(">i2")),
        "e.wav": wav_bytes(X.tobytes()),
    }.items():
        assert feed(daemon, save(daemon, name, content))[:2] == ([4, 4, 2], X.tobytes()), name
    assert feed(daemon, "-", input=X.tobytes())[:2] == ([4, 4, 2], X.tobytes())
    assert feed(daemon, save(daemon, "f.npy", X.reshape(5, 2, 16)))[:2] == ([2] * 5, X.tobytes())


def test_a_file_that_does_not_fit_the_input_is_refused_by_field_and_sends_nothing(daemon):
    for input, name, content, field in [
        ("adc", "a.npy", X.astype("f4"), "format = f32"),
        ("adc", "a.npy", X.reshape(5, 32), "samples = 32"),
        ("adc", "a.npy", X.reshape(2, 5, 16), "lines = 5"),
        ("stereo", "a.npy", X.reshape(5, 2, 16), "layout = planar"),
        ("stereo", "a.wav", wav_bytes(X.tobytes()), "channels = 1"),
        ("fast", "a.wav", wav_bytes(X.tobytes()), "sample_rate = 8000"),
    ]:
        assert field in daemon.ctl("feed", input, save(daemon, name, content), expect=2).stderr
        assert daemon.stream(input)["frames"] == 0


def test_a_wavs_levels_follow_the_input_and_it_says_so(daemon):
    assert "full_scale" in feed(daemon, save(daemon, "a.wav", wav_bytes(X.tobytes())))[2]


def test_a_wrong_input_or_source_is_named(daemon):
    assert "adc" in daemon.ctl("feed", "spectra", "synthetic", expect=2).stderr
    assert "acd" in daemon.ctl("feed", "acd", "synthetic", expect=1).stderr
    assert "absent.bin" in daemon.ctl("feed", "adc", "absent.bin", expect=1).stderr
    with daemon.producer("adc", "s16", 16, name="camera"):
        assert "producer" in daemon.ctl("feed", "adc", "synthetic", expect=1).stderr


def test_loop_starts_again_until_the_count_of_frames(daemon):
    lines, samples, said = feed(
        daemon, save(daemon, "a.bin", X.tobytes() + b"abc"), "--loop", "--frames=7"
    )
    assert lines == [4, 4, 2, 4, 4, 2, 4]
    assert samples == np.concatenate([X, X, X[:4]]).tobytes()
    assert said.count("left out 1 sample") == 1


def test_loop_does_not_spin_on_a_source_without_a_line(daemon):
    assert "empty" in daemon.ctl("feed", "adc", save(daemon, "a", b""), "--loop", expect=1).stderr
    assert (
        "no whole line"
        in daemon.ctl("feed", "adc", save(daemon, "a", b"abc"), "--loop", expect=1).stderr
    )
    assert "pipe" in daemon.ctl("feed", "adc", "-", "--loop", input=b"", expect=2).stderr


def test_a_file_that_just_fills_the_ring_does_not_wait_for_one_more_slot(daemon):
    daemon.ctl("feed", "awaited", save(daemon, "a.bin", bytes(8 * 4 * 32)))
    with daemon.consumer("awaited", name="nobody") as consumer:
        assert len(consumer.drain()[0]) == 8


def test_rate_sends_no_frame_before_its_time(daemon):
    consumer = daemon.consumer("adc")
    started = time.time_ns()
    daemon.ctl("feed", "adc", "synthetic", "--rate", 50, "--frames", 8)
    frames, _ = consumer.drain()
    assert len({frame.values.tobytes() for frame in frames}) == 8, "the scene moves"
    assert all(f.timestamp_ns - started >= f.sequence * 20_000_000 for f in frames)


@pytest.mark.sanitize
def test_ctrl_c_sends_the_whole_lines_that_had_come_and_finishes(daemon):
    consumer = daemon.consumer("adc")
    run = daemon.start_ctl("feed", "adc", "-", stdin=subprocess.PIPE)
    run.stdin.write(X[:6].tobytes())
    run.stdin.flush()
    wait_until(lambda: pipe_is_empty(run.stdin))
    run.send_signal(signal.SIGINT)
    assert run.wait(TIMEOUT) == 0
    frames, end = consumer.drain()
    assert ([frame.lines for frame in frames], end.event) == ([4, 2], FINISHED)


def test_ctrl_c_ends_a_feed_that_is_held_back(daemon):
    consumer = daemon.consumer("adc")
    run = daemon.start_ctl("feed", "adc", "synthetic")
    wait_until(lambda: daemon.stream("adc")["held_by"])
    run.send_signal(signal.SIGINT)
    assert run.wait(TIMEOUT) == 0
    assert consumer.drain()[1].event == FINISHED


def test_a_read_error_aborts_the_stream(daemon):
    consumer = daemon.consumer("adc")
    path = save(daemon, "a.bin", bytes(100 * 4 * 32))
    run = daemon.start_ctl("feed", "adc", path)
    wait_until(lambda: daemon.stream("adc")["held_by"])
    path.write_bytes(b"")
    assert consumer.drain()[1].event == ABORTED
    assert run.wait(TIMEOUT) == 1
    assert "shrank" in read_log(run)
