"""`metrics --levels`: a stream's bands and detections as gauges."""

import os
import signal
import subprocess

import numpy as np
import pytest

from harness import wait_until
from harness.daemon import section
from harness.metrics import Scraper, samples, series
from harness.sandbox import TIMEOUT, read_log

RATE = 256
INPUT = {
    "format": "f32",
    "samples": RATE,
    "lines": 1,
    "channels": 2,
    "sample_rate": RATE,
    "stall_timeout": 60,
}
TONES = {"input": "adc", "window": "rect", "normalize": "rms"}
CONFIG = (
    section("input adc", **INPUT)
    + section("pipeline bands", **TONES, bands="10:30, 50:70, 10:30", channel="1, 0", slots=4)
    + section("pipeline alarm", **TONES, detect="above:2", max_detections=1, channel="1, 0")
    + section("pipeline spectra", **TONES)
)


def tones(first=0.0, second=0.0):
    """Of these RMS levels: 20 Hz on channel 0, and 60 Hz on channel 1."""
    time = np.arange(RATE)[:, None] / RATE
    return (np.sqrt(2) * np.array([first, second]) * np.sin(2 * np.pi * time * [20, 60])).astype(
        "f4"
    )


def bands(found, name="band_level"):
    return series(found, name, "channel", "center", "low", "high")


def expected(first, second):
    low, high = ("20", "10", "30"), ("60", "50", "70")
    levels = {("0", *low): first, ("0", *high): 0, ("1", *low): 0, ("1", *high): second}
    return pytest.approx(levels, abs=1e-5)


def attach(daemon):
    return daemon.producer("adc", "f32", RATE, channels=2)


def attached(daemon, *streams):
    wait_until(lambda: all(daemon.stream(name)["consumers"] for name in streams), "metrics")


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(CONFIG)


def test_one_printing_waits_for_a_frame_of_each_stream(daemon):
    flags = ("--levels", "bands", "--levels", "alarm", "--levels", "bands")
    run = daemon.start_ctl("metrics", *flags, stdout=subprocess.PIPE, text=True)
    attached(daemon, "bands", "alarm")
    with attach(daemon) as producer:
        producer.send(tones(1, 3))
    found = samples(run.communicate(timeout=TIMEOUT)[0])
    assert run.returncode == 0
    assert bands(found) == expected(1, 3)
    assert series(found, "band_level", "unit", "quantity").keys() == {("Hz", "magnitude")}
    assert found['detected{stream="alarm"}'] == found['levels_fresh{stream="bands"}'] == 1


@pytest.mark.sanitize
def test_a_burst_between_scrapes_shows_and_values_go_with_their_producer_or_daemon(daemon):
    scrape = Scraper(daemon, "bands", "alarm")
    assert series(scrape(), "levels_fresh", "stream") == {("bands",): 0, ("alarm",): 0}
    with attach(daemon) as producer:
        producer.send(tones(4, 5))
        producer.send(tones(1, 0.5))
        scrape.until("detected", lambda values: values == [0])
        found = scrape.until("band_level", lambda values: values and max(values) < 2)
    assert bands(found) == expected(1, 0.5)
    assert bands(found, "band_peak") == expected(4, 5)
    assert found['detected_peak{stream="alarm"}'] == found['detections_total{stream="alarm"}'] == 2
    assert series(found, "strongest_position", "channel", "unit") == {("1", "Hz"): 60}
    assert series(found, "strongest_level", "channel") == pytest.approx({("1",): 5})

    found = scrape.until("levels_fresh", lambda values: values == [0, 0])
    assert not bands(found) and not series(found, "detected")
    assert bands(found, "band_peak") == expected(4, 5)
    daemon.stop()
    assert {key.partition("{")[0] for key, value in scrape().items() if value} == {
        "levels_age_seconds"
    }
    daemon.launch()
    attached(daemon, "bands")
    attach(daemon).send(tones(2, 1))
    assert bands(scrape.until("band_level")) == expected(2, 1)
    scrape.process.terminate()
    assert scrape.process.wait(TIMEOUT) == 0


def test_a_producer_that_falls_silent_leaves_no_levels(start_daemon):
    fast = INPUT | {"sample_rate": 100 * RATE, "stall_timeout": 0.05}
    daemon = start_daemon(
        section("input adc", **fast) + section("pipeline b", **TONES, bands="0:9000")
    )
    scrape = Scraper(daemon, "b")
    attach(daemon).send(tones(1, 1))
    scrape.until("band_peak")
    scrape.until("levels_fresh", lambda values: values == [0])
    found = scrape.until("input_level", lambda values: not values)
    assert not bands(found) and found['producers{stream="adc"}'] == 1
    done = daemon.ctl("metrics", "--levels", "b")
    assert samples(done.stdout)['levels_fresh{stream="b"}'] == 0
    assert "no frame came" in done.stderr


@pytest.mark.sanitize
def test_a_live_change_is_followed_and_one_that_ends_the_bands_is_told(daemon):
    scrape = Scraper(daemon, "bands")
    producer = attach(daemon)
    producer.send(tones(4, 5))
    scrape.until("band_level")

    def after(settings, done):
        daemon.call("set", name="bands", settings=settings)
        return wait_until(lambda: producer.send(tones(1, 2)) or (done(got := scrape()) and got))

    found = after({"bands": "10:30, 40:100, 110:120"}, lambda got: len(bands(got)) == 6)
    assert bands(found)["1", "70", "40", "100"] == pytest.approx(2)
    assert bands(found, "band_peak")["0", "20", "10", "30"] == pytest.approx(4)
    found = after({"bands": "none"}, lambda _: "neither bands" in read_log(scrape.process))
    assert scrape.until("levels_fresh", lambda values: values == [0])["up"] == 1
    assert not bands(scrape(), "band_peak")


def test_an_exporter_that_hangs_holds_nothing_back_and_counts_what_it_missed(daemon):
    scrape = Scraper(daemon, "bands")
    producer = attach(daemon)
    scrape.process.send_signal(signal.SIGSTOP)
    os.waitpid(scrape.process.pid, os.WUNTRACED)
    for _ in range(40):
        producer.send(tones(1, 1))
    wait_until(lambda: daemon.stream("bands")["frames"] == 40)
    scrape.process.send_signal(signal.SIGCONT)
    assert daemon.health()["healthy"]
    scrape.until("levels_missed_frames_total", lambda values: values[0] >= 36)


def test_values_that_are_not_numbers_are_written_as_prometheus_reads_them(daemon):
    scrape = Scraper(daemon, "bands")
    attach(daemon).send(tones(1, 1) * np.float32([-np.nan, 1]))
    found = scrape.until("band_level")
    assert np.isnan(bands(found)["0", "20", "10", "30"]) and "nan" not in scrape.text()


def test_a_stream_that_will_not_do_is_refused(start_daemon):
    daemon = start_daemon(
        CONFIG
        + section("input array", format="s16", samples=16, lines=4, channels=2049)
        + section("pipeline many", input="array", bands="1:2, 3:4")
        + section("pipeline doppler", input="array", channel=0, bands="1:2", line_fft=4)
    )
    for stream, cause in {
        "adc": "adc is an input",
        "spectra": "neither bands nor detections",
        "many": "2 bands of 2049 channels, and the limit is 4096",
        "doppler": "line_fft",
        "bands2": "bands2",
        'a"b': "cannot be a name",
    }.items():
        for flags in ([], ["--listen", "0"]):
            done = daemon.ctl("metrics", "--levels", stream, *flags, expect=None)
            assert done.returncode and not done.stdout
            assert "--levels" in done.stderr and cause in done.stderr
