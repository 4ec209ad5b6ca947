"""Training on one data set and scoring on another, through the stages without DVC."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from tiny import TINY

import motordiag
from motordiag.datasets.simulated.signals.machine import Faults, Motor
from motordiag.datasets.simulated.signals.motor import VIBRATION, simulate
from motordiag.errors import MotordiagError
from motordiag.reporting.html import write_page
from motordiag.stages.configure import configure
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import evaluate, predict_unlabelled, score_folds
from motordiag.stages.summary import build_metrics, build_summary
from motordiag.studies.core.parameters import load_study_params

FAULTS = {
    "healthy": Faults(),
    "outer": Faults(outer=0.6),
    "inner": Faults(inner=0.6),
    "unbalance": Faults(unbalance=0.8),
    "rough": Faults(no_grease=0.5),
}
CLASSES = ("healthy", "outer", "inner")
SECOND_MOTOR = Motor(pole_pairs=3, rated_slip=0.05, resonances_hz=(300, 2800))


def write_rig(directory, motor=None, *, gains=None, axes=1, rate=10_000, seed=0, **columns):
    """Write three recordings per key of `gains`, multiplied by its value, and their manifest."""
    directory.mkdir(parents=True, exist_ok=True)
    motor, rows = motor or Motor(), []
    for index, (label, gain) in enumerate([*(gains or dict.fromkeys(CLASSES, 1)).items()] * 3):
        options = {"seconds": 1.4, "startup_s": 0, "load": 0.8, "seed": [seed, index]}
        samples = simulate(motor, FAULTS[label], VIBRATION[:axes], sample_rate=rate, **options)
        np.save(directory / f"{seed}-{index}.npy", gain * samples)
        row = {"path": f"{seed}-{index}.npy", "label": label, "sample_rate": rate, "unit": "g"}
        rows.append(row | motor.facts(0.8).model_dump() | columns)
    manifest = directory / "manifest.csv"
    pd.DataFrame(rows).to_csv(manifest, mode="a", header=not manifest.exists(), index=False)
    return str(directory)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """A rig on which the level alone gives the label away."""
    gains = {"healthy": 1, "outer": 10, "inner": 100}
    return write_rig(tmp_path_factory.mktemp("training"), gains=gains)


@pytest.fixture
def load_params(root, training):
    def load(test, study="ensemble", **overrides):
        values = {"dataset": training, "test_dataset": test, "method": "signature"}
        values |= {"train.forest.trees": 5}
        return load_study_params(root / "params.yaml", study, values | overrides)

    return load


@pytest.fixture
def run_study(load_params, tmp_path):
    def run(test, **overrides):
        params = load_params(test, **overrides)
        run = run_training_stages(params, tmp_path / "data")
        tables = score_folds(run, params.evaluate)
        tables |= predict_unlabelled(run, tmp_path / "data/model.onnx")
        summary = build_summary(run, tables["groups"], params.evaluate, tables.get("predictions"))
        return build_metrics(run, tables["scores"]), summary, tables

    return run


def test_report_scores_a_machine_with_other_gains_axes_and_rate(load_params, tmp_path):
    gains = {"healthy": 100, "outer": 1, "inner": 0.1, "rough": 1}
    test = write_rig(tmp_path / "b", SECOND_MOTOR, gains=gains, axes=2, rate=8000, seed=1, unit="V")
    params, report = load_params(test, **{"evaluate.tsne_rows": 12}), tmp_path / "ensemble"
    run_training_stages(params, tmp_path / "data")
    evaluate(params.stage_configs["evaluate"], tmp_path / "data", report)
    assert len((report / "metrics.json").read_text().splitlines()) <= 12
    metrics, summary = (
        json.loads((report / f"{n}.json").read_text()) for n in ("metrics", "summary")
    )
    assert (metrics["protocol"], metrics["test_data"]) == ("dataset", test)
    assert metrics["balanced_accuracy"] >= 0.9
    assert (summary["groups"], summary["folds"], summary["layout"]["sample_rate"]) == (9, 1, 8000)
    assert (summary["test"]["recordings"], summary["test"]["validated_by"]) == (9, "recording")
    assert pd.read_csv(report / "recordings.csv")["recording"].str.startswith("1-").all()
    predictions = pd.read_csv(report / "predictions.csv")
    assert predictions["condition"].tolist() == ["rough"] * 3
    healthy_count = (predictions["predicted"] == "healthy").sum()
    write_page([report], tmp_path / "index.html")
    text = " ".join(re.sub("<[^>]+>", " ", (tmp_path / "index.html").read_text("utf-8")).split())
    assert f"of rough, a class that the model lacks. It calls {healthy_count} of them" in text
    assert "dataset: a second data set" in text and "windows of both have 8000 Hz" in text
    assert "the one that the test set scores" in text


def test_features_that_know_the_sensor_fail_on_that_machine(run_study, tmp_path):
    test = write_rig(tmp_path / "b", gains={"healthy": 100, "outer": 1, "inner": 10}, seed=1)
    assert run_study(test, **{"featurize.signature.invariant.use": "never"})[0]["accuracy"] < 0.9
    assert run_study(test)[0]["accuracy"] == 1


@pytest.mark.parametrize("method", ["signature", "forest"])
def test_model_is_independent_of_the_test_set(run_study, tmp_path, method):
    models = []
    for seed, gains in enumerate([None, {"healthy": 50}], start=1):
        metrics, summary, _ = run_study(
            write_rig(tmp_path / str(seed), gains=gains, seed=seed), method=method
        )
        models.append((tmp_path / "data/model.onnx").read_bytes())
    assert (
        models[0] == models[1] == (tmp_path / "data/folds/dataset-trial1-fold1.onnx").read_bytes()
    )
    assert summary.test.classes == ("healthy",) and "macro_auroc" not in metrics
    assert any("has no outer, inner" in note for note in summary.notes)


def test_scores_agree_with_diagnose_after_unit_conversion(run_study, tmp_path):
    gains = {"healthy": 1000, "outer": 10_000}
    test = write_rig(tmp_path / "b", gains=gains, seed=1, rate=20_000, unit="mg")
    metrics, _, tables = run_study(test, method="forest", **{"preprocess.window_s": 0.25})
    assert metrics["accuracy"] > 0.9
    assert "shared_class_accuracy" in set(tables["scores"]["metric"])
    model = motordiag.load(tmp_path / "data/model.onnx")
    for row in tables["recordings"].itertuples():
        verdict = model.diagnose(f"{test}/{row.path}", sample_rate=20_000, unit="mg")
        assert verdict.probabilities[row.predicted] == pytest.approx(row.confidence, abs=1e-4)


def test_held_out_specimens_get_invariant_features(run_study, tmp_path, explanation_titles):
    gains = dict.fromkeys(["healthy", "outer", "unbalance"], 1)
    write_rig(tmp_path / "a", gains=gains, specimen="first")
    both = write_rig(tmp_path / "a", gains=dict.fromkeys(gains, 30), seed=1, specimen="second")
    metrics, summary, _ = run_study(None, dataset=both)
    assert metrics["protocol"] == "specimen" and metrics["accuracy"] >= 0.9
    assert {"races", "shaft"} <= set(summary.model["families"])

    model, options = motordiag.load(tmp_path / "data/model.onnx"), {"sample_rate": 10_000}
    with pytest.raises(MotordiagError, match="need --rpm, --bpfo, --bpfi"):
        model.diagnose(f"{both}/0-1.npy", **options)
    options |= Motor().facts(0.8).model_dump()
    assert model.diagnose(f"{both}/0-1.npy", explain=tmp_path, **options).label == "outer"
    assert "Envelope spectrum of the top-scoring window" in explanation_titles

    _, summary, _ = run_study(None, dataset=both, **{"train.protocol": "recording"})
    assert not {"races", "shaft"} & set(summary.model["families"])


@pytest.fixture
def explanation_titles(monkeypatch):
    titles = []
    monkeypatch.setattr(
        "motordiag.diagnosis.plots.save_figure",
        lambda figure, path: titles.extend(
            axes.get_title("left") or axes.get_title() for axes in figure.axes
        ),
    )
    return titles


def test_summary_describes_the_final_fit_of_a_directory(run_study, tmp_path):
    """One recording lacks `rpm`. The final fit trains on it, and the first fold does not."""
    directory = write_rig(tmp_path / "a")
    manifest = pd.read_csv(f"{directory}/manifest.csv")
    manifest.loc[0, "rpm"] = None
    manifest.to_csv(f"{directory}/manifest.csv", index=False)
    _, summary, _ = run_study(None, dataset=directory, **{"train.folds": 1})
    details = motordiag.load(tmp_path / "data/model.onnx").metadata["details"]
    notes = details.pop("notes")
    assert (summary.model, summary.model_part) == (details, "all") and details != summary.first_fit
    assert [note for note in summary.notes if note.startswith("Excluded")] == notes


@pytest.mark.parametrize(
    ("rig", "overrides", "message"),
    [
        ({"axes": 2}, {"method": "forest"}, None),
        ({"unit": "mm/s"}, {"method": "forest"}, "in mm/s, which cannot be converted to the train"),
        ({"rate": 5000}, {"preprocess.sample_rate": 8000}, "Set that to 5000 or less"),
        ({"unit": "A"}, {}, "it holds current, but the model is trained on vibration"),
        ({"bpfo": None}, {}, r"which is NaN in 1-0.npy. State its bpfo"),
    ],
)
def test_mismatch_is_refused_or_noted(run_study, tmp_path, rig, overrides, message):
    test = write_rig(tmp_path / "b", seed=1, **rig)
    if message is None:  # the training set's channel is among those of the test set
        assert "Test set: ch2 is left out" in " ".join(run_study(test, **overrides)[1].notes)
        return
    with pytest.raises(MotordiagError, match=f"ensemble.test_dataset: .*b: .*{message}"):
        run_study(test, **overrides)


@pytest.mark.parametrize("study", ["ensemble", "gramian"])
def test_features_of_missing_channels_are_refused(run_study, tmp_path, training, study):
    triaxial = write_rig(tmp_path / "b", seed=1, axes=3)
    with pytest.raises(MotordiagError, match=r"has the channels ch1, but .* need ch1, ch2, ch3"):
        run_study(training, study=study, dataset=triaxial, method="forest")


def test_images_of_single_channels_need_no_channel_count(run_study, tmp_path, training):
    overrides = {"dataset": write_rig(tmp_path / "b", seed=1, axes=2), "featurize.size": 8}
    _, _, tables = run_study(training, study="timefreq", method="forest", **overrides)
    assert tables["groups"].query("protocol == 'dataset'")["count"].sum() == 9 * 2


def test_copy_of_a_training_recording_is_refused(run_study, tmp_path, training):
    test = write_rig(tmp_path / "b", seed=1)
    shutil.copy(f"{training}/0-4.npy", f"{test}/1-1.npy")
    with pytest.raises(MotordiagError, match=r"1-1.npy has the same samples as 0-4.npy"):
        run_study(test)


@pytest.mark.parametrize(
    ("dataset", "test", "message"),
    [
        ("hit", "hit", "which overlaps ensemble.dataset"),
        ("data/rig", "data/rig/second", "which overlaps ensemble.dataset"),
        ("hit", "bnut", "ensemble.test_dataset: bnut lacks the signals"),
        ("cwru-normal", None, "can only be the test_dataset"),
        ("hit", "absent", "test_dataset: 'absent' is neither a directory nor one of .*cwru-normal"),
    ],
)
def test_invalid_names_are_refused(load_params, tmp_path, dataset, test, message):
    with pytest.raises(MotordiagError, match=message):
        configure(load_params(test, dataset=dataset), tmp_path)


def test_frames_are_perturbed_on_the_test_set_with_its_own_warm_up(run_study, tmp_path):
    rng = np.random.default_rng(0)
    for label in ("healthy", "BD"):
        (tmp_path / "b" / label).mkdir(parents=True)
        np.save(tmp_path / "b" / label / "0.npy", rng.uniform(25, 60, (3, 40, 50)))
    overrides = TINY["thermal"] | {"study": "thermal", "dataset": "simulated"}
    _, summary, tables = run_study(str(tmp_path / "b"), **overrides)
    counts = tables["groups"].query("protocol == 'dataset'").groupby("perturbation")["count"].sum()
    assert len(counts) == 6 and set(counts) == {2 * 3}
    assert summary.is_simulated and summary.test.classes == ("healthy", "BD")
