"""Bagged SVMs whose features and bootstrap seed are selected by a genetic algorithm."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from motordiag.models.svm import BaggedSvm, draw_bootstrap_counts, fit_bagged_svm
from motordiag.models.training import (
    FitResult,
    InputBuilder,
    TrainingData,
    get_thread_count,
    sample_stratified,
)
from motordiag.studies.ensemble.parameters import SearchParams, TrainParams

SEED_LIMIT = 2**31


class Genome(NamedTuple):
    """Which features the SVMs use, and the seed of their bootstrap samples."""

    mask: tuple[bool, ...]
    seed: int


def run_genetic_search(
    compute_fitness: Callable[[Genome], float],
    feature_count: int,
    rng: np.random.Generator,
    params: SearchParams,
) -> tuple[Genome, list[dict[str, float]]]:
    """Return the fittest genome (the earliest of equals), and each generation's best and mean."""
    fitness: dict[Genome, float] = {}
    history = []

    def make_genome(mask: np.ndarray, seed: int) -> Genome:
        if not mask.any():
            mask[rng.integers(feature_count)] = True
        return Genome(tuple(mask.tolist()), int(seed))

    def make_offspring(ranked: list[Genome]) -> Genome:
        tournaments = rng.integers(params.population, size=(2, params.tournament))
        first, second = (ranked[index] for index in tournaments.min(axis=1))
        # The last gene is the seed.
        swapped = (rng.random(feature_count + 1) < 0.5) & (rng.random() < params.crossover)
        mutated = rng.random(feature_count + 1) < params.mutation
        mask = np.where(swapped[:-1], second.mask, first.mask) ^ mutated[:-1]
        seed = second.seed if swapped[-1] else first.seed
        return make_genome(mask, int(rng.integers(SEED_LIMIT)) if mutated[-1] else seed)

    population = [
        make_genome(rng.random(feature_count) < 0.5, seed)
        for seed in rng.integers(SEED_LIMIT, size=params.population)
    ]
    # The genomes occupy every thread, so BLAS threads would only oversubscribe the cores.
    with ThreadPoolExecutor(get_thread_count()) as pool, threadpool_limits(1, "blas"):
        for generation in range(1, params.generations + 1):
            pending = [genome for genome in dict.fromkeys(population) if genome not in fitness]
            fitness.update(zip(pending, pool.map(compute_fitness, pending), strict=True))
            scores = [fitness[genome] for genome in population]
            history.append(
                {"generation": generation, "best": max(scores), "mean": float(np.mean(scores))}
            )
            ranked = sorted(population, key=fitness.__getitem__, reverse=True)
            offspring = [make_offspring(ranked) for _ in range(params.population - params.elite)]
            population = ranked[: params.elite] + offspring
    return max(fitness, key=fitness.__getitem__), history


def fit(data: TrainingData, params: TrainParams, make_inputs: InputBuilder) -> FitResult:
    """Select features on the first inner split, validate on the others, and refit on all rows.

    `details` holds the `selected` feature names and the `bagging_seed`.
    """
    rng = np.random.default_rng(data.seed)

    def read_features(rows: np.ndarray) -> np.ndarray:
        return make_inputs(data.features[rows])["features"].astype(np.float64)

    def prepare_fit(rows: np.ndarray) -> tuple[StandardScaler, Callable[[Genome], BaggedSvm]]:
        rows = sample_stratified(rows, data.targets, params.max_rows, rng)
        scaler = StandardScaler()
        features = scaler.fit_transform(read_features(rows))
        return scaler, lambda genome: fit_bagged_svm(
            features[:, genome.mask],
            data.targets[rows],
            draw_bootstrap_counts(len(rows), bag_count=params.bags, seed=genome.seed),
            class_count=data.class_count,
            penalty=params.penalty,
            gamma=params.gamma,
        )

    scaler, fit_genome = prepare_fit(data.inner[0][0])
    search_rows = sample_stratified(data.inner[0][1], data.targets, params.max_rows, rng)
    search_features = scaler.transform(read_features(search_rows))

    def compute_accuracy(genome: Genome) -> float:
        scores = fit_genome(genome).compute_scores(search_features[:, genome.mask])
        return float(np.mean(scores.argmax(axis=1) == data.targets[search_rows]))

    best, history = run_genetic_search(compute_accuracy, len(data.names), rng, params.search)
    columns = np.flatnonzero(best.mask)
    splits, scores = data.inner[1:] or data.inner, []
    for training_rows, validation_rows in splits:
        scaler, fit_split = prepare_fit(training_rows)
        svm = fit_split(best)
        for rows in np.array_split(validation_rows, -(-len(validation_rows) // params.max_rows)):
            scores.append(svm.compute_scores(scaler.transform(read_features(rows))[:, columns]))
    scaler, fit_final = prepare_fit(data.rows)
    return FitResult(
        graph=fit_final(best).to_onnx(columns, scaler.mean_, scaler.scale_),
        validation_rows=np.concatenate([rows for _, rows in splits]),
        validation_scores=np.concatenate(scores).astype(np.float32),
        history=history,
        details={"selected": [data.names[column] for column in columns], "bagging_seed": best.seed},
    )
