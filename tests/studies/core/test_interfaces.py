"""mypy must reject a study that breaks the interfaces."""

import subprocess
import sys

import pytest

STUDIES = "src/motordiag/studies"
# File, original text, broken text, expected error code.
EDITS = {
    "misspelt parameter": (
        f"{STUDIES}/thermal/study.py",
        "params.seed_size",
        "params.seedsize",
        "attr-defined",
    ),
    "featurize signature": (f"{STUDIES}/gramian/study.py", "facts: Facts, ", "", "arg-type"),
    "frame layout as signal": (
        f"{STUDIES}/ensemble/study.py",
        "layout.channels",
        "layout.height",
        "attr-defined",
    ),
    "misspelt override": (
        f"{STUDIES}/timefreq/study.py",
        "def make_windowing",
        "def make_windows",
        "abstract",
    ),
}


@pytest.fixture(scope="module")
def mypy_errors(root, tmp_path_factory):
    """The errors in broken copies of the files, from one run that reuses mypy's cache."""
    directory = tmp_path_factory.mktemp("broken")
    for index, (path, original, broken, _) in enumerate(EDITS.values()):
        source = (root / path).read_text()
        assert original in source
        (directory / f"edit{index}.py").write_text(source.replace(original, broken))
    command = [sys.executable, "-m", "mypy", *directory.iterdir()]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.splitlines()


@pytest.mark.parametrize("name", EDITS)
def test_breaking_edit_fails_mypy(mypy_errors, name):
    file, code = f"edit{list(EDITS).index(name)}.py", EDITS[name][-1]
    assert any(file in line and line.endswith(f"[{code}]") for line in mypy_errors), mypy_errors
