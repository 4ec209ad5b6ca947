"""The Python interface: assess files, an array or a manifest."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np

from motordiag.assessment.findings import Assessment
from motordiag.assessment.history import RecordingResult, assess_measurements
from motordiag.assessment.limits import AssessmentParams
from motordiag.assessment.recording import Evidence, Measurement, measure_recording
from motordiag.config import read_default_params, read_params, validate_params
from motordiag.datasets.inputs import (
    DiagnosisInput,
    InputOptions,
    format_flag,
    list_file_inputs,
    list_manifest_inputs,
    parse_options,
)
from motordiag.errors import MotordiagError
from motordiag.readers.manifest import ManifestRow, make_row, read_manifest
from motordiag.readers.validation import ValidationReport

type Source = str | Path | Iterable[str | Path] | np.ndarray

GROUP_COLUMNS = ("label", "specimen", "condition", "recording")
NAMEPLATE_COLUMNS = ("poles", "rated_rpm", "power_kw", "support")


class AssessOptions(InputOptions, total=False):
    """The options of `diagnose`, and the manifest's columns that relate recordings."""

    label: str | None
    specimen: str | None
    condition: str | None
    recording: str | None  # makes all files one recording


@dataclass(frozen=True)
class Fleet:
    """Recordings to assess together, the invalid manifest rows, and the limits."""

    recordings: Sequence[DiagnosisInput]
    invalid_rows: Sequence[Measurement]
    params: AssessmentParams

    def assess(self, *, show_progress: bool = False) -> list[RecordingResult]:
        """Return a result for each recording, in order, and then one for each invalid row."""
        measurements = [*self._measure_all(show_progress), *self.invalid_rows]
        return assess_measurements(measurements, self.params)

    def load_evidence(self, result: RecordingResult) -> list[Evidence]:
        """Return the spectra and the thermogram of a result's recording, read again."""
        return _measure(self.recordings[result.index], self.params).evidence

    def _measure_all(self, show_progress: bool) -> Iterator[Measurement]:
        measure = partial(_measure_without_evidence, params=self.params, directory=Path.cwd())
        # The first recording pays for the imports, which must not count as the cost of the others.
        yield from map(measure, self.recordings[:1])
        if others := self.recordings[1:]:
            from tqdm import tqdm

            from motordiag.parallel import map_on_cores

            yield from tqdm(
                map_on_cores(measure, others),
                initial=1,
                total=len(self.recordings),
                unit="recording",
                disable=None if show_progress else True,
                leave=False,
                delay=1,
            )


def assess(
    source: Source = (),
    *,
    manifest: str | Path | None = None,
    params: str | Path | None = None,
    **options: Unpack[AssessOptions],
) -> list[Assessment]:
    """Return the condition of the motor in each recording, in order.

    `source` is a file, a directory, several of them, or an array that is read like a .npy file.
    `manifest` lists further recordings, and `options` fill its empty cells. `params` is a YAML file
    whose `assessment` section overrides the shipped limits. A file or manifest row that cannot be
    read gives an assessment with `error` set; invalid options raise `MotordiagError`.
    """
    fleet = open_fleet(source, manifest=manifest, params=params, **options)
    return [result.assessment for result in fleet.assess()]


def open_fleet(
    source: Source = (),
    *,
    manifest: str | Path | None = None,
    params: str | Path | None = None,
    **options: Unpack[AssessOptions],
) -> Fleet:
    """Return the recordings that the arguments of `assess` name. None of them is read yet."""
    input_options: dict[str, Any] = dict(options)
    groups = {name: str(input_options.pop(name, None) or "") for name in GROUP_COLUMNS}
    defaults, read_options = parse_options(cast(InputOptions, input_options))
    group_row = make_row({"path": "", **groups}, format_flag)
    defaults = replace(defaults, **{name: getattr(group_row, name) for name in GROUP_COLUMNS})

    if isinstance(source, np.ndarray):
        recordings = [DiagnosisInput((defaults,), read_options, source)]
    else:
        paths = [source] if isinstance(source, str | Path) else source
        recordings = list_file_inputs(paths, defaults, read_options)
        if defaults.recording and recordings:
            rows = tuple(row for recording in recordings for row in recording.entries)
            recordings = [DiagnosisInput(rows, read_options)]
    if defaults.recording and not recordings:
        raise MotordiagError(
            f"--recording is {defaults.recording!r}, but there is no file for it to join. "
            "In a manifest, use the `recording` column."
        )
    invalid_rows: list[Measurement] = []
    if manifest:
        listed, row_errors = list_manifest_inputs(
            Path(manifest), replace(defaults, recording=""), read_options
        )
        recordings += listed
        if row_errors:
            invalid_rows = _list_invalid_rows(Path(manifest), defaults, read_options.encoding)
    if not recordings:
        raise MotordiagError("No recording to assess. Name a file, or use --manifest.")
    return Fleet(_share_nameplates(recordings), invalid_rows, read_assessment_params(params))


def read_assessment_params(path: str | Path | None = None) -> AssessmentParams:
    """Return the shipped limits, overridden by the `assessment` section of the file at `path`."""
    if path is None:
        return _read_shipped_params()
    return validate_params(AssessmentParams, read_params(Path(path))["assessment"], "assessment")


@cache
def _read_shipped_params() -> AssessmentParams:
    return validate_params(AssessmentParams, read_default_params()["assessment"], "assessment")


def _list_invalid_rows(
    manifest: Path, defaults: ManifestRow, encoding: str | None
) -> list[Measurement]:
    """Return a measurement with only `specimen` and `error` for each invalid row."""
    measurements = []

    def add_row(specimen: str, error: str) -> None:
        row = ManifestRow("", specimen=specimen or defaults.specimen)
        measurements.append(Measurement(row, error=error))

    read_manifest(manifest, ValidationReport(), encoding=encoding, on_invalid_row=add_row)
    return measurements


def _share_nameplates(recordings: list[DiagnosisInput]) -> list[DiagnosisInput]:
    """Fill each empty nameplate cell from the first row of the same specimen that states it."""
    nameplates: dict[str, dict[str, Any]] = {}
    for row in (recording.metadata for recording in recordings):
        stated = {name: value for name in NAMEPLATE_COLUMNS if (value := getattr(row, name))}
        if row.specimen:
            nameplates[row.specimen] = stated | nameplates.get(row.specimen, {})
    filled = []
    for recording in recordings:
        metadata, (first, *others) = recording.metadata, recording.entries
        nameplate = nameplates.get(metadata.specimen, {})
        missing = {name: value for name, value in nameplate.items() if not getattr(metadata, name)}
        filled.append(replace(recording, entries=(replace(first, **missing), *others)))
    return filled


def _measure(recording: DiagnosisInput, params: AssessmentParams) -> Measurement:
    try:
        with np.errstate(all="ignore"):  # an overflow is reported by the spectrum
            contents = recording.read_sensors()
            metadata = replace(recording.metadata, facts=recording.facts)
            measurement = measure_recording(contents, metadata, params)
        notes = [*recording.notes, *(f"{recording.name}: {note}" for note in measurement.notes)]
        return replace(measurement, notes=notes)
    except MotordiagError as error:
        is_named = str(error).startswith(tuple(f"{Path(row.path)}: " for row in recording.entries))
        message = str(error) if is_named else f"{recording.name}: {error}"
        return Measurement(recording.metadata, error=message)


def _measure_without_evidence(
    recording: DiagnosisInput, params: AssessmentParams, directory: Path
) -> Measurement:
    with chdir(directory):  # a reused worker process keeps an earlier batch's directory
        return replace(_measure(recording, params), evidence=[])
