"""The `preprocess` stage: every recording's windows, and the profile of each."""

from pathlib import Path

import numpy as np

from motordiag.arrays import MemmapArray
from motordiag.datasets.store import TEST_DIRECTORY, RecordingStore, WindowDataset
from motordiag.errors import MotordiagError, prefix_errors
from motordiag.layout import SignalLayout
from motordiag.parallel import map_parallel
from motordiag.studies.core.parameters import Block, StageConfig
from motordiag.studies.core.pipeline import Segmenter
from motordiag.studies.core.range_check import compute_profiles, open_profiles
from motordiag.transforms.windowing import Windowing


def preprocess(config: StageConfig, raw_directory: Path, output_directory: Path) -> None:
    """Write a `WindowDataset` with one row per window, and one for the test set within it."""
    store = RecordingStore(raw_directory.resolve())
    if not (config.test and store.test_set):
        _write_dataset(config.study, config.values, store, output_directory)
        return
    test_subject = f"{config.study}.test_dataset: {store.test_set.description.name}"
    with prefix_errors(test_subject):
        shared_values, notes = _select_common_rate(config.values, store, store.test_set)
    _write_dataset(config.study, config.values | shared_values, store, output_directory, notes)
    with prefix_errors(test_subject):
        values = config.test.values | shared_values
        _write_dataset(config.study, values, store.test_set, output_directory / TEST_DIRECTORY)


def _select_common_rate(
    values: Block, training: RecordingStore, test: RecordingStore
) -> tuple[Block, tuple[str, ...]]:
    """Return the `sample_rate` of both sets' windows, and a note if either is resampled for it.

    It is at most the lower of their rates: a model must not rely on a band that the test set lacks.
    """
    layout, test_layout = training.description.layout, test.description.layout
    if not (isinstance(layout, SignalLayout) and isinstance(test_layout, SignalLayout)):
        return {}, ()
    training_hz, test_hz, stated_hz = (
        layout.sample_rate,
        test_layout.sample_rate,
        values["sample_rate"],
    )
    if stated_hz and test_hz < min(stated_hz, training_hz):
        raise MotordiagError(
            f"its sample rate is {test_hz:g} Hz, but preprocess.sample_rate is {stated_hz:g}, so "
            f"it lacks a band that the model would train on. Set that to {test_hz:g} or less."
        )
    if stated_hz or training_hz == test_hz:
        return {}, ()
    common_hz = min(training_hz, test_hz)
    note = (
        f"The training set has {training_hz:g} Hz and the test set {test_hz:g} Hz, so the windows "
        f"of both have {common_hz:g} Hz."
    )
    return {"sample_rate": common_hz}, (note,)


def _write_dataset(
    study: str,
    values: Block,
    store: RecordingStore,
    output_directory: Path,
    notes: tuple[str, ...] = (),
) -> None:
    windows, source = WindowDataset(output_directory.resolve()), store.description
    segmenter = Segmenter(study=study, source=source.layout, preprocess=values)
    windowing = segmenter.windowing
    description = source.model_copy(
        update={"layout": windowing.spec.layout, "notes": source.notes + notes}
    )
    counts = []
    for name, length in store.recordings[["recording", "length"]].itertuples(index=False):
        with prefix_errors(name):
            counts.append(windowing.count_windows(length))
    arrays = [MemmapArray(store.directory / file) for file in store.recordings["file"]]

    recordings = store.recordings.assign(windows=counts, rows=counts)
    windows.create(description, recordings, row=next(windowing.iter_windows(arrays[0]))[0])
    segmenter.write(output_directory)
    profile_shape = next(compute_profiles(arrays[0], windowing)).shape[1:]
    open_profiles(output_directory).create((sum(counts), *profile_shape), np.dtype("float32"))
    jobs = [(windowing, *pair, windows.rows) for pair in zip(arrays, windows.starts, strict=True)]
    list(map_parallel(_write_windows, jobs, "windows"))


def _write_windows(job: tuple[Windowing, MemmapArray, int, MemmapArray]) -> None:
    windowing, recording, first_row, output = job
    output.fill(first_row, windowing.iter_windows(recording))
    open_profiles(output.path.parent).fill(first_row, compute_profiles(recording, windowing))
