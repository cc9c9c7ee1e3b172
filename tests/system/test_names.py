"""Names from other programs, and a frequency with no rate, at a running daemon."""

import pytest

from harness import SIGPIPED, ControlError, section


def config(**settings):
    adc = section("input adc", format="cs16", samples=64, lines=4, **settings)
    return adc + section("pipeline fft", input="adc", window="boxcar")


def test_set_takes_synonyms_and_points_to_keys(start_daemon):
    daemon = start_daemon(config())
    assert daemon.call("get", name="fft")["settings"]["window"] == "rect"
    daemon.ctl("set", "fft", "window=hanning")
    assert daemon.call("get", name="fft")["settings"]["window"] == "hann"
    assert "hop = length - overlap" in daemon.ctl("set", "fft", "overlap=32", expect=2).stderr
    with pytest.raises(ControlError, match="use 'length'"):
        daemon.call("set", name="fft", settings={"nperseg": 32})


def test_no_request_leaves_a_frequency_without_a_rate(start_daemon):
    daemon = start_daemon(config())
    assert "sample_rate" in daemon.ctl("set", "adc", "center_frequency=1e8", expect=2).stderr
    daemon.ctl("set", "adc", "center_frequency=1e8", "sample_rate=64")
    assert daemon.call("get", name="fft")["axis"]["first"] == 1e8 - 32
    daemon.ctl("set", "adc", "sample_rate=", expect=2)
    settings = {"format": "cs16", "samples": 64, "lines": 4, "center_frequency": 1e8}
    with pytest.raises(ControlError, match="needs a sample_rate"):
        daemon.call("add", kind="input", name="other", settings=settings)


def test_a_stored_config_with_such_a_frequency_opens_with_a_warning(start_daemon):
    daemon = start_daemon(config(center_frequency=1e8))
    checked = daemon.run(SIGPIPED, "--check", "--config", daemon.config_path)
    for said in (daemon.stderr, checked.stderr):
        assert "[input adc]: center_frequency = 1e+08 needs a sample_rate" in said
    daemon.ctl("set", "adc", "gain=2")
    assert daemon.call("get", name="fft")["axis"]["unit"] == "bin"


def test_the_flag_for_a_frequency_needs_a_rate(sandbox):
    words = ("process", "synthetic", sandbox.path / "out.npy", "--center-frequency", "1e8")
    assert "needs a sample_rate" in sandbox.ctl(*words, expect=2).stderr
    sandbox.ctl(*words, "--sample-rate", "1e6")
