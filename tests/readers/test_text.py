"""Text as people and instruments save it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motordiag.readers import ReadOptions, read_recording

SAMPLES = np.random.default_rng(1).normal(size=(2, 40)).round(4)
ROWS = [(f"{n / 1000:.3f}", str(x), str(y)) for n, (x, y) in enumerate(SAMPLES.T)]


def format_lines(template):
    """Return one line per sample. `t` is in seconds at 1 kHz, and `n` counts."""
    return "".join(template.format(t=t, x=x, y=y, n=n) + "\n" for n, (t, x, y) in enumerate(ROWS))


CLEAN = "time,x,y\n" + format_lines("{t},{x},{y}")


@pytest.fixture
def write_text(tmp_path):
    def write_text(text, encoding="utf-8"):
        (tmp_path / "run.csv").write_bytes(text.encode(encoding))
        return tmp_path / "run.csv"

    return write_text


@settings(max_examples=120, derandomize=True)
@given(
    separator=st.sampled_from([",", ", ", ";", " ;", "\t", "|", "   "]),
    decimal=st.sampled_from(".,"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    features=st.sets(
        st.sampled_from(["bom", "title", "names", "units", "quotes", "trailing", "empty", "footer"])
    ),
)
def test_dialect_does_not_change_the_signal(
    tmp_path_factory, separator, decimal, newline, features
):
    rows = [[cell.replace(".", decimal) for cell in row] for row in ROWS]
    if "names" in features:
        rows[:0] = [["Time", "x", "y"], ["s", "g", "m/s²"]][: 1 + ("units" in features)]
    if "quotes" in features or decimal in separator:
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    text = [separator.join(row) + separator * ("trailing" in features) for row in rows]
    if "empty" in features:
        text[9:9] = ["", separator * 2]
    text = (
        ["Rig 2, run 7", ""] * ("title" in features)
        + text
        + ["End of data"] * ("footer" in features)
    )
    path = tmp_path_factory.mktemp("text") / "run.txt"
    path.write_bytes(("\ufeff" * ("bom" in features) + newline.join(text)).encode())
    signal = read_recording(path)
    np.testing.assert_array_equal(signal.samples, SAMPLES)
    assert signal.sample_rate == 1000
    assert signal.names == (("x", "y") if "names" in features else ("ch1", "ch2"))
    assert signal.units == (("g", "m/s²") if {"names", "units"} <= features else (None, None))


@pytest.mark.parametrize(
    ("header", "template", "rate"),
    [
        ("", "{x},{y}", None),
        ("0,1\n", "{x},{y}", None),
        (",0,1\n", "{n},{x},{y}", None),
        ("", "{n},{x},{y}", None),
        ("Sample,x,y\n", "{n},{x},{y}", None),
        ("time,x,y\n", "{n},{x},{y}", None),
        ("angle,x,y\n", "{t},{x},{y}", None),
        ("at;x;y\n", "March 1, 2024 10:00:00.{n:03};{x};{y}", 1000),
        ("x,y,t\n", "{x},{y},{t}", 1000),
        ("S,T\n", "{x},{y}", None),
        ("Nr,Zeit,x,y\n", "{n},{t},{x},{y}", 1000),
        ("Time (ms),x,y\n", "{n},{x},{y}", 1000),
        ("time_us,x,y\n", "{n}0,{x},{y}", 100_000),
        ("t/ms,x,y\n", "{t},{x},{y}", 1_000_000),
        ("timestamp,x,y\n", "1700000000{n:03},{x},{y}", 1000),
        ("at,x,y\n", "2024-02-29T23:59:59.{n:03}+01:00,{x},{y}", 1000),
        ("", "01/02/2024 12:00:00.{n:03} PM;{x};{y}", 1000),
        ("Date;Time;x;y\n", "01.02.2024;10:00:00,{n:03};{x};{y}", 1000),
        ("", "2024-02-01 10:00:00.{n:03} {x} {y}", 1000),
        ("t,x,status,y\n", "{t},{x},run 1 ok,{y}", 1000),
        ("x,y,fs\n", "{x},{y},500", 500),
        ("# time x y\n", "{t} {x} {y}", 1000),
        ("# Sampling rate: 25.6 kHz\nx,y\n", "{x},{y}", 25_600),
        ("Sample rate;25,6;kHz\nx;y\n", "{x};{y}", 25_600),
        ("Sample rate: 12,800 Hz\nx;y\n", "{x};{y}", 12_800),
        ("Sample Rate,1000\nRMS,2.4,2.3,\nData Length,40,\n", "{t},{x},{y},", 1000),
        ("X,CH1,CH2,Start,Increment,\nSequence,V,V,-3e-07,5e-10\n", "{n},{x},{y},", 2e9),
        ("x-axis,1,2\nsecond,Volt,Volt\n", "{t},{x},{y}", 1000),
        ("TIME,CH1,TIME,CH2\n", "{t},{x},{t},{y}", 1000),
        ("Data1_time_AI_1,Data1_AI_1,Data1_time_AI_2,Data1_AI_2\n", "{t},{x},{t},{y}", 1000),
        (
            "Horizontal Units,s\nSample Interval,1.0000e-03\nRecord Length,40\n\nTIME,CH1,CH2\n",
            "{t},{x},{y}",
            1000,
        ),
        ("Sample rate: 1 kHz\n", "{n}.5;{x};{y}", 1000),
        ("Sample rate: 1 kHz\ntime;x;y\n", "1700000000;{x};{y}", 1000),
        ("Time unit: ms\n", "{n};{x};{y}", 1000),
        ("Events\n1\tstarted\t0.0\n2\tstopped\t0.04\n\nTime\tx\ty\n", "{t}\t{x}\t{y}", 1000),
        ("BlockSize,40,40\nVUnit,V,V\nSampleRate,1000,1000\nHOffset,0,0\n\n", ",{x},{y}", 1000),
        ("CH1V,CH2V,t0 =-3.0e-03, tInc = 1.000000e-05,\n", "{x},{y},,", 100_000),
        ("Date,Time,ms,x,y\n", "2024-03-01,10:00:00,{n},{x},{y}", 1000),
        ("min,sec,x,y\n", "7,{t},{x},{y}", 1000),
        ("secs,nsecs,x,y\n", "1700000000,{n}000000,{x},{y}", 1000),
        ("MAX=1,5\t2\t4\n", "{t}\t{x}\t{y}", 1000),
    ],
)
def test_axes_are_not_channels(write_text, header, template, rate):
    signal = read_recording(write_text(header + format_lines(template)))
    np.testing.assert_array_equal(signal.samples, SAMPLES)
    assert signal.sample_rate == rate


@pytest.mark.parametrize(
    "text",
    [
        format_lines("{t};{x} ;{y} ").replace("\n", ";0.89 ;0.9 ;0.8\n", 1),
        "Record Length,40" + format_lines(",,{t},{x},{y},")[1:],
    ],
)
def test_remarks_beside_the_first_row_are_ignored(write_text, text):
    signal = read_recording(write_text(text))
    np.testing.assert_array_equal(signal.samples, SAMPLES)
    assert signal.sample_rate == 1000


def test_units_are_split_from_names(write_text):
    signal = read_recording(write_text("t [s],Accel X [g],I (A)\n" + format_lines("{t},{x},{y}")))
    assert (signal.names, signal.units) == (("Accel X", "I"), ("g", "A"))


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("Period,1SEC\nSample Rate,1000\nData Length,40,\n", "ch1", None),
        ("Operator,Kim\nTime,10:00:00\ntime,A\n", "A", None),
        ("Time,Flux\ns,mT\n,Average\n", "Flux", "mT"),
    ],
)
def test_names_are_found_among_other_header_rows(write_text, header, name, unit):
    signal = read_recording(write_text(header + format_lines("{t},{x}")))
    assert (signal.names, signal.units, signal.sample_rate) == ((name,), (unit,), 1000)


def test_long_file_is_checked_to_its_end(write_text, read_error):
    text = pd.DataFrame(np.random.default_rng(0).random((2000, 2))).to_csv(index=False)
    assert read_recording(write_text(text)).samples.shape == (2, 2000)
    assert "line 2,002" in read_error(write_text(text + "0.5,0.25,0.5\n0.5,0.5\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(ROWS[5][1], "NaN"), "the first at sample 6"),
        (CLEAN.replace(ROWS[0][2], "OVER"), "line 2, column 3: 'OVER' is not a number"),
        (CLEAN.replace(ROWS[5][2], ""), "'y' has missing or NaN values (1 of 40"),
        (CLEAN.replace(ROWS[5][2], "inf"), "infinite"),
        (CLEAN.replace("0.000", "about 0.000", 1), "line 2, column 1"),
        (
            "at,x\n" + format_lines("10:00:00.{n:03},{x}").replace(ROWS[0][1], ""),
            "the first at sample 1",
        ),
        (CLEAN + "0.040,0.1", "truncated"),
        (format_lines("{x},{y},{t}")[:-2], "last number is cut short"),
        (CLEAN.replace(",".join(ROWS[20]), ""), "gap after sample 20"),
        (CLEAN + format_lines("{t},{x},{y}"), "runs backwards after sample 40"),
        ("Data Length,50\n" + CLEAN, "40 of the 50 samples"),
        ("Sample rate,2000\n" + CLEAN, "2000 Hz, but its time column gives 1000 Hz"),
        ("Frequency (Hz),x\n" + format_lines("{n},{x}"), "spectrum"),
        ("x,y\n" + format_lines("{x},{y}").replace(".", ","), "more columns than"),
        ("x\n0.5\nnan\n0.25\n", "the first at sample 2"),
        ("time,x,y\n", "no table of numbers"),
        ('x\n0.5\n""\n0.25\n', "the first at sample 2"),
        ("time,x,y\n" + format_lines("{t},{x} g,{y}"), "has a unit in the cell"),
        ("time,x\n" + format_lines("{t},ok"), "no vibration, current or flux column"),
        (CLEAN + "\0" * 50, "corrupt"),
        ("", "empty"),
    ],
)
def test_bad_text_is_refused(write_text, read_error, text, cause):
    assert cause in read_error(write_text(text))


def test_ambiguous_comma_needs_the_option(write_text, read_error):
    path = write_text("1,5\n3,25\n2,75\n")
    assert "`decimal` option" in read_error(path)
    assert read_recording(path, ReadOptions(decimal=",")).samples.tolist() == [[1.5, 3.25, 2.75]]
    assert read_recording(path, ReadOptions(decimal=".")).samples.tolist() == [
        [1, 3, 2],
        [5, 25, 75],
    ]
    assert "`decimal` option" in read_error(write_text("a\tb\n1,500\t2,250\n1,250\t3,000\n"))


@pytest.mark.parametrize(
    ("text", "samples"),
    [
        ("x\n1,5\n3,25\n2,75\n", [[1.5, 3.25, 2.75]]),
        ("1,5\n-0,25\n2,05\n", [[1.5, -0.25, 2.05]]),
        ("a,b\n1,5\n3,25\n2,75\n", [[1, 3, 2], [5, 25, 75]]),
        ("a;b\n1.234,5;−2,5\n7,25;1 000,5\n", [[1234.5, 7.25], [-2.5, 1000.5]]),
        ('a,b\n"1,234.5",2\n7.25,1\n', [[1234.5, 7.25], [2, 1]]),
    ],
)
def test_unambiguous_commas_need_no_option(write_text, text, samples):
    assert read_recording(write_text(text)).samples.tolist() == samples


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_is_detected(write_text, read_error, encoding):
    path = write_text(CLEAN.replace("x", "Stärke"), encoding)
    assert read_recording(path).names == ("Stärke", "y")
    assert read_recording(path, ReadOptions(encoding=encoding)).names == ("Stärke", "y")


@settings(max_examples=40, derandomize=True)
@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    unit=st.sampled_from(["µm/s", "m/s²", "°"]),
    name=st.sampled_from(["x", "Stärke", "Accélération"]),
    row_count=st.sampled_from([10, 300, 9000]),
)
def test_windows_encodings_are_detected(tmp_path_factory, encoding, unit, name, row_count):
    values = np.random.default_rng(row_count).normal(size=row_count).round(1)
    path = tmp_path_factory.mktemp("text") / "run.txt"
    path.write_bytes("\r\n".join([f"{name} [{unit}]", *map(str, values), ""]).encode(encoding))
    signal = read_recording(path)
    assert (signal.names, signal.units) == ((name,), (unit,))
    np.testing.assert_array_equal(signal.samples[0], values)


def test_given_encoding_is_used(write_text, read_error):
    path = write_text(CLEAN.replace("x", "Ток"), "cp1251")
    assert read_recording(path, ReadOptions(encoding="cp1251")).names == ("Ток", "y")
    assert "is not utf-8 text" in read_error(path, encoding="utf-8")
    assert "names no encoding" in read_error(path, encoding="klingon")


@pytest.mark.parametrize("dtype", ["<i2", ">i4", "<f4", "<f8"])
def test_binary_samples_are_refused_as_binary(tmp_path, read_error, dtype):
    (np.random.default_rng(0).normal(size=500) * 3000).astype(dtype).tofile(tmp_path / "run.dat")
    assert "is binary" in read_error(tmp_path / "run.dat")


@pytest.mark.parametrize("separator", [",", "  "])
def test_block_boundaries_preserve_samples_and_line_numbers(
    write_text, read_error, monkeypatch, separator
):
    monkeypatch.setattr("motordiag.readers.text._BLOCK_CHARACTERS", 700)
    samples = np.random.default_rng(0).normal(size=(300, 2)).round(3)
    lines = [f"{x}{separator}{y}" for x, y in samples]
    lines[150:150] = ["", "# paused"]
    signal = read_recording(write_text("\n".join([*lines, "End of data"])))
    np.testing.assert_array_equal(signal.samples, samples.T)
    lines[249] = f"1{separator}OVER"
    assert "line 250, column 2" in read_error(write_text("\n".join(lines)))


def test_reading_text_does_not_import_pandas(write_text):
    path = write_text("at,x,y\n" + format_lines("10:00:00.{n:03},{x},{y}").replace(ROWS[9][1], ""))
    code = (
        "import pathlib, sys; from motordiag.readers import ReadOptions, read_recording; "
        "read_recording(pathlib.Path(sys.argv[1]), ReadOptions(max_missing_fraction=0.1)); "
        "print(*sys.modules)"
    )
    assert (
        "pandas"
        not in subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    )
