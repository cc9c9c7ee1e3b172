"""`sigpiped-ctl calibrate`, judged by what the pipeline then makes of fringes."""

import re
import subprocess

import numpy as np
import pytest
import scipy.signal

from harness import wait_until
from harness.daemon import section
from harness.oct import FLAT, GAUSSIAN, PADDING, K, N, T, calibrate, fringes, start
from harness.sandbox import read_log
from model.chain import TOLERANCE


def width(magnitudes):
    """The full width at half its height of the strongest peak past zero delay, in bins of N."""
    peak = 10 * PADDING + np.argmax(magnitudes[10 * PADDING :])
    half = magnitudes[peak] / 2

    def reach(side):
        below = np.argmax(side < half)
        return below - (half - side[below]) / (side[below - 1] - side[below])

    return (reach(magnitudes[peak:]) + reach(magnitudes[peak::-1])) / PADDING


def own_width(source):
    """That of a perfect instrument with this source."""
    even = np.interp(T, K, source) * scipy.signal.get_window("hann", N)
    return width(np.abs(np.fft.rfft(even * np.cos(2 * np.pi * 200 * T), N * PADDING)))


def through(daemon, lines, format="f32", dtype="f4"):
    with daemon.consumer("oct") as consumer:
        with daemon.producer("camera", format, N) as producer:
            producer.send(np.atleast_2d(lines).astype(dtype), lines=len(np.atleast_2d(lines)))
        return consumer.receive().values[:, 0]


@pytest.mark.parametrize("darks_removed", [True, False])
def test_the_two_real_mirrors_come_out_under_2_5_bins(start_daemon, data, darks_removed):
    def load(name):
        return np.load(data / "oct-pyoctcal" / f"{name}.npy").astype("f8")

    clean = [
        load(f"mirror{n}") + load("dark_not") - load("dark_ref") - load(f"dark_sample{n}")
        for n in (1, 2)
    ]
    recorded = clean if darks_removed else [load("mirror1"), load("mirror2")]
    daemon = start(start_daemon)
    widths = [width(through(daemon, fringe)[0]) for fringe in clean]
    assert widths == pytest.approx([7.31, 14.94], abs=1 / PADDING)  # published to the point

    print(calibrate(daemon, "resample", *recorded).stdout)
    curvatures = []
    for mirror, fringe in zip(recorded, clean):
        said = calibrate(daemon, "dispersion", mirror).stdout
        measured = width(through(daemon, fringe)[0])
        print(said, measured)
        assert measured <= 2.5
        assert float(re.search(r"([\d.]+) after", said)[1]) == pytest.approx(measured, abs=0.05)
        curvatures.append(np.polyfit(T[256:768], np.load(daemon.path / "table.npy")[256:768], 2)[0])
    assert curvatures[0] * curvatures[1] < 0


@pytest.mark.parametrize("source", [FLAT, GAUSSIAN], ids=["flat", "gaussian"])
@pytest.mark.parametrize(
    ("depths", "flags"),
    [
        ((90, -210), ()),
        ((-330, 60), ()),
        ((150, -150), ()),
        ((80, 300), ("--sides", "same")),
        ((70, 180, 310), ()),
        ((-250, 100, -60, 340), ()),
    ],
)
def test_known_chirp_and_dispersion_leave_the_windows_own_width(
    start_daemon, source, depths, flags
):
    daemon = start(start_daemon, interpolation="lanczos")
    calibrate(daemon, "resample", *(fringes(d, source, noise=0.2) for d in depths), flags=flags)
    calibrate(daemon, "dispersion", fringes(150, source, noise=0.2))

    clean = np.vstack([fringes(depth, source, lines=1) for depth in range(20, 420, 20)])
    widths = [width(line) for line in through(daemon, clean)]
    print(own_width(source), max(widths))
    assert widths == pytest.approx([own_width(source)] * len(widths), rel=0.05)


def test_one_file_may_hold_a_line_for_each_depth(start_daemon):
    daemon = start(start_daemon)
    sweep = np.vstack([fringes(depth, lines=1, noise=0.05) for depth in (50, 120, 200, 290)])
    assert calibrate(daemon, "resample", sweep).stdout.count("mirror at") == 4
    assert np.load(daemon.path / "table.npy") == pytest.approx(
        np.interp(T, K, np.arange(N)), abs=0.3
    )


