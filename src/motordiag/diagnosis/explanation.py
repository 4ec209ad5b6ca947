"""A predictor's interface, and the explanation of a verdict by perturbing the graph's input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from motordiag.datasets.inputs import DiagnosisInput
from motordiag.layout import Channel, Sensor
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.verdict import Verdict

OCCLUSION_CELLS = 12  # along each side; a patch covers two by two cells
INTERPOLATION_STEPS = 256
MAX_LOG_ODDS = 60  # float32 probabilities underflow at 87
WELCH_SEGMENT_S = 2
MAX_SPECTRUM_DURATION_S = 60  # from the end of a recording


class HeatMap(NamedTuple):
    """An occlusion map, which is stretched over `image`. Both are (height, width)."""

    title: str
    image: np.ndarray
    effect: np.ndarray  # in log-odds; positive where it supports the most probable class


class FeatureEffects(NamedTuple):
    """A value for each feature by name, the most important first."""

    axis_label: str
    values: dict[str, float]


class PowerSpectrum(NamedTuple):
    """`power` at `frequencies_hz`, both (points,). `sensor` selects the frequencies to mark."""

    title: str
    sensor: Sensor | None
    frequencies_hz: np.ndarray
    power: np.ndarray


@dataclass(frozen=True)
class Explanation:
    """What `--explain` plots for one verdict."""

    attribution: list[HeatMap] | FeatureEffects
    spectra: list[PowerSpectrum]


class InputRejectedError(Exception):
    """The recording is valid, but outside this model's domain. The message is the reason."""


class Predictor(Protocol):
    """Runs one kind of model file."""

    classes: tuple[str, ...]
    is_simulated: bool
    needs_method_file: bool

    def predict(self, recording: DiagnosisInput) -> tuple[Verdict, Callable[[], Explanation]]:
        """Return the verdict, and a function that computes its explanation, which is slow."""


def compute_feature_effects(model: OnnxModel, row: np.ndarray, class_index: int) -> FeatureEffects:
    """Return the log-odds that each feature of the vector `row` adds for `class_index`.

    An effect is the mean of two: resetting the feature to its training mean, and setting only it.
    The second is still visible where the other features alone make the model certain.
    """
    means, names = model.card.feature_means, model.pipeline.feature_names
    columns = [names.index(name) for name in means]
    baseline = row.copy()
    baseline[columns] = list(means.values())

    # Underflowed probabilities do not respond, so both ends move inwards until they are finite.
    path = np.linspace(baseline, row, INTERPOLATION_STEPS, dtype=row.dtype)
    magnitudes = np.abs(_compute_log_odds(model.predict_proba(path), class_index))
    first, last = path[magnitudes <= max(MAX_LOG_ODDS, magnitudes.min())][[0, -1]]

    def compute_changes(start: np.ndarray, step: np.ndarray) -> np.ndarray:
        rows = np.repeat(start[None], len(columns) + 1, axis=0)
        rows[range(1, len(rows)), columns] += step[columns]
        log_odds = _compute_log_odds(model.predict_proba(rows), class_index)
        return np.asarray(log_odds[1:] - log_odds[0])

    changes = (compute_changes(first, row - baseline) - compute_changes(last, baseline - row)) / 2
    effects = sorted(zip(means, changes.tolist(), strict=True), key=lambda item: -abs(item[1]))
    axis_label = f"log-odds that the feature adds for {model.card.classes[class_index]}"
    return FeatureEffects(axis_label, dict(effects))


def compute_heat_maps(model: OnnxModel, row: np.ndarray, class_index: int) -> list[HeatMap]:
    """Return a map for each input image of `row`, whose patches in turn take the image's median."""
    inputs = model.make_inputs(row[None])

    def predict_log_odds(name: str, image: np.ndarray) -> float:
        probabilities = model.run_graph(inputs | {name: image.reshape(inputs[name].shape)})
        return float(_compute_log_odds(probabilities, class_index)[0])

    heat_maps = []
    for name, batch in inputs.items():
        size = (row if model.takes_vectors else np.atleast_2d(batch[0])).shape[:2]
        image = batch.reshape(*size, -1)
        reference, median = predict_log_odds(name, image), np.median(image, axis=(0, 1))
        effect, counts = np.zeros((2, *size))
        for patch in product(*map(_list_patch_slices, size)):
            occluded = image.copy()
            occluded[patch] = median
            effect[patch] += reference - predict_log_odds(name, occluded)
            counts[patch] += 1
        heat_maps.append(HeatMap(name, image.mean(axis=-1), effect / counts))
    return heat_maps


def compute_sensor_spectra(
    samples: np.ndarray, channels: Sequence[Channel], *, sample_rate: float, max_hz: float
) -> list[PowerSpectrum]:
    """Return Welch's spectrum of each sensor's first channel in (channels, samples)."""
    from scipy.signal import welch

    spectra: dict[Sensor | None, PowerSpectrum] = {}
    recent = samples[:, -round(MAX_SPECTRUM_DURATION_S * sample_rate) :]
    segment_size = min(recent.shape[1], round(WELCH_SEGMENT_S * sample_rate))
    for channel, values in zip(channels, recent, strict=True):
        if channel.sensor not in spectra:
            hz, power = welch(values.astype(float), sample_rate, nperseg=segment_size)
            title, is_shown = f"Spectrum of {channel.name}", hz <= max_hz
            spectra[channel.sensor] = PowerSpectrum(
                title, channel.sensor, hz[is_shown], power[is_shown]
            )
    return list(spectra.values())


def _list_patch_slices(length: int) -> list[slice]:
    edges = np.unique(np.linspace(0, length, OCCLUSION_CELLS + 1).round().astype(int))
    return [slice(*pair) for pair in zip(edges, edges[2:], strict=False)] or [slice(None)]


def _compute_log_odds(probabilities: np.ndarray, class_index: int) -> np.ndarray:
    """Return (rows,) log-odds, which unlike a probability still vary near certainty."""
    positive = probabilities.astype(float) + np.finfo(np.float32).tiny
    others = np.delete(positive, class_index, axis=1).sum(axis=1)
    return np.asarray(np.log(positive[:, class_index] / others))
