"""The format-1 bearing analysis of one window: shaft speed, envelope spectra and indicators."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import gcd
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from motordiag.bearing.geometry import FaultOrders
from motordiag.layout import FrozenModel
from motordiag.transforms.envelope import TAPER_FRACTION, iter_envelope_spectra
from motordiag.transforms.spectrum import (
    PADDING_FACTOR,
    compute_moving_statistic,
    compute_power_spectrum,
    divide_or_zero,
    interpolate_spectrum,
)
from motordiag.transforms.speed import CANDIDATE_COUNT, FLOOR_OFFSETS, SpeedEstimate, refine_speed

BALL_INDEX, CAGE_INDEX = 2, 3  # among the four indicators
SLIP_CANDIDATE_COUNT = 81
SAMPLES_PER_REVOLUTION = 32  # after decimation for the speed fit
TONE_FLOOR_BINS = 64
RIDGE = 1e-4  # keeps the speed fit finite at the hum's own frequency
MEAN_OVER_MEDIAN = 1 / np.log(2)  # of the power in a bin of noise


class EvidenceSettings(FrozenModel):
    """`settings.evidence` of a model's metadata, under the stored keys."""

    min_sample_rate: PositiveFloat
    min_revolutions: PositiveFloat
    min_seconds: PositiveFloat
    min_values: PositiveInt
    window_s: PositiveFloat
    window_revolutions: PositiveFloat
    max_windows: PositiveInt
    speed_tolerance: float = Field(gt=0, lt=0.5)
    speed_wander: PositiveFloat
    speed_harmonics: PositiveInt
    speed_min_snr: PositiveFloat
    mains_hz: tuple[PositiveFloat, ...]
    mains_tolerance: PositiveFloat
    hum_ceiling: PositiveFloat
    clear_line: PositiveFloat
    tone_snr_factor: PositiveFloat
    min_running_fraction: float = Field(gt=0, le=1)
    whitening_hz: PositiveFloat
    lowest_hz: PositiveFloat
    band_widths_hz: tuple[PositiveFloat, ...] = Field(min_length=1)
    bands_per_width: PositiveInt
    best_bands: PositiveInt
    floor_orders: PositiveFloat
    harmonics: int = Field(ge=2)
    slip: float = Field(gt=0, lt=0.5)
    smear: PositiveFloat
    series_margin: PositiveFloat
    cage_margin: PositiveFloat
    cage_share: PositiveFloat
    neighbour_share: float = Field(ge=0, le=1)
    inner_neighbour_share: float = Field(ge=0, le=1)
    impact_range_hz: tuple[PositiveFloat, PositiveFloat]

    def list_bands(self, sample_rate: float) -> list[tuple[float, float]]:
        """Return the half-overlapping demodulation bands in Hz. A higher rate only adds bands."""
        return [
            (low, low + width)
            for width in self.band_widths_hz
            for low in self.lowest_hz + width / 2 * np.arange(self.bands_per_width)
            if low + width <= np.round(sample_rate) / 2
        ]

    def average_best_bands(self, values: np.ndarray) -> np.ndarray:
        """Reduce (channels, bands, ...) to the mean of each channel's `best_bands` highest."""
        return np.sort(values, axis=1)[:, -self.best_bands :].mean(axis=1)


