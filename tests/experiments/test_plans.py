import shutil

import pytest
import yaml

from motordiag.experiments.plans import PACKAGE, compute_run_digest, list_used_files
from motordiag.studies.core.parameters import load_study_params

OWN_METHOD = "from motordiag.studies.methods.forest import METHOD\n"


@pytest.fixture
def compute_digest(root, tmp_path):
    """Return the digest of a gramian run on a copy of the package, in `tmp_path`."""
    shutil.copytree(PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))

    def compute(**overrides):
        params = load_study_params(root / "params.yaml", "gramian", {"dataset": "itsc"} | overrides)
        return compute_run_digest(params, root / "requirements.txt", tmp_path / "package")

    return compute


def test_digest_ignores_comments_and_docstrings_but_not_code(compute_digest, tmp_path):
    path = tmp_path / "package/studies/gramian/transforms.py"
    expected, source = compute_digest(), path.read_text()
    path.write_text(
        "# A comment.\n"
        + source.replace('    """Return', '    """Compute').replace('"""', '"""Edited. ', 1)
    )
    assert compute_digest() == expected
    path.write_text(source + "\nLIMIT = 1\n")
    assert compute_digest() != expected


def test_digest_covers_only_parameters_in_use(compute_digest):
    assert compute_digest(**{"train.epochs": 3}) != compute_digest()
    assert compute_digest(**{"train.forest.trees": 3, "acquire.bench.seed": 3}) == compute_digest()


@pytest.mark.parametrize("method", ["paper", "signature", "forest"])
def test_used_files_cover_study_method_and_data_set_only(root, method):
    params = load_study_params(
        root / "params.yaml", "gramian", {"dataset": "itsc", "method": method}
    )
    names = {path.relative_to(PACKAGE).as_posix() for path in list_used_files(params)}
    assert names >= {"studies/gramian/network.py", "evaluation/splits.py", "stages/fit.py"}
    assert names >= {"datasets/public/itsc.py", "datasets/public/catalogues/itsc.csv"}
    assert not names & {"studies/thermal/study.py", "datasets/public/adi.py", "plotting/style.py"}
    assert ("studies/methods/signal_features.py" in names) == (method == "signature")
    assert ("studies/methods/forest.py" in names) == (method == "forest")


def test_used_files_cover_own_method_and_its_imports(root, tmp_path):
    (tmp_path / "methods").mkdir()
    (tmp_path / "methods/own.py").write_text(OWN_METHOD)
    block = {"trees": 1, "min_leaf_rows": 1, "max_rows": 10}
    (tmp_path / "params.yaml").write_text(yaml.safe_dump({"gramian": {"train": {"own": block}}}))
    params = load_study_params(tmp_path / "params.yaml", "gramian", {"method": "own"})
    expected = {tmp_path / "methods/own.py", PACKAGE / "studies/methods/forest.py"}
    assert expected <= set(list_used_files(params))


def test_public_stages_depend_on_existing_paths(root):
    stages = yaml.safe_load((root / "reports/public/dvc.yaml").read_bytes())["stages"]
    paths = [path for stage in stages.values() for path in stage.get("deps", [])]
    assert paths and [path for path in paths if not (root / path).exists()] == []
