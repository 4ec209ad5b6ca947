"""The scores of some verdicts against the labels of their manifest, as text."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from motordiag.diagnosis.messages import escape_control_characters
from motordiag.evaluation.metrics import compute_overall_metrics
from motordiag.verdict import Verdict


def format_scores(
    labels: Sequence[str], verdicts: Sequence[Verdict], classes: Sequence[str]
) -> list[str]:
    """Return the lines that score `verdicts` against their `labels`, some of which may be empty.

    The metrics cover the recordings that got an answer and whose label is one of the model's
    `classes`. Declines, failed files and other labels are counted apart.
    """
    pairs = [(label, verdict) for label, verdict in zip(labels, verdicts, strict=True) if label]
    known = [(label, verdict) for label, verdict in pairs if label in classes]
    confusion = np.zeros((len(classes), len(classes)), int)
    for label, verdict in known:
        if verdict.label is not None:
            confusion[classes.index(label), classes.index(verdict.label)] += 1
    counts = {
        "correct": confusion.trace(),
        "wrong": confusion.sum() - confusion.trace(),
        "declined": sum(verdict.label is None and not verdict.failed for _, verdict in known),
        "failed": sum(verdict.failed for _, verdict in known),
        "of a class that the model lacks": len(pairs) - len(known),
    }
    listed = [f"{n} {name}" for index, (name, n) in enumerate(counts.items()) if n or index < 3]
    subject = f"{len(pairs)} labelled recording{'s' * (len(pairs) > 1)}"
    suffix = " [simulated model]" if verdicts[0].simulated else ""
    lines = [f"Scores on {subject}: {', '.join(listed)}{suffix}"]
    if confusion.any():
        metrics = compute_overall_metrics(confusion)
        lines.append(
            f"  of the {confusion.sum()} answered: accuracy {metrics['accuracy']:.1%}, balanced "
            f"accuracy {metrics['balanced_accuracy']:.1%}, macro F1 {metrics['macro_f1']:.1%}"
        )
    for label in dict.fromkeys(label for label, _ in pairs):
        outcomes = Counter(_name_outcome(label, v) for other, v in pairs if other == label)
        name = label if label in classes else f"{label} (not a class of the model)"
        lines.append(f"  {name}: {', '.join(f'{n} {key}' for key, n in outcomes.most_common())}")
    return list(map(escape_control_characters, lines))


def _name_outcome(label: str, verdict: Verdict) -> str:
    if verdict.label is None:
        return "failed" if verdict.failed else "declined"
    return "correct" if verdict.label == label else f"called {verdict.label}"
