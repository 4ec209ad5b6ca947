"""The Markdown of `motordiag compare`: changes in parameters, code and scores."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from motordiag.evaluation.comparison import Difference, compare_accuracy, select_paired_rows
from motordiag.reporting import staleness
from motordiag.reporting.markdown import (
    escape_markdown,
    format_confusion_counts,
    format_details,
    format_interval,
    format_table,
)
from motordiag.reporting.report import Report, read_report
from motordiag.reporting.snapshot import Snapshot

_REPORT_FILES = ("metrics.json", "scores.csv", "groups.csv")
_MAX_LISTED_NAMES = 5


def format_comparison(before: Snapshot, after: Snapshot, *, matrices: bool) -> str:
    """Return a section per study, changed ones first. `matrices` adds the confusion matrices."""
    blocks = [f"## Before: {escape_markdown(before.name)}. After: {escape_markdown(after.name)}"]
    studies = dict.fromkeys(after.studies + before.studies)
    sections = [_StudySection(study, before, after) for study in studies]
    for section in sorted(sections, key=lambda section: section.priority, reverse=True):
        blocks += section.iter_blocks(matrices=matrices)
    old, new = (
        {key: value for key, value in snapshot.params.items() if key not in studies}
        for snapshot in (before, after)
    )
    if changes := staleness.diff_params(old, new):
        blocks += ["### Other parameters", _format_parameter_table(changes)]
    return "\n\n".join(blocks)


class _Mismatch(NamedTuple):
    """A reason why two reports did not measure the same thing."""

    title: str
    cause: str
    allows_pairing: bool = False


@dataclass(frozen=True)
class _PairedReports:
    """Two reports that share a held-out group."""

    before: Report
    after: Report

    @property
    def is_single_seed(self) -> bool:
        return self.before.summary.is_single_seed or self.after.summary.is_single_seed

    def compute_difference(self, score_name: str) -> Difference | None:
        """Return None for a score that is no accuracy, or whose groups cannot be paired."""
        metric, _, perturbation = score_name.partition(" under ")
        protocols = {"accuracy": self.after.summary.protocol, "paper_split_accuracy": "paper"}
        if metric not in protocols:
            return None
        old, new = (
            report.select_rows("groups", protocols[metric], perturbation or "none")
            for report in (self.before, self.after)
        )
        if select_paired_rows(old, new).empty:
            return None
        return compare_accuracy(old, new, confidence=self.after.summary.confidence)

    def format_verdict(self, difference: Difference) -> str:
        if difference.group_count < 2:
            return "undecided: one group"
        if self.is_single_seed:
            return "undecided: one trial"
        return difference.verdict.replace("noise", "within noise")

    def format_headline(self, study: str) -> str:
        difference, summary = self.compute_difference("accuracy"), self.after.summary
        assert difference, "paired reports share a held-out group"
        scope, count = " on simulated data" * summary.is_simulated, difference.group_count
        text = (
            f"**Held-out accuracy{scope} is {self.format_verdict(difference)}.** It changes by "
            f"{difference.value:+.3f} ({summary.confidence:.0%} interval "
            f"{format_interval(difference)}), paired on {count} held-out group{'s' * (count > 1)}. "
            f"Trials: {self.before.summary.trials} before, {summary.trials} after."
        )
        if self.is_single_seed:
            text += (
                " A network's score also varies with its seed, which a single trial cannot show. "
                f"Raise `{study}.train.trials` on both sides."
            )
        return text


class _StudySection:
    """What differs in one study between two snapshots."""

    def __init__(self, study: str, before: Snapshot, after: Snapshot) -> None:
        self.study, self.snapshots = study, (before, after)
        self.old, self.new = _read_report(before, study), _read_report(after, study)
        self.changed_code = staleness.find_changed_code(before, after, study)
        self.changed_params = {}
        if study in before.params and study in after.params:
            sections = before.params[study], after.params[study]
            self.changed_params = staleness.diff_params(*sections, study)
        self.stale_warnings = [
            _format_stale_warning(snapshot, study, causes)
            for snapshot, report in ((before, self.old), (after, self.new))
            if report and study in snapshot.studies
            if (causes := staleness.find_stale_inputs(snapshot, study))
        ]

    @property
    def priority(self) -> tuple[bool, ...]:
        """Changed scores rank highest, then changed parameters, then code and stale reports."""
        has_other_change = bool(self.changed_code or self.stale_warnings)
        return not self.has_same_scores, bool(self.changed_params), has_other_change

    @cached_property
    def mismatch(self) -> _Mismatch | None:
        if not (self.old and self.new):
            return None
        provenances = (staleness.get_data_provenance(side, self.study) for side in self.snapshots)
        data_mismatch = _find_data_mismatch(self.old, self.new, *provenances)
        return data_mismatch or _find_split_mismatch(self.old, self.new)

    @cached_property
    def has_same_scores(self) -> bool:
        if not (self.old and self.new):
            return self.old is self.new
        has_same_groups = self.old.tables["groups"].equals(self.new.tables["groups"])
        return self.old.metrics == self.new.metrics and has_same_groups and not self.mismatch

    def iter_blocks(self, *, matrices: bool) -> Iterator[str]:
        yield f"### {escape_markdown(self.study)}"
        yield from self.stale_warnings
        if self.changed_params:
            yield _format_parameter_table(self.changed_params)
        if self.changed_code:
            yield f"**The code changed:** {_format_names(self.changed_code)}."
        yield from self._iter_score_blocks()
        sides = {"Before": None if self.has_same_scores else self.old, "After": self.new}
        reports = {side: report for side, report in sides.items() if report}
        for side, report in reports.items():
            if warning := report.metrics.get("collapsed"):
                yield f"> **{side}:** {escape_markdown(warning)}."
        if not self.has_same_scores and any(r.summary.is_simulated for r in reports.values()):
            yield "Scores on simulated data show that the pipeline works, not that a method does."
        if matrices and reports:
            blocks = (
                f"{_format_heading(side, report)}, in held-out windows of all folds and trials:\n\n"
                f"{format_confusion_counts(report)}"
                for side, report in reports.items()
            )
            yield format_details("Confusion matrices", *blocks)

    def _iter_score_blocks(self) -> Iterator[str]:
        old, new, mismatch = self.old, self.new, self.mismatch
        if not (old and new):
            yield _format_score_table(old, new) if old or new else "Neither side has a report."
        elif self.has_same_scores:
            yield (
                f"The scores are unchanged: accuracy {new.metrics['accuracy']:.3f} on "
                f"{escape_markdown(new.summary.dataset)} data, held out by {new.summary.protocol}."
            )
        elif mismatch and not mismatch.allows_pairing:
            yield f"> **{mismatch.title}:** {mismatch.cause}. So the change gets no verdict."
            yield _format_score_table(old, new)
        else:
            if mismatch:
                yield f"> **{mismatch.title}:** {mismatch.cause}."
            pair = _PairedReports(old, new)
            yield _format_score_table(old, new, pair)
            yield pair.format_headline(self.study)


def _read_report(snapshot: Snapshot, study: str) -> Report | None:
    """Return None for an incomplete report: of an uncommitted one, DVC keeps only the metrics."""
    directory = Path("reports", study)
    if any(f"reports/{study}/{n}" not in snapshot.files for n in ("summary.json", *_REPORT_FILES)):
        return None
    return read_report(
        directory, _REPORT_FILES, lambda path: snapshot.read(path.as_posix()), snapshot.name
    )


def _find_data_mismatch(
    before: Report, after: Report, old: staleness.DataProvenance, new: staleness.DataProvenance
) -> _Mismatch | None:
    if old.md5 and old.md5 == new.md5:
        return None
    # A directory is identified by its content, so that it may be renamed.
    old_name, new_name = (
        "" if report.summary.origin == "folder" else report.summary.dataset
        for report in (before, after)
    )
    if old.inputs != new.inputs or old_name != new_name:
        return _Mismatch("The data differ", "the recordings or the parameters of acquire changed")
    # With the same inputs and code, other bytes are another processor's rounding.
    if old.sources != new.sources:
        return _Mismatch("The data differ", "the code that makes them changed, if only in rounding")
    return None


def _find_split_mismatch(before: Report, after: Report) -> _Mismatch | None:
    title, old, new = "The splits differ", before.summary, after.summary
    if set(old.classes) != set(new.classes):
        return _Mismatch(title, "they have different classes")
    if old.protocol != new.protocol:
        return _Mismatch(title, f"held out by {old.protocol} before, by {new.protocol} after")
    if old.splits_digest == new.splits_digest:
        return None
    old_groups, new_groups = (
        report.select_rows("groups", new.protocol)[["fold", "group"]].drop_duplicates()
        for report in (before, after)
    )
    if not (shared_count := len(old_groups.merge(new_groups))):
        return _Mismatch(title, "no fold holds out the same group on both sides")
    if shared_count == len(old_groups) == len(new_groups):
        return _Mismatch(title, "the same groups are held out, but in other windows", True)
    return _Mismatch(title, "only the groups that both hold out in the same fold are paired", True)


def _format_score_table(
    before: Report | None, after: Report | None, pair: _PairedReports | None = None
) -> str:
    """Without a `pair`, the scores are listed with no interval and no verdict."""
    old, new = (dict(_iter_scores(report)) if report else {} for report in (before, after))
    rows = []
    for name in new | old:
        values = (f"{side[name]:.3f}" if name in side else "" for side in (old, new))
        change = f"{new[name] - old[name]:+.3f}" if name in old and name in new else ""
        row = [escape_markdown(name), *values, change]
        if pair and (difference := pair.compute_difference(name)):
            row += [format_interval(difference), pair.format_verdict(difference)]
        elif pair:
            row += ["", ""]
        rows.append(row)
    header = ["Score", _format_heading("Before", before), _format_heading("After", after), "Change"]
    return format_table(header + (["Paired interval", "Verdict"] if pair else []), rows)


def _iter_scores(report: Report) -> Iterator[tuple[str, float]]:
    yield from (item for item in report.metrics.items() if isinstance(item[1], int | float))
    for name in report.perturbations:
        if name != "none" and (
            score := report.get_score("accuracy", report.summary.protocol, name)
        ):
            yield f"accuracy under {name}", score.value


def _format_heading(side: str, report: Report | None) -> str:
    return f"{side} ({escape_markdown(report.summary.dataset) if report else 'no report'})"


def _format_stale_warning(snapshot: Snapshot, study: str, causes: Sequence[str]) -> str:
    remedy = "".join(
        f"Record the directory {escape_markdown(cause.removesuffix('.dvc'))} with `dvc add` or "
        "`dvc update`. "
        for cause in causes
        if cause.endswith(".dvc")
    )
    return (
        f"> **The report in {escape_markdown(snapshot.name)} is stale:** it does not match "
        f"{_format_names(causes)}. {remedy}"
        f"Run `dvc repro evaluate@{study}` there, and commit dvc.lock and the report."
    )


def _format_names(names: Sequence[str]) -> str:
    text = ", ".join(map(escape_markdown, names[:_MAX_LISTED_NAMES]))
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def _format_parameter_table(changes: dict[str, tuple[Any, Any]]) -> str:
    rows = [[escape_markdown(key), *map(_format_value, values)] for key, values in changes.items()]
    return format_table(["Parameter", "Before", "After"], rows)


def _format_value(value: Any) -> str:
    if value is staleness.ABSENT:
        return "*absent*"
    is_text = isinstance(value, str)
    return escape_markdown(value if is_text else json.dumps(value, ensure_ascii=False, default=str))
