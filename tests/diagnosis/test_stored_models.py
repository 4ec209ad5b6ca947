"""Models of format 1 must score alike in every release. Never retrain them to pass this test."""

import json
from pathlib import Path

import numpy as np
import pytest

from motordiag.layout import Facts
from motordiag.studies.core.onnx_model import OnnxModel

STORED = Path(__file__).with_name("stored") / "format1"
FACTS = Facts(rpm=1750, supply_hz=60, bpfo=3.58, bpfi=5.42, bsf=4.71, ftf=0.4)


def generate_recording(source):
    rng = np.random.RandomState(0)  # its stream never changes
    if source.kind == "frames":
        y, x = np.indices((source.height, source.width))
        warm = 150 * np.exp(-((x - 120) ** 2 + (y - 130) ** 2) / 3000)
        return (warm + 8 * rng.rand(3, *warm.shape)).astype(np.uint8)
    seconds = np.arange(2 * source.sample_rate) / source.sample_rate
    phases = np.arange(len(source.channels))[:, None] * 2.1
    tone = np.sin(2 * np.pi * 60 * seconds + phases)
    return (tone + 0.1 * rng.randn(*tone.shape)).astype(np.float32)


def compute_fingerprint(path):
    """The features count too, as probabilities near 0 or 1 would hide a change."""
    model = OnnxModel(path)
    pipeline = model.card.pipeline
    features = pipeline.extract_features(
        next(
            pipeline.segmenter.windowing.iter_windows(generate_recording(pipeline.segmenter.source))
        ),
        FACTS,
    )
    values = np.abs(np.nan_to_num(features.astype(float))).ravel()
    summary = [values.mean(), np.average(values, weights=np.arange(len(values)) % 7)]
    return [*summary, *model.predict_proba(features).mean(axis=0).tolist()]


@pytest.mark.parametrize("method", ["paper", "signature"])
@pytest.mark.parametrize("study", ["thermal", "timefreq", "gramian", "ensemble"])
def test_a_stored_model_scores_as_it_did(study, method):
    expected = json.loads((STORED / "expected.json").read_text())[f"{study}-{method}"]
    actual = compute_fingerprint(STORED / f"{study}-{method}.onnx")
    assert actual == pytest.approx(expected, rel=1e-3, abs=2e-3)
