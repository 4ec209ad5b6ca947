"""Which part of a bearing explains one window's impacts, judged by their order and sidebands."""

from dataclasses import replace

from motordiag.bearing.parameters import DecisionSettings
from motordiag.bearing.recording import WindowMeasurement
from motordiag.bearing.series import PARTS, ImpactIndicators, Series

SINGLE_PEAK_WEIGHT = 0.5  # against a series, whose second harmonic is about half its first
EQUAL_DEPTH_RATIO = 0.95  # two readings of one series differ by less
OVERTONE_TOLERANCE = 0.01
SAME_ORDER_TOLERANCE = 0.01
# A series this near to a shaft harmonic or hum, and this much weaker, may be a fragment of it.
FRAGMENT_TOLERANCE, FRAGMENT_DEPTH_RATIO = 0.02, 0.8


def compute_part_depths(window: WindowMeasurement, settings: DecisionSettings) -> dict[str, float]:
    """Return the modulation depth that each of PARTS explains, before the limit is applied.

    A part explains a series that dominates the spectrum, lies at its order, and has its sidebands.
    """
    impacts, speed = window.impacts, window.spectrum.speed
    depths = dict.fromkeys(PARTS, 0.0)
    # Without a shaft peak, strong peaks below the series mean that the stated speed is wrong.
    is_speed_plausible = speed.is_detected or impacts.low_depth < impacts.strongest.depth / 2
    if not impacts.by_part or not is_speed_plausible or is_band_limited(window, settings):
        return depths
    for part, series in impacts.by_part.items():
        depth = _discount_sidebands(series, settings, is_inner=part == "inner")
        if part != "inner" and window.may_be_inverter(series.order):
            depth = 0 if window.is_phase_locked else depth / settings.inverter_factor
        elif not _is_impulsive(window, settings):
            depth /= settings.smooth_factor
        if _is_dominant(series, impacts, settings) and _fits_part(part, window, settings):
            depths[part] = depth
    # A damaged ball skids and strikes irregularly, so its series is often absent. Its impacts
    # still come in bursts, at the cage frequency.
    if window.statistics.kurtosis > settings.max_healthy_kurtosis and impacts.cage.depth > max(
        2 * impacts.strongest.depth, impacts.high_depth
    ):
        depths["ball"] = max(depths["ball"], SINGLE_PEAK_WEIGHT * impacts.cage.depth)
    # Either way a ball is known by the cage, which turns too slowly to resolve in a short window.
    is_resolved = is_cage_resolved(window, settings)
    if not speed.is_detected or not is_resolved:
        # The ball cannot be named then, but a race at its order must not be named in its place.
        ball_order = impacts.by_part["ball"].order
        is_possible = not is_resolved or _fits_part("ball", window, settings)
        race_depths = [
            depths[race]
            for race in ("inner", "outer")
            if abs(impacts.by_part[race].order - ball_order) < SAME_ORDER_TOLERANCE * ball_order
        ]
        depths["ball"] = max(race_depths, default=0.0) if is_possible else 0.0
    return {part: _discount_clipping(depth, window) for part, depth in depths.items()}


def select_strongest_impacts(window: WindowMeasurement, settings: DecisionSettings) -> Series:
    """Return the strongest periodic modulation that could be a bearing's, whatever its order."""
    impacts = window.impacts
    # Smooth modulation at an order that the bearing does not have is normal for a drive.
    is_smooth = impacts.by_part and not _is_impulsive(window, settings)
    weight = 1 / settings.smooth_factor if is_smooth else 1
    strongest = max(
        *(
            series
            for part, series in impacts.by_part.items()
            if part != "ball" or _fits_part(part, window, settings)
        ),
        replace(impacts.strongest, depth=weight * impacts.strongest.depth),
        replace(impacts.masked, depth=_discount_sidebands(impacts.masked, settings)),
        replace(impacts.peak, depth=weight * SINGLE_PEAK_WEIGHT * impacts.peak.depth),
        impacts.cage,
        key=lambda series: series.depth,
    )
    return replace(strongest, depth=_discount_clipping(strongest.depth, window))


def is_band_limited(window: WindowMeasurement, settings: DecisionSettings) -> bool:
    """Return whether the demodulated bands hold little but a low-pass filter's leakage."""
    return window.statistics.resonance_db < settings.min_resonance_db


def is_cage_resolved(window: WindowMeasurement, settings: DecisionSettings) -> bool:
    """Return whether the window spans `min_ball_revolutions`, as cage sidebands require."""
    spectrum = window.spectrum
    return spectrum.speed.frequency_hz / spectrum.resolution_hz >= settings.min_ball_revolutions


def _fits_part(part: str, window: WindowMeasurement, settings: DecisionSettings) -> bool:
    impacts, series = window.impacts, window.impacts.by_part[part]
    if part == "inner":  # the defect passes through the load zone once per revolution
        return series.shaft_sideband_ratio >= settings.min_sideband_ratio
    if part == "ball":  # the cage carries it through the load zone
        min_ratio = max(settings.min_cage_sideband_ratio, 2 * series.shaft_sideband_ratio)
        return series.cage_sideband_ratio >= min_ratio
    # BPFI + BPFO is the number of balls, so an inner race has a sideband at BPFO.
    rivals = [impacts.by_part["inner"]]
    if impacts.masked.order > (1 + 5 * FRAGMENT_TOLERANCE) * series.order:  # a masked inner race
        rivals.append(impacts.masked)
    inner_depth = max(_discount_sidebands(rival, settings, is_inner=True) for rival in rivals)
    return (
        series.depth >= EQUAL_DEPTH_RATIO * impacts.strongest.depth
        and _discount_sidebands(series, settings) >= inner_depth
    )


def _is_dominant(series: Series, impacts: ImpactIndicators, settings: DecisionSettings) -> bool:
    """Return whether `series` is nearly the strongest, and no part of a stronger one."""
    strongest, masked = impacts.strongest, impacts.masked
    multiple = series.order / strongest.order if strongest.depth > series.depth else 1
    is_overtone = multiple > 1.5 and abs(multiple / round(multiple) - 1) < OVERTONE_TOLERANCE
    is_fragment = (
        abs(masked.order - series.order) < FRAGMENT_TOLERANCE * series.order
        and series.depth < FRAGMENT_DEPTH_RATIO * masked.depth
    )
    is_strong = series.depth >= settings.min_dominance * strongest.depth
    return is_strong and not is_overtone and not is_fragment


def _is_impulsive(window: WindowMeasurement, settings: DecisionSettings) -> bool:
    return window.statistics.kurtosis > settings.max_smooth_kurtosis


def _discount_sidebands(
    series: Series, settings: DecisionSettings, *, is_inner: bool = False
) -> float:
    """Looseness and unbalance raise all orders alike; a fault stands over its sidebands."""
    allowed = settings.max_inner_sideband_ratio if is_inner else settings.max_sideband_ratio
    return series.depth * min(max(1 + allowed - series.shaft_sideband_ratio, 0), 1)


def _discount_clipping(depth: float, window: WindowMeasurement) -> float:
    """Clipping mixes the machine's tones, which modulates the envelope without any impact."""
    return depth * (1 - window.clipped_fraction)
