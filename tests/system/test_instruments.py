"""Pipes from real tools, and the C example, as docs/instruments.md gives them."""

import fcntl
import random
import shutil
import subprocess
import termios

import numpy as np
import pytest

from harness import FINISHED, ROOT, page, section, wait_until
from harness.build import LIBRARY


def needs(tool):
    return pytest.mark.skipif(
        not shutil.which(tool), reason=f"`scripts/test tools` installs {tool}"
    )


def fed(daemon, input, line):
    consumer = daemon.consumer(input)
    process = page.start(daemon, line)
    frames, end = consumer.drain()
    assert (process.wait(), end.event) == (0, FINISHED)
    return np.concatenate([frame.values for frame in frames])


@needs("sox")
def test_a_tone_from_sox_arrives(start_daemon):
    samples = fed(start_daemon(page.CONFIG), "adc", page.command("sox ")).view("i2")
    assert samples.size == 48000 // 1024 * 1024
    tone = np.sin(2 * np.pi * 1500 / 48000 * np.arange(samples.size))
    assert np.corrcoef(samples, tone)[0, 1] > 0.9999


@needs("sox")
def test_a_wav_of_another_format_from_sox_is_refused_by_name(start_daemon):
    line = page.command("sox ").replace("-b 16", "-b 24")
    daemon = start_daemon(page.CONFIG)
    process = page.start(daemon, line)
    assert process.wait() == 2 and "s24" in process.log.read_text()


@needs("arecord")
def test_a_second_from_arecord_arrives(start_daemon):
    line = page.command("arecord ", device="null")
    assert fed(start_daemon(page.CONFIG), "adc", line).size == 48000 // 1024 * 1024 * 2


@pytest.mark.parametrize(
    "tool", [pytest.param(tool, marks=needs(tool)) for tool in ("ffmpeg", "gst-launch-1.0")]
)
def test_video_arrives_as_the_tool_writes_it(start_daemon, tool):
    daemon = start_daemon(page.CONFIG)
    line = page.command(f"{tool} ")
    pixels = fed(daemon, "camera", line.replace("|", "| tee written |"))
    assert pixels.size == 3 * 640 * 480 and len(set(pixels[:640])) > 4
    assert pixels.tobytes() == (daemon.path / "written").read_bytes()


def test_reads_of_any_size_give_the_same_frames(start_daemon):
    daemon = start_daemon(section("input adc", format="s24", samples=5, lines=7, slots=64))
    consumer = daemon.consumer("adc")
    feed = daemon.start_ctl("feed", "adc", "-", stdin=subprocess.PIPE, bufsize=0)
    draw = random.Random(0)
    sent = bytes(draw.randrange(256) for _ in range(15 * 59))
    done = 0
    for size in (1, 1, 2, 10, 1, 89, 1, 105, 106, 104, 333, len(sent)):
        done += feed.stdin.write(sent[done : done + size])
        wait_until(lambda: not any(fcntl.ioctl(feed.stdin, termios.FIONREAD, bytes(4))), "a read")
    feed.stdin.close()

    frames, _ = consumer.drain()
    assert [frame.lines for frame in frames] == [7] * 8 + [3] and feed.wait() == 0
    assert b"".join(frame.values.tobytes() for frame in frames) == sent


@needs("pkg-config")
def test_the_c_example_builds_and_runs(start_daemon):
    daemon = start_daemon(page.CONFIG)
    (daemon.path / "client").symlink_to(ROOT / "client")
    (daemon.path / "sigpipe.pc").write_text(
        "Name: sigpipe\nDescription: not yet installed\nVersion: 0\nCflags: -Iclient/include\n"
        f"Libs: {LIBRARY} -Wl,-rpath,{LIBRARY.parent}\n"
    )
    page.run(daemon, page.command("cc "), {"PKG_CONFIG_PATH": str(daemon.path)})
    page.run(daemon, page.command("./digitiser"))
    stream = daemon.stream("adc")
    assert stream["frames"] + stream["lost"]["skipped"] == 200
