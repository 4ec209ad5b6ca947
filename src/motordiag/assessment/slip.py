"""An induction motor's supply frequency and shaft speed, from its current or stray flux.

Whatever varies with the rotor's angle modulates the supply line f and gives lines at
|k × shaft ± f|: eccentricity at k = 1, 2, 3; the winding's space harmonics at multiples of the pole
count; rotor slot harmonics at the bar count. Each candidate speed is scored by the likelihood ratio
of the peaks at its lines, against peaks that lie there by chance. The bar count is not needed.
"""

from dataclasses import dataclass

import numpy as np

from motordiag.assessment.signals import MAINS_HZ
from motordiag.assessment.spectra import PowerSpectrum
from motordiag.readers.manifest import ManifestRow

SUPPLY_RANGE_HZ = (4.0, 420.0)
MIN_SUPPLY_PROMINENCE = 1e3  # power over the noise floor
# Noise reaches these in one bin of a million: in one periodogram, and in the mean of several.
MIN_PEAK_PROMINENCE, MIN_AVERAGED_PEAK_PROMINENCE = 20.0, 10.0
MIN_RELATIVE_POWER = 1e-10  # against the supply line; weaker peaks are rounding errors
MAX_ORDER = 120  # covers the bar counts of industrial motors
PEAK_ERROR_BINS = 0.15  # standard error of a peak's frequency
SPEED_WANDER = 1e-4  # relative standard deviation of the speed within a recording
# Prior probabilities that the line of order k is visible.
FIRST_ORDER_PRIOR, LOW_ORDER_PRIOR, POLE_ORDER_PRIOR = 0.5, 0.2, 0.15
EVEN_ORDER_PRIOR, ODD_ORDER_PRIOR = 0.03, 0.015  # few rotors have an odd number of bars
TYPICAL_RATED_SLIP = 0.025  # settles a rated speed that fits both 50 Hz and 60 Hz
STATED_SPEED_ERROR = 0.003  # relative standard deviation of a stated rpm
STATED_SPEED_PRIOR = 0.5  # users often state the nameplate speed as `rpm`


@dataclass(frozen=True)
class SlipEstimate:
    """The most probable shaft speed."""

    shaft_hz: float
    error_hz: float  # standard error of `shaft_hz`
    probability: float  # that the true speed is this one, and that the peaks are not chance
    line_count: int  # how many peaks it explains


def find_supply_frequency(spectrum: PowerSpectrum) -> float | None:
    """Return the frequency of channel 0's strongest line, or None if it has no clear one."""
    low_hz, high_hz = SUPPLY_RANGE_HZ
    spectrum = spectrum.truncate(high_hz + 64 * spectrum.resolution_hz)
    frequencies_hz = spectrum.find_peaks(MIN_SUPPLY_PROMINENCE).frequencies_hz
    frequencies_hz = frequencies_hz[(frequencies_hz > low_hz) & (frequencies_hz < high_hz)]
    if not len(frequencies_hz):
        return None
    return float(frequencies_hz[spectrum.interpolate(frequencies_hz)[0].argmax()])


def infer_rated_frequency(rated_rpm: float, poles: int | None, supply_hz: float | None) -> float:
    """Return the supply frequency for which the nameplate states `rated_rpm`.

    It is a mains frequency that implies a slip under 10%, by preference the one that `supply_hz`
    is near. If neither mains frequency fits, it is `supply_hz`, as for an inverter-rated motor.
    """

    def compute_rated_slip(frequency_hz: float) -> float:
        pole_pairs = poles // 2 if poles else max(1, int(60 * frequency_hz / rated_rpm))
        slip = 1 - rated_rpm * pole_pairs / (60 * frequency_hz)
        return slip if slip >= 0 else np.inf

    plausible = [hz for hz in MAINS_HZ if compute_rated_slip(hz) < 0.1]
    on_mains = [hz for hz in plausible if supply_hz and abs(supply_hz / hz - 1) < 0.02]
    candidates = on_mains or plausible or [supply_hz or MAINS_HZ[0]]
    return min(
        candidates, key=lambda hz: abs(np.log((compute_rated_slip(hz) + 1e-3) / TYPICAL_RATED_SLIP))
    )


def infer_pole_pairs(nameplate: ManifestRow, rpm: float | None, supply_hz: float) -> int | None:
    """Return the number of pole pairs from `poles`, or else from a speed; None without either."""
    if nameplate.poles:
        return nameplate.poles // 2
    if rpm:
        return max(1, int(1.02 * 60 * supply_hz / rpm))  # a stated speed may be the synchronous one
    if nameplate.rated_rpm:
        rated_hz = infer_rated_frequency(nameplate.rated_rpm, None, supply_hz)
        return max(1, int(60 * rated_hz / nameplate.rated_rpm))
    return None


