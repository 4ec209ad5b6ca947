"""The checks of `motordiag assess` and their peers on the public rigs, with one set of limits."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from motordiag.assessment.findings import FLAGGED_STATUSES, Assessment, Check, Status
from motordiag.assessment.history import assess_measurements
from motordiag.assessment.limits import AssessmentParams
from motordiag.assessment.recording import Measurement, measure_recording
from motordiag.datasets.joining import SensorSignal
from motordiag.datasets.public import liman, load_public_dataset
from motordiag.datasets.writing import Recording
from motordiag.layout import SignalLayout
from motordiag.readers.manifest import ManifestRow

BASELINE_COUNT = 3
BASELINE_LIFE_FRACTION, EARLY_LIFE_FRACTION = 0.2, 0.25
SVM_WINDOW_S = 0.1
SVM_OUTLIER_FRACTION = 0.1
OURS = "motordiag"


class Score(NamedTuple):
    """A row of machines.csv. `value` is an AUROC, or a fraction of `count` cases."""

    task: str
    tool: str
    dataset: str
    metric: str
    value: float
    count: int  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Case:
    """A recording, or one segment of it, and its measurement."""

    label: str
    signal: SensorSignal
    measurement: Measurement

    @property
    def operating_point(self) -> tuple[str, float | None]:
        """The condition and the stated speed."""
        return self.measurement.metadata.condition, self.measurement.metadata.facts.rpm


type Trial = tuple[list[Case], list[Case]]  # a baseline, and the cases that are compared with it


def score_assessment(params: AssessmentParams) -> pd.DataFrame:
    """Return the scores of all checks and peers, with the columns of `Score`."""
    nameplate = liman.list_rows()[0]
    nameplate = ManifestRow("", poles=nameplate.poles, rated_rpm=nameplate.rated_rpm)
    liman_current = _load_cases("liman", params, sensor="current", nameplate=nameplate)
    liman_vibration = _load_cases("liman", params, sensor="vibration", nameplate=nameplate)
    itsc = _load_cases("itsc", params)
    # adi's `condition` is its speed alone; the load ends each recording's name.
    adi = _load_cases(
        "adi",
        params,
        segment_s=0.5,
        segment_count=4,
        get_condition=lambda recording: recording.name.rpartition("_")[2],
    )
    trials = {
        "uestc": _list_trials(_load_cases("uestc", params, segment_s=1, segment_count=13)),
        "adi": _list_trials(adi),
        "liman-current": _list_trials(liman_current),
        "liman-vibration": _list_trials(liman_vibration),
        "itsc": _list_trials(itsc, is_rotated=True),
        "adi-unstated-load": _list_other_load_trials(adi),
    }
    scores = [*_score_current_checks(liman_current, itsc)]
    for dataset, dataset_trials in trials.items():
        scores += _score_baselines(dataset, dataset_trials, params)
    scores += _score_lives(_load_cases("pronostia", params), params)
    return pd.DataFrame(scores).round({"value": 4})


def _load_cases(
    name: str,
    params: AssessmentParams,
    *,
    sensor: str | None = None,
    nameplate: ManifestRow | None = None,
    segment_s: float | None = None,
    segment_count: int = 1,
    get_condition: Callable[[Recording], str] = attrgetter("condition"),
) -> list[Case]:
    """Return a case per recording, or for each of its first `segment_count` segments."""
    description, recordings = load_public_dataset(name, [sensor] if sensor else [])
    layout = description.layout
    assert isinstance(layout, SignalLayout)
    cases = []
    for recording in recordings:
        samples = np.asarray(recording.load(), np.float32)
        length = round(segment_s * layout.sample_rate) if segment_s else samples.shape[1]
        row = replace(
            nameplate or ManifestRow(""), condition=get_condition(recording), facts=recording.facts
        )
        if recording.elapsed_s is not None:
            time = datetime.fromtimestamp(recording.elapsed_s, UTC)
            row = replace(row, specimen=recording.specimen, time=time)
        for start in range(0, segment_count * length, length):
            signal = SensorSignal(
                samples[:, start : start + length], layout.sample_rate, layout.channels
            )
            measurement = replace(measure_recording([signal], row, params), evidence=[])
            cases.append(Case(recording.label, signal, measurement))
    return cases


def _list_trials(cases: Sequence[Case], *, is_rotated: bool = False) -> list[Trial]:
    """Return, per operating point, its first healthy cases as the baseline of all its others.

    With `is_rotated`, each healthy case starts a baseline in turn.
    """
    groups = defaultdict(list)
    for case in cases:
        groups[case.operating_point].append(case)
    trials = []
    for group in groups.values():
        healthy = [case for case in group if case.label == "healthy"]
        for start in range(len(healthy) if is_rotated else 1):
            baseline = (healthy[start:] + healthy)[:BASELINE_COUNT]
            trials.append((baseline, [case for case in group if case not in baseline]))
    return trials


def _list_other_load_trials(cases: Sequence[Case]) -> list[Trial]:
    """Return each baseline with the cases at its speed and another load, passed off as its own."""
    trials = []
    for baseline, _ in _list_trials(cases):
        condition, rpm = baseline[0].operating_point
        others = [
            case
            for case in cases
            if case.operating_point[1] == rpm and case.operating_point[0] != condition
        ]
        trials.append((baseline, [_restate_condition(case, condition) for case in others]))
    return trials


def _restate_condition(case: Case, condition: str) -> Case:
    profiles = [replace(profile, condition=condition) for profile in case.measurement.profiles]
    return replace(case, measurement=replace(case.measurement, profiles=profiles))


def _assess_trial(trial: Trial, params: AssessmentParams) -> list[Assessment]:
    baseline, cases = trial
    measurements = [
        replace(case.measurement, metadata=replace(case.measurement.metadata, label=params.healthy))
        for case in baseline
    ]
    results = assess_measurements(measurements + [case.measurement for case in cases], params)
    return [result.assessment for result in results[len(baseline) :]]


def _compute_fractions(
    task: str, tool: str, dataset: str, **outcomes: Iterable[bool]
) -> Iterator[Score]:
    for metric, values in outcomes.items():
        array = np.array(list(values))
        yield Score(task, tool, dataset, metric, float(array.mean()), len(array))


def _score_current_checks(liman_cases: Sequence[Case], itsc: Sequence[Case]) -> Iterator[Score]:
    labels = np.array([case.label for case in liman_cases])
    is_loaded = np.array([not case.operating_point[0].startswith("0%") for case in liman_cases])
    is_broken = labels == "broken_bar"
    shorted_percent = np.array(
        [0 if case.label == "healthy" else int(case.label[1:]) for case in itsc]
    )
    for tool, check_case in ((OURS, _get_statuses), ("statorscope", _run_statorscope)):
        liman_statuses, itsc_statuses = (
            pd.DataFrame(map(check_case, cases)) for cases in (liman_cases, itsc)
        )
        bars = liman_statuses["rotor_bars"]
        yield from _compute_fractions(
            "rotor_bars",
            tool,
            "liman",
            loaded_broken_flagged=bars[is_broken & is_loaded].isin(FLAGGED_STATUSES),
            broken_called_normal=bars[is_broken] == "normal",
            sound_flagged=bars[~is_broken].isin(FLAGGED_STATUSES),
            loaded_sound_called_normal=bars[~is_broken & is_loaded] == "normal",
        )
        is_flagged = itsc_statuses["current_unbalance"].isin(FLAGGED_STATUSES)
        yield from _compute_fractions(
            "current_unbalance",
            tool,
            "itsc",
            shorts_from_20_percent_flagged=is_flagged[shorted_percent >= 20],
            shorts_of_10_percent_flagged=is_flagged[shorted_percent == 10],
            healthy_flagged=is_flagged[shorted_percent == 0],
        )
        is_flagged = liman_statuses["current_unbalance"].isin(FLAGGED_STATUSES)
        yield from _compute_fractions(
            "current_unbalance",
            tool,
            "liman",
            shorts_flagged=is_flagged[labels == "stator_short"],
            healthy_flagged=is_flagged[labels == "healthy"],
        )
    findings = [(case, case.measurement.findings["current_unbalance"]) for case in itsc]
    phase_named = (
        f"phase {case.label[0].lower()}." in finding.detail
        for case, finding in findings
        if finding.status in FLAGGED_STATUSES
    )
    yield from _compute_fractions(
        "current_unbalance", OURS, "itsc", flagged_phase_correct=phase_named
    )


def _get_statuses(case: Case) -> dict[Check, Status]:
    return {check: finding.status for check, finding in case.measurement.findings.items()}


def _run_statorscope(case: Case) -> dict[Check, Status]:
    """Return statorscope's verdicts under its defaults, given the same nameplate as ours."""
    import statorscope

    row = case.measurement.metadata
    assert row.facts.supply_hz
    diagnosis = statorscope.diagnose(
        statorscope.Recording(np.asarray(case.signal.samples, float).T, case.signal.sample_rate),
        statorscope.Motor(
            (row.poles or 4) // 2, line_hz=row.facts.supply_hz, rated_rpm=row.rated_rpm
        ),
    )
    detected = {fault.kind: fault.detected for fault in diagnosis.faults}
    kinds: dict[Check, str] = {
        "rotor_bars": "broken_rotor_bar",
        "current_unbalance": "stator_interturn",
    }
    if not diagnosis.clock.trustworthy:
        return dict.fromkeys(kinds, "unknown")
    return {check: "alarm" if detected[kind] else "normal" for check, kind in kinds.items()}


