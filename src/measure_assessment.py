"""Score the checks of `motordiag assess` and their peers on the public rigs."""

import sys
from pathlib import Path

from motordiag.assessment.fleet import read_assessment_params
from motordiag.errors import exit_on_user_error
from motordiag.evaluation.tables import write_table
from motordiag.experiments.assessment_benchmark import score_assessment

if __name__ == "__main__":
    params_path, output_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        scores = score_assessment(read_assessment_params(params_path))
        output_path.parent.mkdir(parents=True, exist_ok=True)
        write_table(scores, output_path)
