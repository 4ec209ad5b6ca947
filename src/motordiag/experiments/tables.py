"""An experiment's tables in its paper's layout.

A function of `reports` and a `protocol` yields that protocol's Markdown blocks.
"""

from collections.abc import Iterator, Mapping

import pandas as pd

from motordiag.evaluation.comparison import compute_accuracy_by
from motordiag.evaluation.metrics import compute_class_metrics, compute_wilson_interval
from motordiag.evaluation.scoring import build_confusion_matrix
from motordiag.evaluation.summary import Summary
from motordiag.reporting.markdown import (
    MISSING,
    escape_markdown,
    format_confusion_percent,
    format_details,
    format_percent,
    format_score,
    format_table,
)
from motordiag.reporting.report import Report, Score

type Reports = Mapping[str, Report]  # by run name

_PAPER_METRICS = {
    "Accuracy": "accuracy",
    "Precision": "macro_precision",
    "Recall": "balanced_accuracy",
    "F1": "macro_f1",
}
_COST_COLUMNS = {
    "Training (CPU s)": "train_cpu_s",
    "Prediction (ms)": "predict_ms",
    "Memory (MB)": "memory_mb",
    "Model (MB)": "model_mb",
}


def format_introduction(summary: Summary) -> str:
    """Return the paragraph that names the study, the data set and the unit of the scores."""
    dataset, credit = escape_markdown(summary.dataset), escape_markdown(summary.credit)
    lines = [
        f"Study `{summary.study}` on {dataset}: {credit}.",
        *map(escape_markdown, summary.notes),
        f"Scores are in percent, with {summary.confidence:.0%} intervals that count groups.",
    ]
    return "\n".join(lines)


def format_heading(summary: Summary, protocol: str) -> str:
    """Return the heading of a protocol's tables."""
    name = "Shuffled" if protocol == "paper" else f"Held out: {protocol}"
    return f"## {name}{', on simulated data' * summary.is_simulated}"


