"""Find signals that share samples at any offset, from content-defined fingerprints.

An anchor is a sample at which the second difference is largest in its neighbourhood, so every copy
of a signal has the same anchors, whatever its start, gain and offset. Only anchors with equal
hashes are compared, so apart from one sort the time is linear in the number of samples.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.cluster.hierarchy import DisjointSet

from motordiag.config import SignalGroupingParams
from motordiag.readers.spans import Samples, iter_blocks

_RADIUS = 32  # samples on each side of an anchor, whose signs fill a 64-bit hash
# The signs alone can coincide in periodic signals, so the samples' projection must match too.
_PROJECTION = np.cos(np.arange(2 * _RADIUS) ** 2) / np.sqrt(_RADIUS)
_MAX_FAILURES = 3  # of verification, per signal: it bounds the work on many similar signals
_ZERO = 1e-5  # keeps an exact zero in quantised data from changing its bit through rounding
_ANCHOR_DTYPE = np.dtype([("hash", "u8"), ("index", "i8"), ("projection", "f4"), ("channel", "u2")])


def compute_anchors(samples: Samples) -> np.ndarray:
    """Return the anchors of `samples` (channels, samples), as records sorted by `index`.

    A hash that occurs twice identifies no position, so its anchors are omitted.
    """
    blocks, start = [np.empty(0, _ANCHOR_DTYPE)], 0
    for block in iter_blocks(samples):
        if block.shape[1] > 2 * _RADIUS + 2:
            blocks.append(_compute_block_anchors(block, start))
        start += block.shape[1]
    anchors = np.concatenate(blocks)
    _, inverse, counts = np.unique(anchors["hash"], return_inverse=True, return_counts=True)
    return np.compress(counts[inverse] == 1, anchors)


def find_overlaps(
    anchors: Sequence[np.ndarray], params: SignalGroupingParams, *, tolerance: float
) -> Iterator[tuple[int, int, int]]:
    """Yield `(first, second, offset)` if sample 0 of `second` is sample `offset` of `first`.

    `anchors` has one array per signal. The pairs form a spanning tree of each set of overlapping
    signals. `tolerance` is the largest difference of two projections that match.
    """
    pooled = np.concatenate([np.empty(0, _ANCHOR_DTYPE), *anchors])
    signal_indices = np.repeat(np.arange(len(anchors)), [len(array) for array in anchors])
    order = np.lexsort((pooled["projection"], pooled["hash"]))
    pooled, signal_indices = pooled[order], signal_indices[order]
    left = np.flatnonzero(_match_anchors(pooled[:-1], pooled[1:], tolerance))
    offsets = pooled["index"][left] - pooled["index"][left + 1]
    votes = Counter(
        (first, second, offset) if first < second else (second, first, -offset)
        for first, second, offset in zip(
            signal_indices[left].tolist(),
            signal_indices[left + 1].tolist(),
            offsets.tolist(),
            strict=True,
        )
    )
    components, failures = DisjointSet(range(len(anchors))), np.zeros(len(anchors), int)
    for (first, second, offset), count in votes.most_common():
        if count < params.min_matches:
            break
        if components.connected(first, second) or min(failures[[first, second]]) >= _MAX_FAILURES:
            continue
        if _verify_overlap(
            anchors[first], anchors[second], offset, params.min_match_fraction, tolerance
        ):
            components.merge(first, second)
            yield first, second, offset
        else:
            failures[[first, second]] += 1


def _compute_block_anchors(block: np.ndarray, start: int) -> np.ndarray:
    curvature = np.diff(block.astype(float, copy=False), 2, axis=1)
    magnitude = maxima = np.abs(curvature)
    for width in 2 ** np.arange(_RADIUS.bit_length() - 1):  # to the maximum of `_RADIUS` samples
        maxima = np.maximum(maxima[:, :-width], maxima[:, width:])
    centre = magnitude[:, _RADIUS:-_RADIUS]
    is_anchor = (centre > maxima[:, : -_RADIUS - 1]) & (centre >= maxima[:, _RADIUS + 1 :])
    indices, channels = np.nonzero(is_anchor.T)
    windows = sliding_window_view(curvature, 2 * _RADIUS, axis=1)[channels, indices]
    windows /= np.linalg.norm(windows, axis=1, keepdims=True) * np.sign(windows[:, [_RADIUS]])
    anchors = np.empty(len(indices), _ANCHOR_DTYPE)
    anchors["hash"] = np.packbits(windows > _ZERO, axis=1).view("u8")[:, 0]
    anchors["index"], anchors["channel"] = start + indices, channels
    anchors["projection"] = windows @ _PROJECTION
    # A few pulses on a constant level recur in unrelated signals.
    return np.compress(np.count_nonzero(np.abs(windows) > _ZERO, axis=1) > _RADIUS, anchors)


def _match_anchors(first: np.ndarray, second: np.ndarray, tolerance: float) -> np.ndarray:
    is_close = np.abs(first["projection"] - second["projection"]) <= tolerance
    return np.asarray((first["hash"] == second["hash"]) & is_close)


def _verify_overlap(
    first: np.ndarray, second: np.ndarray, offset: int, min_fraction: float, tolerance: float
) -> bool:
    """Return whether, within the overlap, every channel of one signal matches the other signal."""
    start = max(first["index"][0], second["index"][0] + offset)
    stop = min(first["index"][-1], second["index"][-1] + offset) + 1
    first = first[slice(*first["index"].searchsorted([start, stop]))]
    second = second[slice(*second["index"].searchsorted([start - offset, stop - offset]))]
    _, left, right = np.intersect1d(first["hash"], second["hash"], True, return_indices=True)
    is_match = _match_anchors(first[left], second[right], tolerance)
    is_match &= first["index"][left] - second["index"][right] == offset
    for anchors, matched in ((first, left[is_match]), (second, right[is_match])):
        totals = np.bincount(anchors["channel"])
        matches = np.bincount(anchors["channel"][matched], minlength=len(totals))
        if (matches >= min_fraction * totals).all():
            return True
    return False
