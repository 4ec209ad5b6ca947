"""The `rotor_bars` check: the pole-pass sidebands f(1 ± 2s) in current or stray flux."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from motordiag.assessment.findings import Finding, classify_value, make_finding
from motordiag.assessment.limits import RotorBarLimits
from motordiag.assessment.slip import estimate_slip, infer_pole_pairs, infer_rated_frequency
from motordiag.assessment.spectra import PowerSpectrum, power_to_db
from motordiag.readers.manifest import ManifestRow
from motordiag.transforms.fault_frequencies import compute_broken_bar_sidebands

# A Blackman window's main lobe ends 3 bins from the supply line, and its side lobes are at -58 dB.
MIN_OFFSET_BINS = 4
MIN_SIDEBAND_PROMINENCE = 10.0  # power over the surrounding spectrum
POLE_PASS_TOLERANCE = 0.02  # the load varies within a recording
TACHOMETER_ERROR_HZ = 1 / 60  # standard error of a stated speed that no line confirms


@dataclass(frozen=True)
class RotorBarResult:
    """The finding, with the measured speed and the sidebands' frequencies where there are any."""

    finding: Finding
    shaft_hz: float | None = None
    sidebands_hz: tuple[float, ...] = ()


def check_rotor_bars(
    spectrum: PowerSpectrum,
    *,
    supply_hz: float,
    rpm: float | None,
    nameplate: ManifestRow,
    limits: RotorBarLimits,
) -> RotorBarResult:
    """Return the mean amplitude of the two sidebands, in dB against the supply line.

    `spectrum` has one channel and a Blackman window. The load's inertia moves amplitude from the
    lower sideband to the upper one, so their mean depends on it less than either does.
    """
    if rpm == nameplate.rated_rpm:  # copied from the nameplate, so it says nothing of the load
        rpm = None
    pole_pairs = infer_pole_pairs(nameplate, rpm, supply_hz)
    if pole_pairs is None:
        return RotorBarResult(
            _decline("The slip needs the pole count. Give `poles` or `rated_rpm`.")
        )
    synchronous_hz = supply_hz / pole_pairs
    rated_slip_hz = _compute_rated_slip_hz(nameplate, pole_pairs, supply_hz)
    # At constant V/f the slip in Hz depends on the load alone, not on the supply frequency.
    mains_synchronous_hz = max(supply_hz, 50) / pole_pairs
    max_slip_hz = limits.max_slip * mains_synchronous_hz
    if rpm and not -0.02 * synchronous_hz < synchronous_hz - rpm / 60 < 2 * max_slip_hz:
        return RotorBarResult(
            _decline(
                f"`rpm` is {rpm:g}, but {2 * pole_pairs} poles at the measured {supply_hz:.1f} Hz "
                f"turn just under {60 * synchronous_hz:.0f} rpm. Check `rpm`, `poles` and the "
                "sample rate."
            )
        )
    if rated_slip_hz and rated_slip_hz > 2 * max_slip_hz:
        return RotorBarResult(
            _decline(
                f"`rated_rpm` is {nameplate.rated_rpm:g}, which is too slow for "
                f"{2 * pole_pairs} poles. Check both against the nameplate."
            )
        )
    if rated_slip_hz:
        max_slip_hz = limits.max_load * rated_slip_hz
    if rpm:
        max_slip_hz = max(max_slip_hz, 1.1 * (synchronous_hz - rpm / 60))

    estimate = estimate_slip(
        spectrum,
        supply_hz=supply_hz,
        pole_pairs=pole_pairs,
        max_slip_hz=max_slip_hz,
        stated_hz=rpm / 60 if rpm else None,
    )
    is_measured = estimate.probability >= limits.min_slip_probability
    if is_measured:
        shaft_hz, error_hz = estimate.shaft_hz, estimate.error_hz
    elif rpm and (
        estimate.line_count < 2 or abs(estimate.shaft_hz - rpm / 60) < 3 * TACHOMETER_ERROR_HZ
    ):
        shaft_hz, error_hz = min(rpm / 60, synchronous_hz), TACHOMETER_ERROR_HZ
    else:
        return RotorBarResult(
            _decline(
                "No eccentricity line or rotor slot harmonic fixes the slip. Give a tachometer's "
                "`rpm`, or record for longer, under load and at 5 kHz or more."
            )
        )

    slip = 1 - shaft_hz / synchronous_hz
    measured_hz = shaft_hz if is_measured else None
    source = "measured" if is_measured else "from the stated `rpm`"
    operating_point = f"Slip {slip:.1%} ({60 * shaft_hz:.0f} rpm, {source}) at {supply_hz:.2f} Hz."
    if not nameplate.poles:
        operating_point += f" {2 * pole_pairs} poles are inferred from the speed."
    load = (
        slip * synchronous_hz / (rated_slip_hz or limits.typical_rated_slip * mains_synchronous_hz)
    )
    pole_pass_hz = 2 * slip * supply_hz
    too_light = (
        f"The load is about {load:.0%} of {'rated' if rated_slip_hz else 'a typical rating'}, too "
        f"light for a broken bar to show. Record at {limits.min_load:.0%} load or more"
        f"{'' if rated_slip_hz else ', or give `rated_rpm`'}. {operating_point}"
    )
    if pole_pass_hz < MIN_OFFSET_BINS * spectrum.resolution_hz:
        if load < limits.min_load:
            return RotorBarResult(_decline(too_light), measured_hz)
        detail = (
            f"The sidebands lie {pole_pass_hz:.2f} Hz from the supply line, which "
            f"{1 / spectrum.resolution_hz:.2g} s cannot resolve. Record "
            f"{ceil(2 * MIN_OFFSET_BINS / pole_pass_hz)} s or more. {operating_point}"
        )
        return RotorBarResult(_decline(detail), measured_hz)

    sidebands_hz = tuple(compute_broken_bar_sidebands(supply_hz, slip, k=1))
    tolerance_hz = max(
        spectrum.resolution_hz / 2,
        POLE_PASS_TOLERANCE * pole_pass_hz,
        min(5 * pole_pairs * error_hz, pole_pass_hz / 5),
    )
    finding = _judge_sidebands(
        spectrum,
        supply_hz,
        sidebands_hz,
        tolerance_hz,
        limits,
        operating_point,
        is_measured=is_measured,
    )
    if finding.status == "normal" and load < limits.min_load:
        finding = _decline(too_light)
    elif finding.status == "normal" and not (is_measured and estimate.line_count > 1):
        offsets_hz = (MIN_OFFSET_BINS * spectrum.resolution_hz, 2 * pole_pairs * max_slip_hz)
        if other_hz := _find_sideband_pair(spectrum, supply_hz, offsets_hz, limits.warning):
            finding = _decline(
                f"A pair of lines lies {other_hz:.2f} Hz from the supply line, not at the "
                f"{pole_pass_hz:.2f} Hz that the speed implies, and too few lines confirm that "
                f"speed. Check it with a tachometer. {operating_point}"
            )
    return RotorBarResult(finding, measured_hz, sidebands_hz)


