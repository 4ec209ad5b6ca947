"""For CI: rerun the studies whose reports are stale, and print each outcome as Markdown.

A fresh clone has no data, so a plain `dvc repro` would run every study.
"""

import subprocess
import sys
from pathlib import Path

from motordiag.errors import UNAVAILABLE_STATUS, exit_on_user_error
from motordiag.reporting.markdown import escape_markdown
from motordiag.reporting.snapshot import Snapshot, open_working_tree
from motordiag.reporting.staleness import find_stale_inputs, get_dvc_file

_RERUN = "the scores below are from a rerun. Reproduce it and commit the result"
_SKIPPED = "its data are not available here, so it was not rerun"
_FAILED = "its rerun failed. See the job's log"


def reproduce_stale_studies(root: Path) -> bool:
    """Return whether no rerun failed. Only a study whose data are unavailable is skipped."""
    committed, outcomes = open_working_tree(root), []
    for study in [study for study in committed.studies if find_stale_inputs(committed, study)]:
        outcomes.append(outcome := _rerun_study(root, committed, study))
        name = escape_markdown(study)
        print(f"> **The committed report of {name} is stale or missing:** {outcome}.\n")
    return _FAILED not in outcomes


def _rerun_study(root: Path, committed: Snapshot, study: str) -> str:
    dvc_file = get_dvc_file(committed, study)
    if dvc_file in committed.files and _run_dvc(root, "pull", f"./{dvc_file}").returncode:
        return _SKIPPED
    result = _run_dvc(root, "repro", f"evaluate@{study}")
    if not result.returncode:
        return _RERUN
    # DVC's own status is the same for every failure; its last message has the stage's.
    is_unavailable = result.stderr.rstrip().endswith(f"exited with {UNAVAILABLE_STATUS}".encode())
    return _SKIPPED if is_unavailable else _FAILED


def _run_dvc(root: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-m", "dvc", *arguments]
    result = subprocess.run(command, cwd=root, stdout=sys.stderr, stderr=subprocess.PIPE)
    print(result.stderr.decode(errors="replace"), end="", file=sys.stderr, flush=True)
    return result


if __name__ == "__main__":
    with exit_on_user_error():
        sys.exit(0 if reproduce_stale_studies(Path.cwd()) else 1)
