import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from motordiag.bearing.classifier import BearingClassifier, load_shipped_model
from motordiag.bearing.fitting import fit_depth_limit
from motordiag.bearing.parameters import parse_bearing_section
from motordiag.bearing.recording import measure_recording
from motordiag.bearing.verdict import judge
from motordiag.config import read_params
from motordiag.datasets.public import uestc
from motordiag.datasets.writing import Recording
from motordiag.errors import MotordiagError
from motordiag.experiments.bearing_benchmark import build_and_score_model, check_with_peer
from motordiag.experiments.bearing_perturbations import PERTURBATIONS, BearingInput
from motordiag.layout import Channel, SignalLayout

CHANNELS = (Channel(name="x"),)


@pytest.fixture(scope="module")
def settings(root):
    return parse_bearing_section(read_params(root / "params.yaml")["bearing"])


def make_dataset(name, cases):
    layout = SignalLayout(channels=CHANNELS, sample_rate=12_000)
    return SimpleNamespace(name=name, layout=layout), [
        Recording(name=str(k), label=label, facts=case.facts, load=case.simulate_vibration)
        for k, (label, case) in enumerate(cases)
    ]


def make_input(machine):
    return BearingInput(machine.simulate_vibration(), 12_000, machine.facts, CHANNELS)


def test_shipped_model_matches_params_and_published_limit(settings, root):
    scores = pd.read_csv(root / "reports/public/machines/bearing.csv")
    [limit] = scores.query("dataset == 'all' and metric == 'depth_limit'")["value"]
    assert (load_shipped_model().settings, load_shipped_model().depth_limit) == (settings, limit)


def test_released_params_open_with_warning(settings, root):
    section = read_params(root / "tests/released/stored/repository/params.yaml")["bearing"]
    with pytest.warns(UserWarning, match="bearing.evidence, .* have no effect"):
        assert parse_bearing_section(section) == settings


def test_limit_lies_above_deepest_healthy_series(make_machine, settings):
    def fit_limit(*impacts):
        machines = [make_machine(impacts=rms) for rms in impacts]
        options = {"sample_rate": 12_000, "settings": settings.analysis}
        measurements = [
            measure_recording(machine.simulate_vibration(), facts=machine.facts, **options)
            for machine in machines
        ]
        return fit_depth_limit(measurements, settings.decision)

    depth = make_machine(impacts=0.4).classify().decision.deciding.impacts.depth
    assert fit_limit(0, 0.4, 0.3) == pytest.approx(1.15 * depth, abs=1e-3)
    with pytest.raises(MotordiagError, match="None of the 1 healthy recordings"):
        fit_limit(0)


def test_each_rig_is_scored_by_fit_without_it(make_machine, settings, tmp_path):
    quiet = [("healthy", make_machine(impacts=0.3)), ("outer_light", make_machine())]
    quiet += [("inner", make_machine(part="inner", impacts=2)), ("bent_shaft", make_machine())]
    noisy = [("healthy", make_machine(impacts=0.8)), ("inner", make_machine(impacts=2))]
    build_and_score_model(
        settings,
        {"a": [make_dataset("quiet", quiet)], "b": [make_dataset("noisy", noisy)]},
        peers={"constant": lambda _: "inner"},
        model_path=tmp_path / "model.onnx",
        scores_path=tmp_path / "machines/scores.csv",
    )
    table = pd.read_csv(tmp_path / "machines/scores.csv")
    assert list(table) == ["task", "tool", "dataset", "metric", "value", "count"]
    scores = {(r.tool, r.dataset, r.metric): (r.value, r.count) for r in table.itertuples()}
    expected = {
        ("motordiag", "quiet", "healthy_cleared"): (1, 1),
        ("motordiag", "quiet", "other_faults_false_alarms"): (0, 1),
        ("motordiag", "noisy", "false_alarms"): (1, 1),  # its limit comes from the quiet rig
        ("motordiag", "all", "race_faults_named"): (0.3333, 3),
        ("motordiag", "all", "faults_called_healthy"): (0.3333, 3),
        ("motordiag", "all", "faults_misnamed"): (0.3333, 3),
        ("motordiag", "all", "speed_ramp_faults_named"): (1, 1),
        ("motordiag", "all", "velocity_faults_wrong"): (0, 1),
        ("constant", "all", "race_faults_named"): (0.6667, 3),
        ("constant", "all", "clipping_false_alarms"): (1, 2),
    }
    assert {key: scores[key] for key in expected} == expected
    limits = {name: scores["motordiag", name, "depth_limit"][0] for name in ("quiet", "noisy")}
    shipped = BearingClassifier((tmp_path / "model.onnx").read_bytes())
    assert limits["noisy"] < limits["quiet"] == shipped.depth_limit


def test_perturbations_change_what_they_state(make_machine):
    source = make_input(make_machine(impacts=1.5, wander=0))
    perturbed = {name: perturb(source) for name, perturb in PERTURBATIONS.items()}
    assert perturbed["other_orders"].facts.bpfo == pytest.approx(3.053, abs=1e-3)
    assert perturbed["rpm_halved"].facts.rpm == source.facts.rpm / 2
    assert perturbed["excerpt"].samples.shape == (1, 4800)
    assert perturbed["velocity"].channels[0].unit == "mm/s"
    assert perturbed["inverter"].samples.var() == pytest.approx(2 * source.samples.var(), rel=0.05)
    windows = {
        name: make_machine().classify(perturbed[name].samples).decision.deciding.window
        for name in ("speed_ramp", "clipping")
    }
    assert windows["speed_ramp"].spectrum.ramp == pytest.approx(0.095, abs=0.005)
    assert windows["clipping"].clipped_fraction > 0.5


def test_peer_names_clear_fault(make_machine):
    pytest.importorskip("predictive_maintenance_mcp")
    source = make_input(make_machine(impacts=3, seconds=1))
    samples = np.vstack([source.samples, make_machine(seconds=1).simulate_vibration()])
    assert check_with_peer(replace(source, samples=samples)) == "outer"


@pytest.mark.skipif("MOTORDIAG_MIRROR" not in os.environ, reason="needs the public recordings")
@pytest.mark.parametrize(
    ("condition", "label", "speed_rpm"),
    [("inner", "inner", 1406), ("outer", "outer", 1496), ("ball", None, 1512)],
)
def test_real_recording_with_nominal_speed(condition, label, speed_rpm):
    [recording] = [r for r in uestc.load()[1] if (r.label, r.facts.rpm) == (condition, 1400)]
    verdict = judge(np.asarray(recording.load()), sample_rate=20_000, facts=recording.facts)
    assert verdict.label == label
    assert verdict.speed_rpm == pytest.approx(speed_rpm, rel=0.005)
