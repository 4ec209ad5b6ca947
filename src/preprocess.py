"""Recordings → windows."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.preprocess import preprocess
from motordiag.studies.core.parameters import StageConfig

if __name__ == "__main__":
    config_path, raw_directory, output_directory = map(Path, sys.argv[1:])
    with exit_on_user_error():
        preprocess(StageConfig.read(config_path), raw_directory, output_directory)
