"""The `vibration_severity` check: broadband RMS velocity against the zones of ISO 10816."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from motordiag.assessment.findings import Finding, classify_value, make_finding
from motordiag.assessment.limits import SeverityLimits, Thresholds, ZoneBoundaries
from motordiag.assessment.signals import MAINS_HZ, CheckedSignal, format_channel
from motordiag.assessment.spectra import PowerSpectrum
from motordiag.errors import MotordiagError
from motordiag.layout import Channel
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.units import compute_unit_factor

type Quantity = Literal["mm/s2", "mm/s"]

MIN_PERIODS = 4  # of the band's lowest frequency, so that it is clear of the leakage from 0 Hz
MIN_TONE_PROMINENCE = 30.0  # power over the noise floor, which noise alone does not reach
HUM_TOLERANCE = 0.004  # relative deviation of the mains frequency
ORDER_TOLERANCE = 0.02  # relative half-width of a shaft harmonic
DOMINANT_FRACTION = 0.4  # of the mean square
ORDER_CAUSES = {
    "1×": "unbalance or a bent shaft",
    "2×": "misalignment",
    "harmonics 3× to 10×": "mechanical looseness",
}
ORDER_GROUPS = dict(zip(ORDER_CAUSES, ([1], [2], range(3, 11)), strict=True))
ZONE_MEANINGS = {
    "A": "typical of a newly commissioned machine",
    "B": "acceptable for long-term operation",
    "C": "unsatisfactory for long-term operation",
    "D": "severe enough to cause damage",
}


@dataclass(frozen=True)
class _SlowLine:
    frequency_hz: float  # of the strongest line below the band
    level: float  # RMS velocity in mm/s of the band together with the lines below it


def identify_quantity(unit: str | None) -> tuple[Quantity, float] | None:
    """Return whether `unit` is an acceleration or a velocity, and its size in mm/s² or mm/s."""
    quantities: tuple[Quantity, ...] = ("mm/s2", "mm/s") if unit else ()
    for quantity in quantities:
        with suppress(MotordiagError):
            return quantity, compute_unit_factor(unit, Channel(name="", unit=quantity))
    return None


def convert_to_velocity(spectrum: PowerSpectrum, channels: tuple[Channel, ...]) -> PowerSpectrum:
    """Return the spectrum in (mm/s)². A channel in any other quantity becomes zero."""
    angular_frequencies = 2 * np.pi * np.maximum(spectrum.frequencies_hz, spectrum.step_hz)
    power = np.zeros_like(spectrum.power)
    for index, channel in enumerate(channels):
        if identified := identify_quantity(channel.unit):
            quantity, scale = identified
            gain = scale / angular_frequencies if quantity == "mm/s2" else scale
            power[index] = spectrum.power[index] * gain**2
    return replace(spectrum, power=power)


def integrate_order(spectrum: PowerSpectrum, frequency_hz: float) -> np.ndarray:
    """Return each channel's mean square in the line at `frequency_hz`, (channels,)."""
    return spectrum.integrate_band(*compute_line_band(spectrum, frequency_hz))


def compute_line_band(spectrum: PowerSpectrum, frequency_hz: float) -> tuple[float, float]:
    """Return the band in Hz that holds a line's main lobe and its wander."""
    half_width_hz = max(2 * spectrum.resolution_hz, ORDER_TOLERANCE * frequency_hz)
    return frequency_hz - half_width_hz, frequency_hz + half_width_hz


