"""The checks that need one recording and the nameplate, and the profiles for its baseline."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from motordiag.assessment.baseline import Profile
from motordiag.assessment.bearing import BearingResult, EnvelopeEvidence, check_bearing
from motordiag.assessment.findings import Check, Finding, make_finding, select_worst_finding
from motordiag.assessment.indicators import (
    MIN_RESOLVED_BINS,
    compute_electrical_indicators,
    compute_thermal_indicators,
    compute_vibration_indicators,
)
from motordiag.assessment.limits import AssessmentParams, Thresholds
from motordiag.assessment.rotor_bars import check_rotor_bars
from motordiag.assessment.severity import check_vibration_severity
from motordiag.assessment.signals import MAINS_HZ, CheckedSignal
from motordiag.assessment.slip import find_supply_frequency, infer_pole_pairs, infer_rated_frequency
from motordiag.assessment.spectra import PowerSpectrum, compute_welch_spectrum
from motordiag.assessment.temperature import Thermogram, check_temperature, segment_thermogram
from motordiag.assessment.unbalance import check_current_unbalance
from motordiag.datasets.joining import SensorSignal
from motordiag.layout import Channel
from motordiag.readers import Frames
from motordiag.readers.manifest import ManifestRow
from motordiag.transforms.speed import measure_speed

ELECTRICAL_SEGMENT_S = 20.0  # resolves pole-pass sidebands down to 0.2 Hz from the supply line
VIBRATION_SEGMENT_S = 2.0
SLOW_VIBRATION_SEGMENT_S = 8.0  # for the band from 2 Hz
MIN_SAMPLES = 256
SPEED_SEARCH_TOLERANCE = 0.08  # covers the slip of small motors and a nominal `rpm`
SUPPLY_TOLERANCE = 0.05  # between the stated and the measured supply frequency
MAINS_POWER_FRACTION = 0.9  # a signal with this much of its power at the supply is not vibration
SENSOR_CHECKS: dict[str, tuple[Check, ...]] = {
    "vibration": ("vibration_severity", "bearing"),
    "current": ("rotor_bars", "current_unbalance"),
    "flux": ("rotor_bars",),
    "infrared": ("temperature",),
}


@dataclass(frozen=True)
class SpectrumEvidence:
    """The spectrum that a sensor's checks read, and the lines that they located in it."""

    sensor: str
    spectrum: PowerSpectrum
    channels: tuple[Channel, ...]
    shaft_hz: float | None
    supply_hz: float | None = None
    sidebands_hz: tuple[float, ...] = ()


type Evidence = SpectrumEvidence | EnvelopeEvidence | Thermogram


@dataclass
class Measurement:
    """A recording's results before it is compared with others.

    `evidence` holds the large arrays, and is dropped unless a report needs it.
    """

    metadata: ManifestRow
    findings: dict[Check, Finding] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)
    bearing_results: list[BearingResult] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)
    measured_rpm: float | None = None
    evidence: list[Evidence] = field(default_factory=list)
    temperature_thresholds: Thresholds | None = None
    notes: list[str] = field(default_factory=list)
    error: str | None = None

    def add_finding(self, finding: Finding) -> None:
        """Keep the worse of `finding` and an earlier one of the same check."""
        earlier = self.findings.get(finding.check, finding)
        self.findings[finding.check] = select_worst_finding([earlier, finding])

    def decline_checks(self, sensor: str, detail: str) -> None:
        """Report all checks of `sensor` as `unknown`."""
        for check in SENSOR_CHECKS[sensor]:
            self.add_finding(make_finding(check, "unknown", detail))


def measure_recording(
    contents: Iterable[SensorSignal | Frames], metadata: ManifestRow, params: AssessmentParams
) -> Measurement:
    """Run every check whose sensor is among `contents`."""
    measurement = Measurement(metadata)
    contents = list(contents)
    signals = [content for content in contents if isinstance(content, SensorSignal)]
    unidentified = [signal for signal in signals if not signal.channels[0].sensor]
    # Beside identified sensors, a channel without one may be a voltage or a tachometer.
    if 0 < len(unidentified) < len(signals):
        contents = [item for item in contents if all(item is not other for other in unidentified)]
        names = ", ".join(channel.name for signal in unidentified for channel in signal.channels)
        measurement.notes.append(f"No `sensor` or unit identifies {names}, so it is not assessed.")
    # Current comes before vibration, as its slot harmonics give the most precise speed.
    for content in sorted(contents, key=_get_sensor):
        sensor = _get_sensor(content)
        measurement.sensors.append(sensor)
        if isinstance(content, Frames):
            _measure_frames(measurement, content, params)
        elif (sample_count := content.samples.shape[1]) < MIN_SAMPLES:
            detail = f"The {sensor} has only {sample_count} samples. Record 10 s or more."
            measurement.decline_checks(sensor, detail)
        elif sensor == "vibration":
            _measure_vibration(
                measurement, CheckedSignal.from_signal(content, params.quality), params
            )
        else:
            signal = CheckedSignal.from_signal(content, params.quality)
            _measure_electrical(measurement, signal, sensor, params)
    return measurement


