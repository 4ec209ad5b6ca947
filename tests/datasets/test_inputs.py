from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from motordiag.datasets.inputs import list_file_inputs, list_manifest_inputs, parse_options
from motordiag.errors import MotordiagError
from motordiag.readers import spans

HEADER = "path,recording,sensor,sample_rate,channel_names"


def write_input(directory, arrays, rows, **options):
    for name, array in arrays.items():
        np.save(directory / name, array)
    (directory / "manifest.csv").write_text("\n".join([HEADER, *rows]))
    (recording,), errors = list_manifest_inputs(directory / "manifest.csv", *parse_options(options))
    assert errors == []
    return recording


@given(
    st.permutations(range(4)),
    st.sampled_from([1000, 4096]),
    st.integers(200, 900),
    st.integers(200, 900),
)
def test_each_sensor_keeps_its_rate_and_length(
    tmp_path_factory, order, current_rate, current_length, vibration_length
):
    rng = np.random.default_rng(current_length)
    arrays = {name: rng.normal(size=current_length).astype("f") for name in ("Ia", "Ib", "Ic")}
    arrays["x"] = rng.normal(size=vibration_length).astype("f")
    rows = [f"{name}.npy,run,current,{current_rate},{name}" for name in ("Ia", "Ib", "Ic")]
    rows.append("x.npy,run,vibration,20480,x")
    recording = write_input(tmp_path_factory.mktemp("run"), arrays, [rows[i] for i in order])
    signals = {signal.channels[0].sensor: signal for signal in recording.read_sensors()}
    rates = {
        sensor: (signal.sample_rate, len(signal.channels)) for sensor, signal in signals.items()
    }
    assert rates == {"current": (current_rate, 3), "vibration": (20480, 1)}
    for signal in signals.values():
        np.testing.assert_array_equal(signal.samples, [arrays[c.name] for c in signal.channels])
    selected, _, rate = recording.join_signals(at_hz=None, sensors={"current"})
    assert (selected.samples.shape, rate) == ((3, current_length), current_rate)


def test_long_sensor_signals_are_lazy_and_unequal_tracks_stay_separate(tmp_path, monkeypatch):
    monkeypatch.setattr(spans, "VALUES_PER_BLOCK", 500)
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(size=400).astype("f") for name in "abc"}
    rows = [
        "a.npy,run,vibration,1000,x",
        "b.npy,run,vibration,1000,x",
        "c.npy,run,vibration,1000,y",
    ]
    long, short = write_input(tmp_path, arrays, rows).read_sensors()
    assert isinstance(long.samples, spans.LazySignal) and short.samples.shape == (1, 400)
    np.testing.assert_array_equal(long.samples[0, :], np.r_[arrays["a"], arrays["b"]])


def test_one_file_is_split_by_unit_and_frames_are_passed_through(tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(300, 3))
    np.savetxt(tmp_path / "a.csv", samples, "%.5f", ",", header="x [g],I [A],y [g]", comments="")
    Image.fromarray(rng.integers(0, 200, (12, 16), np.uint8)).save(tmp_path / "a.png")
    recording = write_input(tmp_path, {}, ["a.png,run,,,", "a.csv,run,,1000,"])
    vibration, current, frames = recording.read_sensors()
    assert vibration.samples == pytest.approx(samples.T[[0, 2]], abs=1e-5)
    assert (current.channels[0].sensor, frames.pixels.shape) == ("current", (1, 12, 16))


def test_channel_names_must_match_the_channel_count(tmp_path):
    arrays = {"a": np.random.default_rng(0).normal(size=(300, 2))}
    with pytest.raises(MotordiagError, match="`channel_names` are Ia, but it has the channels ch1"):
        write_input(tmp_path, arrays, ["a.npy,run,current,1000,Ia"]).read_sensors()


def test_options_fill_the_metadata():
    options = {"time": "15/03/2024", "poles": 4, "support": "Flexible", "channel_names": "Ia,Ib"}
    (recording,) = list_file_inputs(["a.csv"], *parse_options(options))
    row = recording.metadata
    assert (row.time, row.poles, row.support) == (datetime(2024, 3, 15), 4, "flexible")
    assert row.channel_names == ("Ia", "Ib")


@pytest.mark.parametrize(
    "options", [{"time": "01/02/2024"}, {"poles": 3}, {"power_kw": -1}, {"support": "soft"}]
)
def test_invalid_option_is_named_by_its_flag(options):
    with pytest.raises(MotordiagError, match=f"^--{next(iter(options)).replace('_', '-')} is"):
        parse_options(options)
