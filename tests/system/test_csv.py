"""Text as oscilloscopes and loggers write it gives its samples and rate, or names the fault."""

import numpy as np
import pytest

from harness.files import assert_close, noise, spectra

X = np.round(noise((64, 2), "<f8"), 4)


def rows(pattern, step=1 / 4000):
    return "".join(
        pattern.format(i=i, t=i * step, ms=1000 * i * step, a=a, b=b) + "\n"
        for i, (a, b) in enumerate(X)
    )


PLAIN = "Time (s),A,B\n" + rows("{t:.6f},{a},{b}")
STYLES = {
    "plain": PLAIN,
    "no header": rows("{t:.6e} {a}  {b}"),
    "numpy": "# t a b\n" + rows("{t:.18e} {a:.18e} {b:.18e}"),
    "pandas": ",time_ms,a,b\n" + rows("{i},{ms},{a},{b}"),
    "axes as names": "when,x,y\n" + rows("12:00:{t:09.6f},{a},{b}"),
    "units between spaces": "Time (ms)   Acc X (g)  Acc Y (g)\n" + rows("{ms:.2f} {a} {b}"),
    "unit in the preamble": "Horizontal Units,ms\nTIME,CH1,CH2\n" + rows("{ms:.2f},{a},{b}"),
    "labels": '"Size",64,64\n"SampleRate",4000,4000\n"HUnit","s","s"\n' + rows(",{a},{b}"),
    "step in the header": "CH1(V),CH2(V),t0 = -1s, tInc = 2.5e-4,\n" + rows("{a},{b},,"),
    "a time for each": "Time - 0,A,Time - 1,B\n" + rows("{t},{a},{t},{b}"),
    "milliseconds apart": "No.,Time,ms,V,V\n" + rows("{i},2026/03/01 23:59:59,{ms},{a},{b}"),
    "minutes": "Time,a,b\n" + rows("00:{t:08.5f},{a},{b}"),
    "sox": "; Sample Rate 4000\n; Channels 2\n" + rows("   {t}   {a}  {b} "),
    "time last": "A,B,Time\n" + rows("{a},{b},{t}"),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n") + ",,\r\n",
    "quoted": '"t","A","B"\n' + rows('"{t}","{a}","{b}"'),
    "decimal commas": ("Zeit;A;B\n(ms);(V);(V)\n\n" + rows("{ms:.2f};{a};{b}")).replace(".", ","),
    "numbers as names": "x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t:+E},{a:+E},{b:+E}"),
    "preamble": "Model,X1\nRecord Length,64\nGain,1,2\n\nTIME\tCH1\tCH2\n" + rows("{t}\t{a}\t{b}"),
    "increment": "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,0,2.5e-4\n" + rows("{i},{a},{b},"),
    "notes beside": rows(",,,{t},{a},{b},").replace(",,,", "Record Length,64,,", 1),
    "stamps": "when,a,b,state\n" + rows("2026-03-01T12:00:{t:09.6f}Z,{a},{b},ok"),
    "date and time": "Date,Time,a,b\n" + rows("01/03/2026, 1:02:{t:08.5f} PM, {a}, {b}"),
    "epoch": "timestamp,a,b\n" + rows("1700000000{t:.5f},{a},{b}").replace("00000.", "0000."),
}


@pytest.mark.parametrize("style", STYLES)
def test_each_style_gives_the_same_channels_and_rate(process, save, style):
    got = process(save(STYLES[style].encode(), "in.txt"), "--samples", 32, "--quiet")
    assert_close(got, spectra(X.reshape(2, 32, 2).swapaxes(1, 2)))
    assert process.sidecar["axis"]["step"] == 4000 / 32
    assert not process.said


def test_the_oscilloscopes_channels_have_their_means(process, data):
    flags = ("--samples", 1200, "--window", "rect")
    got = process(data / "scope-csv/DS1054Z-A.csv", *flags)
    assert got[0, :, 0] / 1200 == pytest.approx([3.2367, 1.0688, 1.4453, 1.497], abs=1e-4)
    assert process.sidecar["axis"]["step"] == pytest.approx(2e9 / 1200)


@pytest.mark.sanitize
def test_columns_are_chosen_by_name_or_number(process, save):
    path = save(PLAIN.replace("B", "B [V]").encode(), "in.csv")
    assert_close(process(path, "--variable", "B,2", "--samples", 64), spectra(X.T[None, ::-1]))
    assert "2 A, 3 B [V]" in process(path, "--variable", "C", expect=2)


