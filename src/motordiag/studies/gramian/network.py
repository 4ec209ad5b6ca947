"""The multi-input CNN: one branch per image encoding, merged before the dense layers."""

from functools import partial

from motordiag.models.networks.backend import KerasTensor, layers
from motordiag.models.networks.layers import BinaryLogits, apply_max_pooling
from motordiag.models.networks.training import FusedAdam, build_model, train_network
from motordiag.models.training import FitResult, InputBuilder, TrainingData
from motordiag.studies.gramian.parameters import TrainParams

MERGE_LAYERS = {"concatenate": layers.Concatenate, "add": layers.Add, "average": layers.Average}


def fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    """Train with Adam and early stopping."""
    return train_network(
        build_model(partial(build_network, params=params), data, make_inputs),
        FusedAdam(params.learning_rate),
        data,
        make_inputs,
        batch_size=params.batch_size,
        epochs=params.epochs,
        patience=params.patience,
    )


def build_network(
    inputs: dict[str, KerasTensor], class_count: int, params: TrainParams
) -> KerasTensor:
    """Return (batch, class_count) logits for one (batch, side, side, channels) input per encoding.

    Two classes share one output unit, as in the paper.
    """
    branches = []
    for maps in inputs.values():
        for filters in params.filters[:-1]:
            maps = layers.ReLU()(layers.Conv2D(filters, params.kernel, padding="same")(maps))
        maps = layers.Conv2D(params.filters[-1], params.kernel, padding="same")(maps)
        maps = layers.Dropout(params.dropout)(layers.ReLU()(apply_max_pooling(maps)))
        branches.append(layers.Flatten()(maps))
    merged = MERGE_LAYERS[params.merge]()(branches) if len(branches) > 1 else branches[0]
    hidden = layers.Dropout(params.dropout)(layers.ReLU()(layers.Dense(params.dense_units)(merged)))
    if class_count == 2:
        return BinaryLogits()(layers.Dense(1)(hidden))
    return layers.Dense(class_count)(hidden)
