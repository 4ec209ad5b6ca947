"""A study's section of params.yaml → one configuration file per stage."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.configure import configure
from motordiag.studies.core.parameters import load_study_params

if __name__ == "__main__":
    params_path, study, output_directory = sys.argv[1:]
    with exit_on_user_error():
        configure(load_study_params(Path(params_path), study, {}), Path(output_directory))
