"""Models that are trained on a directory decline what they have not seen, and say why."""

import numpy as np
import onnx
import pandas as pd
import pytest

import motordiag
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import predict_unlabelled
from motordiag.studies.core.card import NOVELTY_KEY
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.parameters import load_study_params

SAMPLE_RATE = 1000
TIME_S = np.arange(SAMPLE_RATE) / SAMPLE_RATE
# Each stator fault raises one phase's current. As on a real motor, they are nearly symmetric.
PHASE_AMPLITUDES = {"healthy": [1, 1, 1], "a": [1.3, 1, 1], "b": [1, 1.36, 1], "c": [1, 1, 1.25]}
UNSEEN_AMPLITUDES = [1.15, 1, 1]
UNBALANCES = {"healthy": 1, "unbalance": 2}


def make_current(amplitudes, seed):
    rng = np.random.default_rng(seed)
    amplitudes = np.array(amplitudes) + 0.008 * rng.standard_normal(3)
    angles = 2 * np.pi * (60 * TIME_S[:, None] - np.arange(3) / 3 + rng.random())
    return amplitudes * np.sin(angles) + 0.01 * rng.standard_normal(angles.shape)


def make_vibration(unbalance, rpm, seed):
    rng = np.random.default_rng(seed)
    amplitude = unbalance * (rpm / 1800) ** 2 * (1 + 0.03 * rng.standard_normal())
    return amplitude * np.sin(2 * np.pi * rpm / 60 * TIME_S) + 0.1 * rng.standard_normal(1000)


def train_on_arrays(root, directory, study, recordings, overrides):
    """Train on pairs of an array and its manifest row. Return the run and its model's path."""
    (data_directory := directory / "recordings").mkdir()
    rows = []
    for index, (array, row) in enumerate(recordings):
        np.save(data_directory / f"{index}.npy", array)
        rows.append({"path": f"{index}.npy", "sample_rate": SAMPLE_RATE, **row})
    pd.DataFrame(rows).to_csv(data_directory / "manifest.csv", index=False)
    overrides = {"dataset": str(data_directory), "train.folds": 1, **overrides}
    params = load_study_params(root / "params.yaml", study, overrides)
    return run_training_stages(params, directory), directory / "model.onnx"


def replace_detector(model_path, text, output_directory):
    graph = onnx.load(model_path)
    [entry] = (entry for entry in graph.metadata_props if entry.key == NOVELTY_KEY)
    entry.value = text
    onnx.save(graph, output_directory / "model.onnx")
    return output_directory / "model.onnx"


def list_currents():
    labelled = [(label, value) for label, value in PHASE_AMPLITUDES.items() for _ in range(6)]
    return [
        (make_current(amplitudes, seed), {"label": label, "sensor": "current", "supply_hz": 60})
        for seed, (label, amplitudes) in enumerate(
            [*labelled, ("", PHASE_AMPLITUDES["b"]), ("", UNSEEN_AMPLITUDES)]
        )
    ]


@pytest.fixture(scope="module")
def current_run(root, tmp_path_factory):
    overrides = {"method": "signature", "featurize.signature.bands": 4}
    directory = tmp_path_factory.mktemp("current")
    return train_on_arrays(root, directory, "gramian", list_currents(), overrides)


@pytest.fixture(scope="module")
def diagnose_current(current_run):
    model = motordiag.load(current_run[1])
    return lambda array, **facts: model.diagnose(array, sample_rate=SAMPLE_RATE, **facts)


@pytest.fixture(scope="module")
def diagnose_vibration(root, tmp_path_factory):
    cases = [(label, rpm) for label in UNBALANCES for rpm in (1200, 1500, 1800, 2100)] * 2
    row = {"sensor": "vibration", "unit": "g"}
    recordings = [
        (
            make_vibration(UNBALANCES[label], rpm, seed),
            {"label": label, "rpm": rpm, "condition": rpm, **row},
        )
        for seed, (label, rpm) in enumerate(cases)
    ]
    overrides = {"method": "signature", "featurize.signature.bands": 4}
    directory = tmp_path_factory.mktemp("vibration")
    model = motordiag.load(train_on_arrays(root, directory, "ensemble", recordings, overrides)[1])
    return lambda array, **facts: model.diagnose(array, sample_rate=SAMPLE_RATE, **facts)


@pytest.mark.parametrize("label", PHASE_AMPLITUDES)
def test_another_recording_of_a_known_class_gets_its_label(diagnose_current, label):
    verdict = diagnose_current(make_current(PHASE_AMPLITUDES[label], seed=100))
    assert (verdict.label, verdict.notes) == (label, ())


