"""Signals that are too large for memory, read or computed one block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

VALUES_PER_BLOCK = 2**20

type ReadSpan = Callable[[int, int], np.ndarray]  # (start, stop) → array (channels, stop - start)


@dataclass(frozen=True)
class LazySignal:
    """An array (channels, samples) that supports only `shape` and `[channels, start:stop]`."""

    shape: tuple[int, int]
    read: ReadSpan

    def __getitem__(self, key: tuple[Any, slice]) -> np.ndarray:
        channels, span = key
        return np.asarray(self.read(*span.indices(self.shape[1])[:2])[channels])


Samples = np.ndarray | LazySignal


def make_lazy_signal(channels: int, length: int, read: ReadSpan) -> Samples:
    """Return a `LazySignal` (channels, length), or the array itself if it fits one block."""
    is_short = channels * length <= VALUES_PER_BLOCK
    return read(0, length) if is_short else LazySignal((channels, length), read)


def iter_spans(channel_count: int, length: int) -> Iterator[slice]:
    """Yield consecutive slices of samples, each of at most `VALUES_PER_BLOCK` values in total."""
    step = VALUES_PER_BLOCK // channel_count
    return (slice(start, start + step) for start in range(0, length, step))


def iter_blocks(samples: Samples) -> Iterator[np.ndarray]:
    """Yield consecutive arrays (channels, n) of at most `VALUES_PER_BLOCK` values."""
    return (samples[:, span] for span in iter_spans(*samples.shape))


def load_samples(samples: Samples, channels: list[int] | slice = slice(None)) -> np.ndarray:
    """Return the selected `channels` as one array (channels, samples) in memory."""
    if isinstance(samples, np.ndarray):
        return samples[channels]
    first = samples[channels, :1]
    result = np.empty((len(first), samples.shape[1]), first.dtype)
    for span in iter_spans(*samples.shape):
        result[:, span] = samples[channels, span]
    return result
