import pytest
import yaml

from motordiag.studies.methods.parameters import (
    FrameFeatureParams,
    SignalFeatureParams,
    SignatureFitParams,
)


@pytest.fixture(scope="session")
def params(root):
    return yaml.safe_load((root / "params.yaml").read_bytes())


@pytest.fixture(scope="session")
def signal_params(params):
    return SignalFeatureParams(**params["ensemble"]["featurize"]["signature"])


@pytest.fixture(scope="session")
def frame_params(params):
    return FrameFeatureParams(**params["thermal"]["featurize"]["signature"])


@pytest.fixture(scope="session")
def model_settings(params):
    return SignatureFitParams(**params["ensemble"]["train"]["signature"])
