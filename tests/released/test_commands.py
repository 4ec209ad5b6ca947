"""The documented commands, options, JSON keys and manifest columns."""

import json
import re

import numpy as np
import pytest

ORDER_COLUMNS = {"bpfo": 3.585, "bpfi": 5.415, "bsf": 4.714, "ftf": 0.398}
GEOMETRY_COLUMNS = {
    "balls": 9,
    "ball_diameter": 0.3126,
    "pitch_diameter": 1.537,
    "contact_angle_deg": 0,
}
BEARING_OPTIONS = ("--sample-rate", 12_000, "--rpm", 1772, "--bpfo", 3.585, "--bpfi", 5.415)
COMMAND_OPTIONS = {
    "inspect": "--json --encoding --decimal --palette",
    "check": "--healthy --sample-rate --window --encoding --decimal --palette --span --study",
    "diagnose": """
        --sample-rate --unit --sensor --channels --rpm --supply-hz --bpfo --bpfi --bsf --ftf
        --balls --ball-diameter --pitch-diameter --contact-angle-deg --encoding --decimal
        --palette --manifest --json --explain
    """,
    "experiment": "--dataset -S --set-param",
    "compare": "--matrices",
    "init": "--help",
}
EXPERIMENT_NAMES = """
    robustness networks ablations thermal-methods
    transforms current renderings wavelets timefreq-methods
    configurations inputs markov cross-validation gramian-methods
    sensors variants ensemble-methods
"""
VERDICT_KEYS = """
    path files recording label reason confidence probabilities agreement failed simulated notes
    explanation
"""


def get_first_words(text):
    return set(re.findall(r"^\s*(\S+)", text, re.MULTILINE))


def write_manifest(directory, rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    path = directory / "manifest.csv"
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def test_help_lists_commands(run_cli):
    assert get_first_words(run_cli("--help")) >= COMMAND_OPTIONS.keys()


@pytest.mark.parametrize("command", COMMAND_OPTIONS)
def test_help_lists_options(command, run_cli):
    # The indent limit excludes wrapped descriptions, which may mention an option.
    declarations = re.findall(r"^ {1,4}(-[\w-]+)(?:, (-[\w-]+))?", run_cli(command, "--help"), re.M)
    options = {option for declaration in declarations for option in declaration}
    assert options >= set(COMMAND_OPTIONS[command].split())


def test_experiment_lists_names(run_cli):
    assert get_first_words(run_cli("experiment")) >= set(EXPERIMENT_NAMES.split())


def test_inspect_signal_json_keys(run_cli, tmp_path):
    path = tmp_path / "run.csv"
    rows = [f"{index / 1000},{2 * (-1) ** index}" for index in range(10)]
    path.write_text("\n".join(["time,X [g]", *rows, ""]))
    output = json.loads(run_cli("inspect", path, "--json"))
    expected = {"kind": "signal", "sample_rate": 1000, "samples": 10, "left_out": []}
    assert output.items() >= expected.items()
    [channel] = output["channels"]
    assert channel.items() >= {"name": "X", "unit": "g", "rms": 2}.items()


def test_inspect_frames_json_keys(run_cli, stored_directory):
    path = stored_directory / "recordings" / "thermal.npy"
    frames = np.load(path)
    expected = {"kind": "frames", "frames": 4, "height": 60, "width": 80, "unit": "level"}
    expected |= {"min": frames.min(), "max": frames.max(), "palette": None}
    assert json.loads(run_cli("inspect", path, "--json")).items() >= expected.items()


def test_diagnose_json_keys(run_cli, make_vibration, tmp_path):
    path = tmp_path / "pump.npy"
    np.save(path, make_vibration("outer", gain=3))
    [verdict] = json.loads(run_cli("diagnose", "bearing", path, *BEARING_OPTIONS, "--json"))
    assert verdict.keys() >= set(VERDICT_KEYS.split())
    expected = {"path": str(path), "files": [str(path)], "label": "outer", "failed": False}
    assert verdict.items() >= expected.items()


def test_diagnose_exit_status(run_cli, run_failing_cli, make_vibration, tmp_path):
    """A declined recording gives 0, and a missing file 1."""
    np.save(tmp_path / "noise.npy", make_vibration("noise"))
    command = ("diagnose", "bearing", *BEARING_OPTIONS)
    assert "declined" in run_cli(*command, tmp_path / "noise.npy")
    assert "missing.npy" in run_failing_cli(*command, tmp_path / "missing.npy")


@pytest.fixture
def manifest_row(make_vibration, tmp_path):
    """The row of a file whose channel 1 has an inner race fault, and channel 2 an outer one."""
    samples = np.stack([make_vibration("inner", gain=5), make_vibration("outer")])
    np.save(tmp_path / "pump.npy", samples)
    row = {"path": "pump.npy", "recording": "run 1", "sample_rate": 12_000, "channels": 2}
    return row | {"sensor": "vibration", "unit": "g", "rpm": 1772, "supply_hz": 60}


@pytest.mark.parametrize("columns", [ORDER_COLUMNS, GEOMETRY_COLUMNS], ids=["orders", "geometry"])
def test_diagnose_reads_manifest(columns, manifest_row, run_cli, stored_directory, tmp_path):
    manifest_path = write_manifest(tmp_path, [manifest_row | columns])
    model_path = stored_directory / "bearing.onnx"
    [verdict] = json.loads(run_cli("diagnose", model_path, "--manifest", manifest_path, "--json"))
    assert (verdict["recording"], verdict["label"]) == ("run 1", "outer")


@pytest.mark.parametrize(
    "column",
    ["sample_rate", "channels", "sensor", "rpm", "supply_hz", *ORDER_COLUMNS, *GEOMETRY_COLUMNS],
)
def test_manifest_column_is_validated(column, manifest_row, run_failing_cli, tmp_path):
    """An unknown column is ignored, so an error shows that `column` is known."""
    row = manifest_row | ORDER_COLUMNS | GEOMETRY_COLUMNS | {column: "xyzzy"}
    manifest_path = write_manifest(tmp_path, [row])
    assert "xyzzy" in run_failing_cli("diagnose", "bearing", "--manifest", manifest_path)


def test_manifest_unit_is_converted(run_cli, project_directory, stored_directory, tmp_path):
    current = np.load(stored_directory / "recordings" / "gramian.npy").astype(float)
    np.save(tmp_path / "run.npy", 1000 * current)
    manifest_path = write_manifest(tmp_path, [{"path": "run.npy", "unit": "mA"}])
    model_path = project_directory / "tests/diagnosis/stored/format1.onnx"
    options = ["--manifest", manifest_path, "--sample-rate", 2000, "--json"]
    [verdict] = json.loads(run_cli("diagnose", model_path, *options))
    assert verdict["label"] == "healthy"  # read as amperes, it would be declined


@pytest.mark.parametrize("column", ["specimen", "condition", "recording"])
def test_manifest_group_column_selects_protocol(column, run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.RandomState(0), []
    for label in ("healthy", "worn"):
        for index in range(2):
            name = f"{label}{index}"
            np.save(f"{name}.npy", rng.randn(3, 4000))
            group = index if column == "condition" else name
            rows.append({"path": f"{name}.npy", "label": label, column: group})
    write_manifest(tmp_path, rows)
    output = run_cli("check", tmp_path, "--sample-rate", 1000)
    assert re.search(rf"^protocol\W+{column}\b", output, re.IGNORECASE | re.MULTILINE), output
