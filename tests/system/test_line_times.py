"""When each line of results began, against the places of its samples in what was sent."""

import errno

import numpy as np
import pytest

from harness import FRAME, SigpipeError, section

RATE, SAMPLES, LINES = 1000, 8, 10
SAMPLE_NS = 10**9 // RATE
SENT = [10, 10, 7, 10, 10, 10, None, 10, 10, 10, 10, 4]  # the lines of each frame; None is skipped
PAUSE_NS = 123  # between the frames of the input `bursts`

PIPELINES = {
    "plain": {"input": "bursts"},
    "kept": {"input": "bursts", "keep_lines": "2:9", "average": 3},
    "again": {"input": "kept", "transform": "none", "average": 2},
    "long": {"input": "bursts", "average": 25},
    "overlapping": {"input": "steady", "length": 100, "hop": 12},
    "spliced": {"input": "steady", "keep_lines": "1:8", "length": 20, "hop": 6},
    "bank": {"input": "steady", "length": 6, "polyphase": 4, "average": 5},
    "level": {"input": "steady", "length": 10, "hop": 5, "bins": "1:2"},
    "envelope": {"input": "level", "length": 8, "hop": 3, "average": 2},
    "groups": {"input": "bursts", "keep_lines": "1:4", "repeats": 2},
}
CONFIG = "".join(
    section(f"input {name}", format="u8", samples=SAMPLES, lines=LINES, sample_rate=RATE)
    for name in ("steady", "bursts")
) + "".join(section(f"pipeline {name}", **settings) for name, settings in PIPELINES.items())


def sent(pause_ns):
    """Each frame's (sample, timestamp) for all its samples, as (lines, samples, 2), or None."""
    first = 0
    for sequence, lines in enumerate(SENT):
        samples = first + np.arange((lines or LINES) * SAMPLES).reshape(-1, SAMPLES)
        first += samples.size
        times = 10**18 + samples * SAMPLE_NS + sequence * pause_ns
        yield np.stack([samples, times], axis=-1) if lines else None


def starts(name):
    """The (sample, timestamp) at which each line began, as a list for each stretch of no gap."""
    settings = PIPELINES[name]
    if settings["input"] in PIPELINES:
        signals = starts(settings["input"])
        length = settings.get("length", 1)
    else:
        kept = slice(*map(int, settings.get("keep_lines", f"0:{LINES}").split(":")))
        frames = [
            f if f is None else f[kept] for f in sent(PAUSE_NS * (settings["input"] == "bursts"))
        ]
        if "repeats" in settings:
            return [
                f[:, 0]
                for f, other in zip(frames[::2], frames[1::2])
                if f is not None and len(f) == len(other)
            ]
        gap = SENT.index(None)
        signals = [
            np.concatenate(part).reshape(-1, 2) for part in (frames[:gap], frames[gap + 1 :])
        ]
        length = settings.get("length", SAMPLES)
    hop, taps = settings.get("hop", length), settings.get("polyphase", 1)
    return [s[: len(s) - taps * length + 1 : hop][:: settings.get("average", 1)] for s in signals]


def received(consumer):
    """Each line's time, which the step from the line before must lead to where that is promised."""
    times = []
    while (frame := consumer.next()).event == FRAME:
        lines = [consumer.line_time(frame, line) for line in range(frame.lines)]
        for line, later in zip(lines, lines[1:]):
            assert line.even_lines == 1 or later.sample == line.sample + line.step
            assert line.sample_seconds == pytest.approx(1 / RATE)
        times += [[line.sample, line.timestamp_ns] for line in lines]
        consumer.release(frame)
    return times


def test_every_line_has_the_time_of_its_first_sample(start_daemon):
    daemon = start_daemon(CONFIG)
    consumers = {name: daemon.consumer(name) for name in PIPELINES}
    raw, newest = daemon.consumer("steady"), daemon.consumer("plain", latest=True)
    for name, pause_ns in (("steady", 0), ("bursts", PAUSE_NS)):
        producer = daemon.producer(name, "u8", SAMPLES)
        for frame in sent(pause_ns):
            if frame is None:
                producer.skip()
            else:
                producer.send(b"", len(frame), timestamp_ns=int(frame[0, 0, 1]))
        producer.finish()
    for name, consumer in consumers.items():
        assert received(consumer) == np.concatenate(starts(name)).tolist(), name
    assert received(newest) == starts("plain")[-1][-SENT[-1] :].tolist()
    with pytest.raises(SigpipeError, match="steady is an input") as refusal:
        raw.line_time(raw.next())
    assert refusal.value.errno == errno.ENOTSUP
