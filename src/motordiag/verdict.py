"""The result of diagnosing one recording, for every kind of model."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A model's label for one recording, or the reason why it gives none."""

    path: str | None = None  # None for an array; the first file of a recording that has several
    label: str | None = None  # None when the model declines, or `failed` is set
    confidence: float | None = None  # the probability of the most probable class
    probabilities: dict[str, float] = field(default_factory=dict)  # by class, over all windows
    agreement: float | None = None  # the fraction of windows in which that class is most probable
    reason: str | None = None  # why there is no label
    failed: bool = False  # the file was unreadable or invalid, so the model did not run
    simulated: bool = False  # the model was trained on simulated data
    speed_rpm: float | None = None  # the shaft speed that the bearing model used
    notes: tuple[str, ...] = ()
    recording: str | None = None  # its name in the manifest
    files: tuple[str, ...] = ()
    explanation: str | None = None  # the path of the figure, if one was requested
