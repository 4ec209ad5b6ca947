"""The Python interface: load a model, and diagnose files or arrays with it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack
from uuid import UUID, uuid4

import numpy as np

from motordiag.datasets.inputs import DiagnosisInput, InputOptions, list_file_inputs, parse_options
from motordiag.diagnosis.explanation import InputRejectedError, Predictor
from motordiag.diagnosis.messages import describe_card
from motordiag.diagnosis.model_file import RUNTIME_ERRORS, ModelFile, read_model_file
from motordiag.diagnosis.onnx_predictor import OnnxPredictor
from motordiag.errors import MotordiagError
from motordiag.parallel import map_on_cores
from motordiag.verdict import Verdict

# The model of each running batch. A worker process loads it on its first job.
_batch_models: dict[UUID, Model] = {}


def load(model: str | Path, *, method_file: str | Path | None = None) -> Model:
    """Return the model in a study's model.onnx, or the built-in one for `"bearing"`.

    `method_file` is the Python file of a method with features of its own, and is executed.
    It is an error to omit it for such a model, and to give it for any other.
    """
    return Model(read_model_file(model), None if method_file is None else Path(method_file))


def inspect_model(name: str | Path) -> tuple[dict[str, Any], dict[str, object]]:
    """Return a model's metadata, and a summary of it for people. No method file is needed."""
    file = read_model_file(name)
    predictor = _create_predictor(file, None)
    # dvc.lock identifies each output by this digest, which therefore leads to the commit.
    md5 = hashlib.md5(file.content, usedforsecurity=False).hexdigest()
    metadata = {"kind": "model", **file.metadata, "md5": md5}
    summary = {key: metadata[key] for key in ("kind", "format_version", "study", "classes")}
    if isinstance(predictor, OnnxPredictor):
        summary |= describe_card(predictor.card)
        summary["needs"] = predictor.needs_method_file and "--method-file, for its features"
    else:
        summary["input"] = "vibration with --rpm; naming the part needs the fault frequencies"
        summary["trained on"] = metadata.get("trained_on")
    return metadata, summary | {"md5": md5}