def format_runs(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield a table with a row per run."""
    metrics = {"Accuracy": "accuracy", "F1": "macro_f1", "AUROC": "macro_auroc"}
    rows = [
        [f"`{name}`", *(format_score(report, metric, protocol) for metric in metrics.values())]
        for name, report in reports.items()
    ]
    yield format_table(["Run", *metrics], rows)


def format_robustness(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield the scores and the confusion matrix of a single run under each perturbation."""
    (report,) = reports.values()
    rows = [
        [escape_markdown(name), *_format_paper_scores(report, protocol, name)]
        for name in report.perturbations
    ]
    yield format_table(["Perturbation", *_PAPER_METRICS], rows)
    for name in report.perturbations:
        yield format_details(f"Confusion: {name}", format_confusion_percent(report, protocol, name))


def format_scores_under_noise(
    reports: Reports, protocol: str, cost_columns: Mapping[str, str] = {}
) -> Iterator[str]:
    """Yield each run's scores under `noise5`, and the medians of `cost_columns` over its fits."""
    rows = []
    for name, report in reports.items():
        medians = (report.get_costs(column, protocol).median() for column in cost_columns.values())
        costs = (_format_number(median, ".4g") for median in medians)
        scores = _format_paper_scores(report, protocol, "noise5")
        rows.append([f"`{name}`", *scores, *costs, format_score(report, "accuracy", protocol)])
    yield format_table(["Run", *_PAPER_METRICS, *cost_columns, "Accuracy without noise"], rows)


def format_costs_under_noise(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield each run's scores under `noise5`, with its time and memory."""
    return format_scores_under_noise(reports, protocol, _COST_COLUMNS)


def format_trials(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield a table per transform of the runs `<transform>-<image>`.

    It has a row per trial, or per fold if there is one trial.
    """
    unit = "trial" if next(iter(reports.values())).summary.trials > 1 else "fold"
    for transform, by_image in _group_runs(reports, paper_name="stft-dost").items():
        columns = {}
        for image, report in by_image.items():
            accuracy = 100 * compute_accuracy_by(report.select_rows("groups", protocol), unit)
            seconds = report.get_costs("train_cpu_s", protocol, unit).groupby(level=0).mean()
            pooled = format_score(report, "accuracy", protocol)
            columns[f"{image}: accuracy"] = _format_with_statistics(accuracy, pooled)
            columns[f"{image}: CPU s per fit"] = _format_with_statistics(
                seconds.reindex(accuracy.index), _format_number(seconds.mean())
            )
        rows = zip([*accuracy.index, "Mean", "Deviation"], *columns.values(), strict=True)
        yield format_table([f"{transform}: {unit}", *columns], rows)
        confusion = format_confusion_percent(by_image["dost"], protocol)
        yield format_details(f"Mean confusion: {transform}, dost", confusion)


def format_tasks(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield a table per fault of the binary runs `[<fault>/]<merge>-<inputs>`."""
    tasks: dict[str, dict[str, Report]] = {}
    for name, report in reports.items():
        tasks.setdefault(report.summary.classes[1], {})[name.rpartition("/")[2]] = report
    for fault, runs in tasks.items():
        rows = [
            [*name.split("-", 1), *_format_binary_scores(report, protocol)]
            for name, report in runs.items()
        ]
        yield format_table([f"{escape_markdown(fault)}: merge", "Inputs", *_PAPER_METRICS], rows)
        confusion = format_confusion_percent(runs["concatenate-gasf-gadf"], protocol)
        yield format_details("Confusion: concatenate, gasf-gadf", confusion)


def format_folds(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield the accuracy of a single run in each fold, and its confusion matrix."""
    (report,) = reports.values()
    accuracy = 100 * compute_accuracy_by(report.select_rows("groups", protocol), "fold")
    cells = _format_with_statistics(accuracy, format_score(report, "accuracy", protocol))
    yield format_table(["Fold", *accuracy.index, "Mean", "Deviation"], [["Accuracy", *cells]])
    yield format_details("Confusion", format_confusion_percent(report, protocol))


def format_sensors(reports: Reports, protocol: str) -> Iterator[str]:
    """Yield a table with a row per set of sensors of the runs `<sensors>-<bagged or single>`."""
    metrics = {"accuracy": "accuracy", "overfitting": "overfitting_rate"}
    columns = [(model, label) for model in ("bagged", "single") for label in metrics]
    rows = [
        [sensors.replace("-", "+")]
        + [format_score(by_model[model], metrics[label], protocol) for model, label in columns]
        for sensors, by_model in _group_runs(reports, paper_name="flux-vibration-bagged").items()
    ]
    yield format_table(["Sensors", *(f"{model}: {label}" for model, label in columns)], rows)


def _group_runs(reports: Reports, *, paper_name: str) -> dict[str, dict[str, Report]]:
    """Split the run names at their last hyphen. `paper` stands for `paper_name`."""
    groups: dict[str, dict[str, Report]] = {}
    for name, report in reports.items():
        prefix, _, suffix = (paper_name if name == "paper" else name).rpartition("-")
        groups.setdefault(prefix, {})[suffix] = report
    return groups


def _format_paper_scores(report: Report, protocol: str, perturbation: str) -> list[str]:
    return [format_score(report, name, protocol, perturbation) for name in _PAPER_METRICS.values()]


def _format_binary_scores(report: Report, protocol: str) -> Iterator[str]:
    """Yield the accuracy, and the precision, recall and F1 of the fault."""
    yield format_score(report, "accuracy", protocol)
    groups, summary = report.select_rows("groups", protocol), report.summary
    count = groups["group"].nunique()
    for _, value in compute_class_metrics(build_confusion_matrix(groups, summary.classes)).values():
        interval = compute_wilson_interval(value, count, confidence=summary.confidence)
        yield format_percent(Score(value, *interval))


def _format_with_statistics(values: pd.Series, mean: str) -> list[str]:
    """Return a cell for each value, then `mean` and the standard deviation."""
    return [*map(_format_number, values), mean, _format_number(values.std())]


def _format_number(value: float, spec: str = ".1f") -> str:
    return MISSING if pd.isna(value) else format(value, spec)
