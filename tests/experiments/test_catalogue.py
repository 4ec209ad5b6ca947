from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from tiny import TINY

from motordiag.datasets.store import RecordingStore
from motordiag.errors import MotordiagError
from motordiag.experiments.catalogue import EXPERIMENTS
from motordiag.experiments.running import plan_runs
from motordiag.layout import Facts
from motordiag.reporting.report import read_run_file
from motordiag.stages.acquire import acquire
from motordiag.studies.core.parameters import load_study_params
from motordiag.studies.core.pipeline import FeaturePipeline, Segmenter
from motordiag.studies.core.run import Fold


@pytest.mark.parametrize("experiment", EXPERIMENTS.values(), ids=list(EXPERIMENTS))
def test_runs_are_valid_and_distinct(root, experiment):
    runs = [experiment.size | run for run in experiment.runs.values()]
    sections = {repr(load_study_params(root / "params.yaml", experiment.study, r)) for r in runs}
    assert len(sections) == len(runs)


def test_gramian_grid_has_15_configurations_per_fault(root, monkeypatch):
    monkeypatch.chdir(root)
    runs = plan_runs(EXPERIMENTS["configurations"], {"dataset": "simulated"})
    faults = [run["train.fault"] for run in runs.values()]
    assert faults == [fault for fault in ("bearing", "belt", "shaft", "rotor") for _ in range(15)]
    with pytest.raises(MotordiagError, match=r"train\.merge: `configurations` sets that key"):
        plan_runs(EXPERIMENTS["configurations"], {"train.merge": "add"})


def compute_model_inputs(params, layout, array):
    """Return the flattened inputs that the first window of `array` gives the model."""
    configs = params.stage_configs
    segmenter = Segmenter(
        study=params.study, source=layout, preprocess=configs["preprocess"].values
    )
    pipeline = FeaturePipeline(
        segmenter=segmenter,
        window_spec=segmenter.windowing.spec,
        method=params.method,
        featurize=configs["featurize"].values,
    )
    rows = pipeline.extract_features(next(segmenter.windowing.iter_windows(array))[:1], Facts())
    return np.concatenate([tensor.ravel() for tensor in pipeline.make_inputs(rows).values()])


@pytest.mark.parametrize(
    ("name", "run_names"),
    [
        ("ablations", ["paper", "no-rha"]),
        ("transforms", None),
        ("current", None),
        ("renderings", None),
        ("wavelets", None),
        ("inputs", None),
        ("configurations", ["single-rp", "single-gasf", "add-rp-gasf", "add-rp-gasf-gadf"]),
        ("markov", None),
        ("sensors", ["current-bagged", "vibration-bagged", "flux-bagged", "paper"]),
        ("variants", ["paper", "sample-entropy"]),
    ],
)
def test_feature_overrides_change_model_inputs(root, tmp_path, request, name, run_names):
    if name == "markov":
        request.getfixturevalue("pyts")
    experiment = EXPERIMENTS[name]
    study, run_names = experiment.study, run_names or list(experiment.runs)
    params = {
        run: load_study_params(root / "params.yaml", study, TINY[study] | experiment.runs[run])
        for run in run_names
    }
    acquire(params[run_names[0]].stage_configs["acquire"], tmp_path, tmp_path)
    store = RecordingStore(tmp_path)
    layout, array = store.description.layout, store.open_array(store.recordings.iloc[0])
    inputs = {run: compute_model_inputs(params[run], layout, array) for run in params}
    assert [
        (a, b) for a, b in combinations(inputs, 2) if np.array_equal(inputs[a], inputs[b])
    ] == []


@pytest.mark.parametrize(
    ("name", "run_name"),
    [
        ("ablations", "no-noise"),
        ("ablations", "all-3x3"),
        ("configurations", "add-gasf-gadf"),
        ("variants", "single"),
    ],
)
def test_training_overrides_change_predictions(tiny_run, name, run_name):
    """Training is seeded, so an ignored override would reproduce the default's probabilities."""
    experiment = EXPERIMENTS[name]
    runs = tiny_run(experiment.study), tiny_run(experiment.study, **experiment.runs[run_name])
    default, varied = (Fold(run, run.splitter.list_folds()[0]).predict_test_rows() for run in runs)
    assert not np.allclose(default.probabilities, varied.probabilities, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "dataset", "expected"),
    [("networks", "bnut", "| – | – | – | – |"), ("current", "itsc", "| – |\n| Mean |")],
)
def test_missing_costs_are_shown_as_dashes(root, name, dataset, expected):
    experiment, directory = EXPERIMENTS[name], root / "reports/public/runs"
    paths = {run: directory / f"{experiment.study}-{dataset}-{run}.json" for run in experiment.runs}
    reports = {run: read_run_file(path) for run, path in paths.items()}
    assert expected not in experiment.format_page(reports)
    for run, report in reports.items():
        tables = {key: table for key, table in report.tables.items() if key != "costs"}
        reports[run] = replace(report, tables=tables)
    assert expected in experiment.format_page(reports)
