"""The `ensemble` section of params.yaml."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from motordiag.config import (
    BaseTrainParams,
    EvaluateParams,
    Positive,
    SignalRangeParams,
    UnitFraction,
)
from motordiag.layout import FrozenModel


class FeaturizeParams(FrozenModel):
    """The `featurize` block."""

    entropy: Literal["shannon", "sample"]
    entropy_bins: PositiveInt
    entropy_order: PositiveInt
    entropy_tolerance: Positive


class SearchParams(FrozenModel):
    """The genetic search."""

    population: PositiveInt
    generations: PositiveInt
    mutation: UnitFraction
    tournament: PositiveInt
    crossover: UnitFraction
    elite: NonNegativeInt


class TrainParams(BaseTrainParams):
    """The `train` block."""

    bags: PositiveInt
    max_rows: PositiveInt
    penalty: Positive
    gamma: Positive
    search: SearchParams
    gate: SignalRangeParams


class EnsembleEvaluateParams(EvaluateParams):
    """The `evaluate` block."""

    tsne_perplexity: Positive
    tsne_rows: PositiveInt
    seed: NonNegativeInt