def _score_baselines(
    dataset: str, trials: Sequence[Trial], params: AssessmentParams
) -> Iterator[Score]:
    is_faulty = np.array([case.label != "healthy" for _, cases in trials for case in cases])
    findings = [
        finding
        for trial in trials
        for assessment in _assess_trial(trial, params)
        if (finding := assessment.get_finding("baseline"))
    ]
    statuses = np.array([finding.status for finding in findings])
    svm_scores = np.concatenate([_run_one_class_svm(trial) for trial in trials])
    results = {
        OURS: ([finding.value or 0 for finding in findings], np.isin(statuses, FLAGGED_STATUSES)),
        "one-class SVM": (svm_scores.tolist(), svm_scores > 0),
    }
    for tool, (values, is_flagged) in results.items():
        yield Score(
            "baseline", tool, dataset, "auroc", roc_auc_score(is_faulty, values), len(values)
        )
        yield from _compute_fractions(
            "baseline",
            tool,
            dataset,
            faulty_flagged=is_flagged[is_faulty],
            healthy_flagged=is_flagged[~is_faulty],
        )
    yield from _compute_fractions(
        "baseline", OURS, dataset, healthy_in_alarm=statuses[~is_faulty] == "alarm"
    )


def _run_one_class_svm(trial: Trial) -> np.ndarray:
    """Return each case's mean outlier score over its windows; a positive one is an outlier."""
    baseline, cases = trial
    model = make_pipeline(StandardScaler(), OneClassSVM(nu=SVM_OUTLIER_FRACTION))
    model.fit(np.concatenate([_compute_time_statistics(case.signal) for case in baseline]))
    offset = model[-1].offset_[0]  # makes the scores of different baselines comparable
    return np.array(
        [
            -model.decision_function(_compute_time_statistics(case.signal)).mean() / offset
            for case in cases
        ]
    )


