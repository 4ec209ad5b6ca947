"""Fit the bearing model, and score it and its peer on each rig with a fit that left the rig out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from motordiag.bearing.classifier import CLASSES, BearingClassifier
from motordiag.bearing.fitting import fit_depth_limit, to_onnx
from motordiag.bearing.geometry import complete_fault_orders, require_positive
from motordiag.bearing.parameters import BearingSettings
from motordiag.bearing.recording import RecordingMeasurement, measure_recording
from motordiag.datasets.writing import Dataset, Recording
from motordiag.errors import MotordiagError
from motordiag.experiments.bearing_perturbations import PERTURBATIONS, BearingInput
from motordiag.layout import SignalLayout, require_layout
from motordiag.parallel import map_parallel

TOOL, PEER_TOOL = "motordiag", "predictive-maintenance-mcp"
POOLED, UNPERTURBED, DECLINED = "all", "none", "declined"
PEER_EVIDENCE = ("none", "low", "moderate", "high")

type Check = Callable[[BearingInput], str | None]  # a class, or None for a decline


@dataclass(frozen=True)
class _Case:
    rig: str
    dataset: str
    layout: SignalLayout
    recording: Recording

    @property
    def expected(self) -> str:
        """`inner_light` is an inner race fault; a bent shaft has sound bearings."""
        prefix = self.recording.label.split("_")[0]
        return prefix if prefix in CLASSES else "healthy"

    def load_input(self) -> BearingInput:
        samples, layout = np.asarray(self.recording.load()), self.layout
        return BearingInput(samples, layout.sample_rate, self.recording.facts, layout.channels)


def build_and_score_model(
    settings: BearingSettings,
    rigs: Mapping[str, Sequence[Dataset]],
    *,
    peers: Mapping[str, Check],
    model_path: Path,
    scores_path: Path,
) -> None:
    """Write the model fitted on all `rigs`, and a CSV file of leave-one-rig-out scores.

    The perturbations are applied to the healthy recordings, and to the faults that the model names
    as recorded. Each of `peers` gets the same recordings.
    """
    cases = [
        _Case(rig, description.name, require_layout(description.layout, SignalLayout), recording)
        for rig, datasets in rigs.items()
        for description, recordings in datasets
        for recording in recordings
    ]
    healthy = [case for case in cases if case.recording.label == "healthy"]
    measurements = list(map_parallel(partial(_measure_case, settings), healthy, "bearing: fit"))

    def fit_model(held_out_rig: str | None) -> tuple[bytes, dict[str, float]]:
        training = [
            (c, m) for c, m in zip(healthy, measurements, strict=True) if c.rig != held_out_rig
        ]
        limit = fit_depth_limit((measurement for _, measurement in training), settings.decision)
        trained_on = list(dict.fromkeys(case.dataset for case, _ in training))
        onnx_bytes = to_onnx(limit, settings, trained_on).SerializeToString()
        return onnx_bytes, {"value": limit, "count": len(training)}

    fits = {rig: fit_model(rig) for rig in rigs}
    shipped_bytes, shipped_limit = fit_model(None)
    jobs = [(case, fits[case.rig][0]) for case in cases]
    batches = map_parallel(partial(_predict_case, peers), jobs, "bearing: score")
    predictions = pd.DataFrame(row for batch in batches for row in batch)

    limits = {case.dataset: fits[case.rig][1] for case in cases} | {POOLED: shipped_limit}
    limit_rows = (
        {"tool": TOOL, "dataset": dataset, "metric": "depth_limit", **limit}
        for dataset, limit in limits.items()
    )
    table = pd.DataFrame([*_summarise_predictions(predictions), *limit_rows])
    table.insert(0, "task", "bearing")
    for path in (model_path, scores_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    model_path.write_bytes(shipped_bytes)
    table.round(4).to_csv(scores_path, index=False, lineterminator="\n")


def check_with_peer(source: BearingInput) -> str:
    """Return the class that predictive-maintenance-mcp's envelope check gives, with its defaults.

    It takes one channel and never declines. The channel with the strongest evidence counts.
    """
    try:
        from predictive_maintenance_mcp.diagnostics.bearing_analyzer import check_frequency_set
    except ModuleNotFoundError as error:
        raise MotordiagError(
            f"{error.name} is not installed. Install motordiag with the `bench` extra."
        ) from None

    rpm, orders = require_positive(source.facts, "rpm"), complete_fault_orders(source.facts)
    part_orders = {"outer": orders.bpfo, "inner": orders.bpfi, "ball": orders.bsf}
    frequencies = {part: order * rpm / 60 for part, order in part_orders.items()}
    detections = [
        check
        for channel in source.samples.astype(float)
        for check in check_frequency_set(channel, source.sample_rate, frequencies, rpm)[
            "fault_checks"
        ]
        if check["detected"]
    ]
    if not detections:
        return "healthy"
    # The first of equals, as in its own summary.
    best = max(detections, key=lambda check: PEER_EVIDENCE.index(check["evidence_strength"]))
    return str(best["fault_type"])


def _measure_case(settings: BearingSettings, case: _Case) -> RecordingMeasurement:
    source = case.load_input()
    return measure_recording(
        source.samples,
        sample_rate=source.sample_rate,
        facts=source.facts,
        settings=settings.analysis,
    )


def _classify_input(model: BearingClassifier, source: BearingInput) -> str | None:
    try:
        return model.classify(
            source.samples,
            sample_rate=source.sample_rate,
            facts=source.facts,
            channels=source.channels,
        ).label
    except MotordiagError:  # such as an excerpt of too few revolutions: no answer
        return None


def _predict_case(peers: Mapping[str, Check], job: tuple[_Case, bytes]) -> list[dict[str, str]]:
    """Return a row for each tool and perturbation."""
    case, onnx_bytes = job
    checks: dict[str, Check] = {
        TOOL: partial(_classify_input, BearingClassifier(onnx_bytes)),
        **peers,
    }
    source = case.load_input()

    def predict_rows(perturbation: str, perturbed: BearingInput) -> list[dict[str, str]]:
        return [
            {
                "tool": tool,
                "dataset": case.dataset,
                "perturbation": perturbation,
                "label": case.recording.label,
                "expected": case.expected,
                "predicted": check(perturbed) or DECLINED,
            }
            for tool, check in checks.items()
        ]

    rows = predict_rows(UNPERTURBED, source)
    if case.recording.label == "healthy" or rows[0]["predicted"] == case.expected != "healthy":
        for name, perturb in PERTURBATIONS.items():
            rows += predict_rows(name, perturb(source))
    return rows


def _summarise_predictions(predictions: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Yield each metric that has recordings: pooled, and for the unperturbed also by data set."""
    recorded = predictions[predictions["perturbation"] == UNPERTURBED]
    groups = pd.concat([predictions.assign(dataset=POOLED), recorded]).groupby(
        ["tool", "dataset", "perturbation"], sort=False
    )
    for (tool, dataset, perturbation), rows in groups:
        for metric, outcomes in _compute_outcomes(rows, str(perturbation)).items():
            if len(outcomes):
                names = {"tool": tool, "dataset": dataset, "metric": metric}
                yield {**names, "value": outcomes.mean(), "count": len(outcomes)}


