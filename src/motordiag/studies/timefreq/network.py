"""The light CNN for time-frequency images: two convolutions and one dense layer."""

from functools import partial

import numpy as np

from motordiag.models.networks.backend import KerasTensor, keras, layers
from motordiag.models.networks.layers import ConvBatchNorm, apply_max_pooling
from motordiag.models.networks.training import build_model, split_training_rows, train_network
from motordiag.models.training import FitResult, InputBuilder, TrainingData, split_batches
from motordiag.studies.timefreq.parameters import TrainParams

EPSILON = 1e-5  # MATLAB's default for batch normalisation


def fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    """Train with SGD and momentum, on images less the mean training image."""
    training_rows, _ = split_training_rows(data)
    mean_image = sum(
        make_inputs(data.features[rows])["image"].sum(axis=0) / len(training_rows)
        for rows in split_batches(training_rows, params.batch_size)
    )
    build = partial(build_network, params=params, mean_image=np.asarray(mean_image))
    return train_network(
        build_model(build, data, make_inputs),
        keras.optimizers.SGD(params.learning_rate, params.momentum),
        data,
        make_inputs,
        batch_size=params.batch_size,
        epochs=params.epochs,
    )


def build_network(
    inputs: dict[str, KerasTensor], class_count: int, params: TrainParams, mean_image: np.ndarray
) -> KerasTensor:
    """Return (batch, class_count) logits for `image`, a batch with the shape of `mean_image`."""
    l2 = params.weight_decay / 2  # the penalty whose gradient is weight_decay × kernel
    make_conv = partial(ConvBatchNorm, params.filters, params.kernel, epsilon=EPSILON, l2=l2)
    maps = layers.Rescaling(1, offset=-mean_image)(inputs["image"])
    maps = layers.ReLU()(apply_max_pooling(make_conv()(maps)))
    features = layers.Flatten()(layers.ReLU()(make_conv()(maps)))
    return layers.Dense(class_count, kernel_regularizer=keras.regularizers.L2(l2))(features)
