"""Join the files of one recording into one signal.

Files with the same channels form a track, and are consecutive. Tracks are simultaneous.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import isclose

import numpy as np

from motordiag.datasets.conform import (
    conform_to_layout,
    find_channel,
    get_sample_rate,
    has_default_names,
    strip_serial_number,
)
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, SignalLayout
from motordiag.readers.content import ReadOptions, Signal
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.spans import LazySignal, Samples, make_lazy_signal
from motordiag.readers.units import compute_unit_factor, infer_sensor

_RATE_TOLERANCE = 0.01  # relative error of a rate that comes from a rounded time column
_LENGTH_TOLERANCE = 0.01  # simultaneous files may end a few samples apart

type Channels = tuple[Channel, ...]


@dataclass(frozen=True)
class SensorSignal:
    """Simultaneous channels of one sensor type, in the units of `channels`."""

    samples: Samples  # (channels, samples); lazy if it is long
    sample_rate: float  # Hz
    channels: Channels


def make_row_options(row: ManifestRow, options: ReadOptions) -> ReadOptions:
    """Return `options` with the sample rate and the channels that `row` states."""
    return replace(
        options,
        sample_rate=row.sample_rate or options.sample_rate,
        channels=row.channels or options.channels,
    )


def apply_manifest_row(signal: Signal, row: ManifestRow) -> Signal:
    """Return the channels of `signal` that `row` selects, with its names, sample rate and unit.

    A stated rate replaces an inferred one. A conflict with a rate that the file states exactly,
    or with the file's unit, raises `MotordiagError`.
    """
    if row.sample_rate:
        exact_rate = signal.sample_rate if signal.is_rate_exact else None
        if exact_rate and not is_same_rate(exact_rate, row.sample_rate):
            raise MotordiagError(
                f"was sampled at {exact_rate:g} Hz, but its rate is given as "
                f"{row.sample_rate:g} Hz. Correct that rate, or omit it."
            )
        signal = replace(signal, sample_rate=row.sample_rate)
    signal = _select_channels(signal, row.channels) if row.channels else signal
    if row.channel_names:
        if len(row.channel_names) != len(signal.names):
            raise MotordiagError(
                f"its `channel_names` are {', '.join(row.channel_names)}, but it has the channels "
                f"{', '.join(signal.names)}. Give one name each, or select some with `channels`."
            )
        signal = replace(signal, names=row.channel_names)
    for name, unit in zip(signal.names, signal.units, strict=True):
        if compute_unit_factor(unit, Channel(name=name, unit=row.unit)) != 1:
            raise MotordiagError(
                f"has {name} in {unit}, but its unit is given as {row.unit}. "
                "Correct that unit, or omit it."
            )
    units = tuple(unit or row.unit for unit in signal.units)
    return replace(signal, units=units)


def is_same_rate(first_hz: float, second_hz: float) -> bool:
    """Return whether two sample rates agree to within the rounding of a time column."""
    return isclose(first_hz, second_hz, rel_tol=_RATE_TOLERANCE)


def list_read_notes(signal: Signal, *, is_rate_stated: bool) -> list[str]:
    """Return what the reader inferred, left out or interpolated, as clauses about the file."""
    notes = []
    if signal.sample_rate and not signal.is_rate_exact and not is_rate_stated:
        notes.append(
            f"its sample rate of {signal.sample_rate:g} Hz is inferred from {signal.rate_source}. "
            "If that is wrong, state the rate."
        )
    if signal.left_out:
        notes.append(
            f"its columns {', '.join(signal.left_out)} are left out, being no sensor or of another "
            "length or rate. Name one in `channels` to use it."
        )
    if count := signal.interpolated_count:
        notes.append(f"{count:,} missing sample{' is' if count == 1 else 's are'} interpolated.")
    return notes


def describe_channels(signal: Signal, row: ManifestRow) -> Channels:
    """Return the channels of `signal`, with the sensor that `row` states or the unit implies."""
    return tuple(
        Channel(name=name, sensor=row.sensor or infer_sensor(unit), unit=unit)
        for name, unit in zip(signal.names, signal.units, strict=True)
    )


def may_hold_sensors(channels: Channels, sensors: Collection[str | None]) -> bool:
    """Return whether a file is needed for `sensors`. It is if they are empty, `all` or unknown."""
    if not sensors or "all" in sensors or None in sensors:
        return True
    return any(channel.sensor is None or channel.sensor in sensors for channel in channels)


def make_track_key(channels: Channels) -> Hashable:
    """Return a key that is equal for the files of one track."""
    return frozenset((channel.sensor, strip_serial_number(channel.name)) for channel in channels)


def group_tracks(file_channels: Sequence[Channels]) -> list[list[int]]:
    """Return the file indices of each track, given the channels of each file."""
    tracks: dict[Hashable, list[int]] = {}
    for index, channels in enumerate(file_channels):
        tracks.setdefault(make_track_key(channels), []).append(index)
    return list(tracks.values())


def compute_track_rate(signals: Sequence[Signal], track: Sequence[int]) -> float:
    """Return the lowest rate, in Hz, of the `signals` with the indices in `track`."""
    return min(get_sample_rate(signals[index]) for index in track)


def join_channels(file_channels: Sequence[Channels]) -> Channels:
    """Return the channels of all tracks. If names collide, each gets its sensor as a prefix."""
    channels = [c for track in group_tracks(file_channels) for c in file_channels[track[0]]]
    if len({channel.name for channel in channels}) < len(channels):
        channels = [c.model_copy(update={"name": f"{c.sensor}.{c.name}"}) for c in channels]
    if len({channel.name for channel in channels}) < len(channels):
        raise MotordiagError(
            "these files of one recording share some channel names. "
            "Distinguish them in the manifest's `sensor` or `channel_names`."
        )
    return tuple(channels)


def join_signals(
    signals: Sequence[Signal], file_channels: Sequence[Channels], *, sample_rate: float
) -> Signal:
    """Return one signal at `sample_rate` Hz. Tracks start together, and end with the shortest."""
    tracks = []
    for indices in group_tracks(file_channels):
        layout = SignalLayout(channels=file_channels[indices[0]], sample_rate=sample_rate)
        tracks.append(_concatenate_lazily([conform_to_layout(signals[i], layout) for i in indices]))
    channels = join_channels(file_channels)

    def read_span(start: int, stop: int) -> np.ndarray:
        return np.concatenate([track[:, start:stop] for track in tracks])

    return Signal(
        samples=make_lazy_signal(len(channels), min(track.shape[1] for track in tracks), read_span),
        names=tuple(channel.name for channel in channels),
        units=tuple(channel.unit for channel in channels),
        sample_rate=sample_rate,
        left_out=tuple(name for signal in signals for name in signal.left_out),
    )


def slice_signal(signal: Signal, indices: list[int], skip: int = 0) -> Signal:
    """Return the channels with `indices`, without the first `skip` samples. It stays lazy."""
    samples = signal.samples

    def read_span(start: int, stop: int) -> np.ndarray:
        return samples[indices, skip + start : skip + stop]

    return replace(
        signal,
        samples=make_lazy_signal(len(indices), samples.shape[1] - skip, read_span),
        names=tuple(signal.names[index] for index in indices),
        units=tuple(signal.units[index] for index in indices),
    )


def split_by_sensor(
    signals: Sequence[Signal], file_channels: Sequence[Channels]
) -> list[SensorSignal]:
    """Return one signal per sensor type, without resampling or cutting one to fit another.

    Tracks of one sensor type that differ in rate or length stay separate signals.
    """
    results: list[SensorSignal] = []
    for sensor in dict.fromkeys(c.sensor for channels in file_channels for c in channels):
        parts, part_channels = [], []
        for signal, channels in zip(signals, file_channels, strict=True):
            if indices := [i for i, channel in enumerate(channels) if channel.sensor == sensor]:
                parts.append(slice_signal(signal, indices))
                part_channels.append(tuple(channels[index] for index in indices))
        clusters: dict[tuple[float, float], list[int]] = {}  # by rate and duration
        for track in group_tracks(part_channels):
            rate = compute_track_rate(parts, track)
            duration = sum(parts[i].samples.shape[1] / get_sample_rate(parts[i]) for i in track)
            keys = (
                key
                for key in clusters
                if is_same_rate(key[0], rate)
                and isclose(key[1], duration, rel_tol=_LENGTH_TOLERANCE)
            )
            clusters.setdefault(next(keys, (rate, duration)), []).extend(track)
        for (rate, _), members in clusters.items():
            member_channels = [part_channels[index] for index in members]
            joined = join_signals([parts[i] for i in members], member_channels, sample_rate=rate)
            results.append(SensorSignal(joined.samples, rate, join_channels(member_channels)))
    return results


def _concatenate_lazily(segments: Sequence[Samples]) -> LazySignal:
    offsets = [0, *accumulate(segment.shape[1] for segment in segments)]

    def read_span(start: int, stop: int) -> np.ndarray:
        return np.hstack(
            [
                segment[:, max(0, start - offset) : stop - offset]
                for segment, offset, end in zip(segments, offsets, offsets[1:], strict=False)
                if offset < stop and start < end
            ]
        )

    return LazySignal((segments[0].shape[0], offsets[-1]), read_span)


def _select_channels(signal: Signal, selection: Sequence[str]) -> Signal:
    """Select by name or by number. For a file without names, `selection` may name all columns."""
    numbers = {str(index + 1): index for index in range(len(signal.names))}
    matches = [
        numbers.get(name) if (index := find_channel(signal.names, name)) is None else index
        for name in selection
    ]
    indices = [index for index in dict.fromkeys(matches) if index is not None]
    if not indices and has_default_names(signal.names) and len(selection) == len(signal.names):
        return replace(signal, names=tuple(selection))
    if len(indices) < len(selection):
        raise MotordiagError(
            f"its channels are given as {', '.join(selection)}, but it has "
            f"{', '.join(signal.names)}. List each once, by name or by number from 1."
        )
    return slice_signal(signal, indices)
