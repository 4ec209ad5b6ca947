"""A random forest on the study's features: a standing baseline, and an example of a method."""

from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier

from motordiag.layout import FrozenModel
from motordiag.models.estimators import fit_estimator
from motordiag.models.training import FitResult, InputBuilder, TrainingData
from motordiag.studies.core.interfaces import Method


class ForestParams(FrozenModel):
    """The block `<study>.train.forest`."""

    trees: PositiveInt
    min_leaf_rows: PositiveInt
    max_rows: PositiveInt


def fit(data: TrainingData, params: ForestParams, make_inputs: InputBuilder) -> FitResult:
    """Fit the forest to the training rows, and export it."""

    def build_forest() -> RandomForestClassifier:
        return RandomForestClassifier(
            params.trees, min_samples_leaf=params.min_leaf_rows, random_state=data.seed
        )

    return fit_estimator(build_forest, data, max_rows=params.max_rows)


METHOD = Method(features="paper", params_type=ForestParams, fit=fit)
