"""The schema of a report's summary.json."""

from typing import Any, Literal

from pydantic import ConfigDict

from motordiag.layout import FrozenModel, Layout


class Summary(FrozenModel):
    """The data, splits and method that a report's scores were measured on.

    `compare` reads this file from any revision, so an added key needs a default.
    """

    model_config = ConfigDict(extra="ignore")

    study: str
    method: str
    dataset: str
    origin: Literal["simulated", "public", "folder"]
    credit: str
    notes: tuple[str, ...]
    layout: Layout
    classes: tuple[str, ...]
    recordings: int
    windows: int
    protocol: str  # the held-out one, to which the next three counts refer
    groups: int
    folds: int
    trials: int
    confidence: float  # the level of every interval
    is_network: bool
    splits_digest: str  # equal in two reports whose held-out folds test the same windows
    first_fit: dict[str, Any]  # what the fit of the first held-out fold selected
    validation_accuracy: float | None = None  # only in a public run, which has no metrics.json

    @property
    def is_simulated(self) -> bool:
        return self.origin == "simulated"

    @property
    def is_single_seed(self) -> bool:
        """Whether the variance between a network's seeds is unknown."""
        return self.is_network and self.trials < 2

    def to_dict(self) -> dict[str, Any]:
        """Return the content of summary.json."""
        return self.model_dump(mode="json", exclude_none=True, exclude={"layout": {"palette"}})
