"""Join recordings that are consecutive segments of one run.

Holding out one segment of a run tests a model on the run that it was trained on. Recordings of one
class and operating point are compared each with the next: in the order of the dates in their files,
or else of their names.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import ceil, remainder
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from motordiag.config import SignalGroupingParams
from motordiag.datasets.directory.grouping import FileGroup, list_tracks, merge_groups, sort_groups
from motordiag.datasets.directory.scan import EDGE_FRAMES, FrameFile, SignalFile
from motordiag.readers.timing import SECONDS_PER_DAY
from motordiag.readers.validation import ValidationReport

_ORDER = 32  # of the linear predictor
_MAX_TESTED_BOUNDARIES = 32  # per series, evenly spaced: more add time, and little power
_TIME_RESOLUTION_S = 60  # of a manifest's `time`, at worst
_CLOCK_RESOLUTION_S = 2  # of a file's timestamps: a tick of 1 s at either end of a gap
_PERIODIC_P_VALUE = 0.1  # below it, a file's end also predicts its own start
_REMEDY = "If they are separate runs, give each its own `recording` in the manifest."


class _Segment[File: (SignalFile, FrameFile)](NamedTuple):
    """Consecutive recordings of one run. Without `is_proven`, separate runs could look alike."""

    groups: Sequence[FileGroup[File]]
    is_proven: bool


def join_consecutive_signals(
    groups: Sequence[FileGroup[SignalFile]], params: SignalGroupingParams, report: ValidationReport
) -> list[FileGroup[SignalFile]]:
    """Return `groups`, with those that continue one another joined into one recording.

    Linear prediction across each boundary gives a discontinuity, or a p-value against independent
    signals. A series without discontinuities is joined if its combined p-value is significant, or
    if it is long and its recordings differ no more than the two ends of each do. Timestamps in
    the files take precedence: a gap separates two files, and consecutive ones join them.
    """
    return _join_segments(groups, partial(_find_signal_segments, params=params), report)


def join_consecutive_frames(
    groups: Sequence[FileGroup[FrameFile]], break_ratio: float, report: ValidationReport
) -> list[FileGroup[FrameFile]]:
    """Return `groups`, with those joined whose boundary is like any other step between frames.

    `break_ratio` is the largest squared difference at a boundary, over that of a large step.
    """
    return _join_segments(groups, partial(_find_frame_segments, break_ratio=break_ratio), report)


def _join_segments[File: (SignalFile, FrameFile)](
    groups: Sequence[FileGroup[File]],
    find_segments: Callable[[list[FileGroup[File]]], Iterator[_Segment[File]]],
    report: ValidationReport,
) -> list[FileGroup[File]]:
    series = defaultdict(list)
    for group in groups:
        file = group.files[0]
        shape = (file.channels, file.sample_rate) if isinstance(file, SignalFile) else file.size
        if group.label:
            series[group.label, group.specimen, group.condition, file.row.facts, shape].append(
                group
            )
    results = {group.name: group for group in groups}
    for members, is_proven in (s for value in series.values() for s in find_segments(value)):
        names = [member.name for member in members]
        if any(file.row.recording for member in members for file in member.files):
            if is_proven:
                report.add_note(
                    "these appear to continue one another, but the manifest separates them. "
                    "If they are one run, give them one `recording`, or the score is optimistic.",
                    *names,
                )
            continue
        cause = "these continue one another, so they are one recording."
        if not is_proven:
            cause = (
                "the data cannot tell whether these are one run, so they count as one recording."
            )
        report.add_note(f"{cause} {_REMEDY}", *names)
        for name in names:
            del results[name]
        merged = merge_groups(members, [f for member in members for f in member.files], report)
        results[merged.name] = merged
    return sort_groups(results.values())


def _split_at_breaks(is_break: Sequence[bool]) -> Iterator[tuple[int, int]]:
    """Yield the start and stop index of each run of two or more recordings without a break."""
    limits = [0, *(index + 1 for index, value in enumerate(is_break) if value), len(is_break) + 1]
    return ((start, stop) for start, stop in pairwise(limits) if stop - start > 1)


def _find_signal_segments(
    groups: list[FileGroup[SignalFile]], params: SignalGroupingParams
) -> Iterator[_Segment[SignalFile]]:
    if all((group.files[0].start_time or 0) >= SECONDS_PER_DAY for group in groups):
        groups = sorted(groups, key=lambda group: group.files[0].start_time or 0)
    tracks = [list_tracks(group)[0] for group in groups]
    boundaries = [(first[-1], second[0]) for first, second in pairwise(tracks)]
    is_open = [not _has_consecutive_timestamps(*boundary) for boundary in boundaries]
    is_break = [
        is_open[index] and _is_break(*boundary, params.break_ratio)
        for index, boundary in enumerate(boundaries)
    ]
    for start, stop in _split_at_breaks(is_break):
        tested = [boundaries[index] for index in range(start, stop - 1) if is_open[index]]
        tested = tested[:: ceil((len(tested) + 1) / _MAX_TESTED_BOUNDARIES)]
        p_values = [(p, boundary) for boundary in tested if (p := _compute_p_value(*boundary))]
        if _combine_p_values([p for p, _ in p_values]) < params.significance:
            evidence = [p for p, pair in p_values if not _has_same_phase(*pair, params.break_ratio)]
            yield _Segment(groups[start:stop], _combine_p_values(evidence) < params.significance)
        elif (
            tested
            and stop - start >= params.min_series_length
            and _compute_variance_ratio(tracks[start:stop]) < params.max_variance_ratio
        ):
            yield _Segment(groups[start:stop], is_proven=False)
        else:
            for first, last in _split_at_breaks(is_open[start : stop - 1]):
                yield _Segment(groups[start + first : start + last], is_proven=True)


def _combine_p_values(p_values: Sequence[float]) -> float:
    """Return the p-value of Fisher's method, or 1 if there are no `p_values`."""
    return float(chdtrc(2 * len(p_values), -2 * np.log(p_values).sum())) if p_values else 1


