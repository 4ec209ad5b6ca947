"""The signature features of waveforms, with one function per feature family.

Stored models select columns by name, so the strings here are part of the model format.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from motordiag.layout import Facts, Sensor, SignalLayout
from motordiag.studies.methods.parameters import EnvelopeParams, SignalFeatureParams
from motordiag.transforms.envelope import iter_envelope_spectra
from motordiag.transforms.fault_frequencies import compute_sideband_frequencies
from motordiag.transforms.spectrum import (
    BandLevels,
    Spectrum,
    amplitude_to_db,
    compute_band_edges,
    compute_moving_statistic,
    compute_sequence_components,
    divide_or_zero,
    interpolate_spectrum,
)
from motordiag.transforms.speed import estimate_shaft_speed

type Columns = Iterator[tuple[str, np.ndarray]]  # each a name, and one value per window

POINTS_PER_ORDER = 100  # of the envelope spectrum
SEARCH_STEP_ORDERS = 0.005  # between the candidates for another bearing's fault frequency
FALLBACK_SHAFT_HZ = 50  # scales the envelope spectrum's axis when `rpm` is unknown
ENVELOPE_FEATURE_NAMES = {
    "bpfo": "outer race lines",
    "bpfi": "inner race lines",
    "bsf": "ball hump",
    "other": "lines of another bearing",
}


@dataclass(frozen=True)
class SignalContext:
    """Some windows of one recording, and the measurements that several families share."""

    windows: np.ndarray  # (windows, channels, samples)
    layout: SignalLayout
    facts: Facts
    params: SignalFeatureParams

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.from_windows(self.windows, sample_rate=self.layout.sample_rate)

    @cached_property
    def band_levels(self) -> BandLevels:
        return BandLevels.from_windows(self.windows, band_count=self.params.bands)

    @cached_property
    def shaft_hz(self) -> np.ndarray:
        """(windows,), refined from vibration alone: elsewhere the supply looks like a harmonic."""
        indices = self.select_channels("vibration") or self.select_channels(None)
        if not (self.facts.rpm and indices):
            return np.full(len(self.windows), (self.facts.rpm or np.nan) / 60)
        return estimate_shaft_speed(
            np.abs(self.spectrum.phasors[:, indices]) ** 2,
            self.spectrum.step_hz,
            rpm=self.facts.rpm,
            tolerance=self.params.speed_tolerance,
            harmonics=self.params.speed_harmonics,
            min_snr=self.params.speed_min_snr,
        )

    @cached_property
    def supply_hz(self) -> np.ndarray:
        """(windows,), as stated, or else the highest peak of the possibly electrical channels."""
        select = self.select_channels
        indices = select("current") or select("flux") or select(None)
        if indices and not self.facts.supply_hz:
            return self.spectrum.find_peak_frequency(indices)
        return np.full(len(self.windows), self.facts.supply_hz or np.nan)

    @cached_property
    def fault_orders(self) -> dict[str, float]:
        """Those of `bpfo`, `bpfi` and `bsf` that are known."""
        return self.facts.model_dump(include={"bpfo", "bpfi", "bsf"}, exclude_none=True)

    def select_channels(self, sensor: Sensor | None) -> list[int]:
        """Return the indices of the channels of `sensor`."""
        return [i for i, channel in enumerate(self.layout.channels) if channel.sensor == sensor]

    def split_channels(self, name: str, values: np.ndarray) -> Columns:
        """Yield one column per channel of `values` (windows, channels)."""
        for channel, column in zip(self.layout.channels, values.T, strict=True):
            yield f"{channel.name} {name}", column

    def split_bands(self, values: np.ndarray) -> Columns:
        """Yield each band's frequency range and its slice of `values` (..., bands)."""
        edges_hz = compute_band_edges(self.params.bands) * self.layout.sample_rate / 2
        for index, (low, high) in enumerate(pairwise(edges_hz)):
            yield f"{low:.5g}-{high:.5g} Hz", values[..., index]

    def iter_order_spectra(self) -> Iterator[np.ndarray]:
        """Yield each band's log-envelope power (windows, channels, points), by shaft order."""
        params = self.params.envelope
        max_fault_order = max([*self.fault_orders.values(), list_other_orders(params)[-1]])
        max_order = (params.harmonics + params.ball_background[1]) * max_fault_order
        orders = np.arange(np.ceil(max_order + 1) * POINTS_PER_ORDER) / POINTS_PER_ORDER
        shaft_hz = np.nan_to_num(self.shaft_hz, nan=FALLBACK_SHAFT_HZ)
        for power, step_hz in iter_envelope_spectra(
            self.windows,
            sample_rate=self.layout.sample_rate,
            bands=params.bands,
            whitening_hz=params.whitening_hz,
            log_knee=params.log_knee,
            dtype=np.complex64,
        ):
            yield interpolate_spectrum(power, np.outer(shaft_hz / step_hz, orders))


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
    windows: np.ndarray, layout: SignalLayout, facts: Facts, params: SignalFeatureParams
) -> tuple[np.ndarray, np.ndarray]:
    """Return the envelope spectrum from which `featurize` reads the `envelope/` features.

    The results are the frequencies in Hz (points,) and the log-envelope's power (channels, points).
    The power is averaged by shaft order over the bands and the windows, and the axis is that of
    their mean shaft speed. Without `rpm` those features are NaN, but the spectrum is still valid.
    """
    context = SignalContext(windows, layout, facts, params)
    power = np.mean(list(context.iter_order_spectra()), axis=(0, 1))
    shaft_hz = np.nan_to_num(context.shaft_hz.mean(), nan=FALLBACK_SHAFT_HZ)
    hz = np.arange(power.shape[-1]) * shaft_hz / POINTS_PER_ORDER
    is_sampled = hz <= layout.sample_rate / 2
    return hz[is_sampled], power[:, is_sampled]


