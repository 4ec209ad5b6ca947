"""Models of false-colour frames and of feature tables."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import motordiag
from motordiag.datasets.public import lapisco
from motordiag.datasets.simulated.frames import simulate_thermal_frames
from motordiag.datasets.store import DatasetDescription
from motordiag.datasets.writing import Recording
from motordiag.layout import Channel, TableLayout
from motordiag.readers.palettes import load_palette
from motordiag.stages.direct import run_training_stages
from motordiag.studies.core.parameters import load_study_params
from motordiag.studies.thermal import simulated as thermal


def train_model(root, directory, study, overrides):
    params = load_study_params(root / "params.yaml", study, overrides | {"method": "signature"})
    run_training_stages(params, directory)
    return motordiag.load(directory / "model.onnx")


def test_false_colour_is_read_with_the_palette_of_training(root, tmp_path):
    colours, data = load_palette("cubehelix"), tmp_path / "frames"
    for label in ("healthy", "GB75"):
        for run in range(3):
            (data / label / str(run)).mkdir(parents=True)
            seed = run, len(label)
            frames = simulate_thermal_frames(
                thermal.CLASSES[label], supply_hz=50, frames=3, warm_up=0, seed=seed
            )
            for number, (frame,) in enumerate(frames):
                Image.fromarray(colours[frame[::4, ::4]]).save(data / f"{label}/{run}/{number}.png")
    overrides = {"dataset": str(data), "acquire.palette": "cubehelix"}
    model = train_model(root, tmp_path / "run", "thermal", overrides)
    verdicts = model.diagnose_all([data / "GB75/0/0.png", data / "healthy/0/0.png"])
    assert [(item.label, item.simulated) for item in verdicts] == [
        ("GB75", False),
        ("healthy", False),
    ]


def test_a_model_of_a_feature_table_takes_such_a_table(root, tmp_path, monkeypatch, current):
    names, rng = ["flux/fx1", "vibration/Variance_x"], np.random.default_rng(0)
    layout = TableLayout(channels=[Channel(name=name) for name in names])
    description = DatasetDescription(
        name="t", origin="public", credit="", layout=layout, healthy=None
    )
    recordings = [
        Recording(name=f"{label}{n}", label=label, load=partial(rng.normal, mean, 0.1, (9, 2)))
        for label, mean in [("low", 2), ("high", 3)]
        for n in range(3)
    ]
    monkeypatch.setattr(lapisco, "load", lambda: (description, recordings))
    model = train_model(root, tmp_path, "ensemble", {"dataset": "lapisco"})
    table = pd.DataFrame(rng.normal(3, 0.1, (4, 2)), columns=names[::-1])
    table.to_csv(tmp_path / "rows.csv", index=False)
    (table / 100).to_csv(tmp_path / "small.csv", index=False)
    assert model.diagnose(tmp_path / "rows.csv").label == "high"
    assert "another magnitude" in model.diagnose(tmp_path / "small.csv").reason
    with pytest.raises(motordiag.MotordiagError, match="table of features, not on signals"):
        model.diagnose(current, sample_rate=2000)
