"""The three networks as one would write and train them from the papers, in plain Keras."""

import numpy as np

from motordiag.models.networks.backend import keras, layers, tf
from motordiag.studies.gramian import parameters as gramian
from motordiag.studies.thermal import parameters as thermal
from motordiag.studies.timefreq import parameters as timefreq


def build_thermal(
    shape: tuple[int, ...], class_count: int, params: thermal.TrainParams
) -> keras.Model:
    """Return the compiled thermal CNN for (height, width, 1) images."""
    model = keras.Sequential([keras.Input(shape)])
    for block, filters in enumerate(params.filters):
        kernel = params.local_kernel if block < 3 else params.global_kernel
        model.add(layers.Conv2D(filters, kernel, padding="same"))
        for layer in (layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D()):
            model.add(layer)
    for layer in (layers.Flatten(), layers.Dropout(params.dropout)):
        model.add(layer)
    model.add(layers.Dense(class_count, "softmax"))
    return _compile_model(model, keras.optimizers.Adam(params.learning_rate))


def make_thermal_dataset(
    frames: np.ndarray, targets: np.ndarray, params: thermal.TrainParams
) -> tf.data.Dataset:
    """Return batches augmented in `tf.data`, as Keras's guide advises for a CPU."""
    limits = params.augment
    augment = layers.Pipeline(
        [
            layers.RandomRotation(limits.rotation_deg / 360),
            layers.RandomTranslation(limits.shift, limits.shift),
            layers.RandomZoom(limits.zoom),
            layers.RandomBrightness(limits.brightness),
        ]
    )

    def augment_batch(images: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images = augment(tf.cast(images, tf.float32), training=True)
        noisy = images + tf.random.normal(tf.shape(images), stddev=limits.noise_sigma)
        uniform = tf.random.uniform(tf.shape(images))
        noisy = tf.where(uniform < limits.salt_pepper / 2, 0.0, noisy)
        noisy = tf.where(uniform > 1 - limits.salt_pepper / 2, 255.0, noisy)
        is_noisy = tf.random.uniform([tf.shape(images)[0], 1, 1, 1]) < limits.noise_share
        return tf.where(is_noisy, noisy, images), labels

    data = tf.data.Dataset.from_tensor_slices((frames[..., None], targets)).shuffle(len(frames))
    batches = data.batch(params.batch_size).map(augment_batch, num_parallel_calls=tf.data.AUTOTUNE)
    return batches.prefetch(tf.data.AUTOTUNE)


def build_timefreq(
    shape: tuple[int, ...], class_count: int, params: timefreq.TrainParams
) -> keras.Model:
    """Return the compiled light CNN for (side, side, channels) images."""
    decay = {"kernel_regularizer": keras.regularizers.L2(params.weight_decay / 2)}

    def make_block() -> list[keras.Layer]:
        conv = layers.Conv2D(params.filters, params.kernel, padding="same", **decay)
        return [conv, layers.BatchNormalization(epsilon=1e-5), layers.ReLU()]

    body = [*make_block(), layers.MaxPooling2D(), *make_block(), layers.Flatten()]
    model = keras.Sequential(
        [keras.Input(shape), *body, layers.Dense(class_count, "softmax", **decay)]
    )
    return _compile_model(model, keras.optimizers.SGD(params.learning_rate, params.momentum))


def build_gramian(
    shape: tuple[int, ...], class_count: int, params: gramian.TrainParams
) -> keras.Model:
    """Return the compiled two-branch CNN for (side, side, channels) images."""
    inputs = {name: keras.Input(shape, name=name) for name in ("gasf", "gadf")}
    branches = []
    for maps in inputs.values():
        for filters in params.filters:
            maps = layers.Conv2D(filters, params.kernel, padding="same", activation="relu")(maps)
        maps = layers.Dropout(params.dropout)(layers.MaxPooling2D()(maps))
        branches.append(layers.Flatten()(maps))
    hidden = layers.Dense(params.dense_units, "relu")(layers.Concatenate()(branches))
    output = layers.Dense(class_count, "softmax")(layers.Dropout(params.dropout)(hidden))
    return _compile_model(keras.Model(inputs, output), keras.optimizers.Adam(params.learning_rate))


def _compile_model(model: keras.Model, optimizer: keras.Optimizer) -> keras.Model:
    # XLA is slower for these networks on a CPU.
    model.compile(
        optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=False
    )
    return model
