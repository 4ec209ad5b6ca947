"""How well `signature` names bearing faults on a machine that it was not trained on."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from motordiag.datasets.public import load_public_dataset
from motordiag.datasets.store import RecordingStore, WindowDataset
from motordiag.datasets.taxonomy import get_fault
from motordiag.datasets.writing import write_store
from motordiag.evaluation import scoring
from motordiag.evaluation.metrics import compute_overall_metrics
from motordiag.evaluation.splits import TEST_SET_PROTOCOL, FoldKey, Splitter
from motordiag.evaluation.tables import write_table
from motordiag.models.training import TrainingData, append_probabilities, fit_temperature
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import score_folds
from motordiag.stages.featurize import featurize
from motordiag.stages.fit import parse_train_config
from motordiag.stages.preprocess import preprocess
from motordiag.studies.core.parameters import StudyParams, load_study_params
from motordiag.studies.core.pipeline import FeaturePipeline

STUDY = "ensemble"
CLASSES = ("healthy", "inner", "outer")
# Each set's rig, or None where its specimens are rigs; and the classes that it contributes.
SOURCES = {
    "cwru": ("cwru", ("inner", "outer")),  # its `healthy` is the other end of a faulty motor
    "cwru-normal": ("cwru", ("healthy",)),
    "adi": ("adi", CLASSES),
    "uestc": ("uestc", CLASSES),
    "hit": (None, CLASSES),
}
TWIN_RIGS = "hit"  # two rigs with the same bearing, which a user would keep in two directories
# Whole sets, with all their classes, of which some show in no invariant feature.
DATASET_PAIRS = (("hit", "uestc"), ("uestc", "hit"), ("hit", "adi"), ("adi", "hit"))
TOOLS = {"signature": "auto", "signature, all features": "never"}  # by `invariant.use`
USE_KEY = "featurize.signature.invariant.use"
COLUMNS = ["task", "tool", "dataset", "metric", "value", "count"]

type Row = tuple[str, str, str, str, float, int]


def write_transfer_scores(params_path: Path, output_path: Path) -> None:
    """Write the scores of both tasks, with the default parameters of `STUDY` for a directory."""

    def load_params(overrides: Mapping[str, Any]) -> StudyParams:
        return load_study_params(
            params_path, STUDY, {"method": "signature", "test_dataset": None, **overrides}
        )

    with TemporaryDirectory(prefix="motordiag-") as name:
        directory = Path(name)
        params = load_params({"dataset": name, USE_KEY: "always"})
        rows = list(score_rigs(extract_rig_features(params, directory), params))
        for training, test in permutations(export_rigs(TWIN_RIGS, directory / "rigs"), 2):
            for tool, use in TOOLS.items():
                overrides = {"dataset": str(training), "test_dataset": str(test), USE_KEY: use}
                pair = f"{TWIN_RIGS}/{training.name} to {TWIN_RIGS}/{test.name}"
                scores = score_test_dataset(load_params(overrides), directory / "run")
                rows += [("test_dataset", tool, pair, *score) for score in scores]
        for names in DATASET_PAIRS:
            overrides = dict(zip(("dataset", "test_dataset"), names, strict=True))
            scores = score_test_dataset(load_params(overrides), directory / "run")
            rows += [("test_dataset", "signature", " to ".join(names), *score) for score in scores]
    output_path.parent.mkdir(parents=True, exist_ok=True)
    write_table(pd.DataFrame(rows, columns=COLUMNS), output_path)


def extract_rig_features(params: StudyParams, directory: Path) -> WindowDataset:
    """Return the features of all `SOURCES` as one data set, whose specimens are the rigs.

    The rigs differ in rate and channels, so each goes through the stages alone.
    """
    parts = []
    for name, (rig, classes) in SOURCES.items():
        description, recordings = load_public_dataset(name)
        selected = [
            replace(one, label=get_fault(one.label), specimen=rig or f"{name}/{one.specimen}")
            for one in recordings
            if get_fault(one.label) in classes
        ]
        raw, windows, features = (
            directory / name / part for part in ("raw", "windows", "features")
        )
        raw.mkdir(parents=True)
        write_store(raw, description, selected)
        preprocess(params.stage_configs["preprocess"], raw, windows)
        featurize(params.stage_configs["featurize"], windows, features)
        parts.append(WindowDataset(features))
    pooled = WindowDataset(directory / "pooled")
    description = parts[0].description.model_copy(update={"protocol": "specimen", "folds": ()})
    table = pd.concat([part.recordings for part in parts], ignore_index=True)
    pooled.create(description, table, row=parts[0].rows[0])
    pooled.rows.fill(0, (part.rows[:] for part in parts))
    FeaturePipeline.read(parts[0].directory).write(pooled.directory)
    return pooled


def score_rigs(features: WindowDataset, params: StudyParams) -> Iterator[Row]:
    """Yield each specimen's scores by a fit on all the others, and their mean and sum."""
    pipeline = FeaturePipeline.read(features.directory)
    split_params = params.train.get_split_params()
    splitter = Splitter(features, CLASSES, pipeline.window_spec.stride, split_params)
    scores = []
    for key in splitter.list_folds():
        if key.protocol == splitter.protocol and key.trial == 1:
            predictions = _predict_fold(splitter, key, pipeline, params)
            groups = scoring.count_groups(predictions, splitter)
            recordings = scoring.aggregate_by_recording(predictions, splitter)
            [rig] = groups["group"].unique()
            scores += [(rig, *score) for score in _compute_scores(groups, recordings, CLASSES)]
    table = pd.DataFrame(scores, columns=COLUMNS[2:])
    for metric, rows in table.groupby("metric", sort=False):
        weights = None if str(metric).endswith("balanced_accuracy") else rows["count"]
        scores.append(
            ("all", metric, np.average(rows["value"], weights=weights), rows["count"].sum())
        )
    return (("leave_one_rig_out", "signature", *score) for score in scores)


