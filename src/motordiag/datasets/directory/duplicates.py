"""Detect files that share data, which would put the same samples into training and test sets.

A file that starts like another is a duplicate, and an error. Files that overlap at an offset are
merged into one recording, which holds each shared sample once.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from motordiag.config import SignalAcquireParams
from motordiag.datasets.directory.fingerprints import find_overlaps
from motordiag.datasets.directory.grouping import FileGroup, merge_groups, sort_groups
from motordiag.datasets.directory.scan import DUPLICATE_SAMPLES, FrameFile, SignalFile
from motordiag.datasets.joining import make_track_key
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.validation import ValidationReport

_SEARCH_STRIDE = 16  # a k-d tree is fast only in few dimensions, so it only proposes candidates
_NEIGHBOUR_COUNT = 4  # all pairs within the tolerance would be quadratic for similar signals

# Two file indices, and the sample or frame of the first file at which the second starts.
type _Overlap = tuple[int, int, int]


def merge_overlapping_signals(
    groups: Sequence[FileGroup[SignalFile]], params: SignalAcquireParams, report: ValidationReport
) -> list[FileGroup[SignalFile]]:
    """Return `groups`, with those that share samples merged. Duplicates go to `report`."""
    files = [file for group in groups for file in group.files]
    anchors = [file.anchors for file in files]
    for original, copy in _find_equal_starts(files, params.duplicate_tolerance):
        _report_duplicate(files[copy].row, files[original].row, "the same signal", report)
        anchors[copy] = anchors[copy][:0]
    search = partial(find_overlaps, params=params.grouping, tolerance=params.duplicate_tolerance)
    # An unlabelled file is never merged, so it must not be the link between two labelled ones.
    labels = [file.row.label for file in files]
    overlaps = [*search([a if label else a[:0] for a, label in zip(anchors, labels, strict=True)])]
    if not all(labels):
        overlaps += [pair for pair in search(anchors) if not (labels[pair[0]] and labels[pair[1]])]
    return _merge_overlaps(groups, overlaps, "samples", report)


def merge_overlapping_frames(
    groups: Sequence[FileGroup[FrameFile]], report: ValidationReport
) -> list[FileGroup[FrameFile]]:
    """Return `groups`, with those that share frames merged. Duplicates go to `report`.

    Consecutive equal frames only get a note, as cameras do repeat a frame.
    """
    members = [(group, file) for group in groups for file in group.files]
    first_positions: dict[bytes, tuple[int, int]] = {}
    overlaps: dict[tuple[int, int], int] = {}
    previous = None
    for index, (group, file) in enumerate(members):
        for frame, digest in enumerate(file.digests):
            original_index, original_frame = first_positions.setdefault(digest, (index, frame))
            if (group.name, digest) == previous:
                report.add_note("repeats the frame before it.", file.row.path)
            elif original_index != index:
                overlaps.setdefault((original_index, index), original_frame - frame)
            previous = group.name, digest
    valid = []
    for (first, second), offset in overlaps.items():
        (first_group, original), (second_group, copy) = members[first], members[second]
        pairs = zip(
            original.digests[max(0, offset) :], copy.digests[max(0, -offset) :], strict=False
        )
        are_first_files = original is first_group.files[0] and copy is second_group.files[0]
        has_same_start = offset == 0 and (are_first_files or first_group is second_group)
        is_same_class = first_group.label == second_group.label != ""
        if is_same_class and not has_same_start and all(left == right for left, right in pairs):
            valid.append((first, second, offset))
        else:
            _report_duplicate(copy.row, original.row, "the same frame", report)
    return _merge_overlaps(groups, valid, "frames", report)


def _find_equal_starts(files: Sequence[SignalFile], tolerance: float) -> Iterator[tuple[int, int]]:
    """Yield the indices of an original and a copy, in any format, scale, order or length.

    `tolerance` is the largest RMS difference of duplicates, in standard deviations of the signal.
    """
    heads = [_normalize_head(file.head[:, :DUPLICATE_SAMPLES]) for file in files]
    file_indices = np.repeat(np.arange(len(files)), [len(head) for head in heads])
    if not file_indices.size:
        return
    points = np.concatenate(heads)[:, ::_SEARCH_STRIDE]
    distances, neighbours = KDTree(points).query(
        points, _NEIGHBOUR_COUNT, eps=1, distance_upper_bound=tolerance
    )
    rows, columns = np.nonzero(np.isfinite(distances))
    candidates = np.sort([file_indices[rows], file_indices[neighbours[rows, columns]]], axis=0)
    copies = set()
    for first, second in np.unique(candidates, axis=1).T.tolist():
        if first != second and second not in copies:
            is_equal = cdist(heads[first], heads[second]) <= tolerance
            if is_equal.any(axis=0).all() or is_equal.any(axis=1).all():
                copies.add(second)
                yield first, second


def _normalize_head(head: np.ndarray) -> np.ndarray:
    """Return the non-constant channels as zero-mean unit vectors of `DUPLICATE_SAMPLES`."""
    varying = head[np.ptp(head, axis=1) > 0].astype(float)
    centred = varying - varying.mean(axis=1, keepdims=True)
    vectors = np.zeros((len(centred), DUPLICATE_SAMPLES), np.float32)
    vectors[:, : head.shape[1]] = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    return vectors


def _report_duplicate(
    copy: ManifestRow, original: ManifestRow, content: str, report: ValidationReport
) -> None:
    message = f"is a duplicate: it holds {content} as {original.path}"
    if copy.path == original.path:
        message = "is a duplicate: the manifest lists it twice"
    if not (copy.label and original.label):
        report.add_note(f"{message}. One has no label, so predicting it proves nothing.", copy.path)
    elif copy.label != original.label:
        labels = f"under two labels, {original.label} and {copy.label}"
        report.add_error(f"{message}, {labels}. Keep the correct one.", copy.path)
    else:
        risk = "so it could be both trained and tested on"
        report.add_error(f"{message}, {risk}. Keep one.", copy.path)


def _merge_overlaps[File: (SignalFile, FrameFile)](
    groups: Sequence[FileGroup[File]],
    overlaps: Iterable[_Overlap],
    unit: str,
    report: ValidationReport,
) -> list[FileGroup[File]]:
    files = [file for group in groups for file in group.files]
    group_indices = [index for index, group in enumerate(groups) for _ in group.files]
    components, neighbours = DisjointSet(range(len(groups))), defaultdict(list)
    for first, second, offset in overlaps:
        left, right = groups[group_indices[first]], groups[group_indices[second]]
        if _can_merge(left, right, unit, report):
            components.merge(group_indices[first], group_indices[second])
            neighbours[first].append((second, offset))
            neighbours[second].append((first, -offset))
    positions = _compute_positions(len(files), neighbours)
    file_indices = defaultdict(list)
    for index in sorted(range(len(files)), key=positions.__getitem__):
        file_indices[components[group_indices[index]]].append(index)
    results = []
    for indices in file_indices.values():
        members = [groups[index] for index in sorted({group_indices[i] for i in indices})]
        if not any(index in neighbours for index in indices):
            results += members
            continue
        report.add_note(
            f"these share {unit}, so they are one recording, which holds the shared {unit} once.",
            *(files[index].row.path for index in indices if index in neighbours),
        )
        trimmed = _trim_files([files[i] for i in indices], [positions[i] for i in indices])
        results.append(merge_groups(members, trimmed, report))
    return sort_groups(results)


def _can_merge[File: (SignalFile, FrameFile)](
    first: FileGroup[File], second: FileGroup[File], unit: str, report: ValidationReport
) -> bool:
    """Return whether two overlapping recordings agree in their metadata, and else report it."""
    message = f"shares {unit} with {first.name}"
    if not (first.label and second.label):
        if first.label or second.label:
            report.add_note(
                f"{message}, so predicting the unlabelled one proves nothing.", second.name
            )
        return False
    for column in ("label", "specimen", "condition"):
        if (expected := getattr(first, column)) != (actual := getattr(second, column)):
            conflict = f"but its `{column}` is {actual!r} and not {expected!r}"
            report.add_error(
                f"{message}, {conflict}. Correct it, or remove the overlap.", second.name
            )
            return False
    return True


def _compute_positions(
    file_count: int, neighbours: dict[int, list[tuple[int, int]]]
) -> dict[int, tuple[int, int]]:
    """Return, by file index, the first file that it is connected to and its offset from that."""
    positions: dict[int, tuple[int, int]] = {}
    for root in range(file_count):
        stack = [(root, 0)]
        while stack:
            index, start = stack.pop()
            if index not in positions:
                positions[index] = root, start
                stack += [(other, start + offset) for other, offset in neighbours.get(index, [])]
    return positions


def _trim_files[File: (SignalFile, FrameFile)](
    files: list[File], positions: list[tuple[int, int]]
) -> list[File]:
    """Skip what earlier files cover. `positions` has the sorted root and offset of each file."""
    ends: dict[Hashable, int] = {}
    trimmed = []
    for file, (root, start) in zip(files, positions, strict=True):
        key = root, make_track_key(file.channels) if isinstance(file, SignalFile) else None
        skip = max(0, ends.get(key, start) - start)
        if skip < file.length:
            trimmed.append(replace(file, skip=skip, length=file.length - skip))
            ends[key] = start + file.length
    return trimmed
