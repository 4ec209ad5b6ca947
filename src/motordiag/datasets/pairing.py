"""A training set and a test set, with the same class names, channel order, units and scale."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from motordiag.datasets.conform import check_pixel_unit, match_channels
from motordiag.datasets.taxonomy import map_labels
from motordiag.datasets.writing import Dataset, Recording
from motordiag.errors import MotordiagError
from motordiag.layout import Channel, FrameLayout, SignalLayout
from motordiag.readers.spans import Samples, make_lazy_signal
from motordiag.readers.units import compute_unit_factor


def pair_datasets(
    training: Dataset, test: Dataset, *, sensors: Sequence[str]
) -> tuple[Dataset, Dataset]:
    """Return both sets with common class names, and the test set in the training set's terms.

    `sensors` is `preprocess.sensors`. Each conversion adds a note. Channels that have no
    counterpart and units that cannot be converted stay as they are, since some features do not
    depend on them. Raises MotordiagError if the sets share no sensor, scale or class.
    """
    match training[0].layout, test[0].layout:
        case SignalLayout() as layout, SignalLayout() as test_layout:
            test = _align_signals(test, test_layout, _select_channels(layout.channels, sensors))
        case FrameLayout() as layout, FrameLayout() as test_layout:
            has_nominal_unit = "simulated" in (training[0].origin, test[0].origin)
            test = _align_frames(test, test_layout, layout, has_nominal_unit=has_nominal_unit)
        case layout, test_layout:
            raise MotordiagError(
                f"its recordings are of the kind {test_layout.kind!r}, but those of "
                f"{training[0].name} are {layout.kind!r}. Use two sets of signals, or of frames."
            )
    healthy = _select_healthy_label(training, test)
    training, test = (
        _rename_classes(training, test, healthy),
        _rename_classes(test, training, healthy),
    )
    training_classes, test_classes = _count_faults(training), _count_faults(test)
    has_healthy_class = training[0].healthy and test[0].healthy
    if not has_healthy_class and training_classes.keys().isdisjoint(test_classes):
        names = [", ".join(_count_labels(side)) for side in (test, training)]
        raise MotordiagError(
            f"it has the classes {names[0]}, and {training[0].name} has {names[1]}, so nothing "
            "could be scored. Directories match by label: give one fault the same label in both."
        )
    return (training[0].model_copy(update={"test_dataset": test[0].name}), training[1]), test


def _count_labels(dataset: Dataset) -> Counter[str]:
    return Counter(recording.label for recording in dataset[1] if recording.label)


def _count_faults(dataset: Dataset) -> Counter[str]:
    counts = _count_labels(dataset)
    del counts[dataset[0].healthy or ""]
    return counts


def _select_healthy_label(training: Dataset, test: Dataset) -> str:
    """Return a directory's name for the healthy class, which is the user's, before a set's."""
    descriptions = sorted((training[0], test[0]), key=lambda side: side.origin != "folder")
    return next((side.healthy for side in descriptions if side.healthy), "")


def _rename_classes(dataset: Dataset, other: Dataset, healthy: str) -> Dataset:
    description, recordings = dataset
    classes = {description.healthy: healthy} if description.healthy else {}
    if description.origin != "folder":
        is_built_in = other[0].origin != "folder"
        classes |= map_labels(
            _count_faults(dataset), _count_faults(other), is_other_built_in=is_built_in
        )
    renamed = {label: name for label, name in classes.items() if label != name}
    clauses = [
        f"{', '.join(label for label in renamed if renamed[label] == name)} as {name}"
        for name in dict.fromkeys(renamed.values())
    ]
    notes = [f"Labels count as their class in both sets: {'; '.join(clauses)}."] if clauses else []
    return _update_dataset(
        (description, [replace(r, label=classes.get(r.label, r.label)) for r in recordings]),
        notes,
        healthy=description.healthy and healthy,
    )


def _update_dataset(
    dataset: Dataset,
    notes: Sequence[str],
    convert: Callable[[Callable[[], Any]], Any] | None = None,
    **fields: object,
) -> Dataset:
    description, recordings = dataset
    description = description.model_copy(update={"notes": (*description.notes, *notes), **fields})

    def wrap_loader(recording: Recording) -> Recording:
        return replace(recording, load=partial(convert, recording.load)) if convert else recording

    return description, list(map(wrap_loader, recordings))


def _select_channels(channels: Sequence[Channel], sensors: Sequence[str]) -> Sequence[Channel]:
    """Return the channels of `sensors`, or all if there is none: `preprocess` reports that."""
    selected = [channel for channel in channels if channel.sensor in sensors]
    return channels if "all" in sensors or not selected else selected


