"""`feed` from a mock of NVIDIA's driver for a Jetson's cameras, tests/camera/v4l2_tegra.c."""

import re
import signal
import time

import numpy as np
import pytest

from harness import ABORTED, BUILD, page, read_log, section, wait_until

MOCK = BUILD / "tests/camera/v4l2-mock.so"
pytestmark = pytest.mark.skipif(not MOCK.exists(), reason="built without V4L2")
SAMPLES, LINES = 240, 32  # lines of 480 bytes, which the hardware puts 512 apart
MS = 10**6


def camera(name="camera", **settings):
    settings = {"bits": 10, "shift": 6, "line_stride": 512, "slots": 16, **settings}
    return section(f"input {name}", format="u16", samples=SAMPLES, lines=LINES, **settings)


def tone(depth, amplitude=0.45):
    wave = 1.1 * amplitude + amplitude * np.cos(2 * np.pi * 20 * np.arange(SAMPLES) / SAMPLES)
    noise = np.random.default_rng(0).integers(0, 4, (LINES, SAMPLES))
    return (wave * 2**depth + noise).astype("u2")


def plug_in(daemon, depth=10, amplitude=0.45, **more):
    """The camera's name, and the environment that makes it one."""
    device = daemon.path / "video"
    tone(depth, amplitude).tofile(device)
    settings = {"tegra": depth, "codes": "RG12RG10", **more}
    env = {f"MOCK_{key.upper()}": str(value) for key, value in settings.items()}
    return f"v4l2:{device}", {"LD_PRELOAD": str(MOCK), **env}


def feed(daemon, *words, input="camera", expect=0, **driver):
    name, env = plug_in(daemon, **driver)
    said = daemon.ctl("feed", input, name, *words, env=env, expect=expect).stderr
    return re.sub(r".*(frames? fed, \d+ lost|mock: .*)\n", "", said)


def start_feed(daemon, *words, **driver):
    name, env = plug_in(daemon, **driver)
    return daemon.start_ctl("feed", "camera", name, *words, env=env)


def start_triggered(daemon, *words, **driver):
    """Gives the program, and a function that triggers the camera at times of CLOCK_MONOTONIC."""
    triggers = daemon.path / "triggers"
    feeder = start_feed(daemon, *words, triggers=triggers, **driver)
    wait_until(triggers.exists, "the camera to start")

    def fire(*times):
        with triggers.open("ab") as file:
            file.write(np.array(times or [time.monotonic_ns()], "u8").tobytes())

    return feeder, fire


def codes_of(frame, shift=6):
    return frame.values.view("u2").reshape(LINES, -1)[:, :SAMPLES] >> shift


def assert_numbered_as_the_sensor_did(frames):
    assert [codes_of(f)[0, 0] for f in frames] == [f.sequence % 1024 for f in frames]
    assert [f.tag for f in frames] == [f.sequence for f in frames]


def test_the_right_shift_gives_the_tone_and_draws_no_remark(start_daemon):
    cases = [
        (10, 6, {"dark": 2}),
        (12, 4, {}),
        (10, 6, {"noise": 1, "dark": 2}),
        (10, 6, {"noise": 1, "amplitude": 0.03}),
        (10, 4, {"shift": 4}),
        (10, 0, {"shift": 0, "dark": 2}),
    ]
    daemon = start_daemon(
        "".join(
            camera(f"c{i}", bits=bits, shift=shift) + section(f"pipeline p{i}", input=f"c{i}")
            for i, (bits, shift, _) in enumerate(cases)
        )
    )
    for i, (bits, shift, driver) in enumerate(cases):
        raw, spectra = daemon.consumer(f"c{i}"), daemon.consumer(f"p{i}")
        assert feed(daemon, "--frames", "3", input=f"c{i}", depth=bits, **driver) == ""
        expected = tone(bits, driver.get("amplitude", 0.45))
        assert np.array_equal(codes_of(raw.drain()[0][2], shift)[1:], expected[1:])
        assert set(spectra.drain()[0][2].values[:, 0, 5:].argmax(axis=1) + 5) == {20}


def test_codes_that_do_not_fit_are_never_published_and_the_setting_is_named(start_daemon):
    cases = [
        (10, 0, {}, 6),
        (12, 0, {}, 4),
        (10, 4, {}, 6),
        (10, 0, {"dark": 3}, 6),  # these words are all under 1024
        (10, 0, {"amplitude": 0.03}, 6),  # and these would fit `shift = 2`
        (10, 0, {"amplitude": 0.03, "noise": 1}, 6),
        (10, 0, {"shift": 4}, 4),
    ]
    daemon = start_daemon(
        "".join(camera(f"c{i}", bits=case[0], shift=case[1]) for i, case in enumerate(cases))
    )
    for i, (bits, _, driver, shift) in enumerate(cases):
        consumer = daemon.consumer(f"c{i}")
        said = feed(daemon, "--frames", "5", input=f"c{i}", depth=bits, expect=2, **driver)
        assert f"set shift = {shift}" in said, cases[i]
        frames, end = consumer.drain()
        assert not frames and end.event == ABORTED


