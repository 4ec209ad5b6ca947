"""Files that resemble an ordinary signal or frame, and must be read correctly or refused."""

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import scipy.io

from motordiag.readers import ReadOptions, read_recording

T = np.arange(2400) / 1000
NOISE = np.random.default_rng(0).normal(size=2400)
X = (np.sin(157 * T) + NOISE / 100).round(3)
ROWS = "".join(f"{t},{x}\n" for t, x in zip(T, X, strict=True))
SCENE = np.add.outer(np.hanning(48), np.hanning(64)) * 20


@pytest.mark.parametrize(
    ("heading", "values", "is_sensor", "rpm"),
    [
        *[(h, 1480 + NOISE, False, 1480) for h in ("n/min-1", "G [giri/min]", "n obr/min")],
        ("n", 1480 + NOISE, False, None),
        ("T1", 45 + T, False, None),
        ("Load (%)", 0 * T + 75, False, None),
        ("vib2", 0 * T + 75, True, None),
        ("top", 9.81 + NOISE / 5, True, None),
    ],
)
def test_level_is_left_out_unless_a_sensor(write_table, heading, values, is_sensor, rpm):
    signal = read_recording(write_table([("x", X), (heading, values)]))
    assert (len(signal.names), signal.rpm and round(signal.rpm)) == (1 + is_sensor, rpm)


@pytest.mark.parametrize(
    ("text", "field", "expected"),
    [
        ("SIGNAL,Time,CH1\nDATA\n" + ROWS, "names", ("CH1",)),
        ("TraceName,a,b\nDate,2024/03/15,2024/03/15\n" + ",0.5,0.2\n" * 9, "names", ("a", "b")),
        ("time,Y[0]\n" + ROWS + "\nMax,1.4\n", "units", (None,)),
        ("1,2\n" + "0.5,0.2\n" * 9, "shape", (2, 9)),
        ("10:20:59.500 -> 0.5,0.2\n" * 9, "shape", (2, 9)),
        ("t,x\n-0.002,\n-0.001,\n" + ROWS, "shape", (1, 2400)),
        (",".join(map(str, 512 + np.tile(X, 2))) + "\n", "shape", (1, 4800)),
        ("Sample rate: 25 600 Hz\nx\n0.5\n0.2\n", "sample_rate", 25_600),
        ("Sample rate,10k\nx\n0.5\n0.2\n", "sample_rate", 10_000),
        ("Time interval:,100.00000uS\nx\n0.5\n0.2\n", "sample_rate", 10_000),
        ("RPM,1480\ntime,x\n" + ROWS, "rpm", 1480),
    ],
    ids=lambda value: str(value)[:20],
)
def test_text_variant_is_read(tmp_path, text, field, expected):
    (tmp_path / "a.csv").write_text(text)
    signal = read_recording(tmp_path / "a.csv")
    assert getattr(signal.samples if field == "shape" else signal, field) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Channel,Value\n" + "X,0.5\nY,0.2\n" * 9, "long format"),
        ("x;y\n1.234;-567\n567;1.234\n", "thousands separator"),
        ("x\n0.5\n9.9E+37\n0.2\n", "overrange"),
    ],
)
def test_text_variant_is_refused(tmp_path, read_error, text, cause):
    (tmp_path / "a.csv").write_text(text)
    assert cause in read_error(tmp_path / "a.csv")


def test_hdf5_runs_scale_and_rate_unit(tmp_path, read_error):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update({"run1/acc": X, "run2/acc": (X * 1000).round().astype(int), "fs": 10})
        file["run2/acc"].attrs["scale_factor"], file["fs"].attrs["units"] = 0.001, "kHz"
    assert "separate runs" in read_error(path)
    signal = read_recording(path, ReadOptions(channels=("run2.acc",)))
    np.testing.assert_allclose(signal.samples, [X])
    assert signal.sample_rate == 10_000


def test_continued_sheet_is_appended(tmp_path):
    table = pd.DataFrame({"time": T, "x": X})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        table[:90].to_excel(book, sheet_name="a", index=False)
        table[90:99].to_excel(book, sheet_name="b", index=False)
    np.testing.assert_array_equal(read_recording(tmp_path / "a.xlsx").samples, [X[:99]])


def test_tdms_bursts_are_refused(tmp_path, read_error):
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        for start in np.datetime64("2024-01-01T00:00:00") + np.array([0, 3]):
            properties = {"wf_increment": 0.001, "wf_start_time": start}
            writer.write_segment([nptdms.ChannelObject("g", "x", X, properties)])
    assert "gaps in time" in read_error(tmp_path / "a.tdms")


def test_workspace_spectra_are_left_out(tmp_path):
    variables = {"x": X, "t": T, "f": T * 400, "X": abs(np.fft.fft(X)), "rpm": 1480}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    signal = read_recording(tmp_path / "a.mat", ReadOptions(channels=("x",)))
    assert (signal.names, signal.rpm) == (("x",), 1480)


@pytest.mark.parametrize(("header", "offset"), [("", 0), ("TempUnit=K", 273.15)])
def test_cold_frame_with_a_dead_pixel_is_read(tmp_path, header, offset):
    values = SCENE - 20 + offset
    values[24, 32] = np.nan
    np.savetxt(tmp_path / "a.csv", values, "%.2f", ",", header=header, comments="")
    np.testing.assert_allclose(read_recording(tmp_path / "a.csv").pixels, [SCENE - 20], atol=0.3)
