"""The outputs of a study's training stages, as `evaluate` and a study's own code read them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from motordiag.config import SplitParams
from motordiag.datasets.store import WindowDataset
from motordiag.evaluation.scoring import FoldPredictions
from motordiag.evaluation.splits import TEST_SET_PROTOCOL, FoldKey, Split, Splitter
from motordiag.layout import FrozenModel
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.pipeline import FeaturePipeline, StoredModel


class FitRecord(FrozenModel):
    """What `train` records of one fit, beside its model file."""

    fold_key: FoldKey
    validation_rows: int
    validation_correct_count: int
    temperature: float
    novelty_limit: float = 0  # `NoveltyDetector.absolute_limit`; 0 for a shuffled split
    history: list[dict[str, float]]
    details: dict[str, Any]


class TrainingRecord(StoredModel):
    """What `train` records of all fits. The first is that of the first held-out fold."""

    method: str
    classes: tuple[str, ...]
    splits: SplitParams
    fits: list[FitRecord]
    final_fit: FitRecord | None = None  # the refit on all data, if that is the model to keep

    @property
    def exported_fit(self) -> FitRecord:
        """The fit that wrote `model.onnx`."""
        return self.final_fit or self.fits[0]


@dataclass(frozen=True)
class StudyRun:
    """The windows, features and fold models of one run. `method_file` is a user's own method."""

    windows: WindowDataset
    features: WindowDataset
    folds_directory: Path
    method_file: Path | None = None

    @cached_property
    def pipeline(self) -> FeaturePipeline:
        return FeaturePipeline.read(self.features.directory).with_method_file(self.method_file)

    @cached_property
    def record(self) -> TrainingRecord:
        return TrainingRecord.read(self.folds_directory)

    @cached_property
    def splitter(self) -> Splitter:
        stride = self.pipeline.window_spec.stride
        return Splitter(self.features, self.record.classes, stride, self.record.splits)

    @cached_property
    def test_run(self) -> StudyRun | None:
        """The test set's windows and features with the same models, or None without one."""
        windows, features = self.windows.test_set, self.features.test_set
        return replace(self, windows=windows, features=features) if windows and features else None

    @property
    def caption(self) -> str:
        """The study, method and data set, so that no simulated figure passes for a real one."""
        description = self.features.description
        test = f", tested on {description.test_dataset}" if description.test_dataset else ""
        return f"{self.pipeline.study}, {self.record.method}, on {description.name} data{test}"

    @cached_property
    def first_recordings(self) -> dict[str, int]:
        """The index of each class's first recording, by label."""
        labels = self.splitter.recordings["label"]
        return {label: int(labels.index[labels == label][0]) for label in self.record.classes}

    def predict_rows(self, model: OnnxModel, row_indices: np.ndarray) -> np.ndarray:
        """Return the probabilities (rows, classes) of `model` for those rows of the features."""
        rows = self.features.rows
        chunks = rows.iter_chunks(row_indices)
        return np.concatenate([model.predict_proba(rows[chunk]) for chunk in chunks])


@dataclass(frozen=True)
class Fold:
    """One fold of a run, with its exported model."""

    run: StudyRun
    fold_key: FoldKey

    @cached_property
    def model(self) -> OnnxModel:
        path = self.run.folds_directory / f"{self.fold_key.name}.onnx"
        return OnnxModel(path, self.run.method_file)

    @cached_property
    def split(self) -> Split:
        return self.run.splitter.split(self.fold_key)

    @property
    def evaluated_run(self) -> StudyRun:
        """The run whose windows and features `test_rows` index."""
        return (self.fold_key.protocol == TEST_SET_PROTOCOL and self.run.test_run) or self.run

    @property
    def tested_splitter(self) -> Splitter:
        """The splitter that has the targets and groups of `test_rows`."""
        splitter = self.run.splitter
        return splitter if self.evaluated_run is self.run else splitter.test_splitter

    @cached_property
    def test_rows(self) -> np.ndarray:
        return self.run.splitter.select_test_rows(self.fold_key)

    def predict_test_rows(self) -> FoldPredictions:
        """Return the model's predictions on the unperturbed test rows."""
        probabilities = self.evaluated_run.predict_rows(self.model, self.test_rows)
        return FoldPredictions(self.fold_key, "none", self.test_rows, probabilities)