def test_bare_numbers_are_an_array(process, save):
    x = X.ravel()
    for text in ("\n".join(map(str, x)), ",".join(map(str, x))):
        assert_close(process("-", "--samples", 128, input=text.encode()), spectra(x[None]))
    lines = "\n".join(" ".join(map(str, line)) for line in x.reshape(4, 32))
    assert_close(process(save(lines.encode(), "in.txt")), spectra(x.reshape(4, 32)))
    assert "--channels 2" in process(save(rows("{a},{b}").encode(), "in.csv"), expect=2)


def test_numbers_of_any_length_are_read_exactly(process, save):
    random = np.random.default_rng(0)
    x = 101325 + random.normal(size=256) * 1e-9
    cells = [f"{v:.{random.integers(9, 22)}{random.choice(list('efg'))}}" for v in x]
    path = save("\n".join(cells).encode(), "in.csv")
    flags = ("--samples", 256, "--background", "line-mean")
    assert np.array_equal(process(path, *flags), process(save(np.array(cells, float)), *flags))


def test_a_long_file_with_coarse_times_gives_its_round_rate(process, save):
    x = noise(48 * 1024, "<i2")
    text = "t,x\r\n" + "".join(f"{i / 48000:.3f},{v}\r\n" for i, v in enumerate(x))
    assert_close(process(save(text.encode(), "in.csv")), spectra(x.reshape(48, 1024)))
    assert process.sidecar["axis"]["step"] == 48000 / 1024


@pytest.mark.parametrize(
    ("line", "row", "cause"),
    [
        (30, "0.007,nan,1", "line 30 has 'nan'"),
        (30, "0.007,,1", "line 30 has no number"),
        (30, "0.007,1,2,3", "line 30 has more numbers"),
        (30, "Time (s),A,B", "line 30 has 'Time (s)'"),
        (2, ",0.5,2", "line 2 has no number"),
        (2, "about 0.0,0.5,2", "line 2 has 'about 0.0'"),
        (2, "0,OVER,OVER", "line 2 has 'OVER'"),
        (2, "0,1.O,2", "line 2 has '1.O'"),
        (30, '0.007,"1,234",2', "one decimal mark"),
    ],
)
def test_a_faulty_row_is_named(process, save, line, row, cause):
    lines = PLAIN.split("\n")
    lines[line - 1] = row
    assert cause in process(save("\n".join(lines).encode(), "in.csv"), expect=1)


def test_a_column_with_units_in_its_cells_is_not_passed_over(process, save):
    text = "t,A,B\n" + rows("{t},{a},{b} V")
    assert " V'" in process(save(text.encode(), "in.csv"), expect=1)


@pytest.mark.parametrize(("name", "start"), [("Time (10^-3 s)", 0), ("timestamp", 1.7e12)])
def test_times_in_an_unknown_unit_give_no_rate(process, save, name, start):
    text = f"{name},a\n" + "".join(f"{start + i / 2},{a}\n" for i, a in enumerate(X[:, 0]))
    assert_close(process(save(text.encode(), "in.csv"), "--samples", 64), spectra(X.T[:1]))
    assert process.sidecar["axis"]["unit"] == "bin"
    assert "--sample-rate" in process.said


def test_files_with_other_columns_do_not_follow_each_other(process, save):
    paths = [save(PLAIN.encode(), "1.csv"), save(PLAIN.replace("A,B", "B,A").encode(), "2.csv")]
    said = process(paths, "--samples", 64, expect=1)
    assert "names of their columns" in said
    assert said.count("\n") == 1


def test_a_missing_row_is_refused_unless_the_rate_is_given(process, save):
    lines = PLAIN.split("\n")
    path = save("\n".join(lines[:40] + lines[41:]).encode(), "in.csv")
    assert "near line 41" in process(path, expect=2)
    assert process(path, "--sample-rate", 4000, "--samples", 63).shape == (1, 2, 32)


@pytest.mark.parametrize("end", ["End of data\n", "0.016,0.5"])
def test_a_footer_or_half_a_row_is_counted(process, save, end):
    got = process(save((PLAIN + end).encode(), "in.csv"), "--samples", 64)
    assert_close(got, spectra(X.T[None]))
    assert "left out its last 1 line" in process.said
