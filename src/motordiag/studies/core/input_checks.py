"""Why a model declines a recording. `diagnose` and `evaluate` share these checks."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from motordiag.config import NoveltyParams
from motordiag.layout import Facts, Kind, Layout
from motordiag.models.novelty import NoveltyDetector, NoveltyScore
from motordiag.studies.core.card import ModelCard
from motordiag.studies.core.fact_check import SPEED_FACTS, FactViolation
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.range_check import RangeViolation, embed_profiles

_WRONG_SIGNAL = "is it noise, another kind of signal, or the wrong sample rate?"
_SHAPE = "the spectrum of {channel} has another shape ({size:.0f} dB off): " + _WRONG_SIGNAL
_SCENE = "the heat distribution differs: is it a photograph, noise or another view of the machine?"
_STUCK = "{channel} is stuck or clipped: is its sensor dead?"
# For each measure, the message for a value below the training range, and for one above it.
_VIOLATION_MESSAGES = {
    "stuck": ("{channel} varies more freely: is it another kind of signal?", _STUCK),
    "level": (
        "{channel} is {size:.0f} dB weaker: is the motor stopped, the sensor dead or --unit wrong?",
        "{channel} is {size:.0f} dB stronger: is it another kind of signal, or --unit wrong?",
    ),
    "lines": (
        "{channel} lacks the spectral lines of a running motor: is it only noise?",
        "{channel} has far clearer lines: is it another kind of signal?",
    ),
    "beyond_hum": (
        "{channel} holds only noise and mains hum: is the motor stopped?",
        "{channel} has far clearer lines beside the supply's: is it another kind of signal?",
    ),
    "flatness": (
        "{channel} is much more like a pure tone: is it hum, or another kind of signal?",
        "{channel} is much more like noise: " + _WRONG_SIGNAL,
    ),
    "floor": (
        "{channel} is {size:.0f} dB weaker between its lines: is the motor stopped?",
        "{channel} is {size:.0f} dB stronger between its lines: " + _WRONG_SIGNAL,
    ),
    "shape": (_SHAPE, _SHAPE),
    "contrast": (
        "the frame is almost uniform: is the motor cold, the camera dead, or is it only noise?",
        "the frame has far more contrast: is it a photograph, or on another temperature scale?",
    ),
    "scene": (_SCENE, _SCENE),
    "background": (
        "the background is {size:.0f} levels colder: is it on another temperature scale?",
        "the background is {size:.0f} levels warmer: is it a photograph, or on another scale?",
    ),
}
_NOVELTY_CAUSES: dict[Kind, str] = {
    "signal": "another fault, load or machine. Check --unit, the gain and the order of --channels",
    "frames": "another fault, view or machine. Check the camera's position and temperature scale",
    "features": "another fault, load or machine. Check the columns' units",
}
MAX_RECHECK_WINDOWS = 16  # bounds the time that the corrections below take
STANDARD_GRAVITY = 9.80665


class Correction(NamedTuple):
    """Undoes one mistake in a signal's calibration or wiring."""

    description: str  # of the corrected signal
    remedy: str
    min_improvement: float  # the factor by which it must reduce the distance
    gain: float = 1
    channel_order: slice | list[int] = slice(None)


