"""Settings that change while the daemon runs."""

import errno
import json
import os
import signal
import threading

import numpy as np
import pytest
import scipy.signal

from harness import wait_until
from harness.daemon import ControlError, section
from harness.library import FINISHED, FRAME, SigpipeError
from model.chain import TOLERANCE

SAMPLES, LINES = 256, 4


def config(**pipeline):
    return (
        section("input camera", format="f32", samples=SAMPLES, lines=LINES, slots=8)
        + section("pipeline spectra", input="camera", slots=8, **pipeline)
        + section("pipeline other", input="camera", slots=8)
    )


def noise(seed):
    return np.random.default_rng(seed).standard_normal((LINES, SAMPLES)).astype("f4")


def magnitudes(x, window="hann", size=SAMPLES, background=0):
    return np.abs(np.fft.rfft((x - background) * scipy.signal.get_window(window, SAMPLES), size))


def assert_close(frame, expected):
    assert frame.values[:, 0].shape == expected.shape
    assert np.abs(frame.values[:, 0] - expected).max() <= TOLERANCE * expected.max()


def open_camera(daemon):
    return daemon.producer("camera", "f32", SAMPLES)


@pytest.mark.sanitize
def test_a_stream_of_changes_loses_and_mixes_no_frame(start_daemon, engine):
    daemon = start_daemon(config(), engine)
    recipes = {1: {"window": "hann", "size": SAMPLES}}
    received = {"spectra": [], "other": [], "latest": []}
    consumers = {name: daemon.consumer(name) for name in ("spectra", "other")}
    consumers["latest"] = daemon.consumer("spectra", latest=True)
    producer, done, sent = open_camera(daemon), threading.Event(), []

    def produce():
        while not done.is_set():
            producer.send(noise(len(sent) % 7))
            sent.append(True)
        producer.finish()

    def consume(name):
        received[name], _ = consumers[name].drain()

    def let_frames_pass():
        enough = len(sent) + 20  # more than the slots hold
        wait_until(lambda: len(sent) > enough, "more frames")

    threads = [threading.Thread(target=consume, args=(name,)) for name in consumers]
    for thread in (*threads, threading.Thread(target=produce)):
        thread.start()
    try:
        let_frames_pass()
        for window, size in [
            ("hamming", 256),
            ("blackman", 512),
            ("hann", 300),
            ("flattop", 300),
        ] * 3:
            answer = daemon.call(
                "set", name="spectra", settings={"window": window, "fft_size": size}
            )
            recipes[answer["generations"]["spectra"]] = {"window": window, "size": size}
            let_frames_pass()
    finally:
        done.set()
        for thread in threads:
            thread.join()

    for name in ("spectra", "other"):
        assert [frame.sequence for frame in received[name]] == list(range(len(sent)))
        assert not any(frame.missed for frame in received[name])
    generations = [frame.generation for frame in received["spectra"]]
    assert generations == sorted(generations) and set(generations) == set(range(1, 14))
    for frame in received["spectra"] + received["latest"]:
        assert_close(frame, magnitudes(noise(frame.sequence % 7), **recipes[frame.generation]))
    assert sum(1 + frame.missed for frame in received["latest"]) == len(sent)
    assert {(frame.generation, frame.resumed) for frame in received["other"]} == {(1, 0)}
    assert daemon.status()["engines"][0]["restarts"] == 0


def test_a_held_frame_and_unread_ones_outlast_a_change_of_shape(start_daemon):
    daemon = start_daemon(config())
    consumer = daemon.consumer("spectra", reconnect_timeout_ms=-1)
    producer = open_camera(daemon)
    for seed in range(3):
        producer.send(noise(seed))
    held = consumer.next()
    wait_until(lambda: daemon.stream("spectra")["frames"] == 3)
    daemon.ctl("set", "spectra", "fft_size=1024")
    for seed in range(3, 6):
        producer.send(noise(seed))
    producer.finish()

    frames, end = consumer.drain()
    for frame in frames:
        assert_close(
            frame, magnitudes(noise(frame.sequence), size=1024 if frame.sequence > 2 else 256)
        )
    assert [(f.sequence, f.missed) for f in frames] == [(n, 0) for n in range(1, 6)]
    assert end.event == FINISHED
    held.values = held.result()
    assert_close(held, magnitudes(noise(0)))
    consumer.release(held)


@pytest.mark.parametrize("entries", [0, SAMPLES - 1, SAMPLES + 1, 2 * SAMPLES])
@pytest.mark.parametrize("key", ["background", "window", "dispersion", "fixed_pattern"])
def test_a_table_of_another_length_changes_nothing(start_daemon, key, entries):
    daemon = start_daemon(config())
    np.save(daemon.path / "table.npy", np.ones(entries))
    before = daemon.call("get", name="spectra")
    result = daemon.ctl("set", "spectra", "scale=db", f"{key}={daemon.path}/table.npy", expect=2)
    assert key in result.stderr
    assert daemon.call("get", name="spectra") == before


