"""The files of a study repository. The build hook runs this module, so it imports no package."""

import re
from pathlib import Path

_FIXED_FILES = [".dvc/.gitignore", ".dvc/config", ".dvcignore", ".gitattributes", ".gitignore"]
_FIXED_FILES += ["dvc.yaml", "methods/README.md", "params.yaml"]
_REFERENCED_PATH = re.compile(r"\b(?:src/(?!motordiag\b)|reports/templates\b)[\w./-]*")


def list_template_files(root: Path) -> list[str]:
    """Return the configuration files, and the scripts and plot templates that dvc.yaml names.

    The paths are POSIX paths relative to `root`.
    """
    names = _REFERENCED_PATH.findall((root / "dvc.yaml").read_text("utf-8"))
    paths = {path for name in names for path in (root / name, *(root / name).rglob("*"))}
    files = (path.relative_to(root).as_posix() for path in paths if path.is_file())
    return [*_FIXED_FILES, *sorted(files)]