# Echoes of the reference arm alone, which no glass has spread.
RIPPLE = sum(10 * np.cos(2 * np.pi * depth * T) for depth in (30, 95, 170, 240))


@pytest.mark.parametrize(
    ("places", "ripple", "background"),
    [
        pytest.param(64, 0, "none", marks=pytest.mark.sanitize),
        (64, RIPPLE, "none"),
        (1, 0, "none"),
        (1, 0, "frame-mean"),
        (1, RIPPLE, "table"),
    ],
    ids=["scanned", "scanned-ripple", "still", "still-frame-mean", "still-ripple"],
)
def test_an_ordinary_sample_gives_the_dispersion(start_daemon, places, ripple, background):
    rng = np.random.default_rng(5)
    glass = 38 * (T - 0.5) ** 2 - 21 * (T - 0.5) ** 3
    depths = rng.uniform(60, 260, (places, 25, 1))
    phases = 2 * np.pi * depths * T + glass + rng.uniform(0, 7, depths.shape)
    tissue = (rng.exponential(1, depths.shape) * np.cos(phases)).sum(1)
    reference = GAUSSIAN * (40 + ripple)
    lines = (reference + GAUSSIAN * tissue) * rng.normal(1, 0.01, (64, 1))
    daemon = start(start_daemon)
    if background == "table":
        calibrate(daemon, "background", reference)
    else:
        daemon.ctl("set", "oct", f"background={background}")
    said = calibrate(daemon, "dispersion", lines + rng.normal(0, 0.1, (64, N)))

    assert "sharpness" in said.stdout
    daemon.ctl("set", "oct", "background=")
    mirror = fringes(200, GAUSSIAN, lines=1, k=T, glass=glass)
    ideal = fringes(200, GAUSSIAN, lines=1, k=T, glass=0) * scipy.signal.get_window("hann", N)
    expected = width(np.abs(np.fft.rfft(ideal[0], N * PADDING)))
    assert width(through(daemon, mirror)[0]) == pytest.approx(expected, rel=0.05)


def test_a_real_sample_gives_one_dispersion_whatever_the_background(start_daemon, data):
    def load(name):
        return np.load(data / "oct-pyoctcal" / f"{name}.npy").astype("f8")

    daemon = start(start_daemon)
    calibrate(daemon, "resample", load("mirror1"), load("mirror2"))
    mirror = load("mirror2") + load("dark_not") - load("dark_ref") - load("dark_sample2")
    for frame in (48, 49, 50, 51):
        daemon.ctl("set", "oct", "dispersion=")
        calibrate(daemon, "dispersion", load(f"bscan_0{frame}"))
        assert width(through(daemon, mirror)[0]) <= 2.35
    table = np.load(daemon.path / "table.npy")

    still = np.tile(load("bscan_050")[50], (16, 1))
    for background in ("none", "line-mean", "frame-mean", "highpass:16"):
        daemon.ctl("set", "oct", f"background={background}", "dispersion=")
        calibrate(daemon, "dispersion", load("bscan_051"))
        assert np.array_equal(np.load(daemon.path / "table.npy"), table)
        assert "background first" in calibrate(daemon, "dispersion", still, expect=1).stderr
    daemon.ctl("set", "oct", "dispersion=")
    calibrate(daemon, "background", load("dark_ref"))
    calibrate(daemon, "dispersion", still)
    daemon.ctl("set", "oct", "background=")
    assert width(through(daemon, mirror)[0]) <= 2.35


