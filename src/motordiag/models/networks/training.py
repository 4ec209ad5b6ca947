"""The training loop of every network."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import prod, sqrt

import numpy as np
import onnx
from tqdm import trange

from motordiag.errors import MotordiagError
from motordiag.models.networks.backend import KerasTensor, keras, tf
from motordiag.models.networks.export import to_onnx
from motordiag.models.networks.layers import ConvBatchNorm
from motordiag.models.training import FitResult, InputBuilder, TrainingData, split_batches

# Maps the symbolic inputs, by name, and the class count to (batch, class count) logits.
type NetworkBuilder = Callable[[dict[str, KerasTensor], int], KerasTensor]
type Batch = dict[str, np.ndarray]


class FusedAdam(keras.optimizers.Optimizer):  # type: ignore[misc]
    """Keras's Adam with its default coefficients, as one pass over each weight."""

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.moments = {
            id(weight.value): [self.add_variable_from_reference(weight, name) for name in "mv"]
            for weight in variables
        }

    def update_step(self, gradient: tf.Tensor, weight: tf.Variable, rate: tf.Tensor) -> None:
        beta1, beta2, step = 0.9, 0.999, tf.cast(self.iterations + 1, tf.float32)
        first_moment, second_moment = self.moments[id(weight)]
        tf.raw_ops.ResourceApplyAdam(
            var=weight.handle,
            m=first_moment.value.handle,
            v=second_moment.value.handle,
            beta1_power=beta1**step,
            beta2_power=beta2**step,
            lr=rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=1e-7,
            grad=tf.convert_to_tensor(gradient),
        )


class Trainer:
    """A model's steps as TensorFlow graphs. Each returns (batch, classes) logits."""

    def __init__(self, model: keras.Model, optimizer: keras.Optimizer) -> None:
        self.model, self.optimizer = model, optimizer
        optimizer.build(model.trainable_weights)
        self.specs = {name: tf.TensorSpec(tensor.shape) for name, tensor in model.input.items()}

    @cached_property
    def train_on_batch(self) -> Callable[[Batch, np.ndarray], tf.Tensor]:
        """Update the weights for int64 targets. The logits are from before the update."""
        return trace_graph(self._train_on_batch, self.specs, tf.TensorSpec([None], tf.int64))

    @cached_property
    def update_statistics(self) -> Callable[[Batch], tf.Tensor]:
        """Add a batch to the normalisation statistics, without updating the weights."""
        return trace_graph(lambda x: compute_logits(self.model, x, training=True), self.specs)

    @cached_property
    def predict(self) -> Callable[[Batch], tf.Tensor]:
        return trace_graph(lambda x: compute_logits(self.model, x, training=False), self.specs)

    def _train_on_batch(self, batch: dict[str, tf.Tensor], targets: tf.Tensor) -> tf.Tensor:
        weights = self.model.trainable_weights
        with tf.GradientTape() as tape:
            logits = compute_logits(self.model, batch, training=True)
            one_hot = tf.one_hot(targets, logits.shape[1])
            losses = tf.nn.softmax_cross_entropy_with_logits(one_hot, logits)
            loss = sum(self.model.losses, tf.reduce_mean(losses))
        pairs = zip(tape.gradient(loss, weights), weights, strict=True)
        self.optimizer.apply_gradients([pair for pair in pairs if pair[0] is not None])
        return logits


def trace_graph(function: Callable[..., tf.Tensor], *specs: object) -> Callable[..., tf.Tensor]:
    """Return `function` traced for `specs`. A `tf.function` would warn of retracing in each fit."""
    graph: Callable[..., tf.Tensor]
    graph = tf.function(function, autograph=False).get_concrete_function(*specs)
    return graph


def compute_logits(model: keras.Model, batch: dict[str, tf.Tensor], *, training: bool) -> tf.Tensor:
    """Return the model's output, less a final softmax or sigmoid. Call it in a `tf.function`."""
    output = source = model(batch, training=training)
    while source.op.type == "Identity":
        source = source.op.inputs[0]
    return source.op.inputs[0] if source.op.type in ("Softmax", "Sigmoid") else output


def build_model(
    build: NetworkBuilder, data: TrainingData, make_inputs: InputBuilder
) -> keras.Model:
    """Return the network of `build` for the inputs of `data`, initialised from `data.seed`."""
    keras.utils.clear_session()  # frees the previous fit's weights, which are in reference cycles
    keras.utils.set_random_seed(data.seed)
    batch = make_inputs(data.features[data.rows[:1]])
    inputs = {name: keras.Input(array.shape[1:], name=name) for name, array in batch.items()}
    output = build(dict(inputs), data.class_count)
    if (shape := getattr(output, "shape", None)) != (None, data.class_count):
        raise MotordiagError(
            f"The network's output is a {type(output).__name__} of shape {shape}. Return one "
            f"tensor of shape (None, {data.class_count}), as `Dense(class_count)` does."
        )
    return keras.Model(inputs, output)


