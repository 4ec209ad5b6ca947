"""How often trained models decline valid recordings, unseen faults, other rigs and bad input.

Every model is fitted by the `train` stage's code, and every verdict comes from `diagnose`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.constants import g as standard_gravity

from motordiag.datasets.public import load_public_dataset
from motordiag.datasets.store import RecordingStore, WindowDataset, get_facts
from motordiag.diagnosis.model import Model, load
from motordiag.evaluation.splits import FoldKey, Splitter, select_classes
from motordiag.evaluation.tables import write_table
from motordiag.experiments.synthetic_outliers import iter_synthetic_outliers
from motordiag.layout import Facts, Layout, SignalLayout
from motordiag.stages.acquire import acquire
from motordiag.stages.featurize import featurize
from motordiag.stages.fit import FitJob, run_fit
from motordiag.stages.preprocess import preprocess
from motordiag.studies.core.parameters import StudyParams, load_study_params
from motordiag.studies.core.pipeline import FeaturePipeline
from motordiag.studies.thermal.parameters import ThermalEvaluateParams
from motordiag.transforms.heat import perturb_frames
from motordiag.verdict import Verdict

MAX_ALTERED_INPUTS = 40  # held-out inputs per data set from which the bad inputs are made

type Outcome = tuple[str, bool]  # a metric, and whether one input counts towards it


@dataclass(frozen=True)
class Case:
    """A method on a data set."""

    study: str
    dataset: str
    method: str
    unseen_fault_fits: int = 12  # the faults share these; each gets at least one, unless 0
    max_folds: int | None = None
    other_rigs: tuple[str, ...] = ()  # data sets with the same kind of sensor
    holds_out_rig: bool = False  # whether the held-out recordings are themselves another rig's


CASES = (
    Case("gramian", "itsc", "signature", other_rigs=("liman",)),
    Case("ensemble", "uestc", "signature", other_rigs=("adi", "hit")),
    Case("ensemble", "liman", "signature"),
    Case("thermal", "bnut", "signature"),
    Case("ensemble", "adi", "signature"),
    Case("ensemble", "hit", "signature", unseen_fault_fits=0, holds_out_rig=True),
    Case("ensemble", "cwru", "signature", unseen_fault_fits=0, max_folds=4),
    Case("ensemble", "uestc", "forest", unseen_fault_fits=3, other_rigs=("adi", "hit")),
    Case("ensemble", "uestc", "paper", unseen_fault_fits=3, other_rigs=("adi", "hit")),
    Case("timefreq", "uestc", "paper", unseen_fault_fits=3, other_rigs=("adi", "hit")),
)


class LabelledInput(NamedTuple):
    """What a user would give as one file: a whole recording, or one frame."""

    values: np.ndarray
    layout: Layout
    facts: Facts
    label: str

    def diagnose(self, model: Model) -> Verdict:
        """Return the verdict, with the sample rate and the facts stated."""
        rate = self.layout.sample_rate if isinstance(self.layout, SignalLayout) else None
        return model.diagnose(self.values, sample_rate=rate, **self.facts.model_dump())

    def is_declined_or_right(self, model: Model) -> bool:
        """Return whether `model` avoids a wrong label."""
        return self.diagnose(model).label in (None, self.label)


def write_decline_rates(params_path: Path, output_path: Path) -> None:
    """Write the rates of all `CASES`, in the columns of machines.csv."""
    tables = []
    for case in CASES:
        overrides = {"dataset": case.dataset, "method": case.method}
        with TemporaryDirectory(prefix="motordiag-") as directory:
            params = load_study_params(params_path, case.study, overrides)
            tables.append(measure_decline_rates(case, params, Path(directory)))
    output_path.parent.mkdir(parents=True, exist_ok=True)
    write_table(pd.concat(tables), output_path)


def measure_decline_rates(case: Case, params: StudyParams, directory: Path) -> pd.DataFrame:
    """Return each metric's fraction and count, pooled over the held-out folds."""
    configs = params.stage_configs
    acquire(configs["acquire"], directory, directory / "raw")
    preprocess(configs["preprocess"], directory / "raw", directory / "windows")
    featurize(configs["featurize"], directory / "windows", directory / "features")
    benchmark = _Benchmark(case, params, directory)
    outcomes = [*benchmark.iter_held_out_outcomes(), *benchmark.iter_unseen_fault_outcomes()]
    by_metric = pd.DataFrame(outcomes, columns=["metric", "value"]).groupby("metric", sort=False)
    table = by_metric["value"].agg(value="mean", count="size").reset_index()
    tool = f"{case.study} paper" if case.method == "paper" else case.method
    labels = pd.DataFrame({"task": "novelty", "tool": tool, "dataset": case.dataset}, table.index)
    return labels.join(table)


def iter_input_errors(valid: LabelledInput) -> Iterator[tuple[str, LabelledInput]]:
    """Yield a signal with each mistake in wiring or in the stated facts that applies to it."""
    if not isinstance(valid.layout, SignalLayout):
        return
    sensors = [channel.sensor for channel in valid.layout.channels]
    yield "doubled_gain", valid._replace(values=2 * valid.values)
    if "vibration" in sensors:
        yield "wrong_unit", valid._replace(values=standard_gravity * valid.values)
    if sensors == ["current"] * 3:
        yield "rotated_phases", valid._replace(values=valid.values[[1, 2, 0]])
        yield "rotated_phases", valid._replace(values=valid.values[[2, 0, 1]])
        yield "swapped_phases", valid._replace(values=valid.values[[0, 2, 1]])
    if rpm := valid.facts.rpm:
        yield "rpm_in_hz", valid._replace(facts=valid.facts.model_copy(update={"rpm": rpm / 60}))


