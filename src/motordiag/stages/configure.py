"""The `configure` stage: a configuration file per stage, and links to the user's files."""

import os
from pathlib import Path

from motordiag.config import BUILT_IN_TEST_DATASETS, FrameAcquireParams, resolve_user_path
from motordiag.errors import DataUnavailableError, MotordiagError
from motordiag.studies.core.parameters import (
    TEST_SOURCE,
    StageConfig,
    StudyParams,
    list_built_in_datasets,
)

# DVC needs each dependency to exist, and warns of an empty one.
PLACEHOLDER = b"not used\n"


def configure(params: StudyParams, output_directory: Path) -> None:
    """Write `settings/<stage>.json`, `method.py`, and a link to each of the user's inputs."""
    study = params.study
    source = _find_directory(study, "dataset", params.dataset)
    test_source = _find_directory(study, "test_dataset", params.test_dataset)
    palette = params.acquire.palette if isinstance(params.acquire, FrameAcquireParams) else None
    palette_file = palette if palette and palette.lower().endswith(".csv") else None
    if palette_file and not resolve_user_path(palette_file).is_file():
        raise MotordiagError(f"{study}.acquire.palette: {palette_file!r} is not a file.")

    (output_directory / "settings").mkdir(parents=True, exist_ok=True)
    _create_link(output_directory / "source", source)
    _create_link(output_directory / TEST_SOURCE, test_source)
    _create_link(output_directory / "palette.csv", palette_file)
    # The later stages depend on this copy, so that editing one method reruns only its studies.
    method_source = params.method_file.read_bytes() if params.method_file else PLACEHOLDER
    (output_directory / "method.py").write_bytes(method_source)
    for stage, config in params.stage_configs.items():
        if stage == "acquire" and palette_file:
            config = _redirect_palette(config, palette_file, output_directory / "palette.csv")
        text = config.model_dump_json(indent=2, exclude_defaults=True)
        (output_directory / "settings" / f"{stage}.json").write_bytes(text.encode())


def _find_directory(study: str, key: str, dataset: str | None) -> str | None:
    """Return `dataset` if it names a directory, or None if it is built in or null."""
    if dataset is None or dataset in BUILT_IN_TEST_DATASETS:
        return None
    if not resolve_user_path(dataset).is_dir():
        raise DataUnavailableError(
            f"{study}.{key}: {dataset!r} is neither a directory nor one of "
            f"{', '.join(list_built_in_datasets(study, key))}. "
            "A relative path starts at the repository's root."
        )
    return dataset


def _redirect_palette(config: StageConfig, palette_file: str, link: Path) -> StageConfig:
    palette = config.values["palette"]
    values = config.values | {"palette": link.as_posix() if palette == palette_file else palette}
    test = config.test and _redirect_palette(config.test, palette_file, link)
    return config.model_copy(update={"values": values, "test": test})


def _create_link(link: Path, target: str | None) -> None:
    if link.is_file() and not link.is_symlink() and link.read_bytes() != PLACEHOLDER:
        raise MotordiagError(
            f"{link}: the `configure` stage replaces this file. Move it elsewhere."
        )
    link.unlink(missing_ok=True)
    if target is None:
        link.write_bytes(PLACEHOLDER)
        return
    path = resolve_user_path(target)
    is_directory = path.is_dir()
    # A relative link survives a move of the repository together with the data.
    if not Path(target).expanduser().is_absolute():
        path = Path(os.path.relpath(path, link.parent.resolve()))
    link.symlink_to(path, is_directory)