def check_vibration_severity(
    signal: CheckedSignal,
    spectrum: PowerSpectrum,
    *,
    shaft_hz: float | None,
    is_speed_measured: bool,
    nameplate: ManifestRow,
    limits: SeverityLimits,
) -> Finding:
    """Return the highest RMS velocity among the channels, in mm/s, and its zone.

    The band depends on the speed, so a strong line below it needs a measured speed for `normal`.
    """
    is_calibrated = [bool(identify_quantity(channel.unit)) for channel in signal.channels]
    if not any(is_calibrated):
        unit = signal.channels[0].unit
        return _decline(
            f"The signal is in {unit or 'no stated unit'}, and the limits are in mm/s. Export it "
            "as acceleration or velocity, and give `unit`, such as g, m/s2 or mm/s."
        )
    low_hz, high_hz = limits.band_hz
    if shaft_hz and 60 * shaft_hz < limits.slow_rpm:
        low_hz = limits.slow_low_hz
    if low_hz < MIN_PERIODS * spectrum.resolution_hz:
        return _decline(
            f"The band starts at {low_hz:g} Hz, which {spectrum.duration_s:.2g} s cannot resolve. "
            f"Record {MIN_PERIODS / low_hz:g} s or more."
        )

    velocity = convert_to_velocity(spectrum, signal.channels)
    # The margin keeps the main lobe of a line on the band's edge, such as 1× at 600 rpm.
    start_hz = low_hz - min(2 * spectrum.resolution_hz, low_hz / 10)
    mean_squares = velocity.integrate_band(start_hz, high_hz + 2 * spectrum.resolution_hz)
    index = int(mean_squares.argmax())
    value = float(np.sqrt(mean_squares[index]))
    top_hz = min(high_hz, spectrum.nyquist_hz)
    level = f"{value:.2f} mm/s RMS from {low_hz:g} to {top_hz:.0f} Hz"
    if len(signal.channels) > 1:
        level += f" on {format_channel(signal.channels[index].name)}"

    classes = list_machine_classes(nameplate, limits)
    # Where the nameplate leaves several classes open, the most lenient one can still flag.
    machine_class = max(classes, key=lambda name: classes[name])
    boundaries = classes[machine_class]
    status, limit = classify_value(value, Thresholds(warning=boundaries[1], alarm=boundaries[2]))
    zone = "ABCD"[np.searchsorted(boundaries, value)]
    detail = f"{level}: zone {zone} ({machine_class}), {ZONE_MEANINGS[zone]}."
    slow_line = None
    if low_hz > limits.slow_low_hz:
        slow_line = _find_slow_line(
            spectrum, velocity, (limits.slow_low_hz, low_hz), start_hz, high_hz
        )
    if slow_line and is_speed_measured and shaft_hz:
        # Near `rated_rpm`, the measured line may be a harmonic of a slower shaft.
        ratio = shaft_hz / slow_line.frequency_hz
        if nameplate.facts.rpm or abs(ratio - round(ratio)) > ORDER_TOLERANCE * ratio:
            slow_line = None
    missing = "`support`" if nameplate.power_kw else "`power_kw` and `support`"
    if status != "normal":
        if len(classes) > 1:
            detail += f" These are the most lenient limits that may apply: give {missing}."
        channel_velocity = replace(velocity, power=velocity.power[[index]])
        cause = _describe_cause(channel_velocity, value**2, shaft_hz, (start_hz, high_hz))
        note = _describe_slow_line(slow_line, boundaries[2], limits) if status == "warning" else ""
        detail = " ".join(filter(None, [detail, cause, note, signal.describe_defects()]))
        return make_finding("vibration_severity", status, detail, value=value, limit=limit)

    if any(signal.defects):
        return _decline(signal.describe_defects())
    if top_hz < 0.99 * high_hz:
        detail = (
            f"{level}, but the limits cover {high_hz:g} Hz. Record at {2.5 * high_hz:g} Hz or more."
        )
        return _decline(detail, value)
    strictest_class = min(classes, key=lambda name: classes[name])
    strictest_limit = classes[strictest_class][1]
    if value <= strictest_limit and (
        note := _describe_slow_line(slow_line, strictest_limit, limits)
    ):
        return _decline(f"{level}. {note}", value)
    if not nameplate.power_kw or value > strictest_limit:
        return _decline(f"{level}. The limits depend on the machine: give {missing}.", value)
    if value < limits.small[0] / 2 and not _has_machine_tone(spectrum, shaft_hz):
        detail = f"{level}, but only noise and mains hum. Check the sensor and that the motor runs."
        return _decline(detail, value)
    boundaries = classes[strictest_class]
    zone = "ABCD"[np.searchsorted(boundaries, value)]
    detail = f"{level}: zone {zone} ({strictest_class}), {ZONE_MEANINGS[zone]}."
    if len(classes) > 1:
        detail += " `support` is not given, so the stricter limits apply."
    return make_finding("vibration_severity", "normal", detail, value=value, limit=boundaries[1])


def _decline(detail: str, value: float | None = None) -> Finding:
    return make_finding("vibration_severity", "unknown", detail, value=value)


