import numpy as np
import onnx
import pytest

from motordiag.models.parity import run_graph
from motordiag.models.training import TrainingData
from motordiag.studies.core.parameters import load_study_params


@pytest.fixture(scope="session")
def load_train_params(root):
    """Return a function that loads a study's `train` block, with some values overridden."""

    def load_params(study, **overrides):
        overrides = {f"train.{key}": value for key, value in overrides.items()}
        return load_study_params(root / "params.yaml", study, overrides).train

    return load_params


@pytest.fixture(scope="session")
def make_data():
    """Return a function that makes a noisy pattern per class. The last quarter is test data."""

    def make_training_data(shape, *, row_count, class_count, noise=0.5, dtype=np.float32, folds=1):
        rng = np.random.default_rng(0)
        targets = np.arange(row_count) % class_count
        features = rng.normal(size=(class_count, *shape))[targets]
        features += noise * rng.normal(size=features.shape)
        if dtype == np.uint8:
            features = (128 + 40 * features).clip(0, 255)
        *parts, _ = np.array_split(np.arange(row_count), 4)
        rows = np.concatenate(parts)
        inner = [(np.setdiff1d(rows, part), part) for part in parts[:folds]]
        names = tuple(f"f{i}" for i in range(shape[0])) if len(shape) == 1 else ()
        return TrainingData(features.astype(dtype), names, targets, class_count, rows, inner, 0)

    return make_training_data


@pytest.fixture(scope="session")
def predict_scores():
    """Return a function that checks an ONNX model and runs it."""

    def check_and_run(model, inputs):
        onnx.checker.check_model(model)
        assert [output.name for output in model.graph.output] == ["scores"]
        return run_graph(model, [inputs])[0]

    return check_and_run
