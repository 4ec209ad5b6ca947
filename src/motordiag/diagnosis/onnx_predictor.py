"""Diagnoses a recording with a study's model, by the same steps as training and evaluation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from motordiag.datasets.conform import conform_to_layout, find_channel, match_channels
from motordiag.datasets.inputs import DiagnosisInput, format_flag
from motordiag.diagnosis.explanation import (
    Explanation,
    FeatureEffects,
    HeatMap,
    InputRejectedError,
    PowerSpectrum,
    compute_feature_effects,
    compute_heat_maps,
    compute_sensor_spectra,
)
from motordiag.diagnosis.model_file import ModelFile
from motordiag.errors import MethodError, MotordiagError, prefix_errors
from motordiag.layout import Facts, FrameLayout, SignalLayout, TableLayout, require_layout
from motordiag.readers import Frames
from motordiag.readers.spans import load_samples
from motordiag.studies.core.input_checks import NoveltyAccumulator, check_input
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.pipeline import Segmenter
from motordiag.studies.core.range_check import compute_profiles
from motordiag.studies.core.registry import BUILT_IN_METHODS, load_feature_extractor
from motordiag.studies.methods.parameters import SignalFeatureParams
from motordiag.verdict import Verdict

RATE_TOLERANCE = 0.01  # the relative error of a sample rate from a rounded time column
# These only reveal which features depend on a fact; no verdict uses their values.
PROBE_FACTS = Facts(rpm=1470, supply_hz=50, bpfo=3.6, bpfi=5.4, bsf=4.7, ftf=0.4)
NO_DETECTOR_NOTE = (
    "This model has no out-of-distribution check, so it gives an unseen fault a known label. "
    "Retraining adds the check."
)


class TopScoringWindow(NamedTuple):
    """The window whose feature row has the highest probability of one class."""

    probability: float
    row: np.ndarray
    window: np.ndarray
    channel_index: int | None  # None unless each channel has its own row


class OnnxPredictor:
    """The `Predictor` of a study's model. Call `check_features` before `predict`."""

    def __init__(self, file: ModelFile, method_file: Path | None) -> None:
        self._model = OnnxModel(file.content, method_file)
        self.card, self._pipeline = self._model.card, self._model.pipeline
        card, pipeline = self.card, self._pipeline
        if pipeline.study != card.study:
            raise ValueError(f"`recipe` is of the study {pipeline.study!r}, not {card.study!r}")
        if pipeline.segmenter.windowing.spec != pipeline.window_spec:
            raise ValueError("`recipe.geometry` is not what `recipe.cut` implies")
        if self._model.class_count != len(set(card.classes)):
            raise ValueError(f"`classes` does not match the {self._model.class_count} outputs")
        self.classes, self.is_simulated = card.classes, card.trained_on.origin == "simulated"
        self.needs_method_file = pipeline.method not in BUILT_IN_METHODS
        self._source = pipeline.segmenter.source
        if not self.needs_method_file:
            pipeline.get_params(pipeline.extractor.params_type)

    def check_features(self, file: ModelFile, method_file: Path | None) -> None:
        """Raise MotordiagError if the model needs a `method_file` other than this one."""
        pipeline = self._pipeline
        with prefix_errors(file.path):
            method, extractor = load_feature_extractor(pipeline.study, pipeline.method, method_file)
            if not self.needs_method_file:
                return
            remedy = f"Give the file of the method {pipeline.method[:40]!r}."
            if method != pipeline.method:
                raise MotordiagError(f"{method_file} defines no features of its own. {remedy}")
            try:
                pipeline.get_params(extractor.params_type)
            except ValidationError, KeyError:
                raise MotordiagError(
                    f"its feature parameters, {pipeline.featurize.get(method)}, do not fit "
                    f"`{extractor.params_type.__name__}` in {method_file}. {remedy}"
                ) from None

    def predict(self, recording: DiagnosisInput) -> tuple[Verdict, Callable[[], Explanation]]:
        """Return the verdict, and a function that computes its explanation."""
        match self._source:
            case SignalLayout():
                values = self._read_signal(recording, self._source)
            case FrameLayout():
                values = self._read_frames(recording, self._source)
            case TableLayout():
                values = _read_table(recording, self._source)
        length = values.shape[1 if isinstance(self._source, SignalLayout) else 0]
        segmenter, notes = self._select_segmenter(length)
        profiles = np.concatenate(list(compute_profiles(values, segmenter.windowing)))
        if not np.isfinite(profiles).all():
            raise MotordiagError("holds values too large to be measurements. Export it again.")
        facts = recording.facts
        reason = check_input(self.card, profiles, facts)
        summary = NoveltyAccumulator(self._model, facts, profiles)
        try:
            probabilities, top_windows = self._score_windows(values, segmenter, facts, summary)
        except MotordiagError as error:
            if reason and not isinstance(error, MethodError):  # a constant channel has no image
                raise InputRejectedError(reason) from None
            raise
        if not np.isfinite(probabilities).all():
            raise InputRejectedError(reason or "the model's probabilities are not finite")
        means = probabilities.mean(axis=0, dtype=float)
        best_index = int(means.argmax())
        reason = reason or summary.check_novelty()
        if self._model.novelty_detector is None:
            notes += (NO_DETECTOR_NOTE,)
        verdict = Verdict(
            label=None if reason else self.classes[best_index],
            confidence=float(means[best_index]),
            probabilities=dict(zip(self.classes, means.tolist(), strict=True)),
            agreement=float(np.mean(probabilities.argmax(axis=1) == best_index)),
            reason=reason,
            notes=notes,
        )
        top = top_windows[best_index]
        return verdict, partial(self._explain, values, segmenter, facts, top, best_index)

    def _read_frames(self, recording: DiagnosisInput, layout: FrameLayout) -> np.ndarray:
        options = replace(recording.options, palette=recording.options.palette or layout.palette)
        parts = []
        for content in replace(recording, options=options).iter_contents():
            # Simulated frames are levels with nominal temperatures, so their model takes both.
            is_level = self.is_simulated and isinstance(content, Frames) and content.unit == "level"
            target = layout.model_copy(update={"unit": "level"}) if is_level else layout
            parts.append(load_samples(conform_to_layout(content, target)))
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def _read_signal(self, recording: DiagnosisInput, layout: SignalLayout) -> np.ndarray:
        names = tuple(channel.name for channel in layout.channels)
        # Format 1 was trained on all sensors joined, at the fastest rate and the shortest length.
        selection = {c.sensor for c in layout.channels} if self.card.format_version > 1 else set()
        join = partial(DiagnosisInput.join_signals, at_hz=layout.sample_rate, sensors=selection)
        signal, channels, recorded_hz = join(recording)
        if set(names) & set(signal.left_out):  # the model was trained on such a column
            signal, channels, recorded_hz = join(recording.require_channels(names))
        actual, expected = ({c.sensor for c in side} for side in (channels, layout.channels))
        if None not in actual | expected and not actual & expected:
            sensors = (" and ".join(sorted(map(str, side))) for side in (actual, expected))
            raise InputRejectedError("it is {}, but the model was trained on {}".format(*sensors))
        window_hz = require_layout(self._pipeline.window_spec.layout, SignalLayout).sample_rate
        if recorded_hz < (1 - RATE_TOLERANCE) * window_hz:
            raise InputRejectedError(
                f"its sample rate of {recorded_hz:g} Hz cannot hold the band up to "
                f"{window_hz / 2:g} Hz that the model was trained on: record at {window_hz:g} Hz "
                "or more, or train with a lower preprocess.sample_rate"
            )
        is_listed = len(signal.names) == len(names) and any(r.channels for r in recording.entries)
        if is_listed and None in (find_channel(signal.names, name) for name in names):
            signal = replace(signal, names=names)  # `channels` gave them in the model's order
        return load_samples(conform_to_layout(signal, layout))

    def _select_segmenter(self, length: int) -> tuple[Segmenter, tuple[str, ...]]:
        """Return the segmenter and its notes. A recording shorter than the warm-up has none."""
        segmenter = self._pipeline.segmenter
        try:
            segmenter.windowing.count_windows(length)
        except MotordiagError:
            skips = dict.fromkeys(segmenter.preprocess.keys() & {"skip_s", "skip_frames"}, 0)
            preprocess = segmenter.preprocess | skips
            segmenter = Segmenter(study=segmenter.study, source=self._source, preprocess=preprocess)
            segmenter.windowing.count_windows(length)
            note = "It is too short to skip a warm-up as in training, so none was skipped."
            return segmenter, (note,)
        return segmenter, ()

    def _score_windows(
        self, values: np.ndarray, segmenter: Segmenter, facts: Facts, summary: NoveltyAccumulator
    ) -> tuple[np.ndarray, dict[int, TopScoringWindow]]:
        """Return probabilities (rows, classes) of disjoint windows, and the best per class."""
        stride, window_count = self._pipeline.window_spec.stride, 0
        parts: list[np.ndarray] = []
        top_windows: dict[int, TopScoringWindow] = {}
        for block in segmenter.windowing.iter_windows(values):
            windows = block[-window_count % stride :: stride]
            window_count += len(block)
            if not len(windows):
                continue
            rows = self._pipeline.extract_features(windows, facts)
            if not parts and self._lacks_features(rows):
                self._require_facts(windows[:1], facts)
            parts.append(summary.add(windows, rows))
            rows_per_window = len(rows) // len(windows)
            is_per_channel = self._source.kind == "signal" and rows_per_window == len(windows[0])
            for class_index, row_index in enumerate(parts[-1].argmax(axis=0)):
                probability, top = parts[-1][row_index, class_index], top_windows.get(class_index)
                if top is None or probability > top.probability:
                    window_index, offset = divmod(row_index, rows_per_window)
                    row, window = rows[row_index].copy(), windows[window_index].copy()
                    top_windows[class_index] = TopScoringWindow(
                        probability, row, window, offset if is_per_channel else None
                    )
        return np.concatenate(parts), top_windows

    def _lacks_features(self, rows: np.ndarray) -> bool:
        if rows.ndim > 2 or not np.isnan(rows).any():
            return False
        missing = np.array(self._pipeline.feature_names)[np.isnan(rows).any(axis=0)]
        return not self.card.feature_means.keys().isdisjoint(missing)

    def _require_facts(self, windows: np.ndarray, facts: Facts) -> None:
        def is_required(name: str) -> bool:
            others = PROBE_FACTS.model_copy(update={name: None})
            return self._lacks_features(self._pipeline.extract_features(windows, others))

        if missing := [name for name, value in facts if value is None and is_required(name)]:
            raise MotordiagError(
                f"this model's features need {', '.join(map(format_flag, missing))}. "
                "Give each as an option, or as a column of the manifest."
            )

    def _explain(
        self,
        values: np.ndarray,
        segmenter: Segmenter,
        facts: Facts,
        top: TopScoringWindow,
        class_index: int,
    ) -> Explanation:
        attribution = self._compute_attribution(top, class_index)
        if not isinstance(source := self._source, SignalLayout):
            return Explanation(attribution, [])
        layout = require_layout(self._pipeline.window_spec.layout, SignalLayout)
        samples = values[:, round(segmenter.preprocess["skip_s"] * source.sample_rate) :]
        spectra = compute_sensor_spectra(
            samples, source.channels, sample_rate=source.sample_rate, max_hz=layout.sample_rate / 2
        )
        params = self._pipeline.params
        if isinstance(attribution, FeatureEffects) and isinstance(params, SignalFeatureParams):
            spectra += _compute_envelope_spectra(attribution, top.window, layout, facts, params)
        return Explanation(attribution, spectra)

    def _compute_attribution(
        self, top: TopScoringWindow, class_index: int
    ) -> list[HeatMap] | FeatureEffects:
        if top.row.ndim == 1:
            return compute_feature_effects(self._model, top.row, class_index)
        maps = compute_heat_maps(self._model, top.row, class_index)
        if isinstance(self._source, FrameLayout):
            # Only the built-in images are known to be aligned with the frame.
            frame_maps = [HeatMap("frame", top.window, heat_map.effect) for heat_map in maps]
            return maps if self.needs_method_file else frame_maps
        if top.channel_index is None:
            return maps
        name = self._source.channels[top.channel_index].name
        return [heat_map._replace(title=f"{heat_map.title} of {name}") for heat_map in maps]


