"""A paired test of the difference in accuracy between two runs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit


@dataclass(frozen=True)
class Difference:
    """Accuracy after minus accuracy before, and its confidence interval, from −1 to 1."""

    value: float
    low: float
    high: float
    group_count: int

    @property
    def verdict(self) -> Literal["better", "worse", "noise"]:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "noise"


def compare_accuracy(before: pd.DataFrame, after: pd.DataFrame, *, confidence: float) -> Difference:
    """Return the difference between the rows of two `groups.csv` for one protocol and perturbation.

    Only the groups that both sides test in the same fold count, and there must be one. The
    variance has three terms: that of the difference between groups, and that of each side's
    accuracy between seeds. The interval is Welch's.
    """
    sides = [select_paired_rows(before, after), select_paired_rows(after, before)]
    old, new = (compute_accuracy_by(side, "group") for side in sides)
    sizes = pd.concat(sides).groupby("group")["count"].sum()
    weights, gains, count = sizes / sizes.sum(), new - old, len(sizes)
    value = float(weights @ gains)
    if count < 2:
        return Difference(value, -1, 1, count)
    between_groups = count / (count - 1) * np.square(weights * (gains - value)).sum()
    # A few groups may agree by chance, so the floor is the variance with one that does not differ.
    terms = [(max(between_groups, (value / count) ** 2), count - 1)]
    for accuracies in map(_compute_accuracy_by_repeat, sides):
        if len(accuracies) > 1:
            terms.append((accuracies.var() / len(accuracies), len(accuracies) - 1))
    variance = sum(term for term, _ in terms)
    half_width = 0.0
    if variance > 1e-24:
        degrees_of_freedom = variance**2 / sum(term**2 / degrees for term, degrees in terms)
        half_width = float(stdtrit(degrees_of_freedom, (1 + confidence) / 2) * np.sqrt(variance))
    return Difference(value, max(-1, value - half_width), min(1, value + half_width), count)


def select_paired_rows(groups: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `groups` whose fold and group also occur in `other`."""
    return groups.merge(other[["fold", "group"]].drop_duplicates())


def compute_accuracy_by(groups: pd.DataFrame, *columns: str) -> pd.Series:
    """Return the accuracy, from 0 to 1, of rows of `groups.csv` for each value of `columns`."""
    correct = groups["count"].where(groups["actual"] == groups["predicted"], 0)
    sums = groups.assign(correct=correct).groupby(list(columns))[["correct", "count"]].sum()
    return sums["correct"] / sums["count"]


def _compute_accuracy_by_repeat(groups: pd.DataFrame) -> pd.Series:
    # Each shuffle tests every group, so it is a repeat; held-out folds are one repeat together.
    shuffle = groups["fold"].where(groups["protocol"] == "paper", 0)
    return compute_accuracy_by(groups.assign(shuffle=shuffle), "trial", "shuffle")
