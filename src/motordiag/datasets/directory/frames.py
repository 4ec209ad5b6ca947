"""Select the common size and scale of a directory's frames, and load them in it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from motordiag.config import FrameAcquireParams
from motordiag.datasets.conform import check_pixel_unit, conform_to_layout
from motordiag.datasets.directory.grouping import FileGroup, find_most_common, select_labelled
from motordiag.datasets.directory.scan import FrameFile, read_frame_file
from motordiag.layout import FrameLayout
from motordiag.readers.manifest import ManifestRow
from motordiag.readers.palettes import load_palette
from motordiag.readers.spans import load_samples
from motordiag.readers.validation import ValidationReport

_UNIT_SYMBOLS = {"celsius": "°C", "count": "counts"}


def select_frame_layout(
    groups: Sequence[FileGroup[FrameFile]], params: FrameAcquireParams, report: ValidationReport
) -> FrameLayout | None:
    """Return the most common size, unit and palette, and a span; None if there are no frames.

    Files that differ from that layout get a note or an error in `report`.
    """
    files = [file for group in select_labelled(groups) for file in group.files]
    if not (size := find_most_common(file.size for file in files)):
        return None
    height, width = size
    unit = find_most_common(file.unit for file in files)
    palette = find_most_common(file.palette for file in files)
    low, high = _select_span([file for file in files if file.unit == unit], params, report)
    layout = FrameLayout(
        height=height,
        width=width,
        unit=unit,
        span=(low, high),
        palette=load_palette(palette).tolist() if palette else None,
    )
    for file in (file for group in groups for file in group.files):
        with report.collect_errors(file.row.path):
            check_pixel_unit(file.unit, layout)
            if file.minima.min() < low or file.maxima.max() > high:
                report.add_note(f"values outside {low:g} to {high:g} are clipped.", file.row.path)
        if file.size != size:
            sizes = f"from {file.size[1]} × {file.size[0]} to {width} × {height}"
            report.add_note(f"is resized {sizes} pixels.", file.row.path)
    return layout


def load_frames(
    source: Path,
    parts: Sequence[tuple[ManifestRow, int]],
    params: FrameAcquireParams,
    layout: FrameLayout,
) -> Iterator[np.ndarray]:
    """Yield the frames of each file as uint8 (frames, height, width).

    `parts` has each file's row, and the number of frames to skip at its start.
    """
    for row, skip in parts:
        yield load_samples(conform_to_layout(read_frame_file(source, row, params), layout))[skip:]


def _select_span(
    files: Sequence[FrameFile], params: FrameAcquireParams, report: ValidationReport
) -> tuple[float, float]:
    if files[0].unit == "level":
        return 0, 255
    low, high = _compute_inlier_range(files, params, report)
    unit = _UNIT_SYMBOLS[files[0].unit]
    if params.span:
        if max(low, params.span[0]) < min(high, params.span[1]):
            return params.span
        report.add_error(
            f"The `span` option is {list(params.span)}, but the frames range from {low:g} to "
            f"{high:g} {unit}. Give [low, high] around those."
        )
    # Rounding keeps single frames, which may be test data, from determining the scale.
    step = 10 ** math.floor(math.log10((high - low) / 2))
    low, high = step * math.floor(low / step), step * math.ceil(high / step)
    report.add_note(
        f"Levels 0 to 255 span {low:g} to {high:g} {unit}, which covers the labelled frames. "
        "Set `acquire.span` to keep the scale when recordings are added."
    )
    return low, high


def _compute_inlier_range(
    files: Sequence[FrameFile], params: FrameAcquireParams, report: ValidationReport
) -> tuple[float, float]:
    """Return the range of the pixel values, without frames that lie far outside all the others."""
    minima = np.concatenate([file.minima for file in files])
    maxima = np.concatenate([file.maxima for file in files])
    frames = [(file, index) for file in files for index in range(len(file.minima))]
    is_outlier = _find_outliers(maxima, minima, params) | _find_outliers(-minima, -maxima, params)
    labels = np.array([file.row.label for file, _ in frames])
    for label in set(labels[is_outlier]):
        if is_outlier[labels == label].all():  # a rare class may really be that hot
            is_outlier[labels == label] = False
    low, high = float(minima[~is_outlier].min()), float(maxima[~is_outlier].max())
    for index in np.flatnonzero(is_outlier):
        file, frame_index = frames[index]
        report.add_note(
            f"frame {frame_index + 1} ranges from {minima[index]:g} to {maxima[index]:g}, far "
            f"outside the {low:g} to {high:g} of the others, and does not set the span. "
            "Check it, or remove it.",
            file.row.path,
        )
    return low, high


def _find_outliers(
    maxima: np.ndarray, minima: np.ndarray, params: FrameAcquireParams
) -> np.ndarray:
    """Return a mask of the few `maxima` above a gap of `outlier_ratio` times the range below it."""
    max_count = max(1, int(params.outlier_fraction * len(maxima)))
    top = np.sort(maxima)[-max_count - 1 :]
    ranges = top[:-1] - np.quantile(minima, 0.5, method="lower")
    gaps = np.flatnonzero(np.diff(top) > params.outlier_ratio * ranges)
    return np.asarray(maxima > (top[gaps[0]] if gaps.size else np.inf))
