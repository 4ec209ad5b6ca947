"""Whether the facts stated for a recording lie near those of the training recordings."""

from collections.abc import Sequence
from math import log
from typing import Literal, NamedTuple, Self

from pydantic import PositiveFloat

from motordiag.config import FactCheckParams
from motordiag.layout import Facts, FrozenModel

type SpeedName = Literal["rpm", "supply_hz"]
SPEED_FACTS: tuple[SpeedName, ...] = ("rpm", "supply_hz")


class FactRange(FrozenModel):
    """The values of one fact in training, and the wider range that is accepted."""

    trained: tuple[PositiveFloat, PositiveFloat]
    accepted: tuple[PositiveFloat, PositiveFloat]

    def accepts(self, value: float) -> bool:
        """Return whether `value` lies in the accepted range."""
        return self.accepted[0] <= value <= self.accepted[1]


class FactViolation(NamedTuple):
    """A stated fact outside its accepted range."""

    name: str
    value: float
    range: FactRange


class FactCheck(FrozenModel):
    """The range of each fact that some training recording states."""

    ranges: dict[str, FactRange]
    # The operating point of the novelty detector: a speed that varies, and that all of them state.
    speed_name: SpeedName | None

    @classmethod
    def fit(cls, recordings: Sequence[Facts], params: FactCheckParams) -> Self:
        """Return the ranges of `recordings`. A wide range of speeds extrapolates further."""
        ranges = {}
        for name in Facts.model_fields:
            if not (values := [value for facts in recordings if (value := getattr(facts, name))]):
                continue
            low, high = min(values), max(values)
            factor = 1 + params.order_tolerance
            if name in SPEED_FACTS:
                extrapolation = min((high / low) ** params.extrapolation, params.max_extrapolation)
                factor = (1 + params.speed_tolerance) * extrapolation
            ranges[name] = FactRange(trained=(low, high), accepted=(low / factor, high * factor))
        speeds = {name: {getattr(facts, name) for facts in recordings} for name in SPEED_FACTS}
        varying = (name for name, values in speeds.items() if all(values) and len(values) > 1)
        return cls(ranges=ranges, speed_name=next(varying, None))

    def get_log_speed(self, facts: Facts) -> float | None:
        """Return the natural logarithm of the fact `speed_name`, if `facts` state it."""
        speed = getattr(facts, self.speed_name) if self.speed_name else None
        return log(speed) if speed else None

    def find_violation(self, facts: Facts) -> FactViolation | None:
        """Return the first stated fact that lies outside its accepted range."""
        for name, value in facts:
            if value is not None and name in self.ranges and not self.ranges[name].accepts(value):
                return FactViolation(name, value, self.ranges[name])
        return None