@dataclass(frozen=True)
class EnvelopeSpectra:
    """The envelope spectra of one window, in squared modulation depth."""

    hz: np.ndarray  # (points,), evenly spaced from 0
    power: np.ndarray  # (channels, bands, points)
    floor: np.ndarray  # the mean noise power under each point, of the same shape

    def find_peak_power(self, frequencies_hz: list[float], relative_tolerance: float) -> np.ndarray:
        """Return the highest power near any of `frequencies_hz`, as (channels, bands, 1)."""
        targets = np.array(frequencies_hz)
        distances = np.abs(self.hz[:, None] - targets) - relative_tolerance * targets
        is_near = (distances <= self.hz[1] / 2).any(axis=1)
        return self.power[..., is_near].max(axis=-1, keepdims=True, initial=0)

    def suppress_harmonics(
        self, fundamental_hz: float, relative_tolerance: float, max_power: float | np.ndarray
    ) -> Self:
        """Subtract the harmonics of `fundamental_hz` and their spectral leakage.

        `max_power` limits the power attributed to each.
        """
        nearest_hz = fundamental_hz * np.maximum(1, np.round(self.hz / fundamental_hz))
        distance_hz = np.maximum(np.abs(self.hz - nearest_hz) - relative_tolerance * nearest_hz, 0)
        distance_bins = distance_hz / (PADDING_FACTOR * self.hz[1])
        starts = np.flatnonzero(np.diff(nearest_hz, prepend=0))
        harmonic_power = self.power * (distance_bins <= 1 / PADDING_FACTOR / 2)
        peaks = np.minimum(np.maximum.reduceat(harmonic_power, starts, axis=-1), max_power)
        nearest_peak = np.repeat(peaks, np.diff(starts, append=len(self.hz)), axis=-1)
        # The leakage of a rectangular window stays under 1 / (π × distance).
        leakage = np.sqrt(nearest_peak) / np.maximum(np.pi * distance_bins, 1)
        return replace(self, power=np.maximum(np.sqrt(self.power) - leakage, 0) ** 2)

    def compute_modulation_depth(
        self, hz: np.ndarray, *, relative_width: float | np.ndarray, margin: float
    ) -> np.ndarray:
        """Return the depth (channels, bands, *hz.shape) within `hz` × (1 ± `relative_width`).

        The noise floor and `margin` of its standard errors are subtracted from the power.
        """
        half_width = np.maximum(relative_width * hz, PADDING_FACTOR * self.hz[1] / 2)
        low, centre, high = (
            np.clip(np.rint(frequency / self.hz[1]).astype(int), 0, len(self.hz) - 1)
            for frequency in (hz - half_width, hz, hz + half_width)
        )
        cumulative = np.cumsum(self.power - self.floor, axis=-1) / PADDING_FACTOR
        error = self.floor[..., centre] * np.sqrt((high - low) / PADDING_FACTOR)
        return np.asarray(
            np.sqrt(np.maximum(cumulative[..., high] - cumulative[..., low] - margin * error, 0))
        )


class WindowIndicators(NamedTuple):
    """The modulation depths of one window: inner race, outer race, ball and cage."""

    values: np.ndarray  # (4,), without shaft harmonics and hum
    masked: np.ndarray  # (4,), the races' depths with shaft harmonics and hum left in
    by_band: np.ndarray  # (channels, bands, 4), of which `values` are the best
    spectra: EnvelopeSpectra  # before any harmonic is suppressed