def _align_signals(test: Dataset, layout: SignalLayout, expected: Sequence[Channel]) -> Dataset:
    sensors = {channel.sensor for channel in expected}
    indices = [
        index
        for index, channel in enumerate(layout.channels)
        if None in sensors or channel.sensor in (*sensors, None)
    ]
    if not indices:
        actual, trained = (
            " and ".join(sorted({str(channel.sensor) for channel in side}))
            for side in (layout.channels, expected)
        )
        raise MotordiagError(
            f"it holds {actual}, but the model is trained on {trained}. "
            "Use another data set, or select a sensor that both have in preprocess.sensors and "
            "preprocess.signature_sensors."
        )
    try:
        names = [layout.channels[index].name for index in indices]
        indices = [indices[i] for i in match_channels(names, [c.name for c in expected])]
        targets = list(expected)
    except MotordiagError:
        targets = [_infer_target(layout.channels[index], expected) for index in indices]

    notes = [
        f"{channel.name} is left out, because the training set lacks it."
        for index, channel in enumerate(layout.channels)
        if index not in indices
    ]
    channels, gains = [], []
    for index, target in zip(indices, targets, strict=True):
        channel, gain, channel_notes = _convert_channel(layout.channels[index], target)
        channels.append(channel)
        gains.append(gain)
        notes += channel_notes
    return _update_dataset(
        test,
        list(dict.fromkeys(notes)),
        partial(_convert_signal, indices=indices, gains=gains),
        layout=layout.model_copy(update={"channels": tuple(channels)}),
    )


def _infer_target(channel: Channel, expected: Sequence[Channel]) -> Channel:
    """Return a channel without a counterpart, with the unit of the training set's like sensor."""
    like = [other for other in expected if channel.sensor in (other.sensor, None)] or expected
    if len({other.sensor for other in like}) > 1:
        return channel
    return like[0].model_copy(update={"name": channel.name})


def _convert_channel(channel: Channel, target: Channel) -> tuple[Channel, float, list[str]]:
    """Return the channel as it is stored, the factor for its values, and notes on both."""
    if channel.sensor and target.sensor and channel.sensor != target.sensor:
        raise MotordiagError(
            f"{channel.name} is {channel.sensor}, but the training set's {target.name} is "
            f"{target.sensor}. Correct the manifest's `sensor` or `channels`."
        )
    notes = [f"{channel.name} is taken as {target.name}."] if channel.name != target.name else []
    with suppress(MotordiagError):
        gain = compute_unit_factor(channel.unit, target)
        if gain != 1:
            notes.append(f"Values in {channel.unit} are converted to {target.unit}.")
        elif bool(channel.unit) != bool(target.unit):
            notes.append(
                f"Only one of the two sets states a unit, {channel.unit or target.unit}, so "
                "amplitudes may be on different scales."
            )
        return target, gain, notes
    notes.append(f"Values stay in {channel.unit}, which cannot be converted to {target.unit}.")
    return target.model_copy(update={"unit": channel.unit}), 1, notes


def _convert_signal(load: Callable[[], Samples], indices: list[int], gains: list[float]) -> Samples:
    samples, factors = load(), np.array(gains, np.float32)[:, None]
    return make_lazy_signal(
        len(indices), samples.shape[1], lambda start, stop: samples[indices, start:stop] * factors
    )


def _align_frames(
    test: Dataset, layout: FrameLayout, expected: FrameLayout, *, has_nominal_unit: bool
) -> Dataset:
    """Simulated frames are levels with nominal temperatures, so they pair with either unit."""
    units = layout.unit or "level", expected.unit or "level"
    if not (has_nominal_unit and "level" in units):
        check_pixel_unit(units[0], expected)
    if "level" in units:
        return _update_dataset(test, ["Levels are compared as they are, without a common scale."])
    assert layout.span and expected.span
    if layout.span == expected.span:
        return test
    levels = np.interp(np.linspace(*layout.span, 256), expected.span, (0, 255)).round()
    return _update_dataset(
        test,
        ["Levels are converted to the training set's span, {:g} to {:g}.".format(*expected.span)],
        partial(_convert_frames, levels=levels.astype(np.uint8)),
        layout=layout.model_copy(update={"span": expected.span}),
    )


def _convert_frames(load: Callable[[], Any], levels: np.ndarray) -> Iterator[np.ndarray]:
    loaded = load()
    return (levels[block] for block in ([loaded] if isinstance(loaded, np.ndarray) else loaded))
