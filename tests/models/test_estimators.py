from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import ensemble, linear_model, svm
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from motordiag.errors import MotordiagError
from motordiag.models.estimators import fit_estimator
from motordiag.models.parity import run_graph
from motordiag.models.training import append_probabilities

ESTIMATORS = {
    "forest": ensemble.RandomForestClassifier(5, random_state=0),
    "extra_trees": ensemble.ExtraTreesClassifier(5, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0),
    "histogram_boosting": ensemble.HistGradientBoostingClassifier(max_iter=3),
    "logistic": linear_model.LogisticRegression(),
    "sgd": linear_model.SGDClassifier(random_state=0),
    "svc": svm.SVC(),
    "linear_svc": svm.LinearSVC(),
    "bagged_svc": ensemble.BaggingClassifier(svm.SVC(), 3, random_state=0),
    "knn": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "mlp": MLPClassifier((8,), solver="lbfgs", tol=0.1, random_state=0),
    "lda": LinearDiscriminantAnalysis(),
    "naive_bayes": GaussianNB(),
    "pca_svc": make_pipeline(StandardScaler(), PCA(3), svm.SVC()),
}


@pytest.fixture
def data(make_data):
    return make_data((6,), row_count=120, class_count=3, folds=3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_graph_matches_the_estimator_on_test_rows(make_data, predict_scores, name, class_count):
    data = make_data((6,), row_count=120, class_count=class_count, noise=1)
    result = fit_estimator(lambda: clone(ESTIMATORS[name]), data, max_rows=1000)
    reference = clone(ESTIMATORS[name]).fit(data.features[:90], data.targets[:90])
    test = data.features[90:]
    scores = predict_scores(result.graph, {"features": test})
    if hasattr(reference, "predict_proba"):
        np.testing.assert_allclose(np.exp(scores), reference.predict_proba(test), atol=1e-4)
    else:
        margins = scores[:, 1] - scores[:, 0] if class_count == 2 else scores
        np.testing.assert_allclose(margins, reference.decision_function(test), atol=1e-3)
    assert np.mean(result.validation_scores.argmax(axis=1) == data.targets[:30]) > 0.5
    append_probabilities(result.graph, 2)
    (probabilities,) = run_graph(result.graph, [{"features": test}])
    np.testing.assert_allclose(probabilities, softmax(scores / 2, axis=1), atol=1e-5)


def test_images_are_flattened(make_data, predict_scores):
    data = make_data((4, 5, 2), row_count=80, class_count=3, dtype=np.uint8)
    result = fit_estimator(GaussianNB, data, max_rows=100)
    test = data.features[60:].reshape(20, 40).astype(np.float32)
    assert (predict_scores(result.graph, {"features": test}).argmax(1) == data.targets[60:]).all()
    assert result.details == {}


@pytest.mark.parametrize(
    ("max_rows", "row_counts"), [(30, [30, 30]), (100, [60, 90]), (180, [60, 60, 60, 90])]
)
def test_max_rows_limits_each_fit_and_the_validation_splits(data, max_rows, row_counts):
    estimators = []

    def build_estimator():
        estimators.append(GaussianNB())
        return estimators[-1]

    result = fit_estimator(build_estimator, data, max_rows=max_rows)
    assert [e.class_count_.tolist() for e in estimators] == [[n / 3] * 3 for n in row_counts]
    np.testing.assert_array_equal(result.validation_rows, np.arange(30 * len(row_counts) - 30))


def test_nan_columns_are_excluded_and_later_nan_is_imputed(data, predict_scores):
    data.features[7, 1] = np.nan
    result = fit_estimator(linear_model.LogisticRegression, data, max_rows=100)
    assert result.details["selected"] == ["f0", "f2", "f3", "f4", "f5"]
    rows = np.zeros((2, 6), np.float32)
    rows[0, :2], rows[1, 0] = np.nan, data.features[:90, 0].mean()
    np.testing.assert_allclose(*predict_scores(result.graph, {"features": rows}), atol=1e-5)
    data.features[8] = np.nan
    with pytest.raises(MotordiagError, match="All 6 features are NaN"):
        fit_estimator(GaussianNB, data, max_rows=100)


@pytest.mark.parametrize("build", [GaussianNB, svm.SVC])
def test_class_without_training_rows_gets_zero_probability(data, predict_scores, build):
    rows = data.rows[data.targets[data.rows] != 1]
    single_class_split = (rows[data.targets[rows] == 2], rows[data.targets[rows] == 0])
    result = fit_estimator(build, replace(data, rows=rows, inner=[single_class_split]), max_rows=99)
    assert (softmax(result.validation_scores, axis=1) == [0, 0, 1]).all()
    scores = predict_scores(result.graph, {"features": data.features})
    assert not softmax(scores, axis=1)[:, 1].any()
    np.testing.assert_array_equal(scores[rows].argmax(axis=1), data.targets[rows])


def test_fit_depends_on_the_seed_but_not_on_test_rows(data):
    def build_pipeline():
        return make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(3))

    first = fit_estimator(build_pipeline, data, max_rows=100)
    data.features[90:] = np.nan
    assert fit_estimator(build_pipeline, data, max_rows=100).graph == first.graph
    assert fit_estimator(build_pipeline, replace(data, seed=1), max_rows=100).graph != first.graph


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (
            make_pipeline(FunctionTransformer(np.tanh), GaussianNB()),
            r"FunctionTransformer.*cannot be exported to ONNX",
        ),
        (linear_model.LinearRegression(), r"LinearRegression\(\) has neither"),
        (svm.SVC(decision_function_shape="ovo"), "one score per class"),
    ],
)
def test_unsupported_estimator_is_named(data, estimator, message):
    with pytest.raises(MotordiagError, match=message):
        fit_estimator(lambda: clone(estimator), data, max_rows=100)


def test_export_that_predicts_differently_is_rejected(data):
    def build_reversed():
        estimator = GaussianNB()
        estimator.predict_proba = lambda x: GaussianNB.predict_proba(estimator, x)[:, ::-1]
        return estimator

    with pytest.raises(MotordiagError, match=r"GaussianNB.*probabilities differ"):
        fit_estimator(build_reversed, data, max_rows=100)
