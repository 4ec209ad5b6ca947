"""A report's figures, and the long-format tables that both they and DVC's plots show."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from motordiag.config import EvaluateParams
from motordiag.evaluation.scoring import build_confusion_matrix
from motordiag.evaluation.tables import write_table
from motordiag.plotting.figures import FigureWriter
from motordiag.plotting.scores import plot_class_scores, plot_confusion_matrices, plot_curves
from motordiag.studies.core.plots import plot_feature_images, plot_feature_vectors
from motordiag.studies.core.registry import load_study
from motordiag.studies.core.run import FitRecord, StudyRun

# The metric and the series of each key in a fit's history.
HISTORY_SERIES = {
    "loss": ("loss", "training"),
    "validation_loss": ("loss", "validation"),
    "accuracy": ("accuracy", "training"),
    "validation_accuracy": ("accuracy", "validation"),
    "best": ("accuracy", "best"),
    "mean": ("accuracy", "mean"),
}

type CurvePoint = tuple[str, int, str, str, float]  # unit, step, metric, series, value


def write_figures(
    run: StudyRun, tables: dict[str, pd.DataFrame], params: EvaluateParams, output_directory: Path
) -> None:
    """Write every figure of `run`. `tables` are those of the report, by file stem."""
    writer, classes = FigureWriter(output_directory, run.caption), run.record.classes
    class_scores = _select_unperturbed(tables["classes"])
    plot_tables = {
        "confusion": _build_confusion_table(tables["groups"], classes),
        "class_scores": class_scores.melt(
            ["split", "label"], ["precision", "recall", "f1"], "metric"
        ),
        "curves": build_curve_table(run, tables["folds"]),
    }
    for name, table in plot_tables.items():
        # DVC pastes the cells into a script, so a word joiner keeps `<` from opening a tag.
        cells = table.assign(data=run.features.description.name)
        write_table(cells.replace("<", "<\u2060", regex=True), output_directory / f"{name}.csv")
    matrices = {
        str(split): cells["count"].to_numpy().reshape(len(classes), -1)
        for split, cells in plot_tables["confusion"].groupby("split", sort=False)
    }
    plot_confusion_matrices(writer, "confusion", "Confusion", matrices, classes)
    plot_class_scores(writer, plot_tables["class_scores"])
    plot_curves(writer, plot_tables["curves"])

    study = load_study(run.pipeline.study)
    if run.pipeline.feature_names:
        plot_feature_vectors(writer, run)
    elif run.pipeline.extractor is study.paper.features:
        study.plot_inputs(writer, run)
    else:
        plot_feature_images(writer, run)
    study.plot_report(writer, run, tables, params)


def build_curve_table(run: StudyRun, folds: pd.DataFrame) -> pd.DataFrame:
    """Return each fit's history, or else its validation and test accuracy from `folds`."""
    accuracies = _select_unperturbed(folds).set_index(["protocol", "trial", "fold"])["accuracy"]
    rows = []
    for fit in run.record.fits:
        key = fit.fold_key
        points = list(_iter_history_points(fit)) or list(
            _iter_fold_points(fit, accuracies[key.protocol, key.trial, key.fold])
        )
        rows += [(_format_split(key.protocol), key.name, *point) for point in points]
    return pd.DataFrame(rows, columns=["split", "fit", "unit", "step", "metric", "series", "value"])


def _iter_history_points(fit: FitRecord) -> Iterator[CurvePoint]:
    for step, entry in enumerate(fit.history, start=1):
        unit = "generation" if "generation" in entry else "epoch"
        for key, (metric, series) in HISTORY_SERIES.items():
            if key in entry:
                yield unit, int(entry.get(unit, step)), metric, series, entry[key]


def _iter_fold_points(fit: FitRecord, test_accuracy: float) -> Iterator[CurvePoint]:
    fold = fit.fold_key.fold
    if fit.validation_rows:
        yield (
            "fold",
            fold,
            "accuracy",
            "validation",
            fit.validation_correct_count / fit.validation_rows,
        )
    yield "fold", fold, "accuracy", "test", test_accuracy


def _build_confusion_table(groups: pd.DataFrame, classes: tuple[str, ...]) -> pd.DataFrame:
    """Return every cell in the order of `classes`, summed over trials and folds."""
    cells = pd.MultiIndex.from_product([classes, classes], names=["actual", "predicted"])
    counts = {
        split: pd.Series(build_confusion_matrix(rows, classes).ravel(), cells)
        for split, rows in _select_unperturbed(groups).groupby("split", sort=False)
    }
    return pd.concat(counts, names=["split"]).reset_index(name="count")


def _select_unperturbed(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows without a perturbation, with a `split` column."""
    rows = table[table["perturbation"] == "none"]
    return rows.assign(split=rows["protocol"].map(_format_split))


def _format_split(protocol: str) -> str:
    return "shuffled (paper)" if protocol == "paper" else f"held out ({protocol})"
