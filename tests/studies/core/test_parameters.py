import shutil

import pytest
import yaml
from dvc.utils.hydra import apply_overrides

from motordiag.config import parse_overrides
from motordiag.errors import MotordiagError
from motordiag.stages.configure import configure
from motordiag.studies.core.parameters import load_study_params
from motordiag.studies.core.registry import STUDY_NAMES


@pytest.fixture
def load_params(root):
    return lambda study, **values: load_study_params(root / "params.yaml", study, values)


def test_map_gives_each_dataset_its_value(load_params):
    datasets = ("simulated", "cwru", "rig")
    assert [load_params("timefreq", dataset=d).preprocess.window_s for d in datasets] == [5, 1, 0.5]
    assert load_params("timefreq", **{"preprocess.window_s": 7}).preprocess.window_s == 7


@pytest.mark.parametrize("study", STUDY_NAMES)
def test_directory_gets_no_value_that_was_reduced_for_the_bench(load_params, study):
    params = load_params(study, dataset="rig")
    assert params.train.folds == "all"
    assert getattr(params.preprocess, "sample_rate", None) is None


def test_small_number_is_read_as_dvc_writes_it(load_params):
    overrides = parse_overrides(["train.learning_rate=1e-05"])
    assert load_params("thermal", **overrides).train.learning_rate == 1e-5


@pytest.mark.parametrize(
    "override", ["ensemble.train.bags=1", "gramian.dataset=itsc", "timefreq.train.folds=2"]
)
def test_dvc_override_changes_one_line(root, tmp_path, override):
    path = shutil.copy(root / "params.yaml", tmp_path)
    apply_overrides(path, [override])
    before, after = ((side / "params.yaml").read_text().splitlines() for side in (root, tmp_path))
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 1


def test_missing_key_takes_the_shipped_value(tmp_path):
    perturbations = {"mine": {"sigma": 1, "mean": 0, "blur": 0}}
    section = {"train": {"folds": {"folder": 3}}, "evaluate": {"perturbations": perturbations}}
    (tmp_path / "params.yaml").write_text(yaml.safe_dump({"thermal": section}))
    params = load_study_params(tmp_path / "params.yaml", "thermal", {})
    assert (params.train.batch_size, params.train.folds) == (12, 3)
    assert list(params.evaluate.perturbations) == ["mine"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"train.epoch": 3}, "timefreq.train.epoch is not a parameter"),
        ({"train.epochs": 0}, "timefreq.train.epochs is 0, but should be greater than 0"),
        ({"featurize.transform": "fft"}, "featurize.transform is 'fft', but should be 'stft'"),
        ({"featurize.size": 48}, "timefreq.featurize.size is 48, but should be a power of two"),
        ({"train.folds": "most"}, "timefreq.train.folds is 'most', but .*integer.*'all'"),
        ({"train.folds": {"rig": 1, "folder": 2}}, "timefreq.train.folds: 'rig' is no built-in"),
        ({"evaluate": {"confidence": 0.9, "typo": 1}}, "timefreq.evaluate.typo is not a parameter"),
        ({"evaluate": {}}, "timefreq.evaluate.confidence is missing"),
        ({"dataset": "bnut"}, "timefreq.dataset: bnut lacks the signals"),
        ({"method": "forrest"}, "timefreq.method is 'forrest', but should be paper, signature"),
        ({"method": "signature", "train.signature.averaged": 0}, "train.signature.averaged is 0"),
    ],
)
def test_invalid_key_or_value_is_named(load_params, values, message):
    with pytest.raises(MotordiagError, match=message):
        load_params("timefreq", **values)


def test_misspelt_dataset_lists_the_choices(load_params, tmp_path):
    with pytest.raises(MotordiagError, match="'bunt' is neither a directory nor one of simulated"):
        configure(load_params("thermal", dataset="bunt"), tmp_path)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"train.epochs": 1}, {"train"}),
        ({"featurize.hop": 64}, {"featurize"}),
        ({"featurize.signature.bands": 8, "preprocess.signature_sensors": "current"}, set()),
        ({"method": "signature"}, {"preprocess", "featurize", "train"}),
    ],
)
def test_parameter_reaches_only_the_stages_that_use_it(load_params, values, expected):
    before, after = (load_params("timefreq", **side).stage_configs for side in ({}, values))
    assert {stage for stage in before if before[stage] != after[stage]} == expected
