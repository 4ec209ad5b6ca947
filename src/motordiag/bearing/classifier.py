"""Name a bearing's fault, clear the bearing, or decline."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from motordiag.bearing.decision import DEAD_SENSOR_REASON, Decision, WindowDecision, decide
from motordiag.bearing.parameters import BearingSettings
from motordiag.bearing.recording import RecordingMeasurement, SignalSource, measure_recording
from motordiag.bearing.series import PARTS
from motordiag.layout import Channel, Facts
from motordiag.readers.units import infer_sensor, is_velocity_or_displacement
from motordiag.verdict import Verdict

MODEL_PATH = Path(__file__).with_name("bearing.onnx")
CLASSES = ("healthy", *PARTS)


@dataclass(frozen=True, kw_only=True)
class BearingVerdict(Verdict):
    """A verdict with the measurements behind it."""

    strength: float | None = None  # the strongest indicator over its limit, if any could be read
    impact_order: float | None = None  # of the strongest periodic impacts, if they matter
    is_speed_measured: bool = False  # or else `speed_rpm` is the stated one
    decision: Decision | None = field(default=None, repr=False, compare=False)

    @property
    def has_impacts(self) -> bool:
        """Whether an indicator is over its limit, even if no part could be named."""
        return self.strength is not None and self.strength >= 1


class BearingClassifier:
    """A bearing model file of format 2."""

    def __init__(self, onnx_bytes: bytes) -> None:
        self._session = create_session(onnx_bytes)
        card = json.loads(self._session.get_modelmeta().custom_metadata_map["motordiag"])
        self.depth_limit = float(card["depth_limit"])
        self.settings = BearingSettings.model_validate(card["settings"])

    def classify(
        self,
        samples: SignalSource,
        *,
        sample_rate: float,
        facts: Facts,
        channels: Sequence[Channel] = (),
    ) -> BearingVerdict:
        """Return the verdict on (channels, samples); see `classify_bearing`."""
        indices, unit = select_channels(channels) if channels else (None, None)
        if indices == []:
            sensor = channels[0].sensor or infer_sensor(channels[0].unit)
            reason = f"it is {sensor}, but the bearing model needs vibration"
            return BearingVerdict(reason=reason, speed_rpm=facts.rpm)
        recording = measure_recording(
            samples,
            sample_rate=sample_rate,
            facts=facts,
            settings=self.settings.analysis,
            channel_indices=indices,
        )
        return self.classify_measurement(recording, non_acceleration_unit=unit)

    def classify_measurement(
        self, recording: RecordingMeasurement, *, non_acceleration_unit: str | None = None
    ) -> BearingVerdict:
        """Return the verdict on a recording that was measured with this model's settings."""
        if not recording.windows:
            return BearingVerdict(reason=DEAD_SENSOR_REASON, speed_rpm=60 * recording.nominal_hz)
        decision = decide(
            recording,
            depth_limit=self.depth_limit,
            settings=self.settings.decision,
            non_acceleration_unit=non_acceleration_unit,
        )
        # Without another tone or a part's impacts, a peak at the mains frequency is hum.
        speeds = [
            w.window.spectrum.speed
            for w in decision.windows
            if w.window.statistics.is_running or w.parts
        ]
        measured_hz = [speed.frequency_hz for speed in speeds if speed.is_detected]
        speed_rpm = 60 * float(np.median(measured_hz or [recording.nominal_hz]))
        rows = np.array([_list_features(w) for w in (decision.deciding, *decision.windows)], "f4")
        probabilities, *by_window = self._session.run(None, {"features": rows})[0]
        best = probabilities.argmax()
        return BearingVerdict(
            label=decision.label,
            reason=decision.reason,
            confidence=float(probabilities[best]),
            probabilities=dict(zip(CLASSES, probabilities.tolist(), strict=True)),
            agreement=float(np.mean(np.argmax(by_window, axis=1) == best)),
            strength=decision.strength,
            impact_order=self._select_impact_order(decision),
            speed_rpm=speed_rpm,
            is_speed_measured=bool(measured_hz),
            decision=decision,
            notes=_list_notes(decision.label, speed_rpm, recording, is_measured=bool(measured_hz)),
        )

    def _select_impact_order(self, decision: Decision) -> float | None:
        deciding = decision.deciding
        if decision.label in ("inner", "outer"):
            return deciding.window.impacts.by_part[decision.label].order
        is_notable = deciding.impact_strength >= self.settings.decision.healthy_fraction
        return deciding.impacts.order if is_notable and decision.strength is not None else None


def create_session(onnx_bytes: bytes) -> onnxruntime.InferenceSession:
    """Return a session on one thread: the graph is tiny, and idle threads spin."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx_bytes, options, providers=["CPUExecutionProvider"])


def select_channels(channels: Sequence[Channel]) -> tuple[list[int], str | None]:
    """Return the indices of the channels to analyse, and their unit if it is no acceleration's.

    Channels that may be acceleration come first; velocity and displacement are the fallback.
    """
    vibration = [
        index
        for index, channel in enumerate(channels)
        if (channel.sensor or infer_sensor(channel.unit)) in ("vibration", None)
    ]
    acceleration = [i for i in vibration if not is_velocity_or_displacement(channels[i].unit)]
    if acceleration or not vibration:
        return acceleration, None
    return vibration, channels[vibration[0]].unit


def _list_notes(
    label: str | None, speed_rpm: float, recording: RecordingMeasurement, *, is_measured: bool
) -> tuple[str, ...]:
    stated_rpm = 60 * recording.nominal_hz
    speed = (
        f"shaft speed {speed_rpm:,.0f} rpm, measured from the signal ({stated_rpm:,.0f} stated)"
        if is_measured
        else f"shaft speed {stated_rpm:,.0f} rpm as stated, since no shaft peak was found near it"
    )
    return ("no bearing fault found", speed) if label == "healthy" else (speed,)


def _list_features(window: WindowDecision) -> list[float]:
    """Return the graph's input: each part's strength, then that of unexplained impacts."""
    unexplained = 0 if window.parts else max(window.impact_strength, window.kurtosis_strength)
    return [*(window.part_strengths[part] for part in PARTS), unexplained]


@cache
def load_shipped_model() -> BearingClassifier:
    """Return the model that ships with the package."""
    return BearingClassifier(MODEL_PATH.read_bytes())


def classify_bearing(
    samples: SignalSource, *, sample_rate: float, facts: Facts, channels: Sequence[Channel] = ()
) -> BearingVerdict:
    """Return the built-in model's verdict on (channels, samples) of vibration from one bearing.

    `samples` may be a lazy signal; all of it is read, a window at a time. `facts` needs `rpm`.
    `channels` gives each row's sensor and unit, if known: currents and flux are ignored, and
    velocity or displacement is never `healthy`. Raises MotordiagError for unusable input.
    """
    return load_shipped_model().classify(
        samples, sample_rate=sample_rate, facts=facts, channels=channels
    )