def test_unseen_fault_is_declined_with_cause_and_remedy(diagnose_current):
    verdict = diagnose_current(make_current(UNSEEN_AMPLITUDES, seed=100))
    assert verdict.label is None and verdict.probabilities
    assert "out of distribution" in verdict.reason and "train with" in verdict.reason


def test_rotated_phases_get_no_wrong_label(diagnose_current):
    verdicts = [
        diagnose_current(np.roll(make_current(PHASE_AMPLITUDES[label], seed=101), shift, axis=1))
        for label in "bc"
        for shift in (1, 2)
    ]
    assert all(v.label is None and "--channels" in v.reason for v in verdicts)


def test_rotation_within_the_limit_is_declined_with_the_right_order(current_run, tmp_path):
    detector = OnnxModel(current_run[1]).novelty_detector
    lenient = detector.raise_limits(10 * detector.absolute_limit).model_dump_json()
    model = motordiag.load(replace_detector(current_run[1], lenient, tmp_path))
    rotated = np.roll(make_current(PHASE_AMPLITUDES["b"], seed=101), 1, axis=1)
    reason = model.diagnose(rotated, sample_rate=SAMPLE_RATE).reason
    assert reason.startswith("it resembles c, but with its channels as ")
    assert "closer to b. Check the wiring" in reason


def test_other_supply_frequency_is_declined(diagnose_current):
    verdict = diagnose_current(make_current([1, 1, 1], seed=100), supply_hz=50)
    assert verdict.reason.startswith("`supply_hz` is 50, but the model was trained at 60.")


@pytest.mark.parametrize("rpm", [1100, 1650, 2300])
@pytest.mark.parametrize("label", UNBALANCES)
def test_speed_near_the_training_range_stays_usable(diagnose_vibration, label, rpm):
    assert diagnose_vibration(make_vibration(UNBALANCES[label], rpm, 100), rpm=rpm).label == label


@pytest.mark.parametrize("gain", [2, 9.81])
def test_doubled_gain_and_unstated_unit_are_declined(diagnose_vibration, gain):
    verdict = diagnose_vibration(gain * make_vibration(1, 1500, 100), rpm=1500)
    assert verdict.label is None
    assert "gain" in verdict.reason or "--unit" in verdict.reason


def test_stated_unit_is_converted_and_passes(diagnose_vibration):
    verdict = diagnose_vibration(9.81 * make_vibration(1, 1500, 100), rpm=1500, unit="m/s^2")
    assert verdict.label == "healthy"


def test_rpm_in_hz_is_declined_with_the_right_value(diagnose_vibration):
    verdict = diagnose_vibration(make_vibration(1, 1500, 100), rpm=25)
    assert verdict.label is None and verdict.reason.endswith("If it is in Hz, state 1500")


def test_evaluate_declines_unlabelled_recordings_as_diagnose_does(current_run, diagnose_current):
    tables = predict_unlabelled(*current_run)
    expected_reason = diagnose_current(list_currents()[-1][0]).reason
    assert list(tables["predictions"]["predicted"]) == ["b", ""]
    assert list(tables["predictions"]["reason"]) == ["", expected_reason]
    assert set(tables["unlabelled"]["declined"]) == {0.5}


def test_damaged_detector_is_reported(current_run, tmp_path):
    with pytest.raises(motordiag.MotordiagError, match="is damaged"):
        motordiag.load(replace_detector(current_run[1], '{"model": ', tmp_path))


def test_format_1_model_notes_that_retraining_adds_the_check(stored_model, current):
    verdict = stored_model.diagnose(current, sample_rate=2000)
    assert verdict.label and "Retraining adds the check" in verdict.notes[0]


def test_refitted_network_takes_at_least_the_limit_of_its_folds(root, tmp_path):
    overrides = {"featurize.points": 12, "train.filters": [4, 4], "train.dense_units": 8}
    overrides |= {"train.epochs": 2}
    run, path = train_on_arrays(root, tmp_path, "gramian", list_currents(), overrides)
    model, fold_limit = OnnxModel(path), run.record.fits[0].novelty_limit
    probabilities, embeddings = model.predict(run.features.rows[:5])
    assert embeddings.shape == (5, 8)
    np.testing.assert_array_equal(probabilities, model.predict_proba(run.features.rows[:5]))
    assert model.novelty_detector.absolute_limit >= 0.9999 * fold_limit > 0
