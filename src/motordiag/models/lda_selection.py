"""Forward selection of an LDA's feature families and shrinkage on held-out groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from motordiag.arrays import MemmapArray
from motordiag.models.lda import Batches, Discriminant, Moments
from motordiag.models.training import fit_temperature

# Candidates are scored at the best of these, because calibration follows the selection.
TEMPERATURES = np.geomspace(0.25, 1024, 13)


@dataclass(frozen=True)
class FeatureSubset:
    """Some rows and columns of a feature matrix on disk, read one batch at a time."""

    features: MemmapArray  # (all rows, all columns)
    targets: np.ndarray  # (all rows,)
    class_count: int
    rows: np.ndarray
    columns: np.ndarray

    def iter_batches(self) -> Batches:
        """Yield the subset's (batch, columns) features and (batch,) targets."""
        for rows in self.features.iter_chunks(self.rows):
            yield self.features[rows][:, self.columns], self.targets[rows]

    @cached_property
    def moments(self) -> Moments:
        return Moments.from_batches(self.iter_batches(), self.class_count)

    def select_top_features(self, column_families: np.ndarray, max_columns: int) -> Self:
        """Return at most `max_columns` columns, sorted by their name in `column_families`.

        The widest families lose the columns with the highest within-class variance. A family
        therefore has the same indices in every subset of the rows.
        """
        moments = Moments.from_batches(self.iter_batches(), self.class_count, diagonal=True)
        variance = np.where(np.isfinite(moments.scale), moments.covariance, np.inf)
        ranked = self.columns[np.lexsort((variance, column_families[self.columns]))]
        families = column_families[ranked]
        ranks = np.arange(len(ranked)) - np.searchsorted(families, families)
        kept = np.sort(np.argsort(ranks, kind="stable")[:max_columns])
        return replace(self, columns=ranked[kept])

    def drop_misclassified_rows(self, ensemble: LdaEnsemble) -> Self:
        """Drop the rows that `ensemble` misclassifies, except in a class with half or more."""
        model = ensemble.fit(self.moments)
        is_error = np.concatenate(
            [model.compute_scores(x).argmax(axis=1) != y for x, y in self.iter_batches()]
        )
        targets = self.targets[self.rows]
        dropped = is_error & (np.bincount(targets, is_error) < np.bincount(targets) / 2)[targets]
        return replace(self, rows=self.rows[~dropped]) if dropped.any() else self


@dataclass(frozen=True)
class ValidationFold:
    """An inner split, with its validation rows in memory."""

    training: FeatureSubset
    features: np.ndarray  # (validation rows, columns of `training`)
    targets: np.ndarray  # (validation rows,)


@dataclass(frozen=True)
class Candidate:
    """One choice of families and shrinkage, with its cross-validation result."""

    families: dict[str, np.ndarray]  # column indices by family name
    shrinkage: float
    scores: np.ndarray  # (validation rows of all folds, classes) logits
    brier_score: float

    @property
    def column_count(self) -> int:
        return sum(map(len, self.families.values()))


@dataclass(frozen=True)
class LdaEnsemble:
    """The mean of some candidates' calibrated logits, which is again one linear model."""

    candidates: Sequence[Candidate]
    targets: np.ndarray  # (validation rows,)

    @cached_property
    def weights(self) -> np.ndarray:
        """(candidates,): each one's inverse temperature, over their number."""
        temperatures = [
            fit_temperature(candidate.scores, self.targets, recordings=len(self.targets))
            for candidate in self.candidates
        ]
        return np.asarray(1 / np.array(temperatures) / len(temperatures))

    @property
    def scores(self) -> np.ndarray:
        """(validation rows, classes) logits."""
        return np.tensordot(self.weights, [candidate.scores for candidate in self.candidates], 1)

    @property
    def brier_score(self) -> float:
        return compute_brier_score(self.scores, self.targets)

    def fit(self, moments: Moments) -> Discriminant:
        """Refit every candidate on `moments`, and return their weighted sum."""
        models = [
            moments.fit_discriminant(candidate.families.values(), shrinkage=candidate.shrinkage)
            for candidate in self.candidates
        ]
        weights = np.tensordot(self.weights, [model.weights for model in models], 1)
        bias = np.tensordot(self.weights, [model.bias for model in models], 1)
        return Discriminant(moments.centre, weights, bias)


def compute_brier_score(scores: np.ndarray, targets: np.ndarray) -> float:
    """Return the Brier score of (rows, classes) logits at the best temperature.

    Unlike log-loss it is bounded, so that no outlier dominates it.
    """
    probabilities = softmax(scores.T.copy() / TEMPERATURES[:, None, None], axis=1)
    errors = probabilities - np.eye(scores.shape[1])[:, targets]
    return float(np.square(errors).sum(axis=1).mean(axis=-1).min())


def select_families(
    folds: Sequence[ValidationFold],
    families: dict[str, np.ndarray],
    *,
    shrinkages: Sequence[float],
    brier_offset: float,
    parsimony: float,
    max_width_ratio: float,
    ensemble_size: int,
) -> LdaEnsemble:
    """Add families greedily while (Brier score + `brier_offset`) × columns ** `parsimony` falls.

    Return the `ensemble_size` best candidates evaluated; ties go to the stronger shrinkage. The
    offset lets the narrowest of several nearly perfect candidates win. With few groups, a wide
    family can fit the validation rows by identifying the sensor or the rig, so none may be more
    than `max_width_ratio` times as wide as the best single family.
    """
    targets = np.concatenate([fold.targets for fold in folds])

    def evaluate_candidate(names: Sequence[str], shrinkage: float) -> Candidate:
        selected = {name: families[name] for name in names}
        fold_scores = []
        for fold in folds:
            model = fold.training.moments.fit_discriminant(selected.values(), shrinkage=shrinkage)
            fold_scores.append(model.compute_scores(fold.features))
        scores = np.concatenate(fold_scores)
        brier_score = compute_brier_score(scores, targets) + brier_offset
        return Candidate(selected, shrinkage, scores, brier_score)

    def compute_cost(candidate: Candidate) -> tuple[float, float]:
        return candidate.brier_score * candidate.column_count**parsimony, -candidate.shrinkage

    singles = [evaluate_candidate([name], value) for name in families for value in shrinkages]
    max_width = max_width_ratio * min(singles, key=lambda single: single.brier_score).column_count
    allowed = [name for name, columns in families.items() if len(columns) <= max_width]
    candidates = sorted((c for c in singles if c.column_count <= max_width), key=compute_cost)
    best = None
    while candidates[0] is not best:
        best = candidates[0]
        extensions = [[*best.families, name] for name in allowed if name not in best.families]
        candidates += [evaluate_candidate(names, s) for names in extensions for s in shrinkages]
        candidates = sorted(candidates, key=compute_cost)[:ensemble_size]
    return LdaEnsemble(candidates, targets)
