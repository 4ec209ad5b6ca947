"""The thermal study: the relevant heating areas of infrared frames, classified by a CNN."""

from dataclasses import replace
from typing import TYPE_CHECKING, override

import numpy as np

from motordiag.config import FrameAcquireParams, FrameWindowParams
from motordiag.layout import Facts, FrameLayout, Layout, require_layout
from motordiag.studies.core.interfaces import FeatureExtractor, Method, Study
from motordiag.studies.thermal.parameters import (
    FeaturizeParams,
    Perturbation,
    ThermalEvaluateParams,
    TrainParams,
)
from motordiag.transforms.heat import extract_heating_areas, perturb_frames
from motordiag.transforms.resampling import resize_frames
from motordiag.transforms.windowing import FrameWindowing

if TYPE_CHECKING:
    import pandas as pd

    from motordiag.evaluation.scoring import FoldPredictions
    from motordiag.models.training import FitResult, InputBuilder, TrainingData
    from motordiag.plotting.figures import FigureWriter
    from motordiag.studies.core.run import Fold, StudyRun


def featurize(
    frames: np.ndarray, layout: FrameLayout, facts: Facts, params: FeaturizeParams
) -> np.ndarray:
    """Return each frame's relevant heating areas, as uint8 levels (frames, height, width)."""
    if params.rha:
        frames = extract_heating_areas(frames, alpha=params.alpha, seed_size=params.seed_size)
    height, width = (max(1, side // params.shrink) for side in frames.shape[1:])
    return resize_frames(frames, height=height, width=width)


def make_inputs(rows: np.ndarray, params: FeaturizeParams) -> dict[str, np.ndarray]:
    """Return `image`: unscaled float32 levels (rows, height, width, 1)."""
    return {"image": rows.astype(np.float32, copy=False)[..., None]}


def _fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    from motordiag.studies.thermal import network

    return network.fit(data, params, make_inputs)


def _predict_perturbed(fold: Fold, perturbation: Perturbation, seed: int) -> np.ndarray:
    """Noise and blur apply to the frame as the camera gives it, before feature extraction."""
    rng, frames = np.random.default_rng(seed), fold.evaluated_run.windows.rows
    parts = []
    for chunk in frames.iter_chunks(fold.test_rows):
        perturbed = perturb_frames(
            frames[chunk],
            rng,
            sigma=perturbation.sigma,
            mean=perturbation.mean,
            blur=perturbation.blur,
        )
        parts.append(
            fold.model.predict_proba(fold.run.pipeline.extract_features(perturbed, Facts()))
        )
    return np.concatenate(parts)


class ThermalStudy(Study[FrameWindowParams, TrainParams, ThermalEvaluateParams]):
    """Scores each model on clean frames and under each perturbation."""

    kinds = ("frames",)
    acquire_params_type = FrameAcquireParams
    window_params_type = FrameWindowParams
    evaluate_params_type = ThermalEvaluateParams
    paper = Method(
        features=FeatureExtractor(
            params_type=FeaturizeParams,
            featurize=featurize,
            make_inputs=make_inputs,
            preserves_amplitude=False,
        ),
        params_type=TrainParams,
        fit=_fit,
        is_network=True,
        estimate_memory=lambda params: 2e9 if params.network == "paper" else 8e9,
    )

    @override
    def make_windowing(self, source: Layout, params: FrameWindowParams) -> FrameWindowing:
        return FrameWindowing(require_layout(source, FrameLayout), params)

    @override
    def predict_fold(self, fold: Fold, params: ThermalEvaluateParams) -> list[FoldPredictions]:
        clean = fold.predict_test_rows()
        return [clean] + [
            replace(
                clean,
                perturbation=name,
                probabilities=_predict_perturbed(fold, perturbation, params.seed),
            )
            for name, perturbation in params.perturbations.items()
        ]

    @override
    def plot_inputs(self, writer: FigureWriter, run: StudyRun) -> None:
        from motordiag.studies.thermal import plots

        plots.plot_inputs(writer, run)

    @override
    def plot_report(
        self,
        writer: FigureWriter,
        run: StudyRun,
        tables: dict[str, pd.DataFrame],
        params: ThermalEvaluateParams,
    ) -> None:
        from motordiag.studies.thermal import plots

        plots.plot_report(writer, run, tables, params)


STUDY = ThermalStudy()
