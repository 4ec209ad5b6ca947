"""One window's order-tracked envelope spectrum, its shaft speed, and its signal quality."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from motordiag.bearing.parameters import AnalysisSettings
from motordiag.transforms.envelope import (
    TAPER_FRACTION,
    compute_band_envelopes,
    compute_envelope_kurtosis,
    make_tukey_window,
    trim_taper,
)
from motordiag.transforms.peaks import compute_power, estimate_noise_floor, find_peaks, is_sidelobe
from motordiag.transforms.speed import (
    SpeedEstimate,
    estimate_speed_ramp,
    is_hum,
    measure_speed,
    resample_to_angle,
)

WHITENING_HZ = 200  # the width over which the noise floor is taken to be flat
LOW_BAND_HZ = (100, 1000)
RESONANCE_BAND_HZ = (2000, 4000)  # where bearing housings ring, and every supported rate reaches
TRACKING_ORDERS = (0.6, 10)  # the speed is tracked on this part of the spectra
TRACKING_SAMPLES_PER_REVOLUTION = 32
USABLE_BAND_FRACTION = 0.75  # a band's envelope holds little above this fraction of its width
MIN_TONE_SNR, MIN_TONE_HZ = 50, 25  # a sensor's drift stands over the floor at lower frequencies
COMB_SEARCH_BINS = 0.7  # to each side: the error of a fundamental from the envelope spectrum
MIN_COMB_TONES, MIN_COMB_FRACTION = 6, 0.25  # of all tones; an inner race's sidebands are others
MAX_PEAK_COUNT = 120
MAIN_LOBE_BINS = 2  # to each side of a tone
MIN_SLIP_HZ = 0.1  # a shaft peak must be this much further from hum than the supply's tolerance


@dataclass(frozen=True)
class EnvelopeSpectrum:
    """Modulation depth in the band and channel in which each frequency stands out most.

    An envelope of 1 + m cos(2π f t) has the depth m at f, whatever the gain, rate and length.
    """

    step_hz: float
    resolution_hz: float
    power: np.ndarray  # (points,), the squared depth with its noise
    depths: np.ndarray  # (points,), without the noise: zero where nothing is significant
    peak_hz: np.ndarray  # (peaks,), strongest first
    peak_depths: np.ndarray
    speed: SpeedEstimate  # the window's mean
    ramp: float  # the change of speed over the window, as a fraction of the mean


@dataclass(frozen=True)
class SignalStatistics:
    """Each is the largest over the channels."""

    kurtosis: float  # spectral kurtosis of the most impulsive band
    resonance_db: float  # noise floor of RESONANCE_BAND_HZ over that of LOW_BAND_HZ
    high_frequency_fraction: float  # broadband power above LOW_BAND_HZ, over all power
    is_running: bool  # whether there is a shaft peak or another tone that is not hum or its leakage
    is_shaft_dominant: bool  # whether most of the power lies at shaft speed, and is not hum


def analyse_window(
    window: np.ndarray,
    *,
    sample_rate: float,
    nominal_hz: float,
    max_hz: float,
    hum_hz: tuple[float, ...],
    max_tone_snr: float,
    settings: AnalysisSettings,
) -> tuple[EnvelopeSpectrum, SignalStatistics, np.ndarray]:
    """Analyse float32 (channels, samples) of zero mean, up to an envelope frequency of `max_hz`.

    The last result marks the bins of the window's real FFT that were limited to `max_tone_snr`.
    """
    seconds = window.shape[-1] / sample_rate
    spectra = fft.rfft(window * _get_taper(window.shape[-1]))
    power = compute_power(spectra)
    floor = estimate_noise_floor(power, WHITENING_HZ * seconds)

    width_hz = max(settings.band_width_hz, max_hz / USABLE_BAND_FRACTION)
    first_bin = int(settings.lowest_hz * seconds)
    band_bins = min(int(width_hz * seconds), spectra.shape[-1] - first_bin)
    envelopes, kurtosis = [], []
    for spectrum, channel_floor in zip(spectra, floor, strict=True):
        bands = compute_band_envelopes(
            spectrum,
            channel_floor,
            first_bin=first_bin,
            band_bins=band_bins,
            max_snr=max_tone_snr,
        )
        kurtosis.append(compute_envelope_kurtosis(bands).max())
        bands = _decimate(bands, min_count=4 * max_hz * seconds)
        # The mean of the bands has less noise, where the impacts excite all of them.
        envelopes += [bands, bands.mean(axis=0, keepdims=True)]

    envelope_spectrum = _compute_tracked_spectrum(
        np.concatenate(envelopes) - 1,
        _extract_shaft_band(spectra, power, revolutions=nominal_hz * seconds),
        seconds=seconds * (1 - 2 * TAPER_FRACTION),
        nominal_hz=nominal_hz,
        max_hz=max_hz,
        settings=settings,
    )
    is_limited = np.any(power > max_tone_snr * floor, axis=0)
    is_limited[:first_bin] = False
    speed = envelope_spectrum.speed
    low, resonance = (
        np.median(floor[:, int(start * seconds) : int(stop * seconds) : 16], axis=1)
        for start, stop in (LOW_BAND_HZ, RESONANCE_BAND_HZ)
    )
    high_frequency_power = floor[:, int(LOW_BAND_HZ[1] * seconds) :].sum(axis=1)
    statistics = SignalStatistics(
        kurtosis=float(max(kurtosis)),
        resonance_db=float(10 * np.log10(np.max(resonance / low))),
        high_frequency_fraction=float(np.max(high_frequency_power / power.sum(axis=1))),
        is_running=any(
            _has_rotation_tone(channel_power, channel_floor, speed, seconds, hum_hz)
            for channel_power, channel_floor in zip(power, floor, strict=True)
        ),
        is_shaft_dominant=_is_shaft_dominant(power, speed, seconds, hum_hz),
    )
    return envelope_spectrum, statistics, is_limited


def has_harmonic_comb(is_tone: np.ndarray, fundamental_bins: float) -> bool:
    """Return whether the tones in a spectrum's (bins,) mask lie at multiples of a fundamental.

    Strictly periodic impacts make such a comb. A real bearing's is blurred by slip, or one
    among many tones. A carrier's sidebands are evenly spaced, but no multiples of their spacing.
    """
    candidates = fundamental_bins + np.linspace(-COMB_SEARCH_BINS, COMB_SEARCH_BINS, 141)
    harmonics = np.arange(1, int((len(is_tone) - 1) / candidates[-1]))
    count = is_tone[np.rint(np.outer(candidates, harmonics)).astype(int)].sum(axis=1).max()
    tone_count = np.count_nonzero(is_tone[1:] & ~is_tone[:-1])
    return bool(count >= max(MIN_COMB_TONES, MIN_COMB_FRACTION * tone_count))


def _has_rotation_tone(
    power: np.ndarray,
    floor: np.ndarray,
    speed: SpeedEstimate,
    seconds: float,
    hum_hz: tuple[float, ...],
) -> bool:
    """Return whether hum leaves a tone in one channel's (bins,) `power`, or `speed`, unexplained.

    The spectral leakage of hum at n bins from it is at most 1 / n of its strongest bin's amplitude.
    """
    amplitudes, min_amplitudes = np.sqrt(power), np.sqrt(MIN_TONE_SNR * floor)
    bins = np.flatnonzero(amplitudes > min_amplitudes)
    bins = bins[bins >= MIN_TONE_HZ * seconds]
    is_supply = is_hum(bins / seconds, hum_hz, tolerance_hz=MAIN_LOBE_BINS / seconds)
    hum_bins, bins = bins[is_supply], bins[~is_supply]
    hum_bins = hum_bins[np.argsort(-amplitudes[hum_bins])[:MAX_PEAK_COUNT]]
    if _is_asynchronous(speed, hum_hz):  # its peak has passed a threshold of its own
        shaft_bin = round(speed.frequency_hz * seconds)
        bins, min_amplitudes[shaft_bin] = np.append(bins, shaft_bin), 0
        hum_bins = hum_bins[np.abs(hum_bins - shaft_bin) > 1]  # the shaft's own main lobe
    leakage = np.max(amplitudes[hum_bins] / np.abs(bins[:, None] - hum_bins), axis=1, initial=0)
    return bool(np.any(amplitudes[bins] > min_amplitudes[bins] + leakage))


def _is_asynchronous(speed: SpeedEstimate, hum_hz: tuple[float, ...]) -> bool:
    """Return whether `speed` was measured at a frequency that is no harmonic of `hum_hz`."""
    tolerance_hz = MIN_SLIP_HZ + 2 * speed.relative_error * speed.frequency_hz
    is_supply = is_hum(np.array([speed.frequency_hz]), hum_hz, tolerance_hz=tolerance_hz)
    return speed.is_detected and not is_supply.any()


def _is_shaft_dominant(
    power: np.ndarray, speed: SpeedEstimate, seconds: float, hum_hz: tuple[float, ...]
) -> bool:
    """Return whether a channel of (channels, bins) has most of its power at a measured `speed`."""
    if not _is_asynchronous(speed, hum_hz):
        return False
    is_shaft = np.abs(np.arange(power.shape[-1]) - speed.frequency_hz * seconds) <= MAIN_LOBE_BINS
    return bool(np.any(2 * power[:, is_shaft].sum(axis=1) > power.sum(axis=1)))


@lru_cache(maxsize=2)
def _get_taper(count: int) -> np.ndarray:
    return make_tukey_window(count).astype(np.float32)


def _decimate(envelopes: np.ndarray, *, min_count: float) -> np.ndarray:
    """Average blocks of samples, so that a slow shaft's long window stays small."""
    factor = int(envelopes.shape[-1] / min_count)
    if factor < 2:
        return envelopes
    count = envelopes.shape[-1] // factor
    return envelopes[:, : count * factor].reshape(-1, count, factor).mean(axis=-1)


