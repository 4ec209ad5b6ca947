"""Models of format 2 must give the same verdicts in every release. Never retrain them to pass."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import motordiag
from motordiag.models.novelty import NoveltyDetector

STORED_DIRECTORY = Path(__file__).with_name("stored") / "format2"
RECORDING_DIRECTORY = Path(__file__).parents[1] / "released" / "stored" / "recordings"
MODEL_NAMES = ("gramian-signature", "ensemble-paper", "timefreq-paper", "thermal-forest")
BEARING_FACTS = {"supply_hz": 60, "bpfo": 3.053, "bpfi": 4.947, "bsf": 3.985, "ftf": 0.382}
OPTIONS = {
    "thermal": {},
    "timefreq": {"sample_rate": 2000, "rpm": 1140},
    "gramian": {"sample_rate": 2000, "rpm": 1740, **BEARING_FACTS},
    "ensemble": {"sample_rate": 1000, "rpm": 1780},
}


def summarise_verdicts(model_name):
    """Return the outcome for a simulated recording, as it is and with a local change.

    An outcome holds the distance and its limit too, as the label alone would hide a change.
    """
    study = model_name.partition("-")[0]
    model = motordiag.load(STORED_DIRECTORY / f"{model_name}.onnx")
    recording = np.load(RECORDING_DIRECTORY / f"{study}.npy")
    recording = recording[1:] if study == "ensemble" else recording  # without the current
    if study == "thermal":
        changed = recording.copy()
        changed[:, ::2] = 0.6 * changed[:, ::2]
    else:
        recording = recording.astype(np.float32)
        changed = recording * np.linspace(4, 1, len(recording))[:, None]
    outcomes, scores, compute_score = [], [], NoveltyDetector.score

    def record_score(*arguments, **options):
        scores.append(compute_score(*arguments, **options))
        return scores[-1]

    for array in (recording, changed):
        scores.clear()
        with patch.object(NoveltyDetector, "score", record_score):
            verdict = model.diagnose(array, **OPTIONS[study])
        outcomes.append([verdict.label, *scores[0][:2], *verdict.probabilities.values()])
    return outcomes


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_stored_model_keeps_its_verdicts(model_name):
    expected = json.loads((STORED_DIRECTORY / "expected.json").read_text())[model_name]
    for outcome, expected_outcome in zip(summarise_verdicts(model_name), expected, strict=True):
        assert outcome[0] == expected_outcome[0]
        assert outcome[1:] == pytest.approx(expected_outcome[1:], rel=0.01, abs=2e-3)
