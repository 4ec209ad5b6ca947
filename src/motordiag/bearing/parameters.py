"""The `bearing` section of params.yaml, which the model file carries in its metadata."""

import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import Field, PositiveFloat

from motordiag.config import validate_params
from motordiag.layout import FrozenModel

FORMAT_1_BLOCKS = ("evidence", "train", "verdict")


class AnalysisSettings(FrozenModel):
    """How the indicators are measured. params.yaml gives the meaning of each value."""

    min_sample_rate: PositiveFloat
    min_revolutions: PositiveFloat
    min_seconds: PositiveFloat
    window_s: PositiveFloat
    window_revolutions: PositiveFloat
    speed_tolerance: float = Field(gt=0, lt=0.25)
    max_speed_ramp: float = Field(ge=0, lt=0.5)
    mains_hz: tuple[PositiveFloat, ...]
    max_motor_slip: float = Field(ge=0, lt=0.5)
    lowest_hz: PositiveFloat
    band_width_hz: PositiveFloat
    max_tone_snr: PositiveFloat
    min_peak_snr: PositiveFloat
    order_tolerance: float = Field(gt=0, lt=0.2)
    cage_slip: float = Field(ge=0, lt=0.2)


class DecisionSettings(FrozenModel):
    """The thresholds that turn indicators into a verdict, apart from the fitted depth limit."""

    limit_margin: float = Field(ge=1)
    healthy_fraction: float = Field(gt=0, lt=1)
    min_dominance: float = Field(gt=0, le=1)
    min_sideband_ratio: float = Field(ge=0, lt=1)
    min_cage_sideband_ratio: float = Field(ge=0, lt=1)
    min_ball_revolutions: PositiveFloat
    max_sideband_ratio: PositiveFloat
    max_inner_sideband_ratio: PositiveFloat
    inverter_factor: float = Field(ge=1)
    smooth_factor: float = Field(ge=1)
    max_smooth_kurtosis: PositiveFloat
    max_healthy_kurtosis: PositiveFloat
    kurtosis_limit: PositiveFloat
    min_resonance_db: float
    max_resonance_db: float
    min_high_frequency_fraction: float = Field(ge=0, lt=1)
    max_clipped_fraction: float = Field(ge=0, lt=1)
    healthy_min_seconds: PositiveFloat
    healthy_min_revolutions: PositiveFloat


class BearingSettings(FrozenModel):
    """The whole section."""

    analysis: AnalysisSettings
    decision: DecisionSettings


def parse_bearing_section(section: Mapping[str, Any]) -> BearingSettings:
    """Return the validated settings. The blocks of release 0.1.0 are ignored with a warning."""
    if obsolete := [f"bearing.{name}" for name in FORMAT_1_BLOCKS if name in section]:
        warnings.warn(
            f"{', '.join(obsolete)} in params.yaml configure a format-1 model and have no effect. "
            "Delete them, and set bearing.analysis and bearing.decision instead.",
            stacklevel=2,
        )
    current = {name: block for name, block in section.items() if name not in FORMAT_1_BLOCKS}
    return validate_params(BearingSettings, current, "bearing")
