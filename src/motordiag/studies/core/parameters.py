"""One study's section of params.yaml: validated, and split into a configuration per stage."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from motordiag.config import (
    BUILT_IN_DATASETS,
    BUILT_IN_TEST_DATASETS,
    STAGES,
    AcquireParams,
    BaseTrainParams,
    EvaluateParams,
    SignalWindowParams,
    Text,
    WindowParams,
    read_params,
    resolve_user_path,
    validate_params,
)
from motordiag.errors import MotordiagError, prefix_errors
from motordiag.layout import FrozenModel
from motordiag.studies.core import registry

type Block = dict[str, Any]

TEST_SOURCE = "test_source"  # the link to a test set's directory, beside `source`
# `preprocess` keys that describe how a set was recorded, so that a test set has its own value.
_START_UP_KEYS = ("skip_s", "skip_frames")


class _Section(FrozenModel):
    dataset: Text
    test_dataset: Text | None
    method: Text
    acquire: Block
    preprocess: Block
    featurize: Block
    train: Block
    evaluate: Block


class StageConfig(FrozenModel):
    """The input file of one stage. It holds only what that stage uses, so nothing else reruns it.

    In `featurize` and `train`, `values` has the method's own block under the key `method`.
    """

    study: str
    dataset: str = ""
    sensors: tuple[str, ...] = ()  # that `acquire` loads, as they may differ in rate and length
    method: str = registry.PAPER
    method_file: Path | None = None
    values: Block
    test: StageConfig | None = None  # of `acquire` and `preprocess`, for the `test_dataset`
    # `train.protocol` and `train.fault`, for a `featurize` whose features depend on the protocol.
    protocol: str = "auto"
    fault: str = "all"

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file that the `configure` stage wrote."""
        return cls.model_validate_json(path.read_bytes())


@dataclass(frozen=True, kw_only=True)
class StudyParams:
    """A study's validated section, for its data set and method."""

    study: str
    dataset: str
    test_dataset: str | None
    method: str
    method_file: Path | None  # of a user's own method
    acquire: AcquireParams
    preprocess: WindowParams
    train: BaseTrainParams
    evaluate: EvaluateParams
    stage_configs: dict[str, StageConfig]


def load_study_params(path: Path, study: str, overrides: Mapping[str, Any]) -> StudyParams:
    """Read and validate the section `study`. `overrides` set values by dotted key, as `-S` does."""
    values = read_params(path)[study]
    method_files = registry.find_method_files(path.parent)
    method_names = [*registry.BUILT_IN_METHODS, *method_files]
    with prefix_errors(path):
        for key, value in overrides.items():
            _set_value(values, key, value, study)
        section = validate_params(_Section, values, study)
        if section.method not in method_names:
            raise MotordiagError(
                f"{study}.method is {section.method!r}, but should be {', '.join(method_names)}, "
                f"or the name of a file in {registry.METHODS_DIRECTORY}/. An experiment under "
                "--temp or --queue sees a new file only after `git add`."
            )
        _check_datasets(study, section)
        return _validate_section(study, section, method_names, method_files.get(section.method))


def list_built_in_datasets(study: str, key: str = "dataset") -> list[str]:
    """Return the names of the built-in data sets that `study` accepts as `key`."""
    kinds = set(registry.load_study(study).kinds)
    datasets = BUILT_IN_DATASETS if key == "dataset" else BUILT_IN_TEST_DATASETS
    return [name for name, provided in datasets.items() if kinds & set(provided)]


def parse_block[Params: FrozenModel](
    schema: type[Params], values: Block, method: str, *, study_schema: type[FrozenModel]
) -> Params:
    """Return the study's keys in `values` if `schema` is `study_schema`, else those of `method`."""
    if schema is study_schema:
        return schema.model_validate({key: values[key] for key in values if key != method})
    return schema.model_validate(values[method])


def _check_datasets(study: str, section: _Section) -> None:
    names = {"dataset": section.dataset, "test_dataset": section.test_dataset}
    for key, name in names.items():
        usable = list_built_in_datasets(study, key)
        if name in BUILT_IN_TEST_DATASETS and name not in usable:
            cause = "lacks the signals of this study"
            if name in list_built_in_datasets(study, "test_dataset"):
                cause = "has one class, so it can only be the test_dataset"
            raise MotordiagError(
                f"{study}.{key}: {name} {cause}. Use {', '.join(usable)} or a directory."
            )
    if not section.test_dataset:
        return
    is_overlapping = section.dataset == section.test_dataset
    if BUILT_IN_TEST_DATASETS.keys().isdisjoint([section.dataset, section.test_dataset]):
        training, test = resolve_user_path(section.dataset), resolve_user_path(section.test_dataset)
        is_overlapping = training.is_relative_to(test) or test.is_relative_to(training)
    if is_overlapping:
        raise MotordiagError(
            f"{study}.test_dataset is {section.test_dataset!r}, which overlaps {study}.dataset, "
            f"{section.dataset!r}. Use separate recordings, or null to hold out a part of those."
        )


