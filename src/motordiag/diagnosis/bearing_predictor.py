"""Diagnoses a recording with the built-in bearing model, or with a stored copy of its file."""

from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np

from motordiag.bearing.classifier import CLASSES, BearingClassifier, select_channels
from motordiag.bearing.decision import PART_NAMES
from motordiag.bearing.format1 import (
    INDICATORS,
    BearingModel,
    compute_deciding_spectrum,
    extract_indicators,
)
from motordiag.bearing.recording import WindowMeasurement
from motordiag.datasets.inputs import DiagnosisInput
from motordiag.diagnosis.explanation import (
    Explanation,
    FeatureEffects,
    InputRejectedError,
    PowerSpectrum,
    compute_sensor_spectra,
)
from motordiag.diagnosis.model_file import ModelFile
from motordiag.readers.spans import load_samples
from motordiag.verdict import Verdict

FORMAT_1_NOTE = (
    "this bearing model has format 1; the built-in `bearing` is newer, measures the shaft speed, "
    "and declines where this one can wrongly answer healthy"
)
STRENGTH_LABEL = "fault indicator over its threshold; a fault is likely from 1"


class BearingPredictor:
    """The `Predictor` of a bearing model of format 2. It reads a long recording in windows."""

    is_simulated = needs_method_file = False

    def __init__(self, file: ModelFile) -> None:
        self._model = BearingClassifier(file.content)
        self.classes: tuple[str, ...] = CLASSES

    def predict(self, recording: DiagnosisInput) -> tuple[Verdict, Callable[[], Explanation]]:
        """Return the verdict, and a function that computes its explanation."""
        signal, channels, rate = recording.join_signals(at_hz=None, sensors=("vibration",))
        result = self._model.classify(
            signal.samples, sample_rate=rate, facts=recording.facts, channels=channels
        )
        decision, speed_rpm = result.decision, result.speed_rpm
        if decision is None or speed_rpm is None:
            raise InputRejectedError(result.reason)

        def compute_explanation() -> Explanation:
            deciding, (indices, _) = decision.deciding, select_channels(channels)
            window = deciding.window
            samples = signal.samples[
                indices, round(window.start_s * rate) : round(window.stop_s * rate)
            ]
            used = [channels[index] for index in indices]
            spectra = compute_sensor_spectra(samples, used, sample_rate=rate, max_hz=rate / 2)
            strengths = {
                **{PART_NAMES[part]: value for part, value in deciding.part_strengths.items()},
                f"periodic impacts at order {deciding.impacts.order:.2f}": deciding.impact_strength,
                "spectral kurtosis": deciding.kurtosis_strength,
            }
            return Explanation(
                FeatureEffects(STRENGTH_LABEL, strengths),
                [*spectra, _describe_envelope_spectrum(window, speed_rpm)],
            )

        verdict = Verdict(**{field.name: getattr(result, field.name) for field in fields(Verdict)})
        return verdict, compute_explanation


def _describe_envelope_spectrum(window: WindowMeasurement, speed_rpm: float) -> PowerSpectrum:
    """Return the spectrum that decided, on the axis of `speed_rpm`, where the markers are."""
    spectrum = window.spectrum
    step_hz = spectrum.step_hz * speed_rpm / 60 / spectrum.speed.frequency_hz
    title = (
        f"Envelope spectrum that decided: {window.start_s:.1f} to {window.stop_s:.1f} s, "
        f"order-tracked to {speed_rpm:,.0f} rpm"
    )
    return PowerSpectrum(
        title, "vibration", step_hz * np.arange(len(spectrum.power)), spectrum.power
    )


class Format1BearingPredictor:
    """The `Predictor` of a bearing model of format 1. It uses channels that may be vibration."""

    is_simulated = needs_method_file = False

    def __init__(self, file: ModelFile) -> None:
        self._model = BearingModel(file.content)
        self._thresholds = [float(file.metadata["levels"][name]) for _, name in INDICATORS]
        self.classes = tuple(self._model.classes)

    def predict(self, recording: DiagnosisInput) -> tuple[Verdict, Callable[[], Explanation]]:
        """Return the verdict, and a function that computes its explanation."""
        signal, channels, rate = recording.join_signals(at_hz=None, sensors={"vibration"})
        indices = [i for i, channel in enumerate(channels) if channel.sensor in ("vibration", None)]
        if not indices:
            raise InputRejectedError(
                f"it is {channels[0].sensor}, but the bearing model needs vibration"
            )
        samples = load_samples(signal.samples, indices)
        facts, settings = recording.facts, self._model.settings.evidence
        indicators = extract_indicators(samples, sample_rate=rate, facts=facts, settings=settings)

        def compute_explanation() -> Explanation:
            ratios = {
                f"{fault}, {'cage line' if name == 'cage' else 'harmonics'}": float(ratio)
                for (fault, name), ratio in zip(
                    INDICATORS, indicators.features / self._thresholds, strict=True
                )
            }
            used = [channels[index] for index in indices]
            spectra = compute_sensor_spectra(samples, used, sample_rate=rate, max_hz=rate / 2)
            if not indicators.is_flat:
                envelope = compute_deciding_spectrum(
                    samples, sample_rate=rate, facts=facts, settings=settings
                )
                title = "Envelope spectrum of the channel and band with the strongest indicator"
                spectra.append(PowerSpectrum(title, "vibration", *envelope))
            return Explanation(FeatureEffects(STRENGTH_LABEL, ratios), spectra)

        return replace(self._model.decide(indicators), notes=(FORMAT_1_NOTE,)), compute_explanation