def _get_sensor(content: SensorSignal | Frames) -> str:
    return "infrared" if isinstance(content, Frames) else content.channels[0].sensor or "vibration"


def _measure_frames(measurement: Measurement, frames: Frames, params: AssessmentParams) -> None:
    if frames.unit != "celsius":
        detail = (
            f"The frames hold {frames.unit}s, not temperatures. Export them as radiometric JPEG, "
            "or as TIFF or NumPy files of floating-point °C."
        )
        measurement.decline_checks("infrared", detail)
        return
    thermogram = segment_thermogram(frames.pixels, params.temperature)
    measurement.add_finding(check_temperature(thermogram, params.temperature))
    if thermogram:
        metadata = measurement.metadata
        indicators = compute_thermal_indicators(thermogram, params.baseline.min_deviation)
        measurement.profiles.append(
            Profile(
                "infrared",
                indicators,
                metadata.condition,
                metadata.facts.rpm,
                supply_hz=metadata.facts.supply_hz,
            )
        )
        measurement.evidence.append(thermogram)


def _measure_electrical(
    measurement: Measurement, signal: CheckedSignal, sensor: str, params: AssessmentParams
) -> None:
    metadata = measurement.metadata
    spectrum = compute_welch_spectrum(
        signal.samples,
        sample_rate=signal.sample_rate,
        segment_s=ELECTRICAL_SEGMENT_S,
        window=np.blackman,
    )
    is_sound = [not defect for defect in signal.defects]
    if not any(is_sound):
        measurement.decline_checks(sensor, signal.describe_defects())
        return
    spectrum = replace(spectrum, power=spectrum.power[is_sound]).average_channels()
    supply_hz, stated_hz = find_supply_frequency(spectrum), metadata.facts.supply_hz
    if supply_hz is None:
        detail = f"The {sensor} shows no supply line. Check that the motor runs, and record 10 s."
        measurement.decline_checks(sensor, detail)
        return
    if stated_hz and abs(supply_hz / stated_hz - 1) > SUPPLY_TOLERANCE:
        detail = (
            f"The {sensor}'s strongest line is at {supply_hz:.1f} Hz, but `supply_hz` is "
            f"{stated_hz:g}. Check that value and the sample rate."
        )
        measurement.decline_checks(sensor, detail)
        return

    rotor = check_rotor_bars(
        spectrum,
        supply_hz=supply_hz,
        rpm=metadata.facts.rpm or measurement.measured_rpm,
        nameplate=metadata,
        limits=params.rotor_bars,
    )
    measurement.add_finding(rotor.finding)
    if rotor.shaft_hz and not measurement.measured_rpm:
        measurement.measured_rpm = 60 * rotor.shaft_hz
    negative_sequence = None
    if sensor == "current":
        unbalance = check_current_unbalance(
            signal, supply_hz=supply_hz, limits=params.current_unbalance
        )
        measurement.add_finding(unbalance.finding)
        negative_sequence = unbalance.negative_sequence
    indicators = compute_electrical_indicators(
        spectrum,
        supply_hz=supply_hz,
        unit=signal.channels[0].unit or "",
        negative_sequence=negative_sequence,
        minimum=params.baseline.min_deviation,
    )
    # A rotor fault raises the slip, so the measured speed is no part of the operating point.
    measurement.profiles.append(
        Profile(
            sensor,
            indicators,
            metadata.condition,
            metadata.facts.rpm,
            supply_hz=supply_hz,
            defects=signal.describe_defects(),
        )
    )
    measurement.evidence.append(
        SpectrumEvidence(
            sensor, spectrum, signal.channels, rotor.shaft_hz, supply_hz, rotor.sidebands_hz
        )
    )


