import pytest
from tiny import TINY

from motordiag.experiments import novelty_benchmark
from motordiag.experiments.novelty_benchmark import Case, measure_decline_rates
from motordiag.studies.core.parameters import load_study_params

OUTLIER_METRICS = [f"{kind}_declined" for kind in ("dead", "stopped", "noise", "wrong_kind")]


@pytest.mark.parametrize("study", ["thermal", "gramian"])
def test_synthetic_outliers_are_declined_and_valid_data_accepted(
    root, tmp_path, monkeypatch, study
):
    monkeypatch.setattr(novelty_benchmark, "MAX_ALTERED_INPUTS", 4)
    overrides = TINY[study] | {"method": "signature"}
    if study == "gramian":  # three recordings per class would leave the test fold's load unseen
        overrides["acquire.bench.sizes.small"] = {"recordings": 6, "length": 0.4, "startup": 0}
        overrides["featurize.signature.bands"] = 4
    params = load_study_params(root / "params.yaml", study, overrides)
    case = Case(study, "simulated", "signature", unseen_fault_fits=int(study == "thermal"))
    table = measure_decline_rates(case, params, tmp_path)
    assert list(table) == ["task", "tool", "dataset", "metric", "value", "count"]
    rates = table.set_index("metric")["value"]
    assert rates["correct_declined"] <= 0.2
    assert rates[OUTLIER_METRICS].min() == 1
    assert ("unseen_fault_declined" in rates) == (study == "thermal")
