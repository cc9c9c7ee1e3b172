"""A recording in any format replays as its frames, with its rate and its gaps."""

import numpy as np
import pytest

from harness import TIMEOUT, section, wait_until
from harness.files import assert_close, noise, spectra
from model.formats import pack


def record(start_daemon, names, frames, line_bytes, **input):
    """Frames are arrays of bytes, or None for one that is lost."""
    daemon = start_daemon(section("input adc", samples=16, lines=3, sample_rate=8000, **input))
    run = daemon.start_ctl("record", *(w for name in names for w in ("adc", daemon.path / name)))
    wait_until(lambda: len(daemon.stream("adc")["consumers"]) == len(names), "the recorders")
    with daemon.producer("adc", input["format"], 16, channels=input.get("channels", 1)) as producer:
        for frame in frames:
            producer.skip() if frame is None else producer.send(
                frame.tobytes(), lines=frame.nbytes // line_bytes
            )
        producer.finish()
    assert run.wait(TIMEOUT) == int(any(frame is None for frame in frames))
    return [daemon.path / name for name in names]


def test_packed_channels_replay_from_hdf5_and_tiff(process, start_daemon):
    x = noise((5, 2, 16), "<u2") >> 4
    input = {"format": "mono12p", "channels": 2, "full_scale": "auto", "gain": 3}
    frames = [pack(input, x[:3]), pack(input, x[3:])]
    paths = record(start_daemon, ["a.npy", "a.h5", "a.tif"], frames, 48, **input)
    expected = process(paths[0])
    assert_close(expected, spectra(3 * (x - 2048.0) / 2048))
    assert np.array_equal(process(paths[1]), expected)
    assert_close(process(paths[2]).reshape(6, 2, 9)[:5], expected)
    assert process.sidecar["axis"]["step"] == 500


def test_i_and_q_replay_from_wav_and_sigmf_with_their_gaps(process, start_daemon):
    x = noise((6, 16, 2), "<i2")
    names = ["a.wav", "a.sigmf-meta"]
    paths = record(
        start_daemon, names, [x[:3], None, x[3:]], 64, format="cs16", center_frequency=1e6
    )
    for path in (*paths, paths[1].with_suffix(".sigmf-data")):
        assert_close(process(path), spectra((x[..., 0] + 1j * x[..., 1]) / 32768))
        assert process.sidecar["axis"]["first"] == 1e6 - 4000
        assert [frame["missed"] for frame in process.sidecar["frames"]] == [0, 1]


def test_a_recorded_sound_may_be_cut_anew(process, start_daemon):
    x = noise((3, 16), "<i2")
    (path,) = record(start_daemon, ["a.wav"], [x], 32, format="s16")
    assert_close(process(path, "--samples", 24), spectra(x.reshape(2, 24) / 32768))


def test_raw_frames_become_the_pages_of_a_tiff(process, ctl, save, tmp_path):
    x = noise((2, 3, 64), "<u2")
    flags = ("--format", "u16", "--samples", 64, "--lines", 3, "--bins", "0:32", "--engine", "cpu")
    ctl("process", save(x.tobytes(), "in.raw"), tmp_path / "a.tif", *flags)
    (tmp_path / "a.tif.json").unlink()
    assert_close(process(tmp_path / "a.tif"), spectra(spectra(x)[..., :32]))


@pytest.mark.parametrize("name", ["a.h5", "a.mat", "a.tif"])
def test_a_result_is_read_back_with_its_json_and_without(process, ctl, tmp_path, name):
    x = noise((2, 5, 64), "<f4")
    np.save(tmp_path / "x.npy", x)
    ctl("process", tmp_path / "x.npy", tmp_path / name, "--bins", "0:32", "--engine", "cpu")
    expected = spectra(spectra(x)[..., :32])
    assert_close(process(tmp_path / name), expected)
    (tmp_path / f"{name}.json").unlink()
    assert_close(process(tmp_path / name), expected)
