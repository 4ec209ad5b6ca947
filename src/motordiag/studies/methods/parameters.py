"""The `signature` blocks of params.yaml, which gives the meaning of each key."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from motordiag.config import OpenFraction, UnitFraction
from motordiag.layout import FrozenModel


def _check_range(limits: tuple[float, float]) -> tuple[float, float]:
    if not limits[0] < limits[1]:
        raise ValueError("should be [low, high] with low < high")
    return limits


class EnvelopeParams(FrozenModel):
    """The block `featurize.signature.envelope` of a study of signals."""

    bands: tuple[tuple[float, float], ...]
    whitening_hz: PositiveFloat
    harmonics: PositiveInt
    slip: float = Field(ge=0, lt=0.5)
    log_knee: PositiveFloat
    ball_hump: tuple[float, float]
    ball_background: tuple[PositiveFloat, PositiveFloat]
    other_orders: tuple[PositiveFloat, PositiveFloat]
    shaft_margin: float = Field(ge=0, lt=0.5)
    slip_margin: NonNegativeFloat

    _check_ranges = field_validator("ball_hump", "ball_background", "other_orders")(_check_range)


class SignalFeatureParams(FrozenModel):
    """The block `featurize.signature` of a study of signals."""

    bands: PositiveInt
    harmonics: PositiveInt
    speed_tolerance: float = Field(ge=0, lt=0.5)
    speed_harmonics: PositiveInt
    speed_min_snr: PositiveFloat
    envelope: EnvelopeParams


class FrameFeatureParams(FrozenModel):
    """The block `featurize.signature` of a study of frames."""

    cells: int = Field(ge=8)
    smoothing: PositiveFloat
    grid: int = Field(ge=2)
    faint: PositiveFloat
    peak_fraction: OpenFraction
    body_ramp: tuple[UnitFraction, UnitFraction]
    grid_half_width: PositiveFloat

    _check_ranges = field_validator("body_ramp")(_check_range)


class SignatureFitParams(FrozenModel):
    """The block `train.signature`."""

    shrinkages: tuple[PositiveFloat, ...] = Field(min_length=1)
    parsimony: float = Field(ge=0)
    brier_offset: float = Field(ge=0)
    widening: float = Field(ge=1)
    averaged: PositiveInt
    max_columns: PositiveInt
    max_validation_rows: PositiveInt
