"""Parse `manifest.csv`, in the forms that spreadsheets save, into one `ManifestRow` per row."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, get_args

from motordiag.errors import MotordiagError
from motordiag.layout import Facts, Sensor
from motordiag.readers.text import decode_text
from motordiag.readers.validation import ValidationReport
from motordiag.readers.vocabulary import RATE_UNITS, normalize_name, split_unit
from motordiag.transforms.fault_frequencies import bearing_orders

GROUP_COLUMNS = ("label", "recording", "specimen", "condition")
GEOMETRY_COLUMNS = ("balls", "ball_diameter", "pitch_diameter", "contact_angle_deg")
NUMERIC_COLUMNS = (
    "sample_rate",
    *Facts.model_fields,
    *GEOMETRY_COLUMNS,
    *("poles", "rated_rpm", "power_kw"),
)
_TEXT_COLUMNS = ("channels", "channel_names", "sensor", "unit", "time", "support")
_COLUMNS = {
    normalize_name(name): name
    for name in ("path", *GROUP_COLUMNS, *_TEXT_COLUMNS, *NUMERIC_COLUMNS)
}
# These would create a second class whose label looks like that of the first.
_INVISIBLE_CHARACTERS = re.compile(r"[\0\u200b\ufeff]")
_NULL_VALUES = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}  # except in GROUP_COLUMNS
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_EXCEL_EPOCH = datetime(1899, 12, 30)

Support = Literal["rigid", "flexible"]
# A column's name, or None for an unknown one, and the factor that its unit implies.
type _Header = list[tuple[str | None, float]]


@dataclass(frozen=True)
class ManifestRow:
    """A file, or some of its channels, with its metadata. Empty text means unknown."""

    path: str
    label: str = ""
    recording: str = ""
    specimen: str = ""
    condition: str = ""
    sample_rate: float | None = None  # Hz
    channels: tuple[str, ...] = ()  # the selection, by name or by number from 1
    sensor: Sensor | None = None
    unit: str | None = None
    facts: Facts = field(default_factory=Facts)
    channel_names: tuple[str, ...] = ()  # replace the names of the selected channels
    time: datetime | None = None  # of the recording's start
    poles: int | None = None
    rated_rpm: float | None = None
    power_kw: float | None = None
    support: Support | None = None


def read_manifest(
    path: Path,
    report: ValidationReport,
    *,
    encoding: str | None,
    on_invalid_row: Callable[[str, str], None] | None = None,
) -> list[ManifestRow]:
    """Return the valid rows, with `/` in their paths. Errors of the others go to `report`.

    `report` merges equal errors; `on_invalid_row` receives each row's `specimen` and its own error.
    """
    rows: list[ManifestRow] = []
    with report.collect_errors(path.name):
        lines = decode_text(path.read_bytes(), encoding).splitlines(keepends=True)
        (_, titles), *records = _iter_records(lines)
        if records and _is_units_row(records[0][1], titles):
            units = records.pop(0)[1]
            titles = [_append_unit(*pair) for pair in zip_longest(titles, units, fillvalue="")]
        header = _parse_header(titles, path.name, report)
        is_day_first = _infer_day_first(
            cell
            for _, cells in records
            for (column, _), cell in zip(header, cells, strict=False)
            if column == "time"
        )
        first_time = None
        for line_number, cells in records:
            try:
                row = _parse_row(cells, header, is_day_first=is_day_first)
                first_time = first_time or row.time
                if row.time and first_time and bool(row.time.tzinfo) != bool(first_time.tzinfo):
                    raise MotordiagError(
                        f"`time` is {row.time}, and the first is {first_time}. "
                        "Give a time zone in all rows, or in none."
                    )
                rows.append(row)
            except MotordiagError as error:
                location = f"{path.name} line {line_number}"
                report.add_error(str(error), location)
                if on_invalid_row:
                    values = dict(zip((column for column, _ in header), cells, strict=False))
                    specimen = normalize_text(values.get("specimen", ""))
                    on_invalid_row(specimen, f"{location}: {error}")
    return rows


def normalize_text(text: str) -> str:
    """Return `text` with single spaces and in NFC form; macOS stores file names decomposed."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", text)).split())


