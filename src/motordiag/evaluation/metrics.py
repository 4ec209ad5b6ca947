"""Classification metrics and their intervals.

A confusion matrix holds counts (true classes, predicted classes). Metrics run from 0 to 1.
"""

from statistics import NormalDist

import numpy as np


def compute_class_metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Return precision, recall and F1, each (classes,). A class never predicted has precision 0."""
    correct, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    return {
        "precision": correct / predicted.clip(min=1),
        "recall": correct / actual.clip(min=1),
        "f1": 2 * correct / (actual + predicted).clip(min=1),
    }


def compute_overall_metrics(confusion: np.ndarray) -> dict[str, float]:
    """Return accuracy, the majority baseline, and macro averages over the classes that occur."""
    support = confusion.sum(axis=1)
    means = {
        name: float(values[support > 0].mean())
        for name, values in compute_class_metrics(confusion).items()
    }
    return {
        "accuracy": float(confusion.trace() / support.sum()),
        "balanced_accuracy": means["recall"],
        "macro_precision": means["precision"],
        "macro_f1": means["f1"],
        "majority_baseline": float(support.max() / support.sum()),
    }


def is_collapsed(confusion: np.ndarray) -> bool:
    """Return whether a single class is predicted, although several occur."""
    return bool(confusion.any(axis=0).sum() == 1 and confusion.any(axis=1).sum() > 1)


def compute_macro_auroc(
    probabilities: np.ndarray, targets: np.ndarray, *, healthy_index: int | None
) -> float:
    """Return the mean one-against-rest AUROC of the faults, or NaN if only one class occurs.

    `probabilities` is (rows, classes), and `targets` holds the class index of each row.
    """
    from sklearn.metrics import roc_auc_score  # slow to import

    present = np.unique(targets)
    if len(present) < 2:
        return np.nan
    faults = present[present != healthy_index]
    return float(np.mean([roc_auc_score(targets == k, probabilities[:, k]) for k in faults]))


def compute_wilson_interval(
    fraction: float, count: int, *, confidence: float
) -> tuple[float, float]:
    """Return Wilson's interval for `count` independent groups. It keeps a width at 0 and at 1."""
    z2 = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / count
    half_width = np.sqrt(z2 * fraction * (1 - fraction) + z2**2 / 4)
    low, high = (fraction + z2 / 2 + np.array([-half_width, half_width])) / (1 + z2)
    return max(0.0, float(low)), min(1.0, float(high))
