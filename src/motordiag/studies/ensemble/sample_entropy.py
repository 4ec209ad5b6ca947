"""Sample entropy (Richman and Moorman, 2000). A separate module, as Numba is slow to import."""

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def compute_sample_entropy(rows: np.ndarray, *, order: int, tolerance: float) -> np.ndarray:
    """Return the sample entropy, float32 (n,), of `rows` (n, samples).

    It is −ln P(two templates that match for `order` samples match for one more). Templates match
    if no sample differs by more than `tolerance`, in the rows' unit. Without any match, the result
    is the largest finite value that the length allows.
    """
    entropies = np.empty(len(rows), np.float32)
    for index, row in enumerate(rows.astype(np.float32)):
        templates = sliding_window_view(row, order + 1)
        sorted_templates = templates.T.take(templates[:, 0].argsort(), axis=1)
        short_matches, long_matches = _count_matches(sorted_templates, np.float32(tolerance))
        entropies[index] = np.log(
            short_matches / long_matches
            if long_matches
            else len(templates) * (len(templates) - 1) / 2
        )
    return entropies


@numba.njit(cache=True)
def _count_matches(templates: np.ndarray, tolerance: np.float32) -> tuple[int, int]:
    """Count matching pairs in sorted (order + 1, count), without and with the last sample.

    Only a template's next neighbours can match it, and loops over them compile to SIMD code.
    """
    first, last = templates[0], templates[-1]
    is_match = np.empty(len(first), np.bool_)
    short_matches = long_matches = stop = 0
    for index in range(len(first)):
        while stop < len(first) and first[stop] - first[index] <= tolerance:
            stop += 1
        count = stop - index - 1
        is_match[:count] = True
        for lag in range(1, len(templates) - 1):
            value, others = templates[lag, index], templates[lag, index + 1 : stop]
            for other in range(count):
                is_match[other] &= abs(others[other] - value) <= tolerance
        value, others = last[index], last[index + 1 : stop]
        for other in range(count):
            short_matches += is_match[other]
            long_matches += is_match[other] & (abs(others[other] - value) <= tolerance)
    return short_matches, long_matches