def _compute_gap(first: SignalFile, second: SignalFile) -> float | None:
    """Return the seconds from the end of `first` to `second` by their timestamps, or None."""
    if first.start_time is None or second.start_time is None:
        return None
    is_dated = first.start_time >= SECONDS_PER_DAY
    if is_dated != (second.start_time >= SECONDS_PER_DAY):
        return None
    delay_s = second.start_time - first.start_time
    if not is_dated:  # the shorter way round the clock, so that midnight is no gap
        delay_s = abs(remainder(delay_s, SECONDS_PER_DAY))
    return delay_s + (second.skip - first.skip - first.length) / first.sample_rate


def _has_consecutive_timestamps(first: SignalFile, second: SignalFile) -> bool:
    """Return whether `second` starts where `first` ends, to within two samples."""
    gap_s = _compute_gap(first, second)
    return gap_s is not None and abs(gap_s) * first.sample_rate <= 2


def _has_same_phase(first: SignalFile, second: SignalFile, break_ratio: float) -> bool:
    """Return whether the end of `first` predicts its own start about as well as that of `second`.

    That holds for separate captures with a common trigger, and for a run cut at whole periods.
    """
    errors, own_errors = (
        _BoundaryPredictor(first.tail, file.head).compute_errors(first.tail)
        for file in (second, first)
    )
    own_p_value = np.mean(own_errors <= own_errors[-1])
    max_error = break_ratio * max(1, errors[-1])
    return bool(own_p_value < _PERIODIC_P_VALUE and own_errors[-1] <= max_error)


def _is_break(first: SignalFile, second: SignalFile, break_ratio: float) -> bool:
    """Return whether the stated times or a discontinuity show that `second` is another run."""
    if (_compute_gap(first, second) or 0) > _CLOCK_RESOLUTION_S:
        return True
    if first.row.time and second.row.time:
        gap_s = abs((second.row.time - first.row.time).total_seconds())
        if gap_s > first.length / first.sample_rate + _TIME_RESOLUTION_S:
            return True
    length = min(first.tail.shape[1], second.head.shape[1])
    if length < 4 * _ORDER or len(first.tail) != len(second.head):
        return True
    predictor = _BoundaryPredictor(first.tail, second.head)
    return bool(predictor.compute_errors(first.tail[:, -_ORDER:])[0] > break_ratio)


def _compute_p_value(first: SignalFile, second: SignalFile) -> float | None:
    """Return the fraction of positions in `first` that predict `second` as well as its end does.

    Triggered recordings of whole periods continue any recording, themselves included. They give
    no evidence, and so None.
    """
    predictor = _BoundaryPredictor(first.tail, second.head)
    errors, own_errors = map(predictor.compute_errors, (first.tail, second.tail))
    p_value, own_p_value = (float(np.mean(e <= e[-1])) for e in (errors, own_errors))
    is_periodic = max(p_value, own_p_value) < _PERIODIC_P_VALUE and own_errors[-1] <= 1
    return None if is_periodic else p_value


