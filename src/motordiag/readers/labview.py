"""National Instruments' TDMS and LVM files."""

import logging
import math
import re
import struct
import weakref
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.channels import SPECTRUM_MESSAGE, build_signal
from motordiag.readers.columns import Column, LazyColumn, make_text_column, measure_rate
from motordiag.readers.content import ReadOptions, Signal, check_byte_count, check_channel_count
from motordiag.readers.rates import Rate, compute_rate_from_step, find_stated_rate, parse_step
from motordiag.readers.text import iter_text_blocks
from motordiag.readers.timing import SECONDS_PER_DAY, parse_clock_time
from motordiag.readers.vocabulary import RATE_UNITS, TIME_UNITS, split_unit

type _Segment = dict[str, Any]  # an LVM segment, as lvm_read returns it

_LEAD_IN_BYTES = 28
_HAS_METADATA, _HAS_RAW_DATA, _IS_BIG_ENDIAN = 1 << 1, 1 << 3, 1 << 6  # flags in the lead-in
_PATH_OR_TIMING = re.compile(
    rb"(?P<path>/'[^\0]+')(?:(?:\x14\0\0\0|\0\0\0\x14).{8}(?P<count>.{8}))?"
    rb"|wf_increment(?:\x0a\0\0\0|\0\0\0\x0a)(?P<step>.{8})"
    rb"|wf_start_time(?:\x44\0\0\0|\0\0\0\x44)(?P<start>.{16})",
    re.DOTALL,
)
_UNTIMED_STEP = 1  # the interval that LabVIEW writes for data without timing


def read_tdms(path: Path, options: ReadOptions) -> Signal:
    """Return the signal in a TDMS file, scaled to physical units and read lazily."""
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)  # it warns of the damage that is raised below
    with ExitStack() as stack:
        # Given a path, npTDMS would trust a .tdms_index file beside it, which may be stale.
        file = stack.enter_context(path.open("rb"))
        start_times = _scan_segments(file, path.stat().st_size)
        content = TdmsFile.open(file)
        weakref.finalize(content, stack.pop_all().close)  # the columns read from it while they live
    channels = [channel for group in content.groups() for channel in group.channels()]
    check_channel_count(len(channels) - 1)  # one may be time
    check_byte_count(sum(len(channel) * channel.dtype.itemsize for channel in channels))
    if content.file_status.channel_statuses:
        raise EOFError("its last segment is incomplete")
    spectra = [channel for channel in channels if _is_spectrum(channel.properties)]
    if spectra and len(spectra) == len(channels):
        raise MotordiagError(SPECTRUM_MESSAGE)
    columns = [
        make_text_column(f"{channel.group_name}.{channel.name}")
        if _is_spectrum(channel.properties)
        else _convert_tdms_channel(content, channel)
        for channel in channels
    ]
    for channel, column in zip(channels, columns, strict=True):
        _check_continuous(column, start_times.get(channel.path.encode(), []))
    return build_signal(columns, options)


def _check_continuous(column: Column, starts: list[tuple[float, int]]) -> None:
    """Raise if the segments' `starts` span more time than the samples before the last one."""
    if len(starts) < 2 or not column.rate.hz:
        return
    elapsed, last_count = starts[-1][0] - starts[0][0], starts[-1][1]
    expected = (len(column.values) - last_count) / column.rate.hz
    if elapsed > 1.01 * expected + last_count / column.rate.hz / 10:  # clock drift and jitter
        raise MotordiagError(
            f"has gaps in time: the segments of {column.name!r} start over {elapsed:,g} s, but "
            f"hold {expected:,g} s of samples before the last. Save each burst as its own file."
        )