class _Benchmark:
    def __init__(self, case: Case, params: StudyParams, directory: Path) -> None:
        self.case, self.params, self.directory = case, params, directory
        self.raw = RecordingStore(directory / "raw")
        self.features = features = WindowDataset(directory / "features")
        self.pipeline = FeaturePipeline.read(features.directory)
        stride, split_params = self.pipeline.window_spec.stride, params.train.get_split_params()
        self.splitter = Splitter(features, select_classes(features, "all"), stride, split_params)
        self.rng = np.random.default_rng(split_params.seed)

    @cached_property
    def fold_keys(self) -> list[FoldKey]:
        keys = self.splitter.list_folds()
        return [key for key in keys if key.protocol != "paper" and key.trial == 1][
            : self.case.max_folds
        ]

    def iter_held_out_outcomes(self) -> Iterator[Outcome]:
        for key in self.fold_keys:
            model = self._fit_model(self.splitter, key)
            inputs = list(self._iter_inputs(self.splitter.split(key).test))
            if self.case.holds_out_rig:
                yield from _iter_other_rig_outcomes(model, iter(inputs))
                continue
            yield from (outcome for item in inputs for outcome in _iter_valid_outcomes(model, item))
            step = -(-len(inputs) * len(self.fold_keys) // MAX_ALTERED_INPUTS)
            for valid in inputs[::step]:
                yield from self._iter_altered_outcomes(model, valid)
            if key == self.fold_keys[0]:
                yield from _iter_other_rig_outcomes(model, self._iter_other_rig_inputs())

    def iter_unseen_fault_outcomes(self) -> Iterator[Outcome]:
        """Leave each fault out of some folds, which take turns, and diagnose all its recordings."""
        if not self.case.unseen_fault_fits:
            return
        classes, healthy = self.splitter.classes, self.features.description.healthy
        faults = [label for label in classes if label != healthy]
        fit_count = np.clip(self.case.unseen_fault_fits // len(faults), 1, len(self.fold_keys))
        for fault, key in zip(np.repeat(faults, fit_count), cycle(self.fold_keys), strict=False):
            others = tuple(label for label in classes if label != fault)
            model = self._fit_model(replace(self.splitter, classes=others), key)
            rows = np.flatnonzero(self.splitter.targets == classes.index(fault))
            for item in self._iter_inputs(rows):
                label = item.diagnose(model).label
                yield "unseen_fault_declined", label is None
                yield "unseen_fault_called_healthy", label == healthy

    def _fit_model(self, splitter: Splitter, key: FoldKey) -> Model:
        path = self.directory / "model.onnx"
        run_fit(FitJob(self.params.stage_configs["train"], self.pipeline, splitter, key, path))
        return load(path)

    def _iter_altered_outcomes(self, model: Model, valid: LabelledInput) -> Iterator[Outcome]:
        if valid.diagnose(model).label == valid.label:  # so that a wrong label is the error's
            for name, altered in iter_input_errors(valid):
                yield f"{name}_declined_or_right", altered.is_declined_or_right(model)
        for kind, values in iter_synthetic_outliers(valid.values, valid.layout, self.rng):
            yield f"{kind}_declined", valid._replace(values=values).diagnose(model).label is None
        if isinstance(self.params.evaluate, ThermalEvaluateParams):
            for perturbation in self.params.evaluate.perturbations.values():
                values = perturb_frames(valid.values, self.rng, **perturbation.model_dump())
                verdict = valid._replace(values=values).diagnose(model)
                yield "perturbed_declined", verdict.label is None

    def _iter_inputs(self, rows: np.ndarray) -> Iterator[LabelledInput]:
        """Yield the frames at the feature rows `rows`, or else the recordings that hold them."""
        layout, source = self.pipeline.window_spec.source, self.raw.description.layout
        recording_indices = self.features.recording_index[rows]
        for index in np.unique(recording_indices):
            recording = self.raw.recordings.loc[index].to_dict()
            if isinstance(layout, SignalLayout) and isinstance(source, SignalLayout):
                channels = [source.channels.index(channel) for channel in layout.channels]
                arrays = self.raw.open_array(recording)[None, channels]
            else:
                frames = WindowDataset(self.directory / "windows").rows
                arrays = frames[rows[recording_indices == index]][:, None]
            for values in arrays:
                yield LabelledInput(values, layout, get_facts(recording), recording["label"])

    def _iter_other_rig_inputs(self) -> Iterator[LabelledInput]:
        """Yield their first channels. A label is right only if both sets spell it alike."""
        for name in self.case.other_rigs:
            layout = self.pipeline.window_spec.source
            assert isinstance(layout, SignalLayout)
            description, recordings = load_public_dataset(name)
            for recording in recordings:
                values = np.asarray(recording.load())[: len(layout.channels)]
                yield LabelledInput(values, description.layout, recording.facts, recording.label)


def _iter_valid_outcomes(model: Model, valid: LabelledInput) -> Iterator[Outcome]:
    verdict = valid.diagnose(model)
    yield "good_declined", verdict.label is None
    yield "good_mislabelled", verdict.label not in (None, valid.label)
    if verdict.probabilities.get(valid.label) == verdict.confidence:
        yield "correct_declined", verdict.label is None


def _iter_other_rig_outcomes(model: Model, inputs: Iterator[LabelledInput]) -> Iterator[Outcome]:
    return (("other_rig_declined_or_right", item.is_declined_or_right(model)) for item in inputs)
