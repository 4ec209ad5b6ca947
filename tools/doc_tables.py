"""The generated tables of the README and the docs, by the name in their `figures` markers."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from motordiag.evaluation.comparison import Difference, compare_accuracy
from motordiag.experiments.catalogue import TRANSFORMS, RunKey
from motordiag.reporting.markdown import (
    format_percent,
    format_percentage_points,
    format_score,
    format_table,
)
from motordiag.reporting.report import Report

type PublicReports = dict[RunKey, Report]


@dataclass(frozen=True)
class Claim:
    """A paper's claim that the run `better` is more accurate than the run `worse`."""

    text: str
    dataset: str
    better: str
    worse: str
    published_gain: float | None  # percentage points of accuracy, from the paper's tables
    perturbation: str = "none"


@dataclass(frozen=True)
class Headline:
    """A row of the README's table."""

    study: str
    dataset: str
    metric: str
    record: str  # the best published score, and its protocol
    target: float  # ours, for the signature

    def get_reports(self, reports: PublicReports) -> list[Report]:
        """Return the reports of the `paper` and the `signature` method."""
        return [reports[self.study, self.dataset, run] for run in ("paper", "signature")]


def _make_dost_claim(transform: str, gain: float) -> Claim:
    better = "paper" if transform == "stft" else f"{transform}-dost"
    return Claim(f"DOST beats RGB, with `{transform}`", "adi", better, f"{transform}-rgb", gain)


CLAIMS = {
    "thermal": [
        Claim("RHA helps", "bnut", "paper", "no-rha", 17.98, "noise5"),
        Claim("Noise augmentation helps", "bnut", "paper", "no-noise", 11.0, "noise5"),
        Claim("The 5×5 blocks help", "bnut", "paper", "all-3x3", 4.25, "noise5"),
    ],
    "timefreq": [
        *map(_make_dost_claim, TRANSFORMS, [3.73, 3.73, 2.94, 1.81], strict=False),
        Claim("DOST beats RGB on current", "itsc", "current-dost", "current-rgb", 0.93),
        Claim("RGB beats grey, with `stft`", "adi", "stft-rgb", "stft-grey", 3.58),
    ],
    "gramian": [
        Claim("Two inputs beat GASF alone", "itsc", "paper", "gasf", 0.1),
        Claim("Two inputs beat GADF alone", "itsc", "paper", "gadf", 1.0),
        Claim("Two inputs beat their fused image", "itsc", "paper", "fused", None),
    ],
    "ensemble": [
        Claim("Bagging helps", "lapisco", "paper", "flux-vibration-single", 1.32),
        Claim("Bagging helps", "cwru", "paper", "single", 1.47),
        Claim("Fusion beats flux alone", "lapisco", "paper", "flux-bagged", 2.83),
        Claim("Fusion beats vibration alone", "lapisco", "paper", "vibration-bagged", 1.88),
        Claim("Fusion beats current", "lapisco", "paper", "current-bagged", 46.32),
    ],
}
VERDICTS = {"better": "holds", "worse": "does not hold", "noise": "inconclusive"}
HEADLINES = (
    Headline("thermal", "bnut", "accuracy", "100, shuffled", 0.99),
    Headline("timefreq", "adi", "accuracy", "none", 0.92),
    Headline("gramian", "itsc", "accuracy", "79.5, protocol unknown", 0.92),
    Headline("ensemble", "cwru", "macro_auroc", "85.5, held out", 0.95),
    Headline("ensemble", "lapisco", "accuracy", "93.8, shuffled", 0.94),
)
# Times as fast as the peer.
TARGET_SPEEDUPS = {
    "rha": 8,
    "cwt": 5,
    "fsst": 3,
    "music": 30,
    "gaf": 10,
    "recurrence": 10,
    "indicators": 5,
    "sample_entropy": 10,
    "selection": 3,
    "predict": 10,
}
DEFAULT_TARGET_SPEEDUP = 2
MAX_TIME_RATIO, MAX_MEMORY_RATIO = 12, 1.3  # at ten times the data


def build_result_tables(reports: PublicReports) -> dict[str, str]:
    """Return the Markdown tables of the public runs."""
    return {
        "headline": _format_headlines(reports),
        "signature": _format_signature(reports),
        **{study: _format_claims(study, reports) for study in CLAIMS},
    }


def build_speed_tables(directory: Path) -> dict[str, str]:
    """Return the Markdown tables of docs/speed.md, from the benchmarks' files in `directory`."""
    waits = pd.read_csv(directory / "waits.csv")
    return {
        "benchmarks": _format_benchmarks(pd.read_csv(directory / "benchmarks.csv")),
        "scale": _format_scaling(pd.read_csv(directory / "scale.csv")),
        "waits": format_table(["Command", "Seconds"], waits.itertuples(index=False)),
    }


