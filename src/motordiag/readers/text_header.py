"""The rows above a text table → column names, units and metadata."""

import re
from itertools import pairwise

from motordiag.readers.text_layout import WHITESPACE, TextLayout, classify_cell
from motordiag.readers.vocabulary import (
    COUNTER_NAME,
    LENGTH_NAME,
    RATE_NAME,
    RATE_UNITS,
    RPM_UNIT,
    TIME_NAME,
    TIME_UNITS,
    normalize_name,
    split_unit,
)

_UNIT = re.compile(
    r"[\[(].*[\])]|-|[mkµμu]?(v|a|g|t|n|pa|m|wb)|.*/s.*|volts?|amp(ere)?s?|gauss|°.|deg ?[cf]|%|nm"
    rf"|ips|counts?|sequence|{RPM_UNIT.pattern}|"
    + "|".join(map(re.escape, [*TIME_UNITS, *RATE_UNITS]))
)
_KEY_VALUE = re.compile(
    r"([^\d:=,;|]+)[:=,;|\s]*"
    r"([-+]?(?:\d{1,3}(?:[\s'’]\d{3})+(?!\d| \d)|\d+)(?:[.,]\d+)*(?:e[-+]?\d+)?)"
    rf"(?:[ |]*({'|'.join([*TIME_UNITS, *RATE_UNITS, 'k', 'rpm'])})(?![\w/]))?",
    re.IGNORECASE,
)
_NAME_CAPTION = re.compile(r"(signal|trace|channel|ch)?(names?|title)|signals?|channels?")
_UNIT_CAPTION = re.compile(r"(v|y|vert(ical)?)?units?")
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}")
_TIME_UNIT_KEY = re.compile(r"(?i)\b(?:time|horizontal|x)[ _]*units?\W+(\w+)")


def parse_headings(layout: TextLayout) -> list[tuple[str, str | None]]:
    """Return (name, unit) for each column, and for headings beyond the table's last column.

    A name is empty if the file has none.
    """
    names, units = _find_captioned_rows(layout) or _find_name_and_unit_rows(layout)
    width = max(len(layout.kinds), len(names))
    names, units = ((row + [""] * width)[:width] for row in (names, units))
    headings = [
        (name, inline_unit or unit.strip("[]()- ") or None)
        for (name, inline_unit), unit in zip(map(split_unit, names), units, strict=True)
    ]
    # A header line such as `Time unit: ms` applies to the first column of numbers.
    match = _TIME_UNIT_KEY.search("\n".join(" ".join(row) for row in layout.header))
    index = layout.kinds.index("number")
    name, unit = headings[index]
    is_time = (
        TIME_NAME.fullmatch(normalize_name(name or "time")) and layout.kinds.count("number") > 1
    )
    if match and match[1].casefold() in TIME_UNITS and is_time and not unit:
        headings[index] = name, match[1]
    return headings


def parse_metadata(layout: TextLayout) -> list[tuple[str, str]]:
    """Return (key, number with its unit) for each number that follows its key or is below it."""
    separator = " " if layout.separator == WHITESPACE else "|"
    margin = layout.kinds.index("number")  # some oscilloscopes write metadata left of the table
    rows = layout.header + [row[:margin] for row in layout.first_rows if layout.kinds[0] == "blank"]
    phrases = [separator.join(row) for row in rows]
    if layout.separator == ",":  # which splits `25,600 Hz`
        phrases = [re.sub(r"(?i)(?<=\d)\|(?=\d{3} ?(hz|rpm))", ",", phrase) for phrase in phrases]
    for keys, values in pairwise(layout.header):
        if "number" not in map(classify_cell, keys[1:]) and ":" not in "".join(keys):
            phrases += [f"{key}={value}" for key, value in zip(keys, values, strict=False)]
    return [
        (key.strip(), f"{_remove_grouping_commas(number, unit, layout)} {unit}")
        for phrase in phrases
        for key, number, unit in _KEY_VALUE.findall(phrase)
    ]


