"""Figures of any method's features, and the sample of feature rows that figures show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from motordiag.plotting.figures import (
    FIGURE_WIDTH,
    LINE_HEIGHT,
    FigureWriter,
    apply_colormap,
    estimate_label_width,
    shorten_labels,
)
from motordiag.studies.core.run import FitRecord, StudyRun

MAX_ROWS = 240
MAX_FEATURES = 12
MAX_Z_SCORE = 2  # at the ends of the colour scale
MAX_ASPECT_RATIO = 4  # of an image; a narrower one is stretched


def sample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced `items`."""
    return items[np.linspace(0, len(items) - 1, min(len(items), max_count), dtype=int)]


def list_class_recordings(run: StudyRun) -> list[pd.Index]:
    """Return the indices of each class's recordings, in the order of the classes."""
    labels = run.splitter.recordings["label"]
    return [labels.index[labels == label] for label in run.record.classes]


def sample_features(
    run: StudyRun, groups: Sequence[pd.Index], max_rows: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return feature vectors from each group of recordings, and each vector's group index.

    The rows are evenly spaced and their windows do not overlap. An infinite value becomes NaN.
    """
    rows_per_group = max(2, max_rows // len(groups))
    candidates = (run.features.get_rows(recordings) for recordings in groups)
    parts = [
        sample_evenly(run.splitter.select_nonoverlapping_rows(rows), rows_per_group)
        for rows in candidates
    ]
    values = np.concatenate([run.features.rows[rows] for rows in parts], dtype=float)
    table = pd.DataFrame(
        np.where(np.isinf(values), np.nan, values), columns=run.pipeline.feature_names
    )
    return table, np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])


def get_selected_features(run: StudyRun, fit: FitRecord) -> list[str]:
    """Return the names of the features that `fit` uses: all, unless it records a selection."""
    return list(fit.details.get("selected") or run.pipeline.feature_names)


def standardize_selected_features(
    run: StudyRun, features: pd.DataFrame, is_reference: np.ndarray
) -> pd.DataFrame:
    """Return the shipped model's `features` as z-scores over the `is_reference` rows, NaN as 0."""
    selected = features[get_selected_features(run, run.record.exported_fit)]
    reference = selected[is_reference]
    return ((selected - reference.mean()) / reference.std().replace(0, 1)).fillna(0)


def plot_feature_vectors(writer: FigureWriter, run: StudyRun) -> None:
    """Write `inputs.png`: the z-scores of the features whose class means differ most."""
    features, targets = sample_features(run, list_class_recordings(run), MAX_ROWS)
    z_scores = standardize_selected_features(run, features, targets >= 0)
    separation = z_scores.groupby(targets).mean().std()
    shown = z_scores.loc[:, separation.rank(ascending=False, method="first") <= MAX_FEATURES]
    names, labels = shorten_labels(shown.columns, 56), shorten_labels(run.record.classes)
    label_width = estimate_label_width(labels)
    class_width = (FIGURE_WIDTH - estimate_label_width(names) - 1.2) / len(labels)
    rotation = 0 if label_width < class_width else 90
    title = "What the model sees: its chosen features, a stripe for each window"
    if shown.shape != z_scores.shape:
        title += f" (the {shown.shape[1]} of {z_scores.shape[1]} that differ most)"
    height = max(1.4, (LINE_HEIGHT + 0.03) * len(names)) + (label_width + 0.2 if rotation else 0.3)
    with writer.open_figure("inputs", title, height) as figure:
        axes = figure.subplots()
        for target, rows in shown.groupby(targets):
            x, y = np.linspace(target - 0.48, target + 0.48, len(rows) + 1), range(len(names) + 1)
            mesh = axes.pcolormesh(x, y, rows.T, cmap="RdBu_r", vmin=-MAX_Z_SCORE, vmax=MAX_Z_SCORE)
        axes.set_xticks(range(len(labels)), labels, rotation=rotation)
        axes.set_yticks(np.arange(len(names)) + 0.5, names)
        axes.set(frame_on=False, ylim=(len(names), 0))
        axes.tick_params(length=0)
        figure.colorbar(mesh, label="standard deviations", pad=0.02, extend="both")


def plot_feature_images(writer: FigureWriter, run: StudyRun) -> None:
    """Write `inputs.png`: each class's first feature row, averaged over any axes after two."""
    rows = run.features.rows[run.features.starts[list(run.first_recordings.values())]]
    images = np.ma.masked_invalid(rows.reshape(*rows.shape[:3], -1).mean(axis=-1, dtype=float))
    low, high = images.min(), images.max()
    min_side = max(images.shape[1:]) // MAX_ASPECT_RATIO
    for axis in (1, 2):
        images = images.repeat(max(1, min_side // images.shape[axis]), axis)
    panels = {
        label: [apply_colormap(image, "viridis", low, high if high > low else low + 1)]
        for label, image in zip(run.first_recordings, images, strict=True)
    }
    title = f"What the model sees: one window of each class, from {low:.3g} (dark) to {high:.3g}"
    writer.write_image_grid("inputs", title, panels, max_columns=6)
