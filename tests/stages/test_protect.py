"""DVC must never delete the only copy of a recording."""

import numpy as np
import pytest
from repository import list_stages_run

from motordiag.errors import MotordiagError
from motordiag.stages.protect import check_outside_outputs


def write_recordings(directory, indices):
    for index in indices:
        for seed, label in enumerate(["healthy", "worn"]):
            (directory / label).mkdir(parents=True, exist_ok=True)
            samples = np.random.default_rng([seed, index]).normal(size=4000)
            np.savez(directory / label / f"{index}.npz", x=samples, fs=1000)


def count_recordings(directory):
    return len(list(directory.rglob("*.npz")))


@pytest.mark.parametrize(
    "path",
    ["data/ensemble/raw", "data/thermal/folds/rig", "reports/gramian/a", "reports/experiments/a"],
)
def test_path_inside_an_output_is_refused(root, path):
    with pytest.raises(MotordiagError, match="deletes before it runs"):
        check_outside_outputs(root / path)


@pytest.mark.parametrize("path", [".", "data", "data/thermal"])
def test_path_that_contains_an_output_is_refused(root, path):
    with pytest.raises(MotordiagError, match="contains data/"):
        check_outside_outputs(root / path)


def test_link_into_an_output_is_refused_and_its_siblings_are_accepted(root, tmp_path):
    for path in ("data/rig", "data/raw", "data/ensemble/mine", "data/ensemble/raw2"):
        check_outside_outputs(root / path)
    (tmp_path / "rig").symlink_to(root / "data/ensemble/raw")
    with pytest.raises(MotordiagError, match="the stage acquire@ensemble deletes"):
        check_outside_outputs(tmp_path / "rig")


def test_recordings_in_a_stage_output_survive(new_repository):
    repository = new_repository()
    directory = repository.path / "data/ensemble/raw"
    write_recordings(directory, range(3))
    result = repository.run("motordiag", "check", "data/ensemble/raw", check=False)
    assert result.returncode == 1 and "No problems" not in result.stdout
    assert "is inside data/ensemble/raw" in result.stderr
    # They are another study's data set, so `ensemble` itself has nothing wrong with it.
    for key in ("timefreq.test_dataset", "gramian.dataset"):
        command = ["dvc", "exp", "run", "evaluate@ensemble", "-S", f"{key}=data/ensemble/raw"]
        result = repository.run(*command, check=False)
        assert list_stages_run(result) == ["protect"]
        assert key in result.stderr
        repository.run("git", "restore", "params.yaml")
    assert count_recordings(directory) == 6


def test_changed_test_set_reruns_acquire_which_checks_its_tracked_version(new_repository):
    repository = new_repository()
    write_recordings(repository.path / "data/first", range(3))
    write_recordings(repository.path / "data/second", [3])
    repository.run("dvc", "add", "data/second")
    repository.set({"gramian.dataset": "data/first", "gramian.test_dataset": "data/second"})
    repository.run("dvc", "repro", "acquire@gramian")
    write_recordings(repository.path / "data/second", [4])
    result = repository.run("dvc", "repro", "acquire@gramian", check=False)
    assert list_stages_run(result) == ["acquire@gramian"]
    assert "gramian.test_dataset: data/second differs from data/second.dvc" in result.stderr


def test_run_stops_until_tracked_directory_is_added_again(new_repository):
    repository = new_repository()
    directory = repository.path / "data/rig"
    write_recordings(directory, range(3))
    repository.run("dvc", "add", "data/rig")
    repository.commit()
    tracked = repository.run("git", "ls-files", "data").stdout
    assert tracked == "data/rig.dvc\n"
    write_recordings(directory, [3, 4])
    command = ["dvc", "exp", "run", "acquire@gramian", "-S", "gramian.dataset=data/rig", "-n", "a"]
    result = repository.run(*command, check=False)
    assert result.returncode and "Run `dvc add data/rig` first" in result.stderr
    repository.run("dvc", "add", "data/rig")
    repository.run(*command)
    assert "data/gramian" not in repository.run("git", "ls-files").stdout
    # It reports the models that were never trained as missing, after restoring the rest.
    repository.run("dvc", "exp", "apply", "a", check=False)
    assert count_recordings(directory) == 10
