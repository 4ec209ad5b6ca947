"""What moved against the baseline, in a vibration analyst's terms."""

from dataclasses import dataclass, replace
from math import hypot

from motordiag.assessment.indicators import IndicatorKey, Kind
from motordiag.assessment.severity import ORDER_CAUSES
from motordiag.assessment.signals import format_channel

MAX_LISTED_CHANGES = 3
HIGH_BAND_HZ = 1000  # above it, friction and impacts dominate a motor's vibration
# Each kind's name, in which {} is its frequency or number, and the usual causes of its rise.
DESCRIPTIONS: dict[Kind, tuple[str, str]] = {
    "order": ("{}×", ""),
    "kurtosis": ("Kurtosis", "impacts, as from a bearing defect or looseness"),
    "band": ("Band at {} Hz", "looseness, a resonance or a worn bearing"),
    "overall": ("Overall level", "general wear, or another mounting of the sensor"),
    "negative_sequence": ("Negative sequence", "a stator short or an unbalanced supply"),
    "sideband": (
        "Sidebands {} Hz from the supply line",
        "rotor bars, eccentricity or an oscillating load",
    ),
    "supply_harmonic": ("Supply harmonic {}", "a winding fault or a distorted supply"),
    "current_band": ("Lines near {} Hz", "rotor asymmetry, eccentricity or a bearing"),
    "supply": ("Supply line", "more load, or a winding fault"),
    "hottest": ("Hottest area", "overload, poor cooling, a bearing or a winding fault"),
    "mean_temperature": ("Mean of the heating areas", "overload or poor cooling"),
}
HIGH_BAND_CAUSE = "bearing wear, poor lubrication or rubbing"
THERMAL_KINDS: tuple[Kind, ...] = ("hottest", "mean_temperature")


@dataclass(frozen=True, slots=True)
class Change:
    """One indicator against its baseline. The first three are in the indicator's unit."""

    value: float
    difference: float  # from the baseline's median
    deviation: float  # the baseline's standard deviation
    score: float  # in standard deviations, with a decrease weighted down


def describe_changes(
    changes: dict[IndicatorKey, Change], *, min_score: float, rpm: float | None
) -> str:
    """Return a sentence for each of the largest distinct changes with a score over `min_score`."""
    flagged = [key for key, change in changes.items() if change.score > min_score]
    flagged.sort(key=lambda key: changes[key].score, reverse=True)
    orders = [key for key in flagged if key.kind == "order"]

    def is_explained(band: IndicatorKey) -> bool:
        # A shaft order also moves the bands that hold it or its skirts.
        return any(
            order.channel == band.channel
            and (not rpm or 1 / 4 < band.index / (order.index * rpm / 60) < 4)
            and abs(changes[band].difference) < abs(changes[order].difference) + 3
            for order in orders
        )

    groups: dict[tuple[Kind, str], list[IndicatorKey]] = {}
    for key in flagged:
        if key.kind != "band" or not is_explained(key):
            groups.setdefault((key.kind, _get_cause(key)), []).append(key)
    specific = [keys for (kind, _), keys in groups.items() if kind != "overall"]
    has_several_channels = len({key.channel for key in changes}) > 1
    sentences = []
    for keys in specific[:MAX_LISTED_CHANGES] or groups.values():
        # Neighbouring bands change alike through their skirts; the strongest holds the source.
        similar = [
            key
            for key in keys
            if key.channel == keys[0].channel and changes[key].score > 0.8 * changes[keys[0]].score
        ]
        key = max(similar, key=lambda key: changes[key].value)
        sentences.append(
            _describe_change(
                key, changes, f" on {format_channel(key.channel)}" * has_several_channels
            )
        )
    return " ".join(sentences)


def _get_cause(key: IndicatorKey) -> str:
    if key.kind == "order":
        return list(ORDER_CAUSES.values())[int(key.index) - 1]
    is_high_band = key.kind == "band" and key.index > HIGH_BAND_HZ
    return HIGH_BAND_CAUSE if is_high_band else DESCRIPTIONS[key.kind][1]


def _describe_change(key: IndicatorKey, changes: dict[IndicatorKey, Change], location: str) -> str:
    subject = DESCRIPTIONS[key.kind][0].format(f"{float(f'{key.index:.2g}'):g}")
    if key.kind == "negative_sequence":
        distance = hypot(*(changes[replace(key, index=index)].difference for index in (0, 1)))
        return f"{subject} moved by {distance:.1f} percentage points: {_get_cause(key)}."
    difference = changes[key].difference
    amount = f"{abs(difference):.0f} {'K' if key.kind in THERMAL_KINDS else 'dB'}{location}"
    if difference < 0:
        return f"{subject} down {amount}: a repair, another load or a moved sensor."
    return f"{subject} up {amount}: {_get_cause(key)}."
