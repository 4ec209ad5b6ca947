"""Format-1 models keep their verdicts, explanations and metadata."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import motordiag

STORED_DIRECTORY = Path(__file__).with_name("stored")
STUDY_MODEL_DIRECTORY = Path(__file__).parents[1] / "diagnosis" / "stored"
STUDY_MODEL_PATHS = {
    f"{study}-{method}": STUDY_MODEL_DIRECTORY / "format1" / f"{study}-{method}.onnx"
    for study in ("thermal", "timefreq", "gramian", "ensemble")
    for method in ("paper", "signature")
} | {"gramian-format1": STUDY_MODEL_DIRECTORY / "format1.onnx"}
MODEL_PATHS = STUDY_MODEL_PATHS | {"bearing": STORED_DIRECTORY / "bearing.onnx"}

MACHINE_OPTIONS = {"supply_hz": 60, "bpfo": 3.053, "bpfi": 4.947, "bsf": 3.985, "ftf": 0.382}
OPTIONS = {
    "thermal": {},
    "timefreq": {"sample_rate": 2000, "rpm": 1140, **MACHINE_OPTIONS},
    "gramian": {"sample_rate": 2000, "rpm": 1740, **MACHINE_OPTIONS},
    "ensemble": {"sample_rate": 1000, "rpm": 1780, **MACHINE_OPTIONS},
    "bearing": {"sample_rate": 12_000, "rpm": 1772, "bpfo": 3.585, "bpfi": 5.415},
}

COMMON_METADATA_KEYS = {"format_version", "study", "classes", "trained_on"}
BEARING_METADATA_KEYS = COMMON_METADATA_KEYS | {"levels", "settings"}
STUDY_METADATA_KEYS = COMMON_METADATA_KEYS | {
    *("method", "healthy", "recipe", "temperature", "details", "gate", "feature_means")
}


def get_study(model_name):
    return model_name.partition("-")[0]


def load_recording(model_name):
    """Return (channels, samples) or (frames, height, width), as the model takes it."""
    recording = np.load(STORED_DIRECTORY / "recordings" / f"{get_study(model_name)}.npy")
    if model_name == "ensemble-paper":
        recording = recording[1:]  # it was trained without the current channel
    return recording if recording.dtype == np.uint8 else recording.astype(np.float32)


def diagnose_array(model_name, array, output_directory):
    model = motordiag.load(MODEL_PATHS[model_name])
    return model.diagnose(array, explain=output_directory, **OPTIONS[get_study(model_name)])


def read_stored_metadata(path):
    properties = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    return json.loads(properties["motordiag"])


def compute_coloured_fraction(png_path):
    """Return the fraction of pixels that are coloured. Axes and text are grey, so give 0."""
    with Image.open(png_path) as image:
        assert image.format == "PNG"
        pixels = np.asarray(image.convert("RGB"))
    return np.mean(np.ptp(pixels, axis=-1) > 60)


def assert_explanation_is_plotted(verdict, output_directory):
    assert list(output_directory.glob("*.png")) == [Path(verdict.explanation)]
    assert compute_coloured_fraction(verdict.explanation) > 0.0005


def assert_verdict_is_unchanged(verdict, case_name):
    expected = json.loads((STORED_DIRECTORY / "verdicts.json").read_text())[case_name]
    assert (verdict.label, verdict.reason, verdict.failed) == (expected["label"], None, False)
    # Relative to their range, because the probabilities of `thermal-paper` are almost uniform.
    tolerance = max(1e-3 * np.ptp(list(expected["probabilities"].values())), 3e-7)
    assert verdict.probabilities == pytest.approx(expected["probabilities"], abs=tolerance)
    assert verdict.confidence == pytest.approx(max(verdict.probabilities.values()))
    assert verdict.agreement == pytest.approx(expected["agreement"])


def assert_verdict_is_declined(verdict, output_directory):
    assert (verdict.label, verdict.failed) == (None, False)
    assert verdict.reason
    if output_directory and verdict.probabilities:  # a declined verdict need not have any
        assert_explanation_is_plotted(verdict, output_directory)


def assert_contains(actual, expected, key_path=()):
    """Assert equality, except that `actual` may have additional keys at any depth."""
    if not isinstance(expected, dict):
        assert actual == expected, key_path
        return
    for key, value in expected.items():
        assert key in actual, (*key_path, key)
        assert_contains(actual[key], value, (*key_path, key))


@pytest.mark.parametrize("model_name", STUDY_MODEL_PATHS)
def test_study_model_keeps_verdict(model_name, tmp_path):
    verdict = diagnose_array(model_name, load_recording(model_name), tmp_path)
    assert_verdict_is_unchanged(verdict, model_name)
    assert verdict.simulated
    assert_explanation_is_plotted(verdict, tmp_path)


@pytest.mark.parametrize("model_name", STUDY_MODEL_PATHS)
def test_study_model_declines_noise(model_name, tmp_path):
    recording = load_recording(model_name)
    noise = np.random.RandomState(0).permutation(recording.ravel()).reshape(recording.shape)
    # Plotting dominates the run time, so only one model explains a decline.
    output_directory = tmp_path if model_name == "gramian-signature" else None
    verdict = diagnose_array(model_name, noise, output_directory)
    assert_verdict_is_declined(verdict, output_directory)


@pytest.mark.parametrize("condition", ["healthy", "outer", "inner", "ball"])
def test_bearing_model_keeps_verdict(condition, make_vibration, tmp_path):
    verdict = diagnose_array("bearing", make_vibration(condition), tmp_path)
    assert_verdict_is_unchanged(verdict, f"bearing-{condition}")
    assert (verdict.label, verdict.simulated) == (condition, False)
    assert_explanation_is_plotted(verdict, tmp_path)


def test_bearing_model_declines_noise(make_vibration, tmp_path):
    verdict = diagnose_array("bearing", make_vibration("noise"), tmp_path)
    assert_verdict_is_declined(verdict, tmp_path)


def test_feature_names_of_all_families_are_recognised(tmp_path):
    """The stored models select four of the nine families, but a user's may select any.

    An explanation looks up each key of `feature_means` among the computed features.
    """
    source_path = MODEL_PATHS["gramian-signature"]
    metadata = read_stored_metadata(source_path)
    feature_names = (STORED_DIRECTORY / "feature_names.txt").read_text().splitlines()
    metadata["feature_means"] = dict.fromkeys(feature_names, 0.0) | metadata["feature_means"]
    graph = onnx.load(source_path)
    onnx.helper.set_model_props(graph, {"motordiag": json.dumps(metadata)})
    onnx.save(graph, tmp_path / "model.onnx")

    verdict = motordiag.load(tmp_path / "model.onnx").diagnose(
        load_recording("gramian-signature"), explain=tmp_path, **OPTIONS["gramian"]
    )
    assert_verdict_is_unchanged(verdict, "gramian-signature")
    assert_explanation_is_plotted(verdict, tmp_path)


@pytest.mark.parametrize("model_name", MODEL_PATHS)
def test_metadata_keeps_stored_keys_and_values(model_name):
    model = motordiag.load(MODEL_PATHS[model_name])
    expected_keys = BEARING_METADATA_KEYS if model_name == "bearing" else STUDY_METADATA_KEYS
    assert model.metadata.keys() >= expected_keys
    assert (model.metadata["format_version"], model.metadata["study"]) == (1, get_study(model_name))
    assert_contains(model.metadata, read_stored_metadata(MODEL_PATHS[model_name]))
    assert list(model.classes) == model.metadata["classes"]


@pytest.mark.parametrize("model_name", MODEL_PATHS)
def test_inspect_prints_metadata_and_md5(model_name, run_cli):
    path = MODEL_PATHS[model_name]
    md5 = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
    expected = {"kind": "model", "md5": md5, **read_stored_metadata(path)}
    assert_contains(json.loads(run_cli("inspect", path, "--json")), expected)
    assert md5 in run_cli("inspect", path)
