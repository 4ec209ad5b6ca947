"""The input of one verdict: a file, an array, or the files of one recording in a manifest."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, reduce
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from motordiag.config import read_default_params
from motordiag.datasets.conform import make_kind_error
from motordiag.datasets.directory.listing import list_files
from motordiag.datasets.joining import (
    Channels,
    SensorSignal,
    apply_manifest_row,
    compute_track_rate,
    describe_channels,
    group_tracks,
    join_channels,
    join_signals,
    list_read_notes,
    make_row_options,
    may_hold_sensors,
    split_by_sensor,
)
from motordiag.errors import MotordiagError
from motordiag.layout import Facts, Sensor
from motordiag.readers import FRAME_SUFFIXES, SIGNAL_SUFFIXES, get_format_suffix, read_recording
from motordiag.readers.content import Frames, Palette, ReadOptions, Signal
from motordiag.readers.manifest import ManifestRow, Support, make_row, read_manifest
from motordiag.readers.validation import ValidationReport
from motordiag.readers.variables import parse_variables

_READ_OPTIONS = ("encoding", "decimal", "palette", "max_missing_fraction")


class InputOptions(TypedDict, total=False):
    """The manifest's columns and the read options, as keyword arguments."""

    sample_rate: float | None  # Hz
    channels: str | Sequence[str] | None
    channel_names: str | Sequence[str] | None
    sensor: Sensor | None
    unit: str | None
    rpm: float | None
    supply_hz: float | None
    bpfo: float | None  # these four in multiples of shaft speed
    bpfi: float | None
    bsf: float | None
    ftf: float | None
    balls: int | None
    ball_diameter: float | None
    pitch_diameter: float | None
    contact_angle_deg: float | None
    time: str | datetime | None
    poles: int | None
    rated_rpm: float | None
    power_kw: float | None
    support: Support | None
    encoding: str | None
    decimal: str | None
    palette: str | Palette | None
    max_missing_fraction: float | None  # by default `inputs.max_missing_fraction` of params.yaml


def format_flag(name: str) -> str:
    """Return the command-line flag of an option: `--supply-hz` for `supply_hz`."""
    return f"--{name.replace('_', '-')}"


def parse_options(options: InputOptions) -> tuple[ManifestRow, ReadOptions]:
    """Validate `options`. Return the defaults of every file, as a row, and the read options."""
    if unknown := options.keys() - InputOptions.__annotations__.keys():
        raise TypeError(f"{min(unknown)!r} is not one of {', '.join(InputOptions.__annotations__)}")
    values: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    read_options = {name: values.pop(name) for name in _READ_OPTIONS if name in values}
    read_options = _read_default_options() | read_options
    if not 0 <= (fraction := read_options["max_missing_fraction"]) < 1:
        raise MotordiagError(f"--max-missing-fraction is {fraction:g}. Give 0 up to 1.")
    return make_row({"path": "", **values}, format_flag), ReadOptions(**read_options)


@cache
def _read_default_options() -> dict[str, Any]:
    return dict(read_default_params()["inputs"])


def fill_missing_values(row: ManifestRow, defaults: ManifestRow) -> ManifestRow:
    """Return `row`, with the value from `defaults` in each column that it leaves empty."""
    values = {name: value or getattr(defaults, name) for name, value in vars(row).items()}
    values["facts"] = defaults.facts.model_copy(update=row.facts.model_dump(exclude_none=True))
    return ManifestRow(**values)


