"""Fault frequencies in vibration, current and flux: Table 1 of the time-frequency paper.

Frequencies are in Hz, `slip` is a fraction, and `k` is the number of the harmonic or sideband.
"""

import math

from motordiag.layout import Facts

# A nameplate speed is often the synchronous one, and a measured one can read a little above it.
SPEED_TOLERANCE = 0.01


def bearing_orders(
    *, balls: int, ball_diameter: float, pitch_diameter: float, contact_angle_deg: float
) -> dict[str, float]:
    """Return `bpfo` (Equation 1), `bpfi`, `bsf` and `ftf` in multiples of shaft speed.

    The two diameters are in the same unit. `bsf` is twice the ball spin frequency.
    """
    ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle_deg))
    return {
        "bpfo": balls / 2 * (1 - ratio),
        "bpfi": balls / 2 * (1 + ratio),
        "bsf": pitch_diameter / ball_diameter * (1 - ratio**2),
        "ftf": (1 - ratio) / 2,
    }


def compute_slip(supply_hz: float, shaft_hz: float) -> float:
    """Return the fraction by which the shaft lags the nearest synchronous speed above it."""
    pole_pairs = max(1, math.floor(supply_hz / shaft_hz * (1 + SPEED_TOLERANCE)))
    return max(0.0, 1 - shaft_hz * pole_pairs / supply_hz)


def compute_bearing_sidebands(supply_hz: float, fault_hz: float, *, k: int) -> list[float]:
    """Return the two sidebands of a bearing fault in current and flux (Equation 2)."""
    return _make_sideband_pair(supply_hz, k * fault_hz)


def compute_broken_bar_sidebands(supply_hz: float, slip: float, *, k: int) -> list[float]:
    """Return the two sidebands of a broken rotor bar in vibration and current (Equation 3)."""
    return _make_sideband_pair(supply_hz, 2 * k * slip * supply_hz)


def compute_rotation_sidebands(supply_hz: float, shaft_hz: float, *, k: int) -> list[float]:
    """Return the two sidebands of eccentricity, or of a broken bar in flux (Equations 9, 4)."""
    return _make_sideband_pair(supply_hz, k * shaft_hz)


def compute_broken_bar_radial_flux(
    supply_hz: float, shaft_hz: float, slip: float, *, k: int
) -> list[float]:
    """Return the four frequencies of a broken rotor bar in radial stray flux (Equation 5)."""
    rotation_pair = _make_sideband_pair(supply_hz + shaft_hz, 2 * k * slip * supply_hz)
    return compute_broken_bar_sidebands(supply_hz, slip, k=k) + rotation_pair


def compute_broken_bar_axial_flux(supply_hz: float, slip: float) -> list[float]:
    """Return the two frequencies of a broken rotor bar in axial stray flux (Equation 6)."""
    return [slip * supply_hz, 3 * slip * supply_hz]


def compute_eccentricity_slot_harmonics(
    supply_hz: float, shaft_hz: float, *, rotor_slots: int, order: int, k: int
) -> list[float]:
    """Return the sorted slot harmonics of eccentricity in flux (Equation 7).

    `order` is 0 for static eccentricity, and 1, 2, ... for dynamic eccentricity.
    """
    multiples = _make_sideband_pair(k * rotor_slots, order)
    return sorted({hz for m in multiples for hz in _make_sideband_pair(supply_hz, m * shaft_hz)})


def compute_eccentricity_vibration(supply_hz: float, shaft_hz: float) -> list[float]:
    """Return the two frequencies of eccentricity in vibration (Equation 8)."""
    return _make_sideband_pair(2 * supply_hz, shaft_hz)


def compute_misalignment_current(supply_hz: float, slip: float, *, k: int) -> list[float]:
    """Return the two sidebands of eccentricity and misalignment in current (Equation 10)."""
    return _make_sideband_pair(supply_hz, k * slip * supply_hz)


