"""One fit: from a split's training rows to a calibrated model file."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from time import perf_counter, process_time
from typing import Any, override

import numpy as np
import onnx
import psutil

from motordiag.arrays import MemmapArray
from motordiag.config import BaseTrainParams, RangeCheckParams
from motordiag.errors import MethodError
from motordiag.evaluation.splits import FoldKey, Splitter
from motordiag.layout import FrozenModel
from motordiag.models.embedding import expose_embedding
from motordiag.models.training import TrainingData, append_probabilities, fit_temperature
from motordiag.stages.fit_checks import fit_fact_check, fit_novelty_detector, fit_range_check
from motordiag.studies.core import registry
from motordiag.studies.core.card import (
    FORMAT_VERSION,
    METADATA_KEY,
    NOVELTY_KEY,
    ModelCard,
    TrainingProvenance,
)
from motordiag.studies.core.interfaces import Method
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.parameters import StageConfig, parse_block
from motordiag.studies.core.pipeline import FeaturePipeline
from motordiag.studies.core.run import FitRecord

ALL_DATA = FoldKey(protocol="all", trial=1, fold=1)


def parse_train_config(config: StageConfig) -> tuple[BaseTrainParams, Method[Any], FrozenModel]:
    """Return the study's `train` block, the method, and the parameters of the method's `fit`."""
    study_schema = registry.load_study(config.study).paper.params_type
    method = registry.load_method(config.study, config.method, config.method_file)
    return (
        parse_block(study_schema, config.values, config.method, study_schema=study_schema),
        method,
        parse_block(method.params_type, config.values, config.method, study_schema=study_schema),
    )


def get_device(method: Method[Any]) -> str:
    """Return a description of the device that `method` trains on."""
    if not method.is_network:
        return "CPU"
    from motordiag.models.networks.backend import get_device_description

    return get_device_description()


@dataclass(frozen=True, eq=False)
class _TrainingRows(MemmapArray):
    """The feature rows, of which a method can read only those of its training split."""

    is_training_row: np.ndarray

    @override
    def __getitem__(self, key: Any) -> np.ndarray:
        if not self.is_training_row[key[0] if isinstance(key, tuple) else key].all():
            raise MethodError(
                "`fit` read test rows of `data.features`. Index it with `data.rows`, or with the "
                "rows of `data.inner`."
            )
        return super().__getitem__(key)


@dataclass(frozen=True)
class FitJob:
    """Everything that a worker process needs for one fit."""

    config: StageConfig
    pipeline: FeaturePipeline
    splitter: Splitter
    fold_key: FoldKey
    model_path: Path
    prints_device: bool = False
    # A network that trains on all data has no validation rows to select these by.
    epochs: int | None = None
    temperature: float = 1
    novelty_limit: float = 0


def run_fit(job: FitJob) -> tuple[FitRecord, dict[str, Any]]:
    """Write the model file. Return the fit's record and its row of costs.csv."""
    splitter, features = job.splitter, job.splitter.dataset
    train_params, method, fit_params = parse_train_config(job.config)
    device = get_device(method)
    if job.prints_device:
        print(f"Training on {device}.", file=sys.stderr, flush=True)
    split = splitter.split_all_data() if job.fold_key == ALL_DATA else splitter.split(job.fold_key)
    is_training_row = np.zeros(len(splitter.targets), bool)
    is_training_row[split.train] = True
    data = TrainingData(
        features=_TrainingRows(features.rows.path, is_training_row),
        names=job.pipeline.feature_names,
        targets=np.where(is_training_row, splitter.targets, -1),
        class_count=len(splitter.classes),
        rows=split.train,
        inner=split.inner,
        seed=train_params.seed + job.fold_key.trial - 1,
        epochs=job.epochs,
    )
    start = process_time()
    result = method.fit(data, fit_params, job.pipeline.make_inputs)
    cpu_seconds, memory_bytes = process_time() - start, psutil.Process().memory_info().rss

    scores, targets = result.validation_scores, splitter.targets[result.validation_rows]
    temperature = job.temperature
    if recording_count := len(np.unique(features.recording_index[result.validation_rows])):
        temperature = fit_temperature(scores, targets, recordings=recording_count)
    record = FitRecord(
        fold_key=job.fold_key,
        validation_rows=len(targets),
        validation_correct_count=int((scores.argmax(axis=1) == targets).sum()),
        temperature=temperature,
        history=result.history,
        details=result.details,
    )
    append_probabilities(result.graph, temperature)
    if method.is_network and not data.names:
        expose_embedding(result.graph)
    metadata = {METADATA_KEY: _build_card(job, record, data, train_params.gate).model_dump_json()}
    onnx.helper.set_model_props(result.graph, metadata)
    model = OnnxModel(result.graph.SerializeToString(), job.config.method_file)
    # A shuffled split holds out no recording to set a limit on, and its model is never kept.
    if job.fold_key.protocol != "paper":
        detector = fit_novelty_detector(
            model, splitter, split, result.validation_rows, train_params.gate.novelty
        )
        if model.has_learned_embedding:
            detector = detector.raise_limits(job.novelty_limit)
        metadata[NOVELTY_KEY] = detector.model_dump_json()
        onnx.helper.set_model_props(result.graph, metadata)
        record = record.model_copy(update={"novelty_limit": detector.absolute_limit})
    onnx.save(result.graph, job.model_path)
    return record, job.fold_key.model_dump() | {
        "train_cpu_s": round(cpu_seconds, 2),
        "predict_ms": round(1000 * _time_prediction(model, features.rows[:1]), 3),
        "memory_mb": round(memory_bytes / 1e6),
        "model_mb": round(job.model_path.stat().st_size / 1e6, 3),
    }


def _build_card(
    job: FitJob, record: FitRecord, data: TrainingData, range_params: RangeCheckParams
) -> ModelCard:
    features = job.splitter.dataset
    description = features.description
    return ModelCard(
        format_version=FORMAT_VERSION,
        study=job.config.study,
        method=job.config.method,
        classes=job.splitter.classes,
        healthy=description.healthy,
        pipeline=job.pipeline,
        temperature=record.temperature,
        details=record.details,
        range_check=fit_range_check(job.splitter, data.rows, range_params),
        fact_check=fit_fact_check(features, data.rows, range_params.facts),
        feature_means=_compute_feature_means(
            job, record.details.get("selected", data.names), data.rows
        ),
        trained_on=TrainingProvenance(
            dataset=description.name,
            origin=description.origin,
            credit=description.credit,
            part="all" if job.fold_key == ALL_DATA else job.fold_key.name,
            recordings=len(np.unique(features.recording_index[data.rows])),
            rows=len(data.rows),
            seed=data.seed,
            train=job.config.values,
            motordiag_version=version("motordiag"),
        ),
    )


def _compute_feature_means(
    job: FitJob, names: Sequence[str], row_indices: np.ndarray
) -> dict[str, float]:
    if not names:
        return {}
    rows = job.splitter.dataset.rows
    sums = [rows[chunk].sum(axis=0, dtype=float) for chunk in rows.iter_chunks(row_indices)]
    means = dict(zip(job.pipeline.feature_names, np.sum(sums, 0) / len(row_indices), strict=True))
    return {name: float(f"{means[name]:.7g}") for name in names if np.isfinite(means[name])}


def _time_prediction(model: OnnxModel, row: np.ndarray) -> float:
    """Return the seconds that the exported model takes for one row, as the best of three."""
    durations = []
    for _ in range(3):
        start = perf_counter()
        model.predict_proba(row)
        durations.append(perf_counter() - start)
    return min(durations)
