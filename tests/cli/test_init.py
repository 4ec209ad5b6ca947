import os
import subprocess
import sys
import tarfile
import zipfile
from importlib import metadata

import pytest
import yaml
from repository import Repository
from tiny import TINY

from motordiag.cli.init import create_repository
from motordiag.errors import MotordiagError
from motordiag.reporting.snapshot import open_working_tree


def read_files(directory):
    tree = open_working_tree(directory)
    return {file: tree.read(file) for file in tree.files}


def build_archive(source, target, output_directory):
    command = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        target,
        "--directory",
        output_directory,
    ]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    return next(output_directory.iterdir())


def test_stages_depend_on_version_pin_instead_of_packages(root, tmp_path):
    create_repository(tmp_path)
    new, original = open_working_tree(tmp_path), open_working_tree(root)
    pin = f"motordiag[train]=={metadata.version('motordiag')}\n"
    assert new.read("requirements.txt").decode() == pin
    assert "methods/README.md" in new.files
    assert [f for f in sorted(new.files) if new.read(f) != original.read(f)] == [
        "dvc.yaml",
        "requirements.txt",
    ]
    original_stages = original.stages
    assert list(new.stages) == list(original_stages)
    for name, stage in new.stages.items():
        expected_deps = {
            dep for dep in original_stages[name].deps if not dep.startswith("src/motordiag")
        }
        assert stage.deps == expected_deps and (
            "requirements.txt" in expected_deps or name == "protect"
        ), name
        output_prefixes = ("data/", *(f"reports/{study}" for study in TINY))
        assert all(
            new.compute_md5(dep) for dep in expected_deps if not dep.startswith(output_prefixes)
        ), name
    assert {k: v for k, v in new.read_yaml("dvc.yaml").items() if k != "stages"} == {
        k: v for k, v in original.read_yaml("dvc.yaml").items() if k != "stages"
    }


@pytest.mark.parametrize("name", ["params.yaml", ".gitignore", "src"])
def test_existing_file_prevents_any_write(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(MotordiagError, match=f"already contains {name}. Nothing was written"):
        create_repository(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_missing_train_extra_error_names_remedy(tmp_path, monkeypatch):
    find_distributions = metadata.distributions
    monkeypatch.setattr(
        metadata, "distributions", lambda name: find_distributions(name=name.replace("dvc", "x"))
    )
    with pytest.raises(MotordiagError, match=r"but dvc cannot be found.*motordiag\[train\]"):
        create_repository(tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_wheel_from_source_archive_writes_working_repository(root, tmp_path, monkeypatch):
    with tarfile.open(build_archive(root, "sdist", tmp_path / "sdist")) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    wheel = build_archive(next((tmp_path / "source").iterdir()), "wheel", tmp_path / "wheel")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    create_repository(tmp_path / "editable")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    outside, study = Repository(tmp_path), Repository(tmp_path / "my étude")
    module_path = outside.run("python", "-c", "import motordiag; print(motordiag.__file__)").stdout
    assert module_path.startswith(str(tmp_path / "site"))
    outside.run("motordiag", "init", study.path)
    assert read_files(study.path) == read_files(tmp_path / "editable")

    study.set({f"ensemble.{key}": value for key, value in TINY["ensemble"].items()})
    study.run("dvc", "repro", "evaluate@ensemble")
    metrics = yaml.safe_load((study.path / "reports/ensemble/metrics.json").read_bytes())
    assert metrics["data"] == "simulated" and metrics["paper_split_accuracy"] > 0.5
    study.commit()
    (study.path / "requirements.txt").write_text("motordiag[train]==99\n")
    assert "it does not match requirements.txt." in study.run("motordiag", "compare", "main").stdout
