"""No information from the test rows reaches a model."""

import shutil

import numpy as np
import pytest

from motordiag.errors import MethodError
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import score_folds
from motordiag.stages.summary import build_metrics
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.parameters import load_study_params

METHODS = ["paper", "signature", "forest"]


def write_noise(directory, *, amplified_index=None):
    """Each recording has its own gain, and a label that is independent of it."""
    rng = np.random.default_rng(0)
    for index, label in enumerate(rng.permutation(["healthy", "a", "b"] * 12)):
        (directory / label).mkdir(parents=True, exist_ok=True)
        gains = np.exp(rng.normal(size=3)) * (50 if index == amplified_index else 1)
        np.save(directory / label / f"{index:02}.npy", gains * rng.normal(size=(4000, 3)))


def load_params(root, directory, **overrides):
    values = {"dataset": str(directory), "acquire.sample_rate": 1000, "train.max_folds": 3}
    values |= {
        "train.search.population": 4,
        "train.search.generations": 2,
        "train.forest.trees": 10,
    }
    return load_study_params(root / "params.yaml", "ensemble", values | overrides)


@pytest.mark.parametrize("method", METHODS)
def test_noise_scores_near_chance_held_out(root, tmp_path, method):
    write_noise(tmp_path / "noise")
    params = load_params(root, tmp_path / "noise", method=method)
    run = run_training_stages(params, tmp_path / "data")
    metrics = build_metrics(run, score_folds(run, params.evaluate)["scores"])
    assert metrics["protocol"] == "recording"
    assert metrics["accuracy"] == pytest.approx(1 / 3, abs=0.17)
    assert method == "signature" or metrics["paper_split_accuracy"] > 0.6
    assert OnnxModel(tmp_path / "data/model.onnx").card.trained_on.recordings == 36


@pytest.mark.parametrize("method", METHODS)
def test_fold_model_is_independent_of_test_data(root, tmp_path, method):
    models = []
    for amplified_index in (None, 0):  # the first recording of its class, which fold 1 tests
        write_noise(tmp_path / "noise", amplified_index=amplified_index)
        params = load_params(root, tmp_path / "noise", method=method, **{"train.folds": 2})
        folds = run_training_stages(params, tmp_path / "data").folds_directory
        models.append([(folds / f"recording-trial1-fold{k}.onnx").read_bytes() for k in (1, 2)])
    assert models[0][0] == models[1][0]
    assert models[0][1] != models[1][1]


LEAKING_METHOD = """
from motordiag.layout import FrozenModel
from motordiag.studies.core.interfaces import Method

def fit(data, params, make_inputs):
    assert (data.targets >= 0).sum() == len(data.rows) < len(data.targets)
    data.features[:]

METHOD = Method(features="paper", params_type=FrozenModel, fit=fit)
"""


def test_method_cannot_read_test_rows(root, tmp_path):
    write_noise(tmp_path / "noise")
    shutil.copy(root / "params.yaml", tmp_path)
    (tmp_path / "methods").mkdir()
    (tmp_path / "methods/leaking.py").write_text(LEAKING_METHOD)
    params = load_params(tmp_path, tmp_path / "noise", method="leaking")
    with pytest.raises(MethodError, match="read test rows"):
        run_training_stages(params, tmp_path / "data")
