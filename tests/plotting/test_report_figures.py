import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from scipy import stats

from motordiag.evaluation.tables import parse_table
from motordiag.plotting.figures import FigureWriter
from motordiag.plotting.style import save_figure
from motordiag.reporting.html import write_page
from motordiag.stages.evaluate import evaluate
from motordiag.stages.figures import build_curve_table
from motordiag.studies.core.onnx_model import OnnxModel
from motordiag.studies.core.parameters import StageConfig
from motordiag.studies.ensemble.parameters import EnsembleEvaluateParams
from motordiag.studies.ensemble.plots import plot_tsne
from motordiag.studies.timefreq.plots import compute_mean_spectrum, join_windows

SHARED_FIGURES = {"confusion", "classes", "curves", "inputs"}
STUDY_FIGURES = {
    "thermal": {"rha", "perturbations", "robustness", "frames"},
    "timefreq": {"whole_signal", "gallery", "spectra"},
    "gramian": {"phases", "encodings"},
    "ensemble": {"signals", "anova", "tsne"},
}
FOREST = {"method": "forest", "train.forest.trees": 3}
TONES = {"정상": 50, "</script>$_$": 120, "=1+1": 200}  # Hz


@pytest.fixture(scope="module")
def tone_directory(tmp_path_factory):
    """One channel, in windows shorter than the STFT's, and one unlabelled recording."""
    path, rng, rows = tmp_path_factory.mktemp("tones"), np.random.default_rng(0), []
    for number, (label, hz) in enumerate([*list(TONES.items()) * 3, ("", 200)]):
        wave = np.sin(2 * np.pi * hz * np.arange(1000) / 1000) + rng.normal(0, 0.1, 1000)
        pd.DataFrame({"x": wave}).to_csv(path / f"{number}.csv", index=False)
        rows.append({"path": f"{number}.csv", "label": label, "sample_rate": 1000})
    pd.DataFrame(rows).to_csv(path / "manifest.csv", index=False)
    return path


@pytest.fixture(scope="module")
def runs(tiny_run, tone_directory):
    tones = {"dataset": str(tone_directory), "method": "signature", "preprocess.window_s": 0.2}
    overrides = {"thermal": {"method": "signature"}, "timefreq": tones}
    return lambda study: tiny_run(study, **overrides.get(study, {}))


