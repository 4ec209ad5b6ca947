"""From each fold's probabilities to the tables of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from motordiag.evaluation import metrics
from motordiag.evaluation.splits import FoldKey, Splitter

_KEY_COLUMNS = ["protocol", "perturbation"]


@dataclass(frozen=True)
class FoldPredictions:
    """One model's probabilities (rows, classes) for the test rows with the indices `rows`."""

    fold_key: FoldKey
    perturbation: str
    rows: np.ndarray
    probabilities: np.ndarray
    extras: dict[str, float] = field(default_factory=dict)  # a study's own metrics, from 0 to 1

    @property
    def key(self) -> dict[str, str | int]:
        """The first columns of `groups.csv` and `folds.csv`."""
        key = self.fold_key.model_dump()
        return {"protocol": key.pop("protocol"), "perturbation": self.perturbation, **key}


def count_groups(predictions: FoldPredictions, splitter: Splitter) -> pd.DataFrame:
    """Return the fold's rows of `groups.csv`: a count per group, true and predicted class."""
    classes = np.array(splitter.classes, object)
    table = pd.DataFrame(
        {
            **predictions.key,
            "group": splitter.get_groups(predictions.rows),
            "actual": classes[splitter.targets[predictions.rows]],
            "predicted": classes[predictions.probabilities.argmax(axis=1)],
        }
    )
    return table.groupby(list(table)).size().reset_index(name="count")


def build_confusion_matrix(groups: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    """Return the counts (true classes, predicted classes) of some rows of `groups.csv`."""
    matrix, index = np.zeros((len(classes), len(classes)), int), pd.Index(classes)
    cells = index.get_indexer(groups["actual"]), index.get_indexer(groups["predicted"])
    np.add.at(matrix, cells, groups["count"])
    return matrix


def score_fold(
    predictions: FoldPredictions, groups: pd.DataFrame, splitter: Splitter
) -> dict[str, object]:
    """Return the fold's row of `folds.csv`. `groups` is the result of `count_groups`."""
    confusion = build_confusion_matrix(groups, splitter.classes)
    healthy_index = 0 if splitter.classes[0] == splitter.dataset.description.healthy else None
    return {
        **predictions.key,
        "accuracy": metrics.compute_overall_metrics(confusion)["accuracy"],
        "macro_auroc": metrics.compute_macro_auroc(
            predictions.probabilities,
            splitter.targets[predictions.rows],
            healthy_index=healthy_index,
        ),
        **predictions.extras,
        "collapsed": float(metrics.is_collapsed(confusion)),
    }


def pool_scores(
    groups: pd.DataFrame, folds: pd.DataFrame, classes: Sequence[str], *, confidence: float
) -> pd.DataFrame:
    """Return `scores.csv`: a value and an interval per protocol, perturbation and metric.

    Counts are pooled over folds and trials. A metric that needs probabilities is the folds' mean.
    """
    means = folds.drop(columns=["trial", "fold", "accuracy"]).groupby(_KEY_COLUMNS).mean()
    rows = []
    for key, counts in groups.groupby(_KEY_COLUMNS, sort=False):
        values = metrics.compute_overall_metrics(build_confusion_matrix(counts, classes))
        group_count = counts["group"].nunique()
        for metric, value in (values | dict(means.loc[key].dropna())).items():
            interval = metrics.compute_wilson_interval(value, group_count, confidence=confidence)
            is_estimate = metric not in ("majority_baseline", "collapsed")
            rows.append((*key, metric, value, *(interval if is_estimate else (value, value))))
    return pd.DataFrame(rows, columns=[*_KEY_COLUMNS, "metric", "value", "low", "high"])


def score_classes(groups: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Return `classes.csv`: precision, recall and F1 per protocol, perturbation and class."""
    tables = []
    for key, counts in groups.groupby(_KEY_COLUMNS, sort=False):
        confusion = build_confusion_matrix(counts, classes)
        columns = dict(zip(_KEY_COLUMNS, key, strict=True), label=classes)
        columns |= metrics.compute_class_metrics(confusion)
        tables.append(pd.DataFrame(columns).assign(rows=confusion.sum(axis=1)))
    return pd.concat(tables)


def aggregate_by_recording(predictions: FoldPredictions, splitter: Splitter) -> pd.DataFrame:
    """Return the fold's rows of `recordings.csv`.

    `predicted` is the class with the highest mean probability over a recording's rows,
    `confidence` is that mean, and `agreement` the fraction of rows that predict the class.
    """
    recording_index = splitter.dataset.recording_index[predictions.rows]
    means = pd.DataFrame(predictions.probabilities.astype(float)).groupby(recording_index).mean()
    top_classes = means.idxmax(axis=1)
    agrees = predictions.probabilities.argmax(axis=1) == top_classes[recording_index].to_numpy()
    recordings = splitter.dataset.recordings.loc[means.index]
    return pd.DataFrame(
        {
            "fold": predictions.fold_key.fold,
            "recording": recordings["recording"],
            "path": recordings["path"],
            "actual": recordings["label"],
            "predicted": np.array(splitter.classes, object)[top_classes],
            "confidence": means.max(axis=1),
            "agreement": pd.Series(agrees).groupby(recording_index).mean(),
        }
    )
