"""One public run, from the download to its file of results."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from motordiag.reporting.report import Report, write_run_file
from motordiag.stages.direct import run_training_stages
from motordiag.stages.evaluate import score_folds
from motordiag.stages.summary import build_summary, compute_validation_accuracy
from motordiag.studies.core.parameters import load_study_params


def execute_public_run(
    params_path: Path, study: str, overrides: Mapping[str, Any], output_path: Path
) -> None:
    """Train and score `study` in a temporary directory, and write its run file."""
    params = load_study_params(params_path, study, overrides)
    with TemporaryDirectory(prefix="motordiag-") as directory:
        run = run_training_stages(params, Path(directory))
        tables = score_folds(run, params.evaluate)
        tables["costs"] = pd.read_csv(Path(directory, "costs.csv"))
        summary = build_summary(run, tables["groups"], params.evaluate)
        update = {"validation_accuracy": compute_validation_accuracy(run)}
    output_path.parent.mkdir(parents=True, exist_ok=True)
    write_run_file(Report(summary.model_copy(update=update), tables), output_path)
