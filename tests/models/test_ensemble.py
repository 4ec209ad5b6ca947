from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC

from motordiag.models.svm import draw_bootstrap_counts, fit_bagged_svm
from motordiag.studies.ensemble.parameters import SearchParams
from motordiag.studies.ensemble.selection import fit, run_genetic_search

SEARCH = {"population": 8, "mutation": 0.1, "tournament": 3, "crossover": 0.8, "elite": 1}


def make_inputs(features):
    return {"features": features}


@pytest.fixture
def params(load_train_params):
    return load_train_params("ensemble", bags=3, search={**SEARCH, "generations": 3})


@pytest.mark.parametrize("class_count", [2, 3, 4])
@pytest.mark.parametrize("bag_count", [1, 5])
def test_votes_match_svms_fitted_on_repeated_rows(
    make_data, predict_scores, class_count, bag_count
):
    data = make_data((5,), row_count=160, class_count=class_count, noise=2)
    training, test = np.split(data.features.astype(float), [100])
    targets = data.targets[:100]
    bootstrap_counts = draw_bootstrap_counts(100, bag_count=bag_count, seed=1)
    if bag_count > 1:
        bootstrap_counts[0, targets == 0] = 0  # one bag lacks a class, another all but one
        bootstrap_counts[1, targets != 1] = 0
    votes = np.zeros((len(test), class_count))
    for counts in bootstrap_counts:
        rows = np.repeat(np.arange(100), counts)
        if len(set(targets[rows])) == 1:
            votes[:, targets[rows[0]]] += 1
        else:
            reference = SVC(C=3, gamma=2 / 5).fit(training[rows], targets[rows])
            votes[np.arange(len(test)), reference.predict(test)] += 1

    svm = fit_bagged_svm(
        training, targets, bootstrap_counts, class_count=class_count, penalty=3, gamma=2
    )
    scores = svm.compute_scores(test)
    np.testing.assert_array_equal(scores.round(), votes)
    assert len(np.unique(scores[:, 0])) == len(test)

    unscaled = 3 * np.column_stack([np.zeros(len(test)), test]).astype(np.float32) + 7
    graph = svm.to_onnx(np.arange(1, 6), np.full(6, 7.0), np.full(6, 3.0))
    np.testing.assert_allclose(predict_scores(graph, make_inputs(unscaled)), scores, atol=1e-4)


def test_search_finds_the_optimum_and_evaluates_each_genome_once():
    optimum, evaluated = np.arange(10) < 3, []

    def compute_fitness(genome):
        evaluated.append(genome)
        return np.mean(optimum == genome.mask)

    params = SearchParams(generations=30, **SEARCH)
    best, history = run_genetic_search(compute_fitness, 10, np.random.default_rng(0), params)
    np.testing.assert_array_equal(best.mask, optimum)
    assert len(evaluated) == len(set(evaluated))
    assert all(any(genome.mask) for genome in evaluated)
    assert [row["best"] for row in history] == sorted(row["best"] for row in history)
    assert history[-1]["mean"] > history[0]["mean"]


def test_fit_generalises_with_unscaled_and_constant_columns(make_data, params, predict_scores):
    data = make_data((8,), row_count=200, class_count=3, noise=0.3, folds=3)
    data.features[:, :2] = 5
    data.features[:, 2:] *= np.logspace(-6, 6, 6)
    result = fit(data, params.model_copy(update={"max_rows": 40}), make_inputs)
    scores = predict_scores(result.graph, make_inputs(data.features[150:]))
    assert np.mean(scores.argmax(axis=1) == data.targets[150:]) > 0.9
    np.testing.assert_array_equal(result.validation_rows, np.arange(50, 150))
    assert np.mean(result.validation_scores.argmax(axis=1) == data.targets[50:150]) > 0.9
    support = next(tensor for tensor in result.graph.graph.initializer if tensor.name == "support")
    assert support.dims[0] <= 40
    assert support.dims[1] == len(result.details["selected"])


def test_fit_depends_on_the_seed_but_not_on_threads_or_test_rows(make_data, params, monkeypatch):
    data = make_data((8,), row_count=120, class_count=3, noise=2)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    first = fit(data, params, make_inputs)
    data.features[90:] = np.nan
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert fit(data, params, make_inputs).graph == first.graph
    assert fit(replace(data, seed=1), params, make_inputs).graph != first.graph
