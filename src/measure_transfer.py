"""The public data sets → the scores of `signature` on machines that it was not trained on."""

import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.experiments.transfer_benchmark import write_transfer_scores

if __name__ == "__main__":
    params_path, output_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        write_transfer_scores(params_path, output_path)
