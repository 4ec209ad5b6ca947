import subprocess
from dataclasses import replace
from math import prod

import numpy as np
import pytest

from motordiag.errors import MotordiagError
from motordiag.models.networks import backend
from motordiag.models.networks.backend import keras, layers, tf
from motordiag.models.networks.export import to_onnx
from motordiag.models.networks.layers import ConvBatchNorm, apply_max_pooling, convolve
from motordiag.models.networks.training import FusedAdam, Trainer
from motordiag.studies.gramian import network as gramian
from motordiag.studies.thermal import network as thermal
from motordiag.studies.timefreq import network as timefreq

SMALL_GRAMIAN = {"filters": (4, 8), "dense_units": 16, "batch_size": 8}


def make_image_input(features):
    return {"image": features.reshape(*features.shape[:3], -1).astype(np.float32)}


def make_field_inputs(features):
    return {"gasf": np.cos(features), "gadf": np.sin(features)}


def build_model(study, shape, *arguments):
    inputs = {"image": keras.Input(shape, name="image")}
    return keras.Model(inputs, study.build_network(inputs, *arguments))


def test_networks_have_the_papers_parameter_counts(load_train_params):
    model = build_model(thermal, (240, 320, 1), 9, load_train_params("thermal"))
    assert model.count_params() == 86_057
    for shape, expected in ((64, 64, 3), 99_156), ((64, 64, 1), 99_012):
        model = build_model(timefreq, shape, 12, load_train_params("timefreq"), np.zeros(shape))
        assert sum(prod(weight.shape) for weight in model.trainable_weights) == expected
    model = build_model(gramian, (50, 50, 3), 2, load_train_params("gramian"))
    assert model.count_params() == 10_259_905


# One channel and 16 filters take the statistics from the input patches.
@pytest.mark.parametrize(("channels", "filters"), [(2, 4), (1, 16)])
def test_training_steps_match_plain_keras(channels, filters):
    keras.utils.set_random_seed(0)
    images = np.random.default_rng(0).random((6, 7, 8, channels), np.float32)
    targets = np.arange(6) % 3
    inputs = {"image": keras.Input(images.shape[1:], name="image")}
    maps = ConvBatchNorm(filters, 3, epsilon=1e-3, l2=0.05)(inputs["image"])
    features = layers.Flatten()(layers.ReLU()(apply_max_pooling(maps)))
    trainer = Trainer(keras.Model(inputs, layers.Dense(3)(features)), FusedAdam(0.01))
    reference = keras.Sequential(
        [
            keras.Input(images.shape[1:]),
            layers.Conv2D(
                filters, 3, padding="same", kernel_regularizer=keras.regularizers.L2(0.05)
            ),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(3),
        ]
    )
    reference.set_weights(trainer.model.get_weights())
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    reference.compile(keras.optimizers.Adam(0.01), loss)
    for _ in range(5):
        scores = trainer.train_on_batch({"image": images}, targets)
        np.testing.assert_allclose(scores, reference(images, training=True), atol=1e-4)
        reference.train_on_batch(images, targets)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_convolve_has_the_gradients_of_conv2d(size):
    rng = np.random.default_rng(0)
    shapes = (2, 45, 47, 16), (size, size, 16, 4), (2, 45, 47, 4)
    images, kernel, upstream = (tf.constant(rng.standard_normal(s, np.float32)) for s in shapes)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([images, kernel])
        outputs = convolve(images, kernel, 1), tf.nn.conv2d(images, kernel, 1, "SAME")
    gradients = [tape.gradient(output, [images, kernel], upstream) for output in outputs]
    for actual, expected in zip(*gradients, strict=True):
        np.testing.assert_allclose(actual, expected, atol=2e-3)


@pytest.mark.parametrize("filters", [2, 16])
def test_inference_statistics_are_the_row_weighted_mean_of_the_batches(filters):
    layer = ConvBatchNorm(filters, 3, epsilon=1e-3)
    images = np.random.default_rng(0).normal(200, 3, (11, 32, 32, 1)).astype(np.float32)
    images[10] /= 2
    batches = np.split(images, [10])
    for batch in batches:
        layer(batch, training=True)
    maps = [tf.nn.conv2d(b, layer.kernel, 1, "SAME").numpy().reshape(-1, filters) for b in batches]
    mean = np.average([m.mean(axis=0, dtype=float) for m in maps], 0, [10, 1])
    variance = np.average([m.var(axis=0, dtype=float, ddof=1) for m in maps], 0, [10, 1])
    np.testing.assert_allclose(layer.mean.numpy(), mean, atol=1e-3)
    np.testing.assert_allclose(layer.variance.numpy(), variance, rtol=1e-3)


@pytest.mark.parametrize("network", ["resnet18", "vgg16", "resnet50"])
def test_large_networks_export_what_they_predict(load_train_params, predict_scores, network):
    model = build_model(thermal, (15, 20, 1), 3, load_train_params("thermal", network=network))
    batch = make_image_input(np.random.default_rng(0).integers(256, size=(2, 15, 20)))
    expected = model(batch).numpy()
    tolerance = 1e-3 * np.abs(expected).max()
    np.testing.assert_allclose(predict_scores(to_onnx(model), batch), expected, atol=tolerance)


def test_thermal_learns_from_few_frames(make_data, load_train_params, predict_scores):
    data = make_data((3, 4), row_count=96, class_count=3, noise=0.2, dtype=np.uint8)
    data = replace(data, features=data.features.repeat(8, axis=1).repeat(8, axis=2))
    result = thermal.fit(data, load_train_params("thermal", epochs=15), make_image_input)
    scores = predict_scores(result.graph, make_image_input(data.features))
    np.testing.assert_allclose(scores[result.validation_rows], result.validation_scores, atol=1e-3)
    assert np.mean(scores.argmax(axis=1) == data.targets) > 0.9
    assert len(result.history) == result.details["epochs"] == 15


