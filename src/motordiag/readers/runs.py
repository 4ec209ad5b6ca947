"""Simultaneous channels, as opposed to separate runs in the groups or sheets of one file."""

from collections import defaultdict
from collections.abc import Sequence

from motordiag.errors import MotordiagError
from motordiag.readers.columns import Column
from motordiag.readers.rates import Rate
from motordiag.readers.vocabulary import DATA_FIELDS, RUN_NAME, SENSOR_NAME, split_words


def qualify_name(column: Column, with_group: bool = True) -> str:
    """Return `group.name`, or the name alone without a group or `with_group`."""
    return f"{column.group}.{column.name}" if with_group and column.group else column.name


def is_simultaneous(first: Column, second: Column, length: int, rate: Rate) -> bool:
    """Return whether the start times, if known, differ by at most half of `length` samples."""
    if first.start_time is None or second.start_time is None or not rate.hz:
        return True
    return abs(first.start_time - second.start_time) <= length / rate.hz / 2


def check_single_run(columns: Sequence[Column], length: int, rate: Rate) -> None:
    """Raise if the start times of `columns` show that they are separate runs."""
    first = columns[0]
    for other in columns:
        if not is_simultaneous(first, other, length, rate):
            delay = abs((other.start_time or 0) - (first.start_time or 0))
            raise MotordiagError(
                f"holds separate runs, not simultaneous channels: {qualify_name(first)!r} and "
                f"{qualify_name(other)!r} start {delay:,g} s apart. "
                "Name the channels of one run in the `channels` option."
            )


def find_excluded_runs(columns: Sequence[Column], selected_groups: set[str]) -> set[str]:
    """Return the groups that repeat a sensor's name and are not among `selected_groups`.

    Without start times such groups may be separate runs, unless their names denote sensors.
    If none of them is selected, that raises `MotordiagError`.
    """
    columns_by_name: dict[str, dict[str, Column]] = defaultdict(dict)
    for column in columns:
        columns_by_name[column.name][column.group] = column
    excluded: set[str] = set()
    for by_group in columns_by_name.values():
        repeats = list(by_group.values())
        if len(repeats) < 2 or not _may_be_runs(repeats):
            continue
        if not selected_groups:
            first, second = (qualify_name(column).rstrip(".") for column in repeats[:2])
            raise MotordiagError(
                f"may hold separate runs: {first!r} and {second!r} have no start times that show "
                "them to be simultaneous. Name the channels of one run in the `channels` option, "
                "or all of them if they are simultaneous."
            )
        excluded |= by_group.keys() - selected_groups
    return excluded


def _may_be_runs(repeats: Sequence[Column]) -> bool:
    if all(column.start_time is not None for column in repeats):
        return False
    # Only the innermost part of the paths that differs says what the groups are.
    paths = [column.group.split(".")[::-1] for column in repeats]
    labels = next((parts for parts in zip(*paths, strict=False) if len(set(parts)) > 1), ())
    words = [split_words(label) for label in labels]
    if any(RUN_NAME.fullmatch(word) for label in words for word in label):
        return True
    is_sensor = all(any(map(SENSOR_NAME.fullmatch, label)) for label in words)
    return not is_sensor and repeats[0].name.lower() not in DATA_FIELDS
