"""Figures of the raw signals, of each feature's ANOVA and of the selected features' t-SNE."""

import warnings

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from motordiag.evaluation.tables import write_table
from motordiag.layout import SignalLayout, TableLayout, require_layout
from motordiag.plotting.figures import (
    FIGURE_WIDTH,
    MAX_TRACE_SAMPLES,
    TITLE_Y,
    FigureWriter,
    add_axes_grid,
    add_legend,
    compute_grid_shape,
    format_channel,
    get_colours,
    shorten_labels,
)
from motordiag.plotting.style import INK, wrap_text
from motordiag.studies.core.plots import (
    get_selected_features,
    list_class_recordings,
    sample_evenly,
    sample_features,
    standardize_selected_features,
)
from motordiag.studies.core.run import StudyRun
from motordiag.studies.ensemble.parameters import EnsembleEvaluateParams, FeaturizeParams
from motordiag.studies.ensemble.transforms import INDICATORS

MAX_CHANNELS, MAX_CLASSES = 8, 4
MAX_ANOVA_ROWS, MAX_ANOVA_FEATURES = 3000, 24
UNLABELLED_MARKERS = "x+1234"  # one for each condition
TSNE_AZIMUTHS_DEG = (-60, 30)


def plot_report(
    writer: FigureWriter,
    run: StudyRun,
    tables: dict[str, pd.DataFrame],
    params: EnsembleEvaluateParams,
) -> None:
    """Write `signals.png` and, if the features are vectors, their ANOVA, t-SNE and selection."""
    _plot_signals(writer, run)
    if not run.pipeline.feature_names:
        return
    _write_anova(writer, run)
    plot_tsne(writer, run, params)
    selected = [
        fit.fold_key.model_dump() | {"feature": feature}
        for fit in run.record.fits
        for feature in get_selected_features(run, fit)
    ]
    write_table(pd.DataFrame(selected), writer.directory / "selected.csv")


def _plot_signals(writer: FigureWriter, run: StudyRun) -> None:
    layout, classes = run.pipeline.window_spec.layout, run.record.classes
    labels, windows = classes[:MAX_CLASSES], run.windows
    rows = [windows.get_rows(np.array([run.first_recordings[label]])) for label in labels]
    if isinstance(layout, TableLayout):
        selected = get_selected_features(run, run.record.exported_fit)
        candidates = np.flatnonzero(np.isin(run.pipeline.feature_names, selected))
        signals = [windows.rows[indices[:MAX_TRACE_SAMPLES]].T for indices in rows]
        title, unit, step = "Published features, row by row", "row", 1.0
    else:
        layout = require_layout(layout, SignalLayout)
        candidates = np.arange(len(layout.channels))
        signals = [windows.rows[indices[0], :, :MAX_TRACE_SAMPLES] for indices in rows]
        title, unit, step = "The start of each class's first window", "ms", 1e3 / layout.sample_rate
    # Channels are listed sensor by sensor, so even spacing includes some of each.
    channel_indices = sample_evenly(candidates, MAX_CHANNELS)
    names = shorten_labels(format_channel(layout.channels[index]) for index in channel_indices)
    if len(names) < len(layout.channels) or len(labels) < len(classes):
        title += f": {len(names)} of {len(layout.channels)} channels, "
        title += f"{len(labels)} of {len(classes)} classes"
    with writer.open_figure("signals", title, 0.7 * len(names) + 0.7) as figure:
        grid = figure.subplots(len(names), len(labels), sharex=True, sharey="row", squeeze=False)
        headings, colours = shorten_labels(labels, 24), get_colours(len(classes))
        for column, heading, signal, colour in zip(
            grid.T, headings, signals, colours, strict=False
        ):
            for axes, samples in zip(column, signal[channel_indices], strict=True):
                axes.plot(step * np.arange(len(samples)), samples, color=colour, linewidth=0.6)
                axes.locator_params(nbins=3)
                axes.margins(x=0)
                axes.set_title("", y=TITLE_Y)
            column[0].set_title(heading)
            column[-1].set_xlabel(unit)
        for axes, name in zip(grid[:, 0], names, strict=True):
            axes.set_ylabel(wrap_text(name, 1.3, font_size=8), rotation=0, ha="right", va="center")


