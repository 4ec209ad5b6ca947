"""A file scores the same alone, in a batch and in `evaluate`."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import motordiag
from motordiag.datasets.store import RecordingStore, get_facts
from motordiag.diagnosis.explanation import compute_feature_effects
from motordiag.evaluation.scoring import aggregate_by_recording
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.run import Fold
from motordiag.transforms import windowing

STUDIES = ["thermal", "timefreq", "gramian", "ensemble"]


def get_run(tiny_run, study, method):
    return tiny_run(study) if method == "paper" else tiny_run(study, method=method)


def save_recording(run, name, directory):
    """A raw recording as a user's file, and its facts."""
    raw = RecordingStore(run.folds_directory.parent / "raw")
    layout, row = raw.description.layout, raw.recordings.query("recording == @name").iloc[0]
    array, path = np.array(raw.open_array(row)), directory / f"{name}.npz"
    if layout.kind == "frames":
        np.savez(path, frames=array)
    else:
        channels = {item.name: values for item, values in zip(layout.channels, array, strict=True)}
        np.savez(path, sample_rate=layout.sample_rate, **channels)
    return path, get_facts(row).model_dump(exclude_none=True)


@pytest.mark.parametrize("method", ["paper", "signature"])
@pytest.mark.parametrize("study", STUDIES)
def test_scores_equal_those_of_evaluate(tiny_run, run_cli, tmp_path, study, method):
    run = get_run(tiny_run, study, method)
    expected = aggregate_by_recording(
        Fold(run, run.splitter.list_folds()[0]).predict_test_rows(), run.splitter
    )
    files = [save_recording(run, name, tmp_path) for name in expected["recording"]]
    manifest, model = tmp_path / "files.csv", run.folds_directory.parent / "model.onnx"
    pd.DataFrame({"path": path.name, **facts} for path, facts in files).to_csv(
        manifest, index=False
    )

    batch = json.loads(run_cli("diagnose", model, "--manifest", manifest, "--json").stdout)

    likeliest = [max(item["probabilities"], key=item["probabilities"].get) for item in batch]
    assert likeliest == expected["predicted"].tolist()
    assert [item["confidence"] for item in batch] == pytest.approx(expected["confidence"], abs=1e-5)
    assert [item["agreement"] for item in batch] == pytest.approx(expected["agreement"])
    assert np.mean([item["label"] for item in batch] == expected["predicted"]) >= 0.9
    path, facts = files[-1]
    alone = motordiag.load(model).diagnose(path, **facts)
    assert alone.probabilities == batch[-1]["probabilities"]
    assert alone.simulated


def test_blocks_of_a_long_file_keep_every_stride_th_window(tiny_run, tmp_path, monkeypatch):
    run = tiny_run("ensemble")
    model, (path, _) = (
        motordiag.load(run.folds_directory.parent / "model.onnx"),
        save_recording(run, "healthy-1", tmp_path),
    )
    whole = model.diagnose(path)
    monkeypatch.setattr(
        windowing, "CHUNK_BYTES", 3 * 4 * 6 * 500
    )  # three windows, at a stride of 2
    assert model.diagnose(path).probabilities == pytest.approx(whole.probabilities, abs=1e-6)


def test_a_single_frame_needs_no_warm_up(tiny_run, tmp_path):
    run = tiny_run("thermal", method="signature")
    model = motordiag.load(run.folds_directory.parent / "model.onnx")
    frame = np.load(save_recording(run, "GB75-1", tmp_path)[0])["frames"][-1]
    levels = model.diagnose(frame)
    celsius = model.diagnose(np.kron(20 + frame / 255 * 30, np.ones((2, 2))))
    assert levels.label == celsius.label == "GB75"
    assert "warm-up" in levels.notes[0]


def test_a_signature_model_asks_for_the_facts_that_it_uses(tiny_run, tmp_path):
    run = tiny_run("timefreq", method="signature")
    model, (path, facts) = (
        motordiag.load(run.folds_directory.parent / "model.onnx"),
        save_recording(run, "OR-1", tmp_path),
    )
    del facts["rpm"]
    with pytest.raises(motordiag.MotordiagError, match=r"OR-1.npz: .* need --rpm\. "):
        model.diagnose(path, **facts)


def test_features_are_explained_where_the_model_is_certain(tiny_run):
    run = tiny_run("thermal", method="signature")
    model = OnnxModel(run.folds_directory.parent / "model.onnx")
    row = run.features.rows[len(run.features.rows) - 1]
    sharp = SimpleNamespace(
        card=model.card,
        pipeline=model.pipeline,
        predict_proba=lambda rows: softmax(20 * np.log(model.predict_proba(rows) + 1e-38), axis=1),
    )
    class_index = int(model.predict_proba(row[None]).argmax())
    assert max(compute_feature_effects(sharp, row, class_index).values.values()) > 0.01