def _find_slow_line(
    spectrum: PowerSpectrum,
    velocity: PowerSpectrum,
    range_hz: tuple[float, float],
    start_hz: float,
    end_hz: float,
) -> _SlowLine | None:
    """Return the strongest line in `range_hz`, on the channel with the highest level, or None.

    The band is `start_hz` to `end_hz`. Lines are found in `spectrum`, before integration amplifies
    the noise, and must exceed both their flanks, which a sensor's drift does not.
    """
    flanks_hz = np.outer([-1, 1], np.linspace(2, 4, 9) * spectrum.resolution_hz)
    candidates = []
    for index, band_power in enumerate(velocity.integrate_band(start_hz, end_hz)):
        channel = replace(spectrum, power=spectrum.power[[index]]).truncate(end_hz)
        powers = {}
        for peak_hz in channel.find_peaks(MIN_TONE_PROMINENCE).frequencies_hz:
            if not range_hz[0] - spectrum.step_hz <= peak_hz < range_hz[1]:
                continue
            flanks = np.median(channel.interpolate((peak_hz + flanks_hz).clip(0))[0], axis=1)
            peak_power = channel.interpolate(np.array([peak_hz]))[0, 0]
            if peak_power > MIN_TONE_PROMINENCE * np.sqrt(flanks.prod()):
                low_hz, high_hz = compute_line_band(spectrum, peak_hz)
                line_band_hz = max(low_hz, peak_hz / 2), min(high_hz, start_hz)
                powers[float(peak_hz)] = velocity.integrate_band(*line_band_hz)[index]
        if powers:
            level = float(np.sqrt(band_power + sum(powers.values())))
            candidates.append(_SlowLine(max(powers, key=powers.__getitem__), level))
    return max(candidates, key=lambda line: line.level, default=None)


def _describe_slow_line(line: _SlowLine | None, limit: float, limits: SeverityLimits) -> str:
    """Return the request for `rpm` if `line` takes the level over `limit` mm/s, or else ''."""
    if line is None or line.level <= limit:
        return ""
    return (
        f"A line at {line.frequency_hz:.1f} Hz raises the level to {line.level:.1f} mm/s if the "
        f"shaft turns under {limits.slow_rpm:g} rpm, and the signal does not confirm a higher "
        f"speed. Give the actual `rpm`; that line is 1× at {60 * line.frequency_hz:.0f} rpm."
    )


def list_machine_classes(
    nameplate: ManifestRow, limits: SeverityLimits
) -> dict[str, ZoneBoundaries]:
    """Return the zone boundaries of each class that the nameplate does not exclude, by name."""
    power_kw, (min_kw, max_kw) = nameplate.power_kw, limits.medium_kw
    classes = {}
    if not power_kw or power_kw < min_kw:
        classes["ISO 10816-1 class I"] = limits.small
    for number, group in ((2, limits.medium), (1, limits.large)):
        if not power_kw or (power_kw >= min_kw and (power_kw > max_kw) == (number == 1)):
            for support, boundaries in group:
                if nameplate.support in (None, support):
                    classes[f"ISO 10816-3 group {number}, {support}"] = boundaries
    return classes


def _describe_cause(
    velocity: PowerSpectrum,
    mean_square: float,
    shaft_hz: float | None,
    band_hz: tuple[float, float],
) -> str:
    """Return which shaft orders carry the level of a one-channel velocity spectrum."""
    bins = velocity.select_bins(*band_hz)
    strongest_hz = velocity.frequencies_hz[bins][velocity.power[0, bins].argmax()]
    if not shaft_hz:
        return f"The strongest line is at {strongest_hz:.1f} Hz; give `rpm` to name its cause."
    fractions = {
        name: sum(
            integrate_order(velocity, order * shaft_hz)[0]
            for order in orders
            if band_hz[0] <= order * shaft_hz <= band_hz[1]
        )
        / mean_square
        for name, orders in ORDER_GROUPS.items()
    }
    name = max(fractions, key=fractions.__getitem__)
    if fractions[name] < DOMINANT_FRACTION and sum(fractions.values()) < 1.5 * DOMINANT_FRACTION:
        return (
            f"No shaft harmonic dominates; the strongest line is at {strongest_hz:.1f} Hz "
            f"({strongest_hz / shaft_hz:.2f}×)."
        )
    return f"{min(1, fractions[name]):.0%} of the energy is at {name}: {ORDER_CAUSES[name]}."


def _has_machine_tone(spectrum: PowerSpectrum, shaft_hz: float | None) -> bool:
    """Return whether the spectrum has a line that is not mains hum, as a running motor's has."""
    peaks_hz = spectrum.average_channels().find_peaks(MIN_TONE_PROMINENCE).frequencies_hz
    is_tone = np.ones(len(peaks_hz), bool)
    for mains_hz in MAINS_HZ:
        offsets_hz = np.abs(peaks_hz - mains_hz * np.round(peaks_hz / mains_hz))
        is_tone &= offsets_hz > HUM_TOLERANCE * peaks_hz
    if shaft_hz:
        is_tone |= np.abs(peaks_hz / shaft_hz - 1) < HUM_TOLERANCE
    return bool(is_tone.any())
