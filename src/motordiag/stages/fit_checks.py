"""Fit the checks by which a model declines a recording, to the training rows of one split."""

from collections import defaultdict

import numpy as np

from motordiag.config import FactCheckParams, NoveltyParams, RangeCheckParams
from motordiag.datasets.store import WindowDataset, get_facts
from motordiag.evaluation.splits import Split, Splitter
from motordiag.models.novelty import NoveltyDetector
from motordiag.models.novelty_fit import EmbeddedWindows, fit_detector
from motordiag.studies.core.fact_check import FactCheck
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.range_check import InputRangeCheck, embed_profiles, open_profiles

# The detector is fitted to an evenly spaced sample, which bounds its time and memory.
MAX_RECORDINGS_PER_CLASS = 64
MAX_WINDOWS_PER_RECORDING = 32
PROFILE_BLOCK = "level and spectrum"


def fit_range_check(
    splitter: Splitter, row_indices: np.ndarray, params: RangeCheckParams
) -> InputRangeCheck:
    """Fit the input range check to the windows of the training rows `row_indices`."""
    features = splitter.dataset
    window_indices = row_indices // features.rows_per_window
    profiles = open_profiles(features.directory)
    return InputRangeCheck.fit(profiles, window_indices, splitter.targets[row_indices], params)


def fit_fact_check(
    features: WindowDataset, row_indices: np.ndarray, params: FactCheckParams
) -> FactCheck:
    """Fit the check of stated facts to the recordings of the training rows `row_indices`."""
    recordings = features.recordings.loc[np.unique(features.recording_index[row_indices])]
    return FactCheck.fit([get_facts(row) for row in recordings.to_dict("records")], params)


def fit_novelty_detector(
    model: OnnxModel,
    splitter: Splitter,
    split: Split,
    validation_rows: np.ndarray,
    params: NoveltyParams,
) -> NoveltyDetector:
    """Fit the detector to the embeddings that `model` gives the training rows of `split`.

    The limits come from the inner splits. A network's embedding is itself fitted, so only the
    splits count whose rows it held out, the `validation_rows`, unless there are none.
    """
    features, inner = splitter.dataset, split.inner
    if model.has_learned_embedding:
        inner = [pair for pair in inner if np.isin(pair[1], validation_rows).all()] or inner
    training = _sample_windows(splitter, splitter.select_nonoverlapping_rows(split.train))
    validations = [_sample_windows(splitter, rows, part_count=len(inner)) for _, rows in inner]
    first_rows = np.unique(np.concatenate([training, *validations]))
    windows, blocks = _embed_windows(model, splitter, first_rows)

    def select_windows(rows: np.ndarray) -> EmbeddedWindows:
        return windows.select(first_rows.searchsorted(rows))

    splits = [
        (select_windows(np.intersect1d(training, rows)), select_windows(validation))
        for (rows, _), validation in zip(inner, validations, strict=True)
    ]
    fitted_recordings, held_out_recordings = (features.recording_index[rows] for rows in inner[0])
    return fit_detector(
        select_windows(training),
        splits,
        blocks,
        params,
        class_count=len(splitter.classes),
        is_independent=not np.isin(held_out_recordings, fitted_recordings).any(),
    )


def _get_sample_groups(features: WindowDataset, rows: np.ndarray) -> np.ndarray:
    """Return each row's recording index. Each frame is a recording, as it is diagnosed alone."""
    has_frames = features.description.layout.kind == "frames"
    return rows if has_frames else np.asarray(features.recording_index[rows])


def _sample_windows(splitter: Splitter, rows: np.ndarray, part_count: int = 1) -> np.ndarray:
    """Return the first row of some windows in `rows`, one of `part_count` parts of a sample."""

    def subsample(values: np.ndarray, max_count: int) -> np.ndarray:
        indices = np.linspace(0, len(values) - 1, min(len(values), max_count))
        return np.asarray(values[indices.astype(int)])

    rows = rows[rows % splitter.dataset.rows_per_window == 0]
    groups, targets = _get_sample_groups(splitter.dataset, rows), splitter.targets[rows]
    max_groups = -(-MAX_RECORDINGS_PER_CLASS // part_count)
    sample = [
        subsample(rows[groups == group], MAX_WINDOWS_PER_RECORDING)
        for target in np.unique(targets)
        for group in subsample(np.unique(groups[targets == target]), max_groups)
    ]
    return np.sort(np.concatenate(sample))


def _embed_windows(
    model: OnnxModel, splitter: Splitter, first_rows: np.ndarray
) -> tuple[EmbeddedWindows, dict[str, np.ndarray]]:
    """Return the windows that start at `first_rows`, and the columns of each block."""
    features, speed_name = splitter.dataset, model.card.fact_check.speed_name
    row_indices = (first_rows[:, None] + np.arange(features.rows_per_window)).ravel()
    chunks = features.rows.iter_chunks(row_indices)
    embeddings = np.concatenate([model.predict(features.rows[chunk])[1] for chunk in chunks])
    embeddings = embeddings.reshape(len(first_rows), -1)
    blocks = _list_blocks(model, embeddings.shape[1], features.rows_per_window)
    profiles = open_profiles(features.directory)[first_rows // features.rows_per_window]
    if (profiles := embed_profiles(profiles, features.description.layout.kind)).size:
        blocks[PROFILE_BLOCK] = embeddings.shape[1] + np.arange(profiles.shape[1])
    speeds = np.ones(len(first_rows))
    if speed_name:
        speeds = features.recordings[speed_name].to_numpy(float)[
            features.recording_index[first_rows]
        ]
    windows = EmbeddedWindows(
        embeddings=np.hstack([embeddings, profiles]),
        targets=splitter.targets[first_rows],
        recordings=_get_sample_groups(features, first_rows),
        log_speeds=np.log(speeds),
    )
    return windows, blocks


def _list_blocks(model: OnnxModel, width: int, rows_per_window: int) -> dict[str, np.ndarray]:
    """Return the columns of each family of `family/feature` names that the model uses.

    Images, and features without a family, form one block whose name is empty.
    """
    if not (names := model.pipeline.feature_names):
        return {"": np.arange(width)}
    blocks = defaultdict(list)
    for column, name in enumerate(names * rows_per_window):
        if name in model.card.feature_means:
            blocks[name.partition("/")[0] if "/" in name else ""].append(column)
    return {name: np.array(columns) for name, columns in blocks.items()}
