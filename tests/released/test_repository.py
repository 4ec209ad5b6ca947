"""A repository of release 0.1.0: its params.yaml, stage names and reports."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from ruamel.yaml import YAML

STUDIES = ("thermal", "timefreq", "gramian", "ensemble")
STAGES = ("configure", "acquire", "preprocess", "featurize", "train", "evaluate")
REPORT_FILES = """
    metrics.json summary.json scores.csv classes.csv folds.csv groups.csv recordings.csv inputs.png
"""


def list_key_paths(mapping, prefix=""):
    """Yield dotted keys. A map by data set, which has a `folder` entry, counts as one value."""
    for key, value in mapping.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict) and "folder" not in value:
            yield from list_key_paths(value, f"{prefix}{key}.")


def read_yaml(path):
    return YAML(typ="safe").load(path)


def test_released_parameter_keys_exist(stored_directory, project_directory):
    released_params = read_yaml(stored_directory / "repository" / "params.yaml")
    del released_params["bearing"]  # a model file stores its own copy of these
    current_keys = set(list_key_paths(read_yaml(project_directory / "params.yaml")))
    assert set(list_key_paths(released_params)) - current_keys == set()


@pytest.mark.parametrize("study", STUDIES)
def test_check_reads_released_parameters(
    study, stored_directory, run_cli, run_failing_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(stored_directory / "repository" / "params.yaml", tmp_path)
    rng = np.random.RandomState(0)
    for label in ("healthy", "worn"):
        (tmp_path / "rig" / label).mkdir(parents=True)
        for index in range(2):
            frames = rng.randint(20, 200, (3, 48, 64)).astype(np.uint8)
            recording = frames if study == "thermal" else rng.randn(3, 4000)
            np.save(f"rig/{label}/run{index}.npy", recording)
    options = [] if study == "thermal" else ["--sample-rate", 1000]
    output = run_cli("check", "rig", "--study", study, *options)
    assert f"dvc exp run evaluate@{study} -S {study}.dataset=rig" in output

    # The file's values apply: these make every recording too short.
    params = read_yaml(tmp_path / "params.yaml")
    params[study]["preprocess"]["skip_frames" if study == "thermal" else "window_s"] = 60
    YAML(typ="safe").dump(params, tmp_path / "params.yaml")
    assert "run0.npy" in run_failing_cli("check", "rig", "--study", study, *options)


def test_stage_names_exist(project_directory, tmp_path):
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(project_directory / name, tmp_path)
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc" / "config").write_text(
        "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
    )
    command = [sys.executable, "-m", "dvc", "stage", "list", "--name-only"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    expected = {f"{stage}@{study}" for stage in STAGES for study in STUDIES} | {"report"}
    assert set(output.split()) >= expected


@pytest.mark.parametrize("study", STUDIES)
def test_report_keeps_files_keys_and_columns(study, stored_directory, project_directory):
    released_report = stored_directory / "repository" / "reports" / "gramian"
    current_report = project_directory / "reports" / study
    assert {path.name for path in current_report.iterdir()} >= set(REPORT_FILES.split())
    reports = (released_report, current_report)
    for name in ("metrics.json", "summary.json"):
        released, current = (json.loads((report / name).read_text()) for report in reports)
        assert current.keys() >= released.keys()
    for name in ("scores.csv", "groups.csv"):
        released, current = ((report / name).read_text().splitlines()[0] for report in reports)
        assert set(current.split(",")) >= set(released.split(","))


def run_git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def repository(stored_directory, tmp_path, monkeypatch):
    """The working directory: a git repository whose branch `released` holds the stored files."""
    shutil.copytree(stored_directory / "repository", tmp_path, dirs_exist_ok=True)
    for path in list(tmp_path.glob("dvc.*.txt")):
        path.rename(path.with_suffix(""))
    monkeypatch.chdir(tmp_path)
    run_git("init", "--initial-branch", "released")
    run_git("add", "--all")
    run_git("commit", "--no-gpg-sign", "--message", "Release 0.1.0")
    return tmp_path


def get_table_row(markdown, name):
    """Return the cells after `name` in the one table row that starts with it."""
    lines = re.sub(r"[\\`*]", "", markdown).splitlines()
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    [cells] = [row[1:] for row in rows if row[0] == name]
    return cells


def test_compare_prints_released_scores(repository, run_cli):
    shutil.rmtree(repository / "reports")
    output = run_cli("compare", "released")
    expected = {
        "accuracy": "0.750",
        "balanced_accuracy": "0.750",
        "macro_f1": "0.733",
        "macro_auroc": "1.000",
        "validation_accuracy": "0.500",
        "paper_split_accuracy": "1.000",
    }
    assert {name: get_table_row(output, name)[0] for name in expected} == expected


def test_compare_pairs_released_groups(repository, run_cli):
    def replace_text(path, old, new):
        path.write_text(path.read_text().replace(old, new))

    report = repository / "reports" / "gramian"
    replace_text(report / "groups.csv", "healthy-08,healthy,bearing", "healthy-08,healthy,healthy")
    replace_text(report / "metrics.json", '"accuracy": 0.75', '"accuracy": 1.0')
    replace_text(report / "scores.csv", "none,accuracy,0.75", "none,accuracy,1.0")
    run_git("switch", "--create", "improved")
    run_git("commit", "--no-gpg-sign", "--all", "--message", "Correct one group")
    cells = get_table_row(run_cli("compare", "released", "improved"), "accuracy")
    assert cells[:3] == ["0.750", "1.000", "+0.250"]
    assert cells[-1] == "undecided: one trial"


def test_compare_reads_released_and_current_reports(repository, project_directory, run_cli):
    for name in ("dvc.yaml", "dvc.lock", "params.yaml"):
        shutil.copy(project_directory / name, repository)
    report = "reports/gramian"
    shutil.copytree(project_directory / report, repository / report, dirs_exist_ok=True)
    output = run_cli("compare", "released", "--matrices")
    current_accuracy = json.loads((repository / report / "metrics.json").read_text())["accuracy"]
    assert "0.750" in output
    assert f"{current_accuracy:.3f}" in output
    assert "healthy" in output  # a row of the confusion matrix
