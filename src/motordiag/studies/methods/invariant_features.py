"""The signature features that mean the same on every machine.

Each is a ratio, read at a frequency that the physics of a fault sets, and pooled over the
channels. So none depends on a sensor's gain, unit, mounting or number of axes, and their names
hold no channel. Stored models select columns by name, so the strings are part of the model format.
"""

from collections.abc import Sequence

import numpy as np

from motordiag.bearing.geometry import FaultOrders, complete_fault_orders
from motordiag.layout import Facts, SignalLayout
from motordiag.studies.core.interfaces import FeatureSetChoice
from motordiag.studies.methods import signal_features
from motordiag.studies.methods.order_spectrum import OrderSpectrum, compute_order_spectrum
from motordiag.studies.methods.parameters import InvariantParams, SignalFeatureParams
from motordiag.studies.methods.signal_features import Columns, SignalContext
from motordiag.transforms.spectrum import divide_or_zero

# Every model has this family. Without it, the others would name a race by their own absence.
RACES_FAMILY = "races"
VIBRATION_NAMES = (
    f"{RACES_FAMILY}/outer race depth",
    f"{RACES_FAMILY}/inner race depth",
    "balls/cage depth",
    "balls/ball hump",
    "other impacts/depth",
    *(f"shaft/{order}x fraction" for order in (1, 2, 3)),
)
ENVELOPE_NAMES = VIBRATION_NAMES[:5]
REQUIRED_FACTS = ("rpm", "bpfo", "bpfi")  # of vibration; the other orders follow from these
HARMONICS = np.array([[1], [2]])  # of a series: shaft harmonics and hum seldom imitate both
CANDIDATE_COUNT = 41  # across the tolerance of a fault frequency


def select_features(
    layout: SignalLayout,
    facts: Sequence[Facts],
    params: SignalFeatureParams,
    is_other_machine: bool,
) -> FeatureSetChoice:
    """Return whether training recordings with these `facts` get the features of this module."""
    use = params.invariant.use if params.invariant else "never"
    if use == "never" or (use == "auto" and not is_other_machine):
        return FeatureSetChoice(is_invariant=False)
    has_facts = all(getattr(one, name) for one in facts for name in REQUIRED_FACTS)
    has_vibration, has_currents = bool(_select_vibration(layout)), bool(_select_currents(layout))
    if (has_vibration and has_facts) or has_currents or (has_vibration and use == "always"):
        return FeatureSetChoice(
            is_invariant=True,
            note="The model uses only machine-invariant features. For faults that those do not "
            "show, set featurize.signature.invariant.use to `never`.",
        )
    return FeatureSetChoice(
        is_invariant=False,
        note="The features depend on the sensor and its mounting, so they may fail on another "
        "machine. Machine-invariant ones need vibration with `rpm`, `bpfo` and `bpfi` for every "
        "recording, or three channels whose `sensor` is current.",
    )


def featurize(
    windows: np.ndarray, layout: SignalLayout, facts: Facts, params: SignalFeatureParams
) -> np.ndarray:
    """Return float32 (n, features) for `windows` (n, channels, samples) of one recording.

    A feature is NaN if `facts` lack something that it needs.
    """
    columns = _iter_columns(SignalContext(windows, layout, facts, params))
    return np.array([values for _, values in columns], np.float32).T.copy()


def get_feature_names(layout: SignalLayout, params: SignalFeatureParams) -> tuple[str, ...]:
    """Return the name of each column of `featurize`, as `family/detail`."""
    zeros = np.zeros((1, len(layout.channels), 16), np.float32)
    return tuple(name for name, _ in _iter_columns(SignalContext(zeros, layout, Facts(), params)))


def compute_deciding_envelope(
    window: np.ndarray, layout: SignalLayout, facts: Facts, params: SignalFeatureParams
) -> tuple[np.ndarray, np.ndarray]:
    """Return the spectrum of one window (channels, samples) that `ENVELOPE_NAMES` are read from.

    The results are the frequencies in Hz and the squared modulation depth, both (points,), in the
    band and channel in which each is deepest. `facts` needs `rpm`.
    """
    assert params.invariant
    vibration = window[_select_vibration(layout)]
    spectrum = compute_order_spectrum(vibration, layout.sample_rate, facts, params.invariant)
    power = spectrum.power.max(axis=0)
    return spectrum.step_hz * np.arange(len(power)), power


def _select_vibration(layout: SignalLayout) -> list[int]:
    """Return the indices of the vibration channels, or else of those of an unknown sensor."""
    return _select_channels(layout, "vibration") or _select_channels(layout, None)


def _select_currents(layout: SignalLayout) -> list[int]:
    indices = _select_channels(layout, "current")
    return indices if len(indices) == 3 else []


