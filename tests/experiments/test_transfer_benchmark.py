"""The scoring of held-out rigs, on features whose right answers are known."""

import numpy as np
import pandas as pd
import pytest

from motordiag.datasets.store import DatasetDescription, WindowDataset
from motordiag.experiments.transfer_benchmark import CLASSES, score_rigs
from motordiag.layout import Channel, Facts, TableLayout
from motordiag.studies.core.parameters import load_study_params
from motordiag.studies.core.pipeline import FeaturePipeline, Segmenter


def test_each_rig_is_scored_by_a_fit_on_the_others(root, tmp_path):
    overrides = {"method": "signature", "train.folds": "all"}
    params = load_study_params(root / "params.yaml", "ensemble", overrides)
    layout = TableLayout(channels=[Channel(name=f"races/{name}") for name in CLASSES[1:]])
    table = pd.DataFrame(
        {"recording": f"{rig}{label}", "label": label, "specimen": rig, "rows": 10, "windows": 10}
        for rig in "abcde"
        for label in CLASSES
    ).assign(condition="", path="", **Facts().model_dump())
    means = np.tile(np.eye(3)[:, 1:], (5, 1))
    means[-1] = 0  # the last rig's outer race fault does not show
    rows = np.random.default_rng(0).normal(means.repeat(10, axis=0), 0.01).astype(np.float32)
    features = WindowDataset(tmp_path)
    fields = {"name": "rigs", "origin": "public", "credit": "", "healthy": "healthy"}
    features.create(DatasetDescription(layout=layout, **fields), table, rows[0])
    features.rows.fill(0, [rows])
    configs = params.stage_configs
    segmenter = Segmenter(study="ensemble", source=layout, preprocess=configs["preprocess"].values)
    FeaturePipeline(
        segmenter=segmenter,
        window_spec=segmenter.windowing.spec,
        method="signature",
        featurize=configs["featurize"].values,
    ).write(tmp_path)

    scores = {(rig, metric): rest for _, _, rig, metric, *rest in score_rigs(features, params)}
    accuracies = [scores[rig, "balanced_accuracy"][0] for rig in [*"abcde", "all"]]
    assert accuracies == pytest.approx([1, 1, 1, 1, 2 / 3, 14 / 15])
    assert scores["all", "faults_called_healthy"] == pytest.approx([0.1, 10])
    assert scores["all", "false_alarms"] == [0, 5]