@pytest.mark.sanitize
@pytest.mark.parametrize("table", ["table.npy", "table.csv"])
def test_the_background_and_the_fixed_pattern_are_means_in_decoded_units(start_daemon, table):
    rng = np.random.default_rng(1)
    dark = np.round(900 * GAUSSIAN + 30 * np.cos(300 * T) + rng.normal(200, 3, (100, N)))
    daemon = start_daemon(
        section("input camera", format="u16", samples=N, lines=100, offset=100, gain=0.5)
        + section("pipeline oct", input="camera", bins="2:300")
    )
    decoded = (dark - 100) * 0.5
    rest = np.fft.rfft((decoded - decoded.mean(0)) * scipy.signal.get_window("hann", N))[:, 2:300]

    for kind, key in (("background", "background"), ("fixed-pattern", "fixed_pattern")):
        said = calibrate(daemon, kind, dark[:30].astype("u2"), dark[30:], table=table).stdout
        before, after = map(float, re.findall(r"(-?[\d.]+) dB", said))
        assert after == pytest.approx(10 * np.log10(np.mean(np.abs(rest) ** 2)), abs=0.06)
        assert before > after + 20
        in_force = through(daemon, dark, "u16", "u2")
        assert np.abs(in_force - np.abs(rest)).max() < TOLERANCE * decoded.sum(1).max()

        # The line that it prints gives the same from the saved file.
        daemon.ctl("set", "oct", said.splitlines()[-1].replace(" = ", "="))
        assert np.array_equal(through(daemon, dark, "u16", "u2"), in_force)
        daemon.ctl("set", "oct", f"{key}=")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("background", {"normalize": "amplitude", "db_reference": 0.1}),
        ("background", {"background": "frame-mean"}),
        ("background", {"fixed_pattern": "min-variance"}),
        ("background", {"average": 10, "average_mode": "max"}),
        ("fixed-pattern", {"normalize": "density", "average": 5}),
        ("fixed-pattern", {"fixed_pattern": "min-variance"}),
    ],
)
def test_the_levels_before_and_after_are_the_streams_own(start_daemon, kind, settings):
    rng = np.random.default_rng(4)
    frames = GAUSSIAN * rng.uniform(50, 60, (3, 1, 1)) + rng.normal(0, 1, (3, 20, N))
    daemon = start_daemon(
        section("input camera", format="f32", samples=N, lines=20, sample_rate=48000)
        + section("pipeline oct", input="camera", scale="db", **settings)
    )

    def level():
        return 10 * np.log10(np.mean([10 ** (through(daemon, frame) / 10) for frame in frames]))

    before = level()
    said = calibrate(daemon, kind, frames).stdout
    figures = [float(figure) for figure in re.findall(r"(-?[\d.]+) dB", said)]
    assert figures == pytest.approx([before, level()], abs=0.06)


@pytest.mark.parametrize("step", [{"background": "frame-mean"}, {"fixed_pattern": "min-variance"}])
def test_one_line_gives_a_background_where_the_pipeline_needs_more(start_daemon, step):
    daemon = start(start_daemon, **step)
    assert "nan" not in calibrate(daemon, "background", GAUSSIAN).stdout.splitlines()[0]
    assert np.load(daemon.path / "table.npy") == pytest.approx(GAUSSIAN)


DARK_CODES = np.round(900 * GAUSSIAN + np.random.default_rng(3).normal(200, 3, (16, N)))


def start_with_input(start_daemon, **input):
    return start_daemon(
        section("input camera", samples=N, lines=16, **input)
        + section("pipeline oct", input="camera")
    )


@pytest.mark.parametrize(
    ("input", "stored", "decoded"),
    [
        ({"format": "u16", "shift": 4, "offset": 9}, DARK_CODES.astype("u2") << 4, DARK_CODES - 9),
        (
            {"format": "s16", "shift": 4, "bits": 12, "full_scale": "auto"},
            -DARK_CODES.astype("i2") << 4,
            -DARK_CODES / 2048,
        ),
        (
            {"format": "Mono12", "full_scale": "auto"},
            DARK_CODES.astype("u2"),
            DARK_CODES / 2048 - 1,
        ),
    ],
)
def test_a_mean_of_frames_gives_the_table_that_they_give(start_daemon, input, stored, decoded):
    daemon = start_with_input(start_daemon, **input)
    for recording in (stored, stored.mean(0)):
        calibrate(daemon, "background", recording)
        assert np.load(daemon.path / "table.npy") == pytest.approx(decoded.mean(0))


