"""A model file in ONNX Runtime."""

from math import prod
from pathlib import Path

import numpy as np
import onnxruntime

from motordiag.models.embedding import EMBEDDING_OUTPUT, compute_sketch
from motordiag.models.novelty import NoveltyDetector
from motordiag.studies.core.card import METADATA_KEY, NOVELTY_KEY, ModelCard

# Bounds the memory of a network's activations, which are up to a hundred times its input.
VALUES_PER_BATCH = 2**18
MAX_BATCH_SIZE = 256


class OnnxModel:
    """Predicts class probabilities from feature rows.

    `method_file` is the user's Python file, for a method with features of its own.
    """

    def __init__(self, source: Path | bytes, method_file: Path | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors are raised as well
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        content = source if isinstance(source, bytes) else source.read_bytes()
        self._session = onnxruntime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"]
        )
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.card = ModelCard.model_validate_json(metadata[METADATA_KEY])
        self.novelty_detector = None
        if NOVELTY_KEY in metadata:
            self.novelty_detector = NoveltyDetector.model_validate_json(metadata[NOVELTY_KEY])
        outputs = self._session.get_outputs()
        self.has_learned_embedding = outputs[-1].name == EMBEDDING_OUTPUT
        self.pipeline = self.card.pipeline.with_method_file(method_file)
        self.class_count: int = outputs[0].shape[-1]
        row_shapes = [tensor.shape[1:] for tensor in self._session.get_inputs()]
        self.takes_vectors = [len(shape) for shape in row_shapes] == [1]
        row_size = sum(map(prod, row_shapes))
        self._batch_size = min(MAX_BATCH_SIZE, max(1, VALUES_PER_BATCH // row_size))

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        """Return probabilities (rows, classes) for rows of `pipeline.extract_features`."""
        batches = self._split_batches(rows)
        return np.concatenate([self.run_graph(self.make_inputs(batch)) for batch in batches])

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities (rows, classes) and the embeddings (rows, columns) of `rows`.

        A feature vector is its own embedding. That of an image is a sketch of the network's last
        hidden layer, or of its pixels if the model has none.
        """
        probabilities, embeddings = [], []
        for batch in self._split_batches(rows):
            outputs = self._session.run(None, self.make_inputs(batch))
            values = (outputs[-1] if self.has_learned_embedding else batch).reshape(len(batch), -1)
            probabilities.append(outputs[0])
            embeddings.append(values if rows.ndim == 2 else compute_sketch(values))
        return np.concatenate(probabilities), np.concatenate(embeddings)

    def make_inputs(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the graph's named inputs. A graph that takes vectors gets images flattened."""
        if self.takes_vectors:
            return {"features": rows.reshape(len(rows), -1).astype(np.float32, copy=False)}
        return self.pipeline.make_inputs(rows)

    def run_graph(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        """Return probabilities (rows, classes) for the result of `make_inputs`."""
        return np.asarray(self._session.run(None, inputs)[0])

    def _split_batches(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, range(self._batch_size, len(rows), self._batch_size))
