"""The `gramian` section of params.yaml."""

from typing import Literal

from pydantic import PositiveInt

from motordiag.config import (
    BaseTrainParams,
    FractionBelowOne,
    PlusSeparated,
    Positive,
    SignalRangeParams,
    Text,
)
from motordiag.layout import FrozenModel

Encoding = Literal["rp", "gasf", "gadf", "mtf"]


class FeaturizeParams(FrozenModel):
    """The `featurize` block."""

    inputs: PlusSeparated[Encoding]
    fuse: bool
    points: PositiveInt
    scaling: Literal["window", "channel"]
    rp_threshold: Positive
    rp_dimension: PositiveInt
    rp_delay: PositiveInt
    mtf_bins: PositiveInt


class TrainParams(BaseTrainParams):
    """The `train` block."""

    fault: Text
    merge: Literal["concatenate", "add", "average"]
    filters: tuple[PositiveInt, ...]
    kernel: PositiveInt
    dense_units: PositiveInt
    dropout: FractionBelowOne
    learning_rate: Positive
    batch_size: PositiveInt
    epochs: PositiveInt
    patience: PositiveInt
    gate: SignalRangeParams

    def get_fault(self) -> str:
        return self.fault
