"""The `featurize` stage: every window as the features or images of the study's method."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from motordiag.arrays import MemmapArray
from motordiag.datasets.store import TEST_DIRECTORY, WindowDataset, get_facts
from motordiag.errors import MotordiagError, prefix_errors
from motordiag.evaluation.splits import resolve_protocol, select_classes
from motordiag.layout import Facts, FrameLayout, TableLayout
from motordiag.parallel import map_parallel
from motordiag.studies.core.interfaces import FeatureSetChoice
from motordiag.studies.core.parameters import StageConfig
from motordiag.studies.core.pipeline import FeaturePipeline, Segmenter
from motordiag.studies.core.range_check import open_profiles

_INVARIANT_REMEDY = "The method `signature` has features that depend on no channel or unit."


@dataclass(frozen=True)
class _WindowBlock:
    """Consecutive windows of one recording."""

    recording: str
    facts: Facts
    windows: MemmapArray
    start: int
    stop: int

    def extract_features(self, pipeline: FeaturePipeline) -> np.ndarray:
        with prefix_errors(self.recording):
            return pipeline.extract_features(self.windows[self.start : self.stop], self.facts)


def featurize(config: StageConfig, windows_directory: Path, output_directory: Path) -> None:
    """Write a `WindowDataset` with the same number of feature rows for each window.

    A test set gets the training set's features, in a `WindowDataset` within that one.
    """
    windows = WindowDataset(windows_directory.resolve())
    pipeline = _build_pipeline(config, windows)
    if config.method_file and isinstance(pipeline.window_spec.layout, TableLayout):
        raise MotordiagError(
            f"{config.method_file}: extracts features from windows, but {windows.description.name} "
            'is a table of features. Set `features="paper"`, or use another data set.'
        )
    selection = _select_features(config, pipeline, windows)
    pipeline = _build_pipeline(config, windows, is_invariant=selection.is_invariant)
    pipeline = pipeline.model_copy(update={"stored_names": pipeline.feature_names})
    notes = (selection.note,) if selection.note else ()
    if test_windows := windows.test_set:
        with prefix_errors(f"{config.study}.test_dataset: {test_windows.description.name}"):
            test_pipeline = _build_pipeline(
                config, test_windows, is_invariant=selection.is_invariant
            )
            _check_compatible(pipeline, test_pipeline, windows, test_windows, notes)
            test_pipeline = test_pipeline.model_copy(update={"stored_names": pipeline.stored_names})
            _write_dataset(test_pipeline, test_windows, output_directory / TEST_DIRECTORY)
    _write_dataset(pipeline, windows, output_directory, notes)


def _build_pipeline(
    config: StageConfig, windows: WindowDataset, *, is_invariant: bool = False
) -> FeaturePipeline:
    spec = (segmenter := Segmenter.read(windows.directory)).windowing.spec
    return FeaturePipeline(
        segmenter=Segmenter(
            study=config.study, source=spec.source, preprocess=segmenter.preprocess
        ),
        window_spec=spec,
        method=config.method,
        featurize=config.values,
        is_invariant=is_invariant,
    ).with_method_file(config.method_file)


def _select_features(
    config: StageConfig, pipeline: FeaturePipeline, windows: WindowDataset
) -> FeatureSetChoice:
    """Return the extractor's selection. Of a test set, only its presence counts."""
    invariant, layout = pipeline.extractor.invariant, pipeline.window_spec.layout
    if not invariant or isinstance(layout, TableLayout):
        return FeatureSetChoice(is_invariant=False)
    classes = select_classes(windows, config.fault)
    recordings = windows.recordings[windows.recordings["label"].isin(classes)]
    protocol = resolve_protocol(config.protocol, recordings, windows.description.protocol)
    facts = list(map(get_facts, recordings.to_dict("records")))
    is_other_machine = bool(windows.test_set) or protocol == "specimen"
    return invariant.select(layout, facts, pipeline.params, is_other_machine)


def _check_compatible(
    pipeline: FeaturePipeline,
    test_pipeline: FeaturePipeline,
    windows: WindowDataset,
    test_windows: WindowDataset,
    notes: tuple[str, ...],
) -> None:
    """Raise unless the features of the test set's channels mean what the training set's do."""
    layout, test_layout = pipeline.window_spec.layout, test_pipeline.window_spec.layout
    if isinstance(layout, FrameLayout) or isinstance(test_layout, FrameLayout):
        return
    names, test_names = ([c.name for c in side.channels] for side in (layout, test_layout))
    remedy = " ".join(notes or [_INVARIANT_REMEDY])
    if pipeline.is_invariant:
        remedy = "Or select the sensor that both have in preprocess.signature_sensors."
    if pipeline.feature_names:
        has_features = set(pipeline.feature_names) <= set(test_pipeline.feature_names)
    else:  # images, which need no particular channel if each channel has its own
        has_features = names == test_names or (
            len(_extract_first_rows(pipeline, windows)) == len(names)
            and len(_extract_first_rows(test_pipeline, test_windows)) == len(test_names)
        )
    if not has_features:
        raise MotordiagError(
            f"it has the channels {', '.join(test_names)}, but the features of the method "
            f"{pipeline.method!r} need {', '.join(names)}. Select like channels in both sets with "
            f"the manifest's `channels` and `channel_names`. {remedy}"
        )
    units = {channel.unit for channel in layout.channels}
    foreign = [c for c in test_layout.channels if c.unit and c.unit not in units]
    if foreign and not pipeline.is_invariant:
        raise MotordiagError(
            f"it has {foreign[0].name} in {foreign[0].unit}, which cannot be converted to the "
            f"training set's {' or '.join(sorted(filter(None, units)))}. Export both sets as the "
            f"same quantity. {remedy}"
        )


def _extract_first_rows(pipeline: FeaturePipeline, windows: WindowDataset) -> np.ndarray:
    return replace(next(_iter_window_blocks(windows)), stop=1).extract_features(pipeline)


def _write_dataset(
    pipeline: FeaturePipeline,
    windows: WindowDataset,
    output_directory: Path,
    notes: tuple[str, ...] = (),
) -> None:
    features, description = WindowDataset(output_directory.resolve()), windows.description
    description = description.model_copy(update={"notes": description.notes + notes})
    first_rows = _extract_first_rows(pipeline, windows)
    recordings = windows.recordings.assign(rows=windows.recordings["windows"] * len(first_rows))
    features.create(description, recordings, row=first_rows[0])
    pipeline.write(output_directory)
    shutil.copyfile(open_profiles(windows.directory).path, open_profiles(output_directory).path)
    write_block = partial(_write_features, pipeline, features.rows, len(first_rows))
    list(map_parallel(write_block, list(_iter_window_blocks(windows)), "features"))


def _iter_window_blocks(windows: WindowDataset) -> Iterator[_WindowBlock]:
    size = windows.rows.chunk_size
    for recording, first in zip(windows.recordings.to_dict("records"), windows.starts, strict=True):
        name, facts, end = recording["recording"], get_facts(recording), first + recording["rows"]
        for start in range(first, end, size):
            yield _WindowBlock(name, facts, windows.rows, start, min(start + size, end))


def _write_features(
    pipeline: FeaturePipeline, output: MemmapArray, rows_per_window: int, block: _WindowBlock
) -> None:
    output.fill(block.start * rows_per_window, [block.extract_features(pipeline)])