def initialize_from_generator(model: keras.Model, rng: np.random.Generator) -> None:
    """Draw Glorot-uniform kernels and the dropout seeds from `rng`, which also orders the rows."""
    for variable in model.variables:
        if variable.name == "kernel":
            limit = sqrt(6 / (prod(variable.shape[:-2]) * sum(variable.shape[-2:])))
            variable.assign(rng.random(variable.shape, np.float32) * (2 * limit) - limit)
        elif variable.name == "seed_generator_state":
            variable.assign([rng.integers(2**31), 0])


def split_training_rows(data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
    """Return a network's training and validation rows. The final refit has no validation rows."""
    return data.inner[0] if data.epochs is None else (data.rows, data.rows[:0])


def train_network(
    model: keras.Model,
    optimizer: keras.Optimizer,
    data: TrainingData,
    make_inputs: InputBuilder,
    *,
    batch_size: int,
    epochs: int,
    patience: int | None = None,
    augment: Callable[[np.ndarray, np.random.Generator], np.ndarray] = lambda rows, rng: rows,
    initialize: Callable[[keras.Model, np.random.Generator], None] = initialize_from_generator,
    export: Callable[[keras.Model], onnx.ModelProto] = to_onnx,
) -> FitResult:
    """Minimise the cross-entropy for `data.epochs` epochs, or else for `epochs`.

    With `patience`, stop after that many epochs without a lower validation loss, and restore the
    best epoch's weights. `details` holds that epoch as `epochs`, and the parameter counts.
    """
    rng = np.random.default_rng(data.seed)
    training_rows, validation_rows = split_training_rows(data)
    epochs = data.epochs or epochs
    initialize(model, rng)
    trainer = Trainer(model, optimizer)
    batch_norms = [layer for layer in model.layers if isinstance(layer, ConvBatchNorm)]

    def iter_epoch(shuffled_rows: np.ndarray) -> Iterator[tuple[Batch, np.ndarray]]:
        for layer in batch_norms:
            layer.row_count.assign(0.0)
        for rows in split_batches(shuffled_rows, batch_size):
            batch = make_inputs(augment(data.features[rows], rng))
            yield batch, data.targets[rows].astype(np.int64)

    history: list[dict[str, float]] = []
    best_epoch, best_loss, best_weights = epochs, np.inf, None
    best_scores = np.empty((0, data.class_count), np.float32)
    for epoch in trange(1, epochs + 1, desc="epochs", disable=None, leave=False):
        order = rng.permutation(training_rows)
        scores = np.concatenate([trainer.train_on_batch(*batch) for batch in iter_epoch(order)])
        history.append({"epoch": epoch, **_compute_metrics(scores, data.targets[order], "")})
        if epoch == epochs and batch_norms:
            # The weights changed while this epoch's statistics were accumulated.
            for batch, _ in iter_epoch(rng.permutation(training_rows)):
                trainer.update_statistics(batch)
        if not len(validation_rows):
            continue
        batches = split_batches(validation_rows, batch_size)
        scores = np.concatenate([trainer.predict(make_inputs(data.features[b])) for b in batches])
        history[-1] |= _compute_metrics(scores, data.targets[validation_rows], "validation_")
        if patience is None:
            best_scores = scores
        elif (loss := history[-1]["validation_loss"]) < best_loss:
            best_epoch, best_loss, best_scores = epoch, loss, scores
            best_weights = model.get_weights()
        elif epoch - best_epoch >= patience:
            break
    if best_weights:
        model.set_weights(best_weights)
    details = {
        "epochs": best_epoch,
        "parameters": model.count_params(),
        "trainable_parameters": sum(prod(weight.shape) for weight in model.trainable_weights),
    }
    return FitResult(export(model), validation_rows, best_scores, history, details)


def _compute_metrics(scores: np.ndarray, targets: np.ndarray, prefix: str) -> dict[str, float]:
    if not np.isfinite(scores).all():
        raise MotordiagError(
            "The network's logits are not finite. Lower `learning_rate`, and check that its "
            "inputs contain no NaN."
        )
    losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(scores)), targets]
    return {
        f"{prefix}loss": float(losses.mean()),
        f"{prefix}accuracy": float(np.mean(scores.argmax(axis=1) == targets)),
    }
