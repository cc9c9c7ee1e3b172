"""`sigpiped-ctl import`, against a model of what OCTproZ makes of the same settings."""

import numpy as np
import pytest
import scipy.signal

from harness.daemon import section

N, LINES = 256, 36
T = np.linspace(0, 1, N)
POSITIONS, PHASES = (2.5, 230.0, 30.0, -12.0), (0.0, 41.0, -40.0, -1.5)
PROCESSING = {
    "addend": 0.05,
    "bitshift": "true",
    "coeff": 1.25,
    "dispersion_compensation": "true",
    **{f"dispersion_compensation_d{i}": term for i, term in enumerate(PHASES)},
    "fixed_pattern_removal": "false",
    "fixed_pattern_removal_bscans": 1,
    "log": "true",
    "max": 90,
    "min": -10,
    "resampling": "true",
    **{f"resampling_c{i}": term for i, term in enumerate(POSITIONS)},
    "resampling_interpolation": 0,
    "window_center_position": 0.45,
    "window_fill_factor": 0.8,
    "window_type": 0,
    "windowing": "true",
}
SYSTEM = {"bit_depth": 12, "buffers_per_volume": 3, "depth": 4, "height": LINES, "width": N}


def ini(system=SYSTEM, more="", **changes):
    groups = {"processing": {**PROCESSING, **changes}, "Virtual%20OCT%20System": system}
    return more + "".join(
        f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items()) + "\n"
        for name, keys in groups.items()
    )


@pytest.fixture
def convert(ctl, save, tmp_path):
    def run(text, *flags, config="oct.conf", expect=0):
        run.config = tmp_path / config
        source = save(text.encode(), "settings.ini")
        return ctl("import", source, run.config, *flags, expect=expect)

    return run


def window(kind):
    """A width of 0.8 N and a centre at 0.45 N are 204 samples from sample 13."""
    if kind == 1:
        return np.exp(-10 * ((np.arange(N) - 115) / (N - 1) / 0.8) ** 2)
    shapes = {
        0: np.hanning(204),
        2: np.sqrt(np.hanning(204)),
        3: np.sinc(np.linspace(-1, 1, 204)),
        4: np.ones(204),
        5: scipy.signal.windows.flattop(204),
    }
    return np.pad(shapes[kind][1:-1], (14, N - 216))


