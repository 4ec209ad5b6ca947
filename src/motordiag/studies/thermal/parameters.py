"""The `thermal` section of params.yaml."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt, field_validator

from motordiag.config import (
    BaseTrainParams,
    EvaluateParams,
    FractionBelowOne,
    FrameRangeParams,
    NonNegative,
    OpenFraction,
    Positive,
    UnitFraction,
)
from motordiag.layout import FrozenModel


class FeaturizeParams(FrozenModel):
    """The `featurize` block."""

    rha: bool
    alpha: OpenFraction
    seed_size: PositiveInt
    shrink: PositiveInt


class AugmentParams(FrozenModel):
    """The random changes to training frames."""

    rotation_deg: NonNegative
    shift: FractionBelowOne
    zoom: FractionBelowOne
    brightness: FractionBelowOne
    noise_sigma: NonNegative
    salt_pepper: UnitFraction
    noise_share: UnitFraction


class TrainParams(BaseTrainParams):
    """The `train` block."""

    network: Literal["paper", "resnet18", "vgg16", "resnet50"]
    filters: tuple[PositiveInt, ...]
    local_kernel: PositiveInt
    global_kernel: PositiveInt
    dropout: FractionBelowOne
    learning_rate: Positive
    batch_size: PositiveInt
    epochs: PositiveInt
    augment: AugmentParams
    gate: FrameRangeParams


class Perturbation(FrozenModel):
    """Gaussian noise in levels, and blur as a kernel size in pixels."""

    sigma: NonNegative
    mean: float
    blur: NonNegativeInt

    @field_validator("blur")
    @classmethod
    def _check_blur(cls, blur: int) -> int:
        if blur and blur % 2 == 0:
            raise ValueError("should be odd, or 0 for no blur")
        return blur


class ThermalEvaluateParams(EvaluateParams):
    """The `evaluate` block."""

    seed: NonNegativeInt
    perturbations: dict[str, Perturbation]
