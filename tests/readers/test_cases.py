"""Small files in the layouts of real exports. `cases/expected.json` lists what each holds."""

import json
from pathlib import Path

import numpy as np
import pytest

from motordiag.readers import ReadOptions, read_recording

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text("utf-8"))
ERROR_FRAGMENTS = {
    "appended-runs.tdms": ["3,600 s apart", "`channels` option"],
    "binary-samples.dat": ["is binary, not text", "CSV"],
    "cut-rf64.wav": ["is truncated"],
    "rate-changes.tdms": ["from 1,000 Hz to 10,000 Hz"],
    "unknown-scale.tdms": ["Reciprocal", "counts and not g"],
    "v5-table.mat": ["MATLAB table", "table2struct(T"],
    "v5-timeseries.mat": ["timeseries", "Time and Data"],
    "window-matrix.mat": ["ambiguous", "around zero"],
}


def list_cases(kind):
    return [name for name, expected in EXPECTED.items() if expected.get("kind") == kind]


@pytest.mark.parametrize("name", list_cases("signal"))
def test_signal(name):
    expected, signal = EXPECTED[name], read_recording(CASES / name)
    assert signal.sample_rate in np.atleast_1d(expected["sample_rate"]).tolist()
    assert signal.samples.shape == (expected["channels"], expected["samples"])
    np.testing.assert_allclose(
        np.sqrt((signal.samples**2).mean(axis=1)), expected["rms"], rtol=1e-4
    )


@pytest.mark.parametrize("name", list_cases("frames"))
def test_frames(name):
    expected, frames = EXPECTED[name], read_recording(CASES / name)
    assert frames.pixels.shape == (expected["frames"], expected["height"], expected["width"])
    assert frames.unit == expected["unit"]
    limits = frames.pixels.min(), frames.pixels.max()
    assert limits == pytest.approx((expected["min"], expected["max"]), abs=1e-3)


@pytest.mark.parametrize("name", list_cases(None))
def test_error_names_the_cause(read_error, name):
    message = read_error(CASES / name)
    assert all(fragment in message for fragment in ERROR_FRAGMENTS[name])
    assert "corrupt" not in message
    assert "encoding" not in message


@pytest.mark.parametrize(
    ("name", "rate"), [("rounded-step.lvm", 51_200), ("unnamed-ms-time.csv", 2048)]
)
def test_given_rate_replaces_the_inferred_one(name, rate):
    assert read_recording(CASES / name, ReadOptions(sample_rate=rate)).sample_rate == rate
