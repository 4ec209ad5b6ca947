"""Models of `forest` and of files in methods/: diagnosis, `inspect` and the report's figures."""

import json
import shutil
from functools import cache

import numpy as np
import pytest
from tiny import TINY

import motordiag
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import evaluate
from motordiag.studies.core.parameters import load_study_params

METHOD_TEMPLATE = """
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from motordiag.layout import FrozenModel
from motordiag.models.estimators import fit_estimator
from motordiag.studies.core.interfaces import FeatureExtractor, Method

class Params(FrozenModel):
    {parameter}: int = 1

def fit(data, params, make_inputs):
    result = fit_estimator(lambda: LogisticRegression(max_iter=999), data, max_rows=60)
    return replace(result, details={{}}, history=[{{"objective": 1.0}}])

METHOD = Method(features={features}, params_type=Params, fit=fit)
"""
FEATURES = {
    "vectors": """FeatureExtractor(
        params_type=Params,
        featurize=lambda windows, *_: np.log(windows.std(axis=2)),
        get_names=lambda layout, _: [f"{channel.name}/level" for channel in layout.channels],
    )""",
    "images": """FeatureExtractor(
        params_type=Params, featurize=lambda windows, *_: np.log1p(np.abs(windows[..., :20]))
    )""",
    "shared": '"paper"',
}
STUDIES = {"vectors": "gramian", "images": "ensemble"}


@pytest.fixture(scope="module")
def methods_directory(root, tmp_path_factory):
    directory = tmp_path_factory.mktemp("repository") / "methods"
    directory.mkdir()
    shutil.copy(root / "params.yaml", directory.parent)
    for name, features in FEATURES.items():
        source = METHOD_TEMPLATE.format(features=features, parameter=f"{name}_size")
        (directory / f"{name}.py").write_text(source)
    return directory


@pytest.fixture(scope="module")
def train_method(methods_directory):
    """Return the parameters and the data directory of a run of that method."""

    @cache
    def train(name):
        root, study = methods_directory.parent, STUDIES[name]
        params = load_study_params(root / "params.yaml", study, TINY[study] | {"method": name})
        run_training_stages(params, root / name)
        return params, root / name

    return train


def save_first_recording(data_directory, output_directory):
    """Write the first raw recording as a user's .npz file, and return its path."""
    raw, path = data_directory / "raw", output_directory / "recording.npz"
    layout = json.loads((raw / "dataset.json").read_text())["layout"]
    values = np.load(min(raw.rglob("*.npy")))
    if layout["kind"] == "frames":
        np.savez(path, frames=values)
    else:
        names = [channel["name"] for channel in layout["channels"]]
        np.savez(path, sample_rate=layout["sample_rate"], **dict(zip(names, values, strict=True)))
    return path


@pytest.mark.parametrize("name", STUDIES)
def test_own_features_are_diagnosed_and_explained(name, train_method, explanation_axes, tmp_path):
    params, directory = train_method(name)
    recording = save_first_recording(directory, tmp_path)
    model = motordiag.load(directory / "model.onnx", method_file=params.method_file)
    assert model.diagnose(recording, explain=tmp_path).label in model.classes
    axes = explanation_axes[0]
    effects = axes.images[1].get_array() if axes.images else [b.get_width() for b in axes.patches]
    assert bool(axes.images) == (name == "images")
    assert np.ptp(effects) > 0


@pytest.mark.parametrize("study", ["thermal", "timefreq", "gramian"])
def test_forest_on_images_is_explained(study, tiny_run, explanation_axes, tmp_path):
    directory = tiny_run(study, method="forest", **{"train.forest.trees": 3}).folds_directory.parent
    recording = save_first_recording(directory, tmp_path)
    verdict = motordiag.load(directory / "model.onnx").diagnose(recording, explain=tmp_path)
    assert sum(verdict.probabilities.values()) == pytest.approx(1)
    assert np.ptp(explanation_axes[0].images[0].get_array()) > 0
    assert np.isfinite(explanation_axes[0].images[1].get_array()).all()


@pytest.mark.parametrize("name", STUDIES)
def test_report_plots_own_features(name, train_method, tmp_path, monkeypatch):
    figures = {}
    monkeypatch.setattr(
        "motordiag.plotting.figures.save_figure",
        lambda figure, path: figures.update({path.stem: figure}),
    )
    params, directory = train_method(name)
    evaluate(params.stage_configs["evaluate"], directory, tmp_path)
    axes = figures["inputs"].axes[0]
    assert np.ptp((axes.images or axes.collections)[0].get_array()) > 0
    assert figures["curves"].axes[0].get_xlabel() == "fold"


@pytest.mark.parametrize(
    ("file_name", "message"),
    [
        (None, "'vectors' has features of its own.* --method-file"),
        ("missing.py", "missing.py: is not a file"),
        ("shared.py", "shared.py defines no features of its own"),
        ("images.py", "do not fit `Params` in .*images.py"),
    ],
)
def test_missing_or_wrong_method_file_is_named(train_method, methods_directory, file_name, message):
    path = train_method("vectors")[1] / "model.onnx"
    with pytest.raises(motordiag.MotordiagError, match=message) as error:
        motordiag.load(path, method_file=file_name and methods_directory / file_name)
    assert "damaged" not in str(error.value)


def test_unneeded_method_file_is_an_error_and_is_not_executed(stored_path, tmp_path):
    (tmp_path / "method.py").write_text("raise SystemExit")
    for model in (stored_path, "bearing"):
        with pytest.raises(motordiag.MotordiagError, match="would have no effect"):
            motordiag.load(model, method_file=tmp_path / "method.py")


def test_inspect_needs_no_method_file(train_method, run_cli):
    lines = run_cli("inspect", train_method("vectors")[1] / "model.onnx").stdout.splitlines()
    assert {"method: vectors", "featurize: vectors_size=1"} <= set(lines)
    assert "needs: --method-file, for its features" in lines


def test_workers_load_the_method_file(
    train_method, methods_directory, current, run_cli, slow_clock, tmp_path, monkeypatch
):
    for index in range(4):
        np.save(tmp_path / f"{index}.npy", current)
    monkeypatch.chdir(methods_directory)
    path = train_method("vectors")[1] / "model.onnx"
    options = "--method-file=vectors.py", "--sample-rate=2000", "--json"
    first, *_, last = json.loads(run_cli("diagnose", path, tmp_path, *options).stdout)
    assert first["probabilities"] and last["probabilities"] == first["probabilities"]