class Model:
    """A trained model, as `load` returns it."""

    def __init__(self, file: ModelFile, method_file: Path | None = None) -> None:
        self._file, self._method_file = file, method_file and method_file.absolute()
        self._predictor = _create_predictor(file, self._method_file)
        if method_file and not self._predictor.needs_method_file:
            raise MotordiagError(
                f"{file.path}: uses built-in features, so --method-file {method_file} would have "
                "no effect. Omit it."
            )
        if isinstance(self._predictor, OnnxPredictor):
            self._predictor.check_features(file, self._method_file)

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that a verdict can have."""
        return self._predictor.classes

    @property
    def simulated(self) -> bool:
        """Whether it was trained on simulated data, and so says nothing of a real motor."""
        return self._predictor.is_simulated

    @property
    def metadata(self) -> dict[str, Any]:
        """The model card, as the file stores it."""
        return self._file.metadata

    def diagnose(
        self,
        source: str | Path | np.ndarray,
        *,
        explain: str | Path | None = None,
        **options: Unpack[InputOptions],
    ) -> Verdict:
        """Return the verdict for a file, or for an array that is read as a .npy file would be.

        `explain` is a directory for a figure that explains it. Bad input raises MotordiagError.
        """
        row, read_options = parse_options(options)
        if isinstance(source, str | Path):
            recording = DiagnosisInput((replace(row, path=str(source)),), read_options)
        else:
            recording = DiagnosisInput((row,), read_options, np.asarray(source))
        verdict = self._diagnose_input(recording, explain)
        if verdict.failed:
            raise MotordiagError(verdict.reason)
        return verdict

    def diagnose_all(
        self,
        paths: Iterable[str | Path],
        *,
        explain: str | Path | None = None,
        **options: Unpack[InputOptions],
    ) -> list[Verdict]:
        """Return a verdict for each file in `paths` or their directories; `failed` if it is bad."""
        paths = [paths] if isinstance(paths, str | Path) else paths
        return list(self.iter_verdicts(list_file_inputs(paths, *parse_options(options)), explain))

    def iter_verdicts(
        self, recordings: Sequence[DiagnosisInput], explain: str | Path | None
    ) -> Iterator[Verdict]:
        """Yield the verdicts in order, from all local cores if the batch is long."""
        # The first includes the imports, so its duration must not decide whether a pool starts.
        yield from (self._diagnose_input(recording, explain) for recording in recordings[:1])
        # An experiment may have overwritten the file, so workers get its content. As an array,
        # joblib maps it once instead of sending it with every job.
        content, file = (
            np.frombuffer(self._file.content, np.uint8),
            replace(self._file, content=b""),
        )
        load_model = partial(_load_in_worker, file, content, self._method_file, Path.cwd())
        _batch_models[key := uuid4()] = self
        try:
            yield from map_on_cores(partial(_run_job, key, load_model, explain), recordings[1:])
        finally:
            _batch_models.pop(key, None)

    def _diagnose_input(self, recording: DiagnosisInput, explain: str | Path | None) -> Verdict:
        if explain is not None and Path(explain).is_file():
            raise MotordiagError(f"--explain: {explain} is a file. Give a directory for figures.")
        files = tuple(dict.fromkeys(row.path for row in recording.entries if row.path))
        try:
            verdict = self._predict(recording, explain)
        except InputRejectedError as error:
            verdict = Verdict(reason=str(error))
        except MotordiagError as error:
            names_file = str(error).startswith(tuple(f"{Path(file)}: " for file in files))
            reason = str(error) if names_file else f"{recording.name}: {error}"
            verdict = Verdict(reason=reason, failed=True)
        except RUNTIME_ERRORS as error:
            if self._method_file is None:
                raise self._file.make_corrupt_file_error(error) from None
            raise MotordiagError(
                f"{self._method_file}: its features do not fit the inputs of {self._file.path} "
                f"({' '.join(str(error).split())[:160]}). Give the file that trained the model."
            ) from None
        return replace(
            verdict,
            path=files[0] if files else None,
            files=files,
            recording=recording.entries[0].recording or None,
            simulated=self.simulated,
        )

    def _predict(self, recording: DiagnosisInput, explain: str | Path | None) -> Verdict:
        with np.errstate(all="ignore"):  # the predictors reject what overflows
            verdict, compute_explanation = self._predictor.predict(recording)
            verdict = replace(verdict, notes=(*verdict.notes, *recording.notes))
            if explain is None:
                return verdict
            explanation = compute_explanation()
        from motordiag.diagnosis.plots import plot_explanation

        verdict = replace(verdict, simulated=self.simulated)
        path = plot_explanation(verdict, explanation, recording, Path(explain))
        return replace(verdict, explanation=str(path))


def _create_predictor(file: ModelFile, method_file: Path | None) -> Predictor:
    with file.wrap_load_errors():
        if not file.is_bearing_model:
            return OnnxPredictor(file, method_file)
        from motordiag.diagnosis.bearing_predictor import BearingPredictor, Format1BearingPredictor

        is_format_1 = file.metadata["format_version"] == 1
        return Format1BearingPredictor(file) if is_format_1 else BearingPredictor(file)


def _load_in_worker(
    file: ModelFile, content: np.ndarray, method_file: Path | None, working_directory: Path
) -> Model:
    os.chdir(working_directory)  # a reused worker still has that of an earlier batch
    return Model(replace(file, content=content.tobytes()), method_file)


def _run_job(
    key: UUID,
    load_model: Callable[[], Model],
    explain: str | Path | None,
    recording: DiagnosisInput,
) -> Verdict:
    if key not in _batch_models:
        _batch_models.clear()
        _batch_models[key] = load_model()
    return _batch_models[key]._diagnose_input(recording, explain)
