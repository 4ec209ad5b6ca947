"""Verdicts and model cards as text, for a terminal or a figure."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from motordiag.verdict import Verdict

if TYPE_CHECKING:  # `motordiag --help` imports this module
    from motordiag.studies.core.card import ModelCard


def format_verdict(verdict: Verdict) -> str:
    """Return the label with its confidence, or the reason for declining, on one line."""
    suffix = " [simulated model]" if verdict.simulated else ""
    if verdict.label is None:
        return f"declined: {verdict.reason}{suffix}"
    confidence = f"{verdict.confidence:.0%}".replace("100%", "over 99%")  # it is never certain
    agreement = f"{verdict.agreement:.0%} of windows agree"
    return f"{verdict.label} (confidence {confidence}, {agreement}){suffix}"


def describe_card(card: ModelCard) -> dict[str, object]:
    """Return a model's input, training data and parameters, by the labels that `inspect` prints."""
    pipeline, provenance = card.pipeline, card.trained_on
    source, window = pipeline.segmenter.source, pipeline.window_spec.layout
    summary: dict[str, object] = {"method": card.method, "healthy": card.healthy}
    if source.kind == "frames":
        size = f"{source.width} × {source.height} pixels"
        summary["input"] = f"frames, resized to {size}, in {source.unit}, spanning {source.span}"
        summary["palette"] = source.palette and f"{len(source.palette)} colours"
    else:
        summary["input"] = "a table with these channels as columns"
        if window.kind == "signal":
            summary["input"] = f"signal, at {window.sample_rate:,.12g} Hz or more"
        summary["channels"] = [
            f"{c.name} ({c.unit})" if c.unit else c.name for c in source.channels
        ]
    part = "all data" if provenance.part == "all" else f"the training part of {provenance.part}"
    return summary | {
        "trained on": f"{provenance.dataset} ({provenance.origin} data): {provenance.credit}",
        "fitted to": f"{part}, {provenance.rows:,} rows from {provenance.recordings:,} recordings",
        "accepts": [
            "{} {:.4g} to {:.4g}".format(name, *limits.accepted)
            for name, limits in card.fact_check.ranges.items()
        ],
        "seed": str(provenance.seed),
        "written by": f"motordiag {provenance.motordiag_version}",
        "preprocess": pipeline.segmenter.preprocess,
        "featurize": pipeline.featurize.get(pipeline.method, pipeline.featurize),
        "train": provenance.train,
    }


def format_model_summary(summary: Mapping[str, object]) -> str:
    """Return a `label: value` line for each entry that is not empty."""
    lines = (f"{key.replace('_', ' ')}: {_format_value(v)}" for key, v in summary.items() if v)
    return "\n".join(map(escape_control_characters, lines))


def escape_control_characters(text: str) -> str:
    """Return `text` with backslash escapes, so that file contents cannot control a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        items = ((key, item) for key, item in value.items() if item is not None)
        return " ".join(f"{key}={json.dumps(item, separators=(',', ':'))}" for key, item in items)
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
