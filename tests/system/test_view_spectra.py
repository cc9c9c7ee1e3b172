"""The view of a signal's spectra: its waterfall, its logarithmic axis, and what its numbers are."""

import signal
import time

import numpy as np
import pytest

from harness import section, wait_until

SAMPLES, LINES, RATE = 256, 4, 25600
BINS = SAMPLES // 2 + 1
CHAIN = {"input": "adc", "window": "rect", "normalize": "amplitude"}
WHOLE = {"line_pixels": 300, "bin_pixels": BINS, "plot_pixels": BINS, "again": 1, "wait_ms": 100}
LINES_CAME, LOST = 1, 2


@pytest.fixture
def daemon(start_daemon):
    adc = {"format": "f32", "samples": SAMPLES, "lines": LINES, "sample_rate": RATE}
    return start_daemon(
        section("input adc", channels=2, **adc) + section("pipeline spectra", slots=128, **CHAIN)
    )


@pytest.fixture
def producer(daemon):
    with daemon.producer("adc", "f32", SAMPLES, channels=2) as producer:
        yield producer


def tones(bin, *gains):
    """For each channel a complex gain, or one for each line."""
    turns = np.exp(2j * np.pi * bin * np.arange(SAMPLES) / SAMPLES)
    channels = [np.outer(np.broadcast_to(gain, LINES), turns).real for gain in gains]
    return np.stack(channels, -1).astype("f4")


def picture_of(view, sequence, route="picture", stream="spectra", **query):
    def look():
        picture = view.picture(stream, route, **{**WHOLE, **query})
        return picture and picture["sequence"] == sequence and picture

    return wait_until(look, f"frame {sequence}")


def states(waterfall):
    return np.array([int(state) for state in waterfall["states"]])


@pytest.mark.sanitize
def test_every_line_reaches_the_waterfall_at_every_speed_while_no_page_looks(view, producer):
    view.get("keep", stream="spectra")
    for bin in range(1, BINS - 1):
        burst = bin * np.eye(LINES)[bin % LINES]
        producer.send(tones(bin, burst, 2 * burst))
    expected = np.arange(BINS) % (BINS - 1)
    for seconds, channel, pixels in ((120, 0, 300), (600, 1, 77), (3600, 0, 1), (86400, 1, 300)):
        query = {"seconds": seconds, "channel": channel, "line_pixels": pixels, "page": seconds}
        picture = picture_of(view, BINS - 3, "waterfall", black=0, white=255, **query)
        assert picture["lines"]["cells"] * picture["line_seconds"] == pytest.approx(seconds)
        assert picture["shades"].max(0).tolist() == [*((channel + 1) * expected)]
        assert not any(states(picture) & LOST)


def test_a_waterfall_s_lines_lie_at_their_times_and_a_gap_is_marked(daemon, view, producer):
    view.get("keep", stream="spectra")
    times = []
    with daemon.consumer("spectra") as consumer:
        for skipped, frame in (
            (0, tones(10, 1, 0)),
            (0, tones(20, [0, 1, 0, 0], 0)),
            (2, tones(30, 1, 0)),
        ):
            time.sleep(0.2 * len(times))
            producer.skip(skipped)
            producer.send(frame)
            times.append(consumer.receive().timestamp_ns / 1e9)
    picture = picture_of(view, 4, "waterfall", seconds=10, black=0, white=1)

    def ages(rows):
        return pytest.approx(np.flatnonzero(rows)[[-1, 0]] / 30, abs=2.01 / 30)

    a, b, c = times[2] - np.array(times)
    assert [a - (a - b) / 4, a - (a - b) / 2] == ages(picture["shades"][:, 20])
    assert [b, b / 3] == ages(states(picture) & LOST)
    assert [b / 3, c] == ages(picture["shades"][:, 30])


@pytest.mark.sanitize
def test_a_stopped_view_holds_nobody_back_and_shows_what_it_lost(daemon, view, producer):
    view.get("keep", stream="spectra")
    view.process.send_signal(signal.SIGSTOP)
    try:
        with daemon.consumer("spectra") as consumer:
            for sequence in range(200):
                producer.send(tones(10, 1, 1))
                assert consumer.receive().sequence == sequence
    finally:
        view.process.send_signal(signal.SIGCONT)
    assert any(states(picture_of(view, 199, "waterfall", seconds=3600)) & LOST)


