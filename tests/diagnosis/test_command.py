import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

from motordiag import MotordiagError
from motordiag.bearing.classifier import MODEL_PATH
from motordiag.bearing.verdict import judge
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import VIBRATION, simulate
from motordiag.layout import Facts
from motordiag.transforms.fault_frequencies import bearing_orders
from motordiag.transforms.resampling import resample

NAMES = ["current_r", "current_s", "current_t"]


@pytest.fixture
def expected(stored_model, current):
    return pytest.approx(stored_model.diagnose(current, sample_rate=2000).probabilities, abs=1e-4)


@pytest.fixture
def file(tmp_path, current):
    path = tmp_path / "run.csv"
    table = pd.DataFrame(current.T, columns=NAMES)
    table.assign(time=table.index / 2000).to_csv(path, index=False)
    return path


def test_a_bad_file_is_reported_and_the_batch_continues(run_cli, stored_path, file, expected):
    bad = file.with_name("bad.wav")
    bad.write_bytes(b"RIFF")
    result = run_cli("diagnose", stored_path, bad, file, "--json")
    failed, good = json.loads(result.stdout)
    assert result.exit_code == 1
    assert (
        result.stderr.startswith(f"error: {bad}: cannot be parsed")
        and result.stderr.count("\n") == 1
    )
    assert (failed["path"], failed["label"], failed["failed"]) == (str(bad), None, True)
    assert (good["path"], good["probabilities"]) == (str(file), expected)


def test_text_says_simulated_and_a_decline_is_no_failure(run_cli, stored_path, file, current):
    np.save(file.with_name("off\x1b.npy"), 0 * current)
    result = run_cli("diagnose", stored_path, file.parent, "--sample-rate", 2000)
    declined, named = (line for line in result.stdout.splitlines() if not line.startswith(" "))
    assert result.exit_code == 0
    assert "off\\x1b.npy: declined: " in declined and "sensor dead" in declined
    assert named.startswith(f"{file}: healthy (confidence ") and named.endswith("[simulated model]")


def test_rate_unit_and_channels_are_converted_to_the_model_layout(stored_model, current, expected):
    assert (
        stored_model.diagnose(1000 * current.T, sample_rate=2000, unit="mA").probabilities
        == expected
    )
    extra = np.vstack([current[2], current[0] ** 2, current[:2]])
    assert (
        stored_model.diagnose(extra, sample_rate=2000, channels="3,4,1").probabilities == expected
    )
    faster = stored_model.diagnose(resample_poly(current, 4, 1, axis=1), sample_rate=8000)
    assert faster.probabilities == pytest.approx(expected.expected, abs=0.02)


@pytest.mark.parametrize("rates", [(10, 1), (1, 10), (6, 5), (200, 441)])
@pytest.mark.parametrize("length", [3, 1001])
def test_resampling_equals_scipy(rates, length):
    x = np.random.default_rng(0).normal(size=(2, length))
    x -= x.mean(axis=1, keepdims=True)
    actual = resample(x, source_hz=rates[0], target_hz=rates[1])
    np.testing.assert_allclose(actual, resample_poly(x, rates[1], rates[0], axis=1), atol=1e-6)


def test_a_low_rate_or_another_sensor_gets_no_probabilities(stored_model, current):
    slow = stored_model.diagnose(current[:, ::2], sample_rate=1000)
    assert (slow.label, slow.probabilities) == (None, {})
    assert "record at 2000 Hz" in slow.reason
    vibration = stored_model.diagnose(current, sample_rate=2000, unit="g")
    assert vibration.reason == "it is vibration, but the model was trained on current"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x, {}, "the array: states no sample rate"),
        (lambda x: x[:, :50], {"sample_rate": 2000}, "too short for a window"),
        (lambda x: x[:2], {"sample_rate": 2000}, "lacks the channel"),
        (lambda x: x.astype(float) * 1e300, {"sample_rate": 2000}, "marker for overrange"),
        (lambda x: np.ones((48, 64)), {}, "holds frames"),
        (lambda x: x, {"rpm": float("nan")}, "--rpm is nan"),
        (lambda x: x, {"balls": 9}, "geometry lacks ball_diameter and pitch_diameter"),
    ],
)
def test_bad_input_is_named(stored_model, current, change, options, message):
    with pytest.raises(MotordiagError, match=message):
        stored_model.diagnose(change(current), **options)


