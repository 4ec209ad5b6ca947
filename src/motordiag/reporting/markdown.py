"""Scores, differences and confusion matrices as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from html import escape as escape_html

from motordiag.evaluation.comparison import Difference
from motordiag.evaluation.scoring import build_confusion_matrix
from motordiag.reporting.report import Report, Score

MISSING = "–"

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|~&$#]
    | (?<![^\W_])_ | _(?![^\W_])      # within a word, an underscore is plain
    | :(?=\S) | (?<=www)\.            # bare links and emoji
    | ^[-+=](?![\w.])                 # lists and rules
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
# GitHub notifies @name and links #1 even after a backslash, but not across a word joiner.
_REFERENCE = re.compile(r"(?<=@)(?=\w)|(?<=#)(?=\d)")


def escape_markdown(text: object) -> str:
    """Return `text` as one line that renders literally, also in a table cell."""
    line = _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))
    return _REFERENCE.sub("&#8288;", _LIST_NUMBER.sub(r"\g<0>\\", line))


def format_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a table without a final newline. The cells are Markdown, and are not escaped."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def format_details(title: str, *blocks: str) -> str:
    """Return a collapsed section with the plain-text `title` and the Markdown `blocks`."""
    return "\n\n".join([f"<details><summary>{escape_html(title)}</summary>", *blocks, "</details>"])


def format_percent(score: Score | None) -> str:
    """Return a score and its interval in percent, as in `92.3 (81–97)`."""
    if score is None:
        return MISSING
    return f"{100 * score.value:.1f} ({100 * score.low:.0f}–{100 * score.high:.0f})"


def format_score(report: Report, metric: str, protocol: str, perturbation: str = "none") -> str:
    """Return one of the report's scores in percent. An accuracy names any collapsed fits."""
    score, collapsed, baseline = (
        report.get_score(name, protocol, perturbation)
        for name in (metric, "collapsed", "majority_baseline")
    )
    if metric == "accuracy" and collapsed and collapsed.value and baseline:
        return (
            f"{format_percent(score)} **collapsed** in {collapsed.value:.0%} of fits; "
            f"majority baseline {100 * baseline.value:.1f}"
        )
    return format_percent(score)


def format_interval(difference: Difference) -> str:
    """Return the interval of a difference, as in `-0.012 to +0.034`."""
    return f"{difference.low:+.3f} to {difference.high:+.3f}"


def format_percentage_points(difference: Difference) -> str:
    """Return a difference and its interval in percentage points, as in `+1.1 (-1.2 to +3.4)`."""
    value, low, high = (100 * x for x in (difference.value, difference.low, difference.high))
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})"


def format_confusion_counts(report: Report) -> str:
    """Return the held-out confusion matrix of all trials and folds, with a row per true class."""
    classes, groups = report.summary.classes, report.select_rows("groups", report.summary.protocol)
    labels, counts = list(map(escape_markdown, classes)), build_confusion_matrix(groups, classes)
    rows = [[f"**{label}**", *row] for label, row in zip(labels, counts, strict=True)]
    return format_table(["Actual ↓ predicted →", *labels], rows)


def format_confusion_percent(report: Report, protocol: str, perturbation: str = "none") -> str:
    """Return a confusion matrix as the papers print it: a column per true class, in percent."""
    classes, groups = report.summary.classes, report.select_rows("groups", protocol, perturbation)
    labels, counts = list(map(escape_markdown, classes)), build_confusion_matrix(groups, classes)
    percentages = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    rows = [
        [label, *(f"{value:.1f}" if value else "·" for value in column)]
        for label, column in zip(labels, percentages.T, strict=True)
    ]
    return format_table(["Predicted ↓, % of true →", *labels], rows)
