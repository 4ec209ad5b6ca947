"""The `acquire` stage: any data set as a `RecordingStore`."""

from pathlib import Path

from motordiag.config import BUILT_IN_DATASETS, FrameAcquireParams, SignalAcquireParams
from motordiag.datasets.directory import load_directory
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Recording, write_store
from motordiag.stages.protect import check_tracked_version
from motordiag.studies.core.parameters import StageConfig
from motordiag.studies.core.registry import load_simulator


def acquire(config: StageConfig, source: Path, output_directory: Path) -> None:
    """Write an array per recording. `source` is the user's directory, if the data set is one."""
    description, recordings = load_dataset(config, source)
    output_directory.mkdir(parents=True, exist_ok=True)
    write_store(output_directory, description, recordings)


def load_dataset(config: StageConfig, source: Path) -> tuple[DatasetDescription, list[Recording]]:
    """Return the data set that the `acquire` configuration names, with its samples unread."""
    schema = FrameAcquireParams if "span" in config.values else SignalAcquireParams
    params = schema.model_validate(config.values)
    if config.dataset == "simulated":
        return load_simulator(config.study)(params.bench)
    if config.dataset in BUILT_IN_DATASETS:
        from motordiag.datasets.public import load_public_dataset  # pooch imports slowly

        return load_public_dataset(config.dataset, config.sensors)
    check_tracked_version(source)
    return load_directory(source, params, name=config.dataset, sensors=config.sensors)