def test_a_table_goes_by_value_and_an_empty_value_is_the_default(start_daemon, engine):
    daemon = start_daemon(config(), engine)
    consumer, producer = daemon.consumer("spectra"), open_camera(daemon)
    dark = np.linspace(-1, 1, SAMPLES)
    np.savetxt(daemon.path / "dark.csv", dark)
    daemon.ctl("set", "spectra", f"background={daemon.path}/dark.csv")
    assert "background is a table of 256" in daemon.ctl("get", "spectra").stdout
    producer.send(noise(0))
    assert_close(consumer.receive(), magnitudes(noise(0), background=dark))

    daemon.ctl("set", "spectra", "background=")
    producer.send(noise(0))
    assert_close(consumer.receive(), magnitudes(noise(0)))


def test_the_daemon_opens_no_file_for_a_client(start_daemon):
    daemon = start_daemon(config())
    np.save(daemon.path / "dark.npy", np.ones(SAMPLES))
    with pytest.raises(ControlError) as refusal:
        daemon.call("set", name="spectra", settings={"background": f"{daemon.path}/dark.npy"})
    assert refusal.value.code == -32002


def test_what_get_prints_is_a_config(start_daemon):
    daemon = start_daemon(config(window="kaiser:8.6", bins="3:90", scale="db"))
    text = daemon.ctl("get", "camera").stdout + daemon.ctl("get", "spectra").stdout
    assert start_daemon(text).call("get", name="spectra") == daemon.call("get", name="spectra")
    assert json.loads(daemon.ctl("get", "spectra", "--json").stdout)["samples"] == 87


def test_an_open_average_is_cut_short_by_a_change(start_daemon):
    daemon = start_daemon(config(average=100, scale="power"))
    consumer, producer = daemon.consumer("spectra"), open_camera(daemon)
    producer.send(noise(0))
    wait_until(lambda: daemon.stream("spectra")["delivered"] == 1)
    daemon.ctl("set", "spectra", "window=hamming")
    producer.send(noise(1))
    producer.finish()

    (first, second), _ = consumer.drain()
    assert [(f.generation, f.averaged) for f in (first, second)] == [(1, LINES), (2, LINES)]
    assert_close(first, (magnitudes(noise(0)) ** 2).mean(0, keepdims=True))
    assert_close(second, (magnitudes(noise(1), "hamming") ** 2).mean(0, keepdims=True))


@pytest.mark.sanitize
def test_a_pipeline_joins_and_leaves_in_mid_stream(start_daemon, engine):
    daemon = start_daemon(config(), engine)
    producer = open_camera(daemon)
    producer.send(noise(0))
    daemon.ctl("add", "late", "input=camera", "window=hamming")
    consumer = daemon.consumer("late")
    producer.send(noise(1))
    daemon.ctl("remove", "late", "other")
    producer.send(noise(2))

    (frame,), end = consumer.drain()
    assert (frame.sequence, frame.missed, end.event, end.missed) == (1, 0, FINISHED, 0)
    assert_close(frame, magnitudes(noise(1), "hamming"))
    with pytest.raises(SigpipeError, match="no stream") as gone:
        consumer.next()
    assert gone.value.errno == errno.ENOENT
    assert [stream["name"] for stream in daemon.status()["streams"]] == ["camera", "spectra"]


def test_a_pipeline_moves_to_another_input(start_daemon):
    daemon = start_daemon(config())
    consumer, producer = daemon.consumer("spectra"), open_camera(daemon)
    producer.send(noise(0))
    daemon.ctl("add", "input", "second", "format=f32", f"samples={SAMPLES}", f"lines={LINES}")
    daemon.ctl("set", "spectra", "input=second")
    producer.send(noise(1))
    with daemon.producer("second", "f32", SAMPLES) as second:
        second.send(noise(2))
    for seed in (0, 2):
        (frame,), end = consumer.drain()
        assert end.event == FINISHED
        assert_close(frame, magnitudes(noise(seed)))


@pytest.mark.sanitize
def test_an_inputs_geometry_changes_only_without_a_producer(start_daemon):
    daemon = start_daemon(config())
    raw, spectra = daemon.consumer("camera"), daemon.consumer("spectra")
    with open_camera(daemon) as producer:
        for words in (("set", "camera", "format=f64"), ("remove", "camera", "spectra", "other")):
            assert "has a producer" in daemon.ctl(*words, expect=1).stderr
        daemon.ctl("set", "camera", "gain=2")
        producer.send(noise(0))
    daemon.ctl("set", "camera", "format=f64", "gain=")
    with daemon.producer("camera", "f64", SAMPLES) as producer:
        producer.send(noise(1).astype("f8"))

    for expected in (2 * magnitudes(noise(0)), magnitudes(noise(1))):
        assert_close(spectra.drain()[0][0], expected)
    for sent in (noise(0), noise(1).astype("f8")):
        assert raw.drain()[0][0].values.tobytes() == sent.tobytes()


