"""Rigs as they are recorded: a file per phase, unlike sensors, extra columns, missing samples."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import motordiag
from motordiag.cli import app
from motordiag.datasets.directory import scan
from motordiag.datasets.inputs import list_file_inputs, list_manifest_inputs, parse_options
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import CURRENT, VIBRATION, simulate
from motordiag.errors import MotordiagError

CLASSES = {"healthy": Faults(), "worn": Faults(outer=0.7, unbalance=0.5)}
SENSORS = {"current": (CURRENT, 1024, 2), "vibration": (VIBRATION[:1], 5120, 0.4)}  # Hz, s


def write_columns(path, columns):
    rows = (",".join(f"{v:.9g}" for v in row) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join([",".join(columns), *rows]).replace("nan", ""))


def write_rig(rig, *, is_paired=True):
    """Write files with an index, unit-less milliseconds and one value. Return the samples."""
    rows, samples = [], {}
    for seed, label in enumerate([*CLASSES] * 3):
        for sensor, (channels, rate, seconds) in SENSORS.items():
            name = f"run{seed}" if is_paired else f"{sensor}{seed}"
            options = {"sample_rate": rate, "seconds": seconds, "startup_s": 0, "load": 1}
            samples[name, sensor] = simulate(
                Motor(), CLASSES[label], channels, **options, seed=seed
            )
            for channel, values in zip(channels, samples[name, sensor], strict=True):
                path, index = f"{channel.name}/{seed}.csv", np.arange(len(values))
                write_columns(
                    rig.make_path(path), {"": index, "0": 1000 * index / rate, "1": values}
                )
                rows.append(f"{path},{label},{name},{sensor},{rate},{channel.name}")
    rig.write_manifest("path,label,recording,sensor,sample_rate,channel_names", *rows)
    return samples


@pytest.mark.parametrize("is_paired", [True, False])
def test_selected_sensor_keeps_its_rate_and_length(rig, is_paired):
    samples = write_rig(rig, is_paired=is_paired)
    for sensor, (channels, rate, _) in SENSORS.items():
        description, recordings = rig.load_dataset(sensors=[sensor])
        assert (description.layout.sample_rate, len(recordings)) == (rate, 6)
        assert [c.name for c in description.layout.channels] == [c.name for c in channels]
        for name, recording in recordings.items():
            np.testing.assert_array_equal(recording.load(), samples[name, sensor])
    assert "preprocess.sensors" in "".join(rig.list_errors(sensors=["all"]))
    assert "preprocess.sensors = flux" in rig.list_errors(sensors=["flux"])[0]


def test_check_prints_a_command_per_sensor(rig):
    write_rig(rig)
    text = CliRunner().invoke(app, ["check", str(rig.directory)], catch_exceptions=False).stdout
    commands = [shlex.split(line) for line in text.splitlines() if "dvc exp run" in line]
    selections = {arg for command in commands for arg in command if "preprocess.sensors" in arg}
    assert {
        "gramian.preprocess.sensors=vibration",
        "ensemble.preprocess.sensors=current",
    } < selections
    assert "timefreq.preprocess.sensors=vibration" not in selections  # its window is too long
    assert "Sample rate: 1024 Hz" in text and "Sample rate: 5120 Hz" in text


def test_training_and_diagnosis_use_the_whole_selected_sensor(rig):
    write_rig(rig)
    with pytest.raises(MotordiagError, match=r"differ in length \(current 2 s, vibration 0.4 s\)"):
        rig.train()
    run = rig.train(**{"preprocess.signature_sensors": "current"})
    assert run.windows.description.layout.sample_rate == 1024
    assert set(run.windows.recordings["windows"]) == {20}
    model = motordiag.load(run.folds_directory.parent / "model.onnx")
    both, _ = list_manifest_inputs(rig.directory / "manifest.csv", *parse_options({}))
    current = [replace(recording, entries=recording.entries[:3]) for recording in both]
    verdicts = [[v.probabilities for v in model.iter_verdicts(x, None)] for x in (both, current)]
    assert verdicts[0] == verdicts[1] and all(verdicts[0])


@given(st.sampled_from([1000, 4096, 20_480]), st.sampled_from([1, 1000]), st.booleans())
def test_stated_rate_replaces_an_inferred_one(make_rig, rate, scale, is_in_manifest):
    rig = make_rig()
    for label in CLASSES:
        columns = {"time": scale * np.arange(300) / rate, "x": rig.rng.normal(size=300)}
        write_columns(rig.make_path(f"{label}/1.csv"), columns)
    stated = 2 * rate
    if is_in_manifest:
        rig.write_manifest("path,label,sample_rate", *(f"{c},{c},{stated}" for c in CLASSES))
    description, _ = rig.load_dataset(sample_rate=None if is_in_manifest else stated)
    assert description.layout.sample_rate == stated and "inferred" not in "".join(description.notes)
    (recording,) = list_file_inputs(
        [rig.directory / "worn"], *parse_options({"sample_rate": stated})
    )
    assert recording.read_sensors()[0].sample_rate == stated


def test_inferred_rate_is_noted(rig):
    for label in CLASSES:
        columns = {"time": np.arange(300) / 1000, "x": rig.rng.normal(size=300)}
        write_columns(rig.make_path(f"{label}/1.csv"), columns)
    assert "its sample rate of 1000 Hz is inferred from" in rig.get_notes()


@given(st.integers(300, 3600), st.sampled_from(["rpm", "Speed [rpm]"]), st.booleans())
def test_rpm_column_supplies_the_speed_unless_one_is_stated(make_rig, rpm, name, is_stated):
    rig = make_rig()
    for label in CLASSES:
        columns = {"x": rig.rng.normal(size=301), name: rpm + np.linspace(-1, 1, 301)}
        write_columns(rig.make_path(f"{label}/1.csv"), columns)
    stated = 999 if is_stated else None
    rig.write_manifest("path,label,rpm", *(f"{c},{c},{stated or ''}" for c in CLASSES))
    description, recordings = rig.load_dataset(sample_rate=1000)
    (recording,) = list_file_inputs([rig.directory / "worn"], *parse_options({"rpm": stated}))
    assert recordings["worn/1.csv"].facts.rpm == recording.facts.rpm == (stated or rpm)
    assert [channel.name for channel in description.layout.channels] == ["x"]
    assert all("left out" in "".join(notes) for notes in (description.notes, recording.notes))


def test_model_that_was_trained_on_an_auxiliary_column_still_reads_it(rig):
    for number, label in enumerate([*CLASSES] * 3):
        x, temperature = rig.make_tones()
        write_columns(rig.make_path(f"{label}/{number}.csv"), {"x": x, "temperature": temperature})
    rig.write_manifest("path,label,channels", *(f"{c},{c},x+temperature" for c in CLASSES))
    run = rig.train(**{"acquire.sample_rate": 1000})
    model = motordiag.load(run.folds_directory.parent / "model.onnx")
    verdict = model.diagnose(rig.directory / "worn/1.csv", sample_rate=1000)
    assert verdict.probabilities and verdict.notes == ()


@given(st.sets(st.integers(1, 998), min_size=1, max_size=6))
def test_isolated_missing_samples_are_interpolated_up_to_the_limit(make_rig, halves):
    rig, missing = make_rig(), [2 * half for half in halves]
    for label in CLASSES:
        (values,) = rig.make_tones(1, seconds=3)
        values[missing] = np.nan
        write_columns(
            rig.make_path(f"{label}/1.csv"), {"time [s]": np.arange(3000) / 1000, "x": values}
        )
    (recording,) = list_file_inputs([rig.directory / "worn"], *parse_options({}))
    if len(missing) > 3:
        assert "max_missing_fraction" in rig.list_errors()[0]
        with pytest.raises(MotordiagError, match="max_missing_fraction"):
            recording.read_sensors()
        return
    description, recordings = rig.load_dataset()
    expected = [(values[index - 1] + values[index + 1]) / 2 for index in missing]
    assert recordings["worn/1.csv"].load()[0, missing] == pytest.approx(expected, abs=1e-5)
    for notes in (description.notes, recording.notes):
        assert f"{len(missing)} missing sample" in "".join(notes)


def test_each_file_is_read_once(rig, monkeypatch):
    paths, read_recording = [], scan.read_recording
    monkeypatch.setattr(scan, "read_recording", lambda *a: paths.append(a[0]) or read_recording(*a))
    rig.write_classes(5)
    rig.validate()
    assert len(paths) == len(set(paths)) == 10
