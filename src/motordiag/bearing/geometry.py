"""A bearing's fault frequencies, checked and completed from the stated facts."""

from typing import NamedTuple

import numpy as np

from motordiag.errors import MotordiagError
from motordiag.layout import Facts

MAX_ORDER = 50  # above it, a fault frequency was given in Hz


class FaultOrders(NamedTuple):
    """A bearing's fault frequencies in multiples of shaft speed."""

    bpfi: float
    bpfo: float
    bsf: float
    ftf: float


def require_positive(facts: Facts, name: str) -> float:
    """Return the fact `name`, or raise MotordiagError if it is missing or not positive."""
    value: float | None = getattr(facts, name)
    if value is None or not 0 < value < np.inf:
        unit = ", in multiples of shaft speed" if name in FaultOrders._fields else ""
        raise MotordiagError(
            f"The bearing model needs a positive --{name.replace('_', '-')}{unit}, but it is "
            f"{'missing' if value is None else value}. "
            f"Give it as an option or in the manifest's `{name}` column."
        )
    return value


def complete_fault_orders(facts: Facts) -> FaultOrders:
    """Return all four orders. `bpfo` and `bpfi` fix the others, for a contact angle of zero."""
    bpfo, bpfi = require_positive(facts, "bpfo"), require_positive(facts, "bpfi")
    if not 1 < bpfo < bpfi < MAX_ORDER:
        raise MotordiagError(
            f"--bpfo {bpfo:g} and --bpfi {bpfi:g} must satisfy 1 < bpfo < bpfi < {MAX_ORDER}. "
            "Give them in multiples of shaft speed, not in Hz."
        )
    ratio = (bpfi - bpfo) / (bpfi + bpfo)
    return FaultOrders(
        bpfi=bpfi,
        bpfo=bpfo,
        bsf=require_positive(facts, "bsf") if facts.bsf else (1 - ratio**2) / ratio,
        ftf=require_positive(facts, "ftf") if facts.ftf else (1 - ratio) / 2,
    )


def list_hum_frequencies(facts: Facts, mains_hz: tuple[float, ...]) -> tuple[float, ...]:
    """Return `mains_hz`, and `supply_hz` if it is stated."""
    return (*mains_hz, require_positive(facts, "supply_hz")) if facts.supply_hz else mains_hz
