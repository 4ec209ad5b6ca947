"""Detect dead channels, dropouts and clipping."""

import numpy as np

from motordiag.config import SignalQualityParams
from motordiag.readers.spans import Samples, iter_blocks, load_samples

DEAD_MESSAGE = "is dead: its value never changes"


def find_channel_faults(samples: Samples, params: SignalQualityParams) -> tuple[str | None, ...]:
    """Return the fault of each channel of `samples` (channels, samples), or None if it has none.

    A fault is the rest of a sentence that starts with the channel's name.
    """
    statistics = [_ChannelStatistics() for _ in range(samples.shape[0])]
    for block in iter_blocks(samples):
        for channel, values in zip(statistics, block, strict=True):
            channel.add_block(values)
    return tuple(
        _describe_fault(channel, samples, index, params) for index, channel in enumerate(statistics)
    )


class _ChannelStatistics:
    """The longest run of equal values and the extremes of a channel, updated block by block."""

    def __init__(self) -> None:
        self.last_value, self.last_run, self.longest_run = np.nan, 0, 0
        self.extremes = dict.fromkeys((1, -1), (-np.inf, 0))  # by sign: the value and its count

    def add_block(self, values: np.ndarray) -> None:
        changes = np.flatnonzero(values[1:] != values[:-1])
        run_lengths = np.diff(changes, prepend=-1, append=len(values) - 1)
        run_lengths[0] += self.last_run * (values[0] == self.last_value)
        self.last_value, self.last_run = values[-1], run_lengths[-1]
        self.longest_run = max(self.longest_run, run_lengths.max())
        for sign, (previous, count) in self.extremes.items():
            extreme = max(previous, (sign * values).max())
            block_count = int(np.count_nonzero(values == sign * extreme))
            self.extremes[sign] = extreme, block_count + count * (extreme == previous)


def _describe_fault(
    statistics: _ChannelStatistics, samples: Samples, index: int, params: SignalQualityParams
) -> str | None:
    length = samples.shape[1]
    if statistics.longest_run == length:
        return DEAD_MESSAGE
    for sign, (_, count) in statistics.extremes.items():
        is_frequent = count >= max(params.clipped_samples, params.clipped_fraction * length)
        if is_frequent and _is_clipped_at_maximum(sign * load_samples(samples, [index]), params):
            return "is clipped or stuck at its limit"
    if statistics.longest_run >= max(params.dropout_samples, params.dropout_fraction * length):
        return f"is dead for {statistics.longest_run:,} consecutive samples"
    return None


def _is_clipped_at_maximum(values: np.ndarray, params: SignalQualityParams) -> bool:
    """Compare the number of samples at the maximum with the number in the bin just below it.

    A sine that is sampled synchronously reaches a ratio of 2. A quantised one reaches 2.4, and
    5.3 if harmonics flatten its peaks.
    """
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= 3:  # a trigger or tachometer pulses
        return False
    adjacent_count = counts[:-1][
        levels[:-1] >= levels[-2] - params.bin_width * np.ptp(levels)
    ].sum()
    steps = np.diff(levels)
    is_quantised = steps[-1] < 1.5 * steps.min()
    max_ratio = params.quantised_clipped_ratio if is_quantised else params.clipped_ratio
    return bool(counts[-1] > adjacent_count * max_ratio)
