"""From the indicators of each window to a named part, `healthy`, or the reason to decline."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from motordiag.bearing.attribution import (
    SAME_ORDER_TOLERANCE,
    compute_part_depths,
    is_band_limited,
    is_cage_resolved,
    select_strongest_impacts,
)
from motordiag.bearing.parameters import DecisionSettings
from motordiag.bearing.recording import RecordingMeasurement, WindowMeasurement
from motordiag.bearing.series import Series

PART_NAMES = {"inner": "the inner race", "outer": "the outer race", "ball": "a ball"}
DEAD_SENSOR_REASON = "the signal is flat or stuck on a few values: check the sensor and its cable"
NOT_RUNNING_REASON = "there is only noise or hum, and no sign of a turning shaft: is the motor on?"


@dataclass(frozen=True)
class WindowDecision:
    """Each strength is an indicator over its limit."""

    window: WindowMeasurement
    part_strengths: dict[str, float]
    impacts: Series  # the strongest periodic ones, whether or not they fit a part
    impact_strength: float
    kurtosis_strength: float

    @property
    def parts(self) -> list[str]:
        """The parts that are over the limit."""
        return [part for part, strength in self.part_strengths.items() if strength >= 1]

    @property
    def strength(self) -> float:
        """That of the strongest part over the limit, or else of the strongest indicator."""
        others = () if self.parts else (self.impact_strength, self.kurtosis_strength)
        return max(*self.part_strengths.values(), *others)


@dataclass(frozen=True)
class Decision:
    label: str | None
    reason: str | None
    strength: float | None  # None if the signal is no broadband acceleration
    deciding: WindowDecision
    windows: list[WindowDecision]


def decide(
    recording: RecordingMeasurement,
    *,
    depth_limit: float,
    settings: DecisionSettings,
    non_acceleration_unit: str | None = None,
) -> Decision:
    """Decide on a recording that has at least one live window.

    Two consecutive windows name a part, however long the rest is quiet; so does one of at most
    two. `healthy` needs every window to be free of impacts, and a recording in which they would
    have shown.
    """
    windows = [_decide_window(window, depth_limit, settings) for window in recording.windows]
    named = [window for window in windows if window.parts]
    if len(windows) > 2:
        pairs = (pair for pair in pairwise(windows) if set(pair[0].parts) & set(pair[1].parts))
        named = [window for pair in pairs for window in pair]
    deciding = max(named or windows, key=lambda window: window.strength)
    # A part that a single window adds to a lasting fault does not put that fault in doubt.
    counts = {part: sum(part in window.parts for window in named) for part in PART_NAMES}
    parts = [part for part, count in counts.items() if 2 * count > max(counts.values())]
    if len(parts) == 1:
        deciding = max(named, key=lambda window: window.part_strengths[parts[0]])
        return Decision(parts[0], None, deciding.part_strengths[parts[0]], deciding, windows)
    if parts:
        names = " and ".join(PART_NAMES[part] for part in parts)
        conflict = f"the bearing looks faulty, but the impacts fit more than one part: {names}"
        if "ball" in parts and not is_cage_resolved(deciding.window, settings):
            conflict += "; record for longer to resolve the cage sidebands"
        return Decision(None, conflict, deciding.strength, deciding, windows)
    if reason := _check_bandwidth(recording, settings, non_acceleration_unit):
        return Decision(None, reason, None, deciding, windows)

    strength = deciding.strength
    periodic = max(windows, key=lambda window: window.impact_strength)
    if periodic.impact_strength >= settings.healthy_fraction:
        deciding, reason = periodic, _describe_periodic_impacts(periodic, recording, settings)
    elif reason := _check_quality(recording, settings):
        strength = periodic.impact_strength  # kurtosis is unreliable in such a recording
    else:
        reason = _check_roughness(recording, settings)
    return Decision(None if reason else "healthy", reason, strength, deciding, windows)


def _decide_window(
    window: WindowMeasurement, depth_limit: float, settings: DecisionSettings
) -> WindowDecision:
    depths = compute_part_depths(window, settings)
    impacts = select_strongest_impacts(window, settings)
    return WindowDecision(
        window,
        {part: depth / depth_limit for part, depth in depths.items()},
        impacts,
        impacts.depth / depth_limit,
        window.statistics.kurtosis / settings.kurtosis_limit,
    )


def _describe_periodic_impacts(
    decision: WindowDecision, recording: RecordingMeasurement, settings: DecisionSettings
) -> str:
    window, series, speed = decision.window, decision.impacts, decision.window.spectrum.speed
    subject = (
        f"periodic impacts at {series.order * speed.frequency_hz:.1f} Hz ({series.order:.2f} × "
        f"{'shaft speed' if speed.is_detected else 'the stated speed'})"
        f"{_describe_time(window, recording)}"
    )
    names = [
        name
        for name, matched in [
            *((PART_NAMES[part], matched) for part, matched in window.impacts.by_part.items()),
            ("the cage", window.impacts.cage),
        ]
        if matched.depth >= series.depth
        and abs(matched.order / series.order - 1) < SAME_ORDER_TOLERANCE
    ]
    if decision.parts:
        return f"{subject} fit {PART_NAMES[decision.parts[0]]}, but do not last: record again"
    if decision.impact_strength < 1:
        return (
            f"{subject} are too strong to clear the bearing and too weak to call it faulty: "
            "record again later, or nearer to the bearing"
        )
    if window.may_be_inverter(series.order):
        return f"{subject} may come from an inverter or from a bearing: give --supply-hz"
    if not recording.orders:
        sidebands = _describe_sidebands(series, settings)
        return f"{subject} {sidebands}: give --bpfo and --bpfi to name the part"
    if names and speed.is_detected:
        return (
            f"{subject} have the rate of {names[0]}, but lack the harmonics, sidebands or "
            "sharpness that would confirm it: check for looseness, and record again later"
        )
    if series.order == window.impacts.masked.order and not names:
        return (
            f"{subject} coincide with a shaft harmonic or supply hum, and with a race's "
            "frequency: record for longer or at another speed"
        )
    return f"{subject} match no given bearing frequency: check --rpm, --bpfo and --bpfi"


def _describe_sidebands(series: Series, settings: DecisionSettings) -> str:
    if series.cage_sideband_ratio > max(
        series.shaft_sideband_ratio, settings.min_cage_sideband_ratio
    ):
        return "have cage sidebands, like those of a ball"
    if series.shaft_sideband_ratio > settings.min_sideband_ratio:
        return "have shaft sidebands, like those of an inner race or a loose outer race"
    return "have no sidebands, like those of an outer race"


def _describe_time(window: WindowMeasurement, recording: RecordingMeasurement) -> str:
    is_whole = len(recording.windows) == 1
    return "" if is_whole else f" from {window.start_s:.1f} to {window.stop_s:.1f} s"


def _check_bandwidth(
    recording: RecordingMeasurement, settings: DecisionSettings, non_acceleration_unit: str | None
) -> str | None:
    """Return why the signal is no broadband acceleration, or None."""
    if non_acceleration_unit:
        return (
            f"a signal in {non_acceleration_unit} hides the impacts of most bearing faults: "
            "record acceleration"
        )
    narrowband = [
        window
        for window in recording.windows
        if is_band_limited(window, settings)
        or window.statistics.high_frequency_fraction < settings.min_high_frequency_fraction
    ]
    if not narrowband:
        return None
    # The spectrum of an unbalanced rotor's acceleration cannot be told from that of a velocity.
    if all(w.statistics.is_shaft_dominant and not is_band_limited(w, settings) for w in narrowband):
        return (
            "the peak at shaft speed dominates the signal, and under "
            f"{settings.min_high_frequency_fraction:.1%} of the power is broadband above 1 kHz: "
            "check for unbalance, or record unfiltered acceleration if this is a velocity"
        )
    return (
        "the signal has almost no broadband power above 1 kHz, like a current, a velocity or "
        "a low-pass filtered signal: record unfiltered acceleration"
    )


def _check_quality(recording: RecordingMeasurement, settings: DecisionSettings) -> str | None:
    """Return why a fault might not have shown in this recording, or None."""
    min_seconds = max(
        settings.healthy_min_seconds, settings.healthy_min_revolutions / recording.nominal_hz
    )
    clipped_fraction = max(window.clipped_fraction for window in recording.windows)
    if recording.dead_window_count:
        return "the signal is flat for part of the recording: check the sensor and its cable"
    if clipped_fraction > settings.max_clipped_fraction:
        return (
            f"{clipped_fraction:.1%} of the samples are clipped, which removes impacts: "
            "lower the gain or widen the input range"
        )
    if recording.seconds < min_seconds:
        return (
            f"{recording.seconds:.2g} s is too short to clear a bearing: record at least "
            f"{min_seconds:.2g} s"
        )
    if np.mean([window.statistics.is_running for window in recording.windows]) < 0.5:
        return NOT_RUNNING_REASON
    return None


def _check_roughness(recording: RecordingMeasurement, settings: DecisionSettings) -> str | None:
    """Return what suggests damage although nothing repeats at a bearing's rate, or None."""
    impulsive = max(recording.windows, key=lambda window: window.statistics.kurtosis)
    if impulsive.statistics.kurtosis > settings.max_healthy_kurtosis:
        return (
            f"impacts{_describe_time(impulsive, recording)} (spectral kurtosis "
            f"{impulsive.statistics.kurtosis:.1f}, over {settings.max_healthy_kurtosis:g}) repeat "
            "at no bearing frequency: look for a damaged ball, poor lubrication or looseness"
        )
    resonance_db = np.median([window.statistics.resonance_db for window in recording.windows])
    if resonance_db > settings.max_resonance_db:
        return (
            f"the noise at 2 to 4 kHz is {resonance_db:.0f} dB over that below 1 kHz, as a rough "
            "bearing's is, but shows no impacts: compare it with an earlier recording"
        )
    return None
