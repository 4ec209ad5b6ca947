"""The list of experiments → the public runs and a plan for each."""

from pathlib import Path

from motordiag.errors import exit_on_user_error
from motordiag.experiments.plans import write_plans

if __name__ == "__main__":
    with exit_on_user_error():
        write_plans(Path())
