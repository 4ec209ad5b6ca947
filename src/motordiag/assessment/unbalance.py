"""The `current_unbalance` check: the symmetrical components of three phase currents."""

from dataclasses import dataclass

import numpy as np

from motordiag.assessment.findings import Finding, classify_value, make_finding
from motordiag.assessment.limits import UnbalanceLimits
from motordiag.assessment.signals import CheckedSignal
from motordiag.assessment.spectra import list_segments
from motordiag.transforms.spectrum import (
    PHASE_OPERATORS,
    TINY,
    Spectrum,
    compute_sequence_components,
)

SEGMENT_S = 1.0
# A shorted turn draws a current in phase with its voltage, which leads the motor's current by 30°
# at full load and by 80° at none. Each phase owns the 120° sector around this angle, plus its lag.
FAULT_ANGLE_DEG = 45
OPEN_PHASE_FRACTION = 0.1  # of the largest phase current


@dataclass(frozen=True)
class UnbalanceResult:
    """The finding, and negative over positive sequence in percent if the phases are usable."""

    finding: Finding
    negative_sequence: complex | None = None


def check_current_unbalance(
    signal: CheckedSignal, *, supply_hz: float, limits: UnbalanceLimits
) -> UnbalanceResult:
    """Return negative over positive sequence at `supply_hz`, for either order of the phases."""
    # By name, so that the angle that a baseline compares does not depend on the columns' order.
    order = np.argsort([channel.name for channel in signal.channels], kind="stable")
    names = [signal.channels[index].name for index in order]
    if len(names) != 3:
        return _decline(
            f"It needs the three phase currents, but there are {len(names)}: {', '.join(names)}. "
            "Record all three at once, and select them with `channels`."
        )
    segments = list_segments(signal.samples.shape[1], round(SEGMENT_S * signal.sample_rate))
    phasors = np.concatenate(
        [
            Spectrum.from_windows(
                signal.samples[:, segment][None], sample_rate=signal.sample_rate
            ).get_phasors(np.array([supply_hz]))
            for segment in segments
        ]
    )[:, order]
    positive, ratios = compute_sequence_components(phasors)
    weights = positive**2 + TINY**2
    negative_sequence = complex(100 * np.average(ratios, weights=weights))
    zero_sequence = 100 * np.abs(phasors.mean(axis=1)).sum() / (positive.sum() + TINY)
    if zero_sequence > limits.max_zero_sequence:
        return _decline(
            f"The currents do not sum to zero (zero sequence {zero_sequence:.0f}%): a clamp is "
            "reversed, open or on another range, the phases were not recorded at once, or there is "
            "an earth fault. Check the clamps, and record again."
        )

    amplitudes = np.abs(phasors).mean(axis=0)
    if amplitudes.min() < OPEN_PHASE_FRACTION * amplitudes.max():
        # Both sequences are equal here, so their complex ratio has no stable angle.
        value = float(100 * np.average(np.abs(ratios), weights=weights))
        status, limit = classify_value(value, limits)
        detail = (
            f"Phase {names[amplitudes.argmin()]} carries almost no current: the motor is "
            "single-phasing. Check that phase's fuse, contactor and winding."
        )
        return UnbalanceResult(
            make_finding("current_unbalance", status, detail, value=value, limit=limit)
        )
    if any(signal.defects):
        return _decline(signal.describe_defects())

    value = abs(negative_sequence)
    status, limit = classify_value(value, limits)
    detail = f"The negative sequence is {value:.1f}% of the positive."
    if status == "normal":
        detail += " A short of a few turns stays below the limit; only a baseline shows it."
    else:
        is_reversed = (
            np.abs(phasors @ PHASE_OPERATORS.conj()).sum() > np.abs(phasors @ PHASE_OPERATORS).sum()
        )
        sector = round((np.angle(negative_sequence, deg=True) - FAULT_ANGLE_DEG) / 120)
        phase = names[(-sector if is_reversed else sector) % 3]
        detail += (
            f" It points to a stator short in phase {phase}. An unbalanced supply looks the same: "
            "measure the three voltages."
        )
    finding = make_finding("current_unbalance", status, detail, value=value, limit=limit)
    return UnbalanceResult(finding, negative_sequence)


def _decline(detail: str) -> UnbalanceResult:
    return UnbalanceResult(make_finding("current_unbalance", "unknown", detail))
