"""Validate a directory in one pass, and convert a valid one to a data set."""

import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from motordiag.config import FrameAcquireParams, SignalAcquireParams
from motordiag.datasets.directory.continuity import (
    join_consecutive_frames,
    join_consecutive_signals,
)
from motordiag.datasets.directory.duplicates import (
    merge_overlapping_frames,
    merge_overlapping_signals,
)
from motordiag.datasets.directory.frames import load_frames, select_frame_layout
from motordiag.datasets.directory.grouping import FileGroup, group_files
from motordiag.datasets.directory.listing import list_rows
from motordiag.datasets.directory.scan import scan_frame_files, scan_signal_files
from motordiag.datasets.directory.signals import (
    compute_group_rate,
    compute_track_durations,
    load_signal,
    select_sensors,
    select_signal_layout,
)
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Dataset, Recording
from motordiag.layout import FrameLayout, SignalLayout
from motordiag.readers.manifest import normalize_text
from motordiag.readers.validation import ValidationReport

_COLUMNS = ["recording", "label", "specimen", "condition", "rpm", "supply_hz", "length"]
# Columns of the table that a model could learn instead of the fault.
_DISCRETE_CONFOUNDERS = {
    "sample_rate": "sample rate",
    "size": "frame size",
    "condition": "operating point (`condition`)",
    "supply_hz": "operating point (`supply_hz`)",
}
# These may differ in every recording, so they are informative only where values recur.
_CONTINUOUS_CONFOUNDERS = {"length": "length", "rpm": "operating point (`rpm`)"}


@dataclass(frozen=True)
class ValidatedDirectory:
    """The recordings of a directory, and its errors and notes."""

    layout: SignalLayout | FrameLayout | None  # None only if `report` has errors
    recordings: list[Recording]
    table: pd.DataFrame  # one row per recording; `length` is in seconds or in frames
    healthy: str
    report: ValidationReport
    joined_labels: frozenset[str]  # the classes in which recordings were merged

    def to_dataset(self, name: str) -> Dataset:
        """Return the data set, or raise one `MotordiagError` that lists all errors."""
        self.report.raise_errors(name)
        assert self.layout
        description = DatasetDescription(
            name=name,
            origin="folder",
            credit="your own recordings",
            layout=self.layout,
            healthy=self.healthy if (self.table["label"] == self.healthy).any() else None,
            notes=tuple(self.report.notes),
        )
        return description, self.recordings


@dataclass(frozen=True)
class DirectoryScan:
    """The files of a directory as recordings, with all sensors, and the errors of reading them."""

    source: Path
    params: SignalAcquireParams | FrameAcquireParams
    groups: Sequence[FileGroup[Any]]
    report: ValidationReport


def scan_directory(source: Path, params: SignalAcquireParams | FrameAcquireParams) -> DirectoryScan:
    """Read each file in `source` once, and group those that belong to one run."""
    report = ValidationReport()
    source = source.absolute()  # workers may have another working directory
    list_source = partial(
        list_rows, source, report, encoding=params.encoding, healthy=params.healthy
    )
    if isinstance(params, SignalAcquireParams):
        signals = group_files(
            scan_signal_files(source, list_source(kind="signal"), params, report), report
        )
        signals = merge_overlapping_signals(signals, params, report)
        signals = join_consecutive_signals(signals, params.grouping, report)
        return DirectoryScan(source, params, signals, report)
    frames = group_files(
        scan_frame_files(source, list_source(kind="frames"), params, report), report
    )
    frames = merge_overlapping_frames(frames, report)
    frames = join_consecutive_frames(frames, params.break_ratio, report)
    return DirectoryScan(source, params, frames, report)