@pytest.mark.parametrize(
    ("input", "high_bits"),
    [
        ({"format": "u16", "bits": 12}, 0),
        ({"format": "S24_LE"}, 0),
        ({"format": "Mono12"}, 4096),
        ({"format": "Mono12", "gain": -1}, 4096),
    ],
)
def test_a_mean_that_may_hold_dropped_high_bits_is_refused(start_daemon, input, high_bits):
    daemon = start_with_input(start_daemon, **input)
    refusal = calibrate(daemon, "background", DARK_CODES.mean(0) + high_bits, expect=2)
    assert "give the frames themselves" in refusal.stderr
    assert daemon.stream("oct")["generation"] == 1


def test_a_fixed_pattern_stays_right_when_other_bins_are_kept(start_daemon):
    daemon = start(start_daemon, fft_size=N, bins="0:200")
    dark = GAUSSIAN * (2 + np.cos(300 * T))
    calibrate(daemon, "fixed-pattern", dark[None])
    daemon.ctl("set", "oct", "bins=30:230")
    assert through(daemon, dark).max() < TOLERANCE * dark.sum()


def test_the_printed_line_serves_in_a_config_whatever_the_table_is_called(start_daemon):
    daemon = start(start_daemon, fft_size=N)
    said = calibrate(daemon, "background", GAUSSIAN[None], table="dark #2.npy").stdout
    daemon.config_path.write_text(f"{daemon.config_path.read_text()}{said.splitlines()[-1]}\n")
    daemon.ctl("reload")
    assert through(daemon, GAUSSIAN).max() < TOLERANCE * GAUSSIAN.sum()


def test_the_first_file_may_follow_an_equals_sign(start_daemon):
    daemon = start(start_daemon)
    a, b, table = (daemon.path / name for name in ("a.npy", "b.npy", "table.npy"))
    np.save(a, GAUSSIAN)
    np.save(b, 3 * GAUSSIAN)
    daemon.ctl("calibrate", "oct", "background", f"--from={a}", b, f"--save={table}")
    assert np.load(table) == pytest.approx(2 * GAUSSIAN)


def test_live_frames_serve_as_well_as_files(start_daemon):
    daemon = start(start_daemon, lines=8)
    table = daemon.path / "k.npy"
    command = daemon.start_ctl(
        "calibrate", "oct", "resample", "--save", table, "--lines", "8", stdin=subprocess.PIPE
    )
    with daemon.producer("camera", "f32", N) as producer:
        for number, depth in enumerate((90, -210), 1):
            wait_until(lambda n=number: f"depth {n} of 2" in read_log(command), "the prompt")
            command.stdin.write(b"\n")
            command.stdin.flush()
            wait_until(lambda: daemon.stream("camera")["consumers"], "calibrate to attach")
            producer.send(fringes(depth, noise=0.05).astype("f4"))
    command.stdin.close()
    assert command.wait() == 0
    assert np.load(table) == pytest.approx(np.interp(T, K, np.arange(N)), abs=0.3)
    assert daemon.stream("oct")["generation"] == 2


@pytest.mark.parametrize(
    "changes",
    [
        [("camera", "gain=10")],
        [("camera", "gain=10"), ("camera", "gain=")],
        [("oct", "window=rect")],
    ],
    ids=["input", "input-and-back", "pipeline"],
)
def test_a_change_during_a_calibration_is_refused(start_daemon, changes):
    def has_taken_a_frame():
        (consumer,) = daemon.stream("camera")["consumers"]
        return consumer["received"] and not consumer["held"]

    daemon = start(start_daemon, lines=8)
    table, dark = daemon.path / "table.npy", fringes(100).astype("f4")
    command = daemon.start_ctl("calibrate", "oct", "fixed-pattern", "--save", table, "--lines", 16)
    with daemon.producer("camera", "f32", N) as producer:
        wait_until(lambda: daemon.stream("camera")["consumers"], "calibrate to attach")
        producer.send(dark)
        wait_until(has_taken_a_frame, "the first frame")
        for change in changes:
            daemon.ctl("set", *change)
        producer.send(dark)
        assert command.wait() == 1
    assert "changed meanwhile" in read_log(command)
    assert not table.exists()
    assert daemon.call("get", name="oct")["settings"]["fixed_pattern"] == "none"


