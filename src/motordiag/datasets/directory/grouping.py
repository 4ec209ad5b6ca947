"""Group the files of a directory into recordings."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from motordiag.datasets.directory.listing import make_natural_key
from motordiag.datasets.directory.scan import FrameFile, SignalFile
from motordiag.datasets.joining import group_tracks
from motordiag.layout import Facts
from motordiag.readers.validation import ValidationReport


@dataclass(frozen=True)
class FileGroup[File: (SignalFile, FrameFile)]:
    """The files of one recording, in order, with the metadata that they share."""

    name: str
    label: str
    specimen: str
    condition: str
    facts: Facts
    files: tuple[File, ...]
    parts: tuple[FileGroup[File], ...] = ()  # the recordings that were merged into it, if any

    @property
    def paths(self) -> list[str]:
        """The path of each file, relative to the directory."""
        return [file.row.path for file in self.files]


def group_files[File: (SignalFile, FrameFile)](
    files: Sequence[File], report: ValidationReport
) -> list[FileGroup[File]]:
    """Return the recordings, in the natural order of their names.

    Without a `recording` in the manifest, a file is a recording, except that single frames are
    grouped by their directory.
    """
    members: dict[tuple[str, ...], list[File]] = defaultdict(list)
    for file in files:
        row = file.row
        if row.recording:
            members[row.recording, row.label].append(file)
        else:
            is_single_frame = isinstance(file, FrameFile) and file.length == 1
            name = (posixpath.dirname(row.path) or ".") if is_single_frame else row.path
            members[name, row.label, row.specimen, row.condition].append(file)
    name_counts = Counter(key[0] for key in members)
    groups = []
    for key, group in members.items():
        name = key[0] if name_counts[key[0]] == 1 else " | ".join(filter(None, key))
        groups.append(_make_group(name, group, report))
    return sort_groups(groups)


def sort_groups[File: (SignalFile, FrameFile)](
    groups: Iterable[FileGroup[File]],
) -> list[FileGroup[File]]:
    """Return `groups` in the natural order of their names."""
    return sorted(groups, key=lambda group: make_natural_key(group.name))


def merge_groups[File: (SignalFile, FrameFile)](
    groups: Sequence[FileGroup[File]], files: Sequence[File], report: ValidationReport
) -> FileGroup[File]:
    """Return one recording of `files`, which come from `groups`, named after the first group."""
    suffix = f" (+{len(groups) - 1} joined)" if len(groups) > 1 else ""
    parts = tuple(part for group in groups for part in group.parts or [group])
    return replace(_make_group(groups[0].name + suffix, files, report), parts=parts)


def list_tracks(group: FileGroup[SignalFile]) -> list[list[SignalFile]]:
    """Return the files of each track, in order."""
    if len(group.files) == 1:
        return [list(group.files)]
    tracks = group_tracks([file.channels for file in group.files])
    return [[group.files[index] for index in track] for track in tracks]


def _make_group[File: (SignalFile, FrameFile)](
    name: str, files: Sequence[File], report: ValidationReport
) -> FileGroup[File]:
    """Return `files` as one recording. Conflicts between their rows go to `report`."""
    values: dict[str, Any] = {}
    for row in (file.row for file in files):
        stated = {"specimen": row.specimen, "condition": row.condition, **dict(row.facts)}
        for column, value in stated.items():
            if not value or values.setdefault(column, value) == value:
                continue
            conflict = f"its `{column}` differs from that of the first row of its recording"
            if column in Facts.model_fields:
                report.add_note(f"{conflict}, which is used.", row.path)
            else:
                report.add_error(f"{conflict}. Give each run a `recording` of its own.", row.path)
    if speeds := [file.rpm for file in files if isinstance(file, SignalFile) and file.rpm]:
        values.setdefault("rpm", median(speeds))
    specimen, condition = values.pop("specimen", ""), values.pop("condition", "")
    return FileGroup(name, files[0].row.label, specimen, condition, Facts(**values), tuple(files))


def select_labelled[File: (SignalFile, FrameFile)](
    groups: Sequence[FileGroup[File]],
) -> Sequence[FileGroup[File]]:
    """Return the recordings that determine the layout: a file to predict must not change it."""
    return [group for group in groups if group.label] or groups


def find_most_common[Value: Hashable](values: Iterable[Value | None]) -> Value | None:
    """Return the most common of `values` other than None; in a tie, the first."""
    counts = Counter(value for value in values if value is not None)
    return max(counts, key=counts.__getitem__, default=None)
