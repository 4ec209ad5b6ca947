"""Figures of frames, of their heating areas and of the predictions under each perturbation."""

import numpy as np
import pandas as pd

from motordiag.evaluation.scoring import build_confusion_matrix
from motordiag.evaluation.tables import write_table
from motordiag.plotting.figures import FigureWriter, apply_colormap
from motordiag.plotting.scores import plot_confusion_matrices
from motordiag.studies.core.run import StudyRun
from motordiag.studies.thermal.parameters import FeaturizeParams, ThermalEvaluateParams
from motordiag.transforms.heat import (
    compute_heating_area_steps,
    describe_areas,
    extract_heating_areas,
    perturb_frames,
)


def plot_inputs(writer: FigureWriter, run: StudyRun) -> None:
    """Write `inputs.png`: the network's input for a frame of each class."""
    images = {label: run.features.rows[row] for label, row in _find_last_rows(run).items()}
    has_areas = run.pipeline.get_params(FeaturizeParams).rha
    content = "the relevant heating areas of a frame" if has_areas else "a frame"
    _plot_frames(writer, "inputs", f"What the network sees: {content}", images, 6)


def plot_report(
    writer: FigureWriter,
    run: StudyRun,
    tables: dict[str, pd.DataFrame],
    params: ThermalEvaluateParams,
) -> None:
    """Write `frames.png`, `rha.png`, `perturbations.png`, `robustness.png` and `areas.csv`."""
    frames = {label: run.windows.rows[row] for label, row in _find_last_rows(run).items()}
    _plot_frames(writer, "frames", "A frame of each class, on one square-root scale", frames, 6)

    protocol, classes = run.splitter.protocol, run.record.classes
    label, frame, rng = classes[-1], frames[classes[-1]], np.random.default_rng(params.seed)
    rha = run.pipeline.get_params(FeaturizeParams)
    steps = compute_heating_area_steps(frame, alpha=rha.alpha, seed_size=rha.seed_size)
    _plot_frames(writer, "rha", f"From a frame of {label} to its heating areas", steps, 5)
    write_table(_build_area_table(run, rha), writer.directory / "areas.csv")

    perturbed = {"none": frame} | {
        name: perturb_frames(frame[None], rng, **perturbation.model_dump())[0]
        for name, perturbation in params.perturbations.items()
    }
    title = f"A frame of {label} under each perturbation"
    _plot_frames(writer, "perturbations", title, perturbed, 3)

    groups = tables["groups"]
    held_out = groups[groups["protocol"] == protocol].groupby("perturbation", sort=False)
    matrices = {str(name): build_confusion_matrix(counts, classes) for name, counts in held_out}
    title = f"Held out ({protocol}), perturbed"
    plot_confusion_matrices(writer, "robustness", title, matrices, classes)


def _plot_frames(
    writer: FigureWriter, name: str, title: str, frames: dict[str, np.ndarray], max_columns: int
) -> None:
    """Plot uint8 frames on a square-root scale, which shows a cool machine beside a hot one."""
    panels = {
        heading: [apply_colormap(np.sqrt(frame / np.float32(255)), "inferno", 0, 1)]
        for heading, frame in frames.items()
    }
    writer.write_image_grid(name, title, panels, max_columns=max_columns)


def _build_area_table(run: StudyRun, params: FeaturizeParams) -> pd.DataFrame:
    """Return the descriptors of each frame's areas. `frame` counts from 1, after the warm-up."""
    windows = run.windows
    rows = np.arange(len(windows.rows))
    areas = (
        extract_heating_areas(windows.rows[chunk], alpha=params.alpha, seed_size=params.seed_size)
        for chunk in windows.rows.iter_chunks(rows)
    )
    descriptors = pd.concat(map(pd.DataFrame, map(describe_areas, areas)), ignore_index=True)
    table = windows.recordings.loc[windows.recording_index, ["recording", "label"]]
    table = table.reset_index(drop=True).assign(frame=windows.get_window_indices(rows) + 1)
    return table.join(descriptors.astype(float))


def _find_last_rows(run: StudyRun) -> dict[str, int]:
    """Return the last row of each class's first recording, which is nearest to the steady state."""
    last_rows = run.windows.starts + run.windows.recordings["rows"].to_numpy() - 1
    return {label: last_rows[index] for label, index in run.first_recordings.items()}