def compute_anova(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the one-way F and p of each column of (rows, features); 0 and 1 for a constant one."""
    groups = [features[targets == target].astype(float) for target in np.unique(targets)]
    f_values, p_values = stats.f_oneway(*groups)
    return np.nan_to_num(f_values, nan=0), np.nan_to_num(p_values, nan=1)


def _write_anova(writer: FigureWriter, run: StudyRun) -> None:
    """Write `anova.csv` and `anova.png`. They cover all labelled data, and no fit reads them."""
    features, targets = sample_features(run, list_class_recordings(run), MAX_ANOVA_ROWS)
    features = features.dropna(axis="columns")
    if features.empty:
        return
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        f_values, p_values = compute_anova(features.to_numpy(), targets)
    # As text, because rounding to decimals would turn a small p into zero.
    f_texts, p_texts = [f"{f:.4g}" for f in f_values], [f"{p:.2g}" for p in p_values]
    table = {"feature": features.columns, "F": f_texts, "p": p_texts, "rows": len(features)}
    write_table(pd.DataFrame(table), writer.directory / "anova.csv")

    is_signal = isinstance(run.pipeline.window_spec.layout, SignalLayout)
    if is_signal and isinstance(run.pipeline.params, FeaturizeParams):
        by_channel = np.arange(len(f_values)).reshape(-1, len(INDICATORS))  # a row of panels each
        ranking = np.argsort(-f_values[by_channel].max(axis=1), kind="stable")
        indices = by_channel[np.sort(ranking[:MAX_CHANNELS])].ravel()
        max_columns, row_height = len(INDICATORS), 1.1
    else:
        indices = np.argsort(-f_values, kind="stable")[:MAX_ANOVA_FEATURES]
        max_columns, row_height = 6, 1.4
    row_count, column_count = compute_grid_shape(len(indices), max_columns)
    title = f"One-way ANOVA of {len(features)} rows, which p takes as independent"
    if len(indices) < len(f_values):
        title += f": {len(indices)} of {len(f_values)} features, chosen by F"
    colours, width = get_colours(len(run.record.classes)), FIGURE_WIDTH / column_count
    names = shorten_labels(features.columns[indices], 56)
    with writer.open_figure("anova", title, row_count * row_height) as figure:
        grid = add_axes_grid(figure, len(indices), column_count, xticks=[])
        for axes, name, index in zip(grid, names, indices, strict=True):
            _plot_boxes(axes, features.to_numpy()[:, index], targets, colours, width)
            heading = wrap_text(name.replace("/", "\n", 1), width, font_size=7)
            axes.set_title(heading, size=7, pad=2, y=TITLE_Y)
            axes.set_xlabel(f"F {f_texts[index]}, p {p_texts[index]}", size=6, labelpad=2)
            axes.yaxis.set_visible(False)
        add_legend(figure, run.record.classes, colours)


def _plot_boxes(
    axes: Axes, values: np.ndarray, targets: np.ndarray, colours: list[str], width: float
) -> None:
    """Plot Tukey's boxes and whiskers as lines, which render many times faster than `boxplot`."""
    x, boxes = np.arange(len(colours)), []
    for group in (values[targets == target] for target in x):
        q1, median, q3 = np.quantile(group, (0.25, 0.5, 0.75))
        inliers = group[(group >= q1 - 1.5 * (q3 - q1)) & (group <= q3 + 1.5 * (q3 - q1))]
        boxes.append((inliers.min(), q1, median, q3, inliers.max()))
    low, q1, median, q3, high = np.transpose(boxes)
    axes.vlines(x, low, high, colours, linewidth=0.7)
    axes.vlines(x, q1, q3, colours, linewidth=40 * width / len(colours))
    axes.hlines(median, x - 0.35, x + 0.35, "black", linewidth=0.8)
    axes.set_xlim(-0.6, len(colours) - 0.4)


def plot_tsne(writer: FigureWriter, run: StudyRun, params: EnsembleEvaluateParams) -> None:
    """Write `tsne.png`: the first fit's features in three dimensions, unlabelled rows included."""
    classes, unlabelled = run.record.classes, _group_unlabelled_recordings(run)
    groups = [*list_class_recordings(run), *unlabelled.values()]
    features, group_indices = sample_features(run, groups, params.tsne_rows)
    z_scores = standardize_selected_features(run, features, group_indices < len(classes))
    tsne = TSNE(
        n_components=3,
        perplexity=min(params.tsne_perplexity, (len(z_scores) - 1) / 3),
        init="random",
        random_state=params.seed,
    )
    with threadpool_limits(1):  # the order of a parallel sum would change the embedding
        points = tsne.fit_transform(z_scores.to_numpy())

    colours = get_colours(len(classes)) + [INK] * len(unlabelled)
    markers = "o" * len(classes) + UNLABELLED_MARKERS[: len(unlabelled)]
    title = f"t-SNE of {len(points)} rows of the first fit's features, from two sides"
    with writer.open_figure("tsne", title, 4) as figure:
        for number, azimuth in enumerate(TSNE_AZIMUTHS_DEG, start=1):
            axes = figure.add_subplot(1, 2, number, projection="3d", azim=azimuth)
            for index, (colour, marker) in enumerate(zip(colours, markers, strict=True)):
                axes.plot(*points[group_indices == index].T, c=colour, marker=marker, ms=4, ls="")
            # Distances in a t-SNE embedding have no unit.
            axes.set(xticklabels=[], yticklabels=[], zticklabels=[])
        add_legend(figure, [*classes, *unlabelled], colours, markers=markers)


def _group_unlabelled_recordings(run: StudyRun) -> dict[str, pd.Index]:
    recordings = run.features.recordings
    conditions = recordings.loc[recordings["label"] == "", "condition"]
    if conditions.nunique() > len(UNLABELLED_MARKERS):
        return {"unlabelled": conditions.index}
    return {
        f"unlabelled, {condition}" if condition else "unlabelled": conditions.index[indices]
        for condition, indices in conditions.groupby(conditions).indices.items()
    }
