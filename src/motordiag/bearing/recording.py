"""Measure a whole recording window by window, so that memory does not grow with its length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import fft

from motordiag.bearing.geometry import (
    FaultOrders,
    complete_fault_orders,
    list_hum_frequencies,
    require_positive,
)
from motordiag.bearing.parameters import AnalysisSettings
from motordiag.bearing.series import HARMONICS, ImpactIndicators, measure_impacts
from motordiag.bearing.spectrum import (
    USABLE_BAND_FRACTION,
    EnvelopeSpectrum,
    SignalStatistics,
    analyse_window,
    has_harmonic_comb,
)
from motordiag.errors import MotordiagError
from motordiag.layout import Facts
from motordiag.transforms.envelope import TAPER_FRACTION
from motordiag.transforms.speed import SpeedEstimate, assume_speed

MIN_DISTINCT_VALUES = 8  # a channel with fewer is dead
NOT_FINITE_MESSAGE = "The recording contains NaN or infinite values. Remove those samples."
MAX_COMB_SNR = 1000  # in place of `max_tone_snr`, for strictly periodic impacts
POLE_PAIRS = np.arange(1, 5)
MIN_MOTOR_SLIP = 0.005  # a motor at a synchronous speed is on an inverter, or without load
MAX_SEARCHED_ORDER = 10  # series up to this order, or the bearing's highest, get all HARMONICS

type OrderRanges = list[tuple[float, float]]


class SignalSource(Protocol):
    """A (channels, samples) array, or a lazy signal that reads `[channels, start:stop]`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


@dataclass(frozen=True)
class WindowMeasurement:
    start_s: float
    stop_s: float
    spectrum: EnvelopeSpectrum
    impacts: ImpactIndicators
    statistics: SignalStatistics
    clipped_fraction: float  # of the worst channel's samples, at its minimum or maximum
    is_phase_locked: bool  # whether the strongest series is strictly periodic, as a supply's is
    # An inverter's carrier is modulated at even multiples of its output frequency. For any number
    # of poles, those lie above an even order by the motor's slip.
    inverter_orders: OrderRanges

    def may_be_inverter(self, order: float) -> bool:
        """Return whether an inverter of unknown frequency could modulate at `order`."""
        return _is_in_ranges(order, self.inverter_orders)


@dataclass(frozen=True)
class RecordingMeasurement:
    nominal_hz: float
    orders: FaultOrders | None
    seconds: float
    windows: list[WindowMeasurement]
    dead_window_count: int  # of further windows, in which no channel has a signal