def _scan_segments(file: BinaryIO, size: int) -> dict[bytes, list[tuple[float, int]]]:
    """Return, by channel path, (start in seconds, sample count) of each segment with a start time.

    npTDMS keeps only the last start time. Truncation and a change of rate, which it would hide
    too, raise an error.
    """
    starts: dict[bytes, list[tuple[float, int]]] = defaultdict(list)
    counts: dict[bytes, int] = {}
    end, object_path = 0, b""
    steps: dict[bytes, float] = {}
    first_steps: dict[bytes, float] = {}
    while end < size:
        file.seek(end)
        lead_in = file.read(_LEAD_IN_BYTES)
        if not lead_in.startswith(b"TDSm") or len(lead_in) < _LEAD_IN_BYTES:
            break
        flags = lead_in[4]
        byte_order = ">" if flags & _IS_BIG_ENDIAN else "<"
        length, metadata_length = struct.unpack_from(f"{byte_order}2Q", lead_in, 12)
        end += _LEAD_IN_BYTES + length
        metadata = file.read(min(metadata_length, size)) if flags & _HAS_METADATA else b""
        for match in _PATH_OR_TIMING.finditer(metadata):
            object_path = match["path"] or object_path
            if match["count"]:
                (counts[object_path],) = struct.unpack(f"{byte_order}Q", match["count"])
            elif match["step"]:
                (steps[object_path],) = struct.unpack(f"{byte_order}d", match["step"])
            elif match["start"] and flags & _HAS_RAW_DATA:
                ticks = int.from_bytes(
                    match["start"], "big" if byte_order == ">" else "little", signed=True
                )
                if ticks > 0:  # 0 is LabVIEW's default; the unit is 2**-64 s
                    starts[object_path].append((ticks / 2**64, counts.get(object_path, 0)))
        while flags & _HAS_RAW_DATA and steps:
            name, step = steps.popitem()
            if step in (0, _UNTIMED_STEP):
                continue
            if not math.isclose(first_steps.setdefault(name, step), step, rel_tol=1e-3):
                raise MotordiagError(
                    f"the sample rate of {name.decode(errors='replace')} changes from "
                    f"{1 / first_steps[name]:,g} Hz to {1 / step:,g} Hz. Save the runs separately."
                )
    if end != size:
        raise EOFError(f"its segments add up to {end:,} bytes, not {size:,}")
    file.seek(0)
    return starts


def _is_spectrum(properties: dict[str, Any]) -> bool:
    x_unit = str(properties.get("wf_xunit_string")).casefold()
    return x_unit in RATE_UNITS or properties.get("wf_xname") == "Frequency"


def _convert_tdms_channel(content: Any, channel: Any) -> Column:
    from nptdms.scaling import get_scaling

    scopes = channel.properties, content[channel.group_name].properties, content.properties
    properties = scopes[2] | scopes[1] | scopes[0]
    scales = [str(value) for key, value in properties.items() if key.endswith("]_Scale_Type")]
    is_raw = (
        properties.get("NI_Scaling_Status") != "scaled"
        and properties.get("NI_Number_Of_Scales") != 0
    )
    if scales and is_raw and get_scaling(*scopes) is None:
        raise MotordiagError(
            f"npTDMS cannot apply the scale of {channel.name!r} ({', '.join(scales)}), so its "
            f"values are raw counts and not {properties.get('unit_string') or 'physical units'}. "
            "Export the scaled values."
        )
    step = properties.get("wf_increment", _UNTIMED_STEP)
    if step == _UNTIMED_STEP:
        rates = (find_stated_rate(scope.items()) for scope in scopes)
        rate = next((rate for rate in rates if rate.source), Rate())
    else:
        seconds = TIME_UNITS.get(str(properties.get("wf_xunit_string")).casefold(), 1)
        rate = Rate(compute_rate_from_step(step * seconds), "`wf_increment`", is_exact=True)
    start = properties.get("wf_start_time")
    is_dated = isinstance(start, np.datetime64) and start > np.datetime64("1971")
    name, unit = split_unit(channel.name)
    return Column(
        name=name,
        values=LazyColumn(
            lambda start, stop: content[channel.group_name][channel.name][start:stop],
            len(channel),
            channel.dtype,
        ),
        unit=properties.get("unit_string", unit),
        rate=rate,
        group=channel.group_name,
        start_time=(start - np.datetime64("1970")) / np.timedelta64(1, "s") if is_dated else None,
    )