def _compute_time_statistics(signal: SensorSignal) -> np.ndarray:
    """Return each channel's RMS, peak, crest factor, skewness and kurtosis, (windows, features)."""
    samples, length = np.asarray(signal.samples, float), round(SVM_WINDOW_S * signal.sample_rate)
    windows = samples[:, : samples.shape[1] // length * length].reshape(len(samples), -1, length)
    windows = windows - windows.mean(axis=-1, keepdims=True)
    rms, peak = windows.std(axis=-1), np.abs(windows).max(axis=-1)
    moments = [stats.skew(windows, axis=-1), stats.kurtosis(windows, axis=-1)]
    return np.concatenate([rms, peak, peak / rms, *moments]).T


def _score_lives(cases: Sequence[Case], params: AssessmentParams) -> Iterator[Score]:
    """Score whole recordings' statuses, with the first fifth of each life as the baseline."""
    lives = defaultdict(list)
    for case in cases:
        lives[case.measurement.metadata.specimen].append(case)
    last_in_alarm, warned_before, early_normal = [], [], []
    for life in lives.values():
        baseline_count = int(BASELINE_LIFE_FRACTION * len(life))
        early_count = int(EARLY_LIFE_FRACTION * len(life)) - baseline_count
        assessments = _assess_trial((life[:baseline_count], life[baseline_count:]), params)
        statuses = [assessment.status for assessment in assessments]
        last_in_alarm.append(statuses[-1] == "alarm")
        warned_before.append(statuses[-2] in FLAGGED_STATUSES)
        early_normal += [status == "normal" for status in statuses[:early_count]]
    yield from _compute_fractions(
        "run_to_failure",
        OURS,
        "pronostia",
        last_in_alarm=last_in_alarm,
        flagged_before_last=warned_before,
        normal_at_20_to_25_percent=early_normal,
    )