def compute_unbalance_features(context: SignalContext) -> Columns:
    """Yield the 1x amplitude over speed squared, which an unbalance keeps at any speed."""
    ratios = np.abs(context.spectrum.get_phasors(context.shaft_hz)) / context.shaft_hz[:, None] ** 2
    yield "log shaft speed", np.log(context.shaft_hz)
    for sensor in dict.fromkeys(channel.sensor for channel in context.layout.channels):
        # The direction of the frame's response changes with speed, so all axes are combined.
        ratio = np.linalg.norm(ratios[:, context.select_channels(sensor)], axis=1)
        name = f"{sensor or 'signal'} 1x per speed squared"
        yield name, ratio
        yield f"{name}, root", np.sqrt(ratio)
        yield f"{name} in dB", amplitude_to_db(ratio)


def compute_envelope_features(context: SignalContext) -> Columns:
    """Yield the bearing fault indicators of `_measure_order_spectrum`, averaged over the bands."""
    features = {}
    if context.facts.rpm and context.fault_orders:
        by_band = [
            _measure_order_spectrum(power, context.fault_orders, context.params.envelope)
            for power in context.iter_order_spectra()
        ]
        features = {key: np.mean([band[key] for band in by_band], axis=0) for key in by_band[0]}
    unknown = np.full(context.windows.shape[:2], np.nan)
    for key, name in ENVELOPE_FEATURE_NAMES.items():
        yield from context.split_channels(name, features.get(key, unknown))


def compute_sequence_features(context: SignalContext) -> Columns:
    """Yield the positive sequence in dB, and the negative over the positive, of three currents."""
    indices = context.select_channels("current") or context.select_channels(None)
    if len(indices) == 3:
        phasors = context.spectrum.get_phasors(context.supply_hz)[:, indices]
        positive, negative = compute_sequence_components(phasors)
        yield "positive", amplitude_to_db(positive)
        yield "negative size", np.abs(negative)
        yield "negative in phase", negative.real
        yield "negative in quadrature", negative.imag


def compute_sideband_levels(context: SignalContext) -> Columns:
    """Yield each fault sideband's level (windows, channels) in dB relative to the supply's."""
    frequencies = [
        compute_sideband_frequencies(supply_hz, shaft_hz, context.facts)
        for supply_hz, shaft_hz in zip(context.supply_hz, context.shaft_hz, strict=True)
    ]
    carrier_db = amplitude_to_db(context.spectrum.get_phasors(context.supply_hz))
    for name in frequencies[0]:
        phasors = context.spectrum.get_phasors(np.array([window[name] for window in frequencies]))
        yield name, amplitude_to_db(phasors) - carrier_db


def list_other_orders(params: EnvelopeParams) -> np.ndarray:
    """Return the candidates (orders,) for another bearing's fault frequency."""
    return np.arange(*params.other_orders, SEARCH_STEP_ORDERS)


