"""The ensemble study: statistical indicators, genetic selection and bagged SVMs."""

from dataclasses import replace
from typing import TYPE_CHECKING, override

import numpy as np

from motordiag.config import SignalAcquireParams, SignalWindowParams
from motordiag.layout import Facts, Layout, SignalLayout, TableLayout, require_layout
from motordiag.studies.core.interfaces import FeatureExtractor, Method, Study
from motordiag.studies.ensemble.parameters import (
    EnsembleEvaluateParams,
    FeaturizeParams,
    TrainParams,
)
from motordiag.studies.ensemble.transforms import INDICATORS, compute_indicators
from motordiag.transforms.windowing import SignalWindowing, TableWindowing, Windowing

if TYPE_CHECKING:
    import pandas as pd

    from motordiag.evaluation.scoring import FoldPredictions
    from motordiag.models.training import FitResult, InputBuilder, TrainingData
    from motordiag.plotting.figures import FigureWriter
    from motordiag.studies.core.run import Fold, StudyRun


def featurize(
    windows: np.ndarray, layout: SignalLayout, facts: Facts, params: FeaturizeParams
) -> np.ndarray:
    """Return the eight indicators of each channel, as (windows, channels × 8)."""
    indicators = compute_indicators(
        windows,
        entropy=params.entropy,
        bins=params.entropy_bins,
        order=params.entropy_order,
        tolerance=params.entropy_tolerance,
    )
    return indicators.reshape(len(windows), -1)


def get_feature_names(layout: SignalLayout, params: FeaturizeParams) -> tuple[str, ...]:
    """Return `<channel>/<indicator>` for each column of `featurize`."""
    return tuple(f"{channel.name}/{name}" for channel in layout.channels for name in INDICATORS)


def compute_overfitting_rate(
    targets: np.ndarray, predictions: np.ndarray, *, test_error: float
) -> float:
    """Return Efron and Tibshirani's (1997) relative overfitting rate, from the training rows.

    It is 0 where `test_error` is no worse than the training error, and 1 where it reaches the
    error of the same predictions in random order.
    """
    training_error = np.mean(targets != predictions)
    chance_error = 1 - sum(
        np.mean(targets == k) * np.mean(predictions == k) for k in np.unique(targets)
    )
    if test_error <= training_error or chance_error <= training_error:
        return 0.0
    return float(min(1, (test_error - training_error) / (chance_error - training_error)))


def _fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    from motordiag.studies.ensemble import selection

    return selection.fit(data, params, make_inputs)


class EnsembleStudy(Study[SignalWindowParams, TrainParams, EnsembleEvaluateParams]):
    """Also accepts published feature tables, and reports the relative overfitting rate."""

    kinds = ("signal", "features")
    acquire_params_type = SignalAcquireParams
    window_params_type = SignalWindowParams
    evaluate_params_type = EnsembleEvaluateParams
    paper = Method(
        features=FeatureExtractor(
            params_type=FeaturizeParams,
            featurize=featurize,
            get_names=get_feature_names,
            preserves_amplitude=False,
        ),
        params_type=TrainParams,
        fit=_fit,
    )

    @override
    def make_windowing(self, source: Layout, params: SignalWindowParams) -> Windowing:
        if isinstance(source, TableLayout):
            return TableWindowing(source, params)
        return SignalWindowing(require_layout(source, SignalLayout), params)

    @override
    def predict_fold(self, fold: Fold, params: EnsembleEvaluateParams) -> list[FoldPredictions]:
        test, test_targets = fold.predict_test_rows(), fold.tested_splitter.targets[fold.test_rows]
        rate = compute_overfitting_rate(
            fold.run.splitter.targets[fold.split.train],
            fold.run.predict_rows(fold.model, fold.split.train).argmax(axis=1),
            test_error=float(np.mean(test.probabilities.argmax(axis=1) != test_targets)),
        )
        return [replace(test, extras={"overfitting_rate": rate})]

    @override
    def plot_report(
        self,
        writer: FigureWriter,
        run: StudyRun,
        tables: dict[str, pd.DataFrame],
        params: EnsembleEvaluateParams,
    ) -> None:
        from motordiag.studies.ensemble import plots

        plots.plot_report(writer, run, tables, params)


STUDY = EnsembleStudy()