def test_dark_frames_that_hide_a_wrong_shift_let_no_bright_one_through(start_daemon):
    daemon = start_daemon(camera(shift=0))
    consumer = daemon.consumer("camera")
    feeder = start_feed(daemon, "--frames", "60", noise=1, dark=40)
    frames, end = consumer.drain()
    assert feeder.wait() == 2 and "set shift = 6" in read_log(feeder) and end.event == ABORTED
    assert max(frame.sequence for frame in frames) < 40


@pytest.mark.parametrize(
    ("first", "frames_before", "change", "placed", "status", "remark"),
    [
        (0, 0, {"shift": 6}, 6, 0, None),
        (0, 0, {"high_bits": "flags"}, 6, 0, None),
        (6, 1, {"shift": 0}, 6, 2, "reads bits 0 to 9; set shift = 6"),
        (6, 1, {"shift": 4}, 4, 0, None),
        (4, 1, {"shift": 6}, 4, 0, "reads bits 6 to 15; set shift = 4"),
    ],
)
def test_dark_frames_are_judged_by_the_newest_settings(
    start_daemon, first, frames_before, change, placed, status, remark
):
    daemon = start_daemon(camera(shift=first))
    consumer = daemon.consumer("camera")
    words = ("--frames", frames_before + 1, "trigger_mode=1")
    feeder, fire = start_triggered(daemon, *words, dark=2, shift=placed)
    if frames_before:
        fire()
        consumer.receive()
    daemon.call("set", name="camera", settings=change)
    fire()
    assert feeder.wait() == status
    assert remark in read_log(feeder) if remark else "set shift" not in read_log(feeder)


def test_an_input_that_declares_flags_is_not_refused(start_daemon):
    assert feed(start_daemon(camera(shift=0, high_bits="flags")), "--frames", "1") == ""


def test_a_shift_that_drops_bits_of_the_codes_draws_a_remark(start_daemon):
    daemon = start_daemon(camera())
    for shift in (0, 4):
        assert f"set shift = {shift} and bits = 10" in feed(daemon, "--frames", "2", shift=shift)


def test_lines_that_the_input_does_not_pad_are_copied_without_their_padding(start_daemon):
    daemon = start_daemon(camera(line_stride=None))
    consumer = daemon.consumer("camera")
    assert "`line_stride = 512`" in feed(daemon, "--frames", "1")
    assert np.array_equal(codes_of(consumer.receive())[1:], tone(10)[1:])


@pytest.mark.parametrize("line_stride", [512, None])
def test_a_running_sensors_frames_keep_their_numbers_through_every_loss(start_daemon, line_stride):
    daemon = start_daemon(camera(line_stride=line_stride))
    consumer = daemon.consumer("camera")
    feeder = start_feed(daemon, unseen=4, broken=6)
    wait_until(lambda: daemon.stream("camera")["held_s"] > 0.05, "the stream to be held")
    frames = [consumer.receive() for _ in range(20)]
    feeder.send_signal(signal.SIGSTOP)
    time.sleep(0.05)  # longer than its buffers last
    feeder.send_signal(signal.SIGCONT)
    frames += [consumer.receive() for _ in range(40)]
    feeder.send_signal(signal.SIGINT)
    frames += consumer.drain()[0]
    assert feeder.wait() == 0

    assert_numbered_as_the_sensor_did(frames)
    assert [frame.sequence for frame in frames[:6]] == [0, 1, 2, 3, 5, 7]
    lost = daemon.stream("camera")["lost"]["skipped"]
    assert lost > 20 and f"{len(frames)} frames fed, {lost} lost" in read_log(feeder)


@pytest.mark.parametrize("line_stride", [512, None])
def test_each_trigger_that_a_held_stream_costs_is_counted(start_daemon, line_stride):
    daemon = start_daemon(camera(slots=4, line_stride=line_stride))
    consumer = daemon.consumer("camera")
    feeder, fire = start_triggered(daemon, "--frames", "6", "trigger_mode=1")

    def accounted():
        stream = daemon.stream("camera")
        return stream["frames"] + stream["lost"]["skipped"]

    def trigger():
        before = accounted()
        fire()
        wait_until(lambda: accounted() == before + 1, "the frame to be counted")

    for _ in range(7):
        trigger()
    frames = [consumer.receive() for _ in range(4)]
    while daemon.stream("camera")["frames"] < 6:
        trigger()
    frames += consumer.drain()[0]
    assert feeder.wait() == 0
    assert [frame.sequence for frame in frames[:4]] == [0, 1, 2, 3] and frames[4].missed >= 3
    assert_numbered_as_the_sensor_did(frames)
    assert np.array_equal(codes_of(frames[4])[1:], tone(10)[1:])


