"""Training, feature selection and prediction, with the values of params.yaml."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import plain_keras
from benchmarks.harness import Case
from motordiag.models.networks.backend import keras, tf
from motordiag.models.networks.export import to_onnx
from motordiag.models.networks.training import build_model
from motordiag.models.training import FitResult, InputBuilder, TrainingData
from motordiag.studies.core import registry
from motordiag.studies.core.parameters import load_study_params
from motordiag.studies.ensemble import selection
from motordiag.studies.thermal import network as thermal
from motordiag.studies.timefreq import network as timefreq

PARAMS_PATH = Path(__file__).parents[1] / "params.yaml"
CLASS_COUNT = 3
# The shape of a feature row, then the row and epoch counts of each size.
NETWORKS = {
    "thermal": ((240, 320), {"small": (30, 4), "large": (90, 6)}),
    "timefreq": ((64, 64, 1), {"small": (300, 5), "large": (2400, 5)}),
    "gramian": ((3, 50), {"small": (80, 3), "large": (320, 4)}),
}
KERAS_BUILDERS = {
    "thermal": plain_keras.build_thermal,
    "timefreq": plain_keras.build_timefreq,
    "gramian": plain_keras.build_gramian,
}


def _make_data(features: np.ndarray, targets: np.ndarray) -> TrainingData:
    """The last fifth of the rows is for validation."""
    rows, names = np.arange(len(targets)), tuple(map(str, range(features.shape[1])))
    training_rows, validation_rows = np.split(rows, [len(rows) * 4 // 5])
    inner = [(training_rows, validation_rows)]
    return TrainingData(features, names, targets, CLASS_COUNT, rows, inner, seed=0)


def _make_network_data(study: str, row_count: int) -> TrainingData:
    """A noisy pattern per class, so that both implementations have something to learn."""
    rng, shape = np.random.default_rng(0), NETWORKS[study][0]
    targets = np.arange(row_count) % CLASS_COUNT
    values = 0.8 * rng.random((CLASS_COUNT, *shape))[targets]
    values += 0.2 * rng.random(values.shape)
    if study == "gramian":
        return _make_data((2 * values - 1).astype(np.float32), targets)
    gains = 255 * (targets + 1).reshape(-1, *[1] * len(shape)) / CLASS_COUNT
    return _make_data((values * gains).astype(np.uint8), targets)


def _load_params(study: str, overrides: dict[str, int]) -> tuple[Any, InputBuilder]:
    """Return the study's `train` block, and the function that makes its network's inputs."""
    params = load_study_params(PARAMS_PATH, study, overrides)
    _, extractor = registry.load_feature_extractor(study, registry.PAPER)
    featurize = extractor.params_type.model_validate(params.stage_configs["featurize"].values)
    return params.train, lambda rows: extractor.make_inputs(rows, featurize)


def make_training_cases(study: str, size: str) -> list[Case]:
    """Both sides build, trace and train their network. Ours also exports it."""
    row_count, epochs = NETWORKS[study][1][size]
    data = _make_network_data(study, row_count)
    params, make_inputs = _load_params(study, {"train.epochs": epochs})
    training_rows, validation_rows = data.inner[0]

    def load_rows(rows: np.ndarray) -> tuple[np.ndarray | dict[str, np.ndarray], np.ndarray]:
        inputs = make_inputs(data.features[rows])
        return inputs.get("image", inputs), data.targets[rows]

    shape = next(iter(make_inputs(data.features[:1]).values())).shape[1:]
    (images, targets), validation = load_rows(training_rows), load_rows(validation_rows)

    def fit_keras() -> keras.callbacks.History:
        keras.utils.set_random_seed(0)
        model = KERAS_BUILDERS[study](shape, CLASS_COUNT, params)
        fit = partial(model.fit, validation_data=validation, epochs=epochs, verbose=0)
        if study == "thermal":
            frames = data.features[training_rows]
            return fit(plain_keras.make_thermal_dataset(frames, targets, params), shuffle=False)
        return fit(images, targets, batch_size=params.batch_size)

    def check_results(result: FitResult, history: keras.callbacks.History) -> None:
        assert result.details["parameters"] == history.model.count_params()
        assert len(result.history) == len(history.epoch)
        for accuracy in (result.history[-1]["accuracy"], history.history["accuracy"][-1]):
            assert accuracy > 1 / CLASS_COUNT

    fit_ours = partial(registry.load_study(study).paper.fit, data, params, make_inputs)
    return [Case("Keras", fit_ours, fit_keras, check_results)]


def make_selection_cases(size: str) -> list[Case]:
    """The genetic search, with our bagged SVMs and with scikit-learn's."""
    row_count, generations = {"small": (300, 15), "large": (2000, 4)}[size]
    features, targets = make_classification(
        row_count, 48, n_informative=12, n_classes=CLASS_COUNT, class_sep=2, random_state=0
    )
    data = _make_data(features.astype(np.float32), targets)
    params, make_inputs = _load_params("ensemble", {"train.search.generations": generations})
    training_rows, validation_rows = data.inner[0]
    standardised = StandardScaler().fit(features[training_rows]).transform(features)

    def compute_accuracy(genome: selection.Genome) -> float:
        selected = standardised[:, genome.mask]
        svm = SVC(C=params.penalty, gamma=params.gamma / selected.shape[1])
        bagging = BaggingClassifier(svm, params.bags, random_state=genome.seed)
        bagging.fit(selected[training_rows], targets[training_rows])
        return float(bagging.score(selected[validation_rows], targets[validation_rows]))

    def run_peer_search() -> list[dict[str, float]]:
        rng = np.random.default_rng(0)
        return selection.run_genetic_search(compute_accuracy, 48, rng, params.search)[1]

    def check_results(result: FitResult, history: list[dict[str, float]]) -> None:
        # The bootstrap samples differ, so the searches evaluate different genomes.
        assert abs(result.history[-1]["best"] - history[-1]["best"]) < 0.07

    fit_ours = partial(selection.fit, data, params, make_inputs)
    return [Case("scikit-learn", fit_ours, run_peer_search, check_results)]


def make_prediction_cases(size: str, *, compiled: bool) -> list[Case]:
    """One image: the light CNN's for the small size, the thermal CNN's for the large."""
    study = {"small": "timefreq", "large": "thermal"}[size]
    params, make_inputs = _load_params(study, {})
    data = _make_network_data(study, 1)
    batch = make_inputs(data.features[data.rows])
    builders = {
        "timefreq": partial(timefreq.build_network, mean_image=batch["image"][0] / 2),
        "thermal": thermal.build_network,
    }
    model = build_model(partial(builders[study], params=params), data, make_inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString(), options)
    predict = tf.function(lambda inputs: model(inputs, training=False), autograph=False)
    return [
        Case(
            "tf.function" if compiled else "Keras predict",
            lambda: session.run(None, batch)[0],
            lambda: predict(batch).numpy() if compiled else model.predict(batch, verbose=0),
            partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-3),
        )
    ]


CASES = {
    "selection": make_selection_cases,
    **{f"train_{study}": partial(make_training_cases, study) for study in NETWORKS},
    "predict": partial(make_prediction_cases, compiled=False),
    "predict_compiled": partial(make_prediction_cases, compiled=True),
}
