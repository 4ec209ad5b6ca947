"""Waveform interchange formats: WAV, universal files (UFF data set 58) and COMTRADE."""

import re
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.readers.channels import SPECTRUM_MESSAGE, build_signal
from motordiag.readers.columns import Column, LazyColumn, measure_rate
from motordiag.readers.content import (
    Frames,
    ReadOptions,
    Signal,
    check_byte_count,
    check_channel_count,
)
from motordiag.readers.rates import Rate, compute_rate_from_step
from motordiag.readers.text import decode_text, read_text
from motordiag.readers.vocabulary import RATE_UNITS, TIME_UNITS

_GENERAL, _TIME_RESPONSE = 0, 1  # UFF function types
_FREQUENCY = 18  # the data type of a UFF abscissa
_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")
_COMTRADE_CHANNEL_COUNTS = re.compile(rb"(?im)^\s*(\d+)\s*,\s*\d+\s*A\s*,\s*\d+\s*D")
_CFF_SECTION = re.compile(rb"(?im)^--- *file type: *(CFG|INF|HDR|DAT)[^\n]*\n")


def read_wav(path: Path, options: ReadOptions) -> Signal:
    """Return the signal in a WAV file, read lazily. Integer samples are scaled to ±1."""
    import soundfile

    with path.open("rb") as file:
        header = file.read(28)
    if header[:4] == b"RIFF" and header[12:16] == b"fmt ":  # libsndfile only calls it malformed
        check_channel_count(int.from_bytes(header[22:24], "little"))
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        check_byte_count(sound.frames * sound.channels)
        # libsndfile reads what there is of a truncated file, and says so only in its log.
        sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE)
        stated_size, size = map(int, sizes.groups()) if sizes else (0, 0)
        if header[:4] == b"RF64" and header[12:16] == b"ds64":
            stated_size, size = int.from_bytes(header[20:], "little"), path.stat().st_size
        # A program that records to a pipe cannot know the size, and states about 2 or 4 GiB.
        is_placeholder = min(abs(stated_size - 2**31), abs(stated_size - 2**32)) <= 2**16
        if stated_size > size and not is_placeholder:
            raise EOFError(f"it has {size:,} of {stated_size:,} bytes")
        channel_count, length = sound.channels, sound.frames
        rate = Rate(float(sound.samplerate), "the WAV header", is_exact=True)

    @lru_cache(maxsize=1)  # the channels request the same span in turn
    def read_span(start: int, stop: int) -> np.ndarray:
        with path.open("rb") as file:
            return np.asarray(soundfile.read(file, start=start, stop=stop, always_2d=True)[0])

    def read_channel(index: int, start: int, stop: int) -> np.ndarray:
        return read_span(start, stop)[:, index]

    columns = [
        Column("", LazyColumn(partial(read_channel, index), length, np.dtype(float)), rate=rate)
        for index in range(channel_count)
    ]
    return build_signal(columns, options)


def read_uff(path: Path, options: ReadOptions) -> Signal:
    """Return the time responses of a universal file, one channel per data set 58."""
    import pyuff

    _check_uff_ending(path)
    file = pyuff.UFF(str(path))
    indices = [index for index, kind in enumerate(file.get_dataset_types()) if kind == 58]
    if not indices:
        raise MotordiagError("holds no data set 58. Export the time waveform as UFF 58.")
    indices = [i for i in indices if _is_time_response(file.read_datasets(i, header_only=True))]
    if not indices:
        raise MotordiagError(SPECTRUM_MESSAGE)
    check_channel_count(len(indices))
    return build_signal([_convert_function(file.read_datasets(i)) for i in indices], options)


