"""Finds studies and methods by name. No other module imports by name."""

import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from motordiag.config import BenchParams
from motordiag.errors import MotordiagError
from motordiag.layout import Kind
from motordiag.studies.core.interfaces import AnyStudy, FeatureExtractor, Method

if TYPE_CHECKING:
    from motordiag.datasets.store import DatasetDescription
    from motordiag.datasets.writing import Recording

    type Simulator = Callable[[BenchParams], tuple[DatasetDescription, list[Recording]]]

STUDY_NAMES = ("thermal", "timefreq", "gramian", "ensemble")
PAPER = "paper"
BUILT_IN_METHODS = (PAPER, "signature", "forest")
METHODS_DIRECTORY = Path("methods")  # of the user's own, relative to the repository's root


def load_study(name: str) -> AnyStudy:
    """Return the `STUDY` of `studies/<name>/study.py`."""
    if name not in STUDY_NAMES:
        raise MotordiagError(f"{name!r} is not a study. Choose from {', '.join(STUDY_NAMES)}.")
    return cast(AnyStudy, import_module(f"motordiag.studies.{name}.study").STUDY)


def list_studies(kind: Kind) -> list[str]:
    """Return the names of the studies that accept recordings of `kind`."""
    return [name for name in STUDY_NAMES if kind in load_study(name).kinds]


def load_simulator(study: str) -> Simulator:
    """Return the function that builds the study's simulated data set."""
    return cast("Simulator", import_module(f"motordiag.studies.{study}.simulated").simulate_dataset)


def find_method_files(root: Path) -> dict[str, Path]:
    """Return the files of the user's own methods in the repository at `root`, by method name."""
    files = {path.stem: path for path in sorted((root / METHODS_DIRECTORY).glob("*.py"))}
    if reserved := sorted(files.keys() & set(BUILT_IN_METHODS)):
        raise MotordiagError(f"{files[reserved[0]]}: has the name of a built-in method. Rename it.")
    return files


def load_method(study: str, name: str, method_file: Path | None = None) -> Method[Any]:
    """Return the built-in method `name`, or else the `METHOD` that `method_file` defines.

    `method_file` is executed, so it must come from the user and never from a model file.
    """
    match name:
        case "paper":
            return load_study(study).paper
        case "signature":
            from motordiag.studies.methods.signature import make_method

            return make_method(load_study(study).kinds[0])
        case "forest":
            from motordiag.studies.methods.forest import METHOD

            return METHOD
    if method_file is None:
        raise MotordiagError(
            f"the method {name[:40]!r} has features of its own, and a model file holds no code. "
            "Give the Python file that defines it with --method-file."
        )
    if not method_file.is_file():
        raise MotordiagError(f"{method_file}: is not a file. Give the method's Python file.")
    return _execute_method_file(method_file.resolve(), method_file.read_bytes())


def load_feature_extractor(
    study: str, method: str, method_file: Path | None = None
) -> tuple[str, FeatureExtractor[Any, Any]]:
    """Return the feature extractor of `method`, after the name of the method that defines it."""
    features = load_method(study, method, method_file).features
    if not isinstance(features, str):
        return method, features
    if features not in BUILT_IN_METHODS:
        raise MotordiagError(
            f"{method_file}: `features` is {features!r}, but should be 'paper', 'signature' or a "
            "FeatureExtractor."
        )
    return load_feature_extractor(study, features)


@cache
def _execute_method_file(path: Path, source: bytes) -> Method[Any]:
    name = f"_motordiag_method_{len(sys.modules)}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(path)
    sys.modules[name] = module  # dataclasses and pydantic look a class's module up there
    exec(compile(source, path, "exec"), module.__dict__)
    method = getattr(module, "METHOD", None)
    if not isinstance(method, Method):
        raise MotordiagError(
            f"{path}: defines no `METHOD = Method(...)`. See docs/architecture.md."
        )
    return method
