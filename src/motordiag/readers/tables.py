"""Excel workbooks and Parquet tables, with one column per channel."""

import csv
import datetime
import json
import re
import zipfile
from io import StringIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.channels import build_signal
from motordiag.readers.columns import Column, classify_columns, make_text_column
from motordiag.readers.content import (
    Frames,
    ReadOptions,
    Signal,
    check_byte_count,
    check_channel_count,
)
from motordiag.readers.rates import find_stated_rate
from motordiag.readers.text import parse_table, read_text
from motordiag.readers.text_layout import classify_cell
from motordiag.readers.timing import parse_timestamps
from motordiag.readers.vocabulary import split_unit

type _Sheets = dict[str, list[Column] | Frames]

_WORKBOOK_SIGNATURES = (b"PK", b"\xd0\xcf")  # a ZIP archive, and an OLE compound file
_CELL_BYTES = 32  # calamine takes this for every cell of a sheet's rectangle, filled or not
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")


def read_excel(path: Path, options: ReadOptions) -> Signal | Frames:
    """Return the signal or frame in the visible sheets of a workbook, parsed as text tables."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with path.open("rb") as file:
        if (
            file.read(2) not in _WORKBOOK_SIGNATURES
        ):  # loggers name text .xls so that Excel opens it
            return read_text(path, options)
    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    with CalamineWorkbook.from_path(path) as book:
        hidden = [s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
            if name not in hidden
        }
    # Sheets of notes or settings are much shorter than the recording, and are not parsed.
    row_counts = {name: sum(map(_has_number, rows)) for name, rows in sheets.items()}
    names = [name for name, count in row_counts.items() if count > max(row_counts.values()) / 2]
    headings = [sheets[name][0] for name in names]  # a continuation may be short, but repeats them
    names = [
        n for n, rows in sheets.items() if n in names or (row_counts[n] and rows[0] in headings)
    ]
    tables = {name: parse_table(iter([_format_as_text(sheets[name])]), options) for name in names}
    frames = [table for table in tables.values() if isinstance(table, Frames)]
    if frames and len(frames) == len(tables):
        if len({(sheet.pixels.shape[1:], sheet.unit) for sheet in frames}) > 1:
            raise MotordiagError("has frames of different sizes or types. Save them separately.")
        return Frames(np.concatenate([sheet.pixels for sheet in frames]), frames[0].unit)
    columns = [
        column._replace(group=name)
        for name, table in _join_continued_sheets(tables).items()
        for column in ([make_text_column(name)] if isinstance(table, Frames) else table)
    ]
    columns += [make_text_column(f"{name} (hidden sheet)") for name in hidden]
    return build_signal(columns, options)


def _join_continued_sheets(tables: _Sheets) -> _Sheets:
    """Return `tables` with each sheet appended to the previous one if it continues its axis."""
    joined: _Sheets = {}
    for name, table in tables.items():
        last_name, last = next(reversed(joined.items()), ("", None))
        if isinstance(last, list) and isinstance(table, list) and _is_continuation(last, table):
            joined[last_name] = [
                first._replace(values=np.concatenate([first.values[:], second.values[:]]))
                for first, second in zip(last, table, strict=True)
            ]
        else:
            joined[name] = table
    return joined


def _is_continuation(first: list[Column], second: list[Column]) -> bool:
    if [(c.name, c.unit, c.values.dtype) for c in first] != [
        (c.name, c.unit, c.values.dtype) for c in second
    ]:
        return False
    axes = [
        (column.values[:], following.values[:1][0])
        for column, following, role in zip(first, second, classify_columns(first), strict=True)
        if role in ("time", "counter") and column.values.dtype.kind == "f"
    ]
    return any(0 < start - axis[-1] <= 1.5 * np.diff(axis).max(initial=0) for axis, start in axes)


def _has_number(row: list[Any]) -> bool:
    return any(isinstance(cell, float) or classify_cell(str(cell)) == "number" for cell in row)


def _format_as_text(rows: list[list[Any]]) -> str:
    text = StringIO()
    table = ([_format_cell(cell) for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(table)
    return text.getvalue()


def _format_cell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():  # so that a row of column numbers is detected
        return str(int(cell))
    if type(cell) is datetime.date:  # a timestamp at midnight
        return f"{cell} 00:00:00"
    return " ".join(str(cell).split())


def _check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_byte_count(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                check_byte_count(_count_spanned_cells(part) * _CELL_BYTES)


def _count_spanned_cells(sheet: IO[bytes]) -> int:
    """The area from A1 to the furthest filled cells, whatever the sheet says its size is."""
    height, letters, tail = 0, {b""}, b""
    while block := sheet.read(2**22):
        cells = _FILLED_CELL.findall(tail + block)
        letters |= {column for column, _ in cells}
        height = max([height, *(int(row) for _, row in cells)])
        tail = block[-256:]
    return height * max(map(_parse_column_number, letters))


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**index for index, letter in enumerate(reversed(letters)))


def read_parquet(path: Path, options: ReadOptions) -> Signal:
    """Return the signal in a Parquet table."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        check_channel_count(file.metadata.num_columns - 1)  # one may be time
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        check_byte_count(sum(max(8 * c.num_values, c.total_uncompressed_size) for c in chunks))
        table = file.read()
    columns = []
    for heading, column in zip(table.column_names, table.columns, strict=True):
        name, unit = split_unit(heading)
        columns.append(Column(name, _convert_column(name, column), unit))
    # pandas saves its index last, and an axis without a name is known only by standing first.
    columns.sort(key=lambda column: not column.name.startswith("__index_level_"))
    encoded = (table.schema.metadata or {}).items()
    metadata = {key.decode(): value.decode(errors="replace") for key, value in encoded}
    metadata |= json.loads(metadata.get("PANDAS_ATTRS", "{}"))
    return build_signal(columns, options, find_stated_rate(metadata.items()))


def _convert_column(name: str, column: Any) -> np.ndarray:
    import pyarrow as pa

    if pa.types.is_nested(column.type):
        raise MotordiagError(f"has lists or records in {name!r}. Save one row per sample.")
    if pa.types.is_decimal(column.type):
        return np.asarray(column.cast(pa.float64()).to_numpy())
    values = column.to_numpy()
    if values.dtype == object and len(values) and classify_cell(str(values[0])) == "timestamp":
        return parse_timestamps(list(map(str, values)))
    return np.asarray(values)
