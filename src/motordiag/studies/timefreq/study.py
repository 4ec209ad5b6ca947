"""The timefreq study: time-frequency images and their 2D-DOST, classified by a light CNN."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, override

import numpy as np

from motordiag.arrays import CHUNK_BYTES, ArrayLike
from motordiag.config import EvaluateParams, SignalAcquireParams
from motordiag.layout import Facts, Layout, SignalLayout, require_layout
from motordiag.studies.core.interfaces import FeatureExtractor, Method, Study
from motordiag.studies.timefreq.images import render_images
from motordiag.studies.timefreq.parameters import FeaturizeParams, PreprocessParams, TrainParams
from motordiag.studies.timefreq.transforms import compute_fsst, compute_music, compute_stft
from motordiag.transforms.windowing import SignalWindowing, find_channel_indices

if TYPE_CHECKING:
    import pandas as pd

    from motordiag.models.training import FitResult, InputBuilder, TrainingData
    from motordiag.plotting.figures import FigureWriter
    from motordiag.studies.core.run import StudyRun

SIGNALS_PER_BLOCK = 6  # the FSST of a signal takes 130 times its memory


class NormalizedWindowing(SignalWindowing[PreprocessParams]):
    """Windows of a recording that is first scaled, as a whole, to [−1, 1]."""

    @override
    def iter_windows(self, recording: ArrayLike) -> Iterator[np.ndarray]:
        channels = find_channel_indices(self.source, self.params)
        step = CHUNK_BYTES // (4 * len(channels))
        starts = range(self.skipped_samples, recording.shape[1], step)
        parts = (recording[channels, start : start + step] for start in starts)
        extremes = np.array([(part.min(axis=1), part.max(axis=1)) for part in parts])
        low, high = extremes[:, 0].min(axis=0)[:, None], extremes[:, 1].max(axis=0)[:, None]
        midpoint = 0 if self.params.remove_mean else (high + low) / 2
        half_range = np.where(high > low, (high - low) / 2, 1)
        # Scaling commutes with resampling and windowing, so it can come last and stream.
        return ((block - midpoint) / half_range for block in super().iter_windows(recording))


def featurize(
    windows: np.ndarray, layout: SignalLayout, facts: Facts, params: FeaturizeParams
) -> np.ndarray:
    """Return an image of each channel of each window: (windows × channels, size, size, depth)."""
    signals = windows.reshape(-1, windows.shape[-1])
    blocks = np.split(signals, range(SIGNALS_PER_BLOCK, len(signals), SIGNALS_PER_BLOCK))
    return np.concatenate([render_power(compute_power(block, params), params) for block in blocks])


def compute_power(signals: np.ndarray, params: FeaturizeParams) -> np.ndarray:
    """Return the power (signals, frequencies, times) of (signals, samples) under the transform."""
    window, hop = params.window, params.hop
    match params.transform:
        case "stft":
            return compute_stft(signals, window=window, hop=hop)
        case "cwt":
            from motordiag.studies.timefreq.wavelets import compute_cwt  # slow to import

            return compute_cwt(
                signals, wavelet=params.wavelet, scales=params.scales, times=params.size
            )
        case "fsst":
            return compute_fsst(signals, window=window, beta=params.fsst_beta, hop=params.fsst_hop)
        case "music":
            order, grid = params.music_order, params.music_grid
            return compute_music(signals, window=window, hop=hop, order=order, grid=grid)


def render_power(power: np.ndarray, params: FeaturizeParams) -> np.ndarray:
    """Return the result of `compute_power` as images (signals, size, size, depth)."""
    return render_images(
        power,
        size=params.size,
        range_db=params.range_db,
        image=params.image,
        rendering=params.dost_rendering,
        clip=params.dost_clip,
    )


def make_inputs(rows: np.ndarray, params: FeaturizeParams) -> dict[str, np.ndarray]:
    """Return `image`: float32 (rows, size, size, depth)."""
    return {"image": rows.astype(np.float32)}


def _fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    from motordiag.studies.timefreq import network

    return network.fit(data, params, make_inputs)


class TimefreqStudy(Study[PreprocessParams, TrainParams, EvaluateParams]):
    """Classifies each channel of a window separately."""

    kinds = ("signal",)
    acquire_params_type = SignalAcquireParams
    window_params_type = PreprocessParams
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
        estimate_memory=lambda params: 1.2e9,
    )

    @override
    def make_windowing(
        self, source: Layout, params: PreprocessParams
    ) -> SignalWindowing[PreprocessParams]:
        windowing_type = NormalizedWindowing if params.normalise else SignalWindowing
        return windowing_type(require_layout(source, SignalLayout), params)

    @override
    def plot_inputs(self, writer: FigureWriter, run: StudyRun) -> None:
        from motordiag.studies.timefreq import plots

        plots.plot_inputs(writer, run)

    @override
    def plot_report(
        self,
        writer: FigureWriter,
        run: StudyRun,
        tables: dict[str, pd.DataFrame],
        params: EvaluateParams,
    ) -> None:
        from motordiag.studies.timefreq import plots

        plots.plot_report(writer, run, tables, params)


STUDY = TimefreqStudy()