def validate_scan(
    scan: DirectoryScan, sensors: Sequence[str] = (), *, is_test_set: bool = False
) -> ValidatedDirectory:
    """Return the recordings of `scan` in a common layout, with all errors and notes.

    Files that hold none of `sensors` are ignored, so they limit neither the rate nor the length.
    Nothing trains on a test set, so one class is enough, and confounders get no note.
    """
    source, params, groups, report = scan.source, scan.params, scan.groups, deepcopy(scan.report)
    is_signal = isinstance(params, SignalAcquireParams)
    layout: SignalLayout | FrameLayout | None
    if isinstance(params, SignalAcquireParams):
        groups = select_sensors(groups, sensors, report)
        layout = select_signal_layout(groups, params, report)
        load: Callable[..., Any] = partial(load_signal, source, params=params)
    else:
        layout = select_frame_layout(groups, params, report)
        load = partial(load_frames, source, params=params)
    kind = "signals" if is_signal else "frames"
    if len(groups) < len(scan.groups):
        kind = f"signals with preprocess.sensors = {'+'.join(sensors)}"
    if not (is_test_set and any(group.label for group in groups)):
        _check_class_count(groups, kind, report)
    recordings = [
        Recording(
            name=group.name,
            label=group.label,
            load=partial(load, [(file.row, file.skip) for file in group.files], layout=layout),
            specimen=group.specimen,
            condition=group.condition,
            path=Path(os.path.commonpath(group.paths) or group.paths[0]).as_posix(),
            facts=group.facts,
        )
        for group in groups
    ]
    records = [_describe_group(group, is_signal=is_signal) for group in groups]
    table = pd.DataFrame(records, columns=None if records else _COLUMNS)
    healthy = normalize_text(params.healthy)
    if not is_test_set and (table["label"] != "").any():
        parts = [part for group in groups if group.label for part in group.parts or [group]]
        parts = select_sensors(parts, sensors, ValidationReport()) if is_signal else parts
        part_table = pd.DataFrame([_describe_group(part, is_signal=is_signal) for part in parts])
        _check_classes(table[table["label"] != ""], part_table, healthy, report)
    joined_labels = frozenset(group.label for group in groups if len(group.parts) > 1)
    return ValidatedDirectory(layout, recordings, table, healthy, report, joined_labels)


def _describe_group(group: FileGroup[Any], *, is_signal: bool) -> dict[str, object]:
    record = {
        "recording": group.name,
        "label": group.label,
        "specimen": group.specimen,
        "condition": group.condition,
        **dict(group.facts),
    }
    if is_signal:
        duration = min(compute_track_durations(group))
        return record | {"sample_rate": compute_group_rate(group), "length": duration}
    frame_count = sum(file.length for file in group.files)
    return record | {"size": group.files[0].size, "length": frame_count}


def _check_class_count(
    groups: Sequence[FileGroup[Any]], kind: str, report: ValidationReport
) -> None:
    labels = sorted({group.label for group in groups} - {""})
    if len(labels) < 2 and not report.errors:
        cause = f"All labelled {kind} are {labels[0]!r}" if labels else f"No {kind} have a label"
        report.add_error(
            f"{cause}, but at least two classes are needed. "
            "Make one subdirectory per class, or a manifest.csv with path and label."
        )


def _check_classes(
    table: pd.DataFrame, part_table: pd.DataFrame, healthy: str, report: ValidationReport
) -> None:
    """Add a note for each cause of an optimistic score.

    `table` has the labelled recordings, and `part_table` the same before any were merged. A
    confounder must show in both, because merging alone makes lengths differ.
    """
    classes = table.groupby("label", sort=False)
    if healthy not in classes.groups:
        report.add_note(
            f"No class is labelled {healthy!r}. If one is healthy, name it with --healthy "
            "(acquire.healthy)."
        )
    if labels := [str(label) for label, rows in classes if len(rows) == 1]:
        report.add_note(
            "a class with a single recording has too few groups to be tested on an unseen one, "
            "so its score is optimistic. Record it again on another run.",
            *labels,
        )
    _check_specimens(table, report)
    for column, description in (_DISCRETE_CONFOUNDERS | _CONTINUOUS_CONFOUNDERS).items():
        if column not in table:
            continue
        part_labels = _find_confounded_labels(part_table, column)
        if labels := [x for x in _find_confounded_labels(table, column) if x in part_labels]:
            report.add_note(
                f"the label follows the {description} exactly: no other class shares it. "
                "A model may learn that instead of the fault.",
                *labels,
            )


def _check_specimens(table: pd.DataFrame, report: ValidationReport) -> None:
    risk = "a model may learn the machine instead of the fault."
    counts = table[table["specimen"] != ""].groupby("label")["specimen"].nunique()
    if counts.empty:
        report.add_note(f"No specimens are named. If a class has a single specimen, {risk}")
    elif labels := counts.index[counts < 2].tolist():
        report.add_note(f"the class has a single specimen, so {risk}", *labels)
    for column in ("specimen", "condition"):
        unnamed = table.loc[table[column] == "", "recording"]
        if 0 < len(unnamed) < len(table):
            report.add_note(f"has no `{column}`, so none can be held out. Fill it in.", *unnamed)


def _find_confounded_labels(table: pd.DataFrame, column: str) -> list[str]:
    """Return the classes whose values in `column` occur in no other class."""
    known = table[table[column].notna() & (table[column] != "")]
    if known["label"].nunique() < 2:
        return []
    is_exclusive = known.groupby(column)["label"].transform("nunique") == 1
    return [
        str(label)
        for label, rows in known.groupby("label", sort=False)
        if is_exclusive[rows.index].all()
        and (column in _DISCRETE_CONFOUNDERS or 2 * rows[column].nunique() <= len(rows))
    ]
