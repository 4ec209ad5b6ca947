"""The `timefreq` section of params.yaml."""

from typing import Literal, Self

from pydantic import PositiveInt, field_validator

from motordiag.config import (
    BaseTrainParams,
    FractionBelowOne,
    NonNegative,
    Positive,
    SignalRangeParams,
    SignalWindowParams,
)
from motordiag.layout import FrozenModel


class PreprocessParams(SignalWindowParams):
    """The `preprocess` block."""

    normalise: bool

    def adapt_to_features(self, *, preserves_amplitude: bool) -> Self:
        params = super().adapt_to_features(preserves_amplitude=preserves_amplitude)
        return params.model_copy(update={"normalise": self.normalise and not preserves_amplitude})


class FeaturizeParams(FrozenModel):
    """The `featurize` block."""

    transform: Literal["stft", "cwt", "fsst", "music"]
    image: Literal["rgb", "grey", "dost"]
    size: PositiveInt
    range_db: Positive
    dost_rendering: Literal["real", "magnitude", "log"]
    dost_clip: Positive
    window: PositiveInt
    hop: PositiveInt
    wavelet: str
    scales: PositiveInt
    fsst_beta: NonNegative
    fsst_hop: PositiveInt
    music_order: PositiveInt
    music_grid: PositiveInt

    @field_validator("size")
    @classmethod
    def _check_size(cls, size: int) -> int:
        if size < 4 or size.bit_count() != 1:
            raise ValueError("should be a power of two, from 4 up")
        return size

    @field_validator("wavelet")
    @classmethod
    def _check_wavelet(cls, wavelet: str) -> str:
        if wavelet != "morlet":
            import pywt

            pywt.ContinuousWavelet(wavelet)
        return wavelet


class TrainParams(BaseTrainParams):
    """The `train` block."""

    filters: PositiveInt
    kernel: PositiveInt
    learning_rate: Positive
    momentum: FractionBelowOne
    weight_decay: NonNegative
    batch_size: PositiveInt
    epochs: PositiveInt
    gate: SignalRangeParams
