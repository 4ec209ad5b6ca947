"""The CSV files of a report, in which a spreadsheet never reads users' text as a formula."""

from io import BytesIO
from pathlib import Path

import pandas as pd

TEXT_COLUMNS = (
    "label",
    "actual",
    "predicted",
    "group",
    "recording",
    "condition",
    "feature",
    "path",
    "reason",
)
_FORMULA_START = r"^(?=[=+\-@\t\r'])"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write numbers to four decimals, and a quote before text that starts like a formula."""
    text = table.select_dtypes(["str", "object"])
    escaped = {name: text[name].replace(_FORMULA_START, "'", regex=True) for name in text}
    table.assign(**escaped).round(4).to_csv(path, index=False, lineterminator="\n")


def parse_table(content: bytes) -> pd.DataFrame:
    """Return the table that `write_table` wrote. Labels such as `NA` or `007` stay text."""
    columns = pd.read_csv(BytesIO(content), nrows=0).columns
    table = pd.read_csv(
        BytesIO(content),
        dtype=dict.fromkeys(TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values={name: [""] for name in columns if name not in TEXT_COLUMNS},
    )
    text = table.select_dtypes("str")
    return table.assign(**{name: text[name].str.removeprefix("'") for name in text})
