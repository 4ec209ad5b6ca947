"""Periodic impacts as harmonic series in an envelope spectrum, with their sidebands."""

from dataclasses import dataclass
from itertools import combinations
from math import gcd

import numpy as np

from motordiag.bearing.geometry import FaultOrders
from motordiag.bearing.parameters import AnalysisSettings
from motordiag.bearing.spectrum import EnvelopeSpectrum
from motordiag.transforms.speed import is_hum

PARTS = ("inner", "outer", "ball")
HARMONICS = np.arange(1, 5)
# A series needs two harmonics that no higher fundamental explains: 2 and 4 are not enough.
COPRIME_PAIRS = np.array([pair for pair in combinations(HARMONICS, 2) if gcd(*pair) == 1]) - 1
MIN_ORDER = 1.4  # of a series; below it lie the cage, belts and the shaft
MIN_RACE_ORDER = 2.5
TYPICAL_FTF = 0.4
# A peak is at a frequency if it is within this many bins plus this fraction of it.
MATCH_BINS, MATCH_FRACTION = 0.4, 0.003
SYNCHRONOUS_BINS, SYNCHRONOUS_FRACTION = 0.15, 0.0005  # the same for shaft harmonics
# A wandering speed or level splits a line into weaker peaks, this near and at most this deep.
SKIRT_BINS, SKIRT_FRACTION, MAX_SKIRT_RATIO = 1.5, 0.004, 0.6
MAX_HUM_RATIO = 2  # a harmonic of hum has at most this times the depth of the first two


@dataclass(frozen=True)
class Series:
    """A harmonic series of peaks, whose fundamental is at `order`."""

    order: float = 0.0
    depth: float = 0.0  # the geometric mean of its best two harmonics
    # The strongest sideband of the first two harmonics, as a fraction of the strongest harmonic.
    shaft_sideband_ratio: float = 0.0
    cage_sideband_ratio: float = 0.0


@dataclass(frozen=True)
class ImpactIndicators:
    """What one envelope spectrum shows. Shaft harmonics and hum count only where stated."""

    strongest: Series  # at any order
    by_part: dict[str, Series]  # at each of PARTS' orders; empty without the geometry
    masked: Series  # the stronger race's, with shaft harmonics and hum
    peak: Series  # the strongest single peak from MIN_ORDER up
    cage: Series  # the stronger of the first two harmonics of the cage frequency
    # With shaft harmonics and hum, the strongest peak
    low_depth: float  # below 0.8 × the strongest series' order,
    high_depth: float  # and from MIN_RACE_ORDER up

    @property
    def fits_race(self) -> bool:
        """Whether the strongest series lies at the order of the inner or the outer race."""
        depths = [series.depth for part, series in self.by_part.items() if part != "ball"]
        return max(depths, default=0) >= self.strongest.depth > 0


def measure_impacts(
    spectrum: EnvelopeSpectrum,
    *,
    orders: FaultOrders | None,
    hum_hz: tuple[float, ...],
    settings: AnalysisSettings,
) -> ImpactIndicators:
    """Find every harmonic series in `spectrum` first, and then those at the bearing's orders."""
    speed = spectrum.speed
    every = _Peaks(
        spectrum.peak_hz / speed.frequency_hz,
        _integrate_peak_depths(spectrum),
        spectrum.resolution_hz / speed.frequency_hz,
        orders.ftf if orders else TYPICAL_FTF,
    )
    is_kept = ~_select_hum_peaks(spectrum, hum_hz)
    if speed.is_detected:
        error = SYNCHRONOUS_FRACTION + speed.relative_error
        tolerance = SYNCHRONOUS_BINS * every.resolution + error * every.orders
        is_kept &= np.abs(every.orders - np.maximum(1, every.orders.round())) > tolerance
    is_kept &= ~_select_skirt_peaks(spectrum, is_masked=~is_kept)
    kept = _Peaks(every.orders[is_kept], every.depths[is_kept], every.resolution, every.ftf)

    strongest = kept.find_series(MIN_ORDER, np.inf, every)
    by_part, masked, cage = {}, Series(), Series()
    if orders:
        tolerance = settings.order_tolerance + speed.relative_error
        # A slipping cage lags: it lowers the outer race's rate, and raises the inner race's.
        lag = settings.cage_slip * orders.bpfo
        ranges = {
            "inner": (orders.bpfi * (1 - tolerance), orders.bpfi * (1 + tolerance) + lag),
            "outer": (orders.bpfo * (1 - tolerance) - lag, orders.bpfo * (1 + tolerance)),
            "ball": (
                orders.bsf * (1 - tolerance - settings.cage_slip),
                orders.bsf * (1 + tolerance),
            ),
        }
        by_part = {part: kept.find_series(*ranges[part], every) for part in PARTS}
        masked = max(
            (every.find_series(*ranges[part], every) for part in ("inner", "outer")),
            key=lambda series: series.depth * (1 - series.shaft_sideband_ratio),
        )
        cage_depths = kept.read_depths(
            orders.ftf * HARMONICS[:2], tolerance + settings.cage_slip / 2
        )
        cage = Series(orders.ftf * float(1 + cage_depths.argmax()), float(cage_depths.max()))
    index = np.flatnonzero(kept.orders > MIN_ORDER)[:1]
    peak = Series(*map(float, np.r_[kept.orders[index], kept.depths[index]]))
    low_depth = every.depths[every.orders < 0.8 * strongest.order].max(initial=0)
    high_depth = every.depths[every.orders >= MIN_RACE_ORDER].max(initial=0)
    return ImpactIndicators(
        strongest, by_part, masked, peak, cage, float(low_depth), float(high_depth)
    )