def read_lvm(path: Path, options: ReadOptions) -> Signal:
    """Return the signal in an LVM file, with consecutive segments concatenated."""
    import lvm_read

    text = "".join(iter_text_blocks(path, options.encoding))
    check_channel_count(max(map(int, re.findall(r"\nChannels[\t,](\d+)", text)), default=0))
    # lvm_read.read would unpickle a file beside this one, even when told not to.
    content = lvm_read.read_str(_normalize_lvm_text(text))
    segments = [content[number] for number in range(content["Segments"])]
    if not text.endswith("\n") and len(segments[-1]["data"]) < segments[-1]["Samples"][0]:
        raise EOFError("it ends within a row")
    # lvm_read returns floats, but only the printed digits show whether an interval is rounded.
    step_texts = {
        float(cell.replace(",", ".")): cell
        for separator, line in re.findall(r"\nDelta_X([\t,])(.*)", text)
        for cell in line.split(separator)
        if cell.strip()
    }
    runs = defaultdict(list)
    for segment in segments:
        runs[tuple(segment["Channel names"])].append(segment)
    columns = [column for run in runs.values() for column in _concatenate_segments(run, step_texts)]
    return build_signal(columns, options)


def _normalize_lvm_text(text: str) -> str:
    """Remove special blocks, and the empty lines that lvm_read would parse as segments."""
    text = re.sub(r"(?s)\*\*\*Start_Special\*\*\*.*?\*\*\*End_Special\*\*\*[^\n]*\n", "", text)
    text = re.sub(r"\n[\t, ]*(?=\n|\Z)", "\n", text)
    return re.sub(r"\n\n+(?=[-\d\t,]|\Z)", "\n", re.sub(r"\n{3,}", "\n\n", text))


def _concatenate_segments(segments: list[_Segment], step_texts: dict[float, str]) -> list[Column]:
    parts = [_parse_segment(segment, step_texts) for segment in segments]
    rates = [part[0].rate.hz or 0 for part in parts]
    if not math.isclose(min(rates), max(rates), rel_tol=0.01):
        raise MotordiagError(
            f"its sample rate changes between segments, from {min(rates):,g} Hz to "
            f"{max(rates):,g} Hz. Save them separately."
        )
    if rates[0]:
        _check_contiguous(segments, np.array([len(part[0].values) / rates[0] for part in parts]))
    return [
        pieces[0]._replace(values=np.concatenate([piece.values[:] for piece in pieces]))
        for pieces in zip(*parts, strict=True)
    ]


def _parse_segment(segment: _Segment, step_texts: dict[float, str]) -> list[Column]:
    if "Frequency" in segment.get("X_Dimension", []):
        raise MotordiagError(SPECTRUM_MESSAGE)
    names = segment["Channel names"]
    offset = 1 if names[0] == "X_Value" else 0  # header rows have no cell for the first X column
    columns, times = [], np.empty(0)
    for index, (name, values) in enumerate(zip(names, segment["data"].T, strict=False)):
        if name == "X_Value":
            times = values
        elif name != "Comment":
            count, step, unit = (
                _get_segment_field(segment, key, index - offset)
                for key in ("Samples", "Delta_X", "Y_Unit_Label")
            )
            if isinstance(count, int) and np.isnan(values[count:]).all():
                values = values[:count]  # a slower channel ends early
            is_timed = step in step_texts and step > 0 and step != _UNTIMED_STEP
            rate = parse_step(step_texts[step], "`Delta_X`") if is_timed else Rate()
            if not np.isnan(times[: len(values)]).all():
                measured = measure_rate(Column("X_Value", times[: len(values)], "s"), "time")
                if not rate.is_exact and measured.hz and measured.hz != 1 / _UNTIMED_STEP:
                    rate = measured
            columns.append(Column(name, values, unit, rate))
    if len(columns) < segment["Channels"]:
        raise EOFError(f"it has {len(columns)} of its {segment['Channels']} channels")
    return columns


def _get_segment_field(segment: _Segment, key: str, index: int) -> Any:
    return dict(enumerate(segment.get(key, []))).get(index)


def _check_contiguous(segments: list[_Segment], durations: np.ndarray) -> None:
    """A segment starts at its X0 or, if that is the same for all, at its clock time."""
    advances = np.diff([_get_segment_field(segment, "X0", 0) or 0 for segment in segments])
    if not advances.any():
        clocks = (_get_segment_field(segment, "Time", 0) or "0:00:00" for segment in segments)
        advances = (
            np.diff([parse_clock_time(c.replace(",", ".")) for c in clocks]) % SECONDS_PER_DAY
        )
    is_discontinuous = np.abs(advances - durations[:-1]) > durations[:-1] / 10
    if advances.any() and is_discontinuous.any():
        raise MotordiagError(
            f"has a gap in time after segment {is_discontinuous.argmax() + 1}. "
            "Save the segments separately."
        )