def test_a_manifest_joins_the_files_of_a_recording(
    run_cli, stored_path, tmp_path, current, expected
):
    for name, values in zip(NAMES, current, strict=True):
        np.savez(tmp_path / f"{name}.npz", **{name: values})
    rows = [f"{name}.npz,run," for name in NAMES] + ["other.npy,,fast"]
    (tmp_path / "list.csv").write_text("\n".join(["path,recording,rpm", *rows]))
    result = run_cli(
        "diagnose", stored_path, "--manifest", tmp_path / "list.csv", "--sample-rate=2000", "--json"
    )
    (verdict,) = json.loads(result.stdout)
    assert (verdict["recording"], len(verdict["files"])) == ("run", 3)
    assert verdict["probabilities"] == expected
    assert result.exit_code == 1 and "list.csv line 5: `rpm` is 'fast'" in result.stderr


def test_the_bearing_model_by_name_or_copy(run_cli, tmp_path):
    motor, geometry = Motor(), {"balls": 9, "ball_diameter": 7.94, "pitch_diameter": 39.04}
    samples = simulate(
        motor,
        Faults(outer=1),
        VIBRATION[:1],
        sample_rate=12e3,
        seconds=2,
        startup_s=0,
        load=1,
        seed=0,
    )
    facts = Facts(rpm=motor.facts(1).rpm, **bearing_orders(**geometry, contact_angle_deg=0))
    direct = judge(samples.astype(float), sample_rate=12e3, facts=facts)
    np.save(tmp_path / "run.npy", samples)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in geometry.items()]
    options += ["--sample-rate=12000", f"--rpm={facts.rpm}", "--json"]
    for model in ("bearing", shutil.copy(MODEL_PATH, tmp_path / "copy.onnx")):
        (verdict,) = json.loads(run_cli("diagnose", model, tmp_path / "run.npy", *options).stdout)
        assert (verdict["label"], verdict["simulated"]) == (direct.label, False)
        assert verdict["probabilities"] == pytest.approx(direct.probabilities)
    result = run_cli("diagnose", "bearing", tmp_path / "run.npy", *options, "--unit=A")
    assert "needs vibration" in json.loads(result.stdout)[0]["reason"]


def test_figure_paths_are_unique_and_inside_the_output_directory(
    run_cli, stored_path, file, tmp_path
):
    (tmp_path / "b").mkdir()
    shutil.copy(file, tmp_path / "b")
    rows = ["path,recording", "run.csv,../../$x^$", "b/run.csv,../$x^$"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    output_directory = tmp_path / "figures"
    result = run_cli(
        "diagnose",
        stored_path,
        "--manifest",
        tmp_path / "list.csv",
        "--explain",
        output_directory,
        "--json",
    )
    figures = {Path(verdict["explanation"]) for verdict in json.loads(result.stdout)}
    assert len(figures) == 2 and figures == set(output_directory.iterdir())


def test_a_cold_start_loads_no_heavy_library(stored_path, current, tmp_path):
    np.save(tmp_path / "run.npy", resample_poly(current, 2, 1, axis=1))
    script = """
import sys
from motordiag.cli import app
assert "numpy" not in sys.modules
app(sys.argv[1:], standalone_mode=False)
heavy = {"tensorflow", "dvc", "sklearn", "matplotlib", "pandas", "scipy.signal"}
print(sorted(heavy & sys.modules.keys()))
"""
    arguments = ["diagnose", stored_path, tmp_path / "run.npy", "--sample-rate=4000"]
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert "healthy" in result.stdout and result.stdout.endswith("[]\n"), result.stderr