def test_frames_kept_for_an_absent_consumer_are_not_given_up(start_daemon):
    daemon = start_daemon(config(wait_for="recorder"))
    with open_camera(daemon) as producer:
        producer.send(noise(0))
    for words in (("set", "spectra", "fft_size=512"), ("remove", "spectra")):
        assert "recorder" in daemon.ctl(*words, expect=1).stderr
    daemon.ctl("set", "spectra", "wait_for=recorder,auditor")
    with open_camera(daemon) as producer:
        producer.send(noise(1))

    recorder, auditor = (daemon.consumer("spectra", name=n) for n in ("recorder", "auditor"))
    for consumer, seed in ((recorder, 0), (recorder, 1), (auditor, 1)):
        assert_close(consumer.drain()[0][0], magnitudes(noise(seed)))


def test_reload_takes_drop_ins_and_undoes_set(start_daemon):
    daemon = start_daemon(config())
    daemon.ctl("set", "other", "scale=db")
    (daemon.path / "conf.d").mkdir()
    (daemon.path / "conf.d/50-site.conf").write_text(section("pipeline spectra", window="hamming"))
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: daemon.stream("spectra")["generation"] == 2, "the reload")
    assert daemon.call("get", name="other")["settings"]["scale"] == "auto"

    daemon.ctl("reload")
    assert daemon.stream("spectra")["generation"] == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[pipeline other]\nscale = db\n[pipeline spectra]\nwindoe = rect\n", "bad.conf:4"),
        ("[pipeline other]\nscale = db\n[daemon]\nworkers = 1\n", "restart"),
        ("[pipeline other]\nscale = db\n[daemon]\nmemory_limit = 4K\n", "memory_limit"),
    ],
)
def test_a_reload_with_one_fault_changes_nothing(start_daemon, text, cause):
    daemon = start_daemon(config())
    (daemon.path / "conf.d").mkdir()
    (daemon.path / "conf.d/bad.conf").write_text(text)
    assert cause in daemon.ctl("reload", expect=2).stderr
    assert daemon.stream("other")["generation"] == 1


def test_a_new_engine_has_the_changed_recipe(start_daemon, engine):
    daemon = start_daemon(config(), engine)
    daemon.ctl("set", "spectra", "fft_size=512")
    os.kill(daemon.status()["engines"][0]["pid"], signal.SIGKILL)
    consumer = daemon.consumer("spectra")
    open_camera(daemon).send(noise(0))
    frame = consumer.receive()
    assert frame.event == FRAME
    assert_close(frame, magnitudes(noise(0), size=512))


def test_hundreds_of_changes_leave_no_memory_or_descriptor(start_daemon):
    daemon = start_daemon(config())
    pids = (daemon.pid, daemon.status()["engines"][0]["pid"])

    def descriptors():
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in pids]

    before = descriptors()
    for size in range(300, 500):
        daemon.call("set", name="spectra", settings={"fft_size": size})
    wait_until(lambda: all(np.less_equal(descriptors(), before)), "the old rings to be released")


def test_the_axis_of_a_replaced_recipe_can_still_be_had(start_daemon):
    daemon = start_daemon(config())
    daemon.ctl("set", "camera", "sample_rate=1024")
    daemon.ctl("set", "spectra", "fft_size=512")
    axes = [daemon.call("get", name="spectra", generation=g)["axis"] for g in (1, 2, 3)]
    assert [(axis["unit"], axis["step"]) for axis in axes] == [("bin", 1), ("Hz", 4), ("Hz", 2)]
    with pytest.raises(ControlError, match="not remembered"):
        daemon.call("get", name="spectra", generation=4)


def test_an_inputs_generation_counts_changes_to_what_its_bytes_mean(start_daemon):
    daemon = start_daemon(config())
    changes = ["stall_timeout=9", "gain=2", "gain=2", "sample_rate=1000", "hold_timeout=60"]
    consumer, producer = daemon.consumer("camera"), open_camera(daemon)
    seen = []
    for change in changes:
        daemon.ctl("set", "camera", change)
        producer.send(noise(0))
        seen.append(consumer.receive().generation)
    assert seen == [0, 1, 1, 2, 2]
    assert daemon.call("get", name="camera", generation=0)["settings"]["gain"] == 1


def test_the_settings_of_replaced_recipes_are_kept_within_a_bound(start_daemon):
    size = 2**16  # as text, such a table takes 1.2 MiB
    daemon = start_daemon(config())
    for seed in range(6):
        window = {"form": "table", "values": np.random.default_rng(seed).random(size).tolist()}
        daemon.call("set", name="spectra", settings={"length": size, "window": window})
    kept = [daemon.call("get", name="spectra", generation=g) for g in range(2, 8)]
    assert ["settings" in description for description in kept] == [False] * 2 + [True] * 4
    assert all(description["axis"]["count"] == size // 2 + 1 for description in kept)


def test_a_stream_that_is_added_again_does_not_reuse_generations(start_daemon):
    daemon = start_daemon(config())
    daemon.ctl("set", "spectra", "window=rect")
    daemon.ctl("remove", "spectra")
    daemon.ctl("add", "spectra", "input=camera", "window=flattop")
    described = [daemon.call("get", name="spectra", generation=g) for g in (1, 2, 3)]
    assert [each["settings"]["window"] for each in described] == ["hann", "rect", "flattop"]
