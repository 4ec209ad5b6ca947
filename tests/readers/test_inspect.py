"""The `inspect` command, also on files from real instruments."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from motordiag.cli import app
from motordiag.errors import MotordiagError
from motordiag.readers import is_system_file


def run_inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("name", "rate", "shape", "first_rms", "last_rms"),
    [
        ("raw1.tdms", 50_000, (7, 2000), 0.189351, 4.907328),
        ("binary8byte.uff", 100, (1, 250), 0.707107, 0.707107),
        ("Sample_UFF58b_bin.uff", 65_536, (1, 79_292), 0.0143446, 0.0143446),
        ("short.lvm", 25_600, (2, 10), 0.718806, 1.213881),
        ("multi_time_column.lvm", 51_200, (2, 3), 0.034770, 0.501752),
        ("DS1102E-D.csv", 500_000, (2, 600), 3.153482, 3.828873),
        ("DS1054Z-A.csv", 2e9, (4, 1200), 3.297047, 2.141666),
    ],
)
def test_real_signals(shared, name, rate, shape, first_rms, last_rms):
    metadata = json.loads(run_inspect(shared / "formats" / name, "--json"))
    rms = [channel["rms"] for channel in metadata["channels"]]
    assert (metadata["kind"], metadata["sample_rate"]) == ("signal", rate)
    assert (len(rms), metadata["samples"]) == shape
    assert (rms[0], rms[-1]) == pytest.approx((first_rms, last_rms), abs=5e-7)


@pytest.mark.parametrize(
    ("name", "height", "width", "limits"),
    [("FLIR_E40.jpg", 120, 160, (17.88, 24.70)), ("FLIR_B60.jpg", 180, 180, (-68.08, -0.23))],
)
def test_real_frames(shared, name, height, width, limits):
    metadata = json.loads(run_inspect(shared / "formats" / name, "--json"))
    assert (metadata["kind"], metadata["unit"]) == ("frames", "celsius")
    assert (metadata["frames"], metadata["height"], metadata["width"]) == (1, height, width)
    assert (metadata["min"], metadata["max"]) == pytest.approx(limits, abs=0.005)


def test_real_spectrum_is_refused(shared, read_error):
    assert "spectrum" in read_error(shared / "formats" / "sample_dataset58_psd.uff")


def test_plain_output_with_options(tmp_path):
    (tmp_path / "run.csv").write_text("Stärke [g]\n1,500\n-1,500\n", encoding="cp1252")
    assert run_inspect(
        tmp_path / "run.csv", "--encoding", "cp1252", "--decimal", ","
    ).splitlines() == [
        "kind: signal",
        "sample rate: unknown",
        "samples: 2",
        "channels:",
        "  Stärke: RMS 1.5 g",
    ]


def test_unknown_and_absent_files_are_refused(tmp_path, read_error):
    assert "no known format" in read_error(tmp_path / "notes.pdf")
    assert "does not exist" in read_error(tmp_path / "run.csv")


def test_format_libraries_load_only_when_needed():
    code = "import sys, motordiag.readers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "scipy", "cv2", "matplotlib", "flyr", "PIL", "pyarrow", "h5py"} & set(
        loaded
    )


def test_system_files_are_recognised():
    names = [".DS_Store", "a/Thumbs.db", "a/._run.csv", "__MACOSX/a/run.csv", "~$run.xlsx"]
    assert all(is_system_file(Path(name)) for name in names)
    assert not any(is_system_file(Path(name)) for name in ["a/run.csv", "/home/.cache/a/run.csv"])


def test_output_names_the_rate_source_and_the_columns_left_out(write_table):
    values = np.where(np.arange(4000) == 7, np.nan, 2.0)
    path = write_table([("time", np.arange(4000) / 20.48), ("x", values), ("rpm", [1480] * 4000)])
    assert "sample rate: unknown (the column `time` has no unit)" in run_inspect(path)
    assert run_inspect(path, "--sample-rate", 20_480).splitlines()[1:] == [
        "sample rate: 20,480 Hz, from the given sample rate",
        "samples: 4000",
        "channels:",
        "  x: RMS 2",
        "rpm: 1480.0",
        "interpolated samples: 1",
        "left out: rpm",
    ]
    assert "  rpm: RMS 1480" in run_inspect(path, "--channels", "rpm")


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--sample-rate", 500, "sampled at 1000 Hz"),
        ("--sample-rate", 0, "above 0"),
        ("--channels", "z", "given as z"),
    ],
)
def test_option_that_contradicts_the_file_is_an_error(write_table, option, value, message):
    path = write_table([("time [ms]", range(4)), ("x", [1, -1, 2, 0])])
    with pytest.raises(MotordiagError, match=message):
        run_inspect(path, option, value)


@pytest.mark.parametrize(
    ("pattern", "rate", "shape"),
    [
        ("liman/current/*/1/*.csv", None, (1, 16_384)),
        ("pronostia/Bearing1_2/acc_*.csv", 25_600, (2, 2560)),
    ],
)
def test_public_recordings(pattern, rate, shape):
    mirror = os.environ.get("MOTORDIAG_MIRROR")
    if not (paths := sorted(Path(mirror).glob(pattern)) if mirror else []):
        pytest.skip("MOTORDIAG_MIRROR does not hold this data set")
    summary = json.loads(run_inspect(paths[0], "--json"))
    assert summary["sample_rate"] == rate
    assert (len(summary["channels"]), summary["samples"]) == shape
