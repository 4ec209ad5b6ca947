"""params.yaml and a plan → one run's results on a public data set."""

import json
import sys
from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.experiments.public_runs import execute_public_run

if __name__ == "__main__":
    params_path, plan_path, output_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        plan = json.loads(plan_path.read_bytes())
        execute_public_run(params_path, plan["study"], plan["overrides"], output_path)
