"""A data set → one array per recording."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.acquire import acquire
from motordiag.studies.core.parameters import StageConfig

if __name__ == "__main__":
    config_path, source, output_directory = map(Path, sys.argv[1:])
    with exit_on_user_error():
        acquire(StageConfig.read(config_path), source, output_directory)