def export_rigs(name: str, directory: Path) -> list[Path]:
    """Write each specimen of a public set as a user's directory with a manifest. Return those."""
    description, recordings = load_public_dataset(name)
    (raw := directory / "raw").mkdir(parents=True)
    write_store(raw, description, recordings)
    rigs = []
    for specimen, rows in RecordingStore(raw).recordings.groupby("specimen"):
        rigs.append(rig := directory / str(specimen))
        rig.mkdir()
        for file in rows["file"]:
            shutil.move(raw / file, rig)
        manifest = rows[["label", "condition", "rpm", "bpfo", "bpfi", "bsf", "ftf"]].assign(
            path=rows["file"], **description.layout.model_dump(include={"sample_rate"})
        )
        manifest.to_csv(rig / "manifest.csv", index=False)
    return rigs


def score_test_dataset(params: StudyParams, directory: Path) -> list[tuple[str, float, int]]:
    """Run the stages of `dvc exp run` in `directory`. Return the scores on the test set."""
    run = run_training_stages(params, directory)
    tables = score_folds(run, params.evaluate)
    groups = tables["groups"][tables["groups"]["protocol"] == TEST_SET_PROTOCOL]
    return _compute_scores(groups, tables["recordings"], run.record.classes)


def _predict_fold(
    splitter: Splitter, key: FoldKey, pipeline: FeaturePipeline, params: StudyParams
) -> scoring.FoldPredictions:
    """Fit as `train` does, without the model card, whose ranges are those of one rig's channels."""
    train_params, method, fit_params = parse_train_config(params.stage_configs["train"])
    split, features = splitter.split(key), splitter.dataset
    data = TrainingData(
        features=features.rows,
        names=pipeline.feature_names,
        targets=splitter.targets,
        class_count=len(CLASSES),
        rows=split.train,
        inner=split.inner,
        seed=train_params.seed,
    )
    result = method.fit(data, fit_params, pipeline.make_inputs)
    temperature = fit_temperature(
        result.validation_scores,
        splitter.targets[result.validation_rows],
        recordings=len(np.unique(features.recording_index[result.validation_rows])),
    )
    append_probabilities(result.graph, temperature)
    session = onnxruntime.InferenceSession(result.graph.SerializeToString())
    probabilities = session.run(None, pipeline.make_inputs(features.rows[split.test]))[0]
    return scoring.FoldPredictions(key, "none", split.test, probabilities)


def _compute_scores(
    groups: pd.DataFrame, recordings: pd.DataFrame, classes: Sequence[str]
) -> list[tuple[str, float, int]]:
    """Return (metric, value, count) from rows of `groups.csv` and of `recordings.csv`.

    The first of `classes` is the healthy one.
    """
    windows, whole = (
        scoring.build_confusion_matrix(table, classes)
        for table in (groups, recordings.assign(count=1))
    )
    return [
        ("balanced_accuracy", compute_overall_metrics(windows)["balanced_accuracy"], windows.sum()),
        (
            "recording_balanced_accuracy",
            compute_overall_metrics(whole)["balanced_accuracy"],
            whole.sum(),
        ),
        ("recordings_correct", whole.trace() / whole.sum(), whole.sum()),
        ("faults_called_healthy", whole[1:, 0].sum() / whole[1:].sum(), whole[1:].sum()),
        ("false_alarms", whole[0, 1:].sum() / whole[0].sum(), whole[0].sum()),
    ]
