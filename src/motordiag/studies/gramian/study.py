"""The gramian study: recurrence plots and Gramian fields, classified by a multi-input CNN."""

from typing import TYPE_CHECKING, override

import numpy as np

from motordiag.config import EvaluateParams, SignalAcquireParams, SignalWindowParams
from motordiag.layout import Facts, Layout, SignalLayout, require_layout
from motordiag.studies.core.interfaces import FeatureExtractor, Method, Study
from motordiag.studies.gramian import transforms
from motordiag.studies.gramian.parameters import Encoding, FeaturizeParams, TrainParams
from motordiag.transforms.windowing import SignalWindowing

if TYPE_CHECKING:
    import pandas as pd

    from motordiag.models.training import FitResult, InputBuilder, TrainingData
    from motordiag.plotting.figures import FigureWriter
    from motordiag.studies.core.run import StudyRun


def featurize(
    windows: np.ndarray, layout: SignalLayout, facts: Facts, params: FeaturizeParams
) -> np.ndarray:
    """Return each window as a short series in [−1, 1]: (windows, channels, points).

    Its images are `points` times as large, so `make_inputs` computes them for each batch.
    """
    series = transforms.compute_paa(windows, points=params.points)
    return transforms.rescale_series(series, scope=params.scaling)


def make_inputs(rows: np.ndarray, params: FeaturizeParams) -> dict[str, np.ndarray]:
    """Return an image per encoding, or their mean as `fused`."""
    images = {str(encoding): encode_series(rows, encoding, params) for encoding in params.inputs}
    return {"fused": transforms.fuse_images(list(images.values()))} if params.fuse else images


def encode_series(series: np.ndarray, encoding: Encoding, params: FeaturizeParams) -> np.ndarray:
    """Return images (rows, points, points, channels) of `series` (rows, channels, points)."""
    match encoding:
        case "rp":
            return transforms.compute_recurrence_plot(
                series,
                threshold=params.rp_threshold,
                dimension=params.rp_dimension,
                delay=params.rp_delay,
            )
        case "mtf":
            return transforms.compute_mtf(series, bins=params.mtf_bins)
        case "gasf":
            return transforms.compute_gasf(series)
        case "gadf":
            return transforms.compute_gadf(series)


def _fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    from motordiag.studies.gramian import network

    return network.fit(data, params, make_inputs)


class GramianStudy(Study[SignalWindowParams, TrainParams, EvaluateParams]):
    """Classifies windows of a few supply cycles."""

    kinds = ("signal",)
    acquire_params_type = SignalAcquireParams
    window_params_type = SignalWindowParams
    evaluate_params_type = EvaluateParams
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
    )

    @override
    def make_windowing(
        self, source: Layout, params: SignalWindowParams
    ) -> SignalWindowing[SignalWindowParams]:
        return SignalWindowing(require_layout(source, SignalLayout), params)

    @override
    def plot_inputs(self, writer: FigureWriter, run: StudyRun) -> None:
        from motordiag.studies.gramian import plots

        plots.plot_inputs(writer, run)

    @override
    def plot_report(
        self,
        writer: FigureWriter,
        run: StudyRun,
        tables: dict[str, pd.DataFrame],
        params: EvaluateParams,
    ) -> None:
        from motordiag.studies.gramian import plots

        plots.plot_report(writer, run, tables, params)


STUDY = GramianStudy()
