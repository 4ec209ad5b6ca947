"""python -m tools.publish: regenerate results.csv and every table of results."""

import re
import shlex
from pathlib import Path

import pandas as pd

from motordiag.errors import exit_on_user_error
from motordiag.experiments import catalogue
from motordiag.experiments.catalogue import Experiment, Overrides, RunKey
from motordiag.experiments.plans import PUBLIC_DIRECTORY
from motordiag.reporting.report import read_run_file
from tools.bearing_tables import build_bearing_tables
from tools.doc_tables import PublicReports, build_result_tables, build_speed_tables
from tools.novelty_table import build_novelty_table

KEY_COLUMNS = ["study", "dataset", "run"]
COLUMNS = [*KEY_COLUMNS, "protocol", "perturbation", "metric", "value", "low", "high"]
GENERATED_BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def get_run_path(key: RunKey) -> Path:
    """Return the path of a public run's file, relative to the repository's root."""
    return PUBLIC_DIRECTORY / "runs" / f"{'-'.join(key)}.json"


def render_files(root: Path) -> dict[Path, str]:
    """Return the text of each file that is generated from the public runs, wholly or in part."""
    directory = root / PUBLIC_DIRECTORY
    reports = {key: read_run_file(root / get_run_path(key)) for key in catalogue.list_public_runs()}
    tables = [
        report.tables["scores"].assign(**dict(zip(KEY_COLUMNS, key, strict=True)))
        for key, report in reports.items()
    ]
    results = pd.concat(tables, ignore_index=True)[COLUMNS].round(4)
    texts = {directory / "results.csv": results.to_csv(index=False, lineterminator="\n")}
    for experiment in catalogue.EXPERIMENTS.values():
        for dataset in experiment.public_datasets:
            path = directory / "tables" / f"{experiment.name}-{dataset}.md"
            texts[path] = _format_experiment(experiment, dataset, reports)
    blocks = build_result_tables(reports) | build_speed_tables(root / "reports")
    blocks |= build_bearing_tables(directory / "machines" / "bearing.csv")
    blocks["novelty"] = build_novelty_table(directory / "machines" / "novelty.csv")
    for path in [root / "README.md", *sorted((root / "docs").glob("*.md"))]:
        texts[path] = GENERATED_BLOCK.sub(
            lambda match: f"{match[1]}{blocks[match[2]]}\n{match[3]}", path.read_text("utf-8")
        )
    return texts


def _format_experiment(experiment: Experiment, dataset: str, reports: PublicReports) -> str:
    command = shlex.join(["motordiag", "experiment", experiment.name, "--dataset", dataset])
    sizes = catalogue.PUBLIC_SIZES[experiment.study, dataset]
    has_headline = bool(catalogue.HEADLINE_RUNS.keys() & experiment.runs)
    if not has_headline:
        sizes = {key: value for key, value in sizes.items() if key not in experiment.reduced}
    remarks = [f"`{command}` runs this at the paper's size."]
    if sizes:
        remarks[0] += f" These runs set {_format_overrides(sizes)}."
    if experiment.reduced:
        exception = ", but not for `paper`," if has_headline else ""
        options = _format_overrides(experiment.reduced)
        remarks.append(f"To save time{exception} they are reduced by {options}.")
    for name in experiment.runs:
        if overrides := catalogue.RUN_SIZES.get((experiment.study, dataset, name)):
            remarks.append(f"`{name}` alone sets {_format_overrides(overrides)}.")
    runs = {name: reports[experiment.study, dataset, name] for name in experiment.runs}
    return experiment.format_page(runs, "\n".join(remarks))


def _format_overrides(overrides: Overrides) -> str:
    return ", ".join(f"`-S {key}={value}`" for key, value in overrides.items())


if __name__ == "__main__":
    with exit_on_user_error():
        (PUBLIC_DIRECTORY / "tables").mkdir(exist_ok=True)
        for path, text in render_files(Path()).items():
            path.write_bytes(text.encode())