def _read_table(recording: DiagnosisInput, layout: TableLayout) -> np.ndarray:
    names, tables = [channel.name for channel in layout.channels], []
    for signal in recording.require_channels(names).read_signals():
        if missing := [name for name in names if name not in signal.names]:
            raise MotordiagError(
                f"lacks {len(missing)} columns, such as {missing[0]}. The model was trained on a "
                "table of features, not on signals; `motordiag inspect` lists its columns."
            )
        tables.append(load_samples(signal.samples, match_channels(signal.names, names)).T)
    return np.concatenate(tables, dtype=np.float32)


def _compute_envelope_spectra(
    effects: FeatureEffects,
    window: np.ndarray,
    layout: SignalLayout,
    facts: Facts,
    params: SignalFeatureParams,
) -> list[PowerSpectrum]:
    """Return the spectrum behind the most important envelope feature, if the model uses one."""
    from motordiag.studies.methods import invariant_features, signal_features

    if not effects.values.keys().isdisjoint(invariant_features.ENVELOPE_NAMES):
        spectrum = invariant_features.compute_deciding_envelope(window, layout, facts, params)
        return [
            PowerSpectrum("Envelope spectrum of the top-scoring window", "vibration", *spectrum)
        ]
    channel_indices = {
        f"envelope/{channel.name} {name}": index
        for index, channel in enumerate(layout.channels)
        for name in signal_features.ENVELOPE_FEATURE_NAMES.values()
    }
    used = [channel_indices[name] for name in effects.values if name in channel_indices]
    if not used:
        return []
    hz, power = signal_features.compute_deciding_envelope(window[None], layout, facts, params)
    title = f"Envelope spectrum of {layout.channels[used[0]].name} in the top-scoring window"
    # Demodulation moves any sensor's sidebands to the fault frequencies themselves.
    return [PowerSpectrum(title, "vibration", hz, power[used[0]])]
