"""The model card: what a model file says of itself, as JSON in its ONNX metadata."""

from typing import Any, Literal

from pydantic import model_validator

from motordiag.config import fill_defaults
from motordiag.layout import FrozenModel
from motordiag.studies.core.fact_check import FactCheck
from motordiag.studies.core.pipeline import FeaturePipeline, StoredModel, store_as
from motordiag.studies.core.range_check import InputRangeCheck

METADATA_KEY = "motordiag"
NOVELTY_KEY = "motordiag_novelty"  # holds the `NoveltyDetector`, whose arrays would bury the card
FORMAT_VERSION = 2

# Format 1 does not store these parameters. Its models keep these values, whatever params.yaml says.
_FORMAT_1_PROFILE = {
    "mains_hz": [50, 60],
    "mains_harmonics": 15,
    "mains_tolerance": 0.002,
    "min_line_db": 0.5,
}
_FORMAT_1_SIGNAL_FEATURES = {
    "speed_harmonics": 6,
    "speed_min_snr": 10,
    "envelope": {
        "log_knee": 0.1,
        "ball_hump": [-0.07, 0.03],
        "ball_background": [0.2, 0.5],
        "other_orders": [2.5, 7],
        "shaft_margin": 0.02,
        "slip_margin": 1.5,
    },
}
_FORMAT_1_FRAME_FEATURES = {"peak_fraction": 0.05, "body_ramp": [0.3, 0.6], "grid_half_width": 2}


class TrainingProvenance(FrozenModel):
    """The data and parameters that a model was fitted with."""

    dataset: str
    origin: Literal["simulated", "public", "folder"]
    credit: str
    part: str  # `all`, or the name of the fold
    recordings: int
    rows: int
    seed: int
    train: dict[str, Any]  # that block of params.yaml
    motordiag_version: str


class ModelCard(StoredModel):
    """Everything that diagnosis needs beside the graph. It reads every released format."""

    format_version: int
    study: str
    method: str
    classes: tuple[str, ...]
    healthy: str | None
    pipeline: FeaturePipeline = store_as("recipe")
    temperature: float
    trained_on: TrainingProvenance
    details: dict[str, Any]  # what the fit selected
    range_check: InputRangeCheck = store_as("gate")
    fact_check: FactCheck = FactCheck(ranges={}, speed_name=None)  # format 1 checks no fact
    feature_means: dict[str, float]  # over the training rows, of the features that the model uses

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, card: Any) -> Any:
        if not isinstance(card, dict) or card.get("format_version") != 1:
            return card
        try:
            return card | {"recipe": _migrate_format_1_recipe(card["recipe"])}
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"`recipe` is not that of format 1 ({error!r})") from None


def _migrate_format_1_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    has_frames = recipe["cut"]["source"]["kind"] == "frames"
    if not has_frames:
        recipe = fill_defaults(recipe, {"cut": {"preprocess": {"profile": _FORMAT_1_PROFILE}}})
    featurize = dict(recipe["featurize"])
    if signature := featurize.pop("signature", None):
        defaults = _FORMAT_1_FRAME_FEATURES if has_frames else _FORMAT_1_SIGNAL_FEATURES
        featurize["signature"] = fill_defaults(signature, defaults)
    return recipe | {"featurize": featurize}
