"""Reading params.yaml, and the schemas of the blocks that all studies share.

The values are in params.yaml alone: no schema has a default.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from motordiag.errors import MotordiagError
from motordiag.layout import FrozenModel, Kind, Sensor

PARAMS_PATH = Path("params.yaml")
STAGES = ("acquire", "preprocess", "featurize", "train", "evaluate")
# The kinds of recording that each data set can provide.
BUILT_IN_DATASETS: dict[str, tuple[Kind, ...]] = {
    "simulated": ("frames", "signal"),
    "bnut": ("frames",),
    "cora": ("frames",),
    "adi": ("signal",),
    "itsc": ("signal",),
    "cwru": ("signal",),
    "aihub": ("signal",),
    "uestc": ("signal",),
    "hit": ("signal",),
    "liman": ("signal",),
    "lapisco": ("features",),
}
# A set with one class cannot be trained on.
BUILT_IN_TEST_DATASETS: dict[str, tuple[Kind, ...]] = {
    **BUILT_IN_DATASETS,
    "cwru-normal": ("signal",),
}
# Users choose the keys of these mappings, so a key that they left out is not a missing parameter.
_OPEN_MAPPINGS = ("sizes", "perturbations")


def _split_on_plus(value: Any) -> Any:
    return [part.strip() for part in value.split("+")] if isinstance(value, str) else value


Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
UnitFraction = Annotated[float, Field(ge=0, le=1)]
FractionBelowOne = Annotated[float, Field(ge=0, lt=1)]
OpenFraction = Annotated[float, Field(gt=0, lt=1)]
# YAML reads a label such as 10 as a number.
Text = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]
Margin = tuple[Positive, Positive]  # below and above a range
# `a+b` spares users the quoting that a list needs on the command line.
type PlusSeparated[Item] = Annotated[
    tuple[Item, ...], BeforeValidator(_split_on_plus), Field(min_length=1)
]


class BenchSize(FrozenModel):
    """Recordings per class, and their length and start-up in seconds or frames."""

    recordings: PositiveInt
    length: Positive
    startup: NonNegative


class BenchParams(FrozenModel):
    """The simulated data set."""

    size: str
    seed: NonNegativeInt
    sizes: dict[str, BenchSize]

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.size not in self.sizes:
            raise ValueError(f"size is {self.size!r}, but must be one of {', '.join(self.sizes)}")
        return self


class AcquireParams(FrozenModel):
    """The `acquire` keys of every study."""

    healthy: Text
    encoding: str | None
    bench: BenchParams


class SignalQualityParams(FrozenModel):
    """When a channel in a user's directory counts as clipped, or as having a dropout."""

    dropout_samples: PositiveInt
    dropout_fraction: UnitFraction
    clipped_samples: PositiveInt
    clipped_fraction: UnitFraction
    bin_width: OpenFraction
    clipped_ratio: Positive
    quantised_clipped_ratio: Positive


class SignalGroupingParams(FrozenModel):
    """When files in a user's directory count as parts of one run."""

    min_matches: PositiveInt
    min_match_fraction: OpenFraction
    break_ratio: NonNegative
    significance: FractionBelowOne
    min_series_length: Annotated[int, Field(ge=2)]
    max_variance_ratio: NonNegative


class SignalAcquireParams(AcquireParams):
    """The `acquire` block of a study of signals."""

    decimal: Literal[".", ","] | None
    sample_rate: Positive | None
    max_missing_fraction: FractionBelowOne
    min_duration_ratio: UnitFraction
    duplicate_tolerance: FractionBelowOne
    quality: SignalQualityParams
    grouping: SignalGroupingParams


class FrameAcquireParams(AcquireParams):
    """The `acquire` block of a study of frames."""

    palette: str | None
    span: tuple[float, float] | None
    outlier_ratio: Positive
    outlier_fraction: Annotated[float, Field(ge=0, lt=0.5)]
    break_ratio: NonNegative


class WindowParams(FrozenModel):
    """A `preprocess` block."""

    def adapt_to_features(self, *, preserves_amplitude: bool) -> Self:
        """Return the block as it applies to a feature extractor: see its `preserves_amplitude`."""
        return self


class FrameWindowParams(WindowParams):
    """The `preprocess` block of a study of frames."""

    skip_frames: NonNegativeInt
    height: PositiveInt
    width: PositiveInt


class ProfileParams(FrozenModel):
    """How the input range check measures spectral lines."""

    mains_hz: tuple[Positive, ...] = Field(min_length=1)
    mains_harmonics: PositiveInt
    mains_tolerance: FractionBelowOne
    min_line_db: Positive


class SignalWindowParams(WindowParams):
    """The `preprocess` block of a study of signals."""

    sensors: PlusSeparated[Literal[Sensor, "all"]]
    signature_sensors: PlusSeparated[Literal[Sensor, "all"]]
    skip_s: NonNegative
    sample_rate: Positive | None
    window_s: Positive
    overlap: FractionBelowOne
    remove_mean: bool
    profile: ProfileParams

    def adapt_to_features(self, *, preserves_amplitude: bool) -> Self:
        sensors = self.signature_sensors if preserves_amplitude else self.sensors
        return self.model_copy(update={"sensors": sensors, "signature_sensors": sensors})


class SplitParams(FrozenModel):
    """The `train` keys that define the folds."""

    protocol: Literal["auto", "specimen", "condition", "recording", "time"]
    max_folds: Annotated[int, Field(ge=2)]
    folds: PositiveInt | Literal["all"]
    time_share: OpenFraction
    time_gap: FractionBelowOne
    shuffles: PositiveInt
    test_share: OpenFraction
    validation_share: OpenFraction
    trials: PositiveInt
    seed: NonNegativeInt


