"""The whole pipeline through DVC, at a tiny size."""

import json
import re
from pathlib import Path

import pytest
import yaml
from repository import list_stages_run

from motordiag.dvc_files import list_stages
from motordiag.studies.core.registry import STUDY_NAMES

# Appends the files of the modules that each stage script loaded.
IMPORT_RECORDER = """
import atexit, json, pathlib, sys

@atexit.register
def record_imports():
    files = [sys.modules[name].__file__ for name in sys.modules if name.startswith("motordiag.")]
    with pathlib.Path(__file__).with_name("imports.jsonl").open("a") as log:
        print(json.dumps([" ".join(sys.argv), files]), file=log)
"""
# These report errors, schedule jobs or stop a run, and decide nothing about an output.
OUTPUT_NEUTRAL = {"__init__.py", "errors.py", "parallel.py", "protect.py", "dvc_files.py"}
OUTPUT_NEUTRAL |= {"verdict.py"}  # imported by the package root, and used by no stage


@pytest.fixture(scope="module")
def recorder_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recorder")
    (directory / "sitecustomize.py").write_text(IMPORT_RECORDER)
    return directory


@pytest.fixture(scope="module")
def reproduced(new_repository, recorder_directory):
    repository = new_repository()
    repository.environment = {"PYTHONPATH": str(recorder_directory)}
    assert repository.run("dvc", "repro").stderr.count("Training on ") == len(STUDY_NAMES)
    repository.environment = {}
    repository.commit()
    return repository


@pytest.fixture
def repository(reproduced):
    yield reproduced
    reproduced.run("git", "reset", "--hard")


@pytest.mark.parametrize("study", STUDY_NAMES)
def test_study_writes_model_and_short_report(repository, study):
    text = (repository.path / "reports" / study / "metrics.json").read_text()
    metrics = json.loads(text)
    assert len(text.splitlines()) <= 12
    assert (metrics["data"], metrics["protocol"]) == ("simulated", "recording")
    for prefix in ("", "balanced_", "validation_", "paper_split_"):
        assert 0 <= metrics[f"{prefix}accuracy"] <= 1
    assert (repository.path / "data" / study / "model.onnx").stat().st_size > 1000
    assert "train_cpu_s" in (repository.path / "data" / study / "costs.csv").read_text()
    assert study in (repository.path / "reports/index.html").read_text(encoding="utf-8")


def test_stage_depends_on_the_modules_that_it_imports(repository, recorder_directory):
    root = repository.path
    imports = dict(map(json.loads, (recorder_directory / "imports.jsonl").read_text().splitlines()))
    stages = list_stages(lambda name: yaml.safe_load((root / name).read_bytes()))
    unlisted = set()
    for name, stage in stages.items():
        files = [
            Path(file).relative_to(root) for file in imports[stage.cmd.removeprefix("python ")]
        ]
        assert files, name
        unlisted |= {
            (name.partition("@")[0], file.as_posix())
            for file in files
            if file.name not in OUTPUT_NEUTRAL and not any(map(file.is_relative_to, stage.deps))
        }
    # `protect` writes a constant.
    assert not (missing := sorted(pair for pair in unlisted if pair[0] != "protect")), str(missing)


def test_second_run_does_nothing(repository):
    assert list_stages_run(repository.run("dvc", "repro")) == []


def test_forced_run_changes_neither_report_nor_lock(repository):
    repository.run("dvc", "repro", "--force", "--single-item", "train@gramian", "evaluate@gramian")
    assert repository.run("git", "status", "--porcelain").stdout == ""


def test_change_to_one_study_reruns_no_other(repository):
    for path in (repository.path / "src/motordiag/studies/thermal").glob("*.py"):
        path.write_text(path.read_text() + "# changed\n")
    changed = json.loads(repository.run("dvc", "status", "--json").stdout)
    assert "train@thermal" in changed
    assert {name.partition("@")[2] for name in changed} == {"thermal"}


def test_invalid_value_stops_configure_and_is_named(repository):
    repository.set({"ensemble.train.bags": "many"})
    result = repository.run("dvc", "repro", "evaluate@ensemble", check=False)
    assert list_stages_run(result) == ["protect", "configure@ensemble"]
    assert "ensemble.train.bags is 'many'" in result.stderr
    assert "Traceback" not in result.stderr


def test_experiment_command_leaves_workspace_unchanged(repository):
    result = repository.run("motordiag", "experiment", "ensemble-methods", "-S", "train.shuffles=2")
    assert "## Held out: recording, on simulated data" in result.stdout
    assert result.stdout.count("| `signature` |") == 2
    run_directory = repository.path / "reports/experiments/ensemble-methods/01-paper"
    assert (run_directory / "confusion.png").exists()
    assert len((run_directory / "costs.csv").read_text().splitlines()) == 4
    assert repository.run("git", "status", "--porcelain").stdout == ""
    table = repository.run("dvc", "exp", "show", "--csv").stdout
    name = re.search(r"ensemble-methods-signature-\w+", table)[0]
    assert "ensemble.method" in repository.run("dvc", "params", "diff", "HEAD", name).stdout
    assert "validation_accuracy" in repository.run("dvc", "metrics", "diff", "HEAD", name).stdout
