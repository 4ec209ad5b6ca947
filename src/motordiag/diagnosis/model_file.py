"""Reads a model file, and rejects one that motordiag cannot have written before it runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from pydantic import ValidationError

from motordiag.errors import MotordiagError, prefix_errors
from motordiag.studies.core.card import FORMAT_VERSION, METADATA_KEY
from motordiag.studies.core.registry import STUDY_NAMES

BEARING = "bearing"
MAX_FILE_BYTES = 2**31  # protobuf's own limit
STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
RUNTIME_ERRORS = (
    *(runtime.Fail, runtime.InvalidArgument, runtime.InvalidGraph, runtime.InvalidProtobuf),
    *(runtime.NotImplemented, runtime.RuntimeException),
)


@dataclass(frozen=True)
class ModelFile:
    """A self-contained ONNX file. `metadata` is its model card as stored."""

    path: Path
    content: bytes
    metadata: dict[str, Any]

    @property
    def is_bearing_model(self) -> bool:
        return bool(self.metadata["study"] == BEARING)

    def make_corrupt_file_error(self, error: Exception) -> MotordiagError:
        """Return the error that reports `error` as damage to this file."""
        cause = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        cause = " ".join(cause.split())[:160]
        return MotordiagError(f"{self.path}: is damaged or was edited ({cause}). Copy it again.")

    @contextmanager
    def wrap_load_errors(self) -> Iterator[None]:
        """Report the errors of loading the graph and the card as damage to this file."""
        try:
            yield
        except (*RUNTIME_ERRORS, MotordiagError, ValueError, LookupError, TypeError) as error:
            raise self.make_corrupt_file_error(error) from None


def read_model_file(name: str | Path) -> ModelFile:
    """Return the model at the path `name`, or the built-in one for the string `bearing`."""
    path = Path(__file__).parents[1] / "bearing" / "bearing.onnx" if name == BEARING else Path(name)
    with prefix_errors(name):
        content = _read_content(path)
        try:
            model = onnx.load_model_from_string(content)
        except DecodeError:
            raise MotordiagError("is truncated, or is not an ONNX file. Copy it again.") from None
        metadata = _parse_metadata(model)
        _check_self_contained(model)
    return ModelFile(path, content, metadata)


def _read_content(path: Path) -> bytes:
    if not path.is_file():
        raise MotordiagError(
            f"is not a file. Give a model, such as data/<study>/model.onnx, or `{BEARING}`."
        )
    if not 0 < (size := path.stat().st_size) < MAX_FILE_BYTES:
        raise MotordiagError(f"is empty or too large for a model ({size:,} bytes). Copy it again.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise MotordiagError(f"cannot be read ({error.strerror}).") from None


def _parse_metadata(model: onnx.ModelProto) -> dict[str, Any]:
    values = [entry.value for entry in model.metadata_props if entry.key == METADATA_KEY]
    if len(values) != 1:
        raise MotordiagError(
            "is truncated, or is not a motordiag model: it does not state its classes and "
            "preprocessing. Give a model.onnx that `dvc repro` wrote."
        )
    try:
        metadata: dict[str, Any] = json.loads(values[0])
        version = metadata["format_version"]
    except ValueError, LookupError, TypeError, RecursionError:
        version = None
    if type(version) is not int or version < 1:
        raise MotordiagError("has no valid `format_version` in its metadata. Copy it again.")
    if version > FORMAT_VERSION:
        raise MotordiagError(
            f"has format version {version}, which is newer than the {FORMAT_VERSION} that this "
            "motordiag reads. Upgrade motordiag."
        )
    if metadata.get("study") not in (studies := (*STUDY_NAMES, BEARING)):
        raise MotordiagError(
            f"is of the study {str(metadata.get('study'))[:40]!r}, but this motordiag knows only "
            f"{', '.join(studies)}. Use the motordiag that trained it."
        )
    return metadata


def _check_self_contained(model: onnx.ModelProto) -> None:
    """ONNX lets a tensor name another file to read, and a node name code outside the standard."""
    for message in _iter_messages(model):
        if isinstance(message, onnx.TensorProto) and (
            message.external_data or message.data_location
        ):
            problem = f"refers to external data (tensor {message.name[:40]!r})"
        elif isinstance(message, onnx.NodeProto) and message.domain not in STANDARD_DOMAINS:
            problem = f"uses custom operators (domain {message.domain[:40]!r})"
        elif isinstance(message, onnx.FunctionProto):
            problem = f"defines functions ({message.name[:40]!r})"
        else:
            continue
        raise MotordiagError(
            f"{problem}, which a motordiag model must not. Give the model.onnx as it was written."
        )


def _iter_messages(message: Message) -> Iterator[Message]:
    """Yield `message` and its descendants at any depth, such as the nodes of nested graphs."""
    yield message
    if isinstance(message, onnx.TensorProto):  # listing its fields would copy the weights
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _iter_messages(child)
