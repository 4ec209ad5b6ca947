"""A simulated motor, its faults, and the tones that they cause in each sensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from motordiag.layout import Facts
from motordiag.transforms import fault_frequencies as equations

# A 6203 bearing, as on the time-frequency paper's motor. Diameters are in millimetres.
ORDERS = equations.bearing_orders(
    balls=8, ball_diameter=6.75, pitch_diameter=28.5, contact_angle_deg=0
)
HARMONICS = range(1, 6)
BELT_ORDER = 0.37  # belt revolutions per shaft revolution

type Tones = list[tuple[float, float]]  # frequency in Hz, amplitude


@dataclass(frozen=True, kw_only=True)
class Motor:
    """The nameplate and the structural resonances of an induction motor."""

    supply_hz: float = 60
    pole_pairs: int = 2
    rated_slip: float = 0.04
    rotor_slots: int = 22
    resonances_hz: tuple[float, ...] = (330, 3100)

    def shaft_hz(self, load: float) -> float:
        """Return the shaft frequency at `load`, a fraction of the rated load."""
        return self.supply_hz / self.pole_pairs * (1 - self.rated_slip * load)

    def facts(self, load: float) -> Facts:
        """Return the metadata that an operator would record, with the speed rounded to 10 rpm."""
        rpm = 10 * round(60 * self.shaft_hz(load) / 10)
        return Facts(rpm=rpm, supply_hz=self.supply_hz, **ORDERS)


@dataclass(frozen=True, kw_only=True)
class Faults:
    """Severities, from 0 (absent) to about 0.8. A healthy shaft has residual faults."""

    outer: float = 0
    inner: float = 0
    ball: float = 0
    corrosion: float = 0
    no_grease: float = 0
    broken_bars: float = 0
    misalignment: float = 0.02
    unbalance: float = 0.03
    loose_bolt: float = 0
    loose_belt: float = 0
    stator_short: float = 0  # the fraction of one phase's turns that are shorted
    shorted_phase: Literal["r", "s", "t"] = "r"


@dataclass(frozen=True)
class LineSpectrum:
    """The tones of each sensor. The main tone of a healthy motor has an amplitude of about 1."""

    motor: Motor
    faults: Faults
    load: float  # fraction of the rated load

    @property
    def shaft_hz(self) -> float:
        """The shaft frequency at this load."""
        return self.motor.shaft_hz(self.load)

    @property
    def slip(self) -> float:
        """The slip at this load, as a fraction of the synchronous speed."""
        return self.motor.rated_slip * self.load

    def list_current_tones(self) -> Tones:
        """Return the tones of a phase current."""
        supply, faults = self.motor.supply_hz, self.faults
        bars = partial(equations.compute_broken_bar_sidebands, supply, self.slip)
        misalignment = partial(equations.compute_misalignment_current, supply, self.slip)
        return [
            *[(supply, 1), (5 * supply, 0.02), (7 * supply, 0.01)],
            *self._list_air_gap_tones(),
            *_expand_series(bars, 0.1, faults.broken_bars),
            *_expand_series(misalignment, 0.02, faults.misalignment),
        ]

    def list_flux_tones(self) -> Tones:
        """Return the tones of the stray flux."""
        supply, shaft, faults = self.motor.supply_hz, self.shaft_hz, self.faults
        bars = partial(equations.compute_broken_bar_radial_flux, supply, shaft, self.slip)
        # The same sidebands surround the supply's fifth harmonic.
        fifth = partial(equations.compute_broken_bar_sidebands, 5 * supply, self.slip / 5)
        axial = equations.compute_broken_bar_axial_flux(supply, self.slip)
        slots = equations.compute_eccentricity_slot_harmonics(
            supply, shaft, rotor_slots=self.motor.rotor_slots, order=1, k=1
        )
        return [
            *[(supply, 1), (3 * supply, 0.05), (5 * supply, 0.02)],
            *self._list_air_gap_tones(),
            *_expand_series(bars, 0.1, faults.broken_bars),
            *_expand_series(fifth, 0.1, faults.broken_bars),
            *[(hz, 0.1 * faults.broken_bars) for hz in axial],
            *[(hz, 0.2 * faults.misalignment**2) for hz in slots],
        ]

    def list_vibration_tones(self) -> Tones:
        """Return the tones of the vibration, without the bearing's impacts."""
        supply, shaft, faults = self.motor.supply_hz, self.shaft_hz, self.faults
        bars = partial(equations.compute_broken_bar_sidebands, supply, self.slip)
        return [
            *[(shaft, 0.8 + 6 * faults.unbalance), (2 * supply, 0.4)],
            *[
                (hz, faults.misalignment)
                for hz in equations.compute_eccentricity_vibration(supply, shaft)
            ],
            *_expand_series(lambda k: [2 * k * shaft], 3, faults.misalignment),
            *_expand_series(lambda k: [k * shaft / 2], 2, faults.loose_bolt),
            *_expand_series(lambda k: [k * BELT_ORDER * shaft], 2, faults.loose_belt),
            *_expand_series(bars, 0.5, faults.broken_bars),
        ]

    def _list_air_gap_tones(self) -> Tones:
        """Return the sidebands that a varying air gap adds to both current and flux."""
        supply, shaft, faults = self.motor.supply_hz, self.shaft_hz, self.faults
        bearing = [
            (ORDERS["bpfo"], faults.outer),
            (ORDERS["bpfi"], faults.inner),
            (ORDERS["bsf"], faults.ball),
            (ORDERS["ftf"], faults.no_grease),
        ]
        rotation = [
            (supply, 1, faults.unbalance),
            (supply, 2, faults.misalignment),
            (supply, BELT_ORDER, faults.loose_belt),
            (3 * supply, 1 / 2, faults.loose_bolt),
        ]
        tones = []
        for order, severity in bearing:
            tones += _expand_series(
                partial(equations.compute_bearing_sidebands, supply, order * shaft), 0.2, severity
            )
        for hz, order, severity in rotation:
            tones += _expand_series(
                partial(equations.compute_rotation_sidebands, hz, order * shaft), 0.2, severity
            )
        return tones


def _expand_series(equation: Callable[..., list[float]], depth: float, severity: float) -> Tones:
    """Return the tones of `equation` for each harmonic k, at amplitude `depth * severity**k`."""
    return [(hz, depth * severity**k) for k in HARMONICS for hz in equation(k=k)]
