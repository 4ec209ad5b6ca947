"""Diagnose a bearing with the model that the package ships."""

import numpy as np

from motordiag.bearing.classifier import BearingVerdict, classify_bearing
from motordiag.layout import Facts


def judge(samples: np.ndarray, *, sample_rate: float, facts: Facts) -> BearingVerdict:
    """Return `healthy`, `inner`, `outer` or `ball` for one bearing, or a decline with its reason.

    `samples` is acceleration in any unit at `sample_rate` Hz, with time along the longer axis. Each
    peak is taken from the channel that shows it best, so all channels should come from sensors on
    that bearing. Flat channels are ignored. Invalid input raises MotordiagError.
    """
    samples = np.atleast_2d(samples)
    if len(samples) > samples.shape[1] > 0:
        samples = samples.T
    return classify_bearing(samples, sample_rate=sample_rate, facts=facts)
