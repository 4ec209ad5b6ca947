import json

import numpy as np
import pytest
from typer.testing import CliRunner

import motordiag
from motordiag.cli import app
from motordiag.diagnosis import plots

OPTIONS = {"sample_rate": 12_000, "rpm": 1700, "bpfo": 3.5865, "bpfi": 5.4135}


def test_command_clears_bearing_from_rpm_alone(make_machine, tmp_path):
    np.save(tmp_path / "pump.npy", make_machine().simulate_vibration())
    command = [
        "diagnose",
        "bearing",
        str(tmp_path / "pump.npy"),
        "--sample-rate=12000",
        "--rpm=1700",
    ]
    output = CliRunner().invoke(app, command).stdout
    assert "no bearing fault found" in output
    assert "1,752 rpm, measured from the signal (1,700 stated)" in output
    [verdict] = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (verdict["label"], verdict["speed_rpm"]) == ("healthy", pytest.approx(1752, abs=2))


def test_stated_unit_reaches_model(make_machine):
    samples = make_machine().simulate_vibration()
    verdict = motordiag.load("bearing").diagnose(samples, unit="mm/s", **OPTIONS)
    assert verdict.label is None
    assert "record acceleration" in verdict.reason


def test_explanation_shows_deciding_window_at_measured_speed(make_machine, tmp_path, monkeypatch):
    plotted = []
    monkeypatch.setattr(plots, "_plot_spectrum", lambda _, *arguments: plotted.append(arguments))
    samples = make_machine(seconds=10).simulate_vibration()
    samples[:, 60_000:] = make_machine(impacts=1.5, seconds=5).simulate_vibration()
    verdict = motordiag.load("bearing").diagnose(samples, explain=tmp_path, **OPTIONS)
    spectrum, facts = plotted[-1]
    assert verdict.label == "outer"
    assert facts.rpm == verdict.speed_rpm == pytest.approx(1752, abs=2)
    peak_hz = spectrum.frequencies_hz[spectrum.power.argmax()]
    assert peak_hz == pytest.approx(facts.bpfo * facts.rpm / 60, rel=0.005)


def test_format_1_model_notes_that_built_in_model_is_newer(make_machine, root):
    model = motordiag.load(root / "tests/released/stored/bearing.onnx")
    verdict = model.diagnose(
        make_machine(impacts=1).simulate_vibration(), **OPTIONS | {"rpm": 1752}
    )
    assert verdict.label == "outer"
    assert "the built-in `bearing` is newer" in verdict.notes[0]