@pytest.fixture
def images(make_data):
    return make_data((16, 16, 3), row_count=240, class_count=4, dtype=np.uint8)


def test_timefreq_subtracts_the_mean_image(images, load_train_params, predict_scores):
    params = load_train_params("timefreq")
    result = timefreq.fit(images, params, make_image_input)
    scores = predict_scores(result.graph, make_image_input(images.features))
    np.testing.assert_allclose(scores[result.validation_rows], result.validation_scores, atol=1e-3)
    assert result.history[-1]["validation_accuracy"] > 0.9
    offset = np.random.default_rng(0).integers(100, size=(16, 16, 3))
    shifted = timefreq.fit(images, params, lambda features: make_image_input(features + offset))
    np.testing.assert_allclose(shifted.validation_scores, result.validation_scores, atol=0.01)


def test_timefreq_penalty_is_half_the_weight_decay_on_every_kernel(load_train_params):
    params = load_train_params("timefreq", weight_decay=0.1)
    model = build_model(timefreq, (8, 8, 1), 3, params, np.zeros((8, 8, 1)))
    squares = sum(np.square(w.numpy()).sum() for w in model.weights if w.name == "kernel")
    assert float(sum(model.losses)) == pytest.approx(0.05 * squares, rel=1e-5)


def test_final_refit_uses_every_row_for_the_given_epochs(images, load_train_params):
    params = load_train_params("timefreq")
    refit = timefreq.fit(replace(images, epochs=2), params, make_image_input)
    assert refit.validation_scores.shape == (0, 4)
    assert [list(row) for row in refit.history] == [["epoch", "loss", "accuracy"]] * 2
    all_rows = replace(images, inner=[(images.rows, images.rows)])
    expected = timefreq.fit(all_rows, params.model_copy(update={"epochs": 2}), make_image_input)
    assert refit.graph == expected.graph


def test_overflow_error_names_the_learning_rate(images, load_train_params):
    with pytest.raises(MotordiagError, match="learning_rate"):
        timefreq.fit(images, load_train_params("timefreq", learning_rate=1e30), make_image_input)


@pytest.mark.parametrize(("merge", "class_count"), [("concatenate", 2), ("add", 3), ("average", 2)])
def test_gramian_export_distinguishes_its_inputs(
    make_data, load_train_params, predict_scores, merge, class_count
):
    data = make_data((8, 8, 3), row_count=96, class_count=class_count)
    params = load_train_params("gramian", merge=merge, **SMALL_GRAMIAN)
    result = gramian.fit(data, params, make_field_inputs)
    batch = make_field_inputs(data.features[result.validation_rows])
    scores = predict_scores(result.graph, batch)
    np.testing.assert_allclose(scores, result.validation_scores, atol=1e-4)
    swapped = predict_scores(result.graph, {"gasf": batch["gadf"], "gadf": batch["gasf"]})
    assert not np.allclose(swapped, scores, atol=0.1)
    assert result.history[-1]["validation_accuracy"] > 0.9
    assert (scores[:, 0] == 0).all() == (class_count == 2)


def test_early_stopping_restores_the_best_epoch(make_data, load_train_params):
    data = make_data((8, 8, 3), row_count=96, class_count=2)
    validation_rows = data.inner[0][1]
    data.targets[validation_rows] ^= 1  # so that training raises the validation loss
    params = load_train_params("gramian", patience=2, **SMALL_GRAMIAN)
    result = gramian.fit(data, params, make_field_inputs)
    losses = [row["validation_loss"] for row in result.history]
    assert result.details["epochs"] == np.argmin(losses) + 1 == len(losses) - 2
    shorter = params.model_copy(update={"epochs": result.details["epochs"]})
    expected = gramian.fit(data, shorter, make_field_inputs)
    assert result.graph == expected.graph
    np.testing.assert_array_equal(result.validation_scores, expected.validation_scores)


def test_fit_depends_on_the_seed_but_not_on_earlier_fits_or_test_rows(make_data, load_train_params):
    data = make_data((8, 8, 3), row_count=96, class_count=2)
    params = load_train_params("gramian", epochs=2, **SMALL_GRAMIAN)
    first = gramian.fit(data, params, make_field_inputs)
    assert gramian.fit(replace(data, seed=1), params, make_field_inputs).graph != first.graph
    data.features[72:] = np.nan
    assert gramian.fit(data, params, make_field_inputs).graph == first.graph


@pytest.mark.parametrize(
    ("listing", "visible_devices", "has_remedy"),
    [(None, "0", False), (b"GPU 0: NVIDIA A2", "0", True), (b"GPU 0: NVIDIA A2", "-1", False)],
)
def test_unusable_gpu_is_reported(monkeypatch, listing, visible_devices, has_remedy):
    def run_nvidia_smi(command, **options):
        if listing is None:
            raise FileNotFoundError(command[0])
        return subprocess.CompletedProcess(command, 0, listing)

    monkeypatch.setattr(backend, "GPUS", [])
    monkeypatch.setattr(subprocess, "run", run_nvidia_smi)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    description = backend.get_device_description()
    assert description.startswith("CPU")
    assert ("motordiag[gpu]" in description) == has_remedy


def test_usable_gpu_is_named(monkeypatch):
    monkeypatch.setattr(backend, "GPUS", [tf.config.PhysicalDevice("GPU:0", "GPU")])
    details = {"device_name": "NVIDIA A2"}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: details)
    assert backend.get_device_description() == "GPU: NVIDIA A2"