def _remove_grouping_commas(number: str, unit: str, layout: TextLayout) -> str:
    """`25,600 Hz` above a table with decimal points has a thousands separator.

    The converse does not hold: programs write `25.600` in a header whatever the table's locale.
    """
    has_points = layout.decimal == "." and any(
        "." in cell and classify_cell(cell) == "number" for cell in layout.first_rows[0]
    )
    is_base_unit = unit.casefold() == "rpm" or RATE_UNITS.get(unit.casefold()) == 1
    is_grouped = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", number)
    return number.replace(",", "") if has_points and is_base_unit and is_grouped else number


def find_stated_length(metadata: list[tuple[str, str]]) -> int:
    """Return the sample count that `metadata` states, or 0."""
    for key, value in metadata:
        number = value.split()[0]
        if LENGTH_NAME.fullmatch(normalize_name(key)) and re.fullmatch(
            r"\d+(\.\d+[eE]\+?\d+)?", number
        ):
            return round(float(number))
    return 0


def _find_captioned_rows(layout: TextLayout) -> tuple[list[str], list[str]] | None:
    """Return the names and units from rows that start with a caption, as in `SIGNAL,Time,CH1`.

    The caption is above an empty first column, or else it shifts its row by one cell.
    """
    has_margin = layout.kinds[0] == "blank"
    width = len(layout.kinds) + (not has_margin)
    if not has_margin and len(layout.first_rows[0]) >= width:  # the last column may be empty
        return None
    names: list[str] = []
    units: list[str] = []
    for row in layout.header:
        if width < 3 or len(row) != width or not row[-1]:
            continue
        caption, cells = normalize_name(row[0]), [""] * has_margin + row[1:]
        precedes_time = (
            layout.kinds[0] == "number"
            and TIME_NAME.fullmatch(normalize_name(split_unit(row[1])[0]))
            and not (COUNTER_NAME.fullmatch(caption) or TIME_NAME.fullmatch(caption))
        )
        if _UNIT_CAPTION.fullmatch(caption):
            units = cells
        elif _NAME_CAPTION.fullmatch(caption) or precedes_time:
            names = cells
    return (names, units) if names else None


def _find_name_and_unit_rows(layout: TextLayout) -> tuple[list[str], list[str]]:
    """The names are in the row that starts with a word for time, or else nearest the table."""
    filled = [_strip_comment_mark(row, layout) for row in layout.header if any(row)]
    rows = [row for row in filled if _is_heading_row(row, layout)]
    for row, row_below in reversed(list(pairwise([*rows, []]))):
        if TIME_NAME.fullmatch(normalize_name(split_unit(row[0])[0])):
            return row, row_below if _is_unit_row(row_below, layout) else []
    # Above two columns any `key,value` row could be names, unless it is apart from the table.
    if not rows or (len(layout.kinds) <= 2 and rows[-1] is not filled[-1]):
        return [], []
    if len(rows) > 1 and _is_unit_row(rows[-1], layout):
        return rows[-2], rows[-1]
    return rows[-1], []


def _strip_comment_mark(row: list[str], layout: TextLayout) -> list[str]:
    """numpy.savetxt starts its header with `# `."""
    if row[0] == "#" and layout.separator == WHITESPACE:
        return row[1:] or [""]
    return [row[0].removeprefix("# "), *row[1:]]


def _is_unit_row(row: list[str], layout: TextLayout) -> bool:
    """Return whether most cells are known units. The first may be a caption such as `Unit`."""
    cells = [cell.casefold() for cell in row[1 : len(layout.kinds)] or row[:1] if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)


def _is_heading_row(row: list[str], layout: TextLayout) -> bool:
    """Return whether `row` has a word above each channel, unlike titles and `key,value` rows."""
    cells = [row[index] if index < len(row) else "" for index in layout.find_columns("number")]
    if len(layout.kinds) == 1 and (any(row[1:]) or re.search("[:=]", row[0])):
        return False
    if RATE_NAME.fullmatch(normalize_name(row[0])) and len(row) > 1 and row[1][:1].isdigit():
        return False
    if any(map(_DATE.fullmatch, cells)):
        return False
    has_words = all(classify_cell(cell) in ("text", "blank") or len(cell) == 1 for cell in cells)
    return has_words and bool(cells[-1]) and cells.count("") <= 1