def compute_fault_frequencies(sensor: str | None, facts: Facts) -> dict[str, list[float]]:
    """Return by name the first-order frequencies that `facts` determine for `sensor`.

    An unknown sensor counts as vibration.
    """
    supply_hz = facts.supply_hz
    shaft_hz = facts.rpm / 60 if facts.rpm else None
    frequencies = {name: [hz] for name, hz in [("supply", supply_hz), ("shaft", shaft_hz)] if hz}
    if not shaft_hz:
        return frequencies
    orders = {
        "outer race": facts.bpfo,
        "inner race": facts.bpfi,
        "ball": facts.bsf,
        "cage": facts.ftf,
    }
    bearing = {name: order * shaft_hz for name, order in orders.items() if order}
    if sensor not in ("current", "flux"):
        frequencies |= {name: [hz] for name, hz in bearing.items()}
    elif supply_hz:
        frequencies |= {
            name: compute_bearing_sidebands(supply_hz, hz, k=1) for name, hz in bearing.items()
        }
    return (
        frequencies | _compute_rotor_frequencies(sensor, supply_hz, shaft_hz)
        if supply_hz
        else frequencies
    )


def _compute_rotor_frequencies(
    sensor: str | None, supply_hz: float, shaft_hz: float
) -> dict[str, list[float]]:
    if sensor in ("current", "flux"):
        frequencies = {"eccentricity": compute_rotation_sidebands(supply_hz, shaft_hz, k=1)}
    else:
        frequencies = {"eccentricity": compute_eccentricity_vibration(supply_hz, shaft_hz)}
    slip = compute_slip(supply_hz, shaft_hz)
    if not slip:  # the remaining frequencies would all equal the supply's
        return frequencies
    frequencies["broken bar"] = compute_broken_bar_sidebands(supply_hz, slip, k=1)
    if sensor == "flux":
        frequencies["broken bar"] = compute_broken_bar_radial_flux(supply_hz, shaft_hz, slip, k=1)
        frequencies["broken bar, axial"] = compute_broken_bar_axial_flux(supply_hz, slip)
    if sensor == "current":
        frequencies["misalignment"] = compute_misalignment_current(supply_hz, slip, k=1)
    return frequencies


def _make_sideband_pair(centre: float, offset: float) -> list[float]:
    return [abs(centre - offset), centre + offset]


def compute_sideband_frequencies(
    supply_hz: float, shaft_hz: float, facts: Facts
) -> dict[str, float]:
    """Return by name each sideband's frequency, which is NaN if one of its inputs is unknown.

    Stored models select features by these names.
    """
    slip = math.nan if math.isnan(supply_hz * shaft_hz) else compute_slip(supply_hz, shaft_hz)
    orders = {"outer race": facts.bpfo, "inner race": facts.bpfi, "ball": facts.bsf}
    pairs = {
        "broken bar": compute_broken_bar_sidebands(supply_hz, slip, k=1),
        "second broken bar": compute_broken_bar_sidebands(supply_hz, slip, k=2),
        "radial broken bar": compute_broken_bar_radial_flux(supply_hz, shaft_hz, slip, k=1)[2:],
        "axial broken bar": compute_broken_bar_axial_flux(supply_hz, slip),
        "rotation": compute_rotation_sidebands(supply_hz, shaft_hz, k=1),
        "second rotation": compute_rotation_sidebands(supply_hz, shaft_hz, k=2),
        "eccentricity": compute_eccentricity_vibration(supply_hz, shaft_hz),
        "misalignment": compute_misalignment_current(supply_hz, slip, k=1),
    } | {
        name: compute_bearing_sidebands(supply_hz, (order or math.nan) * shaft_hz, k=1)
        for name, order in orders.items()
    }
    return {
        f"{side} {name}": hz
        for name, pair in pairs.items()
        for side, hz in zip(("lower", "upper"), pair, strict=True)
    }
