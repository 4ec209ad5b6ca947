"""The generated tables of docs/bearing.md, from reports/public/machines/bearing.csv."""

from pathlib import Path

import pandas as pd

from motordiag.experiments.bearing_benchmark import PEER_TOOL, POOLED, TOOL
from motordiag.experiments.bearing_perturbations import PERTURBATIONS
from motordiag.reporting.markdown import MISSING, format_table

# Each metric's (minimum, maximum) over the pooled recordings, where it has a target.
TARGETS = {
    "race_faults_named": (0.92, 1),
    "ball_faults_named": None,
    "faults_called_healthy": (0, 0.1),
    "faults_misnamed": (0, 0),
    "false_alarms": (0, 0),
    "healthy_cleared": (0.75, 1),
    "other_faults_false_alarms": (0, 0),
    "other_faults_cleared": None,
}
PERTURBED_METRICS = ("faults_named", "faults_wrong", "false_alarms")


def build_bearing_tables(scores_path: Path) -> dict[str, str]:
    """Return the Markdown tables by the name in their `figures` markers."""
    scores = pd.read_csv(scores_path)
    rates = {(row.tool, row.dataset, row.metric): row.value for row in scores.itertuples()}
    counts = {
        (
            row["tool"],
            row["dataset"],
            row["metric"],
        ): f"{row['value'] * row['count']:.0f}/{row['count']}"
        for _, row in scores.iterrows()
    }
    datasets = [name for name in scores["dataset"].unique() if name != POOLED]
    recorded = [
        [
            f"`{metric}`",
            *(counts.get((TOOL, dataset, metric), MISSING) for dataset in datasets),
            f"**{counts[TOOL, POOLED, metric]}** ({rates[TOOL, POOLED, metric]:.0%})",
            _format_target(rates[TOOL, POOLED, metric], target),
            counts[PEER_TOOL, POOLED, metric],
        ]
        for metric, target in TARGETS.items()
    ]
    columns = [(tool, metric) for tool in (TOOL, PEER_TOOL) for metric in PERTURBED_METRICS]
    perturbed = [
        [f"`{name}`", *(counts[tool, POOLED, f"{name}_{metric}"] for tool, metric in columns)]
        for name in PERTURBATIONS
    ]
    header = ["Named", "Wrong", "False alarms"]
    return {
        "bearing": format_table(
            ["Recordings", *(f"`{name}`" for name in datasets), "All", "Target", "Peer"], recorded
        ),
        "bearing_perturbed": format_table(
            ["Perturbation", *header, *(f"Peer: {name.lower()}" for name in header)], perturbed
        ),
    }


def _format_target(rate: float, target: tuple[float, float] | None) -> str:
    if target is None:
        return MISSING
    minimum, maximum = target
    text = f"≥ {minimum:.0%}" if minimum else f"≤ {maximum:.0%}" if maximum else "0"
    return text if minimum <= rate <= maximum else f"**{text}, missed**"
