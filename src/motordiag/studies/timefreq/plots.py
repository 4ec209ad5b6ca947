"""Figures of the time-frequency images, of the four transforms and of each class's spectrum."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from motordiag.config import EvaluateParams
from motordiag.datasets.store import get_facts
from motordiag.layout import SignalLayout, require_layout
from motordiag.plotting.figures import (
    TITLE_Y,
    FigureWriter,
    add_axes_grid,
    add_legend,
    compute_grid_shape,
    get_colours,
    shorten_labels,
)
from motordiag.plotting.style import INK
from motordiag.studies.core.run import StudyRun
from motordiag.studies.timefreq.images import PARULA
from motordiag.studies.timefreq.parameters import FeaturizeParams
from motordiag.studies.timefreq.study import compute_power, render_power
from motordiag.studies.timefreq.wavelets import compute_cwt_frequencies
from motordiag.transforms.fault_frequencies import compute_fault_frequencies
from motordiag.transforms.spectrum import Spectrum, amplitude_to_db

RENDERINGS = {"rgb": "RGB", "grey": "grey", "dost": "DOST"}
TRANSFORMS = {"stft": "STFT", "cwt": "CWT", "fsst": "FSST", "music": "ST-MUSIC"}
MAX_SPECTRUM_WINDOWS, MAX_SPECTRUM_POINTS = 8, 600
MAX_JOINED_WINDOWS, MAX_JOINED_SAMPLES = 500, 2**16
TIME_BIN_COUNT = 128  # of a transform of the joined windows


def plot_inputs(writer: FigureWriter, run: StudyRun) -> None:
    """Write `inputs.png`: the network's input for each class's first window and channel."""
    features, params = run.features, run.pipeline.get_params(FeaturizeParams)
    panels = {
        label: [_convert_to_rgb(features.rows[features.starts[recording_index]])]
        for label, recording_index in run.first_recordings.items()
    }
    title = f"What the network sees: the {params.transform.upper()} in "
    title += f"{RENDERINGS[params.image]}, here of {_get_layout(run).channels[0].name}"
    writer.write_image_grid("inputs", title, panels, max_columns=8)


def plot_report(
    writer: FigureWriter, run: StudyRun, tables: dict[str, pd.DataFrame], params: EvaluateParams
) -> None:
    """Write `gallery.png`, `whole_signal.png` and `spectra.png`, all of the first channel."""
    # Only the transform that the model uses was validated against the length of the windows.
    stored = run.pipeline.get_params(FeaturizeParams)
    window = min(max(stored.window, 4), run.windows.rows.shape[-1])
    music_order = min(stored.music_order, (window - 1) // 2)
    feature_params = stored.model_copy(update={"window": window, "music_order": music_order})
    _plot_renderings(writer, run, feature_params)
    _plot_transforms(writer, run, feature_params)
    _plot_spectra(writer, run)


def _plot_renderings(writer: FigureWriter, run: StudyRun, params: FeaturizeParams) -> None:
    variants = [params.model_copy(update={"image": image}) for image in RENDERINGS]
    panels = {}
    for label, recording_index in run.first_recordings.items():
        power = compute_power(run.windows.rows[run.windows.starts[recording_index], :1], params)
        panels[label] = [_convert_to_rgb(render_power(power, variant)[0]) for variant in variants]
    channel, names = _get_layout(run).channels[0], list(RENDERINGS.values())
    title = f"The {params.transform.upper()} of one window of {channel.name}, in each rendering"
    writer.write_image_grid("gallery", title, panels, max_columns=4, image_names=names)


def _plot_transforms(writer: FigureWriter, run: StudyRun, params: FeaturizeParams) -> None:
    layout, label = _get_layout(run), run.record.classes[-1]
    signal = join_windows(run, run.first_recordings[label])
    duration_s, hop = len(signal) / layout.sample_rate, ceil(len(signal) / TIME_BIN_COUNT)
    resolution = {"hop": hop, "fsst_hop": hop, "size": TIME_BIN_COUNT}
    colormap = ListedColormap(PARULA / 255)
    title = f"{duration_s:.3g} s of {layout.channels[0].name} in a recording of {label}"
    with writer.open_figure("whole_signal", title, 4.6) as figure:
        grid = figure.subplots(2, 2, sharex=True)
        for axes, (transform, name) in zip(grid.flat, TRANSFORMS.items(), strict=True):
            variant = params.model_copy(update=resolution | {"transform": transform})
            levels_db = amplitude_to_db(np.sqrt(compute_power(signal[None], variant)[0]))
            frequencies = np.linspace(0, 0.5, len(levels_db))  # in cycles per sample
            if transform == "cwt":
                frequencies = compute_cwt_frequencies(len(signal), scales=len(levels_db))
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.minorticks_off()
            times_s = (np.arange(levels_db.shape[1]) + 0.5) * duration_s / levels_db.shape[1]
            data = times_s, frequencies * layout.sample_rate, levels_db - levels_db.max()
            mesh = axes.pcolormesh(*data, cmap=colormap, vmin=-params.range_db, vmax=0)
            axes.set_title(name, y=TITLE_Y)
            axes.set(ylabel="Hz", xlim=(0, duration_s))
        for axes in grid[-1]:
            axes.set_xlabel("s")
        figure.colorbar(mesh, ax=grid, label="dB below the peak", pad=0.02, aspect=40)


def join_windows(run: StudyRun, recording_index: int) -> np.ndarray:
    """Return the start of a recording's first channel, (samples,), up to a constant offset."""
    windows, hop = run.windows, run.pipeline.window_spec.hop
    first_row, row_count = windows.starts[recording_index], windows.recordings["rows"]
    parts = [windows.rows[first_row, 0, :MAX_JOINED_SAMPLES]]
    size = len(parts[0])
    max_count = min(MAX_JOINED_WINDOWS, 1 + (MAX_JOINED_SAMPLES - size) // hop)
    for row in range(first_row + 1, first_row + min(row_count[recording_index], max_count)):
        window = windows.rows[row, 0]
        if hop < size:  # each window's mean was removed, and the overlap gives the difference
            window += parts[-1][-1] - window[-hop - 1]
        parts.append(window[-hop:])
    return np.concatenate(parts)


def _plot_spectra(writer: FigureWriter, run: StudyRun) -> None:
    """Plot each class's spectrum, with the fault frequencies of the paper's Table 1."""
    layout, recording_indices = _get_layout(run), run.first_recordings.values()
    channel = layout.channels[0]
    markers = [
        compute_fault_frequencies(channel.sensor, get_facts(run.windows.recordings.loc[index]))
        for index in recording_indices
    ]
    names = list(dict.fromkeys(name for by_name in markers for name in by_name))
    colours = get_colours(len(names))
    highest_hz = max((max(hz) for by_name in markers for hz in by_name.values()), default=np.inf)
    max_hz = min(layout.sample_rate / 2, (1.25 if len(names) > 2 else 10) * highest_hz)
    spectra = [compute_mean_spectrum(run, index, max_hz) for index in recording_indices]
    low, high = np.percentile(np.concatenate([db for _, db in spectra]), [0.5, 100]) + np.r_[-3, 3]

    title = f"Spectrum of {channel.name} in one recording of each class"
    title += ", with its fault frequencies" if names else "; no rpm or supply_hz to mark lines by"
    row_count, column_count = compute_grid_shape(len(spectra), 2 if len(spectra) <= 16 else 4)
    with writer.open_figure("spectra", title, 1.1 * row_count + 0.3) as figure:
        grid = add_axes_grid(figure, len(spectra), column_count, xlim=(0, max_hz), ylim=(low, high))
        headings = shorten_labels(run.first_recordings, 28 if column_count > 2 else 60)
        for axes, heading, spectrum, by_name in zip(grid, headings, spectra, markers, strict=True):
            for name, hz in by_name.items():
                axes.vlines(hz, low, high, colours[names.index(name)], linewidth=0.8, alpha=0.8)
            axes.plot(*spectrum, color=INK, linewidth=0.6)
            axes.set_title(heading, pad=2, y=TITLE_Y)
            axes.locator_params(axis="y", nbins=3)
        figure.supylabel("dB")
        for axes in grid[-column_count:]:
            axes.set_xlabel("Hz")
        if names:
            add_legend(figure, names, colours, linewidth=None)


def compute_mean_spectrum(
    run: StudyRun, recording_index: int, max_hz: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first channel's frequencies in Hz and levels in dB, decimated by peak hold."""
    rows = run.windows.get_rows(np.array([recording_index]))[:: run.splitter.stride]
    windows = run.windows.rows[rows[:MAX_SPECTRUM_WINDOWS], :1]
    spectrum = Spectrum.from_windows(windows, sample_rate=_get_layout(run).sample_rate)
    phasors = spectrum.phasors[:, 0, : int(max_hz / spectrum.step_hz) + 1]
    amplitudes = np.sqrt(np.mean(np.abs(phasors) ** 2, axis=0))
    groups = np.array_split(np.arange(len(amplitudes)), min(len(amplitudes), MAX_SPECTRUM_POINTS))
    peak_bins = np.array([bins[amplitudes[bins].argmax()] for bins in groups])
    return peak_bins * spectrum.step_hz, amplitude_to_db(amplitudes[peak_bins])


def _get_layout(run: StudyRun) -> SignalLayout:
    return require_layout(run.pipeline.window_spec.layout, SignalLayout)


def _convert_to_rgb(image: np.ndarray) -> np.ndarray:
    return np.broadcast_to(image, (*image.shape[:2], 3))