@dataclass(frozen=True)
class DiagnosisInput:
    """One recording. Each method reads its files again, as samples are not cached."""

    entries: tuple[ManifestRow, ...]
    options: ReadOptions
    array: np.ndarray | None = None  # instead of a file
    # By row index: the rpm column's median and the notes of the last read. Copies share it.
    _summaries: dict[int, tuple[float | None, list[str]]] = field(
        default_factory=dict, compare=False, repr=False
    )

    @property
    def name(self) -> str:
        """The recording's name in the manifest, or else its first path."""
        return self.entries[0].recording or self.entries[0].path or "the array"

    @property
    def metadata(self) -> ManifestRow:
        """All rows as one, with each value from the first row that states it."""
        return reduce(fill_missing_values, self.entries)

    @property
    def facts(self) -> Facts:
        """Each fact from the first row that states it. An rpm column supplies a missing `rpm`."""
        facts = self.metadata.facts
        if facts.rpm:
            return facts
        speeds = [rpm for rpm, _ in self._list_summaries() if rpm]
        return facts.model_copy(update={"rpm": float(np.median(speeds))}) if speeds else facts

    @property
    def notes(self) -> list[str]:
        """One sentence for each thing that was inferred, left out or interpolated in a file."""
        summaries = self._list_summaries()
        notes = [note for _, file_notes in summaries for note in file_notes]
        if not self.metadata.facts.rpm and (rpm := self.facts.rpm):
            notes.append(f"The speed of {rpm:g} rpm is from the file's rpm column or metadata.")
        return list(dict.fromkeys(notes))

    def require_channels(self, names: Sequence[str]) -> DiagnosisInput:
        """Return the same recording, from whose files no column in `names` is left out."""
        return replace(self, options=replace(self.options, channels=tuple(names)))

    def iter_contents(self) -> Iterator[Signal | Frames]:
        """Yield the content of each row's file, as the reader returns it."""
        for index, row in enumerate(self.entries):
            options = make_row_options(row, self.options)
            if self.array is None:
                content = read_recording(Path(row.path), options)
            else:
                content = parse_variables({"": self.array}, options)
            self._summaries[index] = None, []
            if isinstance(content, Signal):
                notes = list_read_notes(content, is_rate_stated=bool(options.sample_rate))
                name = Path(row.path).name or self.name
                self._summaries[index] = content.rpm, [f"{name}: {note}" for note in notes]
            yield content

    def _list_summaries(self) -> list[tuple[float | None, list[str]]]:
        if not self._summaries:
            with suppress(MotordiagError):  # the methods that return the content raise it
                for _ in self.iter_contents():
                    pass
        return list(self._summaries.values())

    def read_signals(self) -> list[Signal]:
        """Return one signal per row, with the channels, rate and unit that the row states."""
        signals = []
        for content, row in zip(self.iter_contents(), self.entries, strict=True):
            if not isinstance(content, Signal):
                raise make_kind_error(content, "signal")
            signals.append(apply_manifest_row(content, row))
        return signals

    def read_sensors(self) -> list[SensorSignal | Frames]:
        """Return each sensor's signal, at its own rate and length, and each file's frames.

        Files of one sensor are simultaneous if their channel names differ, and else consecutive.
        """
        frames, signals, rows = [], [], []
        for content, row in zip(self.iter_contents(), self.entries, strict=True):
            if isinstance(content, Frames):
                frames.append(content)
            else:
                signals.append(apply_manifest_row(content, row))
                rows.append(row)
        file_channels = list(map(describe_channels, signals, rows, strict=True))
        return [*split_by_sensor(signals, file_channels), *frames]

    def join_signals(
        self, *, at_hz: float | None, sensors: Collection[str | None] = ()
    ) -> tuple[Signal, Channels, float]:
        """Return all files as one signal, its channels, and the rate of its fastest track in Hz.

        Several files are resampled to `at_hz`, or else to that rate, and end with the shortest
        track. If some files may hold `sensors`, the others are ignored.
        """
        signals = self.read_signals()
        file_channels = list(map(describe_channels, signals, self.entries, strict=True))
        if indices := [i for i, c in enumerate(file_channels) if may_hold_sensors(c, sensors)]:
            signals = [signals[index] for index in indices]
            file_channels = [file_channels[index] for index in indices]
        rate = max(compute_track_rate(signals, track) for track in group_tracks(file_channels))
        if len(signals) == 1:
            return signals[0], file_channels[0], rate
        signal = join_signals(signals, file_channels, sample_rate=at_hz or rate)
        return signal, join_channels(file_channels), rate


def list_file_inputs(
    paths: Iterable[str | Path], defaults: ManifestRow, options: ReadOptions
) -> list[DiagnosisInput]:
    """Return one input per file. A directory in `paths` stands for the recordings in it."""
    files = (file for path in paths for file in _expand_directory(str(path)))
    return [DiagnosisInput((replace(defaults, path=file),), options) for file in files]


def list_manifest_inputs(
    manifest: Path, defaults: ManifestRow, options: ReadOptions
) -> tuple[list[DiagnosisInput], list[str]]:
    """Return one input per recording in `manifest`, and the errors of its invalid rows.

    Paths are relative to the manifest's directory. `defaults` fill the empty cells.
    """
    if not manifest.is_file():
        raise MotordiagError(f"{manifest}: is not a file. Give a CSV file with a `path` column.")
    report = ValidationReport()
    groups: dict[tuple[str, ...], list[ManifestRow]] = {}
    for row in read_manifest(manifest, report, encoding=options.encoding):
        for file in _expand_directory(str(manifest.parent / row.path)):
            # As in training, channels of one recording that differ in label stay separate.
            group = groups.setdefault((row.recording or file, row.label), [])
            group.append(fill_missing_values(replace(row, path=file), defaults))
    if not groups:
        report.raise_errors(str(manifest))
        raise MotordiagError(f"{manifest}: lists no files. Add a row for each.")
    return [DiagnosisInput(tuple(rows), options) for rows in groups.values()], report.errors


def _expand_directory(path: str) -> list[str]:
    """Return the recordings under `path`, or else `path` itself, which the reader validates."""
    directory = Path(path)
    names = map(Path, list_files(directory, ValidationReport()) if directory.is_dir() else [])
    readable = (
        name for name in names if get_format_suffix(name) in SIGNAL_SUFFIXES | FRAME_SUFFIXES
    )
    return [str(directory / name) for name in readable if name.stem.lower() != "manifest"] or [path]
