"""Bearing models of format 1: from a vibration recording to its indicators and its verdict.

Stored models depend on every number that this module and `format1_window` compute.
"""

import json
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from motordiag.bearing.classifier import create_session
from motordiag.bearing.decision import DEAD_SENSOR_REASON
from motordiag.bearing.format1_window import EvidenceSettings, WindowAnalysis
from motordiag.bearing.geometry import (
    FaultOrders,
    complete_fault_orders,
    list_hum_frequencies,
    require_positive,
)
from motordiag.bearing.recording import NOT_FINITE_MESSAGE, check_length, check_sample_rate
from motordiag.errors import MotordiagError
from motordiag.layout import Facts, FrozenModel
from motordiag.verdict import Verdict

# The model's inputs, in order: the fault that each indicates, and the name of its threshold.
# No public ball fault shows a BSF series, so that indicator uses the inner race's threshold.
INDICATORS = (("inner", "inner"), ("outer", "outer"), ("ball", "inner"), ("ball", "cage"))

# Models of release 0.1.0 do not store these. They keep these values.
_UNSTORED_SETTINGS = {
    "speed_harmonics": 6,
    "speed_min_snr": 10,
    "tone_snr_factor": 2,
    "min_running_fraction": 0.5,
    "floor_orders": 2,
    "impact_range_hz": [25, 400],
}


class VerdictSettings(FrozenModel):
    """`settings.verdict` of a model's metadata, under the stored keys."""

    healthy_from: float = Field(gt=0, le=1)
    fault_from: float = Field(gt=0, le=1)
    part_from: float = Field(gt=0.5, le=1)


class BearingSettings(FrozenModel):
    """`settings` of a model's metadata."""

    evidence: EvidenceSettings
    train: dict[str, float]
    verdict: VerdictSettings


@dataclass(frozen=True)
class BearingIndicators:
    """The modulation depths of one recording. The last axis follows `INDICATORS`."""

    windows: np.ndarray  # (windows, 4), without shaft harmonics and hum
    masked: np.ndarray  # (4,), the races' depths with shaft harmonics and hum left in
    unmatched_depth: float  # of impacts at any rate; 0 if any window confirms the stated speed
    is_flat: bool
    is_running: bool

    @property
    def features(self) -> np.ndarray:
        """The model's input (4,): the mean over the windows."""
        return self.windows.mean(axis=0)


class BearingModel:
    """A bearing model of format 1, from the content of its ONNX file. Class 0 is `healthy`."""

    def __init__(self, onnx_bytes: bytes) -> None:
        self._session = create_session(onnx_bytes)
        card = json.loads(self._session.get_modelmeta().custom_metadata_map["motordiag"])
        card["settings"]["evidence"] = _UNSTORED_SETTINGS | card["settings"]["evidence"]
        self.classes: list[str] = card["classes"]
        self.settings = BearingSettings.model_validate(card["settings"])

    def decide(self, indicators: BearingIndicators) -> Verdict:
        """Return the most probable class, or a decline with its reason."""
        unmatched = [indicators.unmatched_depth, 0, 0, 0]  # against the inner race's threshold
        rows = np.vstack([indicators.features, indicators.masked, unmatched, indicators.windows])
        (outputs,) = self._session.run(None, {"features": rows.astype(np.float32)})
        probabilities, best_index = outputs[0], outputs[0].argmax()
        reason = self._get_decline_reason(indicators, *outputs[:3])
        return Verdict(
            label=None if reason else self.classes[best_index],
            confidence=float(probabilities[best_index]),
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
            agreement=float(np.mean(outputs[3:].argmax(axis=1) == best_index)),
            reason=reason,
        )

    def _get_decline_reason(
        self,
        indicators: BearingIndicators,
        probabilities: np.ndarray,
        masked_probabilities: np.ndarray,
        unmatched_probabilities: np.ndarray,
    ) -> str | None:
        thresholds, faults = self.settings.verdict, probabilities[1:]
        if indicators.is_flat:
            return DEAD_SENSOR_REASON
        if faults.sum() >= thresholds.fault_from:
            if faults.max() >= thresholds.part_from:
                return None
            return "the bearing is faulty, but the indicators match more than one part"
        if probabilities[0] < thresholds.healthy_from:
            return (
                f"the {self.classes[1 + faults.argmax()]} fault's indicator is above the threshold "
                "for a healthy bearing and below that for a faulty one"
            )
        if masked_probabilities[1:].sum() >= thresholds.fault_from:
            return (
                f"impacts at the {self.classes[masked_probabilities.argmax()]} fault's frequency "
                "coincide with a shaft harmonic or supply hum: record longer or at another speed"
            )
        if unmatched_probabilities[1:].sum() >= thresholds.fault_from:
            return (
                "there are periodic impacts, but neither they nor any shaft harmonic match the "
                "stated speed: check --rpm"
            )
        if not indicators.is_running:
            return "the spectrum has only noise or hum, and no shaft harmonic: is the motor on?"
        return None


