"""The generated table of docs/diagnose.md, from reports/public/machines/novelty.csv."""

from pathlib import Path

import pandas as pd

from motordiag.reporting.markdown import MISSING, format_table

MIN_UNSEEN_DECLINED = {"adi": 0.6}  # its faults come in up to four severities
ERROR_KINDS = ("rotated_phases", "swapped_phases", "doubled_gain", "wrong_unit", "rpm_in_hz")
OUTLIER_KINDS = ("dead", "stopped", "noise", "wrong_kind", "photograph")


def build_novelty_table(rates_path: Path) -> str:
    """Return a Markdown table with a column per method and data set. Misses are in bold."""
    columns = {}
    for (tool, dataset), rows in pd.read_csv(rates_path).groupby(["tool", "dataset"], sort=False):
        targets = _get_targets(str(dataset))
        cells = {}
        for metric, value, count in rows[["metric", "value", "count"]].to_numpy():
            minimum, maximum = targets.get(metric, (0, 1))
            text = f"{value * count:.0f}/{count}"
            cells[metric] = text if minimum <= value <= maximum else f"**{text}**"
        columns[f"{tool}, `{dataset}`"] = cells
    lines = [
        [f"`{metric}`", *(cells.get(metric, MISSING) for cells in columns.values())]
        for metric in _get_targets("")
    ]
    return format_table(["Inputs", *columns], lines)


def _get_targets(dataset: str) -> dict[str, tuple[float, float]]:
    """Return each metric's (minimum, maximum), in the order of the table."""
    return {
        "good_declined": (0, 0.05),
        **dict.fromkeys(["correct_declined", "good_mislabelled", "perturbed_declined"], (0, 1)),
        "unseen_fault_declined": (MIN_UNSEEN_DECLINED.get(dataset, 0.85), 1),
        "unseen_fault_called_healthy": (0, 0.02),
        "other_rig_declined_or_right": (0.95, 1),
        **{f"{kind}_declined_or_right": (1, 1) for kind in ERROR_KINDS},
        **{f"{kind}_declined": (0.95, 1) for kind in OUTLIER_KINDS},
    }