@pytest.mark.parametrize(
    ("words", "offsets_ms"),
    [
        ((), [0, 7, 9, 40, 43, 80]),
        ((), [0, 5, 10, 15, 40, 45]),  # a pause in a rhythm that is not the sensor's own
        (("trigger_mode=1",), [0, 2, 4, 6, 20, 22]),  # and in one that is
    ],
)
def test_a_triggered_camera_loses_nothing_and_its_times_are_the_wall_clocks(
    start_daemon, words, offsets_ms
):
    daemon = start_daemon(camera())
    consumer = daemon.consumer("camera")
    feeder, fire = start_triggered(daemon, "--frames", "6", *words)
    times = time.monotonic_ns() + MS * np.array(offsets_ms)
    fire(*times)
    frames, _ = consumer.drain()
    assert feeder.wait() == 0 and "6 frames fed, 0 lost" in read_log(feeder)
    assert_numbered_as_the_sensor_did(frames)
    now = time.time_ns()
    stamps, truth = np.array([f.timestamp_ns for f in frames]), times + now - time.monotonic_ns()
    assert (truth - 20 * MS < stamps).all() and (stamps < now).all()
    assert (np.diff(stamps) > 0).all()


def test_broken_frames_of_a_triggered_camera_are_counted(start_daemon):
    daemon = start_daemon(camera())
    consumer = daemon.consumer("camera")
    faults = {"broken": 1, "requeued": 3, "undated": 5}
    _, fire = start_triggered(daemon, "--frames", "4", "trigger_mode=1", **faults)
    fire(*time.monotonic_ns() + MS * np.array([0, 3, 10, 12, 17, 20, 27]))
    assert [frame.sequence for frame in consumer.drain()[0]] == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("words", "remark"),
    [((), "6 frames fed, 0 lost"), (("--rate", "500"), "6 frames fed, 6 lost")],
)
def test_a_pause_is_only_a_possible_loss_unless_the_camera_runs_by_itself(
    start_daemon, words, remark
):
    daemon = start_daemon(camera())
    feeder, fire = start_triggered(daemon, "--frames", "6", *words, plain=1)
    fire(*time.monotonic_ns() + MS * np.array([5, 7, 9, 11, 21, 27]))
    assert feeder.wait() == 0 and remark in read_log(feeder)
    assert ("may have lost 6 frames" in read_log(feeder)) == (not words)


def test_a_pause_in_which_the_driver_times_out_is_no_loss(start_daemon):
    """Its buffers have just been queued again, as if they had been lacking until then."""
    daemon = start_daemon(camera())
    feeder, fire = start_triggered(daemon, "--frames", "6", plain=1, timeout=15)
    fire(*time.monotonic_ns() + 10 * MS * np.array([1, 2, 3, 4, 5, 15, 16, 17]))
    assert feeder.wait() == 0 and "6 frames fed, 0 lost" in read_log(feeder)
    assert "stalled" not in read_log(feeder)


def test_a_camera_whose_every_frame_is_broken_is_remarked_on(start_daemon):
    feeder = start_feed(start_daemon(camera()), garbled=1)
    wait_until(lambda: "frames in a row" in read_log(feeder), "the remark")


def test_the_documented_input_suits_the_driver(start_daemon):
    (config,) = (block for block in page.blocks("ini") if "[input sensor]" in block)
    daemon = start_daemon(re.sub(r"lines = \d+", f"lines = {LINES}", config))
    assert feed(daemon, "--frames", "2", input="sensor") == ""


def test_an_idle_camera_loses_nothing_when_the_driver_times_out(start_daemon):
    daemon = start_daemon(camera())
    consumer = daemon.consumer("camera")
    feeder, fire = start_triggered(daemon, "--frames", "1", timeout=10)
    wait_until(lambda: "override_capture_timeout_ms=-1" in read_log(feeder), "the remark")
    while feeder.poll() is None:  # a trigger may fall into the driver's restart
        fire()
        time.sleep(0.02)
    assert consumer.receive().sequence == 0 and "1 frame fed, 0 lost" in read_log(feeder)


def test_the_timeout_is_lifted_for_a_camera_in_trigger_mode(start_daemon):
    daemon = start_daemon(camera())
    feeder, fire = start_triggered(daemon, "--frames", "1", "trigger_mode=1", timeout=10)
    fire(time.monotonic_ns() + 50 * MS)
    assert feeder.wait() == 0 and "timeout" not in read_log(feeder)


def test_the_rate_reaches_the_sensor_or_the_reason_is_given(start_daemon):
    daemon = start_daemon(camera())
    for words, driver, rate, remark in (
        (("--rate", "125"), {}, 125, ""),
        (("--rate", "125"), {"factor": 1000}, 125, ""),
        (("frame_rate=250000000",), {}, 250, ""),  # which only the format's mode allows
        (("--rate", "900"), {}, 500, "the nearest rate that the device has is 500 frames/s"),
        (("--rate", "125", "override_enable=0"), {}, 500, "come at 500 a second, and not 125"),
    ):
        with daemon.consumer("camera") as consumer:
            said = feed(daemon, "--frames", "6", *words, **driver)
            assert remark in said if remark else not said
            assert codes_of(consumer.drain()[0][0])[0, 1] == rate
    said = feed(daemon, "--rate", "125", factor=0, expect=2)
    assert "--rate: the device stays at 500 frames/s" in said
    assert "from 2000000 to 500000000" in feed(daemon, "frame_rate=30", expect=2)
