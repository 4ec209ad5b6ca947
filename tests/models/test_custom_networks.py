from dataclasses import replace

import numpy as np
import pytest

from motordiag.errors import MotordiagError
from motordiag.models.networks.backend import keras, layers, tf
from motordiag.models.networks.custom import fit_keras_model
from motordiag.models.parity import run_graph
from motordiag.models.training import append_probabilities

OPTIONS = {"learning_rate": 0.03, "batch_size": 16, "epochs": 6, "patience": 3}


def make_inputs(features):
    return {"series": features, "mean": features.mean(axis=1)}


def build_dense(inputs, class_count, activation=None):
    return layers.Dense(class_count, activation)(layers.Dropout(0.1)(inputs["mean"]))


@pytest.fixture
def data(make_data):
    return make_data((8, 3), row_count=96, class_count=3, noise=0.2)


def test_standard_layers_train_and_export(data, predict_scores):
    def build_network(inputs, class_count):
        encoder = keras.Sequential(
            [layers.Conv1D(4, 3), layers.BatchNormalization(momentum=0.5), layers.LSTM(6)]
        )
        image = layers.Conv2D(2, 3, activation="gelu")(layers.Reshape((8, 3, 1))(inputs["series"]))
        branches = [encoder(inputs["series"]), layers.Flatten()(image), inputs["mean"]]
        return layers.Softmax()(layers.Dense(class_count)(layers.Concatenate()(branches)))

    result = fit_keras_model(build_network, data, make_inputs, **OPTIONS)
    scores = predict_scores(result.graph, make_inputs(data.features))
    np.testing.assert_allclose(scores[result.validation_rows], result.validation_scores, atol=1e-4)
    assert np.mean(scores.argmax(axis=1) == data.targets) > 0.9
    for value in result.graph.graph.input:
        shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim[1:]]
        assert shape == {"series": [8, 3], "mean": [3]}[value.name]
    append_probabilities(result.graph, 1)
    (probabilities,) = run_graph(result.graph, [make_inputs(data.features)])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


def test_fit_depends_on_the_seed_but_not_on_a_final_softmax_or_earlier_fits(data):
    first, repeated, reseeded, with_softmax = (
        fit_keras_model(build, replace(data, seed=seed), make_inputs, **OPTIONS)
        for build, seed in [
            (build_dense, 0),
            (build_dense, 0),
            (build_dense, 1),
            (lambda *args: build_dense(*args, "softmax"), 0),
        ]
    )
    assert repeated.graph == first.graph
    assert not np.allclose(reseeded.validation_scores, first.validation_scores)
    np.testing.assert_allclose(with_softmax.validation_scores, first.validation_scores, atol=1e-5)


def test_layer_initialiser_is_used(data):
    def build_network(inputs, class_count):
        return layers.Dense(class_count, kernel_initializer="ones")(inputs["mean"])

    result = fit_keras_model(build_network, data, make_inputs, **OPTIONS | {"learning_rate": 0.0})
    sums = data.features[result.validation_rows].mean(axis=1).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.validation_scores, sums.repeat(3, axis=1), atol=1e-5)


def test_wrong_output_shape_is_rejected(data):
    with pytest.raises(MotordiagError, match=r"shape \(None, 5\).*\(None, 3\)"):
        fit_keras_model(lambda inputs, _: build_dense(inputs, 5), data, make_inputs, **OPTIONS)


def test_unsupported_layer_is_named(data):
    def build_network(inputs, class_count):
        bessel = layers.Lambda(tf.math.bessel_i0e, output_shape=(3,))(inputs["mean"])
        return layers.Dense(class_count)(bessel)

    with pytest.raises(MotordiagError, match=r"Lambda.*cannot be exported to ONNX.*BesselI0e"):
        fit_keras_model(build_network, data, make_inputs, **OPTIONS)
