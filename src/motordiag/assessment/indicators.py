"""The indicators by which a recording is compared with its motor's baseline."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from motordiag.assessment.limits import MinimumDeviations
from motordiag.assessment.severity import compute_line_band, identify_quantity
from motordiag.assessment.signals import CheckedSignal
from motordiag.assessment.spectra import PowerSpectrum, power_to_db
from motordiag.assessment.temperature import Thermogram
from motordiag.datasets.conform import strip_serial_number
from motordiag.readers.spans import iter_blocks
from motordiag.transforms.spectrum import divide_or_zero

type Kind = Literal[
    "order",
    "kurtosis",
    "band",
    "overall",
    "negative_sequence",
    "sideband",
    "supply_harmonic",
    "current_band",
    "supply",
    "hottest",
    "mean_temperature",
]

THIRD_OCTAVE = 2 ** (1 / 3)
# Each band also holds its neighbours' power, less this much per band. Without such skirts, a strong
# line that a 2% change of speed moves across a band's edge would raise that band by tens of dB.
SKIRT_DB = 12
MIN_BAND_HZ = 8.0
MIN_RESOLVED_BINS = 4  # between a line and 0 Hz, or the supply line
DYNAMIC_RANGE = 1e-7  # of the total power; a level below it is no physical change
KURTOSIS_SEGMENT_S = 0.25
DB_PER_NEPER = 10 / np.log(10)
SUPPLY_HARMONICS = (2, 3, 5, 7)
MIN_HARMONIC_POWER = 1e-5  # against the supply line: 0.3% distortion
SHAFT_ORDERS = (1, 2, 3)


@dataclass(frozen=True, slots=True)
class IndicatorKey:
    """What an indicator measures. Only indicators with equal keys are compared."""

    channel: str
    unit: str  # the channel's; levels in different quantities are not comparable
    kind: Kind
    index: float = 0  # the band's centre in Hz, the order, the harmonic or the component


@dataclass(frozen=True)
class Indicators:
    """One sensor's indicators. Levels are in dB, temperatures in K and the sequence in percent."""

    keys: tuple[IndicatorKey, ...]
    values: np.ndarray  # (indicators,)
    min_deviations: np.ndarray  # (indicators,): day-to-day scatter and estimation error together


class _IndicatorList:
    def __init__(self) -> None:
        self._rows: list[tuple[IndicatorKey, float, float]] = []

    def add(
        self, key: IndicatorKey, value: float | np.ndarray, min_deviation: float, error: float = 0
    ) -> None:
        self._rows.append((key, float(value), float(np.hypot(min_deviation, error))))

    def build(self) -> Indicators:
        keys, values, deviations = zip(*self._rows, strict=True) if self._rows else ((), (), ())
        return Indicators(keys, np.array(values), np.array(deviations))


def compute_vibration_indicators(
    signal: CheckedSignal,
    spectrum: PowerSpectrum,
    shaft_hz: float | None,
    minimum: MinimumDeviations,
) -> Indicators:
    """Return each sound channel's overall level, third-octave bands, 1× to 3× and kurtosis."""
    total = spectrum.integrate_band(MIN_BAND_HZ, spectrum.nyquist_hz)
    offset = DYNAMIC_RANGE * total[:, None]
    centres_hz = _list_band_centres(
        max(MIN_BAND_HZ, 8 * spectrum.resolution_hz), spectrum.nyquist_hz, THIRD_OCTAVE
    )
    band_powers, band_errors = _integrate_bands(
        spectrum, spectrum.frequencies_hz, centres_hz, THIRD_OCTAVE
    )
    band_levels = power_to_db(band_powers + offset)
    orders = {}
    if shaft_hz and shaft_hz > MIN_RESOLVED_BINS * spectrum.resolution_hz:
        for order in SHAFT_ORDERS:
            if (order + 1) * shaft_hz < spectrum.nyquist_hz:
                orders[order] = _integrate_line(spectrum, order * shaft_hz)
    kurtosis = _compute_kurtosis(signal)

    indicators = _IndicatorList()
    for index, channel in enumerate(signal.channels):
        if signal.defects[index]:
            continue
        unit, scale = identify_quantity(channel.unit) or (channel.unit or "", 1.0)
        name, gain_db = strip_serial_number(channel.name), 20 * np.log10(scale)
        overall_db = power_to_db(total[index]) + gain_db
        indicators.add(IndicatorKey(name, unit, "overall"), overall_db, minimum.order_db)
        kurtosis_db = power_to_db(kurtosis[index])
        indicators.add(IndicatorKey(name, unit, "kurtosis"), kurtosis_db, minimum.band_db)
        for order, (powers, errors) in orders.items():
            level = power_to_db(powers[index] + offset[index, 0]) + gain_db
            indicators.add(
                IndicatorKey(name, unit, "order", order), level, minimum.order_db, errors[index]
            )
        for centre_hz, level, error in zip(
            centres_hz, band_levels[index], band_errors[index], strict=True
        ):
            indicators.add(
                IndicatorKey(name, unit, "band", centre_hz), level + gain_db, minimum.band_db, error
            )
    return indicators.build()