def _validate_section(
    name: str, section: _Section, method_names: list[str], method_file: Path | None
) -> StudyParams:
    study = registry.load_study(name)
    method = registry.load_method(name, section.method, method_file)
    feature_method, extractor = registry.load_feature_extractor(name, section.method, method_file)
    blocks = {
        stage: _resolve_maps(getattr(section, stage), section.dataset, f"{name}.{stage}")
        for stage in STAGES
    }

    def validate_stage[Params: FrozenModel](
        stage: str, schema: type[Params], block: Block | None = None
    ) -> Params:
        if clashes := sorted(schema.model_fields.keys() & set(method_names)):
            raise MotordiagError(f"The method {clashes[0]!r} is named like a parameter. Rename it.")
        own = {
            key: value for key, value in (block or blocks[stage]).items() if key not in method_names
        }
        return validate_params(schema, own, f"{name}.{stage}")

    def make_config(params: FrozenModel, **fields: Any) -> StageConfig:
        return StageConfig(study=name, values=params.model_dump(mode="json"), **fields)

    def make_method_config(
        stage: str, params: FrozenModel, method_name: str, schema: type[FrozenModel]
    ) -> StageConfig:
        file = method_file if method_name == section.method else None
        config = make_config(params, method=method_name, method_file=file)
        if schema is not type(params):
            values = blocks[stage].get(method_name, {})
            own = validate_params(schema, values, f"{name}.{stage}.{method_name}")
            config.values[method_name] = own.model_dump(mode="json")
        return config

    acquire = validate_stage("acquire", study.acquire_params_type)
    preprocess = validate_stage("preprocess", study.window_params_type)
    preprocess = preprocess.adapt_to_features(preserves_amplitude=extractor.preserves_amplitude)
    featurize = validate_stage(
        "featurize", registry.load_feature_extractor(name, registry.PAPER)[1].params_type
    )
    train = validate_stage("train", study.paper.params_type)
    evaluate = validate_stage("evaluate", study.evaluate_params_type)
    sensors: tuple[str, ...] = ()
    if isinstance(preprocess, SignalWindowParams):
        sensors = preprocess.sensors

    test_configs: dict[str, StageConfig] = {}
    if test_name := section.test_dataset:
        block = _resolve_maps(section.acquire, test_name, f"{name}.acquire")
        test_acquire = validate_stage("acquire", study.acquire_params_type, block)
        test_configs["acquire"] = make_config(test_acquire, dataset=test_name, sensors=sensors)
        block = _resolve_maps(section.preprocess, test_name, f"{name}.preprocess")
        test_preprocess = validate_stage("preprocess", study.window_params_type, block)
        start_up = test_preprocess.model_dump(include=set(_START_UP_KEYS))
        test_configs["preprocess"] = make_config(preprocess.model_copy(update=start_up))
    featurize_config = make_method_config(
        "featurize", featurize, feature_method, extractor.params_type
    )
    if extractor.invariant:
        split = {"protocol": train.protocol, "fault": train.get_fault()}
        featurize_config = featurize_config.model_copy(update=split)
    return StudyParams(
        study=name,
        dataset=section.dataset,
        test_dataset=section.test_dataset,
        method=section.method,
        method_file=method_file,
        acquire=acquire,
        preprocess=preprocess,
        train=train,
        evaluate=evaluate,
        stage_configs={
            "acquire": make_config(
                acquire,
                dataset=section.dataset,
                sensors=() if section.dataset == "simulated" else sensors,
                test=test_configs.get("acquire"),
            ),
            "preprocess": make_config(preprocess, test=test_configs.get("preprocess")),
            "featurize": featurize_config,
            "train": make_method_config("train", train, section.method, method.params_type),
            "evaluate": make_config(evaluate, method_file=method_file),
        },
    )


def _set_value(section: Block, key: str, value: Any, study: str) -> None:
    *parents, name = key.split(".")
    block: Any = section
    for parent in parents:
        block = block.get(parent) if isinstance(block, dict) else None
    if not isinstance(block, dict) or name not in block:
        raise MotordiagError(f"{study}.{key} is not a parameter.")
    block[name] = value


def _resolve_maps(value: Any, dataset: str, key: str) -> Any:
    """Replace each map by data set, which has a `folder` entry, with its value for `dataset`."""
    if not isinstance(value, dict):
        return value
    if "folder" not in value:
        return {name: _resolve_maps(item, dataset, f"{key}.{name}") for name, item in value.items()}
    if unknown := [name for name in value if name not in (*BUILT_IN_TEST_DATASETS, "folder")]:
        raise MotordiagError(
            f"{key}: {unknown[0]!r} is no built-in data set. Your own data use the `folder` entry."
        )
    return value.get(dataset, value["folder"])
