"""Select the common channels, units and rate of a directory's signals, and load them in it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from motordiag.config import SignalAcquireParams
from motordiag.datasets.conform import (
    conform_to_layout,
    has_default_names,
    match_channels,
    strip_serial_number,
)
from motordiag.datasets.directory.grouping import (
    FileGroup,
    find_most_common,
    list_tracks,
    select_labelled,
)
from motordiag.datasets.directory.scan import SignalFile, read_signal_files
from motordiag.datasets.directory.signal_quality import DEAD_MESSAGE
from motordiag.datasets.joining import (
    describe_channels,
    join_channels,
    join_signals,
    may_hold_sensors,
    slice_signal,
)
from motordiag.layout import Channel, SignalLayout
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.spans import Samples
from motordiag.readers.units import compute_unit_factor
from motordiag.readers.validation import ValidationReport

type SignalGroup = FileGroup[SignalFile]


class _ChannelSource(NamedTuple):
    """One channel of a recording, and its fault or None in each file that holds it."""

    channel: Channel
    faults: dict[str, str | None]

    @property
    def is_dead(self) -> bool:
        return set(self.faults.values()) == {DEAD_MESSAGE}


def select_signal_layout(
    groups: Sequence[SignalGroup], params: SignalAcquireParams, report: ValidationReport
) -> SignalLayout | None:
    """Return the most common channels and units at the lowest rate; None if there are none.

    Files that differ from that layout get a note or an error in `report`.
    """
    if pair := _find_disjoint_pair(groups):
        contents = (
            f"{group.name} has {' and '.join(sorted(_get_sensors(group)))}" for group in pair
        )
        report.add_error(
            f"{', but '.join(contents)}. Give the files of one run the same `recording` in the "
            "manifest, or select one sensor with preprocess.sensors (and signature_sensors)."
        )
        return None
    available: dict[str, list[_ChannelSource]] = {}
    for group in groups:
        _check_tracks(group, params, report)
        with report.collect_errors(*group.paths):
            available[group.name] = _list_sources(group)
    groups = [group for group in groups if group.name in available]
    names = _select_names([available[group.name] for group in select_labelled(groups)], report)
    matched: dict[str, list[_ChannelSource]] = {}
    for group in groups:
        with report.collect_errors(*group.paths):
            matched[group.name] = _match_sources(available[group.name], names, group.paths, report)
    groups = [group for group in groups if group.name in matched]
    columns = zip(*(matched[group.name] for group in select_labelled(groups)), strict=True)
    channels = tuple(map(_select_common_channel, names, columns, strict=False))
    for index, channel in enumerate(channels):
        for group in groups:
            _check_source(matched[group.name][index], channel, report)
    sample_rate = _select_sample_rate(groups, report)
    return SignalLayout(channels=channels, sample_rate=sample_rate) if sample_rate else None


def select_sensors(
    groups: Sequence[SignalGroup], sensors: Sequence[str], report: ValidationReport
) -> list[SignalGroup]:
    """Return `groups` without the files that hold only other sensors than `sensors`."""
    selected = []
    for group in groups:
        if files := tuple(f for f in group.files if may_hold_sensors(f.channels, sensors)):
            selected.append(replace(group, files=files))
        else:
            report.add_note(f"is left out, because it has no {' or '.join(sensors)}.", group.name)
    return selected


def list_separate_sensors(groups: Sequence[SignalGroup], params: SignalAcquireParams) -> list[str]:
    """Return the sensors if they differ in length or are in separate recordings, else nothing."""
    sensors = sorted({sensor for group in groups for sensor in _get_sensors(group)})
    is_uneven = any(_is_uneven(group, params.min_duration_ratio) for group in groups)
    return sensors if len(sensors) > 1 and (is_uneven or _find_disjoint_pair(groups)) else []


def load_signal(
    source: Path,
    parts: Sequence[tuple[ManifestRow, int]],
    params: SignalAcquireParams,
    layout: SignalLayout,
) -> Samples:
    """Return one recording as float32 (channels, samples), in `layout`.

    `parts` has each file's row, and the number of samples to skip at its start.
    """
    rows = [row for row, _ in parts]
    signals = [
        slice_signal(signal, list(range(len(signal.names))), skip) if skip else signal
        for signal, (_, skip) in zip(read_signal_files(source, rows, params), parts, strict=True)
    ]
    if len(signals) > 1:
        file_channels = list(map(describe_channels, signals, rows, strict=True))
        signals = [join_signals(signals, file_channels, sample_rate=layout.sample_rate)]
    return conform_to_layout(signals[0], layout)


def compute_group_rate(group: SignalGroup) -> float:
    """Return the rate of the fastest track in Hz, so that a slower one does not limit its band."""
    return max(min(file.sample_rate for file in track) for track in list_tracks(group))


def compute_track_durations(group: SignalGroup) -> list[float]:
    """Return the duration of each track in seconds."""
    return [sum(file.length / file.sample_rate for file in track) for track in list_tracks(group)]


def _get_sensors(group: SignalGroup) -> frozenset[str]:
    return frozenset(c.sensor for file in group.files for c in file.channels if c.sensor)


def _find_disjoint_pair(groups: Sequence[SignalGroup]) -> tuple[SignalGroup, SignalGroup] | None:
    """Return two recordings that have no sensor in common, if there are any."""
    examples = {sensors: group for group in reversed(groups) if (sensors := _get_sensors(group))}
    pairs = (pair for pair in combinations(examples, 2) if pair[0].isdisjoint(pair[1]))
    return next(((examples[first], examples[second]) for first, second in pairs), None)


def _is_uneven(group: SignalGroup, min_ratio: float) -> bool:
    durations = compute_track_durations(group)
    return min(durations) < min_ratio * max(durations)


def _check_tracks(
    group: SignalGroup, params: SignalAcquireParams, report: ValidationReport
) -> None:
    tracks = list_tracks(group)
    for file in group.files:
        for note in file.notes:
            report.add_note(note, file.row.path)
    if group.files[0].row.recording and any(len(track) > 1 for track in tracks):
        report.add_note(
            "files with the same channels are concatenated. If they are simultaneous, as with one "
            "file per phase, name their channels in the manifest's `channel_names`.",
            group.name,
        )
    if _is_uneven(group, params.min_duration_ratio):
        durations = (
            f"{track[0].channels[0].sensor or track[0].channels[0].name} {duration:.3g} s"
            for track, duration in zip(tracks, compute_track_durations(group), strict=True)
        )
        report.add_error(
            f"its files differ in length ({', '.join(dict.fromkeys(durations))}), so they are not "
            "simultaneous. Select one sensor with preprocess.sensors (and signature_sensors), or "
            "lower acquire.min_duration_ratio to cut all to the shortest.",
            group.name,
        )
    elif _is_uneven(group, 1 - 1e-9):
        report.add_note("its files differ in length, and are cut to the shortest.", group.name)


def _list_sources(group: SignalGroup) -> list[_ChannelSource]:
    faults: list[dict[str, str | None]] = []
    for track in list_tracks(group):
        channels = track[0].channels
        track_faults: list[dict[str, str | None]] = [{} for _ in channels]
        for file in track:
            indices = match_channels(_get_names(file.channels), _get_names(channels))
            for by_path, channel, index in zip(track_faults, channels, indices, strict=True):
                compute_unit_factor(file.channels[index].unit, channel)  # raises on a mismatch
                by_path[file.row.path] = file.faults[index]
        faults += track_faults
    return list(
        map(_ChannelSource, join_channels([f.channels for f in group.files]), faults, strict=True)
    )


def _select_names(
    recordings: Sequence[list[_ChannelSource]], report: ValidationReport
) -> list[str]:
    """Return the channel names that most recordings have, except those that are dead in all."""
    candidates = [_get_names(source.channel for source in sources) for sources in recordings]
    name_counts = Counter(frozenset(map(strip_serial_number, names)) for names in candidates)
    size_counts = Counter(map(len, candidates))

    def rank_candidate(names: list[str]) -> tuple[int, int, bool, int]:
        count = name_counts[frozenset(map(strip_serial_number, names))]
        return size_counts[len(names)], -len(names), not has_default_names(names), count

    common = max(candidates, key=rank_candidate, default=[])
    varying = {
        strip_serial_number(source.channel.name)
        for sources in recordings
        for source in sources
        if not source.is_dead
    }
    selected = [name for name in common if strip_serial_number(name) in varying] or common
    for name in common:
        if name not in selected:
            report.add_note(
                f"The channel {name} is dead or constant in every file, and is left out."
            )
    return selected


def _match_sources(
    sources: list[_ChannelSource], expected: list[str], paths: list[str], report: ValidationReport
) -> list[_ChannelSource]:
    names = _get_names(source.channel for source in sources)
    indices = match_channels(names, expected)
    if [strip_serial_number(names[i]) for i in indices] != [*map(strip_serial_number, expected)]:
        report.add_note(f"its channels are taken, by position, as {', '.join(expected)}.", *paths)
    for index, source in enumerate(sources):
        if index not in indices and not source.is_dead:
            report.add_note(f"{names[index]} is left out, because other files lack it.", *paths)
    return [sources[index] for index in indices]


def _select_common_channel(name: str, sources: Sequence[_ChannelSource]) -> Channel:
    return Channel(
        name=name,
        sensor=find_most_common(source.channel.sensor for source in sources),
        unit=find_most_common(source.channel.unit for source in sources),
    )


def _check_source(source: _ChannelSource, expected: Channel, report: ValidationReport) -> None:
    channel, faults = source
    for path, fault in faults.items():
        if fault:
            remedy = "Remove the file, or omit the channel from the manifest's `channels`."
            report.add_error(f"{channel.name} {fault}. {remedy}", path)
    with report.collect_errors(*faults):
        if compute_unit_factor(channel.unit, expected) != 1:
            report.add_note(f"values in {channel.unit} are converted to {expected.unit}.", *faults)
        elif expected.unit and not channel.unit:
            report.add_note(f"values without a unit are assumed to be in {expected.unit}.", *faults)
        if channel.sensor and expected.sensor and channel.sensor != expected.sensor:
            report.add_error(
                f"{channel.name} is {channel.sensor} here and {expected.sensor} in other files. "
                "Give the files of one run the same `recording` in the manifest.",
                *faults,
            )


def _select_sample_rate(groups: Sequence[SignalGroup], report: ValidationReport) -> float | None:
    """Return the lowest rate: a band that only some recordings have would leak their labels."""
    rate = min(map(compute_group_rate, select_labelled(groups)), default=None)
    for file in (file for group in groups for file in group.files):
        if rate and file.sample_rate != rate:
            message = f"is resampled from {file.sample_rate:g} Hz to {rate:g} Hz."
            report.add_note(message, file.row.path)
    return rate


def _get_names(channels: Iterable[Channel]) -> list[str]:
    return [channel.name for channel in channels]