def estimate_slip(
    spectrum: PowerSpectrum,
    *,
    supply_hz: float,
    pole_pairs: int,
    max_slip_hz: float,
    stated_hz: float | None,
) -> SlipEstimate:
    """Return the shaft speed within `max_slip_hz` below the synchronous speed.

    `spectrum` has one channel. Peaks in the range of the pole-pass sidebands are excluded, so
    that a pair of lines there cannot confirm itself. `stated_hz` is a prior on the speed.
    """
    synchronous_hz = supply_hz / pole_pairs
    lowest_hz = max(synchronous_hz - max_slip_hz, synchronous_hz / 2)
    spectrum = spectrum.truncate(MAX_ORDER * synchronous_hz + 2 * supply_hz)
    excluded_hz = min(2 * pole_pairs * max_slip_hz, 0.9 * lowest_hz)
    ratios = _compute_likelihood_ratios(spectrum, supply_hz, excluded_hz)

    max_order = int(np.clip((spectrum.nyquist_hz - supply_hz) / synchronous_hz, 1, MAX_ORDER))
    orders = np.arange(1, max_order + 1)
    priors = np.select(
        [orders == 1, orders <= 3, orders % (2 * pole_pairs) == 0, orders % 2 == 0],
        [FIRST_ORDER_PRIOR, LOW_ORDER_PRIOR, POLE_ORDER_PRIOR, EVEN_ORDER_PRIOR],
        ODD_ORDER_PRIOR,
    )
    step_hz = max(
        PEAK_ERROR_BINS * spectrum.resolution_hz / max_order, SPEED_WANDER * synchronous_hz / 2
    )
    candidates_hz = np.arange(synchronous_hz, lowest_hz, -step_hz)
    scores, line_counts = np.zeros(len(candidates_hz)), np.zeros(len(candidates_hz), int)
    for sign in (-1, 1):
        lines_hz = np.abs(np.outer(orders, candidates_hz) + sign * supply_hz)
        odds = priors[:, None] * np.interp(lines_hz, spectrum.frequencies_hz, ratios)
        scores += np.log1p(odds).sum(axis=0)
        line_counts += (odds > 1).sum(axis=0)

    # A candidate without any peak has weight 1, so the peaks must outweigh the whole search range.
    weights = np.exp(scores - scores.max())
    if stated_hz:
        density = np.exp(-0.5 * ((candidates_hz / stated_hz - 1) / STATED_SPEED_ERROR) ** 2)
        density /= np.sqrt(2 * np.pi) * STATED_SPEED_ERROR * stated_hz
        weights *= (1 - STATED_SPEED_PRIOR) / max_slip_hz + STATED_SPEED_PRIOR * density
    best_hz = candidates_hz[weights.argmax()]
    offsets_hz = candidates_hz - best_hz
    is_near = np.abs(offsets_hz) < spectrum.resolution_hz / 2 + 5 * SPEED_WANDER * best_hz
    return SlipEstimate(
        shaft_hz=float(best_hz),
        error_hz=float(np.sqrt(np.average(offsets_hz[is_near] ** 2, weights=weights[is_near]))),
        probability=float(weights[is_near & (line_counts > 0)].sum() / weights.sum()),
        line_count=int(line_counts[weights.argmax()]),
    )


def _compute_likelihood_ratios(
    spectrum: PowerSpectrum, supply_hz: float, excluded_hz: float
) -> np.ndarray:
    """Return for each bin the density of a peak's position over that of chance peaks, (bins,)."""
    is_averaged = spectrum.average_count > 1
    peaks = spectrum.find_peaks(
        MIN_AVERAGED_PEAK_PROMINENCE if is_averaged else MIN_PEAK_PROMINENCE
    )
    peaks_hz = peaks.frequencies_hz
    harmonic_offsets_hz = np.abs(peaks_hz - supply_hz * np.round(peaks_hz / supply_hz))
    is_usable = (
        (harmonic_offsets_hz > 2 * spectrum.resolution_hz + 2 * SPEED_WANDER * peaks_hz)
        & (np.abs(peaks_hz - supply_hz) > excluded_hz)
        & (spectrum.interpolate(peaks_hz)[0] > MIN_RELATIVE_POWER * spectrum.power.max())
    )
    peaks_hz, prominences = peaks_hz[is_usable], peaks.prominences[is_usable]
    half_width_hz = 2 * supply_hz
    starts, stops = np.searchsorted(peaks_hz, [peaks_hz - half_width_hz, peaks_hz + half_width_hz])
    ratios = np.zeros(len(spectrum.frequencies_hz))
    for peak_hz, prominence, start, stop in zip(peaks_hz, prominences, starts, stops, strict=True):
        chance_per_hz = np.count_nonzero(prominences[start:stop] >= prominence) / 2 / half_width_hz
        error_hz = np.hypot(PEAK_ERROR_BINS * spectrum.resolution_hz, SPEED_WANDER * peak_hz)
        bins = spectrum.select_bins(peak_hz - 4 * error_hz, peak_hz + 4 * error_hz)
        density = np.exp(-0.5 * ((spectrum.frequencies_hz[bins] - peak_hz) / error_hz) ** 2)
        ratios[bins] += density / (np.sqrt(2 * np.pi) * error_hz * chance_per_hz)
    return ratios
