"""params.yaml → a marker that no data set is inside a stage's output."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.protect import protect_datasets

if __name__ == "__main__":
    params_path, marker_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        protect_datasets(params_path)
        marker_path.parent.mkdir(exist_ok=True)
        marker_path.write_bytes(b"No data set is inside a stage's output.\n")
