"""Features → a model per fold, and the one to keep."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.stages.train import train, write_costs
from motordiag.studies.core.parameters import StageConfig

if __name__ == "__main__":
    config_path, features_directory, folds_directory, model_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        costs = train(
            StageConfig.read(config_path), features_directory, folds_directory, model_path
        )
        write_costs(costs, model_path)