def _split_names(text: str) -> tuple[str, ...]:
    """Return the names in a list such as `x+y` or `x, y`."""
    return tuple(name.strip() for name in re.split(r"[+,;|]", text) if name.strip())


def make_row(values: dict[str, Any], format_name: Callable[[str], str]) -> ManifestRow:
    """Return the row for `values` by column, which come from a manifest or from options.

    Numbers must be parsed already. `format_name` gives the name of a column in an error.
    """
    values = dict(values)
    for column in values.keys() & set(NUMERIC_COLUMNS):
        value, is_angle = values[column], column == "contact_angle_deg"
        if not (0 <= value < 90 if is_angle else 0 < value < float("inf")):
            remedy = "0 up to 90" if is_angle else "a number above 0"
            raise MotordiagError(f"{format_name(column)} is {value:g}. Give {remedy}.")
    if (poles := values.get("poles")) is not None:
        if poles % 2:
            raise MotordiagError(
                f"{format_name('poles')} is {poles:g}. Give the even number of poles, not of pairs."
            )
        values["poles"] = int(poles)
    for column, choices in {"sensor": get_args(Sensor), "support": get_args(Support)}.items():
        if (choice := values.get(column)) is not None:
            values[column] = unicodedata.normalize("NFKC", str(choice)).lower()
            if values[column] not in choices:
                listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
                raise MotordiagError(f"{format_name(column)} is {choice!r}. Write {listed}.")
    for column in ("channels", "channel_names"):
        names = values.get(column, ())
        values[column] = _split_names(names) if isinstance(names, str) else tuple(map(str, names))
    if len(set(names := values["channel_names"])) < len(names):
        raise MotordiagError(
            f"{format_name('channel_names')} is {'+'.join(names)}. Give each channel its own name."
        )
    if "time" in values and not isinstance(values["time"], datetime):
        values["time"] = _parse_time(str(values["time"]), format_name("time"), is_day_first=None)
    geometry = {name: values.pop(name) for name in GEOMETRY_COLUMNS if name in values}
    stated = {name: values.pop(name) for name in Facts.model_fields if name in values}
    return ManifestRow(**values, facts=Facts(**_compute_geometry_orders(geometry) | stated))


def _compute_geometry_orders(geometry: dict[str, Any]) -> dict[str, float]:
    """Return the bearing orders for the values of `GEOMETRY_COLUMNS`, or none without values."""
    if not geometry:
        return {}
    geometry = {"contact_angle_deg": 0.0} | geometry
    if missing := [name for name in GEOMETRY_COLUMNS if name not in geometry]:
        raise MotordiagError(f"the bearing's geometry lacks {' and '.join(missing)}. Fill it in.")
    if geometry["ball_diameter"] >= geometry["pitch_diameter"]:
        raise MotordiagError(
            f"`ball_diameter` must be below `pitch_diameter`, in the same unit, but they are "
            f"{geometry['ball_diameter']:g} and {geometry['pitch_diameter']:g}."
        )
    return bearing_orders(**geometry)


