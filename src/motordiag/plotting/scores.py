"""Figures of confusion matrices, per-class scores and training curves."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from motordiag.evaluation.metrics import compute_overall_metrics
from motordiag.plotting.figures import (
    FIGURE_WIDTH,
    LINE_HEIGHT,
    TITLE_Y,
    FigureWriter,
    add_axes_grid,
    add_legend,
    compute_grid_shape,
    estimate_label_width,
    shorten_labels,
)
from motordiag.plotting.style import COLOURS, INK

CURVE_TITLES = {
    "epoch": "Learning curves, one line for each fit",
    "generation": "Validation accuracy during the genetic search, one line for each fit",
    "fold": "Validation and test accuracy of each fold; the model is solved in one step",
}


def plot_confusion_matrices(
    writer: FigureWriter,
    name: str,
    title: str,
    matrices: Mapping[str, np.ndarray],
    classes: Sequence[str],
) -> None:
    """Write a panel for each matrix of counts, whose rows are the true `classes`."""
    labels, class_count = shorten_labels(classes), len(classes)
    margin = estimate_label_width(labels) + 0.3
    max_columns = int((FIGURE_WIDTH - margin) / (class_count * LINE_HEIGHT + 0.3))
    row_count, column_count = compute_grid_shape(len(matrices), min(3, max(1, max_columns)))
    side = min((FIGURE_WIDTH - margin) / column_count - 0.2, 1.6 + 0.3 * class_count)
    rotation = 0 if estimate_label_width(labels) < side / class_count else 90
    height = row_count * (side + 0.35) + (margin + 0.2 if rotation else 0.5)
    font_size = min(8, 60 * side / class_count)
    title += ": counts, shaded by fraction of the true class"
    with writer.open_figure(name, title, height) as figure:
        grid = add_axes_grid(figure, len(matrices), column_count, xticks=[], yticks=[])
        figure.set_layout_engine("constrained", wspace=0.06)
        for index, (axes, (heading, matrix)) in enumerate(zip(grid, matrices.items(), strict=True)):
            _plot_matrix(axes, matrix, cell_size=side / class_count)
            accuracy = round(compute_overall_metrics(matrix)["accuracy"], 4)  # as in the tables
            axes.set_title(f"{heading}: {accuracy:.1%}", y=TITLE_Y)
            if index % column_count == 0:
                axes.set_yticks(range(class_count), labels, fontsize=font_size)
                axes.set_ylabel("true class")
            if index + column_count >= len(matrices):
                axes.set_xticks(range(class_count), labels, fontsize=font_size, rotation=rotation)
                axes.set_xlabel("predicted class")


def _plot_matrix(axes: Axes, matrix: np.ndarray, *, cell_size: float) -> None:
    fractions = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    ticks = np.arange(len(matrix))
    axes.pcolormesh(ticks, ticks, fractions, cmap="Blues", vmin=-0.06, vmax=1, ec="white", lw=0.4)
    axes.set(frame_on=False, xlim=(-0.5, len(matrix) - 0.5), ylim=(len(matrix) - 0.5, -0.5))
    axes.tick_params(length=0)
    size = min(9, 55 * cell_size, 105 * cell_size / len(str(matrix.max())))
    for row, column in np.argwhere(matrix):
        colour = "white" if fractions[row, column] > 0.55 else INK
        text = str(matrix[row, column])
        axes.text(column, row, text, size=size, c=colour, ha="center", va="center", in_layout=False)


def plot_class_scores(writer: FigureWriter, scores: pd.DataFrame) -> None:
    """Write `classes.png`. `scores` has the columns split, label, metric and value."""
    labels, splits = shorten_labels(scores["label"].unique()), scores["split"].unique()
    height = (LINE_HEIGHT + 0.07) * len(labels) + 0.7
    with writer.open_figure("classes", "Scores of each class", height) as figure:
        by_metric = scores.groupby("metric", sort=False)
        grid = figure.subplots(1, len(by_metric), sharey=True)
        for axes, (metric, rows) in zip(grid, by_metric, strict=True):
            for index, split in enumerate(splits):
                values = rows.loc[rows["split"] == split, "value"]
                centres = np.arange(len(labels)) + 0.38 * index - 0.19
                axes.barh(centres, values, 0.36, color=COLOURS[index])
            axes.set_title(metric, y=TITLE_Y)
            axes.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
            axes.grid(axis="x")
        grid[0].set_yticks(range(len(labels)), labels)
        add_legend(figure, splits, COLOURS)


def plot_curves(writer: FigureWriter, curves: pd.DataFrame) -> None:
    """Write `curves.png`. `curves` has columns split, fit, unit, step, metric, series, value."""
    unit, series_names = curves["unit"].iloc[0], list(curves["series"].unique())
    plot_series = _plot_bars if unit == "fold" else _plot_lines
    by_panel = curves.groupby(["split", "metric"], sort=False)
    height = 2.2 * compute_grid_shape(len(by_panel), 2)[0]
    with writer.open_figure("curves", CURVE_TITLES[unit], height) as figure:
        grid = add_axes_grid(figure, len(by_panel), 2)
        for axes, ((split, metric), rows) in zip(grid, by_panel, strict=True):
            for index, name in enumerate(series_names):
                plot_series(axes, rows[rows["series"] == name], index)
            axes.set_title(split, y=TITLE_Y)
            axes.set(xlabel=unit, ylabel=metric, ylim=(0, 1 if metric == "accuracy" else None))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.grid(axis="y")
        add_legend(figure, series_names, COLOURS)


def _plot_lines(axes: Axes, points: pd.DataFrame, series_index: int) -> None:
    for _, line in points.groupby("fit"):
        axes.plot(line["step"], line["value"], ".-", c=COLOURS[series_index], ms=4, clip_on=False)


def _plot_bars(axes: Axes, points: pd.DataFrame, series_index: int) -> None:
    means = points.groupby("step")["value"].mean()
    axes.bar(means.index + 0.3 * series_index - 0.15, means, 0.28, color=COLOURS[series_index])
    axes.set_xlim(0.4, means.index.max() + 0.6)