class NoveltyParams(FrozenModel):
    """The block `train.gate.novelty`: the limit of the out-of-distribution check."""

    quantile: OpenFraction
    margin: Positive
    small_sample_margin: NonNegative
    max_group_ratio: Annotated[float, Field(ge=1)]
    class_weight: UnitFraction
    leverage: NonNegative
    shrinkage: Positive
    min_separation: NonNegative
    recheck_from: NonNegative
    recheck_ratio: Annotated[float, Field(ge=1)]
    unit_recheck_ratio: Annotated[float, Field(ge=1)]


class FactCheckParams(FrozenModel):
    """The block `train.gate.facts`: how far a stated fact may lie outside the training range."""

    speed_tolerance: NonNegative
    extrapolation: NonNegative
    max_extrapolation: Annotated[float, Field(ge=1)]
    order_tolerance: NonNegative


class RangeCheckParams(FrozenModel):
    """When a model declines. A subclass adds a margin for each measure of its profile."""

    trim: Annotated[float, Field(ge=0, lt=0.5)]
    novelty: NoveltyParams
    facts: FactCheckParams


class SignalRangeParams(RangeCheckParams):
    """The margins of a signal's profile."""

    stuck: Margin
    level: Margin
    lines: Margin
    beyond_hum: Margin
    flatness: Margin
    floor: Margin
    shape: Margin


class FrameRangeParams(RangeCheckParams):
    """The margins of a frame's profile."""

    contrast: Margin
    scene: Margin
    background: Margin


class BaseTrainParams(SplitParams):
    """The `train` keys that apply to every method."""

    gate: RangeCheckParams

    def get_split_params(self) -> SplitParams:
        """Return the keys that define the folds, without those of a study."""
        return SplitParams(**self.model_dump(include=set(SplitParams.model_fields)))

    def get_fault(self) -> str:
        """Return the one fault to tell from the healthy class, or `all` for every class."""
        return "all"


class EvaluateParams(FrozenModel):
    """The `evaluate` keys of every study."""

    confidence: OpenFraction


def get_template_directory() -> Path:
    """Return the directory with the shipped params.yaml, dvc.yaml and stage scripts.

    A wheel carries a copy; an editable install is inside the repository that has them.
    """
    package = Path(__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def get_repository_root() -> Path:
    """Return the user's repository, also when an experiment runs in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", "."))


def resolve_user_path(path: str) -> Path:
    """Return the absolute form of a path in params.yaml."""
    return (get_repository_root() / Path(path).expanduser()).resolve()


def read_default_params() -> dict[str, Any]:
    """Return the content of the params.yaml that the package ships."""
    return _read_sections(get_template_directory() / PARAMS_PATH)


def read_params(path: Path) -> dict[str, Any]:
    """Return the content of `path`, with each key that it lacks taken from the shipped file."""
    return fill_defaults(_read_sections(path), read_default_params())


def fill_defaults(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with the keys of `defaults` that it lacks, at any depth.

    A map by data set, which has a `folder` entry, counts as one value.
    """
    filled = {**defaults, **values}
    for key in values.keys() & defaults.keys():
        sides = values[key], defaults[key]
        is_block = all(isinstance(side, dict) and "folder" not in side for side in sides)
        if is_block and key not in _OPEN_MAPPINGS:
            filled[key] = fill_defaults(*sides)
    return filled


def validate_params[Model: FrozenModel](schema: type[Model], values: object, key: str) -> Model:
    """Return `values` as a `schema`, or raise one line per invalid parameter under `key`."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        causes: dict[str, list[str]] = {}
        for detail in error.errors():
            # Pydantic also puts the members of a union, such as `literal['all']`, in the path.
            name = ".".join([key, *filter(str.isidentifier, map(str, detail["loc"]))])
            message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if name not in causes and not isinstance(detail["input"], dict):
                message = f"is {detail['input']!r}, but {message}"
            fixed_messages = {"extra_forbidden": "is not a parameter", "missing": "is missing"}
            causes.setdefault(name, []).append(fixed_messages.get(detail["type"], message))
        lines = (f"{name} {', or '.join(messages)}." for name, messages in causes.items())
        raise MotordiagError("\n".join(lines)) from None


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Parse arguments of the form `key=value`, where the value is YAML."""
    pairs = [argument.partition("=") for argument in arguments]
    if invalid := [key for key, separator, _ in pairs if not separator]:
        raise MotordiagError(f"{invalid[0]!r} sets no value. Write it as key=value.")
    return {key: _parse_yaml(value, key) for key, _, value in pairs}


def format_dvc_options(study: str, overrides: Mapping[str, Any]) -> list[str]:
    """Return the `-S` arguments of `dvc exp run` that set `overrides` in the section `study`."""
    pairs = (("-S", f"{study}.{key}={_format_value(value)}") for key, value in overrides.items())
    return [argument for pair in pairs for argument in pair]


def _format_value(value: Any) -> str:
    """DVC parses each value again, so text that is not plain needs quotes inside the shell's."""
    if not isinstance(value, str):
        return json.dumps(value, separators=(",", ":"))
    is_plain = re.fullmatch(
        r"(?!(?i:true|false|null|nan|inf)$)(\.*/|[A-Za-z])[\w./-]*", value, re.A
    )
    return value if is_plain else '"{}"'.format(value.replace('"', '\\"'))


def _read_sections(path: Path) -> dict[str, Any]:
    sections = _parse_yaml(path.read_bytes(), path)
    if not isinstance(sections, dict):
        raise MotordiagError(f"{path}: has no sections. Restore it from git.")
    return sections


def _parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).split())
        raise MotordiagError(f"{source}: is not valid YAML: {cause}") from None