def _compute_outcomes(rows: pd.DataFrame, perturbation: str) -> dict[str, pd.Series]:
    """Return for each metric one boolean per recording in its denominator."""
    expected, predicted = rows["expected"], rows["predicted"]
    is_faulty, is_healthy = expected != "healthy", rows["label"] == "healthy"
    is_correct, is_alarm = predicted == expected, ~predicted.isin([DECLINED, "healthy"])
    if perturbation != UNPERTURBED:
        return {
            f"{perturbation}_faults_named": is_correct[is_faulty],
            f"{perturbation}_faults_wrong": (~is_correct & (predicted != DECLINED))[is_faulty],
            f"{perturbation}_false_alarms": is_alarm[is_healthy],
        }
    return {
        "race_faults_named": is_correct[expected.isin(["inner", "outer"])],
        "ball_faults_named": is_correct[expected == "ball"],
        "faults_called_healthy": (predicted == "healthy")[is_faulty],
        "faults_misnamed": (is_alarm & ~is_correct)[is_faulty],
        "false_alarms": is_alarm[is_healthy],
        "healthy_cleared": is_correct[is_healthy],
        "other_faults_false_alarms": is_alarm[~is_faulty & ~is_healthy],
        "other_faults_cleared": is_correct[~is_faulty & ~is_healthy],
    }
