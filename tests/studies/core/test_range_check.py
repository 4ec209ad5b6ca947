from importlib.resources import files

import numpy as np
import pytest

import motordiag
from motordiag.config import SignalRangeParams
from motordiag.stages.fit_checks import fit_range_check
from motordiag.studies.core.range_check import InputRangeCheck, open_profiles
from motordiag.studies.core.run import Fold


def test_range_is_fitted_to_training_rows_only(tiny_run):
    run = tiny_run("timefreq", method="signature")
    fold = Fold(run, run.splitter.list_folds()[0])
    check, values = fold.model.card.range_check, fold.model.card.trained_on.train["gate"]
    params = SignalRangeParams(**values)
    assert check == fit_range_check(run.splitter, fold.split.train, params)
    assert check != fit_range_check(run.splitter, run.splitter.split_all_data().train, params)


def test_level_is_measured_before_normalisation(tiny_run):
    scaled, unscaled = (
        tiny_run("timefreq", method="forest", **{"train.forest.trees": 5}),
        tiny_run("timefreq", method="signature"),
    )
    levels = open_profiles(scaled.features.directory)[:, :, 1]
    np.testing.assert_allclose(
        levels, 20 * np.log10(unscaled.windows.rows[:].std(axis=2)), atol=0.01
    )


def test_violation_names_measure_channel_and_distance(tiny_run):
    run = tiny_run("timefreq", method="signature")
    card = Fold(run, run.splitter.list_folds()[0]).model.card
    low = np.array(card.range_check.low)
    check = InputRangeCheck(
        low=low.tolist(),
        high=(low + 1).tolist(),
        margins=card.range_check.margins | {"level": (10, 20)},
    )

    def find_violation_at(offset_db):
        profile = low.copy()
        profile[2, 1] += offset_db
        return check.find_violation(profile[None], "signal")

    assert find_violation_at(-9.9) is find_violation_at(20.9) is None
    assert find_violation_at(-11) == ("level", 2, pytest.approx(-11))
    assert find_violation_at(22) == ("level", 2, pytest.approx(21))


def test_photographs_get_no_label(tiny_run):
    model = motordiag.load(
        tiny_run("thermal", method="signature").folds_directory.parent / "model.onnx"
    )
    grey, colour = model.diagnose_all(
        files("skimage.data") / n for n in ("camera.png", "coffee.png")
    )
    assert grey.label is None and "photograph" in grey.reason and not grey.failed
    assert colour.label is None and "palette" in colour.reason
