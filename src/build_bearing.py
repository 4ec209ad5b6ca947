"""Fit the bearing model on the public rigs, and score each rig with a fit that left it out."""

import sys
from pathlib import Path

from motordiag.bearing.parameters import parse_bearing_section
from motordiag.config import read_params
from motordiag.datasets.public import adi, cwru, hit, uestc
from motordiag.errors import exit_on_user_error
from motordiag.experiments.bearing_benchmark import (
    PEER_TOOL,
    build_and_score_model,
    check_with_peer,
)

if __name__ == "__main__":
    params_path, model_path, scores_path = map(Path, sys.argv[1:])
    with exit_on_user_error():
        settings = parse_bearing_section(read_params(params_path)["bearing"])
        description, recordings = cwru.load()
        # What `cwru` labels healthy is the other end of a faulty motor, which shows that fault.
        faulty_ends = [recording for recording in recordings if recording.label != "healthy"]
        build_and_score_model(
            settings,
            {
                "cwru": [(description, faulty_ends), cwru.load_healthy_motor()],
                "adi": [adi.load()],
                "uestc": [uestc.load()],
                "hit": [hit.load()],
            },
            peers={PEER_TOOL: check_with_peer},
            model_path=model_path,
            scores_path=scores_path,
        )
