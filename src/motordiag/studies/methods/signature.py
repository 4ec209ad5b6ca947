"""The signature method: physical features, and an ensemble of linear discriminants."""

from typing import TYPE_CHECKING

from motordiag.layout import Kind
from motordiag.studies.core.interfaces import FeatureExtractor, InvariantFeatures, Method
from motordiag.studies.methods.parameters import (
    FrameFeatureParams,
    SignalFeatureParams,
    SignatureFitParams,
)

if TYPE_CHECKING:
    from motordiag.models.training import FitResult, InputBuilder, TrainingData


def make_method(kind: Kind) -> Method[SignatureFitParams]:
    """Return the method with the features for recordings of `kind`."""
    if kind == "frames":
        from motordiag.studies.methods import frame_features

        frame_extractor = FeatureExtractor(
            params_type=FrameFeatureParams,
            featurize=frame_features.featurize,
            get_names=frame_features.get_feature_names,
        )
        return Method(features=frame_extractor, params_type=SignatureFitParams, fit=_fit)
    from motordiag.studies.methods import invariant_features, signal_features

    signal_extractor = FeatureExtractor(
        params_type=SignalFeatureParams,
        featurize=signal_features.featurize,
        get_names=signal_features.get_feature_names,
        invariant=InvariantFeatures(
            featurize=invariant_features.featurize,
            get_names=invariant_features.get_feature_names,
            select=invariant_features.select_features,
        ),
    )
    return Method(features=signal_extractor, params_type=SignatureFitParams, fit=_fit)


def _fit(data: TrainingData, params: SignatureFitParams, make_inputs: InputBuilder) -> FitResult:
    from motordiag.studies.methods import signature_fit

    return signature_fit.fit(data, params)
