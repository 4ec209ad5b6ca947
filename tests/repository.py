"""A temporary copy of this repository, driven through its commands."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from tiny import TINY

ROOT = Path(__file__).parents[1]
COPIED = ["src", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", "requirements.txt"]
COPIED += ["dvc.yaml", "params.yaml", "reports/templates", "methods/README.md"]
AUTHOR = {"NAME": "Test", "EMAIL": "test@example.org"}


@dataclass
class Repository:
    path: Path
    environment: dict = field(default_factory=dict)

    @classmethod
    def create(cls, path):
        for name in COPIED:
            (path / name).parent.mkdir(exist_ok=True)
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, path / name)
            else:
                shutil.copy(ROOT / name, path / name)
        repository = cls(path)
        for study, values in TINY.items():
            repository.set({f"{study}.{key}": value for key, value in values.items()})
        repository.run("git", "init", "--initial-branch=main")
        repository.commit()
        return repository

    def run(self, *command, check=True):
        roles = ("AUTHOR", "COMMITTER")
        env = os.environ | {f"GIT_{role}_{key}": AUTHOR[key] for role in roles for key in AUTHOR}
        env |= self.environment
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        result = subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "--message=Change")

    def set(self, values):
        params = yaml.safe_load((self.path / "params.yaml").read_bytes())
        for key, value in values.items():
            *parents, name = key.split(".")
            block = params
            for parent in parents:
                block = block[parent]
            block[name] = value
        (self.path / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


def list_stages_run(result):
    """Return the stages that a DVC command executed."""
    return re.findall(r"Running stage '(.*)'", result.stdout)
