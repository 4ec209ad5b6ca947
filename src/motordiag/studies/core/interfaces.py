"""The interfaces that a study, a method and a feature extractor implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from motordiag.config import AcquireParams, BaseTrainParams, EvaluateParams, WindowParams
from motordiag.layout import Facts, FrozenModel, Kind, Layout
from motordiag.transforms.windowing import Windowing

if TYPE_CHECKING:
    import pandas as pd

    from motordiag.evaluation.scoring import FoldPredictions
    from motordiag.models.training import FitResult, InputBuilder, TrainingData
    from motordiag.plotting.figures import FigureWriter
    from motordiag.studies.core.run import Fold, StudyRun


@dataclass(frozen=True, kw_only=True)
class FeatureSetChoice:
    """Whether a run uses an extractor's invariant features, and a note for its report."""

    is_invariant: bool
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class InvariantFeatures[L: Layout, Params: FrozenModel]:
    """Features that depend on no sensor's gain, unit or mounting, in place of an extractor's own.

    select  decides from the windows' layout, the training recordings' facts, the parameters, and
            whether the held-out test is on another machine
    """

    featurize: Callable[[np.ndarray, L, Facts, Params], np.ndarray]
    get_names: Callable[[L, Params], tuple[str, ...]]
    select: Callable[[L, Sequence[Facts], Params, bool], FeatureSetChoice]


@dataclass(frozen=True, kw_only=True)
class FeatureExtractor[L: Layout, Params: FrozenModel]:
    """Turns windows of layout `L` into rows of features.

    featurize    maps a block of windows of one recording to one row per window (or the same
                 number of rows for each). A row is a float32 vector or an image.
    get_names    names the elements of a vector; empty for images. A stored model selects its
                 features by these names, so adding one leaves it unchanged.
    make_inputs  maps rows to a network's named float32 inputs; by default the rows themselves.
    invariant    other features, for a model that is tested on another machine.

    With `preserves_amplitude`, the windows are never rescaled, and come from
    `preprocess.signature_sensors`.
    """

    params_type: type[Params]
    featurize: Callable[[np.ndarray, L, Facts, Params], np.ndarray]
    get_names: Callable[[L, Params], tuple[str, ...]] = lambda layout, params: ()
    make_inputs: Callable[[np.ndarray, Params], dict[str, np.ndarray]] = lambda rows, params: {
        "features": rows.astype(np.float32, copy=False)
    }
    preserves_amplitude: bool = True
    invariant: InvariantFeatures[L, Params] | None = None


@dataclass(frozen=True, kw_only=True)
class Method[Params: FrozenModel]:
    """Extracts features and fits a model to them.

    features         an extractor, or the name of the built-in method whose features it shares
    params_type      the schema of `<study>.train.<method>`, or of the study's whole `train` block
    fit              fits one model to the training rows, and exports it
    is_network       whether `fit` uses TensorFlow, in which case each fit gets its own process
    estimate_memory  the peak bytes of such a process, which limit how many run at once
    """

    features: FeatureExtractor[Any, Any] | str
    params_type: type[Params]
    fit: Callable[[TrainingData, Params, InputBuilder], FitResult]
    is_network: bool = False
    estimate_memory: Callable[[Params], float] = lambda params: 2.5e9


class Study[Window: WindowParams, Train: BaseTrainParams, Evaluate: EvaluateParams](ABC):
    """One paper: its parameters, windows, method, scores and figures.

    Diagnosis loads a study too, so its module imports TensorFlow, scikit-learn and Matplotlib
    only inside the functions that use them.
    """

    kinds: tuple[Kind, ...]  # of the recordings that it accepts, the usual one first
    acquire_params_type: type[AcquireParams]
    window_params_type: type[Window]
    evaluate_params_type: type[Evaluate]
    paper: Method[Train]  # its two schemas are those of the `featurize` and `train` blocks

    @abstractmethod
    def make_windowing(self, source: Layout, params: Window) -> Windowing:
        """Return what cuts recordings of layout `source` into windows."""

    def predict_fold(self, fold: Fold, params: Evaluate) -> list[FoldPredictions]:
        """Return the predictions on a fold's test rows: clean first, then any perturbed ones."""
        return [fold.predict_test_rows()]

    def plot_inputs(self, writer: FigureWriter, run: StudyRun) -> None:
        """Write `inputs.png` for the paper's features, if they are images."""
        raise NotImplementedError

    @abstractmethod
    def plot_report(
        self, writer: FigureWriter, run: StudyRun, tables: dict[str, pd.DataFrame], params: Evaluate
    ) -> None:
        """Write the study's own figures and tables. `tables` are the report's, by file stem."""


type AnyStudy = Study[WindowParams, BaseTrainParams, EvaluateParams]