def _compute_gain(better: Report, worse: Report, protocol: str, perturbation: str) -> Difference:
    sides = [report.select_rows("groups", protocol, perturbation) for report in (worse, better)]
    if protocol != "paper" and (worse.summary.is_single_seed or better.summary.is_single_seed):
        # The groups of a fold share the random error of its one fit, so each fold counts once.
        sides = [side.assign(group=side["fold"]) for side in sides]
    return compare_accuracy(sides[0], sides[1], confidence=better.summary.confidence)


def _format_claims(study: str, reports: PublicReports) -> str:
    rows = []
    for claim in CLAIMS[study]:
        better, worse = (reports[study, claim.dataset, run] for run in (claim.better, claim.worse))
        published = "no figure" if claim.published_gain is None else f"{claim.published_gain:+.1f}"
        rows.append(row := [claim.text, published, f"`{claim.dataset}`"])
        for protocol in (better.summary.protocol, "paper"):
            gain = _compute_gain(better, worse, protocol, claim.perturbation)
            row.append(f"**{VERDICTS[gain.verdict]}**: {format_percentage_points(gain)}")
    header = ["Claim", "Paper's gain", "Data", "Our gain, held out", "Our gain, shuffled"]
    return format_table(header, rows)


def _format_headlines(reports: PublicReports) -> str:
    rows = []
    for headline in HEADLINES:
        paper, signature = headline.get_reports(reports)
        metric, protocol = headline.metric, paper.summary.protocol
        rows.append(
            [
                f"`{headline.study}`",
                f"`{headline.dataset}`" + (" (AUROC)" if metric == "macro_auroc" else ""),
                protocol,
                format_score(paper, metric, "paper"),
                format_score(paper, metric, protocol),
                headline.record,
                format_score(signature, metric, "paper"),
                f"**{format_score(signature, metric, protocol)}**",
            ]
        )
    header = ["Study", "Data", "Held out", "Paper, shuffled", "Paper, held out", "Published record"]
    return format_table([*header, "Signature, shuffled", "Signature, held out"], rows)


def _format_signature(reports: PublicReports) -> str:
    rows = []
    for headline in HEADLINES:
        paper, signature = headline.get_reports(reports)
        protocol = signature.summary.protocol
        for perturbation in signature.perturbations:
            score = signature.get_score(headline.metric, protocol, perturbation)
            outcome = "met" if score and score.value >= headline.target else "missed"
            gain = _compute_gain(signature, paper, protocol, perturbation)
            rows.append(
                [
                    f"`{headline.dataset}`, {headline.metric.removeprefix('macro_')}",
                    perturbation,
                    format_percent(score),
                    f"{100 * headline.target:.0f}: {outcome}",
                    format_percentage_points(gain),
                    f"{signature.tables['costs']['train_cpu_s'].median():.1f}",
                ]
            )
    header = ["Data", "Perturbation", "Held out (%)", "Target"]
    header += ["Gain in accuracy over `paper`, on shared folds", "CPU s per fit"]
    return format_table(header, rows)


def _format_benchmarks(timings: pd.DataFrame) -> str:
    rows = []
    for operation, sizes in timings.groupby("operation", sort=False):
        target = TARGET_SPEEDUPS.get(operation, DEFAULT_TARGET_SPEEDUP)
        cells = [_mark_if_missed(f"{ratio:.1f}×", ratio >= target) for ratio in sizes["ratio"]]
        rows.append([f"`{operation}`", ", ".join(sizes["peer"].unique()), f"{target}×", *cells])
    return format_table(["Operation", "Fastest peer", "Target", "Small input", "Large input"], rows)


def _format_scaling(stages: pd.DataFrame) -> str:
    def format_cell(row: pd.Series) -> str:
        time = _mark_if_missed(f"{row.s:g} → {row.s_10x:g} s", row.s_10x <= MAX_TIME_RATIO * row.s)
        is_memory_met = row.mb_10x <= MAX_MEMORY_RATIO * row.mb
        return f"{time}<br>{_mark_if_missed(f'{row.mb} → {row.mb_10x} MB', is_memory_met)}"

    cases = stages.groupby("case", sort=False)
    rows = [[case, *(format_cell(row) for _, row in table.iterrows())] for case, table in cases]
    return format_table(["Case", *stages["stage"].unique()], rows)


def _mark_if_missed(text: str, is_met: bool) -> str:
    return text if is_met else f"**{text}, missed**"