def extract_indicators(
    samples: np.ndarray, *, sample_rate: float, facts: Facts, settings: EvidenceSettings
) -> BearingIndicators:
    """Return the indicators of vibration (channels, samples) in any unit, at `sample_rate` Hz.

    Each is taken from the channel that shows it best. Flat channels are ignored. Raises
    MotordiagError if `facts` lack `rpm`, `bpfo` or `bpfi`, or the recording is unusable.
    """
    windows, orders = _split_windows(samples, sample_rate, facts, settings)
    if not windows:
        zeros = np.zeros(len(INDICATORS))
        return BearingIndicators(zeros[None], zeros, 0, is_flat=True, is_running=False)
    results = [window.compute_fault_indicators(orders) for window in windows]
    is_speed_confirmed = any(window.speed.is_detected for window in windows)
    running_fraction = sum(window.is_running() for window in windows) / len(windows)
    return BearingIndicators(
        windows=np.array([result.values for result in results]),
        masked=np.mean([result.masked for result in results], axis=0),
        unmatched_depth=0 if is_speed_confirmed else windows[0].detect_periodic_impacts(),
        is_flat=False,
        is_running=running_fraction >= settings.min_running_fraction,
    )


def compute_deciding_spectrum(
    samples: np.ndarray, *, sample_rate: float, facts: Facts, settings: EvidenceSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the envelope spectrum of the band and channel with the strongest indicator.

    The arguments are those of `extract_indicators`. The results are the frequencies in Hz and the
    squared modulation depth, both (points,), and empty if every channel is flat. The depth is the
    mean over the windows, and includes the shaft harmonics and hum that the indicators exclude.
    """
    windows, orders = _split_windows(samples, sample_rate, facts, settings)
    if not windows:
        return np.empty(0), np.empty(0)
    results = [window.compute_fault_indicators(orders) for window in windows]
    indicator_index = np.mean([result.values for result in results], axis=0).argmax()
    depths = np.mean([result.by_band[..., indicator_index] for result in results], axis=0)
    channel = settings.average_best_bands(depths).argmax()
    hz = min((result.spectra.hz for result in results), key=len)
    spectra = [result.spectra.power[channel, depths[channel].argmax()] for result in results]
    return hz, np.mean([power[: len(hz)] for power in spectra], axis=0)


def _split_windows(
    samples: np.ndarray, sample_rate: float, facts: Facts, settings: EvidenceSettings
) -> tuple[list[WindowAnalysis], FaultOrders]:
    """Validate the input. Return evenly spaced windows of the channels that are not flat."""
    rpm, orders = require_positive(facts, "rpm"), complete_fault_orders(facts)
    hum_hz = list(list_hum_frequencies(facts, settings.mains_hz))
    _check_sample_rate(sample_rate, orders.bpfi * rpm / 60, settings)
    samples, shaft_hz = np.atleast_2d(samples), rpm / 60
    length = samples.shape[-1]
    min_duration_s = max(settings.min_revolutions / shaft_hz, settings.min_seconds)
    check_length(length, sample_rate, shaft_hz, min_duration_s)
    window_s = max(settings.window_s, settings.window_revolutions / shaft_hz)
    size = min(length, round(window_s * sample_rate))
    starts = np.linspace(0, length - size, min(round(length / size), settings.max_windows))
    windows = [samples[:, start : start + size].astype(float) for start in starts.astype(int)]
    if not np.isfinite(windows).all():
        raise MotordiagError(NOT_FINITE_MESSAGE)
    is_active = [len(np.unique(channel)) >= settings.min_values for channel in np.hstack(windows)]
    if not any(is_active):
        return [], orders
    return [
        WindowAnalysis(window[is_active], sample_rate, rpm, hum_hz, settings) for window in windows
    ], orders


def _check_sample_rate(sample_rate: float, bpfi_hz: float, settings: EvidenceSettings) -> None:
    check_sample_rate(sample_rate, settings.min_sample_rate)
    max_hz = max(high - low for low, high in settings.list_bands(sample_rate)) / 2
    if bpfi_hz >= max_hz:
        raise MotordiagError(
            f"--rpm and --bpfi give a BPFI of {bpfi_hz:.0f} Hz, but at --sample-rate "
            f"{sample_rate:g} the bearing model needs less than {max_hz:g} Hz. Check all three."
        )
