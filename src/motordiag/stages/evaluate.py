"""The `evaluate` stage: the exported models' scores, their tables and their figures."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from motordiag.config import EvaluateParams
from motordiag.datasets.store import TEST_DIRECTORY, WindowDataset
from motordiag.errors import MotordiagError
from motordiag.evaluation import scoring
from motordiag.evaluation.splits import TEST_SET_PROTOCOL, FoldKey
from motordiag.evaluation.tables import write_table
from motordiag.layout import Facts
from motordiag.parallel import map_parallel
from motordiag.stages.declines import mark_declined
from motordiag.stages.summary import build_metrics, build_summary
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.parameters import StageConfig
from motordiag.studies.core.registry import load_study
from motordiag.studies.core.run import Fold, StudyRun


def open_run(config: StageConfig, data_directory: Path) -> StudyRun:
    """Return the run whose `windows`, `features` and `folds` are in `data_directory`."""
    directory, method_file = data_directory.resolve(), config.method_file
    windows, features = WindowDataset(directory / "windows"), WindowDataset(directory / "features")
    return StudyRun(windows, features, directory / "folds", method_file and method_file.resolve())


def evaluate(config: StageConfig, data_directory: Path, output_directory: Path) -> None:
    """Write the report of the run in `data_directory`."""
    from motordiag.stages.figures import write_figures

    params = load_study(config.study).evaluate_params_type.model_validate(config.values)
    run = open_run(config, data_directory)
    tables = score_folds(run, params) | predict_unlabelled(run, data_directory / "model.onnx")
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_table(table, output_directory / f"{name}.csv")
    summary = build_summary(run, tables["groups"], params, tables.get("predictions"))
    _write_json(summary.to_dict(), output_directory / "summary.json")
    write_figures(run, tables, params, output_directory)
    _write_json(build_metrics(run, tables["scores"]), output_directory / "metrics.json")


def score_folds(run: StudyRun, params: EvaluateParams) -> dict[str, pd.DataFrame]:
    """Score each fold's model file on its test rows. Return the report's tables by file stem."""
    fold_keys = [fit.fold_key for fit in run.record.fits]
    # ONNX Runtime uses all cores by itself, so one machine takes the folds in turn.
    results = map_parallel(partial(_score_fold, run, params), fold_keys, "folds", executor=map)
    groups, folds, recordings = (
        pd.concat(parts, ignore_index=True) for parts in zip(*results, strict=True)
    )
    classes = run.record.classes
    return {
        "groups": groups,
        "folds": folds,
        "scores": scoring.pool_scores(groups, folds, classes, confidence=params.confidence),
        "classes": scoring.score_classes(groups, classes),
        "recordings": recordings,
    }


def predict_unlabelled(run: StudyRun, model_path: Path) -> dict[str, pd.DataFrame]:
    """Return each unscored recording's prediction, and the class fractions per condition.

    A test set's recordings of a class that the model lacks are among them, with their label as
    the condition.
    """
    recordings = run.features.recordings
    parts = [(run, recordings.loc[recordings["label"] == "", "condition"])]
    if test_run := run.test_run:
        recordings = test_run.features.recordings
        unscored = recordings[~recordings["label"].isin(run.record.classes)]
        parts.append(
            (test_run, unscored["label"].where(unscored["label"] != "", unscored["condition"]))
        )
    if not (parts := [(part, conditions) for part, conditions in parts if len(conditions)]):
        return {}
    model = OnnxModel(model_path, run.method_file)
    by_recording, by_row = (
        pd.concat(tables, ignore_index=True)
        for tables in zip(*(_predict_recordings(*part, model) for part in parts), strict=True)
    )
    counts = by_row.groupby(["condition", "predicted"], observed=False).size()
    totals = counts.groupby("condition").sum()
    by_condition = pd.DataFrame({"count": counts, "share": counts / totals}).reset_index()
    declined = by_recording["reason"].ne("").groupby(by_recording["condition"]).mean()
    by_condition["declined"] = by_condition["condition"].map(declined)
    return {"predictions": by_recording, "unlabelled": by_condition.astype({"predicted": str})}


def _predict_recordings(
    run: StudyRun, conditions: pd.Series, model: OnnxModel
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the predictions by recording and by row. `conditions` is by recording index."""
    row_indices = run.features.get_rows(conditions.index)
    probabilities = run.predict_rows(model, row_indices)
    fold_key = run.record.exported_fit.fold_key
    predictions = scoring.FoldPredictions(fold_key, "none", row_indices, probabilities)
    by_recording = scoring.aggregate_by_recording(predictions, run.splitter)
    by_recording = by_recording.drop(columns=["fold", "actual"])
    # A test set gets the classifier's answers, as in its scores; its channels may differ too.
    is_test_set = run.features.directory.name == TEST_DIRECTORY
    by_recording = (
        by_recording.assign(reason="") if is_test_set else mark_declined(by_recording, run, model)
    )
    by_recording.insert(2, "condition", conditions)
    labels = pd.Categorical.from_codes(probabilities.argmax(axis=1), run.record.classes)
    row_conditions = conditions.loc[run.features.recording_index[row_indices]].to_numpy()
    return by_recording, pd.DataFrame({"condition": row_conditions, "predicted": labels})


def _score_fold(
    run: StudyRun, params: EvaluateParams, fold_key: FoldKey
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    fold = Fold(run, fold_key)
    splitter = fold.tested_splitter
    if fold_key.protocol == TEST_SET_PROTOCOL:
        _check_test_features(fold)
    predictions = load_study(run.pipeline.study).predict_fold(fold, params)
    groups = [scoring.count_groups(part, splitter) for part in predictions]
    folds = [scoring.score_fold(*pair, splitter) for pair in zip(predictions, groups, strict=True)]
    recordings = scoring.aggregate_by_recording(predictions[0], splitter)
    is_listed = fold_key.protocol != "paper" and fold_key.trial == 1
    return pd.concat(groups), pd.DataFrame(folds), recordings if is_listed else recordings[:0]


def _check_test_features(fold: Fold) -> None:
    """Raise if a test recording lacks a feature that the model uses, which it would impute."""
    features, names = fold.evaluated_run.features, np.array(fold.run.pipeline.feature_names)
    is_used = np.isin(names, list(fold.model.card.feature_means))
    for chunk in features.rows.iter_chunks(fold.test_rows) if is_used.any() else ():
        for row, column in np.argwhere(np.isnan(features.rows[chunk]) & is_used)[:1]:
            recording = features.recordings.loc[features.recording_index[chunk[row]]]
            is_stated = fold.run.splitter.recordings[list(Facts.model_fields)].notna().all()
            missing = [name for name in is_stated.index[is_stated] if pd.isna(recording[name])]
            raise MotordiagError(
                f"{fold.run.pipeline.study}.test_dataset: {features.description.name}: the model "
                f"uses the feature {str(names[column])!r}, which is NaN in "
                f"{recording['recording']}. State its {', '.join(missing) or 'facts'} in the "
                "manifest, as the training set does."
            )


def _write_json(content: Mapping[str, object], path: Path) -> None:
    path.write_bytes(json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n")