def compute_electrical_indicators(
    spectrum: PowerSpectrum,
    *,
    supply_hz: float,
    unit: str,
    negative_sequence: complex | None,
    minimum: MinimumDeviations,
) -> Indicators:
    """Return the indicators of a one-channel spectrum of current or flux, which is in `unit`.

    They are the supply line's level, the negative sequence, and relative to the supply line: its
    harmonics, its sidebands by offset, and the third-octave bands between the harmonics.
    """
    indicators = _IndicatorList()
    supply_power = _integrate_line(spectrum, supply_hz)[0][0]
    indicators.add(IndicatorKey("", unit, "supply"), power_to_db(supply_power), minimum.order_db)
    if negative_sequence is not None:
        for index, component in enumerate((negative_sequence.real, negative_sequence.imag)):
            key = IndicatorKey("", "", "negative_sequence", index)
            indicators.add(key, component, minimum.negative_sequence_percent)
    for harmonic in SUPPLY_HARMONICS:
        if (harmonic + 0.5) * supply_hz < spectrum.nyquist_hz:
            powers, errors = _integrate_line(spectrum, harmonic * supply_hz)
            level = power_to_db(powers[0] / supply_power + MIN_HARMONIC_POWER)
            key = IndicatorKey("", "", "supply_harmonic", harmonic)
            indicators.add(key, level, minimum.supply_harmonic_db, errors[0])

    frequencies_hz = spectrum.frequencies_hz
    notch_hz = MIN_RESOLVED_BINS * spectrum.resolution_hz
    harmonic_offsets_hz = np.abs(frequencies_hz - supply_hz * np.round(frequencies_hz / supply_hz))
    is_kept = harmonic_offsets_hz > np.maximum(notch_hz, 0.002 * frequencies_hz)
    offsets_hz = np.abs(frequencies_hz - supply_hz)
    # The sidebands move with the slip, so their bands are wider.
    bands: tuple[tuple[Kind, np.ndarray, float, float, float], ...] = (
        ("sideband", offsets_hz, max(1, 2 * notch_hz), supply_hz, THIRD_OCTAVE**2),
        ("current_band", frequencies_hz, 2 * supply_hz, spectrum.nyquist_hz, THIRD_OCTAVE),
    )
    for kind, axis_hz, low_hz, high_hz, ratio in bands:
        centres_hz = _list_band_centres(low_hz, high_hz, ratio)
        powers, errors = _integrate_bands(
            spectrum, np.where(is_kept, axis_hz, 0), centres_hz, ratio
        )
        levels = power_to_db(powers[0] / supply_power + DYNAMIC_RANGE)
        for centre_hz, level, error in zip(centres_hz, levels, errors[0], strict=True):
            indicators.add(IndicatorKey("", "", kind, centre_hz), level, minimum.sideband_db, error)
    return indicators.build()


def compute_thermal_indicators(thermogram: Thermogram, minimum: MinimumDeviations) -> Indicators:
    """Return the rise of the hottest area and of all heating areas over the background, in K."""
    indicators = _IndicatorList()
    temperatures: dict[Kind, float] = {
        "hottest": thermogram.hottest_c,
        "mean_temperature": thermogram.mean_c,
    }
    for kind, celsius in temperatures.items():
        rise_k = celsius - thermogram.background_c
        indicators.add(IndicatorKey("", "", kind), rise_k, minimum.temperature_k)
    return indicators.build()