def test_a_change_at_a_prompt_is_refused_before_a_frame_is_awaited(start_daemon):
    daemon = start(start_daemon)
    words = ("calibrate", "oct", "resample", "--save", daemon.path / "k.npy")
    command = daemon.start_ctl(*words, stdin=subprocess.PIPE)
    wait_until(lambda: "depth 1 of 2" in read_log(command), "the prompt")
    daemon.ctl("set", "camera", "offset=3")
    command.communicate(b"\n")
    assert command.returncode == 1 and "changed meanwhile" in read_log(command)


NOISE = np.random.default_rng(2).standard_normal((8, N))
CODES = 2000 * fringes(100) - 1000


@pytest.mark.parametrize("kind", ["resample", "dispersion"])
@pytest.mark.parametrize(
    ("recording", "reason"),
    [
        (NOISE, "no usable fringe"),
        (NOISE[0], "no usable fringe"),
        (np.zeros(N), "no usable fringe"),
        (np.full((8, N), 7.0), "no usable fringe"),
        (100 * GAUSSIAN + NOISE, "no usable fringe"),
        (fringes(3, lines=1, glass=0), "no usable fringe"),
        (np.minimum(CODES, 4095).astype("u2"), "clipped"),
        (np.clip(40 * CODES - 60000, 0, 65535).astype("u2"), "clipped"),
        (np.minimum(fringes(100, noise=0.02), 2.8), "clipped"),
        (np.where(T == 0, np.nan, fringes(100)), "NaN"),
    ],
    ids=range(10),
)
def test_a_useless_recording_is_refused_and_changes_nothing(start_daemon, kind, recording, reason):
    daemon = start(start_daemon, lines=8)
    others = [fringes(-200)] if kind == "resample" else []
    refusal = calibrate(daemon, kind, recording, *others, expect=1).stderr
    assert reason in refusal and "recording0.npy" in refusal
    assert daemon.stream("oct")["generation"] == 1
    assert not (daemon.path / "table.npy").exists()


@pytest.mark.parametrize("name", ["dark_not", "dark_ref", "dark_sample1", "dark_sample2"])
def test_a_real_dark_reading_has_no_usable_fringe(start_daemon, data, name):
    dark = np.load(data / "oct-pyoctcal" / f"{name}.npy")
    assert "no usable fringe" in calibrate(start(start_daemon), "dispersion", dark, expect=1).stderr


@pytest.mark.parametrize("depths", [(100, 100), (100, 102), (-200, 100, 100)])
def test_a_mirror_that_was_not_moved_is_refused(start_daemon, depths):
    daemon = start(start_daemon)
    recordings = [fringes(d, GAUSSIAN, noise=0.2, seed=i) for i, d in enumerate(depths)]
    assert "same fringe" in calibrate(daemon, "resample", *recordings, expect=1).stderr
    assert daemon.stream("oct")["generation"] == 1


@pytest.mark.parametrize("name", ["mirror1", "mirror2"])
def test_one_real_mirror_twice_is_refused(start_daemon, data, name):
    mirror = np.load(data / "oct-pyoctcal" / f"{name}.npy")
    refusal = calibrate(start(start_daemon), "resample", mirror, mirror, expect=1)
    assert "same fringe" in refusal.stderr


def test_one_depth_is_not_enough_and_no_table_is_overwritten(start_daemon):
    daemon = start(start_daemon)
    assert "one depth" in calibrate(daemon, "resample", fringes(100), expect=1).stderr
    twice = (fringes(100), fringes(100, seed=1))
    refusal = calibrate(daemon, "resample", *twice, flags=("--sides", "same"), expect=1)
    assert "same depth" in refusal.stderr

    kept = daemon.path / "kept.npy"
    kept.write_text("mine")
    refusal = daemon.ctl("calibrate", "oct", "background", "--save", kept, expect=None)
    assert refusal.returncode and "--force" in refusal.stderr and kept.read_text() == "mine"


@pytest.mark.parametrize("flags", [(), ("--force",)])
def test_a_recording_is_not_overwritten_by_its_table(start_daemon, flags):
    daemon = start(start_daemon)
    dark, link = daemon.path / "dark.npy", daemon.path / "link.npy"
    np.save(dark, NOISE)
    link.symlink_to(dark)
    words = ("calibrate", "oct", "background", "--from", dark, "--save", link, *flags)
    assert "is an input" in daemon.ctl(*words, expect=2).stderr
    assert np.array_equal(np.load(dark), NOISE)
