import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from motordiag.evaluation.comparison import compare_accuracy
from motordiag.evaluation.metrics import (
    compute_macro_auroc,
    compute_overall_metrics,
    compute_wilson_interval,
    is_collapsed,
)
from motordiag.evaluation.tables import parse_table, write_table
from motordiag.models.training import fit_temperature
from motordiag.studies.ensemble.study import compute_overfitting_rate

HLT, GB25, GB50, GB75, BD, MIS, UNB, HALF_BRB, BRB = range(9)
# The thermal paper's errors as (true, predicted, frames), then its printed scores.
THERMAL_TABLES = {
    1: ([(GB50, HALF_BRB, 1), (HALF_BRB, BD, 1)], 99.78, 1.00, 1.00),
    2: ([(GB50, HALF_BRB, 1), (BRB, HALF_BRB, 6)], 99.24, 0.99, 0.99),
    3: ([(GB50, HALF_BRB, 1), (GB25, MIS, 43)], 95.21, 0.97, 0.95),
    4: ([(GB50, HALF_BRB, 1), (UNB, MIS, 8), (BRB, GB75, 8)], 98.15, 0.98, 0.98),
}


@pytest.mark.parametrize("table", THERMAL_TABLES)
def test_overall_metrics_match_thermal_paper(table):
    errors, accuracy, precision, f1 = THERMAL_TABLES[table]
    confusion = 102 * np.eye(9, dtype=int)
    for true, predicted, count in errors:
        confusion[true, [true, predicted]] += [-count, count]
    scores = compute_overall_metrics(confusion)
    assert round(100 * scores["accuracy"], 2) == accuracy
    assert (round(scores["macro_precision"], 2), round(scores["macro_f1"], 2)) == (precision, f1)


@given(st.integers(0, 1000))
def test_overall_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    targets, predictions = np.r_[0:3, rng.integers(3, size=20)], rng.integers(3, size=23)
    scores = compute_overall_metrics(reference.confusion_matrix(targets, predictions))
    assert scores["macro_f1"] == pytest.approx(
        reference.f1_score(targets, predictions, average="macro")
    )
    assert scores["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(targets, predictions)
    )


@pytest.mark.parametrize(("correct", "count"), [(6, 6), (0, 4), (7, 20)])
def test_wilson_interval_matches_scipy(correct, count):
    expected = stats.binomtest(correct, count).proportion_ci(method="wilson")
    low, high = compute_wilson_interval(correct / count, count, confidence=0.95)
    assert (low, high) == pytest.approx(tuple(expected))
    assert high - low > 0.3


def test_single_predicted_class_is_collapsed():
    assert is_collapsed(np.array([[0, 259], [0, 741]]))
    assert compute_overall_metrics(np.array([[0, 259], [0, 741]]))["majority_baseline"] == 0.741
    assert not is_collapsed(np.array([[1, 258], [0, 741]]))
    assert not is_collapsed(np.array([[0, 0], [0, 741]]))


def test_macro_auroc_excludes_healthy_class():
    probabilities = np.array([[0.1, 0.5, 0.4], [0.3, 0.6, 0.1], [0.6, 0.2, 0.2]])
    assert compute_macro_auroc(probabilities, np.arange(3), healthy_index=0) == (1 + 0.5) / 2


def test_overfitting_rate_spans_training_error_to_chance():
    targets, predictions = np.repeat([0, 1], 10), np.r_[1, [0] * 9, 0, [1] * 9]
    rates = [
        compute_overfitting_rate(targets, predictions, test_error=error)
        for error in (0.05, 0.3, 0.9)
    ]
    assert rates == pytest.approx([0, 0.5, 1])


def test_temperature_corrects_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 5000)
    targets = (rng.random(5000) < 1 / (1 + np.exp(-logits))).astype(int)
    scores = np.c_[np.zeros(5000), 8 * logits]
    assert fit_temperature(scores, targets, recordings=5000) == pytest.approx(8, rel=0.2)


def test_temperature_bounds_confidence_on_few_recordings():
    temperature = fit_temperature(50 * np.eye(2), np.arange(2), recordings=6)
    assert 1 / (1 + np.exp(-50 / temperature)) == pytest.approx(7 / 8, abs=0.03)


def make_groups(correct_counts):
    """Return `groups.csv` for counts (trials, groups) out of 100 windows."""
    rows = [
        ("recording", trial, 1, f"g{group}", "a", predicted, count)
        for (trial, group), correct in np.ndenumerate(correct_counts)
        for predicted, count in [("a", correct), ("b", 100 - correct)]
    ]
    names = ["protocol", "trial", "fold", "group", "actual", "predicted", "count"]
    return pd.DataFrame(rows, columns=names)


def test_single_trial_gives_paired_t_interval():
    before, after = np.array([50, 60, 70, 80, 90]), np.array([54, 62, 75, 83, 91])
    difference = compare_accuracy(make_groups([before]), make_groups([after]), confidence=0.95)
    expected = stats.ttest_rel(after / 100, before / 100).confidence_interval()
    assert (difference.low, difference.high) == pytest.approx(tuple(expected))
    assert difference.verdict == "better"


def test_two_groups_are_not_significant():
    assert (
        compare_accuracy(make_groups([[0, 0]]), make_groups([[90, 90]]), confidence=0.95).verdict
        == "noise"
    )


def test_gain_within_seed_variance_is_noise():
    before = np.repeat([[60], [70], [80]], 8, axis=1)
    assert (
        compare_accuracy(make_groups(before), make_groups(before + 3), confidence=0.95).verdict
        == "noise"
    )
    low_variance = np.repeat([[69], [70], [71]], 8, axis=1)
    assert (
        compare_accuracy(
            make_groups(low_variance), make_groups(low_variance - 9), confidence=0.95
        ).verdict
        == "worse"
    )


def test_table_escapes_formulas_and_round_trips(tmp_path):
    labels = ["=1+1", "-x", "@a", "'quoted", "NA", "007", "정상", ""]
    write_table(pd.DataFrame({"label": labels, "count": range(-1, 7)}), tmp_path / "t.csv")
    content = (tmp_path / "t.csv").read_bytes()
    assert content.splitlines()[1:4] == [b"'=1+1,-1", b"'-x,0", b"'@a,1"]
    assert parse_table(content)["label"].tolist() == labels
