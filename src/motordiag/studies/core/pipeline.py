"""From a recording to a model's input. Training and diagnosis both use these classes."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, PrivateAttr

from motordiag.config import WindowParams
from motordiag.errors import MethodError
from motordiag.layout import Facts, FrozenModel, Layout, TableLayout
from motordiag.studies.core import registry
from motordiag.studies.core.interfaces import FeatureExtractor
from motordiag.studies.core.parameters import parse_block
from motordiag.transforms.windowing import Windowing, WindowSpec


def store_as(key: str) -> Any:
    """Declare a field whose key in stored files differs from its name."""
    return Field(validation_alias=key, serialization_alias=key)


class StoredModel(FrozenModel):
    """A record that model files and stage outputs hold as JSON."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Read the record that `write` left in a stage's output directory."""
        return cls.model_validate_json((directory / "record.json").read_bytes())

    def write(self, directory: Path) -> None:
        """Write the record into a stage's output directory."""
        (directory / "record.json").write_bytes(self.model_dump_json(indent=2).encode())


class Segmenter(StoredModel):
    """How a study cuts recordings of layout `source` into windows."""

    study: str
    source: Layout
    preprocess: dict[str, Any]

    @cached_property
    def params(self) -> WindowParams:
        return registry.load_study(self.study).window_params_type.model_validate(self.preprocess)

    @cached_property
    def windowing(self) -> Windowing:
        return registry.load_study(self.study).make_windowing(self.source, self.params)


class FeaturePipeline(StoredModel):
    """From windows to features, and from features to the inputs of a network."""

    segmenter: Segmenter = store_as("cut")
    window_spec: WindowSpec = store_as("geometry")
    method: str  # the one that defines the features
    featurize: dict[str, Any]
    # The features that a model was trained on. None stands for all that the extractor names.
    stored_names: tuple[str, ...] | None = None
    is_invariant: bool = False  # whether the features are the extractor's `invariant` ones
    # Private, so that no stored file can set it.
    _method_file: Path | None = PrivateAttr(None)

    def with_method_file(self, path: Path | None) -> Self:
        """Return a copy that takes features that are not built in from the Python file `path`."""
        pipeline = self.model_copy()
        pipeline._method_file = path and path.resolve()
        return pipeline

    @property
    def study(self) -> str:
        return self.segmenter.study

    @property
    def extractor(self) -> FeatureExtractor[Any, Any]:
        extractor = registry.load_feature_extractor(self.study, self.method, self._method_file)[1]
        if not (self.is_invariant and (invariant := extractor.invariant)):
            return extractor
        return replace(extractor, featurize=invariant.featurize, get_names=invariant.get_names)

    @property
    def params(self) -> FrozenModel:
        """The parameters of the extractor."""
        schema: type[FrozenModel] = self.extractor.params_type
        return self.get_params(schema)

    def get_params[Params: FrozenModel](self, schema: type[Params]) -> Params:
        """Return the study's `featurize` block, or that of the method, whichever is a `schema`."""
        study_schema = registry.load_feature_extractor(self.study, registry.PAPER)[1].params_type
        return parse_block(schema, self.featurize, self.method, study_schema=study_schema)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each element of a feature vector; empty for images."""
        return self._extracted_names if self.stored_names is None else self.stored_names

    def extract_features(self, windows: np.ndarray, facts: Facts) -> np.ndarray:
        """Return the feature rows of a recording's `windows`: one each, or one per channel."""
        layout = self.window_spec.layout
        if isinstance(layout, TableLayout):
            return windows
        rows = self.extractor.featurize(windows, layout, facts, self.params)
        names = self._extracted_names
        if len(rows) % len(windows) or (rows.ndim <= 2 and rows.shape[1:] != (len(names),)):
            raise MethodError(
                f"`featurize` of the method {self.method!r} returned shape {rows.shape}, but "
                f"{(len(windows), len(names))} is expected: a row per window, and a column for "
                "each name of `get_names`."
            )
        if rows.ndim > 2:
            return rows
        return np.asarray(rows[:, self._column_indices], np.float32, order="C")

    def make_inputs(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return a network's named float32 inputs for some feature rows."""
        return self.extractor.make_inputs(rows, self.params)

    @cached_property
    def _extracted_names(self) -> tuple[str, ...]:
        layout = self.window_spec.layout
        if isinstance(layout, TableLayout):
            return tuple(channel.name for channel in layout.channels)
        return tuple(self.extractor.get_names(layout, self.params))

    @cached_property
    def _column_indices(self) -> slice | list[int]:
        if self.feature_names == self._extracted_names:
            return slice(None)
        indices = {name: index for index, name in enumerate(self._extracted_names)}
        if missing := [name for name in self.feature_names if name not in indices]:
            raise MethodError(
                f"the model needs the feature {missing[0]!r}, which the method {self.method!r} "
                "does not extract. Restore that feature, or train again."
            )
        return [indices[name] for name in self.feature_names]