@pytest.mark.parametrize("log", [True, False])
def test_the_config_gives_octproz_s_grey_levels(convert, process, save, log):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 2**16, (LINES, N), "u2")
    convert(ini(log=str(log).lower()))
    result = process(save(codes), "--config", convert.config)

    positions = np.polyval(POSITIONS[::-1], T)
    lines = np.array([np.interp(positions, np.arange(N), line) for line in codes >> 4])
    turned = lines * window(0) * np.exp(1j * np.polyval(PHASES[::-1], T))
    size = np.abs(N * np.fft.ifft(turned)[:, : N // 2])
    level = 10 * np.log10(size**2 / (N / 2)) if log else size / (N / 2)
    grey = np.clip(1.25 * ((level + 10) / 100 + 0.05), 0, 1)
    assert np.mean((grey > 0) & (grey < 1)) > 0.3
    assert np.abs(result.reshape(grey.shape) / 65535 - grey).max() < 1e-3


@pytest.mark.parametrize("kind", range(6))
def test_each_window_becomes_a_table(convert, tmp_path, kind):
    convert(ini(window_type=kind))
    assert np.load(tmp_path / "oct.window.npy") == pytest.approx(window(kind), abs=1e-6)


def test_the_daemon_takes_the_config_and_the_rest_is_listed(convert, start_daemon):
    switches = ["flip_bscans", "sinusoidal_scan_correction", "fixed_pattern_removal"]
    switches += ["background_removal", "post_processing_background_removal", "holography"]
    text = ini(
        more="[record]\npath=C:/data\n",
        **dict.fromkeys(switches, "true"),
        background_removal_window_size=8,
        resampling_interpolation=2,
        windowing="false",
        telepathy="false",
    )
    said = convert(text).stdout
    for lost in ("post_processing_background_removal", "holography=true", "[record]"):
        assert f"not carried over: {lost}" in said
    assert "differs: highpass:8" in said and "differs: min-variance" in said
    assert "telepathy" not in said and "window" not in said
    assert all(f"# {line}\n" in convert.config.read_text() for line in said.splitlines())

    daemon = start_daemon(convert.config.read_text())
    camera, bscan = (daemon.call("get", name=name)["settings"] for name in ("camera", "bscan"))
    assert [camera[key] for key in ("format", "shift", "volume")] == ["u16", 4, 12]
    keys = ("flip", "scan", "fixed_pattern", "background", "interpolation", "window")
    expected = ["even", "sinusoid", "min-variance", "highpass:8", "lanczos", "rect"]
    assert [bscan[key] for key in keys] == expected


def test_qt_s_other_spellings_give_the_same_config(convert):
    convert(ini())
    plain = convert.config.read_text()
    for text in [
        "\ufeff" + ini().replace("\n", "\r\n"),
        ini(max='"90" ; loud', log=" TRUE ", bitshift=1, min="-1e1"),
        ini(more="; old\n[General]\ntimestamp=\n[processing]\nmax=3\n").replace("_c1", "%5Fc1"),
        ini().replace("%20", "%U0020"),
        "[General]\nprocessing\\coeff=1.25\n" + ini().replace("coeff=1.25\n", ""),
    ]:
        convert(text, "--force")
        assert convert.config.read_text() == plain


def test_a_custom_curve_is_found_beside_the_settings_or_missed_aloud(convert, ctl, save, tmp_path):
    text = ini(custom_resampling="true", custom_resampling_filepath=r'"C:\\a;b\\k\xfc.csv"')
    assert "put 'kü.csv' beside" in convert(text).stdout
    assert "resample = poly:2.5,230,30,-12" in convert.config.read_text()

    rows = "".join(f"{i};{i * 0.75}\n" for i in range(N))
    save(f"Sample Number;Sample Value\n{rows}".encode(), "kü.csv")
    assert "curve" not in convert(text, config="k #2.conf").stdout
    assert np.array_equal(np.load(tmp_path / "k #2.resample.npy"), 0.75 * np.arange(N))
    codes = save(np.ones((LINES, N), "u2"))
    ctl("process", codes, tmp_path / "out.npy", "--config", convert.config, "--engine", "cpu")


def test_flags_give_the_sizes_of_a_system_that_keeps_its_own(convert):
    text = ini(more="[main_window_settings]\nmain_active_system=Our Digitiser\n")
    assert "add --samples" in convert(text, expect=2).stderr
    convert(text, "--samples", 512, "--lines", 50, "--bit-depth", 24)
    sizes = section("input camera", format="u32", samples=512, lines=50, full_scale=2**32)
    assert sizes.strip() in convert.config.read_text()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (ini(max="90,5"), "line 13: max"),
        (ini(windowing="yes"), "not true or false"),
        (ini(window_type=6), "window_type"),
        (ini().replace("resampling_c2=30.0\n", ""), "has no resampling_c2"),
        (ini({**SYSTEM, "height": 4}, fixed_pattern_removal="true"), "make no pipeline"),
        ("[bscan-window]\nrotation_angle=0\n", "not OCTproZ's settings.ini"),
        ("hello\n", "line 1"),
    ],
    ids=range(7),
)
def test_faulty_settings_write_nothing(convert, tmp_path, text, reason):
    assert reason in convert(text, expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["settings.ini"]


def test_no_file_is_overwritten_unasked_and_the_settings_never(convert, save):
    mine = save(b"mine", "oct.window.npy")
    assert "--force" in convert(ini(), expect=1).stderr
    assert mine.read_bytes() == b"mine" and not convert.config.exists()
    assert "never overwritten" in convert(ini(), "--force", config="settings.ini", expect=2).stderr
