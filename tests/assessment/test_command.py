"""`motordiag assess`: its JSON, its table, its report and its handling of bad input."""

import json
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import motordiag
from motordiag.assessment.fleet import open_fleet
from motordiag.assessment.motors import summarize_motors
from motordiag.cli import app
from motordiag.reporting.assessment_report import list_actions

EXAMPLE = Path(__file__).parents[2] / "examples/simulated-plant/manifest.csv"
VIBRATION = {"sample_rate": 4000, "unit": "m/s2", "rpm": 1470, "power_kw": 5}


def run_assess(*arguments):
    return CliRunner().invoke(app, ["assess", *map(str, arguments)])


def test_example_reports_combined_faults_in_documented_json():
    result = run_assess("--manifest", EXAMPLE, "--json")
    assert result.exit_code == 0
    latest = {item["specimen"]: item for item in json.loads(result.stdout)}
    assert [item["status"] for item in latest.values()] == ["alarm", "warning", "normal"]
    pump = latest["Pump 1 (simulated)"]
    assert list(pump) == ["path", "specimen", "time", "status", "speed_rpm", "findings"]
    assert list(pump["findings"][0]) == ["check", "status", "value", "unit", "limit", "detail"]
    findings = {finding["check"]: finding for finding in pump["findings"]}
    assert findings["bearing"]["detail"].startswith("Outer race")
    assert findings["bearing"]["value"] > findings["bearing"]["limit"]
    assert findings["temperature"]["status"] == "warning"


def test_bad_file_and_bad_row_do_not_stop_batch(write_manifest, make_vibration, tmp_path):
    samples = make_vibration({24.5: 1})
    manifest = write_manifest([(samples, {}), (samples, {"poles": 3}), (samples, {})], **VIBRATION)
    (tmp_path / "0.npy").write_bytes(b"truncated")
    result = run_assess("--manifest", manifest, "--json")
    assert result.exit_code == 1
    assert "0.npy" in result.stderr
    assert "`poles`" in result.stderr
    items = json.loads(result.stdout)
    assert [(item["status"], "error" in item) for item in items] == [
        ("unknown", True),
        ("normal", False),
        ("unknown", True),
    ]


def test_options_fill_manifest_and_relate_files_to_baseline(
    write_manifest, make_vibration, tmp_path
):
    manifest = write_manifest(
        [(make_vibration({24.5: 0.3}, seed=seed), {"label": "healthy"}) for seed in range(3)],
        specimen="M1",
    )
    np.save(tmp_path / "new.npy", make_vibration({24.5: 1}))
    options = ["--specimen", "M1", "--sample-rate", 4000, "--unit", "m/s2", "--rpm", 1470]
    result = run_assess(tmp_path / "new.npy", "--manifest", manifest, *options)
    assert "M1: warning" in result.stdout
    assert "1× up 10 dB" in result.stdout


def test_recording_option_joins_sensors(tmp_path, make_vibration, make_frame):
    np.save(tmp_path / "vibration.npy", make_vibration({24.5: 1}))
    np.save(tmp_path / "frame.npy", make_frame())
    (assessment,) = motordiag.assess(tmp_path, recording="May", **VIBRATION)
    assert assessment.get_finding("vibration_severity").status == "normal"
    assert assessment.get_finding("temperature").value == pytest.approx(45, abs=0.2)


def test_params_file_overrides_limits(tmp_path, make_vibration, assess_check):
    params = tmp_path / "params.yaml"
    params.write_text("assessment: {vibration_severity: {small: [0.1, 0.2, 0.3]}}")
    finding = assess_check(
        "vibration_severity", make_vibration({24.5: 1}), **VIBRATION, params=params
    )
    assert (finding.status, finding.limit) == ("alarm", 0.3)
    params.write_text("assessment: {baseline: {warning: 20}}")
    with pytest.raises(motordiag.MotordiagError, match=r"assessment\.baseline"):
        motordiag.assess(np.zeros(1000), params=params)