def _measure_vibration(
    measurement: Measurement, signal: CheckedSignal, params: AssessmentParams
) -> None:
    metadata = measurement.metadata
    facts = metadata.facts
    supplies_hz = (profile.supply_hz for profile in measurement.profiles if profile.supply_hz)
    supply_hz = next(supplies_hz, facts.supply_hz)
    rpm = measurement.measured_rpm or facts.rpm or _estimate_nominal_rpm(metadata, supply_hz)
    is_slow = rpm is not None and rpm < params.vibration_severity.slow_rpm * (
        1 + SPEED_SEARCH_TOLERANCE
    )
    spectrum = compute_welch_spectrum(
        signal.samples,
        sample_rate=signal.sample_rate,
        segment_s=SLOW_VIBRATION_SEGMENT_S if is_slow else VIBRATION_SEGMENT_S,
    )
    if not signal.channels[0].sensor and _is_mains_dominated(spectrum, facts.supply_hz):
        detail = (
            "The signal looks like current, flux or voltage, but its `sensor` is not stated. "
            "Give `sensor`: vibration, current or flux."
        )
        measurement.decline_checks("vibration", detail)
        measurement.decline_checks("current", detail)
        return
    if not signal.channels[0].sensor:
        measurement.notes.append("No `sensor` is stated, so the signal is taken to be vibration.")
    if rpm and not measurement.measured_rpm:
        measurement.measured_rpm = _find_shaft_rpm(spectrum, rpm)
    rpm = measurement.measured_rpm or rpm
    shaft_hz = rpm / 60 if rpm else None

    measurement.add_finding(
        check_vibration_severity(
            signal,
            spectrum,
            shaft_hz=shaft_hz,
            is_speed_measured=bool(measurement.measured_rpm),
            nameplate=metadata,
            limits=params.vibration_severity,
        )
    )
    bearing_facts = facts.model_copy(update={"rpm": facts.rpm or rpm, "supply_hz": supply_hz})
    bearing, envelope = check_bearing(signal, bearing_facts)
    measurement.add_finding(bearing.finding)
    measurement.bearing_results.append(bearing)
    measurement.profiles.append(
        Profile(
            "vibration",
            compute_vibration_indicators(signal, spectrum, shaft_hz, params.baseline.min_deviation),
            metadata.condition,
            facts.rpm,
            measurement.measured_rpm,
            supply_hz,
            defects=signal.describe_defects(),
            channel_names=signal.channel_names,
        )
    )
    measurement.evidence.append(SpectrumEvidence("vibration", spectrum, signal.channels, shaft_hz))
    if envelope:
        measurement.evidence.append(envelope)


def _estimate_nominal_rpm(nameplate: ManifestRow, supply_hz: float | None) -> float | None:
    """Return the full-load speed at `supply_hz`, or the synchronous one without `rated_rpm`."""
    pole_pairs = infer_pole_pairs(nameplate, None, supply_hz) if supply_hz else None
    if not (supply_hz and pole_pairs):
        return nameplate.rated_rpm
    if not nameplate.rated_rpm:
        return 60 * supply_hz / pole_pairs
    rated_hz = infer_rated_frequency(nameplate.rated_rpm, nameplate.poles, supply_hz)
    rpm = nameplate.rated_rpm + 60 * (supply_hz - rated_hz) / pole_pairs
    return rpm if rpm > 0 else None


def _find_shaft_rpm(spectrum: PowerSpectrum, nominal_rpm: float) -> float | None:
    """Return the speed near `nominal_rpm`, or None if no peak shows it."""
    nominal_hz = nominal_rpm / 60
    if not MIN_RESOLVED_BINS * spectrum.resolution_hz < nominal_hz < spectrum.nyquist_hz / 2:
        return None
    bins = spectrum.select_bins(0, 5 * nominal_hz)
    estimate = measure_speed(
        spectrum.power[:, bins] / spectrum.noise_floor[:, bins],
        spectrum.step_hz,
        resolution_hz=spectrum.resolution_hz,
        nominal_hz=nominal_hz,
        tolerance=SPEED_SEARCH_TOLERANCE,
        mains_hz=MAINS_HZ,
    )
    return 60 * estimate.frequency_hz if estimate.is_detected else None


def _is_mains_dominated(spectrum: PowerSpectrum, supply_hz: float | None) -> bool:
    total = spectrum.integrate_band(0, spectrum.nyquist_hz)
    for frequency_hz in (supply_hz,) if supply_hz else MAINS_HZ:
        half_width_hz = 2 * spectrum.resolution_hz + 0.005 * frequency_hz
        line = spectrum.integrate_band(frequency_hz - half_width_hz, frequency_hz + half_width_hz)
        if (line > MAINS_POWER_FRACTION * total).any():
            return True
    return False