@dataclass(frozen=True)
class WindowAnalysis:
    """The measurements on one window of vibration."""

    samples: np.ndarray  # (channels, samples)
    sample_rate: float
    rpm: float  # as stated
    hum_hz: list[float]  # the mains and supply frequencies
    settings: EvidenceSettings

    @cached_property
    def speed(self) -> SpeedEstimate:
        """From the first harmonic alone if it is a peak, as bearing tones lie near the others."""
        settings, nominal_hz = self.settings, self.rpm / 60
        tolerance, duration_s = settings.speed_tolerance, self.samples.shape[-1] / self.sample_rate
        candidates_hz = nominal_hz * (1 + np.linspace(-tolerance, tolerance, CANDIDATE_COUNT))
        hum_hz = min(self.hum_hz, key=lambda hz: abs(hz - nominal_hz))
        power = self._fit_sinusoids(np.r_[candidates_hz, nominal_hz * (1 + FLOOR_OFFSETS)], hum_hz)
        floor = np.median(power[:, CANDIDATE_COUNT:], axis=1, keepdims=True)
        # The envelope comes second, as an inner race's sidebands can exceed the shaft's peak in it.
        for snr in np.split(divide_or_zero(power[:, :CANDIDATE_COUNT], floor), 2):
            index = snr.argmax() % CANDIDATE_COUNT
            if snr.max() < settings.clear_line or index in (0, CANDIDATE_COUNT - 1):
                continue
            hz = candidates_hz[index]
            error_hz = 1 / (duration_s * np.sqrt(snr.max()))  # of a tone's frequency, in noise
            if abs(hz - hum_hz) < 1 / duration_s:  # removing hum this close biases the peak away
                hz, error_hz = (hz + hum_hz) / 2, max(error_hz, abs(hz - hum_hz) / 2)
            return SpeedEstimate(hz, np.hypot(settings.speed_wander, error_hz / hz), True)
        (hz,) = refine_speed(
            self.samples[None],
            sample_rate=self.sample_rate,
            rpm=self.rpm,
            tolerance=tolerance,
            harmonics=settings.speed_harmonics,
            min_snr=settings.speed_min_snr,
        )
        return SpeedEstimate(hz, max(settings.speed_wander, abs(nominal_hz / hz - 1)), False)

    def is_running(self) -> bool:
        """Return whether the shaft's peak, or any other tone that is not hum, is present."""
        if self.speed.is_detected:
            return True
        taper, settings = np.hanning(self.samples.shape[-1]), self.settings
        power, step_hz = compute_power_spectrum(self.samples, taper, sample_rate=self.sample_rate)
        power, step_hz = power[:, ::PADDING_FACTOR], step_hz * PADDING_FACTOR
        hz = step_hz * np.arange(power.shape[-1])
        is_tone = (power > np.roll(power, 1, axis=-1)) & (power > np.roll(power, -1, axis=-1))
        for hum_hz in self.hum_hz:
            distance_hz = np.abs(hz - hum_hz * np.round(hz / hum_hz))
            is_tone &= distance_hz > step_hz + settings.mains_tolerance * hz
        floor = compute_moving_statistic(np.median, power, TONE_FLOOR_BINS)
        is_tone &= power > settings.tone_snr_factor * settings.clear_line * floor
        return bool(is_tone[:, TONE_FLOOR_BINS // 2 :].any())

    def compute_fault_indicators(self, orders: FaultOrders) -> WindowIndicators:
        """Return the modulation depths at the fault frequencies of the bearing `orders`."""
        settings, shaft_hz = self.settings, self.speed.frequency_hz
        max_order = (settings.harmonics + 0.5) * max(orders.bpfi, orders.bsf)
        max_hz = min((max_order + settings.floor_orders) * shaft_hz, self.sample_rate / 2)
        raw = self._compute_spectra(max_hz, floor_width_hz=settings.floor_orders * shaft_hz)
        without_shaft = raw.suppress_harmonics(shaft_hz, self.speed.relative_error, np.inf)
        residual = self._suppress_hum(without_shaft, raw)

        tolerance = settings.slip + (0 if self.speed.is_detected else settings.speed_tolerance / 2)
        speeds_hz = shaft_hz * (1 + np.linspace(-tolerance, tolerance, SLIP_CANDIDATE_COUNT))
        fault_hz = np.outer([orders.bpfi, orders.bpfo, orders.bsf], speeds_hz)
        # Looseness and unbalance raise all orders alike, whereas a fault exceeds its sidebands.
        sidebands = np.mean([self._measure_series(raw, fault_hz, k * shaft_hz) for k in (-1, 1)], 0)
        weights = [settings.inner_neighbour_share, *[settings.neighbour_share] * 2]
        series = self._measure_series(residual, fault_hz) - sidebands * weights
        cage = residual.compute_modulation_depth(
            np.outer([1, 2], orders.ftf * speeds_hz), relative_width=0, margin=settings.cage_margin
        )
        by_band = np.dstack([series, cage.max(axis=(-2, -1))])
        values = self._select_best(by_band)
        # In some bearings BSF equals a race's frequency. Without a cage peak, the race is at fault.
        is_ambiguous = any(abs(orders.bsf / race - 1) < 2 * tolerance for race in orders[:2])
        if is_ambiguous and values[CAGE_INDEX] < settings.cage_share * values[BALL_INDEX]:
            values[BALL_INDEX] = 0
        # A masked ball fault would still show its cage peak, so only the races count here.
        inner, outer, _ = self._select_best(self._measure_series(raw, fault_hz) - sidebands)
        return WindowIndicators(values, np.array([inner, outer, 0, 0]), by_band, raw)

    def detect_periodic_impacts(self) -> float:
        """Return the modulation depth of the strongest harmonic series in `impact_range_hz`."""
        settings, (low_hz, high_hz) = self.settings, self.settings.impact_range_hz
        raw = self._compute_spectra((settings.harmonics + 0.5) * high_hz, floor_width_hz=2 * low_hz)
        rates_hz = np.exp(np.arange(np.log(low_hz), np.log(high_hz), settings.smear))
        return float(
            self._select_best(self._measure_series(self._suppress_hum(raw, raw), rates_hz))
        )

    def _fit_sinusoids(self, hz: np.ndarray, hum_hz: float) -> np.ndarray:
        """Return the power (2 × channels, frequencies) of each channel, then of its envelope.

        Each frequency is fitted jointly with the hum, from which a two-pole motor's speed differs
        only by its slip.
        """
        rectified = np.abs(np.diff(self.samples, append=self.samples[:, -1:]))
        signals = np.vstack([self.samples, rectified])
        factor = max(1, int(self.sample_rate / hz.mean() / SAMPLES_PER_REVOLUTION))
        count = signals.shape[-1] // factor
        decimated = signals[:, : count * factor].reshape(len(signals), count, factor).mean(axis=-1)
        time_s, taper = np.arange(count) * factor / self.sample_rate, np.sqrt(np.hanning(count))
        basis = taper * np.exp(2j * np.pi * np.outer(np.r_[hum_hz, hz], time_s))
        basis /= np.linalg.norm(taper)
        hum, basis = basis[0], basis[1:]
        basis -= np.outer(basis @ hum.conj(), hum)
        coefficients = (taper * (decimated - decimated.mean(axis=-1, keepdims=True))) @ basis.T
        return np.asarray(np.abs(coefficients) ** 2 / (np.linalg.norm(basis, axis=-1) ** 2 + RIDGE))

    def _compute_spectra(self, max_hz: float, *, floor_width_hz: float) -> EnvelopeSpectra:
        duration_s = self.samples.shape[-1] / self.sample_rate
        hz = np.arange(0, max_hz, 1 / (PADDING_FACTOR * duration_s * (1 - 2 * TAPER_FRACTION)))
        spectra = iter_envelope_spectra(
            self.samples[None],
            sample_rate=self.sample_rate,
            bands=np.divide(self.settings.list_bands(self.sample_rate), self.sample_rate / 2),
            whitening_hz=self.settings.whitening_hz,
        )
        resampled = [interpolate_spectrum(power, hz[None] / step)[0] for power, step in spectra]
        power = np.stack(resampled, axis=1)
        median = compute_moving_statistic(np.median, power, floor_width_hz / hz[1])
        return EnvelopeSpectra(hz, power, MEAN_OVER_MEDIAN * median)

    def _suppress_hum(self, spectra: EnvelopeSpectra, raw: EnvelopeSpectra) -> EnvelopeSpectra:
        tolerance = self.settings.mains_tolerance
        for hz in self.hum_hz:
            max_power = self.settings.hum_ceiling * raw.find_peak_power([hz, 2 * hz], tolerance)
            spectra = spectra.suppress_harmonics(hz, tolerance, max_power)
        return spectra

    def _measure_series(
        self, spectra: EnvelopeSpectra, hz: np.ndarray, offset_hz: float = 0
    ) -> np.ndarray:
        """Return the geometric mean depth of the best two harmonics, (channels, bands, ...).

        `hz` is (..., candidates), and the best candidate counts. A single peak gives zero. So do
        harmonics 2 and 4 alone, which twice the frequency explains.
        """
        harmonics = np.arange(1, self.settings.harmonics + 1)
        depths = spectra.compute_modulation_depth(
            hz[..., None] * harmonics + offset_hz,
            relative_width=self.settings.smear * harmonics,
            margin=self.settings.series_margin,
        )
        pairs = np.array([pair for pair in combinations(harmonics, 2) if gcd(*pair) == 1])
        return np.sqrt(depths[..., pairs - 1].prod(axis=-1).max(axis=(-2, -1)))

    def _select_best(self, values: np.ndarray) -> np.ndarray:
        """Reduce (channels, bands, ...) to the best channel's mean over its best bands."""
        return self.settings.average_best_bands(values).max(axis=0, initial=0)
