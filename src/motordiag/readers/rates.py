"""Sample rates with their provenance, and the rates and shaft speeds that metadata state."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from motordiag.errors import MotordiagError
from motordiag.readers.vocabulary import (
    RATE_NAME,
    RATE_UNITS,
    RPM_UNIT,
    SHORT_RATE_NAME,
    STEP_NAME,
    TIME_UNITS,
    normalize_name,
    split_unit,
)

# A number without a unit is taken as seconds or hertz only if that gives a rate in this range.
# Milliseconds taken as seconds fall below it, and day numbers above it.
MIN_PLAUSIBLE_HZ, MAX_PLAUSIBLE_HZ = 100, 2e6
MAX_EXACT_ERROR = 0.005  # the relative uncertainty up to which a rate counts as exact
_AGREEMENT_TOLERANCE = 0.02

_QUANTITY = re.compile(r"\s*([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)\s*((?:[^\W\d]|/)*)\s*")
_MAYBE_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DIGIT_GROUP_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_SPEED_KEY = re.compile(
    r"(motor|shaft|rotor|rotation(al)?|actual|measured)?(speed|n|drehzahl)?(rpm)?"
)


class Rate(NamedTuple):
    """A sample rate in Hz and its source. If `hz` is None, `source` gives the reason."""

    hz: float | None = None
    source: str | None = None
    is_exact: bool = False


def compute_rate_from_step(step: float) -> float:
    """Return the rate in Hz for `step` in seconds, which files often state to six digits only."""
    if not 0 < step < math.inf:
        raise MotordiagError(f"states a sample interval of {step} s. Export it again.")
    rate = round_within_tolerance(1 / step, tolerance=5e-6)
    return rate if rate.is_integer() else 1 / step


def parse_step(text: str, source: str, seconds_per_unit: float = 1) -> Rate:
    """Return the rate for a printed sample interval, exact only if it has enough digits.

    `0.000020` stands for any rate from 48.8 to 51.3 kHz, whereas `2.00000E-5` is 50 kHz.
    """
    step = Decimal(text.replace(",", "."))
    hz = compute_rate_from_step(float(step) * seconds_per_unit)
    is_exact = 0.5 * 10.0 ** int(step.as_tuple().exponent) <= MAX_EXACT_ERROR * float(step)
    return Rate(hz, source if is_exact else f"{source}, which may be rounded", is_exact)


def find_stated_rate(metadata: Iterable[tuple[str, object]]) -> Rate:
    """Return the rate that (key, value) pairs state, or none if two of them disagree.

    A value is a number, or text such as `25.6 kHz`. Other keys and values are ignored.
    """
    parsed = [rate for key, value in metadata if (rate := _parse_stated_rate(key, value)).source]
    rates = [rate for rate in parsed if rate.hz]
    best = max(rates or parsed, key=lambda rate: rate.is_exact, default=Rate())
    for rate in rates:
        tolerance = _AGREEMENT_TOLERANCE if rate.is_exact else 0.1
        if not math.isclose(rate.hz or 0, best.hz or 0, rel_tol=tolerance):
            return Rate(
                None, f"{best.source} gives {best.hz:g} Hz, but {rate.source} {rate.hz:g} Hz"
            )
    return best


def find_stated_rpm(metadata: Iterable[tuple[str, object]]) -> float | None:
    """Return the shaft speed in rpm that (key, value) pairs state, or None if it is ambiguous.

    The key or the value must name the unit. Keys such as `rated_rpm` and `max_rpm` are ignored.
    """
    speeds = set()
    for key, value in metadata:
        heading, key_unit = split_unit(key)
        name = normalize_name(heading)
        if not (name and _SPEED_KEY.fullmatch(name) and (match := _match_quantity(value))):
            continue
        if RPM_UNIT.fullmatch(key_unit or match[2] or name[-3:]):
            is_ambiguous = isinstance(value, str) and _MAYBE_GROUPED.fullmatch(match[1])
            speeds.add(0 if is_ambiguous else abs(float(match[1].replace(",", "."))))
    return (speeds.pop() or None) if len(speeds) == 1 else None


def _match_quantity(value: object) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(_DIGIT_GROUP_SPACE.sub("", str(value).casefold()))


def reconcile_rates(stated: Rate, measured: Rate) -> Rate:
    """Return the more reliable of the metadata's and the time column's rate, or raise."""
    if stated.hz is None or measured.hz is None:
        return stated if stated.hz is not None or not measured.source else measured
    # A step that is rounded to one digit can be wrong by a third.
    if not stated.is_exact and math.isclose(stated.hz, measured.hz, rel_tol=0.35):
        return measured
    scales = (1,) if measured.is_exact else (1, 1e3, 1e6)  # a column without a unit may be in ms
    if not any(
        math.isclose(stated.hz, measured.hz * scale, rel_tol=_AGREEMENT_TOLERANCE)
        for scale in scales
    ):
        raise MotordiagError(
            f"states a sample rate of {stated.hz:g} Hz, but its time column gives "
            f"{measured.hz:g} Hz. Correct or remove the wrong one."
        )
    return stated


def round_within_tolerance(value: float, *, tolerance: float) -> float:
    """Return the number with the fewest digits within a relative `tolerance` of `value`."""
    roundings = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(rounded for rounded in roundings if abs(rounded - value) <= tolerance * value)


def _parse_stated_rate(key: str, value: object) -> Rate:
    heading, key_unit = split_unit(key)
    name, source = normalize_name(heading), f"`{heading}`"
    is_rate = RATE_NAME.fullmatch(name)
    if not (is_rate or STEP_NAME.fullmatch(name)):
        return Rate()
    if not (match := _match_quantity(value)):
        return Rate()
    number, unit = float(match[1].replace(",", ".")), (key_unit or match[2]).casefold()
    if number <= 0:
        return Rate()
    if not is_rate:
        # Oscilloscopes state their interval in seconds, without saying so.
        is_seconds = not unit and number <= 1 / MIN_PLAUSIBLE_HZ
        is_known = is_seconds or unit in TIME_UNITS
        return parse_step(match[1], source, TIME_UNITS.get(unit, 1)) if is_known else Rate()
    unit = "khz" if unit == "k" else unit
    scale = RATE_UNITS.get(unit, 1)
    if scale == 1 and isinstance(value, str) and _MAYBE_GROUPED.fullmatch(match[1]):
        return Rate(None, f"{source} is ambiguous: {match[1]} is {number:g} or {number * 1e3:g} Hz")
    if unit not in RATE_UNITS and number < MIN_PLAUSIBLE_HZ:  # may be in kHz
        return Rate() if SHORT_RATE_NAME.fullmatch(name) else Rate(number, f"{source}, taken as Hz")
    return Rate(float(f"{number * scale:.12g}"), source, is_exact=True)
