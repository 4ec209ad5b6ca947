"""Figures of each class's first window: its phases, and their encodings as images."""

import numpy as np
import pandas as pd

from motordiag.config import EvaluateParams
from motordiag.layout import SignalLayout, require_layout
from motordiag.plotting.figures import (
    MAX_TRACE_SAMPLES,
    FigureWriter,
    apply_colormap,
    plot_waveforms,
)
from motordiag.studies.core.run import StudyRun
from motordiag.studies.gramian.parameters import Encoding, FeaturizeParams
from motordiag.studies.gramian.study import encode_series
from motordiag.studies.gramian.transforms import compute_paa, rescale_series

PHASE_COUNT = 3
MIN_VALUES = {"rp": 0, "gasf": -1, "gadf": -1, "mtf": 0, "fused": 0}  # every maximum is 1


def plot_inputs(writer: FigureWriter, run: StudyRun) -> None:
    """Write `inputs.png`: the network's input images for each class's first window."""
    features, panels = run.features, {}
    for label, recording_index in run.first_recordings.items():
        inputs = run.pipeline.make_inputs(features.rows[[features.starts[recording_index]]])
        panels[label] = [_convert_to_rgb(batch[0], name) for name, batch in inputs.items()]
    title = f"What the network sees, with {_describe_colours(run)}"
    names = [name.upper() for name in inputs]
    writer.write_image_grid("inputs", title, panels, max_columns=8 // len(names), image_names=names)


def plot_report(
    writer: FigureWriter, run: StudyRun, tables: dict[str, pd.DataFrame], params: EvaluateParams
) -> None:
    """Write `phases.png` and `encodings.png`."""
    layout = require_layout(run.pipeline.window_spec.layout, SignalLayout)
    windows = {
        label: run.windows.rows[run.windows.starts[recording_index]]
        for label, recording_index in run.first_recordings.items()
    }
    phases = {label: window[:PHASE_COUNT, :MAX_TRACE_SAMPLES] for label, window in windows.items()}
    title, channels = "The start of each class's first window", layout.channels[:PHASE_COUNT]
    plot_waveforms(writer, "phases", title, phases, channels, layout.sample_rate)

    feature_params = run.pipeline.get_params(FeaturizeParams)
    encodings: list[Encoding] = ["rp", "gasf", "gadf"]
    # The MTF needs pyts, which is slow to import, so it is shown only if the model uses it.
    if isinstance(run.pipeline.params, FeaturizeParams) and "mtf" in feature_params.inputs:
        encodings.append("mtf")
    panels = {}
    for label, window in windows.items():
        series = _compute_series(window, feature_params)
        panels[label] = [
            _convert_to_rgb(encode_series(series, encoding, feature_params)[0], encoding)
            for encoding in encodings
        ]
    title = f"Encodings of one window of each class, with {_describe_colours(run)}"
    names = [encoding.upper() for encoding in encodings]
    writer.write_image_grid("encodings", title, panels, max_columns=3, image_names=names)


def _compute_series(window: np.ndarray, params: FeaturizeParams) -> np.ndarray:
    """Return `featurize` of one window, but 0 for a constant channel, as other methods allow it."""
    series = compute_paa(window[None], points=params.points)
    is_varying = np.ptp(series[0], axis=-1) > 0
    series[:, ~is_varying] = 0
    if is_varying.any():
        series[:, is_varying] = rescale_series(series[:, is_varying], scope=params.scaling)
    return series[:, :PHASE_COUNT]


def _describe_colours(run: StudyRun) -> str:
    channels = require_layout(run.pipeline.window_spec.layout, SignalLayout).channels
    if len(channels) < PHASE_COUNT:
        return f"{channels[0].name} from dark to bright"
    return "{} in red, {} in green and {} in blue".format(*(channel.name for channel in channels))


def _convert_to_rgb(image: np.ndarray, encoding: str) -> np.ndarray:
    low = MIN_VALUES[encoding]
    if image.shape[-1] < PHASE_COUNT:
        return apply_colormap(image[..., 0], "viridis", low, 1)
    return np.asarray((image[..., :PHASE_COUNT] - low) / (1 - low)).clip(0, 1)
