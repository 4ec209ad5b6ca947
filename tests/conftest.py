import os
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings
from repository import Repository
from tiny import TINY

from motordiag.stages.direct import run_training_stages
from motordiag.studies.core.parameters import load_study_params

ROOT = Path(__file__).parents[1]

# Test processes already fill the cores, and each worker process would import TensorFlow again.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
# Each stage is a new process, which would otherwise compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("needs the sample files in ../shared")
    return directory


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """Train a tiny study once. Its `model.onnx` is in `run.folds_directory.parent`."""
    runs = {}

    def run(study, **overrides):
        key = study, repr(overrides)
        if key not in runs:
            directory = tmp_path_factory.mktemp(study)
            runs[key] = run_training_stages(
                load_study_params(ROOT / "params.yaml", study, TINY[study] | overrides), directory
            )
        return runs[key]

    return run


@pytest.fixture(scope="session")
def new_repository(tmp_path_factory):
    """Make a git repository of the working tree, with tiny parameters and no results."""
    return lambda: Repository.create(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def pyts():
    # Left as plain Python, pyts skips the compiling that makes it slow to import.
    with patch("numba.core.config.DISABLE_JIT", True):
        return import_module("pyts.image")


def pytest_collection_modifyitems(items):
    """Start the files that run DVC first, so that no worker is left with one at the end."""
    first = ["test_repro.py", "test_workflow.py", "test_protect.py"]
    last = len(first)
    items.sort(key=lambda item: first.index(item.path.name) if item.path.name in first else last)