def _select_channels(layout: SignalLayout, sensor: str | None) -> list[int]:
    return [index for index, channel in enumerate(layout.channels) if channel.sensor == sensor]


def _iter_columns(context: SignalContext) -> Columns:
    if indices := _select_vibration(context.layout):
        rows = [_measure_vibration(window[indices], context) for window in context.windows]
        yield from zip(VIBRATION_NAMES, np.transpose(rows), strict=True)
    if indices := _select_currents(context.layout):
        for name, values in signal_features.compute_sequence_features(context):
            if name != "positive":  # the one amplitude among them
                yield f"sequence/{name}", values
        for name, levels_db in signal_features.compute_sideband_levels(context):
            yield f"sidebands/{name}", levels_db[:, indices].mean(axis=1)


def _measure_vibration(window: np.ndarray, context: SignalContext) -> np.ndarray:
    """Return the values of `VIBRATION_NAMES` for one window (channels, samples)."""
    facts, params = context.facts, context.params.invariant
    assert params
    values = np.full(len(VIBRATION_NAMES), np.nan)
    if not facts.rpm:
        return values
    spectrum = compute_order_spectrum(window, context.layout.sample_rate, facts, params)
    fault_orders = []
    if facts.bpfo and facts.bpfi:
        orders = complete_fault_orders(facts)
        fault_orders = [orders.bpfo, orders.bpfi, orders.bsf]
        values[:2] = _measure_races(spectrum, orders, params)
        values[2:4] = _measure_balls(spectrum, orders, context.params)
    values[4] = _measure_other_impacts(spectrum, fault_orders, context.params)
    values[5:] = spectrum.shaft_fractions[: len(values) - 5]
    # A race fault raises the rest too, by amounts that are peculiar to the machine.
    values[2:] *= 1 - np.nansum(values[:2])
    return values


def _saturate(depths: np.ndarray, params: InvariantParams) -> np.ndarray:
    """Map depths to 0 to 1, so that one rig's severe faults do not make another's look healthy."""
    return np.asarray(depths**2 / (depths**2 + params.half_depth**2))


def _list_candidates(order: float, tolerance: float) -> np.ndarray:
    return order * (1 + np.linspace(-tolerance, tolerance, CANDIDATE_COUNT))


def _measure_series(spectrum: OrderSpectrum, orders: np.ndarray) -> np.ndarray:
    """Return for each fundamental the geometric mean depth of its `HARMONICS`, in its best band."""
    depths = spectrum.read(spectrum.depths, HARMONICS * orders)
    return np.asarray((depths.prod(axis=1) ** (1 / len(HARMONICS))).max(axis=0))


def _measure_races(
    spectrum: OrderSpectrum, orders: FaultOrders, params: InvariantParams
) -> np.ndarray:
    """Return the outer and the inner race's saturated depth, each weighted by its dominance.

    BPFO + BPFI is the number of balls, so each race has a shaft sideband at the other's frequency.
    """
    tolerance = params.order_tolerance + spectrum.speed.relative_error
    candidates = (_list_candidates(order, tolerance) for order in (orders.bpfo, orders.bpfi))
    depths = np.array([_measure_series(spectrum, series).max() for series in candidates], float)
    weights = divide_or_zero(depths, depths.max()) ** params.dominance
    return np.asarray(_saturate(depths, params) * divide_or_zero(weights, weights.sum()))


def _measure_balls(
    spectrum: OrderSpectrum, orders: FaultOrders, params: SignalFeatureParams
) -> tuple[float, float]:
    """Return the saturated depth at the cage frequency, and the mean hump of a skidding ball.

    Both are about zero in noise, where a hump equals its background.
    """
    assert params.invariant
    tolerance = params.invariant.order_tolerance + spectrum.speed.relative_error
    cage = spectrum.read(spectrum.depths, HARMONICS * _list_candidates(orders.ftf, tolerance))
    humps = signal_features.measure_ball_hump(
        lambda points: spectrum.read(spectrum.log_power, points), orders.bsf, params.envelope
    )
    return float(_saturate(cage.max(), params.invariant)), float(humps.mean() - np.log(2))


def _measure_other_impacts(
    spectrum: OrderSpectrum, fault_orders: Sequence[float], params: SignalFeatureParams
) -> float:
    """Return the saturated depth of the best series that neither bearing nor shaft explains."""
    assert params.invariant
    tolerance = params.invariant.order_tolerance + spectrum.speed.relative_error
    margin = tolerance + params.invariant.order_tolerance / 3
    candidates = signal_features.list_other_orders(params.envelope)
    is_explained = np.abs(candidates - candidates.round()) < params.envelope.shaft_margin
    for order in fault_orders:
        is_explained |= np.abs(candidates / order - 1) < margin
    depth = (_measure_series(spectrum, candidates) * ~is_explained).max()
    return float(_saturate(depth, params.invariant))