@dataclass(frozen=True)
class _WindowAnalyser:
    """What all windows of one recording share."""

    sample_rate: float
    nominal_hz: float
    orders: FaultOrders | None
    hum_hz: tuple[float, ...]
    is_supply_stated: bool
    max_hz: float  # of the envelope spectrum
    settings: AnalysisSettings

    def measure(
        self, window: np.ndarray, start: int, expected_hz: float, clipped_fraction: float
    ) -> WindowMeasurement:
        """Measure a normalised (channels, samples) window, searching near `expected_hz`."""
        seconds = window.shape[1] / self.sample_rate
        analyse = partial(
            analyse_window,
            window,
            sample_rate=self.sample_rate,
            nominal_hz=expected_hz,
            max_hz=self.max_hz,
            hum_hz=self.hum_hz,
            settings=self.settings,
        )
        spectrum, statistics, is_limited = analyse(max_tone_snr=self.settings.max_tone_snr)
        spectrum, impacts = self._match_impacts(spectrum)
        order, speed = impacts.strongest.order, spectrum.speed
        bins = order * speed.frequency_hz * seconds
        is_phase_locked = bins > 0 and has_harmonic_comb(is_limited, bins)
        is_inverter = _is_in_ranges(order, self._list_inverter_orders(speed))
        if is_phase_locked and (impacts.fits_race or not is_inverter):
            # The tones are the impacts themselves, and must not be limited.
            spectrum, statistics, _ = analyse(max_tone_snr=MAX_COMB_SNR)
            spectrum, impacts = self._match_impacts(spectrum)
        return WindowMeasurement(
            start_s=start / self.sample_rate,
            stop_s=start / self.sample_rate + seconds,
            spectrum=spectrum,
            impacts=impacts,
            statistics=statistics,
            clipped_fraction=clipped_fraction,
            is_phase_locked=is_phase_locked,
            inverter_orders=self._list_inverter_orders(spectrum.speed),
        )

    def _match_impacts(
        self, spectrum: EnvelopeSpectrum
    ) -> tuple[EnvelopeSpectrum, ImpactIndicators]:
        """A single peak near the stated speed may be a belt's, so try that speed as well."""
        measure = partial(
            measure_impacts, orders=self.orders, hum_hz=self.hum_hz, settings=self.settings
        )
        impacts, speed = measure(spectrum), spectrum.speed
        if speed.is_detected and not speed.is_confirmed and not impacts.fits_race:
            stated_speed = assume_speed(self.nominal_hz, self.settings.speed_tolerance)
            stated = replace(spectrum, speed=stated_speed)
            retried = measure(stated)
            if retried.fits_race and np.isclose(retried.strongest.depth, impacts.strongest.depth):
                return stated, retried
        return spectrum, impacts

    def _list_inverter_orders(self, speed: SpeedEstimate) -> OrderRanges:
        """Return no range if the supply is stated, or if the speed is that of a motor on mains."""
        max_slip, error = self.settings.max_motor_slip, speed.relative_error
        slips = 1 - np.divide.outer(POLE_PAIRS * speed.frequency_hz, self.settings.mains_hz)
        if self.is_supply_stated or np.any((slips > MIN_MOTOR_SLIP) & (slips < max_slip)):
            return []
        return [(poles * (1 - error), poles / (1 - max_slip - error)) for poles in 2 * POLE_PAIRS]


def measure_recording(
    samples: SignalSource,
    *,
    sample_rate: float,
    facts: Facts,
    settings: AnalysisSettings,
    channel_indices: Sequence[int] | None = None,
) -> RecordingMeasurement:
    """Measure consecutive windows that cover (channels, samples), in all or the given channels.

    Raises MotordiagError for facts, a rate, a length or values that cannot be analysed.
    """
    nominal_hz = require_positive(facts, "rpm") / 60
    has_geometry = any(getattr(facts, name) is not None for name in FaultOrders._fields)
    orders = complete_fault_orders(facts) if has_geometry else None
    hum_hz = list_hum_frequencies(facts, settings.mains_hz)
    check_sample_rate(sample_rate, settings.min_sample_rate)
    max_hz = _select_max_frequency(sample_rate, nominal_hz, orders, settings)
    analyser = _WindowAnalyser(
        sample_rate, nominal_hz, orders, hum_hz, bool(facts.supply_hz), max_hz, settings
    )
    rows = slice(None) if channel_indices is None else list(channel_indices)
    spans = _list_windows(samples.shape[1], sample_rate, nominal_hz, settings)

    windows, expected_hz = [], nominal_hz
    for start, stop in spans:
        window, clipped_fraction = _normalise_window(np.asarray(samples[rows, start:stop]))
        if len(window):
            windows.append(analyser.measure(window, start, expected_hz, clipped_fraction))
            expected_hz = _predict_speed(windows[-1].spectrum, nominal_hz, settings.speed_tolerance)
    seconds = samples.shape[1] / sample_rate
    return RecordingMeasurement(nominal_hz, orders, seconds, windows, len(spans) - len(windows))


def _is_in_ranges(order: float, ranges: OrderRanges) -> bool:
    return any(low <= order <= high for low, high in ranges)


def _predict_speed(spectrum: EnvelopeSpectrum, nominal_hz: float, tolerance: float) -> float:
    """Return the centre of the next window's search: `nominal_hz`, unless the speed is leaving."""
    predicted_hz = spectrum.speed.frequency_hz * (1 + spectrum.ramp)
    is_leaving = abs(predicted_hz / nominal_hz - 1) > tolerance - abs(spectrum.ramp)
    return predicted_hz if spectrum.speed.is_detected and is_leaving else nominal_hz


