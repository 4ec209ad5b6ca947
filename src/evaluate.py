"""Models → scores, tables and figures."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.evaluate import evaluate
from motordiag.studies.core.parameters import StageConfig

if __name__ == "__main__":
    config_path, data_directory, output_directory = map(Path, sys.argv[1:])
    with exit_on_user_error():
        evaluate(StageConfig.read(config_path), data_directory, output_directory)
