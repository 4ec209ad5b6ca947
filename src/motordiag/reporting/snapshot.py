"""Read-only access to the files of a git revision or of the working tree."""

import hashlib
import json
import os
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from motordiag.dvc_files import Stage, list_stages
from motordiag.errors import MotordiagError


@dataclass(frozen=True)
class Snapshot:
    """One version of a repository. `files` are POSIX paths relative to its root."""

    name: str
    files: Collection[str]
    read: Callable[[str], bytes]

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.read_yaml("params.yaml")

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """The stages that dvc.yaml defines."""
        try:
            return list_stages(self.read_yaml)
        except (LookupError, TypeError) as error:
            raise MotordiagError(
                f"dvc.yaml in {self.name}: cannot resolve {error}. Check it with `dvc stage list`."
            ) from None

    @cached_property
    def studies(self) -> list[str]:
        """The studies that have an `evaluate` stage."""
        return [name.partition("@")[2] for name in self.stages if name.startswith("evaluate@")]

    @cached_property
    def lock(self) -> dict[str, Any]:
        """The entry of each stage in dvc.lock."""
        return dict(self.read_yaml("dvc.lock").get("stages", {}))

    def read_yaml(self, path: str) -> dict[str, Any]:
        """Parse a file as DVC does, so that `1e-05` is a number. A missing file is empty."""
        try:
            content = YAML(typ="safe").load(self.read(path)) if path in self.files else {}
        except YAMLError as error:
            cause = " ".join(str(error).split())
            raise MotordiagError(f"{path} in {self.name}: is not valid YAML: {cause}") from None
        if not isinstance(content, dict):
            raise MotordiagError(f"{path} in {self.name}: has no sections. Restore it from git.")
        return content

    def compute_md5(self, path: str) -> str | None:
        """Return DVC's hash of a file or a directory, or None if the snapshot lacks `path`."""
        if path in self.files:
            return _compute_md5(self.read(path))
        listing = [
            {"md5": self.compute_md5(file), "relpath": file.removeprefix(f"{path}/")}
            for file in sorted(file for file in self.files if file.startswith(f"{path}/"))
        ]
        return f"{_compute_md5(json.dumps(listing).encode())}.dir" if listing else None


def run_git(directory: Path, *arguments: str) -> bytes:
    """Return the standard output of a git command in `directory`. A failure is an error."""
    try:
        result = subprocess.run(["git", "-C", directory, *arguments], capture_output=True)
    except FileNotFoundError:
        raise MotordiagError("git is not on the PATH. Install it.") from None
    if result.returncode:
        cause = " ".join(result.stderr.decode(errors="replace").split())
        raise MotordiagError(f"{directory}: git {arguments[0]} failed: {cause}")
    return result.stdout


def find_root(start: Path) -> Path:
    """Return `start` or its nearest parent that has a params.yaml."""
    for directory in (start, *start.parents):
        if (directory / "params.yaml").is_file():
            return directory
    raise MotordiagError(f"{start}: is not in a study repository. Go to one with a params.yaml.")


def find_experiment_commits(root: Path, name: str) -> list[str]:
    """Return the commit hash of each DVC experiment called `name`."""
    output = run_git(root, "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}")
    return output.decode().split()


def open_working_tree(root: Path) -> Snapshot:
    """Return the files that `git add --all` would stage."""
    output = run_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = {file for file in _split_entries(output) if (root / file).is_file()}
    return Snapshot("working tree", files, cache(lambda file: (root / file).read_bytes()))


def open_revision(root: Path, name: str) -> Snapshot:
    """Return the files of the git revision `name`, or else of the DVC experiment of that name."""
    blobs = {}
    for entry in _split_entries(run_git(root, "ls-tree", "-r", "-z", _resolve_commit(root, name))):
        details, _, file = entry.partition("\t")
        _, kind, blob = details.split()
        if kind == "blob":
            blobs[file] = blob
    return Snapshot(name, blobs, cache(lambda file: run_git(root, "cat-file", "blob", blobs[file])))


def _resolve_commit(root: Path, name: str) -> str:
    experiment_commits = find_experiment_commits(root, name)
    with suppress(MotordiagError):
        output = run_git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return output.decode().strip()
    if experiment_commits:
        return experiment_commits[0]
    raise MotordiagError(
        f"{name!r} is no revision or experiment here. Check its spelling, or in a shallow clone "
        f"fetch it first: git fetch --depth=1 origin {name}:{name}"
    )


def _split_entries(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _compute_md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
