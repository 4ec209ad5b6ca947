"""Fit the signature model: select its features on the inner splits, then refit on all rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from motordiag.arrays import MemmapArray
from motordiag.errors import MotordiagError
from motordiag.models.lda_selection import (
    FeatureSubset,
    LdaEnsemble,
    ValidationFold,
    select_families,
)
from motordiag.models.training import FitResult, TrainingData, scan_columns
from motordiag.studies.methods.parameters import SignatureFitParams


def fit(data: TrainingData, params: SignatureFitParams) -> FitResult:
    """Fit an LDA to (rows, columns) features on disk, whose names are `family/feature`.

    `details` holds the selected `families`, their `shrinkages`, the `selected` feature names,
    and `notes` on the columns and rows that were excluded.
    """
    assert isinstance(data.features, MemmapArray), "signature features are read from disk"
    column_families = np.array([name.partition("/")[0] for name in data.names])
    chunks = data.features.iter_chunks(data.rows)
    is_finite, is_varying = scan_columns(data.features[rows] for rows in chunks)
    columns = np.flatnonzero(is_finite & is_varying)
    if not len(columns):
        raise MotordiagError(
            "No feature varies between the training windows. Check that the files hold a signal."
        )
    usable = FeatureSubset(data.features, data.targets, data.class_count, data.rows, columns)

    def screen_columns(rows: np.ndarray) -> FeatureSubset:
        return replace(usable, rows=rows).select_top_features(column_families, params.max_columns)

    training = screen_columns(data.rows)
    kept_families = column_families[training.columns]
    families = {str(f): np.flatnonzero(kept_families == f) for f in np.unique(kept_families)}
    splits = [
        (training_rows, _subsample_rows(rows, data, params.max_validation_rows))
        for training_rows, rows in data.inner
    ]
    folds = [_load_fold(screen_columns(training_rows), rows) for training_rows, rows in splits]
    ensemble, noise_filter = _select_ensemble(folds, families, params)
    if noise_filter:
        training = training.drop_misclassified_rows(noise_filter)

    used = list(dict.fromkeys(name for member in ensemble.candidates for name in member.families))
    notes = _describe_missing_features(column_families, is_finite) + [
        f"Excluded `{name}`: it did not improve the validation score enough."
        for name in families
        if name not in used
    ]
    if dropped_count := len(data.rows) - len(training.rows):
        notes.append(
            f"Excluded {dropped_count} of the {len(data.rows)} training rows, which resemble "
            "another class. Their labels may be wrong, or their faults too weak to detect."
        )
    used_columns = np.sort(training.columns[np.isin(kept_families, used)])
    return FitResult(
        graph=ensemble.fit(training.moments).to_onnx(training.columns, len(data.names)),
        validation_rows=np.concatenate([rows for _, rows in splits]),
        validation_scores=ensemble.scores.astype(np.float32),
        details={
            "families": used,
            "shrinkages": sorted({member.shrinkage for member in ensemble.candidates}),
            "selected": [data.names[column] for column in used_columns],
            "notes": notes,
        },
    )


def _subsample_rows(rows: np.ndarray, data: TrainingData, max_rows: int) -> np.ndarray:
    """Return one inner split's part of `max_rows` validation rows, evenly spaced in each class."""
    targets = data.targets[rows]
    step = -(-len(rows) * len(data.inner) // max_rows)
    return np.sort(np.concatenate([rows[targets == k][::step] for k in np.unique(targets)]))


def _load_fold(training: FeatureSubset, validation_rows: np.ndarray) -> ValidationFold:
    features, targets = zip(*replace(training, rows=validation_rows).iter_batches(), strict=True)
    return ValidationFold(training, np.concatenate(features), np.concatenate(targets))


def _select_ensemble(
    folds: list[ValidationFold], families: dict[str, np.ndarray], params: SignatureFitParams
) -> tuple[LdaEnsemble, LdaEnsemble | None]:
    """Return the best ensemble, and the one that filters its label noise if filtering helped.

    Only training rows are dropped, so both are scored on the same validation rows.
    """
    select_ensemble = partial(
        select_families,
        families=families,
        shrinkages=params.shrinkages,
        brier_offset=params.brier_offset,
        parsimony=params.parsimony,
        max_width_ratio=params.widening,
        ensemble_size=params.averaged,
    )
    baseline = select_ensemble(folds)
    filtered = [replace(f, training=f.training.drop_misclassified_rows(baseline)) for f in folds]
    if all(after.training is fold.training for after, fold in zip(filtered, folds, strict=True)):
        return baseline, None
    robust = select_ensemble(filtered)
    return (robust, baseline) if robust.brier_score < baseline.brier_score else (baseline, None)


def _describe_missing_features(families: np.ndarray, is_finite: np.ndarray) -> list[str]:
    return [
        f"Excluded {np.sum(~is_finite[families == name])} of the {np.sum(families == name)} "
        f"`{name}` features, which are NaN in training rows whose recording has no `rpm`, "
        "`supply_hz` or bearing fault frequency."
        for name in dict.fromkeys(families[~is_finite])
    ]
