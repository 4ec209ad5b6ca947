"""The rows of a text table → one array per column.

pyarrow parses blocks of regular rows quickly. The first rows, which may have remarks, and blocks
that pyarrow rejects are parsed one line at a time, which also locates errors.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.text_layout import (
    MISSING_VALUE,
    WHITESPACE,
    TextLayout,
    classify_cell,
    split_line,
)
from motordiag.readers.timing import parse_timestamps

type _Cells = dict[int, Any]  # by column index: a sequence of floats, or of timestamps as text

_REMARK_ROWS = 2  # the first rows may have remarks to the right of the table
_TAIL_LINES = 30
_COMMENT = re.compile(r"#(?!N/A|\S*[!?])")
_FOOTER = re.compile(r"\w \w|^\W*(end|eof)|\x1a", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?i)(min(imum)?|max(imum)?|mean|median|average|avg|rms|std|stdev|sum|total|peak|count)\b"
)


def parse_rows(blocks: Iterable[str], layout: TextLayout) -> dict[int, np.ndarray]:
    """Return {column index: array (samples,)} for the `blocks` of whole lines below the header.

    Number columns are float64 with NaN for missing values, and timestamp columns timedelta64.
    """
    parts: list[_Cells] = []
    line_number = len(layout.header) + 1
    for block, following in pairwise(chain(blocks, [None])):
        text, is_last = block or "", following is None
        if is_last:
            _check_last_number(text)
            text = _strip_footer(text, layout)
        if not parts:
            *lines, text = text.split("\n", _REMARK_ROWS)
            parts.append(_parse_lines(lines, line_number, layout, is_last=False))
            line_number += len(lines)
        content = (_collapse_whitespace(text) if layout.separator == WHITESPACE else text).encode()
        parts.append(
            _parse_regular_rows(content, layout)
            or _parse_lines(text.rstrip("\n").split("\n"), line_number, layout, is_last=is_last)
        )
        line_number += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
    return {
        index: np.concatenate([part[index] for part in parts])
        if layout.kinds[index] == "number"
        else parse_timestamps([cell for part in parts for cell in part[index]])
        for index in parts[0]
    }


def _strip_footer(text: str, layout: TextLayout) -> str:
    """Return `text` without its closing blank lines, remarks (`End of data`) and statistics."""
    stop = footer_start = len(text)
    while (start := text.rfind("\n", 0, stop - 1) + 1) > 0:
        cells = split_line(text[start:stop].rstrip("\n"), layout.separator)
        kinds = [classify_cell(cell) for cell in cells]
        label = cells[0] if kinds[:1] == ["text"] and layout.kinds[0] != "text" else ""
        is_remark = not {"number", "timestamp"} & set(kinds) and _FOOTER.search(" ".join(cells))
        if not any(cells) or is_remark or _STATISTIC.match(label):
            footer_start = start
        elif not label or re.search(r"\d[.,:]\d", label):
            break  # other labelled rows are a footer only below a blank line or a remark
        stop = start
    return text[:footer_start]


def _collapse_whitespace(text: str) -> str:
    if "  " in text or "\t" in text or "\n " in text:
        return "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return text


def _parse_regular_rows(content: bytes, layout: TextLayout) -> _Cells | None:
    """Return the cells of `content` if all its rows have the layout's form, or else None."""
    import pyarrow as pa
    from pyarrow import csv

    separator_count = content.count(layout.separator.encode(), 0, content.find(b"\n"))
    width = max(separator_count + 1, len(layout.kinds))
    # The null type accepts only empty cells, so numbers beyond the last column are an error.
    types = dict.fromkeys(range(len(layout.kinds), width), pa.null())
    numbers, timestamps = layout.find_columns("number"), layout.find_columns("timestamp")
    types |= dict.fromkeys(numbers, pa.float64()) | dict.fromkeys(timestamps, pa.string())
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(use_threads=False, column_names=list(map(str, range(width)))),
            csv.ParseOptions(delimiter=layout.separator),
            csv.ConvertOptions(
                column_types={str(index): kind for index, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=[""],
                decimal_point=layout.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = dict(zip(types, table.columns, strict=True))
    if width > 1 and all(columns[index].null_count for index in numbers):
        return None  # a row of separators only is a blank line, and not a missing sample
    cells: _Cells = {index: columns[index].to_pylist() for index in timestamps}
    return cells | {index: _convert_numbers(columns[index]) for index in numbers}


def _convert_numbers(column: Any) -> np.ndarray:
    """Return a float64 Arrow column with NaN for nulls. Its `to_numpy` would import pandas."""
    chunk = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    validity, content = chunk.buffers()
    values = np.frombuffer(content or b"", np.float64, len(chunk))
    if not chunk.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(chunk), bitorder="little")
    return np.where(is_valid, values, np.nan)


def _parse_lines(
    lines: list[str], first_line_number: int, layout: TextLayout, *, is_last: bool
) -> _Cells:
    """Return the cells of `lines`, without blank lines and comments. Errors name the line."""
    numbers, timestamps = layout.find_columns("number"), layout.find_columns("timestamp")
    columns: _Cells = {index: [] for index in numbers + timestamps}
    named_width = max([len(layout.kinds), *(len(row) for row in layout.header[-2:])])
    for line_number, line in enumerate(lines, first_line_number):
        cells = split_line(line, layout.separator)
        is_blank = not any(cells) and line != '""'  # which is how pandas writes a lone NaN
        if is_blank or _COMMENT.match(cells[0]):
            continue
        if len(cells) <= max(columns):
            is_last_line = is_last and line_number == first_line_number + len(lines) - 1
            is_cut = is_last_line and any(character.isdigit() for character in line)
            cause = "has fewer columns than the others" + ", so the file is truncated" * is_cut
            raise _make_row_error(f"line {line_number:,} {cause}")
        is_remark = line_number <= len(layout.header) + _REMARK_ROWS
        if not is_remark and "number" in map(classify_cell, cells[named_width:]):
            raise _make_row_error(f"line {line_number:,} has more columns than the others")
        for index in numbers:
            try:
                columns[index].append(_parse_number(cells[index], layout.decimal))
            except ValueError:
                location = f"line {line_number:,}, column {index + 1}"
                raise _make_row_error(
                    f"{location}: {cells[index][:40]!r} is not a number"
                ) from None
        for index in timestamps:
            columns[index].append(cells[index])
    return columns


def _parse_number(cell: str, decimal: str) -> float:
    """Return the value of `cell`, which may have thousands separators, or NaN if it is missing."""
    if decimal == "." or "." not in cell:
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            pass
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if not cell or MISSING_VALUE.fullmatch(cell.lower()):
        return math.nan
    grouping = "," if decimal == "." else "."
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{grouping}\s'’]\d{{3}})+([{decimal}]\d*)?", cell):
        cell = re.sub(rf"[{grouping}\s'’]", "", cell)
    return float(cell.replace(decimal, "."))


def _check_last_number(text: str) -> None:
    """If all lines end in the same number of decimals, an unterminated line with fewer was cut."""
    lines = [] if text.endswith("\n") else text[-(2**14) :].split("\n")[-_TAIL_LINES:]
    if len(lines) < _TAIL_LINES or not re.fullmatch(r"[-+\d].*[\d.]", lines[-1]):
        return
    decimals = r"[.,][\deE+-]*$" if re.search(r"[;\t]", lines[-1]) else r"\.[\deE+-]*$"
    *typical, last = (len("".join(re.findall(decimals, line.strip()))) for line in lines)
    if last < min(typical) == max(typical):
        raise EOFError("its last number is cut short")


def _make_row_error(cause: str) -> MotordiagError:
    return MotordiagError(f"{cause}. Correct it, or cut the recording there.")
