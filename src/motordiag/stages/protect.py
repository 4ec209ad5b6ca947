"""Checks that stop a run before DVC could delete the only copy of a recording."""

import os
from pathlib import Path
from typing import Any

import yaml

from motordiag.config import (
    BUILT_IN_TEST_DATASETS,
    get_repository_root,
    read_params,
    resolve_user_path,
)
from motordiag.dvc_files import list_stages
from motordiag.errors import MotordiagError, prefix_errors

# `motordiag experiment` replaces the directories in it.
EXPERIMENTS_DIRECTORY = "reports/experiments"


def protect_datasets(params_path: Path) -> None:
    """Raise if any study's data set, test set or palette is inside a stage's output.

    All studies are checked at once, because one study's stage can delete another's recordings.
    """
    for study, section in read_params(params_path).items():
        if isinstance(section, dict) and "dataset" in section:
            paths = {key: section.get(key) for key in ("dataset", "test_dataset")}
            paths["acquire.palette"] = (section.get("acquire") or {}).get("palette")
            for key, path in paths.items():
                if path and str(path) not in BUILT_IN_TEST_DATASETS:
                    with prefix_errors(f"{study}.{key}"):
                        check_outside_outputs(resolve_user_path(str(path)))


def check_outside_outputs(path: Path) -> None:
    """Raise if `path` is inside an output of a DVC stage, or contains one.

    The stages are those of the current repository and of every repository that contains `path`.
    """
    resolved = path.resolve()
    for root in dict.fromkeys([get_repository_root().resolve(), *resolved.parents]):
        for output, stage in _list_outputs(root).items():
            if resolved.is_relative_to(output_path := (root / output).resolve()):
                raise MotordiagError(
                    f"{path} is inside {output}, which {stage} deletes before it runs. "
                    "Move the recordings to a directory of their own, such as data/rig."
                )
            if output_path.is_relative_to(resolved):
                raise MotordiagError(
                    f"{path} contains {output}, the output of {stage}. "
                    "Move the recordings to a directory of their own, such as data/rig."
                )


def check_tracked_version(directory: Path) -> None:
    """Raise if DVC tracks files of `directory` and they differ from their `.dvc` file.

    `dvc exp apply` restores the recorded version, which deletes the files that it lacks.
    """
    directory = directory.resolve()
    candidates = [Path(f"{path}.dvc") for path in (directory, *directory.parents)]
    for dvc_file in filter(Path.is_file, [*candidates, *directory.rglob("*.dvc")]):
        from dvc.exceptions import NotDvcRepoError
        from dvc.repo import Repo

        try:
            repository = Repo(str(dvc_file.parent))
        except NotDvcRepoError:  # a copied `.dvc` file, which nothing restores
            continue
        with repository:
            for stage in repository.stage.load_file(str(dvc_file)):
                if changed := [out for out in stage.outs if out.changed_checksum()]:
                    name = os.path.relpath(changed[0].fs_path, repository.root_dir)
                    remedy = (
                        f"Move the changes to its source, then run `dvc update {name}.dvc`."
                        if stage.is_import
                        else f"Run `dvc add {name}` first."
                    )
                    raise MotordiagError(
                        f"{name} differs from {name}.dvc, so `dvc exp apply` would delete the "
                        f"changed files, of which DVC has no copy. {remedy}"
                    )


def _list_outputs(root: Path) -> dict[str, str]:
    """Return what writes each output of the repository at `root`; nothing if there is none."""

    def read_yaml(name: str) -> dict[str, Any]:
        path = root / name
        return (yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}) if path.is_file() else {}

    if not (root / "dvc.yaml").is_file():
        return {}
    try:
        stages = list_stages(read_yaml)
    except (LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise MotordiagError(
            f"{root / 'dvc.yaml'}: its outputs cannot be listed ({error!r}). "
            "Check it with `dvc stage list`."
        ) from None
    outputs = {out: f"the stage {name}" for name in stages for out in sorted(stages[name].outs)}
    return outputs | {EXPERIMENTS_DIRECTORY: "`motordiag experiment`"}
