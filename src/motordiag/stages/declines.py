"""Apply the checks of `diagnose` to the recordings that `evaluate` predicts without scoring."""

import numpy as np
import pandas as pd

from motordiag.datasets.store import get_facts
from motordiag.studies.core.input_checks import NoveltyAccumulator, check_input
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.range_check import open_profiles
from motordiag.studies.core.run import StudyRun


def mark_declined(predictions: pd.DataFrame, run: StudyRun, model: OnnxModel) -> pd.DataFrame:
    """Return `predictions`, indexed by recording, with a `reason` for each label it removes."""
    reasons = [_find_reason(run, model, index) or "" for index in predictions.index]
    marked = predictions.assign(reason=reasons)
    return marked.assign(predicted=marked["predicted"].where(marked["reason"] == "", ""))


def _find_reason(run: StudyRun, model: OnnxModel, recording_index: int) -> str | None:
    features, windows = run.features, run.windows
    facts = get_facts(features.recordings.loc[recording_index].to_dict())
    window_indices = windows.get_rows(np.array([recording_index]))
    profiles = open_profiles(features.directory)[window_indices]
    if reason := check_input(model.card, profiles, facts):
        return reason
    summary, size = NoveltyAccumulator(model, facts, profiles), features.rows_per_window
    for chunk in windows.rows.iter_chunks(window_indices[:: run.pipeline.window_spec.stride]):
        row_indices = (size * chunk[:, None] + np.arange(size)).ravel()
        summary.add(windows.rows[chunk], features.rows[row_indices])
    return summary.check_novelty()