@dataclass(frozen=True)
class _Peaks:
    orders: np.ndarray
    depths: np.ndarray
    resolution: float  # in orders
    ftf: float

    def read_depths(self, orders: np.ndarray, fraction: float = MATCH_FRACTION) -> np.ndarray:
        """Return the depth of the strongest peak at each of `orders`, or 0."""
        tolerance = MATCH_BINS * self.resolution + fraction * orders
        is_near = np.abs(orders[..., None] - self.orders) < tolerance[..., None]
        return np.max(self.depths * is_near, axis=-1, initial=0)

    def find_series(self, min_order: float, max_order: float, sideband_peaks: _Peaks) -> Series:
        """Return the strongest series whose fundamental is in the range."""
        candidates = (self.orders[:, None] / HARMONICS).ravel()
        candidates = candidates[(candidates >= min_order) & (candidates <= max_order)]
        if not len(candidates):
            return Series()
        harmonics = self.read_depths(candidates[:, None] * HARMONICS)
        depths = np.sqrt(harmonics[:, COPRIME_PAIRS].prod(axis=-1).max(axis=-1))
        if not depths.any():
            return Series()
        best = np.lexsort((harmonics.sum(axis=-1), depths))[-1]
        # Least squares over the harmonics, each weighted by its depth.
        nearest = np.abs(candidates[best] * HARMONICS[:, None] - self.orders).argmin(axis=-1)
        weights = HARMONICS * harmonics[best]
        order = weights @ self.orders[nearest] / (weights @ HARMONICS)
        offsets = np.array([[-1, 1], [-self.ftf, self.ftf]])[..., None]
        sidebands = sideband_peaks.read_depths(order * HARMONICS[:2] + offsets)
        ratios = sidebands.max(axis=(1, 2)) / harmonics[best].max()
        return Series(float(order), float(depths[best]), *ratios.tolist())


def _integrate_peak_depths(spectrum: EnvelopeSpectrum) -> np.ndarray:
    """Return each peak's depth with the power that slip and a wandering speed spread beside it."""
    power = np.r_[0, np.cumsum(np.square(spectrum.depths), dtype=float)]
    edges = np.outer([1 - SKIRT_FRACTION, 1 + SKIRT_FRACTION], spectrum.peak_hz / spectrum.step_hz)
    low, high = np.interp(edges + 0.5, np.arange(len(power)), power)
    integrated = np.sqrt((high - low) * spectrum.step_hz / spectrum.resolution_hz)
    return np.asarray(np.maximum(spectrum.peak_depths, integrated))


def _select_skirt_peaks(spectrum: EnvelopeSpectrum, *, is_masked: np.ndarray) -> np.ndarray:
    """Return which peaks are fragments of a stronger masked peak."""
    hz, depths = spectrum.peak_hz[:, None], spectrum.peak_depths[:, None]
    is_near = (
        np.abs(hz - hz[is_masked].T) < SKIRT_BINS * spectrum.resolution_hz + SKIRT_FRACTION * hz
    )
    return np.any(is_near & (depths < MAX_SKIRT_RATIO * depths[is_masked].T), axis=1)


def _select_hum_peaks(spectrum: EnvelopeSpectrum, hum_hz: tuple[float, ...]) -> np.ndarray:
    """Return which peaks are harmonics of a supply whose first or second harmonic is present."""
    hz, depths = spectrum.peak_hz, spectrum.peak_depths
    tolerance_hz = SYNCHRONOUS_BINS * spectrum.resolution_hz
    is_explained = np.zeros(len(hz), bool)
    for supply_hz in hum_hz:
        is_multiple = is_hum(hz, (supply_hz,), tolerance_hz=tolerance_hz)
        hum_depth = depths[is_multiple & (hz < 2.5 * supply_hz)].max(initial=0)
        is_explained |= is_multiple & (depths <= MAX_HUM_RATIO * hum_depth)
    return is_explained