def _list_band_centres(low_hz: float, high_hz: float, ratio: float) -> list[float]:
    """Return the centres 1000 Hz × ratio^n from `low_hz` whose bands end below `high_hz`."""
    first, stop = np.ceil(np.log(np.array([low_hz, high_hz / ratio]) / 1000) / np.log(ratio))
    return [1000 * ratio**exponent for exponent in range(int(first), int(stop))]


def _integrate_bands(
    spectrum: PowerSpectrum, axis_hz: np.ndarray, centres_hz: list[float], ratio: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean squares and their standard errors in dB, both (channels, bands).

    `axis_hz` is each bin's position, or 0 to omit the bin. A bin is shared between its two nearest
    centres, linearly in log frequency.
    """
    count = len(centres_hz)
    if not count:
        return np.zeros((len(spectrum.power), 0)), np.zeros((len(spectrum.power), 0))
    bins = np.flatnonzero((axis_hz > centres_hz[0] / ratio) & (axis_hz < centres_hz[-1] * ratio))
    positions = np.log(axis_hz[bins] / centres_hz[0]) / np.log(ratio) + 1
    lower = positions.astype(int)
    upper_weights = positions - lower
    distances = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    skirts = 10 ** (-SKIRT_DB / 10 * distances)

    def integrate(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(lower, values * (1 - upper_weights), count + 3)
        sums += np.bincount(lower + 1, values * upper_weights, count + 3)
        return sums[1 : count + 1] @ skirts * spectrum.step_hz

    powers, floors = (
        np.array([integrate(row[bins]) for row in rows]) / spectrum.noise_bandwidth_hz
        for rows in (spectrum.power, spectrum.noise_floor)
    )
    return powers, _compute_level_errors(powers, floors, integrate(np.ones(len(bins))), spectrum)


def _integrate_line(spectrum: PowerSpectrum, frequency_hz: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean square in a line and its standard error in dB, both (channels,)."""
    low_hz, high_hz = compute_line_band(spectrum, frequency_hz)
    powers = spectrum.integrate_band(low_hz, high_hz)
    floors = spectrum.noise_floor[:, spectrum.select_bins(low_hz, high_hz)].sum(axis=1)
    floors = floors * spectrum.step_hz / spectrum.noise_bandwidth_hz
    return powers, _compute_level_errors(powers, floors, np.array(high_hz - low_hz), spectrum)


def _compute_level_errors(
    powers: np.ndarray, floors: np.ndarray, bandwidths_hz: np.ndarray, spectrum: PowerSpectrum
) -> np.ndarray:
    """Return the standard error in dB of a band's level, which only its noise contributes to.

    A fraction n of noise gives the power a relative variance of n(2 − n) / (B T). The window halves
    the effective duration T, and the median floor is ln 2 of the noise's mean.
    """
    noise_fractions = np.minimum(1, floors / np.log(2) / np.maximum(powers, floors))
    degrees_of_freedom = np.maximum(1, bandwidths_hz * spectrum.duration_s / 2)
    variances = noise_fractions * (2 - noise_fractions) / degrees_of_freedom
    return np.asarray(DB_PER_NEPER * np.sqrt(variances))


def _compute_kurtosis(signal: CheckedSignal) -> np.ndarray:
    """Return each channel's median kurtosis over segments, so that one knock does not count."""
    values = []
    for block in iter_blocks(signal.samples):
        count = max(1, int(block.shape[1] / (KURTOSIS_SEGMENT_S * signal.sample_rate)))
        length = block.shape[1] // count
        segments = block[:, : count * length].reshape(len(block), count, length).astype(float)
        squares = np.square(segments - segments.mean(axis=-1, keepdims=True))
        values.append(divide_or_zero(np.square(squares).mean(axis=-1), squares.mean(axis=-1) ** 2))
    return np.asarray(np.median(np.concatenate(values, axis=1), axis=1))
