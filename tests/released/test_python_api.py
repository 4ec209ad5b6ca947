"""The documented imports, and the Python examples of the released docs."""

import ast
import inspect
from importlib import import_module

import numpy as np
import pytest

import motordiag


@pytest.mark.parametrize("name", ["load", "Model", "Verdict", "MotordiagError"])
def test_package_exports_name(name):
    assert name in motordiag.__all__
    assert getattr(motordiag, name).__name__ == name


@pytest.mark.parametrize(
    "qualified_name",
    [
        "motordiag.bearing.verdict.judge",
        "motordiag.layout.Facts",
        "motordiag.transforms.fault_frequencies.bearing_orders",
        "motordiag.datasets.simulated.signals.machine.Faults",
        "motordiag.datasets.simulated.signals.machine.Motor",
        "motordiag.datasets.simulated.signals.motor.simulate",
    ],
)
def test_name_is_defined_in_documented_module(qualified_name):
    module_name, _, name = qualified_name.rpartition(".")
    definition = getattr(import_module(module_name), name)
    assert (definition.__module__, definition.__name__) == (module_name, name)


def test_vibration_channels_are_defined_in_documented_module():
    """A tuple has no `__module__`, so look for the assignment."""
    module = import_module("motordiag.datasets.simulated.signals.motor")
    assert "VIBRATION" in {
        node.id
        for node in ast.walk(ast.parse(inspect.getsource(module)))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def test_bearing_orders_match_skf_6205():
    from motordiag.transforms.fault_frequencies import bearing_orders

    orders = bearing_orders(
        balls=9, ball_diameter=0.3126, pitch_diameter=1.537, contact_angle_deg=0
    )
    expected = {"bpfo": 3.5848, "bpfi": 5.4152, "bsf": 4.7135, "ftf": 0.3983}
    assert orders == pytest.approx(expected, abs=1e-3)


def test_judge_example(make_vibration):
    from motordiag.bearing.verdict import judge
    from motordiag.layout import Facts

    facts = Facts(rpm=1772, bpfo=3.585, bpfi=5.415)
    verdict = judge(make_vibration("outer", gain=3), sample_rate=12_000, facts=facts)
    assert (verdict.label, verdict.reason) == ("outer", None)
    assert verdict.probabilities.keys() == {"healthy", "inner", "outer", "ball"}
    assert verdict.confidence == pytest.approx(verdict.probabilities["outer"])
    assert verdict.agreement == 1

    verdict = judge(make_vibration("noise"), sample_rate=12_000, facts=facts)
    assert verdict.label is None
    assert verdict.reason


def test_simulate_example():
    from motordiag.datasets.simulated.signals.machine import Faults, Motor
    from motordiag.datasets.simulated.signals.motor import VIBRATION, simulate
    from motordiag.layout import Facts

    samples = simulate(
        Motor(),
        Faults(inner=0.5),
        VIBRATION,
        sample_rate=12_000,
        seconds=2,
        startup_s=0,
        load=1,
        seed=0,
    )
    facts = Motor().facts(load=1)
    assert samples.shape == (3, 24_000)
    assert (samples.std(axis=1) > 0).all()
    assert isinstance(facts, Facts)
    assert 0 < facts.rpm < 60 * facts.supply_hz
    assert 0 < facts.ftf < facts.bpfo < facts.bsf < facts.bpfi


@pytest.fixture
def csv_path(tmp_path, stored_directory):
    """Three-phase current with a time column, so that the file states its sample rate."""
    current = np.load(stored_directory / "recordings" / "gramian.npy")
    table = np.vstack([np.arange(current.shape[1]) / 2000, current]).T
    header = "time,current_r,current_s,current_t"
    np.savetxt(tmp_path / "run.csv", table, "%.6f", ",", header=header, comments="")
    return tmp_path / "run.csv"


@pytest.fixture
def model(project_directory):
    return motordiag.load(str(project_directory / "tests/diagnosis/stored/format1.onnx"))


def test_diagnose_example(model, csv_path):
    verdict = model.diagnose(str(csv_path), rpm=1480)
    assert isinstance(model, motordiag.Model)
    assert isinstance(verdict, motordiag.Verdict)
    assert (verdict.label, verdict.path) == ("healthy", str(csv_path))
    assert list(verdict.files) == [str(csv_path)]
    assert (verdict.recording, verdict.explanation) == (None, None)
    assert all(isinstance(note, str) for note in verdict.notes)


def test_diagnose_raises_on_missing_file(model, tmp_path):
    with pytest.raises(motordiag.MotordiagError, match=r"missing\.csv"):
        model.diagnose(tmp_path / "missing.csv")


def test_diagnose_all_continues_after_missing_file(model, csv_path, tmp_path):
    verdicts = model.diagnose_all([tmp_path / "missing.csv", csv_path])
    assert [(v.failed, v.label) for v in verdicts] == [(True, None), (False, "healthy")]


def test_diagnose_takes_options_as_keywords(make_vibration, stored_directory):
    verdict = motordiag.load(stored_directory / "bearing.onnx").diagnose(
        np.stack([make_vibration("inner", gain=3), make_vibration("outer")]),
        sample_rate=12_000,
        channels="2",
        sensor="vibration",
        unit="g",
        rpm=1772,
        supply_hz=60,
        balls=9,
        ball_diameter=0.3126,
        pitch_diameter=1.537,
        contact_angle_deg=0,
        encoding="utf-8",
        decimal=".",
        palette=None,
    )
    assert verdict.label == "outer"
