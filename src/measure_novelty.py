"""The public data sets → how often trained models decline valid and unfamiliar recordings."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.experiments.novelty_benchmark import write_decline_rates

if __name__ == "__main__":
    params_path, output_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        write_decline_rates(params_path, output_path)