def check_sample_rate(sample_rate: float, min_sample_rate: float) -> None:
    """Raise MotordiagError if `sample_rate` is not finite, or under `min_sample_rate`."""
    # Rounded, as a rate that was read from time stamps is seldom exact.
    if not min_sample_rate <= np.round(sample_rate) < np.inf:
        raise MotordiagError(
            f"The sample rate is {sample_rate:g} Hz, but the bearing model needs at least "
            f"{min_sample_rate:g} Hz. Check --sample-rate, or record at a higher rate."
        )


def check_length(length: int, sample_rate: float, shaft_hz: float, min_seconds: float) -> None:
    """Raise MotordiagError if `length` samples last less than `min_seconds`."""
    if length < int(min_seconds * sample_rate):
        raise MotordiagError(
            f"The recording lasts {length / sample_rate:.3g} s, but at --rpm {60 * shaft_hz:g} "
            f"the bearing model needs {min_seconds:.3g} s. Check --rpm, or record for longer."
        )


def _select_max_frequency(
    sample_rate: float, nominal_hz: float, orders: FaultOrders | None, settings: AnalysisSettings
) -> float:
    """Return the highest frequency of the envelope spectrum, in Hz."""
    fault_order = max(orders.bpfi, orders.bsf) if orders else MAX_SEARCHED_ORDER / 2
    fastest_hz = nominal_hz * (1 + settings.speed_tolerance)
    available_hz = USABLE_BAND_FRACTION * (sample_rate / 2 - settings.lowest_hz)
    if 2 * fault_order * fastest_hz >= available_hz:
        raise MotordiagError(
            f"--rpm {60 * nominal_hz:g} puts order {fault_order:g} at "
            f"{fault_order * nominal_hz:.0f} Hz, too fast for the bearing model at a sample rate "
            f"of {sample_rate:g} Hz. Check --rpm, --bpfi and --sample-rate."
        )
    searched_hz = min(
        HARMONICS[-1] * MAX_SEARCHED_ORDER * nominal_hz,
        USABLE_BAND_FRACTION * settings.band_width_hz,
    )
    return float(min(max(searched_hz, HARMONICS[-1] * fault_order * fastest_hz), available_hz))


def _list_windows(
    length: int, sample_rate: float, nominal_hz: float, settings: AnalysisSettings
) -> list[tuple[int, int]]:
    """Return (start, stop) of equal windows, whose length suits the FFT."""
    min_seconds = max(settings.min_revolutions / nominal_hz, settings.min_seconds)
    check_length(length, sample_rate, nominal_hz, min_seconds)
    seconds = max(settings.window_s, settings.window_revolutions / nominal_hz)
    count = max(1, round(length / (seconds * sample_rate)))
    overlap = 2 * TAPER_FRACTION  # so that one window's taper lies in the flat part of the next
    size = fft.next_fast_len(int(np.ceil(length / (count - (count - 1) * overlap))), real=True)
    if size > length:
        size = fft.prev_fast_len(length, real=True)
    starts = np.linspace(0, length - size, count).astype(int).tolist()
    return [(start, start + size) for start in starts]


def _normalise_window(window: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the live channels as float32 of zero mean and unit range, and the clipped fraction."""
    channels, clipped_fraction = [], 0.0
    for channel in window:
        low, high = float(channel.min()), float(channel.max())
        if not np.isfinite(high - low):
            raise MotordiagError(NOT_FINITE_MESSAGE)
        # The first samples settle it for a live channel, without sorting the whole window.
        if all(len(np.unique(part)) < MIN_DISTINCT_VALUES for part in (channel[:256], channel)):
            continue
        extreme_count = np.count_nonzero(channel == low) + np.count_nonzero(channel == high)
        clipped_fraction = max(clipped_fraction, (extreme_count - 2) / len(channel))
        channels.append(((channel - channel.mean()) / (high - low)).astype(np.float32, copy=False))
    return np.array(channels), float(clipped_fraction)
