"""The digitiser and the poll loop of client/examples, against a daemon."""

import subprocess

import numpy as np
import pytest

from harness import BUILD, FINISHED, FRAME, TIMEOUT, read_log, section, wait_until

EXAMPLES = BUILD / "client/examples"
RECORDS = 200


def config(slots):
    shape = {"format": "s16", "samples": 1024, "lines": 16}
    return section("input adc", **shape, slots=slots) + section(
        "pipeline spectra", input="adc", slots=slots
    )


@pytest.mark.sanitize
def test_the_digitiser_reports_each_overrun_as_a_gap(start_daemon):
    daemon = start_daemon(config(slots=6))
    consumer = daemon.consumer("spectra")
    digitiser = daemon.start(EXAMPLES / "digitiser", stdout=subprocess.PIPE)
    wait_until(lambda: daemon.stream("adc")["lost"]["skipped"], "an overrun")
    frames = []
    while (frame := consumer.receive()).event == FRAME:
        frames.append(frame)
    overruns = RECORDS - len(frames)
    assert digitiser.communicate(timeout=TIMEOUT)[0] == b"200 records, %d overruns\n" % overruns
    assert (digitiser.returncode, frame.event) == (0, FINISHED)
    assert sum(each.missed for each in [*frames, frame]) == overruns > 0
    for frame in frames:
        assert frame.tag == frame.sequence
        assert (frame.values.argmax(axis=-1) == 10 + frame.sequence).all()


@pytest.mark.sanitize
def test_the_poll_loop_takes_every_frame_and_answers_its_input(start_daemon):
    daemon = start_daemon(config(slots=128))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    loop = daemon.start(EXAMPLES / "poll_loop", **pipes)
    loop.stdin.write(b"\n")
    assert loop.stdout.readline() == b"0 frames, 0 missed\n", read_log(loop)
    producer = daemon.producer("adc", "s16", 1024)
    producer.skip(3)
    for _ in range(300):
        producer.send(np.zeros((16, 1024), np.int16), 16)
    producer.close()
    assert loop.communicate(timeout=TIMEOUT)[0] == b"300 frames, 3 missed\n"
    assert loop.returncode == 0
