"""The example methods of docs/architecture.md, from the file to a verdict."""

import json
import re
import shutil

import numpy as np
import pytest
from repository import list_stages_run
from tiny import TINY

import motordiag
from motordiag.datasets.store import RecordingStore
from motordiag.errors import MotordiagError
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import evaluate
from motordiag.studies.core.parameters import load_study_params


def write_example(root, repository_path, name):
    page = (root / "docs/architecture.md").read_text(encoding="utf-8")
    path = repository_path / "methods" / f"{name}.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text(re.search(rf"# methods/{name}.py\n(.*?)```", page, re.DOTALL)[1], "utf-8")
    return path


def test_method_file_is_tracked_like_built_in_code(root, new_repository):
    repository = new_repository()
    path = write_example(root, repository.path, "knn")
    options = ["-S", "ensemble.method=knn", "-S", "+ensemble.train.knn.neighbors=3"]
    repository.run("dvc", "exp", "run", "evaluate@ensemble", *options)
    summary = json.loads((repository.path / "reports/ensemble/summary.json").read_bytes())
    card = motordiag.load(repository.path / "data/ensemble/model.onnx").metadata
    assert (summary["method"], card["method"]) == ("knn", "knn")
    assert card["trained_on"]["train"]["knn"] == {"neighbors": 3}
    repository.commit()
    path.write_text(path.read_text("utf-8").replace("StandardScaler", "MinMaxScaler"), "utf-8")
    assert "stale" in repository.run("motordiag", "compare", "main").stdout
    stages = list_stages_run(repository.run("dvc", "repro", "train@ensemble"))
    assert "train@ensemble" in stages and "preprocess@ensemble" not in stages


def test_model_with_own_features_survives_an_added_feature(root, tmp_path):
    path = write_example(root, tmp_path, "moments")
    shutil.copy(root / "params.yaml", tmp_path)
    overrides = TINY["ensemble"] | {"method": "moments"}
    params = load_study_params(tmp_path / "params.yaml", "ensemble", overrides)
    run_training_stages(params, tmp_path / "data")
    evaluate(params.stage_configs["evaluate"], tmp_path / "data", tmp_path / "report")
    summary = json.loads((tmp_path / "report/summary.json").read_bytes())
    assert (summary["method"], summary["is_network"]) == ("moments", True)

    model_path, store = tmp_path / "data/model.onnx", RecordingStore(tmp_path / "data/raw")
    layout = store.description.layout
    channels = np.load(store.directory / store.recordings["file"][0])
    names = (channel.name for channel in layout.channels)
    np.savez(tmp_path / "new.npz", fs=layout.sample_rate, **dict(zip(names, channels, strict=True)))

    def predict():
        return motordiag.load(model_path, method_file=path).diagnose(tmp_path / "new.npz")

    expected = predict().probabilities
    assert len(expected) > 2
    source = path.read_text("utf-8")
    path.write_text(source.replace("in params.orders", "in (6, *params.orders)"), "utf-8")
    assert predict().probabilities == expected
    path.write_text(source.replace("in params.orders", "in (2,)"), "utf-8")
    with pytest.raises(MotordiagError, match=r"needs the feature .*moment 4"):
        predict()
    assert b"moments.py" not in model_path.read_bytes()
    with pytest.raises(MotordiagError, match="--method-file"):
        motordiag.load(model_path).diagnose(tmp_path / "new.npz")
