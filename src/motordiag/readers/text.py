"""Delimited text, as loggers, oscilloscopes, thermal cameras and spreadsheets save it."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.channels import build_signal
from motordiag.readers.columns import Column, make_text_column
from motordiag.readers.content import MAX_CHANNELS, Frames, ReadOptions, Signal
from motordiag.readers.images import (
    MIN_FRAME_SIDE,
    build_frames_from_array,
    convert_to_celsius,
    is_frame_shaped,
    is_image,
)
from motordiag.readers.levels import KEY_ROWS, check_channel_keys
from motordiag.readers.rates import find_stated_rate, find_stated_rpm
from motordiag.readers.text_header import find_stated_length, parse_headings, parse_metadata
from motordiag.readers.text_layout import (
    WHITESPACE,
    TextLayout,
    classify_cell,
    detect_layout,
    split_line,
)
from motordiag.readers.text_rows import parse_rows
from motordiag.readers.timing import is_ramp

# Among all the encodings that charset-normalizer knows, one `µ` in a table of numbers is as
# likely to be Big5 as Windows-1252.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le"]
_HEAD_LINES = 500
_HEAD_BYTES = 2**16  # from which the encoding is detected
_BLOCK_CHARACTERS = 2**19
_CONTROL_BYTES = bytes([*range(1, 9), *range(14, 26), *range(28, 32)])
_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d+[.,]\d+ ?[mkµu]?(g|A|V|T|m/s.?.?)")
_NUMBER_WITH_LABEL = re.compile(r".*(\D[:=>] ?[-+]?\d+(\.\d+)?| [-+]?\d+\.\d+)")
# A serial monitor prefixes the time at which a line arrived, which is not when it was sampled.
_ARRIVAL_TIME = re.compile(r"(?m)^\d\d:\d\d:\d\d[.:]\d{3} -> ")
_MAX_CHANNEL_ROWS = 8  # more rows are as likely to be windows of one channel
_DETECTOR_SHAPES = {768: (24, 32), 4800: (60, 80), 19_200: (120, 160)}  # MLX90640, and Leptons


def read_text(path: Path, options: ReadOptions) -> Signal | Frames:
    """Return the signal, or the matrix of temperatures, in a delimited text file."""
    with closing(iter_text_blocks(path, options.encoding)) as blocks:
        content = parse_table(blocks, options)
    return content if isinstance(content, Frames) else build_signal(content, options)


def decode_text(content: bytes, encoding: str | None) -> str:
    """Return `content` as text without a byte-order mark. `encoding` None detects the encoding."""
    return content.decode(_select_encoding(content, encoding)).removeprefix("\ufeff")


def iter_text_blocks(path: Path, encoding: str | None) -> Generator[str]:
    """Yield the text in `path` as blocks of whole lines that end in LF.

    A short remainder is joined to the last block, so that block holds any footer. Binary files
    raise an error.
    """
    with path.open("rb") as binary:
        head = binary.read(_HEAD_BYTES) + binary.readline(_HEAD_BYTES)
        if b"\0" in head:
            head += binary.read(-len(head) % 4)  # the rest of a UTF-16 or UTF-32 code unit
    start = head[:1024]
    is_utf16 = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    if len(start.translate(None, _CONTROL_BYTES)) < 0.98 * len(start) and not is_utf16:
        raise MotordiagError("is binary, not text. Export it as CSV with the logger's software.")
    with path.open(encoding=_select_encoding(head, encoding), errors="replace") as file:
        block = (file.read(_BLOCK_CHARACTERS) + file.readline()).removeprefix("\ufeff")
        while len(following := file.read(_BLOCK_CHARACTERS)) == _BLOCK_CHARACTERS:
            yield _remove_nuls(block)
            block = following + file.readline()
        yield _remove_nuls(block + following)


def _select_encoding(content: bytes, encoding: str | None) -> str:
    import charset_normalizer

    if encoding is None:
        # A few accented letters in valid UTF-8 can be taken for Windows-1252.
        if b"\0" not in content and content.decode(errors="ignore").encode() == content:
            return "utf-8"
        # Tables of numbers exceed the default threshold, which is meant for prose.
        match = charset_normalizer.from_bytes(content, threshold=1, cp_isolation=_ENCODINGS).best()
        if match is not None:
            return match.encoding
    else:
        try:
            content.decode(encoding)
            return encoding
        except LookupError:
            raise MotordiagError(f"the `encoding` option {encoding!r} names no encoding.") from None
        except UnicodeError:
            pass
    raise MotordiagError(
        f"is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text. "
        "Set the `encoding` option, for example to cp1252, utf-16 or cp932."
    )


def _remove_nuls(text: str) -> str:
    """Some loggers write the terminators of C strings, whereas a run of NULs is lost data."""
    if "\0" not in text:
        return text
    if "\0" * 4 in text:
        raise MotordiagError("is corrupt: it has a run of NUL bytes. Copy or export it again.")
    return text.replace("\0", "")


def parse_table(blocks: Iterator[str], options: ReadOptions) -> list[Column] | Frames:
    """Return the frames in a table of pixels, or else all columns with the header's rate.

    `blocks` are consecutive parts of the text, each of whole lines.
    """
    head = next(blocks)
    if _ARRIVAL_TIME.search(head[:1024]):
        blocks = (_ARRIVAL_TIME.sub("", block) for block in chain([head], blocks))
        head = next(blocks)
    lines = head.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    if max(map(len, lines)) > 2 * MAX_CHANNELS:
        head = _transpose_channel_rows(head + "".join(blocks))
        lines = head.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    layout = detect_layout(lines, options.decimal)
    headings = parse_headings(layout)
    _check_text_columns(layout, lines, [name for name, _ in headings])
    is_wide = layout.kinds.count("number") >= MIN_FRAME_SIDE
    if is_wide:  # labels anywhere in the text may separate frames
        head += "".join(blocks)
    start = sum(len(line) + 1 for line in lines[: len(layout.header)])
    arrays = parse_rows(chain([head[start:]], blocks), layout)
    metadata = parse_metadata(layout)
    row_count, stated_length = len(next(iter(arrays.values()))), find_stated_length(metadata)
    if row_count < stated_length:
        raise EOFError(
            f"it has {row_count:,} of the {stated_length:,} samples that its header states"
        )
    rate, rpm = find_stated_rate(metadata), find_stated_rpm(metadata)
    columns = [
        Column(name, arrays[index], unit, rate, stated_rpm=rpm)
        if index in arrays
        else make_text_column(name)
        for index, (name, unit) in enumerate(headings)
    ]
    return (_build_table_frames(columns, head, options) if is_wide else None) or columns


def _check_text_columns(layout: TextLayout, lines: list[str], names: list[str]) -> None:
    """Raise if a text column holds samples or channel keys, so that it cannot be left out."""
    start = len(layout.header)
    for index in layout.find_columns("text"):
        rows = (split_line(line, layout.separator) for line in lines[start : start + KEY_ROWS])
        cells = [row[index] for row in rows if len(row) > index and row[index]]
        if not cells:
            continue
        location = f"line {start + 1:,}, column {index + 1}: {cells[0]!r}"
        if _NUMBER_WITH_UNIT.fullmatch(cells[0]):
            raise MotordiagError(
                f"{location} has a unit in the cell. Move the unit to the heading, as in `X [g]`."
            )
        if len(set(cells)) > 2 and all(map(_NUMBER_WITH_LABEL.fullmatch, cells)):
            raise MotordiagError(
                f"{location} has a label and a sample in one cell. Move the label to the heading."
            )
        check_channel_keys(names[index], cells)


def _transpose_channel_rows(text: str) -> str:
    """Return `text` with one column per channel if it has one row per channel, or else unchanged.

    Such rows are few, and have more values than a table may have channels.
    """
    lines = text.rstrip().split("\n")
    header = list(takewhile(lambda line: len(line) <= 2 * MAX_CHANNELS, lines))
    body = [line for line in lines[len(header) :] if line.strip()]
    if not 0 < len(body) <= _MAX_CHANNEL_ROWS:
        return text
    separator = next((s for s in "\t;" if s in body[-1]), None) or (
        "," if "," in body[-1] and not re.search(r"\d +[-+]?\d", body[-1]) else WHITESPACE
    )
    rows = [split_line(line.rstrip().rstrip(separator), separator) for line in body]
    if any(len(row) <= MAX_CHANNELS or classify_cell(row[-1]) != "number" for row in rows):
        return text
    for pixel_count, shape in _DETECTOR_SHAPES.items():
        if 0 <= len(rows[-1]) - pixel_count <= 2:  # a timestamp may precede the pixels
            pixels = np.array([cell.replace(",", ".") for cell in rows[-1][-pixel_count:]], float)
            if is_image(pixels.reshape(shape)):
                return text
    if len(lengths := sorted({len(row) for row in rows})) > 1:
        raise MotordiagError(
            f"has one row per channel, but rows of {lengths[0]:,} to {lengths[-1]:,} values. "
            "Export channels of one length."
        )
    return "\n".join([*header, *map(separator.join, zip(*rows, strict=True)), ""])


def _build_table_frames(
    columns: Sequence[Column], text: str, options: ReadOptions
) -> Frames | None:
    """Return the frames in a table of pixel values, or None if it is a table of channels.

    A pixel table has no column names. It holds either one matrix per frame, or one frame of a
    known detector size per row.
    """
    numeric = [column for column in columns if column.values.dtype.kind == "f"]
    arrays = [column.values[:] for column in numeric]
    has_axis = is_ramp(arrays[0]) and bool(np.ptp(np.diff(arrays[0])) < 1e-3 * np.ptp(arrays[0]))
    is_indexed = has_axis and bool((np.diff(arrays[0]) == 1).all())
    arrays = arrays[has_axis:]
    row_count, column_count = len(arrays[0]), len(arrays)
    is_timed = has_axis != is_indexed or any(c.values.dtype.kind == "m" for c in columns)
    frame_count = len(re.findall(r'(?im)^"?frame[ _]?\d+', text)) or 1
    is_named = len({re.sub(r"\d", "", column.name) for column in numeric[1:]} - {""}) > 0
    is_matrix = (
        not (is_timed or is_named or numeric[0].rate.hz)
        and row_count % frame_count == 0
        and is_frame_shaped((row_count // frame_count, column_count))
    )
    if is_matrix and (column_count not in _DETECTOR_SHAPES or row_count in (576, 1024)):
        stack = np.column_stack(arrays).reshape(frame_count, -1, column_count)
    elif column_count in _DETECTOR_SHAPES and is_image(
        np.reshape([values.mean() for values in arrays], _DETECTOR_SHAPES[column_count])
    ):
        stack = np.column_stack(arrays).reshape(-1, *_DETECTOR_SHAPES[column_count])
    elif column_count > row_count and not is_named:
        raise MotordiagError(
            f"has {column_count:,} columns and only {row_count:,} rows, so its shape is ambiguous. "
            "Export one column per channel and one row per sample, or one matrix per frame."
        )
    else:
        return None
    return build_frames_from_array(_convert_pixel_values(stack, text[:4096]), options)


def _convert_pixel_values(stack: np.ndarray, header: str) -> np.ndarray:
    """Return `stack` in °C, or as integers if it holds a detector's raw counts."""
    if (celsius := convert_to_celsius(stack, header)) is not stack:
        return celsius
    is_raw = stack.min() > 1000 and stack.max() < 2**16 and not np.any(stack % 1)
    return stack.astype(np.uint16) if is_raw else stack
