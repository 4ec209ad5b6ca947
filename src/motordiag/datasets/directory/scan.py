"""Read each file of a directory once, and keep only what validation and the layout need."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from motordiag.config import FrameAcquireParams, SignalAcquireParams
from motordiag.datasets.conform import get_sample_rate, make_kind_error
from motordiag.datasets.directory.fingerprints import compute_anchors
from motordiag.datasets.directory.listing import list_files
from motordiag.datasets.directory.signal_quality import find_channel_faults
from motordiag.datasets.joining import (
    Channels,
    apply_manifest_row,
    describe_channels,
    is_same_rate,
    list_read_notes,
    make_row_options,
)
from motordiag.errors import MotordiagError
from motordiag.parallel import map_parallel
from motordiag.readers import FRAME_SUFFIXES, SIGNAL_SUFFIXES, get_format_suffix, read_recording
from motordiag.readers.content import Frames, Palette, ReadOptions, Signal
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.validation import MAX_LISTED_FILES, ValidationReport
from motordiag.transforms.resampling import resize_frames

# What is kept of each end of a file, to compare it with other files.
EDGE_SAMPLES = 1024
DUPLICATE_SAMPLES = 256  # at the start, by which a duplicate is recognised
EDGE_FRAMES = 8
THUMBNAIL_SIZE = 16  # pixels
_KIND_SAMPLE_COUNT = 3  # files of one format that `detect_kind` tries to read


@dataclass(frozen=True)
class SignalFile:
    """The summary of the channels that one manifest row selects."""

    row: ManifestRow
    channels: Channels
    sample_rate: float  # Hz
    length: int  # samples, after `skip`
    faults: tuple[str | None, ...]  # per channel
    head: np.ndarray  # (channels, at most EDGE_SAMPLES)
    tail: np.ndarray  # the same, at the end
    anchors: np.ndarray  # see `compute_anchors`
    rpm: float | None  # the median of an rpm column
    start_time: float | None  # of the first sample, before `skip`; see `Signal.start_time`
    notes: tuple[str, ...]
    skip: int = 0  # leading samples that another file holds too


@dataclass(frozen=True)
class FrameFile:
    """The summary of the frames in one file."""

    row: ManifestRow
    size: tuple[int, ...]  # height, width
    unit: str
    palette: str | Palette | None
    length: int  # frames, after `skip`
    minima: np.ndarray  # (frames,), in `unit`
    maxima: np.ndarray
    digests: tuple[bytes, ...]  # per frame
    head: np.ndarray  # the thumbnail of the first frame
    tail: np.ndarray  # those of the last frames: (at most EDGE_FRAMES, size, size)
    skip: int = 0  # leading frames that another file holds too


def detect_kind(source: Path) -> Literal["signal", "frames"]:
    """Return the kind of data that most files in `source` hold.

    If a format can hold either kind, one readable file counts for all files of that format.
    """
    paths_by_suffix = defaultdict(list)
    for path in map(source.joinpath, list_files(source, ValidationReport())):
        if path.stem.lower() != "manifest":
            paths_by_suffix[get_format_suffix(path)].append(path)
    margin = 0
    for suffix, paths in paths_by_suffix.items():
        vote = (suffix in FRAME_SUFFIXES) - (suffix in SIGNAL_SUFFIXES)
        if suffix in FRAME_SUFFIXES & SIGNAL_SUFFIXES:
            vote = -1
            for path in paths[len(paths) // 2 :][:_KIND_SAMPLE_COUNT]:
                with suppress(MotordiagError):
                    vote = 1 if isinstance(read_recording(path), Frames) else -1
                    break
        margin += vote * len(paths)
    return "frames" if margin > 0 else "signal"


def read_signal_files(
    source: Path, rows: Sequence[ManifestRow], params: SignalAcquireParams
) -> list[Signal]:
    """Return the channels that each of `rows` selects from its file in `source`."""
    defaults = ReadOptions(
        encoding=params.encoding,
        decimal=params.decimal,
        sample_rate=params.sample_rate,
        max_missing_fraction=params.max_missing_fraction,
    )
    read_once, signals = cache(read_recording), []
    for row in rows:
        content = read_once(source / row.path, make_row_options(row, defaults))
        if not isinstance(content, Signal):
            raise make_kind_error(content, "signal")
        signals.append(apply_manifest_row(content, row))
    return signals


def read_frame_file(source: Path, row: ManifestRow, params: FrameAcquireParams) -> Frames:
    """Return the frames of the file in `source` that `row` names."""
    options = ReadOptions(encoding=params.encoding, palette=params.palette)
    content = read_recording(source / row.path, options)
    if not isinstance(content, Frames):
        raise make_kind_error(content, "frames")
    return content


def scan_signal_files(
    source: Path, rows: Sequence[ManifestRow], params: SignalAcquireParams, report: ValidationReport
) -> list[SignalFile]:
    """Return a summary for each readable row. Errors of the others go to `report`."""
    return _scan_files(partial(_summarize_signals, source, params), source, rows, report)


def scan_frame_files(
    source: Path, rows: Sequence[ManifestRow], params: FrameAcquireParams, report: ValidationReport
) -> list[FrameFile]:
    """Return a summary for each readable row. Errors of the others go to `report`."""
    return _scan_files(partial(_summarize_frames, source, params), source, rows, report)


def _scan_files[File](
    summarize: Callable[[list[ManifestRow]], list[File]],
    source: Path,
    rows: Sequence[ManifestRow],
    report: ValidationReport,
) -> list[File]:
    rows_by_path = defaultdict(list)
    for row in rows:
        rows_by_path[row.path].append(row)
    results = map_parallel(partial(_catch_error, summarize), [*rows_by_path.values()], "checking")
    files, paths_by_error = [], defaultdict(list)
    for path, result in zip(rows_by_path, results, strict=True):
        if isinstance(result, str):
            paths_by_error[result.removeprefix(f"{source / path}: ")].append(path)
        else:
            files += result
    for message, paths in paths_by_error.items():
        is_universal = len(paths) == len(rows_by_path) > MAX_LISTED_FILES
        report.add_error(message, *[f"{paths[0]} and every other file"] if is_universal else paths)
    return files


def _catch_error[File](
    summarize: Callable[[list[ManifestRow]], list[File]], rows: list[ManifestRow]
) -> list[File] | str:
    try:
        return summarize(rows)
    except MotordiagError as error:
        return str(error)


def _summarize_signals(
    source: Path, params: SignalAcquireParams, rows: list[ManifestRow]
) -> list[SignalFile]:
    files = []
    for row, signal in zip(rows, read_signal_files(source, rows, params), strict=True):
        rate, length = get_sample_rate(signal), signal.samples.shape[1]
        stated_rate = row.sample_rate or params.sample_rate
        notes = list_read_notes(signal, is_rate_stated=bool(stated_rate))
        if stated_rate and not is_same_rate(rate, stated_rate):
            notes.append(f"states {rate:g} Hz exactly, so acquire.sample_rate does not apply.")
        if signal.rpm and not row.facts.rpm:
            notes.append("its rpm column supplies the speed.")
        edge_length = min(EDGE_SAMPLES, max(1, length // 2))
        files.append(
            SignalFile(
                row=row,
                channels=describe_channels(signal, row),
                sample_rate=rate,
                length=length,
                faults=find_channel_faults(signal.samples, params.quality),
                head=signal.samples[:, : max(edge_length, DUPLICATE_SAMPLES)].astype(np.float32),
                tail=signal.samples[:, length - edge_length :].astype(np.float32),
                anchors=compute_anchors(signal.samples),
                rpm=signal.rpm,
                start_time=signal.start_time,
                notes=tuple(notes),
            )
        )
    return files


def _summarize_frames(
    source: Path, params: FrameAcquireParams, rows: list[ManifestRow]
) -> list[FrameFile]:
    frames = read_frame_file(source, rows[0], params)
    minima, maxima = frames.pixels.min(axis=(1, 2)), frames.pixels.max(axis=(1, 2))
    if (blank := np.flatnonzero(minima == maxima)).size:
        raise MotordiagError(f"frame {blank[0] + 1} is blank: all its pixels are equal. Remove it.")
    edges = np.concatenate([frames.pixels[:1], frames.pixels[-EDGE_FRAMES:]], dtype=np.float32)
    thumbnails = resize_frames(edges, height=THUMBNAIL_SIZE, width=THUMBNAIL_SIZE)
    file = FrameFile(
        row=rows[0],
        size=frames.pixels.shape[1:],
        unit=frames.unit,
        palette=frames.palette,
        length=len(frames.pixels),
        minima=minima.astype(float),
        maxima=maxima.astype(float),
        head=thumbnails[0],
        tail=thumbnails[1:],
        digests=tuple(hashlib.sha256(frame.tobytes()).digest() for frame in frames.pixels),
    )
    return [replace(file, row=row) for row in rows]