@pytest.mark.sanitize
def test_a_spectrum_too_wide_to_keep_whole_loses_no_tone(daemon, view, producer):
    daemon.call("set", name="spectra", settings={"fft_size": 1024 * SAMPLES, "slots": 2})
    view.get("keep", stream="spectra")
    producer.send(tones(64, 3, 0))
    for zoom in ({}, {"first_bin": 65001, "end_bin": 66002}, {"log": 1, "cursor": 2**31}):
        high = picture_of(view, 0, "waterfall", seconds=3600, **zoom)["high"]
        assert high.max() == pytest.approx(3, rel=1e-3)


@pytest.mark.sanitize
@pytest.mark.parametrize("route", ["picture", "waterfall"])
def test_a_logarithmic_axis_has_each_bin_at_its_frequency(daemon, view, producer, route):
    view.picture("spectra", route)
    for sequence, bin in enumerate((1, 7, 127)):
        producer.send(tones(bin, 2**sequence, 0))
        levels = {"black": 0.6 * 2**sequence, "white": 2**sequence}
        picture = picture_of(view, sequence, route, log=1, bin_pixels=100, **levels)
        # From half a bin to half a bin past the last.
        low, high = 100 * np.log([2 * bin - 1, 2 * bin + 1]) / np.log(2 * BINS - 1)
        lit = np.flatnonzero(picture["shades"].max(0))
        assert [lit[0], lit[-1] + 1] == pytest.approx([low, high], abs=1)


@pytest.mark.parametrize(
    ("settings", "subject", "quantity", "level"),
    [
        ({"combine": "h1", "weighting": "a", "normalize": "density"}, "H1", "dB", 20),
        ({"combine": "cross", "weighting": "a"}, "cross", "dB(A)", 10),
    ],
    ids=["h1", "cross"],
)
def test_products_of_channels_show_size_and_phase(
    daemon, view, producer, settings, subject, quantity, level
):
    daemon.call("set", name="spectra", settings={"average": LINES, **settings})
    view.picture("spectra")
    producer.send(tones(10, 1, 10 * np.exp(-1.2j)))  # at 1 kHz
    picture = picture_of(view, 0, db=1, cursor=10, plot_pixels=BINS if subject == "H1" else 9)
    assert (picture["channel"], picture["subject"], picture["quantity"]) == (1, subject, quantity)
    assert picture["cursor"] == pytest.approx(
        {"index": 10, "value": level, "phase": -1.2}, abs=1e-3
    )
    assert picture["phase"][10 // picture["plot"]["each"]] == pytest.approx(-1.2, abs=1e-3)


@pytest.mark.parametrize("route", ["picture", "waterfall"])
def test_a_negative_stokes_parameter_stands_out_like_a_positive_one(daemon, view, producer, route):
    daemon.call("set", name="spectra", settings={"combine": "stokes"})
    view.picture("spectra", route)
    producer.send(tones(10, [0, 0, 1, 1], [0, 3, 0, 0]))
    query = {"line_pixels": 1, "bin_pixels": 5, "db": 1, "seconds": 3600}
    assert picture_of(view, 0, route, **query)["quantity"] == "dB"
    picture = picture_of(view, 0, route, channel=1, black=-9, white=9, **query)
    assert (picture["subject"], picture["quantity"]) == ("Stokes Q", "power")
    assert picture["shades"][0] == pytest.approx([0, *[127.5] * 4], abs=0.5)
    assert picture["suggested"][0] == -picture["suggested"][1]


def test_ratios_and_weighted_levels_have_their_own_units_and_ranges(daemon, view, producer):
    cases = {
        "coherence": ({"combine": "coherence", "weighting": "a"}, "", "coherence"),
        "kurtosis": ({"average_mode": "kurtosis"}, "", "kurtosis"),
        "speed": ({"weighting": "velocity", "normalize": "density"}, "velocity", "dB/Hz"),
    }
    for name, (settings, *_) in cases.items():
        daemon.call("add", kind="pipeline", name=name, settings={**CHAIN, "average": 4, **settings})
        view.picture(name)
    noise = np.random.default_rng(1).normal(0, 1e-3, (LINES, SAMPLES, 2)).astype("f4")
    producer.send(tones(10, 1, 1) + noise)
    pictures = {name: picture_of(view, 0, stream=name, db=1) for name in cases}
    for name, (_, subject, quantity) in cases.items():
        assert (pictures[name]["subject"], pictures[name]["quantity"]) == (subject, quantity)
    assert pictures["coherence"]["levels"] == [0, 1]
    assert sum(pictures["kurtosis"]["levels"]) == pytest.approx(2)
    assert pictures["kurtosis"]["low"][10] == pytest.approx(0, abs=1e-3)  # a steady tone
