"""Executes an experiment's runs as DVC experiments, and collects their reports."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from motordiag.config import PARAMS_PATH, format_dvc_options
from motordiag.errors import MotordiagError
from motordiag.experiments.catalogue import Experiment, Overrides, Runs
from motordiag.reporting.report import Report, read_report
from motordiag.reporting.snapshot import find_experiment_commits
from motordiag.stages.acquire import load_dataset
from motordiag.stages.configure import configure
from motordiag.stages.protect import EXPERIMENTS_DIRECTORY
from motordiag.stages.train import get_costs_path
from motordiag.studies.core.parameters import load_study_params


def run_experiment(experiment: Experiment, user_overrides: Overrides) -> Path:
    """Execute every run with `user_overrides`, and return the path of the page of tables."""
    runs = plan_runs(experiment, user_overrides)
    for overrides in runs.values():  # an invalid value should fail before the first run starts
        load_study_params(PARAMS_PATH, experiment.study, overrides)
    commits = {name: _execute_run(experiment, name, overrides) for name, overrides in runs.items()}
    output_directory = Path(EXPERIMENTS_DIRECTORY, experiment.name)
    if output_directory.exists():
        shutil.rmtree(output_directory)
    reports = {}
    for number, (name, commit) in enumerate(commits.items(), start=1):
        directory = output_directory / f"{number:02}-{name.rpartition('/')[2]}"
        reports[name] = export_report(commit, experiment.study, directory)
    (output_directory / "README.md").write_bytes(experiment.format_page(reports).encode())
    return output_directory / "README.md"


def plan_runs(experiment: Experiment, user_overrides: Overrides) -> Runs:
    """Return the overrides of each run. A run that is repeated per fault is `<fault>/<name>`."""
    varied_keys = {key for run in experiment.runs.values() for key in run}
    if conflicts := sorted(varied_keys & user_overrides.keys()):
        raise MotordiagError(f"-S {conflicts[0]}: `{experiment.name}` sets that key itself.")
    runs = {name: experiment.size | run | user_overrides for name, run in experiment.runs.items()}
    if not experiment.per_fault:
        return runs
    if (selected := user_overrides.get("train.fault")) == "all":
        raise MotordiagError(f"-S train.fault: `{experiment.name}` needs one fault, not `all`.")
    faults = _list_faults(experiment.study, user_overrides) if selected is None else [selected]
    return {
        f"{fault}/{name}": run | {"train.fault": fault}
        for fault in faults
        for name, run in runs.items()
    }


def export_report(commit: str, study: str, directory: Path) -> Report:
    """Copy the study's report from `commit` to `directory`, and return its summary and tables.

    `costs.csv` is added if the model was trained in this repository, not pulled from a remote.
    """
    from dvc.api import DVCFileSystem  # slow to import

    files, names = DVCFileSystem(".", rev=commit), ["scores.csv", "groups.csv"]
    files.get(f"/reports/{study}/", str(directory), recursive=True)
    costs_path = get_costs_path(study, files.info(f"/data/{study}/model.onnx")["md5"])
    if costs_path.is_file():
        names.append(shutil.copyfile(costs_path, directory / "costs.csv").name)
    return read_report(directory, names)


def _list_faults(study: str, overrides: Overrides) -> list[str]:
    params = load_study_params(PARAMS_PATH, study, overrides)
    with TemporaryDirectory() as directory:
        configure(params, Path(directory))
        source = Path(directory, "source")
        description, recordings = load_dataset(params.stage_configs["acquire"], source)
    labels = dict.fromkeys(recording.label for recording in recordings)
    return [label for label in labels if label not in ("", description.healthy)]


def _execute_run(experiment: Experiment, run_name: str, overrides: Overrides) -> str:
    """Return the commit of the run. It uses a temporary copy, so the workspace is unchanged."""
    digest = hashlib.sha256(json.dumps(overrides, sort_keys=True).encode()).hexdigest()[:6]
    name = f"{experiment.name}-{run_name.rpartition('/')[2]}-{digest}"
    dvc = [sys.executable, "-m", "dvc", "exp"]
    if find_experiment_commits(Path(), name):  # DVC's run cache restores its finished stages
        subprocess.run([*dvc, "remove", "--quiet", name], check=True)
    options = format_dvc_options(experiment.study, overrides)
    command = [*dvc, "run", "--temp", "--name", name, f"evaluate@{experiment.study}", *options]
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise MotordiagError(f"The run `{run_name}` failed. Finished runs stay in DVC's cache.")
    return find_experiment_commits(Path(), name)[0]
