"""The `assessment` section of params.yaml, which holds the values and their sources."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from motordiag.config import OpenFraction, Positive, SignalQualityParams, Text, UnitFraction
from motordiag.layout import FrozenModel

type ZoneBoundaries = tuple[Positive, Positive, Positive]  # A/B, B/C and C/D in mm/s


class Thresholds(FrozenModel):
    """The values at which a check's status becomes `warning` and `alarm`."""

    warning: Annotated[float, Field(allow_inf_nan=False)]
    alarm: Annotated[float, Field(allow_inf_nan=False)]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.warning > self.alarm:
            raise ValueError(f"warning is {self.warning:g}, which exceeds alarm, {self.alarm:g}")
        return self


class ZonesBySupport(FrozenModel):
    """The zone boundaries of one ISO 10816-3 machine group."""

    rigid: ZoneBoundaries
    flexible: ZoneBoundaries


class SeverityLimits(FrozenModel):
    """The frequency band and the zone boundaries of `vibration_severity`."""

    band_hz: tuple[Positive, Positive]
    slow_rpm: Positive
    slow_low_hz: Positive
    medium_kw: tuple[Positive, Positive]
    small: ZoneBoundaries
    medium: ZonesBySupport
    large: ZonesBySupport

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        ranges = {"band_hz": self.band_hz, "medium_kw": self.medium_kw, "small": self.small}
        for name, group in (("medium", self.medium), ("large", self.large)):
            ranges |= {f"{name}.{support}": boundaries for support, boundaries in group}
        for name, values in ranges.items():
            if sorted(set(values)) != list(values):
                raise ValueError(f"{name} is {list(values)}, but must be ascending")
        return self


class RotorBarLimits(Thresholds):
    """Sideband levels in dB against the supply line, and the conditions for judging them."""

    min_load: UnitFraction
    max_load: Positive
    typical_rated_slip: OpenFraction
    max_slip: OpenFraction
    min_slip_probability: OpenFraction


class UnbalanceLimits(Thresholds):
    """Negative and zero sequence, in percent of the positive sequence."""

    max_zero_sequence: Positive


class TemperatureLimits(FrozenModel):
    """How heating areas are segmented."""

    alpha: OpenFraction
    seed_size: PositiveInt
    min_rise_k: Positive


class MinimumDeviations(FrozenModel):
    """The smallest standard deviation that a baseline is given, by kind of indicator."""

    band_db: Positive
    order_db: Positive
    sideband_db: Positive
    supply_harmonic_db: Positive
    negative_sequence_percent: Positive
    temperature_k: Positive


class BaselineLimits(Thresholds):
    """Deviations in standard deviations, and which recordings form a baseline."""

    min_recordings: Annotated[int, Field(ge=2)]
    speed_tolerance: OpenFraction
    load_tolerance: OpenFraction
    decrease_weight: UnitFraction
    stopped_db: Positive
    min_deviation: MinimumDeviations


class TrendLimits(FrozenModel):
    """When a series of baseline deviations counts as rising."""

    min_recordings: Annotated[int, Field(ge=4)]
    min_rise: Positive
    min_z_score: Positive
    lasting_recordings: PositiveInt


class AssessmentParams(FrozenModel):
    """All limits of `motordiag assess`."""

    healthy: Text
    quality: SignalQualityParams
    vibration_severity: SeverityLimits
    rotor_bars: RotorBarLimits
    current_unbalance: UnbalanceLimits
    temperature: TemperatureLimits
    baseline: BaselineLimits
    trend: TrendLimits
