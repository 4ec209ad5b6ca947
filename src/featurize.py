"""Windows → features or images."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.featurize import featurize
from motordiag.studies.core.parameters import StageConfig

if __name__ == "__main__":
    config_path, windows_directory, output_directory = map(Path, sys.argv[1:])
    with exit_on_user_error():
        featurize(StageConfig.read(config_path), windows_directory, output_directory)