class _BoundaryPredictor:
    """A least-squares linear predictor per channel, fitted to both sides of a boundary."""

    def __init__(self, tail: np.ndarray, head: np.ndarray) -> None:
        length = min(tail.shape[1], head.shape[1])
        edges = np.stack([tail[:, -length:], head[:, :length]], axis=1, dtype=float)
        self._offsets = edges.mean(axis=(1, 2))[:, None]
        edges -= self._offsets[..., None]
        # (channels, order + 1, windows): each column ends in the sample to predict.
        lagged = sliding_window_view(edges, length - _ORDER, axis=2).swapaxes(1, 2)
        lagged = lagged.reshape(len(edges), _ORDER + 1, -1)
        gram = lagged @ lagged.mT
        ridge = (1e-12 * gram[:, :1, :1] + 1e-300) * np.eye(_ORDER)
        weights = np.linalg.solve(gram[:, :-1, :-1] + ridge, gram[:, :-1, -1:])[..., 0]
        filters = np.column_stack([-weights, np.ones(len(edges))])
        squares = (filters[:, None] @ lagged)[:, 0] ** 2
        variances = squares.mean(axis=1, keepdims=True)
        variances[variances == 0] = np.inf  # a constant channel
        totals = np.cumsum((squares / variances).sum(axis=0))
        filters /= np.sqrt(variances * max(1, (totals[_ORDER:] - totals[:-_ORDER]).max()))
        # Toeplitz matrices that map 2 × order samples to the errors of the last half.
        padded = np.zeros((len(edges), 3 * _ORDER - 1))
        padded[:, _ORDER - 1 : 2 * _ORDER] = filters
        matrices = sliding_window_view(padded, _ORDER, axis=1)[..., ::-1].copy()
        self._past_matrices = matrices[:, :_ORDER]
        self._head_errors = edges[:, 1, None, :_ORDER] @ matrices[:, _ORDER:]

    def compute_errors(self, past: np.ndarray) -> np.ndarray:
        """Return the squared error in the head's first samples after each window of `past`.

        `past` is (channels, samples), and the result (windows,). An error of 1 is the largest of
        any equally long span on either side of the boundary.
        """
        windows = sliding_window_view(past - self._offsets, _ORDER, axis=1).copy()
        errors = windows @ self._past_matrices + self._head_errors
        return np.asarray(np.einsum("cwp,cwp->w", errors, errors))


def _compute_variance_ratio(tracks: Sequence[list[SignalFile]]) -> float:
    """Return the largest F ratio, between recordings over within them, of a level or an offset."""
    features = []
    for track in tracks:
        for edge in (track[0].head, track[-1].tail):
            deviations = np.array([edge.std(axis=1), np.diff(edge).std(axis=1)], float)
            features.append([edge.mean(axis=1), *np.log(deviations + 1e-300)])
    table = np.reshape(features, (len(tracks), 2, -1))
    between, within = 2 * table.mean(axis=1).var(axis=0, ddof=1), table.var(axis=1, ddof=1).mean(0)
    return float((between / (within + 1e-20)).max())


def _find_frame_segments(
    groups: list[FileGroup[FrameFile]], break_ratio: float
) -> Iterator[_Segment[FrameFile]]:
    tails, steps = [], []
    for group in groups:
        tail = np.concatenate([file.tail for file in group.files[-EDGE_FRAMES:]])[-EDGE_FRAMES:]
        tails.append(tail[-1])
        # Only the second half of a recording is free of the large steps of a warm-up.
        frame_count = sum(file.length for file in group.files)
        steps += [*(np.diff(tail[-max(2, frame_count // 2) :], axis=0) ** 2).mean(axis=(1, 2))]
    if steps:
        max_step = break_ratio * np.quantile(steps, 0.95)
        is_break = [
            np.mean((group.files[0].head - tail) ** 2) > max_step
            for tail, group in zip(tails, groups[1:], strict=False)
        ]
        for start, stop in _split_at_breaks(is_break):
            yield _Segment(groups[start:stop], is_proven=False)