class NoveltyAccumulator:
    """What the out-of-distribution check needs of a recording, gathered a block at a time."""

    def __init__(self, model: OnnxModel, facts: Facts, profiles: np.ndarray) -> None:
        self._model, self._facts = model, facts
        self._profile = profiles.mean(axis=0, keepdims=True, dtype=float)
        self._probability_sum = self._embedding_sum = np.zeros(1)
        self._window_count = 0
        self._first_windows: list[np.ndarray] = []

    def add(self, windows: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Add disjoint `windows` and their feature `rows`. Return probabilities (rows, classes)."""
        probabilities, embeddings = self._model.predict(rows)
        embeddings = embeddings.reshape(len(windows), -1)
        self._probability_sum = self._probability_sum + probabilities.sum(axis=0, dtype=float)
        self._embedding_sum = self._embedding_sum + embeddings.sum(axis=0, dtype=float)
        self._window_count += len(windows)
        self._first_windows += list(
            windows[: MAX_RECHECK_WINDOWS - len(self._first_windows)].copy()
        )
        return probabilities

    def check_novelty(self) -> str | None:
        """Return the reason to decline the recording for its distance to its class, if any."""
        if (detector := self._model.novelty_detector) is None:
            return None
        label, score = self._score(detector)
        if score.distance > score.limit:
            kind = self._model.pipeline.segmenter.source.kind
            family = f", mostly in the `{score.block_name}` features" if score.block_name else ""
            return (
                f"out of distribution: its distance to the most probable class, {label}, is "
                f"{score.distance / score.limit:.3g} times the limit{family}. It may be "
                f"{_NOVELTY_CAUSES[kind]}, or train with recordings like it"
            )
        if score.distance < detector.params.recheck_from:
            return None
        return self._check_corrections(detector, label)

    def _check_corrections(self, detector: NoveltyDetector, label: str) -> str | None:
        """A mistake can turn one class into another, as rotating the phases moves a stator fault.

        The result is then within the limit, but the corrected signal fits its own class better.
        """
        corrections = _list_corrections(self._model.pipeline.window_spec.layout, detector.params)
        if not corrections:
            return None

        def score_corrected(correction: Correction) -> tuple[str, NoveltyScore]:
            order, gain = correction.channel_order, correction.gain
            windows = gain * np.array(self._first_windows)[:, order]
            summary = NoveltyAccumulator(self._model, self._facts, self._profile[:, order])
            summary.add(windows, self._model.pipeline.extract_features(windows, self._facts))
            return summary._score(detector, gain)

        is_complete = len(self._first_windows) == self._window_count
        _, original = (
            self._score(detector) if is_complete else score_corrected(Correction("", "", 1))
        )
        results = [(correction, *score_corrected(correction)) for correction in corrections]
        correction, other_label, best = min(results, key=lambda result: result[2].distance)
        improvement = original.distance / best.distance if best.distance else np.inf
        if other_label == label or improvement < correction.min_improvement:
            return None
        return (
            f"it resembles {label}, but {correction.description} it is {improvement:.2g} times "
            f"closer to {other_label}. {correction.remedy}"
        )

    def _score(self, detector: NoveltyDetector, gain: float = 1) -> tuple[str, NoveltyScore]:
        card, class_index = self._model.card, int(self._probability_sum.argmax())
        profile = embed_profiles(self._profile, card.pipeline.segmenter.source.kind, gain)
        return card.classes[class_index], detector.score(
            np.append(self._embedding_sum / self._window_count, profile),
            class_index=class_index,
            window_count=self._window_count,
            log_speed=card.fact_check.get_log_speed(self._facts),
        )


def check_input(card: ModelCard, profiles: np.ndarray, facts: Facts) -> str | None:
    """Return the reason to decline a recording for its `facts` or its `profiles`, if any."""
    if fact_violation := card.fact_check.find_violation(facts):
        return _format_fact_violation(fact_violation)
    source = card.pipeline.segmenter.source
    violation = card.range_check.find_violation(profiles, source.kind)
    return _format_range_violation(violation, source) if violation else None


def _list_corrections(layout: Layout, params: NoveltyParams) -> list[Correction]:
    if layout.kind != "signal":
        return []
    sensors, ratio = [channel.sensor for channel in layout.channels], params.recheck_ratio
    corrections = [
        Correction(f"at {name} the gain", "Check the sensor's sensitivity and range", ratio, gain)
        for name, gain in [("half", 0.5), ("twice", 2)]
    ]
    if {"vibration", None} & set(sensors):
        corrections += [
            Correction(f"converted from {units}", "State --unit", params.unit_recheck_ratio, gain)
            for units, gain in [
                ("m/s² to g", 1 / STANDARD_GRAVITY),
                ("g to m/s²", STANDARD_GRAVITY),
            ]
        ]
    phases = [index for index, sensor in enumerate(sensors) if sensor in ("current", None)]
    remedy = "Check the wiring, or give the order in --channels"
    for permutation in list(permutations(phases))[1:] if len(phases) == 3 else []:
        order = np.arange(len(sensors))
        order[phases] = permutation
        description = f"with its channels as {', '.join(layout.channels[i].name for i in order)}"
        corrections.append(Correction(description, remedy, ratio, channel_order=order.tolist()))
    return corrections


def _format_fact_violation(violation: FactViolation) -> str:
    name, value, limits = violation
    low, high = limits.trained
    trained = f"{low:g}" if low == high else f"{low:g} to {high:g}"
    if name == "rpm" and limits.accepts(60 * value):
        remedy = f"If it is in Hz, state {60 * value:g}"
    elif name in SPEED_FACTS:
        remedy = "Check the value, or train with recordings at that speed"
    else:
        remedy = "State it in multiples of shaft speed, or train with recordings of that bearing"
    return f"`{name}` is {value:g}, but the model was trained at {trained}. {remedy}"


def _format_range_violation(violation: RangeViolation, layout: Layout) -> str:
    """Return the reason for declining a recording of `layout`, with its likely causes."""
    if layout.kind == "features":
        return "unlike the training data, the table's values are of another magnitude"
    channel = layout.channels[violation.channel].name if layout.kind == "signal" else ""
    template = _VIOLATION_MESSAGES[violation.measure][violation.distance > 0]
    message = template.format(channel=channel, size=abs(violation.distance))
    return f"unlike the training data, {message}"
