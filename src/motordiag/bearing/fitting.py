"""Fit the depth limit on sound bearings, and write the model as an ONNX graph."""

import json
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

from motordiag.bearing.classifier import CLASSES
from motordiag.bearing.parameters import BearingSettings, DecisionSettings
from motordiag.bearing.recording import RecordingMeasurement
from motordiag.bearing.series import PARTS
from motordiag.errors import MotordiagError

FORMAT_VERSION = 2
ODDS_AT_LIMIT = 9  # of a fault at strength 1, and against one at `healthy_fraction`
MAX_RATIO = 5  # keeps the odds within float32

GRAPH = f"""
<ir_version: 8, opset_import: ["" : 17]>
bearing (float[rows, {len(PARTS) + 1}] features) => (float[rows, {len(CLASSES)}] probabilities) {{
    ratios = Div (features, midpoint)
    limited = Min (ratios, max_ratio)
    feature_odds = Pow (limited, steepness)
    odds = Gemm (feature_odds, class_weights, healthy)
    total = ReduceL1 <axes = [1]> (odds)
    probabilities = Div (odds, total)
}}
"""


def fit_depth_limit(healthy: Iterable[RecordingMeasurement], settings: DecisionSettings) -> float:
    """Return `limit_margin` times the deepest lasting race series of any `healthy` recording.

    Sound bearings show their race frequencies weakly too. Faults do not enter the fit: some leave
    no series, and would pull the limit down among the sound bearings.
    """
    depths = [
        np.median(
            [max(w.impacts.by_part[race].depth for race in ("inner", "outer")) for w in r.windows]
        )
        for r in healthy
        if r.orders and r.windows
    ]
    if not any(depths):
        raise MotordiagError(
            f"None of the {len(depths)} healthy recordings with `bpfo` and `bpfi` shows a race "
            "frequency, so the bearing model's depth limit cannot be fitted. Add another rig."
        )
    return round(settings.limit_margin * float(max(depths)), 3)  # the same file on every machine


def to_onnx(
    depth_limit: float, settings: BearingSettings, trained_on: list[str]
) -> onnx.ModelProto:
    """Return the graph from strengths to class probabilities, with the settings in its metadata."""
    midpoint = np.sqrt(settings.decision.healthy_fraction)
    # Unexplained impacts count towards every part alike.
    class_weights = np.vstack([np.eye(len(CLASSES))[1:], np.r_[0, np.full(len(PARTS), 1 / 3)]])
    constants = {
        "midpoint": midpoint,
        "max_ratio": MAX_RATIO,
        "steepness": min(np.log(ODDS_AT_LIMIT) / -np.log(midpoint), 50),
        "class_weights": class_weights,
        "healthy": np.eye(len(CLASSES))[0],
    }
    model = parser.parse_model(GRAPH)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in constants.items()
    )
    card = {
        "format_version": FORMAT_VERSION,
        "study": "bearing",
        "classes": CLASSES,
        "depth_limit": depth_limit,
        "settings": settings.model_dump(),
        "trained_on": trained_on,
    }
    helper.set_model_props(model, {"motordiag": json.dumps(card)})
    return model