def _check_uff_ending(path: Path) -> None:
    """pyuff ignores a last data set that was cut short."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1024))
        ending = file.read().rstrip(b" \r\n\x1a")
    if not ending.endswith(b"    -1") or ending[:-2].rstrip().endswith(b"    -1"):
        raise EOFError("its last data set is not closed")


def _is_time_response(function: dict[str, Any]) -> bool:
    return (
        function["func_type"] in (_GENERAL, _TIME_RESPONSE)
        and function["abscissa_spec_data_type"] != _FREQUENCY
        and function["abscissa_axis_units_lab"].casefold() not in RATE_UNITS
    )


def _convert_function(function: dict[str, Any]) -> Column:
    count = function["num_pts"]
    if len(function["data"]) < count:
        raise EOFError(f"a function has {len(function['data']):,} of its {count:,} samples")
    seconds = TIME_UNITS.get(function["abscissa_axis_units_lab"].casefold(), 1)
    if function["abscissa_spacing"]:
        hz = compute_rate_from_step(function["abscissa_inc"] * seconds)
        rate = Rate(hz, "the abscissa increment", is_exact=True)
    else:
        rate = measure_rate(Column("", function["x"][:count] * seconds, "s"), "time")
    point = f"{function['rsp_node']}{_DIRECTIONS[abs(function['rsp_dir'])]}"
    name, entity, unit = (
        "" if function[key].upper() == "NONE" else function[key]
        for key in ("id1", "rsp_ent_name", "ordinate_axis_units_lab")
    )
    return Column(name or entity, function["data"][:count], unit, rate, group=point)


def read_dat(path: Path, options: ReadOptions) -> Signal | Frames:
    """Return a .dat file read as COMTRADE if it has such a .cfg file beside it, or else as text."""
    configuration = _find_sibling(path, ".cfg")
    if configuration and _COMTRADE_CHANNEL_COUNTS.search(configuration.read_bytes()[:4096]):
        return _parse_comtrade(configuration.read_bytes(), path.read_bytes(), options)
    return read_text(path, options)


def read_cfg(path: Path, options: ReadOptions) -> Signal:
    """Return the COMTRADE recording that a .cfg file describes."""
    if not (data_path := _find_sibling(path, ".dat")):
        raise MotordiagError(f"has no {path.stem}.dat beside it. Copy both COMTRADE files.")
    check_byte_count(data_path.stat().st_size)
    return _parse_comtrade(path.read_bytes(), data_path.read_bytes(), options)


def read_cff(path: Path, options: ReadOptions) -> Signal:
    """Return the COMTRADE recording in a .cff file, which holds both configuration and data."""
    _, *parts = _CFF_SECTION.split(path.read_bytes(), maxsplit=4)
    sections = {name.upper(): part for name, part in zip(parts[::2], parts[1::2], strict=True)}
    if not {b"CFG", b"DAT"} <= sections.keys():
        raise EOFError("its CFG or DAT section is missing")
    return _parse_comtrade(sections[b"CFG"], sections[b"DAT"], options)


def _find_sibling(path: Path, suffix: str) -> Path | None:
    return next(filter(Path.is_file, map(path.with_suffix, (suffix, suffix.upper()))), None)


def _parse_comtrade(configuration: bytes, data: bytes, options: ReadOptions) -> Signal:
    """Return the analogue channels, scaled as recorded. Status channels are left out."""
    import comtrade

    if not (counts := _COMTRADE_CHANNEL_COUNTS.search(configuration)):
        raise MotordiagError("is not a COMTRADE configuration: it states no channel counts.")
    check_channel_count(int(counts[1]) // 16)  # a bound before parsing; 16 status bits fill a word
    text = decode_text(configuration, options.encoding)
    cfg = comtrade.Cfg(ignore_warnings=True)
    cfg.read(text)
    rates = [hz for hz, _ in cfg.sample_rates]
    if len(set(rates)) > 1:
        raise MotordiagError(
            f"its sample rate changes from {rates[0]:,g} Hz to {rates[-1]:,g} Hz. "
            "Export one section at a single rate."
        )
    length = cfg.sample_rates[-1][1]
    check_byte_count(8 * length * (cfg.channels_count + 1))
    record = comtrade.Comtrade(
        ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True
    )
    record.read(text, data.rstrip(b"\x1a\r\n ") if cfg.ft.upper() == "ASCII" else data)
    if length > 1 and record.time[-1] == 0:  # the library leaves missing rows at zero
        raise EOFError(f"it has {record.time.argmax() + 1:,} of {length:,} samples")
    rate = Rate(rates[0], "the COMTRADE configuration", is_exact=True) if rates[0] else Rate()
    columns = [] if rate.hz else [Column("timestamp", record.time, "s")]
    for channel, values in zip(cfg.analog_channels, record.analog, strict=True):
        columns.append(Column(channel.name, values, channel.uu, rate))
    for channel, values in zip(cfg.status_channels, record.status, strict=True):
        columns.append(Column(channel.name, values.astype(bool), rate=rate))
    return build_signal(columns, options)