def _iter_records(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each non-empty row, from the one that has `path`."""
    for start, line in enumerate(lines):
        for separator in ",;\t|":
            if "path" in [normalize_name(cell) for cell in line.split(separator)]:
                reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
                try:
                    for cells in reader:
                        if "".join(cells).strip():
                            yield start + reader.line_num, cells
                except csv.Error as error:
                    raise MotordiagError(f"is not a table ({error}). Check its quotes.") from None
                return
    raise MotordiagError("has no `path` column. Its header must include path and label.")


def _is_units_row(cells: list[str], titles: list[str]) -> bool:
    """Return whether the row has no path, and text in its numeric columns."""
    columns = (_COLUMNS.get(normalize_name(title)) for title in titles)
    row = dict(zip(columns, map(str.strip, cells), strict=False))
    text = "".join(row.get(column, "") for column in NUMERIC_COLUMNS)
    return row.get("path", "") in _NULL_VALUES and bool(text) and not re.search(r"\d\d", text)


def _append_unit(title: str, unit: str) -> str:
    unit = unit.strip(" []()")
    return f"{title} [{unit}]" if title.strip() and unit else title


def _parse_header(titles: list[str], file: str, report: ValidationReport) -> _Header:
    header: _Header = []
    for title in titles:
        name, unit = split_unit(title)
        column = _COLUMNS.get(normalize_name(name)) or _COLUMNS.get(normalize_name(title))
        if column and column in dict(header):
            raise MotordiagError(f"has two `{column}` columns. Remove one.")
        if not column and title.strip():
            report.add_note(f"its column {title.strip()!r} is unknown, and is ignored.", file)
        if column in ("bpfo", "bpfi", "bsf", "ftf") and str(unit).lower() in RATE_UNITS:
            raise MotordiagError(f"gives `{column}` in {unit}. Give multiples of the shaft speed.")
        is_frequency = column in ("sample_rate", "supply_hz")
        header.append((column, RATE_UNITS.get(str(unit).lower(), 1) if is_frequency else 1))
    return header


def _parse_row(cells: list[str], header: _Header, *, is_day_first: bool | None) -> ManifestRow:
    if "".join(cells[len(header) :]).strip():
        raise MotordiagError("has more cells than the header. Quote cells that hold the separator.")
    row: dict[str, Any] = {}
    for (column, scale), cell in zip(header, map(str.strip, cells), strict=False):
        if column == "path":
            row[column] = cell.strip('"').replace("\\", "/")
        elif column in GROUP_COLUMNS:
            row[column] = normalize_text(cell)
        elif column and cell.lower() not in _NULL_VALUES:
            is_numeric = column in NUMERIC_COLUMNS
            row[column] = (
                _parse_number(column, cell) * scale if is_numeric else normalize_text(cell)
            )
    if not row.get("path"):
        raise MotordiagError("has no path. Name the file, or remove the row.")
    if "time" in row:
        row["time"] = _parse_time(row["time"], "`time`", is_day_first=is_day_first)
    return make_row(row, "`{}`".format)


def _parse_number(column: str, cell: str) -> float:
    cell = unicodedata.normalize("NFKC", cell)  # full-width digits
    # Only these columns reach the thousands, so 3,585 in any other has a decimal comma.
    if column in ("sample_rate", "rpm", "rated_rpm") and re.fullmatch(
        r"[1-9]\d{0,2}[.,]\d{3}", cell
    ):
        raise MotordiagError(
            f"`{column}` is {cell!r}, which may have a decimal mark or a thousands separator. "
            "Write it without separators."
        )
    digits = re.sub(r"[\s'’]|[.,](?=\d{3}[.,])", "", cell).replace(",", ".")
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", digits):
        raise MotordiagError(f"`{column}` is {cell!r}. Write a number above 0, without a unit.")
    return float(digits)


def _infer_day_first(cells: Iterable[str]) -> bool | None:
    """Return whether dates such as 01/02/2024 start with the day, if other `cells` show it."""
    dates = filter(None, map(_NUMERIC_DATE.search, cells))
    orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def _parse_time(text: str, name: str, *, is_day_first: bool | None) -> datetime:
    """Parse ISO 8601, a written date, Unix seconds or an Excel day number."""
    remedy = "Write it as 2024-03-15 or 2024-03-15 14:30."
    if re.fullmatch(r"\d{10}([.,]\d+)?", text):
        return datetime.fromtimestamp(float(text.replace(",", ".")), UTC)
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):  # 1982 to 2091
        return _EXCEL_EPOCH + timedelta(seconds=round(86_400 * float(text.replace(",", "."))))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if date := _NUMERIC_DATE.search(text):
        first, separator, second, year = int(date[1]), date[2], int(date[3]), date[4]
        if separator == "." or max(first, second) > 12 or first == second:
            is_day_first = second <= 12  # dates with full stops always start with the day
        if is_day_first is None or (separator == "-" and len(year) == 2):
            raise MotordiagError(
                f"{name} is {text!r}, in which the order of day, month and year is ambiguous. "
                f"{remedy}"
            )
    from dateutil import parser

    with (
        suppress(ValueError, OverflowError, parser.UnknownTimezoneWarning),
        warnings.catch_warnings(action="error"),
    ):
        # A field that `text` lacks would be taken from `default`.
        times: set[datetime] = {
            parser.parse(text, default=default, dayfirst=bool(date and is_day_first))
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        }
        if len(times) == 1 and not text.isdigit():
            return times.pop()
    raise MotordiagError(f"{name} is {text!r}, which is not a full date. {remedy}")
