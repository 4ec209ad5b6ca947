"""The figure of `--explain`: a verdict's attribution, and spectra with the fault frequencies."""

import hashlib
import re
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from motordiag.datasets.inputs import DiagnosisInput
from motordiag.diagnosis.explanation import Explanation, FeatureEffects, HeatMap, PowerSpectrum
from motordiag.diagnosis.messages import escape_control_characters, format_verdict
from motordiag.layout import Facts
from motordiag.plotting.style import COLOURS, INK, create_figure, save_figure
from motordiag.transforms.fault_frequencies import compute_fault_frequencies
from motordiag.verdict import Verdict

WIDTH, ATTRIBUTION_HEIGHT, SPECTRUM_HEIGHT = 8, 3.2, 1.7  # inches
MAX_FEATURES = 12
MAX_ASPECT_RATIO = 4  # of a heat map; a narrower one is stretched
POSITIVE_COLOUR, NEGATIVE_COLOUR = COLOURS[3], COLOURS[0]


def plot_explanation(
    verdict: Verdict, explanation: Explanation, recording: DiagnosisInput, output_directory: Path
) -> Path:
    """Write `<name>-<digest>.png` into `output_directory`, and return its path."""
    title = escape_control_characters(f"{Path(recording.name).name}: {format_verdict(verdict)}")
    heights = [ATTRIBUTION_HEIGHT, *[SPECTRUM_HEIGHT] * len(explanation.spectra)]
    with create_figure(title, WIDTH, sum(heights) + 0.4) as figure:
        top, *rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        if isinstance(explanation.attribution, FeatureEffects):
            _plot_feature_effects(top.subplots(), explanation.attribution)
        else:
            _plot_heat_maps(top, explanation.attribution)
        facts = recording.facts.model_copy(update={"rpm": verdict.speed_rpm or recording.facts.rpm})
        for row, spectrum in zip(rows, explanation.spectra, strict=True):
            _plot_spectrum(row.subplots(), spectrum, facts)
        output_directory.mkdir(parents=True, exist_ok=True)
        path = output_directory / _make_file_name(recording, verdict)
        path.unlink(missing_ok=True)  # a symbolic link of that name could leave the directory
        save_figure(figure, path)
    return path


def _make_file_name(recording: DiagnosisInput, verdict: Verdict) -> str:
    """The digest separates equal names in different directories, channels of a file, and models."""
    rows = [(Path(r.path).absolute(), r.recording, r.label, r.channels) for r in recording.entries]
    digest = hashlib.sha256(ascii([rows, verdict.probabilities]).encode())
    if recording.array is not None:
        digest.update(recording.array.tobytes())
    stem = re.sub(r"[^\w-]+", "_", Path(recording.name).stem)[:50]
    return f"{stem}-{digest.hexdigest()[:10]}.png"


def _plot_feature_effects(axes: Axes, effects: FeatureEffects) -> None:
    names, values = list(effects.values)[:MAX_FEATURES], [*effects.values.values()][:MAX_FEATURES]
    colours = [POSITIVE_COLOUR if value > 0 else NEGATIVE_COLOUR for value in values]
    axes.barh(range(len(values)), values, color=colours)
    axes.set_yticks(range(len(values)), [escape_control_characters(name)[:70] for name in names])
    axes.invert_yaxis()
    axes.set_xlabel(escape_control_characters(effects.axis_label))
    axes.grid(axis="x")


def _plot_heat_maps(figure: SubFigure, heat_maps: list[HeatMap]) -> None:
    limit = max(np.abs(heat_map.effect).max() for heat_map in heat_maps) or 1
    grid = figure.subplots(1, len(heat_maps), squeeze=False)[0]
    for axes, (title, image, effect) in zip(grid, heat_maps, strict=True):
        height, width = np.maximum(image.shape, max(image.shape) / MAX_ASPECT_RATIO)
        extent, alpha = (0, width, height, 0), 0.7 * np.abs(effect) / limit
        axes.imshow(image, cmap="gray", extent=extent)
        overlay = axes.imshow(effect, "bwr", vmin=-limit, vmax=limit, alpha=alpha, extent=extent)
        axes.set_title(escape_control_characters(title))
        axes.set_axis_off()
    label = "log-odds that a patch adds for the likeliest class"
    figure.colorbar(overlay, ax=grid, panchor=False, label=label)


def _plot_spectrum(axes: Axes, spectrum: PowerSpectrum, facts: Facts) -> None:
    markers, hz = compute_fault_frequencies(spectrum.sensor, facts), spectrum.frequencies_hz
    max_hz = min(hz[-1], 3 * max(map(max, markers.values()), default=np.inf))
    is_shown = (hz > 0) & (hz <= max_hz)
    for (name, x), colour in zip(markers.items(), cycle(COLOURS)):
        axes.vlines(x, 0, 1, colour, label=name, lw=0.9, transform=axes.get_xaxis_transform())
    axes.plot(hz[is_shown], 10 * np.log10(spectrum.power[is_shown] + 1e-30), c=INK, linewidth=0.6)
    title = spectrum.title + ("" if facts.rpm else "; give --rpm to mark the fault frequencies")
    axes.set(title=escape_control_characters(title), xlim=(0, max_hz), xlabel="Hz", ylabel="dB")
    if markers:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=6.5, labelspacing=0.15)