def _decline(detail: str) -> Finding:
    return make_finding("rotor_bars", "unknown", detail)


def _compute_rated_slip_hz(
    nameplate: ManifestRow, pole_pairs: int, supply_hz: float
) -> float | None:
    """Return synchronous minus rated speed in Hz; None if `rated_rpm` leaves no slip."""
    if not nameplate.rated_rpm:
        return None
    rated_hz = infer_rated_frequency(nameplate.rated_rpm, 2 * pole_pairs, supply_hz)
    slip_hz = rated_hz / pole_pairs - nameplate.rated_rpm / 60
    return slip_hz if slip_hz > TACHOMETER_ERROR_HZ else None


def _judge_sidebands(
    spectrum: PowerSpectrum,
    supply_hz: float,
    sidebands_hz: tuple[float, ...],
    tolerance_hz: float,
    limits: RotorBarLimits,
    operating_point: str,
    *,
    is_measured: bool,
) -> Finding:
    supply_power = spectrum.interpolate(np.array([supply_hz]))[0, 0]
    offsets_hz = np.linspace(-tolerance_hz, tolerance_hz, 21)
    nearby = spectrum.interpolate(np.add.outer(sidebands_hz, offsets_hz))[0] / supply_power
    powers = nearby.max(axis=1)
    value = float(power_to_db(np.sqrt(powers).mean() ** 2))
    status, limit = classify_value(value, limits)
    lower_db, upper_db = power_to_db(powers)
    levels = (
        f"{lower_db:.0f} dB at {sidebands_hz[0]:.2f} Hz and {upper_db:.0f} dB at "
        f"{sidebands_hz[1]:.2f} Hz"
    )
    if status == "normal":
        detail = f"No broken bar: the pole-pass sidebands are at most {levels}. {operating_point}"
        return make_finding("rotor_bars", status, detail, value=value, limit=limit)

    # The level counts only if the lower sideband is a peak, not noise or another line's flank.
    pole_pass_hz = supply_hz - sidebands_hz[0]
    half_width_hz = max(pole_pass_hz / 2, 8 * spectrum.resolution_hz)
    surrounding_hz = sidebands_hz[0] + np.linspace(-2 * half_width_hz, pole_pass_hz / 2, 101)
    floor = np.median(spectrum.interpolate(surrounding_hz)) / supply_power
    is_peak = 0 < nearby[0].argmax() < len(offsets_hz) - 1
    if not is_peak or powers[0] < MIN_SIDEBAND_PROMINENCE * floor:
        remedy = (
            "Record"
            if is_measured
            else (
                "An error of a few rpm looks the same, so check `rpm` with a tachometer. "
                "Otherwise record"
            )
        )
        return _decline(
            f"Noise or another line masks the pole-pass sidebands, at {levels}. {remedy} for "
            f"longer at a steady load, or at another load. {operating_point}"
        )
    cause = "broken rotor bars" if status == "alarm" else "a cracked bar or a high-resistance joint"
    detail = (
        f"Pole-pass sidebands of {levels} indicate {cause}. A load that oscillates at "
        f"{pole_pass_hz:.2f} Hz looks the same. {operating_point}"
    )
    return make_finding("rotor_bars", status, detail, value=value, limit=limit)


def _find_sideband_pair(
    spectrum: PowerSpectrum, supply_hz: float, range_hz: tuple[float, float], limit_db: float
) -> float | None:
    """Return the offset in `range_hz` of the strongest symmetric pair over `limit_db`, or None."""
    offsets_hz = np.arange(*range_hz, spectrum.step_hz)
    if not len(offsets_hz):
        return None
    powers = spectrum.interpolate(supply_hz + np.outer([-1, 1], offsets_hz))[0]
    powers = np.sqrt(powers).mean(axis=0) ** 2 / spectrum.interpolate(np.array([supply_hz]))[0, 0]
    return float(offsets_hz[powers.argmax()]) if power_to_db(powers.max()) > limit_db else None