def _extract_shaft_band(
    spectra: np.ndarray, power: np.ndarray, *, revolutions: float
) -> np.ndarray:
    """Return the whitened TRACKING_ORDERS of each channel as (channels, samples)."""
    first, last = (int(order * revolutions) for order in TRACKING_ORDERS)
    white = spectra[:, :last] / np.sqrt(estimate_noise_floor(power[:, :last], max(revolutions, 24)))
    white[:, :first] = 0
    count = fft.next_fast_len(int(TRACKING_SAMPLES_PER_REVOLUTION * revolutions), real=True)
    return trim_taper(fft.irfft(white, count))


def _compute_tracked_spectrum(
    envelopes: np.ndarray,
    shaft_band: np.ndarray,
    *,
    seconds: float,
    nominal_hz: float,
    max_hz: float,
    settings: AnalysisSettings,
) -> EnvelopeSpectrum:
    """Both (rows, samples) arrays span `seconds`, each at its own rate."""
    revolutions, count = nominal_hz * seconds, envelopes.shape[-1]
    guide = fft.rfft(envelopes[np.vecdot(envelopes, envelopes).argmax()] + envelopes.mean(axis=0))
    first, last = (int(order * revolutions) for order in TRACKING_ORDERS)
    guide[:first] = 0
    guides = [
        shaft_band[shaft_band.var(axis=1).argmax()],
        fft.irfft(guide[:last], shaft_band.shape[-1]),
    ]
    ramp = estimate_speed_ramp(
        np.array(guides), revolutions=revolutions, max_ramp=settings.max_speed_ramp
    )
    if ramp:
        envelopes = resample_to_angle(envelopes, ramp, count)
        shaft_band = resample_to_angle(shaft_band, ramp, shaft_band.shape[-1])

    # No window function: order 3.04 must be resolved from 3 within a few dozen revolutions.
    size = fft.next_fast_len(2 * count, real=True)
    step_hz = count / size / seconds
    power = compute_power(fft.rfft(envelopes, size)[:, : int(max_hz / step_hz)])
    power *= np.float32((2 / count) ** 2)
    floor = estimate_noise_floor(power, max(2 * nominal_hz / step_hz, 128))
    excess = power - settings.min_peak_snr * floor
    best = excess.argmax(axis=0), np.arange(power.shape[-1])
    amplitudes, depths = np.sqrt(power[best]), np.sqrt(np.maximum(excess[best], 0))

    indices, positions = find_peaks(amplitudes)
    strongest = np.argsort(-depths[indices])[
        : min(MAX_PEAK_COUNT, np.count_nonzero(depths[indices]))
    ]
    indices, peak_hz = indices[strongest], positions[strongest] * step_hz
    is_peak = ~is_sidelobe(peak_hz * seconds, amplitudes[indices])

    hz = step_hz * np.arange(min(int(5 * nominal_hz / step_hz), power.shape[-1]))
    envelope_snr = (power[:, : len(hz)] / floor[:, : len(hz)]).max(axis=0)
    speed = measure_speed(
        np.array([_compute_shaft_snr(shaft_band, hz, seconds, nominal_hz), envelope_snr]),
        step_hz,
        resolution_hz=1 / seconds,
        nominal_hz=nominal_hz,
        tolerance=settings.speed_tolerance,
        mains_hz=settings.mains_hz,
    )
    return EnvelopeSpectrum(
        step_hz,
        1 / seconds,
        power[best],
        depths,
        peak_hz[is_peak],
        depths[indices][is_peak],
        speed,
        ramp,
    )


def _compute_shaft_snr(
    shaft_band: np.ndarray, hz: np.ndarray, seconds: float, nominal_hz: float
) -> np.ndarray:
    """Return the best channel's power over its noise floor at each of `hz`."""
    count = shaft_band.shape[-1]
    size = fft.next_fast_len(8 * count, real=True)
    step_hz = count / size / seconds
    spectra = fft.rfft(shaft_band * np.hanning(count).astype(np.float32), size)
    first, last = int(TRACKING_ORDERS[0] * nominal_hz / step_hz), int(hz[-1] / step_hz) + 2
    power = compute_power(spectra[:, first:last])
    snr = (power / estimate_noise_floor(power, max(nominal_hz / step_hz, 160))).max(axis=0)
    return np.asarray(np.interp(hz, step_hz * np.arange(first, first + len(snr)), snr))