@pytest.fixture(scope="module")
def saved_figures():
    """Every figure that is saved, by path."""
    figures = {}

    def record_figure(figure, path):
        figures[path] = figure
        save_figure(figure, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("motordiag.plotting.figures.save_figure", record_figure)
        yield figures


@pytest.fixture(scope="module")
def reports(runs, saved_figures, tmp_path_factory):
    @cache
    def write_report(study):
        output_directory = tmp_path_factory.mktemp(study)
        evaluate(read_config(runs(study)), runs(study).folds_directory.parent, output_directory)
        return output_directory

    return write_report


@pytest.fixture
def get_axes(reports, saved_figures):
    return lambda study, name: saved_figures[reports(study) / f"{name}.png"].axes


def read_config(run):
    return StageConfig.read(run.folds_directory.parent / "settings" / "evaluate.json")


def read_table(report, name):
    return parse_table((report / f"{name}.csv").read_bytes())


def collect_plotted_values(axes):
    arrays = [line.get_ydata() for line in axes.lines] + [item.get_array() for item in axes.images]
    arrays += [bar.get_bbox().get_points() for bar in axes.patches if isinstance(bar, Rectangle)]
    for collection in axes.collections:
        is_lines = isinstance(collection, LineCollection)
        arrays += collection.get_segments() if is_lines else [collection.get_array()]
    return np.concatenate([[], *(np.ravel(array) for array in arrays if array is not None)])


@pytest.mark.parametrize("study", STUDY_FIGURES)
def test_every_figure_is_small_and_has_data_in_every_panel(study, runs, reports, saved_figures):
    paths = list(reports(study).glob("*.png"))
    assert {path.stem for path in paths} == SHARED_FIGURES | STUDY_FIGURES[study]
    for path in paths:
        figure = saved_figures[path]
        assert "".join(runs(study).caption.split()) in "".join(figure.get_suptitle().split())
        assert path.stat().st_size < 100_000
        assert figure.axes
        for axes in figure.axes:
            assert len(np.unique(collect_plotted_values(axes))) > 1, (path, axes.get_title())


def test_confusion_cells_are_the_counts(reports, get_axes):
    by_split = read_table(reports("ensemble"), "confusion").groupby("split", sort=False)["count"]
    for axes, (_, counts) in zip(get_axes("ensemble", "confusion"), by_split, strict=True):
        matrix = counts.to_numpy().reshape(3, 3)
        assert [int(text.get_text()) for text in axes.texts] == list(matrix[matrix > 0])
        fractions = matrix / matrix.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(axes.collections[0].get_array(), fractions)


def test_class_bars_are_the_scores(reports, get_axes):
    scores = read_table(reports("ensemble"), "class_scores")
    widths = [bar.get_width() for axes in get_axes("ensemble", "classes") for bar in axes.patches]
    assert widths == pytest.approx(list(scores["value"]), abs=1e-4)


def test_waveforms_are_the_first_window_of_each_class(runs, get_axes):
    run = runs("gramian")
    for axes, index in zip(
        get_axes("gramian", "phases"), run.first_recordings.values(), strict=True
    ):
        window = run.windows.rows[run.windows.starts[index]]
        np.testing.assert_array_equal([line.get_ydata() for line in axes.lines], window)


@pytest.mark.parametrize("study", STUDY_FIGURES)
def test_the_plotted_counts_give_both_accuracies(study, reports):
    cells = read_table(reports(study), "confusion")
    hits = cells[cells["actual"] == cells["predicted"]].groupby("split")["count"].sum()
    metrics = json.loads((reports(study) / "metrics.json").read_bytes())
    expected = [metrics["accuracy"], metrics["paper_split_accuracy"]]
    assert list(hits / cells.groupby("split")["count"].sum()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("study", STUDY_FIGURES)
def test_dvcs_plots_find_their_columns(study, reports, root):
    plots = yaml.safe_load((root / "dvc.yaml").read_bytes())["plots"]
    own = [plot for entry in plots for name, plot in entry.items() if name.startswith(study)]
    assert len(own) == 3
    for plot in own:
        [(path, y)] = plot["y"].items()
        content = (reports(study) / path.removeprefix(f"reports/{study}/")).read_bytes()
        assert {plot["x"], y, "split", "data"} <= set(parse_table(content))
        assert b"</script" not in content
        template = json.loads((root / plot["template"]).read_bytes())
        assert template["data"]["values"] == "<DVC_METRIC_DATA>"


def test_the_page_holds_every_figure(reports, tmp_path):
    write_page([reports(study) for study in STUDY_FIGURES], tmp_path / "index.html")
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.count("<img ") == sum(len(SHARED_FIGURES | own) for own in STUDY_FIGURES.values())
    assert page.count("<h3>Unlabelled recordings") == 2
    assert "Accuracy under noise15" in page


@pytest.mark.parametrize(
    ("study", "metric", "series", "key"),
    [
        ("gramian", "loss", "validation", "validation_loss"),
        ("ensemble", "accuracy", "mean", "mean"),
    ],
)
def test_curves_are_the_fits_history(study, metric, series, key, runs, reports):
    fit, curves = runs(study).record.fits[0], read_table(reports(study), "curves")
    line = curves[
        (curves[["fit", "metric", "series"]] == [fit.fold_key.name, metric, series]).all(axis=1)
    ]
    assert list(line["step"]) == [1, 2]
    assert list(line["value"]) == pytest.approx([entry[key] for entry in fit.history], abs=1e-4)


def test_a_fit_without_history_shows_its_test_accuracy(runs, reports):
    folds = read_table(reports("thermal"), "folds")
    curves = build_curve_table(runs("thermal"), folds)
    clean = folds.loc[folds["perturbation"] == "none", "accuracy"]
    assert list(curves.loc[curves["series"] == "test", "value"]) == list(clean)


def test_an_unlabelled_recording_gets_its_verdict(reports):
    [verdict] = read_table(reports("timefreq"), "predictions").to_dict("records")
    assert (verdict["path"], verdict["predicted"], verdict["agreement"]) == ("9.csv", "=1+1", 1)
    assert b",=1+1" not in (reports("timefreq") / "unlabelled.csv").read_bytes()
    assert not (reports("gramian") / "predictions.csv").exists()


def test_unlabelled_fractions_come_from_the_final_model(runs, reports):
    run, fractions = runs("ensemble"), read_table(reports("ensemble"), "unlabelled")
    model, recordings = (
        OnnxModel(run.folds_directory.parent / "model.onnx"),
        run.features.recordings,
    )
    assert set(fractions["condition"]) == {"75%", "100%"}
    for condition, rows in fractions.groupby("condition"):
        own = run.features.get_rows(recordings.index[recordings["condition"] == condition])
        predictions = model.predict_proba(run.features.rows[own]).argmax(axis=1)
        expected = np.bincount(predictions, minlength=3) / len(predictions)
        assert list(rows["share"]) == pytest.approx(expected, abs=1e-4)


def test_anova_is_of_the_labelled_windows_that_do_not_overlap(runs, reports):
    run = runs("ensemble")
    rows = run.splitter.select_nonoverlapping_rows(np.flatnonzero(run.splitter.targets >= 0))
    values, targets = run.features.rows[rows].astype(float), run.splitter.targets[rows]
    expected = stats.f_oneway(*(values[targets == target] for target in range(3)))
    actual = read_table(reports("ensemble"), "anova")
    assert tuple(actual["feature"]) == run.pipeline.feature_names
    assert list(actual["F"]) == pytest.approx(expected.statistic, rel=1e-3)
    assert list(actual["p"]) == pytest.approx(expected.pvalue, rel=0.06, abs=0)


def test_each_fits_features_are_listed(runs, reports):
    selected = read_table(reports("ensemble"), "selected").groupby("protocol")["feature"].agg(list)
    fits = runs("ensemble").record.fits
    assert dict(selected) == {fit.fold_key.protocol: fit.details["selected"] for fit in fits}


def test_tsne_is_deterministic(runs, reports, tmp_path):
    run = runs("ensemble")
    params = EnsembleEvaluateParams.model_validate(read_config(run).values)
    plot_tsne(FigureWriter(tmp_path, run.caption), run, params)
    assert (tmp_path / "tsne.png").read_bytes() == (reports("ensemble") / "tsne.png").read_bytes()


def test_every_frame_has_its_descriptors(runs, reports):
    areas, frames = read_table(reports("thermal"), "areas"), runs("thermal").windows.rows[:]
    assert list(areas["max_level"]) == list(frames.max(axis=(1, 2)))
    assert list(areas["frame"][:4]) == [1, 2, 1, 2]


def test_windows_join_into_the_recording(runs, tone_directory):
    run = runs("timefreq")
    original = pd.read_csv(tone_directory / run.windows.recordings["path"][0])["x"]
    assert np.ptp(join_windows(run, 0) - original) < 1e-5


def test_a_spectrum_peaks_at_its_tone(runs, get_axes):
    for axes, label in zip(
        get_axes("timefreq", "spectra"), runs("timefreq").record.classes, strict=True
    ):
        hz, levels = axes.lines[0].get_data()
        assert hz[levels.argmax()] == pytest.approx(TONES[label], abs=1.25)
        assert levels.max() == pytest.approx(0, abs=0.5)


def test_a_spectrum_is_found_where_each_channel_has_an_image(tiny_run):
    run = tiny_run("timefreq", **FOREST)
    for recording in run.windows.recordings.index:
        hz, levels = compute_mean_spectrum(run, recording, 500)
        assert hz[levels.argmax()] == pytest.approx(60, abs=1)
