"""`motordiag init`: a study repository that runs on the installed package."""

import os
import re
import shlex
from importlib import metadata
from pathlib import Path
from typing import Annotated

from typer import Argument

from motordiag.cli.template import list_template_files
from motordiag.errors import MotordiagError

_PACKAGE_DEPENDENCY = re.compile(rb"^ *- src/motordiag\b.*\n", re.MULTILINE)
_HEADER_COMMENT = re.compile(rb"\A(#.*\n)*")
_HEADER = b"# The stages run on the motordiag package, whose version requirements.txt pins.\n"


def init(
    directory: Annotated[Path, Argument(metavar="DIR", help="It is created if it does not exist.")],
) -> None:
    """Write a new study repository that runs on the installed package."""
    create_repository(directory)
    steps = [f"cd {shlex.quote(str(directory))}", "dvc repro", 'git add . && git commit -m "Start"']
    print(f"Wrote a study repository to {directory}. Next:", *steps, sep="\n  ")


def create_repository(directory: Path) -> None:
    """Initialise git and write the template files. If one exists already, write nothing."""
    from motordiag.config import get_template_directory
    from motordiag.reporting.snapshot import run_git

    _require_train_extra()
    files = _render_files(get_template_directory())
    if conflicts := {str(path) for name in files for path in _find_conflicts(directory, name)}:
        raise MotordiagError(
            f"{directory}: already contains {', '.join(sorted(conflicts))}. Nothing was written. "
            "Choose another directory, or move those files."
        )
    directory.mkdir(parents=True, exist_ok=True)
    run_git(directory, "init", "--initial-branch=main")
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def _render_files(template: Path) -> dict[str, bytes]:
    files = {name: (template / name).read_bytes() for name in list_template_files(template)}
    pipeline = _PACKAGE_DEPENDENCY.sub(b"", files["dvc.yaml"])
    return files | {
        "dvc.yaml": _HEADER_COMMENT.sub(_HEADER, pipeline, count=1),
        "requirements.txt": f"motordiag[train]=={metadata.version('motordiag')}\n".encode(),
    }


def _find_conflicts(directory: Path, name: str) -> list[Path]:
    """Return `name` if it exists, and any of its parents that exists but is no directory."""
    parents = [parent for parent in Path(name).parents[:-1] if not (directory / parent).is_dir()]
    return [path for path in (Path(name), *parents) if os.path.lexists(directory / path)]


def _require_train_extra() -> None:
    extra = [line for line in metadata.requires("motordiag") or [] if "extra == 'train'" in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in extra]
    if missing := [name for name in names if not any(metadata.distributions(name=name))]:
        raise MotordiagError(
            f"A study repository needs the `train` extra, but {', '.join(missing)} "
            "cannot be found. Install the package again as motordiag[train]."
        )
