"""Writes a report's figures, with the grids, labels, legends and waveform plots that they share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from motordiag.layout import Channel
from motordiag.plotting.style import COLOURS, count_columns, create_figure, save_figure, wrap_text

FIGURE_WIDTH, CHARACTER_WIDTH, LINE_HEIGHT = 9, 0.065, 0.15  # inches
MAX_LABEL_COLUMNS = 36
MAX_TRACE_SAMPLES = 1000
# The `y` of a title on axes without offset text. By default, Matplotlib measures every tick label
# to position a title, on each layout pass.
TITLE_Y = 1.0


@dataclass(frozen=True)
class FigureWriter:
    """Writes PNG files into `directory`, each with `caption` under its title."""

    directory: Path
    caption: str

    @contextmanager
    def open_figure(self, name: str, title: str, height: float) -> Iterator[Figure]:
        """Yield a figure with `height` inches below its title, then save it as `<name>.png`."""
        with create_figure(f"{title}\n{self.caption}", FIGURE_WIDTH, height) as figure:
            figure.set_figheight(height + 0.18 * (figure.get_suptitle().count("\n") + 2))
            yield figure
            save_figure(figure, self.directory / f"{name}.png")

    def write_image_grid(
        self,
        name: str,
        title: str,
        images: Mapping[str, Sequence[np.ndarray]],
        *,
        max_columns: int,
        image_names: Sequence[str] = (),
    ) -> None:
        """Write a panel for each key of `images`, with its (height, width, 3) images in a row."""
        row_count, column_count = compute_grid_shape(len(images), max_columns)
        first_panel = next(iter(images.values()))
        aspect = first_panel[0].shape[0] / first_panel[0].shape[1]
        width = FIGURE_WIDTH / column_count - 0.1
        height = min(1.7, aspect * width / len(first_panel))
        # Enlarged without interpolation, an image shows its pixels and compresses well.
        interpolation = "nearest" if first_panel[0].shape[0] < 100 * height else "auto"
        headings = [wrap_text(heading, width, font_size=8.5) for heading in shorten_labels(images)]
        line_count = max(heading.count("\n") for heading in headings) + 1 + bool(image_names)
        row_height = height + line_count * LINE_HEIGHT + 0.15
        with self.open_figure(name, title, row_count * row_height) as figure:
            grid = add_axes_grid(figure, len(images), column_count)
            for axes, heading, panel in zip(grid, headings, images.values(), strict=True):
                offsets = 1.04 * np.arange(len(panel))
                for left, image in zip(offsets, panel, strict=True):
                    extent = left, left + 1, 0, aspect
                    axes.imshow(image, extent=extent, interpolation=interpolation)
                margin = 0.08 if image_names else 0
                axes.set(xlim=(-margin, offsets[-1] + 1 + margin), frame_on=False)
                axes.set_title(heading, pad=3, y=TITLE_Y)
                axes.yaxis.set_visible(False)
                axes.xaxis.set_visible(bool(image_names))
                if image_names:
                    axes.set_xticks(offsets + 0.5, image_names, fontsize=7)
                    axes.tick_params("x", length=0, pad=2)


def compute_grid_shape(count: int, max_columns: int) -> tuple[int, int]:
    """Return the row and column counts that distribute `count` panels evenly over the rows."""
    row_count = ceil(count / max_columns)
    return row_count, ceil(count / row_count)


def add_axes_grid(figure: Figure, count: int, max_columns: int, **options: object) -> list[Axes]:
    """Add and return `count` axes in row-major order. `options` are properties of each."""
    grid = figure.add_gridspec(*compute_grid_shape(count, max_columns))
    return [figure.add_subplot(grid[index], **options) for index in range(count)]


def shorten_labels(labels: Iterable[str], max_columns: int = MAX_LABEL_COLUMNS) -> list[str]:
    """Return `labels` with the middle of long ones elided, and all numbered if two then match."""
    shortened = []
    for label in labels:
        text = " ".join(label.split())
        half = max_columns * len(text) // max(1, count_columns(text)) // 2
        is_short = count_columns(text) <= max_columns
        shortened.append(text if is_short else f"{text[:half]}…{text[1 - half :]}")
    if len(set(shortened)) == len(shortened):
        return shortened
    return [f"{number}. {label}" for number, label in enumerate(shortened, start=1)]


def estimate_label_width(labels: Iterable[str]) -> float:
    """Return the width of the longest label, in inches."""
    return CHARACTER_WIDTH * max(map(count_columns, labels))


def format_channel(channel: Channel) -> str:
    """Return the channel's name, with its unit if that is known."""
    return f"{channel.name} ({channel.unit})" if channel.unit else channel.name


def get_colours(count: int) -> list[str]:
    """Return `count` distinct colours as hexadecimal strings."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return [to_hex(colour) for colour in colormaps["turbo"](np.linspace(0.03, 0.97, count))]


def apply_colormap(values: np.ndarray, name: str, low: float, high: float) -> np.ndarray:
    """Return (height, width) `values` as a uint8 RGB image, scaled from `low` to `high`."""
    return np.asarray(colormaps[name]((values - low) / (high - low), bytes=True))[..., :3]


def add_legend(
    figure: Figure,
    labels: Iterable[str],
    colours: Sequence[str],
    *,
    linewidth: float | None = 5,
    markers: Sequence[str] = (),
) -> None:
    """Add a legend of lines, or else of `markers`, below the axes. The figure grows to hold it."""
    labels = shorten_labels(labels)
    max_columns = int(FIGURE_WIDTH / (estimate_label_width(labels) + 0.7))
    row_count, column_count = compute_grid_shape(len(labels), max_columns)
    figure.set_figheight(figure.get_figheight() + row_count * (LINE_HEIGHT + 0.03) + 0.1)
    handles = [Line2D([], [], color=colour, linewidth=linewidth) for colour in colours]
    for handle, marker in zip(handles, markers, strict=False):
        handle.set(marker=marker, markersize=4, linestyle="")
    figure.legend(handles[: len(labels)], labels, loc="outside lower center", ncols=column_count)


def plot_waveforms(
    writer: FigureWriter,
    name: str,
    title: str,
    signals: Mapping[str, np.ndarray],
    channels: Sequence[Channel],
    sample_rate: float,
) -> None:
    """Write a panel for each (channels, samples) array in `signals`, all on one scale."""
    colours = get_colours(len(channels))
    row_count, column_count = compute_grid_shape(len(signals), 4)
    limit = 1.05 * max(np.abs(signal).max() for signal in signals.values()) or 1
    with writer.open_figure(name, title, 1.35 * row_count + 0.4) as figure:
        grid = add_axes_grid(figure, len(signals), column_count, ylim=(-limit, limit))
        headings = shorten_labels(signals, 28)
        for axes, heading, signal in zip(grid, headings, signals.values(), strict=True):
            times_ms = 1000 * np.arange(signal.shape[1]) / sample_rate
            for colour, samples in zip(colours, signal, strict=True):
                axes.plot(times_ms, samples, color=colour, linewidth=0.8)
            axes.set(title=heading, xmargin=0)
            axes.locator_params(nbins=4)
        figure.supylabel("amplitude")
        for axes in grid[-column_count:]:
            axes.set_xlabel("ms")
        add_legend(figure, map(format_channel, channels), colours, linewidth=None)