def test_report_is_offline_escaped_and_worst_first(
    write_manifest, make_vibration, make_frame, tmp_path
):
    hostile = "<script>alert(1)</script> $x^$"
    rows = [
        (make_vibration({24.5: 0.5}), {"specimen": "Good", "time": "2026-01-01", **VIBRATION}),
        (make_vibration({24.5: 9}), {"specimen": hostile, "time": "2026-01-01", **VIBRATION}),
        (np.zeros(8000), {"specimen": hostile, "time": "2026-02-01", **VIBRATION}),
        (make_frame(), {"specimen": "Good", "time": "2026-02-01"}),
    ]
    report = tmp_path / "new" / "report.html"
    assert run_assess("--manifest", write_manifest(rows), "--report", report).exit_code == 0
    page = report.read_text(encoding="utf-8")
    assert "<script" not in page
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)
    # The dead sensor's later recording does not clear the alarm.
    headings = re.findall(r'<h2>(.*?) <span class="status (\w+)"', page)
    assert headings == [("&lt;script&gt;alert(1)&lt;/script&gt; $x^$", "alarm"), ("Good", "normal")]
    assert 'alt="Thermogram of Good"' in page
    assert 'alt="Velocity spectrum of Good"' in page


def test_report_never_overwrites_an_input(write_manifest, make_vibration):
    manifest = write_manifest([(make_vibration({24.5: 1}), {})], **VIBRATION)
    content = manifest.read_bytes()
    assert run_assess("--manifest", manifest, "--report", manifest).exit_code == 1
    assert manifest.read_bytes() == content


def test_memory_does_not_grow_with_length(tmp_path, make_vibration):
    peaks = []
    for repeat_count in (270, 540):
        np.save(
            tmp_path / "long.npy",
            np.tile(make_vibration({24.5: 1}).astype(np.float32), repeat_count),
        )
        tracemalloc.start()
        (assessment,) = motordiag.assess(tmp_path / "long.npy", **VIBRATION)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert assessment.status == "normal"
    assert peaks[1] < 1.3 * peaks[0]


def test_signal_imports_no_heavy_library(tmp_path, make_vibration):
    np.save(tmp_path / "run.npy", make_vibration({24.5: 1}, sample_rate=12_000))
    code = "import sys, motordiag; motordiag.assess(sys.argv[1], sample_rate=12000, rpm=1470)"
    code += "; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "run.npy"], text=True)
    assert not {"scipy.signal", "matplotlib", "sklearn", "tensorflow", "cv2"} & set(output.split())


def test_summaries_name_unknown_checks(make_current, tmp_path):
    np.save(tmp_path / "bars.npy", make_current({47.5: -35, 52.5: -35}))  # at 1462.5 rpm
    options = ["--sample-rate", 1000, "--sensor", "current", "--rated-rpm", 1455, "--rpm", 1466]
    result = run_assess(tmp_path / "bars.npy", *options, "--report", tmp_path / "report.html")
    assert "normal (not checked: rotor_bars, baseline, trend)" in result.stdout
    assert "check `rpm` with a tachometer" in " ".join(result.stdout.split())
    overview = (tmp_path / "report.html").read_text(encoding="utf-8").split("<main>")[0]
    assert "Not checked: Rotor bars, Change from baseline, Trend" in overview


def test_specimen_without_readable_recording_is_unknown(write_manifest, make_vibration, tmp_path):
    columns = [{"specimen": "Corrupt"}, {"specimen": "Good"}]
    columns += [{"specimen": name, "poles": 3} for name in ("Invalid", "Repeated")]
    manifest = write_manifest([(make_vibration({24.5: 1}), row) for row in columns], **VIBRATION)
    (tmp_path / "0.npy").write_bytes(b"truncated")
    result = run_assess("--manifest", manifest, "--report", tmp_path / "report.html")
    assert "Invalid: unknown (no recording could be read)" in result.stdout
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    statuses = re.findall(r'>(\w+)</a></th>\s*<td><span class="status (\w+)"', page)
    assert statuses == [
        ("Corrupt", "unknown"),
        ("Invalid", "unknown"),
        ("Repeated", "unknown"),
        ("Good", "normal"),
    ]


def test_rotor_bar_warning_advises_inspection(make_current):
    samples = make_current({47.5: -45, 52.5: -45})
    fleet = open_fleet(samples, sample_rate=1000, sensor="current", rpm=1462.5)
    (motor,) = summarize_motors(fleet.assess())
    assert motor.status == "warning"
    assert list_actions(motor)[0].startswith("Inspect the rotor")