def measure_ball_hump(
    read_power: Callable[[np.ndarray], np.ndarray], bsf: float, params: EnvelopeParams
) -> np.ndarray:
    """Return log(1 + the amplitude around the harmonics of `bsf` over that to either side).

    `read_power` maps orders (harmonics, points) to power (..., harmonics, points). The result has
    the shape (...).
    """
    harmonics, (near, far) = np.arange(1, params.harmonics + 1)[:, None], params.ball_background
    hump, background = (
        np.sqrt(read_power(bsf * (harmonics + offsets))).mean(axis=(-2, -1))
        for offsets in (
            np.linspace(*params.ball_hump, 61),
            np.r_[np.linspace(-far, -near, 40), np.linspace(near, far, 40)],
        )
    )
    return np.asarray(np.log1p(divide_or_zero(hump, background)))


def _compute_sideband_features(context: SignalContext) -> Columns:
    for name, levels in compute_sideband_levels(context):
        yield from context.split_channels(name, levels)


def _compute_transfer_features(context: SignalContext) -> Columns:
    """Yield the gain and phase from each channel to the next two, as in a triaxial sensor."""
    levels = context.band_levels.background
    for (i, first), (j, second) in combinations(enumerate(context.layout.channels), 2):
        if j - i <= 2 and first.sensor == second.sensor:
            phase = context.band_levels.compute_cross_phase(i, j)
            gain = levels[:, i] - levels[:, j]
            components = {"gain": gain, "in phase": phase.real, "in quadrature": phase.imag}
            for component, values in components.items():
                for band, column in context.split_bands(values):
                    yield f"{first.name} to {second.name} {band} {component}", column


def _compute_harmonic_features(context: SignalContext, hz: np.ndarray, name: str) -> Columns:
    for k in range(1, context.params.harmonics + 1):
        levels = amplitude_to_db(context.spectrum.get_phasors(k * hz))
        yield from context.split_channels(f"{k}x {name}", levels)


def _split_band_levels(context: SignalContext, levels: np.ndarray) -> Columns:
    for band, values in context.split_bands(levels):
        yield from context.split_channels(band, values)


def _iter_columns(context: SignalContext) -> Columns:
    families = {
        "unbalance": compute_unbalance_features(context),
        "orders": _compute_harmonic_features(context, context.shaft_hz, "shaft"),
        "envelope": compute_envelope_features(context),
        "sequence": compute_sequence_features(context),
        "supply": _compute_harmonic_features(context, context.supply_hz, "supply"),
        "sidebands": _compute_sideband_features(context),
        "energy": _split_band_levels(context, context.band_levels.energy),
        "background": _split_band_levels(context, context.band_levels.background),
        "transfer": _compute_transfer_features(context),
    }
    for family, columns in families.items():
        yield from ((f"{family}/{name}", values) for name, values in columns)


def _measure_order_spectrum(
    power: np.ndarray, fault_orders: dict[str, float], params: EnvelopeParams
) -> dict[str, np.ndarray]:
    """Return logarithmic indicators (windows, channels) of one band's envelope spectrum.

    bpfo, bpfi  the harmonics of a race's fault frequency over the noise floor
    bsf         the humps that a skidding ball leaves at its harmonics, over their background
    other       the best harmonic series that neither this bearing nor the shaft explains
    """
    harmonics = np.arange(1, params.harmonics + 1)[:, None]
    floor = compute_moving_statistic(np.median, power, POINTS_PER_ORDER)
    log_snr = np.log1p(divide_or_zero(power, floor))

    def interpolate(spectra: np.ndarray, points: np.ndarray) -> np.ndarray:
        return interpolate_spectrum(spectra, np.broadcast_to(points, (len(power), *points.shape)))

    def measure_series(orders: np.ndarray) -> np.ndarray:
        return interpolate(log_snr, POINTS_PER_ORDER * harmonics * orders).mean(axis=-2)

    def read_power(orders: np.ndarray) -> np.ndarray:
        return interpolate(power, POINTS_PER_ORDER * orders)

    features = {}
    other_orders = list_other_orders(params)
    is_explained = np.abs(other_orders - other_orders.round()) < params.shaft_margin
    for key, order in fault_orders.items():
        is_explained |= np.abs(other_orders / order - 1) < params.slip_margin * params.slip
        if key == "bsf":
            features[key] = measure_ball_hump(read_power, order, params)
        else:
            candidates = order * (1 + np.linspace(-params.slip, params.slip, 21))
            features[key] = measure_series(candidates).max(axis=-1)
    features["other"] = (measure_series(other_orders) * ~is_explained).max(axis=-1)
    return features
