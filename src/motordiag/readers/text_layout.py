"""The first lines of a text file → its separator, its decimal mark and where its table starts."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from motordiag.errors import MotordiagError
from motordiag.readers.content import MAX_CHANNELS, check_channel_count

type CellKind = Literal["number", "timestamp", "text", "blank"]
type RowKinds = tuple[CellKind, ...]

WHITESPACE = " "  # as a separator: any run of spaces and tabs
MISSING_VALUE = re.compile(r"[-+]?nan|n/?a|null|none|#.*[!?]|#n/a|-+")

_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)  # of two that fit equally well, the first wins
_SAMPLE_ROWS = 30
_MAX_COLUMNS = 32 * MAX_CHANNELS  # a table may hold one pixel per column
_NUMBER = re.compile(
    r"[-+−]?((\d[\d.,]*|[.,]\d+|\d{1,3}([ '’]\d{3})+[.,]?\d*)(e[-+−]?\d+)?|inf(inity)?)"
)
_TIMESTAMP = re.compile(r"([\w ,./-]{4,30}\d,?[ t_]+)?\d+:\d\d[\d:.,]* ?([ap]m|z|utc|[-+][\d:]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# Kinds depend on where digits are and not on their values, so masked lines share cache entries.
_MASK_DIGITS = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True)
class TextLayout:
    """The dialect of a text table, and the rows that describe it."""

    separator: str
    decimal: str
    header: list[list[str]]  # the cells of every line above the table
    kinds: RowKinds  # what each column holds, without trailing blank columns
    first_rows: list[list[str]]  # the cells of the table's first lines

    def find_columns(self, kind: CellKind) -> list[int]:
        """Return the indices of the columns of that `kind`."""
        return [index for index, other in enumerate(self.kinds) if other == kind]


def detect_layout(lines: Sequence[str], decimal: str | None) -> TextLayout:
    """Return the layout of the table in `lines`. `decimal` overrides the detected mark."""
    if decimal not in (None, ".", ","):
        raise MotordiagError(f"the `decimal` option is {decimal!r}; it must be '.' or ','.")
    last_lines = [line for line in lines[-4 * _SAMPLE_ROWS :] if line.strip()][-_SAMPLE_ROWS:]
    masked_text = "\n".join(last_lines).translate(_MASK_DIGITS)
    masked_lines = Counter(masked_text.split("\n"))
    candidates = [s for s in _SEPARATORS if s in masked_text or s == _SEPARATORS[0]]
    separator = max(candidates, key=lambda candidate: _score_separator(masked_lines, candidate))
    if separator == "," and _is_one_column(lines, decimal):
        separator, decimal = ";", ","
    kinds = _find_typical_kinds(masked_lines, separator)[0]
    if len(kinds) > _MAX_COLUMNS:
        check_channel_count(len(kinds))
    header = _find_header(lines, separator, kinds)
    first_rows = list(_iter_rows(lines[len(header) : len(header) + 4], separator))
    if _is_column_index_row(first_rows[0], first_rows[1:]):
        header.append([])
        del first_rows[0]
    kinds = _include_sparse_columns(kinds, first_rows)
    body = lines[len(header) :]
    if separator == "," and decimal != ".":
        _check_comma_conflict(header, split_line(body[len(body) // 2], separator))
    return TextLayout(
        separator, decimal or _detect_decimal_mark(body, separator), header, kinds, first_rows
    )


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of `line`, without quotes and surrounding whitespace."""
    if '"' not in line:
        return (
            line.split() if separator == WHITESPACE else [c.strip() for c in line.split(separator)]
        )
    line = " ".join(line.split()) if separator == WHITESPACE else line
    return [c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


@lru_cache(maxsize=4096)
def classify_cell(cell: str) -> CellKind:
    """Return the kind of a stripped cell. Markers of missing values count as numbers."""
    cell = unicodedata.normalize("NFKC", cell).lower()
    if not cell:
        return "blank"
    if re.fullmatch(r"\d+\.\d\d?\.\d+", cell):  # a date
        return "text"
    if _NUMBER.fullmatch(cell) or (MISSING_VALUE.fullmatch(cell) and cell.strip("-")):
        return "number"
    return "timestamp" if _TIMESTAMP.fullmatch(cell) else "text"


def _iter_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return (split_line(line, separator) for line in lines)


def _classify_row(row: Iterable[str]) -> RowKinds:
    kinds = [classify_cell(cell.translate(_MASK_DIGITS)) for cell in row]
    while kinds and kinds[-1] == "blank":
        kinds.pop()
    return tuple(kinds)


def _find_typical_kinds(masked_lines: Counter[str], separator: str) -> tuple[RowKinds, list[str]]:
    """Return the most common pattern among the rows that hold a number, and one such row."""
    counts: Counter[RowKinds] = Counter()
    examples: dict[RowKinds, list[str]] = {(): []}
    for line, count in reversed(masked_lines.items()):
        row = split_line(line, separator)
        if "number" in (kinds := _classify_row(row)):
            counts[kinds] += count
            examples[kinds] = row
    typical = max(counts, key=lambda kinds: (counts[kinds], kinds.count("number")), default=())
    return typical, examples[typical]


def _score_separator(masked_lines: Counter[str], separator: str) -> tuple[bool, bool, int]:
    """Return whether `separator` yields numbers, leaves none inside text, and several cells."""
    kinds, row = _find_typical_kinds(masked_lines, separator)
    texts = (cell for cell, kind in zip(row, kinds, strict=False) if kind == "text")
    has_unsplit_numbers = any(re.search(r"\d[;\t|]|\d +-?\d", cell) for cell in texts)
    return bool(kinds), not has_unsplit_numbers, min(len(kinds), 2)


def _is_one_column(lines: Sequence[str], decimal: str | None) -> bool:
    """Return whether lines such as `12,5` hold one number each, and not two."""
    values = []
    for line in lines:
        if re.match(r"\s*[-+]?\d", line):
            if not re.fullmatch(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*", line):
                return False
            values.append(line.strip())
    if decimal or not values:
        return decimal == ","
    filled = [line.strip() for line in lines if line.strip()]
    if start := filled.index(values[0]):
        return "," not in filled[start - 1]
    if any(re.search(r"^-0,|,0\d|^[^,]*$", value) for value in values):
        return True
    raise _make_ambiguity_error(values[0], "two columns")


def _find_header(lines: Sequence[str], separator: str, kinds: RowKinds) -> list[list[str]]:
    """Return the rows above the table.

    A row with numbers and unexpected text belongs to the table only if it adjoins the rows below.
    That tells a bad first sample from a list of events or settings in the header.
    """
    rows: list[list[str]] = []
    start = None
    for row in _iter_rows(lines if kinds else [], separator):
        if _is_data_row(row, kinds):
            start = len(rows) if start is None else start
            pairs = zip(map(classify_cell, row), kinds, strict=False)
            if not any(actual == "text" != expected for actual, expected in pairs):
                return rows[:start]
        elif start is not None and (any(row) or classify_cell(rows[start][0]) == "text"):
            start = None
        rows.append(row)
    raise MotordiagError(
        "holds no table of numbers. Export one column per channel, one row per sample."
    )


def _is_data_row(row: list[str], kinds: RowKinds) -> bool:
    """Return whether the table may start at `row`. A bad cell in that row is reported later."""
    indices = [index for index, kind in enumerate(kinds) if kind in ("number", "timestamp")]
    if len(row) < len(kinds) or all(classify_cell(row[i]) != kinds[i] for i in indices):
        return False
    is_key = "=" in row[0] or not re.search(r"\d[.,:]\d", row[0])  # as in `RMS,2.4,2.3`
    if indices[0] == 0 and classify_cell(row[0]) == "text" and is_key:
        return False
    return len(kinds) > 1 or len(_classify_row(row)) == 1


def _is_column_index_row(row: list[str], rows_below: list[list[str]]) -> bool:
    """Return whether `row` numbers the columns, as pandas and thermal cameras' software do."""
    cells = list(filter(None, row[1:] if classify_cell(row[0]) != "number" else row))
    first = 1 if len(cells) > 1 and cells[0] == "1" else 0
    if not rows_below or not cells or cells != [str(first + i) for i in range(len(cells))]:
        return False
    is_labelled = (row[0] == "" and not first) or len(cells) > 8
    return is_labelled or (len(row) > 1 and not any(c.lstrip("-").isdigit() for c in rows_below[0]))


def _include_sparse_columns(kinds: RowKinds, first_rows: list[list[str]]) -> RowKinds:
    """A channel that ends early is still a channel, so that its missing samples are reported."""
    patterns = [_classify_row(row) for row in first_rows[:3]]
    if len(patterns) == 3 and len(set(patterns)) == 1 and "text" not in patterns[0]:
        return max(kinds, patterns[0], key=lambda pattern: pattern.count("number"))
    return kinds


def _check_comma_conflict(header: list[list[str]], row: list[str]) -> None:
    """`0,5,1,25` under two names is two numbers, each split by its own decimal comma."""
    name_count = len(_classify_row(header[-1])) if header else 0
    cells = [cell for cell in row if cell]
    if 2 < len(cells) == 2 * name_count and all(cell.lstrip("-").isdigit() for cell in cells):
        raise MotordiagError(
            "has more columns than names: commas seem to separate both columns and decimals. "
            "Save it with semicolons, or set the `decimal` option to '.'."
        )


def _detect_decimal_mark(body: Sequence[str], separator: str) -> str:
    if ('"' if separator == "," else ",") not in "".join(body):
        _check_point_grouping(body, separator)
        return "."
    example, has_point = None, False
    for cell in (cell for row in _iter_rows(body, separator) for cell in row):
        if ("," in cell or "." in cell) and classify_cell(cell) == "number":
            if "," not in cell:
                has_point = True
            elif _MAYBE_THOUSANDS.fullmatch(cell):
                example = example or cell
            else:
                return "." if re.search(r",.*[.,]", cell) else ","
    if example is None or has_point:
        return "."
    if separator == ";":
        return ","
    raise _make_ambiguity_error(example, "a thousands separator")


def _check_point_grouping(body: Sequence[str], separator: str) -> None:
    """Raise if a column mixes `1.234` with `567`, and no number shows that points are decimal."""
    if separator == "," or re.search(r"(?<![\d.])0\.|\.\d{4}", "\n".join(body[:_SAMPLE_ROWS])):
        return
    for column in zip(*filter(any, _iter_rows(body, separator)), strict=False):
        grouped = [cell for cell in column if re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+", cell)]
        whole = [cell for cell in column if re.fullmatch(r"[-+]?\d{1,3}", cell)]
        if grouped and len(grouped) + len(whole) == len(column) and set(whole) - {"0"}:
            raise _make_ambiguity_error(grouped[0], "a thousands separator", mark="point")


def _make_ambiguity_error(example: str, alternative: str, mark: str = "comma") -> MotordiagError:
    return MotordiagError(
        f"{example!r} may be a decimal {mark} or {alternative}. "
        "Set the `decimal` option to ',' or to '.'."
    )
