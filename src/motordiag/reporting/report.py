"""Reads a report from a directory, a git revision or the file of a public run."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from motordiag.errors import MotordiagError
from motordiag.evaluation.summary import Summary
from motordiag.evaluation.tables import parse_table

RUN_TABLES = ("scores", "folds", "costs", "groups")  # those in the file of a public run


class Score(NamedTuple):
    """A metric and its confidence interval, from 0 to 1."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Report:
    """The results of one run. `tables` and the PNG `figures` are keyed by file stem."""

    summary: Summary
    tables: dict[str, pd.DataFrame]
    metrics: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)

    @property
    def perturbations(self) -> list[str]:
        """The names of the perturbations, starting with `none`."""
        return list(self.tables["scores"]["perturbation"].unique())

    def select_rows(self, table: str, protocol: str, perturbation: str = "none") -> pd.DataFrame:
        """Return the rows of `table` for one protocol and perturbation."""
        rows = self.tables[table]
        return rows[(rows["protocol"] == protocol) & (rows["perturbation"] == perturbation)]

    def get_score(self, metric: str, protocol: str, perturbation: str = "none") -> Score | None:
        """Return a row of `scores.csv`, or None if the run lacks that metric."""
        rows = self.select_rows("scores", protocol, perturbation).set_index("metric")
        return Score(*rows.loc[metric, list(Score._fields)]) if metric in rows.index else None

    def get_costs(self, column: str, protocol: str, index: str = "fold") -> pd.Series:
        """Return a column of `costs.csv` for each fit, by `index`; empty without that file."""
        if (costs := self.tables.get("costs")) is None:
            return pd.Series(dtype=float)
        return costs[costs["protocol"] == protocol].set_index(index)[column]


def read_report(
    directory: Path,
    file_names: Iterable[str],
    read_file: Callable[[Path], bytes] = Path.read_bytes,
    revision: str = "",
) -> Report:
    """Return the summary.json and the other `file_names` of the report in `directory`.

    A missing or invalid file is an error, which names the `revision` that `read_file` reads.
    """

    def parse_file[Content](name: str, parse: Callable[[bytes], Content]) -> Content:
        try:
            content = read_file(directory / name)
            if b"\n<<<<<<< " in b"\n" + content:  # a merge conflict would still parse as CSV
                raise ValueError
            return parse(content)
        except FileNotFoundError, ValueError:
            raise MotordiagError(
                f"{(directory / name).as_posix()}{revision and ' in '}{revision}: is missing or "
                f"invalid. Run `dvc repro evaluate@{directory.name}`."
            ) from None

    def parse_files[Content](suffix: str, parse: Callable[[bytes], Content]) -> dict[str, Content]:
        return {Path(name).stem: parse_file(name, parse) for name in names if name.endswith(suffix)}

    names = dict.fromkeys(file_names)
    return Report(
        parse_file("summary.json", Summary.model_validate_json),
        parse_files(".csv", parse_table),
        parse_file("metrics.json", json.loads) if "metrics.json" in names else {},
        parse_files(".png", bytes),
    )


def read_run_file(path: Path) -> Report:
    """Return the summary and the `RUN_TABLES` that `write_run_file` wrote."""
    content = json.loads(path.read_bytes())
    tables = {key: pd.DataFrame(content[key][1:], columns=content[key][0]) for key in RUN_TABLES}
    return Report(Summary.model_validate(content["summary"]), tables)


def write_run_file(report: Report, path: Path) -> None:
    """Write the summary and the `RUN_TABLES` as JSON with one row per line, for readable diffs."""
    parts = [f'"summary": {json.dumps(report.summary.to_dict())}']
    for name in RUN_TABLES:
        table = json.loads(report.tables[name].to_json(orient="split", double_precision=4))
        rows = [
            json.dumps(row, separators=(",", ":")) for row in [table["columns"], *table["data"]]
        ]
        parts.append(f'"{name}": [\n' + ",\n".join(rows) + "\n]")
    path.write_bytes(("{\n" + ",\n".join(parts) + "\n}\n").encode())
