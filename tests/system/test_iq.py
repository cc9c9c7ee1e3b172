"""The orders in which instruments store I and Q."""

import numpy as np
import pytest

from harness import section
from harness.daemon import ControlError
from model.chain import TOLERANCE

PLAIN = {"window": "rect", "scale": "complex", "spectrum": "full"}


def assert_transform_of(got, signal):
    wanted = np.fft.fft(signal)
    assert np.abs(got.reshape(wanted.shape) - wanted).max() <= TOLERANCE * np.abs(wanted).max()


@pytest.mark.parametrize("samples", [128, 75])
def test_a_dca1000_capture_is_read_as_ti_reads_it(start_daemon, engine, samples):
    """With an odd length, two receivers share a group of four words."""
    shape = {"samples": samples, "channels": 4, "layout": "planar"}
    config = section("input radar", format="cs16iiqq", lines=3, **shape)
    daemon = start_daemon(config + section("pipeline range", input="radar", **PLAIN), engine)
    words = np.random.default_rng(samples).integers(-(2**15), 2**15, 3 * 4 * samples * 2)
    signal = np.empty(len(words) // 2, complex)
    signal[0::2] = words[0::4] + 1j * words[2::4]
    signal[1::2] = words[1::4] + 1j * words[3::4]
    consumer = daemon.consumer("range")
    daemon.producer("radar", "cs16iiqq", **shape).send(words.astype("<i2").reshape(3, -1))
    assert_transform_of(consumer.receive().values, signal.reshape(3, 4, samples))


def test_swap_iq_changes_while_a_producer_stays_attached(start_daemon, engine):
    config = section("input radio", format="cs16", samples=256, lines=2)
    config += section("input adc", format="s16", samples=256, lines=2)
    daemon = start_daemon(config + section("pipeline spectra", input="radio", **PLAIN), engine)
    codes = np.random.default_rng(0).integers(-999, 999, (2, 256, 2)).astype("<i2")
    consumer, producer = daemon.consumer("spectra"), daemon.producer("radio", "cs16", 256)
    for swap, i, q in ("yes", 1, 0), ("no", 0, 1):
        daemon.call("set", name="radio", settings={"swap_iq": swap})
        producer.send(codes)
        assert_transform_of(consumer.receive().values, codes[..., i] + 1j * codes[..., q])
    with pytest.raises(ControlError, match="s16 is real"):
        daemon.call("set", name="adc", settings={"swap_iq": "yes"})
