import tracemalloc

import numpy as np
import onnxruntime
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from motordiag.arrays import write_rows
from motordiag.errors import MotordiagError
from motordiag.models.lda import Moments
from motordiag.models.training import TrainingData
from motordiag.studies.methods.signature_fit import fit

ROW_COUNT = 600
TARGETS = np.arange(ROW_COUNT) % 3

pytestmark = pytest.mark.filterwarnings("error")


def make_columns(width, separation=0.0, targets=TARGETS, seed=0):
    """Return unit noise. In the first column, consecutive class means differ by `separation`."""
    values = np.random.default_rng([seed, width]).normal(size=(len(targets), width))
    values[:, 0] += separation * targets
    return values


def predict_scores(result, features):
    session = onnxruntime.InferenceSession(result.graph.SerializeToString())
    return session.run(None, {"features": np.asarray(features, np.float32)})[0]


@pytest.fixture
def make_data(tmp_path):
    def make_training_data(families, targets=TARGETS, folds=3):
        """The last quarter of the rows is test data."""
        features = np.hstack([*families.values()]).astype(np.float32)
        names = [f"{name}/{i}" for name, block in families.items() for i in range(block.shape[1])]
        *parts, _ = np.array_split(np.arange(len(targets)), 4)
        rows = np.concatenate(parts)
        inner = [(np.setdiff1d(rows, part), part) for part in parts[:folds]]
        on_disk = write_rows(tmp_path / "rows.npy", [features])
        return TrainingData(on_disk, tuple(names), targets, targets.max() + 1, rows, inner, seed=0)

    return make_training_data


@pytest.fixture
def fit_families(make_data, model_settings):
    def fit_with_overrides(families, targets=TARGETS, folds=3, **overrides):
        return fit(make_data(families, targets, folds), model_settings.model_copy(update=overrides))

    return fit_with_overrides


def test_streamed_moments_give_scikit_learns_discriminant_under_a_large_offset():
    features = make_columns(4, separation=1) @ np.triu(np.ones((4, 4)))
    batches = zip(np.array_split(features + 1e7, 7), np.array_split(TARGETS, 7), strict=True)
    model = Moments.from_batches(batches, 3).fit_discriminant([np.arange(4)], shrinkage=0)
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(features, TARGETS)
    actual, expected = model.compute_scores(features + 1e7), reference.decision_function(features)
    assert np.diff(actual) == pytest.approx(np.diff(expected), abs=1e-5)


@pytest.mark.parametrize(("classes", "folds"), [(3, 3), (2, 1)])
def test_informative_family_is_selected_and_generalises(fit_families, classes, folds):
    targets = np.arange(ROW_COUNT) % classes
    families = {"noise": make_columns(30, targets=targets), "useful": make_columns(2, 7, targets)}
    result = fit_families(families, targets, folds)
    assert result.details["selected"] == ["useful/0", "useful/1"]
    assert "`noise`" in result.details["notes"][0]
    predictions = predict_scores(result, np.hstack([*families.values()])).argmax(axis=1)
    assert (predictions == targets)[450:].mean() > 0.99
    assert (
        result.validation_scores.argmax(axis=1) == targets[result.validation_rows]
    ).mean() > 0.99


def test_complementary_families_are_combined(fit_families):
    families = {f"class{k}": make_columns(2, 8, k == TARGETS, seed=k) for k in (1, 2)}
    assert sorted(fit_families(families, averaged=1).details["families"]) == ["class1", "class2"]


def test_widening_limits_the_width_of_added_families(fit_families):
    families = {
        "physics": make_columns(2, separation=2.5),
        "rig": make_columns(20, 20, TARGETS == 0),
    }
    assert fit_families(families).details["families"] == ["physics"]
    assert "rig" in fit_families(families, widening=10).details["families"]


def test_test_rows_are_never_read(fit_families):
    features = make_columns(5, separation=2)
    corrupted = np.where(np.arange(ROW_COUNT)[:, None] < 450, features, np.nan)
    assert fit_families({"a": features}).graph == fit_families({"a": corrupted}).graph


def test_mislabelled_rows_are_excluded(fit_families):
    features, labels = make_columns(2, separation=8), TARGETS.copy()
    mislabelled = np.flatnonzero(TARGETS == 2)[:150:5]
    labels[mislabelled] = 0
    result = fit_families({"a": features}, labels)
    assert "Excluded 30 of the 450" in result.details["notes"][-1]
    assert (predict_scores(result, features).argmax(axis=1) == TARGETS)[450:].all()
    assert set(mislabelled) < set(result.validation_rows)


def test_incomplete_columns_are_excluded_with_a_note(fit_families):
    incomplete = make_columns(2, separation=9)
    incomplete[7, 0] = np.nan
    result = fit_families(
        {
            "orders": incomplete,
            "energy": make_columns(3, separation=3),
            "constant": np.ones((ROW_COUNT, 1)),
        }
    )
    assert not {"orders/0", "constant/0"} & set(result.details["selected"])
    assert result.details["notes"][0].startswith("Excluded 1 of the 2 `orders` features")


def test_nan_is_imputed_with_the_training_mean(fit_families):
    features = make_columns(2, separation=9)
    missing, mean = predict_scores(
        fit_families({"a": features}), [[9, np.nan], [9, features[:450, 1].mean()]]
    )
    assert missing == pytest.approx(mean, abs=1e-4)


def test_constant_features_are_rejected(fit_families):
    with pytest.raises(MotordiagError, match="No feature varies"):
        fit_families({"a": np.ones((ROW_COUNT, 3))})


def test_a_feature_without_noise_is_used(fit_families):
    features = np.column_stack([TARGETS, TARGETS, make_columns(1)])
    assert (predict_scores(fit_families({"a": features}), features).argmax(axis=1) == TARGETS).all()


def test_a_class_that_one_inner_fold_lacks_is_still_learnt(fit_families):
    targets = np.where(np.arange(ROW_COUNT) < 150, TARGETS, TARGETS % 2)
    features = make_columns(2, 12, targets)
    assert (
        predict_scores(fit_families({"a": features}, targets), features).argmax(axis=1) == targets
    ).all()


def test_max_columns_drops_the_weakest_columns_of_the_widest_family(fit_families):
    result = fit_families(
        {"wide": make_columns(3000, separation=8)[:, ::-1], "narrow": make_columns(2)},
        max_columns=10,
    )
    selected = [name for name in result.details["selected"] if name.startswith("wide")]
    assert len(selected) == 8 and "wide/2999" in selected


def test_screening_columns_does_not_bias_the_validation_score(fit_families):
    targets = np.arange(160) % 2
    result = fit_families({"noise": make_columns(5000, targets=targets)}, targets, max_columns=30)
    assert (
        result.validation_scores.argmax(axis=1) == targets[result.validation_rows]
    ).mean() < 0.65


def test_memory_stays_far_below_the_size_of_the_features(make_data, model_settings, monkeypatch):
    monkeypatch.setattr("motordiag.arrays.CHUNK_BYTES", 2**17)
    targets = np.arange(40_000) % 2
    data = make_data({"a": make_columns(100, 12, targets)}, targets)
    tracemalloc.start()
    result = fit(data, model_settings.model_copy(update={"max_validation_rows": 300}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.features.path.stat().st_size / 4
    assert np.bincount(targets[result.validation_rows]).tolist() == [150, 150]
