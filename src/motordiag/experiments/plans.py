"""A plan for each public run: a small file that changes only when the run must be repeated.

Each run's stage depends on its plan alone. Listing every module for every run would make a lock
file so long that it slowed all DVC commands in the repository.
"""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path

import yaml

from motordiag.experiments.catalogue import list_public_runs
from motordiag.studies.core.parameters import StudyParams, load_study_params

PUBLIC_DIRECTORY = Path("reports/public")
PACKAGE = Path(__file__).parents[1]
# A public run plots nothing, and reads neither a user's directory nor simulated data.
_UNUSED_NAMES = {"plotting", "plots.py", "figures.py", "directory", "simulated"}
# These import every method or data set, and use the one that a run names.
_DISPATCHERS = {
    "studies/core/registry.py": "studies/methods",
    "datasets/public/__init__.py": "datasets/public",
}


def write_plans(root: Path) -> None:
    """Write `runs.yaml` and the plans of the repository at `root`, and delete obsolete plans."""
    runs = {"-".join(key): (key[0], overrides) for key, overrides in list_public_runs().items()}
    directory = root / PUBLIC_DIRECTORY / "plans"
    directory.mkdir(exist_ok=True)
    for name, (study, overrides) in runs.items():
        params = load_study_params(root / "params.yaml", study, overrides)
        digest = compute_run_digest(params, root / "requirements.txt")
        plan = {"study": study, "overrides": overrides, "digest": digest}
        (directory / f"{name}.json").write_bytes(f"{json.dumps(plan)}\n".encode())
    for path in directory.iterdir():
        if path.stem not in runs:
            path.unlink()
    directory.with_name("runs.yaml").write_bytes(yaml.safe_dump({"runs": list(runs)}).encode())


def compute_run_digest(params: StudyParams, requirements: Path, package: Path = PACKAGE) -> str:
    """Return a hash of a run's libraries, parameters and code, without comments and docstrings."""
    pins = [line for line in requirements.read_bytes().splitlines() if not line.startswith(b"#")]
    digest = hashlib.sha256(b"\n".join(pins))
    for config in params.stage_configs.values():
        digest.update(
            config.model_dump_json(exclude={"method_file": True, "values": {"bench"}}).encode()
        )
    for path in list_used_files(params, package):
        content = path.read_bytes()
        digest.update(_parse_module(content)[0] if path.suffix == ".py" else content)
    return digest.hexdigest()[:16]


def list_used_files(params: StudyParams, package: Path = PACKAGE) -> list[Path]:
    """Return the modules that a run can import from `package`, its method's file and data files.

    A package's `__init__.py` counts only if a name is imported from it.
    """
    methods = {params.method, params.stage_configs["featurize"].method}
    roots = ["experiments/public_runs", f"studies/{params.study}/study"]
    roots += [f"datasets/public/{params.dataset}", *(f"studies/methods/{name}" for name in methods)]
    pending = [package / f"{name}.py" for name in roots]
    pending += [params.method_file] if params.method_file else []
    skipped = {package / module: package / target for module, target in _DISPATCHERS.items()}
    modules: set[Path] = set()
    while pending:
        if (module := pending.pop()).is_file() and module not in modules:
            modules.add(module)
            imports = _find_imports(module, package)
            pending += [path for path in imports if path.parent != skipped.get(module)]
    data_files = [*package.glob(f"datasets/public/catalogues/{params.dataset}*")]
    data_files += package.glob("readers/*.csv")
    # A user's method is last wherever the repository is.
    return sorted([*modules, *data_files], key=lambda p: (p == params.method_file, p.as_posix()))


def _find_imports(module: Path, package: Path) -> list[Path]:
    paths = []
    for name in _parse_module(module.read_bytes())[1]:
        path = package.joinpath(*name.split(".")[1:])
        # The last part of `name` is a module, a package, or a definition in one of those.
        candidates = [
            file for p in (path, path.parent) for file in (p.with_suffix(".py"), p / "__init__.py")
        ]
        paths += [file for file in candidates if file.is_file()][:1]
    return [path for path in paths if _UNUSED_NAMES.isdisjoint(path.relative_to(package).parts)]


@cache
def _parse_module(source: bytes) -> tuple[bytes, list[str]]:
    """Return the syntax tree without docstrings, and the dotted names imported from motordiag."""
    tree, names = ast.parse(source), []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Module() | ast.ClassDef() | ast.FunctionDef():
                if ast.get_docstring(node) is not None:
                    del node.body[0]
    return ast.dump(tree).encode(), [name for name in names if name.startswith("motordiag.")]
