"""The units that can be converted into one another, and the sensors that they imply."""

import re
import unicodedata

from motordiag.errors import MotordiagError
from motordiag.layout import Channel, Sensor

_GRAVITY = 9.80665
# Each quantity's units, in SI. A capital G is gauss beside tesla, and gravity otherwise.
_QUANTITIES: tuple[tuple[Sensor | None, dict[str, float]], ...] = (
    (
        "vibration",
        {"m/s2": 1, "m/s/s": 1, "ms-2": 1, "cm/s2": 1e-2, "mm/s2": 1e-3, "in/s2": 0.0254}
        | {"g": _GRAVITY, "mg": _GRAVITY / 1000},
    ),
    ("vibration", {"m/s": 1, "cm/s": 1e-2, "mm/s": 1e-3, "um/s": 1e-6, "in/s": 0.0254}),
    (None, {"m": 1, "mm": 1e-3, "um": 1e-6, "mil": 2.54e-5, "mils": 2.54e-5}),
    ("current", {"a": 1, "amp": 1, "amps": 1, "ampere": 1, "ka": 1e3, "ma": 1e-3, "ua": 1e-6}),
    ("flux", {"t": 1, "mt": 1e-3, "ut": 1e-6, "nt": 1e-9, "gauss": 1e-4, "G": 1e-4, "mG": 1e-7}),
    ("flux", {"wb": 1, "mwb": 1e-3, "uwb": 1e-6}),
    (None, {"v": 1, "volt": 1, "volts": 1, "kv": 1e3, "mv": 1e-3, "uv": 1e-6}),
)


def compute_unit_factor(unit: str | None, channel: Channel) -> float:
    """Return the factor that converts values in `unit` to `channel.unit`, or 1 if either is None.

    Units of different quantities raise `MotordiagError`.
    """
    if not unit or not channel.unit:
        return 1.0
    if _normalize_unit(unit).lower() == _normalize_unit(channel.unit).lower():
        return 1.0
    for _, scales in _QUANTITIES:
        if (source := _get_scale(unit, scales)) and (target := _get_scale(channel.unit, scales)):
            return source / target
    raise MotordiagError(
        f"has {channel.name} in {unit}, which cannot be converted to {channel.unit}. "
        "Export all recordings as the same quantity."
    )


def infer_sensor(unit: str | None) -> Sensor | None:
    """Return the sensor type that measures in `unit`, or None if the unit implies none."""
    sensors = (sensor for sensor, scales in _QUANTITIES if unit and _get_scale(unit, scales))
    return next(sensors, None)


def is_velocity_or_displacement(unit: str | None) -> bool:
    """Return whether `unit` is a known unit of velocity or of length."""
    quantities = (scales for _, scales in _QUANTITIES if scales.keys() & {"m/s", "m"})
    return any(unit and _get_scale(unit, scales) for scales in quantities)


def _get_scale(unit: str, scales: dict[str, float]) -> float | None:
    return scales.get(_normalize_unit(unit)) or scales.get(_normalize_unit(unit).lower())


def _normalize_unit(unit: str) -> str:
    """`µm/s²` and `um / sec^2` → `um/s2`."""
    unit = unicodedata.normalize("NFKC", unit).replace("μ", "u").replace("−", "-")
    return re.sub(r"[\s^*·]", "", unit).replace("sec", "s").replace("ips", "in/s")
